//! Putting a node's categories in an order whose splits include the best one, or a good one.

use std::ops::Range;

use super::{Groups, MOMENTS, WEIGHT, add};
use crate::criterion::Criterion;
use crate::split::SplitContext;

/// Several classes or outputs have no best order, so up to this many groups every subset is tried:
/// ten categories and the pool.
const EXHAUSTIVE_GROUPS: usize = 11;

impl Groups {
    /// Sorts `order`, and returns the places after which it may be split.
    pub(super) fn arrange<C: Criterion>(
        &mut self,
        feature: u32,
        outputs: &[C],
        context: &SplitContext,
    ) -> Range<usize> {
        let (width, mut splits) = (self.width, 0..self.order.len() - 1);
        if context.limits.is_random {
            let seed = context.seed_of(feature);
            (0..)
                .zip(&mut self.order)
                .for_each(|(place, (key, _))| *key = seed.branch(place).unit());
            splits.start = (seed.unit() * splits.end as f64) as usize;
            splits.end = splits.start + 1;
        } else if self.order.len() == 2 {
            return splits;
        } else if outputs.len() == 1
            && outputs[0].moments() <= 2
            && (outputs[0].allows_any_side() || self.order.len() > EXHAUSTIVE_GROUPS)
        {
            for (key, group) in &mut self.order {
                let sums = &self.sums[*group as usize * width..][..width];
                *key = sums[width - 1] / sums[WEIGHT];
            }
        } else if self.order.len() <= EXHAUSTIVE_GROUPS {
            let best = self.best_subset(outputs, context);
            (0..)
                .zip(&mut self.order)
                .for_each(|(place, (key, _))| *key = f64::from(!best >> place & 1));
        } else {
            self.project();
        }
        self.order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        splits
    }

    /// The best subset, as a bit for each place in `order`. Subsets are tried in Gray code order,
    /// so each differs from the one before by one group.
    fn best_subset<C: Criterion>(&mut self, outputs: &[C], context: &SplitContext) -> u32 {
        let (mut subset, mut best) = (0, (f64::INFINITY, 0));
        for step in 1..1u32 << (self.order.len() - 1) {
            let place = step.trailing_zeros();
            subset ^= 1 << place;
            let sums = &self.sums[self.order[place as usize].1 as usize * self.width..];
            add(&mut self.left, sums, if subset >> place & 1 == 1 { 1.0 } else { -1.0 });
            let loss = self.split_loss(outputs, context);
            if loss < best.0 - context.tolerance {
                best = (loss, subset);
            }
        }
        best.1
    }

    /// Keys the groups by the first principal component of their means, found by power iteration.
    fn project(&mut self) {
        let Self { sums, order, total, left: axis, right: next, width, .. } = self;
        let gaps = |group: u32| {
            let (sums, total) = (&sums[group as usize * *width..][..*width], &*total);
            let gap =
                move |moment: usize| sums[moment] / sums[WEIGHT] - total[moment] / total[WEIGHT];
            (sums[WEIGHT], (MOMENTS..*width).map(gap))
        };
        // The group that stands out most gives the first direction.
        for (key, group) in order.iter_mut() {
            let (weight, gaps) = gaps(*group);
            *key = weight * gaps.map(|gap| gap * gap).sum::<f64>();
        }
        let furthest =
            order.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |&(_, group)| group);
        next.iter_mut().zip(gaps(furthest).1).for_each(|(next, gap)| *next = gap);
        for _ in 0..12 {
            let size = next.iter().fold(f64::MIN_POSITIVE, |size, next| next.abs().max(size));
            axis.iter_mut()
                .zip(next.iter_mut())
                .for_each(|(axis, next)| *axis = std::mem::take(next) / size);
            for (key, group) in order.iter_mut() {
                let (weight, gaps) = gaps(*group);
                *key = gaps.clone().zip(&*axis).map(|(gap, axis)| gap * axis).sum();
                next.iter_mut().zip(gaps).for_each(|(next, gap)| *next += weight * *key * gap);
            }
        }
    }
}
