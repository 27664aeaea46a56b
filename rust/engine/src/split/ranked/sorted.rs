//! Searching a feature by sorting its ranks, each in one word with its row's label or number.

use fearless_simd::{f64x2, f64x8, prelude::*, u32x16};

use super::column::{Column, Scratch, Thresholds, room};
use super::gains::{Labelled, floats, never, running_float_sums, running_sums, unzip};
use super::{CHUNK, bits_for};
use crate::dataset::sort_keys;

#[inline(always)]
pub fn score<S: Simd>(
    simd: S,
    column: &mut Column,
    node: &Labelled,
    scratch: &mut Scratch,
    best: &mut f64x8<S>,
) -> Thresholds {
    let label_bits = match node.runs.len() {
        0 => bits_for(node.len as u32 - 1),
        runs => node.count_bits + bits_for(runs as u32 - 1),
    };
    let lanes = u32x16::from_fn(simd, |lane| lane as u32);
    let count = column.list_keys(
        simd,
        node.len,
        #[inline(always)]
        |chunk, below| {
            below << label_bits
                | match node.runs {
                    [] => lanes + (chunk * CHUNK) as u32,
                    _ => u32x16::load_array_ref(simd, &node.labels[chunk]),
                }
        },
    );
    let (padded, label_mask) = (count.next_multiple_of(CHUNK), (1 << label_bits) - 1);
    sort_keys(simd, column.keys[..padded].as_chunks_mut().0);
    let (keys, running) = (&column.keys[..=padded], room(&mut scratch.running, padded));
    match node.runs.len() {
        0 => sum_amounts(simd, &keys[..count], label_mask, node, running),
        2 => {}
        runs => list_class_weights(
            &keys[..count],
            label_mask,
            node,
            room(&mut scratch.class_weights, runs),
            running,
        ),
    }

    let (mut carried, mut carried_floats) =
        ([u32x16::splat(simd, 0); 2], [f64x8::splat(simd, 0.0); 2]);
    let gains = room(&mut column.gains, padded / 8).as_chunks_mut::<2>().0;
    let running = running.as_chunks::<8>().0.as_chunks::<2>().0;
    for (chunk, (out, running)) in gains.iter_mut().zip(running).enumerate() {
        let window = &keys[chunk * CHUNK..][..=CHUNK];
        let (keys, next) =
            (u32x16::from_slice(simd, &window[..CHUNK]), u32x16::from_slice(simd, &window[1..]));
        let gains = if node.runs.is_empty() {
            let (early, late) = (unzip(simd, &running[0]), unzip(simd, &running[1]));
            [node.gains_of_amounts(early.0, early.1), node.gains_of_amounts(late.0, late.1)]
        } else {
            let weights = keys & node.count_mask();
            let right = floats(running_sums(weights, &mut carried[0]));
            let rows = floats(lanes + (chunk * CHUNK + 1) as u32);
            if node.runs.len() == 2 {
                let is_second = (keys & (1 << node.count_bits)).simd_gt(0);
                let second = is_second.select(weights, u32x16::splat(simd, 0));
                let second = floats(running_sums(second, &mut carried[1]));
                [
                    node.gains_of_two([rows[0], right[0], second[0]]),
                    node.gains_of_two([rows[1], right[1], second[1]]),
                ]
            } else {
                let (weights, mut gains) = (floats(weights), [never(simd); 2]);
                for half in 0..2 {
                    let ((before, in_node), weights) = (unzip(simd, &running[half]), weights[half]);
                    let squares = running_float_sums(
                        (before + before + weights) * weights,
                        &mut carried_floats[0],
                    );
                    let products = running_float_sums(in_node * weights, &mut carried_floats[1]);
                    gains[half] =
                        node.gains_of_classes([rows[half], right[half], squares, products]);
                }
                gains
            }
        };
        // A split can follow only the last key of a rank. That rules out the padding too.
        let is_last: [_; 2] = (keys ^ next).simd_gt(label_mask).widen().into();
        for half in 0..2 {
            let gains = is_last[half].select(gains[half], never(simd));
            *best = best.max(gains);
            gains.store_array(&mut out[half]);
        }
    }
    Thresholds::OfKeys { count, label_bits }
}

/// Writes the sum of the amounts through each key.
#[inline(always)]
fn sum_amounts<S: Simd>(
    simd: S,
    keys: &[u32],
    row_mask: u32,
    node: &Labelled,
    out: &mut [[f64; 2]],
) {
    let mut sum = f64x2::splat(simd, 0.0);
    for (&key, out) in keys.iter().zip(out) {
        sum += f64x2::load_array_ref(simd, &node.amounts[(key & row_mask) as usize]);
        sum.store_array(out);
    }
}

/// Writes the weight of each key's class among the keys before it, and in the node.
#[inline(always)]
fn list_class_weights(
    keys: &[u32],
    label_mask: u32,
    node: &Labelled,
    passed: &mut [u32],
    out: &mut [[f64; 2]],
) {
    passed.fill(0);
    for (&key, out) in keys.iter().zip(out) {
        let run = ((key & label_mask) >> node.count_bits) as usize;
        *out = [passed[run].into(), node.runs[run].weight.into()];
        passed[run] += key & node.count_mask();
    }
}
