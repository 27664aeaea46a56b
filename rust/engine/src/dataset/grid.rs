//! Binning by lookup table: the quickest way, for values that are spread evenly enough.

use fearless_simd::{f32x16, i32x16, prelude::*};

/// The first cell and the last but one take values out of range. The last takes missing values.
const CELLS: usize = 2048;

/// Cells of equal width, each with a bin index. The edges of bins move to the ends of their cells.
pub struct Grid {
    start: f32,
    scale: f32,
    bin_indices: Box<[u8; CELLS]>,
}

impl Grid {
    /// `None` if many of the rising `edges` would share a cell.
    pub fn new(edges: &[f32]) -> Option<Self> {
        let (&start, &end) = (edges.first()?, edges.last()?);
        let scale = Some((CELLS - 4) as f32 / (end - start)).filter(|scale| scale.is_normal())?;
        let mut bin_indices = Box::new([0; CELLS]);
        edges.iter().for_each(|&edge| bin_indices[((edge - start) * scale) as usize + 2] += 1);
        let is_spread =
            bin_indices.iter().filter(|&&edges| edges > 0).count() * 16 >= edges.len() * 15;
        bin_indices[CELLS - 1] = 1;
        (1..CELLS).for_each(|cell| bin_indices[cell] += bin_indices[cell - 1]);
        is_spread.then_some(Self { start, scale, bin_indices })
    }

    /// Each key's cell. A greater key never gets a lower cell.
    #[inline(always)]
    pub fn cells<S: Simd>(&self, keys: f32x16<S>) -> [i32; 16] {
        let places = ((keys - self.start) * self.scale + 1.0).max(0.0).min(CELLS as f32 - 2.0);
        keys.is_nan().select(i32x16::splat(keys.simd, CELLS as i32 - 1), places.to_int()).to_array()
    }

    #[inline(always)]
    pub fn bin_index(&self, cell: i32) -> u8 {
        self.bin_indices[cell as usize % CELLS]
    }
}
