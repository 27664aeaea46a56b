//! Scoring the splits at a histogram's edges, and bounding those inside its bins.

use fearless_simd::{f64x4, mask64x4, prelude::*};

use super::BinnedColumn;
use crate::criterion::{Criterion, Plane, SideLosses};
use crate::runtime::simd::{set_bits, vectorized};
use crate::split::{Limits, SplitContext, missing_sides};

/// What a feature may gain, from its histograms alone, with missing values on one side.
pub(super) struct GainBounds {
    pub missing_left: bool,
    /// The best gain at an edge.
    pub best_edge: f64,
    /// Edges and their gains.
    pub edges: Vec<(u16, f64)>,
    /// Bins that may hold several values, and the gain if each were dropped from the node. Adding
    /// rows never lowers a side's loss, so no split inside the bin gains more.
    pub bins: Vec<(u16, f64)>,
}

impl GainBounds {
    /// Keeps the edges and bins where a split might gain at least `floor`, using the criteria's own
    /// gain bounds, which are tighter and slower.
    pub fn narrow<C: Criterion>(
        &mut self,
        outputs: &[C],
        column: &BinnedColumn,
        limits: Limits,
        floor: f64,
    ) {
        self.edges.retain(|&(_, gain)| gain >= floor);
        self.bins.retain(|&(_, ceiling)| ceiling >= floor);
        vectorized!(|simd| for (bin, ceiling) in &mut self.bins {
            let view =
                |output: usize| column.histograms[output].bin(usize::from(*bin), self.missing_left);
            let [left, inside, right] = view(0).rows();
            let mut bound = if left.min(right) + inside > limits.min_rows as f64 {
                0.0
            } else {
                f64::NEG_INFINITY
            };
            for (output, criterion) in outputs.iter().enumerate() {
                bound += criterion.bound(simd, view(output));
            }
            *ceiling = ceiling.min(bound);
        });
        self.bins.retain(|&(_, ceiling)| ceiling >= floor);
    }

    /// Just the first and last bin.
    pub fn ends(&self) -> Self {
        let mut bins: Vec<_> =
            self.bins.first().into_iter().chain(self.bins.last()).copied().collect();
        bins.dedup();
        Self { edges: Vec::new(), bins, ..*self }
    }

    pub fn reaches(&self, floor: f64) -> bool {
        self.edges.iter().chain(&self.bins).any(|&(_, gain)| gain >= floor)
    }
}

/// Scans columns in turn, leaving out what cannot tie with the best edge so far.
pub(super) struct EdgeScan<'a, C> {
    outputs: &'a [C],
    context: &'a SplitContext<'a>,
    losses: SideLosses,
    floor: f64,
}

impl<'a, C: Criterion> EdgeScan<'a, C> {
    pub fn new(outputs: &'a [C], context: &'a SplitContext) -> Self {
        Self { outputs, context, losses: SideLosses::default(), floor: f64::MIN }
    }

    /// One for each side that missing values may go to.
    pub fn gain_bounds(&mut self, column: &BinnedColumn) -> Vec<GainBounds> {
        missing_sides(column.histograms[0].has_missing())
            .filter_map(|missing_left| vectorized!(|simd| self.scan(simd, column, missing_left)))
            .collect()
    }

    #[inline(never)]
    fn bar_constraint_violations(&mut self, column: &BinnedColumn, missing_left: bool) {
        let (criterion, barred) = (&self.outputs[0], self.losses.barred());
        let (constraint, keeps_constraint) =
            (self.context.constraint(column.feature), self.context.constraint_check(criterion));
        for edge in 0..=column.bins.len() {
            let bin = column.histograms[0].bin(edge, missing_left);
            let moment = criterion.binned_moment(bin, criterion.moments() - 1)[0];
            let values = criterion.side_values(bin.weights()[0], moment);
            barred[edge / 4] |= u8::from(!keeps_constraint(constraint, values)) << (edge % 4);
        }
    }

    #[inline(always)]
    fn scan<S: Simd>(
        &mut self,
        simd: S,
        column: &BinnedColumn,
        missing_left: bool,
    ) -> Option<GainBounds> {
        let first = &column.histograms[0];
        self.losses.reset(first.bins());
        for (criterion, histogram) in self.outputs.iter().zip(&column.histograms) {
            criterion.add_side_losses(simd, histogram, missing_left, &mut self.losses);
        }
        if self.context.constraint(column.feature) != 0.0 {
            self.bar_constraint_violations(column, missing_left);
        }
        let SideLosses { left, right, barred, .. } = &mut self.losses;
        // The histogram's own total shares its rounding with the sides, so that most of it cancels.
        let loss = f64x4::splat(simd, if missing_left { left[first.bins()] } else { right[0] });

        let at = |values: &[f64], edge: usize| f64x4::from_slice(simd, &values[edge..edge + 4]);
        let edges = (first.bins() + 1).next_multiple_of(4);
        let (rows, weights) = (
            first.sides(simd, Plane::Rows, missing_left),
            first.sides(simd, Plane::Weight, missing_left),
        );
        let (rows_before, only_values) = (first.plane(Plane::Rows), column.bins.only_values());
        let Limits { min_rows, min_weight, .. } = self.context.limits;
        let never = f64x4::splat(simd, f64::NEG_INFINITY);
        let (mut best_edge, mut highest) = (never, never);
        for chunk in 0..edges / 4 {
            let edge = chunk * 4;
            let [left_rows, right_rows] = rows.at(chunk);
            // Missing values alone on the left would only mirror them alone on the right.
            let mut is_allowed = left_rows.min(right_rows).simd_ge(min_rows as f64)
                & at(rows_before, edge).simd_gt(0.0);
            if min_weight > 0.0 {
                let [left_weight, right_weight] = weights.at(chunk);
                is_allowed &= left_weight.min(right_weight).simd_ge(min_weight);
            }
            if let Some(&barred) = barred.get(chunk) {
                is_allowed &= !mask64x4::from_bitmask(simd, barred.into());
            }
            let is_mixed = (at(rows_before, edge + 1) - at(rows_before, edge)).simd_gt(1.0)
                & at(only_values, edge).is_nan();
            let without_left = loss - at(left, edge);
            let gains = is_allowed.select(without_left - at(right, edge), never);
            let ceilings = is_mixed.select(without_left - at(right, edge + 1), never);
            (best_edge, highest) = (best_edge.max(gains), highest.max(ceilings));
            // These losses will not be read again, so their room holds the results.
            gains.store_slice(&mut left[edge..edge + 4]);
            ceilings.store_slice(&mut right[edge..edge + 4]);
        }

        let (best_edge, highest) = (best_edge.reduce_max(), highest.reduce_max());
        self.floor = self.floor.max(best_edge - self.context.tolerance);
        (best_edge.max(highest) >= self.floor).then(
            #[inline(always)]
            || GainBounds {
                missing_left,
                best_edge,
                edges: if best_edge >= self.floor {
                    reaching(simd, &left[..edges], self.floor)
                } else {
                    Vec::new()
                },
                bins: if highest >= self.floor {
                    reaching(simd, &right[..edges], self.floor)
                } else {
                    Vec::new()
                },
            },
        )
    }
}

/// The gains that are at least `floor`, with their indices.
#[inline(always)]
fn reaching<S: Simd>(simd: S, gains: &[f64], floor: f64) -> Vec<(u16, f64)> {
    let mut found = Vec::new();
    for (start, gains) in (0..).step_by(64).zip(gains.chunks(64)) {
        let mut bits = 0;
        for (chunk, gains) in gains.as_chunks().0.iter().enumerate() {
            bits |= f64x4::load_array_ref(simd, gains).simd_ge(floor).to_bitmask() << (4 * chunk);
        }
        found.extend(set_bits(bits).map(|index| ((start + index) as u16, gains[index as usize])));
    }
    found
}
