//! Columns of numeric labels: which labels they hold, and numbering rows by label.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::window::{Label, Window};
use crate::error::require;
use crate::input::Column;
use crate::runtime::bands::{BAND, BLOCK, fill_bands, is_large, pieces};
use crate::runtime::memory::{self, require_room};
use crate::runtime::parallel::{self, Threads};
use crate::runtime::simd::vectorized;
use crate::{Error, Result, with_type};

/// A column of whole numbers, and what to call it in messages.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    pub name: &'a str,
    pub column: Column<'a>,
}

impl Labels<'_> {
    /// The distinct labels in rising order.
    pub fn distinct(self, threads: Threads) -> Result<Vec<i64>> {
        threads.run(is_large(self.column.len()), || {
            match Window::find(&[self], |window| self.distinct_in(window))? {
                Some(labels) => Ok(labels),
                None => self.distinct_by_hashing(),
            }
        })
    }

    fn distinct_in(self, window: Window) -> Option<Vec<i64>> {
        let bands =
            parallel::map(true, pieces(0..self.column.len(), BAND.max(8 * window.len())), |band| {
                let (mut is_used, mut codes) = (vec![false; window.len()], [0; BLOCK]);
                for rows in pieces(band, BLOCK) {
                    window.encode(self.column, rows.clone(), &mut codes).then_some(())?;
                    codes[..rows.len()].iter().for_each(|&code| is_used[code as usize] = true);
                }
                Some(is_used)
            });
        let bands: Vec<_> = bands.into_iter().collect::<Option<_>>()?;
        let used = (0..window.len()).filter(|&code| bands.iter().any(|is_used| is_used[code]));
        let mut labels = Vec::new();
        used.for_each(|code| memory::push(&mut labels, window.lowest + code as i64));
        Some(labels)
    }

    fn distinct_by_hashing(self) -> Result<Vec<i64>> {
        let bands = parallel::map(true, pieces(0..self.column.len(), 8 * BAND), |band| {
            let mut seen = HashSet::default();
            with_type!(self.column.dtype(), |T| for row in band {
                memory::grow(20 * seen.len(), || seen.try_reserve(1));
                seen.insert(self.column.get_as::<T>(row).whole().ok_or_else(|| self.fault(row))?);
            });
            Ok(seen)
        });
        let mut labels = Vec::new();
        for seen in bands {
            seen?.into_iter().for_each(|label| memory::push(&mut labels, label));
        }
        labels.sort_unstable();
        labels.dedup();
        Ok(labels)
    }

    /// The error for a row that is not a whole number.
    pub(crate) fn fault(&self, row: usize) -> Error {
        let (name, value) = (self.name, self.column.get(row));
        Error::Input(match value {
            _ if value.is_nan() => {
                format!("{name} contains NaN: the label in row {row} is missing")
            }
            _ if value.is_infinite() => {
                format!("{name} contains infinity in row {row}, which is not a label")
            }
            _ => format!(
                "Unknown label type: {name} is continuous ({value:?} in row {row}). Class labels \
                 are whole numbers or strings, not scores, probabilities or regression targets"
            ),
        })
    }
}

/// A number for each of some labels.
pub struct LabelMap(Form);

enum Form {
    /// Every label in the window is its own offset, as 0 and 1 usually are.
    Offsets(Window),
    Table(Window, Vec<u32>),
    Hashed(HashMap<i64, u32>),
}

/// Marks a label that has no number.
const UNKNOWN: u32 = u32::MAX;

impl LabelMap {
    pub fn new(labels: &[i64], numbers: impl IntoIterator<Item = u32>) -> Self {
        require_room(40 * labels.len());
        let range = labels.iter().min().zip(labels.iter().max());
        let pairs = labels.iter().copied().zip(numbers);
        Self(
            match range
                .and_then(|(&lowest, &highest)| Window::spanning(lowest, highest, labels.len()))
            {
                // Offsets of float labels work only below 1e15, so larger labels are hashed.
                Some(window) if window.lowest.unsigned_abs() < 1 << 48 => {
                    let mut table = vec![UNKNOWN; window.len()];
                    pairs.for_each(|(label, number)| {
                        table[label.abs_diff(window.lowest) as usize] = number
                    });
                    let is_plain = table.iter().zip(0..).all(|(&number, offset)| number == offset);
                    if is_plain { Form::Offsets(window) } else { Form::Table(window, table) }
                }
                _ => Form::Hashed(pairs.collect()),
            },
        )
    }

    /// Writes the numbers of `rows`, and returns whether all had one.
    #[inline(always)]
    pub(crate) fn look_up(&self, column: Column, rows: Range<usize>, out: &mut [u32]) -> bool {
        match &self.0 {
            Form::Offsets(window) => return window.encode(column, rows, out),
            Form::Table(window, table) => {
                if !window.encode(column, rows, out) {
                    return false;
                }
                out.iter_mut().for_each(|code| *code = table[*code as usize]);
            }
            Form::Hashed(map) => look_up_hashed(map, column, rows, out),
        }
        out.iter().fold(0, |highest, &number| highest.max(number)) != UNKNOWN
    }

    /// The number of each row.
    pub fn number_rows(&self, labels: Labels, threads: Threads) -> Result<Vec<u32>> {
        let mut numbers = memory::zeros(labels.column.len());
        let are_known = threads.run(is_large(labels.column.len()), || {
            fill_bands(true, (&mut numbers, 1), BAND, |rows, out| {
                vectorized!(|_| self.look_up(labels.column, rows, out))
            })
        });
        require!(!are_known.contains(&false), "{} changed while it was being read", labels.name);
        Ok(numbers)
    }
}

fn look_up_hashed(map: &HashMap<i64, u32>, column: Column, rows: Range<usize>, out: &mut [u32]) {
    with_type!(column.dtype(), |T| column.read_as(rows, out, |label: T| {
        label.whole().and_then(|label| map.get(&label).copied()).unwrap_or(UNKNOWN)
    }));
}
