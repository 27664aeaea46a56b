//! Finding where each class's rows end in a ranked node, and what they weigh.

use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::{LABELS, RankedNode, Run, lanes_in_use};

impl<T> RankedNode<'_, T> {
    /// For a child of a node of two runs. Its labels keep their numbers, since it has both runs or
    /// else is a leaf.
    #[inline(always)]
    pub(super) fn find_two_runs<S: Simd>(&mut self, simd: S) {
        let (count_mask, mut first_rows) = ((1 << self.count_bits) - 1, 0);
        let [mut all, mut first] = [u32x16::splat(simd, 0); 2];
        for (chunk, labels) in self.chunks(LABELS).iter().enumerate() {
            let in_use = mask32x16::from_bitmask(simd, lanes_in_use(chunk, self.len));
            let labels = u32x16::load_array_ref(simd, labels);
            let is_first = labels.simd_le(count_mask) & in_use;
            all = in_use.select(all + (labels & count_mask), all);
            first = is_first.select(first + labels, first);
            first_rows += is_first.to_bitmask().count_ones();
        }
        let (len, all, first) = (self.len as u32, all.reduce_sum(), first.reduce_sum());
        // Which way this goes is known sooner from the labels at the ends than from the sums.
        let labels = self.column(LABELS);
        if (labels[0] ^ labels[self.len - 1]) > count_mask {
            self.runs.extend([
                Run { end: first_rows, weight: first },
                Run { end: len, weight: all - first },
            ]);
        } else {
            self.runs.push(Run { end: len, weight: all });
        }
    }

    /// Finds the runs, of which there are at most `most`, and renumbers the labels from zero.
    #[inline(always)]
    pub(super) fn number_runs(&mut self, most: usize) {
        let (labels, bits) = (&mut self.words[LABELS * self.len..][..self.len], self.count_bits);
        let count_mask = (1 << bits) - 1;
        self.runs.clear();
        if labels.len() > 24 * most {
            let (mut rest, mut end) = (labels, 0);
            while let Some(&first) = rest.first() {
                let len = rest.partition_point(|&label| label >> bits == first >> bits);
                let (number, mut weight) = ((self.runs.len() as u32) << bits, 0);
                for label in rest.split_off_mut(..len).unwrap_or_default() {
                    weight += *label & count_mask;
                    *label = *label & count_mask | number;
                }
                end += len as u32;
                self.runs.push(Run { end, weight });
            }
            return;
        }
        // Short runs are found without a branch on where they end.
        self.runs.resize(most.min(labels.len()), Run::default());
        let (mut previous, mut run, mut weight) = (labels[0] >> bits, 0, 0);
        for (end, label) in (1..).zip(labels) {
            let is_new = std::mem::replace(&mut previous, *label >> bits) != *label >> bits;
            run += u32::from(is_new);
            weight = std::hint::select_unpredictable(is_new, 0, weight) + (*label & count_mask);
            self.runs[run as usize] = Run { end, weight };
            *label = *label & count_mask | run << bits;
        }
        self.runs.truncate(run as usize + 1);
    }
}
