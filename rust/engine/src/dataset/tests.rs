use proptest::prelude::*;

use super::*;
use crate::input::Matrix;
use crate::testing::{awkward_values, check_bin_indices, config};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn bin_indices_keep_order_and_know_their_single_values(
        values in awkward_values(1..3000),
        max_bins in 4..=255usize,
        step in 1..4usize,
        is_shared in any::<bool>(),
    ) {
        let x = Features::Matrix(Matrix::from_columns(&values, values.len(), 1));
        let binning = Binning { max_bins, categories: &|_| None };
        let dataset = if is_shared { Dataset::new(x).with_bins(binning) } else { Dataset::new(x) };
        let ids: Vec<u32> = (0..values.len() as u32).step_by(step).collect();
        let BinnedValues { bins, mut bin_indices } = dataset.binned_rows(&ids, binning).unwrap();
        prop_assert!(bins[0].len() <= max_bins);
        let values: Vec<f64> = values.iter().copied().step_by(step).collect();
        check_bin_indices(&values, &NodeBinIndices::Bytes(&mut bin_indices), &bins[0])?;
    }
}
