//! A tree as the flat list of steps that [`super::path_dependent`] runs.

use foldhash::{HashMap, HashMapExt};

use super::quadrature::{Point, points_for};
use super::tree::{Child, LEFT, RIGHT, ShapTree};
use crate::runtime::memory;

/// The way from a split to one of its children. Level 0 stands above the root, and every row goes
/// left there.
#[derive(Clone, Copy)]
pub struct Edge {
    pub level: u32,
    pub side: u8,
    /// The product of the shares of this edge and of those above it that test the same feature.
    pub feature_share: f64,
}

const TOP: Edge = Edge { level: 0, side: LEFT as u8, feature_share: 1.0 };

/// A subtree's mean of one score.
#[derive(Clone, Copy)]
pub enum Mean {
    /// The same for every row, as at a leaf.
    Constant(f64),
    /// Where an earlier [`Step::Join`] left it.
    Slot(u32),
}

#[derive(Clone, Copy)]
pub enum Step {
    /// Goes down to a split, on `side` of its parent. `earlier` is the last edge above that tests
    /// the same feature.
    Descend { split: u32, level: u32, side: u8, earlier: Edge },
    /// Combines the means of the children of the split at `level`, and credits its feature.
    Join { level: u32, score: u32, children: [Mean; 2], slot: u32 },
}

#[derive(Default)]
pub struct Program {
    pub steps: Vec<Step>,
    pub points: Vec<Point>,
    pub levels: usize,
    pub slots: usize,
    /// The mean over the training data of each score that the tree adds to.
    pub means: Vec<(u32, f64)>,
}

/// One score of a finished subtree.
#[derive(Clone, Copy)]
struct Part {
    score: u32,
    mean: Mean,
    training_mean: f64,
}

/// A split on the path from the root.
struct Open {
    split: u32,
    earlier: Edge,
    /// The distinct features on the path, its own included.
    features: usize,
    /// The left child's scores, once that is finished.
    left: Option<Vec<Part>>,
}

#[derive(Default)]
struct Builder {
    program: Program,
    free_slots: Vec<u32>,
}

impl Program {
    pub fn new(tree: &ShapTree) -> Self {
        let (mut builder, mut path) = (Builder::default(), Vec::<Open>::new());
        // By a feature's place, the last edge on the path that tests it.
        let mut last_edges = HashMap::<u32, Edge>::new();
        let (mut next, mut most_features) = (&tree.root, 0);
        let parts = 'walk: loop {
            match next {
                &Child::Split(split) => {
                    let place = tree.splits[split as usize].place;
                    let earlier = last_edges.get(&place).copied().unwrap_or(TOP);
                    let (side, features) = path.last().map_or((0, 0), |parent| {
                        (u8::from(parent.left.is_some()), parent.features)
                    });
                    let features = features + usize::from(earlier.level == 0);
                    path.push(Open { split, earlier, features, left: None });
                    let level = path.len() as u32;
                    builder.push(Step::Descend { split, level, side, earlier });
                    builder.program.levels = builder.program.levels.max(path.len());
                    most_features = most_features.max(features);
                }
                Child::Leaf(leaf) => {
                    let mut parts: Vec<_> = tree.values(leaf).iter().map(Part::constant).collect();
                    loop {
                        let level = path.len() as u32;
                        let Some(open) = path.last_mut() else { break 'walk parts };
                        let Some(left) = open.left.take() else {
                            open.left = Some(parts);
                            break;
                        };
                        let split = &tree.splits[open.split as usize];
                        parts = builder.join(level, split.shares, [&left, &parts]);
                        last_edges.insert(split.place, open.earlier);
                        path.pop();
                    }
                }
            }
            let open = &path[path.len() - 1];
            let (split, side) = (&tree.splits[open.split as usize], open.left.is_some());
            let feature_share = open.earlier.feature_share * split.shares[usize::from(side)];
            let edge = Edge { level: path.len() as u32, side: side.into(), feature_share };
            last_edges.insert(split.place, edge);
            next = &split.children[usize::from(side)];
        };
        builder.program.steps.shrink_to_fit();
        let means = parts.iter().map(|part| (part.score, part.training_mean)).collect();
        Self { points: points_for(most_features), means, ..builder.program }
    }
}

impl Part {
    fn constant(&(score, value): &(u32, f64)) -> Self {
        Self { score, mean: Mean::Constant(value), training_mean: value }
    }
}

impl Builder {
    fn push(&mut self, step: Step) {
        memory::push(&mut self.program.steps, step);
    }

    /// Adds a step for each score that either child has. A deep subtree holds few of many classes.
    fn join(&mut self, level: u32, shares: [f64; 2], mut children: [&[Part]; 2]) -> Vec<Part> {
        let mut joined = Vec::new();
        while let Some(score) = children.iter().filter_map(|parts| Some(parts.first()?.score)).min()
        {
            let [left, right] = children.each_mut().map(|parts| match parts.first() {
                Some(&part) if part.score == score => {
                    *parts = &parts[1..];
                    part
                }
                _ => Part::constant(&(score, 0.0)),
            });
            for part in [left, right] {
                if let Mean::Slot(slot) = part.mean {
                    self.free_slots.push(slot);
                }
            }
            let slot = self.free_slots.pop().unwrap_or(self.program.slots as u32);
            self.program.slots = self.program.slots.max(slot as usize + 1);
            self.push(Step::Join { level, score, children: [left.mean, right.mean], slot });
            let training_mean =
                shares[LEFT] * left.training_mean + shares[RIGHT] * right.training_mean;
            joined.push(Part { score, mean: Mean::Slot(slot), training_mean });
        }
        joined
    }
}
