//! Random forests and extra trees.

use super::Bootstrap;
use crate::Result;
use crate::criterion::Criterion;
use crate::grow::{Fit, Growth, Params, bytes_for_tree, prepare};
use crate::input::Features;
use crate::model::{Ensemble, PackedTree, Pruning, Tree};
use crate::runtime::memory::{self, require_room};
use crate::runtime::parallel;
use crate::runtime::progress::Progress;
use crate::targets::{Job, Targets, Training};

/// What a forest adds to the parameters of its trees.
#[derive(Clone, Copy)]
pub struct ForestParams<'a> {
    /// One for each tree.
    pub seeds: &'a [u32],
    /// How many rows each tree draws. With `None`, each takes all rows and their weights.
    pub draws: Option<usize>,
    /// Whether each sample's classes are given equal weight.
    pub balances_samples: bool,
    pub ccp_alpha: f64,
}

/// Grows each tree as `fit` would from its seed, with its sample's counts as weights.
pub fn fit_forest(x: Features, fit: Fit, forest: ForestParams) -> Result<Ensemble> {
    let trees = forest.seeds.len();
    fit.run(x, trees, || {
        require_room(trees * 4 * size_of::<PackedTree>());
        let bootstrap =
            forest.draws.map(|draws| Bootstrap::new(x.rows(), fit.targets.weights, draws));
        let job = ForestGrowth { x, fit, forest, bootstrap: bootstrap.transpose()? };
        Ensemble::new(fit.targets.run(job)??)
    })
}

struct ForestGrowth<'a> {
    x: Features<'a>,
    fit: Fit<'a>,
    forest: ForestParams<'a>,
    bootstrap: Option<Bootstrap>,
}

impl Job for ForestGrowth<'_> {
    type Output = Result<Vec<PackedTree>>;

    fn run<C: Criterion>(self, all_rows: Training<C::Target>, outputs: Vec<C>) -> Self::Output {
        let Self { x, fit: Fit { targets, params, progress, .. }, forest, .. } = self;
        let rows = all_rows.ids.len();
        let dataset = match forest.draws {
            Some(draws) => prepare(x, params, &outputs, rows.min(draws), !forest.balances_samples),
            None => prepare(x, params, &outputs, rows, all_rows.has_whole_weights()),
        };
        progress.start(forest.seeds.len());
        let grow = |&seed: &u32| {
            parallel::require_room_on_each_thread(bytes_for_tree(params, x, targets));
            let training = match &self.bootstrap {
                Some(bootstrap) => self.sample(&all_rows, &bootstrap.counts(seed.into())),
                None => all_rows.clone(),
            };
            let mut outputs = outputs.clone();
            outputs.iter_mut().for_each(|output| output.set_weighted(training.weights.is_some()));
            let params = &Params { seed: seed.into(), ..params.clone() };
            let growth = Growth { dataset: &dataset, params, progress: &Progress::default() };
            let mut tree = Tree::new(x.columns(), targets.task(), growth.run(training, outputs))?;
            if forest.ccp_alpha > 0.0 {
                tree = Pruning::new(&tree).pruned(forest.ccp_alpha)?;
            }
            progress.advance(1);
            Ok(PackedTree::new(&tree))
        };
        parallel::map_jobs(forest.seeds, grow).into_iter().collect()
    }
}

impl ForestGrowth<'_> {
    /// Each row that is drawn appears once, so that copies cannot make a rare category common.
    fn sample<T: Copy + Default>(&self, all_rows: &Training<T>, counts: &[u32]) -> Training<T> {
        let mut sample = all_rows.sample(counts);
        if self.forest.balances_samples {
            balance(&mut sample, self.fit.targets);
        }
        sample
    }
}

/// Scales the weights so that each class of an output has the same total. Outputs multiply.
fn balance<T>(sample: &mut Training<T>, Targets { y, classes, .. }: Targets) {
    let counts = sample.weights.take().unwrap_or_else(|| vec![1.0; sample.ids.len()]);
    let (mut weights, draws) = (counts.clone(), counts.iter().sum::<f64>());
    for (output, &classes) in classes.iter().enumerate() {
        let class =
            |&id: &u32| (y.column(output).get(id as usize) as u32).min(classes - 1) as usize;
        let mut totals: Vec<f64> = memory::zeros(classes as usize);
        sample.ids.iter().zip(&counts).for_each(|(id, count)| totals[class(id)] += count);
        let present = totals.iter().filter(|&&total| total > 0.0).count() as f64;
        for (id, weight) in sample.ids.iter().zip(&mut weights) {
            *weight *= draws / (present * totals[class(id)]);
        }
    }
    sample.weights = Some(weights);
}
