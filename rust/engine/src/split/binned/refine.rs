//! Making a histogram search exact: sorting the few bins that might hide a better split.

use super::bin_split::BinSplit;
use super::edges::{EdgeScan, GainBounds};
use super::sorted_bins::SortedBins;
use super::{BinnedColumn, BinnedSplit};
use crate::criterion::Criterion;
use crate::runtime::parallel;
use crate::split::{Rows, Scanner, SplitContext};

/// How many columns one task scans. Each drops what cannot reach the best edge of those before it.
const SCANNED_TOGETHER: usize = 16;

/// A feature's splits that may win, each of which gains more than all before it. They are in the
/// order that breaks ties, so the first split to reach any gain is here.
pub(super) struct Contenders<'c> {
    pub column: &'c BinnedColumn<'c>,
    splits: Vec<BinSplit>,
    pub sorted_rows: usize,
}

impl Contenders<'_> {
    pub fn best_gain(&self) -> f64 {
        self.splits.last().map_or(f64::NEG_INFINITY, |split| split.gain)
    }

    /// The first split that gains at least `floor`.
    pub fn split<T>(&self, rows: Rows<T>, floor: f64) -> Option<BinnedSplit> {
        self.splits.iter().find(|split| split.gain >= floor)?.split(rows, self.column)
    }
}

/// The search of a large node's numeric features.
pub(super) struct Refiner<'a, C: Criterion> {
    pub rows: Rows<'a, C::Target>,
    pub outputs: &'a [C],
    pub context: &'a SplitContext<'a>,
    pub is_large: bool,
}

impl<C: Criterion> Refiner<'_, C> {
    /// The columns that may hold the best split or tie with it, given a `known` gain to reach.
    pub fn search<'c>(
        &self,
        mut columns: Vec<&'c mut BinnedColumn>,
        known: f64,
    ) -> Vec<Contenders<'c>> {
        let tolerance = self.context.tolerance;
        let scans = parallel::map(self.is_large, columns.chunks_mut(SCANNED_TOGETHER), |columns| {
            let mut scan = EdgeScan::new(self.outputs, self.context);
            columns.iter().map(|column| scan.gain_bounds(column)).collect::<Vec<_>>()
        });
        let edges = scans.iter().flatten().flatten().map(|gain_bounds| gain_bounds.best_edge);
        let mut floor = (edges.fold(known, f64::max) - tolerance).max(f64::MIN);

        let hopeful: Vec<_> = (columns.into_iter().zip(scans.into_iter().flatten()))
            .filter(|(_, sides)| sides.iter().any(|gain_bounds| gain_bounds.reaches(floor)))
            .collect();
        let is_shared = self.is_large && hopeful.len() > 1;

        // Where the targets are mostly noise, the best split tends to peel off a few rows at one
        // end. Finding those first raises the floor, so the gain bounds rule out more bins.
        let candidate_bins =
            hopeful.iter().flat_map(|(_, sides)| sides).map(|side| side.bins.len());
        if candidate_bins.sum::<usize>() > 128 * hopeful.len() {
            let gains = parallel::map(is_shared, &hopeful, |(column, sides)| {
                let mut ends: Vec<_> = sides.iter().map(GainBounds::ends).collect();
                let candidate_bins = self.narrow(column, &mut ends, floor);
                self.contenders(column, ends, &candidate_bins, floor).best_gain()
            });
            floor = gains.into_iter().fold(floor, |floor, gain| floor.max(gain - tolerance));
        }

        parallel::map(is_shared, hopeful, |(column, mut sides)| {
            let mut candidate_bins = self.narrow(column, &mut sides, floor);
            if column.subdivide(self.rows, self.outputs, &candidate_bins) {
                sides = EdgeScan::new(self.outputs, self.context).gain_bounds(column);
                candidate_bins = self.narrow(column, &mut sides, floor);
            }
            self.contenders(column, sides, &candidate_bins, floor)
        })
    }

    /// Drops what cannot gain `floor`, and returns the bins that are left, in order.
    fn narrow(&self, column: &BinnedColumn, sides: &mut [GainBounds], floor: f64) -> Vec<u16> {
        let mut candidate_bins = Vec::new();
        for gain_bounds in sides {
            gain_bounds.narrow(self.outputs, column, self.context.limits, floor);
            candidate_bins.extend(gain_bounds.bins.iter().map(|&(bin, _)| bin));
        }
        candidate_bins.sort_unstable();
        candidate_bins.dedup();
        candidate_bins
    }

    fn contenders<'c>(
        &self,
        column: &'c BinnedColumn,
        sides: Vec<GainBounds>,
        candidate_bins: &[u16],
        floor: f64,
    ) -> Contenders<'c> {
        let Self { rows, outputs, context, .. } = *self;
        if !sides.iter().any(|gain_bounds| gain_bounds.reaches(floor)) {
            return Contenders { column, splits: Vec::new(), sorted_rows: 0 };
        }
        let sorted = SortedBins::new(rows, column, candidate_bins);
        let constraints = [context.constraint(column.feature), 0.0, 0.0, 0.0];
        let mut splits: Vec<BinSplit> = Vec::new();
        let mut to_beat = floor.next_down();
        let mut scanner = Scanner::<C>::default();
        for GainBounds { missing_left, edges, bins, .. } in sides {
            // An edge comes before the splits inside the bin that starts there.
            let edges = edges.into_iter().map(|(bin, gain)| (bin, Some(gain)));
            let mut places: Vec<_> =
                edges.chain(bins.into_iter().map(|(bin, _)| (bin, None))).collect();
            places.sort_by_key(|&(bin, _)| bin);
            for (bin, edge_gain) in places {
                let mut offer = |gain: f64, inside: Option<&[f64]>| {
                    if gain > to_beat && inside.is_none_or(|pair| pair[0] < pair[1]) {
                        splits.push(BinSplit {
                            gain,
                            missing_left,
                            bin,
                            inside: inside.map(|pair| [pair[0], pair[1]]),
                        });
                        to_beat = gain;
                    }
                };
                if let Some(gain) = edge_gain {
                    offer(gain, None);
                    continue;
                }
                let (values, samples) = sorted.bin(bin);
                let view =
                    |output: usize| Some(column.histograms[output].bin(bin.into(), missing_left));
                let rows_after =
                    column.histograms[0].bin(bin.into(), missing_left).rows()[2] as usize;
                let lanes = |output| samples.of_output(output);
                let gains = scanner.gains(outputs, lanes, view, context, constraints, rows_after);
                gains
                    .iter()
                    .zip(values.windows(2))
                    .for_each(|(&[gain, ..], pair)| offer(gain, Some(pair)));
            }
        }
        Contenders { column, splits, sorted_rows: sorted.len() }
    }
}
