//! Exact decision trees and classification counts, free of Python types.
//!
//! Each module uses only those declared above it. `docs/architecture.md` explains the algorithms.

mod error;

pub mod runtime;

pub mod input;

pub mod dataset;

pub mod model;

mod criterion;

pub mod targets;

pub mod information;

mod split;

pub mod grow;

pub mod predict;

pub mod boost;
pub mod cross_validation;
pub mod ensemble;
pub mod similarity;

pub mod metrics;

#[cfg(test)]
mod testing;

pub use error::{Error, Result, catch_stop};
