//! Finding rows that are equal or nearly equal, so that a validation split can keep them together.
//!
//! Each function takes the rows `ids` of `x`, in ascending order. Its result depends only on their
//! values: not on the storage of `x`, or on the threads.

mod equality;
mod neighbors;
mod partition_tree;
#[cfg(test)]
mod tests;

pub use equality::{compute_log_frequencies, count_transitions, hash_rows};
pub use neighbors::{Neighbor, NeighborIndex};

use crate::Result;
use crate::error::require;
use crate::input::Features;
use crate::runtime::parallel;

/// The number of rows that are read at once.
const CHUNK_LEN: usize = 512;

pub fn check_ids(x: Features, ids: &[u32]) -> Result<()> {
    let are_in_range = ids.last().is_none_or(|&last| (last as usize) < x.rows());
    require!(ids.is_sorted() && are_in_range, "ids must be ascending row indices of X");
    Ok(())
}

/// Concatenates the results of `process_chunk` for each chunk of `ids`.
fn map_chunks<T: Send>(
    ids: &[u32],
    process_chunk: impl Fn(&[u32]) -> Vec<T> + Send + Sync,
) -> Vec<T> {
    crate::runtime::memory::require_room(2 * ids.len() * size_of::<T>());
    parallel::map(true, ids.chunks(CHUNK_LEN), process_chunk).into_iter().flatten().collect()
}

/// Calls `visit` with the index in `ids`, the column and the value of each entry that is not zero.
/// A row's entries come in the order of their columns. `ids` has at most [`CHUNK_LEN`] rows.
#[inline(always)]
fn visit_nonzero(x: Features, ids: &[u32], mut visit: impl FnMut(usize, usize, f64)) {
    if let Features::Sparse(x) = x {
        for (index, &id) in ids.iter().enumerate() {
            x.visit_row(id as usize, |column, value| visit(index, column as usize, value));
        }
        return;
    }
    let mut values = [0.0; CHUNK_LEN];
    for column in 0..x.columns() {
        x.read_rows(column, ids, &mut values);
        for (index, &value) in values[..ids.len()].iter().enumerate() {
            if value != 0.0 {
                visit(index, column, value);
            }
        }
    }
}

/// The values of some ascending `columns`, column by column.
fn read_columns(x: Features, ids: &[u32], columns: &[usize]) -> Vec<Vec<f64>> {
    let mut values = vec![vec![0.0; ids.len()]; columns.len()];
    if let Features::Sparse(x) = x {
        for (index, &id) in ids.iter().enumerate() {
            x.visit_row(id as usize, |column, value| {
                if let Ok(position) = columns.binary_search(&(column as usize)) {
                    values[position][index] = value;
                }
            });
        }
    } else {
        columns.iter().zip(&mut values).for_each(|(&column, out)| x.read_rows(column, ids, out));
    }
    values
}
