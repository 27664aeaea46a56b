//! One feature's bin indices in one node, and subdividing their bins.
//!
//! Inside a bin, a running sum can stray in proportion to the bin's rows, while the best split of a
//! weak signal stands out only by the square root of the node's. So gain bounds rule out little in
//! a large, noisy node of n rows, unless each bin holds only about sqrt(n) rows.

use std::ops::RangeInclusive;

use fearless_simd::{prelude::*, u8x64, u16x32};

use super::Bins;

pub enum NodeBinIndices<'a> {
    /// The node's stretch of the bin indices made for the root.
    Bytes(&'a mut [u8]),
    /// 16-bit indices, once the bins have been subdivided.
    Words(Vec<u16>),
}

/// Evaluates the body with the bin indices as a slice of either width.
macro_rules! with_bin_indices {
    ($node_bin_indices:expr, |$bin_indices:ident| $body:expr) => {
        match $node_bin_indices {
            $crate::dataset::NodeBinIndices::Bytes($bin_indices) => $body,
            $crate::dataset::NodeBinIndices::Words($bin_indices) => $body,
        }
    };
}
pub(crate) use with_bin_indices;

pub trait BinIndex: Copy + Into<usize> {
    /// A bit for each bin index that is in any of `ranges`.
    fn matches<S: Simd>(simd: S, bin_indices: &[Self; 64], ranges: &[RangeInclusive<u16>]) -> u64;
}

impl BinIndex for u8 {
    #[inline(always)]
    fn matches<S: Simd>(simd: S, bin_indices: &[u8; 64], ranges: &[RangeInclusive<u16>]) -> u64 {
        let (bin_indices, mut word) = (u8x64::load_array_ref(simd, bin_indices), 0);
        for range in ranges {
            let (first, last) = (*range.start() as u8, *range.end() as u8);
            word |= (bin_indices - first).simd_le(last - first).to_bitmask();
        }
        word
    }
}

impl BinIndex for u16 {
    #[inline(always)]
    fn matches<S: Simd>(simd: S, bin_indices: &[u16; 64], ranges: &[RangeInclusive<u16>]) -> u64 {
        let mut word = 0;
        for (half, bin_indices) in bin_indices.as_chunks().0.iter().enumerate() {
            let (bin_indices, mut found) =
                (u16x32::load_array_ref(simd, bin_indices), u16x32::splat(simd, 0));
            for range in ranges {
                let is_inside = (bin_indices - *range.start()).simd_le(range.end() - range.start());
                found |= is_inside.to_vector().cast_unsigned();
            }
            word |= found.simd_gt(0).to_bitmask() << (32 * half);
        }
        word
    }
}

impl NodeBinIndices<'_> {
    pub fn len(&self) -> usize {
        with_bin_indices!(self, |bin_indices| bin_indices.len())
    }

    pub fn get(&self, row: usize) -> usize {
        with_bin_indices!(self, |bin_indices| bin_indices[row].into())
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bin_indices) = self { Some(bin_indices) } else { None }
    }

    pub fn as_words(&self) -> Option<&[u16]> {
        if let Self::Words(bin_indices) = self { Some(bin_indices) } else { None }
    }

    pub fn split_at(self, rows: usize) -> [Self; 2] {
        match self {
            Self::Bytes(bin_indices) => {
                <[_; 2]>::from(bin_indices.split_at_mut(rows)).map(Self::Bytes)
            }
            Self::Words(mut left) => {
                let right = left.split_off(rows);
                left.shrink_to_fit();
                [left, right].map(Self::Words)
            }
        }
    }

    /// Divides bin `i` into `parts[i]` bins of equal width. The parts must add up to less than
    /// 2^16, and a bin with no parts must be empty. `values` are those of the node's rows.
    pub fn subdivide(&mut self, bins: &Bins, parts: &[usize], values: &[f64]) -> Bins {
        let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; bins.len() + 1];
        with_bin_indices!(&*self, |bin_indices| for (&bin_index, &value) in
            bin_indices.iter().zip(values)
        {
            let [lowest, highest] = &mut ranges[usize::from(bin_index)];
            *lowest = if value < *lowest { value } else { *lowest };
            *highest = if value > *highest { value } else { *highest };
        });

        let (mut only_values, mut rulers) = (Vec::new(), Vec::new());
        for (&[lowest, highest], &parts) in ranges.iter().zip(parts) {
            let (parts, only) = if lowest == highest { (1, lowest) } else { (parts, f64::NAN) };
            rulers.push(Ruler::new(only_values.len(), parts, [lowest, highest]));
            only_values.resize(only_values.len() + parts, only);
        }
        rulers.push(Ruler::new(only_values.len(), 1, [0.0; 2]));

        *self = Self::Words(with_bin_indices!(&*self, |bin_indices| {
            let rows = bin_indices.iter().zip(values);
            rows.map(|(&bin_index, &value)| rulers[usize::from(bin_index)].bin_index(value))
                .collect()
        }));
        Bins::new(only_values)
    }
}

/// Turns the values of one bin into the bin indices of its parts.
struct Ruler {
    first_bin_index: u16,
    last_part: f64,
    lowest: f64,
    scale: f64,
}

impl Ruler {
    fn new(first_bin_index: usize, parts: usize, [lowest, highest]: [f64; 2]) -> Self {
        let (last_part, scale) = (parts as f64 - 1.0, parts as f64 / (highest - lowest));
        Self { first_bin_index: first_bin_index as u16, last_part, lowest, scale }
    }

    /// A greater value never gets a lower index. An infinite range or scale can make `part` NaN,
    /// which casts to the first part and still keeps that order.
    #[inline(always)]
    fn bin_index(&self, value: f64) -> u16 {
        let part = (value - self.lowest) * self.scale;
        self.first_bin_index + (if part > self.last_part { self.last_part } else { part }) as u16
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{awkward_values, check_bin_indices, config};

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn subdivided_bin_indices_keep_order(values in awkward_values(1..500), parts in 1..300usize) {
            let bin_index = |value: &f64| if value.is_nan() { 2 } else { u8::from(*value > 1.0) };
            let mut bytes: Vec<u8> = values.iter().map(bin_index).collect();
            let mut bin_indices = NodeBinIndices::Bytes(&mut bytes);
            let bins = bin_indices.subdivide(&Bins::new(vec![f64::NAN; 2]), &[parts; 2], &values);
            check_bin_indices(&values, &bin_indices, &bins)?;
        }
    }
}
