//! Dividing rows among threads, and choosing how to find their leaves.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::masks::{self, MaskScorer};
use super::tile::{BLOCK, FEW_ROWS, Tile};
use super::walk::{self, Walker};
use super::{EnsemblePredictor, FindLeaves, LeafSink};
use crate::Result;
use crate::input::Features;
use crate::predict::routing::Precision;
use crate::predict::{check_columns, fits_f32, tiles};
use crate::runtime::bands::fill_bands;
use crate::runtime::parallel::{self, Threads, require_room_on_each_thread};

/// What a walked band's values and sums may take. Each band loads every tree anew, and a large
/// forest comes from main memory.
const BAND_BYTES: usize = 1 << 21;
/// Wide rows may take this much, so that a band still has enough of them to repay loading a tree.
const WIDEST_BAND_BYTES: usize = 1 << 22;
/// A band's blocks share one workspace, and it takes this many to repay making that.
const BLOCKS_IN_BAND: usize = 16;

/// Fewer cycles of work than this do not repay waking other threads.
const SHARED_COST: f64 = 2e5;

/// The forms of the trees for one precision. Each is made on first use.
#[derive(Default)]
pub struct Scorers<P> {
    walker: OnceBox<Walker<P>>,
    /// `None` once it is known to be slower than a walk for any number of rows.
    masks: OnceBox<Option<MaskScorer<P>>>,
}

/// Writes a band's part of the result, given its rows.
pub type FillBand<'a, T> = &'a (dyn Fn(Range<usize>, FindLeaves, &mut [T]) + Sync);

/// Passes the leaves of some rows to a function.
type Finder<'a> = Box<dyn Fn(Range<usize>, &mut dyn LeafSink) -> Result<()> + Sync + 'a>;

struct Plan<'a> {
    finder: Finder<'a>,
    /// The most rows in a band, and what its number of rows is best a multiple of.
    band_rows: usize,
    block_rows: usize,
    /// Roughly the cycles that all the rows will take.
    cost: f64,
}

impl EnsemblePredictor {
    /// `out` has `width` items for each row.
    pub(super) fn score<T: Send>(
        &self,
        x: Features,
        threads: Threads,
        (out, width): (&mut [T], usize),
        fill: FillBand<T>,
    ) -> Result<()> {
        assert_eq!(out.len(), x.rows() * width);
        check_columns(x, self.ensemble.features(), self.used.len())?;
        let plan = match self.ensemble.reading().rounds(x) || fits_f32(x) {
            true => self.plan(&self.single, x, threads),
            false => self.plan(&self.double, x, threads),
        };
        let is_large = plan.cost >= SHARED_COST && x.rows() > 1;
        threads.run(is_large, || {
            // Equal bands, in a number that the threads can share evenly.
            let bands = x.rows().div_ceil(plan.band_rows).next_multiple_of(parallel::threads());
            let mut band_rows = x.rows().div_ceil(bands.max(1));
            if band_rows > plan.block_rows {
                band_rows = band_rows.next_multiple_of(plan.block_rows);
            }
            let bands = fill_bands(true, (out, width), band_rows.max(1), |rows, out| {
                require_room_on_each_thread(16 * rows.len() * self.width());
                let mut result = Ok(());
                fill(rows.clone(), &mut |sink| result = (plan.finder)(rows.clone(), sink), out);
                result
            });
            bands.into_iter().collect()
        })
    }

    fn plan<'a, P: Precision>(
        &'a self,
        scorers: &'a Scorers<P>,
        x: Features<'a>,
        threads: Threads,
    ) -> Plan<'a> {
        // A tile of sparse rows has columns only for the features that those rows have.
        let columns = self.used.len().min(x.cells() / x.rows().max(1) * BLOCK / 2 + 1);
        let value_bytes = size_of::<P>() * columns;
        let tile = move |rows: Range<usize>| {
            require_room_on_each_thread(4 * rows.len() * value_bytes + 16 * self.used.len());
            self.tile(x, rows)
        };

        let block_rows = (WIDEST_BAND_BYTES / value_bytes).clamp(16, masks::ROWS);
        if let Some((scorer, cost)) = self.masks(scorers, x.rows().min(block_rows), threads) {
            let finder = Box::new(move |band, sink: &mut dyn LeafSink| {
                scorer.find_leaves(band, block_rows, &tile, sink)
            });
            let blocks =
                (WIDEST_BAND_BYTES / (8 * self.width() * block_rows)).clamp(1, BLOCKS_IN_BAND);
            // A lone block is not worth dividing, since each part would cost nearly as much.
            let cost = cost * (x.rows().div_ceil(block_rows) - 1) as f64;
            return Plan { finder, band_rows: blocks * block_rows, block_rows, cost };
        }

        let make = || Walker::new(&self.ensemble, threads, |feature| self.place(feature)).into();
        let (walker, leaves) = (scorers.walker.get_or_init(make), self.leaf_values(threads));
        let finder = Box::new(move |rows: Range<usize>, sink: &mut dyn LeafSink| {
            walker.find_leaves(tile(rows)?, leaves, sink);
            Ok(())
        });
        let row_bytes = value_bytes + 8 * self.width();
        let fewest_rows = (WIDEST_BAND_BYTES / row_bytes).clamp(16, 4 * BLOCK);
        let band_rows = (BAND_BYTES / row_bytes).max(fewest_rows);
        Plan { finder, band_rows, block_rows: BLOCK, cost: walk::cost(&self.ensemble, x.rows()) }
    }

    /// The scorer of masks and its cycles for a block of so many rows, if those beat a walk.
    fn masks<'a, P: Precision>(
        &self,
        scorers: &'a Scorers<P>,
        rows: usize,
        threads: Threads,
    ) -> Option<(&'a MaskScorer<P>, f64)> {
        let ensemble = &self.ensemble;
        if rows <= FEW_ROWS || masks::cost_of_trees(ensemble, rows) > walk::cost(ensemble, rows) {
            return None;
        }
        let cost = |scorer: &MaskScorer<P>, rows| {
            masks::cost_of_trees(ensemble, rows) + scorer.cost_of_conditions(rows)
        };
        let pays = |scorer: &MaskScorer<P>, rows| cost(scorer, rows) <= walk::cost(ensemble, rows);
        let scorer = scorers.masks.get_or_init(|| {
            let scorer = MaskScorer::new(&self.ensemble, threads, |feature| self.place(feature));
            Some(scorer)
                .filter(|scorer| pays(scorer, masks::ROWS) || pays(scorer, BLOCK - 1))
                .into()
        });
        scorer
            .as_ref()
            .filter(|scorer| pays(scorer, rows))
            .map(|scorer| (scorer, cost(scorer, rows)))
    }

    pub(super) fn tile<P: Precision>(&self, x: Features, rows: Range<usize>) -> Result<Tile<P>> {
        let places =
            || &self.places.get_or_init(|| tiles::places(&self.used, x.columns()).into())[..];
        Tile::new(x, rows, &self.used, places, self.ensemble.reading())
    }

    /// Where a feature is in a tile.
    pub(super) fn place(&self, feature: u32) -> u32 {
        self.used.partition_point(|&used| used < feature) as u32
    }
}
