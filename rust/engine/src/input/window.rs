//! Small codes for numeric labels.
//!
//! Labels nearly always lie close together. A label's code is then its offset into a [`Window`],
//! which takes a subtraction and needs no first pass to find the labels.

use std::ops::Range;

use super::Labels;
use crate::input::{Column, Number};
use crate::runtime::simd::vectorized;
use crate::{Result, with_type};

/// Labels of up to this many bytes are worked on in 32 bits, which doubles the lanes.
const NARROW: usize = 2;

pub(crate) trait Label: Number {
    /// `None` unless this is a whole number that fits.
    fn whole(self) -> Option<i64>;
    /// The distance above `lowest`. It is huge if this is below `lowest` or is not whole.
    fn offset(self, lowest: i64) -> u64;
}

macro_rules! labels {
    (integers: $($type:ty),+) => {$(
        impl Label for $type {
            #[inline(always)]
            fn whole(self) -> Option<i64> {
                i64::try_from(self).ok()
            }

            #[inline(always)]
            fn offset(self, lowest: i64) -> u64 {
                if size_of::<Self>() <= NARROW {
                    // These labels are far from the clamp, so it changes no offset in range.
                    let lowest = lowest.clamp(-1 << 30, 1 << 30) as i32;
                    return (self as i32 - lowest).cast_unsigned().into();
                }
                self.whole().map_or(u64::MAX, |label| label.wrapping_sub(lowest) as u64)
            }
        }
    )+};
    (floats: $($type:ty),+) => {$(
        impl Label for $type {
            #[inline(always)]
            fn whole(self) -> Option<i64> {
                Some(self as i64).filter(|&label| label as Self == self && label < i64::MAX)
            }

            #[inline(always)]
            fn offset(self, lowest: i64) -> u64 {
                // Adding this leaves a small whole number in the low bits.
                const SHIFT: f64 = (3u64 << 51) as f64;
                let shifted = self.to_f64() + SHIFT;
                let label = shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as i64;
                let is_whole = shifted - SHIFT == self.to_f64() && self.to_f64().abs() < 1e15;
                if is_whole { label.wrapping_sub(lowest) as u64 } else { u64::MAX }
            }
        }
    )+};
}
labels!(integers: i8, i16, i32, i64, u8, u16, u32, u64);
labels!(floats: f32, f64);

/// The labels from `lowest` up to, but not including, `lowest + 2^bits`.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub lowest: i64,
    pub bits: u32,
}

impl Window {
    pub fn len(self) -> usize {
        1 << self.bits
    }

    /// `None` if tables that wide would cost more than reading `rows` rows.
    pub fn spanning(lowest: i64, highest: i64, rows: usize) -> Option<Self> {
        let bits = u64::BITS - highest.abs_diff(lowest).leading_zeros();
        let window = Self { lowest, bits };
        (bits <= 22 && window.len() <= rows.max(64) * 4 && lowest.checked_add(1 << bits).is_some())
            .then_some(window)
    }

    /// A window for `count` codes.
    pub fn of_codes(count: usize) -> Self {
        Self { lowest: 0, bits: count.next_power_of_two().ilog2() }
    }

    /// Writes the codes of `rows`, and returns whether all were inside the window.
    ///
    /// This has a loop for each type of label, so it is compiled once and not into each caller.
    #[inline(never)]
    pub fn encode(self, column: Column, rows: Range<usize>, codes: &mut [u32]) -> bool {
        vectorized!(|_| {
            let (mut wide, mut narrow) = (0, 0);
            with_type!(column.dtype(), |T| column.read_as(
                rows,
                codes,
                #[inline(always)]
                |label: T| {
                    let offset = label.offset(self.lowest);
                    if size_of::<T>() <= NARROW {
                        narrow |= offset as u32;
                    } else {
                        wide |= offset;
                    }
                    offset as u32
                }
            ));
            (wide | u64::from(narrow)) >> self.bits == 0
        })
    }

    /// Runs `attempt` on a window that holds every label, if there is one. The first try is a guess
    /// from a sample; `attempt` returns `None` when it meets a label outside.
    pub fn find<R>(columns: &[Labels], attempt: impl Fn(Self) -> Option<R>) -> Result<Option<R>> {
        let rows = columns[0].column.len();
        let step = rows / 256 + 1;
        let (lowest, highest) = range(columns, step).or_else(|_| range(columns, 1))?;
        // Leave room for a rare label next to those sampled.
        let margin = if step > 1 { (highest.abs_diff(lowest) / 16 + 1) as i64 } else { 0 };
        let Some(guess) =
            Self::spanning(lowest.saturating_sub(margin), highest.saturating_add(margin), rows)
        else {
            return Ok(None);
        };
        if let Some(result) = attempt(guess) {
            return Ok(Some(result));
        }
        let (lowest, highest) = range(columns, 1)?;
        Ok(Self::spanning(lowest, highest, rows).and_then(attempt))
    }
}

/// The least and greatest label in every `step`th row.
fn range(columns: &[Labels], step: usize) -> Result<(i64, i64)> {
    let mut range = None;
    for labels in columns {
        with_type!(labels.column.dtype(), |T| for row in (0..labels.column.len()).step_by(step) {
            let label = labels.column.get_as::<T>(row).whole().ok_or_else(|| labels.fault(row))?;
            range = Some(range.map_or((label, label), |(lowest, highest)| {
                (label.min(lowest), label.max(highest))
            }));
        });
    }
    Ok(range.unwrap_or_default())
}
