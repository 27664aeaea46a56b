//! Growing many trees from one dataset.

mod bootstrap;
mod forest;

pub use bootstrap::Bootstrap;
pub use forest::{ForestParams, fit_forest};
