//! Searching an on-demand node, and moving its rows to their sides.

use super::splits::{Splits, Values};
use super::store::{ELSEWHERE, Store, tasks};
use super::{OnDemandNode, Source};
use crate::criterion::{Criterion, LANES, Samples};
use crate::dataset::Sorter;
use crate::input::Table;
use crate::runtime::bands::fill_bands;
use crate::runtime::simd::vectorized;
use crate::runtime::{cancel, parallel};
use crate::split::rows::Partition;
use crate::split::{
    Groups, RowOrder, SHARED_CELLS, Scanner, SplitCandidate, SplitContext, Threshold,
};

/// A node's features. Dense ones are known by their number, sparse ones by their place in the
/// store.
#[derive(Clone, Copy)]
enum Columns<'a> {
    Dense { x: &'a Table<'a>, ids: &'a [u32] },
    Sparse { store: &'a Store, positions: &'a [u32], rows: usize },
}

impl Columns<'_> {
    fn feature(self, column: u32) -> u32 {
        match self {
            Self::Dense { .. } => column,
            Self::Sparse { store, .. } => store.columns[column as usize].0,
        }
    }

    fn size(self, column: u32) -> usize {
        match self {
            Self::Dense { ids, .. } => ids.len(),
            Self::Sparse { store, .. } => store.columns[column as usize].1.len(),
        }
    }

    #[inline]
    fn read(self, column: u32, out: &mut Values) {
        match self {
            Self::Dense { x, ids } => {
                out.rows.clear();
                out.rows.extend(0..ids.len() as u32);
                out.values.resize(ids.len(), 0.0);
                // A few features cannot keep the threads busy, so a long column is shared too.
                let values = (&mut out.values[..], 1);
                fill_bands(ids.len() > SHARED_CELLS, values, SHARED_CELLS, |band, values| {
                    let ids = ids[band].iter().map(|&id| id as usize);
                    x.column(column as usize).gather(ids, values)
                });
                out.zeros = 0;
            }
            Self::Sparse { store, positions, rows } => {
                store.read(column as usize, positions, rows, out)
            }
        }
    }
}

/// Working memory for searching on-demand nodes.
pub struct OnDemandSearcher<C: Criterion> {
    scorer: Scorer<C>,
    drawn: Vec<u32>,
    gains: Vec<f64>,
    /// Where each row of a sparse X stands in the node being searched.
    positions: Vec<u32>,
    goes_left: Vec<bool>,
    partition: Partition,
}

impl<C: Criterion> Default for OnDemandSearcher<C> {
    fn default() -> Self {
        let (drawn, gains, positions, goes_left, partition) = Default::default();
        Self { scorer: Scorer::new(), drawn, gains, positions, goes_left, partition }
    }
}

impl<C: Criterion> OnDemandSearcher<C> {
    /// Brings the rows that go left to the front, and returns how many they are.
    pub fn best_split(
        &mut self,
        node: &mut OnDemandNode<C::Target>,
        outputs: &[C],
        context: &SplitContext,
    ) -> Option<(SplitCandidate, usize)> {
        let (ids, mut positions) = (&*node.rows.ids, std::mem::take(&mut self.positions));
        let columns = match &mut node.source {
            Source::Dense(x) => Columns::Dense { x, ids },
            Source::Sparse(x, store) => {
                positions.resize(x.rows(), ELSEWHERE);
                ids.iter().zip(0..).for_each(|(&id, position)| positions[id as usize] = position);
                let drawn_share =
                    (context.limits.max_features as f64 / x.columns() as f64).min(1.0);
                let suited = Store::suited_to(x, ids, &positions, store.take(), drawn_share);
                Columns::Sparse {
                    store: store.insert(suited),
                    positions: &positions,
                    rows: ids.len(),
                }
            }
        };
        let candidate = self.choose(columns, node.rows.samples(), outputs, context);
        if !positions.is_empty() {
            ids.iter().for_each(|&id| positions[id as usize] = ELSEWHERE);
        }
        self.positions = positions;

        let (candidate, has_missing) = candidate?;
        self.partition.set(&self.goes_left);
        node.rows.reorder(&self.partition);
        let left_rows = self.partition.left_rows;
        Some((candidate.with_sizes(has_missing, left_rows, node.len())?, left_rows))
    }

    /// Sets `goes_left`. Also returns whether the winning feature has missing values.
    fn choose(
        &mut self,
        columns: Columns,
        samples: Samples<C::Target>,
        outputs: &[C],
        context: &SplitContext,
    ) -> Option<(SplitCandidate, bool)> {
        let Self { scorer, drawn, gains, goes_left, .. } = self;
        let search = Search { columns, samples, outputs, context };
        drawn.clear();
        drawn.extend(match columns {
            Columns::Dense { x, .. } => 0..x.columns() as u32,
            Columns::Sparse { store, .. } => 0..store.columns.len() as u32,
        });
        let varies = |&column: &u32| {
            columns.read(column, &mut scorer.values);
            scorer.values.varies()
        };
        context.draw_among(drawn, |&column| columns.feature(column), varies);

        gains.clear();
        gains.resize(drawn.len(), f64::NEG_INFINITY);
        if drawn.iter().map(|&column| columns.size(column)).sum::<usize>() >= SHARED_CELLS {
            let (quartets, mut rest): (Vec<_>, _) =
                (drawn.chunks(LANES).collect(), (&drawn[..], &mut gains[..]));
            let shares =
                tasks(&quartets, |quartet| LANES * columns.size(quartet[0])).map(|quartets| {
                    let len = quartets.iter().map(|quartet| quartet.len()).sum();
                    (
                        rest.0.split_off(..len).unwrap_or_default(),
                        rest.1.split_off_mut(..len).unwrap_or_default(),
                    )
                });
            parallel::map(true, shares, |(drawn, gains)| Scorer::new().score(search, drawn, gains));
        } else {
            scorer.score(search, drawn, gains);
        }
        let (winner, floor) =
            context.winner(drawn.iter().map(|&column| columns.feature(column)), gains)?;
        let candidate = scorer.locate(search, drawn[winner], floor)?;

        let Values { rows, values, .. } = &scorer.values;
        goes_left.clear();
        goes_left.resize(samples.len(), candidate.sends_left(0.0));
        rows.iter()
            .zip(values)
            .for_each(|(&row, &value)| goes_left[row as usize] = candidate.sends_left(value));
        Some((candidate, values.iter().any(|value| value.is_nan())))
    }
}

struct Search<'a, C: Criterion> {
    columns: Columns<'a>,
    samples: Samples<'a, C::Target>,
    outputs: &'a [C],
    context: &'a SplitContext<'a>,
}

impl<C: Criterion> Copy for Search<'_, C> {}

impl<C: Criterion> Clone for Search<'_, C> {
    fn clone(&self) -> Self {
        *self
    }
}

/// Gathers row orders until there are enough to scan together.
struct Scorer<C: Criterion> {
    values: Values,
    sorter: Sorter,
    spare: Vec<f64>,
    row_orders: [RowOrder; LANES],
    /// Each row order's splits, and the index of its column among those being scored.
    splits: [(Splits, usize); LANES],
    waiting: usize,
    groups: Groups,
    scanner: Scanner<C>,
}

impl<C: Criterion> Scorer<C> {
    fn new() -> Self {
        let (values, sorter, spare, row_orders, splits, groups, scanner) = Default::default();
        Self { values, sorter, spare, row_orders, splits, waiting: 0, groups, scanner }
    }

    /// Raises each of `gains` to the best of its column.
    fn score(&mut self, search: Search<C>, columns: &[u32], gains: &mut [f64]) {
        let mut note = |index: usize, _: &Splits, _, gain: f64| {
            gains[index] = if gain > gains[index] { gain } else { gains[index] };
        };
        for (index, &column) in columns.iter().enumerate() {
            self.offer(search, column, index, &mut note);
        }
        self.scan(search, &mut note);
    }

    /// The column's first split that gains at least `floor`. Leaves the column in `values`.
    fn locate(&mut self, search: Search<C>, column: u32, floor: f64) -> Option<SplitCandidate> {
        let mut first: Option<(Threshold, f64)> = None;
        let mut note = |_, splits: &Splits, position: usize, gain: f64| {
            if gain >= floor && first.is_none_or(|(first, _)| splits.threshold(position) < first) {
                first = Some((splits.threshold(position), gain));
            }
        };
        self.offer(search, column, 0, &mut note);
        self.scan(search, &mut note);
        let ((threshold, gain), feature) = (first?, search.columns.feature(column));
        if search.context.category(feature).is_some() {
            return self.groups.candidate(feature, gain, search.context);
        }
        Some(threshold.candidate(feature, gain))
    }

    /// Passes each of a column's splits to `note`, now or in a later scan.
    #[inline(always)]
    fn offer(
        &mut self,
        search: Search<C>,
        column: u32,
        index: usize,
        note: &mut impl FnMut(usize, &Splits, usize, f64),
    ) {
        let Search { columns, samples, outputs, context } = search;
        let feature = columns.feature(column);
        cancel::between_passes(self.values.values.len());
        columns.read(column, &mut self.values);
        if !self.values.varies() {
            return;
        }
        if let Some(category) = context.category(feature) {
            self.groups.clear(outputs);
            self.groups.add_values(outputs, samples, &self.values.values, |row| row, category);
            let gain = self.groups.best_gain(feature, outputs, samples, context, &mut self.scanner);
            return note(index, &Splits::default(), 0, gain);
        }
        cancel::between_passes(self.values.values.len());
        if context.limits.is_random {
            let (row_order, splits) =
                (&mut self.row_orders[self.waiting], &mut self.splits[self.waiting].0);
            vectorized!(|simd| self.values.lay_out_at_random(
                simd,
                context.seed_of(feature),
                row_order,
                splits
            ));
            return self.queue(search, feature, index, note);
        }
        if let Columns::Dense { .. } = columns {
            let Values { rows, values, .. } = &mut self.values;
            self.spare.clone_from(values);
            for ((row, value), item) in
                rows.iter_mut().zip(values).zip(self.sorter.sort(&self.spare))
            {
                (*row, *value) = (item.index, self.spare[item.index as usize]);
            }
        }
        for layout in self.values.layouts() {
            cancel::between_passes(self.values.values.len());
            self.values.lay_out(
                layout,
                &mut self.row_orders[self.waiting],
                &mut self.splits[self.waiting].0,
            );
            self.queue(search, feature, index, note);
        }
    }

    #[inline(always)]
    fn queue(
        &mut self,
        search: Search<C>,
        feature: u32,
        index: usize,
        note: &mut impl FnMut(usize, &Splits, usize, f64),
    ) {
        let ((splits, owner), constraint) =
            (&mut self.splits[self.waiting], search.context.constraint(feature));
        (*owner, self.row_orders[self.waiting].constraint) =
            (index, if splits.is_falling { -constraint } else { constraint });
        self.waiting += 1;
        if self.waiting == LANES {
            self.scan(search, note);
        }
    }

    fn scan(&mut self, search: Search<C>, note: &mut impl FnMut(usize, &Splits, usize, f64)) {
        let Search { samples, outputs, context, .. } = search;
        let waiting = std::mem::take(&mut self.waiting);
        if waiting > 0 {
            cancel::between_passes(samples.len());
            let row_orders = &mut self.row_orders[..waiting];
            let gains = RowOrder::gains(
                row_orders,
                samples.len(),
                samples,
                outputs,
                context,
                &mut self.scanner,
            );
            for (lane, (splits, index)) in self.splits[..waiting].iter().enumerate() {
                cancel::between_passes(samples.len());
                splits
                    .gains(|position| gains[position][lane])
                    .for_each(|(position, gain)| note(*index, splits, position, gain));
            }
        }
    }
}
