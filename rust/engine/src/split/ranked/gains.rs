//! The gains of eight splits at a time, from sums over their right sides.

use fearless_simd::{f32x16, f64x8, i32x16, prelude::*, u32x16};

use super::{CHUNK, LABELS, RankedNode, Run};
use crate::criterion::{Criterion, Entropy, Impurity};
use crate::split::Limits;

/// If rows must be counted, each adds this to its weight. One sum then holds both, exactly.
pub const ROW_MARK: f64 = 1.0 / (1 << 26) as f64;

/// A node's targets, as its features' searches read them.
pub struct Labelled<'a> {
    pub len: usize,
    pub labels: &'a [[u32; CHUNK]],
    pub count_bits: u32,
    pub runs: &'a [Run],
    /// For regression, each row's marked weight, and its weight times its deviation from the mean.
    pub amounts: &'a [[f64; 2]],
    pub weight: f64,
    loss: f64,
    is_entropy: bool,
    min_weight: f64,
    min_rows: f64,
    /// The sum of the squares of the classes' weights.
    squares: f64,
}

impl<'a> Labelled<'a> {
    #[inline(always)]
    pub fn new<C: Criterion>(
        node: &'a RankedNode<C::Target>,
        amounts: &'a [[f64; 2]],
        criterion: &C,
        limits: Limits,
    ) -> Self {
        Self {
            len: node.len,
            labels: node.chunks(LABELS),
            count_bits: node.count_bits,
            runs: &node.runs,
            amounts,
            weight: criterion.weight(),
            loss: criterion.loss(),
            is_entropy: !C::IS_SQUARED_ERROR,
            min_weight: limits.min_weight.max(1.0),
            min_rows: limits.min_rows as f64,
            squares: node.runs.iter().map(|run| u64::from(run.weight).pow(2)).sum::<u64>() as i64
                as f64,
        }
    }

    #[inline(always)]
    pub fn count_mask(&self) -> u32 {
        (1 << self.count_bits) - 1
    }

    /// Whether a side can have enough weight and yet too few rows.
    #[inline(always)]
    pub fn counts_rows(&self) -> bool {
        self.min_rows > 1.0
    }

    /// For regression, from the sums of `amounts`.
    #[inline(always)]
    pub fn gains_of_amounts<S: Simd>(&self, marked: f64x8<S>, deviation: f64x8<S>) -> f64x8<S> {
        let right = if self.counts_rows() { marked.floor() } else { marked };
        let scale = f64x8::splat(right.simd, self.weight) / (right * (-right + self.weight));
        self.if_allowed(deviation * (deviation * scale), right, (marked - right) * (1.0 / ROW_MARK))
    }

    /// For two classes, from the weight of the second.
    #[inline(always)]
    pub fn gains_of_two<S: Simd>(&self, [rows, right, second]: [f64x8<S>; 3]) -> f64x8<S> {
        if self.is_entropy {
            let (first, left_second) = (right - second, -second + f64::from(self.runs[1].weight));
            let left_first = -first + f64::from(self.runs[0].weight);
            let on_left = Entropy::class_losses(left_first, left_second)
                + Entropy::class_losses(left_second, left_first);
            let on_right =
                Entropy::class_losses(first, second) + Entropy::class_losses(second, first);
            return self.if_allowed(-(on_left + on_right) + self.loss, right, rows);
        }
        // Gini is twice a squared error. This is the node's weight times the deviation, which is a
        // whole number and so exact.
        let deviation = second * self.weight - right * f64::from(self.runs[1].weight);
        let sizes = right * (-right + self.weight) * (self.weight / 2.0);
        self.if_allowed(deviation * deviation / sizes, right, rows)
    }

    /// For Gini on any classes. `squares` sums the square of each class's weight on the right, and
    /// `products` that weight times the class's weight in the node.
    #[inline(always)]
    pub fn gains_of_classes<S: Simd>(
        &self,
        [rows, right, squares, products]: [f64x8<S>; 4],
    ) -> f64x8<S> {
        let (left, left_squares) =
            (-right + self.weight, squares - products - products + self.squares);
        let losses = (left * left - left_squares) * right + (right * right - squares) * left;
        self.if_allowed(-losses / (left * right) + self.loss, right, rows)
    }

    /// Minus infinity where a side is empty, or smaller than the limits allow.
    #[inline(always)]
    fn if_allowed<S: Simd>(&self, gains: f64x8<S>, right: f64x8<S>, rows: f64x8<S>) -> f64x8<S> {
        let mut is_allowed = right.min(-right + self.weight).simd_ge(self.min_weight);
        if self.counts_rows() {
            is_allowed &= rows.min(-rows + self.len as f64).simd_ge(self.min_rows);
        }
        is_allowed.select(gains, never(gains.simd))
    }
}

#[inline(always)]
pub fn never<S: Simd>(simd: S) -> f64x8<S> {
    f64x8::splat(simd, f64::NEG_INFINITY)
}

/// Counts below 2^24, as two vectors of floats.
#[inline(always)]
pub fn floats<S: Simd>(counts: u32x16<S>) -> [f64x8<S>; 2] {
    let signed: i32x16<S> = counts.cast_signed();
    signed.to_float::<f32x16<S>>().widen().into()
}

/// The sum through each lane, added to `carried`, which becomes the last of them in every lane.
#[inline(always)]
pub fn running_sums<S: Simd>(mut counts: u32x16<S>, carried: &mut u32x16<S>) -> u32x16<S> {
    counts += counts.shift_elements_right::<1>(0);
    counts += counts.shift_elements_right::<2>(0);
    counts += counts.shift_elements_right::<4>(0);
    counts += counts.shift_elements_right::<8>(0);
    let sums = counts + *carried;
    *carried += u32x16::splat(counts.simd, counts[CHUNK - 1]);
    sums
}

/// Eight pairs, as a vector of the first items and one of the second.
#[inline(always)]
pub fn unzip<S: Simd>(simd: S, pairs: &[[f64; 2]; 8]) -> (f64x8<S>, f64x8<S>) {
    let (early, late) = pairs.as_flattened().split_at(8);
    f64x8::from_slice(simd, early).deinterleave(f64x8::from_slice(simd, late))
}

/// As [`running_sums`]. The order of additions is the same on every instruction set.
#[inline(always)]
pub fn running_float_sums<S: Simd>(mut terms: f64x8<S>, carried: &mut f64x8<S>) -> f64x8<S> {
    terms += terms.shift_elements_right::<1>(0.0);
    terms += terms.shift_elements_right::<2>(0.0);
    terms += terms.shift_elements_right::<4>(0.0);
    let sums = terms + *carried;
    *carried += f64x8::splat(terms.simd, terms[7]);
    sums
}
