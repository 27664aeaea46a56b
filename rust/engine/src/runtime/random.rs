//! Randomness as a pure function of a seed, so that it cannot depend on the order of work.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Seed(pub u64);

impl Seed {
    /// An independent seed for each `branch` (the SplitMix64 generator).
    #[inline]
    pub fn branch(self, branch: u64) -> Self {
        let step = (branch + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut bits = self.0.wrapping_add(step);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        Self(bits ^ (bits >> 31))
    }

    /// A number from zero up to one.
    #[inline]
    pub fn unit(self) -> f64 {
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Where `item` stands in a random order. No two items share a place.
    #[inline(always)]
    pub fn place(self, item: u32) -> u32 {
        let mut bits = (item ^ self.0 as u32).wrapping_mul(0x85EB_CA6B);
        bits = (bits ^ (bits >> 15) ^ (self.0 >> 32) as u32).wrapping_mul(0xC2B2_AE35);
        bits ^ (bits >> 16)
    }
}
