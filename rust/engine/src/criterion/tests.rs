//! A bound that is too low would silently cost a tree its exactness, so brute force judges each.

use proptest::prelude::*;

use super::{Criterion, LANES, Samples};
use crate::input::Matrix;
use crate::runtime::simd::vectorized;
use crate::targets::{Impurity, Job, Targets, Training};
use crate::testing::config;

/// The bin index after the last bin's is that of missing values.
const BINS: u8 = 4;

/// For each bin and each side for missing values: the bound, the best gain, and the node's loss.
struct BoundsAndGains<'a> {
    bin_indices: &'a [u8],
}

impl Job for BoundsAndGains<'_> {
    type Output = Vec<[f64; 3]>;

    fn run<C: Criterion>(self, training: Training<C::Target>, outputs: Vec<C>) -> Self::Output {
        let Self { bin_indices } = self;
        let samples =
            Samples::new(&training.targets, bin_indices.len(), training.weights.as_deref());
        let measured = |rows: &[usize]| {
            let mut outputs = outputs.clone();
            samples.measure(&mut outputs, rows.len(), |index| rows[index]);
            outputs.remove(0)
        };
        let all: Vec<_> = (0..bin_indices.len()).collect();
        let mut node = measured(&all);
        node.renew();
        let [histogram, ..] = node.fill(samples, [(bin_indices, usize::from(BINS)); LANES]);

        let mut results = Vec::new();
        for (bin, missing_left) in (0..BINS).flat_map(|bin| [(bin, false), (bin, true)]) {
            // The bin's rows may be in any order, so any of them may go left.
            let inside: Vec<_> =
                all.iter().copied().filter(|&row| bin_indices[row] == bin).collect();
            let gains = (1..(1u32 << inside.len()).saturating_sub(1)).map(|subset| {
                let (left, right): (Vec<_>, Vec<_>) =
                    all.iter().partition(|&&row| match inside.binary_search(&row) {
                        Ok(place) => subset >> place & 1 == 1,
                        Err(_) => {
                            bin_indices[row] < bin || bin_indices[row] == BINS && missing_left
                        }
                    });
                node.loss() - measured(&left).loss() - measured(&right).loss()
            });
            if let Some(best) = gains.reduce(f64::max) {
                let view = histogram.bin(usize::from(bin), missing_left);
                results.push([vectorized!(|simd| node.bound(simd, view)), best, node.loss()]);
            }
        }
        results
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_split_inside_a_bin_beats_its_bound(
        rows in prop::collection::vec((0..=BINS, 0..60u32, 0.01..9.0), 6..20),
        classes in 2..5u32,
        is_weighted: bool,
    ) {
        let bin_indices: Vec<_> = rows.iter().map(|row| row.0).collect();
        let weights: Vec<f64> = rows.iter().map(|row| row.2).collect();
        let labels: Vec<_> = rows.iter().map(|row| f64::from(row.1 % classes)).collect();
        let numbers: Vec<_> = rows.iter().map(|row| f64::from(row.1 + 1).powi(2) / 7.0).collect();
        for (impurity, y, classes) in [
            (Impurity::Gini, &labels, &[classes][..]),
            (Impurity::Entropy, &labels, &[classes]),
            (Impurity::SquaredError, &numbers, &[]),
            (Impurity::Poisson, &numbers, &[]),
        ] {
            let (y, weights) = (Matrix::from_columns(y, y.len(), 1), is_weighted.then_some(&weights[..]));
            let targets = Targets { y, classes, weights, impurity };
            for [bound, best, loss] in targets.run(BoundsAndGains { bin_indices: &bin_indices }).unwrap() {
                prop_assert!(bound >= best - 1e-9 * loss, "{impurity:?}: {bound} < {best}");
            }
        }
    }
}
