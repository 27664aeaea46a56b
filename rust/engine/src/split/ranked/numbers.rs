//! Scoring a ranked node's numeric features, and splitting by the one that wins.

use fearless_simd::Simd;

use super::column::{Column, Scratch, room};
use super::gains::Labelled;
use super::{NodeFeature, drawn};
use crate::split::{SplitCandidate, SplitContext, Threshold, missing_sides};

/// Up to this many rows, every feature's column is kept. No feature then waits for the gain of the
/// one before.
const FEW_ROWS: usize = 128;

/// Scores numeric features, and keeps the columns that may win.
#[derive(Default)]
pub struct NumberSearcher {
    /// Each feature, with whether its missing values went left, and its best gain.
    scored: Vec<(u32, bool)>,
    gains: Vec<f64>,
    /// In a small node, one for each of `scored`. Otherwise the one being scored, and the leader's.
    columns: Vec<Column>,
    /// Where the leader of a large node is among those `scored`.
    leader: Option<usize>,
    scratch: Scratch,
}

impl NumberSearcher {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.scored.clear();
        self.gains.clear();
        self.leader = None;
    }

    #[inline(always)]
    pub fn note(&mut self, feature: u32, missing_left: bool, gain: f64) -> f64 {
        self.scored.push((feature, missing_left));
        self.gains.push(gain);
        gain
    }

    /// The index of the winner among those scored, and the lowest gain that ties with the best.
    #[inline(always)]
    pub fn winner(&self, context: &SplitContext) -> Option<(usize, f64)> {
        context.winner(self.scored.iter().map(|&(feature, _)| feature), &self.gains)
    }

    pub fn feature(&self, index: usize) -> u32 {
        self.scored[index].0
    }

    /// Returns the feature's best gain, with missing values on either side or `only` on one.
    ///
    /// This holds all the kernels, so it is compiled once and not into each caller.
    #[inline(never)]
    pub fn score<S: Simd>(
        &mut self,
        simd: S,
        feature: NodeFeature,
        labelled: &Labelled,
        context: &SplitContext,
        only: Option<bool>,
    ) -> f64 {
        simd.vectorize(
            #[inline(always)]
            || self.score_sides(simd, feature, labelled, context, only),
        )
    }

    #[inline(always)]
    fn score_sides<S: Simd>(
        &mut self,
        simd: S,
        NodeFeature { feature, ranked, words }: NodeFeature,
        labelled: &Labelled,
        context: &SplitContext,
        only: Option<bool>,
    ) -> f64 {
        let (len, mut best) = (labelled.len, f64::NEG_INFINITY);
        for missing_left in missing_sides(!context.limits.is_random) {
            if only == Some(!missing_left) {
                continue;
            }
            let slot = if len <= FEW_ROWS { self.scored.len() } else { 0 };
            let column = &mut room(&mut self.columns, slot + 2)[slot];
            if !column.read(simd, ranked, words, len) {
                break;
            }
            let has_missing = column.highest == ranked.missing;
            if missing_left {
                column.move_missing_left(simd, len);
            }
            let gain = if context.limits.is_random {
                let random =
                    drawn::draw_threshold(simd, column, ranked, len, context.seed_of(feature));
                column.random = Some(random);
                drawn::gain(simd, column, random.1, labelled)
            } else {
                column.best_gain(simd, labelled, &mut self.scratch)
            };
            if len > FEW_ROWS
                && self.leader.is_none_or(|leader| gain > self.gains[leader] + context.tolerance)
            {
                self.columns.swap(0, 1);
                self.leader = Some(self.scored.len());
            }
            best = best.max(self.note(feature, missing_left, gain));
            if !has_missing {
                break;
            }
        }
        best
    }

    /// Takes the winner's first split that gains at least `floor`. Marks the rows that go right,
    /// and also returns how many go left.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        feature: NodeFeature,
        (winner, floor): (usize, f64),
        labelled: &Labelled,
        context: &SplitContext,
        goes_right: &mut [u16],
    ) -> Option<(SplitCandidate, usize)> {
        let (len, ranked, gain) = (labelled.len, feature.ranked, self.gains[winner]);
        if len > FEW_ROWS && self.leader != Some(winner) {
            // The winner tied with an earlier column, so it was not kept.
            self.leader = None;
            self.score(simd, feature, labelled, context, Some(self.scored[winner].1));
        }
        let column = &self.columns[if len > FEW_ROWS { 1 } else { winner }];
        let random = column.random.filter(|_| context.limits.is_random);
        let has_missing = column.missing_left || column.highest == ranked.missing;
        let (rank, gain) = match random {
            Some((_, rank)) => (rank, gain),
            None => column.first_reaching(simd, floor, len)?,
        };
        let (mut right_rows, neighbours) = column.split(simd, rank, goes_right);
        let threshold = match (random, neighbours) {
            (Some((threshold, _)), _) => threshold,
            (_, [below, above]) if !column.missing_left => {
                Threshold::between([ranked.value(below), ranked.value(above)], false)
            }
            (_, [below, above]) if below > column.lowest => {
                Threshold::between([ranked.value(below - 1), ranked.value(above - 1)], true)
            }
            // Missing values alone on the left only mirror them alone on the right.
            _ => {
                goes_right.iter_mut().for_each(|bits| *bits = !*bits);
                right_rows = len - right_rows;
                Threshold::between([f64::NAN; 2], false)
            }
        };
        let candidate = threshold.candidate(feature.feature, gain);
        Some((candidate.with_sizes(has_missing, len - right_rows, len)?, len - right_rows))
    }
}
