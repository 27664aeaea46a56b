//! Information measures and link functions. They share the trees' impurity code.

mod distributions;
mod groups;
mod links;
mod rows;
mod softmax;

pub use distributions::Measure;
pub use groups::group_impurities;
pub use links::Link;
pub use softmax::softmax;
