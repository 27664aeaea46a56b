//! A bit for each row of a block.

use fearless_simd::{mask32x16, prelude::*, u8x16, u32x16};

/// Row `r` is bit `r / 16` of word `r % 16`, so a vector of 16 rows has one bit in each lane.
pub trait Mask: Copy + Default {
    /// The rows in a block.
    const ROWS: usize = 8 * size_of::<Self>();
    type Bits<S: Simd>: SimdInt<S>;

    fn load<S: Simd>(&self, simd: S) -> Self::Bits<S>;
    fn store<S: Simd>(&mut self, bits: Self::Bits<S>);
    fn set(&mut self, word: usize, bit: usize);
    /// Drops the bits that the words have no room for.
    fn from_words<S: Simd>(words: u32x16<S>) -> Self::Bits<S>;
    fn to_words<S: Simd>(bits: Self::Bits<S>) -> u32x16<S>;
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct WideMask([u32; 16]);

/// For small batches, whose masks then take a quarter of the cache.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub struct NarrowMask([u8; 16]);

macro_rules! shared_methods {
    () => {
        #[inline(always)]
        fn load<S: Simd>(&self, simd: S) -> Self::Bits<S> {
            Self::Bits::load_array_ref(simd, &self.0)
        }

        #[inline(always)]
        fn store<S: Simd>(&mut self, bits: Self::Bits<S>) {
            bits.store_array(&mut self.0);
        }

        #[inline(always)]
        fn set(&mut self, word: usize, bit: usize) {
            self.0[word] |= 1 << bit;
        }
    };
}

impl Mask for WideMask {
    type Bits<S: Simd> = u32x16<S>;
    shared_methods!();

    #[inline(always)]
    fn from_words<S: Simd>(words: u32x16<S>) -> u32x16<S> {
        words
    }

    #[inline(always)]
    fn to_words<S: Simd>(bits: u32x16<S>) -> u32x16<S> {
        bits
    }
}

impl Mask for NarrowMask {
    type Bits<S: Simd> = u8x16<S>;
    shared_methods!();

    #[inline(always)]
    fn from_words<S: Simd>(words: u32x16<S>) -> u8x16<S> {
        let (low, high) = words.split();
        let (low, high) = low.narrow(high).split();
        low.narrow(high)
    }

    #[inline(always)]
    fn to_words<S: Simd>(bits: u8x16<S>) -> u32x16<S> {
        let (low, high) = bits.widen();
        let (low, high) = low.combine(high).widen();
        low.combine(high)
    }
}

/// The bits of a mask in which every byte is the same.
#[inline(always)]
pub fn repeated<S: Simd, M: Mask>(simd: S, byte: u8) -> M::Bits<S> {
    M::from_words(u32x16::splat(simd, u32::from_ne_bytes([byte; 4])))
}

/// The rows whose values pass.
#[inline(always)]
pub fn rows_where<S: Simd, M: Mask, P>(
    simd: S,
    values: &[[P; 16]],
    passes: impl Fn(&[P; 16]) -> mask32x16<S>,
) -> M::Bits<S> {
    let mut words = u32x16::splat(simd, 0);
    for values in values.iter().rev() {
        // A lane that passes holds minus one.
        words = (words + words) - passes(values).to_vector().cast_unsigned();
    }
    M::from_words(words)
}

/// Turns eight masks, one for each bit of a number, into a byte for each row. The rows of vector
/// `8 * j + k` are left in byte `j` of the words of `planes[k]`.
#[inline(always)]
pub fn transpose<S: Simd, M: Mask>(simd: S, planes: &mut [M::Bits<S>; 8]) {
    swap_bits(planes, [0, 1, 2, 3], 4, repeated::<S, M>(simd, 0x0f));
    swap_bits(planes, [0, 1, 4, 5], 2, repeated::<S, M>(simd, 0x33));
    swap_bits(planes, [0, 2, 4, 6], 1, repeated::<S, M>(simd, 0x55));
}

/// Exchanges the `low_bits` of each of the later planes with the other bits of the `earlier`.
#[inline(always)]
fn swap_bits<S: Simd, V: SimdInt<S>>(
    planes: &mut [V; 8],
    earlier: [usize; 4],
    distance: u32,
    low_bits: V,
) {
    for earlier in earlier {
        let later = earlier + distance as usize;
        let (first, second) = (planes[earlier], planes[later]);
        planes[earlier] = (first & low_bits) | ((second << distance) & !low_bits);
        planes[later] = ((first >> distance) & low_bits) | (second & !low_bits);
    }
}
