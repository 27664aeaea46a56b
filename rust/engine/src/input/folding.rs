//! The folded form of a category, in which spellings that mean the same are equal.

/// What is trimmed from either end.
pub const PADDING: &str = " \t\n\r\u{a0}\u{3000}";

/// More digits than this would not fit the integers of SQL, which must fold alike.
const MOST_DIGITS: usize = 18;

/// Trims UTF-8 text and lowers its ASCII letters. A whole number loses its leading zeros and any
/// fraction of zeros. The text is given as bytes, since Python's may hold lone surrogates.
pub fn folded(mut text: &[u8]) -> Vec<u8> {
    let pads = || PADDING.split_inclusive(|_| true).map(str::as_bytes);
    while let Some(rest) = pads().find_map(|pad| text.strip_prefix(pad).or(text.strip_suffix(pad)))
    {
        text = rest;
    }
    whole_number(text).unwrap_or(text).to_ascii_lowercase()
}

fn whole_number(text: &[u8]) -> Option<&[u8]> {
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let (mut number, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    while let [b'0', b'0'..=b'9', ..] = number {
        number = &number[1..];
    }
    let digits = match number {
        [b'-', b'1'..=b'9', ..] => &number[1..],
        _ => number,
    };
    let is_whole = (1..=MOST_DIGITS).contains(&digits.len())
        && digits.iter().all(u8::is_ascii_digit)
        && fraction.iter().all(|&digit| digit == b'0');
    is_whole.then_some(number)
}
