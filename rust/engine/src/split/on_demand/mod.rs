//! Nodes that keep nothing in order, and gather each feature as they search it.
//!
//! They serve where bins and inherited row orders do not pay or do not apply: few features drawn
//! among many, random thresholds, sparse input, and large nodes whose loss has no histograms.

mod search;
mod splits;
mod store;

use std::sync::Arc;

pub use search::OnDemandSearcher;
use store::Store;

use super::{Rows, RowsMut, SortedNode};
use crate::criterion::Samples;
use crate::dataset::Dataset;
use crate::input::{Features, Sparse, Table};

#[derive(Clone)]
pub enum Source<'a> {
    Dense(&'a Table<'a>),
    /// With the columns of this node or of an ancestor, once they have been built.
    Sparse(&'a Sparse<'a>, Option<Arc<Store>>),
}

impl<'a> Source<'a> {
    pub fn of(dataset: &'a Dataset) -> Self {
        match dataset.x() {
            Features::Sparse(sparse) => Self::Sparse(sparse, None),
            _ => Self::Dense(dataset.table().expect("dense features have a table")),
        }
    }
}

pub struct OnDemandNode<'a, T> {
    pub(super) rows: RowsMut<'a, T>,
    pub(super) source: Source<'a>,
}

impl<'a, T: Copy + PartialEq + Send + Sync> OnDemandNode<'a, T> {
    pub fn new(rows: RowsMut<'a, T>, source: Source<'a>) -> Self {
        Self { rows, source }
    }

    pub fn len(&self) -> usize {
        self.rows.ids.len()
    }

    pub fn samples(&self) -> Samples<'_, T> {
        self.rows.samples()
    }

    /// Gives the node back if it is sparse.
    pub fn into_sorted(self: Box<Self>) -> Result<SortedNode<'a, T>, Box<Self>> {
        let Source::Dense(x) = self.source else { return Err(self) };
        let rows: Rows<'a, T> = self.rows.freeze(x);
        Ok(SortedNode::from_values(rows))
    }

    /// The rows, which will not move again. `x` must be the node's source.
    pub fn into_rows(self, x: &'a Table<'a>) -> Rows<'a, T> {
        self.rows.freeze(x)
    }

    /// The search has already brought the left child's rows to the front.
    pub fn divide(self, left_rows: usize) -> [Self; 2] {
        let [left, right] = self.rows.split_at(left_rows);
        [Self::new(left, self.source.clone()), Self::new(right, self.source)]
    }
}
