//! Rows that other processes keep, in [`Block`]s.
//!
//! The learner sends numbered requests to all blocks, and adds up their replies. A block's state
//! follows from its rows and the requests so far, so one that is lost can be made again.

mod block;
mod messages;
mod quantiles;

use std::mem::take;

pub use block::{Block, serve};
use messages::{Command, Question, Reply, Request, ShardFacts, decode, encode};
use quantiles::Selection;

use super::local::Sampler;
use super::setup::{Extent, Setup};
use super::source::{Division, LeafRowCounts, Magnitudes, Quantile, Source, Update};
use super::sums::{Cell, FixedPoint};
use super::{Params, check_params};
use crate::Result;
use crate::error::require;
use crate::grow::check_features;
use crate::input::Features;

/// The histograms of one reply take up to this many bytes, unless one leaf's take more.
const REPLY_BYTES: usize = 1 << 25;

/// Takes a request to all blocks. Returns what [`serve`] gave, with the cells added up.
pub type Transport = Box<dyn FnMut(&[u8]) -> Result<(Vec<Vec<u8>>, Vec<Cell>)> + Send + Sync>;

impl Setup {
    /// `sample` has the [`super::sampled_rows`] of the training rows.
    pub fn of_sample(
        sample: Features,
        extent: Extent,
        base_scores: &[f64],
        params: &Params,
    ) -> Result<Self> {
        check_params(params, base_scores)?;
        check_features(sample, sample.rows(), &params.feature_kinds)?;
        let ids: Vec<_> = (0..sample.rows() as u32).collect();
        Ok(Self::new(sample, &ids, extent, base_scores, params))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

pub struct RemoteRows {
    transport: Transport,
    /// They go with the next question.
    commands: Vec<Command>,
    /// Those for training, and all.
    shards: [usize; 2],
    /// That of the first score's last tree, unless trees sample their rows.
    last_fixed_point: Option<FixedPoint>,
    head_start: Option<HeadStart>,
}

/// The start of a round's first tree, asked for together with the losses to save two round trips.
/// Its root is summed in the last round's fixed point, which seldom changes.
struct HeadStart {
    drawn: Vec<Magnitudes>,
    fixed_point: FixedPoint,
    root: Vec<Cell>,
}

impl RemoteRows {
    pub fn new(setup: &Setup, transport: Transport) -> Self {
        let validation = setup.rows[1].div_ceil(setup.shard_rows()[1]);
        let shards = [setup.training_shards(), setup.training_shards() + validation];
        Self { transport, commands: Vec::new(), shards, last_fixed_point: None, head_start: None }
    }

    fn ask(&mut self, question: Question) -> Result<(Reply, Vec<Cell>)> {
        let request = Request { commands: take(&mut self.commands), question };
        let (replies, cells) = (self.transport)(&encode(&request))?;
        let mut whole = Reply::default();
        for reply in replies {
            whole.merge(decode(&reply)?);
        }
        let has_all = whole.shards.keys().copied().eq(0..self.shards[1]);
        require!(has_all, "the workers do not hold all the rows");
        Ok((whole, cells))
    }

    fn of_training<T>(&self, reply: &Reply, fact: impl Fn(&ShardFacts) -> T) -> Vec<T> {
        reply.shards.values().take(self.shards[0]).map(fact).collect()
    }

    pub fn weights(&mut self) -> Result<Vec<f64>> {
        Ok(self.ask(Question::Weights)?.0.shards.values().map(|facts| facts.asked).collect())
    }

    /// Returns each shard's total loss, and the leaf row counts of each score's last tree.
    pub fn differentiate(&mut self) -> Result<(Vec<f64>, LeafRowCounts)> {
        self.commands.push(Command::Differentiate);
        let reply = if let Some(fixed_point) = self.last_fixed_point {
            self.commands.extend([Command::TurnTo { score: 0 }, Command::Draw(None)]);
            let (reply, root) = self.ask(Question::Histograms(vec![0], fixed_point))?;
            let drawn = self.of_training(&reply, |facts| facts.drawn);
            self.head_start = Some(HeadStart { drawn, fixed_point, root });
            reply
        } else {
            self.ask(Question::Nothing)?.0
        };
        Ok((reply.shards.values().map(|facts| facts.loss).collect(), reply.leaf_row_counts))
    }

    pub fn source<'a>(&'a mut self, setup: &'a Setup, score: usize) -> RemoteSource<'a> {
        self.commands.push(Command::TurnTo { score });
        let (wanted, cells, start) = Default::default();
        RemoteSource { rows: self, setup, can_start_early: score == 0, wanted, cells, start }
    }
}

pub struct RemoteSource<'a> {
    rows: &'a mut RemoteRows,
    setup: &'a Setup,
    /// Whether this score's next tree can have a [`HeadStart`].
    can_start_early: bool,
    /// The nodes of the last reply, and their histograms one after another.
    wanted: Vec<usize>,
    cells: Vec<Cell>,
    /// Where the one that is being read starts.
    start: usize,
}

impl Source for RemoteSource<'_> {
    fn most_at_once(&self) -> usize {
        (REPLY_BYTES / (2 * self.setup.layout.cells * size_of::<Cell>())).max(1)
    }

    fn gradient_sizes(&mut self) -> Result<Vec<f64>> {
        let (reply, _) = self.rows.ask(Question::GradientSizes)?;
        Ok(self.rows.of_training(&reply, |facts| facts.asked))
    }

    fn draw(&mut self, sampler: Option<Sampler>) -> Result<Vec<Magnitudes>> {
        self.can_start_early &= sampler.is_none();
        if let Some(head_start) = &self.rows.head_start {
            return Ok(head_start.drawn.clone());
        }
        self.rows.commands.push(Command::Draw(sampler));
        let (reply, _) = self.rows.ask(Question::Nothing)?;
        Ok(self.rows.of_training(&reply, |facts| facts.drawn))
    }

    fn advance(
        &mut self,
        divisions: &[&Division],
        wanted: &[usize],
        fixed_point: FixedPoint,
    ) -> Result<()> {
        if self.can_start_early {
            self.rows.last_fixed_point = Some(fixed_point);
        }
        self.rows.commands.push(Command::Divide(divisions.iter().copied().cloned().collect()));
        self.wanted = wanted.to_vec();
        self.cells = match self.rows.head_start.take() {
            Some(head_start) if head_start.fixed_point == fixed_point => head_start.root,
            _ if wanted.is_empty() => Vec::new(),
            _ => self.rows.ask(Question::Histograms(wanted.to_vec(), fixed_point))?.1,
        };
        let cells = wanted.len() * self.setup.layout.cells;
        require!(self.cells.len() == cells, "the workers' histograms do not fit the features");
        Ok(())
    }

    fn turn_to(&mut self, node: usize, _: FixedPoint) {
        let place = self.wanted.iter().position(|&wanted| wanted == node);
        self.start = place.expect("the node was wanted") * self.setup.layout.cells;
    }

    fn write(&self, _: usize, group: usize, _: FixedPoint, cells: &mut [Cell]) {
        let groups = &self.setup.layout.groups;
        let start = self.start + groups[..group].iter().map(|each| each.cells()).sum::<usize>();
        let len = groups[group].cells();
        cells[..len].copy_from_slice(&self.cells[start..][..len]);
    }

    fn residual_quantiles(&mut self, leaves: &[usize], quantile: Quantile) -> Result<Vec<f64>> {
        let mut selections: Vec<_> = leaves.iter().map(|&leaf| Selection::new(leaf)).collect();
        loop {
            let ranges: Vec<_> = selections.iter().filter_map(Selection::open_range).collect();
            if ranges.is_empty() {
                return Ok(selections.iter().map(Selection::value).collect());
            }
            let (reply, _) = self.rows.ask(Question::Residuals(ranges, quantile))?;
            for selection in &mut selections {
                selection.narrow(&reply.buckets, quantile.share)?;
            }
        }
    }

    fn add_to_scores(&mut self, update: Update) {
        self.rows.commands.push(Command::Add(update));
    }
}
