//! Dividing a large node: its rows, its bin indices and its histograms.

use super::column::fill;
use super::{BinnedColumn, BinnedNode, BinnedSplit};
use crate::criterion::{Criterion, LANES};
use crate::runtime::parallel;
use crate::runtime::simd::vectorized;
use crate::split::rows::Partition;

impl<C: Criterion> BinnedNode<'_, C> {
    /// `may_split` takes a child's number of rows, and tells whether it may be split in turn.
    /// `wants_histograms` also takes [`Self::sums_per_feature`], and tells whether it stays binned.
    pub fn divide(
        mut self,
        split: &BinnedSplit,
        may_split: impl Fn(usize) -> bool,
        wants_histograms: impl Fn(usize, usize) -> bool,
    ) -> [Self; 2] {
        assert!(C::IS_ADDITIVE);
        let (is_large, sums) = (self.is_large(), self.sums_per_feature());
        let partition = Partition { left_rows: split.left.count(), swaps: split.left.swaps() };
        self.rows.reorder(&partition);
        let sides = self.rows.split_at(partition.left_rows);
        let mut children = sides.map(|rows| Self {
            was_costly: self.was_costly,
            ..Self::new(self.x, rows, &self.outputs)
        });
        let smaller = usize::from(children[1].len() < children[0].len());
        let [small, large] =
            children.get_disjoint_mut([smaller, 1 - smaller]).expect("there are two children");
        small.measure();
        if !large.outputs.iter_mut().zip(&small.outputs).all(|(whole, part)| whole.remove(part)) {
            large.measure();
        }
        children
            .iter_mut()
            .for_each(|child| child.is_open = may_split(child.len()) && !child.is_pure());
        if !children.iter().any(|child| child.is_open) {
            return children;
        }

        // Filling the smaller child's histograms gives the larger child's by subtraction.
        for child in &mut children {
            child.is_filled = child.is_open
                && wants_histograms(child.len(), sums)
                && !child.outputs.iter().any(C::is_stale);
        }
        let subtracts = children[1 - smaller].is_filled;
        children[smaller].is_filled &= subtracts;
        let (small_rows, small_outputs) =
            (children[smaller].rows.view(self.x), &children[smaller].outputs);
        let keeps_small = children[smaller].is_filled;

        // Only bin indices of one width can be worked on together.
        self.columns.sort_by_key(BinnedColumn::is_subdivided);
        let mut columns = self.columns.into_iter();
        let groups = std::iter::from_fn(|| {
            Some(columns.by_ref().take(LANES).collect::<Vec<_>>()).filter(|group| !group.is_empty())
        });
        let groups = parallel::map(is_large, groups, |group| {
            let mut sides = divide_columns(group, &partition, subtracts.then_some(1 - smaller));
            if subtracts {
                let [small, large] =
                    sides.get_disjoint_mut([smaller, 1 - smaller]).expect("there are two sides");
                fill(small_rows, small_outputs, small);
                subtract(large, small);
                small.iter_mut().for_each(|column| column.histograms.retain(|_| keeps_small));
            }
            sides
        });
        for sides in groups {
            children
                .iter_mut()
                .zip(sides)
                .for_each(|(child, columns)| child.columns.extend(columns));
        }
        children
    }
}

/// Each side's part of the columns. The side `heir`, if any, takes over their histograms.
fn divide_columns<'a>(
    mut columns: Vec<BinnedColumn<'a>>,
    partition: &Partition,
    heir: Option<usize>,
) -> [Vec<BinnedColumn<'a>>; 2] {
    partition
        .reorder_bin_indices(columns.iter_mut().map(|column| &mut column.bin_indices).collect());
    let mut sides = [Vec::new(), Vec::new()];
    for BinnedColumn { feature, bins, bin_indices, mut histograms, crowding } in columns {
        let parts = bin_indices.split_at(partition.left_rows).into_iter().zip([bins.clone(), bins]);
        for (side, (bin_indices, bins)) in parts.enumerate() {
            let histograms =
                if heir == Some(side) { std::mem::take(&mut histograms) } else { Vec::new() };
            sides[side].push(BinnedColumn { feature, bins, bin_indices, histograms, crowding });
        }
    }
    sides
}

fn subtract(wholes: &mut [BinnedColumn], parts: &[BinnedColumn]) {
    vectorized!(|_| for (whole, part) in wholes.iter_mut().zip(parts) {
        for (whole, part) in whole.histograms.iter_mut().zip(&part.histograms) {
            whole.subtract(part);
        }
    });
}
