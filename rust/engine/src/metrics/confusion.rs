//! Counting true against predicted labels, in one pass that also finds the labels.

use foldhash::HashMap;

use crate::error::require;
use crate::input::{Column, LabelMap, Labels, Window, check_weight_count};
use crate::runtime::bands::{BAND, BLOCK, is_large, pieces};
use crate::runtime::memory::{self, prefetch, require_room};
use crate::runtime::parallel::{self, Threads};
use crate::runtime::simd::vectorized;
use crate::{Error, Result};

/// A sparse confusion matrix.
pub struct Pairs {
    /// Every label seen, in rising order.
    pub labels: Vec<i64>,
    /// The pairs seen, as the indices of the true and the predicted label, in rising order.
    pub cells: Vec<[u32; 2]>,
    /// Each pair's rows, or their weight.
    pub amounts: Vec<f64>,
}

/// The diagonal and the sums of a confusion matrix: all that per-class scores need.
pub struct ClassCounts {
    /// Every label seen, in rising order.
    pub labels: Vec<i64>,
    /// For each label: its true positives, false positives and false negatives.
    pub outcomes: Vec<[f64; 3]>,
}

/// A number of rows and their weight.
type Amount = [f64; 2];

/// `columns` are the true and the predicted labels.
pub fn count_pairs(
    columns: [Labels; 2],
    weights: Option<&[f64]>,
    threads: Threads,
) -> Result<Pairs> {
    let (mut cells, label_of) = count(columns, weights, threads, |rows| rows.pairs())?;
    cells.sort_unstable_by_key(|&(pair, _)| pair);
    require_room(32 * (label_of.len() + cells.len()));
    let mut is_used = vec![false; label_of.len()];
    cells.iter().flat_map(|(pair, _)| pair).for_each(|&code| is_used[code as usize] = true);
    let mut labels = Vec::new();
    let index = |(label, is_used): (i64, bool)| {
        let index = labels.len() as u32;
        labels.extend(is_used.then_some(label));
        index
    };
    let indices: Vec<u32> = label_of.into_iter().zip(is_used).map(index).collect();
    let (cells, amounts) = cells
        .into_iter()
        .map(|(pair, amount)| (pair.map(|code| indices[code as usize]), amount))
        .unzip();
    Ok(Pairs { labels, cells, amounts })
}

/// As [`count_pairs`], in memory that follows the labels and not their pairs.
pub fn count_per_class(
    columns: [Labels; 2],
    weights: Option<&[f64]>,
    threads: Threads,
) -> Result<ClassCounts> {
    let (outcomes, label_of) = count(columns, weights, threads, |rows| rows.outcomes())?;
    let mut class_counts = ClassCounts { labels: Vec::new(), outcomes: Vec::new() };
    for (label, outcomes) in label_of.into_iter().zip(outcomes) {
        if outcomes.iter().any(|[rows, _]| *rows > 0.0) {
            memory::push(&mut class_counts.labels, label);
            memory::push(&mut class_counts.outcomes, outcomes.map(|[_, weight]| weight));
        }
    }
    Ok(class_counts)
}

/// Runs `tally` on the rows as codes, and returns its result with the label of each code.
fn count<R: Send>(
    columns: [Labels; 2],
    weights: Option<&[f64]>,
    threads: Threads,
    tally: impl Fn(CodedRows) -> Option<R> + Sync,
) -> Result<(R, Vec<i64>)> {
    let [truth, prediction] = columns;
    let rows = truth.column.len();
    require!(
        prediction.column.len() == rows,
        "{} has {rows} rows but {} has {}",
        truth.name,
        prediction.name,
        prediction.column.len()
    );
    check_weight_count(weights, rows)?;
    threads.run(is_large(rows), || {
        let in_window = Window::find(&columns, |window| {
            let result =
                tally(CodedRows { columns: columns.map(|labels| labels.column), weights, window })?;
            require_room(window.len() * size_of::<i64>());
            Some((result, (window.lowest..window.lowest + window.len() as i64).collect()))
        })?;
        if let Some(counted) = in_window {
            return Ok(counted);
        }

        let mut all = parallel::concat(
            [truth.distinct(threads)?, prediction.distinct(threads)?].iter().map(Vec::as_slice),
        );
        all.sort_unstable();
        all.dedup();
        let map = LabelMap::new(&all, 0..);
        let coded = [map.number_rows(truth, threads)?, map.number_rows(prediction, threads)?];
        let columns = coded.each_ref().map(|codes| Column::from(&codes[..]));
        let result = tally(CodedRows { columns, weights, window: Window::of_codes(all.len()) });
        Ok((result.ok_or_else(|| Error::Input("there are too many distinct labels".into()))?, all))
    })
}

/// Rows whose labels should lie in a window. Methods return `None` if one does not.
#[derive(Clone, Copy)]
struct CodedRows<'a> {
    columns: [Column<'a>; 2],
    weights: Option<&'a [f64]>,
    window: Window,
}

/// A few rows, from `start`.
struct Block<'a> {
    start: usize,
    codes: [&'a mut [u32]; 2],
    weights: Option<&'a [f64]>,
}

impl CodedRows<'_> {
    fn len(self) -> usize {
        self.columns[0].len()
    }

    fn fits_table(self, max_bits: u32) -> bool {
        self.window.bits <= max_bits && self.window.len().pow(2) <= self.len().max(256)
    }

    fn pairs(self) -> Option<Vec<([u32; 2], f64)>> {
        if self.fits_table(10) {
            let mut pairs = Vec::new();
            self.table()?.for_each(|(pair, [_, weight])| memory::push(&mut pairs, (pair, weight)));
            return Some(pairs);
        }
        let bands = self.fold(
            self.len().div_ceil(8),
            HashMap::default,
            |pairs, Block { codes, weights, .. }| {
                memory::grow(40 * pairs.len(), || pairs.try_reserve(codes[0].len()));
                for (row, (&truth, &prediction)) in codes[0].iter().zip(&*codes[1]).enumerate() {
                    *pairs.entry([truth, prediction]).or_insert(0.0) +=
                        weights.map_or(1.0, |weights| weights[row]);
                }
            },
        )?;
        let merged = bands.into_iter().reduce(|mut all, band| {
            memory::grow(40 * all.len(), || all.try_reserve(band.len()));
            band.into_iter().for_each(|(pair, weight)| *all.entry(pair).or_insert(0.0) += weight);
            all
        });
        let merged = merged.unwrap_or_default();
        require_room(merged.len() * size_of::<([u32; 2], f64)>());
        Some(merged.into_iter().collect())
    }

    fn outcomes(self) -> Option<Vec<[Amount; 3]>> {
        fn record(outcomes: &mut [[Amount; 3]], [truth, prediction]: [u32; 2], amount: Amount) {
            let is_wrong = truth != prediction;
            add(&mut outcomes[truth as usize][2 * usize::from(is_wrong)], amount);
            add(&mut outcomes[prediction as usize][1], if is_wrong { amount } else { [0.0; 2] });
        }

        let blank = || blank_table(self.window.len());
        let mut outcomes = blank();
        if self.fits_table(8) {
            self.table()?.for_each(|(pair, amount)| record(&mut outcomes, pair, amount));
            return Some(outcomes);
        }
        let bands = self.fold(
            self.len().div_ceil(4).max(8 * self.window.len()),
            blank,
            |outcomes, Block { codes, weights, .. }| {
                for (row, (&truth, &prediction)) in codes[0].iter().zip(&*codes[1]).enumerate() {
                    record(
                        outcomes,
                        [truth, prediction],
                        [1.0, weights.map_or(1.0, |weights| weights[row])],
                    );
                }
            },
        )?;
        for band in bands {
            outcomes
                .as_flattened_mut()
                .iter_mut()
                .zip(band.as_flattened())
                .for_each(|(sum, &more)| add(sum, more));
        }
        Some(outcomes)
    }

    /// The pairs seen, counted in a table with a cell for every pair of codes.
    fn table(self) -> Option<impl Iterator<Item = ([u32; 2], Amount)>> {
        let bits = self.window.bits;
        let table = match self.weights {
            Some(_) => {
                self.fill_table(|cell: &mut Amount, weight| add(cell, [1.0, weight]), |cell| cell)?
            }
            None => self.fill_table(|cell: &mut u32, _| *cell += 1, |rows| [f64::from(rows); 2])?,
        };
        let seen = (0u32..).zip(table).filter(|(_, [rows, _])| *rows > 0.0);
        Some(seen.map(move |(cell, amount)| ([cell >> bits, cell & ((1 << bits) - 1)], amount)))
    }

    fn fill_table<T: Copy + Default + Send>(
        self,
        record: impl Fn(&mut T, f64) + Sync,
        amount: impl Fn(T) -> Amount,
    ) -> Option<Vec<Amount>> {
        const STRIPES: usize = 8;
        let (bits, cells) = (self.window.bits, self.window.len().pow(2));
        // With few cells, rows take turns among copies of the table, so that each addition need
        // not wait for the one before.
        let copies = if bits <= 4 { STRIPES } else { 1 };
        let blank = || blank_table::<T>(cells * copies);
        let bands = self.fold(
            64 * cells,
            blank,
            #[inline(always)]
            |table, Block { start, codes: [indices, predictions], weights }| {
                for (row, (index, &prediction)) in (0..).zip(indices.iter_mut().zip(&*predictions))
                {
                    *index =
                        (row & (copies as u32 - 1)) << (2 * bits) | *index << bits | prediction;
                }
                let last = table.len() - 1;
                let table = &mut table[..=last];
                let weights = weights.unwrap_or(&[0.0; BLOCK][..indices.len()]);
                let ((whole, rest), (whole_weights, rest_weights)) =
                    (indices.as_chunks::<STRIPES>(), weights.as_chunks::<STRIPES>());
                let mut ahead = self.columns.map(|column| column.address(start + 2 * BLOCK));
                let steps = self.columns.map(|column| column.stride() * STRIPES as isize);
                for (indices, weights) in whole.iter().zip(whole_weights) {
                    // Counting waits on nothing, so it is the time to fetch the labels to come.
                    ahead.into_iter().for_each(prefetch);
                    ahead =
                        [ahead[0].wrapping_offset(steps[0]), ahead[1].wrapping_offset(steps[1])];
                    (0..STRIPES).for_each(
                        #[inline(always)]
                        |row| record(&mut table[indices[row] as usize & last], weights[row]),
                    );
                }
                rest.iter()
                    .zip(rest_weights)
                    .for_each(|(&index, &weight)| record(&mut table[index as usize], weight));
            },
        )?;
        let mut table = blank_table(cells);
        for copy in bands.iter().flat_map(|band| band.chunks(cells)) {
            table.iter_mut().zip(copy).for_each(|(sum, &cell)| add(sum, amount(cell)));
        }
        Some(table)
    }

    /// Hands each block of rows to `visit`, with a `blank` state for each
    /// band of at least `min_band` rows.
    fn fold<T: Send>(
        self,
        min_band: usize,
        blank: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, Block) + Sync,
    ) -> Option<Vec<T>> {
        let band = min_band.max(BAND).max(self.len() / 256).min(1 << 31);
        let bands = parallel::map(true, pieces(0..self.len(), band), |band| {
            let mut state = blank();
            let mut codes = [[0; BLOCK]; 2];
            vectorized!(|_| {
                for rows in pieces(band, BLOCK) {
                    for (&column, codes) in self.columns.iter().zip(&mut codes) {
                        self.window.encode(column, rows.clone(), codes).then_some(())?;
                    }
                    let weights = self.weights.map(|weights| &weights[rows.clone()]);
                    visit(
                        &mut state,
                        Block {
                            start: rows.start,
                            codes: codes.each_mut().map(|codes| &mut codes[..rows.len()]),
                            weights,
                        },
                    );
                }
                Some(state)
            })
        });
        bands.into_iter().collect()
    }
}

fn blank_table<T: Clone + Default>(len: usize) -> Vec<T> {
    parallel::require_room_on_each_thread(len * size_of::<T>());
    vec![T::default(); len]
}

#[inline(always)]
fn add(sum: &mut Amount, more: Amount) {
    *sum = [sum[0] + more[0], sum[1] + more[1]];
}
