//! The order of growth. Either order makes pieces of the tree, which are then joined in preorder.

use std::collections::BTreeMap;

use super::grower::{Grower, PendingNode, Place, SplitNode};
use super::worker::Worker;
use crate::criterion::Criterion;
use crate::model::TreeBuilder;
use crate::runtime::parallel;

/// A subtree of fewer cells (rows times features) is not worth moving to another core.
const MOVED_CELLS: usize = 1 << 11;

/// Splits every node that can be split.
pub fn depth_first<'a, C: Criterion>(
    grower: &Grower<'a, C>,
    root: PendingNode<'a, C>,
) -> TreeBuilder {
    if parallel::threads() == 1 {
        return grow_subtree(grower, root, &mut grower.worker()).1;
    }
    let features = grower.plan.cells_per_row;
    // Small enough that all threads finish together, and large enough that there are few pieces.
    let piece_cells = (root.rows() * features / 32).clamp(2 * MOVED_CELLS, 1 << 17);
    let new_state = || (grower.worker(), Vec::new());
    let states = parallel::drain(root, new_state, |(worker, pieces), mut pending_node, pass_on| {
        while pending_node.rows() * features > piece_cells {
            let (place, mut builder) = (pending_node.place, TreeBuilder::default());
            let children = grow_node(grower, pending_node, worker, &mut builder);
            pieces.push((place, builder));
            let Some([left, right]) = children else { return };
            // The larger child stays with the core whose cache holds it.
            let [smaller, larger] =
                if left.rows() < right.rows() { [left, right] } else { [right, left] };
            if smaller.rows() * features < MOVED_CELLS {
                pieces.push(grow_subtree(grower, smaller, worker));
            } else {
                pass_on(smaller);
            }
            pending_node = larger;
        }
        pieces.push(grow_subtree(grower, pending_node, worker));
    });
    join(states.into_iter().flat_map(|(_, pieces)| pieces).collect())
}

fn grow_subtree<'a, C: Criterion>(
    grower: &Grower<'a, C>,
    root: PendingNode<'a, C>,
    worker: &mut Worker<'a, C>,
) -> (Place, TreeBuilder) {
    let (place, mut builder) = (root.place, TreeBuilder::default());
    let (mut next, mut pending_nodes) = (Some(root), Vec::new());
    while let Some(pending_node) = next.take().or_else(|| pending_nodes.pop()) {
        if let Some([left, right]) = grow_node(grower, pending_node, worker, &mut builder) {
            pending_nodes.push(right);
            next = Some(left);
        }
    }
    (place, builder)
}

#[inline(always)]
fn grow_node<'a, C: Criterion>(
    grower: &Grower<'a, C>,
    pending_node: PendingNode<'a, C>,
    worker: &mut Worker<'a, C>,
    builder: &mut TreeBuilder,
) -> Option<[PendingNode<'a, C>; 2]> {
    let split_node = grower.examine(pending_node, worker);
    worker.record(split_node.as_ref().map(SplitNode::candidate), builder);
    if split_node.is_none() {
        worker.report_leaf();
    }
    split_node.map(|split_node| grower.divide(split_node, worker))
}

/// Splits the leaf that gains most, until there are `max_leaves`.
pub fn best_first<'a, C: Criterion>(
    grower: &Grower<'a, C>,
    root: PendingNode<'a, C>,
    max_leaves: usize,
) -> TreeBuilder {
    let mut worker = grower.worker();
    let mut pieces = Vec::new();
    // Keyed by gain and then by age. The bits of a non-negative float sort as its value does.
    let mut frontier = BTreeMap::new();
    let mut pending_nodes: Vec<PendingNode<'a, C>> = vec![root];
    for leaves in 1.. {
        for pending_node in pending_nodes.drain(..) {
            let (place, mut leaf, mut inner) =
                (pending_node.place, TreeBuilder::default(), TreeBuilder::default());
            if let Some(split_node) = grower.examine(pending_node, &mut worker) {
                worker.record(Some(split_node.candidate()), &mut inner);
                frontier.insert(
                    (
                        split_node.candidate().gain.max(0.0).abs().to_bits(),
                        std::cmp::Reverse(pieces.len()),
                    ),
                    (split_node, inner),
                );
            }
            worker.record(None, &mut leaf);
            pieces.push((place, leaf));
        }
        let Some(((_, index), (split_node, inner))) =
            frontier.pop_last().filter(|_| leaves < max_leaves)
        else {
            break;
        };
        pieces[index.0].1 = inner;
        grower.progress.advance(1);
        pending_nodes.extend(grower.divide(split_node, &mut worker));
        // Nodes on the frontier hold their buffers for a long time, so they must not get oversized
        // ones.
        worker.divider.release_spares();
    }
    join(pieces)
}

fn join(mut pieces: Vec<(Place, TreeBuilder)>) -> TreeBuilder {
    pieces.sort_unstable_by_key(|(place, _)| place.preorder());
    let builders = || pieces.iter().map(|(_, builder)| builder);
    TreeBuilder {
        nodes: parallel::concat(builders().map(|builder| &builder.nodes[..])),
        categories: parallel::concat(builders().map(|builder| &builder.categories[..])),
        means: parallel::concat(builders().map(|builder| &builder.means[..])),
        class_weights: parallel::concat(builders().map(|builder| &builder.class_weights[..])),
    }
}
