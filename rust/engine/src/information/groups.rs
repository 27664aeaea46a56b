//! The impurity of targets, measured as a tree measures its nodes.

use crate::Result;
use crate::criterion::{Criterion, impurity_of};
use crate::dataset::Buckets;
use crate::error::require;
use crate::input::Column;
use crate::runtime::memory::require_room;
use crate::targets::{Impurity, Job, Targets, Training};

/// The impurity of all rows, and the weighted mean of the groups' impurities. `groups` has each
/// row's number, and how many groups there are.
pub fn group_impurities(targets: Targets, groups: Option<(Column, usize)>) -> Result<[f64; 2]> {
    require!(targets.y.rows() > 0, "y is empty");
    require!(
        groups.is_none_or(|(groups, count)| groups.len() == targets.y.rows() && count > 0),
        "the arrays differ in length"
    );
    // A copy of the targets and weights, the rows in order of group, and a sort to find medians.
    let per_row = 20
        + 8 * targets.y.columns()
        + groups.map_or(0, |_| 20)
        + if targets.impurity == Impurity::AbsoluteError { 32 } else { 0 };
    let classes: usize = targets.classes.iter().map(|&classes| classes as usize).sum();
    require_room(targets.y.rows() * per_row + 64 * classes);
    targets.run(Grouping(groups))
}

struct Grouping<'a>(Option<(Column<'a>, usize)>);

impl Job for Grouping<'_> {
    type Output = [f64; 2];

    fn run<C: Criterion>(self, training: Training<C::Target>, mut outputs: Vec<C>) -> [f64; 2] {
        let (samples, rows) = (training.samples(), training.ids.len());
        samples.measure(&mut outputs, rows, |row| row);
        let (whole, weight) = (impurity_of(&outputs), outputs[0].weight());
        let mut parts = whole;
        if let Some((groups, count)) = self.0 {
            let group = |&id: &u32| (groups.get(id as usize) as usize).min(count - 1);
            let groups: Vec<usize> = training.ids.iter().map(group).collect();
            let (mut buckets, mut order) = (Buckets::default(), vec![0; rows]);
            let starts =
                buckets.scatter(&groups, count + 1, |&group| group, &mut order, |row, _, _| row);
            let members = starts.windows(2).map(|pair| &order[pair[0] as usize..pair[1] as usize]);
            let shares = members.filter(|members| !members.is_empty()).map(|members| {
                samples.measure(&mut outputs, members.len(), |index| members[index] as usize);
                outputs[0].weight() / weight * impurity_of(&outputs)
            });
            parts = shares.sum::<f64>().min(whole);
        }
        [whole, parts].map(|impurity| training.units.restore_impurity(impurity))
    }
}
