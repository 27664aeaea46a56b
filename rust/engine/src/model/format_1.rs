//! Reading the body of format 1, which had no categories and stored every number in full.

use serde::Deserialize;

use super::{ClassWeight, Node, Rule, Task, Tree, TreeBuilder, check};
use crate::Result;

#[derive(Deserialize)]
pub struct Body {
    features: u32,
    task: Task,
    /// Feature, threshold, and whether missing values go left.
    rules: Vec<Option<(u32, f64, bool)>>,
    rows: Vec<u32>,
    classes: Vec<u32>,
    weights: Numbers,
    impurities: Numbers,
    means: Numbers,
    outputs_and_classes: Vec<(u32, u32)>,
    class_weights: Numbers,
}

#[derive(Deserialize)]
enum Numbers {
    Whole(Vec<u32>),
    Real(Vec<f64>),
}

impl Numbers {
    fn into_vec(self) -> Vec<f64> {
        match self {
            Self::Whole(numbers) => numbers.into_iter().map(f64::from).collect(),
            Self::Real(numbers) => numbers,
        }
    }
}

impl Body {
    pub fn into_tree(self) -> Result<Tree> {
        let [weights, impurities, means, class_weights] =
            [self.weights, self.impurities, self.means, self.class_weights].map(Numbers::into_vec);
        let lengths = [self.rows.len(), self.classes.len(), weights.len(), impurities.len()];
        let is_even = lengths == [self.rules.len(); 4]
            && class_weights.len() == self.outputs_and_classes.len();
        check(is_even, "its arrays differ in length")?;
        let nodes = self.rules.iter().enumerate().map(|(index, &rule)| Node {
            rule: rule.map(|(feature, threshold, missing_left)| {
                Rule::at(feature, threshold, missing_left)
            }),
            impurity: impurities[index],
            weight: weights[index],
            rows: self.rows[index],
            listed: self.classes[index],
        });
        let class_weights = self.outputs_and_classes.into_iter().zip(class_weights);
        let class_weights =
            class_weights.map(|((output, class), weight)| ClassWeight { output, class, weight });
        let builder = TreeBuilder {
            nodes: nodes.collect(),
            means,
            class_weights: class_weights.collect(),
            categories: Vec::new(),
        };
        Tree::new(self.features as usize, self.task, builder)
    }
}
