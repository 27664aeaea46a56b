//! Numbers read where they lie, in any type, order or stride.

use std::marker::PhantomData;
use std::ops::Range;

use crate::runtime::memory::prefetch;

/// A type of number that views can hold. Every bit pattern is a valid value.
pub trait Number: Copy + PartialOrd + Send + Sync + 'static {
    const DTYPE: Dtype;
    fn to_f64(self) -> f64;
    /// Negative integers become too large to index anything.
    fn to_position(self) -> usize;
}

macro_rules! numbers {
    ($($name:ident: $type:ty),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Dtype { $($name),+ }

        $(impl Number for $type {
            const DTYPE: Dtype = Dtype::$name;
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn to_position(self) -> usize {
                self as usize
            }
        })+
    };
}
numbers!(
    F32: f32, F64: f64, I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64
);

/// A type that results can be written in.
pub trait Float: Number {
    fn from_f64(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// Evaluates the body with `$T` standing for the Rust type of a [`Dtype`].
#[macro_export]
macro_rules! with_type {
    ($dtype:expr, |$T:ident| $body:expr) => {
        $crate::with_type!(
            $dtype, $T, $body,
            F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64
        )
    };
    ($dtype:expr, $T:ident, $body:expr, $($name:ident $type:ty),+) => {
        match $dtype {
            $($crate::input::Dtype::$name => {
                type $T = $type;
                $body
            })+
        }
    };
}

/// A borrowed run of evenly spaced numbers.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    origin: *const u8,
    dtype: Dtype,
    len: usize,
    stride: isize,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a column only reads, like the shared slice that it stands for.
unsafe impl Send for Column<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Column<'_> {}

impl<'a> Column<'a> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Bytes from one row to the next.
    pub(crate) fn stride(&self) -> isize {
        self.stride
    }

    #[inline(always)]
    pub(crate) fn address(&self, row: usize) -> *const u8 {
        self.origin.wrapping_offset(row as isize * self.stride)
    }

    /// The numbers as a slice, if they are adjacent, aligned and of type `T`.
    #[inline(always)]
    pub fn as_slice<T: Number>(&self) -> Option<&'a [T]> {
        let first = self.origin.cast::<T>();
        let fits = self.dtype == T::DTYPE && self.stride == size_of::<T>() as isize;
        // SAFETY: the column holds `len` adjacent values of `T`, and the first is aligned.
        (fits && first.is_aligned()).then(|| unsafe { std::slice::from_raw_parts(first, self.len) })
    }

    /// The numbers in a range of rows.
    pub(crate) fn part(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.len);
        Self { origin: self.address(rows.start), len: rows.len(), ..*self }
    }

    pub fn get(&self, row: usize) -> f64 {
        with_type!(self.dtype, |T| self.get_as::<T>(row).to_f64())
    }

    /// `T` must be the column's type.
    #[inline(always)]
    pub(crate) fn get_as<T: Number>(&self, row: usize) -> T {
        assert!(self.dtype == T::DTYPE && row < self.len);
        // SAFETY: the row is in range and `T` is the column's type.
        unsafe { self.address(row).cast::<T>().read_unaligned() }
    }

    /// Writes the numbers at `rows` to `out`.
    #[inline(always)]
    pub(crate) fn gather(&self, rows: impl IntoIterator<Item = usize>, out: &mut [f64]) {
        let column = *self;
        with_type!(column.dtype, |T| for (row, out) in rows.into_iter().zip(out) {
            *out = column.get_as::<T>(row).to_f64();
        })
    }

    /// Writes the numbers in a range of rows to `out`.
    #[inline(always)]
    pub(crate) fn read(&self, rows: Range<usize>, out: &mut [f64]) {
        with_type!(self.dtype, |T| self.read_as(rows, out, T::to_f64))
    }

    /// Writes the converted numbers in a range of rows to `out`. `T` must be the column's type.
    #[inline(always)]
    pub(crate) fn read_as<T: Number, U>(
        &self,
        rows: Range<usize>,
        out: &mut [U],
        mut convert: impl FnMut(T) -> U,
    ) {
        let column = *self;
        assert!(column.dtype == T::DTYPE && rows.end <= column.len);
        if let Some(values) = column.as_slice::<T>() {
            for (&value, out) in values[rows].iter().zip(out) {
                *out = convert(value);
            }
        } else {
            for (row, out) in rows.zip(out) {
                // SAFETY: the row is in range and `T` is the column's type, as asserted above.
                *out = convert(unsafe { column.address(row).cast::<T>().read_unaligned() });
            }
        }
    }
}

impl<'a, T: Number> From<&'a [T]> for Column<'a> {
    fn from(values: &'a [T]) -> Self {
        Matrix::from_columns(values, values.len(), 1).column(0)
    }
}

/// A borrowed table of numbers of one type.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    first: Column<'a>,
    columns: usize,
    column_stride: isize,
}

impl<'a> Matrix<'a> {
    /// # Safety
    /// For `'a`, a value of `dtype` must be readable at `origin + row * strides[0] + column *
    /// strides[1]` for every row and column within `shape`. It need not be aligned.
    pub unsafe fn from_raw(
        origin: *const u8,
        dtype: Dtype,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        let first =
            Column { origin, dtype, len: shape[0], stride: strides[0], borrow: PhantomData };
        Self { first, columns: shape[1], column_stride: strides[1] }
    }

    /// A view of values stored one column after another.
    pub fn from_columns<T: Number>(values: &'a [T], rows: usize, columns: usize) -> Self {
        assert_eq!(Some(values.len()), rows.checked_mul(columns));
        let strides = [1, rows].map(|step| (step * size_of::<T>()) as isize);
        // SAFETY: the slice has one value for each cell, and these strides reach no further.
        unsafe { Self::from_raw(values.as_ptr().cast(), T::DTYPE, [rows, columns], strides) }
    }

    pub fn rows(&self) -> usize {
        self.first.len
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn dtype(&self) -> Dtype {
        self.first.dtype
    }

    /// Bytes from one row to the next, and from one column to the next.
    pub(crate) fn strides(&self) -> [isize; 2] {
        [self.first.stride, self.column_stride]
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> Column<'a> {
        assert!(row < self.rows());
        Column {
            origin: self.first.address(row),
            len: self.columns,
            stride: self.column_stride,
            ..self.first
        }
    }

    /// Starts loading a row, if its values lie within a few cache lines.
    #[inline(always)]
    pub(crate) fn prefetch_row(&self, row: usize) {
        let span = (self.columns as isize - 1) * self.column_stride;
        if (0..=512).contains(&span) {
            let first = self.first.address(row);
            (0..span)
                .step_by(64)
                .chain([span])
                .for_each(|offset| prefetch(first.wrapping_offset(offset)));
        }
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> Column<'a> {
        assert!(column < self.columns);
        let origin = self.first.origin.wrapping_offset(column as isize * self.column_stride);
        Column { origin, ..self.first }
    }
}
