//! Sums of gradients, hessians and rows, in fixed point.
//!
//! Integers add up to the same total in any order, and subtract exactly. So a histogram does not
//! depend on how its rows were divided among threads or machines.

use fearless_simd::{f32x16, f64x2, f64x8, prelude::*, u64x2, u64x8};
use serde::{Deserialize, Serialize};

use crate::runtime::math::{TWO_TO_52, small_to_float};
use crate::runtime::simd::vectorized;

/// One row's gradient and hessian.
pub type Gradient = [f32; 2];

/// The sum of gradients; and the sum of hessians, with the number of rows in the bits above it.
pub type Cell = [u64; 2];

/// Adding this rounds a number of either sign to an integer, and leaves that in the low bits.
const ROUNDER: f64 = 1.5 * TWO_TO_52;

/// Sums stay below 2^51, where [`ROUNDER`] converts them exactly.
const SUM_BITS: u32 = 51;

#[inline(always)]
pub fn plus(a: Cell, b: Cell) -> Cell {
    [a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])]
}

#[inline(always)]
pub fn minus(a: Cell, b: Cell) -> Cell {
    [a[0].wrapping_sub(b[0]), a[1].wrapping_sub(b[1])]
}

/// A [`Cell`]'s contents, in the units of its [`FixedPoint`]: of one cell, or one in each lane.
#[derive(Clone, Copy, Debug)]
pub struct Sums<T = f64> {
    pub gradient: T,
    pub hessian: T,
    pub rows: T,
}

/// How one tree's gradients become integers.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct FixedPoint {
    /// The powers of two that gradients and hessians are multiplied by.
    pub scales: [f64; 2],
    hessian_bits: u32,
}

impl FixedPoint {
    /// The finest scales at which all rows can be summed, given their total [`magnitudes`].
    /// Scaling by the total, and not by the largest, keeps a few outliers from costing precision.
    pub fn new(magnitudes: [f64; 2], rows: usize) -> Self {
        let hessian_bits = (rows as u64).leading_zeros().min(SUM_BITS);
        // One bit is left for what rounding adds.
        let scale = |total: f64, bits: u32| {
            (1u64 << (bits - 2)) as f64 / power_of_two_below(total.max(1e-60))
        };
        let scales = [scale(magnitudes[0], SUM_BITS), scale(magnitudes[1], hessian_bits)];
        Self { scales, hessian_bits }
    }

    /// What one row adds. Its hessian is never rounded to zero.
    #[inline(always)]
    pub fn cell<S: Simd>(self, simd: S, gradient: Gradient) -> u64x2<S> {
        let floats = |pair| f64x2::load_array(simd, pair);
        let scaled = floats(gradient.map(f64::from)) * floats(self.scales);
        let rounded = (scaled.max(floats([f64::MIN, 1.0])) + ROUNDER).to_bits();
        let offsets = minus([0, 1 << self.hessian_bits], [ROUNDER.to_bits(); 2]);
        rounded + u64x2::load_array(simd, offsets)
    }

    #[inline(always)]
    pub fn rows(self, cell: Cell) -> usize {
        (cell[1] >> self.hessian_bits) as usize
    }

    #[inline(always)]
    pub fn sums(self, cell: Cell) -> Sums {
        Sums {
            gradient: cell[0] as i64 as f64,
            hessian: (cell[1] & self.hessian_mask()) as i64 as f64,
            rows: self.rows(cell) as i64 as f64,
        }
    }

    /// The sums of eight cells, each with `extra` added.
    #[inline(always)]
    pub fn lanes<S: Simd>(self, simd: S, cells: &[Cell; 8], extra: Cell) -> Sums<f64x8<S>> {
        let (low, high) = cells.as_flattened().split_at(8);
        let (gradients, rest) =
            u64x8::from_slice(simd, low).deinterleave(u64x8::from_slice(simd, high));
        let rest = rest + extra[1];
        Sums {
            gradient: f64x8::from_bits(gradients + extra[0].wrapping_add(ROUNDER.to_bits()))
                - ROUNDER,
            hessian: small_to_float(rest & self.hessian_mask()),
            rows: small_to_float(rest >> self.hessian_bits),
        }
    }

    #[inline(always)]
    fn hessian_mask(self) -> u64 {
        (1 << self.hessian_bits) - 1
    }
}

/// For a positive normal number.
pub fn power_of_two_below(number: f64) -> f64 {
    f64::from_bits(number.to_bits() >> 52 << 52)
}

/// The sums of the absolute gradients and of the hessians. Their number is a multiple of eight.
pub fn magnitudes(gradients: &[Gradient]) -> [f64; 2] {
    let lanes = vectorized!(|simd| {
        let mut sums = f64x8::splat(simd, 0.0);
        for batch in gradients.as_flattened().as_chunks().0 {
            let (low, high) = f32x16::load_array_ref(simd, batch).abs().widen();
            sums += low + high;
        }
        sums.to_array()
    });
    [0, 1].map(|first| lanes[first..].iter().step_by(2).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows are repeated by multiplying, so that sizes up to the limit can be tried.
    #[test]
    fn sums_are_accurate_for_any_number_of_rows() {
        for (rows, tolerance) in [(1_000u64, 1e-9), (1 << 20, 1e-6), (100_000_000, 1.0 / 256.0)] {
            let (common, rare): (Gradient, Gradient) = ([1.1e-5, 1.1e-5], [-0.99, 0.0099]);
            let kinds = [(common, rows - rows / 1000), (rare, rows / 1000)];
            let total = |at: usize| {
                kinds.iter().map(|(row, count)| f64::from(row[at].abs()) * *count as f64).sum()
            };
            let fixed_point = FixedPoint::new([total(0), total(1)], rows as usize);
            let cells = kinds.map(|(row, count)| {
                let one = vectorized!(|simd| fixed_point.cell(simd, row).to_array());
                one.map(|lane| lane.wrapping_mul(count))
            });
            assert_eq!(fixed_point.rows(plus(cells[0], cells[1])), rows as usize);
            for ((row, count), cell) in kinds.into_iter().zip(cells) {
                let Sums { gradient, hessian, .. } = fixed_point.sums(cell);
                for (at, sum) in [gradient, hessian].into_iter().enumerate() {
                    let exact = f64::from(row[at]) * count as f64;
                    assert!((sum / fixed_point.scales[at] / exact - 1.0).abs() < tolerance);
                }
            }
        }
    }
}
