//! The passes over rows behind the metrics. The formulas on their results are in Python.

mod confusion;
mod losses;
mod predictions;
mod probability;
mod quantiles;
mod ranking;
mod regression;
mod sums;
mod top_k;
mod trapezoids;

pub use confusion::{ClassCounts, Pairs, count_pairs, count_per_class};
pub use losses::Loss;
pub use predictions::Predictions;
pub use probability::{ProbabilityLoss, ProbabilitySums, sum_probability_loss};
pub use ranking::{Areas, Curve, Ranking};
pub use top_k::sum_top_k_hits;
pub use trapezoids::sum_trapezoids;
