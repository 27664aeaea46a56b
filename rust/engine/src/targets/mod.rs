//! What is to be predicted, and the choice of criterion for it.

mod training;

use std::str::FromStr;

pub(crate) use training::{Training, Units};

use crate::criterion::{
    AbsoluteError, Classes, Criterion, Entropy, Gini, Numbers, Poisson, SquaredError,
};
use crate::input::Matrix;
use crate::model::Task;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impurity {
    Gini,
    Entropy,
    SquaredError,
    AbsoluteError,
    Poisson,
}

impl FromStr for Impurity {
    type Err = Error;

    fn from_str(criterion: &str) -> Result<Self> {
        Ok(match criterion {
            "gini" => Self::Gini,
            "entropy" | "log_loss" => Self::Entropy,
            "squared_error" | "friedman_mse" => Self::SquaredError,
            "absolute_error" => Self::AbsoluteError,
            "poisson" => Self::Poisson,
            other => return Err(Error::Input(format!("unknown criterion {other:?}"))),
        })
    }
}

impl Impurity {
    /// How a predicted number is judged on held-out rows.
    #[inline]
    pub fn error(self, predicted: f64, target: f64) -> f64 {
        let miss = (predicted - target).abs();
        if self == Self::AbsoluteError { miss } else { miss * miss }
    }
}

#[derive(Clone, Copy)]
pub struct Targets<'a> {
    /// A column for each output.
    pub y: Matrix<'a>,
    /// Each output's number of classes, which its labels are below. Empty for regression.
    pub classes: &'a [u32],
    /// Rows of zero weight are left out.
    pub weights: Option<&'a [f64]>,
    pub impurity: Impurity,
}

/// Work that is written once for every criterion.
pub(crate) trait Job {
    type Output;

    /// There is a criterion for each output.
    fn run<C: Criterion>(self, training: Training<C::Target>, outputs: Vec<C>) -> Self::Output;
}

impl Targets<'_> {
    pub(crate) fn task(self) -> Task {
        match self.classes {
            [] => Task::Regression { outputs: self.y.columns() as u32 },
            classes => Task::Classification { classes: classes.to_vec() },
        }
    }

    pub(crate) fn run<J: Job>(self, job: J) -> Result<J::Output> {
        let (classes, outputs) = (self.classes, self.y.columns());
        Ok(match self.impurity {
            Impurity::Gini => {
                let training = Training::of_labels(self)?;
                let outputs = Classes::for_outputs(Gini, classes, training.weights.is_some());
                job.run(training, outputs)
            }
            Impurity::Entropy => {
                let (training, entropy) = (Training::of_labels(self)?, Entropy::new(self.y.rows()));
                let outputs = Classes::for_outputs(entropy, classes, training.weights.is_some());
                job.run(training, outputs)
            }
            Impurity::SquaredError => job.run(
                Training::of_numbers(self, 2)?,
                vec![Numbers::<SquaredError>::default(); outputs],
            ),
            Impurity::AbsoluteError => job.run(
                Training::of_numbers(self, 1)?,
                vec![Numbers::<AbsoluteError>::default(); outputs],
            ),
            Impurity::Poisson => {
                job.run(Training::of_counts(self)?, vec![Numbers::<Poisson>::default(); outputs])
            }
        })
    }
}
