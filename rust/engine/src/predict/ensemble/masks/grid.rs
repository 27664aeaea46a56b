//! Finding a value's bin: the number of thresholds that it is above.
//!
//! The value's cell tells where to start, and a step or two of a binary search does the rest.

use super::ROWS;
use super::mask::Mask;
use crate::predict::routing::Precision;

/// So many cells for each threshold leave few that hold more than one.
const CELLS_FOR_EACH: usize = 8;

pub struct Grid<P> {
    cells: Cells<P>,
    /// How many thresholds lie in the cells before each.
    first_bins: Vec<u32>,
    /// Padded with infinities, which no value is above, for the steps past the last.
    thresholds: Vec<P>,
    /// Enough to search the fullest cell.
    steps: u32,
}

/// A cell is the leading bits of a value's distance from the origin. Those grow evenly with the
/// distance if the origin is far from the thresholds, and with its logarithm if it is near.
struct Cells<P> {
    origin: P,
    nearest: f32,
    farthest: f32,
    shift: u32,
}

impl<P: Precision> Cells<P> {
    /// The origin is below the thresholds by their range times `gap`.
    fn new(thresholds: &[P], gap: f64) -> Self {
        let finite = thresholds.iter().map(|value| value.to_f64()).filter(|x| x.abs() < 1e30);
        let (lowest, highest) =
            (finite.clone().next().unwrap_or(0.0), finite.last().unwrap_or(0.0));
        let origin = P::from_f64(lowest - (highest - lowest) * gap);
        let [nearest, farthest] = [lowest, highest].map(|end| (end - origin.to_f64()).abs() as f32);
        let width = (farthest.to_bits() - nearest.to_bits()) as usize;
        let shift = (width / (CELLS_FOR_EACH * thresholds.len())).next_power_of_two().ilog2();
        Self { origin, nearest, farthest, shift }
    }

    /// A greater value never gets a lower cell. NaN gets the first.
    #[inline(always)]
    fn of(&self, value: P) -> u32 {
        let distance = (value - self.origin).to_f64() as f32;
        let distance = if distance > self.nearest { distance } else { self.nearest };
        let distance = if distance < self.farthest { distance } else { self.farthest };
        (distance.to_bits() - self.nearest.to_bits()) >> self.shift
    }
}

impl<P: Precision> Grid<P> {
    /// Takes rising thresholds.
    pub fn new(thresholds: &[P]) -> Self {
        let grids =
            [1.0, 1e-2, 1e-5].map(|gap| Self::over(Cells::new(thresholds, gap), thresholds));
        grids.into_iter().min_by_key(Self::steps).expect("there are several grids")
    }

    fn over(cells: Cells<P>, thresholds: &[P]) -> Self {
        let infinity = P::from_f64(f64::INFINITY);
        let mut first_bins = vec![0u32; cells.of(infinity) as usize + 1];
        thresholds.iter().for_each(|&value| first_bins[cells.of(value) as usize] += 1);
        let steps = first_bins.iter().max().map_or(0, |fullest| fullest.ilog2() + 1);
        let mut before = 0;
        for count in &mut first_bins {
            (*count, before) = (before, before + *count);
        }
        let mut thresholds = thresholds.to_vec();
        thresholds.resize(thresholds.len() + (1 << steps), infinity);
        Self { cells, first_bins, thresholds, steps }
    }

    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// Sets each row's bit in the mask of its bin. A missing value is in the first.
    #[inline(always)]
    pub fn mark_bins(&self, column: &[[P; 16]], masks: &mut [impl Mask]) {
        let (values, mut bins) = (column.as_flattened(), [0; ROWS]);
        let bins = &mut bins[..values.len()];
        for (bin, &value) in bins.iter_mut().zip(values) {
            *bin = self.cells.of(value);
        }
        for bin in bins.iter_mut() {
            *bin = self.first_bins[*bin as usize];
        }
        for step in (0..self.steps).rev() {
            let ahead = &self.thresholds[(1 << step) - 1..];
            for (bin, &value) in bins.iter_mut().zip(values) {
                *bin += u32::from(value > ahead[*bin as usize]) << step;
            }
        }
        for (bit, bins) in bins.as_chunks::<16>().0.iter().enumerate() {
            for (word, &bin) in bins.iter().enumerate() {
                masks[bin as usize].set(word, bit);
            }
        }
    }
}
