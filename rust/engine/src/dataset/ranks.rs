//! Each value as its rank among its feature's distinct values, packed into as few bits as it needs.
//!
//! Ranks lose nothing that a split depends on, so a search of them is exact.

use super::ranking::{RankedFeature, Ranker, Spacing};
use crate::input::Table;
use crate::runtime::bands::{fill_bands, pieces};
use crate::runtime::{memory, parallel};

/// Single precision holds every rank of up to this many bits.
const MOST_BITS: u32 = 24;

pub struct Ranks {
    pub features: Vec<RankedFeature>,
    /// Row by row.
    words: Vec<u32>,
    pub words_per_row: usize,
    /// The bits of the widest feature, if ranks are dense and so can be sorted. Otherwise zero.
    pub sorted_bits: u32,
}

impl Ranks {
    /// `None` if a feature has too many distinct values.
    pub fn new(x: &Table, rows: usize, spacing: Spacing) -> Option<Self> {
        // Each task keeps its working memory from one feature to the next.
        let tasks = pieces(0..x.columns(), x.columns().div_ceil(2 * parallel::threads()));
        let columns = parallel::map(true, tasks, |features| {
            let mut ranker = Ranker::default();
            features.map(|feature| ranker.rank(x.column(feature), spacing)).collect::<Vec<_>>()
        });
        let (columns, mut features): (Vec<_>, Vec<_>) = columns.into_iter().flatten().unzip();
        let bits = features.iter().map(|feature| feature.mask.count_ones()).max()?;
        let sorted_bits = if spacing == Spacing::Dense { bits } else { 0 };
        (sorted_bits <= MOST_BITS).then_some(())?;
        let words_per_row = assign_words(&mut features);
        let mut words = memory::zeros(rows * words_per_row);
        let band_rows = ((1 << 16) / words_per_row).max(16);
        fill_bands(true, (&mut words, words_per_row), band_rows, |band, words| {
            for (ranks, feature) in columns.iter().zip(&features) {
                let rows = words.chunks_exact_mut(words_per_row).zip(&ranks[band.clone()]);
                rows.for_each(|(row, rank)| row[feature.word] |= rank << feature.shift);
            }
        });
        Some(Self { features, words, words_per_row, sorted_bits })
    }

    #[inline(always)]
    pub fn row(&self, id: u32) -> &[u32] {
        &self.words[id as usize * self.words_per_row..][..self.words_per_row]
    }
}

/// Puts each feature, widest first, in the fullest word that has room. Returns the number of words.
fn assign_words(features: &mut [RankedFeature]) -> usize {
    let mut widest_first: Vec<_> = features.iter_mut().filter(|feature| feature.mask > 0).collect();
    widest_first.sort_by_key(|feature| !feature.mask);
    let (mut words, mut by_free_bits) = (0, vec![Vec::new(); u32::BITS as usize + 1]);
    for feature in widest_first {
        let bits = feature.mask.count_ones();
        let fullest =
            (bits..u32::BITS).find_map(|free| Some((by_free_bits[free as usize].pop()?, free)));
        let (word, free) = fullest.unwrap_or((words, u32::BITS));
        words = words.max(word + 1);
        (feature.word, feature.shift) = (word, u32::BITS - free);
        by_free_bits[(free - bits) as usize].push(word);
    }
    words.max(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::input::{Features, Matrix};
    use crate::testing::{awkward_values, config};

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn ranks_count_the_smaller_distinct_values(
            columns in prop::collection::vec(awkward_values(70..71), 1..9),
        ) {
            let values = columns.concat();
            let x = Features::Matrix(Matrix::from_columns(&values, 70, columns.len()));
            let ranks = Ranks::new(&Table::of(x).unwrap(), 70, Spacing::Dense).unwrap();
            for (column, feature) in columns.iter().zip(&ranks.features) {
                for (id, &value) in (0..).zip(column) {
                    let mut smaller: Vec<_> = column.iter().filter(|&&other| other < value || value.is_nan() && !other.is_nan()).collect();
                    smaller.sort_by(|a, b| a.total_cmp(b));
                    smaller.dedup();
                    let rank = ranks.row(id)[feature.word] >> feature.shift & feature.mask;
                    prop_assert_eq!(rank as usize, smaller.len());
                    prop_assert!(feature.value(rank) == value || value.is_nan() && rank == feature.missing);
                }
            }
        }
    }
}
