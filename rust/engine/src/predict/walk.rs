//! Walking many rows down the tree at once, reading them where they lie.

use super::routing::{Precision, ROOT, Routing, RoutingNode};
use crate::runtime::memory::prefetch;

/// Rows walked together, so that the processor has other work while each waits for memory.
pub const BATCH_ROWS: usize = 16;
/// Rows whose leaves are handed over together.
pub const TILE: usize = 256;
/// Steps between looks at which rows have arrived, once some have.
const STEPS_PER_ROUND: usize = 3;
/// How many rows ahead to prefetch.
const LOOKAHEAD: isize = 64;
const CACHE_LINE: isize = 64;

/// An unrolled loop over `0..BATCH_ROWS`. The compiler does not unroll a plain loop, which is a
/// third slower.
macro_rules! each_lane {
    (|$lane:ident| $body:expr) => {
        each_lane!($lane, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($lane:ident, $body:expr, $($index:literal)+) => {
        $({
            let $lane: usize = $index;
            $body;
        })+
    };
}

/// Which values a step handles. Each kind handles more than the one before, and is slower.
const NUMBERS: u8 = 0;
const MISSING: u8 = 1;
const CATEGORIES: u8 = 2;

/// Evenly spaced rows, and how to read them.
pub struct Rows<'a, R> {
    pub first: *const u8,
    pub stride: isize,
    pub len: usize,
    /// The cache lines to prefetch for each group of rows, as offsets from its first.
    pub lines: &'a [isize],
    /// Reads a feature, given a row's address. It is called only for these `len` rows, and for
    /// columns that the routing names.
    pub read: R,
}

impl<P: Precision, R: Fn(*const u8, usize) -> P> Rows<'_, R> {
    /// Calls `emit` with the rows' leaves, a tile at a time and in order. Missing values make each
    /// step slower, so they are handled only once `has_missing` says that one has been met.
    pub fn walk<const MAY_HAVE_CATEGORIES: bool>(
        &self,
        routing: &Routing<P>,
        has_missing: &mut bool,
        emit: &mut dyn FnMut(&[u32]),
    ) {
        let mut slots = [0; TILE];
        for start in (0..self.len).step_by(TILE) {
            let slots = &mut slots[..TILE.min(self.len - start)];
            if MAY_HAVE_CATEGORIES && !routing.categories.is_empty() {
                *has_missing |= self.walk_tile::<CATEGORIES>(routing, start, slots);
            } else {
                *has_missing = *has_missing || self.walk_tile::<NUMBERS>(routing, start, slots);
                if *has_missing {
                    self.walk_tile::<MISSING>(routing, start, slots);
                }
            }
            emit(slots);
        }
    }

    /// Writes the leaves of the rows from `start`. Returns whether it may have read a NaN. With
    /// `MISSING` that is already known, so it does not check and returns false.
    #[inline(never)]
    fn walk_tile<const CARE: u8>(
        &self,
        routing: &Routing<P>,
        start: usize,
        slots: &mut [u32],
    ) -> bool {
        let (nodes, read) = (routing.nodes(), &self.read);
        // SAFETY: a slot is the root, or the result of a step, which `Routing` keeps in range.
        let node = |slot: usize| -> RoutingNode<P> { unsafe { *nodes.get_unchecked(slot) } };
        // Adding up the values read is the cheapest way to notice a NaN among them.
        let mut sums = [P::default(); 4];
        let mut step = |lane: usize, slot: usize, node: RoutingNode<P>, row: *const u8| {
            let value = read(row, node.feature());
            if CARE != MISSING {
                sums[lane % 4] = sums[lane % 4] + value;
            }
            if CARE == NUMBERS {
                return node.next::<false>(value, false);
            }
            node.next::<true>(value, CARE == CATEGORIES && routing.categories.lists(slot, value))
        };
        let (tile, row_stride) =
            (self.first.wrapping_offset(start as isize * self.stride), self.stride);
        let row = |index: usize| tile.wrapping_offset(index as isize * row_stride);
        let lines_per_step = self.lines.len().div_ceil(routing.blind_steps.max(2) - 1);

        let (groups, rest) = slots.as_chunks_mut::<BATCH_ROWS>();
        rest.fill(ROOT as u32);
        let may_be_walking = !rest.is_empty() || routing.blind_steps < routing.depth;
        for (group, out) in groups.iter_mut().enumerate() {
            let first_row = row(group * BATCH_ROWS);
            let row_of = |lane: usize| first_row.wrapping_offset(lane as isize * row_stride);
            let mut lines = self.lines.iter();
            let mut slots = [ROOT; BATCH_ROWS];
            let root = node(ROOT);
            each_lane!(|lane| slots[lane] = step(lane, ROOT, root, row_of(lane)));
            for _ in 1..routing.blind_steps {
                lines
                    .by_ref()
                    .take(lines_per_step)
                    .for_each(|&line| prefetch(first_row.wrapping_offset(line)));
                each_lane!(
                    |lane| slots[lane] = step(lane, slots[lane], node(slots[lane]), row_of(lane))
                );
            }
            if may_be_walking {
                each_lane!(|lane| out[lane] = slots[lane] as u32);
            } else {
                each_lane!(|lane| out[lane] = node(slots[lane]).leaf());
            }
        }

        if may_be_walking {
            // Rows that have not arrived go on in rounds, from a list that shrinks.
            let (mut walking, mut count) = ([[0; 2]; TILE], 0);
            for (index, &slot) in slots.iter().enumerate() {
                walking[count % TILE] = [slot, index as u32];
                count += usize::from(!node(slot as usize).is_leaf());
            }
            while count > 0 {
                let round = &mut walking[..std::mem::take(&mut count)];
                for _ in 0..STEPS_PER_ROUND {
                    let mut advance = |lane: usize, [slot, index]: &mut [u32; 2]| {
                        *slot =
                            step(lane, *slot as usize, node(*slot as usize), row(*index as usize))
                                as u32;
                    };
                    let (groups, rest) = round.as_chunks_mut::<BATCH_ROWS>();
                    for group in groups {
                        each_lane!(|lane| advance(lane, &mut group[lane]));
                    }
                    rest.iter_mut().for_each(|walker| advance(0, walker));
                }
                for position in 0..round.len() {
                    let [slot, index] = round[position];
                    (slots[index as usize], round[count]) = (slot, [slot, index]);
                    count += usize::from(!node(slot as usize).is_leaf());
                }
            }
            slots.iter_mut().for_each(|slot| *slot = node(*slot as usize).leaf());
        }
        sums.into_iter().any(P::is_nan)
    }
}

/// The cache lines that a group of rows, some way ahead, is likely to read. `offset` tells how far
/// from a row's address a feature is.
pub fn busy_lines(
    reads: &[(usize, f64)],
    row_stride: isize,
    offset: impl Fn(usize) -> isize,
) -> Vec<isize> {
    let mut cells = Vec::new();
    for &(feature, share) in reads.iter().filter(|(_, share)| *share > 0.002) {
        let line =
            |row: isize| ((LOOKAHEAD + row) * row_stride + offset(feature)).div_euclid(CACHE_LINE);
        cells.extend((0..BATCH_ROWS as isize).map(|row| (line(row), share)));
    }
    cells.sort_unstable_by_key(|&(line, _)| line);
    let lines = cells.chunk_by(|a, b| a.0 == b.0);
    lines
        .filter(|cells| cells.iter().map(|(_, share)| share).sum::<f64>() > 0.1)
        .map(|cells| cells[0].0 * CACHE_LINE)
        .collect()
}
