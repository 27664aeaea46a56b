//! Gauss-Legendre quadrature on the interval from 0 to 1.

use std::f64::consts::PI;

#[derive(Clone, Copy)]
pub struct Point {
    pub position: f64,
    pub weight: f64,
}

/// Points that integrate the SHAP polynomials of paths that test up to so many distinct `features`.
///
/// Half as many points as features are exact. Long paths need fewer: a polynomial's Bernstein
/// coefficients are differences of leaves, which bounds the error of n points by about
/// exp(-2n² / features). At five times the square root, that is far below rounding.
pub fn points_for(features: usize) -> Vec<Point> {
    let count = features.div_ceil(2).min(5 * (features.isqrt() + 1));
    (0..count).map(|index| point(index, count)).collect()
}

/// Newton's method finds a root of the Legendre polynomial, from a guess with about two digits.
fn point(index: usize, count: usize) -> Point {
    let mut x = (PI * (index as f64 + 0.75) / (count as f64 + 0.5)).cos();
    for _ in 0..5 {
        let (value, slope) = legendre(count, x);
        x -= value / slope;
    }
    let (_, slope) = legendre(count, x);
    Point { position: (1.0 - x) / 2.0, weight: 1.0 / ((1.0 - x) * (1.0 + x) * slope * slope) }
}

/// The polynomial's value and slope.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut lower, mut value) = (1.0, x);
    for n in (2..=degree).map(|n| n as f64) {
        (lower, value) = (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n);
    }
    (value, degree as f64 * (lower - x * value) / ((1.0 - x) * (1.0 + x)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bernstein_polynomial_has_the_same_integral() {
        for features in (1..40).chain([99, 100, 150, 400, 1000]) {
            let (points, degree, mut binomial) = (points_for(features), features as i32 - 1, 1.0);
            for power in 0..=degree {
                let term = |&Point { position: t, weight }| {
                    weight * (binomial * t.powi(power)) * (1.0 - t).powi(degree - power)
                };
                let integral: f64 = points.iter().map(term).sum();
                assert!((integral * features as f64 - 1.0).abs() < 1e-11, "{features}, {power}");
                binomial *= f64::from(degree - power) / f64::from(power + 1);
            }
        }
    }
}
