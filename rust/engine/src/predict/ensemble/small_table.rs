//! The leaf values of a small tree that predicts one number. Adding these is most of the work of
//! scoring a boosted model.

use fearless_simd::{f64x4, f64x8, prelude::*, u8x64, u32x16};

use crate::runtime::simd::{vector_bytes, vectorized};

const MOST_LEAVES: usize = 1 << u8::BITS;
/// With AVX-512, this many values are looked up without leaving the registers.
const IN_REGISTERS: usize = 64;

pub struct SmallTable {
    /// Padded, so that any byte is an index.
    values: Box<[f64; MOST_LEAVES]>,
    leaves: usize,
}

impl SmallTable {
    /// `None` if there are too many.
    pub fn new(leaf_values: &[f64]) -> Option<Self> {
        let mut values = Box::new([0.0; MOST_LEAVES]);
        values.get_mut(..leaf_values.len())?.copy_from_slice(leaf_values);
        Some(Self { values, leaves: leaf_values.len() })
    }

    pub fn values(&self) -> &[f64] {
        &self.values[..self.leaves]
    }

    #[inline(always)]
    pub fn get(&self, leaf: u32) -> f64 {
        self.values[usize::from(leaf as u8)]
    }

    /// Adds the value of each row's leaf to that row's sum.
    pub fn add(&self, reached: &[u32], sums: &mut [f64]) {
        let (whole, rest) = reached.as_chunks();
        let (whole_sums, rest_sums) = sums[..reached.len()].as_chunks_mut();
        vectorized!(|simd| match self.leaves <= IN_REGISTERS && vector_bytes() == 64 {
            true => self.add_from_registers(simd, whole, whole_sums),
            false => self.add_from_memory(simd, whole, whole_sums),
        });
        rest_sums.iter_mut().zip(rest).for_each(|(sum, &leaf)| *sum += self.get(leaf));
    }

    #[inline(always)]
    fn add_from_memory<S: Simd>(&self, simd: S, reached: &[[u32; 16]], sums: &mut [[f64; 16]]) {
        for (leaves, sums) in reached.iter().zip(sums) {
            for (leaves, sums) in leaves.as_chunks::<4>().0.iter().zip(sums.as_chunks_mut().0) {
                let values = f64x4::from_fn(simd, |lane| self.get(leaves[lane]));
                (f64x4::load_array_ref(simd, sums) + values).store_array(sums);
            }
        }
    }

    /// The two halves of each value are looked up apart, so that one shuffle chooses among 32.
    #[inline(always)]
    fn add_from_registers<S: Simd>(&self, simd: S, reached: &[[u32; 16]], sums: &mut [[f64; 16]]) {
        let mut halves = [[u32x16::splat(simd, 0); IN_REGISTERS / 16]; 2];
        for (place, values) in self.values[..IN_REGISTERS].as_chunks::<16>().0.iter().enumerate() {
            let early: u32x16<S> = f64x8::from_slice(simd, &values[..8]).bitcast();
            let late: u32x16<S> = f64x8::from_slice(simd, &values[8..]).bitcast();
            (halves[0][place], halves[1][place]) = early.deinterleave(late);
        }
        for (leaves, sums) in reached.iter().zip(sums) {
            let leaves = u32x16::load_array_ref(simd, leaves);
            let bytes: u8x64<S> = ((leaves & 31) * 0x0404_0404 + 0x0302_0100).bitcast();
            let mut found = [leaves; 2];
            for (found, [a, b, c, d]) in found.iter_mut().zip(halves) {
                let (first, last) =
                    (a.concat_swizzle_dyn(b, bytes), c.concat_swizzle_dyn(d, bytes));
                *found = leaves.simd_lt(32).select(first, last);
            }
            let (early, late) = found[0].interleave(found[1]);
            for (values, sums) in [early, late].into_iter().zip(sums.as_chunks_mut().0) {
                (f64x8::load_array_ref(simd, sums) + values.bitcast::<f64x8<S>>())
                    .store_array(sums);
            }
        }
    }
}
