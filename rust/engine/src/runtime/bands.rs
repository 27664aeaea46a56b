//! Dividing a pass over rows into pieces that do not depend on the number of threads.

use std::ops::Range;

use super::parallel;

/// Rows that one thread takes at a time. Sums are made band by band and then added in order, so
/// they do not depend on the number of threads.
pub const BAND: usize = 1 << 16;

/// Rows worked on at a time: few enough to stay in the first-level cache.
pub const BLOCK: usize = 512;

/// Whether a pass over `cells` numbers repays waking other threads.
pub fn is_large(cells: usize) -> bool {
    cells >= 2 * BAND
}

/// `rows`, in pieces of `len`.
pub fn pieces(rows: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(len).map(move |start| start..rows.end.min(start + len))
}

/// Calls `fill` with each band of `band_rows` rows and its part of `out`, which has `width` items
/// for each row. Threads share the bands if the whole job `is_large`.
pub fn fill_bands<T: Send, R: Send>(
    is_large: bool,
    (out, width): (&mut [T], usize),
    band_rows: usize,
    fill: impl Fn(Range<usize>, &mut [T]) -> R + Send + Sync,
) -> Vec<R> {
    let bands = pieces(0..out.len() / width, band_rows).zip(out.chunks_mut(band_rows * width));
    parallel::map(is_large, bands, |(rows, out)| fill(rows, out))
}
