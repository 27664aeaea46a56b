//! Splitting a categorical feature: the node's categories are put in order, and scanned like
//! numbers.
//!
//! Categories with few rows in the node join its missing values in one group, the *pool*. A split
//! lists the categories on the side without the pool. They go left, and everything else goes right.

mod arrange;

use std::ops::Range;

use super::{RowOrder, Scanner, SplitCandidate, SplitContext};
use crate::criterion::{BinView, Criterion, Samples};
use crate::model::Rule;

/// The category of the pool.
const POOL: u32 = u32::MAX;

/// Offsets into a group's sums: its rows, its weight, and then every output's moments.
const ROWS: usize = 0;
const WEIGHT: usize = 1;
const MOMENTS: usize = 2;

/// A node's rows, summed by category. Groups are added in order of category, and the pool is group
/// 0.
#[derive(Default)]
pub struct Groups {
    categories: Vec<u32>,
    width: usize,
    sums: Vec<f64>,
    /// The groups that have rows, each with a key to sort by.
    order: Vec<(f64, u32)>,
    /// The gain of splitting after each place in `order`.
    gains: Vec<f64>,
    total: Vec<f64>,
    left: Vec<f64>,
    right: Vec<f64>,
    /// Each row with its group, for criteria that must scan them.
    members: Vec<(u32, u32)>,
    /// For each category, its rows and then its group. Zero between uses.
    table: Vec<u32>,
    row_order: RowOrder,
}

fn add(sums: &mut [f64], more: &[f64], sign: f64) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += sign * more);
}

impl Groups {
    pub fn clear<C: Criterion>(&mut self, outputs: &[C]) {
        self.width = MOMENTS + outputs.iter().map(C::moments).sum::<usize>();
        self.categories.clear();
        self.sums.clear();
        self.members.clear();
        self.open(POOL);
    }

    /// Starts a group. `category` may be a stand-in that the caller maps back once a split wins.
    pub fn open(&mut self, category: u32) -> usize {
        self.categories.push(category);
        self.sums.resize(self.categories.len() * self.width, 0.0);
        self.categories.len() - 1
    }

    fn sums(&self, group: u32) -> &[f64] {
        &self.sums[group as usize * self.width..][..self.width]
    }

    /// Adds rows that share a group.
    #[inline(always)]
    pub fn add_rows<C: Criterion>(
        &mut self,
        group: usize,
        outputs: &[C],
        samples: Samples<C::Target>,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) {
        let (sums, mut moments) = self.sums[group * self.width..].split_at_mut(MOMENTS);
        sums[ROWS] += rows.len() as f64;
        sums[WEIGHT] += match samples.weights {
            Some(weights) => rows.clone().map(|row| weights[row]).sum(),
            None => rows.len() as f64,
        };
        for (output, criterion) in outputs.iter().enumerate() {
            let moments = moments.split_off_mut(..criterion.moments()).unwrap_or_default();
            let terms = rows.clone().map(|row| {
                let (moment, amount) = criterion.moment(samples.of_output(output).target(row));
                (moment, amount * samples.weight(row))
            });
            match moments {
                // Sums in registers do not wait for each other as those in memory do.
                [only] => *only += terms.map(|(_, amount)| amount).sum::<f64>(),
                [first, second] if samples.weights.is_none() => {
                    let ones = terms.map(|(class, _)| class).sum::<usize>();
                    (*first, *second) =
                        (*first + (rows.len() - ones) as f64, *second + ones as f64);
                }
                _ => terms.for_each(|(moment, amount)| moments[moment] += amount),
            }
        }
        if !C::IS_ADDITIVE {
            self.members.extend(rows.map(|row| (row as u32, group as u32)));
        }
    }

    #[inline(always)]
    fn add_row<C: Criterion>(
        &mut self,
        group: usize,
        outputs: &[C],
        samples: Samples<C::Target>,
        row: usize,
    ) {
        let (sums, weight) = (&mut self.sums[group * self.width..], samples.weight(row));
        sums[ROWS] += 1.0;
        sums[WEIGHT] += weight;
        let mut first = MOMENTS;
        for (output, criterion) in outputs.iter().enumerate() {
            let (moment, amount) = criterion.moment(samples.of_output(output).target(row));
            sums[first + moment] += amount * weight;
            first += criterion.moments();
        }
        if !C::IS_ADDITIVE {
            self.members.push((row as u32, group as u32));
        }
    }

    /// Adds rows of one output that add to one moment, given their number and weight.
    #[inline(always)]
    pub fn add_sums(
        &mut self,
        group: usize,
        [rows, weight]: [f64; 2],
        (moment, amount): (usize, f64),
    ) {
        let sums = &mut self.sums[group * self.width..];
        sums[ROWS] += rows;
        sums[WEIGHT] += weight;
        sums[MOMENTS + moment] += amount;
    }

    /// Adds the rows of one bin, given each output's view of it.
    pub fn add_bin<'a, C: Criterion>(
        &mut self,
        group: usize,
        outputs: &[C],
        bin: impl Fn(usize) -> BinView<'a>,
    ) {
        let moments = outputs.iter().enumerate().flat_map(|(output, criterion)| {
            let bin = bin(output);
            (0..criterion.moments()).map(move |moment| criterion.binned_moment(bin, moment)[1])
        });
        let more = [bin(0).rows()[1], bin(0).weights()[1]].into_iter().chain(moments);
        more.zip(&mut self.sums[group * self.width..]).for_each(|(more, sum)| *sum += more);
    }

    /// Groups rows by their `values`. `row` tells which of `samples` each value belongs to. A value
    /// outside `0..categories` joins the pool, as does a category with fewer than `min_rows` rows.
    pub fn add_values<C: Criterion>(
        &mut self,
        outputs: &[C],
        samples: Samples<C::Target>,
        values: &[f64],
        row: impl Fn(usize) -> usize,
        [categories, min_rows]: [u32; 2],
    ) {
        let slot =
            |value: f64| if value >= 0.0 { (value as u32).min(categories) } else { categories } as usize;
        let (mut table, mut seen) = (std::mem::take(&mut self.table), Vec::new());
        table.resize(table.len().max(categories as usize + 1), 0);
        for slot in values.iter().map(|&value| slot(value)) {
            if table[slot] == 0 {
                seen.push(slot);
            }
            table[slot] += 1;
        }
        seen.sort_unstable();
        for &slot in &seen {
            let stands_alone = table[slot] >= min_rows && slot < categories as usize;
            table[slot] = if stands_alone { self.open(slot as u32) as u32 } else { 0 };
        }
        if self.categories.len() > 1 {
            for (index, &value) in values.iter().enumerate() {
                self.add_row(table[slot(value)] as usize, outputs, samples, row(index));
            }
        }
        seen.into_iter().for_each(|slot| table[slot] = 0);
        self.table = table;
    }

    /// Moves the groups that weigh less than `min_weight` into the pool.
    fn pool_light_groups(&mut self, min_weight: f64) {
        let (pool, others) = self.sums.split_at_mut(self.width);
        for sums in others.chunks_exact_mut(self.width).filter(|sums| sums[WEIGHT] < min_weight) {
            add(pool, sums, 1.0);
            sums.fill(0.0);
        }
        for (_, group) in &mut self.members {
            if self.sums[*group as usize * self.width + ROWS] == 0.0 {
                *group = 0;
            }
        }
    }

    /// The gain of the best allowed split, or minus infinity.
    pub fn best_gain<C: Criterion>(
        &mut self,
        feature: u32,
        outputs: &[C],
        samples: Samples<C::Target>,
        context: &SplitContext,
        scanner: &mut Scanner<C>,
    ) -> f64 {
        if let Some(min_weight) = context.min_category_weight(feature) {
            self.pool_light_groups(min_weight);
        }
        let (width, sums) = (self.width, &self.sums);
        let has_rows = |&group: &u32| sums[group as usize * width + ROWS] > 0.0;
        self.order.clear();
        self.order
            .extend((0..self.categories.len() as u32).filter(has_rows).map(|group| (0.0, group)));
        if self.order.len() < 2 {
            return f64::NEG_INFINITY;
        }
        for side in [&mut self.total, &mut self.left, &mut self.right] {
            side.clear();
            side.resize(width, 0.0);
        }
        sums.chunks_exact(width).for_each(|sums| add(&mut self.total, sums, 1.0));

        let splits = self.arrange(feature, outputs, context);
        self.gains.clear();
        self.gains.resize(self.order.len() - 1, f64::NEG_INFINITY);
        if C::IS_ADDITIVE {
            let whole = loss(outputs, &self.total);
            self.left.fill(0.0);
            for place in 0..splits.end {
                let group = self.order[place].1 as usize;
                add(&mut self.left, &self.sums[group * width..], 1.0);
                if splits.contains(&place) {
                    self.gains[place] = whole - self.split_loss(outputs, context);
                }
            }
        } else {
            self.scan(splits, outputs, samples, context, scanner);
        }
        self.gains.iter().fold(f64::NEG_INFINITY, |best, &gain| best.max(gain))
    }

    /// The split that [`Self::best_gain`] has just found.
    pub fn candidate(
        &self,
        feature: u32,
        gain: f64,
        context: &SplitContext,
    ) -> Option<SplitCandidate> {
        let split = self.gains.iter().position(|&other| other >= gain - context.tolerance)?;
        let (first, second) = self.order.split_at(split + 1);
        let rows = |side: &[(f64, u32)]| {
            side.iter().map(|&(_, group)| self.sums(group)[ROWS]).sum::<f64>()
        };
        // With no pool, missing values will go to the side with more rows.
        let lists_first = match self.order.iter().position(|&(_, group)| group == 0) {
            Some(pool) => pool > split,
            None => rows(first) <= rows(second),
        };
        let listed = if lists_first { first } else { second };
        let mut categories: Vec<u32> =
            listed.iter().map(|&(_, group)| self.categories[group as usize]).collect();
        categories.sort_unstable();
        Some(SplitCandidate { rule: Rule::of_categories(feature), categories, gain })
    }

    /// The loss of both sides if `left` is split off, or infinity if the limits forbid it.
    fn split_loss<C: Criterion>(&mut self, outputs: &[C], context: &SplitContext) -> f64 {
        let Self { total, left, right, .. } = self;
        right
            .iter_mut()
            .zip(total.iter().zip(&*left))
            .for_each(|(right, (total, left))| *right = total - left);
        let lightest = context.limits.min_weight.max(total[WEIGHT] * f64::EPSILON);
        let is_allowed = left[ROWS].min(right[ROWS]) >= context.limits.min_rows as f64
            && left[WEIGHT].min(right[WEIGHT]) >= context.limits.min_weight;
        right[WEIGHT] = right[WEIGHT].max(lightest);
        if is_allowed { loss(outputs, left) + loss(outputs, right) } else { f64::INFINITY }
    }

    fn scan<C: Criterion>(
        &mut self,
        splits: Range<usize>,
        outputs: &[C],
        samples: Samples<C::Target>,
        context: &SplitContext,
        scanner: &mut Scanner<C>,
    ) {
        let (mut starts, mut end) = (vec![0; self.categories.len()], 0);
        for &(_, group) in &self.order {
            starts[group as usize] = end;
            end += self.sums(group)[ROWS] as usize;
        }
        self.row_order.rows.resize(end, 0);
        for &(row, group) in &self.members {
            self.row_order.rows[starts[group as usize]] = row;
            starts[group as usize] += 1;
        }
        let gains = RowOrder::gains(
            std::slice::from_mut(&mut self.row_order),
            end,
            samples,
            outputs,
            context,
            scanner,
        );
        splits.for_each(|place| {
            self.gains[place] = gains[starts[self.order[place].1 as usize] - 1][0]
        });
    }
}

fn loss<C: Criterion>(outputs: &[C], sums: &[f64]) -> f64 {
    let mut moments = &sums[MOMENTS..];
    let loss = |criterion: &C| {
        criterion
            .side_loss(sums[WEIGHT], moments.split_off(..criterion.moments()).unwrap_or_default())
    };
    outputs.iter().map(loss).sum()
}
