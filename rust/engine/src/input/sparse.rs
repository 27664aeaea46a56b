//! A borrowed matrix in compressed sparse rows.

use super::{Column, Number};
use crate::error::require;
use crate::{Error, Result, with_type};

#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    starts: &'a [i64],
    features: &'a [i32],
    values: Column<'a>,
    columns: usize,
}

impl<'a> Sparse<'a> {
    /// Row `r` is stored from `starts[r]` to `starts[r + 1]` of `features` and `values`.
    pub fn new(
        starts: &'a [i64],
        features: &'a [i32],
        values: Column<'a>,
        columns: usize,
    ) -> Result<Self> {
        let stored = features.len().min(values.len());
        let fits = |start: Option<&i64>| start.is_some_and(|&start| start as usize <= stored);
        require!(
            fits(starts.first()) && fits(starts.last()) && starts.is_sorted(),
            "the sparse matrix is damaged: its row pointers are out of order or out of range"
        );
        Ok(Self { starts, features: &features[..stored], values: values.part(0..stored), columns })
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn stored(&self) -> usize {
        self.features.len()
    }

    pub(crate) fn values(&self) -> Column<'a> {
        self.values
    }

    /// A row's features, which may be out of range, and where their values start.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> (&'a [i32], usize) {
        let (start, end) = (self.starts[row] as usize, self.starts[row + 1] as usize);
        (self.features.get(start..end).unwrap_or_default(), start)
    }

    /// Calls `visit` with the feature and value of each non-zero entry in a row.
    #[inline(always)]
    pub(crate) fn visit_row(&self, row: usize, mut visit: impl FnMut(u32, f64)) {
        let (features, start) = self.row(row);
        with_type!(self.values.dtype(), |T| for (index, &feature) in (start..).zip(features) {
            let value = self.values.get_as::<T>(index).to_f64();
            if value != 0.0 && (feature as usize) < self.columns {
                visit(feature as u32, value);
            }
        })
    }

    pub(crate) fn out_of_range(&self) -> Error {
        Error::Input(format!(
            "the sparse matrix is damaged: it has a value outside its {} columns",
            self.columns
        ))
    }

    pub(crate) fn check_features(&self) -> Result<()> {
        let highest = self.features.iter().fold(0, |highest, &feature| highest.max(feature as u32));
        if (highest as usize) < self.columns { Ok(()) } else { Err(self.out_of_range()) }
    }
}
