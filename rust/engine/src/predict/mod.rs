//! Scoring rows.

mod categories;
mod ensemble;
mod matrix;
mod paths;
mod routing;
mod tiles;
mod walk;

use std::ops::Range;

pub use ensemble::{EnsemblePredictor, Explanation};
use once_cell::race::OnceBox;
use routing::{Precision, Routing};

use crate::error::require;
use crate::input::{Chunk, Coding, Dtype, Features, Series};
use crate::model::{Task, Tree, likeliest};
use crate::runtime::bands::fill_bands;
use crate::runtime::memory;
use crate::runtime::parallel::Threads;
use crate::{Result, with_type};

/// Rows that one thread takes at a time.
const BAND: usize = 1 << 13;

/// Up to this many class fractions for each node are worth keeping in a table.
const TABULATED_FRACTIONS: usize = 16;

/// A tree, and the forms of it that scoring uses. Each is made on first use, with no lock that a
/// forked child could inherit.
pub struct Predictor {
    tree: Tree,
    /// For rows of all features.
    whole: Routings,
    /// For rows of just the features that are `used`.
    compact: Routings,
    used: OnceBox<Vec<u32>>,
    /// Each feature's column in a tile of sparse rows.
    places: OnceBox<Vec<u32>>,
    likeliest: OnceBox<Vec<u32>>,
    fractions: OnceBox<Vec<f64>>,
    depths: OnceBox<Vec<u32>>,
    parents: OnceBox<Vec<u32>>,
}

#[derive(Default)]
struct Routings {
    single: OnceBox<Option<Routing<f32>>>,
    double: OnceBox<Routing<f64>>,
}

impl Routings {
    fn single(&self, tree: &Tree, column: impl Fn(u32) -> u32) -> Option<&Routing<f32>> {
        self.single.get_or_init(|| Routing::new(tree, column).into()).as_ref()
    }

    fn double(&self, tree: &Tree, column: impl Fn(u32) -> u32) -> &Routing<f64> {
        self.double.get_or_init(|| {
            Routing::new(tree, column).expect("double precision holds any tree").into()
        })
    }
}

/// Passes the leaves of a band of rows to a function, in order.
type Walker<'a> = Box<dyn Fn(Range<usize>, &mut dyn FnMut(&[u32])) -> Result<()> + Sync + 'a>;

impl Predictor {
    pub fn new(tree: Tree) -> Self {
        let (whole, compact, used, places, likeliest, fractions, depths, parents) =
            Default::default();
        Self { tree, whole, compact, used, places, likeliest, fractions, depths, parents }
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The features that the tree tests, in order, or feature 0 if it tests none. A frame holds
    /// just these.
    pub fn used_features(&self) -> &[u32] {
        self.used.get_or_init(|| {
            let mut used = self.tree.tested_features();
            used.extend(used.is_empty().then_some(0));
            used.into()
        })
    }

    /// Writes the node number of each row's leaf.
    pub fn leaves(&self, x: Features, threads: Threads, out: &mut [isize]) -> Result<()> {
        self.score(x, threads, out, 1, |leaf, out| out[0] = leaf as isize)
    }

    /// Writes each row's means, or its class fractions padded to the widest output.
    pub fn values(&self, x: Features, threads: Threads, out: &mut [f64]) -> Result<()> {
        let (tree, outputs, width) =
            (&self.tree, self.tree.task().outputs(), self.tree.task().width());
        let table = match tree.task() {
            Task::Regression { .. } => tree.means(),
            _ if outputs * width <= TABULATED_FRACTIONS => self.fractions.get_or_init(|| {
                let mut table = memory::zeros(tree.nodes().len() * outputs * width);
                let nodes = table.chunks_mut(outputs * width).enumerate();
                nodes.for_each(|(node, out)| write_fractions(tree, node, width, out));
                table.into()
            }),
            _ => {
                let write = |leaf, out: &mut [f64]| write_fractions(tree, leaf, width, out);
                return self.score(x, threads, out, outputs * width, write);
            }
        };
        match outputs * width {
            1 => self.score(x, threads, out, 1, |leaf, out| out[0] = table[leaf]),
            2 => self.score(x, threads, out, 2, |leaf, out| {
                out[..2].copy_from_slice(&table[leaf * 2..][..2])
            }),
            len => self.score(x, threads, out, len, |leaf, out| {
                out.copy_from_slice(&table[leaf * len..][..len])
            }),
        }
    }

    /// Writes, for each row and output, the item of `labels` that stands for the likeliest class.
    /// `labels` lists the classes of each output in turn.
    pub fn labels<T: Copy + Send + Sync>(
        &self,
        x: Features,
        threads: Threads,
        labels: &[T],
        out: &mut [T],
    ) -> Result<()> {
        let classes = check_labels(self.tree.task(), labels.len())?;
        let likeliest =
            &self.likeliest.get_or_init(|| likeliest_classes(&self.tree, classes).into())[..];
        match classes.len() {
            1 => self
                .score(x, threads, out, 1, |leaf, out| out[0] = labels[likeliest[leaf] as usize]),
            outputs => self.score(x, threads, out, outputs, |leaf, out| {
                out.iter_mut()
                    .zip(&likeliest[leaf * outputs..])
                    .for_each(|(out, &class)| *out = labels[class as usize]);
            }),
        }
    }

    /// Calls `write` with each row's leaf and its `width` items of `out`.
    #[inline]
    fn score<T: Send>(
        &self,
        x: Features,
        threads: Threads,
        out: &mut [T],
        width: usize,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        assert_eq!(out.len(), x.rows() * width);
        let walker = self.walker(x)?;
        // Rows that must first be copied take longer, so fewer make a band.
        let band_rows = match x {
            Features::Sparse(_) => BAND / 8,
            _ if self.tree.has_categories() => BAND / 4,
            _ => BAND,
        };
        let bands = threads.run(x.rows() >= 2 * band_rows, || {
            fill_bands(true, (out, width), band_rows, |rows, mut rest| {
                walker(rows, &mut |leaves| {
                    let out = rest.split_off_mut(..leaves.len() * width).unwrap_or_default();
                    // A known width lets the compiler drop the checks inside `write`.
                    if width == 1 {
                        leaves.iter().zip(out).for_each(|(&leaf, out)| {
                            write(leaf as usize, std::slice::from_mut(out))
                        });
                    } else {
                        leaves
                            .iter()
                            .zip(out.chunks_exact_mut(width))
                            .for_each(|(&leaf, out)| write(leaf as usize, out));
                    }
                })
            })
        });
        bands.into_iter().collect()
    }

    fn walker<'a>(&'a self, x: Features<'a>) -> Result<Walker<'a>> {
        let tree = &self.tree;
        let used = if let Features::Frame(_) = x { self.used_features().len() } else { 0 };
        check_columns(x, tree.features(), used)?;
        if let (Features::Matrix(x), false) = (x, tree.has_categories()) {
            let single =
                (x.dtype() == Dtype::F32).then(|| self.whole.single(tree, |feature| feature));
            return Ok(match single.flatten() {
                Some(routing) => matrix::walker::<f32, _>(routing, x),
                None => with_type!(x.dtype(), |T| matrix::walker::<T, _>(
                    self.whole.double(tree, |feature| feature),
                    x
                )),
            });
        }
        let place = |feature| self.used_features().partition_point(|&used| used < feature) as u32;
        match fits_f32(x).then(|| self.compact.single(tree, place)).flatten() {
            Some(routing) => self.tile_walker(routing, x),
            None => self.tile_walker(self.compact.double(tree, place), x),
        }
    }

    fn tile_walker<'a, P: Precision>(
        &'a self,
        routing: &'a Routing<P>,
        x: Features<'a>,
    ) -> Result<Walker<'a>> {
        let used = self.used_features();
        Ok(match x {
            Features::Frame(columns) => {
                Box::new(move |rows, emit| tiles::walk_frame(routing, columns, rows, emit))
            }
            Features::Matrix(x) => {
                let series = |&feature: &u32| {
                    Series::new(
                        [Chunk { values: x.column(feature as usize), validity: None }],
                        Coding::Plain,
                    )
                };
                let columns = used.iter().map(series).collect::<Result<Vec<_>>>()?;
                Box::new(move |rows, emit| tiles::walk_frame(routing, &columns, rows, emit))
            }
            Features::Sparse(x) => {
                let places = self.places.get_or_init(|| tiles::places(used, x.columns()).into());
                Box::new(move |rows, emit| tiles::walk_sparse(routing, x, places, rows, emit))
            }
        })
    }
}

/// A frame holds only the features that are `used`.
fn check_columns(x: Features, features: usize, used: usize) -> Result<()> {
    let features = if let Features::Frame(_) = x { used } else { features };
    require!(
        x.columns() == features,
        "X has {} features, but Model is expecting {features} features as input",
        x.columns()
    );
    Ok(())
}

/// Returns each output's number of classes, if they add up to `labels`.
fn check_labels(task: &Task, labels: usize) -> Result<&[u32]> {
    let Task::Classification { classes } = task else {
        return Err(crate::Error::Input("a regression model has no classes".into()));
    };
    let count: usize = classes.iter().map(|&classes| classes as usize).sum();
    require!(labels == count, "the model has {count} classes, not {labels}");
    Ok(classes)
}

/// Whether single precision holds every value exactly.
fn fits_f32(x: Features) -> bool {
    match x {
        Features::Matrix(x) => x.dtype() == Dtype::F32,
        Features::Frame(columns) => columns.iter().all(Series::fits_f32),
        Features::Sparse(x) => x.values().dtype() == Dtype::F32,
    }
}

/// A leaf's class fractions, `width` for each output.
#[inline]
fn write_fractions(tree: &Tree, leaf: usize, width: usize, out: &mut [f64]) {
    out.fill(0.0);
    for (entries, out) in tree.class_weights(leaf).zip(out.chunks_exact_mut(width)) {
        let total: f64 = entries.iter().map(|entry| entry.weight).sum();
        entries.iter().for_each(|entry| out[entry.class as usize] = entry.weight / total);
    }
}

/// For each node and output, the first of the heaviest classes, numbered across outputs.
fn likeliest_classes(tree: &Tree, classes: &[u32]) -> Vec<u32> {
    let mut table = memory::zeros(tree.nodes().len() * classes.len());
    for (node, out) in table.chunks_mut(classes.len()).enumerate() {
        let mut first = 0;
        for ((entries, out), count) in tree.class_weights(node).zip(out).zip(classes) {
            *out = first + likeliest(entries);
            first += count;
        }
    }
    table
}
