//! One feature's ranks in a node, and the gains of splitting them.
//!
//! A row goes right if its rank is above the *threshold*. Searches work down from the highest rank
//! and sum the right side. They never visit the lowest, which in many columns is most of the rows.

use fearless_simd::{f64x8, mask32x16, prelude::*, u32x16};

use super::gains::{Labelled, never};
use super::{CHUNK, compared, counted, lanes_in_use, sorted};
use crate::dataset::RankedFeature;
use crate::runtime::memory::require_room;
use crate::split::Threshold;

/// Which threshold each of a column's gains is that of.
#[derive(Clone, Copy, Default)]
pub enum Thresholds {
    /// The rank of the row at the same position.
    #[default]
    OfRows,
    /// Each rank below the highest, downwards.
    Falling,
    /// Just below the rank of the sorted key at the same position, which is above so many bits.
    OfKeys { count: usize, label_bits: u32 },
}

#[derive(Clone, Default)]
pub struct Column {
    /// The lanes past the last row repeat the lowest rank.
    pub ranks: Vec<[u32; CHUNK]>,
    pub lowest: u32,
    pub highest: u32,
    /// If so, they have the `lowest` rank, and every other rank is one more than the dataset's.
    pub missing_left: bool,
    pub keys: Vec<u32>,
    pub gains: Vec<[f64; 8]>,
    thresholds: Thresholds,
    /// If the threshold is random: itself, and the highest rank that it sends left.
    pub random: Option<(Threshold, u32)>,
}

/// Working memory that outlasts no search of a column.
#[derive(Default)]
pub struct Scratch {
    /// Both of these are zero between searches.
    pub counts: Vec<[u32; CHUNK]>,
    pub amounts: Vec<[f64; 2]>,
    pub carried: Vec<[u32; CHUNK]>,
    pub running: Vec<[f64; 2]>,
    pub class_weights: Vec<u32>,
}

/// The first `len` items, of which there are made to be enough.
#[inline(always)]
pub fn room<T: Clone + Default>(items: &mut Vec<T>, len: usize) -> &mut [T] {
    #[cold]
    #[inline(never)]
    fn grow<T: Clone + Default>(items: &mut Vec<T>, len: usize) {
        require_room(2 * len * size_of::<T>());
        items.resize(len, T::default());
    }
    if items.len() < len {
        grow(items, len);
    }
    &mut items[..len]
}

impl Column {
    /// Reads a feature from its words in a node of `len` rows. Returns whether it varies.
    #[inline(always)]
    pub fn read<S: Simd>(
        &mut self,
        simd: S,
        feature: &RankedFeature,
        words: &[[u32; CHUNK]],
        len: usize,
    ) -> bool {
        let (ranks, last) = (room(&mut self.ranks, words.len()), words.len() - 1);
        let in_use = mask32x16::from_bitmask(simd, lanes_in_use(last, len));
        let ending = u32x16::load_array_ref(simd, &words[last]) >> feature.shift & feature.mask;
        let mut lowest = in_use.select(ending, u32x16::splat(simd, u32::MAX));
        let mut highest = in_use.select(ending, u32x16::splat(simd, 0));
        for (words, out) in words[..last].iter().zip(&mut *ranks) {
            let ranks = u32x16::load_array_ref(simd, words) >> feature.shift & feature.mask;
            (lowest, highest) = (lowest.min(ranks), highest.max(ranks));
            ranks.store_array(out);
        }
        (self.lowest, self.highest) = (lowest.reduce_min(), highest.reduce_max());
        in_use.select(ending, u32x16::splat(simd, self.lowest)).store_array(&mut ranks[last]);
        self.missing_left = false;
        self.lowest < self.highest
    }

    #[inline(always)]
    pub fn chunks(&self, len: usize) -> &[[u32; CHUNK]] {
        &self.ranks[..len.div_ceil(CHUNK)]
    }

    /// Ranks the missing values, which have the highest rank, below all others.
    #[inline(always)]
    pub fn move_missing_left<S: Simd>(&mut self, simd: S, len: usize) {
        let (lowest, missing) = (u32x16::splat(simd, self.lowest), self.highest);
        let (chunks, mut highest) = (&mut self.ranks[..len.div_ceil(CHUNK)], lowest);
        for (chunk, out) in chunks.iter_mut().enumerate() {
            let ranks = u32x16::load_array_ref(simd, out);
            let in_use = mask32x16::from_bitmask(simd, lanes_in_use(chunk, len));
            let ranks = (ranks.simd_lt(missing) & in_use).select(ranks + 1, lowest);
            highest = highest.max(ranks);
            ranks.store_array(out);
        }
        (self.highest, self.missing_left) = (highest.reduce_max(), true);
    }

    /// The highest rank below `limit`, which must be above the lowest.
    #[inline(always)]
    pub fn highest_below<S: Simd>(&self, simd: S, limit: u32, len: usize) -> u32 {
        let mut highest = u32x16::splat(simd, 0);
        for ranks in self.chunks(len) {
            let ranks = u32x16::load_array_ref(simd, ranks);
            highest = ranks.simd_lt(limit).select(highest.max(ranks), highest);
        }
        highest.reduce_max()
    }

    /// The gain of the best split, or minus infinity.
    #[inline(always)]
    pub fn best_gain<S: Simd>(&mut self, simd: S, node: &Labelled, scratch: &mut Scratch) -> f64 {
        let mut best = never(simd);
        self.thresholds = if compared::suits(node) {
            compared::score(simd, self, node, &mut best);
            Thresholds::OfRows
        } else if counted::suits(simd, self, node) {
            counted::score(simd, self, node, scratch, &mut best);
            Thresholds::Falling
        } else {
            sorted::score(simd, self, node, scratch, &mut best)
        };
        best.reduce_max()
    }

    /// Lists a key for each row above the lowest rank, and returns how many. `key` is given the
    /// number of a chunk, and how far below the highest its ranks are. The largest keys follow.
    #[inline(always)]
    pub fn list_keys<S: Simd>(
        &mut self,
        simd: S,
        len: usize,
        key: impl Fn(usize, u32x16<S>) -> u32x16<S>,
    ) -> usize {
        let (keys, mut count) = (room(&mut self.keys, len + 2 * CHUNK), 0);
        for (chunk, ranks) in self.ranks[..len.div_ceil(CHUNK)].iter().enumerate() {
            let ranks = u32x16::load_array_ref(simd, ranks);
            let is_listed = ranks.simd_gt(self.lowest);
            let listed = key(chunk, u32x16::splat(simd, self.highest) - ranks).compress(is_listed);
            listed.store_slice(&mut keys[count..count + CHUNK]);
            count += is_listed.to_bitmask().count_ones() as usize;
        }
        keys[count..count + CHUNK + 1].fill(u32::MAX);
        count
    }

    /// The lowest threshold that gains at least `floor`, and its gain.
    #[inline(always)]
    pub fn first_reaching<S: Simd>(&self, simd: S, floor: f64, len: usize) -> Option<(u32, f64)> {
        let gains = self.gains.as_flattened();
        let (position, below_highest) = match self.thresholds {
            Thresholds::OfRows => {
                let mut lowest = u32x16::splat(simd, u32::MAX);
                let lanes = u32x16::from_fn(simd, |lane| lane as u32);
                for (chunk, ranks) in self.chunks(len).iter().enumerate() {
                    let reaches = self.reaching(simd, 2 * chunk, floor)
                        | self.reaching(simd, 2 * chunk + 1, floor) << 8;
                    let reaches = mask32x16::from_bitmask(simd, reaches & lanes_in_use(chunk, len));
                    let keys =
                        u32x16::load_array_ref(simd, ranks) << 8 | (lanes + (chunk * CHUNK) as u32);
                    lowest = reaches.select(lowest.min(keys), lowest);
                }
                let key = lowest.reduce_min();
                return Some((
                    key >> 8,
                    *gains.get(key as usize & 255).filter(|_| key < u32::MAX)?,
                ));
            }
            Thresholds::Falling => {
                // The last vector's spare lanes repeat the last split, perhaps rounded otherwise.
                let range = self.highest - self.lowest;
                let position =
                    self.last_reaching(simd, floor, range.next_multiple_of(8) as usize)?;
                (position, (position as u32).min(range - 1))
            }
            Thresholds::OfKeys { count, label_bits } => {
                let position = self.last_reaching(simd, floor, count)?;
                (position, self.keys[position] >> label_bits)
            }
        };
        Some((self.highest - 1 - below_highest, gains[position]))
    }

    #[inline(always)]
    fn reaching<S: Simd>(&self, simd: S, vector: usize, floor: f64) -> u64 {
        f64x8::load_array_ref(simd, &self.gains[vector]).simd_ge(floor).to_bitmask()
    }

    #[inline(always)]
    fn last_reaching<S: Simd>(&self, simd: S, floor: f64, count: usize) -> Option<usize> {
        for vector in (0..count.div_ceil(8)).rev() {
            let bits =
                self.reaching(simd, vector, floor) & ((1 << (count - vector * 8).min(8)) - 1);
            if bits != 0 {
                return Some(vector * 8 + bits.ilog2() as usize);
            }
        }
        None
    }

    /// Marks the rows above `threshold`. Returns their number, and the nearest rank on each side.
    #[inline(always)]
    pub fn split<S: Simd>(
        &self,
        simd: S,
        threshold: u32,
        goes_right: &mut [u16],
    ) -> (usize, [u32; 2]) {
        let (mut below, mut above) = (u32x16::splat(simd, 0), u32x16::splat(simd, u32::MAX));
        let mut right_rows = 0;
        for (bits, ranks) in goes_right.iter_mut().zip(&self.ranks) {
            let ranks = u32x16::load_array_ref(simd, ranks);
            let is_above = ranks.simd_gt(threshold);
            below = is_above.select(below, below.max(ranks));
            above = is_above.select(above.min(ranks), above);
            *bits = is_above.to_bitmask() as u16;
            right_rows += bits.count_ones() as usize;
        }
        (right_rows, [below.reduce_max(), above.reduce_min()])
    }
}
