//! All that an ensemble's nodes ask of a row, each asked once.
//!
//! A condition's mask has the rows that go right. A set of categories needs no test of its own.
//! Each run of categories lies between two thresholds, so a row is in the set if it is above an odd
//! number of them.

use std::hash::{Hash, Hasher};

use fearless_simd::prelude::*;
use foldhash::{HashMap, HashMapExt};

use super::mask::{Mask, repeated};
use super::thresholds::FeatureThresholds;
use crate::model::Rule;
use crate::predict::ensemble::tile::Tile;
use crate::predict::routing::Precision;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Threshold<P> {
    /// The feature's place in a tile.
    pub place: u32,
    pub value: P,
    pub missing_left: bool,
}

/// A checked tree has no threshold that is NaN.
impl<P: Precision> Eq for Threshold<P> {}

impl<P: Precision> Hash for Threshold<P> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Adding zero gives both zeros the same bits.
        (self.place, (self.value.to_f64() + 0.0).to_bits(), self.missing_left).hash(state);
    }
}

pub enum Condition<P> {
    Above(Threshold<P>),
    /// The two ends of each run of categories that go left.
    Unlisted(Vec<Threshold<P>>),
}

impl<P: Precision> Condition<P> {
    pub fn new(rule: Rule, categories: &[u32], place: u32) -> Self {
        let at = |value, missing_left| Threshold { place, value: P::at_most(value), missing_left };
        if categories.is_empty() {
            return Self::Above(at(rule.threshold, rule.missing_left));
        }
        let runs = categories.chunk_by(|&a, &b| a + 1 == b);
        let ends = runs.flat_map(|run| [f64::from(run[0]) - 1.0, f64::from(run[run.len() - 1])]);
        // A missing value joins the set by counting as above the first end alone.
        let ends = ends.enumerate().map(|(index, end)| at(end, index > 0 || !rule.missing_left));
        Self::Unlisted(ends.collect())
    }

    fn thresholds(&self) -> &[Threshold<P>] {
        match self {
            Self::Above(threshold) => std::slice::from_ref(threshold),
            Self::Unlisted(ends) => ends,
        }
    }
}

/// The masks of each feature come in turn, and then one for each set of categories.
pub struct Conditions<P> {
    features: Vec<FeatureThresholds<P>>,
    /// For each set, the numbers of its ends' masks.
    sets: Vec<Vec<u32>>,
}

impl<P: Precision> Conditions<P> {
    /// Also returns the number of each condition's mask.
    pub fn new<'a>(conditions: impl Iterator<Item = &'a Condition<P>> + Clone) -> (Self, Vec<u32>) {
        let all = conditions.clone().flat_map(Condition::thresholds);
        let mut numbers: HashMap<Threshold<P>, u32> = all.map(|&each| (each, 0)).collect();
        let mut distinct: Vec<_> = numbers.keys().copied().collect();
        distinct.sort_unstable_by(|a, b| a.partial_cmp(b).expect("no threshold is NaN"));

        let (mut features, mut masks) = (Vec::new(), 0);
        for thresholds in distinct.chunk_by(|a, b| a.place == b.place) {
            let feature = FeatureThresholds::new(thresholds);
            masks += feature.masks() as u32;
            numbers.extend(thresholds.iter().copied().zip(masks - thresholds.len() as u32..));
            features.push(feature);
        }

        let (mut sets, mut set_numbers) = (Vec::new(), HashMap::new());
        let numbers = conditions.map(|condition| match condition {
            Condition::Above(threshold) => numbers[threshold],
            Condition::Unlisted(ends) => *set_numbers.entry(ends).or_insert_with(|| {
                sets.push(ends.iter().map(|end| numbers[end]).collect());
                masks + sets.len() as u32 - 1
            }),
        });
        let numbers = numbers.collect();
        (Self { features, sets }, numbers)
    }

    pub fn masks(&self) -> usize {
        self.features.iter().map(FeatureThresholds::masks).sum::<usize>() + self.sets.len()
    }

    /// Roughly the cycles that [`Self::test`] takes on so many rows.
    pub fn cost(&self, rows: usize) -> f64 {
        let ends: usize = self.sets.iter().map(Vec::len).sum();
        self.features.iter().map(|feature| feature.cost(rows)).sum::<f64>() + ends as f64
    }

    #[inline(always)]
    pub fn test<S: Simd, M: Mask>(&self, simd: S, tile: &Tile<P>, masks: &mut [M]) {
        let (of_thresholds, of_sets) = masks.split_at_mut(masks.len() - self.sets.len());
        let mut rest = &mut of_thresholds[..];
        for feature in &self.features {
            feature.test(simd, tile, rest.split_off_mut(..feature.masks()).unwrap_or_default());
        }
        for (ends, mask) in self.sets.iter().zip(of_sets) {
            let mut unlisted = repeated::<S, M>(simd, u8::MAX);
            for &end in ends {
                unlisted ^= of_thresholds[end as usize].load(simd);
            }
            mask.store(unlisted);
        }
    }
}
