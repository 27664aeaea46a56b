//! The fit's own copy of the targets and weights: checked, without weightless rows, and in units
//! that keep squares and products within range.

use super::Targets;
use crate::Result;
use crate::criterion::Samples;
use crate::error::require;
use crate::input::{check_training_weights, check_weight_count};
use crate::model::TreeBuilder;
use crate::runtime::memory::with_huge_pages;

/// Beyond this, a variance would not fit in a float.
const LARGEST_TARGET: f64 = 1e150;

/// What the caller's numbers were multiplied by. Powers of two change no digits.
#[derive(Clone, Copy)]
pub struct Units {
    target: f64,
    weight: f64,
    /// Impurity is in this power of the targets' unit.
    degree: u32,
}

/// 1 for numbers of any ordinary size; otherwise a power of two that brings `largest` near one.
fn unit_for(largest: f64) -> f64 {
    let is_ordinary = largest == 0.0 || (1e-30..1e30).contains(&largest);
    if is_ordinary { 1.0 } else { (-largest.log2().round().clamp(-1000.0, 1000.0)).exp2() }
}

impl Units {
    /// Converts an impurity from the caller's units to the fit's.
    pub fn scale_impurity(self, impurity: f64) -> f64 {
        (0..self.degree).fold(impurity, |impurity, _| impurity * self.target)
    }

    pub fn restore_impurity(self, impurity: f64) -> f64 {
        (0..self.degree).fold(impurity, |impurity, _| impurity / self.target)
    }

    pub fn restore(self, builder: &mut TreeBuilder) {
        if self.target != 1.0 || self.weight != 1.0 {
            for node in &mut builder.nodes {
                node.impurity = self.restore_impurity(node.impurity);
                node.weight /= self.weight;
            }
            builder.means.iter_mut().for_each(|mean| *mean /= self.target);
            builder.class_weights.iter_mut().for_each(|entry| entry.weight /= self.weight);
        }
    }
}

#[derive(Clone)]
pub struct Training<T> {
    /// Where each row is in the caller's arrays.
    pub ids: Vec<u32>,
    /// Row by row.
    pub targets: Vec<T>,
    pub weights: Option<Vec<f64>>,
    pub units: Units,
}

impl Training<f64> {
    /// For a criterion whose impurity is in this power of the targets' unit.
    pub(super) fn of_numbers(targets: Targets, degree: u32) -> Result<Self> {
        let mut training = Self::new(targets, |number| number)?;
        let fault = training
            .targets
            .iter()
            .position(|target| target.is_nan() || target.abs() > LARGEST_TARGET);
        if let Some(index) = fault {
            let (target, row) =
                (training.targets[index], training.ids[index / targets.y.columns()]);
            require!(!target.is_nan(), "y contains NaN, first in row {row}");
            require!(target.is_finite(), "y contains infinity, first in row {row}");
            require!(
                false,
                "y contains {target:e} in row {row}, past the limit of {LARGEST_TARGET:e}"
            );
        }
        let largest = training.targets.iter().map(|target| target.abs().to_bits()).max();
        let unit = unit_for(f64::from_bits(largest.unwrap_or(0)));
        training.targets.iter_mut().for_each(|target| *target *= unit);
        training.units = Units { target: unit, degree, ..training.units };
        Ok(training)
    }

    pub(super) fn of_counts(targets: Targets) -> Result<Self> {
        let training = Self::of_numbers(targets, 1)?;
        if let Some(index) = training.targets.iter().position(|&target| target < 0.0) {
            let row = training.ids[index / targets.y.columns()];
            require!(false, "the Poisson criterion needs counts, but y is negative in row {row}");
        }
        require!(
            training.targets.iter().any(|&target| target > 0.0),
            "the Poisson criterion needs some positive count, but y is zero in every row"
        );
        Ok(training)
    }
}

impl Training<u32> {
    pub(super) fn of_labels(targets: Targets) -> Result<Self> {
        let classes = targets.classes;
        require!(targets.y.columns() == classes.len(), "each output needs its number of classes");
        let training = Self::new(targets, |label| label as u32)?;
        for (output, &classes) in classes.iter().enumerate() {
            let highest = training.targets.iter().skip(output).step_by(targets.y.columns()).max();
            require!(
                highest < Some(&classes),
                "output {output} has a label beyond its {classes} classes"
            );
        }
        Ok(training)
    }
}

impl<T: Copy + Default> Training<T> {
    fn new(Targets { y, weights, .. }: Targets, convert: impl Fn(f64) -> T) -> Result<Self> {
        let (rows, outputs) = (y.rows(), y.columns());
        require!(rows <= i32::MAX as usize, "y has {rows} rows, past the limit of {}", i32::MAX);
        require!(outputs > 0, "y has no columns");
        let mut ids = with_huge_pages(Vec::with_capacity(rows));
        ids.extend(0..rows as u32);
        let mut units = Units { target: 1.0, weight: 1.0, degree: 0 };
        let weights = match weights {
            Some(weights) => {
                units.weight = unit_for(checked_total(weights, rows)?);
                ids.retain(|&id| weights[id as usize] * units.weight > 0.0);
                let kept = || ids.iter().map(|&id| weights[id as usize] * units.weight);
                kept().any(|weight| weight != 1.0).then(|| kept().collect())
            }
            None => None,
        };

        let mut targets = with_huge_pages(vec![T::default(); ids.len() * outputs]);
        let mut values = [0.0; 1024];
        for (ids, targets) in
            ids.chunks(values.len()).zip(targets.chunks_mut(values.len() * outputs))
        {
            for output in 0..outputs {
                y.column(output).gather(ids.iter().map(|&id| id as usize), &mut values);
                targets[output..]
                    .iter_mut()
                    .step_by(outputs)
                    .zip(values)
                    .for_each(|(target, value)| *target = convert(value));
            }
        }
        Ok(Self { ids, targets, weights, units })
    }

    /// The rows that a bootstrap has drawn, with their counts as weights. `counts` has an item for
    /// each of the caller's rows.
    pub fn sample(&self, counts: &[u32]) -> Self {
        let (mut drawn, mut len) = (vec![0; self.ids.len()], 0);
        for (row, &id) in self.ids.iter().enumerate() {
            drawn[len] = row as u32;
            len += usize::from(counts[id as usize] > 0);
        }
        let (drawn, outputs) =
            (drawn[..len].iter().map(|&row| row as usize), self.samples().outputs);
        let ids: Vec<u32> = drawn.clone().map(|row| self.ids[row]).collect();
        let targets = match outputs {
            1 => drawn.map(|row| self.targets[row]).collect(),
            _ => drawn.flat_map(|row| &self.targets[row * outputs..][..outputs]).copied().collect(),
        };
        let weights = Some(ids.iter().map(|&id| f64::from(counts[id as usize])).collect());
        Self { ids, targets, weights, units: Units { weight: 1.0, ..self.units } }
    }

    pub fn has_whole_weights(&self) -> bool {
        self.weights.iter().flatten().all(|weight| weight.fract() == 0.0)
    }

    pub fn samples(&self) -> Samples<'_, T> {
        Samples::new(&self.targets, self.ids.len(), self.weights.as_deref())
    }
}

fn checked_total(weights: &[f64], rows: usize) -> Result<f64> {
    check_weight_count(Some(weights), rows)?;
    check_training_weights(weights)?;
    let total: f64 = weights.iter().sum();
    require!(total < f64::MAX / 2.0, "the sum of sample_weight is too large for a float");
    Ok(total)
}
