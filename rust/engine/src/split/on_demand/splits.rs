//! Turning one feature's values into row orders to scan, and a position in one into a threshold.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};

use crate::runtime::random::Seed;
use crate::runtime::simd::for_each_where;
use crate::split::{RowOrder, Threshold, differ};

/// One feature's values in a node.
#[derive(Default)]
pub struct Values {
    /// Positions in the node.
    pub rows: Vec<u32>,
    pub values: Vec<f64>,
    /// How many more rows there are, all of which hold zero.
    pub zeros: usize,
}

/// Which positions of a row order may be split after, and what such splits mean.
#[derive(Default)]
pub struct Splits {
    /// The values along the row order, then zero or NaN if such rows come next. Empty if there is a
    /// single split, at `threshold`.
    keys: Vec<f64>,
    threshold: f64,
    positions: Range<usize>,
    /// Whether the row order starts with the rows that go right.
    pub is_falling: bool,
    /// If there are missing values, whether the row order starts with them.
    has_missing_first: Option<bool>,
}

/// One way to lay out a sorted column.
#[derive(Clone, Copy)]
pub struct Layout {
    is_falling: bool,
    is_missing_first: bool,
}

impl Values {
    pub fn varies(&self) -> bool {
        let first = if self.zeros > 0 { 0.0 } else { self.values[0] };
        self.values.iter().any(|&value| differ(first, value))
    }

    /// How many sorted values come before the unlisted zeros, and how many are not missing. With no
    /// such zeros, the two are equal.
    #[inline]
    fn landmarks(&self) -> [usize; 2] {
        let count = |holds: fn(&f64) -> bool| match self.values[..] {
            [ref first, ..] if !holds(first) => 0,
            [.., ref last] if holds(last) => self.values.len(),
            _ => self.values.partition_point(holds),
        };
        let present = count(|value| !value.is_nan());
        [if self.zeros > 0 { count(|&value| value < 0.0) } else { present }, present]
    }

    /// The layouts that cover every split of sorted values. Row orders run from either end towards
    /// the zeros, so that those are never visited.
    #[inline]
    pub fn layouts(&self) -> impl Iterator<Item = Layout> + use<> {
        let [rising, present] = self.landmarks();
        let has_missing = present < self.values.len();
        let layouts = [
            (false, false, rising > 0),
            (true, false, rising < present),
            (false, true, has_missing && rising > 0),
            (true, true, has_missing && self.zeros > 0),
        ];
        layouts
            .into_iter()
            .filter(|layout| layout.2)
            .map(|(is_falling, is_missing_first, _)| Layout { is_falling, is_missing_first })
    }

    #[inline]
    pub fn lay_out(
        &self,
        Layout { is_falling, is_missing_first }: Layout,
        row_order: &mut RowOrder,
        splits: &mut Splits,
    ) {
        let ([rising, present], len) = (self.landmarks(), self.values.len());
        let (rows, keys) = (&mut row_order.rows, &mut splits.keys);
        rows.clear();
        keys.clear();
        if is_missing_first {
            rows.extend_from_slice(&self.rows[present..]);
            keys.extend_from_slice(&self.values[present..]);
        }
        // No split falls among the missing values. One follows them only if they then go right.
        let first = rows.len() - usize::from(is_missing_first && is_falling);
        if is_falling {
            rows.extend(self.rows[rising..present].iter().rev());
            keys.extend(self.values[rising..present].iter().rev());
        } else {
            rows.extend_from_slice(&self.rows[..rising]);
            keys.extend_from_slice(&self.values[..rising]);
        }
        if self.zeros > 0 {
            keys.push(0.0);
        } else if present < len && !is_missing_first {
            keys.push(f64::NAN);
            rows.extend_from_slice(&self.rows[present..]);
        }
        (splits.positions, splits.is_falling) = (first..keys.len() - 1, is_falling);
        splits.has_missing_first = (present < len).then_some(is_missing_first);
    }

    /// Draws a threshold evenly from the values' range, and a side for missing values.
    #[inline(always)]
    pub fn lay_out_at_random<S: Simd>(
        &self,
        simd: S,
        seed: Seed,
        row_order: &mut RowOrder,
        splits: &mut Splits,
    ) {
        let (mut lowest, mut highest, has_missing) = extremes(simd, &self.values);
        if self.zeros > 0 {
            (lowest, highest) = (lowest.min(0.0), highest.max(0.0));
        }
        let (threshold, missing_left) = Threshold::draw(seed, [lowest, highest]);

        // The row order holds the side without the zeros, or else the one likely to be shorter.
        let is_falling = if self.zeros > 0 { 0.0 <= threshold } else { seed.unit() > 0.5 };
        let is_listed =
            |&value: &f64| ((value <= threshold) | (missing_left & value.is_nan())) != is_falling;
        row_order.rows.resize(self.rows.len(), 0);
        let (rows, mut count) = (&mut row_order.rows[..], 0);
        for_each_where(
            &self.values,
            is_listed,
            #[inline(always)]
            |index| {
                rows[count] = self.rows[index];
                count += 1;
            },
        );
        row_order.rows.truncate(count);
        splits.keys.clear();
        (splits.threshold, splits.positions, splits.is_falling) =
            (threshold, count - 1..count, is_falling);
        splits.has_missing_first = has_missing.then_some(missing_left != is_falling);
    }
}

/// The lowest and highest value, and whether any is missing.
#[inline(always)]
fn extremes<S: Simd>(simd: S, values: &[f64]) -> (f64, f64, bool) {
    let (mut lowest, mut highest) =
        (f64x4::splat(simd, f64::INFINITY), f64x4::splat(simd, f64::NEG_INFINITY));
    let (mut has_missing, last) = (lowest.is_nan(), values.len() - 1);
    let ending = [0, 1, 2, 3].map(|back| values[last.saturating_sub(back)]);
    for values in values.as_chunks().0.iter().chain([&ending]) {
        let values = f64x4::load_array_ref(simd, values);
        lowest = values.simd_lt(lowest).select(values, lowest);
        highest = values.simd_gt(highest).select(values, highest);
        has_missing |= values.is_nan();
    }
    // Adding zero settles the sign of a zero, which differs between instruction sets.
    (lowest.reduce_min() + 0.0, highest.reduce_max() + 0.0, has_missing.any_true())
}

impl Splits {
    /// Each split's position and gain, or minus infinity between equal values.
    #[inline(always)]
    pub fn gains(&self, gain_at: impl Fn(usize) -> f64) -> impl Iterator<Item = (usize, f64)> {
        self.positions.clone().map(move |position| {
            let is_between_equals =
                self.keys.get(position..position + 2).is_some_and(|pair| pair[0] == pair[1]);
            (
                position,
                std::hint::select_unpredictable(
                    is_between_equals,
                    f64::NEG_INFINITY,
                    gain_at(position),
                ),
            )
        })
    }

    pub fn threshold(&self, position: usize) -> Threshold {
        let pair = self.keys.get(position..).and_then(|keys| keys.first_chunk().copied());
        let missing_left =
            self.has_missing_first.is_some_and(|is_first| is_first != self.is_falling);
        Threshold::between(pair.unwrap_or([self.threshold; 2]), missing_left)
    }
}
