//! Class labels, under any [`Impurity`].

mod scan;

use std::ops::Add;

use fearless_simd::{f64x2, f64x4, prelude::*};

use scan::Scratch;

use super::histogram::Plane;
use super::impurity::Impurity;
use super::tally::Tally;
use super::{
    BinView, Bounds, Histogram, Histograms, LANES, Lanes, Moments, NodeStatistics, STALE_RATIO,
    Samples, Scan, SideLosses,
};
use crate::dataset::BinIndex;
use crate::model::{ClassWeight, TreeBuilder};
use crate::runtime::simd::vectorized;

#[derive(Clone)]
pub struct Classes<I> {
    impurity: I,
    is_weighted: bool,
    /// Each class's weight in the node.
    totals: Vec<f64>,
    /// The classes with any weight, in order. Work on a node visits only these.
    present: Vec<u32>,
    weight: f64,
    loss: f64,
    /// The weight of the node, this one or an ancestor, at which the histograms were last filled.
    filled_weight: f64,
}

impl<I: Impurity> Classes<I> {
    /// One for each output, given its number of classes.
    pub fn for_outputs(impurity: I, classes: &[u32], is_weighted: bool) -> Vec<Self> {
        let blank = Self {
            impurity,
            is_weighted,
            totals: Vec::new(),
            present: Vec::new(),
            weight: 0.0,
            loss: 0.0,
            filled_weight: 0.0,
        };
        classes
            .iter()
            .map(|&classes| Self { totals: vec![0.0; classes as usize], ..blank.clone() })
            .collect()
    }

    #[inline(always)]
    fn present(&self) -> impl Iterator<Item = usize> {
        self.present.iter().map(|&class| class as usize)
    }

    #[inline(always)]
    fn sum_up(&mut self) {
        self.weight = self.present().map(|class| self.totals[class]).sum();
        self.loss =
            self.present().map(|class| I::class_loss(self.totals[class], self.weight)).sum();
    }

    /// A class's weight to the left of the rows being scanned, among them, and to their right.
    #[inline(always)]
    fn around(&self, bin: Option<BinView>, class: usize) -> [f64; 3] {
        bin.map_or([0.0, self.totals[class], 0.0], |bin| {
            bin.sums(Plane::Sum(class)).map(|sum| sum.max(0.0))
        })
    }

    #[inline(always)]
    fn histograms<T: Copy + Add<Output = T>>(
        &self,
        mut tally: Tally<T>,
        rows: impl Fn(T) -> f64,
        weight: impl Fn(T) -> f64,
    ) -> [Histogram; LANES] {
        let mut histograms = tally.blank_histograms(self.is_weighted, self.totals.len());
        let all = tally.accumulate(self.present());
        all.push_plane(&mut histograms, rows);
        if self.is_weighted {
            all.push_plane(&mut histograms, &weight);
        }
        for (class, &total) in self.totals.iter().enumerate() {
            if total > 0.0 {
                tally.class(class).push_plane(&mut histograms, &weight);
            } else {
                histograms.iter_mut().for_each(Histogram::push_empty_plane);
            }
        }
        histograms
    }
}

impl<I: Impurity> NodeStatistics for Classes<I> {
    const IS_ADDITIVE: bool = true;
    const IS_SQUARED_ERROR: bool = I::IS_SQUARED_ERROR;
    type Target = u32;

    fn set_weighted(&mut self, is_weighted: bool) {
        self.is_weighted = is_weighted;
    }

    #[inline(always)]
    fn measure(&mut self, rows: usize, row: impl Fn(usize) -> (u32, f64)) {
        let Self { totals, present, .. } = self;
        present.drain(..).for_each(|class| totals[class as usize] = 0.0);
        if rows == 1 {
            let (class, weight) = row(0);
            present.push(class);
            (totals[class as usize], self.weight, self.loss) = (weight, weight, 0.0);
            return;
        } else if rows > 64 * totals.len() {
            // Stripes keep a run of one class from making every addition wait for the one before.
            let mut stripes = vec![[0.0; 8]; totals.len()];
            let mut add = |index: usize, stripe: usize| {
                let (class, weight) = row(index);
                stripes[class as usize][stripe] += weight;
            };
            (0..rows / 8)
                .for_each(|chunk| (0..8).for_each(|stripe| add(chunk * 8 + stripe, stripe)));
            (rows / 8 * 8..rows).for_each(|index| add(index, 0));
            totals
                .iter_mut()
                .zip(stripes)
                .for_each(|(total, stripes)| *total = stripes.iter().sum());
            present.extend((0..totals.len() as u32).filter(|&class| totals[class as usize] > 0.0));
        } else {
            for (class, weight) in (0..rows).map(row) {
                if totals[class as usize] == 0.0 {
                    present.push(class);
                }
                totals[class as usize] += weight;
            }
            present.sort_unstable();
        }
        self.sum_up();
    }

    fn remove(&mut self, part: &Self) -> bool {
        if !self.is_weighted {
            part.present().for_each(|class| self.totals[class] -= part.totals[class]);
            self.present.retain(|&class| self.totals[class as usize] > 0.0);
            self.sum_up();
        }
        !self.is_weighted
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    fn loss(&self) -> f64 {
        self.loss
    }

    fn value(&self) -> f64 {
        self.totals[self.totals.len() - 1] / self.weight
    }

    fn record(&self, output: u32, is_leaf: bool, bounds: Bounds, builder: &mut TreeBuilder) {
        let entry = |class: u32, weight: f64| ClassWeight { output, class, weight };
        match is_leaf.then(|| bounds.clip(self.value())) {
            None => {}
            Some(share) if share == self.value() => builder.class_weights.extend(
                self.present.iter().map(|&class| entry(class, self.totals[class as usize])),
            ),
            // Monotonic constraints allow only two classes. The clipped shares are stored as they
            // are, since scaling them to the node's weight would round them.
            Some(share) => {
                let entries = [entry(0, 1.0 - share), entry(1, share)];
                builder.class_weights.extend(entries.iter().filter(|entry| entry.weight > 0.0));
            }
        }
    }
}

impl<I: Impurity> Moments for Classes<I> {
    fn moments(&self) -> usize {
        self.totals.len()
    }

    #[inline(always)]
    fn moment(&self, class: u32) -> (usize, f64) {
        (class as usize, 1.0)
    }

    #[inline(always)]
    fn binned_moment(&self, bin: BinView, class: usize) -> [f64; 3] {
        self.around(Some(bin), class)
    }

    #[inline(always)]
    fn side_loss(&self, weight: f64, moments: &[f64]) -> f64 {
        self.present().map(|class| I::class_loss(moments[class].max(0.0), weight)).sum()
    }

    #[inline(always)]
    fn side_values(&self, weight: f64, last: f64) -> [f64; 2] {
        [last / weight, (self.totals[self.totals.len() - 1] - last) / (self.weight - weight)]
    }
}

impl<I: Impurity> Histograms for Classes<I> {
    fn stored_sums(&self) -> usize {
        1 + self.totals.len()
    }

    fn scanned_sums(&self) -> usize {
        // Absent classes are stored, but not scanned.
        1 + self.present.len().max(self.totals.len() / 4)
    }

    fn fill(
        &self,
        samples: Samples<u32>,
        features: [(&[impl BinIndex], usize); LANES],
    ) -> [Histogram; LANES] {
        let classes = self.totals.len();
        vectorized!(|simd| match samples.weights {
            Some(weights) => {
                let tally = Tally::new(
                    features,
                    classes,
                    f64x2::splat(simd, 0.0),
                    #[inline(always)]
                    move |row| {
                        (samples.target(row) as usize, f64x2::load_array(simd, [1.0, weights[row]]))
                    },
                );
                self.histograms(tally, |sums| sums[0], |sums| sums[1])
            }
            None => {
                let tally = Tally::new(
                    features,
                    classes,
                    0i32,
                    #[inline(always)]
                    move |row| (samples.target(row) as usize, 1),
                );
                self.histograms(tally, f64::from, f64::from)
            }
        })
    }

    fn is_stale(&self) -> bool {
        self.is_weighted && self.filled_weight > STALE_RATIO * self.weight
    }

    fn renew(&mut self) {
        self.filled_weight = self.weight;
    }

    #[inline(always)]
    fn add_side_losses<S: Simd>(
        &self,
        simd: S,
        histogram: &Histogram,
        missing_left: bool,
        losses: &mut SideLosses,
    ) {
        losses.terms.clear();
        losses.terms.resize(losses.left.len() / 4, Default::default());
        for class in self.present() {
            let sides = histogram.sides(simd, Plane::Sum(class), missing_left);
            for (chunk, terms) in losses.terms.iter_mut().enumerate() {
                for (terms, side) in terms.iter_mut().zip(sides.at(chunk)) {
                    (f64x4::load_array_ref(simd, terms) + I::term(side)).store_array(terms);
                }
            }
        }
        let weights = histogram.sides(simd, Plane::Weight, missing_left);
        losses.add(
            simd,
            #[inline(always)]
            |chunk, terms| {
                let (weights, terms) = (weights.at(chunk), &terms[chunk]);
                std::array::from_fn(
                    #[inline(always)]
                    |side| I::loss(weights[side], f64x4::load_array_ref(simd, &terms[side])),
                )
            },
        );
    }

    /// Each class's part of the loss is concave in how much of that class, and of all the others,
    /// goes left. So inside a bin it is least at a corner, where each goes wholly left or wholly
    /// right.
    #[inline(always)]
    fn bound<S: Simd>(&self, simd: S, bin: BinView) -> f64 {
        let [left, inside, right] = bin.weights();
        let own_left = f64x4::load_array(simd, [0.0, 1.0, 0.0, 1.0]);
        let others_left = f64x4::load_array(simd, [0.0, 0.0, 1.0, 1.0]);
        // Under Gini, two classes have equal parts.
        let copies = if I::IS_SQUARED_ERROR && self.present.len() == 2 { 2 } else { 1 };
        let mut least_loss = 0.0;
        for class in self.present().skip(copies - 1) {
            let [class_left, own, class_right] = self.around(Some(bin), class);
            let others = (inside - own).max(0.0);
            let losses = I::class_losses(
                own_left * own + class_left,
                others_left * others + (left - class_left).max(0.0),
            ) + I::class_losses(
                own_left.reverse() * own + class_right,
                others_left.reverse() * others + (right - class_right).max(0.0),
            );
            least_loss += losses.reduce_min();
        }
        self.loss * (1.0 + 16.0 * f64::EPSILON) - least_loss * copies as f64
    }
}

impl<I: Impurity> Scan for Classes<I> {
    type Scratch = Scratch;

    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        lanes: impl Lanes<u32>,
        bin: Option<BinView>,
        scratch: &mut Scratch,
        visit: impl FnMut(usize, f64x4<S>),
    ) {
        match self.present[..] {
            [a, b] if I::IS_SQUARED_ERROR => self.two_class_scan(bin, [a, b]).run(
                simd,
                lanes,
                |class| f64::from(class.cast_signed()),
                visit,
            ),
            _ if lanes.is_weighted() => self.scan_weights(simd, lanes, bin, scratch, visit),
            _ => self.scan_counts(simd, lanes, bin, scratch, visit),
        }
    }
}
