//! Checking `sample_weight`.

use crate::error::require;
use crate::{Error, Result};

/// Checks that there is one weight for each row, if there are weights.
pub(crate) fn check_weight_count(weights: Option<&[f64]>, rows: usize) -> Result<()> {
    let count = weights.map_or(rows, <[f64]>::len);
    require!(count == rows, "y has {rows} rows but sample_weight has {count}");
    Ok(())
}

/// Checks that weights are finite and not negative. Messages number the rows from `first_row`.
pub(crate) fn check_weights(weights: &[f64], first_row: usize) -> Result<()> {
    match (first_row..).zip(weights).find(|(_, weight)| !(0.0..f64::INFINITY).contains(*weight)) {
        Some((row, weight)) => Err(Error::Input(format!(
            "sample_weight must be finite and not negative, but is {weight} in row {row}"
        ))),
        None => Ok(()),
    }
}

/// Checks that a model can be fitted with these weights.
pub fn check_training_weights(weights: &[f64]) -> Result<()> {
    check_weights(weights, 0)?;
    require!(
        weights.iter().any(|&weight| weight > 0.0),
        "sample_weight is zero in every row: at least one weight must be non-zero"
    );
    Ok(())
}
