//! Scanning a sorted node's features, one in each of four SIMD lanes.

use fearless_simd::{f64x4, prelude::*, u32x8};

use super::orders::Orders;
use super::{CHUNK, Entry, SortedNode, SortedSplit, is_missing, rank, row};
use crate::criterion::{Criterion, LANES};
use crate::runtime::bands::fill_bands;
use crate::runtime::simd::vectorized;
use crate::split::{Groups, SHARED_CELLS, Scanner, SplitContext, Threshold, missing_sides};

/// Indexed by a bit mask of lanes: what to add to gains to rule out the splits in those lanes.
static PENALTIES: [[f64; LANES]; 1 << LANES] = {
    let mut penalties = [[0.0; LANES]; 1 << LANES];
    let mut cell = 0;
    while cell < LANES << LANES {
        if (cell / LANES) >> (cell % LANES) & 1 == 1 {
            penalties[cell / LANES][cell % LANES] = f64::NEG_INFINITY;
        }
        cell += 1;
    }
    penalties
};
const ALL_LANES: u32 = (1 << LANES) - 1;

/// Working memory for searching sorted nodes.
pub struct Searcher<C: Criterion> {
    scorer: Scorer<C>,
    /// Each column's best gain.
    gains: Vec<f64>,
    /// The columns that compete.
    drawn: Vec<usize>,
}

struct Scorer<C: Criterion> {
    scanner: Scanner<C>,
    groups: Groups,
    /// For each position, the lanes in which no split may follow it.
    barred: Vec<[u32; CHUNK]>,
    /// Columns with their missing values moved to the front.
    rotated: [Vec<Entry>; LANES],
}

impl<C: Criterion> Default for Searcher<C> {
    fn default() -> Self {
        Self { scorer: Scorer::new(), gains: Vec::new(), drawn: Vec::new() }
    }
}

impl<C: Criterion> Searcher<C> {
    /// `outputs` describe `node`.
    pub fn best_split(
        &mut self,
        node: &mut SortedNode<C::Target>,
        outputs: &[C],
        context: &SplitContext,
    ) -> Option<SortedSplit> {
        let Self { scorer, gains, drawn } = self;
        drawn.clear();
        drawn.extend(0..node.features.len());
        context.draw(drawn, |&column| node.features[column]);
        if !context.feature_kinds.is_empty() {
            drawn.sort_by_key(|&column| context.category(node.features[column]).is_some());
        }
        gains.clear();
        gains.resize(drawn.len(), 0.0);

        if drawn.len() * node.len >= SHARED_CELLS {
            let share = (SHARED_CELLS / 2 / node.len + 1).next_multiple_of(LANES);
            fill_bands(true, (gains, 1), share, |band, gains| {
                Scorer::new().score(node, outputs, context, &drawn[band], gains);
            });
        } else if node.len > 2 || !is_free(outputs, context) {
            scorer.score(node, outputs, context, drawn, gains);
        }
        let (winner, floor) =
            context.winner(drawn.iter().map(|&column| node.features[column]), gains)?;
        let (column, Scorer { groups, scanner, .. }) = (drawn[winner], &mut *scorer);
        if context.category(node.features[column]).is_some() {
            let gain = node.score_categories(column, outputs, context, groups, scanner);
            return node.split_categories(column, gain, context, groups);
        }
        let split = scorer.locate(node, outputs, context, column, floor);
        debug_assert!(split.is_some(), "the winning gain must be found again");
        split
    }
}

impl<C: Criterion> Scorer<C> {
    fn new() -> Self {
        let (scanner, groups, barred, rotated) = Default::default();
        Self { scanner, groups, barred, rotated }
    }

    /// Writes the best gain of each of `columns` to `gains`. Categorical columns must come last.
    fn score(
        &mut self,
        node: &SortedNode<C::Target>,
        outputs: &[C],
        context: &SplitContext,
        columns: &[usize],
        gains: &mut [f64],
    ) {
        let Self { scanner, groups, barred, rotated } = self;
        let numbers =
            columns.partition_point(|&column| context.category(node.features[column]).is_none());
        for (&column, gain) in columns.iter().zip(&mut *gains).skip(numbers) {
            *gain = node.score_categories(column, outputs, context, groups, scanner);
        }
        let (columns, gains) = (&columns[..numbers], &mut gains[..numbers]);
        barred.resize(barred.len().max(node.len.div_ceil(CHUNK)), [0; CHUNK]);
        let mut floor = f64::NEG_INFINITY;
        vectorized!(|simd| for (columns, gains) in
            columns.chunks(LANES).zip(gains.chunks_mut(LANES))
        {
            let column = |lane: usize| node.padded_column(columns[lane.min(columns.len() - 1)]);
            let padded = [column(0), column(1), column(2), column(3)];
            let mut constraints = [0.0; LANES];
            if !context.feature_kinds.is_empty() {
                constraints.iter_mut().zip(columns).for_each(|(constraint, &column)| {
                    *constraint = context.constraint(node.features[column])
                });
            }
            let has_missing =
                padded.iter().fold(false, |any, order| any | is_missing(order[node.len - 1]));
            if has_missing {
                for (rotated, order) in rotated.iter_mut().zip(padded) {
                    move_missing_first(&order[..node.len], rotated);
                }
            }
            let mut best = f64x4::splat(simd, f64::NEG_INFINITY);
            for missing_left in missing_sides(has_missing) {
                let padded =
                    if missing_left { rotated.each_ref().map(Vec::as_slice) } else { padded };
                let barred = bar_splits(simd, padded, node.len, context.limits.min_rows, barred);
                let orders =
                    Orders::new(padded, columns.len(), node.len, node.rows.samples).above(floor);
                best = best.max(best_gains(
                    simd,
                    orders,
                    barred,
                    outputs,
                    context,
                    constraints,
                    scanner,
                ));
            }
            floor = floor.max(best.reduce_max() - context.tolerance);
            match gains.first_chunk_mut() {
                Some(gains) => best.store_array(gains),
                None => gains.iter_mut().enumerate().for_each(|(lane, gain)| *gain = best[lane]),
            }
        });
    }

    /// The column's first split that gains at least `floor`.
    fn locate(
        &mut self,
        node: &SortedNode<C::Target>,
        outputs: &[C],
        context: &SplitContext,
        column: usize,
        floor: f64,
    ) -> Option<SortedSplit> {
        let order = node.column(column);
        let missing = count_missing(order);
        let rotated = if missing > 0 {
            move_missing_first(order, &mut self.rotated[0]);
            &self.rotated[0]
        } else {
            order
        };
        let orders = Orders::new(
            [order, rotated, order, order],
            1 + usize::from(missing > 0),
            node.len,
            node.rows.samples,
        );
        let orders = orders.above(floor);
        let only_split;
        let gains = if node.len == 2 && is_free(outputs, context) {
            only_split = [[outputs.iter().map(C::loss).sum(); LANES]];
            &only_split
        } else {
            let constraints = [context.constraint(node.features[column]); LANES];
            all_gains(orders, outputs, context, constraints, &mut self.scanner)
        };
        let (gain, missing_left, right) = missing_sides(missing > 0).find_map(|missing_left| {
            let (lane, skipped) = if missing_left { (1, missing) } else { (0, 0) };
            let mut splits = gains[skipped..].iter().zip(order.windows(2));
            let position = splits.position(|(gains, pair)| {
                (gains[lane] >= floor) & (rank(pair[0]) != rank(pair[1]))
            })?;
            Some((gains[skipped + position][lane], missing_left, position + 1..node.len - skipped))
        })?;

        let feature = node.features[column];
        let value = |position: usize| node.rows.value(feature, row(order[position]));
        let candidate =
            Threshold::between([value(right.start - 1), value(right.start)], missing_left)
                .candidate(feature, gain)
                .with_sizes(missing > 0, node.len - right.len(), node.len)?;
        Some(SortedSplit { candidate, column, right })
    }
}

/// Whether a node of two rows can always be split. Its features then tie without being scored.
fn is_free<C: Criterion>(outputs: &[C], context: &SplitContext) -> bool {
    context.limits.min_weight == 0.0
        && context.feature_kinds.is_empty()
        && outputs.iter().all(C::allows_any_side)
}

fn count_missing(order: &[Entry]) -> usize {
    match is_missing(order[order.len() - 1]) {
        true => order.len() - order.partition_point(|&entry| !is_missing(entry)),
        false => 0,
    }
}

fn move_missing_first(order: &[Entry], padded: &mut Vec<Entry>) {
    let (present, missing) = order.split_at(order.len() - count_missing(order));
    padded.clear();
    padded.extend_from_slice(missing);
    padded.extend_from_slice(present);
    padded.extend_from_slice(&[0; CHUNK]);
}

/// For each position but the last, the lanes where the next value is equal, or all lanes if a split
/// would leave too few rows. No split follows a missing value either: missing values alone on the
/// left would mirror them alone on the right, but might round differently.
#[inline(always)]
fn bar_splits<'a, S: Simd>(
    simd: S,
    padded: [&[Entry]; LANES],
    len: usize,
    min_rows: usize,
    barred: &'a mut [[u32; CHUNK]],
) -> &'a [u32] {
    for (index, barred) in barred[..(len - 1).div_ceil(CHUNK)].iter_mut().enumerate() {
        let mut lanes = u32x8::splat(simd, 0);
        for (lane, order) in padded.iter().enumerate() {
            let entries = &order[index * CHUNK..][..=CHUNK];
            let ranks = u32x8::from_slice(simd, &entries[..CHUNK]) >> 16;
            let is_barred = ranks.simd_eq(u32x8::from_slice(simd, &entries[1..]) >> 16)
                | ranks.simd_eq(u32::from(u16::MAX));
            lanes |= is_barred.select(u32x8::splat(simd, 1 << lane), u32x8::splat(simd, 0));
        }
        lanes.store_array(barred);
    }
    let barred = &mut barred.as_flattened_mut()[..len - 1];
    if min_rows > 1 {
        barred[..min_rows - 1].fill(ALL_LANES);
        barred[len - min_rows..].fill(ALL_LANES);
    }
    barred
}

/// This must not be generic over the instruction set. It chooses one itself, so the scan would be
/// compiled for every pair of instruction sets.
fn all_gains<'a, C: Criterion>(
    orders: Orders<C::Target>,
    outputs: &[C],
    context: &SplitContext,
    constraints: [f64; LANES],
    scanner: &'a mut Scanner<C>,
) -> &'a [[f64; LANES]] {
    scanner.gains(outputs, |output| orders.of_output(output), |_| None, context, constraints, 0)
}

/// The best gain in each lane. With one output, gains are compared as they are made.
#[inline(always)]
fn best_gains<S: Simd, C: Criterion>(
    simd: S,
    orders: Orders<C::Target>,
    barred: &[u32],
    outputs: &[C],
    context: &SplitContext,
    constraints: [f64; LANES],
    scanner: &mut Scanner<C>,
) -> f64x4<S> {
    let penalty = |position: usize| {
        f64x4::load_array_ref(simd, &PENALTIES[(barred[position] & ALL_LANES) as usize])
    };
    let mut best = f64x4::splat(simd, f64::NEG_INFINITY);
    match outputs {
        [criterion] if context.limits.min_weight == 0.0 && constraints == [0.0; LANES] => {
            criterion.scan(
                simd,
                orders.of_only_output(),
                None,
                &mut scanner.scratch,
                #[inline(always)]
                |position, gains| {
                    best = best.max(gains + penalty(position));
                },
            );
        }
        _ => {
            let gains = all_gains(orders, outputs, context, constraints, scanner);
            for (position, gains) in gains.iter().enumerate() {
                best = best.max(f64x4::load_array_ref(simd, gains) + penalty(position));
            }
        }
    }
    best
}
