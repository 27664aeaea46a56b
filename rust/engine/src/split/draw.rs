//! Drawing a node's features: the first few in its random order.

use fearless_simd::{prelude::*, u32x16};

use crate::runtime::random::Seed;

/// Up to this many features, counting those before each is quicker than sorting.
const FEW: usize = 96;

/// Working memory for drawing.
#[derive(Default)]
pub struct Draw {
    places: Vec<u32>,
    features: Vec<u32>,
}

impl Draw {
    /// Replaces `drawn` with the first `wanted` of `features` features, in order.
    #[inline(always)]
    pub fn first<S: Simd>(
        &mut self,
        simd: S,
        seed: Seed,
        [wanted, features]: [usize; 2],
        drawn: &mut Vec<u32>,
    ) {
        // Places are spread evenly, so a first look at the lowest ones nearly always suffices.
        let mut reach = (wanted as u64 * 3 / 2 + 5) * u64::from(u32::MAX / features as u32);
        let mut count = 0;
        while count < wanted {
            count = self.list(simd, seed, features, reach.min(u32::MAX.into()) as u32);
            reach *= 2;
        }
        if count <= FEW {
            drawn.resize(wanted + 1, 0);
            let places = self.places[..count.next_multiple_of(16)].as_chunks().0;
            for (&place, &feature) in self.places.iter().zip(&self.features[..count]) {
                let mut before = 0;
                for others in places {
                    before += u32x16::load_array_ref(simd, others)
                        .simd_lt(place)
                        .to_bitmask()
                        .count_ones();
                }
                drawn[wanted.min(before as usize)] = feature;
            }
        } else {
            self.features[..count].clone_into(drawn);
            sort_by_place(seed, drawn);
        }
        drawn.truncate(wanted);
    }

    /// Lists the features whose places are at most `highest`, and returns how many there are.
    #[inline(always)]
    fn list<S: Simd>(&mut self, simd: S, seed: Seed, features: usize, highest: u32) -> usize {
        self.places.resize(features + 16, 0);
        self.features.resize(features + 16, 0);
        let (lanes, mut count) = (u32x16::from_fn(simd, |lane| lane as u32), 0);
        for first in (0..features as u32).step_by(16) {
            let numbers = lanes + first;
            let places = u32x16::from_fn(
                simd,
                #[inline(always)]
                |lane| seed.place(numbers[lane]),
            );
            let is_listed = places.simd_le(highest) & numbers.simd_lt(features as u32);
            places.compress(is_listed).store_slice(&mut self.places[count..][..16]);
            numbers.compress(is_listed).store_slice(&mut self.features[count..][..16]);
            count += is_listed.to_bitmask().count_ones() as usize;
        }
        self.places[count..][..16].fill(u32::MAX);
        count
    }
}

#[inline(never)]
fn sort_by_place(seed: Seed, features: &mut [u32]) {
    features.sort_by_cached_key(|&feature| seed.place(feature));
}
