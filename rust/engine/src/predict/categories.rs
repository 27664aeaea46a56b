//! The categories that go left at each of a compiled tree's nodes.

use std::ops::Range;

use foldhash::HashSet;

use crate::input::Float;
use crate::runtime::math::TWO_TO_52;
use crate::runtime::memory;

const LOW_CATEGORIES: u32 = 63;
const MOST_WORDS_FOR_CATEGORY: usize = 4;

#[derive(Default)]
pub struct CategorySets {
    /// For each slot, a bit for each low category that goes left, and the top bit if any higher one
    /// does. Empty if the tree has no categorical split.
    low: Vec<u64>,
    /// For each slot up to the last that has higher categories, its part of `words`. That has a bit
    /// for each category, unless so few go left that they are `scattered`.
    spans: Vec<Range<usize>>,
    words: Vec<u64>,
    /// Slots and categories.
    scattered: HashSet<(u32, u32)>,
}

impl CategorySets {
    pub fn new(slots: usize) -> Self {
        Self { low: vec![0; slots], ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.low.is_empty()
    }

    pub fn insert(&mut self, slot: usize, categories: &[u32]) {
        for &category in categories {
            self.low[slot] |= 1 << category.min(LOW_CATEGORIES);
        }
        let Some(&highest) = categories.iter().max().filter(|&&max| max >= LOW_CATEGORIES) else {
            return;
        };
        let (start, len) = (self.words.len(), highest as usize / 64 + 1);
        self.spans.resize(self.spans.len().max(slot + 1), 0..0);
        if len > MOST_WORDS_FOR_CATEGORY * categories.len() {
            return self.scattered.extend(categories.iter().map(|&each| (slot as u32, each)));
        }
        memory::grow(size_of_val(&self.words[..]), || self.words.try_reserve(len));
        self.words.resize(start + len, 0);
        for &category in categories {
            self.words[start + category as usize / 64] |= 1 << (category % 64);
        }
        self.spans[slot] = start..start + len;
    }

    /// Whether `value` is a category that goes left at `slot`. Only a high category makes this
    /// branch.
    #[inline(always)]
    pub fn lists(&self, slot: usize, value: impl Float) -> bool {
        let (value, limit) = (value.to_f64(), f64::from(LOW_CATEGORIES));
        let low = if value < limit { value } else { limit };
        let found = self.low[slot] & 1u64.wrapping_shl((low + TWO_TO_52).to_bits() as u32);
        if found >> LOW_CATEGORIES == 1 {
            return self.lists_high(slot, value);
        }
        found != 0
    }

    #[inline(never)]
    fn lists_high(&self, slot: usize, value: f64) -> bool {
        let (words, category) = (&self.words[self.spans[slot].clone()], value as u32);
        let is_listed = match words {
            [] => self.scattered.contains(&(slot as u32, category)),
            _ => words
                .get(category as usize / 64)
                .is_some_and(|word| word >> (category % 64) & 1 == 1),
        };
        is_listed & (0.0..=f64::from(u32::MAX)).contains(&value)
    }
}
