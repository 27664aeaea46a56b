//! Choosing the rows that a tree learns from. A row's fate follows from the seed and its number.

use serde::{Deserialize, Serialize};

use super::partition::divide;
use crate::boost::data::RowIndex;
use crate::boost::sums::Gradient;
use crate::runtime::random::Seed;
use crate::runtime::simd::vectorized;

/// A row's chance of being drawn is `floor`, plus its gradient's size times `slope`.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Sampler {
    pub seed: Seed,
    pub floor: f32,
    pub slope: f32,
}

/// When rows are drawn by their gradients, this share of the draws still goes to all rows alike.
const EVEN_SHARE: f64 = 0.25;

impl Sampler {
    pub fn even(seed: Seed, share: f64) -> Self {
        Self { seed, floor: share as f32, slope: 0.0 }
    }

    /// Draws at most `share` of the rows, and fewer where a few have most of the gradient.
    pub fn by_gradient(seed: Seed, share: f64, mean_gradient: f64) -> Self {
        let slope = share * (1.0 - EVEN_SHARE) / mean_gradient.max(1e-30);
        Self { seed, floor: (share * EVEN_SHARE) as f32, slope: slope as f32 }
    }

    /// Puts the rows that are drawn first in `rows`, and returns how many they are. The gradients
    /// of the others become zero. If chances differ, gradients are divided by them.
    pub fn draw(
        self,
        first_row: usize,
        gradients: &mut [Gradient],
        rows: &mut [RowIndex],
    ) -> usize {
        let Self { seed, floor, slope } = self;
        let mut is_drawn = vec![false; rows.len()];
        let ids = first_row as u32..(first_row + rows.len()) as u32;
        vectorized!(|_| for ((gradient, is_drawn), id) in
            gradients.iter_mut().zip(&mut is_drawn).zip(ids)
        {
            let chance = (floor + slope * gradient[0].abs()).min(1.0);
            *is_drawn = ((seed.place(id) >> 8) as i32 as f32) < chance * (1 << 24) as f32;
            let factor = if slope > 0.0 { 1.0 / chance } else { 1.0 };
            let factor = if *is_drawn { factor } else { 0.0 };
            *gradient = [gradient[0] * factor, gradient[1] * factor];
        });
        divide(rows, &mut vec![0; rows.len()], |row| is_drawn[row])
    }
}
