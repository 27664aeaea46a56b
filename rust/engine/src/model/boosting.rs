//! How a boosted model's trees combine.

use super::{Reading, Task, check};
use crate::Result;

/// A row's raw score is a base score plus one leaf from each of that score's trees.
#[derive(Clone, Debug)]
pub struct Boosting {
    /// What the model predicts. Its trees each predict one number.
    pub task: Task,
    /// One for each output, or for each class unless the model [`Self::is_binary`].
    pub base_scores: Vec<f64>,
    /// Which score each tree adds to.
    pub tree_scores: Vec<u32>,
    pub link: Link,
    /// Raw scores are multiplied by this on their way into the link.
    pub scale: f64,
    /// A binary model predicts the second class where the raw score is above this.
    pub decision_threshold: f64,
    pub reading: Reading,
}

/// The function from raw scores to predicted numbers or probabilities.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Identity,
    Exp,
    /// `e^x - 1`.
    Expm1,
    Sigmoid,
    Softmax,
    /// `ln(1 + e^x)`.
    Softplus,
    /// `x * |x|`, for a model of the target's square root.
    SignedSquare,
    /// One if the score is positive, or else zero.
    Step,
    /// A row's scores in rising order, so that quantiles cannot cross.
    Sorted,
    /// The first score, and then each prediction is the one before plus the softplus of its score,
    /// so that expectiles cannot cross.
    CumulativeSoftplus,
}

impl Boosting {
    /// Whether each output has two classes, and one score that stands for the second.
    pub fn is_binary(&self) -> bool {
        let classes = self.task.classes();
        classes.len() == self.base_scores.len() && classes.iter().all(|&count| count == 2)
    }

    pub(super) fn check(&self, trees: usize) -> Result<()> {
        let scores = self.base_scores.len();
        let fits_task = match &self.task {
            Task::Regression { outputs } => *outputs as usize == scores,
            Task::Classification { classes } => self.is_binary() || classes == &[scores as u32],
        };
        check(fits_task, "its scores do not match its classes")?;
        let has_score = |&score: &u32| (score as usize) < scores;
        check(
            self.tree_scores.len() == trees && self.tree_scores.iter().all(has_score),
            "its scores do not match its trees",
        )?;
        let is_finite = self.base_scores.iter().chain([&self.scale]).all(|x| x.is_finite());
        check(is_finite && self.scale > 0.0, "its base score or scale is out of range")
    }
}
