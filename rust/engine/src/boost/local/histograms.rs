//! Dividing the shards' rows, and summing them into histograms.

use fearless_simd::{prelude::*, u64x2};

use super::source::{LocalSource, Workspace};
use crate::boost::data::Group;
use crate::boost::source::{Division, SHARED_COST, make_room};
use crate::boost::sums::{Cell, FixedPoint, plus};
use crate::runtime::simd::vectorized;
use crate::runtime::{cancel, parallel};

impl LocalSource<'_> {
    /// Applies divisions, and prepares for the histogram of the node `wanted`. If that may have
    /// many rows, each thread sums them while the shard it has divided is in cache.
    pub fn divide(&mut self, divisions: &[&Division], wanted: Option<(usize, FixedPoint)>) {
        let (layout, shards) = (self.layout(), self.training);
        let threads = parallel::threads().min(shards.len()).max(1);
        let (mut divided, mut prepared) = (0, None);
        if threads > 1 {
            divided = divisions.iter().map(|division| self.rows_in(division.node)).sum();
            // The smaller child of a split has a third of its rows, on average.
            let rows = |node| if divisions.is_empty() { self.rows_in(node) } else { divided / 3 };
            let repays_merging =
                |node| rows(node) * layout.row_cost > 4 * layout.cells + SHARED_COST;
            prepared = wanted.filter(|&(node, _)| repays_merging(node));
        }
        let is_large = prepared.is_some() || 2 * divided > SHARED_COST;
        self.next = wanted.map(|(node, _)| (node, prepared.is_some()));
        let Workspace { partitions, partial, .. } = &mut self.workspace;
        partial.resize_with(threads, Vec::new);

        let workers = &mut partial[..if is_large { threads } else { 1 }];
        let items = shards.iter().zip(&self.gradients).zip(partitions);
        parallel::share(workers, items, |histogram, items| {
            if prepared.is_some() {
                make_room(histogram, layout);
                layout
                    .groups
                    .iter()
                    .zip(&mut *histogram)
                    .for_each(|(group, cells)| clear(group, cells));
            }
            for ((shard, gradients), partition) in items {
                divisions.iter().for_each(|division| partition.divide(division, shard, layout));
                let Some((node, fixed_point)) = prepared else { continue };
                for ((group, bins), cells) in
                    layout.groups.iter().zip(&shard.groups).zip(&mut *histogram)
                {
                    bins.fill(group, partition.rows_of(node), (gradients, fixed_point), cells);
                }
            }
        });
    }

    pub(super) fn write_group(
        &self,
        node: usize,
        index: usize,
        fixed_point: FixedPoint,
        cells: &mut [Cell],
    ) {
        let (group, Workspace { partitions, partial, .. }) =
            (&self.layout().groups[index], &self.workspace);
        if self.next == Some((node, true)) {
            let used = &mut cells[..group.cells()];
            used.copy_from_slice(&partial[0][index][..group.cells()]);
            vectorized!(|_| for partial in &partial[1..] {
                used.iter_mut()
                    .zip(&partial[index])
                    .for_each(|(sum, &cell)| *sum = plus(*sum, cell));
            })
        } else {
            clear(group, cells);
            for ((shard, gradients), partition) in
                self.training.iter().zip(&self.gradients).zip(partitions)
            {
                let (rows, gradients) = (partition.rows_of(node), (&**gradients, fixed_point));
                cancel::between_passes(rows.len() * group.features.len());
                shard.groups[index].fill(group, rows, gradients, cells);
            }
        }
        self.accumulate(group, cells);
    }

    /// Turns each feature's bins into running sums. From a default bin that was not filled, they
    /// are found backwards from the total.
    fn accumulate(&self, group: &Group, cells: &mut [Cell]) {
        let features = self.layout().features_of(group).iter().zip(group.starts.windows(2));
        let total = cells[0];
        vectorized!(|simd| for (feature, ends) in features {
            let cells = &mut cells[ends[0] as usize..ends[1] as usize];
            let unfilled = if group.is_sparse { feature.default_bin as usize } else { cells.len() };
            let (before, rest) = cells.split_at_mut(unfilled);
            let mut sum = u64x2::splat(simd, 0);
            for cell in before {
                sum += u64x2::load_array_ref(simd, cell);
                sum.store_array(cell);
            }
            sum = u64x2::load_array(simd, total);
            for cell in rest.iter_mut().rev() {
                let own = u64x2::load_array_ref(simd, cell);
                sum.store_array(cell);
                sum -= own;
            }
        })
    }
}

fn clear(group: &Group, cells: &mut [Cell]) {
    cells[..group.cells()].fill([0; 2]);
}
