//! Searching a tiny node with no sorting: each row's rank is a threshold, in a lane of its own, and
//! each row is compared with all of them at once.

use fearless_simd::{f64x8, prelude::*, u32x16};

use super::CHUNK;
use super::column::{Column, room};
use super::gains::{Labelled, floats};

/// The work grows with the square of the rows, so sorting is quicker above this many.
const MOST_ROWS: usize = 24;

#[inline(always)]
pub fn suits(node: &Labelled) -> bool {
    // Two sums share a lane, and so must the square of one.
    node.len <= MOST_ROWS && node.weight < (1 << 12) as f64
}

#[inline(always)]
pub fn score<S: Simd>(simd: S, column: &mut Column, node: &Labelled, best: &mut f64x8<S>) {
    let chunks = &column.ranks[..node.len.div_ceil(CHUNK)];
    let gains = room(&mut column.gains, 2 * chunks.len());
    let (ranks, labels) = (&chunks.as_flattened()[..node.len], node.labels.as_flattened());
    for (chunk, (thresholds, out)) in chunks.iter().zip(gains.as_chunks_mut::<2>().0).enumerate() {
        let thresholds = u32x16::load_array_ref(simd, thresholds);
        let has_late_half = node.len > chunk * CHUNK + 8;
        let mut keep = |half: usize, gains: f64x8<S>| {
            *best = best.max(gains);
            gains.store_array(&mut out[half]);
        };
        let (zero, none) = (u32x16::splat(simd, 0), f64x8::splat(simd, 0.0));
        match node.runs.len() {
            0 if has_late_half => {
                let mut sums = [none; 4];
                for (&rank, &[weight, deviation]) in ranks.iter().zip(node.amounts) {
                    let (early, late) = thresholds.simd_lt(rank).widen();
                    sums[0] = early.select(sums[0] + weight, sums[0]);
                    sums[1] = early.select(sums[1] + deviation, sums[1]);
                    sums[2] = late.select(sums[2] + weight, sums[2]);
                    sums[3] = late.select(sums[3] + deviation, sums[3]);
                }
                keep(0, node.gains_of_amounts(sums[0], sums[1]));
                keep(1, node.gains_of_amounts(sums[2], sums[3]));
            }
            0 => {
                let mut sums = [none; 2];
                for (&rank, &[weight, deviation]) in ranks.iter().zip(node.amounts) {
                    let (early, _) = thresholds.simd_lt(rank).widen();
                    sums[0] = early.select(sums[0] + weight, sums[0]);
                    sums[1] = early.select(sums[1] + deviation, sums[1]);
                }
                keep(0, node.gains_of_amounts(sums[0], sums[1]));
            }
            2 => {
                // From the lowest bit: the weight, the second class's weight, and the rows.
                let mut sums = zero;
                for (&rank, &label) in ranks.iter().zip(labels) {
                    let weight = label & node.count_mask();
                    let more = (weight * (1 | (label >> node.count_bits) << 12)) | (1 << 24);
                    sums = thresholds.simd_lt(rank).select(sums + more, sums);
                }
                let [rows, right, second] =
                    [floats(sums >> 24), floats(sums & 4095), floats(sums >> 12 & 4095)];
                keep(0, node.gains_of_two([rows[0], right[0], second[0]]));
                if has_late_half {
                    keep(1, node.gains_of_two([rows[1], right[1], second[1]]));
                }
            }
            _ => {
                let [mut sums, mut own, mut squares, mut products] = [zero; 4];
                let mut previous = 0;
                for (&rank, &label) in ranks.iter().zip(labels) {
                    let (weight, run) = (label & node.count_mask(), label >> node.count_bits);
                    // The weight of the row's own class starts anew with each run.
                    own &= u32::from(std::mem::replace(&mut previous, run) == run).wrapping_neg();
                    let is_right = thresholds.simd_lt(rank);
                    squares = is_right.select(squares + (own + own + weight) * weight, squares);
                    own = is_right.select(own + weight, own);
                    sums = is_right.select(sums + (weight | 1 << 24), sums);
                    products = is_right
                        .select(products + weight * node.runs[run as usize].weight, products);
                }
                let [rows, right] = [floats(sums >> 24), floats(sums & 4095)];
                let [squares, products] = [floats(squares), floats(products)];
                keep(0, node.gains_of_classes([rows[0], right[0], squares[0], products[0]]));
                if has_late_half {
                    keep(1, node.gains_of_classes([rows[1], right[1], squares[1], products[1]]));
                }
            }
        }
    }
}
