//! A shard's bins for one group of features, row by row, and the filling of histograms from them.

use fearless_simd::{prelude::*, u8x16, u16x32, u64x2};

use super::layout::DENSE_FEATURES;
use super::{BinColumn, Feature, Group, RowIndex};
use crate::boost::sums::{Cell, FixedPoint, Gradient};
use crate::runtime::memory::{self, prefetch};
use crate::runtime::simd::vectorized;

/// How many rows ahead to prefetch. A small node's rows each lie in a cache line of their own.
const AHEAD: usize = 20;
const CACHE_LINE: usize = 64;

pub enum RowBins {
    /// A byte for each feature. Rows start at `first` and lie `stride` apart, each in one line.
    Dense { bytes: Vec<u8>, first: usize, stride: usize },
    /// The cells that row `r` adds to are listed from `starts[r]` to `starts[r + 1]`.
    Sparse { starts: Vec<usize>, cells: Vec<u32> },
}

impl RowBins {
    /// A group's histogram has this many cells more than it uses, so that any byte is in range.
    pub const SPARE_CELLS: usize = 256;

    pub fn new(group: &Group, features: &[Feature], columns: &[BinColumn], rows: usize) -> Self {
        if group.is_sparse {
            return Self::sparse(group, features, columns, rows);
        }
        let stride = features.len().next_power_of_two();
        let mut bytes: Vec<u8> = memory::zeros(rows * stride + CACHE_LINE + DENSE_FEATURES);
        let first = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        for (tile, bytes) in bytes[first..][..rows * stride].chunks_mut(512 * stride).enumerate() {
            for (place, column) in columns.iter().enumerate() {
                let BinColumn::Bytes(bins) = column else { unreachable!("the group is dense") };
                for (row, &bin) in bytes.chunks_exact_mut(stride).zip(&bins[512 * tile..]) {
                    row[place] = bin;
                }
            }
        }
        Self::Dense { bytes, first, stride }
    }

    fn sparse(group: &Group, features: &[Feature], columns: &[BinColumn], rows: usize) -> Self {
        let mut starts = vec![0; rows + 1];
        for (feature, column) in features.iter().zip(columns) {
            column.visit_others(feature, |row, _| starts[row] += 1);
        }
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        let mut cells = memory::zeros(starts[rows]);
        for ((feature, column), start) in features.iter().zip(columns).zip(&group.starts) {
            column.visit_others(feature, |row, bin| {
                starts[row] -= 1;
                cells[starts[row]] = start + bin;
            });
        }
        Self::Sparse { starts, cells }
    }

    /// Adds some rows to the group's histogram. A sparse group's default bins are left as they are.
    pub fn fill(
        &self,
        group: &Group,
        rows: &[RowIndex],
        (gradients, fixed_point): (&[Gradient], FixedPoint),
        histogram: &mut [Cell],
    ) {
        let rows = Rows { rows, gradients, fixed_point };
        vectorized!(|simd| {
            let total = match self {
                Self::Dense { bytes, first, stride } => {
                    let starts = &group.starts[..group.features.len()];
                    rows.fill_dense(simd, &bytes[*first..], *stride, starts, histogram)
                }
                Self::Sparse { starts, cells } => rows.fill_sparse(simd, starts, cells, histogram),
            };
            add(&mut histogram[0], total);
        })
    }
}

struct Rows<'a> {
    rows: &'a [RowIndex],
    gradients: &'a [Gradient],
    fixed_point: FixedPoint,
}

impl Rows<'_> {
    /// Calls `visit` with each row, the row two later, and what the first adds to a cell. Returns
    /// the total.
    #[inline(always)]
    fn for_each<S: Simd>(
        &self,
        simd: S,
        address_of: impl Fn(usize) -> *const u8,
        mut visit: impl FnMut([usize; 2], u64x2<S>),
    ) -> u64x2<S> {
        let Self { rows, gradients, fixed_point } = *self;
        // The last rows are followed by row 0, so that looking ahead needs no check.
        let (mut ending, last) = ([0; 2 * AHEAD], &rows[rows.len().saturating_sub(AHEAD)..]);
        ending[..last.len()].copy_from_slice(last);
        let mut total = u64x2::splat(simd, 0);
        for rows in [rows, &ending[..last.len() + AHEAD]] {
            for window in rows.windows(AHEAD + 1) {
                let [row, soon, later] = [0, 2, AHEAD].map(|place| usize::from(window[place]));
                prefetch(address_of(later));
                prefetch(gradients.as_ptr().wrapping_add(later).cast());
                let cell = fixed_point.cell(simd, gradients[row]);
                total += cell;
                visit([row, soon], cell);
            }
        }
        total
    }

    #[inline(always)]
    fn fill_dense<S: Simd>(
        &self,
        simd: S,
        bytes: &[u8],
        stride: usize,
        starts: &[u32],
        histogram: &mut [Cell],
    ) -> u64x2<S> {
        assert!(starts.iter().all(|&start| start as usize + 256 <= histogram.len()));
        let (words, features) = (histogram.as_flattened_mut(), starts.len().min(DENSE_FEATURES));
        let mut first_cells = [0; DENSE_FEATURES];
        first_cells.iter_mut().zip(starts).for_each(|(first, &start)| *first = start as u16);
        let first_cells = u16x32::load_array(simd, first_cells);
        // A row's places are found in one vector, two rows early so that their store has settled.
        let (mut places, mut turn) = ([[0; DENSE_FEATURES]; 4], 0);
        for (&row, places) in self.rows.iter().take(2).zip(&mut places) {
            *places = places_of(bytes, row.into(), stride, first_cells);
        }
        self.for_each(
            simd,
            |row| bytes.as_ptr().wrapping_add(row * stride),
            #[inline(always)]
            |[_, soon], cell| {
                places[(turn + 2) % 4] = places_of(bytes, soon, stride, first_cells);
                let (fours, rest) = places[turn % 4][..features].as_chunks::<4>();
                turn += 1;
                // SAFETY: a place is at most twice a start plus a byte, and 256 cells of two words
                // follow each start, as asserted above.
                unsafe {
                    for four in fours {
                        add_unchecked(words, four, cell);
                    }
                    add_unchecked(words, rest, cell);
                }
            },
        )
    }

    #[inline(always)]
    fn fill_sparse<S: Simd>(
        &self,
        simd: S,
        starts: &[usize],
        cells: &[u32],
        histogram: &mut [Cell],
    ) -> u64x2<S> {
        self.for_each(
            simd,
            |row| cells.as_ptr().wrapping_add(starts[row]).cast(),
            #[inline(always)]
            |[row, _], cell| {
                for &place in &cells[starts[row]..starts[row + 1]] {
                    add(&mut histogram[place as usize], cell);
                }
            },
        )
    }
}

/// The first word of each feature's cell, for one row.
#[inline(always)]
fn places_of<S: Simd>(
    bytes: &[u8],
    row: usize,
    stride: usize,
    first_cells: u16x32<S>,
) -> [u16; DENSE_FEATURES] {
    let (simd, bins) = (first_cells.simd, &bytes[row * stride..][..DENSE_FEATURES]);
    // A short row reads its first half twice, which keeps it out of the next cache line.
    let second = if stride > 16 { &bins[16..] } else { &bins[..16] };
    let (low, high) =
        u8x16::from_slice(simd, &bins[..16]).combine(u8x16::from_slice(simd, second)).widen();
    let cells = low.combine(high) + first_cells;
    (cells + cells).to_array()
}

/// # Safety
/// Each place, and the one after it, must be within `words`.
#[inline(always)]
unsafe fn add_unchecked<S: Simd>(words: &mut [u64], places: &[u16], amount: u64x2<S>) {
    for &place in places {
        // SAFETY: the caller promises that both words are in range.
        add(unsafe { &mut *words.as_mut_ptr().add(place.into()).cast::<Cell>() }, amount);
    }
}

#[inline(always)]
fn add<S: Simd>(cell: &mut Cell, amount: u64x2<S>) {
    (u64x2::load_array_ref(amount.simd, cell) + amount).store_array(cell);
}
