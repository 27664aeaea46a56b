//! Categorical features of a ranked node.

use fearless_simd::{f64x4, prelude::*};

use super::column::room;
use super::{CHUNK, LABELS, RANKS, ROWS, RankedNode};
use crate::criterion::Criterion;
use crate::runtime::simd::vectorized;
use crate::split::{Groups, Scanner, SplitCandidate, SplitContext};

pub struct CategorySearcher<C: Criterion> {
    groups: Groups,
    scanner: Scanner<C>,
    /// For each rank and run: its rows, their weight, and their deviation. Zero between searches.
    cells: Vec<[f64; 4]>,
    values: Vec<f64>,
    goes_left: Vec<bool>,
}

impl<C: Criterion> Default for CategorySearcher<C> {
    fn default() -> Self {
        let (groups, scanner, cells, values, goes_left) = Default::default();
        Self { groups, scanner, cells, values, goes_left }
    }
}

impl<T> RankedNode<'_, T> {
    fn ranks_of(&self, feature: u32) -> impl Iterator<Item = u32> {
        let ranked = &self.ranks.features[feature as usize];
        let (shift, mask) = (ranked.shift, ranked.mask);
        self.column(RANKS + ranked.word).iter().map(move |word| word >> shift & mask)
    }

    /// How many ranks a feature may have, if they are few enough to have a cell each.
    fn few_ranks(&self, feature: u32) -> Option<usize> {
        let ranks = self.ranks.features[feature as usize].missing as usize + 1;
        (ranks * self.runs.len().max(1) <= 4 * self.len + 64).then_some(ranks)
    }
}

impl<C: Criterion> CategorySearcher<C> {
    /// The gain of a feature's best split. For regression, `amounts` has each row's deviation.
    #[inline(never)]
    pub fn score(
        &mut self,
        node: &RankedNode<C::Target>,
        feature: u32,
        amounts: &[[f64; 2]],
        outputs: &[C],
        context: &SplitContext,
    ) -> f64 {
        let category @ [_, min_rows] = context.category(feature).unwrap_or_default();
        if node.len <= min_rows as usize {
            return f64::NEG_INFINITY;
        }
        let (ranked, samples) = (&node.ranks.features[feature as usize], node.rows.samples);
        self.groups.clear(outputs);
        if let Some(ranks) = node.few_ranks(feature) {
            self.sum_by_rank(node, feature, amounts, ranks);
            self.group_cells(node, feature, &outputs[0], category, ranks);
        } else {
            self.values.clear();
            self.values.extend(node.ranks_of(feature).map(|rank| ranked.value(rank)));
            let row = |position: usize| node.column(ROWS)[position] as usize;
            self.groups.add_values(outputs, samples, &self.values, row, category);
        }
        self.groups.best_gain(feature, outputs, samples, context, &mut self.scanner)
    }

    fn sum_by_rank(
        &mut self,
        node: &RankedNode<C::Target>,
        feature: u32,
        amounts: &[[f64; 2]],
        ranks: usize,
    ) {
        let (runs, bits) = (node.runs.len().max(1), node.count_bits);
        let cells = room(&mut self.cells, ranks * runs);
        vectorized!(|simd| for (position, (rank, &label)) in
            node.ranks_of(feature).zip(node.column(LABELS)).enumerate()
        {
            let deviation = if node.runs.is_empty() { amounts[position][1] } else { 0.0 };
            let more = [1.0, (label & ((1 << bits) - 1)).into(), deviation, 0.0];
            let cell = &mut cells[rank as usize * runs + (label >> bits) as usize];
            (f64x4::load_array_ref(simd, cell) + f64x4::load_array(simd, more)).store_array(cell);
        })
    }

    fn group_cells(
        &mut self,
        node: &RankedNode<C::Target>,
        feature: u32,
        criterion: &C,
        [categories, min_rows]: [u32; 2],
        ranks: usize,
    ) {
        let (ranked, runs) = (&node.ranks.features[feature as usize], node.runs.len().max(1));
        for (rank, cells) in (0..).zip(self.cells[..ranks * runs].chunks_exact_mut(runs)) {
            let rows: f64 = cells.iter().map(|&[rows, ..]| rows).sum();
            if rows == 0.0 {
                continue;
            }
            let value = ranked.value(rank);
            let stands_alone = rows >= min_rows.into() && (0.0..categories.into()).contains(&value);
            let group = if stands_alone { self.groups.open(value as u32) } else { 0 };
            for (run, cell) in cells.iter_mut().enumerate() {
                let [rows, weight, deviation, _] = std::mem::take(cell);
                let moment = match node.runs.get(run) {
                    Some(&run) => (criterion.moment(node.target_of(run)).0, weight),
                    None => (0, deviation),
                };
                self.groups.add_sums(group, [rows, weight], moment);
            }
        }
    }

    /// Takes the split that [`Self::score`] has just found. Marks the rows that go right, and also
    /// returns how many go left.
    #[inline(never)]
    pub fn split(
        &mut self,
        node: &RankedNode<C::Target>,
        feature: u32,
        gain: f64,
        context: &SplitContext,
        goes_right: &mut [u16],
    ) -> Option<(SplitCandidate, usize)> {
        let candidate = self.groups.candidate(feature, gain, context)?;
        let sends_left =
            |rank| candidate.sends_left(node.ranks.features[feature as usize].value(rank));
        // Looking each rank up once pays only if rows outnumber them.
        let ranks = node.few_ranks(feature).filter(|&ranks| ranks < node.len).unwrap_or(0);
        self.goes_left.clear();
        self.goes_left.extend((0..ranks as u32).map(sends_left));
        let mut sides = node.ranks_of(feature).map(|rank| {
            self.goes_left.get(rank as usize).copied().unwrap_or_else(|| sends_left(rank))
        });
        for bits in goes_right.iter_mut() {
            *bits = (0..CHUNK)
                .zip(&mut sides)
                .fold(0, |bits, (lane, is_left)| bits | u16::from(!is_left) << lane);
        }
        let left_rows =
            node.len - goes_right.iter().map(|bits| bits.count_ones() as usize).sum::<usize>();
        Some((candidate.with_sizes(true, left_rows, node.len)?, left_rows))
    }
}
