//! Bin edges that are also a model's thresholds, as boosting needs.

use super::Sorter;
use super::breakpoints::find_breakpoints;

/// The threshold between the finite values and infinity, as in scikit-learn.
const ALMOST_INFINITE: f64 = 1e300;

/// A value's bin is the number of edges below it. Missing values take the index after the last bin.
#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
pub struct Edges {
    len: usize,
    /// A complete search tree from place 1, padded with infinity. The children of place `n` are at
    /// `2n` and `2n + 1`.
    tree: Vec<f64>,
    /// The bins that end at the strongest major breakpoints, in ascending order.
    breakpoint_bins: Vec<u8>,
}

/// A distinct value, and how many rows have it.
pub type Run = (f64, usize);

/// The distinct values in rising order, without NaN.
pub fn runs_of(values: &[f64]) -> Vec<Run> {
    let mut sorter = Sorter::default();
    let runs = sorter.sort(values).chunk_by(|a, b| a.rank == b.rank);
    let runs = runs.map(|run| (values[run[0].index as usize], run.len()));
    runs.filter(|(value, _)| !value.is_nan()).collect()
}

/// Midway between two values, or at the lower if no number lies between.
#[inline]
pub fn threshold_between(below: f64, above: f64) -> f64 {
    let middle = below / 2.0 + above / 2.0;
    if below <= middle && middle < above { middle } else { below }
}

impl Edges {
    /// The maximum length of [`Self::breakpoint_bins`].
    pub const MAX_BREAKPOINTS: usize = 8;

    /// Each value gets a bin of its own if there are enough. Otherwise frequent values do, and the
    /// others share the remaining bins evenly. Breakpoints get up to a third of those bins'
    /// edges, the major ones only if there are more.
    pub fn new(runs: &[Run], max_bins: usize) -> Self {
        let rows: usize = runs.iter().map(|&(_, count)| count).sum();
        let is_frequent = |count: usize| runs.len() <= max_bins || count * max_bins >= rows;
        let others = runs.iter().map(|&(_, count)| count).filter(|&count| !is_frequent(count));
        let frequent = runs.len() - others.clone().count();
        let breakpoints = find_breakpoints(runs, max_bins);
        let mut reserved: Vec<_> =
            breakpoints.iter().filter(|each| !is_frequent(runs[each.index].1)).collect();
        let budget = (max_bins - frequent) / 3;
        if reserved.len() > budget {
            reserved.retain(|breakpoint| breakpoint.is_major);
        }
        let mut reserved: Vec<_> = reserved.iter().take(budget).map(|each| each.index).collect();
        reserved.sort_unstable();
        let major = breakpoints.iter().filter(|breakpoint| breakpoint.is_major);
        let major: Vec<_> =
            major.map(|breakpoint| breakpoint.index).take(Self::MAX_BREAKPOINTS).collect();
        let mut bins_left = max_bins - frequent - reserved.len();
        let (mut reserved, mut breakpoint_bins) = (reserved.into_iter().peekable(), Vec::new());
        let (mut rows_left, mut rows_in_bin, mut edges) = (others.sum::<usize>(), 0, Vec::new());
        for (index, &[(value, count), (next, next_count)]) in runs.array_windows().enumerate() {
            if reserved.next_if_eq(&index).is_some() {
                rows_in_bin += count;
            } else if !is_frequent(count) {
                rows_in_bin += count;
                let ends_bin = match is_frequent(next_count) {
                    // While bins are scarce, a few rows before a frequent value join its bin.
                    true => bins_left > 2 * frequent || 2 * rows_in_bin * bins_left >= rows_left,
                    false => (2 * rows_in_bin + next_count) * bins_left > 2 * rows_left,
                };
                if bins_left == 1 || !ends_bin {
                    continue;
                }
                bins_left -= 1;
            }
            rows_left -= std::mem::take(&mut rows_in_bin);
            if major.contains(&index) {
                breakpoint_bins.push(edges.len() as u8);
            }
            edges.push(match next {
                f64::INFINITY => value.max(ALMOST_INFINITE),
                _ => threshold_between(value, next),
            });
        }
        let len = edges.len();
        edges.resize((len + 1).next_power_of_two(), f64::INFINITY);
        let mut tree = vec![f64::INFINITY; edges.len()];
        for (bin, &edge) in edges[..len].iter().enumerate() {
            tree[place_of(bin, edges.len())] = edge;
        }
        Self { len, tree, breakpoint_bins }
    }

    pub fn breakpoint_bins(&self) -> &[u8] {
        &self.breakpoint_bins
    }

    pub fn bins(&self) -> usize {
        self.len + 1
    }

    /// The highest value in a bin. The last bin's is infinity.
    pub fn threshold(&self, bin: usize) -> f64 {
        self.tree[place_of(bin, self.tree.len())]
    }

    pub fn bin(&self, value: f64) -> u8 {
        self.search([value])[0]
    }

    pub fn encode(&self, values: &[f64], bin_indices: &mut Vec<u8>) {
        let (batches, rest) = values.as_chunks::<8>();
        batches.iter().for_each(|&batch| bin_indices.extend(self.search(batch)));
        bin_indices.extend(rest.iter().map(|&value| self.bin(value)));
    }

    /// Searching for several values at once hides the wait for each step's load.
    #[inline(always)]
    fn search<const N: usize>(&self, values: [f64; N]) -> [u8; N] {
        let (tree, mut places) = (&self.tree[..], [1; N]);
        // Every place is in the tree anyway. The mask lets the compiler see that.
        let mask = tree.len().checked_sub(1).expect("a tree has a place");
        for _ in 0..tree.len().ilog2() {
            for (place, value) in places.iter_mut().zip(values) {
                *place = 2 * *place + usize::from(value > tree[*place & mask]);
            }
        }
        std::array::from_fn(
            |at| if values[at].is_nan() { self.bins() } else { places[at] & mask } as u8,
        )
    }
}

/// Where the edge above a bin is, in a tree of `len` places. Place 0 is for the last bin.
fn place_of(bin: usize, len: usize) -> usize {
    let rank = bin + 1;
    if rank == len { 0 } else { (len + rank) >> (rank.trailing_zeros() + 1) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{awkward_values, config};

    #[test]
    fn rare_values_among_frequent_ones_leave_bins_for_the_rest() {
        let prices = (0..400).map(|step| (f64::from(step) / 2.0, [250, 12][step as usize % 2]));
        let tail = (200..5200).map(|price| (f64::from(price), 1));
        let edges = Edges::new(&prices.chain(tail).collect::<Vec<_>>(), 255);
        assert!(edges.bin(5199.0) - edges.bin(200.0) >= 50);
    }

    #[test]
    fn frequent_values_and_wide_gaps_get_edges() {
        let ordinary = || (0..4100).map(|step| (f64::from(step) / 41.0, 1));
        for code in [(100.0, 900), (9999.0, 900), (9999.0, 1), (f64::INFINITY, 3)] {
            let edges = Edges::new(&ordinary().chain([code]).collect::<Vec<_>>(), 255);
            assert_eq!(edges.bin(99.98) + 1, edges.bin(code.0), "{code:?}");
            assert_eq!(edges.breakpoint_bins(), [edges.bin(99.98)]);
        }
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn bins_agree_with_thresholds(values in awkward_values(1..900), max_bins in 2..=255usize) {
            let runs = runs_of(&values);
            let (edges, mut bins) = (Edges::new(&runs, max_bins), Vec::new());
            prop_assert!(edges.bins() <= max_bins);
            prop_assert!(runs.len() > max_bins || edges.bins() == runs.len().max(1));
            edges.encode(&values, &mut bins);
            for (value, bin) in values.into_iter().zip(bins) {
                let first = (0..edges.bins()).find(|&bin| value <= edges.threshold(bin));
                prop_assert_eq!(usize::from(bin), first.unwrap_or(edges.bins()));
            }
        }
    }
}
