//! The best split of a node among one group's features.

use fearless_simd::Simd;

use super::categories::CategorySearch;
use super::criterion::{Bounds, Criterion, Scan};
use crate::boost::data::{FeatureBins, Group, Layout};
use crate::boost::sums::{Cell, minus, plus};
use crate::dataset::Edges;
use crate::runtime::random::Seed;
use crate::runtime::simd::vectorized;
use crate::split::missing_sides;

pub struct Split {
    /// Its place in the layout.
    pub feature: usize,
    pub column: u32,
    /// The sum of the children's scores.
    pub score: f64,
    pub left: Cell,
    pub test: Test,
}

pub enum Test {
    /// The bins up to this one go left. `missing_left` is `None` if no row here is missing.
    UpTo { bin: usize, missing_left: Option<bool> },
    /// These go left, and all else goes right.
    Categories(Vec<u32>),
}

impl Split {
    /// Of two that tie, the one on the earlier column, so that the layout cannot matter.
    pub fn better(self, other: Self) -> Self {
        if (other.score, self.column) > (self.score, other.column) { other } else { self }
    }
}

pub struct Search {
    pub criterion: Criterion,
    pub bounds: Bounds,
    /// For each feature of the layout. Empty if all are allowed.
    pub is_allowed: Vec<bool>,
    /// How many thresholds to draw for each feature, if not all are tried.
    pub drawn_thresholds: Option<usize>,
    pub seed: Seed,
}

/// A split's score, its left side and its test.
pub type Found = (f64, Cell, Test);

impl Search {
    pub fn best_in(&self, layout: &Layout, group: &Group, cells: &[Cell]) -> Option<Split> {
        let (criterion, bounds) = (self.criterion, self.bounds);
        let scan =
            Scan { criterion, total: criterion.fixed_point.sums(cells[0]), bounds, constraint: 0 };
        let mut least = criterion.score_to_beat(cells[0], bounds).next_up();
        let (mut best, mut categories) = (None, CategorySearch::default());
        vectorized!(|simd| for (feature, &start) in group.features.clone().zip(&group.starts) {
            if self.is_allowed.get(feature) == Some(&false) {
                continue;
            }
            let (column, cells) = (layout.features[feature].column, &cells[start as usize..]);
            let found = match layout.features[feature].bins {
                FeatureBins::Numbers { ref edges, constraint } => {
                    let scan = Scan { constraint, ..scan };
                    self.threshold(simd, &scan, (cells, edges), column, least)
                }
                FeatureBins::Categories { count, min_rows } => {
                    categories.best(simd, &scan, &cells[..=count], min_rows, least)
                }
            };
            if let Some((score, left, test)) = found {
                // Columns rise within a group, so a later one must do better than tie.
                least = score.next_up();
                best = Some(Split { feature, column, score, left, test });
            }
        });
        best
    }

    /// Of tied splits, it takes one that sends missing values right, and then the lowest.
    #[inline(always)]
    fn threshold<S: Simd>(
        &self,
        simd: S,
        scan: &Scan,
        (cells, edges): (&[Cell], &Edges),
        column: u32,
        mut least: f64,
    ) -> Option<Found> {
        let bins = edges.bins();
        let missing = minus(cells[bins], cells[bins - 1]);
        let has_missing = missing != [0; 2];
        // `None` stands for all bins. Sampled bins would seldom hit a breakpoint, so those are added.
        let (mut candidates, mut list_count) = ([None; 2], 1);
        if let Some(count) = self.drawn_thresholds.filter(|&count| bins > count + 1) {
            let breakpoints = edges.breakpoint_bins();
            let get_breakpoint =
                |index| breakpoints.get(index).map_or(bins - 1, |&bin: &u8| bin.into());
            candidates = [
                self.draw_bins(&cells[..bins], count, column),
                std::array::from_fn(get_breakpoint),
            ]
            .map(Some);
            list_count += usize::from(!breakpoints.is_empty());
        }
        let mut best = None;
        for listed in &candidates[..list_count] {
            let gathered = listed.map(|listed| listed.map(|bin| cells[bin]));
            let tried = gathered.as_ref().map_or((cells, bins), |cells| (&cells[..], cells.len()));
            for missing_left in missing_sides(has_missing) {
                let extra = if missing_left { missing } else { [0; 2] };
                if let Some((score, index)) = scan.best(simd, tried, extra, least) {
                    let bin = listed.as_ref().map_or(index, |listed| listed[index]);
                    let test =
                        Test::UpTo { bin, missing_left: has_missing.then_some(missing_left) };
                    best = Some((score, plus(cells[bin], extra), test));
                    least = score.next_up();
                }
            }
        }
        best
    }

    /// Draws up to seven bins from those that leave enough rows on both sides, one from each of
    /// `count` equal parts. The other places take the last bin, which parts off the missing values.
    #[inline(always)]
    fn draw_bins(&self, cells: &[Cell], count: usize, column: u32) -> [usize; 8] {
        let (last, min_rows) = (cells.len() - 1, self.criterion.min_rows as usize);
        let rows = |cell: &Cell| self.criterion.fixed_point.rows(*cell);
        let first = cells.partition_point(|cell| rows(cell) < min_rows);
        let end = cells.partition_point(|cell| rows(cell) + min_rows <= rows(&cells[last]));
        let step = end.saturating_sub(first) as f64 / count as f64;
        let offset = self.seed.branch(column.into()).unit();
        std::array::from_fn(|part| match part < count.min(7) {
            true => last.min(first + ((part as f64 + offset) * step) as usize),
            false => last,
        })
    }
}
