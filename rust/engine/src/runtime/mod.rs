//! What every job needs, whatever it computes.

pub(crate) mod bands;
pub mod cancel;
pub(crate) mod math;
pub mod memory;
pub mod parallel;
pub mod progress;
pub(crate) mod quantile;
pub(crate) mod random;
pub mod simd;
