//! Dividing a sorted node, keeping every column in order.

use fearless_simd::{mask32x8, prelude::*, u32x8};

use super::{CHUNK, Entry, MAX_SORTED_ROWS, SortedNode, SortedSplit, rank, row};
use crate::runtime::simd::vectorized;
use crate::split::Rows;

/// For each row that an entry can name, 1 if it goes right.
type Sides = [u8; MAX_SORTED_ROWS + 1];

/// Working memory for dividing nodes.
pub struct Divider<'a, T> {
    sides: Box<Sides>,
    /// Nodes that are done with, whose buffers the next ones take over.
    #[expect(clippy::vec_box, reason = "the boxes are reused too")]
    spare: Vec<Box<SortedNode<'a, T>>>,
}

impl<T> Default for Divider<'_, T> {
    fn default() -> Self {
        let sides = vec![0; size_of::<Sides>()].try_into().expect("the lengths match");
        Self { sides, spare: Vec::new() }
    }
}

impl<'a, T: Copy + PartialEq> Divider<'a, T> {
    /// `may_split` tells from its number of rows whether a child may be split in turn.
    pub fn divide(
        &mut self,
        node: Box<SortedNode<'a, T>>,
        split: &SortedSplit,
        may_split: impl Fn(usize) -> bool,
    ) -> [Box<SortedNode<'a, T>>; 2] {
        let (order, samples) = (node.column(split.column), node.rows.samples);
        let right_rows = order[split.right.clone()].iter().map(|&entry| row(entry));
        let left_rows = order[..split.right.start]
            .iter()
            .chain(&order[split.right.end..])
            .map(|&entry| row(entry));
        let lens = [node.len - split.right.len(), split.right.len()];
        let is_open = [
            may_split(lens[0]) && !samples.are_alike(left_rows),
            may_split(lens[1]) && !samples.are_alike(right_rows),
        ];
        for (position, &entry) in order.iter().enumerate() {
            self.sides[row(entry)] = split.right.contains(&position).into();
        }

        // The latest spare buffers are the warmest and usually the largest.
        let mut children = [self.take_spare(node.rows), self.take_spare(node.rows)];
        if lens[0] < lens[1] {
            children.reverse();
        }
        let features =
            &node.features[..if is_open == [false; 2] { 1 } else { node.features.len() }];
        let [mut left, mut right] = children;
        let left_columns = Columns::new(&mut left, lens[0], is_open[0], features.len());
        let right_columns = Columns::new(&mut right, lens[1], is_open[1], features.len());
        let kept = vectorized!(|simd| partition_columns(
            simd,
            features,
            &node.entries,
            &self.sides,
            left_columns,
            right_columns
        ));
        left.features.truncate(kept[0]);
        right.features.truncate(kept[1]);
        self.recycle(node);
        [left, right]
    }

    pub fn recycle(&mut self, node: Box<SortedNode<'a, T>>) {
        self.spare.push(node);
    }

    pub fn release_spares(&mut self) {
        self.spare.clear();
    }

    fn take_spare(&mut self, rows: Rows<'a, T>) -> Box<SortedNode<'a, T>> {
        let Some(mut node) = self.spare.pop() else {
            return Box::new(SortedNode {
                rows,
                len: 0,
                features: Vec::new(),
                entries: Vec::new(),
            });
        };
        node.rows = rows;
        node
    }
}

/// A child's columns as they are written. One that is not kept is overwritten by the next.
struct Columns<'a> {
    features: &'a mut [u32],
    /// What follows the columns kept so far.
    entries: &'a mut [Entry],
    len: usize,
    is_open: bool,
    kept: usize,
}

impl<'a> Columns<'a> {
    #[inline(always)]
    fn new<T>(node: &'a mut SortedNode<T>, len: usize, is_open: bool, features: usize) -> Self {
        let columns = if is_open { features } else { 1 };
        node.len = len;
        node.features.resize(columns, 0);
        node.entries.resize(node.entries.len().max(columns * len + CHUNK), 0);
        Self { features: &mut node.features, entries: &mut node.entries, len, is_open, kept: 0 }
    }

    #[inline(always)]
    fn keep_if_varied(&mut self, feature: u32) {
        if self.is_open && rank(self.entries[0]) != rank(self.entries[self.len - 1]) {
            self.entries = &mut std::mem::take(&mut self.entries)[self.len..];
            self.features[self.kept] = feature;
            self.kept += 1;
        }
    }
}

/// Returns how many columns each side keeps.
#[inline(always)]
fn partition_columns<S: Simd>(
    simd: S,
    features: &[u32],
    mut entries: &[Entry],
    sides: &Sides,
    mut left: Columns,
    mut right: Columns,
) -> [usize; 2] {
    let len = left.len + right.len;
    for &feature in features {
        partition(
            simd,
            entries[..len.next_multiple_of(CHUNK)].as_chunks().0,
            sides,
            left.entries,
            right.entries,
        );
        left.keep_if_varied(feature);
        right.keep_if_varied(feature);
        entries = &entries[len..];
    }
    [left.kept, right.kept]
}

/// Copies each entry to its side, in order. Whatever pads the last chunk lands after the rest.
#[inline(always)]
fn partition<S: Simd>(
    simd: S,
    chunks: &[[Entry; CHUNK]],
    sides: &Sides,
    left: &mut [Entry],
    right: &mut [Entry],
) {
    let mut gone_right = 0;
    for (index, chunk) in chunks.iter().enumerate() {
        let bits =
            chunk.iter().rev().fold(0, |bits, &entry| 2 * bits + u64::from(sides[row(entry)]));
        let (entries, goes_right) =
            (u32x8::load_array_ref(simd, chunk), mask32x8::from_bitmask(simd, bits));
        entries.compress(!goes_right).store_slice(&mut left[index * CHUNK - gone_right..][..CHUNK]);
        entries.compress(goes_right).store_slice(&mut right[gone_right..][..CHUNK]);
        gone_right += bits.count_ones() as usize;
    }
}
