//! The best set of categories: they are ordered by their mean gradient, and scanned like numbers.
//!
//! Rare categories are pooled with missing values, and the side with that pool becomes the right.

use fearless_simd::Simd;

use super::criterion::{Criterion, Scan};
use super::search::{Found, Test};
use crate::boost::sums::{Cell, minus, plus};
use crate::dataset::rank_of_single;
use crate::runtime::memory::require_room;

/// Keeps its buffers from one feature to the next.
#[derive(Default)]
pub struct CategorySearch {
    /// Each category that has enough rows, below the rank of its mean. The pool is the last bin.
    order: Vec<u64>,
    /// Each bin's own sums.
    sums: Vec<Cell>,
    running: Vec<Cell>,
}

impl CategorySearch {
    /// Takes one feature's finished cells.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        scan: &Scan,
        cells: &[Cell],
        min_rows: usize,
        least: f64,
    ) -> Option<Found> {
        self.sort(&scan.criterion, cells, min_rows.max(1));
        let Self { order, sums, running } = self;
        if order.len() < 2 {
            return None;
        }
        let (bins, mut total) = (order.iter().map(|&key| key as u32), [0; 2]);
        for (running, bin) in running.iter_mut().zip(bins.clone()) {
            total = plus(total, sums[bin as usize]);
            *running = total;
        }
        let (score, last) = scan.best(simd, (running, order.len() - 1), [0; 2], least)?;
        let sides = [running[last], minus(total, running[last])];
        let [first_rows, second_rows] = sides.map(|side| scan.criterion.fixed_point.rows(side));
        // Without a pool here, categories that come later join the larger side.
        let pool = bins.clone().position(|bin| bin as usize == cells.len() - 1);
        let is_swapped = pool.map_or(first_rows > second_rows, |pool| pool <= last);
        let listed =
            if is_swapped { bins.skip(last + 1).collect() } else { bins.take(last + 1).collect() };
        Some((score, sides[usize::from(is_swapped)], Test::Categories(listed)))
    }

    #[inline(always)]
    fn sort(&mut self, criterion: &Criterion, cells: &[Cell], min_rows: usize) {
        if self.sums.len() < cells.len() {
            let room = cells.len().next_multiple_of(32);
            require_room(3 * room * size_of::<Cell>());
            (self.sums, self.running) = (vec![[0; 2]; room], vec![[0; 2]; room]);
        }
        let (order, last, fixed_point) = (&mut self.order, cells.len() - 1, criterion.fixed_point);
        order.resize(cells.len(), 0);
        let (mut len, mut before, mut pool) = (0, [0; 2], cells[last]);
        for (bin, (&running, own)) in (0..).zip(cells[..last].iter().zip(&mut self.sums)) {
            *own = minus(running, std::mem::replace(&mut before, running));
            let is_kept = fixed_point.rows(*own) >= min_rows;
            order[len] = bin;
            len += usize::from(is_kept);
            pool = minus(pool, own.map(|word| word * u64::from(is_kept)));
        }
        (self.sums[last], order[len]) = (pool, last as u64);
        order.truncate(len + usize::from(pool != [0; 2]));
        for key in order.iter_mut() {
            let sums = fixed_point.sums(self.sums[*key as usize]);
            let mean = sums.gradient / (sums.hessian + criterion.category_smoothing);
            *key |= u64::from(rank_of_single(mean as f32)) << 32;
        }
        order.sort_unstable();
    }
}
