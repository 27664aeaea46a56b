//! Floats from the text of a file's fields. This is half the work of scoring a CSV file.

use std::ops::Range;

/// A one in each byte.
const ONES: u64 = u64::MAX / 255;
const MOST_PLACES: usize = 24;
const POWERS_OF_TEN: [u128; MOST_PLACES + 1] = {
    let (mut powers, mut exponent) = ([1; MOST_PLACES + 1], 1);
    while exponent <= MOST_PLACES {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// What [`str::parse`] gives for `bytes[field]`, with `mark` in place of the decimal point.
///
/// The bytes around the field do not matter, but having some allows a faster way.
#[inline(always)]
pub fn parse_float(bytes: &[u8], field: Range<usize>, mark: u8) -> Option<f64> {
    let text = bytes.get(field.clone())?;
    let is_negative = *text.first()? == b'-';
    match parse_plain(bytes, field.start + usize::from(is_negative)..field.end, mark) {
        Some(magnitude) => Some(f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63)),
        None => parse_any(text, mark),
    }
}

/// A number such as `12.345`. Eight bytes are handled at a time, since a loop over them would
/// mispredict each number's length.
#[inline(always)]
fn parse_plain(bytes: &[u8], field: Range<usize>, mark: u8) -> Option<f64> {
    let head = bytes.get(field.start..)?.first_chunk()?;
    let whole = u64::from_le_bytes(*head) ^ (ONES * 0x30);
    let whole_len = above_nine(whole).trailing_zeros() as usize / 8;
    let places = field.len().wrapping_sub(whole_len + 1);
    if whole_len == 0 || *head.get(whole_len)? != mark || places > MOST_PLACES {
        return None;
    }
    let whole = eight_digits(whole << (64 - 8 * whole_len));
    let tail = bytes[..field.end].last_chunk()?;
    let group = |index| fraction_group(tail, places, index);
    let (last_sixteen, power) = (group(1)? * 100_000_000 + group(2)?, POWERS_OF_TEN[places]);
    if whole_len + places < 14 {
        // Both sides are exact, so the result is rounded only once.
        return Some((whole * power as u64 + last_sixteen) as i64 as f64 / power as i64 as f64);
    }
    let fraction = u128::from(group(0)?) * POWERS_OF_TEN[16] + u128::from(last_sixteen);
    Some(scaled(u64::try_from(u128::from(whole) * power + fraction).ok()?, places))
}

/// The value of one of the three groups of eight bytes. Only the last `places` bytes count.
#[inline(always)]
fn fraction_group(tail: &[u8; MOST_PLACES], places: usize, index: usize) -> Option<u64> {
    static MASKS: [[u8; MOST_PLACES]; 2] = [[0; MOST_PLACES], [u8::MAX; MOST_PLACES]];
    let word = |bytes: &[u8]| u64::from_le_bytes(bytes.as_chunks().0[index]);
    let digits = (word(tail) ^ (ONES * 0x30)) & word(&MASKS.as_flattened()[places..]);
    (above_nine(digits) == 0).then(|| eight_digits(digits))
}

/// `digits` over ten to the power of `places`, rounded only once.
#[inline(always)]
fn scaled(digits: u64, places: usize) -> f64 {
    // Ten is two times five. The quotient has at least 63 bits, and any remainder sets the last.
    let fives = (POWERS_OF_TEN[places] >> places) as u64;
    let (up, down) = ((digits | 1).leading_zeros() + 63, fives.leading_zeros());
    let (dividend, divisor) = (u128::from(digits) << up, u128::from(fives << down));
    let quotient = (dividend / divisor) as u64;
    let is_inexact = u128::from(quotient) * divisor != dividend;
    let exponent = 1023 + u64::from(down) - u64::from(up) - places as u64;
    (quotient | u64::from(is_inexact)) as f64 * f64::from_bits(exponent << 52)
}

/// The top bit of each byte that is more than nine.
#[inline(always)]
fn above_nine(bytes: u64) -> u64 {
    (((bytes & (ONES * 0x7f)) + ONES * 0x76) | bytes) & (ONES * 0x80)
}

/// The lowest byte holds the first digit. Each step joins neighbouring groups of digits.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xffff_ffff
}

fn parse_any(bytes: &[u8], mark: u8) -> Option<f64> {
    let text = str::from_utf8(bytes).ok()?;
    match mark {
        b'.' => text.parse().ok(),
        _ if text.contains('.') => None,
        _ => text.replace(char::from(mark), ".").parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::parse_float;
    use crate::testing::config;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, ..config() })]

        #[test]
        fn agrees_with_the_standard_library(
            before in "[-0-9.,é]{0,40}",
            after in "[-0-9.,é]{0,12}",
            text in "-?[0-9]{0,8}[.,]0{0,6}[0-9]{0,20}[/:é]?|[-+0-9.,e/: é]{0,18}",
            has_commas: bool,
        ) {
            let swapped = |letter| match letter { '.' => ',', ',' => '.', _ => letter };
            let (mark, with_point) =
                if has_commas { (b',', text.chars().map(swapped).collect()) } else { (b'.', text.clone()) };
            let field = before.len()..before.len() + text.len();
            let parsed = parse_float(format!("{before}{text}{after}").as_bytes(), field, mark);
            prop_assert_eq!(parsed.map(f64::to_bits), with_point.parse().ok().map(f64::to_bits));
        }
    }
}
