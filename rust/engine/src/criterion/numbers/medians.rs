//! The median and absolute error of every prefix of some rows, in n log n at worst.

use std::hint::select_unpredictable;

use crate::runtime::cancel;

/// Rows in order of target, known by their place in that order.
#[derive(Default)]
pub struct Medians {
    /// Sorted, with a sentinel at each end.
    targets: Vec<f64>,
    /// Empty if the rows are unweighted.
    weights: Vec<f64>,
    /// The row before and after each, among those that remain.
    links: Vec<[u32; 2]>,
    /// A Fenwick tree of weights and weighted targets.
    sums: Vec<[f64; 2]>,
}

impl Medians {
    pub fn reset(&mut self, sorted: impl Iterator<Item = (f64, Option<f64>)>) {
        self.targets.clear();
        self.weights.clear();
        self.targets.push(0.0);
        for (target, weight) in sorted {
            cancel::at_step(self.targets.len());
            self.targets.push(target);
            self.weights.extend(weight);
        }
        self.targets.push(0.0);
    }

    /// Calls `visit` with the last position, loss and median of each proper prefix of `order`.
    #[inline(always)]
    pub fn describe_prefixes(&mut self, order: &[u32], visit: impl FnMut(usize, f64, f64)) {
        if self.weights.is_empty() { self.unlink(order, visit) } else { self.insert(order, visit) }
    }

    /// Without weights, taking a row out of a linked list moves the median by at most one link.
    #[inline(always)]
    fn unlink(&mut self, order: &[u32], mut visit: impl FnMut(usize, f64, f64)) {
        let Self { targets, links, .. } = self;
        links.clear();
        links.extend((0..targets.len() as u32).map(|row| [row.saturating_sub(1), row + 1]));
        // `middle` is the last row of the lower half, which takes the extra row of an odd count.
        // `excess` is the upper half's sum of targets less the lower half's.
        let mut middle = order.len().div_ceil(2);
        let (lower, upper) = targets.split_at(middle + 1);
        let mut excess = upper.iter().sum::<f64>() - lower.iter().sum::<f64>();
        for (left, &place) in order.iter().enumerate().skip(1).rev() {
            let (row, [before, after]) =
                (place as usize + 1, links[middle].map(|row| row as usize));
            let is_lower = row <= middle;
            excess += select_unpredictable(is_lower, targets[row], -targets[row]);
            if left % 2 == 0 {
                excess += select_unpredictable(is_lower, 0.0, 2.0 * targets[middle]);
                middle = select_unpredictable(row < middle, middle, before);
            } else {
                excess -= select_unpredictable(is_lower, 2.0 * targets[after], 0.0);
                middle = select_unpredictable(is_lower, after, middle);
            }
            let [before, after] = links[row];
            (links[before as usize][1], links[after as usize][0]) = (after, before);
            let (low, high) = (targets[middle], targets[links[middle][1] as usize]);
            match left % 2 {
                0 => visit(left - 1, excess, low / 2.0 + high / 2.0),
                _ => visit(left - 1, excess + low, low),
            }
        }
    }

    /// A heavy row can move the median past any number of light ones, so it is searched for.
    #[inline(always)]
    fn insert(&mut self, order: &[u32], mut visit: impl FnMut(usize, f64, f64)) {
        let Self { targets, weights, sums, .. } = self;
        let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        let levels = order.len().next_power_of_two().ilog2();
        sums.clear();
        sums.resize(1 << levels, [0.0; 2]);
        let mut total = [0.0; 2];
        for (last, &place) in order[..order.len() - 1].iter().enumerate() {
            let (mut cell, weight) = (place as usize + 1, weights[place as usize]);
            let row = [weight, weight * targets[cell]];
            total = add(total, row);
            while cell < sums.len() {
                sums[cell] = add(sums[cell], row);
                cell += cell.isolate_lowest_one();
            }
            let (mut passed, mut below) = (0, [0.0; 2]);
            for step in (0..levels).rev().map(|level| 1 << level) {
                let further = (passed + step, add(below, sums[passed + step]));
                (passed, below) =
                    select_unpredictable(further.1[0] < total[0] / 2.0, further, (passed, below));
            }
            let median = targets[(passed + 1).min(order.len())];
            visit(last, total[1] - 2.0 * below[1] - median * (total[0] - 2.0 * below[0]), median);
        }
    }
}
