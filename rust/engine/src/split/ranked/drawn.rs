//! Scoring the one threshold that an extra tree draws for a feature.

use fearless_simd::{f64x8, mask32x16, prelude::*, u32x16};

use super::CHUNK;
use super::column::Column;
use super::gains::{Labelled, unzip};
use crate::dataset::RankedFeature;
use crate::runtime::random::Seed;
use crate::split::Threshold;

/// Up to this many rows, reading their values is quicker than searching all of a feature's.
const FEW_ROWS: usize = 12;

/// Draws a threshold. Returns it, and the highest of the column's ranks that it sends left.
#[inline(always)]
pub fn draw_threshold<S: Simd>(
    simd: S,
    column: &mut Column,
    feature: &RankedFeature,
    len: usize,
    seed: Seed,
) -> (Threshold, u32) {
    let mut range = [column.lowest, column.highest];
    let has_missing = column.highest == feature.missing;
    if has_missing {
        range[1] = column.highest_below(simd, feature.missing, len);
    }
    let (value, missing_left) =
        Threshold::draw(seed, [feature.value(range[0]), feature.value(range[1])]);
    let rank = if len <= FEW_ROWS && feature.is_listed() {
        // These rows' values are in cache from the parent, and the rest of a long list is not.
        let ranks = column.ranks.as_flattened()[..len].iter();
        ranks.fold(range[0], |best, &rank| best.max(rank * u32::from(feature.value(rank) <= value)))
    } else {
        feature.rank_at_most(value).min(range[1])
    };
    if has_missing && missing_left {
        column.move_missing_left(simd, len);
    }
    let rank = rank + u32::from(column.missing_left);
    (Threshold::between([value; 2], column.missing_left), rank)
}

/// The gain of sending the ranks above `threshold` right, or minus infinity.
#[inline(always)]
pub fn gain<S: Simd>(simd: S, column: &Column, threshold: u32, node: &Labelled) -> f64 {
    let (ranks, splat) = (column.chunks(node.len), |sum: f64| f64x8::splat(simd, sum));
    if node.runs.is_empty() {
        let [mut weight, mut deviation] = [splat(0.0); 2];
        for (ranks, amounts) in ranks.iter().zip(node.amounts.as_chunks::<8>().0.as_chunks::<2>().0)
        {
            let is_right: [_; 2] =
                u32x16::load_array_ref(simd, ranks).simd_gt(threshold).widen().into();
            for (is_right, amounts) in is_right.into_iter().zip(amounts) {
                let (weights, deviations) = unzip(simd, amounts);
                weight = is_right.select(weight + weights, weight);
                deviation = is_right.select(deviation + deviations, deviation);
            }
        }
        return node.gains_of_amounts(splat(total(weight)), splat(total(deviation)))[0];
    }
    if node.runs.len() == 2 {
        let ([mut right, mut first], mut rows) = ([u32x16::splat(simd, 0); 2], 0);
        for (ranks, labels) in ranks.iter().zip(node.labels) {
            let is_right = u32x16::load_array_ref(simd, ranks).simd_gt(threshold);
            let labels = u32x16::load_array_ref(simd, labels);
            right = is_right.select(right + (labels & node.count_mask()), right);
            first = (is_right & labels.simd_le(node.count_mask())).select(first + labels, first);
            rows += is_right.to_bitmask().count_ones();
        }
        let (right, second) = (right.reduce_sum(), (right - first).reduce_sum());
        return node.gains_of_two([splat(rows.into()), splat(right.into()), splat(second.into())])
            [0];
    }
    let (mut start, mut rows) = (0, 0);
    let [mut right, mut squares, mut products] = [0; 3];
    for run in node.runs {
        let (end, mut own) = (run.end as usize, u32x16::splat(simd, 0));
        for (chunk, ranks) in ranks[..end.div_ceil(CHUNK)].iter().enumerate().skip(start / CHUNK) {
            let in_run =
                super::lanes_in_use(chunk, end) & u64::MAX << start.saturating_sub(chunk * CHUNK);
            let is_right = u32x16::load_array_ref(simd, ranks).simd_gt(threshold)
                & mask32x16::from_bitmask(simd, in_run);
            let weights = u32x16::load_array_ref(simd, &node.labels[chunk]) & node.count_mask();
            own = is_right.select(own + weights, own);
            rows += i64::from(is_right.to_bitmask().count_ones());
        }
        let own = i64::from(own.reduce_sum());
        (right, squares, products) =
            (right + own, squares + own * own, products + own * i64::from(run.weight));
        start = end;
    }
    node.gains_of_classes([
        splat(rows as f64),
        splat(right as f64),
        splat(squares as f64),
        splat(products as f64),
    ])[0]
}

/// The order of additions is the same on every instruction set.
#[inline(always)]
fn total<S: Simd>(terms: f64x8<S>) -> f64 {
    let (early, late) = terms.split();
    let (early, late) = (early + late).split();
    (early + late)[0] + (early + late)[1]
}
