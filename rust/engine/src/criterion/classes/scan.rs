//! Scanning labelled rows, at a cost for each row that does not grow with the classes.

use fearless_simd::{f64x4, prelude::*, u64x4};

use super::Classes;
use crate::criterion::impurity::{CountedSide, Impurity};
use crate::criterion::numbers::{DeviationScan, Mean};
use crate::criterion::{BinView, LANES, Lanes};

#[derive(Default)]
pub struct Scratch {
    /// For each class and lane, two row counts: left of the split in the low 32 bits, and right of
    /// it in the high 32 bits.
    rows: Vec<[u64; LANES]>,
    weights: Vec<[f64; LANES]>,
    right_losses: Vec<[f64; LANES]>,
}

impl<I: Impurity> Classes<I> {
    /// Scans the class indices as numbers, and scales their squared error to the Gini loss.
    #[inline(always)]
    pub(super) fn two_class_scan(&self, bin: Option<BinView>, classes: [u32; 2]) -> DeviationScan {
        let [a, b] = classes.map(|class| class as usize);
        let [major, minor] = if self.totals[a] < self.totals[b] { [b, a] } else { [a, b] };
        let gap = minor as f64 - major as f64;
        let mean =
            Mean { centre: major as f64, correction: gap * self.totals[minor] / self.weight };
        let left_weight = bin.map_or(0.0, |bin| bin.weights()[0]);
        let left_deviation = gap * self.around(bin, minor)[0] - left_weight * mean.correction;
        DeviationScan {
            mean,
            weight: self.weight,
            scale: 2.0 / (gap * gap),
            left_weight,
            left_deviation,
        }
    }

    /// Counts are exact, so one pass can move each row from the right side to the left.
    #[inline(always)]
    pub(super) fn scan_counts<S: Simd>(
        &self,
        simd: S,
        lanes: impl Lanes<u32>,
        bin: Option<BinView>,
        scratch: &mut Scratch,
        mut visit: impl FnMut(usize, f64x4<S>),
    ) {
        const ONE_TO_COME: u64 = 1 << 32;
        scratch.rows.resize(self.totals.len(), [0; LANES]);
        let rows = scratch.rows.as_mut_slice();
        let (mut left_rows, mut left_terms, mut right_terms) = (0, 0.0, 0.0);
        for class in self.present() {
            let passed = self.around(bin, class)[0] as u32;
            let to_come = self.totals[class] as u32 - passed;
            rows[class] = [u64::from(passed) + u64::from(to_come) * ONE_TO_COME; LANES];
            left_rows += passed;
            left_terms += self.impurity.counted_term(passed);
            right_terms += self.impurity.counted_term(to_come);
        }
        let side = |rows: u32, terms: f64| CountedSide {
            rows,
            weight: f64x4::splat(simd, rows.into()),
            terms: f64x4::splat(simd, terms),
        };
        let (mut left, mut right) =
            (side(left_rows, left_terms), side(self.weight as u32 - left_rows, right_terms));
        let loss = f64x4::splat(simd, self.loss);
        for position in 0..lanes.len() - 1 {
            let classes = lanes.targets(position);
            let moved = u64x4::from_fn(
                simd,
                #[inline(always)]
                |lane| {
                    let rows = &mut rows[classes[lane] as usize][lane];
                    *rows = rows.wrapping_sub(ONE_TO_COME - 1);
                    *rows
                },
            );
            let (joined, remaining) = ((moved - 1) & (ONE_TO_COME - 1), moved >> 32);
            left = CountedSide {
                rows: left.rows + 1,
                weight: left.weight + 1.0,
                terms: left.terms + self.impurity.counted_step(joined),
            };
            right = CountedSide {
                rows: right.rows - 1,
                weight: right.weight - 1.0,
                terms: right.terms - self.impurity.counted_step(remaining),
            };
            visit(position, loss - self.impurity.counted_loss(left, right));
        }
    }

    /// Subtracting weights would lose precision, so each side is built up in a pass of its own.
    #[inline(always)]
    pub(super) fn scan_weights<S: Simd>(
        &self,
        simd: S,
        lanes: impl Lanes<u32>,
        bin: Option<BinView>,
        scratch: &mut Scratch,
        mut visit: impl FnMut(usize, f64x4<S>),
    ) {
        let Scratch { weights, right_losses, .. } = scratch;
        right_losses.resize(lanes.len(), [0.0; LANES]);
        self.start_side(weights, bin, if bin.is_none() && !lanes.is_whole() { 1 } else { 2 });
        if bin.is_none() && !lanes.is_whole() {
            for position in 0..lanes.len() {
                let rows = lanes
                    .targets(position)
                    .into_iter()
                    .zip(lanes.weights(position).unwrap_or_default());
                for (lane, (class, weight)) in rows.enumerate() {
                    weights[class as usize][lane] =
                        (weights[class as usize][lane] - weight).max(0.0);
                }
            }
        }
        let mut right = self.growing_side(simd, weights);
        for position in (1..lanes.len()).rev() {
            right.add(lanes, position).store_array(&mut right_losses[position - 1]);
        }
        self.start_side(weights, bin, 0);
        let mut left = self.growing_side(simd, weights);
        for (position, right_loss) in right_losses[..lanes.len() - 1].iter().enumerate() {
            visit(
                position,
                -left.add(lanes, position) - f64x4::load_array_ref(simd, right_loss) + self.loss,
            );
        }
    }

    /// Sets each class's weight to one `part` of [`Self::around`].
    #[inline(always)]
    fn start_side(&self, classes: &mut Vec<[f64; LANES]>, bin: Option<BinView>, part: usize) {
        classes.resize(self.totals.len(), [0.0; LANES]);
        self.present().for_each(|class| classes[class] = [self.around(bin, class)[part]; LANES]);
    }

    #[inline(always)]
    fn growing_side<'a, S: Simd>(
        &self,
        simd: S,
        classes: &'a mut [[f64; LANES]],
    ) -> GrowingSide<'a, S, I> {
        let (mut weight, mut terms) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 0.0));
        for class in self.present() {
            let start = f64x4::load_array_ref(simd, &classes[class]);
            if start.simd_gt(0.0).any_true() {
                weight += start;
                terms += I::term(start);
            }
        }
        GrowingSide { classes, weight, terms, impurity: std::marker::PhantomData }
    }
}

struct GrowingSide<'a, S: Simd, I> {
    classes: &'a mut [[f64; LANES]],
    weight: f64x4<S>,
    terms: f64x4<S>,
    impurity: std::marker::PhantomData<I>,
}

impl<S: Simd, I: Impurity> GrowingSide<'_, S, I> {
    /// Adds the rows at `position` and returns the side's loss.
    #[inline(always)]
    fn add(&mut self, lanes: impl Lanes<u32>, position: usize) -> f64x4<S> {
        let simd = self.weight.simd;
        let (classes, weights) =
            (lanes.targets(position), lanes.weights(position).unwrap_or_default());
        let before = f64x4::from_fn(
            simd,
            #[inline(always)]
            |lane| {
                let class = &mut self.classes[classes[lane] as usize][lane];
                std::mem::replace(class, *class + weights[lane])
            },
        );
        let weights = f64x4::load_array(simd, weights);
        self.terms += I::term(before + weights) - I::term(before);
        self.weight += weights;
        I::loss(self.weight, self.terms)
    }
}
