//! Nearest neighbours, by the distance between rows' ranks in some numeric columns.

use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};

use super::partition_tree::{PartitionTree, Point, compute_distance};
use super::{map_chunks, read_columns};
use crate::dataset::{Edges, runs_of};
use crate::error::require;
use crate::input::Features;
use crate::runtime::random::Seed;
use crate::runtime::simd::vectorized;
use crate::runtime::{cancel, memory, parallel};
use crate::{Error, Result};

/// Ranks are estimated from at most this many rows.
const RANKED_ROW_COUNT: usize = 2048;
const TREE_COUNT: u64 = 8;
/// In each tree, a point may link to this many members of its leaf.
const LINKS_PER_LEAF: usize = 3;

/// A distance, and the index of a point.
pub type Neighbor = [u32; 2];

/// Maps a column's values to their midranks, scaled to a byte. Missing values rank last.
#[derive(Deserialize, Serialize)]
struct RankEncoder {
    edges: Edges,
    ranks: Vec<u8>,
}

impl RankEncoder {
    fn new(values: &[f64]) -> Self {
        let (edges, mut bins) = (Edges::new(&runs_of(values), 255), Vec::new());
        edges.encode(values, &mut bins);
        let (mut counts, mut total) = ([0; 256], 0);
        bins.into_iter().for_each(|bin| counts[usize::from(bin)] += 1);
        let ranks = counts.map(|count| {
            total += count;
            ((2 * total - count) * 255 / (2 * values.len())) as u8
        });
        Self { edges, ranks: ranks.to_vec() }
    }
}

#[derive(Deserialize, Serialize)]
pub struct NeighborIndex {
    columns: Vec<usize>,
    encoders: Vec<RankEncoder>,
    points: Vec<Point>,
    /// Built on first use.
    #[serde(skip)]
    trees: OnceBox<Vec<PartitionTree>>,
}

impl NeighborIndex {
    pub fn new(x: Features, ids: &[u32], columns: Vec<usize>) -> Result<Self> {
        require!(!ids.is_empty(), "a neighbour index needs a row");
        require!(columns.len() <= size_of::<Point>(), "a neighbour index takes at most 32 columns");
        let ranked: Vec<_> =
            ids.iter().copied().step_by(ids.len().div_ceil(RANKED_ROW_COUNT)).collect();
        let encoders = parallel::map(true, read_columns(x, &ranked, &columns), |values| {
            RankEncoder::new(&values)
        });
        let mut index = Self { columns, encoders, points: Vec::new(), trees: OnceBox::new() };
        index.points = map_chunks(ids, |ids| index.encode_rows(x, ids));
        Ok(index)
    }

    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    pub fn point_count(&self) -> usize {
        self.points.len()
    }

    fn get_trees(&self) -> &[PartitionTree] {
        let build_tree = |seed| PartitionTree::new(&self.points, Seed(seed));
        self.trees.get_or_init(|| {
            memory::require_room(TREE_COUNT as usize * 16 * self.points.len());
            Box::new(parallel::map(true, 0..TREE_COUNT, build_tree))
        })
    }

    fn encode_rows(&self, x: Features, ids: &[u32]) -> Vec<Point> {
        let (mut points, mut bins) = (vec![Point::default(); ids.len()], Vec::new());
        let columns = read_columns(x, ids, &self.columns);
        for (position, (values, encoder)) in columns.iter().zip(&self.encoders).enumerate() {
            bins.clear();
            encoder.edges.encode(values, &mut bins);
            for (point, &bin) in points.iter_mut().zip(&bins) {
                point[position] = encoder.ranks[usize::from(bin)];
            }
        }
        points
    }

    /// The `count` nearest other points of each of the points `probes`, nearest first, by brute force.
    pub fn find_exact_neighbors(&self, probes: &[u32], count: usize) -> Result<Vec<Neighbor>> {
        let len = self.points.len();
        let are_in_range =
            (1..len).contains(&count) && probes.iter().all(|&probe| (probe as usize) < len);
        require!(are_in_range, "probes and count must be below the number of points");
        let neighbors = parallel::map(true, probes, |&probe| {
            // Ties go to the points that follow the probe, so that probes do not all share them.
            let (query, after) = (&self.points[probe as usize], probe as usize + 1);
            let others = [&self.points[after..], &self.points[..probe as usize]];
            let (mut nearest, mut max_distance, mut offset) = (Vec::new(), u32::MAX, 0);
            vectorized!(|_| for points in others {
                for point in points {
                    let distance = compute_distance(query, point);
                    if distance < max_distance {
                        nearest.push([distance, offset]);
                        if nearest.len() == 2 * count {
                            max_distance = nearest.select_nth_unstable(count - 1).1[0];
                            nearest.truncate(count);
                        }
                    }
                    offset += 1;
                }
            });
            nearest.sort_unstable();
            nearest
                .into_iter()
                .take(count)
                .map(move |[distance, offset]| [distance, ((after + offset as usize) % len) as u32])
        });
        Ok(neighbors.into_iter().flatten().collect())
    }

    /// Single-linkage clusters of at most `max_size` points. A point links to the neighbours within
    /// `max_ratio` times the distance of its nearest. Returns each point's distance to its nearest
    /// neighbour, and the index of the point that represents its cluster.
    pub fn find_clusters(&self, max_ratio: f64, max_size: usize) -> Vec<Neighbor> {
        let (points, link_count) =
            (&self.points, self.points.len() * LINKS_PER_LEAF * TREE_COUNT as usize);
        memory::require_room(3 * link_count * size_of::<[u32; 3]>());
        let mut links =
            parallel::map(true, self.get_trees(), |tree| list_links(tree, points)).concat();
        let mut nearest = vec![u32::MAX; points.len()];
        for &[distance, from, _] in &links {
            nearest[from as usize] = nearest[from as usize].min(distance);
        }
        // Ranks are rounded, so a distance of zero stands for up to one.
        links.retain(|&[distance, from, _]| {
            f64::from(distance) <= max_ratio * f64::from(nearest[from as usize].max(1))
        });
        cancel::checkpoint();
        links.sort_by_key(|&[distance, ..]| distance);

        let mut parents: Vec<_> = (0..points.len() as u32).collect();
        let mut sizes = vec![1; points.len()];
        for [_, from, to] in links {
            let [from, to] = [from, to].map(|point| find_root(&mut parents, point) as usize);
            if from != to && sizes[from] + sizes[to] <= max_size {
                (parents[from], sizes[to]) = (to as u32, sizes[from] + sizes[to]);
            }
        }
        (0..)
            .zip(nearest)
            .map(|(point, distance)| [distance, find_root(&mut parents, point)])
            .collect()
    }

    /// The approximate nearest point of each row.
    pub fn find_nearest(&self, x: Features, ids: &[u32]) -> Vec<Neighbor> {
        let trees = self.get_trees();
        map_chunks(ids, |ids| {
            let queries = self.encode_rows(x, ids);
            let mut nearest = vec![[u32::MAX, 0]; ids.len()];
            for tree in trees {
                for (query, nearest) in queries.iter().zip(&mut nearest) {
                    for &index in tree.find_leaf(query, &self.points) {
                        let distance = compute_distance(query, &self.points[index as usize]);
                        *nearest = [distance, index].min(*nearest);
                    }
                }
            }
            nearest
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        memory::require_room(4 * size_of_val(&self.points[..]));
        postcard::to_vec(self).expect("writing to a vector cannot fail")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        memory::require_room(4 * bytes.len());
        postcard::from_bytes(bytes)
            .map_err(|_| Error::Input("a serialised neighbour index is corrupt".into()))
    }
}

/// Each point's nearest members of its leaf, as a distance, that point and the member.
fn list_links(tree: &PartitionTree, points: &[Point]) -> Vec<[u32; 3]> {
    let (mut links, mut candidates) =
        (Vec::with_capacity(points.len() * LINKS_PER_LEAF), Vec::new());
    for leaf in tree.leaves() {
        for &from in leaf {
            let pack = |&to: &u32| {
                u64::from(compute_distance(&points[from as usize], &points[to as usize])) << 32
                    | u64::from(to)
            };
            candidates.clear();
            candidates.extend(leaf.iter().filter(|&&to| to != from).map(pack));
            if candidates.len() > LINKS_PER_LEAF {
                candidates.select_nth_unstable(LINKS_PER_LEAF);
            }
            let nearest = candidates.iter().take(LINKS_PER_LEAF);
            links.extend(nearest.map(|&packed| [(packed >> 32) as u32, from, packed as u32]));
        }
    }
    links
}

/// The root of a disjoint-set forest, with path halving.
fn find_root(parents: &mut [u32], mut point: u32) -> u32 {
    while parents[point as usize] != point {
        parents[point as usize] = parents[parents[point as usize] as usize];
        point = parents[point as usize];
    }
    point
}
