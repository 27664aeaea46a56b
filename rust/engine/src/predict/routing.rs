//! The tree compiled for walking without branches.
//!
//! Siblings are adjacent, so a step is `left_child + !(value <= threshold)`. A leaf's threshold is
//! a NaN that carries its node number, and its right child is itself.

use std::ops::{Add, Sub};

use fearless_simd::{f32x16, f64x8, mask32x16, prelude::*};

use super::categories::CategorySets;
use crate::input::Float;
use crate::model::{Rule, Tree};
use crate::runtime::memory::{require_room, with_huge_pages};

/// A float type that routing nodes compare in. A node is two of these wide.
pub trait Precision: Float + Default + Add<Output = Self> + Sub<Output = Self> {
    /// From the lowest bit: the feature, whether missing values go left, the left child.
    type Link: Copy + Into<u64> + TryFrom<u64> + Send + Sync;
    const FEATURE_BITS: u32;

    /// The greatest value that is at most `threshold`.
    fn at_most(threshold: f64) -> Self;
    fn nan_with(payload: u32) -> Self;
    fn payload(self) -> u32;
    fn is_nan(self) -> bool;
    /// This is false of NaN.
    fn are_at_most<S: Simd>(simd: S, values: &[Self; 16], threshold: Self) -> mask32x16<S>;
}

#[inline(always)]
fn singles_at_most<S: Simd>(simd: S, values: &[f32; 16], threshold: f32) -> mask32x16<S> {
    f32x16::load_array_ref(simd, values).simd_le(threshold)
}

#[inline(always)]
fn doubles_at_most<S: Simd>(simd: S, values: &[f64; 16], threshold: f64) -> mask32x16<S> {
    let (early, late) =
        (f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..]));
    early.simd_le(threshold).narrow(late.simd_le(threshold))
}

macro_rules! precision {
    ($float:ty, $bits:ty, $feature_bits:expr, $are_at_most:ident) => {
        impl Precision for $float {
            type Link = $bits;
            const FEATURE_BITS: u32 = $feature_bits;

            fn at_most(threshold: f64) -> Self {
                let nearest = threshold as Self;
                if f64::from(nearest) > threshold { nearest.next_down() } else { nearest }
            }

            fn nan_with(payload: u32) -> Self {
                Self::from_bits(Self::NAN.to_bits() | <$bits>::from(payload))
            }

            #[inline(always)]
            fn payload(self) -> u32 {
                (self.to_bits() ^ Self::NAN.to_bits()) as u32
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn are_at_most<S: Simd>(simd: S, values: &[Self; 16], threshold: Self) -> mask32x16<S> {
                $are_at_most(simd, values, threshold)
            }
        }
    };
}
precision!(f32, u32, 10, singles_at_most);
precision!(f64, u64, 31, doubles_at_most);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RoutingNode<P: Precision> {
    threshold: P,
    link: P::Link,
}

impl<P: Precision> RoutingNode<P> {
    /// `None` if the feature or the child is too large for this precision.
    fn new(threshold: P, missing_left: bool, feature: u32, left_child: usize) -> Option<Self> {
        let link = ((left_child as u64) << 1 | u64::from(missing_left)) << P::FEATURE_BITS
            | u64::from(feature);
        (feature >> P::FEATURE_BITS == 0).then_some(Self { threshold, link: link.try_into().ok()? })
    }

    #[inline(always)]
    pub fn feature(self) -> usize {
        self.link.into() as usize & ((1 << P::FEATURE_BITS) - 1)
    }

    /// Unless it `HEEDS_MISSING`, a step sends every NaN right.
    #[inline(always)]
    pub fn next<const HEEDS_MISSING: bool>(self, value: P, is_listed: bool) -> usize {
        let missing_left = self.link.into() >> P::FEATURE_BITS & 1 == 1;
        let goes_left =
            (value <= self.threshold) | (HEEDS_MISSING & missing_left & value.is_nan()) | is_listed;
        (self.link.into() >> (P::FEATURE_BITS + 1)) as usize + usize::from(!goes_left)
    }

    #[inline(always)]
    pub fn is_leaf(self) -> bool {
        self.threshold.is_nan()
    }

    /// A leaf's number in the tree.
    #[inline(always)]
    pub fn leaf(self) -> u32 {
        self.threshold.payload()
    }
}

/// Every step from one of `nodes` lands on another, and reads one of the tree's features.
pub struct Routing<P: Precision> {
    nodes: Vec<RoutingNode<P>>,
    /// How many steps are worth taking before looking for rows that have arrived.
    pub blind_steps: usize,
    pub depth: usize,
    /// Every column read is below this.
    pub columns: usize,
    /// The most tested features, each with its mean number of tests for a training row.
    pub reads: Vec<(usize, f64)>,
    pub categories: CategorySets,
}

/// Slot 0 is unused, so that a root that is a leaf can be its own right child.
pub const ROOT: usize = 1;

impl<P: Precision> Routing<P> {
    /// `None` if the tree is too large for this precision. `column` tells where a feature is read.
    pub fn new(tree: &Tree, column: impl Fn(u32) -> u32) -> Option<Self> {
        let splits = 0..if tree.has_categories() { tree.nodes().len() } else { 0 };
        let categories: usize = splits.map(|node| tree.categories(node).len()).sum();
        require_room(24 * tree.nodes().len() + 32 * categories);
        let mut nodes = with_huge_pages(Vec::with_capacity(tree.nodes().len() + ROOT));
        nodes.resize(ROOT + 1, RoutingNode::new(P::nan_with(0), false, 0, 0)?);
        let mut reads = std::collections::HashMap::<_, _, foldhash::fast::FixedState>::default();
        let (all_rows, mut mean_depth) = (f64::from(tree.nodes()[0].rows), 0.0);
        let slots = if tree.has_categories() { tree.nodes().len() + ROOT } else { 0 };
        let (mut categories, mut columns) = (CategorySets::new(slots), 1);
        // Nodes to come, each with its slot and the feature that a row has just read.
        let mut waiting = vec![(0, ROOT, 0)];
        while let Some((number, slot, warm_feature)) = waiting.pop() {
            let node = &tree.nodes()[number];
            let Some((rule, [left, right])) = node.rule.zip(tree.children(number)) else {
                nodes[slot] =
                    RoutingNode::new(P::nan_with(number as u32), false, warm_feature, slot - 1)?;
                continue;
            };
            let Rule { feature, threshold, missing_left, .. } = rule;
            let (feature, first) = (column(feature), nodes.len());
            columns = columns.max(feature as usize + 1);
            categories.insert(slot, tree.categories(number));
            nodes[slot] = RoutingNode::new(P::at_most(threshold), missing_left, feature, first)?;
            nodes.resize(first + 2, nodes[0]);

            // The busier child's children come next, so that busy paths share cache lines.
            let left_is_busier = tree.nodes()[left].rows > node.rows / 2;
            let left = (left, first, feature);
            let right = (right, first + 1, feature);
            waiting.extend(if left_is_busier { [right, left] } else { [left, right] });
            let share = f64::from(node.rows) / all_rows;
            mean_depth += share;
            if share > 1e-4 {
                *reads.entry(feature as usize).or_insert(0.0) += share;
            }
        }
        let blind_steps = if tree.depth() as f64 <= mean_depth * 1.5 {
            tree.depth()
        } else {
            mean_depth as usize
        };
        Some(Self {
            nodes,
            blind_steps: blind_steps.min(tree.depth()),
            depth: tree.depth(),
            columns,
            reads: reads.into_iter().collect(),
            categories,
        })
    }

    pub fn nodes(&self) -> &[RoutingNode<P>] {
        &self.nodes
    }
}
