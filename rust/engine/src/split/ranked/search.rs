//! Choosing a ranked node's split among the features that it draws.

use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::categories::CategorySearcher;
use super::column::room;
use super::gains::{Labelled, ROW_MARK};
use super::numbers::NumberSearcher;
use super::{CHUNK, LABELS, RANKS, ROWS, RankedNode, lanes_in_use};
use crate::criterion::Criterion;
use crate::runtime::simd::vectorized;
use crate::split::{Draw, SplitCandidate, SplitContext};

/// Working memory for searching ranked nodes.
pub struct RankedSearcher<C: Criterion> {
    numbers: NumberSearcher,
    draw: Draw,
    drawn: Vec<u32>,
    /// For each word of a row, the bits in which the node's rows differ.
    differences: Vec<u32>,
    amounts: Vec<[f64; 2]>,
    categories: CategorySearcher<C>,
}

impl<C: Criterion> Default for RankedSearcher<C> {
    fn default() -> Self {
        let (numbers, draw, drawn, differences, amounts, categories) = Default::default();
        Self { numbers, draw, drawn, differences, amounts, categories }
    }
}

impl<C: Criterion> RankedSearcher<C> {
    /// Marks the rows that go right, and also returns how many go left. `outputs` describe `node`.
    #[inline]
    pub fn best_split(
        &mut self,
        node: &mut RankedNode<C::Target>,
        outputs: &[C],
        context: &SplitContext,
    ) -> Option<(SplitCandidate, usize)> {
        let mut goes_right = std::mem::take(&mut node.goes_right);
        goes_right.resize(node.len.div_ceil(CHUNK), 0);
        let split = vectorized!(|simd| self.search(simd, node, outputs, context, &mut goes_right));
        node.goes_right = goes_right;
        split
    }

    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        node: &RankedNode<C::Target>,
        outputs: &[C],
        context: &SplitContext,
        goes_right: &mut [u16],
    ) -> Option<(SplitCandidate, usize)> {
        let is_ordered = self.draw_features(simd, node, context);
        let loss = outputs[0].loss();
        self.list_amounts(node, &outputs[0], context);
        let labelled = Labelled::new(node, &self.amounts, &outputs[0], context.limits);
        let Self { numbers, drawn, categories, .. } = self;
        let mut score_categories =
            |feature| categories.score(node, feature, labelled.amounts, outputs, context);
        numbers.clear();
        for &feature in drawn.iter() {
            let gain = match context.category(feature) {
                Some(_) => numbers.note(feature, false, score_categories(feature)),
                None => numbers.score(simd, node.feature(feature), &labelled, context, None),
            };
            // No later feature can do better than this, and ties go to the earlier.
            if is_ordered && gain >= loss * (1.0 - 1e-14) {
                break;
            }
        }
        let (winner, floor) = numbers.winner(context)?;
        let feature = numbers.feature(winner);
        if context.category(feature).is_none() {
            return numbers.split(
                simd,
                node.feature(feature),
                (winner, floor),
                &labelled,
                context,
                goes_right,
            );
        }
        let gain = score_categories(feature);
        categories.split(node, feature, gain, context, goes_right)
    }

    /// Lists the features to search. Returns whether they are in the order that breaks ties.
    #[inline(always)]
    fn draw_features<S: Simd>(
        &mut self,
        simd: S,
        node: &RankedNode<C::Target>,
        context: &SplitContext,
    ) -> bool {
        let (features, wanted) = (&node.ranks.features[..], context.limits.max_features);
        if wanted < features.len() {
            self.draw.first(simd, context.seed(), [wanted, features.len()], &mut self.drawn);
            for &feature in &self.drawn {
                let feature = &features[feature as usize];
                if differences(simd, node, feature.word) >> feature.shift & feature.mask != 0 {
                    return true;
                }
            }
        }
        let words = room(&mut self.differences, node.ranks.words_per_row);
        for (word, bits) in words.iter_mut().enumerate() {
            *bits = differences(simd, node, word);
        }
        self.drawn.resize(features.len(), 0);
        let mut varying = 0;
        for (number, feature) in (0..).zip(features) {
            self.drawn[varying] = number;
            varying += usize::from(words[feature.word] >> feature.shift & feature.mask != 0);
        }
        self.drawn.truncate(varying);
        if wanted < features.len() || node.len == 2 {
            // If none of the features drawn varies, the next that does is taken. Any that varies
            // parts two rows perfectly, so the first will do unless it is categorical.
            let first =
                self.drawn.iter().copied().min_by_key(|&feature| context.seed().place(feature));
            if let Some(first) =
                first.filter(|&first| wanted < features.len() || context.category(first).is_none())
            {
                self.drawn.clear();
                self.drawn.push(first);
            }
        }
        false
    }

    #[inline(always)]
    fn list_amounts(
        &mut self,
        node: &RankedNode<C::Target>,
        criterion: &C,
        context: &SplitContext,
    ) {
        if node.runs.is_empty() {
            let mark = if context.limits.min_rows > 1 { ROW_MARK } else { 0.0 };
            let rows = node.column(ROWS).iter().zip(node.column(LABELS));
            for ((&row, &weight), amount) in
                rows.zip(room(&mut self.amounts, node.len.next_multiple_of(CHUNK)))
            {
                let (_, deviation) = criterion.moment(node.rows.samples.targets[row as usize]);
                *amount = [f64::from(weight) + mark, f64::from(weight) * deviation];
            }
        }
    }
}

/// The bits in which a node's rows differ in one word of their ranks.
#[inline(always)]
fn differences<S: Simd, T>(simd: S, node: &RankedNode<T>, word: usize) -> u32 {
    let chunks = node.chunks(RANKS + word);
    let (first, last) = (chunks[0][0], chunks.len() - 1);
    let in_use = mask32x16::from_bitmask(simd, lanes_in_use(last, node.len));
    let mut bits =
        in_use.select(u32x16::load_array_ref(simd, &chunks[last]) ^ first, u32x16::splat(simd, 0));
    for words in &chunks[..last] {
        bits |= u32x16::load_array_ref(simd, words) ^ first;
    }
    let (early, late) = bits.split();
    let (early, late) = (early | late).split();
    let [a, b, c, d] = (early | late).to_array();
    a | b | c | d
}
