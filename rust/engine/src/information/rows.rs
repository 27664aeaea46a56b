//! Passes over rows of floats, a vector at a time, whether the rows are many or long.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};

use crate::input::{Column, Float};
use crate::runtime::bands::{fill_bands, pieces};
use crate::runtime::math::Doubles;
use crate::runtime::parallel::{self, Threads};

/// Values that one thread takes at a time. Few enough that plain sums of them stay accurate.
const PIECE: usize = 1 << 13;

/// A vector of values from a row of `T`, with `padding` past its end.
#[inline(always)]
pub fn load<S: Simd, V: Doubles<S>, T: Float>(
    simd: S,
    row: Column,
    start: usize,
    padding: f64,
) -> V {
    match row.as_slice::<T>().and_then(|values| values.get(start..start + V::LEN)) {
        Some(values) => V::from_fn(
            simd,
            #[inline(always)]
            |lane| values[lane].to_f64(),
        ),
        None => V::from_fn(
            simd,
            #[inline(always)]
            |lane| match start + lane {
                index if index < row.len() => row.get_as::<T>(index).to_f64(),
                _ => padding,
            },
        ),
    }
}

/// Writes as many of the values as fit, from `start`.
#[inline(always)]
pub fn store<S: Simd, V: Doubles<S>, T: Float>(values: V, out: &mut [T], start: usize) {
    let (values, out) = (values.as_slice(), &mut out[start..]);
    match out.get_mut(..V::LEN) {
        Some(out) => out.iter_mut().zip(values).for_each(|(out, &value)| *out = T::from_f64(value)),
        None => (0..V::LEN - 1).for_each(|lane| {
            out.get_mut(lane).into_iter().for_each(|out| *out = T::from_f64(values[lane]))
        }),
    }
}

/// Runs `work` on bands of whole rows of `width` values. Each row has `results` items of `out`.
pub fn in_bands<T: Send, R: Send>(
    width: usize,
    out: &mut [T],
    results: usize,
    work: impl Fn(usize, &mut [T]) -> R + Send + Sync,
    merge: impl Fn(R, R) -> R,
) -> R {
    let (rows, band) = (out.len() / results.max(1), 4 * PIECE / width.max(1) + 1);
    if rows * width <= 4 * PIECE {
        return work(0, out);
    }
    let work = |rows: Range<usize>, out: &mut [T]| work(rows.start, out);
    let done = Threads::default().run(true, || fill_bands(rows > band, (out, results), band, work));
    merge_pairwise(done, merge)
}

/// Runs `work` on pieces of a row of `len` values, each with its part of `out` unless that is
/// empty. The pieces do not depend on the number of threads, so neither does the result.
#[inline(always)]
pub fn in_pieces<S: Simd, T: Send, R: Send>(
    simd: S,
    len: usize,
    mut out: &mut [T],
    work: impl Fn(Range<usize>, &mut [T]) -> R + Send + Sync,
    merge: impl Fn(R, R) -> R,
) -> R {
    if len <= PIECE {
        return work(0..len, out);
    }
    let pieces = pieces(0..len, PIECE)
        .map(|piece| (out.split_off_mut(..piece.len()).unwrap_or_default(), piece));
    let done = parallel::map(len > 4 * PIECE, pieces, |(out, piece)| {
        simd.vectorize(
            #[inline(always)]
            || work(piece, out),
        )
    });
    merge_pairwise(done, merge)
}

/// In pairs, so that the rounding of sums grows with the logarithm of their number.
fn merge_pairwise<R>(items: Vec<R>, merge: impl Fn(R, R) -> R) -> R {
    let mut items = std::collections::VecDeque::from(items);
    loop {
        let first = items.pop_front().expect("there is at least one piece");
        let Some(second) = items.pop_front() else { return first };
        items.push_back(merge(first, second));
    }
}

/// A sum with its largest term kept apart, so that what the others add up to is not rounded away.
#[derive(Clone, Copy)]
pub struct Total<V = f64> {
    pub largest: V,
    pub rest: V,
}

impl Total {
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        let (smaller, largest) = match self.largest < other.largest {
            true => (self.largest, other.largest),
            false => (other.largest, self.largest),
        };
        Self { largest, rest: self.rest + other.rest + smaller }
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.largest + self.rest
    }
}

impl<S: Simd> Total<f64x4<S>> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { largest: f64x4::splat(simd, 0.0), rest: f64x4::splat(simd, 0.0) }
    }

    /// A NaN ends up in `rest`.
    #[inline(always)]
    pub fn add(&mut self, terms: f64x4<S>) {
        let is_larger = terms.simd_gt(self.largest);
        self.rest += is_larger.select(self.largest, terms);
        self.largest = is_larger.select(terms, self.largest);
    }

    #[inline(always)]
    pub fn of_lanes(mut self) -> Total {
        for _ in 0..2 {
            let (largest, others) = self.largest.deinterleave(self.largest);
            self = Self {
                largest,
                rest: self.rest.unzip_low(self.rest) + self.rest.unzip_high(self.rest),
            };
            self.add(others);
        }
        Total { largest: self.largest[0], rest: self.rest[0] }
    }
}
