//! A random binary partition of points, in which close points tend to share a leaf.

use crate::runtime::cancel;
use crate::runtime::random::Seed;

/// A row's rank in each of up to 32 columns, scaled to a byte.
pub type Point = [u8; 32];

const MAX_LEAF_LEN: usize = 32;

/// The Manhattan distance.
#[inline(always)]
pub fn compute_distance(a: &Point, b: &Point) -> u32 {
    a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).unsigned_abs()).sum()
}

/// A point goes left if its distance to the first pivot, less that to the second, is below `median`.
#[derive(Clone, Copy, Default)]
struct Split {
    pivots: [u32; 2],
    median: i32,
}

impl Split {
    fn project_point(self, point: &Point, points: &[Point]) -> i32 {
        let [first, second] =
            self.pivots.map(|pivot| compute_distance(point, &points[pivot as usize]));
        first as i32 - second as i32
    }
}

/// A complete tree. Node `n` has the children `2n` and `2n + 1`, which each take half of its points.
pub struct PartitionTree {
    /// From node 1. The leaves follow the last split.
    splits: Vec<Split>,
    /// The indices of the points, leaf by leaf.
    order: Vec<u32>,
}

impl PartitionTree {
    pub fn new(points: &[Point], seed: Seed) -> Self {
        let mut splits =
            vec![Split::default(); points.len().div_ceil(MAX_LEAF_LEN).next_power_of_two()];
        let mut keyed: Vec<_> = (0..points.len() as u32).map(|index| (0, index)).collect();
        for (node, split) in splits.iter_mut().enumerate().skip(1) {
            cancel::at_step(node);
            let (range, seed) = (get_range(node, points.len()), seed.branch(node as u64));
            let left_len = get_range(2 * node, points.len()).len();
            let members = &mut keyed[range];
            split.pivots = [0, 1].map(|pivot| {
                members[(seed.branch(pivot).unit() * members.len() as f64) as usize].1
            });
            members.iter_mut().for_each(|(key, index)| {
                *key = split.project_point(&points[*index as usize], points)
            });
            split.median = members.select_nth_unstable(left_len).1.0;
        }
        Self { splits, order: keyed.into_iter().map(|(_, index)| index).collect() }
    }

    pub fn leaves(&self) -> impl Iterator<Item = &[u32]> {
        (self.splits.len()..2 * self.splits.len())
            .map(|leaf| &self.order[get_range(leaf, self.order.len())])
    }

    /// The members of the leaf that `query` falls in. `points` are those that the tree was built on.
    pub fn find_leaf(&self, query: &Point, points: &[Point]) -> &[u32] {
        let mut node = 1;
        while let Some(split) = self.splits.get(node) {
            node = 2 * node + usize::from(split.project_point(query, points) >= split.median);
        }
        &self.order[get_range(node, self.order.len())]
    }
}

/// The part of `len` points that a node has.
fn get_range(node: usize, len: usize) -> std::ops::Range<usize> {
    let (depth, offset) = (node.ilog2(), node - (1 << node.ilog2()));
    (offset * len) >> depth..((offset + 1) * len) >> depth
}
