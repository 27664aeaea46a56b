//! Where a numeric feature is split, and which of several tied splits is taken.
//!
//! Every form of node tries missing values on both sides, and breaks ties as this module does.

use super::SplitCandidate;
use crate::dataset::threshold_between;
use crate::model::Rule;
use crate::runtime::random::Seed;

/// Each value of `missing_left` that is worth trying, in the order that breaks ties.
#[inline(always)]
pub fn missing_sides(has_missing: bool) -> impl Iterator<Item = bool> {
    [false, true].into_iter().take(1 + usize::from(has_missing))
}

/// Of two tied splits of one feature, the lesser is taken: the one that sends missing values right,
/// and after that the one with the lower threshold.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Threshold {
    missing_left: bool,
    /// The node's nearest values on either side.
    neighbours: [f64; 2],
}

impl Threshold {
    /// Between two neighbouring values, in either order. If one is missing, the split parts the
    /// missing values from all others.
    #[inline]
    pub fn between([a, b]: [f64; 2], missing_left: bool) -> Self {
        let neighbours = match a.partial_cmp(&b) {
            Some(order) if order.is_gt() => [b, a],
            Some(_) => [a, b],
            None => [f64::INFINITY; 2],
        };
        Self { missing_left, neighbours }
    }

    /// Draws a value evenly from a range, and whether missing values go left. If the range is one
    /// value, the split can only part the missing values from it.
    #[inline(always)]
    pub fn draw(seed: Seed, [lowest, highest]: [f64; 2]) -> (f64, bool) {
        let value = match lowest * (1.0 - seed.unit()) + highest * seed.unit() {
            _ if lowest == highest => f64::INFINITY,
            drawn if lowest <= drawn && drawn < highest => drawn,
            _ if highest == f64::INFINITY => f64::MAX,
            _ => lowest,
        };
        (value, seed.0 & 1 == 1 && lowest < highest)
    }

    /// The threshold is midway between the neighbours, or at the lower if no number lies between.
    #[inline]
    pub fn candidate(self, feature: u32, gain: f64) -> SplitCandidate {
        let [below, above] = self.neighbours;
        let rule = Rule::at(feature, threshold_between(below, above), self.missing_left);
        SplitCandidate { rule, categories: Vec::new(), gain }
    }
}
