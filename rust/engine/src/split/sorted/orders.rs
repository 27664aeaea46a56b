//! Columns of a sorted node as the lanes of a scan.

use super::{Entry, row};
use crate::criterion::{LANES, Lanes, Samples};

/// A node's rows in four orders.
#[derive(Clone, Copy)]
pub struct Orders<'a, T> {
    entries: [&'a [Entry]; LANES],
    in_use: usize,
    floor: f64,
    /// Those of the rows that were sorted together.
    samples: Samples<'a, T>,
}

impl<'a, T: Copy + PartialEq> Orders<'a, T> {
    /// One known length lets the compiler drop the checks on positions.
    #[inline(always)]
    pub fn new(
        [a, b, c, d]: [&'a [Entry]; LANES],
        in_use: usize,
        len: usize,
        samples: Samples<'a, T>,
    ) -> Self {
        Self {
            entries: [&a[..len], &b[..len], &c[..len], &d[..len]],
            in_use,
            floor: f64::NEG_INFINITY,
            samples,
        }
    }

    #[inline(always)]
    pub fn of_output(self, output: usize) -> Self {
        assert!(output < self.samples.outputs);
        Self::new(self.entries, self.in_use, self.len(), self.samples.of_output(output))
            .above(self.floor)
    }

    /// Constants spare a multiplication for each row.
    #[inline(always)]
    pub fn of_only_output(mut self) -> Self {
        assert_eq!(self.samples.outputs, 1);
        (self.samples.outputs, self.samples.output) = (1, 0);
        self
    }

    /// Sets the floor, unless there are several outputs: it applies only to the sum of their gains.
    #[inline(always)]
    pub fn above(mut self, floor: f64) -> Self {
        self.floor = if self.samples.outputs == 1 { floor } else { self.floor };
        self
    }

    #[inline(always)]
    fn map_rows<U>(&self, position: usize, read: impl Fn(usize) -> U) -> [U; LANES] {
        let [a, b, c, d] = self.entries;
        [
            read(row(a[position])),
            read(row(b[position])),
            read(row(c[position])),
            read(row(d[position])),
        ]
    }
}

impl<T: Copy + PartialEq> Lanes<T> for Orders<'_, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.entries[0].len()
    }

    fn row_limit(&self) -> usize {
        self.samples.len()
    }

    #[inline(always)]
    fn rows(&self, position: usize) -> [usize; LANES] {
        self.map_rows(position, |row| row)
    }

    fn floor(&self) -> f64 {
        self.floor
    }

    fn in_use(&self) -> usize {
        self.in_use
    }

    #[inline(always)]
    fn targets(&self, position: usize) -> [T; LANES] {
        let Samples { targets, outputs, output, .. } = self.samples;
        // SAFETY: entries name rows of `samples`, each of which has more than `output` targets.
        self.map_rows(
            position,
            #[inline(always)]
            |row| unsafe { *targets.get_unchecked(row * outputs + output) },
        )
    }

    #[inline(always)]
    fn weights(&self, position: usize) -> Option<[f64; LANES]> {
        let weights = self.samples.weights?;
        // SAFETY: entries name rows of `samples`, each of which has a weight.
        Some(self.map_rows(
            position,
            #[inline(always)]
            |row| unsafe { *weights.get_unchecked(row) },
        ))
    }
}
