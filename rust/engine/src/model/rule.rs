//! The test at an inner node.

/// A row goes left if its value is at most the threshold, or is one of the categories that the node
/// lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub feature: u32,
    pub threshold: f64,
    pub missing_left: bool,
    /// Whether any training row at the node lacked this feature. Only exports care.
    pub met_missing: bool,
}

impl Rule {
    pub fn at(feature: u32, threshold: f64, missing_left: bool) -> Self {
        Self { feature, threshold, missing_left, met_missing: false }
    }

    /// For a node that lists categories. No other value goes left.
    pub fn of_categories(feature: u32) -> Self {
        Self::at(feature, f64::NEG_INFINITY, false)
    }
}
