//! Impurity measures of a mix of classes. Each is a function of the mix's weight and of a sum
//! with one *term* for each class, so a scan updates it in constant time however many classes
//! there are.

use std::f64::consts::LOG2_E;
use std::sync::Arc;

use fearless_simd::{f64x4, prelude::*, u64x4};

use crate::runtime::math::{Doubles, ln, log2_near_one, small_to_float};

/// One side of a split through unweighted rows.
#[derive(Clone, Copy)]
pub struct CountedSide<S: Simd> {
    pub rows: u32,
    /// `rows` again, in every lane, which spares converting it at each step.
    pub weight: f64x4<S>,
    pub terms: f64x4<S>,
}

pub trait Impurity: Clone + Send + Sync {
    /// Whether the loss of two classes is twice the squared error of a 0-or-1 target.
    const IS_SQUARED_ERROR: bool;

    /// One class's part of the loss of a mix, computed without cancellation.
    fn class_loss(class: f64, weight: f64) -> f64;
    /// The same for several mixes, given the weight of the other classes. Concave in both
    /// arguments.
    fn class_losses<S: Simd, V: Doubles<S>>(class: V, others: V) -> V;

    fn term<S: Simd>(class: f64x4<S>) -> f64x4<S>;
    fn loss<S: Simd>(weight: f64x4<S>, terms: f64x4<S>) -> f64x4<S>;

    /// [`Self::term`] of a number of rows.
    fn counted_term(&self, rows: u32) -> f64;
    /// How much the term grows when one more row joins `rows`.
    fn counted_step<S: Simd>(&self, rows: u64x4<S>) -> f64x4<S>;
    /// The sum of [`Self::loss`] over both sides of a split.
    fn counted_loss<S: Simd>(&self, left: CountedSide<S>, right: CountedSide<S>) -> f64x4<S>;
}

#[derive(Clone)]
pub struct Gini;

impl Impurity for Gini {
    const IS_SQUARED_ERROR: bool = true;

    #[inline(always)]
    fn class_loss(class: f64, weight: f64) -> f64 {
        class * ((weight - class) / weight)
    }

    #[inline(always)]
    fn class_losses<S: Simd, V: Doubles<S>>(class: V, others: V) -> V {
        class * (others / (class + others).max(f64::MIN_POSITIVE))
    }

    #[inline(always)]
    fn term<S: Simd>(class: f64x4<S>) -> f64x4<S> {
        class * class
    }

    #[inline(always)]
    fn loss<S: Simd>(weight: f64x4<S>, terms: f64x4<S>) -> f64x4<S> {
        // Subtraction can leave an empty side with a weight just below zero.
        let weight = weight.max(f64::MIN_POSITIVE);
        (weight * weight - terms) / weight
    }

    #[inline(always)]
    fn counted_term(&self, rows: u32) -> f64 {
        f64::from(rows) * f64::from(rows)
    }

    #[inline(always)]
    fn counted_step<S: Simd>(&self, rows: u64x4<S>) -> f64x4<S> {
        small_to_float(rows + rows + 1)
    }

    #[inline(always)]
    fn counted_loss<S: Simd>(&self, left: CountedSide<S>, right: CountedSide<S>) -> f64x4<S> {
        let (left_pairs, right_pairs) =
            (left.weight * left.weight - left.terms, right.weight * right.weight - right.terms);
        (left_pairs * right.weight + right_pairs * left.weight) / (left.weight * right.weight)
    }
}

/// Entropy in bits.
#[derive(Clone)]
pub struct Entropy {
    /// The term for each small number of rows.
    terms: Arc<[f64]>,
}

impl Entropy {
    /// For nodes of up to `rows` rows.
    pub fn new(rows: usize) -> Self {
        Self { terms: (0..=rows.min(1 << 16) as u32).map(rows_log_rows).collect() }
    }
}

fn rows_log_rows(rows: u32) -> f64 {
    f64::from(rows) * f64::from(rows.max(1)).log2()
}

impl Impurity for Entropy {
    const IS_SQUARED_ERROR: bool = false;

    #[inline(always)]
    fn class_loss(class: f64, weight: f64) -> f64 {
        class * (weight / class).min(f64::MAX).log2()
    }

    #[inline(always)]
    fn class_losses<S: Simd, V: Doubles<S>>(class: V, others: V) -> V {
        let per_whole = (class + others).max(f64::MIN_POSITIVE).recip();
        class * -log2_near_one(class * per_whole, others * per_whole)
    }

    #[inline(always)]
    fn term<S: Simd>(class: f64x4<S>) -> f64x4<S> {
        class * ln(class.abs()) * LOG2_E
    }

    #[inline(always)]
    fn loss<S: Simd>(weight: f64x4<S>, terms: f64x4<S>) -> f64x4<S> {
        Self::term(weight) - terms
    }

    #[inline(always)]
    fn counted_term(&self, rows: u32) -> f64 {
        self.terms.get(rows as usize).copied().unwrap_or_else(|| rows_log_rows(rows))
    }

    #[inline(always)]
    fn counted_step<S: Simd>(&self, rows: u64x4<S>) -> f64x4<S> {
        f64x4::from_fn(
            rows.simd,
            #[inline(always)]
            |lane| {
                let rows = rows[lane] as u32;
                self.counted_term(rows.wrapping_add(1)) - self.counted_term(rows)
            },
        )
    }

    #[inline(always)]
    fn counted_loss<S: Simd>(&self, left: CountedSide<S>, right: CountedSide<S>) -> f64x4<S> {
        (-left.terms + self.counted_term(left.rows))
            + (-right.terms + self.counted_term(right.rows))
    }
}
