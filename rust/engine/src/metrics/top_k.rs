//! How often the true class is among those with the highest scores.

use super::sums::{padded_weights, sum_rows};
use crate::Result;
use crate::error::require;
use crate::input::{Column, LabelMap, Matrix, check_weight_count};
use crate::runtime::bands::{BLOCK, pieces};
use crate::runtime::parallel::Threads;
use crate::runtime::simd::vectorized;

/// The weight of the hits, which is NaN if some score is not finite, and the total weight.
/// `classes` gives each label's column of `scores`. Of equal scores, the later ranks higher.
pub fn sum_top_k_hits(
    labels: Column,
    classes: &LabelMap,
    scores: Matrix,
    weights: Option<&[f64]>,
    k: usize,
    threads: Threads,
) -> Result<[f64; 2]> {
    let (rows, width) = (scores.rows(), scores.columns());
    check_weight_count(weights, rows)?;
    require!(labels.len() == rows && width > 0, "the arrays differ in length");

    // Few enough rows that all their scores stay in cache.
    let block_rows = (8 * BLOCK / width).clamp(16, BLOCK).next_multiple_of(8);
    let sums = sum_rows(rows, width, 3, threads, |band, sums| {
        let (mut row_classes, mut ranks) = ([0; BLOCK], [0; BLOCK]);
        let [mut row_weights, mut true_scores, mut others] = [[0.0; BLOCK]; 3];
        vectorized!(|_| for rows in pieces(band, block_rows) {
            let (row_classes, ranks) = (&mut row_classes[..rows.len()], &mut ranks[..rows.len()]);
            let are_known = classes.look_up(labels, rows.clone(), row_classes);
            for ((score, row), &class) in
                true_scores.iter_mut().zip(rows.clone()).zip(&*row_classes)
            {
                *score = scores.row(row).get((class as usize).min(width - 1));
            }
            ranks.fill(0);
            let mut are_finite = true;
            for column in 0..width {
                scores.column(column).read(rows.clone(), &mut others);
                let truths = row_classes.iter().zip(&true_scores);
                for ((rank, &other), (&class, &score)) in ranks.iter_mut().zip(&others).zip(truths)
                {
                    let is_above = (other > score) | ((other == score) & (column > class as usize));
                    *rank += usize::from(is_above);
                    are_finite &= other.is_finite();
                }
            }
            padded_weights(weights, rows, &mut row_weights);
            let (mut hits, mut total) = (if are_finite { 0.0 } else { f64::NAN }, 0.0);
            for (&rank, &weight) in ranks.iter().zip(&row_weights) {
                hits += f64::from(rank < k) * weight;
                total += weight;
            }
            let terms = [hits, total, f64::from(!are_known)];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| sum.add(term));
        });
    });
    require!(sums[2] == 0.0, "y_true changed while it was being read");
    Ok([sums[0], sums[1]])
}
