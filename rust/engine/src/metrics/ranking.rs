//! Counting negatives and positives at every threshold of a score.
//!
//! The rows are dealt into the same quantile bins as a tree's features. Each bin is then sorted in
//! cache, on any thread, knowing from the bins' totals how much lies above it.

use std::ops::Range;

use super::sums::Sum;
use crate::dataset::{BATCH, BinMapper, Buckets, MAX_BINS, Sorter, TILE, sample_rows};
use crate::error::require;
use crate::input::{Column, Label, check_weight_count, check_weights};
use crate::runtime::bands::{BAND, is_large, pieces};
use crate::runtime::memory;
use crate::runtime::parallel::{self, Threads};
use crate::runtime::simd::vectorized;
use crate::{Result, with_type};

/// The rows of a bin, when there are enough bins to go round.
const BIN_ROWS: usize = 1 << 12;

/// The weight of the negatives and of the positives that score at least some threshold.
type Point = [f64; 2];

#[derive(Clone, Copy)]
pub struct Ranking<'a> {
    pub labels: Column<'a>,
    pub positive: i64,
    pub scores: Column<'a>,
    /// Rows of zero weight are left out.
    pub weights: Option<&'a [f64]>,
}

/// The distinct scores in falling order, with the negatives and positives that reach each.
#[derive(Default)]
pub struct Curve {
    pub thresholds: Vec<f64>,
    pub false_positives: Vec<f64>,
    pub true_positives: Vec<f64>,
}

pub struct Areas {
    /// Under the ROC curve, up to the given false positive rate. NaN without both kinds of row.
    pub roc: f64,
    /// The precision averaged over the positives. NaN without any.
    pub precision: f64,
    pub negatives: f64,
    pub positives: f64,
}

impl Areas {
    pub fn to_array(&self) -> [f64; 4] {
        [self.roc, self.precision, self.negatives, self.positives]
    }
}

/// Part of the area under a curve.
#[derive(Default)]
struct Area {
    sum: Sum,
    /// Whether some negative row scores at least as high as some positive one.
    is_imperfect: bool,
}

impl Ranking<'_> {
    pub fn curve(self, threads: Threads) -> Result<Curve> {
        threads.run(is_large(self.scores.len()), || {
            let pieces =
                self.deal()?.fold(|curve: &mut Curve, threshold, _, [negatives, positives]| {
                    memory::push(&mut curve.thresholds, threshold);
                    memory::push(&mut curve.false_positives, negatives);
                    memory::push(&mut curve.true_positives, positives);
                });
            let join = |part: fn(&Curve) -> &[f64]| parallel::concat(pieces.iter().map(part));
            Ok(Curve {
                thresholds: join(|curve| &curve.thresholds),
                false_positives: join(|curve| &curve.false_positives),
                true_positives: join(|curve| &curve.true_positives),
            })
        })
    }

    pub fn areas(self, max_fpr: f64, threads: Threads) -> Result<Areas> {
        threads.run(is_large(self.scores.len()), || {
            let bins = self.deal()?;
            let [negatives, positives] = bins.above[0];
            let limit = max_fpr * negatives;
            let pieces = bins.fold(|[roc, precision]: &mut [Area; 2], _, before, after| {
                let (width, rise) = (after[0] - before[0], after[1] - before[1]);
                if after[0] <= limit {
                    roc.sum.add(width / negatives * (before[1] + rise / 2.0));
                } else if before[0] < limit {
                    roc.sum.add(
                        (limit - before[0]) / negatives
                            * (before[1] + rise * ((limit - before[0]) / width) / 2.0),
                    );
                }
                precision.sum.add(rise * (after[1] / (after[0] + after[1])));
                let is_misranked = (after[0] > 0.0) & (before[1] < positives);
                roc.is_imperfect |= is_misranked & (before[0] < limit);
                precision.is_imperfect |= is_misranked;
            });
            // Rounding must neither keep a perfect ranking from its bound, nor carry another past
            // it.
            let area = |index: usize, bound: f64| {
                let sum = pieces.iter().map(|areas| areas[index].sum.value()).sum::<f64>();
                let is_perfect = !pieces.iter().any(|areas| areas[index].is_imperfect);
                let area = (sum / positives).clamp(0.0, bound);
                if is_perfect && !area.is_nan() { bound } else { area }
            };
            Ok(Areas { roc: area(0, max_fpr), precision: area(1, 1.0), negatives, positives })
        })
    }

    /// The [`Self::areas`] of each of the `segments` of rows.
    pub fn compute_segment_areas(
        self,
        segments: &[Range<usize>],
        threads: Threads,
    ) -> Result<Vec<Areas>> {
        let row_count = self.count_rows()?;
        let is_valid = |rows: &Range<usize>| rows.start <= rows.end && rows.end <= row_count;
        require!(segments.iter().all(is_valid), "a segment is not a range of the {row_count} rows");
        let compute = |rows: &Range<usize>| {
            let (labels, scores) = (self.labels.part(rows.clone()), self.scores.part(rows.clone()));
            let weights = self.weights.map(|weights| &weights[rows.clone()]);
            Ranking { labels, scores, weights, ..self }.areas(1.0, threads)
        };
        let areas = threads.run(is_large(row_count), || parallel::map_jobs(segments, compute));
        areas.into_iter().collect()
    }

    /// Fails unless the labels, scores and weights have the same length.
    fn count_rows(self) -> Result<usize> {
        let row_count = self.scores.len();
        require!(self.labels.len() == row_count, "the arrays differ in length");
        check_weight_count(self.weights, row_count)?;
        Ok(row_count)
    }

    fn deal(self) -> Result<Bins> {
        let rows = self.count_rows()?;
        let bin_mapper = (rows >= 4 * BIN_ROWS).then(|| {
            BinMapper::new(
                self.scores,
                &sample_rows(rows).collect::<Vec<_>>(),
                rows,
                (rows / BIN_ROWS).min(MAX_BINS),
            )
        });
        let bins = if bin_mapper.is_some() { MAX_BINS } else { 1 };
        let bands = parallel::map(true, pieces(0..rows, BAND), |band| {
            self.deal_band(band, bin_mapper.as_ref(), bins)
        });
        let bands: Vec<Band> = bands.into_iter().collect::<Result<_>>()?;

        let mut above = vec![[0.0; 2]; bins + 1];
        for bin in (0..bins).rev() {
            above[bin] = [0, 1].map(|kind| {
                above[bin + 1][kind] + bands.iter().map(|band| band.totals[bin][kind]).sum::<f64>()
            });
        }
        Ok(Bins { bands, above })
    }

    fn deal_band(
        self,
        rows: Range<usize>,
        bin_mapper: Option<&BinMapper>,
        bins: usize,
    ) -> Result<Band> {
        let padded = rows.len().next_multiple_of(BATCH);
        let (mut scores, mut bin_indices, mut signs) =
            (vec![0.0; padded], vec![0; padded], vec![0.0; rows.len()]);
        let is_finite = vectorized!(|simd| {
            self.scores.read(rows.clone(), &mut scores);
            with_type!(self.labels.dtype(), |T| self.labels.read_as(
                rows.clone(),
                &mut signs,
                #[inline(always)]
                |label: T| { if label.whole() == Some(self.positive) { 1.0 } else { -1.0 } }
            ));
            if let Some(bin_mapper) = bin_mapper {
                for (scores, bin_indices) in scores.chunks(TILE).zip(bin_indices.chunks_mut(TILE)) {
                    bin_mapper.encode(
                        simd,
                        scores.as_chunks().0,
                        bin_indices.as_chunks_mut().0,
                        &mut [false; 256],
                    );
                }
            }
            scores.iter().fold(true, |all, score| all & score.is_finite())
        });
        if let Some(row) =
            (!is_finite).then(|| scores.iter().position(|score| !score.is_finite())).flatten()
        {
            require!(
                false,
                "y_score contains {} in row {}",
                if scores[row].is_nan() { "NaN" } else { "infinity" },
                rows.start + row
            );
        }
        if let Some(weights) = self.weights {
            let weights = &weights[rows.clone()];
            check_weights(weights, rows.start)?;
            signs.iter_mut().zip(weights).for_each(|(sign, weight)| *sign *= weight);
        }

        let (mut dealt, mut buckets) = (vec![[0.0; 2]; rows.len()], Buckets::default());
        let pair = |row: u32, _: &u8, _| [scores[row as usize], signs[row as usize]];
        let starts = buckets
            .scatter(
                &bin_indices[..rows.len()],
                bins + 1,
                |&bin_index| bin_index.into(),
                &mut dealt,
                pair,
            )
            .to_vec();
        let totals =
            starts.windows(2).map(|bin| total(&dealt[bin[0] as usize..bin[1] as usize])).collect();
        Ok(Band { rows: dealt, starts, totals })
    }
}

/// A score, and a weight that is negated for a negative row.
type Row = [f64; 2];

#[inline(always)]
fn step([negatives, positives]: Point, &[_, weight]: &Row) -> Point {
    let positive = if weight > 0.0 { weight } else { 0.0 };
    [negatives + (positive - weight), positives + positive]
}

fn total(rows: &[Row]) -> Point {
    rows.iter().fold([0.0; 2], step)
}

/// Some rows, in order of bin.
struct Band {
    rows: Vec<Row>,
    starts: Vec<u32>,
    totals: Vec<Point>,
}

struct Bins {
    bands: Vec<Band>,
    /// What lies in each bin and those above it.
    above: Vec<Point>,
}

impl Bins {
    /// Calls `visit` with each distinct score in falling order, and the points before and after
    /// it. Each run of scores has its own state, and the states are returned in order.
    fn fold<T: Default + Send>(&self, visit: impl Fn(&mut T, f64, Point, Point) + Sync) -> Vec<T> {
        let bins: Vec<usize> = (0..self.above.len() - 1).rev().collect();
        parallel::map(true, bins.chunks(8), |bins| {
            let (mut state, mut sorter, mut scores, mut weights) =
                (T::default(), Sorter::default(), Vec::new(), Vec::new());
            for &bin in bins {
                let pieces = self.bands.iter().map(|band| {
                    &band.rows[band.starts[bin] as usize..band.starts[bin + 1] as usize]
                });
                let rows = || pieces.clone().flatten().filter(|[_, weight]| *weight != 0.0);
                let Some(&[first, _]) = rows().next() else { continue };
                let (start, end) = (self.above[bin + 1], self.above[bin]);
                if rows().all(|&[score, _]| score == first) {
                    visit(&mut state, first, start, end);
                    continue;
                }
                // The copies below, with room to grow, and the sorter's own.
                parallel::require_room_on_each_thread(
                    80 * pieces.clone().map(<[_]>::len).sum::<usize>(),
                );
                scores.clear();
                weights.clear();
                rows().for_each(|&[score, weight]| {
                    scores.push(score);
                    weights.push(weight);
                });
                let (mut before, mut running) = (start, [0.0; 2]);
                let sorted = sorter.sort(&scores);
                let last_of_kind = [false, true].map(|is_positive| {
                    sorted
                        .iter()
                        .position(|item| (weights[item.index as usize] > 0.0) == is_positive)
                });
                for (position, item) in sorted.iter().enumerate().rev() {
                    running = step(running, &[0.0, weights[item.index as usize]]);
                    if item.rank as usize == position {
                        // Sums in another order round differently, but bins must meet.
                        let reached = |kind: usize| {
                            let is_done = last_of_kind[kind].is_none_or(|last| position <= last);
                            if is_done || start[kind] + running[kind] > end[kind] {
                                end[kind]
                            } else {
                                start[kind] + running[kind]
                            }
                        };
                        let after = [reached(0), reached(1)];
                        visit(&mut state, scores[item.index as usize], before, after);
                        before = after;
                    }
                }
            }
            state
        })
    }
}
