//! Ranking one feature's values: whole numbers that keep their order and tell them all apart.

use super::{MISSING_RANK, Sorter};
use crate::input::Column;
use crate::runtime::{cancel, memory, parallel};

#[derive(Clone, Copy, PartialEq)]
pub enum Spacing {
    /// A rank is the number of smaller distinct values, which suits counting and sorting.
    Dense,
    /// Ranks may have gaps, and any number's rank is quick to find. That suits random thresholds,
    /// and mostly needs no sorting. A fraction then takes a whole word, if it `may_widen`.
    Computable { may_widen: bool },
}

pub struct RankedFeature {
    /// Which word of a row holds the rank, and where in it.
    pub word: usize,
    pub shift: u32,
    pub mask: u32,
    /// The rank of missing values, which is above all others. No row need have it.
    pub missing: u32,
    values: Values,
    /// Only a list of values that is searched for random thresholds has one.
    guide: Guide,
}

/// What ranks stand for.
enum Values {
    /// The distinct values, in rising order.
    Single(Vec<f32>),
    Double(Vec<f64>),
    /// The whole numbers from this one.
    Whole(i32),
    /// Every float32, by [`rank_of_single`].
    AnySingle,
}

/// Narrows the search for a number among the distinct values, by cells of equal width.
#[derive(Default)]
struct Guide {
    start: f64,
    scale: f64,
    /// How many values lie before each cell, and then in all.
    before: Vec<u32>,
}

impl Guide {
    fn new(distinct: &[f64]) -> Self {
        // The outer cells take the extreme values, which would otherwise stretch all the others.
        let (cells, tail) = (distinct.len() / 2 + 1, distinct.len() / 128);
        let value = |rank: usize| distinct.get(rank).copied().unwrap_or(0.0);
        let (start, end) = (value(tail), value(distinct.len().saturating_sub(1 + tail)));
        let scale =
            Some(cells as f64 / (end - start)).filter(|scale| scale.is_finite()).unwrap_or(0.0);
        let mut guide = Self { start, scale, before: memory::zeros(cells + 1) };
        for &value in distinct {
            let cell = guide.cell(value);
            guide.before[cell + 1] += 1;
        }
        (1..=cells).for_each(|cell| guide.before[cell] += guide.before[cell - 1]);
        guide
    }

    /// Never falls as the value rises.
    #[inline(always)]
    fn cell(&self, value: f64) -> usize {
        (((value - self.start) * self.scale) as u32 as usize).min(self.before.len() - 2)
    }

    /// How many of the distinct `values` are at most `threshold`.
    #[inline(always)]
    fn count_at_most<T: Copy + Into<f64>>(&self, values: &[T], threshold: f64) -> u32 {
        let cell = self.cell(threshold);
        let (first, end) = (self.before[cell], self.before[cell + 1]);
        let in_cell = &values[first as usize..end as usize];
        first + in_cell.partition_point(|&value| value.into() <= threshold) as u32
    }
}

impl RankedFeature {
    #[inline(always)]
    pub fn value(&self, rank: u32) -> f64 {
        match &self.values {
            _ if rank >= self.missing => f64::NAN,
            Values::Single(values) => values[rank as usize].into(),
            Values::Double(values) => values[rank as usize],
            Values::Whole(lowest) => f64::from(*lowest) + f64::from(rank),
            Values::AnySingle => {
                f32::from_bits(rank ^ !(rank.cast_signed() >> 31).cast_unsigned() ^ (rank & SIGN))
                    .into()
            }
        }
    }

    /// Whether ranks are places in a list of the values, and not computed from them.
    #[inline(always)]
    pub fn is_listed(&self) -> bool {
        matches!(self.values, Values::Single(_) | Values::Double(_))
    }

    /// The highest rank whose value is at most `threshold`, which some row's must be. Ranks must
    /// be [`Spacing::Computable`].
    #[inline(always)]
    pub fn rank_at_most(&self, threshold: f64) -> u32 {
        match &self.values {
            Values::Whole(first) => {
                // Subtracting first could round the threshold up to a whole number.
                let below = threshold.floor() - f64::from(*first);
                (below as u32).min(self.missing - 1)
            }
            Values::AnySingle => {
                let nearest = threshold as f32;
                let below =
                    if f64::from(nearest) > threshold { nearest.next_down() } else { nearest };
                rank_of_single(below)
            }
            Values::Single(values) => self.guide.count_at_most(values, threshold) - 1,
            Values::Double(values) => self.guide.count_at_most(values, threshold) - 1,
        }
    }
}

const SIGN: u32 = 1 << 31;

/// The bits of a float, changed so that they rise as it does. Both zeros have one rank.
#[inline(always)]
pub fn rank_of_single(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | SIGN)
}

/// Keeps its buffers from one feature to the next.
#[derive(Default)]
pub struct Ranker {
    values: Vec<f64>,
    sorter: Sorter,
}

impl Ranker {
    /// Each row's rank, and the feature, which has no word yet.
    pub fn rank(&mut self, column: Column, spacing: Spacing) -> (Vec<u32>, RankedFeature) {
        parallel::require_room_on_each_thread(48 * column.len());
        cancel::between_passes(column.len());
        self.values.resize(column.len(), 0.0);
        column.read(0..column.len(), &mut self.values);
        let mut ranks = memory::zeros(column.len());
        let is_single =
            self.values.iter().all(|&value| f64::from(value as f32) == value || value.is_nan());
        let mut guide = Guide::default();
        let mut listed = |distinct: Vec<f64>| {
            if spacing != Spacing::Dense {
                guide = Guide::new(&distinct);
            }
            listed(distinct, is_single)
        };
        let (values, missing) = match (whole_range(&self.values), spacing) {
            (Some((lowest, span)), Spacing::Computable { .. }) => {
                self.write_offsets(lowest, span, &mut ranks);
                (Values::Whole(lowest), span)
            }
            (Some((lowest, span)), _) if span as usize <= 2 * ranks.len() => {
                self.write_offsets(lowest, span, &mut ranks);
                listed(close_gaps(lowest, span, &mut ranks))
            }
            (_, Spacing::Computable { may_widen: true }) if is_single => {
                let missing = rank_of_single(f32::INFINITY) + 1;
                for (rank, &value) in ranks.iter_mut().zip(&self.values) {
                    *rank = if value.is_nan() { missing } else { rank_of_single(value as f32) };
                }
                (Values::AnySingle, missing)
            }
            _ => listed(self.rank_by_sorting(&mut ranks)),
        };
        let mask =
            u32::MAX.unbounded_shr(ranks.iter().fold(0, |bits, rank| bits | rank).leading_zeros());
        (ranks, RankedFeature { word: 0, shift: 0, mask, missing, values, guide })
    }

    fn write_offsets(&self, lowest: i32, span: u32, ranks: &mut [u32]) {
        for (rank, &value) in ranks.iter_mut().zip(&self.values) {
            *rank = if value.is_nan() { span } else { (value as i32).abs_diff(lowest) };
        }
    }

    /// Returns the distinct values.
    fn rank_by_sorting(&mut self, ranks: &mut [u32]) -> Vec<f64> {
        let sorted = self.sorter.sort(&self.values);
        let (mut previous, mut highest) = (sorted[0].rank, 0);
        for item in sorted {
            highest += u32::from(std::mem::replace(&mut previous, item.rank) != item.rank);
            ranks[item.index as usize] = highest;
        }
        let mut distinct = memory::zeros(highest as usize + 1);
        ranks.iter().zip(&self.values).for_each(|(&rank, &value)| distinct[rank as usize] = value);
        distinct.truncate(distinct.len() - usize::from(previous == MISSING_RANK));
        distinct
    }
}

/// The lowest value, and how many whole numbers span them all. `None` unless all are whole.
fn whole_range(values: &[f64]) -> Option<(i32, u32)> {
    let (mut lowest, mut highest) = (i32::MAX, i32::MIN);
    for &value in values.iter().filter(|value| !value.is_nan()) {
        let whole = Some(value as i32).filter(|&whole| f64::from(whole) == value)?;
        (lowest, highest) = (lowest.min(whole), highest.max(whole));
    }
    Some((lowest, highest.checked_sub(lowest)?.checked_add(1)?.try_into().ok()?))
}

/// Turns offsets from `lowest` into dense ranks, and returns the distinct values.
fn close_gaps(lowest: i32, span: u32, ranks: &mut [u32]) -> Vec<f64> {
    let (mut table, mut distinct) = (vec![0; span as usize + 1], Vec::new());
    ranks.iter().for_each(|&offset| table[offset as usize] = 1);
    for (offset, entry) in (0..).zip(&mut table) {
        if std::mem::replace(entry, distinct.len() as u32) == 1 && offset < span {
            distinct.push(f64::from(lowest) + f64::from(offset));
        }
    }
    ranks.iter_mut().for_each(|rank| *rank = table[*rank as usize]);
    distinct
}

/// Distinct values in the least memory, and the rank of missing values.
fn listed(distinct: Vec<f64>, is_single: bool) -> (Values, u32) {
    let missing = distinct.len() as u32;
    if !is_single {
        return (Values::Double(distinct), missing);
    }
    let mut singles = memory::zeros(distinct.len());
    singles.iter_mut().zip(distinct).for_each(|(single, value)| *single = value as f32);
    (Values::Single(singles), missing)
}
