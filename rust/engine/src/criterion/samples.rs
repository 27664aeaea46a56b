//! The targets and weights that criteria read.

use super::NodeStatistics;

/// How many features are worked on at once, one in each SIMD lane.
pub const LANES: usize = 4;

/// The targets and weights of some rows.
#[derive(Clone, Copy)]
pub struct Samples<'a, T> {
    /// Row by row.
    pub targets: &'a [T],
    pub outputs: usize,
    /// The output that [`Self::target`] reads.
    pub output: usize,
    pub weights: Option<&'a [f64]>,
}

impl<'a, T> Samples<'a, T> {
    pub fn new(targets: &'a [T], rows: usize, weights: Option<&'a [f64]>) -> Self {
        Self { targets, outputs: targets.len() / rows, output: 0, weights }
    }
}

impl<T: Copy + PartialEq> Samples<'_, T> {
    #[inline(always)]
    pub fn of_output(self, output: usize) -> Self {
        Self { output, ..self }
    }

    pub fn len(&self) -> usize {
        self.targets.len() / self.outputs
    }

    #[inline(always)]
    pub fn target(&self, row: usize) -> T {
        self.targets[row * self.outputs + self.output]
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Makes `outputs` describe the rows `row(0..len)`.
    #[inline(always)]
    pub fn measure(
        self,
        outputs: &mut [impl NodeStatistics<Target = T>],
        len: usize,
        row: impl Fn(usize) -> usize,
    ) {
        if let ([criterion], None) = (&mut *outputs, self.weights) {
            return criterion.measure(len, |index| (self.targets[row(index)], 1.0));
        }
        for (output, criterion) in outputs.iter_mut().enumerate() {
            let samples = self.of_output(output);
            criterion.measure(len, |index| (samples.target(row(index)), self.weight(row(index))));
        }
    }

    /// Whether these rows agree on every output.
    #[inline(always)]
    pub fn are_alike(&self, rows: impl Iterator<Item = usize> + Clone) -> bool {
        (0..self.outputs).all(|output| {
            let mut targets = rows.clone().map(|row| self.of_output(output).target(row));
            let first = targets.next();
            targets.all(|target| Some(target) == first)
        })
    }
}

/// The same rows in [`LANES`] orders, one for each feature being scanned.
///
/// With features across the lanes, running sums need no shuffles, every lane has passed the same
/// number of rows, and a node of three rows fills a vector as well as a node of thousands.
pub trait Lanes<T>: Copy {
    fn len(&self) -> usize;
    /// Every row's number is below this.
    fn row_limit(&self) -> usize;
    fn rows(&self, position: usize) -> [usize; LANES];
    fn targets(&self, position: usize) -> [T; LANES];
    /// `None` at every position or at none.
    fn weights(&self, position: usize) -> Option<[f64; LANES]>;

    #[inline(always)]
    fn is_weighted(&self) -> bool {
        self.weights(0).is_some()
    }

    /// How many lanes, from the first, anyone will read the gains of.
    fn in_use(&self) -> usize {
        LANES
    }

    /// Gains below this are of no interest, so a scan may give minus infinity for them.
    fn floor(&self) -> f64 {
        f64::NEG_INFINITY
    }

    /// Whether the lanes hold all rows of the node or bin, and not just the first ones.
    fn is_whole(&self) -> bool {
        true
    }
}

/// Rows that are already in order, repeated in every lane.
impl<T: Copy + PartialEq> Lanes<T> for Samples<'_, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        Samples::len(self)
    }

    fn row_limit(&self) -> usize {
        Samples::len(self)
    }

    fn rows(&self, position: usize) -> [usize; LANES] {
        [position; LANES]
    }

    #[inline(always)]
    fn targets(&self, position: usize) -> [T; LANES] {
        [self.target(position); LANES]
    }

    #[inline(always)]
    fn weights(&self, position: usize) -> Option<[f64; LANES]> {
        self.weights.map(|weights| [weights[position]; LANES])
    }
}
