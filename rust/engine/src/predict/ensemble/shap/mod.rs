//! Exact SHAP values: how much each feature moved a row's raw score from the base value.
//!
//! A feature's value is what knowing it adds to the expected score, averaged over every order in
//! which the features could become known. [`path_dependent`] and [`interventional`] differ in what
//! they take an unknown feature to be. A row's sums are made in a fixed order, so neither the
//! threads nor the other rows can change them.

mod interventional;
mod path_dependent;
mod program;
mod quadrature;
mod tree;

use std::ops::Range;

use interventional::Background;
use program::Program;
use tree::ShapTree;

use super::EnsemblePredictor;
use super::tile::Tile;
use crate::Result;
use crate::error::require;
use crate::input::Features;
use crate::model::Ensemble;
use crate::predict::check_columns;
use crate::predict::routing::Precision;
use crate::runtime::bands::fill_bands;
use crate::runtime::memory;
use crate::runtime::parallel::{self, Threads, require_room_on_each_thread};
use crate::runtime::progress::Progress;

/// Fewer nodes times rows than this do not repay waking other threads.
const SHARED_WORK: usize = 1 << 16;

/// The forms of the trees that explaining uses.
pub struct Explainer {
    trees: Vec<ShapTree>,
    programs: Vec<Program>,
}

/// What to explain, and how.
#[derive(Clone, Copy)]
pub struct Explanation<'a> {
    pub x: Features<'a>,
    /// With these rows the values are interventional, and without them path-dependent.
    pub background: Option<Features<'a>>,
    pub threads: Threads,
    pub progress: &'a Progress,
}

/// Where a row's values go: a feature's scores lie together.
#[derive(Clone, Copy)]
struct Layout<'a> {
    /// The feature at each place.
    used: &'a [u32],
    scores: usize,
    /// The values of one row.
    width: usize,
}

impl Layout<'_> {
    fn start_of(&self, place: usize) -> usize {
        self.used[place] as usize * self.scores
    }
}

/// Some rows as the trees see them: the features that are used, one column after another.
struct Columns {
    values: Vec<f64>,
    stride: usize,
}

impl Columns {
    fn at(&self, place: u32) -> &[f64] {
        &self.values[place as usize * self.stride..][..self.stride]
    }
}

/// The two fractions of such a forest add up to one, so only the second is worked out.
fn is_two_class_forest(ensemble: &Ensemble) -> bool {
    ensemble.boosting().is_none() && ensemble.task().classes() == [2]
}

impl EnsemblePredictor {
    /// How many raw scores a row has.
    pub fn score_count(&self) -> usize {
        self.ensemble.boosting().map_or(self.width(), |model| model.base_scores.len())
    }

    fn explainer(&self, threads: Threads) -> &Explainer {
        self.explainer.get_or_init(|| {
            let ensemble = &self.ensemble;
            let compile = |index: usize| {
                let tree = ShapTree::new(ensemble, index, |feature| self.place(feature));
                let program = Program::new(&tree);
                (tree, program)
            };
            let compiled = threads.run(ensemble.size().leaves >= 1 << 11, || {
                parallel::map(true, 0..ensemble.trees().len(), compile)
            });
            let (trees, programs) = compiled.into_iter().unzip();
            Explainer { trees, programs }.into()
        })
    }

    /// The base of path-dependent values: each raw score's mean over the training data.
    pub fn expected_scores(&self, threads: Threads) -> Vec<f64> {
        let mut scores = match self.ensemble.boosting() {
            Some(model) => model.base_scores.clone(),
            None => memory::zeros(self.width()),
        };
        for program in &self.explainer(threads).programs {
            program.means.iter().for_each(|&(score, mean)| scores[score as usize] += mean);
        }
        if is_two_class_forest(&self.ensemble) {
            scores[0] = 1.0 - scores[1];
        }
        scores
    }

    /// Writes a `rows x features x scores` array.
    pub fn shap_values(&self, job: Explanation, out: &mut [f64]) -> Result<()> {
        let (features, scores) = (self.ensemble.features(), self.score_count());
        let layout = Layout { used: &self.used, scores, width: features * scores };
        assert_eq!(out.len(), job.x.rows() * layout.width);
        for x in job.background.into_iter().chain([job.x]) {
            check_columns(x, features, self.used.len())?;
        }
        require!(job.background.is_none_or(|x| x.rows() > 0), "background has no rows");
        self.explain(job, layout, out)
    }

    fn explain(&self, job: Explanation, layout: Layout, out: &mut [f64]) -> Result<()> {
        let Explanation { x, threads, progress, .. } = job;
        let explainer = self.explainer(threads);
        let read = |x, rows, stride| self.columns(x, rows, stride);
        let background = job.background.map(|x| Background::new(x, read)).transpose()?;
        progress.start(x.rows() * explainer.trees.len());

        let work = x.rows().saturating_mul(self.ensemble.size().leaves);
        threads.run(work >= SHARED_WORK && x.rows() > 1, || {
            let band_rows = match background {
                Some(_) => interventional::band_rows(x.rows(), layout),
                None => path_dependent::band_rows(x.rows()),
            };
            let bands = fill_bands(true, (out, layout.width), band_rows, |rows, out| {
                out.fill(0.0);
                let read = |rows, stride| read(x, rows, stride);
                match &background {
                    Some(background) => {
                        let columns = read(rows.clone(), rows.len())?;
                        background.explain(&explainer.trees, &columns, layout, progress, out);
                    }
                    None => path_dependent::explain(explainer, rows, &read, layout, progress, out)?,
                }
                if is_two_class_forest(&self.ensemble) {
                    for [first, second] in out.as_chunks_mut().0 {
                        *first = 0.0 - *second;
                    }
                }
                Ok(())
            });
            bands.into_iter().collect()
        })
    }

    /// Each column is padded with zeros to `stride`.
    fn columns(&self, x: Features, rows: Range<usize>, stride: usize) -> Result<Columns> {
        fn widened<P: Precision>(tile: Tile<P>, stride: usize) -> Columns {
            let mut values = vec![0.0; tile.starts.len() / 2 * stride];
            for (out, &start) in values.chunks_exact_mut(stride).zip(tile.starts.iter().step_by(2))
            {
                let column = &tile.values[start..][..tile.rows];
                out.iter_mut().zip(column).for_each(|(out, value)| *out = value.to_f64());
            }
            Columns { values, stride }
        }
        require_room_on_each_thread(4 * stride.max(16) * self.used.len() * size_of::<f64>());
        Ok(match self.ensemble.reading().rounds(x) {
            true => widened(self.tile::<f32>(x, rows)?, stride),
            false => widened(self.tile::<f64>(x, rows)?, stride),
        })
    }
}
