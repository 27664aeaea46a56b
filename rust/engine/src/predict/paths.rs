//! The nodes that rows pass on the way to their leaves, as the arrays of a sparse matrix.

use super::{BAND, Predictor};
use crate::runtime::memory::require_room;
use crate::runtime::parallel::{self, Threads};

impl Predictor {
    /// Where each row's path starts, and then where the last ends. A node number that is out of
    /// range gets an empty path.
    pub fn path_starts(&self, leaves: &[i64]) -> Vec<i64> {
        require_room(16 * leaves.len() + 8 * self.tree.nodes().len());
        let depths = self.depths.get_or_init(|| self.tree.depths().into());
        let ends = leaves.iter().scan(0, |end, &leaf| {
            *end += depths.get(leaf as usize).map_or(0, |&depth| i64::from(depth) + 1);
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }

    /// Writes the paths one after another, each from the root, and a one for each of their nodes.
    pub fn paths(
        &self,
        leaves: &[i64],
        starts: &[i64],
        threads: Threads,
        (mut nodes, mut ones): (&mut [i32], &mut [isize]),
    ) {
        require_room(4 * self.tree.nodes().len());
        let parents = self.parents.get_or_init(|| self.tree.parents().into());
        let bands = (0..).step_by(BAND).zip(leaves.chunks(BAND)).map(|(first, leaves)| {
            let starts = &starts[first..=first + leaves.len()];
            let len = (starts[leaves.len()] - starts[0]) as usize;
            let out = nodes.split_off_mut(..len).zip(ones.split_off_mut(..len));
            (leaves, starts, out.expect("the starts fit the arrays"))
        });
        let bands: Vec<_> = bands.collect();
        threads.run(bands.len() > 2, || {
            parallel::map(true, bands, |(leaves, starts, (nodes, ones))| {
                ones.fill(1);
                for (&leaf, ends) in leaves.iter().zip(starts.windows(2)) {
                    let mut node = leaf as u32;
                    let path = (ends[0] - starts[0]) as usize..(ends[1] - starts[0]) as usize;
                    for slot in nodes[path].iter_mut().rev() {
                        (*slot, node) = (node as i32, parents[node as usize]);
                    }
                }
            })
        });
    }
}
