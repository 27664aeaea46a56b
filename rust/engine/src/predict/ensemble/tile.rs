//! A band of rows, copied once for all of an ensemble's trees.

use std::iter::repeat_n;
use std::ops::Range;

use crate::runtime::bands::pieces;

use crate::input::{Features, Matrix, Number, Sparse};
use crate::model::Reading;
use crate::predict::routing::Precision;
use crate::runtime::memory;
use crate::runtime::simd::vectorized;
use crate::{Result, with_type};

/// Rows tested together. Each vector waits for its last test, so there must be several.
pub const BLOCK: usize = 128;

/// A batch of this many rows or fewer is not worth padding to a vector.
pub const FEW_ROWS: usize = 4;

/// A tile of sparse rows starts with a column of each of these, for the features that no row has.
const SHARED_COLUMNS: [f64; 3] = [0.0, f64::NAN, f64::NEG_INFINITY];

/// Just the features that the ensemble tests, one column after another.
pub struct Tile<P> {
    pub values: Vec<P>,
    pub rows: usize,
    /// How many values a column has, which is at least `rows`.
    pub stride: usize,
    /// Where each feature's values start: first for a branch that sends missing values right, and
    /// then for one that sends them left. That one reads a copy with minus infinity in their place.
    pub starts: Vec<usize>,
    /// How many of the values belong to shared columns.
    shared: usize,
}

impl<P: Precision> Tile<P> {
    /// `places` tells where each feature of sparse rows is among those `used`.
    pub fn new<'a>(
        x: Features,
        rows: Range<usize>,
        used: &[u32],
        places: impl Fn() -> &'a [u32],
        reading: &Reading,
    ) -> Result<Self> {
        // The extra vector keeps long columns from competing for the same places in the cache.
        let stride = match rows.len() {
            len if x.rows() <= FEW_ROWS => len,
            len @ ..BLOCK => len.next_multiple_of(16),
            len => len.next_multiple_of(BLOCK) + 16,
        };
        let mut tile =
            Self { values: Vec::new(), rows: rows.len(), stride, starts: Vec::new(), shared: 0 };
        match x {
            Features::Matrix(x) => tile.read_matrix(x, rows, used),
            Features::Frame(columns) => {
                let len = rows.len();
                for (series, column) in columns.iter().zip(tile.add_columns(used.len())) {
                    series.read(rows.start, &mut column[..len]);
                }
            }
            Features::Sparse(x) => tile.read_sparse(x, rows, used, places(), reading)?,
        }
        if reading.changes_values() {
            vectorized!(
                |_| for (&feature, &start) in used.iter().zip(tile.starts.iter().step_by(2)) {
                    if start >= tile.shared {
                        reading.apply(feature, &mut tile.values[start..][..tile.rows]);
                    }
                }
            );
        }
        Ok(tile)
    }

    fn add_columns(&mut self, count: usize) -> impl Iterator<Item = &mut [P]> {
        self.values = vec![P::default(); self.stride * count];
        self.starts = (0..2 * count).map(|column| column / 2 * self.stride).collect();
        self.values.chunks_exact_mut(self.stride)
    }

    fn read_matrix(&mut self, x: Matrix, rows: Range<usize>, used: &[u32]) {
        _ = self.add_columns(used.len());
        with_type!(x.dtype(), |T| for part in pieces(rows.clone(), 64) {
            for (&feature, column) in used.iter().zip(self.values.chunks_exact_mut(self.stride)) {
                let (out, convert) = (&mut column[part.start - rows.start..], |value: T| {
                    P::from_f64(value.to_f64())
                });
                x.column(feature as usize).read_as(part.clone(), out, convert);
            }
        })
    }

    fn read_sparse(
        &mut self,
        x: Sparse,
        rows: Range<usize>,
        used: &[u32],
        places: &[u32],
        reading: &Reading,
    ) -> Result<()> {
        let Self { values, stride, starts, shared, .. } = self;
        values
            .extend(SHARED_COLUMNS.iter().flat_map(|&value| repeat_n(P::from_f64(value), *stride)));
        *shared = values.len();
        let absent = P::from_f64(if reading.absent_is_missing { f64::NAN } else { 0.0 });
        starts.extend(used.iter().flat_map(|&feature| {
            let mut seen = [absent];
            reading.apply(feature, &mut seen);
            if seen[0].is_nan() { [*stride, 2 * *stride] } else { [0, 0] }
        }));
        for (position, row) in rows.enumerate() {
            let (features, first) = x.row(row);
            for (index, &feature) in (first..).zip(features) {
                let &place = places.get(feature as usize).ok_or_else(|| x.out_of_range())?;
                let Some(start) = starts.as_chunks_mut::<2>().0.get_mut(place as usize) else {
                    continue;
                };
                if start[0] < *shared {
                    *start = [values.len(); 2];
                    memory::grow(size_of_val(&values[..]), || values.try_reserve(*stride));
                    values.resize(values.len() + *stride, absent);
                }
                let stored = x.values().get(index);
                let replacement = reading.replacement_for_stored(feature as u32, stored);
                let value = replacement.map_or(P::from_f64(stored), P::at_most);
                // SciPy takes repeated entries to be summed.
                let sum = &mut values[start[0] + position];
                *sum = if reading.absent_is_missing && sum.is_nan() { value } else { *sum + value };
            }
        }
        Ok(())
    }

    /// Until this is called, only the first of each feature's two `starts` may be used.
    pub fn copy_columns_with_missing(&mut self) {
        let Self { values, stride, starts, shared, .. } = self;
        if !has_missing(&values[*shared..]) {
            return;
        }
        for [start, other_start] in starts.as_chunks_mut::<2>().0 {
            if start >= shared && has_missing(&values[*start..][..*stride]) {
                *other_start = values.len();
                memory::grow(size_of_val(&values[..]), || values.try_reserve(*stride));
                values.extend_from_within(*start..*start + *stride);
                for value in &mut values[*other_start..] {
                    *value = if value.is_nan() { P::from_f64(f64::NEG_INFINITY) } else { *value };
                }
            }
        }
    }

    pub fn has_whole_blocks(&self) -> bool {
        self.stride > BLOCK
    }

    /// The values of the feature at `place`, if the batch has more than [`FEW_ROWS`].
    #[inline(always)]
    pub fn vectors(&self, place: usize) -> &[[P; 16]] {
        &self.values[self.starts[2 * place]..].as_chunks().0[..self.rows.div_ceil(16)]
    }

    /// A column's values in the block of rows from `start`.
    #[inline(always)]
    pub fn block(&self, column: usize, start: usize) -> &[[P; 16]; BLOCK / 16] {
        let vectors = self.values[self.starts[column] + start..].as_chunks().0;
        vectors.first_chunk().expect("columns are padded to whole blocks")
    }
}

fn has_missing<P: Precision>(values: &[P]) -> bool {
    values.iter().fold(false, |any, value| any | value.is_nan())
}
