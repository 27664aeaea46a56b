//! Scoring frames and sparse matrices, through tiles of just the columns that the tree tests.

use std::ops::Range;

use super::routing::{Precision, Routing};
use super::walk::{BATCH_ROWS, Rows, TILE, busy_lines};
use crate::input::{Number, Series, Sparse};
use crate::runtime::memory::require_room;
use crate::runtime::parallel::require_room_on_each_thread;
use crate::{Result, with_type};

/// What a tile may take of the cache.
const TILE_BYTES: usize = 1 << 18;
const SPARE_COLUMNS: usize = 64;

/// Walks the first `len` rows of some columns.
///
/// # Safety
/// Each of `columns` must point to `len` values, `step` values apart.
unsafe fn walk_columns<P: Precision>(
    routing: &Routing<P>,
    columns: &[*const P],
    [len, step]: [usize; 2],
    lines: &[isize],
    has_missing: &mut bool,
    emit: &mut dyn FnMut(&[u32]),
) {
    // A row's address is just its offset within every column.
    let read = |row: *const u8, column: usize| {
        // SAFETY: the routing has no more columns than these, and the row is one of `len`.
        unsafe { columns.get_unchecked(column).byte_add(row.addr()).read() }
    };
    let (first, stride) = (std::ptr::null(), (step * size_of::<P>()) as isize);
    assert!(routing.columns <= columns.len());
    Rows { first, stride, len, lines, read }.walk::<true>(routing, has_missing, emit);
}

/// Columns that are already plain numbers of this precision are read where they lie.
pub fn walk_frame<P: Precision>(
    routing: &Routing<P>,
    columns: &[Series],
    rows: Range<usize>,
    emit: &mut dyn FnMut(&[u32]),
) -> Result<()> {
    let in_place =
        |series: &Series<'_>, rows| Some(series.in_place(rows)?.as_slice::<P>()?.as_ptr());
    let copied = columns.iter().filter(|series| in_place(series, rows.clone()).is_none()).count();
    let tile_rows = (TILE_BYTES / (size_of::<P>() * copied).max(1))
        .next_multiple_of(TILE)
        .max(TILE)
        .min(rows.len());
    require_room_on_each_thread(copied * tile_rows * size_of::<P>());
    let (mut buffer, mut has_missing) = (vec![P::default(); copied * tile_rows], false);
    for start in rows.clone().step_by(tile_rows) {
        let (tile, mut spare) =
            (start..rows.end.min(start + tile_rows), buffer.chunks_mut(tile_rows));
        let origin = |series: &Series| {
            in_place(series, tile.clone()).unwrap_or_else(|| {
                let copy = &mut spare
                    .next()
                    .expect("what lies in place in a band does in its tiles")[..tile.len()];
                series.read(start, copy);
                copy.as_ptr()
            })
        };
        let origins: Vec<_> = columns.iter().map(origin).collect();
        let lines = match tile.len() >= 8 * TILE {
            true => busy_lines(&routing.reads, size_of::<P>() as isize, |column| {
                origins[column].addr() as isize
            }),
            false => Vec::new(),
        };
        // SAFETY: each origin is that of a slice as long as the tile.
        unsafe { walk_columns(routing, &origins, [tile.len(), 1], &lines, &mut has_missing, emit) };
    }
    Ok(())
}

/// Each feature's column in a tile of sparse rows. Those that the tree does not test share some
/// spare columns, which is quicker than a branch to skip them.
pub fn places(used: &[u32], features: usize) -> Vec<u32> {
    require_room(features * size_of::<u32>());
    let mut places: Vec<_> =
        (0..features).map(|feature| (used.len() + feature % SPARE_COLUMNS) as u32).collect();
    used.iter().zip(0..).for_each(|(&feature, place)| places[feature as usize] = place);
    places
}

/// Scatters rows into a tile of zeros, walks it, and clears it again.
pub fn walk_sparse<P: Precision>(
    routing: &Routing<P>,
    x: Sparse,
    places: &[u32],
    rows: Range<usize>,
    emit: &mut dyn FnMut(&[u32]),
) -> Result<()> {
    let width = routing.columns + SPARE_COLUMNS;
    let tile_rows = (TILE_BYTES / (size_of::<P>() * width))
        .next_multiple_of(BATCH_ROWS)
        .clamp(BATCH_ROWS, TILE / 4)
        .min(rows.len());
    require_room_on_each_thread(width * tile_rows * size_of::<P>());
    let mut tile = vec![P::default(); width * tile_rows];
    let (mut origins, mut cells, mut values, mut has_missing) =
        (Vec::new(), Vec::new(), Vec::new(), false);
    for start in rows.clone().step_by(tile_rows) {
        let len = tile_rows.min(rows.end - start);
        // Finding all the cells first keeps each look-up from waiting for the store before it.
        for row in 0..len {
            let (features, first) = x.row(start + row);
            let cell = |&feature: &i32| {
                places
                    .get(feature as usize)
                    .map_or(usize::MAX, |&place| row * width + place as usize)
            };
            if cells.len() + features.len() > cells.capacity() {
                require_room_on_each_thread(32 * (cells.len() + features.len()));
            }
            cells.extend(features.iter().map(cell));
            values.resize(cells.len(), P::default());
            let out = &mut values[cells.len() - features.len()..];
            with_type!(x.values().dtype(), |T| x.values().read_as(
                first..first + features.len(),
                out,
                |value: T| P::from_f64(value.to_f64())
            ));
        }
        for (&cell, &value) in cells.iter().zip(&values) {
            // SciPy takes repeated entries to be summed.
            let sum = tile.get_mut(cell).ok_or_else(|| x.out_of_range())?;
            *sum = *sum + value;
        }
        origins.clear();
        origins.extend((0..routing.columns).map(|column| tile.as_ptr().wrapping_add(column)));
        // SAFETY: the tile has `tile_rows` rows of `width` values, and each origin is in the first.
        unsafe { walk_columns(routing, &origins, [len, width], &[], &mut has_missing, emit) };
        if cells.len() * 16 > tile.len() {
            tile.fill(P::default());
        } else {
            cells.iter().for_each(|&cell| tile[cell] = P::default());
        }
        cells.clear();
    }
    Ok(())
}
