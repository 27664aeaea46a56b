//! A worker's part of a learner's rows.

use std::mem::{swap, take};

use serde::{Deserialize, Serialize};

use super::messages::{Command, Question, Reply, Request, ShardFacts, decode, encode};
use crate::Result;
use crate::boost::Rows;
use crate::boost::local::{LocalSource, Shards, Workspace, bytes_for_row};
use crate::boost::setup::Setup;
use crate::boost::source::{Histogram, Source, make_room};
use crate::boost::sums::{Cell, FixedPoint, plus};
use crate::error::require;
use crate::runtime::memory;
use crate::runtime::parallel::{self, Threads};

/// Neighbouring shards, all for training or all for validation.
#[derive(Deserialize, Serialize)]
pub struct Block {
    setup: Setup,
    shards: Shards,
    workspace: Workspace,
    score: usize,
    facts: Vec<ShardFacts>,
    /// How many requests it has obeyed.
    requests: usize,
}

impl Block {
    /// `first_row` counts among the rows of the same purpose, and is where a shard starts.
    pub fn new(setup: Setup, rows: Rows, is_training: bool, first_row: usize) -> Result<Self> {
        rows.check(setup.columns, &[], setup.base_scores.len())?;
        let part = usize::from(!is_training);
        let (shard_rows, end) = (setup.shard_rows()[part], first_row + rows.ids.len());
        let is_whole =
            end == setup.rows[part] || (end < setup.rows[part] && end.is_multiple_of(shard_rows));
        require!(
            is_whole && first_row.is_multiple_of(shard_rows),
            "a block must hold whole shards"
        );
        let first = part * setup.training_shards() + first_row / shard_rows;
        let parts = if is_training { [Some(rows), None] } else { [None, Some(rows)] };
        let shards = Shards::new(&setup, first, parts);
        let facts = vec![ShardFacts::default(); rows.ids.len().div_ceil(shard_rows)];
        let (workspace, score, requests) = Default::default();
        Ok(Self { setup, shards, workspace, score, facts, requests })
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.shards.rows() * bytes_for_row(&self.setup)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        memory::require_room(3 * self.bytes());
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        memory::require_room(3 * bytes.len());
        let mut block: Self = decode(bytes)?;
        block.shards.restore(&block.setup);
        Ok(block)
    }

    pub fn requests(&self) -> usize {
        self.requests
    }

    fn with_source<R>(&mut self, job: impl FnOnce(&mut LocalSource) -> R) -> R {
        let mut source = self.shards.sources(&self.setup).swap_remove(self.score);
        swap(&mut source.workspace, &mut self.workspace);
        let result = job(&mut source);
        self.workspace = take(&mut source.workspace);
        result
    }

    fn obey(&mut self, command: &Command) -> Result<()> {
        match command {
            Command::Differentiate => {
                let losses = self.shards.differentiate(&self.setup);
                self.facts.iter_mut().zip(losses).for_each(|(facts, loss)| facts.loss = loss);
            }
            &Command::TurnTo { score } => self.score = score,
            &Command::Draw(sampler) => {
                let drawn = self.with_source(|source| source.draw(sampler))?;
                self.facts.iter_mut().zip(drawn).for_each(|(facts, drawn)| facts.drawn = drawn);
            }
            Command::Divide(divisions) => {
                let divisions: Vec<_> = divisions.iter().collect();
                self.with_source(|source| source.divide(&divisions, None));
            }
            Command::Add(update) => self.with_source(|source| source.add(update)),
        }
        Ok(())
    }

    /// Histograms are added to `cells`.
    fn answer(&mut self, question: &Question, cells: &mut Vec<Cell>) -> Result<Reply> {
        let leaf_row_counts = self.shards.leaf_row_counts.clone();
        let mut reply = Reply { leaf_row_counts, ..Reply::default() };
        let totals = match question {
            Question::Weights => self.shards.weights(),
            Question::GradientSizes => self.with_source(|source| source.gradient_sizes())?,
            Question::Nothing => Vec::new(),
            Question::Histograms(nodes, fixed_point) => {
                self.with_source(|source| add_histograms(source, nodes, *fixed_point, cells));
                Vec::new()
            }
            Question::Residuals(ranges, quantile) => {
                self.with_source(|source| reply.buckets.add(source, ranges, *quantile));
                Vec::new()
            }
        };
        self.facts.iter_mut().zip(totals).for_each(|(facts, total)| facts.asked = total);
        reply.shards.extend((self.shards.first..).zip(self.facts.iter().copied()));
        Ok(reply)
    }
}

fn add_histograms(
    source: &mut LocalSource,
    nodes: &[usize],
    fixed_point: FixedPoint,
    sums: &mut Vec<Cell>,
) {
    let (layout, mut histogram) = (source.layout(), Histogram::new());
    if sums.is_empty() {
        *sums = memory::zeros(nodes.len() * layout.cells);
    }
    make_room(&mut histogram, layout);
    for (&node, sums) in nodes.iter().zip(sums.chunks_mut(layout.cells)) {
        if source.rows_in(node) == 0 {
            continue;
        }
        source.turn_to(node, fixed_point);
        let mut rest = sums;
        for ((index, group), cells) in layout.groups.iter().enumerate().zip(&mut histogram) {
            source.write(node, index, fixed_point, cells);
            add(rest, &cells[..group.cells()]);
            rest = &mut rest[group.cells()..];
        }
    }
}

fn add(sums: &mut [Cell], cells: &[Cell]) {
    sums.iter_mut().zip(cells).for_each(|(sum, &cell)| *sum = plus(*sum, cell));
}

/// Brings blocks up to date with `requests`, the first of which has the number `first`, and answers
/// the last. No block may have obeyed fewer than `first`.
pub fn serve(
    blocks: Vec<&mut Block>,
    first: usize,
    requests: &[&[u8]],
    threads: Threads,
) -> Result<(Vec<u8>, Vec<Cell>)> {
    let requests = requests.iter().map(|bytes| decode(bytes)).collect::<Result<Vec<Request>>>()?;
    let known = first..=first + requests.len();
    let are_in_step = blocks.iter().all(|block| known.contains(&block.requests));
    require!(are_in_step && !requests.is_empty(), "a worker is out of step with the client");
    let question = &requests[requests.len() - 1].question;
    threads.run(true, || {
        let mut answers: Vec<Result<(Reply, Vec<Cell>)>> = Vec::new();
        answers.resize_with(parallel::threads().min(blocks.len()), || Ok(Default::default()));
        parallel::share(&mut answers, blocks.into_iter(), |answer, blocks| {
            *answer = (|| {
                let (mut reply, mut cells) = (Reply::default(), Vec::new());
                for block in blocks {
                    for request in &requests[block.requests - first..] {
                        // A block that fails midway is out of step for good.
                        let next = std::mem::replace(&mut block.requests, usize::MAX) + 1;
                        request.commands.iter().try_for_each(|command| block.obey(command))?;
                        block.requests = next;
                    }
                    reply.merge(block.answer(question, &mut cells)?);
                }
                Ok((reply, cells))
            })();
        });
        let (mut whole, mut sums) = (Reply::default(), Vec::new());
        for answer in answers {
            let (reply, mut cells) = answer?;
            whole.merge(reply);
            if sums.is_empty() {
                swap(&mut sums, &mut cells);
            }
            add(&mut sums, &cells);
        }
        Ok((encode(&whole), sums))
    })
}
