//! The sorted columns of some sparse rows.
//!
//! Splits of sparse data often peel off a few rows. So a node does not divide its columns: its
//! children share them and skip the rows that are not theirs, until too few are left for that to
//! pay.

use std::ops::Range;
use std::sync::Arc;

use super::splits::Values;
use crate::dataset::{Buckets, Sorter};
use crate::input::Sparse;
use crate::runtime::simd::for_each_where;
use crate::runtime::{cancel, parallel};

/// The position of a row of X that is not in the node.
pub const ELSEWHERE: u32 = u32::MAX;

/// Entries that one task works on.
const TASK: usize = 1 << 14;

#[derive(Default)]
pub struct Store {
    /// How many rows it was made for.
    rows: usize,
    /// The features that are not all zero, longest first, and where their entries are.
    pub columns: Vec<(u32, Range<usize>)>,
    ids: Vec<u32>,
    /// Rising within each column, with NaN last.
    values: Vec<f64>,
}

impl Store {
    /// A store for the rows `ids`, which stand at `positions`. `inherited` is an ancestor's, and
    /// `drawn_share` of its columns are to be read.
    pub fn suited_to(
        x: &Sparse,
        ids: &[u32],
        positions: &[u32],
        inherited: Option<Arc<Self>>,
        drawn_share: f64,
    ) -> Arc<Self> {
        let share = inherited.as_ref().map_or(0.0, |store| ids.len() as f64 / store.rows as f64);
        match inherited {
            Some(store) if share > 0.3 + 0.55 * drawn_share => store,
            Some(store) if share > 1.0 / 24.0 => Arc::new(store.filtered(ids.len(), positions)),
            _ => Arc::new(Self::of_rows(x, ids)),
        }
    }

    fn of_rows(x: &Sparse, ids: &[u32]) -> Self {
        let mut entries =
            Vec::with_capacity(ids.iter().map(|&id| x.row(id as usize).0.len()).sum());
        for (step, &id) in ids.iter().enumerate() {
            cancel::at_step(step);
            x.visit_row(id as usize, |feature, value| entries.push((feature, id, value)));
        }
        if entries.len() * 8 >= x.columns() && entries.len() <= u32::MAX as usize {
            let mut sorted = vec![(0, 0, 0.0); entries.len()];
            Buckets::default().scatter(
                &entries,
                x.columns(),
                |entry| entry.0 as usize,
                &mut sorted,
                |step, &entry, _| {
                    cancel::at_step(step as usize);
                    entry
                },
            );
            entries = sorted;
        } else {
            entries.sort_unstable_by_key(|&(feature, id, _)| (feature, id));
        }
        cancel::between_passes(entries.len());
        let mut columns: Vec<_> = entries.chunk_by(|a, b| a.0 == b.0).collect();
        // Columns are scanned together, so neighbours should be alike in length.
        columns.sort_by_key(|column| std::cmp::Reverse(column.len()));
        let parts = parallel::map(
            entries.len() > 2 * TASK,
            tasks(&columns, |column| column.len()),
            |columns| {
                let (mut part, mut sorter, mut values) =
                    (Self::default(), Sorter::default(), Vec::new());
                for column in columns {
                    let start = part.ids.len();
                    let mut push = |&(_, id, value): &(u32, u32, f64)| {
                        part.ids.push(id);
                        part.values.push(value);
                    };
                    if column.is_sorted_by_key(|entry| entry.2) {
                        column.iter().for_each(push);
                    } else {
                        values.clear();
                        values.extend(column.iter().map(|entry| entry.2));
                        sorter
                            .sort(&values)
                            .iter()
                            .for_each(|item| push(&column[item.index as usize]));
                    }
                    part.columns.push((column[0].0, start..part.ids.len()));
                }
                part
            },
        );
        Self::join(ids.len(), parts)
    }

    fn filtered(&self, rows: usize, positions: &[u32]) -> Self {
        let tasks = tasks(&self.columns, |(_, entries)| entries.len());
        let parts = parallel::map(self.ids.len() > 2 * TASK, tasks, |columns| {
            let len = columns.iter().map(|(_, entries)| entries.len()).sum();
            let mut part = Self { ids: vec![0; len], values: vec![0.0; len], ..Self::default() };
            let mut end = 0;
            for (feature, entries) in columns {
                let (start, out) = (end, (&mut part.ids[end..], &mut part.values[end..]));
                end += self.copy_members(entries.clone(), positions, out, |id, _| id);
                part.columns.extend((end > start).then_some((*feature, start..end)));
            }
            part.ids.truncate(end);
            part.values.truncate(end);
            part
        });
        Self::join(rows, parts)
    }

    fn join(rows: usize, mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return Self { rows, ..parts.remove(0) };
        }
        let (mut columns, mut offset) = (Vec::new(), 0);
        for part in &parts {
            let shifted = |(feature, at): &(u32, Range<usize>)| {
                (*feature, at.start + offset..at.end + offset)
            };
            columns.extend(part.columns.iter().map(shifted));
            offset += part.ids.len();
        }
        let ids = parallel::concat(parts.iter().map(|part| &part.ids[..]));
        Self {
            rows,
            columns,
            ids,
            values: parallel::concat(parts.iter().map(|part| &part.values[..])),
        }
    }

    /// Copies the entries of rows in the node, and returns their number. `name` takes a row's id
    /// and position, and gives what to write to `rows`.
    #[inline(always)]
    fn copy_members(
        &self,
        entries: Range<usize>,
        positions: &[u32],
        (rows, values): (&mut [u32], &mut [f64]),
        name: impl Fn(u32, u32) -> u32,
    ) -> usize {
        let (ids, stored, mut count) = (&self.ids[entries.clone()], &self.values[entries], 0);
        for_each_where(
            ids,
            |&id| positions[id as usize] != ELSEWHERE,
            #[inline(always)]
            |index| {
                (rows[count], values[count]) =
                    (name(ids[index], positions[ids[index] as usize]), stored[index]);
                count += 1;
            },
        );
        count
    }

    /// Reads the node's part of a column.
    #[inline]
    pub fn read(&self, column: usize, positions: &[u32], node_rows: usize, out: &mut Values) {
        let entries = self.columns[column].1.clone();
        out.rows.resize(entries.len(), 0);
        out.values.resize(entries.len(), 0.0);
        let count = self.copy_members(
            entries,
            positions,
            (&mut out.rows, &mut out.values),
            |_, position| position,
        );
        out.rows.truncate(count.min(node_rows));
        out.values.truncate(count.min(node_rows));
        out.zeros = node_rows - out.rows.len();
    }
}

/// Runs of items whose sizes add up to about a task's worth.
pub fn tasks<T>(items: &[T], size: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    let mut total = 0;
    items.split_inclusive(move |item| {
        // Even an empty item has its cost.
        total += size(item) + 8;
        let is_full = total >= TASK;
        total *= usize::from(!is_full);
        is_full
    })
}
