//! A leaf's quantile of residuals that stay with their blocks.
//!
//! Blocks sort a range of residuals into buckets. The next range is the bucket that holds the
//! quantile, until that has one value. The result is that of `weighted_quantile`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::boost::local::LocalSource;
use crate::boost::source::Quantile;
use crate::error::require;

const BUCKET_BITS: u32 = 9;

/// An integer in the order of the floats.
type Key = u64;

fn key_of(value: f64) -> Key {
    value.to_bits() ^ if value.is_sign_negative() { Key::MAX } else { 1 << 63 }
}

fn value_of(key: Key) -> f64 {
    f64::from_bits(key ^ if key >> 63 == 0 { Key::MAX } else { 1 << 63 })
}

/// A leaf, and its lowest and highest key that matter.
pub type KeyRange = (usize, Key, Key);

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Bucket {
    lowest: Key,
    highest: Key,
    weight: f64,
}

impl Bucket {
    const EMPTY: Self = Self { lowest: Key::MAX, highest: 0, weight: 0.0 };

    fn absorb(&mut self, other: Self) {
        self.lowest = self.lowest.min(other.lowest);
        self.highest = self.highest.max(other.highest);
        self.weight += other.weight;
    }
}

/// Those that are not empty, by their leaf and their place.
#[derive(Default, Deserialize, Serialize)]
pub struct Buckets(BTreeMap<(usize, usize), Bucket>);

impl Buckets {
    pub fn add(&mut self, source: &LocalSource, ranges: &[KeyRange], quantile: Quantile) {
        for &(leaf, lowest, highest) in ranges {
            let shift =
                (Key::BITS - (highest - lowest).leading_zeros()).saturating_sub(BUCKET_BITS);
            let mut buckets = [Bucket::EMPTY; 1 << BUCKET_BITS];
            source.visit_residuals(leaf, quantile, |residual, weight| {
                let key = key_of(residual);
                if (lowest..=highest).contains(&key) {
                    let bucket = &mut buckets[((key - lowest) >> shift) as usize];
                    bucket.absorb(Bucket { lowest: key, highest: key, weight });
                }
            });
            let filled = buckets.into_iter().enumerate().filter(|(_, bucket)| bucket.weight > 0.0);
            self.0.extend(filled.map(|(place, bucket)| ((leaf, place), bucket)));
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (place, bucket) in other.0 {
            self.0.entry(place).or_insert(Bucket::EMPTY).absorb(bucket);
        }
    }
}

/// What is known of one leaf's quantile.
pub struct Selection {
    leaf: usize,
    within: Bucket,
    /// The weight that the quantile needs from `within`, once the total is known.
    wanted: Option<f64>,
    next_above: Option<Key>,
}

impl Selection {
    pub fn new(leaf: usize) -> Self {
        let within = Bucket { lowest: 0, highest: Key::MAX, weight: 0.0 };
        Self { leaf, within, wanted: None, next_above: None }
    }

    pub fn open_range(&self) -> Option<KeyRange> {
        let Bucket { lowest, highest, .. } = self.within;
        (lowest < highest).then_some((self.leaf, lowest, highest))
    }

    pub fn narrow(&mut self, Buckets(all): &Buckets, share: f64) -> Result<()> {
        if self.open_range().is_none() {
            return Ok(());
        }
        let buckets = all.range((self.leaf, 0)..(self.leaf + 1, 0)).map(|(_, &bucket)| bucket);
        let buckets: Vec<_> = buckets.collect();
        require!(!buckets.is_empty(), "the workers have no rows in a leaf");
        let total = || buckets.iter().map(|bucket| bucket.weight).sum::<f64>();
        let (mut wanted, mut place) = (self.wanted.unwrap_or_else(|| share * total()), 0);
        while place + 1 < buckets.len() && wanted > buckets[place].weight {
            (wanted, place) = (wanted - buckets[place].weight, place + 1);
        }
        self.next_above = buckets.get(place + 1).map(|next| next.lowest).or(self.next_above);
        (self.within, self.wanted) = (buckets[place], Some(wanted));
        Ok(())
    }

    pub fn value(&self) -> f64 {
        let value = value_of(self.within.lowest);
        let above = self.next_above.filter(|_| self.wanted == Some(self.within.weight));
        above.map_or(value, |above| value / 2.0 + value_of(above) / 2.0)
    }
}
