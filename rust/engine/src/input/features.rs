//! The forms that features arrive in.

use super::{Column, Decoded, Matrix, Series, Sparse};

#[derive(Clone, Copy)]
pub enum Features<'a> {
    Matrix(Matrix<'a>),
    /// At least one column, all of the same length.
    Frame(&'a [Series<'a>]),
    Sparse(Sparse<'a>),
}

impl Features<'_> {
    pub fn rows(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.rows(),
            Self::Frame(columns) => columns.iter().map(Series::rows).min().unwrap_or(0),
            Self::Sparse(sparse) => sparse.rows(),
        }
    }

    pub fn columns(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.columns(),
            Self::Frame(columns) => columns.len(),
            Self::Sparse(sparse) => sparse.columns(),
        }
    }

    /// How many values are stored.
    pub fn cells(&self) -> usize {
        match self {
            Self::Sparse(sparse) => sparse.rows() + sparse.stored(),
            _ => self.rows().saturating_mul(self.columns()),
        }
    }

    /// The positions in `tested` of the features that are missing in every row of an evenly spaced
    /// sample, and the sample's row count. A frame has only the `tested` features. Sparse rows are
    /// not examined.
    pub fn find_empty_columns(self, tested: &[u32]) -> (Vec<usize>, usize) {
        const MAX_SAMPLE_ROWS: usize = 4096;
        let sample = (0..self.rows()).step_by(self.rows().div_ceil(MAX_SAMPLE_ROWS).max(1));
        let is_missing = |position: usize, row: usize| match self {
            Self::Matrix(x) => {
                let column = tested[position] as usize;
                column < x.columns() && x.column(column).get(row).is_nan()
            }
            Self::Frame(columns) => columns.get(position).is_some_and(|column| {
                let mut value = [0.0_f64];
                column.read(row, &mut value);
                value[0].is_nan()
            }),
            Self::Sparse(_) => false,
        };
        let is_empty = |&position: &usize| sample.clone().all(|row| is_missing(position, row));
        ((0..tested.len()).filter(is_empty).collect(), sample.len())
    }

    /// Writes a dense X's values in the rows `ids`, which are in ascending order.
    pub(crate) fn read_rows(self, column: usize, ids: &[u32], out: &mut [f64]) {
        match self {
            Self::Matrix(x) => x.column(column).gather(ids.iter().map(|&id| id as usize), out),
            Self::Frame(columns) => {
                // Decoding a range of rows is quicker than finding each one's chunk.
                let mut decoded = [0.0; 1024];
                let (mut ids, mut out) = (ids, out.iter_mut());
                while let Some(&first) = ids.first() {
                    let near = ids.partition_point(|&id| id - first < decoded.len() as u32);
                    let len = (ids[near - 1] - first) as usize + 1;
                    columns[column].read(first as usize, &mut decoded[..len]);
                    for (&id, out) in ids[..near].iter().zip(&mut out) {
                        *out = decoded[(id - first) as usize];
                    }
                    ids = &ids[near..];
                }
            }
            Self::Sparse(_) => unreachable!("a sparse X is read row by row"),
        }
    }
}

/// Dense features as fitting reads them: any row of any column, at any time.
pub(crate) struct Table<'a> {
    columns: Vec<Decoded<'a>>,
    /// The same values, if each row's lie together.
    row_major: Option<Matrix<'a>>,
}

impl<'a> Table<'a> {
    /// `None` if the features are sparse.
    pub fn of(x: Features<'a>) -> Option<Self> {
        match x {
            Features::Matrix(matrix) => {
                let [row_stride, column_stride] = matrix.strides();
                let columns = (0..matrix.columns()).map(|column| matrix.column(column));
                Some(Self {
                    columns: columns.map(Decoded::InPlace).collect(),
                    row_major: (column_stride.abs() < row_stride.abs()).then_some(matrix),
                })
            }
            Features::Frame(columns) => {
                Some(Self { columns: Decoded::all(columns), row_major: None })
            }
            Features::Sparse(_) => None,
        }
    }

    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> Column<'_> {
        self.columns[column].column()
    }

    pub fn is_row_major(&self) -> bool {
        self.row_major.is_some()
    }

    pub fn prefetch_rows(&self, ids: &[u32]) {
        if let Some(matrix) = self.row_major {
            ids.iter().for_each(|&id| matrix.prefetch_row(id as usize));
        }
    }
}
