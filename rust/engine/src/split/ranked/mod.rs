//! Nodes that hold their rows' packed ranks, and search only the features that they draw.
//!
//! A row is a few words, so dividing a node moves little. Nothing is kept in order. Each feature is
//! searched in the way that suits the node: [`compared`] for a few rows, [`counted`] for a few
//! distinct values, and otherwise [`sorted`].
//!
//! These nodes serve squared error, Gini, and the entropy of two classes. They need one output, and
//! weights that are whole numbers, as a bootstrap's are. Classes are then counted exactly.

mod categories;
mod column;
mod compared;
mod counted;
mod divide;
mod drawn;
mod gains;
mod numbers;
mod runs;
mod search;
mod sorted;

pub use divide::RankedDivider;
pub use search::RankedSearcher;

use super::Rows;
use crate::criterion::{Criterion, Samples};
use crate::dataset::{Buckets, RankedFeature, Ranks};
use crate::runtime::memory::prefetch;

/// Words in a vector. Buffers end with this many spare ones, so that no loop needs a tail.
const CHUNK: usize = 16;

/// A node's first two columns. The words of the ranks follow.
const ROWS: usize = 0;
const LABELS: usize = 1;
const RANKS: usize = 2;

/// Single precision holds any count up to this.
const MOST_WEIGHT: f64 = (1 << 24) as f64;

/// With a feature of more bits, counting no longer fits the cache, and large nodes are searched
/// faster through histograms.
const COUNTED_BITS: u32 = 16;
const MOST_SORTED_ROWS: usize = 1 << 12;

/// This bounds the memory that each thread takes.
const MOST_WORDS: usize = 1 << 24;

pub struct RankedNode<'a, T> {
    /// The rows of the subtree, of which this node has `len`.
    rows: Rows<'a, T>,
    ranks: &'a Ranks,
    len: usize,
    /// One column after another: each row's number among `rows`, its label, and its ranks. A label
    /// is the number of the row's run, above the `count_bits` that hold its weight.
    words: Vec<u32>,
    count_bits: u32,
    /// Rows are grouped by class, so each class present is one run. Empty for regression.
    runs: Vec<Run>,
    /// Whether the node may be split. If not, it has no ranks.
    is_open: bool,
    /// Once a split is found, a bit for each row that goes right.
    goes_right: Vec<u16>,
}

#[derive(Clone, Copy, Default)]
struct Run {
    end: u32,
    weight: u32,
}

/// One feature of a node, with the words that hold its ranks.
#[derive(Clone, Copy)]
struct NodeFeature<'a> {
    feature: u32,
    ranked: &'a RankedFeature,
    words: &'a [[u32; CHUNK]],
}

/// The bits that numbers up to `highest` take.
#[inline(always)]
fn bits_for(highest: u32) -> u32 {
    u32::BITS - highest.leading_zeros()
}

/// A bit for each lane of a chunk that holds one of `len` rows.
#[inline(always)]
fn lanes_in_use(chunk: usize, len: usize) -> u64 {
    (1 << (len - chunk * CHUNK).min(CHUNK)) - 1
}

/// The most rows that a node may have. Regression has no `classes`.
pub fn most_ranked_rows(ranks: &Ranks, has_classes: bool) -> usize {
    let is_sorted = ranks.sorted_bits > COUNTED_BITS;
    // To be sorted, a number's rank shares a word with the number of its row.
    let numbered = if has_classes { usize::MAX } else { 1 << (u32::BITS - ranks.sorted_bits) };
    (MOST_WORDS / (RANKS + ranks.words_per_row)).min(numbered).min(if is_sorted {
        MOST_SORTED_ROWS
    } else {
        usize::MAX
    })
}

/// The bits that each of these rows' weights needs. `None` unless they can form a ranked node.
pub fn count_bits_if_rankable<C: Criterion>(
    samples: Samples<C::Target>,
    ranks: &Ranks,
    criterion: &C,
) -> Option<u32> {
    let (mut all_bits, mut total) = (1, 0);
    for weights in samples.weights.unwrap_or_default().chunks(256) {
        let is_count = |weight: f64| (weight < MOST_WEIGHT) & (f64::from(weight as i32) == weight);
        weights.iter().fold(true, |all, &weight| all & is_count(weight)).then_some(())?;
        for count in weights.iter().map(|&weight| weight as i32 as u32) {
            (all_bits, total) = (all_bits | count, total + u64::from(count));
        }
    }
    // To be sorted, a class's rank shares a word with its label.
    let label_bits = bits_for(all_bits) + bits_for(criterion.moments() as u32 - 1);
    let fits = (total as f64) < MOST_WEIGHT && label_bits + ranks.sorted_bits.max(1) <= u32::BITS;
    fits.then_some(bits_for(all_bits))
}

impl<'a, T: Copy + PartialEq> RankedNode<'a, T> {
    /// The root of a subtree, which must be one that may be split.
    fn fill<C: Criterion<Target = T>>(&mut self, criterion: &C) {
        let Self { rows, ranks, len, count_bits, .. } = *self;
        let (numbers, rest) = self.words.split_at_mut(len);
        let class = |&target: &T| criterion.moment(target).0;
        match criterion.moments() {
            1 => numbers.iter_mut().zip(0..).for_each(|(number, row)| *number = row),
            classes => {
                Buckets::default().scatter(
                    rows.samples.targets,
                    classes,
                    class,
                    numbers,
                    |row, _, _| row,
                );
            }
        }
        let (labels, words) = rest.split_at_mut(len);
        for (position, (&row, label)) in numbers.iter().zip(labels).enumerate() {
            if let Some(&ahead) = numbers.get(position + 16) {
                let ahead = ranks.row(rows.ids[ahead as usize]);
                ahead
                    .iter()
                    .step_by(16)
                    .chain(ahead.last())
                    .for_each(|word| prefetch((&raw const *word).cast()));
            }
            let row = row as usize;
            *label = (class(&rows.samples.targets[row]) as u32) << count_bits
                | rows.samples.weight(row) as u32;
            for (column, &word) in ranks.row(rows.ids[row]).iter().enumerate() {
                words[column * len + position] = word;
            }
        }
        self.runs.clear();
        if criterion.moments() > 1 {
            self.number_runs(criterion.moments());
        }
    }

    /// Makes `outputs` describe this node.
    #[inline]
    pub fn measure<C: Criterion<Target = T>>(&self, outputs: &mut [C]) {
        let (numbers, samples) = (self.column(ROWS), self.rows.samples);
        let target = |position: usize| samples.targets[numbers[position] as usize];
        match &self.runs[..] {
            [] => {
                let labels = self.column(LABELS);
                outputs[0]
                    .measure(self.len, |position| (target(position), labels[position].into()));
            }
            runs => outputs[0]
                .measure(runs.len(), |run| (self.target_of(runs[run]), runs[run].weight.into())),
        }
    }

    #[inline(always)]
    fn target_of(&self, run: Run) -> T {
        self.rows.samples.targets[self.column(ROWS)[run.end as usize - 1] as usize]
    }

    fn is_pure(&self) -> bool {
        match self.runs.len() {
            0 => self.rows.samples.are_alike(self.column(ROWS).iter().map(|&row| row as usize)),
            runs => runs == 1,
        }
    }
}

impl<T> RankedNode<'_, T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    #[inline(always)]
    fn column(&self, index: usize) -> &[u32] {
        &self.words[index * self.len..][..self.len]
    }

    /// A column as whole vectors. The lanes past its end mean nothing.
    #[inline(always)]
    fn chunks(&self, index: usize) -> &[[u32; CHUNK]] {
        self.words[index * self.len..][..self.len.next_multiple_of(CHUNK)].as_chunks().0
    }

    #[inline(always)]
    fn feature(&self, feature: u32) -> NodeFeature<'_> {
        let ranked = &self.ranks.features[feature as usize];
        NodeFeature { feature, ranked, words: self.chunks(RANKS + ranked.word) }
    }
}
