//! Sorting integers with a bitonic network, sixteen to a vector. It takes no branch on the data.

use fearless_simd::{mask32x16, prelude::*, u32x16};

/// Sorts the keys of all the vectors, as one run.
#[inline(always)]
pub fn sort_keys<S: Simd>(simd: S, keys: &mut [[u32; 16]]) {
    for keys in keys.iter_mut() {
        sort_lanes(u32x16::load_array_ref(simd, keys)).store_array(keys);
    }
    // Every exchange puts the smaller key first, so vectors past the end count as the largest keys
    // and can be skipped.
    let mut half = 1;
    while half < keys.len() {
        for run in keys.chunks_mut(2 * half).filter(|run| run.len() > half) {
            let (early, late) = run.split_at_mut(half);
            for (early, late) in early.iter_mut().rev().zip(late) {
                let a = u32x16::load_array_ref(simd, early);
                let b = u32x16::load_array_ref(simd, late).reverse();
                a.min(b).store_array(early);
                a.max(b).reverse().store_array(late);
            }
            let mut gap = half / 2;
            while gap > 0 {
                exchange_vectors(simd, run, gap);
                gap /= 2;
            }
            for keys in run {
                merge_lanes(u32x16::load_array_ref(simd, keys)).store_array(keys);
            }
        }
        half *= 2;
    }
}

/// Orders each vector against the one that is `gap` after it, which is a power of two.
#[inline(always)]
fn exchange_vectors<S: Simd>(simd: S, keys: &mut [[u32; 16]], gap: usize) {
    let mut late = gap;
    while late < keys.len() {
        let a = u32x16::load_array_ref(simd, &keys[late - gap]);
        let b = u32x16::load_array_ref(simd, &keys[late]);
        a.min(b).store_array(&mut keys[late - gap]);
        a.max(b).store_array(&mut keys[late]);
        late = (late + 1) | gap;
    }
}

#[inline(always)]
fn sort_lanes<S: Simd>(keys: u32x16<S>) -> u32x16<S> {
    let keys = exchange::<S, 1>(keys);
    let keys = exchange::<S, 1>(exchange::<S, 3>(keys));
    let keys = exchange::<S, 1>(exchange::<S, 2>(exchange::<S, 7>(keys)));
    exchange::<S, 1>(exchange::<S, 2>(exchange::<S, 4>(exchange::<S, 15>(keys))))
}

/// Sorts lanes that rise and then fall, or the reverse.
#[inline(always)]
fn merge_lanes<S: Simd>(keys: u32x16<S>) -> u32x16<S> {
    exchange::<S, 1>(exchange::<S, 2>(exchange::<S, 4>(exchange::<S, 8>(keys))))
}

/// Orders each lane against the one whose number differs in the bits of `FLIP`.
#[inline(always)]
fn exchange<S: Simd, const FLIP: usize>(keys: u32x16<S>) -> u32x16<S> {
    let later_lanes = [0xAAAA, 0xCCCC, 0xF0F0, 0xFF00][FLIP.ilog2() as usize];
    let partners = u32x16::from_fn(
        keys.simd,
        #[inline(always)]
        |lane| keys[lane ^ FLIP],
    );
    mask32x16::from_bitmask(keys.simd, later_lanes).select(keys.max(partners), keys.min(partners))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::simd::vectorized;
    use crate::testing::config;

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn the_network_sorts(mut keys in prop::collection::vec(any::<[u32; 16]>(), 0..40)) {
            let mut expected = keys.concat();
            expected.sort_unstable();
            vectorized!(|simd| sort_keys(simd, &mut keys));
            prop_assert_eq!(keys.concat(), expected);
        }
    }
}
