//! SHAP values in which an unknown feature sends a row both ways, as the training data went.
//!
//! Let each feature be known with probability t. A feature's SHAP value is the integral, over t
//! from 0 to 1, of what knowing it adds to the expected score. For one t and one row, a split has:
//!
//! - a *deviation*: one minus the left side's share if the row goes left, and minus that share if it
//!   goes right. It is zero if the row has left the path at an earlier test of the same feature;
//! - the chance that its feature is *known*, t / (t + c(1 - t)), where c is the share of the
//!   training data that passed those earlier tests;
//! - the chance of going left, which is the left side's share plus known x deviation;
//! - a *reach*: the chance of arriving there, which is a product down the path;
//! - a *mean*: the expected score below it, which is a weighted sum up from the leaves.
//!
//! The split gives its feature c / (t + c(1 - t))² x reach x deviation x (left mean - right mean).
//! Each factor is bounded, so depth costs no precision. The sum over splits is a polynomial in t,
//! which [`super::quadrature`] integrates. Rows lie in the SIMD lanes.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::program::{Edge, Mean, Program, Step};
use super::quadrature::Point;
use super::tree::{LEFT, RIGHT, ShapTree};
use super::{Columns, Explainer, Layout};
use crate::Result;
use crate::runtime::bands::pieces;
use crate::runtime::cancel;
use crate::runtime::parallel::{self, require_room_on_each_thread};
use crate::runtime::progress::Progress;
use crate::runtime::simd::vectorized;

const LANES: usize = 8;
/// The vectors in a block of rows, unless the rows are few.
const VECTORS: usize = 4;
/// The most quadrature points in one pass over a tree.
const POINTS: usize = 8;
/// A deviation to the left is positive.
const SIGNS: [f64; 2] = [1.0, -1.0];

/// A number for each row of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block<const N: usize>([[f64; LANES]; N]);

impl<const N: usize> Block<N> {
    const ZEROS: Self = Self([[0.0; LANES]; N]);

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, vector: usize) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0[vector])
    }
}

/// The split at one depth of the current path. Arrays have an item for each quadrature point.
#[derive(Clone)]
struct Level<const N: usize> {
    deviation: Block<N>,
    reach: [Block<N>; POINTS],
    known: [f64; POINTS],
    /// The point's weight, times c / (t + c(1 - t))².
    weights: [f64; POINTS],
    shares: [f64; 2],
    place: usize,
}

struct Workspace<const N: usize> {
    levels: Vec<Level<N>>,
    means: Vec<[Block<N>; POINTS]>,
    /// The SHAP values so far, by place and score.
    sums: Vec<Block<N>>,
    scores: usize,
}

type Read<'a> = &'a dyn Fn(Range<usize>, usize) -> Result<Columns>;

/// Enough rows to repay a workspace, and few enough that the threads finish together.
pub fn band_rows(rows: usize) -> usize {
    let share = rows.div_ceil(parallel::threads()).max(1);
    if share <= 2 * LANES {
        share
    } else {
        (share / 8).clamp(1, 512).next_multiple_of(VECTORS * LANES)
    }
}

/// `read` gives some rows of the band, padded to a length.
pub fn explain(
    explainer: &Explainer,
    band: Range<usize>,
    read: Read,
    layout: Layout,
    progress: &Progress,
    out: &mut [f64],
) -> Result<()> {
    match band.len() <= 2 * LANES {
        true => explain_blocks::<1>(explainer, band, read, layout, progress, out),
        false => explain_blocks::<VECTORS>(explainer, band, read, layout, progress, out),
    }
}

fn explain_blocks<const N: usize>(
    Explainer { trees, programs }: &Explainer,
    band: Range<usize>,
    read: Read,
    layout: Layout,
    progress: &Progress,
    out: &mut [f64],
) -> Result<()> {
    let mut workspace = Workspace::<N>::new(programs, layout);
    for (rows, out) in pieces(band, N * LANES).zip(out.chunks_mut(N * LANES * layout.width)) {
        let columns = read(rows.clone(), N * LANES)?;
        for (tree, program) in trees.iter().zip(programs) {
            for points in program.points.chunks(POINTS) {
                cancel::checkpoint();
                vectorized!(|simd| workspace.run(simd, tree, &program.steps, points, &columns));
            }
        }
        for (place, sums) in workspace.sums.chunks_exact_mut(layout.scores).enumerate() {
            for (row, out) in out.chunks_exact_mut(layout.width).enumerate() {
                let out = out[layout.start_of(place)..].iter_mut();
                out.zip(&*sums).for_each(|(out, sum)| *out = sum.0.as_flattened()[row]);
            }
            sums.fill(Block::ZEROS);
        }
        progress.advance(rows.len() * trees.len());
    }
    Ok(())
}

impl<const N: usize> Workspace<N> {
    fn new(programs: &[Program], layout: Layout) -> Self {
        let most = |count: fn(&Program) -> usize| programs.iter().map(count).max().unwrap_or(0);
        let (levels, slots) = (1 + most(|each| each.levels), most(|each| each.slots));
        let sums = layout.used.len() * layout.scores;
        require_room_on_each_thread(
            (levels + slots) * size_of::<Level<N>>() + sums * size_of::<Block<N>>(),
        );
        let ones = Block([[1.0; LANES]; N]);
        let top = Level {
            deviation: ones,
            reach: [ones; POINTS],
            known: [0.0; POINTS],
            weights: [0.0; POINTS],
            shares: [1.0, 0.0],
            place: 0,
        };
        Self {
            levels: vec![top; levels],
            means: vec![[Block::ZEROS; POINTS]; slots],
            sums: vec![Block::ZEROS; sums],
            scores: layout.scores,
        }
    }

    /// Adds the terms of some of a tree's quadrature points.
    #[inline(always)]
    fn run<S: Simd>(
        &mut self,
        simd: S,
        tree: &ShapTree,
        steps: &[Step],
        points: &[Point],
        columns: &Columns,
    ) {
        let count = points.len().min(POINTS);
        let (mut positions, mut weights) = ([1.0; POINTS], [0.0; POINTS]);
        for (index, point) in points[..count].iter().enumerate() {
            (positions[index], weights[index]) = (point.position, point.weight);
        }
        let t = f64x8::load_array_ref(simd, &positions);
        let weights = f64x8::load_array_ref(simd, &weights);
        for &step in steps {
            match step {
                Step::Descend { split, level, side, earlier } => {
                    let (above, below) = self.levels.split_at_mut(level as usize);
                    let (parent, here) = (&above[above.len() - 1], &mut below[0]);
                    here.test(
                        simd,
                        (tree, split),
                        columns,
                        earlier,
                        &above[earlier.level as usize],
                    );
                    let c = earlier.feature_share;
                    let inverse = f64x8::splat(simd, 1.0) / (t + (-t + 1.0) * c);
                    (t * inverse).store_array(&mut here.known);
                    (weights * c * inverse * inverse).store_array(&mut here.weights);
                    here.reach_from(simd, parent, usize::from(side), count);
                }
                Step::Join { level, score, children, slot } => {
                    use Mean::{Constant, Slot};
                    let at = (level as usize, score as usize, slot as usize);
                    match children {
                        [Constant(a), Constant(b)] => self.join(simd, at, a, b, count),
                        [Constant(a), Slot(b)] => self.join(simd, at, a, b, count),
                        [Slot(a), Constant(b)] => self.join(simd, at, a, b, count),
                        [Slot(a), Slot(b)] => self.join(simd, at, a, b, count),
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn join<S: Simd>(
        &mut self,
        simd: S,
        (level, score, slot): (usize, usize, usize),
        left: impl Operand,
        right: impl Operand,
        points: usize,
    ) {
        let (level, means) = (&self.levels[level], &mut self.means[..]);
        let mut totals = [f64x8::splat(simd, 0.0); N];
        for point in 0..points {
            let (known, weight) = (level.known[point], level.weights[point]);
            for (vector, total) in totals.iter_mut().enumerate() {
                let right = right.load(simd, means, point, vector);
                let gap = left.load(simd, means, point, vector) - right;
                let goes_left = level.deviation.load(simd, vector) * known + level.shares[LEFT];
                *total += gap * weight * level.reach[point].load(simd, vector);
                (right + goes_left * gap).store_array(&mut means[slot][point].0[vector]);
            }
        }
        let sums = &mut self.sums[level.place * self.scores + score];
        for (vector, total) in totals.into_iter().enumerate() {
            let sum = sums.load(simd, vector) + total * level.deviation.load(simd, vector);
            sum.store_array(&mut sums.0[vector]);
        }
    }
}

impl<const N: usize> Level<N> {
    /// Works out the deviations. `earlier` leaves `earlier_level`.
    #[inline(always)]
    fn test<S: Simd>(
        &mut self,
        simd: S,
        (tree, index): (&ShapTree, u32),
        columns: &Columns,
        earlier: Edge,
        earlier_level: &Self,
    ) {
        let split = &tree.splits[index as usize];
        (self.shares, self.place) = (split.shares, split.place as usize);
        let mut sides = Block::<N>::ZEROS;
        let by_side = [split.shares[RIGHT], -split.shares[LEFT]];
        let values = &columns.at(split.place)[..N * LANES];
        tree.write_sides(index, values, by_side, sides.0.as_flattened_mut());
        let sign = SIGNS[usize::from(earlier.side)];
        for (vector, out) in self.deviation.0.iter_mut().enumerate() {
            let is_on_path = (earlier_level.deviation.load(simd, vector) * sign).simd_gt(0.0);
            is_on_path.select(sides.load(simd, vector), f64x8::splat(simd, 0.0)).store_array(out);
        }
    }

    #[inline(always)]
    fn reach_from<S: Simd>(&mut self, simd: S, parent: &Self, side: usize, points: usize) {
        let share = parent.shares[side];
        for point in 0..points {
            let known = parent.known[point] * SIGNS[side];
            for (vector, out) in self.reach[point].0.iter_mut().enumerate() {
                let chance = parent.deviation.load(simd, vector) * known + share;
                (parent.reach[point].load(simd, vector) * chance).store_array(out);
            }
        }
    }
}

/// Either kind of [`Mean`]. As a type, it is chosen outside the loops.
trait Operand: Copy {
    fn load<S: Simd, const N: usize>(
        self,
        simd: S,
        means: &[[Block<N>; POINTS]],
        point: usize,
        vector: usize,
    ) -> f64x8<S>;
}

impl Operand for f64 {
    #[inline(always)]
    fn load<S: Simd, const N: usize>(
        self,
        simd: S,
        _: &[[Block<N>; POINTS]],
        _: usize,
        _: usize,
    ) -> f64x8<S> {
        f64x8::splat(simd, self)
    }
}

impl Operand for u32 {
    #[inline(always)]
    fn load<S: Simd, const N: usize>(
        self,
        simd: S,
        means: &[[Block<N>; POINTS]],
        point: usize,
        vector: usize,
    ) -> f64x8<S> {
        means[self as usize][point].load(simd, vector)
    }
}
