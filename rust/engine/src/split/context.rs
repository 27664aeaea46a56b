//! Which splits may compete at a node, and which one wins.

use serde::Deserialize;

use super::Draw;
use crate::criterion::{Bounds, Criterion};
use crate::runtime::random::Seed;
use crate::runtime::simd::vectorized;

/// Gains within this fraction of the node's loss are tied. It is well above the rounding difference
/// between a histogram's sums and a scan's, and far below any difference that matters.
const TIE: f64 = 1e-11;

/// What every split must satisfy.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The fewest rows on a side.
    pub min_rows: usize,
    /// The least weight on a side. Zero when rows are unweighted: `min_rows` then says it all.
    pub min_weight: f64,
    pub features: usize,
    /// How many features each node draws.
    pub max_features: usize,
    /// Whether each feature offers one random split instead of all.
    pub is_random: bool,
    /// If rows are aggregated, the weight of one of the rows that they stand for.
    pub weight_per_count: Option<f64>,
}

/// How a feature may be split.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(from = "(i8, u32, u32)")]
pub enum FeatureKind {
    /// At a threshold. A `constraint` of 1 makes predictions rise with it, and -1 makes them fall.
    Number { constraint: i8 },
    /// By sets of its values, which are whole numbers below `categories`. A category with fewer
    /// than `min_rows` in a node counts as missing there.
    Category { categories: u32, min_rows: u32 },
}

impl FeatureKind {
    pub fn is_constrained(&self) -> bool {
        matches!(self, Self::Number { constraint } if *constraint != 0)
    }
}

/// From `(constraint, categories, min_rows)`. A numeric feature has zero categories.
impl From<(i8, u32, u32)> for FeatureKind {
    fn from((constraint, categories, min_rows): (i8, u32, u32)) -> Self {
        match categories {
            0 => Self::Number { constraint },
            _ => Self::Category { categories, min_rows },
        }
    }
}

#[derive(Clone, Copy)]
pub struct SplitContext<'a> {
    pub limits: Limits,
    pub tolerance: f64,
    /// Empty if all features are numbers without a monotonic constraint.
    pub feature_kinds: &'a [FeatureKind],
    bounds: Bounds,
    seed: Seed,
}

impl<'a> SplitContext<'a> {
    pub fn new<C: Criterion>(
        limits: Limits,
        feature_kinds: &'a [FeatureKind],
        outputs: &[C],
        bounds: Bounds,
        seed: Seed,
    ) -> Self {
        Self {
            limits,
            tolerance: TIE * outputs.iter().map(C::loss).sum::<f64>(),
            feature_kinds,
            bounds,
            seed,
        }
    }

    /// A categorical feature's `categories` and `min_rows`. Aggregated rows are pooled by weight
    /// instead.
    #[inline]
    pub(super) fn category(&self, feature: u32) -> Option<[u32; 2]> {
        match self.feature_kinds.get(feature as usize) {
            Some(&FeatureKind::Category { categories, min_rows }) => Some([
                categories,
                if self.limits.weight_per_count.is_some() { 1 } else { min_rows },
            ]),
            _ => None,
        }
    }

    /// If rows are aggregated, the least weight that keeps one of a feature's categories out of the
    /// pool.
    pub(super) fn min_category_weight(&self, feature: u32) -> Option<f64> {
        let weight_per_count = self.limits.weight_per_count?;
        match self.feature_kinds.get(feature as usize) {
            // Half a count of slack keeps rounding from deciding.
            Some(&FeatureKind::Category { min_rows: min_rows @ 2.., .. }) => {
                Some((f64::from(min_rows) - 0.5) * weight_per_count)
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn constraint(&self, feature: u32) -> f64 {
        match self.feature_kinds.get(feature as usize) {
            Some(&FeatureKind::Number { constraint }) => constraint.into(),
            _ => 0.0,
        }
    }

    /// Tells whether the values of two sides obey a monotonic constraint and are within the node's
    /// bounds. Rounding must not decide that. What slips through is clipped when it is recorded.
    pub(super) fn constraint_check(&self, node: &impl Criterion) -> impl Fn(f64, [f64; 2]) -> bool {
        let slack = 1e-14 * (node.value().abs() + (node.loss() / node.weight()).sqrt());
        let (lowest, highest) = (self.bounds.lowest - slack, self.bounds.highest + slack);
        move |constraint, [left, right]| {
            (constraint * (right - left) >= -slack)
                & (left.min(right) >= lowest)
                & (left.max(right) <= highest)
        }
    }

    /// Gives the node's random order of features.
    pub(super) fn seed(&self) -> Seed {
        self.seed
    }

    /// The seed of a feature's random split. Branches 0 and 1 seed the node's children.
    pub(super) fn seed_of(&self, feature: u32) -> Seed {
        self.seed.branch(2 + u64::from(feature))
    }

    /// Keeps the features that the node draws. All those given must vary in the node.
    #[inline(always)]
    pub(super) fn draw<T>(&self, varying: &mut Vec<T>, feature: impl Fn(&T) -> u32) {
        self.draw_among(varying, feature, |_| true);
    }

    /// Keeps the `items` whose features are among the first `max_features` in the node's random
    /// order of all features. If none of those varies, it leaves the first that does.
    #[inline(always)]
    pub(super) fn draw_among<T>(
        &self,
        items: &mut Vec<T>,
        feature: impl Fn(&T) -> u32,
        mut varies: impl FnMut(&T) -> bool,
    ) {
        if self.limits.max_features < self.limits.features {
            let (place, last) =
                (|item: &T| self.seed.place(feature(item)), self.last_drawn_place());
            if items.iter().any(|item| place(item) <= last && varies(item)) {
                return items.retain(|item| place(item) <= last);
            }
            items.sort_unstable_by_key(place);
            let first = items.iter().position(varies).map(|index| items.swap_remove(index));
            items.clear();
            items.extend(first);
        }
    }

    fn last_drawn_place(&self) -> u32 {
        let Limits { features, max_features, .. } = self.limits;
        let mut drawn = Vec::new();
        vectorized!(|simd| Draw::default().first(
            simd,
            self.seed,
            [max_features, features],
            &mut drawn
        ));
        self.seed.place(drawn[max_features - 1])
    }

    /// Given features' best gains, returns the index of the winner and the lowest gain that ties
    /// with the best. Tied features go by the node's random order, since always taking the first
    /// would inflate its importance.
    #[inline(always)]
    pub(super) fn winner(
        &self,
        features: impl Iterator<Item = u32>,
        gains: &[f64],
    ) -> Option<(usize, f64)> {
        let best = gains
            .iter()
            .fold(f64::NEG_INFINITY, |best, &gain| if gain > best { gain } else { best });
        let floor = best - self.tolerance;
        let ranks = features.zip(gains).zip(0u32..).map(|((feature, &gain), index)| {
            let rank = u64::from(self.seed.place(feature)) << 32 | u64::from(index);
            std::hint::select_unpredictable(gain >= floor, rank, u64::MAX)
        });
        ranks.min().filter(|_| best.is_finite()).map(|rank| (rank as u32 as usize, floor))
    }
}
