//! Shared pieces of the property tests.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::dataset::{Bins, NodeBinIndices};

/// Seeded and quick.
pub fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        max_shrink_time: 5000,
        ..ProptestConfig::default()
    }
}

/// Columns of one ordinary kind, with few or many values from the edges of floating point.
pub fn awkward_values(len: Range<usize>) -> impl Strategy<Value = Vec<f64>> {
    let odd =
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, 5e-324, -0.0, 0.5, 1e-30];
    (0..5usize, prop::sample::select(vec![0, 1, 300])).prop_flat_map(move |(kind, odd_share)| {
        let ordinary = (0.0..1.0f64).prop_map(move |unit| {
            [
                unit,
                (unit * 5.0).floor(),
                (unit * 260.0).floor(),
                (unit * 90.0).exp(),
                1.7e9 + (unit - 0.7).max(0.0),
            ][kind]
        });
        let value = (0..1000, ordinary, prop::sample::select(odd.to_vec()))
            .prop_map(move |(draw, ordinary, odd)| if draw < odd_share { odd } else { ordinary });
        prop::collection::vec(value, len.clone())
    })
}

/// Checks that bin indices keep the order of `values`, and that `bins` know their single values.
pub fn check_bin_indices(
    values: &[f64],
    bin_indices: &NodeBinIndices,
    bins: &Bins,
) -> Result<(), TestCaseError> {
    let (missing, mut present): (Vec<_>, Vec<_>) = values
        .iter()
        .copied()
        .zip((0..values.len()).map(|row| bin_indices.get(row)))
        .partition(|(value, _)| value.is_nan());
    prop_assert!(missing.iter().all(|&(_, bin_index)| bin_index == bins.len()));
    present.sort_by(|a, b| a.0.total_cmp(&b.0));
    for pair in present.windows(2) {
        let [(value, bin_index), (next_value, next_bin_index)] = [pair[0], pair[1]];
        prop_assert!(
            bin_index == next_bin_index || (bin_index < next_bin_index && value < next_value)
        );
    }
    for (value, bin_index) in present {
        prop_assert!(bins.only_value(bin_index).is_none_or(|only| only == value));
    }
    Ok(())
}
