//! Choosing each feature's bins.

use serde::{Deserialize, Serialize};

use crate::boost::Params;
use crate::dataset::{Edges, Run, runs_of};
use crate::input::{Features, Sparse};
use crate::runtime::random::Seed;
use crate::runtime::{cancel, memory, parallel};
use crate::split::FeatureKind;

/// A dense X has its edges chosen from up to this many rows, as in scikit-learn and LightGBM.
const SAMPLED_ROWS: usize = 200_000;

#[derive(Clone, Deserialize, Serialize)]
pub struct Feature {
    /// Its place in X.
    pub column: u32,
    pub bins: FeatureBins,
    /// Sparse storage leaves this bin out: the commonest, or that of zero if X is sparse.
    pub default_bin: u32,
    /// How many of the sampled rows are in other bins, and what share of them.
    pub other_rows: usize,
    pub other_share: f64,
}

#[derive(Clone, Deserialize, Serialize)]
pub enum FeatureBins {
    Numbers {
        edges: Edges,
        constraint: i8,
    },
    /// Each category has a bin. In a node, those with fewer than `min_rows` count as missing.
    Categories {
        count: usize,
        min_rows: usize,
    },
}

impl FeatureBins {
    /// The index of the bin for missing values, which is the last.
    pub fn missing(&self) -> usize {
        match self {
            Self::Numbers { edges, .. } => edges.bins(),
            Self::Categories { count, .. } => *count,
        }
    }

    pub fn of(&self, value: f64) -> u32 {
        match self {
            Self::Numbers { edges, .. } => edges.bin(value).into(),
            Self::Categories { count, .. } => {
                if value >= 0.0 { value as usize } else { *count }.min(*count) as u32
            }
        }
    }

    pub fn constraint(&self) -> i8 {
        if let Self::Numbers { constraint, .. } = self { *constraint } else { 0 }
    }

    pub fn fits_byte(&self) -> bool {
        self.missing() <= u8::MAX.into()
    }
}

/// The features that could split so many `rows`, or else one that cannot. `ids` has all of those
/// rows, or their sample.
pub fn features_of(x: Features, ids: &[u32], rows: usize, params: &Params) -> Vec<Feature> {
    let (mut features, is_sampled) = match x {
        Features::Sparse(x) => (sparse_features(x, ids, params), false),
        _ => {
            let sample: Vec<_> = sampled_rows(ids.len()).map(|place| ids[place]).collect();
            (dense_features(x, &sample, params), rows > SAMPLED_ROWS)
        }
    };
    let first = features[0].column;
    features.retain(|feature| {
        is_sampled || feature.other_rows >= params.min_samples_leaf || feature.column == first
    });
    features
}

/// One row from each of many equal stretches, at a random place within it.
pub fn sampled_rows(rows: usize) -> impl ExactSizeIterator<Item = usize> {
    let len = rows.min(SAMPLED_ROWS);
    let start = move |stretch: usize| stretch * rows / len;
    let offset = |stretch: usize| Seed(0).branch(stretch as u64).0 as usize;
    (0..len).map(move |at| start(at) + offset(at) % (start(at + 1) - start(at)))
}

fn dense_features(x: Features, sample: &[u32], params: &Params) -> Vec<Feature> {
    parallel::map(true, 0..x.columns(), |column| {
        let mut values = vec![0.0; sample.len()];
        x.read_rows(column, sample, &mut values);
        Feature::new(column, &runs_of(&values), sample.len(), None, params)
    })
}

fn sparse_features(x: Sparse, ids: &[u32], params: &Params) -> Vec<Feature> {
    let visit = |visit: &mut dyn FnMut(u32, f64)| {
        for (step, &id) in ids.iter().enumerate() {
            cancel::at_step(step);
            x.visit_row(id as usize, &mut *visit);
        }
    };
    let mut starts: Vec<usize> = memory::zeros(x.columns() + 1);
    visit(&mut |column, _| starts[column as usize] += 1);
    (1..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
    let mut values: Vec<f64> = memory::zeros(starts[x.columns()]);
    visit(&mut |column, value| {
        starts[column as usize] -= 1;
        values[starts[column as usize]] = value;
    });

    let stored = |column: usize| &values[starts[column]..starts[column + 1]];
    let columns = (0..x.columns())
        .filter(|&column| column == 0 || stored(column).len() >= params.min_samples_leaf);
    memory::require_room(columns.clone().count() * 4 * size_of::<Feature>());
    parallel::map(true, columns, |column| {
        parallel::require_room_on_each_thread(48 * stored(column).len());
        let (mut runs, zeros) = (runs_of(stored(column)), ids.len() - stored(column).len());
        if zeros > 0 {
            runs.insert(runs.partition_point(|&(value, _)| value < 0.0), (0.0, zeros));
        }
        Feature::new(column, &runs, ids.len(), Some(0.0), params)
    })
}

impl Feature {
    /// `runs` has the values of `rows` rows, except those that are missing.
    fn new(
        column: usize,
        runs: &[Run],
        rows: usize,
        default_value: Option<f64>,
        params: &Params,
    ) -> Self {
        let numbers = |constraint| FeatureBins::Numbers {
            edges: Edges::new(runs, params.max_bins),
            constraint,
        };
        let bins = match params.feature_kinds.get(column) {
            Some(&FeatureKind::Category { categories, min_rows }) => {
                FeatureBins::Categories { count: categories as usize, min_rows: min_rows as usize }
            }
            Some(&FeatureKind::Number { constraint }) => numbers(constraint),
            None => numbers(0),
        };
        let missing = (f64::NAN, rows - runs.iter().map(|&(_, count)| count).sum::<usize>());
        let (commonest, count) =
            runs.iter().fold(missing, |best, &run| if run.1 > best.1 { run } else { best });
        Self {
            column: column as u32,
            default_bin: bins.of(default_value.unwrap_or(commonest)),
            other_rows: rows - count,
            other_share: (rows - count) as f64 / rows as f64,
            bins,
        }
    }
}
