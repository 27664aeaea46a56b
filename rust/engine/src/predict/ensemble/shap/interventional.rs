//! SHAP values in which an unknown feature takes its value from a background row.
//!
//! Take a row, a background row and a leaf. On the way to the leaf, the row *fails* the tests of
//! some x features, and the background row those of some z. If both fail the same feature, no mix
//! of the two reaches the leaf. Otherwise each of the z gains the leaf's value times
//! (z - 1)! x! / (x + z)!, and each of the x loses it times z! (x - 1)! / (x + z)!.
//!
//! The walk takes together the rows that have failed the same features, and keeps a bit for each
//! background row that can still mix with them. So a shallow tree's cost for a row hardly depends on
//! the background, and a deep tree is walked only where some mix can go.

use std::ops::Range;

use super::tree::{Child, LEFT, RIGHT, ShapTree};
use super::{Columns, Layout};
use crate::Result;
use crate::input::Features;
use crate::runtime::bands::pieces;
use crate::runtime::parallel::{self, require_room_on_each_thread};
use crate::runtime::progress::Progress;
use crate::runtime::simd::vectorized;
use crate::runtime::{cancel, memory};

/// A bit for each row of a block of the background.
type Mask = u128;
const BLOCK: usize = Mask::BITS as usize;

/// More rows make larger groups, but their values should stay in cache.
const BAND_BYTES: usize = 1 << 19;
/// Shapley's weights are kept in a table for up to this many features of each kind.
const TABULATED: usize = 32;

pub fn band_rows(rows: usize, layout: Layout) -> usize {
    let most = (BAND_BYTES / (size_of::<f64>() * layout.used.len())).clamp(512, 4096);
    let bands = rows.div_ceil(most).next_multiple_of(parallel::threads());
    rows.div_ceil(bands.max(1)).max(1)
}

pub struct Background {
    blocks: Vec<Columns>,
    /// [`shapley_weight`] over the number of rows.
    weights: Vec<[f64; TABULATED]>,
    rows: f64,
}

/// The share of the orders of all these features and one more in which that one comes just after
/// the `earlier` ones.
fn shapley_weight(earlier: usize, later: usize) -> f64 {
    let (few, many) = (earlier.min(later), earlier.max(later));
    let share: f64 = (1..=few).map(|count| count as f64 / (many + count) as f64).product();
    share / (few + many + 1) as f64
}

impl Background {
    /// `read` gives some rows, padded to a length.
    pub fn new<'a>(
        x: Features<'a>,
        read: impl Fn(Features<'a>, Range<usize>, usize) -> Result<Columns>,
    ) -> Result<Self> {
        let blocks = pieces(0..x.rows(), BLOCK).map(|rows| read(x, rows.clone(), rows.len()));
        let rows = x.rows() as f64;
        let weights = (0..TABULATED)
            .map(|earlier| std::array::from_fn(|later| shapley_weight(earlier, later) / rows));
        Ok(Self { blocks: blocks.collect::<Result<_>>()?, weights: weights.collect(), rows })
    }

    #[inline(always)]
    fn weight(&self, earlier: usize, later: usize) -> f64 {
        let tabulated = self.weights.get(earlier).and_then(|weights| weights.get(later));
        tabulated.copied().unwrap_or_else(|| shapley_weight(earlier, later) / self.rows)
    }

    /// Adds the values of the rows in `columns` to `out`.
    pub fn explain(
        &self,
        trees: &[ShapTree],
        columns: &Columns,
        layout: Layout,
        progress: &Progress,
        out: &mut [f64],
    ) {
        let rows = columns.stride;
        require_room_on_each_thread(layout.used.len() * size_of::<Option<Tested>>());
        let mut walk = Walk {
            background: self,
            columns,
            layout,
            out,
            rows: (0..rows as u32).collect(),
            values: vec![0.0; rows],
            sides: vec![false; rows],
            goes_left: Vec::new(),
            path: Vec::new(),
            positions: vec![None; layout.used.len()],
            tasks: Vec::new(),
            by_failures: Vec::new(),
            shares: Vec::new(),
        };
        for tree in trees {
            for block in &self.blocks {
                cancel::checkpoint();
                vectorized!(|_| walk.add(tree, block));
            }
            progress.advance(rows);
        }
    }
}

/// How a group of rows and the background have fared in the path's tests of one feature.
#[derive(Clone, Copy)]
struct Tested {
    place: u32,
    rows_fail: bool,
    background_fails: Mask,
}

enum Task<'a> {
    /// Takes a group of rows to a child, whose edge changes the path at `position`. `live` has
    /// the background rows that pass every test that the group fails.
    Enter { child: &'a Child, group: Range<usize>, live: Mask, position: usize, tested: Tested },
    /// Puts back what the path had at `position`, or else takes its last feature off.
    Leave { position: usize, before: Option<Tested> },
}

struct Walk<'a> {
    background: &'a Background,
    columns: &'a Columns,
    layout: Layout<'a>,
    out: &'a mut [f64],
    /// A group is a range of these.
    rows: Vec<u32>,
    values: Vec<f64>,
    sides: Vec<bool>,
    /// The background rows that go left at each split.
    goes_left: Vec<Mask>,
    /// The distinct features on the path, and by place, where each is among them.
    path: Vec<Tested>,
    positions: Vec<Option<u32>>,
    tasks: Vec<Task<'a>>,
    /// At a leaf: the live background rows by how many features they fail, in binary.
    by_failures: Vec<Mask>,
    /// At a leaf: the share of its value that each feature of the path gets.
    shares: Vec<f64>,
}

impl<'a> Walk<'a> {
    #[inline(always)]
    fn add(&mut self, tree: &'a ShapTree, block: &Columns) {
        let Child::Split(root) = tree.root else { return };
        self.test_background(tree, block);
        self.divide(tree, root, 0..self.rows.len(), Mask::MAX >> (BLOCK - block.stride));
        let mut steps = 0;
        while let Some(task) = self.tasks.pop() {
            steps += 1;
            cancel::at_step(steps);
            match task {
                Task::Enter { child, group, live, position, tested } => {
                    self.path[position] = tested;
                    match child {
                        &Child::Split(split) => self.divide(tree, split, group, live),
                        Child::Leaf(leaf) => self.credit(tree.values(leaf), group, live),
                    }
                }
                Task::Leave { position, before: Some(before) } => self.path[position] = before,
                Task::Leave { position, before: None } => {
                    self.positions[self.path[position].place as usize] = None;
                    self.path.truncate(position);
                }
            }
        }
    }

    #[inline(always)]
    fn test_background(&mut self, tree: &ShapTree, block: &Columns) {
        self.goes_left.clear();
        let splits = tree.splits.len();
        memory::grow(splits * size_of::<Mask>(), || self.goes_left.try_reserve(splits));
        let mut bytes = [0u8; BLOCK];
        for (index, split) in (0..).zip(&tree.splits) {
            tree.write_sides(index, block.at(split.place), [1, 0], &mut bytes);
            // The product gathers the lowest bit of each byte in its top byte.
            let gathered: [u8; BLOCK / 8] = std::array::from_fn(|word| {
                let bytes = u64::from_le_bytes(bytes.as_chunks().0[word]);
                (bytes.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
            });
            self.goes_left.push(Mask::from_le_bytes(gathered));
        }
    }

    /// Sends a group on to both children of a split. Every row visits the left child first.
    #[inline(always)]
    fn divide(&mut self, tree: &'a ShapTree, index: u32, group: Range<usize>, live: Mask) {
        let split = &tree.splits[index as usize];
        let (place, goes_left) = (split.place, self.goes_left[index as usize]);
        let known = self.positions[place as usize].map(|position| position as usize);
        let position = known.unwrap_or(self.path.len());
        self.tasks.push(Task::Leave { position, before: known.map(|known| self.path[known]) });
        if known.is_none() {
            self.positions[place as usize] = Some(position as u32);
            self.path.push(Tested { place, rows_fail: false, background_fails: 0 });
        }

        let before = self.path[position];
        let middle = if before.rows_fail { group.end } else { self.partition(tree, index, &group) };
        let parts = [group.start..middle, middle..group.end];
        for (side, fails_here) in [(RIGHT, goes_left), (LEFT, !goes_left)] {
            let (child, background_fails) =
                (&split.children[side], before.background_fails | fails_here);
            if matches!(child, Child::Leaf(values) if values.is_empty()) {
                continue;
            }
            for (rows_side, group) in parts.clone().into_iter().enumerate() {
                let rows_fail = before.rows_fail || rows_side != side;
                let live = if rows_fail { live & !background_fails } else { live };
                if !group.is_empty() && live != 0 {
                    let tested = Tested { place, rows_fail, background_fails };
                    self.tasks.push(Task::Enter { child, group, live, position, tested });
                }
            }
        }
    }

    /// Puts the rows that go left first, and returns where the others start.
    #[inline(always)]
    fn partition(&mut self, tree: &ShapTree, index: u32, group: &Range<usize>) -> usize {
        let column = self.columns.at(tree.splits[index as usize].place);
        let rows = &mut self.rows[group.clone()];
        let (values, sides) = (&mut self.values[..rows.len()], &mut self.sides[..rows.len()]);
        values.iter_mut().zip(&*rows).for_each(|(value, &row)| *value = column[row as usize]);
        tree.write_sides(index, values, [true, false], sides);
        let mut left = 0;
        for (next, &goes_left) in sides.iter().enumerate() {
            rows.swap(left, next);
            left += usize::from(goes_left);
        }
        group.start + left
    }

    /// Shares a leaf's values among the features of its path.
    #[inline(always)]
    fn credit(&mut self, values: &[(u32, f64)], group: Range<usize>, live: Mask) {
        self.find_shares(live);
        let Layout { width, .. } = self.layout;
        for (tested, &share) in
            self.path.iter().zip(&self.shares).filter(|(_, share)| **share != 0.0)
        {
            let start = self.layout.start_of(tested.place as usize);
            for &(score, value) in values {
                let (out, amount) = (&mut self.out[start + score as usize..], share * value);
                for &row in &self.rows[group.clone()] {
                    out[row as usize * width] += amount;
                }
            }
        }
    }

    #[inline(always)]
    fn find_shares(&mut self, mut live: Mask) {
        let Self { background, path, by_failures, shares, .. } = self;
        by_failures.clear();
        by_failures.resize(path.len().ilog2() as usize + 1, 0);
        for tested in path.iter() {
            let mut carry = tested.background_fails;
            for digits in by_failures.iter_mut() {
                (*digits, carry) = (*digits ^ carry, *digits & carry);
            }
        }
        let x = path.iter().filter(|tested| tested.rows_fail).count();
        shares.clear();
        shares.resize(path.len(), 0.0);
        let mut loss = 0.0;
        while live != 0 {
            // The background rows that fail as many features as the first of them does.
            let (first, mut alike, mut z) = (live.isolate_lowest_one(), live, 0);
            for &digits in by_failures.iter().rev() {
                let is_set = digits & first != 0;
                alike &= if is_set { digits } else { !digits };
                z = 2 * z + usize::from(is_set);
            }
            live &= !alike;
            // Where x or z is zero, no feature takes the weight.
            loss += f64::from(alike.count_ones()) * background.weight(z, x.saturating_sub(1));
            let gain = background.weight(z.saturating_sub(1), x);
            for (share, tested) in shares.iter_mut().zip(path.iter()) {
                *share += f64::from((alike & tested.background_fails).count_ones()) * gain;
            }
        }
        for (share, tested) in shares.iter_mut().zip(path.iter()) {
            *share = if tested.rows_fail { -loss } else { *share };
        }
    }
}
