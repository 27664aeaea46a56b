//! Run-time choice of instruction set.
//!
//! Kernels are written once over `fearless_simd` vectors. They fix their lane counts and never
//! fuse a multiply with an add, so every instruction set computes the same bits.

use std::sync::LazyLock;

use fearless_simd::Level;

use crate::{Error, Result};

/// The environment variable that caps the instruction set.
const CAP: &str = "MLCORE_SIMD";

static CHOSEN: LazyLock<Option<(&str, Level)>> = LazyLock::new(|| {
    let cap = std::env::var(CAP).unwrap_or_default().to_lowercase();
    levels()
        .into_iter()
        .skip_while(|(name, _)| !cap.is_empty() && *name != cap)
        .find_map(|(name, level)| Some((name, level?)))
});

/// Every instruction set, widest first, with its token if this CPU can run its kernels.
#[cfg(target_arch = "x86_64")]
fn levels() -> Vec<(&'static str, Option<Level>)> {
    use fearless_simd::Simd;

    let best = Level::new();
    vec![
        ("avx512", best.as_avx512().map(Simd::level)),
        ("avx2", best.as_avx2().map(Simd::level)),
        // No kernels are built for this one, so as a cap it leads to the baseline.
        ("sse4.2", None),
        ("baseline", Some(Level::baseline())),
    ]
}

#[cfg(not(target_arch = "x86_64"))]
fn levels() -> Vec<(&'static str, Option<Level>)> {
    vec![("baseline", Some(Level::baseline()))]
}

/// The name of the instruction set in use.
pub fn level_name() -> Result<&'static str> {
    CHOSEN.map(|(name, _)| name).ok_or_else(|| {
        let names: Vec<_> = levels().into_iter().map(|(name, _)| name).collect();
        Error::Input(format!("{CAP} must be one of {}", names.join(", ")))
    })
}

#[inline]
pub(crate) fn level() -> Level {
    CHOSEN.map_or(Level::baseline(), |(_, level)| level)
}

/// The size of the chosen instruction set's vectors.
pub(crate) fn vector_bytes() -> usize {
    match *CHOSEN {
        Some(("avx512", _)) => 64,
        Some(("avx2", _)) => 32,
        _ => 16,
    }
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = u32> {
    (0..bits.count_ones()).map(
        #[inline(always)]
        move |_| {
            let lowest = bits.trailing_zeros();
            bits &= bits - 1;
            lowest
        },
    )
}

/// Compiles the body for every instruction set and runs the chosen one. Only code that is inlined
/// into the body benefits, hence `#[inline(always)]` on kernels and their closures.
macro_rules! vectorized {
    (|$simd:pat_param| $body:expr) => {
        fearless_simd::dispatch!($crate::runtime::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

/// Calls `visit` with the index of each item that passes. Testing many before visiting any keeps
/// the tests' loads from waiting behind stores whose places depend on earlier tests.
#[inline(always)]
pub(crate) fn for_each_where<T>(
    items: &[T],
    passes: impl Fn(&T) -> bool,
    mut visit: impl FnMut(usize),
) {
    for (first, items) in (0..).step_by(64).zip(items.chunks(64)) {
        let bits =
            (0..).zip(items).fold(0, |bits, (bit, item)| bits | u64::from(passes(item)) << bit);
        set_bits(bits).for_each(
            #[inline(always)]
            |bit| visit(first + bit as usize),
        );
    }
}
