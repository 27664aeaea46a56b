//! Filling histograms.
//!
//! Several features are filled together. That shares the work on each row, and keeps a run of equal
//! bin indices from making every addition wait for the one before.

use std::ops::Add;

use super::{Histogram, LANES};
use crate::dataset::BinIndex;

/// Sums by class and bin index, for [`LANES`] features.
pub(super) struct Tally<T> {
    cells: Vec<[T; LANES]>,
    bins: [usize; LANES],
    bins_per_class: usize,
}

/// The running sum up to and including each bin, for [`LANES`] features.
pub(super) struct Running<C>(C);

impl<T: Copy + Add<Output = T>> Tally<T> {
    /// Features are given as their bin indices and their numbers of bins. `row` gives each row's
    /// class and what to add to its cells.
    #[inline(always)]
    pub fn new(
        features: [(&[impl BinIndex], usize); LANES],
        classes: usize,
        zero: T,
        row: impl Fn(usize) -> (usize, T),
    ) -> Self {
        let bins = features.map(|(_, bins)| bins);
        let bins_per_class = bins.into_iter().fold(0, usize::max) + 1;
        let mut cells = Vec::with_capacity(classes * bins_per_class);
        cells.extend((0..classes * bins_per_class).map(|_| [zero; LANES]));
        let [a, b, c, d] = features.map(|(bin_indices, _)| bin_indices);
        let table = cells.as_mut_slice();
        for (index, (((&a, &b), &c), &d)) in a.iter().zip(b).zip(c).zip(d).enumerate() {
            let (class, amount) = row(index);
            for (lane, bin_index) in [a, b, c, d].into_iter().enumerate() {
                let cell = &mut table[class * bins_per_class + bin_index.into()][lane];
                *cell = *cell + amount;
            }
        }
        Self { cells, bins, bins_per_class }
    }

    pub fn blank_histograms(&self, is_weighted: bool, sums: usize) -> [Histogram; LANES] {
        self.bins.map(|bins| Histogram::blank(bins, is_weighted, sums))
    }

    /// Turns the cells of `classes` into running sums, and returns their total.
    #[inline(always)]
    pub fn accumulate(&mut self, classes: impl Iterator<Item = usize>) -> Running<Vec<[T; LANES]>> {
        let mut total = Vec::new();
        for class in classes {
            let cells = &mut self.cells[class * self.bins_per_class..][..self.bins_per_class];
            let mut running = cells[0];
            for cell in &mut cells[1..] {
                running = add(running, *cell);
                *cell = running;
            }
            if total.is_empty() {
                total.extend_from_slice(cells);
            } else {
                total.iter_mut().zip(&*cells).for_each(
                    #[inline(always)]
                    |(total, &cell)| *total = add(*total, cell),
                );
            }
        }
        Running(total)
    }

    /// The sums of a class that has been accumulated.
    #[inline(always)]
    pub fn class(&self, class: usize) -> Running<&[[T; LANES]]> {
        Running(&self.cells[class * self.bins_per_class..][..self.bins_per_class])
    }
}

impl<C> Running<C> {
    /// Adds the next plane to each feature's histogram.
    #[inline(always)]
    pub fn push_plane<T: Copy>(&self, histograms: &mut [Histogram; LANES], sum: impl Fn(T) -> f64)
    where
        C: AsRef<[[T; LANES]]>,
    {
        for (lane, histogram) in histograms.iter_mut().enumerate() {
            histogram.push_plane(self.0.as_ref()[..=histogram.bins()].iter().map(
                #[inline(always)]
                |cell| sum(cell[lane]),
            ));
        }
    }
}

#[inline(always)]
fn add<T: Copy + Add<Output = T>>(a: [T; LANES], b: [T; LANES]) -> [T; LANES] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
}
