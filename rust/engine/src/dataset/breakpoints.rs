//! Discontinuities in a feature's distribution, where the target often jumps too.

/// A gap is wide if it exceeds the span of a bin's worth of adjacent values by this factor.
const MIN_GAP_RATIO: f64 = 2.0;
/// The minimum number of distinct values that measure that span.
const MIN_WINDOW: usize = 8;
/// A frequent value is a spike if its row count exceeds its neighbour's by this factor.
const MIN_COUNT_RATIO: f64 = 8.0;
/// A spike is major if it has at least one in this many rows.
const MAJOR_SPIKE_DIVISOR: usize = 16;

pub struct Breakpoint {
    /// The index of the run below it.
    pub index: usize,
    /// False for a small spike, such as a round number that is merely common.
    pub is_major: bool,
}

/// The wide gaps and the boundaries of spikes, strongest first.
/// `runs` has the distinct values in ascending order, with their row counts.
pub fn find_breakpoints(runs: &[(f64, usize)], max_bins: usize) -> Vec<Breakpoint> {
    let row_count: usize = runs.iter().map(|&(_, count)| count).sum();
    let window = (runs.len() / max_bins).max(MIN_WINDOW);
    let get_span = |first: usize| runs.get(first + window).map(|last| last.0 - runs[first].0);
    let mut breakpoints = Vec::new();
    for (index, &[(value, count), (next, next_count)]) in runs.array_windows().enumerate() {
        let spans = [index.checked_sub(window).and_then(get_span), get_span(index + 1)];
        let span = spans.into_iter().flatten().fold(f64::INFINITY, f64::min);
        let mut strength = (next - value) / (MIN_GAP_RATIO * span);
        let (larger, smaller) = (count.max(next_count), count.min(next_count));
        let is_major = strength > 1.0 || larger * MAJOR_SPIKE_DIVISOR >= row_count;
        if larger * max_bins >= row_count {
            strength = strength.max(larger as f64 / (MIN_COUNT_RATIO * smaller as f64));
        }
        if strength > 1.0 {
            breakpoints.push((strength, Breakpoint { index, is_major }));
        }
    }
    breakpoints.sort_by(|a, b| b.0.total_cmp(&a.0));
    breakpoints.into_iter().map(|(_, breakpoint)| breakpoint).collect()
}
