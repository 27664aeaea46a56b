//! Sorting a node's values of one feature.
//!
//! Values are scaled to keys with about 64 slots for each value and radix-sorted in two or three
//! passes. The few that share a key are then compared.

use fearless_simd::{f64x8, prelude::*};

use crate::runtime::bands::{BAND, pieces};
use crate::runtime::cancel;
use crate::runtime::math::TWO_TO_52;
use crate::runtime::simd::vectorized;

/// The rank of NaN, which sorts last.
pub const MISSING_RANK: u32 = u32::MAX;

/// Up to this many values, comparing is quicker than counting.
const FEW: usize = 20;

/// Above this many, two digits would leave too many values sharing a key.
const MANY: usize = 1 << 17;

const MAX_DIGIT_BITS: u32 = 11;

/// A value's index in the input, and a rank that rises with the value. Equal values share a rank.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub struct Ranked {
    pub index: u32,
    pub rank: u32,
}

/// Keeps its buffers from one sort to the next.
#[derive(Default)]
pub struct Sorter {
    items: Vec<Ranked>,
    spare: Vec<Ranked>,
    buckets: Buckets,
}

impl Sorter {
    /// The values in rising order. A rank is the position of the first value equal to this one.
    pub fn sort(&mut self, values: &[f64]) -> &[Ranked] {
        self.items.resize(values.len(), Ranked::default());
        let digit_bits = (values.len().max(1).ilog2().div_ceil(2) + 3).min(MAX_DIGIT_BITS);
        let (digits, digit_bits) = if values.len() > MANY { (3, 10) } else { (2, digit_bits) };
        let missing_key = (1 << (digits * digit_bits)) - 1;
        // Until the last step, `rank` holds the key.
        vectorized!(|simd| write_keys(simd, values, missing_key, &mut self.items));
        if values.len() <= FEW {
            self.items.sort_by_key(|item| item.rank);
        } else {
            (0..digits).for_each(|digit| self.sort_by_digit(digit * digit_bits, digit_bits));
        }

        cancel::between_passes(values.len());
        let present = self.items.partition_point(|item| item.rank < missing_key);
        let (items, missing) = self.items.split_at_mut(present);
        missing.iter_mut().for_each(|item| item.rank = MISSING_RANK);
        let mut position = 0;
        while position < present {
            let key = items[position].rank;
            if items.get(position + 1).is_some_and(|next| next.rank == key) {
                let len = items[position..].iter().take_while(|item| item.rank == key).count();
                cancel::between_passes(present);
                rank_by_comparing(values, &mut items[position..][..len], position as u32);
                position += len;
            } else {
                items[position].rank = position as u32;
                position += 1;
            }
        }
        &self.items
    }

    fn sort_by_digit(&mut self, shift: u32, bits: u32) {
        let Self { items, spare, buckets } = self;
        spare.resize(items.len(), Ranked::default());
        let digit = |item: &Ranked| (item.rank >> shift & ((1 << bits) - 1)) as usize;
        buckets.scatter(items, 1 << bits, digit, spare, |_, &item, _| item);
        std::mem::swap(items, spare);
    }
}

/// Working memory for counting sorts.
#[derive(Default)]
pub struct Buckets {
    starts: Vec<u32>,
    offsets: Vec<u32>,
}

impl Buckets {
    /// Fills `to` with the items of `from` in order of `bucket`, stably, and returns where each
    /// bucket starts. `make` gets an item's index, the item, and where its bucket starts.
    ///
    /// Noting each item's offset while counting leaves the scatter with no counter to wait for.
    #[inline(always)]
    pub fn scatter<T, U>(
        &mut self,
        from: &[T],
        buckets: usize,
        bucket: impl Fn(&T) -> usize,
        to: &mut [U],
        make: impl Fn(u32, &T, u32) -> U,
    ) -> &[u32] {
        cancel::between_passes(from.len());
        self.starts.clear();
        self.starts.resize(buckets, 0);
        self.offsets.resize(from.len(), 0);
        let (starts, offsets) = (&mut self.starts[..], &mut self.offsets[..]);
        for (item, offset) in from.iter().zip(offsets.iter_mut()) {
            let count = &mut starts[bucket(item)];
            *offset = std::mem::replace(count, *count + 1);
        }
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        // Scattered writes are slow enough to need checkpoints within the pass.
        for chunk in pieces(0..from.len(), BAND) {
            cancel::between_passes(from.len());
            for (index, (item, offset)) in
                chunk.clone().zip(from[chunk.clone()].iter().zip(&offsets[chunk]))
            {
                let start = starts[bucket(item)];
                to[(start + *offset) as usize] = make(index as u32, item, start);
            }
        }
        starts
    }
}

/// Keys never fall as values rise, and only NaN gets `missing_key`.
#[inline(always)]
fn write_keys<S: Simd>(simd: S, values: &[f64], missing_key: u32, items: &mut [Ranked]) {
    let (lowest, highest) = finite_range(simd, values);
    let last_key = f64::from(missing_key - 1);
    let scale = (last_key / (highest - lowest)).clamp(f64::MIN_POSITIVE, f64::MAX);
    for (index, (&value, item)) in values.iter().zip(items).enumerate() {
        let key = ((value - lowest) * scale).clamp(0.0, last_key);
        let key = if value.is_nan() { f64::from(missing_key) } else { key };
        *item = Ranked { index: index as u32, rank: (key + TWO_TO_52).to_bits() as u32 };
    }
}

#[inline(always)]
fn finite_range<S: Simd>(simd: S, values: &[f64]) -> (f64, f64) {
    let (mut lowest, mut highest) = (f64x8::splat(simd, f64::MAX), f64x8::splat(simd, f64::MIN));
    let (whole, rest) = values.as_chunks::<8>();
    let mut padded = [f64::NAN; 8];
    padded[..rest.len()].copy_from_slice(rest);
    for values in whole.iter().chain([&padded]) {
        let values = f64x8::load_array_ref(simd, values);
        let is_finite = values.is_finite();
        lowest = lowest.min(is_finite.select(values, f64x8::splat(simd, f64::MAX)));
        highest = highest.max(is_finite.select(values, f64x8::splat(simd, f64::MIN)));
    }
    // Adding zero settles the sign of a zero, which differs between instruction sets.
    (lowest.reduce_min() + 0.0, highest.reduce_max() + 0.0)
}

fn rank_by_comparing(values: &[f64], run: &mut [Ranked], start: u32) {
    let value = |item: &Ranked| values[item.index as usize];
    let first = value(&run[0]);
    if run.iter().all(|item| value(item) == first) {
        return run.iter_mut().for_each(|item| item.rank = start);
    }
    run.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
    let (mut previous, mut rank) = (f64::NAN, start);
    for (position, item) in (start..).zip(run) {
        rank = if value(item) == previous { rank } else { position };
        (previous, item.rank) = (value(item), rank);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{awkward_values, config};

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn ranks_count_the_smaller_values(values in awkward_values(0..400)) {
            let sorted = Sorter::default().sort(&values).to_vec();
            prop_assert!(sorted.is_sorted_by_key(|item| item.rank));
            let mut ranks = vec![None; values.len()];
            sorted.iter().for_each(|item| ranks[item.index as usize] = Some(item.rank));
            for (value, rank) in values.iter().zip(ranks) {
                let smaller = values.iter().filter(|&other| other < value).count() as u32;
                prop_assert_eq!(rank, Some(if value.is_nan() { MISSING_RANK } else { smaller }));
            }
        }
    }
}
