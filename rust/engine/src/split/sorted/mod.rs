//! Small nodes: every feature's rows in sorted order.
//!
//! A node is sorted once. Its descendants inherit the order by stable partitioning, each into a
//! buffer of its own, so that a subtree's work stays in cache.

mod categories;
mod divide;
mod orders;
mod search;
mod sorting;

pub use divide::Divider;
pub use search::Searcher;

use super::{Rows, SplitCandidate};
use crate::criterion::Criterion;

/// The most rows that can be sorted together.
pub const MAX_SORTED_ROWS: usize = u16::MAX as usize;

/// Entries in a vector. Buffers end with this many spare ones, so that no loop needs a tail.
const CHUNK: usize = 8;

/// A row in the low half, and in the high half its value's rank among the rows sorted with it.
type Entry = u32;

/// The missing rank keeps its meaning when truncated to 16 bits.
#[inline(always)]
fn entry(row: u32, rank: u32) -> Entry {
    rank << 16 | row
}

#[inline(always)]
fn row(entry: Entry) -> usize {
    usize::from(entry as u16)
}

#[inline(always)]
fn rank(entry: Entry) -> u16 {
    (entry >> 16) as u16
}

#[inline(always)]
fn is_missing(entry: Entry) -> bool {
    rank(entry) == u16::MAX
}

pub struct SortedNode<'a, T> {
    /// The rows that were sorted together, of which this node has `len`.
    rows: Rows<'a, T>,
    len: usize,
    /// The features that vary. A node that cannot be split has none.
    features: Vec<u32>,
    /// Starts with a sorted column of the node's rows for each feature, with missing values last. A
    /// node with no features has one column. Unchecked reads rely on those entries naming one of
    /// `rows`.
    entries: Vec<Entry>,
}

pub struct SortedSplit {
    pub candidate: SplitCandidate,
    column: usize,
    /// The positions in that column that go right.
    right: std::ops::Range<usize>,
}

impl<T: Copy + PartialEq> SortedNode<'_, T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_open(&self) -> bool {
        !self.features.is_empty()
    }

    #[inline(always)]
    fn column(&self, index: usize) -> &[Entry] {
        &self.padded_column(index)[..self.len]
    }

    /// A column, and a chunk of meaningless entries after it.
    #[inline(always)]
    fn padded_column(&self, index: usize) -> &[Entry] {
        &self.entries[index * self.len..][..self.len + CHUNK]
    }

    /// Makes `outputs` describe this node.
    pub fn measure<C: Criterion<Target = T>>(&self, outputs: &mut [C]) {
        let entries = self.column(0);
        self.rows.samples.measure(outputs, entries.len(), |index| row(entries[index]));
    }
}
