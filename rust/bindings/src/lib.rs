//! `mlcore._core`: arrays in and out, the GIL, and errors. The algorithms are in the engine.

mod arrays;
mod arrow;
mod booster;
mod boosting;
mod ensemble;
mod features;
mod fit;
mod forest;
mod information;
mod job;
mod labels;
mod metrics;
mod nodes;
mod remote;
mod similarity;
mod spellings;
mod string_dtype;
mod targets;

use job::{LONG, python_error, require_room, run, run_here, run_with_progress};
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: engine::runtime::memory::Allocator = engine::runtime::memory::Allocator;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrow::ArrowColumn;
    #[pymodule_export]
    use crate::booster::Booster;
    #[pymodule_export]
    use crate::ensemble::Ensemble;
    #[pymodule_export]
    use crate::features::{decode, find_empty_columns};
    #[pymodule_export]
    use crate::fit::{cross_validate, fit};
    #[pymodule_export]
    use crate::forest::{bootstrap_rows, fit_forest, in_bag};
    #[pymodule_export]
    use crate::information::{group_impurities, link, measure, softmax};
    #[pymodule_export]
    use crate::labels::{distinct_labels, number_items, number_objects, number_rows};
    #[pymodule_export]
    use crate::metrics::{
        count_pairs, count_per_class, error_quantiles, ranking_areas, ranking_curve,
        segment_ranking_areas, sum_loss, sum_moments, sum_probability_loss, sum_top_k_hits,
        sum_trapezoids,
    };
    #[pymodule_export]
    use crate::nodes::Nodes;
    #[pymodule_export]
    use crate::remote::{Block, sampled_rows, serve, set_up};
    #[pymodule_export]
    use crate::similarity::{NeighborIndex, compute_log_frequencies, count_transitions, hash_rows};
    #[pymodule_export]
    use crate::spellings::folded;
    #[pymodule_export]
    use crate::string_dtype::number_strings;
    #[pymodule_export]
    use crate::targets::check_weights;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // The reserve is taken now, while there is memory to spare.
        crate::run_here(|| Ok(()))?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("PADDING", engine::input::PADDING)?;
        module.add("SIMD_LEVEL", engine::runtime::simd::level_name().map_err(crate::python_error)?)
    }
}
