//! Dividing one feature's values into ordered bins, from a sample.
//!
//! Any map that keeps the order gives the same tree. A good one spreads the rows evenly and gives
//! frequent values a bin of their own, so that few rows ever need sorting.

use fearless_simd::{f32x8, f32x16, f64x8, i32x16, mask64x8, prelude::*, u8x16};

use super::Sorter;
use super::grid::Grid;
use crate::input::Column;
use crate::runtime::random::Seed;

/// Bin indices are bytes, and the index after the last bin means "missing".
pub const MAX_BINS: usize = 255;

/// Values binned in one vector.
pub const BATCH: usize = 16;
/// The most values binned in one call: few enough that their rows stay in cache between columns.
pub const TILE: usize = 256;

/// Bins of several values cost more to scan than they save below about this many rows.
const MIN_BIN_ROWS: f64 = 32.0;

/// Edges compared at once in the second step of a search.
const GROUP: usize = 8;

/// What the bins of a feature hold.
#[derive(Clone, Debug)]
pub struct Bins {
    len: usize,
    only_values: Vec<f64>,
}

impl Bins {
    /// Takes each bin's only value, or NaN if it may hold several.
    pub fn new(mut only_values: Vec<f64>) -> Self {
        let len = only_values.len();
        only_values.resize((len + 1).next_multiple_of(4), 0.0);
        Self { len, only_values }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn missing_bin_index(&self) -> u16 {
        self.len as u16
    }

    /// Each bin's only value, or NaN if it may hold several. Zeros pad these to whole vectors.
    pub fn only_values(&self) -> &[f64] {
        &self.only_values
    }

    pub fn only_value(&self, bin: usize) -> Option<f64> {
        Some(self.only_values[bin]).filter(|value| !value.is_nan())
    }

    /// Whether `bin` may hold several values. The missing bin counts as holding one value.
    pub fn is_mixed(&self, bin: usize) -> bool {
        self.only_values[bin].is_nan()
    }
}

/// For each bin, whether it has received a value other than the one expected.
pub type MixedBins = [bool; 256];

/// Turns one feature's values into bin indices.
pub struct BinMapper {
    rule: Rule,
    bins: usize,
    /// The value that the sample suggests each bin will hold alone, or NaN.
    expected: [f64; 256],
}

enum Rule {
    /// Bin `i` ends at the whole number `below + i`. The first and last also take values beyond.
    Whole { below: f64 },
    /// A value's bin index is that of the cell that its [`key`] falls in.
    Look { centre: f64, grid: Grid },
    /// A value's bin index is the number of edges below its [`key`].
    Search { centre: f64, edges: Vec<[f32; GROUP]>, expects_values: bool },
}

/// Searching in single precision doubles the lanes. Rounding keeps the order, and centring keeps
/// values with a large offset apart.
fn key(value: f64, centre: f64) -> f32 {
    (value - centre) as f32
}

/// One row from each of many equal stretches, at a random place so that periodic data cannot bias
/// the sample.
pub fn sample_rows(rows: usize) -> impl Iterator<Item = usize> {
    let stretch = (rows / (rows / 16).clamp(512, 4096)).max(1);
    (0..rows / stretch)
        .map(move |index| index * stretch + Seed(0).branch(index as u64).0 as usize % stretch)
}

impl BinMapper {
    /// A bin mapper for `rows` rows of `column`, from the `sampled` ones. `max_bins` is from 4 to
    /// [`MAX_BINS`].
    pub fn new(column: Column, sampled: &[usize], rows: usize, max_bins: usize) -> Self {
        let mut values = vec![0.0; sampled.len()];
        column.gather(sampled.iter().copied(), &mut values);
        let mut sorter = Sorter::default();
        let sorted = sorter.sort(&values).iter().map(|item| values[item.index as usize]);
        let sample: &[f64] = &sorted.filter(|value| !value.is_nan()).collect::<Vec<_>>();
        let stretch = rows / sampled.len();
        let (rule, values) = whole_bins(sample, max_bins)
            .unwrap_or_else(|| quantile_bins(sample, stretch, max_bins));
        Self::with_rule(rule, &values)
    }

    /// A bin for each category, however rare.
    pub fn for_categories(categories: usize) -> Self {
        let (rule, values) = bins_from(0.0, categories);
        Self::with_rule(rule, &values)
    }

    fn with_rule(rule: Rule, values: &[f64]) -> Self {
        let mut expected = [0.0; 256];
        expected[..values.len()].copy_from_slice(values);
        Self { rule, bins: values.len(), expected }
    }

    /// The bins, once every value has been through [`Self::encode`].
    pub fn bins(&self, is_mixed: impl Fn(usize) -> bool) -> Bins {
        let only_value = |bin| if is_mixed(bin) { f64::NAN } else { self.expected[bin] };
        Bins::new((0..self.bins).map(only_value).collect())
    }

    /// Bins whole batches of values.
    #[inline(always)]
    pub fn encode<S: Simd>(
        &self,
        simd: S,
        values: &[[f64; BATCH]],
        bin_indices: &mut [[u8; BATCH]],
        mixed_bins: &mut MixedBins,
    ) {
        let may_mix = match &self.rule {
            Rule::Whole { below } => self.round(simd, values, *below, bin_indices),
            Rule::Look { centre, grid } => {
                look_up(simd, values, *centre, grid, bin_indices);
                false
            }
            Rule::Search { centre, edges, expects_values } => {
                self.search(simd, values, *centre, edges, bin_indices);
                *expects_values
            }
        };
        if may_mix {
            for (&value, &bin_index) in values.as_flattened().iter().zip(bin_indices.as_flattened())
            {
                // False where either is NaN, so this branch is almost never taken.
                if (value - self.expected[usize::from(bin_index)]).abs() > 0.0 {
                    mixed_bins[usize::from(bin_index)] = true;
                }
            }
        }
    }

    /// Bins values by rounding them up. Returns whether any was not whole.
    #[inline(always)]
    fn round<S: Simd>(
        &self,
        simd: S,
        values: &[[f64; BATCH]],
        below: f64,
        bin_indices: &mut [[u8; BATCH]],
    ) -> bool {
        let mut fractional = mask64x8::splat(simd, false);
        for (values, bin_indices) in values.iter().zip(bin_indices) {
            let [low, high] = halves(simd, values);
            fractional |= low.ceil().simd_gt(low) | high.ceil().simd_gt(high);
            let keys: f32x16<S> = (low.ceil() - below).narrow(high.ceil() - below);
            let bins: i32x16<S> = keys.max(0.0).min(self.bins as f32 - 1.0).to_int();
            self.with_missing(keys, bins).store_array(bin_indices);
        }
        fractional.any_true()
    }

    /// Finds the group of edges for a batch of values at once, then each one's place in its group.
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        values: &[[f64; BATCH]],
        centre: f64,
        edges: &[[f32; GROUP]],
        bin_indices: &mut [[u8; BATCH]],
    ) {
        let mut all_keys = [[0.0; BATCH]; TILE / BATCH];
        for ((values, bin_indices), all_keys) in
            values.iter().zip(bin_indices.iter_mut()).zip(&mut all_keys)
        {
            let keys = keys(simd, values, centre);
            let mut groups = i32x16::splat(simd, 0);
            for group in &edges[..edges.len() - 1] {
                groups -= keys.simd_gt(group[GROUP - 1]).to_vector();
            }
            keys.store_array(all_keys);
            // NaN passes no edge, so its bin index is final here.
            self.with_missing(keys, groups * GROUP as i32).store_array(bin_indices);
        }
        for (bin_indices, keys) in bin_indices.iter_mut().zip(&all_keys) {
            for (bin_index, &key) in bin_indices.iter_mut().zip(keys) {
                let passed = f32x8::load_array_ref(simd, &edges[usize::from(*bin_index) / GROUP])
                    .simd_lt(key);
                *bin_index += passed.to_bitmask().count_ones() as u8;
            }
        }
    }

    #[inline(always)]
    fn with_missing<S: Simd>(&self, keys: f32x16<S>, bins: i32x16<S>) -> u8x16<S> {
        let bin_indices = keys.is_nan().select(i32x16::splat(keys.simd, self.bins as i32), bins);
        let (low, high) = bin_indices.cast_unsigned().split();
        let (low, high) = low.relaxed_narrow(high).split();
        low.relaxed_narrow(high)
    }
}

#[inline(always)]
fn look_up<S: Simd>(
    simd: S,
    values: &[[f64; BATCH]],
    centre: f64,
    grid: &Grid,
    bin_indices: &mut [[u8; BATCH]],
) {
    let mut all_cells = [[0; BATCH]; TILE / BATCH];
    for (values, cells) in values.iter().zip(&mut all_cells) {
        *cells = grid.cells(keys(simd, values, centre));
    }
    for (bin_indices, cells) in bin_indices.iter_mut().zip(&all_cells) {
        bin_indices
            .iter_mut()
            .zip(cells)
            .for_each(|(bin_index, &cell)| *bin_index = grid.bin_index(cell));
    }
}

/// Each value's [`key`].
#[inline(always)]
fn keys<S: Simd>(simd: S, values: &[f64; BATCH], centre: f64) -> f32x16<S> {
    let [low, high] = halves(simd, values);
    (low - centre).narrow(high - centre)
}

#[inline(always)]
fn halves<S: Simd>(simd: S, values: &[f64; BATCH]) -> [f64x8<S>; 2] {
    [f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..])]
}

/// A bin for each whole number in the sample's range, if few would be empty and nearly all fit.
fn whole_bins(sample: &[f64], max_bins: usize) -> Option<(Rule, Vec<f64>)> {
    let (&lowest, &highest) = (sample.first()?, sample.last()?);
    let distinct = sample.chunk_by(|a, b| a == b).count();
    let span = highest - lowest + 1.0;
    let suits = span <= (4 * distinct).min(max_bins + max_bins / 32) as f64
        && lowest.abs() < 1e15
        && sample.iter().all(|&value| value == (value as i64) as f64);
    suits.then(|| bins_from(lowest, (span as usize).min(max_bins - 2)))
}

fn bins_from(lowest: f64, count: usize) -> (Rule, Vec<f64>) {
    let whole = (0..count).map(|step| lowest + step as f64);
    let values = [f64::NAN].into_iter().chain(whole).chain([f64::NAN]).collect();
    (Rule::Whole { below: lowest - 1.0 }, values)
}

/// Bins of about equal size, from a sorted sample of one row in every `stretch`. A frequent value
/// gets an edge on both sides, so that a value missed by the sample cannot join it.
fn quantile_bins(sample: &[f64], stretch: usize, max_bins: usize) -> (Rule, Vec<f64>) {
    let centre =
        sample.get(sample.len() / 2).copied().filter(|median| median.is_finite()).unwrap_or(0.0);
    let runs: Vec<&[f64]> = sample.chunk_by(|&a, &b| key(a, centre) == key(b, centre)).collect();
    let is_heavy = |run: &[f64]| run.len() * (max_bins / 4) > sample.len();
    let light = || runs.iter().filter(|run| !is_heavy(run));
    let light_edges = max_bins - 1 - 2 * (runs.len() - light().count());
    let light_rows: usize = light().map(|run| run.len()).sum();
    // If few values appear only once in the sample, it is likely to have missed few.
    let has_every_value = light().count() <= light_edges
        && light().filter(|run| run.len() == 1).count() * 4 <= light_rows;
    let rows_per_bin = match has_every_value {
        true => 1.0,
        false => {
            (light_rows as f64 / light_edges as f64).max(MIN_BIN_ROWS / stretch as f64).max(1.0)
        }
    };

    let (mut edges, mut values) = (Vec::new(), Vec::new());
    let (mut rows, mut is_empty) = (0.0, true);
    for &run in &runs {
        let edge = key(run[0], centre);
        if is_heavy(run) {
            edges.extend([edge.next_down(), edge]);
            values.extend([f64::NAN, run[0]]);
            is_empty = true;
            continue;
        }
        rows += run.len() as f64;
        let is_full = rows >= rows_per_bin;
        if is_full {
            edges.push(edge);
            values.push(if is_empty { run[0] } else { f64::NAN });
            rows %= rows_per_bin;
        }
        is_empty = is_full;
    }
    values.push(f64::NAN);
    let expects_values = values.iter().any(|value| !value.is_nan());
    if let Some(grid) = (!expects_values).then(|| Grid::new(&edges)).flatten() {
        return (Rule::Look { centre, grid }, values);
    }
    edges.resize((values.len() + 1).next_multiple_of(GROUP), f32::INFINITY);
    (Rule::Search { centre, edges: edges.as_chunks().0.to_vec(), expects_values }, values)
}
