//! What another library does to a value before its trees see it.

use std::collections::BTreeMap;

use crate::input::{Dtype, Features, Float};

/// No tree lists this category, and single precision holds it.
const NO_CATEGORY: f64 = (1u64 << 32) as f64;

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub rounding: Rounding,
    /// Whether the cells that a sparse matrix does not store are missing, and not zero.
    pub absent_is_missing: bool,
    /// The lowest value that the thresholds take for zero, if that is not zero itself. LightGBM
    /// rounds tiny numbers to zero, but not those that a sparse matrix stores.
    pub lowest_zero: Option<f64>,
    /// By feature, the lowest and the highest of the values that count as missing.
    pub missing_ranges: BTreeMap<u32, [f64; 2]>,
    /// By feature of categories, the lowest value that is one. Its fraction is dropped.
    pub lowest_codes: BTreeMap<u32, f64>,
}

/// Which input is rounded to single precision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Rounding {
    #[default]
    Never,
    IntegerArrays,
    Always,
}

impl Reading {
    /// Reads every value as it is.
    pub const PLAIN: &Self = &Self {
        rounding: Rounding::Never,
        absent_is_missing: false,
        lowest_zero: None,
        missing_ranges: BTreeMap::new(),
        lowest_codes: BTreeMap::new(),
    };

    pub fn rounds(&self, x: Features) -> bool {
        match (self.rounding, x) {
            (Rounding::IntegerArrays, Features::Matrix(x)) => x.dtype() != Dtype::F64,
            (rounding, _) => rounding == Rounding::Always,
        }
    }

    /// What to use for a value that a sparse matrix stores, if not the value itself.
    pub fn replacement_for_stored(&self, feature: u32, value: f64) -> Option<f64> {
        let is_on_edge =
            self.lowest_zero == Some(value) && !self.missing_ranges.contains_key(&feature);
        is_on_edge.then(|| value.next_down())
    }

    pub fn changes_values(&self) -> bool {
        !(self.missing_ranges.is_empty() && self.lowest_codes.is_empty())
    }

    /// Turns a feature's values into those that the trees see.
    #[inline(always)]
    pub fn apply<F: Float>(&self, feature: u32, values: &mut [F]) {
        if let Some(&[lowest, highest]) = self.missing_ranges.get(&feature) {
            for value in values.iter_mut() {
                let is_missing = (lowest..=highest).contains(&value.to_f64());
                *value = if is_missing { F::from_f64(f64::NAN) } else { *value };
            }
        }
        if let Some(&lowest) = self.lowest_codes.get(&feature) {
            for value in values {
                let code = value.to_f64();
                *value = F::from_f64(if code < lowest { NO_CATEGORY } else { code.trunc() });
            }
        }
    }
}
