//! The masks of one feature's thresholds.

use fearless_simd::prelude::*;

use super::ROWS;
use super::conditions::Threshold;
use super::grid::Grid;
use super::mask::{Mask, repeated, rows_where};
use crate::predict::ensemble::tile::Tile;
use crate::predict::routing::Precision;
use crate::runtime::simd::vector_bytes;

pub struct FeatureThresholds<P> {
    place: usize,
    /// In rising order.
    values: Vec<P>,
    missing_left: Vec<bool>,
    /// If there are enough thresholds for a search to pay.
    grid: Option<Grid<P>>,
}

impl<P: Precision> FeatureThresholds<P> {
    /// Takes one feature's thresholds, in rising order.
    pub fn new(thresholds: &[Threshold<P>]) -> Self {
        let mut feature = Self {
            place: thresholds[0].place as usize,
            values: thresholds.iter().map(|threshold| threshold.value).collect(),
            missing_left: thresholds.iter().map(|threshold| threshold.missing_left).collect(),
            grid: None,
        };
        if feature.cost_of_search(ROWS, 1) < feature.cost_of_comparing(ROWS) {
            feature.grid = Some(Grid::new(&feature.values));
        }
        feature
    }

    /// A spare mask comes first, and then one for each threshold.
    pub fn masks(&self) -> usize {
        1 + self.values.len()
    }

    fn cost_of_comparing(&self, rows: usize) -> f64 {
        let vectors = rows.next_multiple_of(16) * size_of::<P>() / vector_bytes();
        self.values.len() as f64 * (3.0 + vectors as f64)
    }

    fn cost_of_search(&self, rows: usize, steps: u32) -> f64 {
        rows.next_multiple_of(16) as f64 * (2.0 + f64::from(steps)) + 6.0 * self.values.len() as f64
    }

    /// The grid, if searching it is the quicker way for so many rows.
    fn grid_for(&self, rows: usize) -> Option<&Grid<P>> {
        let pays = |grid: &&Grid<P>| {
            self.cost_of_search(rows, grid.steps()) < self.cost_of_comparing(rows)
        };
        self.grid.as_ref().filter(pays)
    }

    /// Roughly the cycles that [`Self::test`] takes on so many rows.
    pub fn cost(&self, rows: usize) -> f64 {
        match self.grid_for(rows) {
            Some(grid) => self.cost_of_search(rows, grid.steps()),
            None => self.cost_of_comparing(rows),
        }
    }

    /// Writes the rows that go right at each threshold.
    #[inline(always)]
    pub fn test<S: Simd, M: Mask>(&self, simd: S, tile: &Tile<P>, masks: &mut [M]) {
        let (column, infinity) = (tile.vectors(self.place), P::from_f64(f64::INFINITY));
        let missing = rows_where::<S, M, P>(
            simd,
            column,
            #[inline(always)]
            |values| !P::are_at_most(simd, values, infinity),
        );
        // By `missing_left`, the missing rows that go right.
        let missing_right = [missing, repeated::<S, M>(simd, 0)];
        if let Some(grid) = self.grid_for(tile.rows) {
            // Each row is marked at the last threshold that it is above, and so is above the rest.
            masks.fill(M::default());
            grid.mark_bins(column, masks);
            let mut above = repeated::<S, M>(simd, 0);
            for (mask, &missing_left) in masks[1..].iter_mut().zip(&self.missing_left).rev() {
                above |= mask.load(simd);
                mask.store(above | missing_right[usize::from(missing_left)]);
            }
        } else {
            let thresholds = self.values.iter().zip(&self.missing_left);
            for (mask, (&threshold, &missing_left)) in masks[1..].iter_mut().zip(thresholds) {
                let at_most = rows_where::<S, M, P>(
                    simd,
                    column,
                    #[inline(always)]
                    |values| P::are_at_most(simd, values, threshold),
                );
                mask.store(!(at_most | missing) | missing_right[usize::from(missing_left)]);
            }
        }
    }
}
