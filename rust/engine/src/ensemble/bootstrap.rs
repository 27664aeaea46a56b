//! Drawing rows with replacement.

use crate::Result;
use crate::error::require;
use crate::input::{check_training_weights, check_weight_count};
use crate::runtime::random::Seed;
use crate::runtime::{cancel, memory};

/// Draws each row with a chance in proportion to its weight. A tree's sample follows from its seed
/// alone, so it need not be stored.
pub struct Bootstrap {
    rows: usize,
    draws: usize,
    /// The share of the weight up to and including each row. Empty if rows are unweighted.
    shares: Vec<f64>,
    /// For each of `rows` equal parts of the weight, the first row that can be drawn in it.
    first_rows: Vec<u32>,
}

impl Bootstrap {
    pub fn new(rows: usize, weights: Option<&[f64]>, draws: usize) -> Result<Self> {
        require!(rows > 0 && draws > 0, "a bootstrap sample needs rows to draw");
        require!(rows.max(draws) <= i32::MAX as usize, "a bootstrap sample is too large");
        check_weight_count(weights, rows)?;
        let mut bootstrap = Self { rows, draws, shares: Vec::new(), first_rows: Vec::new() };
        if let Some(weights) = weights {
            check_training_weights(weights)?;
            memory::require_room(12 * rows);
            let (largest, mut total) = (weights.iter().copied().fold(0.0, f64::max), 0.0);
            bootstrap.shares.extend(weights.iter().map(|weight| {
                total += weight / largest;
                total
            }));
            bootstrap.shares.iter_mut().for_each(|share| *share /= total);
            let mut row = 0;
            for part in 0..rows {
                while bootstrap.part_of(bootstrap.shares[row]) < part {
                    row += 1;
                }
                bootstrap.first_rows.push(row as u32);
            }
        }
        Ok(bootstrap)
    }

    #[inline]
    fn part_of(&self, share: f64) -> usize {
        ((share * self.rows as f64) as u32 as usize).min(self.rows - 1)
    }

    /// The rows of a tree's sample, in the order drawn.
    pub fn draw(&self, seed: u64) -> impl ExactSizeIterator<Item = usize> {
        // The tree's splits take the first branch.
        let seed = Seed(seed).branch(1);
        (0..self.draws).map(move |draw| {
            cancel::at_step(draw);
            let share = seed.branch(draw as u64).unit();
            let part = self.part_of(share);
            let Some(&first) = self.first_rows.get(part) else { return part };
            // The last row's share is 1, which is never drawn.
            (first as usize..).find(|&row| self.shares[row] > share).unwrap_or(part)
        })
    }

    /// How often a tree draws each row.
    pub(super) fn counts(&self, seed: u64) -> Vec<u32> {
        let mut counts = memory::zeros(self.rows);
        self.draw(seed).for_each(|row| counts[row] += 1);
        counts
    }

    /// Sets a bit for each row that a tree draws, and clears the others.
    pub fn mark(&self, seed: u64, bits: &mut [u8]) {
        bits.fill(0);
        self.draw(seed).for_each(|row| bits[row / 8] |= 1 << (row % 8));
    }
}
