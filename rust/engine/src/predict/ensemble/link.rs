//! From a boosted model's raw scores to its predictions.

use fearless_simd::{f64x8, prelude::*};

use super::EnsemblePredictor;
use super::sums::{Scores, argmax};
use crate::Result;
use crate::error::require;
use crate::model::{Boosting, Link};
use crate::runtime::bands::{self, fill_bands};
use crate::runtime::math::{exp_of_negative, sigmoid};
use crate::runtime::parallel::Threads;
use crate::runtime::simd::vectorized;

/// What XGBoost adds to the difference between consecutive expectiles.
const MIN_GAP: f64 = 1e-6;

/// The number of raw scores that are converted at a time.
const CHUNK_LEN: usize = 1 << 13;

impl EnsemblePredictor {
    /// Writes what [`Self::values`] gives for rows with these `raw` scores.
    pub fn apply_link(&self, raw: &[f64], threads: Threads, out: &mut [f64]) -> Result<()> {
        self.convert_scores(raw, threads, (out, self.width()), Scores::write_values)
    }

    /// Writes the classes, numbered across outputs, of rows with these `raw` scores.
    pub fn find_raw_classes(&self, raw: &[f64], threads: Threads, out: &mut [usize]) -> Result<()> {
        let out = (out, self.ensemble.task().outputs());
        self.convert_scores(raw, threads, out, |scores, model, out| {
            scores.write_classes(model, out)
        })
    }

    /// `raw` has each row's scores together, and `out` has `width` items for each row.
    fn convert_scores<T: Send>(
        &self,
        raw: &[f64],
        threads: Threads,
        (out, width): (&mut [T], usize),
        convert: fn(Scores, &Boosting, &mut [T]),
    ) -> Result<()> {
        let model = self.require_boosting()?;
        let (count, is_parallel) = (model.base_scores.len(), bands::is_large(raw.len()));
        require!(raw.len() * width == out.len() * count, "expected {count} raw scores per row");
        threads.run(is_parallel, || {
            fill_bands(is_parallel, (out, width), CHUNK_LEN.div_ceil(count), |rows, out| {
                let scores = Scores::from_rows(&raw[rows.start * count..rows.end * count], count);
                convert(scores, model, out);
            })
        });
        Ok(())
    }
}

impl Scores {
    /// Writes each row's predicted numbers, or its class probabilities.
    pub fn write_values(self, model: &Boosting, out: &mut [f64]) {
        let scores = self.linked(model);
        match model.is_binary() {
            true => scores.write(out.as_chunks_mut().0, |_, p, out| *out = [1.0 - p, p]),
            false => scores.write(out, |_, value, out| *out = value),
        }
    }

    /// Writes the predicted class of each row and output, numbered across outputs.
    pub fn write_classes(&self, model: &Boosting, out: &mut [usize]) {
        if model.is_binary() {
            let is_second = |raw| usize::from(raw > model.decision_threshold);
            self.write(out, |output, raw, out| *out = 2 * output + is_second(raw));
        } else {
            (0..).zip(out).for_each(|(row, out)| *out = argmax(self.of_row(row)));
        }
    }

    fn linked(mut self, model: &Boosting) -> Self {
        let values = &mut self.values[..];
        values.iter_mut().for_each(|score| *score *= model.scale);
        match model.link {
            Link::Identity => {}
            Link::Exp => values.iter_mut().for_each(|x| *x = x.exp()),
            Link::Expm1 => values.iter_mut().for_each(|x| *x = x.exp_m1()),
            Link::SignedSquare => values.iter_mut().for_each(|x| *x *= x.abs()),
            Link::Softplus => values.iter_mut().for_each(|x| *x = softplus(*x)),
            Link::CumulativeSoftplus => {
                for index in self.stride..values.len() {
                    values[index] = values[index - self.stride] + MIN_GAP + softplus(values[index]);
                }
            }
            Link::Step => values.iter_mut().for_each(|x| *x = f64::from(*x > 0.0)),
            Link::Sigmoid => vectorized!(|simd| for scores in values.as_chunks_mut().0 {
                sigmoid(f64x8::load_array_ref(simd, scores)).store_array(scores);
            }),
            Link::Sorted => sort_rows(values, self.stride),
            Link::Softmax => {
                vectorized!(|simd| softmax(simd, values.as_chunks_mut().0, self.stride / 8))
            }
        }
        self
    }
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

fn sort_rows(scores: &mut [f64], stride: usize) {
    let mut row = Vec::new();
    for first in 0..stride {
        row.extend(scores[first..].iter().step_by(stride));
        row.sort_unstable_by(f64::total_cmp);
        scores[first..].iter_mut().step_by(stride).zip(row.drain(..)).for_each(|(out, x)| *out = x);
    }
}

/// Each lane is a row, whose classes lie `stride` vectors apart.
#[inline(always)]
fn softmax<S: Simd>(simd: S, scores: &mut [[f64; 8]], stride: usize) {
    for first in 0..stride {
        let mut largest = f64x8::splat(simd, f64::MIN);
        for class in scores[first..].iter().step_by(stride) {
            largest = largest.max(f64x8::load_array_ref(simd, class));
        }
        let mut total = f64x8::splat(simd, 0.0);
        for class in scores[first..].iter_mut().step_by(stride) {
            let weight = exp_of_negative(f64x8::load_array_ref(simd, class) - largest);
            total += weight;
            weight.store_array(class);
        }
        for class in scores[first..].iter_mut().step_by(stride) {
            (f64x8::load_array_ref(simd, class) / total).store_array(class);
        }
    }
}
