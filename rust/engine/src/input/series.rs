//! One column of a data frame: stored in chunks, with nulls, and perhaps in need of decoding.

use std::ops::Range;

use super::{Column, Dtype, Float, Number};
use crate::error::require;
use crate::runtime::memory::with_huge_pages;
use crate::runtime::parallel;
use crate::runtime::simd::{set_bits, vectorized};
use crate::{Result, with_type};

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub values: Column<'a>,
    /// A bit for each row, lowest first, that is clear if the value is null.
    pub validity: Option<&'a [u8]>,
}

/// What stored values stand for.
#[derive(Clone, Copy)]
pub enum Coding<'a> {
    Plain,
    /// Times, of which this many make a second. The lowest `i64` is missing.
    Ticks(i64),
    /// Indices into this table. Any other is missing.
    Lookup(&'a [f64]),
}

#[derive(Clone)]
pub struct Series<'a> {
    /// Each with the row at which it starts.
    chunks: Vec<(usize, Chunk<'a>)>,
    rows: usize,
    coding: Coding<'a>,
}

impl<'a> Series<'a> {
    pub fn new(chunks: impl IntoIterator<Item = Chunk<'a>>, coding: Coding<'a>) -> Result<Self> {
        let mut series = Self { chunks: Vec::new(), rows: 0, coding };
        for chunk in chunks.into_iter().filter(|chunk| !chunk.values.is_empty()) {
            let has_bits = chunk.validity.is_none_or(|bits| bits.len() * 8 >= chunk.values.len());
            let has_ticks = match coding {
                Coding::Ticks(ticks) => ticks > 0 && chunk.values.dtype() == Dtype::I64,
                _ => true,
            };
            require!(has_bits && has_ticks, "a column's parts do not fit together");
            series.chunks.push((series.rows, chunk));
            series.rows += chunk.values.len();
        }
        Ok(series)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether single precision holds every value exactly.
    pub(crate) fn fits_f32(&self) -> bool {
        use Dtype::{F32, I8, I16, U8, U16};
        match self.coding {
            Coding::Plain => (self.chunks.iter())
                .all(|(_, chunk)| matches!(chunk.values.dtype(), F32 | I8 | I16 | U8 | U16)),
            Coding::Ticks(_) => false,
            Coding::Lookup(table) => {
                table.iter().all(|&value| value.is_nan() || f64::from(value as f32) == value)
            }
        }
    }

    /// The parts of chunks that hold `rows`.
    fn parts(&self, rows: Range<usize>) -> impl Iterator<Item = (Chunk<'a>, Range<usize>)> {
        let first =
            self.chunks.partition_point(|&(start, _)| start <= rows.start).saturating_sub(1);
        let chunks = self.chunks[first..].iter().take_while(move |&&(start, _)| start < rows.end);
        chunks.map(move |&(start, chunk)| {
            (chunk, rows.start.saturating_sub(start)..chunk.values.len().min(rows.end - start))
        })
    }

    /// The values of `rows`, if they can be read where they lie.
    pub(crate) fn in_place(&self, rows: Range<usize>) -> Option<Column<'a>> {
        let (chunk, part) = self.parts(rows.clone()).next()?;
        let is_plain = matches!(self.coding, Coding::Plain) && chunk.validity.is_none();
        (is_plain && part.len() == rows.len()).then(|| chunk.values.part(part))
    }

    /// Writes the values of the rows from `start`, with NaN for those that are missing.
    pub fn read<F: Float>(&self, start: usize, mut out: &mut [F]) {
        for (Chunk { values, validity }, rows) in self.parts(start..start + out.len()) {
            let out = out.split_off_mut(..rows.len()).unwrap_or_default();
            match self.coding {
                Coding::Plain => vectorized!(|_| with_type!(values.dtype(), |T| {
                    values.read_as(rows.clone(), out, |value: T| F::from_f64(value.to_f64()))
                })),
                Coding::Ticks(per_second) => values
                    .read_as(rows.clone(), out, |ticks| F::from_f64(seconds(ticks, per_second))),
                Coding::Lookup(table) => with_type!(values.dtype(), |T| {
                    values.read_as(rows.clone(), out, |index: T| {
                        F::from_f64(table.get(index.to_position()).copied().unwrap_or(f64::NAN))
                    })
                }),
            }
            if let Some(bits) = validity {
                nulls(bits, rows.clone())
                    .for_each(|row| out[row - rows.start] = F::from_f64(f64::NAN));
            }
        }
    }
}

/// A series as one plain column, copied only if it is not one already.
pub(crate) enum Decoded<'a> {
    InPlace(Column<'a>),
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl<'a> Decoded<'a> {
    pub fn all(columns: &[Series<'a>]) -> Vec<Self> {
        fn copy<F: Float>(series: &Series) -> Vec<F> {
            let mut values = with_huge_pages(vec![F::from_f64(0.0); series.rows]);
            series.read(0, &mut values);
            values
        }

        parallel::map(true, columns, |series| match series.in_place(0..series.rows) {
            Some(column) => Self::InPlace(column),
            None if series.fits_f32() => Self::Single(copy(series)),
            None => Self::Double(copy(series)),
        })
    }

    #[inline(always)]
    pub fn column(&self) -> Column<'_> {
        match self {
            Self::InPlace(column) => *column,
            Self::Single(values) => values[..].into(),
            Self::Double(values) => values[..].into(),
        }
    }
}

/// Whole seconds and the fraction are converted apart, so that the unit cannot change the result.
#[inline(always)]
fn seconds(ticks: i64, per_second: i64) -> f64 {
    let (whole, part) = (ticks.div_euclid(per_second), ticks.rem_euclid(per_second));
    if ticks == i64::MIN { f64::NAN } else { whole as f64 + part as f64 / per_second as f64 }
}

fn nulls(validity: &[u8], rows: Range<usize>) -> impl Iterator<Item = usize> {
    let words = validity[rows.start / 8..rows.end.div_ceil(8)].chunks(8);
    let nulls = words.zip((rows.start / 8 * 8..).step_by(64)).flat_map(|(bytes, first)| {
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(!byte));
        set_bits(word).map(move |bit| first + bit as usize)
    });
    nulls.filter(move |row| rows.contains(row))
}
