//! Measures of distributions, given as rows of probabilities or counts.

use fearless_simd::{f64x4, f64x8, prelude::*};

use super::rows::{Total, in_bands, in_pieces, load};
use crate::Result;
use crate::criterion::{Entropy, Gini, Impurity};
use crate::error::require;
use crate::input::{Column, Float, Matrix};
use crate::runtime::math::{Doubles, add_lanes, log2, log2_near_one};
use crate::runtime::simd::vectorized;

/// All but `Gini` are in bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Gini,
    Entropy,
    CrossEntropy,
    Divergence,
}

impl Measure {
    /// Writes each row's measure, divided by `unit`. `q` is read only by the measures of pairs.
    pub fn of_rows<T: Float>(self, [p, q]: [Matrix; 2], unit: f64, out: &mut [T]) -> Result<()> {
        assert!(p.rows() == out.len() && [q.rows(), q.columns()] == [p.rows(), p.columns()]);
        let band = |first: usize, out: &mut [T]| {
            vectorized!(|simd| {
                for (row, out) in (first..).zip(out) {
                    match self.of_row::<_, T>(simd, p.row(row), q.row(row)) {
                        Some(measure) => *out = T::from_f64(measure / unit),
                        None => return row,
                    }
                }
                usize::MAX
            })
        };
        let faulty = in_bands(p.columns(), out, 1, band, usize::min);
        if faulty != usize::MAX {
            let place = if p.rows() > 1 { format!("distribution {faulty} of ") } else { "".into() };
            check(p.row(faulty), &format!("{place}p"))?;
            check(q.row(faulty), &format!("{place}q"))?;
            require!(false, "the sum of {place}p or q is too large for a float");
        }
        Ok(())
    }

    /// `None` if a row is not a distribution.
    #[inline(always)]
    fn of_row<S: Simd, T: Float>(self, simd: S, p: Column, q: Column) -> Option<f64> {
        let is_pair = matches!(self, Self::CrossEntropy | Self::Divergence);
        let p = Distribution::new::<S, T>(simd, p)?;
        let q = if is_pair { Distribution::new::<S, T>(simd, q)? } else { p };
        Some(in_pieces(
            simd,
            p.counts.len(),
            &mut [(); 0],
            #[inline(always)]
            |piece, _| {
                let (mut sums, mut start) = (f64x4::splat(simd, 0.0), piece.start);
                while start + 4 < piece.end {
                    let (low, high) = self.terms::<S, f64x8<S>, T>(simd, [&p, &q], start).split();
                    (sums, start) = (sums + (low + high), start + 8);
                }
                if start < piece.end {
                    sums += self.terms::<S, f64x4<S>, T>(simd, [&p, &q], start);
                }
                add_lanes(sums.to_array())
            },
            |a, b| a + b,
        ))
    }

    #[inline(always)]
    fn terms<S: Simd, V: Doubles<S>, T: Float>(
        self,
        simd: S,
        [p, q]: [&Distribution; 2],
        start: usize,
    ) -> V {
        let [share, others] = p.shares::<S, V, T>(simd, start);
        match self {
            Self::Gini => Gini::class_losses(share, others),
            Self::Entropy => Entropy::class_losses(share, others),
            _ => self.pair_terms(share, q.shares::<S, V, T>(simd, start)),
        }
    }

    #[inline(always)]
    fn pair_terms<S: Simd, V: Doubles<S>>(self, p: V, [q, others]: [V; 2]) -> V {
        let terms = if self == Self::CrossEntropy {
            p * -log2_near_one(q, others)
        } else {
            // Adding q - p, which sums to zero, makes every term positive, so none can cancel.
            let (ratio, bits) = (q / p, std::f64::consts::LOG2_E);
            ratio
                .simd_lt(1e280)
                .select((p * ((ratio - 1.0) * bits - log2(ratio))).max(0.0), q * bits)
        };
        (q.simd_eq(0.0) & p.simd_gt(0.0)).select(V::splat(p.token(), f64::INFINITY), terms)
    }
}

#[derive(Clone, Copy)]
struct Distribution<'a> {
    counts: Column<'a>,
    total: Total,
}

impl<'a> Distribution<'a> {
    #[inline(always)]
    fn new<S: Simd, T: Float>(simd: S, counts: Column<'a>) -> Option<Self> {
        let total = in_pieces(
            simd,
            counts.len(),
            &mut [(); 0],
            #[inline(always)]
            |piece, _| {
                let mut total = Total::zero(simd);
                for start in piece.step_by(4) {
                    let counts = load::<S, f64x4<S>, T>(simd, counts, start, 0.0);
                    total.add(counts.simd_lt(0.0).select(f64x4::splat(simd, f64::NAN), counts));
                }
                total.of_lanes()
            },
            Total::merge,
        );
        (total.sum() > 0.0 && total.sum() < f64::INFINITY).then_some(Self { counts, total })
    }

    /// Some outcomes' probabilities, and for each that of all the others.
    #[inline(always)]
    fn shares<S: Simd, V: Doubles<S>, T: Float>(&self, simd: S, start: usize) -> [V; 2] {
        let (counts, sum) = (load::<S, V, T>(simd, self.counts, start, 0.0), self.total.sum());
        let (shares, rest) = (counts / sum, V::splat(simd, self.total.rest / sum));
        [shares, counts.simd_eq(self.total.largest).select(rest, -shares + 1.0)]
    }
}

fn check(counts: Column, name: &str) -> Result<()> {
    let counts = (0..counts.len()).map(|index| counts.get(index));
    for (index, count) in counts.clone().enumerate() {
        require!(count.is_finite(), "{name} must be finite, but has {count} at index {index}");
        require!(count >= 0.0, "{name} must not be negative, but has {count} at index {index}");
    }
    require!(counts.len() > 0, "{name} is empty");
    require!(counts.sum::<f64>() > 0.0, "{name} is all zero, so it is not a distribution");
    Ok(())
}
