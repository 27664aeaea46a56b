//! The fitted nodes.

use std::collections::{BTreeMap, HashMap};

use engine::model::{Linked, Node, Pruning, Task, Tree};
use engine::predict::Predictor;
use engine::runtime::memory;
use engine::runtime::parallel::Threads;
use engine::with_type;
use numpy::Element;
use numpy::prelude::*;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{self, Array, Vector, filled, slice};
use crate::features::FeatureArrays;
use crate::{require_room, run, run_here};

/// What scikit-learn's arrays hold at a leaf.
const NO_CHILD: isize = -1;
const NO_RULE: isize = -2;

type ClassShares<'py> = (Vector<'py, usize>, [Vector<'py, u32>; 2], Vector<'py, f64>);

/// The nodes of a fitted tree.
#[pyclass(frozen, module = "mlcore._core")]
pub struct Nodes(Predictor);

impl From<Tree> for Nodes {
    fn from(tree: Tree) -> Self {
        Self(Predictor::new(tree))
    }
}

impl Nodes {
    pub fn tree(&self) -> &Tree {
        self.0.tree()
    }

    fn per_node<'py, T: Element + Copy>(
        &self,
        py: Python<'py>,
        item: impl Fn(usize, &Node) -> T,
    ) -> PyResult<Bound<'py, PyAny>> {
        let nodes = self.tree().nodes().iter().enumerate();
        arrays::collected(py, nodes.map(|(number, node)| item(number, node)))
    }

    /// Runs a job whose memory is at most that of so many `copies` of the tree.
    fn run<R: Send>(
        &self,
        py: Python<'_>,
        copies: usize,
        job: impl FnOnce(&Tree) -> engine::Result<R> + Send,
    ) -> PyResult<R> {
        run(py, self.__len__(), || {
            self.tree().require_room(copies);
            job(self.tree())
        })
    }

    fn score<'py, T: Element + Copy + Send>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        shape: impl Fn(&Task, usize) -> Vec<usize>,
        score: impl Fn(engine::input::Features, &mut [T]) -> engine::Result<()> + Sync,
    ) -> PyResult<Bound<'py, PyAny>> {
        let frame = x.frame()?;
        let x = x.view(&frame)?;
        filled(py, &shape(self.tree().task(), x.rows()), |out| run(py, x.rows(), || score(x, out)))
    }
}

/// The shape of one item for each row and output. A lone output has no axis.
pub fn per_output(task: &Task, rows: usize) -> Vec<usize> {
    match task.outputs() {
        1 => vec![rows],
        outputs => vec![rows, outputs],
    }
}

/// The shape of means, or of class fractions, which take one more axis.
pub fn per_value(task: &Task, rows: usize) -> Vec<usize> {
    let mut shape = per_output(task, rows);
    shape.extend((!task.classes().is_empty()).then(|| task.width()));
    shape
}

#[pymethods]
impl Nodes {
    #[staticmethod]
    fn from_bytes(py: Python<'_>, stored: &[u8]) -> PyResult<Self> {
        run(py, stored.len(), || Tree::from_bytes(stored)).map(Self::from)
    }

    /// From flat arrays in the order of the fields of `Linked`. `classes` is empty for regression.
    /// Also returns the place in the arrays of each node.
    #[staticmethod]
    fn from_arrays<'py>(
        py: Python<'py>,
        features: usize,
        outputs: u32,
        classes: Vec<u32>,
        arrays: [Array; 9],
        categories: HashMap<usize, Vec<u32>>,
    ) -> PyResult<(Self, Bound<'py, PyAny>)> {
        let linked = Linked {
            children: [slice(&arrays[0])?, slice(&arrays[1])?],
            features: slice(&arrays[2])?,
            thresholds: slice(&arrays[3])?,
            missing_left: slice(&arrays[4])?,
            impurities: slice(&arrays[5])?,
            rows: slice(&arrays[6])?,
            weights: slice(&arrays[7])?,
            values: slice(&arrays[8])?,
            categories: &categories,
        };
        let task = Task::new(outputs, classes);
        require_room(
            2 * size_of::<Node>() * linked.features.len() + 4 * size_of_val(linked.values),
        )?;
        let (tree, order) = run_here(|| linked.to_tree(features, task))?;
        Ok((tree.into(), arrays::collected(py, order.into_iter().map(|node| node as isize))?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        arrays::new_bytes(py, &self.run(py, 4, |tree| Ok(tree.to_bytes()))?)
    }

    fn __len__(&self) -> usize {
        self.tree().nodes().len()
    }

    #[getter]
    fn depth(&self) -> usize {
        self.tree().depth()
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.tree().features()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.tree().task().outputs()
    }

    /// Empty for regression.
    #[getter]
    fn n_classes(&self) -> &[u32] {
        self.tree().task().classes()
    }

    fn children<'py>(&self, py: Python<'py>, right: bool) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |number, _| {
            self.tree().children(number).map_or(NO_CHILD, |pair| pair[usize::from(right)] as isize)
        })
    }

    fn features<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |_, node| node.rule.map_or(NO_RULE, |rule| rule.feature as isize))
    }

    fn thresholds<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |_, node| match node.rule {
            None => NO_RULE as f64,
            Some(_) if node.listed > 0 => f64::NAN,
            Some(rule) => rule.threshold,
        })
    }

    fn missing_left<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |_, node| u8::from(node.rule.is_some_and(|rule| rule.missing_left)))
    }

    fn impurities<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |_, node| node.impurity)
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |_, node| node.rows as isize)
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |_, node| node.weight)
    }

    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let task = self.tree().task();
        filled(py, &[self.__len__(), task.outputs(), task.width()], |out| {
            self.run(py, 1, |tree| {
                tree.write_values(out);
                Ok(())
            })
        })
    }

    /// For each node and output, its mean or the index of its likeliest class.
    fn predictions<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, f64>> {
        Ok(self.run(py, 2, |tree| Ok(tree.predictions()))?.into_pyarray(py))
    }

    fn parents<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, u32>> {
        Ok(self.run(py, 1, |tree| Ok(tree.parents()))?.into_pyarray(py))
    }

    fn depths<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, u32>> {
        Ok(self.run(py, 1, |tree| Ok(tree.depths()))?.into_pyarray(py))
    }

    /// The categories that go left. Empty unless the node is a categorical split.
    fn categories(&self, node: usize) -> PyResult<&[u32]> {
        match node < self.__len__() {
            true => Ok(self.tree().categories(node)),
            false => Err(PyIndexError::new_err(format!("the tree has no node {node}"))),
        }
    }

    fn highest_categories(&self) -> PyResult<BTreeMap<u32, u32>> {
        run_here(|| Ok(self.tree().highest_categories()))
    }

    fn tested_features(&self) -> PyResult<Vec<u32>> {
        run_here(|| Ok(self.tree().tested_features()))
    }

    fn met_missing<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_node(py, |number, _| self.tree().met_missing(number))
    }

    /// The output, class and share of each class in each node. The last node's come first, and the
    /// first array tells where each node's end.
    fn class_shares<'py>(&self, py: Python<'py>) -> PyResult<ClassShares<'py>> {
        let (mut outputs, mut classes, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        let ends = self.run(py, 1, |tree| {
            let mut ends = vec![0; tree.nodes().len() + 1];
            tree.visit_class_weights(|node, entries| {
                for entries in entries.chunk_by(|a, b| a.output == b.output) {
                    let total: f64 = entries.iter().map(|entry| entry.weight).sum();
                    for entry in entries {
                        memory::push(&mut outputs, entry.output);
                        memory::push(&mut classes, entry.class);
                        memory::push(&mut shares, entry.weight / total);
                    }
                }
                ends[node] = shares.len();
            });
            Ok(ends)
        })?;
        let indices = [outputs, classes].map(|indices| indices.into_pyarray(py));
        Ok((ends.into_pyarray(py), indices, shares.into_pyarray(py)))
    }

    /// The values, indices and row starts of a sparse matrix of the nodes on the way to `leaves`.
    fn paths<'py>(
        &self,
        py: Python<'py>,
        leaves: Array,
        n_jobs: Option<isize>,
    ) -> PyResult<[Bound<'py, PyAny>; 3]> {
        let leaves = slice::<i64>(&leaves)?;
        let starts = run(py, leaves.len(), || Ok(self.0.path_starts(leaves)))?;
        let (shape, mut ones) = ([starts[leaves.len()] as usize], py.None().into_bound(py));
        let nodes = filled(py, &shape, |nodes| {
            ones = filled(py, &shape, |ones| {
                run(py, leaves.len(), || {
                    self.0.paths(leaves, &starts, Threads(n_jobs), (nodes, ones));
                    Ok(())
                })
            })?;
            Ok(())
        })?;
        Ok([ones, nodes, starts.into_pyarray(py).into_any()])
    }

    /// The alphas at which pruning removes something, and the leaves' total impurity at each.
    fn pruning_path<'py>(&self, py: Python<'py>) -> PyResult<[Vector<'py, f64>; 2]> {
        let path = self.run(py, 2, |tree| Ok(Pruning::new(tree).path()))?;
        Ok(path.map(|values| values.into_pyarray(py)))
    }

    fn pruned(&self, py: Python<'_>, alpha: f64) -> PyResult<Self> {
        self.run(py, 4, |tree| Pruning::new(tree).pruned(alpha)).map(Self::from)
    }

    fn importances<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, f64>> {
        Ok(run(py, self.__len__(), || Ok(self.tree().importances()))?.into_pyarray(py))
    }

    /// Each row's leaf.
    fn apply<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.score(py, x, |_, rows| vec![rows], |x, out| self.0.leaves(x, Threads(n_jobs), out))
    }

    /// Means, or class fractions along one more axis.
    fn predict_values<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.score(py, x, per_value, |x, out| self.0.values(x, Threads(n_jobs), out))
    }

    /// The items of `labels`, which has a number for each class of each output, that rows predict.
    fn predict_labels<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        labels: Array,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        with_type!(arrays::dtype(&labels)?, |T| {
            let labels = arrays::slice::<T>(&labels)?;
            self.score(py, x, per_output, |x, out| self.0.labels(x, Threads(n_jobs), labels, out))
        })
    }
}
