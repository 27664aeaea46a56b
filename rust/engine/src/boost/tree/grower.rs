//! Growing one tree, best leaf first.
//!
//! A leaf is *expanded* when its rows are divided and its children are searched. Where a request to
//! the source is slow, leaves are expanded ahead of their turn, and some turns never come. That
//! changes nothing in the tree: a node's best split depends only on its rows and its path.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::allowed::allowed_features;
use super::criterion::{Bounds, Criterion, UNBOUNDED};
use super::draft::{Choice, Draft, DraftNode, bounds_of_children};
use super::search::{Search, Split};
use crate::Result;
use crate::boost::Params;
use crate::boost::data::Layout;
use crate::boost::source::{Histogram, SHARED_COST, Source, make_room, new_cells};
use crate::boost::sums::{Cell, minus};
use crate::runtime::random::Seed;
use crate::runtime::simd::vectorized;
use crate::runtime::{cancel, memory, parallel};

/// Leaves keep their histograms up to this many bytes. The others' children are both filled.
const KEPT_BYTES: usize = 1 << 27;
/// With more cells than this, a kept histogram soon leaves a core's cache.
const CACHED_CELLS: usize = 1 << 15;

pub struct Grower<'a> {
    params: &'a Params,
    layout: &'a Layout,
    criterion: Criterion,
    source: &'a mut dyn Source,
    /// Histograms that no node is using.
    pool: &'a mut Vec<Histogram>,
    /// By their numbers in the source.
    nodes: Vec<Node>,
    /// How many of them have a histogram.
    kept: usize,
}

struct Node {
    rows: usize,
    sums: Cell,
    depth: usize,
    bounds: Bounds,
    /// The distinct columns tested above it, if interactions are constrained.
    path: Vec<u32>,
    seed: Seed,
    /// If not, its histogram serves only to give its sibling's.
    may_split: bool,
    choice: Option<Choice>,
    histogram: Option<Histogram>,
    /// Once it is expanded. The right child is the next node.
    left: Option<usize>,
}

/// A node whose histogram is filled, and its sibling with the parent's histogram, if that was kept.
type Fill = (usize, Option<(usize, Histogram)>);

/// The draft's leaves that have a split: by the bits of the gain, which is positive, and then by
/// the earlier place in the draft.
type Queue = BTreeMap<(u64, Reverse<usize>), usize>;

impl<'a> Grower<'a> {
    pub fn new(
        params: &'a Params,
        layout: &'a Layout,
        criterion: Criterion,
        source: &'a mut dyn Source,
        pool: &'a mut Vec<Histogram>,
    ) -> Self {
        Self { params, layout, criterion, source, pool, nodes: Vec::new(), kept: 0 }
    }

    /// The source has so many `rows` in its root.
    pub fn grow(mut self, rows: usize, seed: Seed) -> Result<Draft> {
        let (sums, depth, path, choice, histogram, left) = Default::default();
        let (bounds, may_split) = (UNBOUNDED, true);
        self.nodes.push(Node {
            rows,
            sums,
            depth,
            bounds,
            path,
            seed,
            may_split,
            choice,
            histogram,
            left,
        });
        self.source.advance(&[], &[0], self.criterion.fixed_point)?;
        self.search((0, None));

        let (mut draft, mut queue) = (Draft::new(self.draft_node(0)), Queue::new());
        self.enqueue(&mut queue, 0, 0);
        for room in (1..self.params.max_leaf_nodes.unwrap_or(usize::MAX)).rev() {
            let Some(((_, Reverse(place)), node)) = queue.pop_last() else { break };
            cancel::checkpoint();
            if self.nodes[node].left.is_none() {
                let mut batch = vec![node];
                self.look_ahead(&queue, room - 1, &mut batch);
                self.expand(&batch, room == 1)?;
            }
            let Node { choice, left, .. } = &mut self.nodes[node];
            let (choice, left) = choice.take().zip(*left).expect("the node has been expanded");
            let first =
                draft.split(place, choice, [left, left + 1].map(|child| self.draft_node(child)));
            (0..2).for_each(|side| self.enqueue(&mut queue, first + side, left + side));
        }
        self.pool.extend(self.nodes.into_iter().filter_map(|node| node.histogram));
        Ok(draft)
    }

    fn gain_bits(&self, node: usize) -> Option<u64> {
        self.nodes[node].choice.as_ref().map(|choice| choice.gain.to_bits())
    }

    fn enqueue(&self, queue: &mut Queue, place: usize, node: usize) {
        queue.extend(self.gain_bits(node).map(|gain| ((gain, Reverse(place)), node)));
    }

    fn draft_node(&self, node: usize) -> DraftNode {
        let Node { rows, sums, bounds, .. } = self.nodes[node];
        let (hessian, value) =
            (self.criterion.fixed_point.sums(sums).hessian, self.criterion.value(sums, bounds));
        DraftNode { rows, hessian, value, grown_as: node, split: None }
    }

    /// Adds the leaves that the next `splits` would take if no better ones turned up.
    fn look_ahead(&self, queue: &Queue, splits: usize, batch: &mut Vec<usize>) {
        let most = self.source.most_at_once();
        if most == 1 {
            return;
        }
        let mut splits = splits.min(4 * most);
        let best = queue.iter().rev().take(splits);
        let mut waiting: BinaryHeap<_> = best.map(|(&(gain, _), &node)| (gain, node)).collect();
        while let Some((_, node)) = waiting.pop().filter(|_| batch.len() < most && splits > 0) {
            if let Some(left) = self.nodes[node].left {
                let children = left..left + 2;
                waiting.extend(children.filter_map(|child| Some((self.gain_bits(child)?, child))));
                splits -= 1;
            } else {
                batch.push(node);
                // One of its children is likely to take a split too.
                splits = splits.saturating_sub(2);
            }
        }
    }

    /// If the split `is_last`, its children need no search.
    fn expand(&mut self, batch: &[usize], is_last: bool) -> Result<()> {
        let mut fills: Vec<Fill> = Vec::new();
        for &node in batch {
            let left = self.add_children(node, is_last);
            let is_left_smaller = self.nodes[left].rows <= self.nodes[left + 1].rows;
            let children = if is_left_smaller { [left, left + 1] } else { [left + 1, left] };
            let is_searched = children.map(|child| self.nodes[child].may_split);
            let histogram = self.nodes[node].histogram.take();
            self.kept -= usize::from(histogram.is_some());
            match histogram {
                Some(histogram) if is_searched.contains(&true) => {
                    fills.push((children[0], Some((children[1], histogram))))
                }
                unused => {
                    self.pool.extend(unused);
                    let searched = children.into_iter().zip(is_searched).filter(|&(_, is)| is);
                    fills.extend(searched.map(|(child, _)| (child, None)));
                }
            }
        }
        let choices = batch.iter().filter_map(|&node| self.nodes[node].choice.as_ref());
        let divisions: Vec<_> = choices.map(|choice| &choice.division).collect();
        let wanted: Vec<_> = fills.iter().map(|&(node, _)| node).collect();
        self.source.advance(&divisions, &wanted, self.criterion.fixed_point)?;
        fills.into_iter().for_each(|fill| self.search(fill));
        Ok(())
    }

    /// Returns the left one's number.
    fn add_children(&mut self, node: usize, is_last: bool) -> usize {
        let (parent, left) = (&self.nodes[node], self.nodes.len());
        let choice = parent.choice.as_ref().expect("only a node with a split is expanded");
        let is_last = is_last || Some(parent.depth + 1) == self.params.max_depth;
        let sums = [choice.left_sums, minus(parent.sums, choice.left_sums)];
        let values = sums.map(|sums| self.criterion.value(sums, parent.bounds));
        let bounds = bounds_of_children(parent.bounds, values, choice.constraint);
        let mut path = parent.path.clone();
        if self.params.interactions.is_some() && !path.contains(&choice.rule.feature) {
            path.push(choice.rule.feature);
        }
        let children = [0, 1].map(|side| Node {
            rows: self.criterion.fixed_point.rows(sums[side]),
            sums: sums[side],
            depth: parent.depth + 1,
            bounds: bounds[side],
            path: path.clone(),
            // The lower branches are the columns' own.
            seed: parent.seed.branch((1 << 32) + side as u64),
            may_split: !is_last && self.criterion.may_split(sums[side]),
            choice: None,
            histogram: None,
            left: None,
        });
        self.nodes[node].left = Some(left);
        children.into_iter().for_each(|child| memory::push(&mut self.nodes, child));
        left
    }

    /// Fills one node's histogram, and turns its parent's into its sibling's by subtraction. Each
    /// of the two is searched.
    fn search(&mut self, (node, mut sibling): Fill) {
        let (layout, fixed_point) = (self.layout, self.criterion.fixed_point);
        self.source.turn_to(node, fixed_point);
        let mut histogram = self.should_keep(node).then(|| self.pool.pop().unwrap_or_default());
        histogram.iter_mut().for_each(|histogram| make_room(histogram, layout));
        let search = self.search_of(node);
        let sibling_search = sibling.as_ref().and_then(|&(node, _)| self.search_of(node));
        let mut parent_groups = sibling.iter_mut().flat_map(|(_, histogram)| histogram);
        let mut own_groups = histogram.iter_mut().flatten();
        let groups =
            (0..layout.groups.len()).map(|index| (index, own_groups.next(), parent_groups.next()));
        let cost = 3 * layout.cells + self.nodes[node].rows * layout.row_cost;
        let (is_large, source) = (layout.groups.len() > 1 && cost > SHARED_COST, &*self.source);

        let found = parallel::map(is_large, groups, |(index, kept_cells, parent_cells)| {
            let (group, mut passing_cells) = (&layout.groups[index], None);
            let cells = kept_cells.unwrap_or_else(|| passing_cells.insert(new_cells(group)));
            source.write(node, index, fixed_point, cells);
            let split = search.as_ref().and_then(|search| search.best_in(layout, group, cells));
            let sibling_split =
                sibling_search.as_ref().zip(parent_cells).and_then(|(search, rest)| {
                    subtract(rest, &cells[..group.cells()]);
                    search.best_in(layout, group, rest)
                });
            (cells[0], (split, sibling_split))
        });
        self.nodes[node].sums = found[0].0;
        let (splits, sibling_splits) = found.into_iter().map(|(_, splits)| splits).unzip();
        self.choose(node, splits, histogram);
        if let Some((node, histogram)) = sibling {
            self.choose(node, sibling_splits, Some(histogram));
        }
    }

    /// Filling both children of a small node is quicker than fetching its histogram from memory.
    fn should_keep(&self, node: usize) -> bool {
        let (Layout { cells, row_cost, .. }, node) = (self.layout, &self.nodes[node]);
        let is_small = *cells > CACHED_CELLS && node.rows * row_cost < 2 * cells;
        node.may_split && !is_small && self.kept * cells * size_of::<Cell>() < KEPT_BYTES
    }

    fn search_of(&self, node: usize) -> Option<Search> {
        let Node { bounds, seed, may_split, ref path, .. } = self.nodes[node];
        may_split.then(|| Search {
            criterion: self.criterion,
            bounds,
            is_allowed: allowed_features(&self.layout.features, self.params, path, seed),
            drawn_thresholds: self.params.drawn_thresholds,
            seed,
        })
    }

    /// Takes the best split of each group.
    fn choose(
        &mut self,
        node: usize,
        splits: Vec<Option<Split>>,
        mut histogram: Option<Histogram>,
    ) {
        if let Some(split) = splits.into_iter().flatten().reduce(Split::better) {
            let Node { rows, sums, bounds, .. } = self.nodes[node];
            let gain = split.score - self.criterion.score(sums, bounds);
            let is_left_larger = 2 * self.criterion.fixed_point.rows(split.left) > rows;
            self.nodes[node].choice =
                Some(Choice::new(node, split, gain, is_left_larger, self.layout));
            self.nodes[node].histogram = histogram.take_if(|_| self.should_keep(node));
            self.kept += usize::from(self.nodes[node].histogram.is_some());
        }
        self.pool.extend(histogram);
    }
}

fn subtract(whole: &mut [Cell], part: &[Cell]) {
    vectorized!(|_| {
        whole.iter_mut().zip(part).for_each(|(whole, &part)| *whole = minus(*whole, part))
    })
}
