//! The caller's data: borrowed arrays, frames and sparse rows, and numbering of strings and labels.

mod decimals;
mod distinct;
mod features;
mod folding;
mod labels;
mod series;
mod sparse;
mod view;
mod weights;
mod window;

pub use decimals::parse_float;
pub use distinct::{Bytes, Distinct, number_distinct};
pub use features::Features;
pub(crate) use features::Table;
pub use folding::{PADDING, folded};
pub use labels::{LabelMap, Labels};
use series::Decoded;
pub use series::{Chunk, Coding, Series};
pub use sparse::Sparse;
pub use view::{Column, Dtype, Float, Matrix, Number};
pub use weights::check_training_weights;
pub(crate) use weights::{check_weight_count, check_weights};
pub(crate) use window::{Label, Window};
