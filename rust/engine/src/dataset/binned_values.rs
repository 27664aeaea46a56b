//! The training rows as 8-bit bin indices.

use std::sync::Arc;

use fearless_simd::Simd;

use super::bins::{BATCH, BinMapper, Bins, MixedBins, TILE, sample_rows};
use crate::input::Table;
use crate::runtime::memory::{prefetch, with_huge_pages, zeros};
use crate::runtime::parallel;
use crate::runtime::simd::vectorized;

/// Every feature's bin indices. They depend on neither targets nor weights.
pub struct BinnedValues {
    pub bins: Vec<Arc<Bins>>,
    /// One column after another.
    pub bin_indices: Vec<u8>,
}

impl BinnedValues {
    /// Bins the rows `ids` of `x`, which are in rising order.
    pub fn new(x: &Table, ids: &[u32], bin_mappers: &[BinMapper]) -> Self {
        let mut bin_indices = with_huge_pages(vec![0; ids.len() * x.columns()]);
        let band_rows = ids.len().div_ceil(32).next_multiple_of(TILE);
        let mut bands: Vec<_> = ids.chunks(band_rows).map(|ids| (ids, Vec::new())).collect();
        for column in bin_indices.chunks_mut(ids.len()) {
            for ((_, band), piece) in bands.iter_mut().zip(column.chunks_mut(band_rows)) {
                band.push(piece);
            }
        }
        let mixed_bins = parallel::map(true, bands, |(ids, mut band)| {
            vectorized!(|simd| encode_band(simd, x, ids, bin_mappers, &mut band))
        });

        let bins = bin_mappers.iter().enumerate();
        let bins = bins.map(|(feature, bin_mapper)| {
            bin_mapper.bins(|bin| mixed_bins.iter().any(|band| band[feature][bin]))
        });
        Self { bins: bins.map(Arc::new).collect(), bin_indices }
    }

    /// A copy of some rows.
    pub fn select(&self, ids: &[u32]) -> Self {
        let rows = self.bin_indices.len() / self.bins.len();
        let mut bin_indices = zeros(ids.len() * self.bins.len());
        let columns = self.bin_indices.chunks(rows).zip(bin_indices.chunks_mut(ids.len()));
        parallel::map(true, columns, |(column, copy)| {
            copy.iter_mut().zip(ids).for_each(|(copy, &id)| *copy = column[id as usize])
        });
        Self { bins: self.bins.clone(), bin_indices }
    }
}

/// How finely features are binned.
#[derive(Clone, Copy)]
pub struct Binning<'a> {
    pub max_bins: usize,
    /// How many categories a feature has, unless it holds numbers.
    pub categories: &'a (dyn Fn(usize) -> Option<usize> + Sync),
}

impl Binning<'_> {
    /// Chooses each feature's bin edges from a sample of the rows `ids`.
    pub(super) fn bin_mappers(self, x: &Table, ids: &[u32]) -> Vec<BinMapper> {
        let Self { max_bins, categories } = self;
        let sample: Vec<usize> = sample_rows(ids.len()).map(|row| ids[row] as usize).collect();
        parallel::map(true, 0..x.columns(), |feature| {
            match categories(feature).filter(|categories| categories + 2 <= max_bins) {
                Some(categories) => BinMapper::for_categories(categories),
                None => BinMapper::new(x.column(feature), &sample, ids.len(), max_bins),
            }
        })
    }
}

#[inline(always)]
fn encode_band<S: Simd>(
    simd: S,
    x: &Table,
    ids: &[u32],
    bin_mappers: &[BinMapper],
    band: &mut [&mut [u8]],
) -> Vec<MixedBins> {
    let mut mixed_bins = vec![[false; 256]; bin_mappers.len()];
    let (mut values, mut bin_indices) = ([f64::NAN; TILE], [0; TILE]);
    let row_bytes = x.column(0).stride();
    for (tile, ids) in ids.chunks(TILE).enumerate() {
        let span = ids[0] as usize..ids[ids.len() - 1] as usize + 1;
        values[ids.len()..].fill(f64::NAN);
        for (feature, bin_mapper) in bin_mappers.iter().enumerate() {
            if span.len() == ids.len() {
                x.column(feature).read(span.clone(), &mut values);
            } else {
                x.column(feature).gather(ids.iter().map(|&id| id as usize), &mut values);
            }
            if x.is_row_major() && x.columns() <= 256 {
                // Each column prefetches an equal share of the next tile's bytes.
                let share = TILE as isize * row_bytes / x.columns() as isize;
                let start = x.column(0).address(span.end).wrapping_offset(feature as isize * share);
                (0..share.min(4096))
                    .step_by(64)
                    .for_each(|offset| prefetch(start.wrapping_offset(offset)));
            }
            let batches = &values.as_chunks().0[..ids.len().div_ceil(BATCH)];
            bin_mapper.encode(
                simd,
                batches,
                &mut bin_indices.as_chunks_mut().0[..batches.len()],
                &mut mixed_bins[feature],
            );
            band[feature][tile * TILE..][..ids.len()].copy_from_slice(&bin_indices[..ids.len()]);
        }
    }
    mixed_bins
}
