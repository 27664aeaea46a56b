//! Rows in this process: all of a learner's, or a worker's part of them.

mod histograms;
mod partition;
mod sampling;
mod source;

pub use sampling::Sampler;
use serde::{Deserialize, Serialize};
pub use source::{LocalSource, Workspace};

use super::Rows;
use super::data::Shard;
use super::objective::Targets;
use super::setup::Setup;
use super::source::LeafRowCounts;
use crate::runtime::bands::is_large;
use crate::runtime::memory::require_room;
use crate::runtime::parallel;

/// Neighbouring shards of one learner.
#[derive(Deserialize, Serialize)]
pub struct Shards {
    /// The first one's number.
    pub first: usize,
    bins: Vec<Shard>,
    targets: Vec<Targets>,
    pub leaf_row_counts: LeafRowCounts,
}

impl Shards {
    /// Takes rows for training and for validation. Each starts where a shard does.
    pub fn new(setup: &Setup, first: usize, parts: [Option<Rows>; 2]) -> Self {
        let rows: usize = parts.iter().flatten().map(|rows| rows.ids.len()).sum();
        require_room(rows.saturating_mul(bytes_for_row(setup)));
        let parts = parts.into_iter().zip(setup.shard_rows());
        let pieces = parts
            .filter_map(|(rows, len)| Some((rows?, len)))
            .flat_map(|(rows, len)| rows.ids.chunks(len).map(move |ids| Rows { ids, ..rows }));
        let shards = parallel::map(true, (first..).zip(pieces), |(index, rows)| {
            let is_training = index < setup.training_shards();
            (Shard::new(rows.x, rows.ids, &setup.layout, is_training), targets_of(rows, setup))
        });
        let (bins, targets) = shards.into_iter().unzip();
        let leaf_row_counts = LeafRowCounts(vec![Vec::new(); setup.base_scores.len()]);
        Self { first, bins, targets, leaf_row_counts }
    }

    /// Makes again what is left out when shards are serialised.
    pub fn restore(&mut self, setup: &Setup) {
        let training = self.training(setup);
        self.bins[..training].iter_mut().for_each(|shard| shard.add_row_bins(&setup.layout));
    }

    fn training(&self, setup: &Setup) -> usize {
        setup.training_shards().saturating_sub(self.first).min(self.bins.len())
    }

    pub fn rows(&self) -> usize {
        self.bins.iter().map(|shard| shard.rows).sum()
    }

    pub fn weights(&self) -> Vec<f64> {
        self.targets.iter().map(Targets::total_weight).collect()
    }

    /// Brings the gradients up to date with the scores. Returns each shard's total loss.
    pub fn differentiate(&mut self, setup: &Setup) -> Vec<f64> {
        let is_large = is_large(16 * self.rows() * setup.base_scores.len());
        parallel::map(is_large, &mut self.targets, |targets| {
            targets.differentiate(setup.objective, setup.units)
        })
    }

    /// One for each score.
    pub fn sources<'a>(&'a mut self, setup: &'a Setup) -> Vec<LocalSource<'a>> {
        let training = self.training(setup);
        let new = |counts| LocalSource::new(setup, self.first, &self.bins, training, counts);
        let mut sources: Vec<_> = self.leaf_row_counts.0.iter_mut().map(new).collect();
        for (index, Targets { y, weights, scores, gradients, .. }) in
            self.targets.iter_mut().enumerate()
        {
            for ((source, scores), gradients) in sources.iter_mut().zip(scores).zip(gradients) {
                source.scores.push(scores);
                if index < training {
                    source.targets.push((y, weights.as_deref()));
                    source.gradients.push(gradients);
                }
            }
        }
        sources
    }
}

/// About how much memory a row takes.
pub fn bytes_for_row(setup: &Setup) -> usize {
    2 * setup.layout.row_cost + 16 * setup.base_scores.len() + 16
}

fn targets_of(Rows { y, weights, scores, ids, .. }: Rows, setup: &Setup) -> Targets {
    let id = |row: usize| ids[row] as usize;
    let score = |row, index| match scores {
        Some(scores) => scores.column(index).get(id(row)),
        None => setup.base_scores[index],
    };
    let weight = weights.map(|weights| move |row| weights[id(row)] / setup.units.weight);
    Targets::new(ids.len(), |row| y.get(id(row)), weight, (setup.base_scores.len(), score))
}
