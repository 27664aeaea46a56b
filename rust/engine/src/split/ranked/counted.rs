//! Searching a feature whose ranks lie close together, with a sum for every rank.

use fearless_simd::{f64x2, f64x8, prelude::*, u32x16};

use super::column::{Column, Scratch, room};
use super::gains::{Labelled, floats, running_float_sums, running_sums, unzip};
use super::{CHUNK, bits_for};

/// Whether a pass over all the ranks in the column's range costs less than sorting its rows.
#[inline(always)]
pub fn suits<S: Simd>(simd: S, column: &Column, node: &Labelled) -> bool {
    let range = (column.highest - column.lowest) as usize;
    // The constants are measured.
    let (cost, sorting_cost) = match node.runs.len() {
        0 => (range, 2),
        2 => (range, 3),
        runs => (range.next_multiple_of(CHUNK) * (runs + 2), 16),
    };
    let cells = (node.runs.len() + 1) * range.next_multiple_of(CHUNK);
    if cost > sorting_cost * node.len || (cells as u64) << node.count_bits >> u32::BITS > 0 {
        return false;
    } else if cost <= sorting_cost * 2 * CHUNK {
        return true;
    }
    let mut listed = 0;
    for ranks in column.chunks(node.len) {
        listed +=
            u32x16::load_array_ref(simd, ranks).simd_gt(column.lowest).to_bitmask().count_ones();
    }
    cost <= sorting_cost * listed as usize
}

#[inline(always)]
pub fn score<S: Simd>(
    simd: S,
    column: &mut Column,
    node: &Labelled,
    scratch: &mut Scratch,
    best: &mut f64x8<S>,
) {
    match node.runs.len() {
        0 => score_amounts(simd, column, node, scratch, best),
        _ => score_classes(simd, column, node, scratch, best),
    }
}

#[inline(always)]
fn score_amounts<S: Simd>(
    simd: S,
    column: &mut Column,
    node: &Labelled,
    scratch: &mut Scratch,
    best: &mut f64x8<S>,
) {
    let range = (column.highest - column.lowest) as usize;
    // With few ranks, rows take turns among four copies of each sum. Otherwise each addition would
    // wait for the one before.
    let stripe_bits = if range <= 16 && node.len >= 16 * range { 2 } else { 0 };
    let row_bits = bits_for(node.len as u32 - 1);
    let lanes = u32x16::from_fn(simd, |lane| lane as u32);
    let count = column.list_keys(
        simd,
        node.len,
        #[inline(always)]
        |chunk, below| {
            let cells = below << stripe_bits | lanes & ((1 << stripe_bits) - 1);
            cells << row_bits | (lanes + (chunk * CHUNK) as u32)
        },
    );
    let cells = room(&mut scratch.amounts, range.next_multiple_of(8) << stripe_bits);
    for &key in &column.keys[..count] {
        let cell = &mut cells[(key >> row_bits) as usize];
        let amount =
            f64x2::load_array_ref(simd, &node.amounts[key as usize & ((1 << row_bits) - 1)]);
        (f64x2::load_array_ref(simd, cell) + amount).store_array(cell);
    }
    if stripe_bits > 0 {
        for rank in 0..range {
            let mut sum = f64x2::splat(simd, 0.0);
            for stripe in &mut cells[rank << stripe_bits..][..1 << stripe_bits] {
                sum += f64x2::load_array(simd, std::mem::take(stripe));
            }
            sum.store_array(&mut cells[rank]);
        }
    }
    let mut carried = [f64x8::splat(simd, 0.0); 2];
    for (out, cells) in
        room(&mut column.gains, range.div_ceil(8)).iter_mut().zip(cells.as_chunks_mut().0)
    {
        let (weights, deviations) = unzip(simd, &std::mem::take(cells));
        let weights = running_float_sums(weights, &mut carried[0]);
        let gains = node.gains_of_amounts(weights, running_float_sums(deviations, &mut carried[1]));
        *best = best.max(gains);
        gains.store_array(out);
    }
}

#[inline(always)]
fn score_classes<S: Simd>(
    simd: S,
    column: &mut Column,
    node: &Labelled,
    scratch: &mut Scratch,
    best: &mut f64x8<S>,
) {
    // Each class has a plane with a cell for each rank. One more plane counts rows, if need be.
    let (chunks, runs) =
        (((column.highest - column.lowest) as usize).div_ceil(CHUNK), node.runs.len());
    // With many rows for each cell, they take turns among four copies of the planes.
    let (planes, plane_len) = ((runs + 1) * chunks, (chunks * CHUNK) as u32);
    let copies = if node.len >= 32 * planes && node.count_bits <= 8 { 4 } else { 1 };
    let cells = room(&mut scratch.counts, copies * planes);
    let copy_starts =
        (u32x16::from_fn(simd, |lane| lane as u32) & (copies as u32 - 1)) * (planes * CHUNK) as u32;
    let (bits, count_mask) = (node.count_bits, node.count_mask());
    for is_rows in [false, true].into_iter().take(1 + usize::from(node.counts_rows())) {
        let count = column.list_keys(
            simd,
            node.len,
            #[inline(always)]
            |chunk, below| {
                let (labels, below) =
                    (u32x16::load_array_ref(simd, &node.labels[chunk]), below + copy_starts);
                match is_rows {
                    true => (below + runs as u32 * plane_len) << bits | 1,
                    false => (below + (labels >> bits) * plane_len) << bits | labels & count_mask,
                }
            },
        );
        let cells = cells.as_flattened_mut();
        column.keys[..count]
            .iter()
            .for_each(|&key| cells[(key >> bits) as usize] += key & count_mask);
    }
    let (cells, others) = cells.split_at_mut(planes);
    for copy in others.chunks_exact_mut(planes) {
        for (cell, more) in cells.iter_mut().zip(copy) {
            (u32x16::load_array_ref(simd, cell) + u32x16::load_array(simd, std::mem::take(more)))
                .store_array(cell);
        }
    }

    let zero = u32x16::splat(simd, 0);
    let carried = room(&mut scratch.carried, runs);
    carried.fill([0; CHUNK]);
    let mut carried_rows = zero;
    for (chunk, out) in
        room(&mut column.gains, 2 * chunks).as_chunks_mut::<2>().0.iter_mut().enumerate()
    {
        let mut take = |plane: usize| {
            u32x16::load_array(simd, std::mem::take(&mut cells[plane * chunks + chunk]))
        };
        let rows = floats(if node.counts_rows() {
            running_sums(take(runs), &mut carried_rows)
        } else {
            zero
        });
        let gains = if let [first_carried, second_carried] = carried {
            let first = carry_on(take(0), first_carried);
            let second = carry_on(take(1), second_carried);
            let (right, second) = (floats(first + second), floats(second));
            [
                node.gains_of_two([rows[0], right[0], second[0]]),
                node.gains_of_two([rows[1], right[1], second[1]]),
            ]
        } else {
            let (mut right, [mut squares, mut products]) =
                (zero, [[f64x8::splat(simd, 0.0); 2]; 2]);
            for (plane, (run, carried)) in node.runs.iter().zip(carried.iter_mut()).enumerate() {
                let own = carry_on(take(plane), carried);
                right += own;
                for (half, own) in floats(own).into_iter().enumerate() {
                    squares[half] += own * own;
                    products[half] += own * f64::from(run.weight);
                }
            }
            let right = floats(right);
            [
                node.gains_of_classes([rows[0], right[0], squares[0], products[0]]),
                node.gains_of_classes([rows[1], right[1], squares[1], products[1]]),
            ]
        };
        *best = best.max(gains[0].max(gains[1]));
        gains[0].store_array(&mut out[0]);
        gains[1].store_array(&mut out[1]);
    }
}

/// As [`running_sums`], with what is carried kept in memory.
#[inline(always)]
fn carry_on<S: Simd>(counts: u32x16<S>, carried: &mut [u32; CHUNK]) -> u32x16<S> {
    let mut vector = u32x16::load_array_ref(counts.simd, carried);
    let sums = running_sums(counts, &mut vector);
    vector.store_array(carried);
    sums
}
