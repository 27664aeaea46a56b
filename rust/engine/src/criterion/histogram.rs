//! Running sums over one feature's bins.
//!
//! A histogram is a stack of *planes*: row counts, weights if there are any, then the criterion's
//! own sums. Entry `e` of a plane is the sum over the bins before edge `e`. One more entry after
//! the last edge adds the missing values, and is repeated so that whole vectors can be read.
//! Running sums still allow histogram subtraction, and let every edge be scored at once.

use fearless_simd::{f64x4, prelude::*};

pub struct Histogram {
    cells: Vec<f64>,
    bins: usize,
    plane_len: usize,
    is_weighted: bool,
}

/// Which sum a plane holds.
#[derive(Clone, Copy)]
pub enum Plane {
    Rows,
    Weight,
    Sum(usize),
}

fn plane_len(bins: usize) -> usize {
    (bins + 1).next_multiple_of(4) + 4
}

impl Histogram {
    /// A histogram with no planes yet, and room for all of them.
    pub(super) fn blank(bins: usize, is_weighted: bool, sums: usize) -> Self {
        let (planes, plane_len) = (1 + usize::from(is_weighted) + sums, plane_len(bins));
        Self { cells: Vec::with_capacity(planes * plane_len), bins, plane_len, is_weighted }
    }

    /// Adds the next plane, given the running sum up to and including each bin.
    #[inline(always)]
    pub(super) fn push_plane(&mut self, running: impl Iterator<Item = f64>) {
        let end = self.cells.len() + self.plane_len;
        self.cells.push(0.0);
        self.cells.extend(running);
        self.cells.resize(end, self.cells[self.cells.len() - 1]);
    }

    pub(super) fn push_empty_plane(&mut self) {
        self.cells.resize(self.cells.len() + self.plane_len, 0.0);
    }

    #[inline(always)]
    fn start(&self, plane: Plane) -> usize {
        let weight = usize::from(self.is_weighted);
        let index = match plane {
            Plane::Rows => 0,
            Plane::Weight => weight,
            Plane::Sum(sum) => weight + 1 + sum,
        };
        index * self.plane_len
    }

    #[inline(always)]
    pub fn plane(&self, plane: Plane) -> &[f64] {
        &self.cells[self.start(plane)..][..self.plane_len]
    }

    #[inline(always)]
    pub fn bins(&self) -> usize {
        self.bins
    }

    /// The number of rows before each edge, and then in all.
    #[inline(always)]
    pub fn rows(&self) -> &[f64] {
        &self.plane(Plane::Rows)[..self.bins + 2]
    }

    #[inline(always)]
    pub fn has_missing(&self) -> bool {
        self.rows()[self.bins + 1] > self.rows()[self.bins]
    }

    #[inline(always)]
    pub fn subtract(&mut self, part: &Self) {
        self.cells.iter_mut().zip(&part.cells).for_each(|(cell, part)| *cell -= part);
    }

    /// A plane's sums to the left and right of each edge, four edges at a time.
    #[inline(always)]
    pub fn sides<S: Simd>(&self, simd: S, plane: Plane, missing_left: bool) -> Sides<'_, S> {
        let sums = self.plane(plane);
        let (present, total) = (sums[self.bins], sums[self.bins + 1]);
        let [shift, total] = if missing_left { [total - present, present] } else { [0.0, total] };
        Sides {
            sums: sums.as_chunks().0,
            shift: f64x4::splat(simd, shift),
            total: f64x4::splat(simd, total),
        }
    }

    #[inline(always)]
    pub fn bin(&self, bin: usize, missing_left: bool) -> BinView<'_> {
        BinView { histogram: self, bin, missing_left }
    }
}

pub struct Sides<'a, S: Simd> {
    sums: &'a [[f64; 4]],
    shift: f64x4<S>,
    total: f64x4<S>,
}

impl<S: Simd> Sides<'_, S> {
    #[inline(always)]
    pub fn at(&self, chunk: usize) -> [f64x4<S>; 2] {
        let before = f64x4::load_array_ref(self.total.simd, &self.sums[chunk]);
        [before + self.shift, self.total - before]
    }
}

/// One bin, and what lies on either side of it.
#[derive(Clone, Copy)]
pub struct BinView<'a> {
    histogram: &'a Histogram,
    bin: usize,
    missing_left: bool,
}

impl BinView<'_> {
    /// A plane's sums to the left of the bin, inside it, and to its right.
    #[inline(always)]
    pub(super) fn sums(&self, plane: Plane) -> [f64; 3] {
        let (sums, bins) = (self.histogram.plane(plane), self.histogram.bins);
        let (before, through, missing) =
            (sums[self.bin], sums[self.bin + 1], sums[bins + 1] - sums[bins]);
        let [left, right] = if self.missing_left { [missing, 0.0] } else { [0.0, missing] };
        [before + left, through - before, sums[bins] - through + right]
    }

    #[inline(always)]
    pub fn rows(&self) -> [f64; 3] {
        self.sums(Plane::Rows)
    }

    #[inline(always)]
    pub fn weights(&self) -> [f64; 3] {
        self.sums(Plane::Weight)
    }
}

/// The loss to the left and to the right of each edge of a histogram.
#[derive(Default)]
pub struct SideLosses {
    pub left: Vec<f64>,
    pub right: Vec<f64>,
    /// Empty, or a bit for each edge at which no split is allowed, four edges to an item.
    pub barred: Vec<u8>,
    /// Working memory for criteria.
    pub(super) terms: Vec<[[f64; 4]; 2]>,
}

impl SideLosses {
    #[inline(always)]
    pub fn reset(&mut self, bins: usize) {
        for side in [&mut self.left, &mut self.right] {
            side.clear();
            side.resize(plane_len(bins), 0.0);
        }
        self.barred.clear();
    }

    #[inline(always)]
    pub fn barred(&mut self) -> &mut [u8] {
        self.barred.resize(self.left.len() / 4, 0);
        &mut self.barred
    }

    /// Adds `losses(chunk)` to each chunk of four edges. A loss that rounds below zero adds zero.
    #[inline(always)]
    pub(super) fn add<S: Simd>(
        &mut self,
        simd: S,
        losses: impl Fn(usize, &[[[f64; 4]; 2]]) -> [f64x4<S>; 2],
    ) {
        let sides = self.left.as_chunks_mut().0.iter_mut().zip(self.right.as_chunks_mut().0);
        for (chunk, (left, right)) in sides.enumerate() {
            let [more_left, more_right] = losses(chunk, &self.terms);
            (f64x4::load_array_ref(simd, left) + more_left.max(0.0)).store_array(left);
            (f64x4::load_array_ref(simd, right) + more_right.max(0.0)).store_array(right);
        }
    }
}
