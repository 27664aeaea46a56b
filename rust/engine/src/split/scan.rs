//! The gain of every split through ordered rows, summed over outputs.

use fearless_simd::{f64x4, prelude::*};

use super::SplitContext;
use crate::criterion::{BinView, Criterion, LANES, Lanes};
use crate::runtime::cancel;
use crate::runtime::simd::vectorized;

/// Working memory for scans.
pub struct Scanner<C: Criterion> {
    pub(super) scratch: C::Scratch,
    gains: Vec<[f64; LANES]>,
}

impl<C: Criterion> Default for Scanner<C> {
    fn default() -> Self {
        Self { scratch: C::Scratch::default(), gains: Vec::new() }
    }
}

impl<C: Criterion> Scanner<C> {
    /// The gain of splitting after each position but the last, or minus infinity where the limits
    /// or the lane's monotonic constraint forbid it. `lanes` and `bin` take an output and give the
    /// arguments of its scan. The node has `rows_after` more rows after those of the lanes.
    pub(super) fn gains<'a, L: Lanes<C::Target>>(
        &mut self,
        outputs: &[C],
        lanes: impl Fn(usize) -> L,
        bin: impl Fn(usize) -> Option<BinView<'a>>,
        context: &SplitContext,
        constraints: [f64; LANES],
        rows_after: usize,
    ) -> &[[f64; LANES]] {
        let (Self { scratch, gains }, limits) = (self, context.limits);
        let splits = lanes(0).len() - 1;
        cancel::resize_with_checkpoints(gains, gains.len().max(splits), [0.0; LANES]);
        let gains = &mut gains[..splits];
        vectorized!(|simd| {
            for (output, criterion) in outputs.iter().enumerate() {
                criterion.scan(
                    simd,
                    lanes(output),
                    bin(output),
                    scratch,
                    #[inline(always)]
                    |position, mut gain| {
                        if output > 0 {
                            gain += f64x4::load_array_ref(simd, &gains[position]);
                        }
                        gain.store_array(&mut gains[position]);
                    },
                );
            }
            if limits.min_weight > 0.0 {
                let left = bin(0).map_or(0.0, |bin| bin.weights()[0]);
                bar_light_sides(
                    simd,
                    lanes(0),
                    left,
                    outputs[0].weight(),
                    limits.min_weight,
                    gains,
                );
            }
        });
        if constraints != [0.0; LANES] {
            bar_constraint_violations(
                &outputs[0],
                scratch,
                lanes(0),
                bin(0),
                context,
                constraints,
                gains,
            );
        }

        if limits.min_rows > 1 {
            let rows_before = bin(0).map_or(0, |bin| bin.rows()[0] as usize);
            let too_few = |rows: usize| (limits.min_rows - 1).saturating_sub(rows);
            let forbid = |gains: &mut [f64; LANES]| gains.fill(f64::NEG_INFINITY);
            gains.iter_mut().take(too_few(rows_before)).for_each(forbid);
            gains.iter_mut().rev().take(too_few(rows_after)).for_each(forbid);
        }
        gains
    }
}

#[inline(always)]
fn bar_light_sides<S: Simd, T>(
    simd: S,
    lanes: impl Lanes<T>,
    left: f64,
    total: f64,
    min_weight: f64,
    gains: &mut [[f64; LANES]],
) {
    let mut left = f64x4::splat(simd, left);
    for (position, gains) in gains.iter_mut().enumerate() {
        left += f64x4::load_array(simd, lanes.weights(position).unwrap_or([1.0; LANES]));
        let is_allowed = left.min(-left + total).simd_ge(min_weight);
        is_allowed
            .select(f64x4::load_array_ref(simd, gains), f64x4::splat(simd, f64::NEG_INFINITY))
            .store_array(gains);
    }
}

#[inline(never)]
fn bar_constraint_violations<C: Criterion>(
    criterion: &C,
    scratch: &C::Scratch,
    lanes: impl Lanes<C::Target>,
    bin: Option<BinView>,
    context: &SplitContext,
    constraints: [f64; LANES],
    gains: &mut [[f64; LANES]],
) {
    let (last, scanned) = (criterion.moments() - 1, C::scanned_values(scratch));
    let keeps_constraint = context.constraint_check(criterion);
    for lane in (0..lanes.in_use()).filter(|&lane| constraints[lane] != 0.0) {
        let [mut weight, mut moment] =
            bin.map_or([0.0; 2], |bin| [bin.weights()[0], criterion.binned_moment(bin, last)[0]]);
        for (position, gains) in gains.iter_mut().enumerate() {
            let more = lanes.weights(position).map_or(1.0, |weights| weights[lane]);
            let (index, amount) = criterion.moment(lanes.targets(position)[lane]);
            weight += more;
            moment += f64::from(index == last) * amount * more;
            let values = scanned.map_or_else(
                || criterion.side_values(weight, moment),
                |scanned| scanned[position][lane],
            );
            gains[lane] = if keeps_constraint(constraints[lane], values) {
                gains[lane]
            } else {
                f64::NEG_INFINITY
            };
        }
    }
}
