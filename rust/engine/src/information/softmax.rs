//! Rows of logits as probabilities, or as their logarithms.

use fearless_simd::{f64x4, f64x8, prelude::*};

use super::rows::{Total, in_bands, in_pieces, load, store};
use crate::input::{Column, Float, Matrix};
use crate::runtime::math::exp_of_negative;
use crate::runtime::simd::vectorized;

/// Writes the rows one after another. A row that holds NaN, or only minus infinity, gives NaN.
pub fn softmax<T: Float>(logits: Matrix, is_log: bool, out: &mut [T]) {
    let width = logits.columns();
    assert_eq!(out.len(), logits.rows() * width);
    let band = |first: usize, out: &mut [T]| {
        vectorized!(|simd| for (row, out) in (first..).zip(out.chunks_mut(width.max(1))) {
            of_row(simd, logits.row(row), is_log, out);
        })
    };
    in_bands(width, out, width, band, |(), ()| ());
}

#[inline(always)]
fn of_row<S: Simd, T: Float>(simd: S, row: Column, is_log: bool, out: &mut [T]) {
    let largest = in_pieces(
        simd,
        row.len(),
        &mut [(); 0],
        #[inline(always)]
        |piece, _| {
            let mut largest = f64x4::splat(simd, f64::MIN);
            for start in piece.step_by(4) {
                largest = largest.max(load::<S, f64x4<S>, T>(simd, row, start, f64::MIN));
            }
            largest.reduce_max()
        },
        f64::max,
    );
    let total = in_pieces(
        simd,
        row.len(),
        out,
        #[inline(always)]
        |piece, out| {
            let mut total = Total::zero(simd);
            for start in piece.clone().step_by(8) {
                let logits = load::<S, f64x8<S>, T>(simd, row, start, f64::NEG_INFINITY);
                // An infinite logit takes all of the probability, as in the limit.
                let gaps =
                    logits.simd_eq(largest).select(f64x8::splat(simd, 0.0), logits - largest);
                let weights = exp_of_negative(gaps);
                let (low, high) = weights.split();
                total.add(low);
                total.add(high);
                store(if is_log { gaps } else { weights }, out, start - piece.start);
            }
            total.of_lanes()
        },
        Total::merge,
    );
    // The largest weight is one, unless the row has no answer.
    let rest = if total.largest == 1.0 { total.rest } else { f64::NAN };
    let [scale, shift] = if is_log { [1.0, rest.ln_1p()] } else { [1.0 / (1.0 + rest), 0.0] };
    in_pieces(
        simd,
        row.len(),
        out,
        #[inline(always)]
        |_, out| out.iter_mut().for_each(|out| *out = T::from_f64(out.to_f64() * scale - shift)),
        |(), ()| (),
    );
}
