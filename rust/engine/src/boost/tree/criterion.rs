//! The gain of a split, from the second-order expansion that all losses share.
//!
//! A node with the sums G and H takes the value v = -G / (H + l2), within its bounds. Its *score*
//! is twice the loss that this removes: -2Gv - (H + l2)v², or G² / (H + l2) if v is not clipped.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use crate::boost::sums::{Cell, FixedPoint, Sums, plus};

/// The lowest and the highest value that monotonic constraints leave a node.
pub type Bounds = [f64; 2];
pub const UNBOUNDED: Bounds = [f64::NEG_INFINITY, f64::INFINITY];

/// A gain below this share of the node's own score is an effect of rounding.
const NOISE: f64 = 1e-12;

/// The settings of one tree, in the units of its [`FixedPoint`].
#[derive(Clone, Copy)]
pub struct Criterion {
    pub fixed_point: FixedPoint,
    pub l2: f64,
    pub min_rows: f64,
    pub min_hessian: f64,
    pub category_smoothing: f64,
}

impl Criterion {
    pub fn value(&self, cell: Cell, [lowest, highest]: Bounds) -> f64 {
        let sums = self.fixed_point.sums(cell);
        (-sums.gradient / (sums.hessian + self.l2)).max(lowest).min(highest)
    }

    pub fn score(&self, cell: Cell, bounds: Bounds) -> f64 {
        let (sums, value) = (self.fixed_point.sums(cell), self.value(cell, bounds));
        -value * (2.0 * sums.gradient + (sums.hessian + self.l2) * value)
    }

    /// What the children's scores must add up to more than.
    pub fn score_to_beat(&self, cell: Cell, bounds: Bounds) -> f64 {
        let score = self.score(cell, bounds);
        score + NOISE * score.abs()
    }

    pub fn may_split(&self, cell: Cell) -> bool {
        let sums = self.fixed_point.sums(cell);
        sums.rows >= 2.0 * self.min_rows && sums.hessian >= 2.0 * self.min_hessian
    }
}

/// Scores the splits of one node on one feature.
#[derive(Clone, Copy)]
pub struct Scan {
    pub criterion: Criterion,
    pub total: Sums,
    pub bounds: Bounds,
    /// 1 if the right child's value may not be below the left's, and -1 for the reverse.
    pub constraint: i8,
}

impl Scan {
    /// The best of the splits whose left sides are `extra` plus each of the first `len` cells, if
    /// its score is at least `least`. Those cells must rise in rows, and `cells` must reach on to
    /// a multiple of eight.
    #[inline(always)]
    pub fn best<S: Simd>(
        &self,
        simd: S,
        (cells, len): (&[Cell], usize),
        extra: Cell,
        least: f64,
    ) -> Option<(f64, usize)> {
        let batches = &cells.as_chunks().0[..len.div_ceil(8)];
        let barred = f64x8::splat(simd, f64::NEG_INFINITY);
        let lanes = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let (mut best, mut best_places) = (barred, lanes);
        // In a small node, most splits leave one side too few rows.
        let rows = |place: usize| self.criterion.fixed_point.rows(plus(cells[place], extra));
        let min_rows = self.criterion.min_rows as usize;
        let most_rows = (self.total.rows as usize).saturating_sub(min_rows);
        let mut first = 0;
        while 8 * first + 7 < len && rows(8 * first + 7) < min_rows {
            first += 1;
        }
        let mut places = lanes + (8 * first) as f64;
        for (index, batch) in batches.iter().enumerate().skip(first) {
            if rows(8 * index) > most_rows {
                break;
            }
            let left = self.criterion.fixed_point.lanes(simd, batch, extra);
            let (scores, is_allowed) = self.scores(left);
            let is_better = is_allowed & places.simd_lt(len as f64) & scores.simd_gt(best);
            best = is_better.select(scores, best);
            best_places = is_better.select(places, best_places);
            places += 8.0;
        }
        if !best.simd_ge(least).any_true() {
            return None;
        }
        let score = best.reduce_max();
        Some((score, best.simd_eq(score).select(best_places, places).reduce_min() as usize))
    }

    /// The sum of the children's scores, and whether the split is allowed.
    #[inline(always)]
    fn scores<S: Simd>(&self, left: Sums<f64x8<S>>) -> (f64x8<S>, mask64x8<S>) {
        let Criterion { l2, min_rows, min_hessian, .. } = self.criterion;
        let splat = |number| f64x8::splat(left.rows.simd, number);
        let right = Sums {
            gradient: splat(self.total.gradient) - left.gradient,
            hessian: splat(self.total.hessian) - left.hessian,
            rows: splat(self.total.rows) - left.rows,
        };
        let is_allowed = left.rows.min(right.rows).simd_ge(min_rows)
            & left.hessian.min(right.hessian).simd_ge(min_hessian);
        let (left_weight, right_weight) = (left.hessian + l2, right.hessian + l2);
        if self.constraint == 0 && self.bounds == UNBOUNDED {
            // A common denominator saves a division.
            let numerator = left.gradient * left.gradient * right_weight
                + right.gradient * right.gradient * left_weight;
            return (numerator / (left_weight * right_weight), is_allowed);
        }
        let [lowest, highest] = self.bounds;
        let left_value = (-left.gradient / left_weight).max(lowest).min(highest);
        let right_value = (-right.gradient / right_weight).max(lowest).min(highest);
        let scores = -left_value * (left.gradient * 2.0 + left_weight * left_value)
            - right_value * (right.gradient * 2.0 + right_weight * right_value);
        let rise = (right_value - left_value) * f64::from(self.constraint);
        (scores, is_allowed & rise.simd_ge(0.0))
    }
}
