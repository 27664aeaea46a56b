//! Which features a node may test: its interaction constraints, and a random share of those left.

use serde::Deserialize;

use crate::boost::Params;
use crate::boost::data::Feature;
use crate::runtime::random::Seed;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interactions {
    /// A path from the root tests at most this many columns.
    Most(usize),
    /// A path tests only columns that share one of these sets. Each is in ascending order, and
    /// every column is in at least one.
    Within(Vec<Vec<u32>>),
}

/// Takes the distinct columns that the node's ancestors test. Empty if all features are allowed.
pub fn allowed_features(
    features: &[Feature],
    params: &Params,
    path: &[u32],
    seed: Seed,
) -> Vec<bool> {
    let columns = features.iter().map(|feature| feature.column);
    let mut is_allowed: Vec<bool> = match &params.interactions {
        Some(Interactions::Most(most)) if path.len() >= *most => {
            columns.map(|column| path.contains(&column)).collect()
        }
        Some(Interactions::Within(sets)) if !path.is_empty() => mark_features(features, sets, path),
        _ if params.max_features < 1.0 => vec![true; features.len()],
        _ => return Vec::new(),
    };
    if params.max_features < 1.0 {
        let place = |feature: &Feature| seed.place(feature.column);
        let candidates = features.iter().zip(&is_allowed).filter(|(_, is_allowed)| **is_allowed);
        let mut places: Vec<u32> = candidates.map(|(feature, _)| place(feature)).collect();
        let drawn = (params.max_features * places.len() as f64).ceil() as usize;
        if drawn < places.len() {
            let first_left_out = *places.select_nth_unstable(drawn).1;
            for (feature, is_allowed) in features.iter().zip(&mut is_allowed) {
                *is_allowed &= place(feature) < first_left_out;
            }
        }
    }
    is_allowed
}

/// Marks the `features`, which ascend by column, that share a set with every column of `path`.
fn mark_features(features: &[Feature], sets: &[Vec<u32>], path: &[u32]) -> Vec<bool> {
    let contains = |set: &[u32], column: &u32| set.binary_search(column).is_ok();
    let mut is_allowed = vec![false; features.len()];
    for set in sets.iter().filter(|set| path.iter().all(|column| contains(set, column))) {
        // Iterating over the shorter list keeps many small sets, and one huge one, linear.
        if set.len() < features.len() {
            let find =
                |column| features.binary_search_by_key(column, |feature| feature.column).ok();
            set.iter().filter_map(find).for_each(|index| is_allowed[index] = true);
        } else {
            for (feature, is_allowed) in features.iter().zip(&mut is_allowed) {
                *is_allowed |= contains(set, &feature.column);
            }
        }
    }
    is_allowed
}
