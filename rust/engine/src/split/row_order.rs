//! Some of a node's rows in an order to be scanned, whatever put them in it.

use super::{Scanner, SplitContext};
use crate::criterion::{Criterion, LANES, Lanes, Samples};

/// Rows in scan order: a split after any position puts the rows so far on one side. Rows that no
/// split reaches, such as a sparse column's zeros, need not be listed.
#[derive(Default)]
pub struct RowOrder {
    pub rows: Vec<u32>,
    /// The monotonic constraint along this order: 1 if later rows must predict no less than earlier
    /// ones, -1 if no more, or else 0.
    pub constraint: f64,
}

impl RowOrder {
    /// The gain of splitting after each position of up to [`LANES`] row orders through a node of
    /// `node_rows`. Gains past the end of a row order mean nothing.
    pub fn gains<'s, C: Criterion>(
        row_orders: &mut [Self],
        node_rows: usize,
        samples: Samples<C::Target>,
        outputs: &[C],
        context: &SplitContext,
        scanner: &'s mut Scanner<C>,
    ) -> &'s [[f64; LANES]] {
        if !C::IS_ADDITIVE {
            row_orders.iter_mut().for_each(|row_order| row_order.complete(node_rows));
        }
        let [a, b, c, d] =
            [0, 1.min(row_orders.len() - 1), 2.min(row_orders.len() - 1), row_orders.len() - 1];
        let lens = [
            row_orders[a].rows.len(),
            row_orders[b].rows.len(),
            row_orders[c].rows.len(),
            row_orders[d].rows.len(),
        ];
        // A scan needs a row after its last split.
        let len = (lens.into_iter().fold(0, usize::max) + 1).min(node_rows);
        row_orders.iter_mut().for_each(|row_order| row_order.rows.resize(len, row_order.rows[0]));
        let batch = RowOrderBatch {
            rows: [
                &row_orders[a].rows[..len],
                &row_orders[b].rows[..len],
                &row_orders[c].rows[..len],
                &row_orders[d].rows[..len],
            ],
            lens,
            in_use: row_orders.len(),
            is_whole: lens == [node_rows; LANES],
            samples,
        };
        let of_output = |output| batch.of_output(output);
        let constraints = [
            row_orders[a].constraint,
            row_orders[b].constraint,
            row_orders[c].constraint,
            row_orders[d].constraint,
        ];
        scanner.gains(outputs, of_output, |_| None, context, constraints, node_rows - len)
    }

    /// Adds the rest of the rows `0..node_rows`.
    fn complete(&mut self, node_rows: usize) {
        if self.rows.len() < node_rows {
            let mut is_listed = vec![false; node_rows];
            self.rows.iter().for_each(|&row| is_listed[row as usize] = true);
            self.rows.extend((0..node_rows as u32).filter(|&row| !is_listed[row as usize]));
        }
    }
}

/// Row orders padded to one length with rows that have no weight.
#[derive(Clone, Copy)]
struct RowOrderBatch<'a, T> {
    rows: [&'a [u32]; LANES],
    lens: [usize; LANES],
    in_use: usize,
    is_whole: bool,
    samples: Samples<'a, T>,
}

impl<T: Copy + PartialEq> RowOrderBatch<'_, T> {
    #[inline(always)]
    fn of_output(self, output: usize) -> Self {
        Self { samples: self.samples.of_output(output), ..self }
    }
}

impl<T: Copy + PartialEq> Lanes<T> for RowOrderBatch<'_, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.rows[0].len()
    }

    fn row_limit(&self) -> usize {
        self.samples.len()
    }

    #[inline(always)]
    fn rows(&self, position: usize) -> [usize; LANES] {
        let row = |lane: usize| self.rows[lane][position] as usize;
        [row(0), row(1), row(2), row(3)]
    }

    #[inline(always)]
    fn targets(&self, position: usize) -> [T; LANES] {
        let ([a, b, c, d], samples) = (self.rows(position), self.samples);
        [samples.target(a), samples.target(b), samples.target(c), samples.target(d)]
    }

    #[inline(always)]
    fn weights(&self, position: usize) -> Option<[f64; LANES]> {
        let (weights, rows) = (self.samples.weights?, self.rows(position));
        let weight =
            |lane: usize| if position < self.lens[lane] { weights[rows[lane]] } else { 0.0 };
        Some([weight(0), weight(1), weight(2), weight(3)])
    }

    fn in_use(&self) -> usize {
        self.in_use
    }

    fn is_whole(&self) -> bool {
        self.is_whole
    }
}
