//! What a learner and its blocks say to each other. Both run the same release.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::quantiles::{Buckets, KeyRange};
use crate::boost::local::Sampler;
use crate::boost::source::{Division, LeafRowCounts, Magnitudes, Quantile, Update};
use crate::boost::sums::FixedPoint;
use crate::{Error, Result};

/// A block obeys the commands only once. The question changes nothing, so it can be asked again.
#[derive(Deserialize, Serialize)]
pub struct Request {
    pub commands: Vec<Command>,
    pub question: Question,
}

#[derive(Deserialize, Serialize)]
pub enum Command {
    Differentiate,
    /// What follows is about this score's tree.
    TurnTo {
        score: usize,
    },
    Draw(Option<Sampler>),
    Divide(Vec<Division>),
    Add(Update),
}

#[derive(Deserialize, Serialize)]
pub enum Question {
    Weights,
    GradientSizes,
    /// Asks only for what every reply has.
    Nothing,
    Histograms(Vec<usize>, FixedPoint),
    Residuals(Vec<KeyRange>, Quantile),
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct ShardFacts {
    /// From the last [`Command::Differentiate`].
    pub loss: f64,
    /// From the last [`Command::Draw`].
    pub drawn: Magnitudes,
    /// The answer to [`Question::Weights`] or [`Question::GradientSizes`].
    pub asked: f64,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Reply {
    /// Floats come shard by shard, and only the learner adds them, in that order.
    pub shards: BTreeMap<usize, ShardFacts>,
    pub buckets: Buckets,
    pub leaf_row_counts: LeafRowCounts,
}

impl Reply {
    pub fn merge(&mut self, other: Self) {
        self.shards.extend(other.shards);
        self.buckets.merge(other.buckets);
        self.leaf_row_counts.merge(&other.leaf_row_counts);
    }
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(message).expect("writing to a vector cannot fail")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|_| Error::Input("a message between the client and a worker is damaged".into()))
}
