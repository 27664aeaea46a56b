//! Absolute error about the median. Sums cannot give it, so every search scans whole nodes.

use fearless_simd::{f64x4, prelude::*};

use super::Loss;
use super::medians::Medians;
use super::spread::Spread;
use crate::criterion::{BinView, LANES, Lanes, SideValues};
use crate::dataset::Sorter;
use crate::runtime::cancel;

#[derive(Clone, Default)]
pub struct AbsoluteError {
    median: f64,
    loss: f64,
}

#[derive(Default)]
pub struct Scratch {
    sorter: Sorter,
    medians: Medians,
    targets: Vec<f64>,
    /// Each row's place in order of target.
    places: Vec<u32>,
    /// The places of one lane's rows.
    order: Vec<u32>,
    gains: Vec<[f64; LANES]>,
    values: Vec<SideValues>,
}

/// The weighted median. It is midway between two targets if half the weight lies on each side.
fn median(rows: &mut [(f64, f64)], weight: f64) -> f64 {
    let by_target = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
    // Selection halves the rows that may hold the median, and keeps the weight below them.
    let (mut range, mut below) = (0..rows.len(), 0.0);
    // Rounding must not decide whether weights are even.
    let (half, slack) = (weight / 2.0, weight * 1e-13);
    while range.len() > 1 {
        cancel::between_passes(range.len());
        let middle = range.len() / 2;
        let (lower, _, _) = rows[range.clone()].select_nth_unstable_by(middle, by_target);
        let through = below + lower.iter().map(|row| row.1).sum::<f64>();
        if through >= half - slack {
            range.end = range.start + middle;
        } else {
            (range.start, below) = (range.start + middle, through);
        }
    }
    let (target, weight) = rows[range.start];
    let next = rows.get(range.end).filter(|_| below + weight <= half + slack);
    next.map_or(target, |next| target / 2.0 + next.0 / 2.0)
}

impl Loss for AbsoluteError {
    const IS_ADDITIVE: bool = false;
    type Scratch = Scratch;

    fn measure(
        &mut self,
        spread: &Spread,
        rows: usize,
        row: impl Fn(usize) -> (f64, f64),
    ) -> [f64; 2] {
        let mut rows: Vec<_> =
            (0..rows).inspect(|&index| cancel::at_step(index)).map(row).collect();
        self.median = median(&mut rows, spread.weight);
        self.loss = rows.iter().map(|(target, weight)| weight * (target - self.median).abs()).sum();
        [self.median, self.loss]
    }

    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        _spread: &Spread,
        lanes: impl Lanes<f64>,
        _bin: Option<BinView>,
        scratch: &mut Scratch,
        mut visit: impl FnMut(usize, f64x4<S>),
    ) {
        self.score(lanes, scratch);
        for (position, gains) in scratch.gains.iter().enumerate() {
            visit(position, f64x4::load_array_ref(simd, gains));
        }
    }

    fn scanned_values(scratch: &Scratch) -> Option<&[SideValues]> {
        Some(&scratch.values)
    }
}

impl AbsoluteError {
    #[inline(never)]
    fn score(&self, lanes: impl Lanes<f64>, scratch: &mut Scratch) {
        let Scratch { sorter, medians, targets, places, order, gains, values } = scratch;
        let splits = lanes.len() - 1;
        targets.clear();
        targets.extend((0..=splits).map(|position| lanes.targets(position)[0] - self.median));
        let sorted = sorter.sort(targets).iter().map(|item| item.index as usize);
        places.resize(places.len().max(lanes.row_limit()), 0);
        for (position, place) in sorted.clone().zip(0..) {
            cancel::at_step(place as usize);
            places[lanes.rows(position)[0]] = place;
        }
        cancel::between_passes(splits);
        medians.reset(sorted.map(|position| {
            (targets[position], lanes.weights(position).map(|weights| weights[0]))
        }));

        gains.clear();
        cancel::resize_with_checkpoints(gains, splits, [self.loss; LANES]);
        cancel::resize_with_checkpoints(values, splits, SideValues::default());
        for lane in 0..lanes.in_use() {
            cancel::between_passes(splits);
            order.clear();
            order.extend((0..=splits).map(|position| places[lanes.rows(position)[lane]]));
            for side in [0, 1] {
                medians.describe_prefixes(order, |last, loss, median| {
                    cancel::at_step(last);
                    let split = if side == 0 { last } else { splits - 1 - last };
                    gains[split][lane] -= loss;
                    values[split][lane][side] = median + self.median;
                });
                order.reverse();
            }
        }
    }
}
