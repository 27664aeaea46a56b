//! Sums over rows that stay accurate however many rows there are.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::runtime::bands::{BAND, is_large, pieces};
use crate::runtime::math::add_lanes;
use crate::runtime::memory::require_room;
use crate::runtime::parallel::{self, Threads};

/// A sum that carries its own rounding error along (Knuth's two-sum).
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    rounded: f64,
    error: f64,
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let added = rounded - self.rounded;
        self.error += (self.rounded - (rounded - added)) + (term - added);
        self.rounded = rounded;
    }

    #[inline(always)]
    pub fn add_lanes<S: Simd>(&mut self, lanes: f64x8<S>) {
        let (low, high) = lanes.split();
        self.add(add_lanes((low + high).to_array()));
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.error } else { self.rounded }
    }
}

/// Makes `count` sums over `rows` rows of `width` numbers. `add_band` adds a band's terms to sums
/// of its own; they are then added in order.
pub(super) fn sum_rows(
    rows: usize,
    width: usize,
    count: usize,
    threads: Threads,
    add_band: impl Fn(Range<usize>, &mut [Sum]) + Sync,
) -> Vec<f64> {
    let bands = threads.run(is_large(rows * width), || {
        let band_rows = (BAND / width).max(256);
        require_room((rows.div_ceil(band_rows) + 2) * count * size_of::<Sum>());
        parallel::map(true, pieces(0..rows, band_rows), |band| {
            let mut sums = vec![Sum::default(); count];
            add_band(band, &mut sums);
            sums
        })
    });
    let mut totals = vec![Sum::default(); count];
    for band in bands {
        totals.iter_mut().zip(band).for_each(|(total, sum)| total.add(sum.value()));
    }
    totals.into_iter().map(Sum::value).collect()
}

/// Writes the weights of `rows`, and then zeros up to a multiple of eight, which it returns.
#[inline(always)]
pub(super) fn padded_weights(
    weights: Option<&[f64]>,
    rows: Range<usize>,
    out: &mut [f64],
) -> usize {
    let (given, padding) = out[..rows.len().next_multiple_of(8)].split_at_mut(rows.len());
    match weights {
        Some(weights) => given.copy_from_slice(&weights[rows]),
        None => given.fill(1.0),
    }
    padding.fill(0.0);
    given.len() + padding.len()
}
