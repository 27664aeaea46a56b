//! Equal rows, and how probable they are by chance.

use super::{CHUNK_LEN, map_chunks, read_columns, visit_nonzero};
use crate::input::Features;
use crate::runtime::random::Seed;
use crate::runtime::{cancel, memory};

/// All NaNs are one value.
#[inline(always)]
fn hash_entry(column: usize, value: f64) -> u64 {
    Seed(if value.is_nan() { f64::NAN } else { value }.to_bits()).branch(column as u64).0
}

pub fn hash_rows(x: Features, ids: &[u32]) -> Vec<u64> {
    map_chunks(ids, |ids| {
        let mut hashes = vec![0u64; ids.len()];
        visit_nonzero(x, ids, |index, column, value| {
            hashes[index] = hashes[index].wrapping_add(hash_entry(column, value));
        });
        hashes
    })
}

/// For each of the rows `query_ids`, the sum over the columns of the logarithm of its value's
/// relative frequency in the rows `ids`, which include them. That is the row's log probability if
/// the columns are independent. Hash collisions can raise it slightly.
pub fn compute_log_frequencies(x: Features, ids: &[u32], query_ids: &[u32]) -> Vec<f64> {
    let slot_count =
        ids.len().saturating_mul(x.columns()).saturating_mul(4).min(1 << 20).next_power_of_two();
    let get_slot = |column, value| hash_entry(column, value) as usize & (slot_count - 1);
    let mut value_counts: Vec<u32> = memory::zeros(slot_count);
    let mut nonzero_counts: Vec<u32> = memory::zeros(x.columns());
    for ids in ids.chunks(CHUNK_LEN) {
        cancel::checkpoint();
        visit_nonzero(x, ids, |_, column, value| {
            let count = &mut value_counts[get_slot(column, value)];
            *count = count.saturating_add(1);
            nonzero_counts[column] += 1;
        });
    }
    // The sum starts from a row of zeros. In a column without zeros, that term cancels.
    let row_count = ids.len() as f64;
    let count_zeros = |column: usize| (row_count - f64::from(nonzero_counts[column])).max(1.0);
    let zero_row: f64 = (0..x.columns()).map(|column| (count_zeros(column) / row_count).ln()).sum();
    map_chunks(query_ids, |ids| {
        let mut sums = vec![zero_row; ids.len()];
        visit_nonzero(x, ids, |index, column, value| {
            let count = value_counts[get_slot(column, value)].min(nonzero_counts[column]);
            sums[index] += (f64::from(count) / count_zeros(column)).ln();
        });
        sums
    })
}

/// For each of the ascending `columns`, how often its value increases from one row to the next, and
/// how often it decreases. A missing value does neither.
pub fn count_transitions(x: Features, ids: &[u32], columns: &[usize]) -> Vec<[u32; 2]> {
    let mut counts = vec![[0; 2]; columns.len()];
    for start in (0..ids.len()).step_by(CHUNK_LEN) {
        cancel::checkpoint();
        let ids = &ids[start..ids.len().min(start + CHUNK_LEN + 1)];
        for (values, [increases, decreases]) in
            read_columns(x, ids, columns).iter().zip(&mut counts)
        {
            for [value, next] in values.array_windows() {
                *increases += u32::from(next > value);
                *decreases += u32::from(next < value);
            }
        }
    }
    counts
}
