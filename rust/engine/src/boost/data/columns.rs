//! A shard's bins, feature by feature.

use serde::{Deserialize, Serialize};

use super::{Feature, FeatureBins, Layout};
use crate::dataset::TILE;
use crate::input::{Features, Sparse};
use crate::runtime::{cancel, memory};

/// A row's place in its shard.
pub type RowIndex = u16;

#[derive(Deserialize, Serialize)]
pub enum BinColumn {
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// For more categories than a byte can number.
    Words(Vec<u32>),
    /// The rows that are not in the default bin.
    Sparse(Vec<(RowIndex, u8)>),
}

impl BinColumn {
    /// Calls `visit` with each row that is not in the default bin, and its bin.
    #[inline(always)]
    pub fn visit_others(&self, feature: &Feature, mut visit: impl FnMut(usize, u32)) {
        let mut visit = |(row, bin)| {
            if bin != feature.default_bin {
                visit(row, bin)
            }
        };
        match self {
            Self::Bytes(bins) => bins.iter().map(|&bin| bin.into()).enumerate().for_each(visit),
            Self::Words(bins) => bins.iter().copied().enumerate().for_each(visit),
            Self::Sparse(bins) => {
                bins.iter().for_each(|&(row, bin)| visit((row.into(), bin.into())))
            }
        }
    }

    fn push(&mut self, bins: &FeatureBins, values: &[f64]) {
        let each = values.iter().map(|&value| bins.of(value));
        match (self, bins) {
            (Self::Bytes(out), FeatureBins::Numbers { edges, .. }) => edges.encode(values, out),
            (Self::Bytes(out), _) => out.extend(each.map(|bin| bin as u8)),
            (Self::Words(out), _) => out.extend(each),
            (Self::Sparse(_), _) => unreachable!("a dense X has dense columns"),
        }
    }
}

/// A column for each feature of the layout.
pub fn bin_columns(x: Features, ids: &[u32], layout: &Layout) -> Vec<BinColumn> {
    if let Features::Sparse(x) = x {
        return bin_sparse_columns(x, ids, &layout.features);
    }
    let empty = |feature: &Feature| {
        memory::require_reserve();
        match feature.bins.fits_byte() {
            true => BinColumn::Bytes(Vec::with_capacity(ids.len())),
            false => BinColumn::Words(Vec::with_capacity(ids.len())),
        }
    };
    let mut columns: Vec<_> = layout.features.iter().map(empty).collect();
    let mut values = [0.0; TILE];
    for ids in ids.chunks(TILE) {
        cancel::checkpoint();
        for (feature, column) in layout.features.iter().zip(&mut columns) {
            x.read_rows(feature.column as usize, ids, &mut values);
            column.push(&feature.bins, &values[..ids.len()]);
        }
    }
    columns
}

fn bin_sparse_columns(x: Sparse, ids: &[u32], features: &[Feature]) -> Vec<BinColumn> {
    memory::require_room(4 * x.columns() + 2 * size_of::<BinColumn>() * features.len());
    let mut places = vec![u32::MAX; x.columns()];
    (0..).zip(features).for_each(|(place, feature)| places[feature.column as usize] = place);
    let mut columns = vec![Vec::new(); features.len()];
    for (row, &id) in ids.iter().enumerate() {
        x.visit_row(id as usize, |column, value| {
            let place = places[column as usize] as usize;
            if let Some(feature) = features.get(place) {
                memory::push(&mut columns[place], (row as RowIndex, feature.bins.of(value) as u8));
            }
        });
    }
    columns.into_iter().map(BinColumn::Sparse).collect()
}
