//! Scoring a matrix where it lies.

use super::Walker;
use super::routing::{Precision, Routing};
use super::walk::{Rows, TILE, busy_lines};
use crate::input::{Matrix, Number};

/// `T` is the type of `x`, and the tree has no categorical split.
pub fn walker<'a, T: Number, P: Precision>(routing: &'a Routing<P>, x: Matrix<'a>) -> Walker<'a> {
    assert!(x.dtype() == T::DTYPE && routing.columns <= x.columns());
    let [stride, column_stride] = x.strides();
    let lines = match x.rows() >= 32 * TILE {
        true => busy_lines(&routing.reads, stride, |feature| feature as isize * column_stride),
        false => Vec::new(),
    };
    Box::new(move |rows, emit| {
        assert!(rows.end <= x.rows());
        let read = |row: *const u8, offset: isize| {
            // SAFETY: the walk passes the address of one of `rows`, and the offset is that of one
            // of the routing's columns, all of which `x` has. `T` is the type of `x`.
            P::from_f64(unsafe { row.offset(offset).cast::<T>().read_unaligned() }.to_f64())
        };
        let (first, len, lines) = (x.column(0).address(rows.start), rows.len(), &lines[..]);
        let mut has_missing = false;
        // A constant stride folds into the address, which spares a multiplication at each step.
        if column_stride == size_of::<T>() as isize {
            let read = |row, feature: usize| read(row, (feature * size_of::<T>()) as isize);
            Rows { first, stride, len, lines, read }.walk::<false>(routing, &mut has_missing, emit);
        } else {
            let read = move |row, feature: usize| read(row, feature as isize * column_stride);
            Rows { first, stride, len, lines, read }.walk::<false>(routing, &mut has_missing, emit);
        }
        Ok(())
    })
}
