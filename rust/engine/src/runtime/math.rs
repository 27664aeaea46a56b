//! Elementary functions on vectors.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{f64x8, prelude::*};

/// A vector of any width. These functions are long chains of dependent steps, so two registers
/// side by side take little longer than one.
pub trait Doubles<S: Simd>: SimdFloat<S, Element = f64> {}

impl<S: Simd, V: SimdFloat<S, Element = f64>> Doubles<S> for V {}

/// Adding this rounds a smaller number to an integer, and leaves that in the low bits.
pub const TWO_TO_52: f64 = (1u64 << 52) as f64;

/// Converts integers below 2^52, which AVX2 has no instruction for.
#[inline(always)]
pub fn small_to_float<S: Simd, V: Doubles<S>>(integers: V::Bits) -> V {
    V::from_bits(integers | TWO_TO_52.to_bits()) - TWO_TO_52
}

/// The natural logarithm of positive normal numbers, to a few units in the last place.
/// Zero gives a finite result, so that `x * ln(x)` is zero there.
#[inline(always)]
pub fn ln<S: Simd, V: Doubles<S>>(x: V) -> V {
    let (exponent, ln_mantissa) = split_ln(x);
    exponent * LN_2 + ln_mantissa
}

/// `ln(a / b)` for any positive finite numbers, even if their ratio is too large for a float.
#[inline(always)]
pub fn ln_of_ratio<S: Simd, V: Doubles<S>>(a: V, b: V) -> V {
    let ((a_exponent, a_rest), (b_exponent, b_rest)) = (split_any_ln(a), split_any_ln(b));
    (a_exponent - b_exponent) * LN_2 + (a_rest - b_rest)
}

/// Raises positive finite numbers to a power. Two short loops overlap far better than one long one.
#[inline(always)]
pub fn write_powers<S: Simd>(simd: S, values: &[[f64; 8]], power: f64, out: &mut [[f64; 8]]) {
    // A baseline predicts the same for every row.
    let is_constant = values.array_windows().all(|[first, next]| first == next);
    let (out, copies) =
        out[..values.len()].split_at_mut(if is_constant { 1 } else { values.len() });
    for (values, out) in values.iter().zip(&mut *out) {
        let (exponent, ln_mantissa) = split_any_ln(f64x8::load_array_ref(simd, values));
        ((exponent * LN_2 + ln_mantissa) * power).store_array(out);
    }
    for out in &mut *out {
        let logarithm = f64x8::load_array_ref(simd, out);
        let small = exp_of_negative(-logarithm.abs());
        logarithm.simd_gt(0.0).select(f64x8::splat(simd, 1.0) / small, small).store_array(out);
    }
    copies.fill(out[0]);
}

/// The binary logarithm of numbers up to 1e290, exact for powers of two. It takes subnormal
/// numbers too, and zero gives a finite result.
#[inline(always)]
pub fn log2<S: Simd, V: Doubles<S>>(x: V) -> V {
    let (exponent, ln_mantissa) = split_ln(x * TWO_TO_52);
    (exponent - 52.0) + ln_mantissa * LOG2_E
}

/// [`log2`] of a number that may have been rounded near one, given how far it falls short of one.
#[inline(always)]
pub fn log2_near_one<S: Simd, V: Doubles<S>>(x: V, shortfall: V) -> V {
    log2(x) + ((-x + 1.0) - shortfall) * LOG2_E
}

/// [`split_ln`], for subnormal numbers too.
#[inline(always)]
fn split_any_ln<S: Simd, V: Doubles<S>>(x: V) -> (V, V) {
    let is_subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let (exponent, ln_mantissa) = split_ln(is_subnormal.select(x * TWO_TO_52, x));
    (is_subnormal.select(exponent - 52.0, exponent), ln_mantissa)
}

/// `x = 2^exponent * mantissa`, with the mantissa between sqrt(1/2) and sqrt(2).
#[inline(always)]
fn split_ln<S: Simd, V: Doubles<S>>(x: V) -> (V, V) {
    let lowest = FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits() + (1f64.to_bits() - lowest);
    let exponent = small_to_float::<S, V>(bits >> 52) - 1023.0;
    let mantissa = V::from_bits((bits & ((1u64 << 52) - 1)) + lowest);

    // ln(mantissa) = 2 atanh(s) = 2 (s + s^3/3 + s^5/5 + ...)
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let s4 = s2 * s2;
    let s8 = s4 * s4;
    let low = (s2 * (2.0 / 5.0) + 2.0 / 3.0) + s4 * (s2 * (2.0 / 9.0) + 2.0 / 7.0);
    let high = (s2 * (2.0 / 13.0) + 2.0 / 11.0) + s4 * (s2 * (2.0 / 17.0) + 2.0 / 15.0);
    let series = low + s8 * (high + s8 * (2.0 / 19.0));
    (exponent, s * 2.0 + s * s2 * series)
}

/// `1 / n!` for each `n`.
const EXP_SERIES: [f64; 14] = {
    let (mut series, mut n) = ([1.0; 14], 1);
    while n < series.len() {
        series[n] = series[n - 1] / n as f64;
        n += 1;
    }
    series
};

/// `e^x` for `x <= 0`, down through the subnormal numbers. NaN stays NaN.
#[inline(always)]
pub fn exp_of_negative<S: Simd, V: Doubles<S>>(x: V) -> V {
    // ln 2 in two parts, the first with so few bits that its multiples are exact.
    const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xFFFF_FFFF);
    const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
    // The power of two is made 2^52 too large, so that it is always a normal number.
    const SHIFT: f64 = TWO_TO_52 + 1023.0 + 52.0 + 2048.0;

    let vanishes = x.simd_lt(-745.2);
    // Subnormal products are slow on some processors, so what will vanish is not computed.
    let x = vanishes.select(V::splat(x.token(), 0.0), x);
    let shifted = x * LOG2_E + SHIFT;
    let exponent = shifted - SHIFT;
    let r = (x - exponent * LN_2_HIGH) - exponent * LN_2_LOW;

    let (c, r2) = (EXP_SERIES, r * r);
    let r4 = r2 * r2;
    let low = (r * c[3] + c[2]) + r2 * (r * c[5] + c[4]);
    let middle = (r * c[7] + c[6]) + r2 * (r * c[9] + c[8]);
    let high = (r * c[11] + c[10]) + r2 * (r * c[13] + c[12]);
    let series = (r + r2 * (low + r4 * (middle + r4 * high))) + 1.0;
    let power = V::from_bits((shifted.to_bits() - 2048u64) << 52);
    vanishes.select(V::splat(x.token(), 0.0), series * power * (1.0 / TWO_TO_52))
}

/// `1 / (1 + e^-x)`.
#[inline(always)]
pub fn sigmoid<S: Simd, V: Doubles<S>>(x: V) -> V {
    let small = exp_of_negative(-x.abs());
    x.simd_ge(0.0).select(V::splat(x.token(), 1.0), small) / (small + 1.0)
}

/// Adds lanes in a fixed order, which `reduce_sum` does not promise.
#[inline(always)]
pub fn add_lanes([a, b, c, d]: [f64; 4]) -> f64 {
    (a + b) + (c + d)
}

#[cfg(test)]
mod tests {
    use fearless_simd::f64x4;

    use super::*;
    use crate::runtime::simd::vectorized;

    fn is_close(ours: f64, theirs: f64) -> bool {
        (ours - theirs).abs() <= 3.0 * f64::EPSILON * theirs.abs() + 5e-324
    }

    #[test]
    fn logarithms_match_the_standard_library() {
        let wide = (-2900..2900).map(|step| 1.25f64.powi(step));
        let near_one = (-3000..3000).map(|step| 1.0 + f64::from(step) * 1e-4);
        for x in wide.chain(near_one) {
            assert!(is_close(vectorized!(|simd| ln(f64x4::splat(simd, x))[0]), x.ln()), "{x}");
            assert!(is_close(vectorized!(|simd| log2(f64x4::splat(simd, x))[0]), x.log2()), "{x}");
        }
        assert_eq!(vectorized!(|simd| log2(f64x4::splat(simd, 5e-324))[0]), -1074.0);
    }

    #[test]
    fn exp_matches_the_standard_library() {
        for x in (0..80_000).map(|step| f64::from(step) * -0.00937) {
            let ours = vectorized!(|simd| exp_of_negative(f64x4::splat(simd, x))[0]);
            assert!(is_close(ours, x.exp()), "{x}");
        }
    }
}
