//! The area under a curve that is given by its points.

use fearless_simd::{f64x8, prelude::*};

use super::sums::sum_rows;
use crate::Result;
use crate::error::require;
use crate::input::Column;
use crate::runtime::bands::{BLOCK, pieces};
use crate::runtime::parallel::Threads;
use crate::runtime::simd::vectorized;

/// The signed area, and how far `x` rises and falls in all.
pub fn sum_trapezoids(x: Column, y: Column, threads: Threads) -> Result<[f64; 3]> {
    require!(x.len() == y.len(), "the arrays differ in length");
    let sums = sum_rows(x.len().saturating_sub(1), 1, 3, threads, |band, sums| {
        let [mut xs, mut ys] = [[0.0; BLOCK + 1]; 2];
        vectorized!(|simd| for steps in pieces(band, BLOCK) {
            // Repeating the last point adds nothing.
            for (column, values) in [(x, &mut xs), (y, &mut ys)] {
                column.read(steps.start..steps.end + 1, values);
                let last = values[steps.len()];
                values[steps.len()..=steps.len().next_multiple_of(8)].fill(last);
            }
            let [mut area, mut rises, mut falls] = [f64x8::splat(simd, 0.0); 3];
            for first in (0..steps.len()).step_by(8) {
                let (here, next) = (first..first + 8, first + 1..first + 9);
                let width = f64x8::from_slice(simd, &xs[next.clone()])
                    - f64x8::from_slice(simd, &xs[here.clone()]);
                let heights =
                    f64x8::from_slice(simd, &ys[here]) + f64x8::from_slice(simd, &ys[next]);
                area += width * heights * 0.5;
                rises += width.max(0.0);
                falls -= width.min(0.0);
            }
            for (sum, lanes) in sums.iter_mut().zip([area, rises, falls]) {
                sum.add_lanes(lanes);
            }
        });
    });
    Ok([sums[0], sums[1], sums[2]])
}
