//! The stored form of a tree, described in `docs/model-files.md`.
//!
//! Stored trees must open in every later release. [`Body`], [`Task`] and the guesses in
//! [`visit_numbers`] are format 3: changing any of them takes a new version and a migration.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{ClassWeight, Node, Rule, Task, Tree, TreeBuilder, check, format_1};
use crate::runtime::cancel;
use crate::runtime::memory::{require_room, with_huge_pages};
use crate::{Error, Result};

const MAGIC: &[u8] = b"mlcore tree\0";
const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
struct Body<Margins = ()> {
    features: u32,
    task: Task,
    /// For each node in preorder: twice the number of its classes if it is a leaf. Otherwise, from
    /// the lowest bit: 1, whether missing values go left, whether the node met any, whether it
    /// lists categories, and the feature.
    shapes: Vec<u64>,
    /// Only format 2 has these. They said how far each threshold might be rounded.
    margins: Margins,
    /// For each node that lists categories, their number and then the categories.
    categories: Vec<u32>,
    /// For each class of each leaf, `class * outputs + output`.
    classes: Vec<u64>,
    /// Every float, as its difference from a guess: see [`write_number`].
    #[serde(with = "serde_bytes")]
    numbers: Vec<u8>,
}

impl Tree {
    pub fn to_bytes(&self) -> Vec<u8> {
        let len = self.nodes().len();
        let (mut shapes, mut numbers) = (Vec::with_capacity(len), Vec::with_capacity(16 * len));
        let mut categories = Vec::new();
        for (index, node) in self.nodes().iter().enumerate() {
            cancel::at_step(index);
            let listed = if self.has_categories() { self.categories(index) } else { &[] };
            shapes.push(node.rule.map_or(u64::from(node.listed) << 1, |rule| {
                u64::from(rule.feature) << 4
                    | u64::from(!listed.is_empty()) << 3
                    | u64::from(rule.met_missing) << 2
                    | u64::from(rule.missing_left) << 1
                    | 1
            }));
            if !listed.is_empty() {
                categories.extend([node.listed].iter().chain(listed));
            }
        }
        let outputs = self.task.outputs();
        let slot =
            |entry: &ClassWeight| u64::from(entry.class) * outputs as u64 + u64::from(entry.output);
        let classes = self.contents.class_weights.iter().map(slot).collect();
        visit_numbers(&mut self.contents.clone(), outputs, |number, guess| {
            write_number(&mut numbers, number.to_bits() ^ guess.to_bits());
            Some(())
        });

        let body = Body {
            features: self.features as u32,
            task: self.task.clone(),
            shapes,
            margins: (),
            categories,
            classes,
            numbers,
        };
        let mut bytes = [MAGIC, &VERSION.to_le_bytes()].concat();
        postcard::to_extend(&body, &mut bytes).expect("writing to a vector cannot fail");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let cut_short = || Error::DamagedTree("it is cut short");
        let rest = bytes.strip_prefix(MAGIC).ok_or(Error::DamagedTree("its header is missing"))?;
        let (&version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let version = u32::from_le_bytes(version);
        if !(1..=VERSION).contains(&version) {
            return Err(Error::UnknownFormat(version));
        }
        let (body, &checksum) = rest.split_last_chunk().ok_or_else(cut_short)?;
        let actual = crc32fast::hash(&bytes[..bytes.len() - checksum.len()]);
        check(actual.to_le_bytes() == checksum, "its checksum does not match")?;
        // A byte decodes to a number of up to eight, in a vector with room to grow.
        require_room(16 * body.len());
        match version {
            1 => decode::<format_1::Body>(body)?.into_tree(),
            2 => decode::<Body<Vec<i16>>>(body)?.into_tree(),
            _ => decode::<Body>(body)?.into_tree(),
        }
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    postcard::from_bytes(body).map_err(|_| Error::DamagedTree("it cannot be decoded"))
}

impl<Margins> Body<Margins> {
    fn into_tree(self) -> Result<Tree> {
        let (outputs, mut categories, mut builder) =
            (self.task.outputs(), &self.categories[..], TreeBuilder::default());
        let means = match self.task {
            Task::Regression { .. } => self.shapes.len().saturating_mul(outputs),
            Task::Classification { .. } => 0,
        };
        // Every number takes a byte, so nothing is allocated out of proportion to the input.
        check(outputs > 0 && means <= self.numbers.len(), "its numbers do not match its nodes")?;
        let (nodes, classes) = (self.shapes.len(), self.classes.len());
        require_room(
            nodes * size_of::<Node>()
                + classes * size_of::<ClassWeight>()
                + 8 * (means + categories.len()),
        );
        builder.means.resize(means, 0.0);
        builder.nodes = with_huge_pages(Vec::with_capacity(self.shapes.len()));
        for shape in self.shapes {
            let mut node = Node {
                rule: None,
                impurity: 0.0,
                weight: 0.0,
                rows: 0,
                listed: narrow(shape >> 1),
            };
            if shape & 1 == 1 {
                let rule = Rule {
                    missing_left: shape & 2 != 0,
                    met_missing: shape & 4 != 0,
                    ..Rule::of_categories(narrow(shape >> 4))
                };
                let count =
                    if shape & 8 != 0 { categories.split_off_first().copied() } else { Some(0) };
                let listed = count.and_then(|count| categories.split_off(..count as usize));
                let listed =
                    listed.ok_or(Error::DamagedTree("its categories do not match its splits"))?;
                builder.categories.extend(listed);
                (node.rule, node.listed) = (Some(rule), listed.len() as u32);
            }
            builder.nodes.push(node);
        }
        let entry = |slot: u64| ClassWeight {
            output: narrow(slot % outputs as u64),
            class: narrow(slot / outputs as u64),
            weight: 0.0,
        };
        builder.class_weights = self.classes.into_iter().map(entry).collect();

        let mut numbers = &self.numbers[..];
        let is_whole = visit_numbers(&mut builder, outputs, |number, guess| {
            *number = f64::from_bits(read_number(&mut numbers)? ^ guess.to_bits());
            Some(())
        });
        check(is_whole.is_some() && numbers.is_empty(), "its numbers do not match its nodes")?;
        Tree::new(self.features as usize, self.task, builder)
    }
}

/// Saturates, so that the tree's own checks still refuse a number that is out of range.
fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

/// Passes every number of a builder to `visit`, from the last node to the first, each with a guess
/// that uses only numbers passed before it. A parent's numbers mostly follow from its children's.
fn visit_numbers(
    builder: &mut TreeBuilder,
    outputs: usize,
    mut visit: impl FnMut(&mut f64, f64) -> Option<()>,
) -> Option<()> {
    let TreeBuilder { nodes, means, class_weights, .. } = builder;
    let (mut class_weights, mut subtrees) = (&mut class_weights[..], Vec::new());
    let mut visit =
        |number: &mut f64, guess: f64| visit(number, if guess.is_finite() { guess } else { 0.0 });
    for index in (0..nodes.len()).rev() {
        cancel::at_step(index);
        let mut node = nodes[index];
        let (mut rows, own_means) =
            (f64::from(node.rows), index * outputs..means.len().min((index + 1) * outputs));
        if let Some(rule) = &mut node.rule {
            let [left, right]: [usize; 2] = [subtrees.pop()?, subtrees.pop()?];
            let (a, b) = (nodes[left], nodes[right]);
            if node.listed == 0 {
                visit(&mut rule.threshold, 0.0)?;
            }
            visit(&mut rows, f64::from(a.rows) + f64::from(b.rows))?;
            visit(&mut node.weight, a.weight + b.weight)?;
            let (share, mut between) = (b.weight / node.weight, 0.0);
            for (output, mean) in own_means.enumerate() {
                let (from, to) = (means[left * outputs + output], means[right * outputs + output]);
                visit(&mut means[mean], from + (to - from) * share)?;
                between += (to - from) * (to - from) * share * (1.0 - share) / outputs as f64;
            }
            let variance = a.impurity + (b.impurity - a.impurity) * share + between;
            visit(&mut node.impurity, if means.is_empty() { 0.0 } else { variance })?;
        } else {
            visit(&mut rows, 0.0)?;
            visit(&mut node.weight, rows)?;
            own_means.into_iter().try_for_each(|mean| visit(&mut means[mean], 0.0))?;
            let entries = class_weights
                .split_off_mut(class_weights.len().checked_sub(node.listed as usize)?..)?;
            let mut gini = 0.0;
            for output in entries.chunk_by_mut(|a, b| a.output == b.output) {
                let (mut rest, last) = (node.weight, output.len() - 1);
                for (place, entry) in output.iter_mut().enumerate() {
                    visit(&mut entry.weight, if place == last { rest } else { 0.0 })?;
                    rest -= entry.weight;
                    gini += entry.weight * ((node.weight - entry.weight) / node.weight);
                }
            }
            visit(&mut node.impurity, gini / (node.weight * outputs as f64))?;
        }
        nodes[index] = Node { rows: rows as u32, ..node };
        subtrees.push(index);
    }
    Some(())
}

/// Writes a header byte and then the bytes of `bits`, lowest first, without the zero bytes at
/// either end. The header's high four bits count the low bytes skipped, and its low four bits count
/// the bytes written.
#[inline(always)]
fn write_number(out: &mut Vec<u8>, bits: u64) {
    let end = 8 - bits.leading_zeros() as usize / 8;
    let start = (bits.trailing_zeros() as usize / 8).min(end);
    out.push((start << 4 | (end - start)) as u8);
    // Copying a whole word and taking some back is quicker than a copy of unknown length.
    out.extend_from_slice(&(bits >> (8 * start)).to_le_bytes());
    out.truncate(out.len() - 8 + (end - start));
}

fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let head = u32::from(*bytes.split_off_first()?);
    let (start, len) = (head >> 4, head & 15);
    let word = match bytes.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    bytes.split_off(..len as usize).filter(|_| start + len <= 8)?;
    Some((word & !u64::MAX.unbounded_shl(8 * len)).unbounded_shl(8 * start))
}
