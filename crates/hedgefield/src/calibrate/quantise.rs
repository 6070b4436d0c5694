//! Optimal quantisation on a line, and the distance between two laws there.
//!
//! The best k values split the sorted sample into k runs, each moved to its median (order 1) or its mean
//! (order 2). Dynamic programming finds the runs in O(k n log n), as the best split never moves left.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::power;

/// The `points` values or fewer that are nearest to a sorted sample, in increasing order. They are the
/// best for orders 1 and 2; other orders take those of 2.
pub(super) fn quantise(sorted: &[f64], points: usize, order: f64) -> Vec<f64> {
    let count = sorted.len();
    if sorted.windows(2).filter(|pair| pair[0] != pair[1]).nth(points - 1).is_none() {
        return sorted.chunk_by(|a, b| a == b).map(|same| same[0]).collect();
    }
    let runs = Runs::new(sorted, order == 1.0);
    let mut costs: Vec<f64> = (0..=count).map(|end| if end == 0 { 0.0 } else { runs.cost(0, end) }).collect();
    let (mut next, mut splits) = (costs.clone(), vec![0; points * (count + 1)]);
    for (earlier, splits) in splits.chunks_exact_mut(count + 1).enumerate().skip(1) {
        // The last run ends with the sample.
        let first = if earlier + 1 == points { count } else { earlier + 1 };
        Layer { runs: &runs, costs: &costs, next: &mut next, splits }.fill(
            first..count + 1,
            earlier,
            count - 1,
        );
        std::mem::swap(&mut costs, &mut next);
    }
    let (mut end, mut values) = (count, vec![0.0; points]);
    for (value, splits) in values.iter_mut().zip(splits.chunks_exact(count + 1)).rev() {
        (*value, end) = (runs.centre(splits[end], end), splits[end]);
    }
    values.dedup();
    values
}

/// From the least cost of each beginning of the sample in some runs, to that in one run more.
struct Layer<'a> {
    runs: &'a Runs<'a>,
    costs: &'a [f64],
    next: &'a mut [f64],
    /// Where the last run starts.
    splits: &'a mut [usize],
}

impl Layer<'_> {
    /// The best splits for `ends` lie from `low` to `high`.
    fn fill(&mut self, mut ends: Range<usize>, mut low: usize, high: usize) {
        while !ends.is_empty() {
            let end = ends.start.midpoint(ends.end);
            let (mut least, mut split) = (f64::INFINITY, low);
            for start in low..end.min(high + 1) {
                let cost = self.costs[start] + self.runs.cost(start, end);
                split = select_unpredictable(cost < least, start, split);
                least = if cost < least { cost } else { least };
            }
            (self.next[end], self.splits[end]) = (least, split);
            if ends.start < end {
                self.fill(ends.start..end, low, split);
            }
            (ends.start, low) = (end + 1, split);
        }
    }
}

/// The cost of moving any run of a sorted sample to its centre.
struct Runs<'a> {
    sorted: &'a [f64],
    medians: bool,
    /// Running sums, taken from the middle of the sample so that a large level costs no digits.
    sums: Vec<f64>,
}

impl<'a> Runs<'a> {
    fn new(sorted: &'a [f64], medians: bool) -> Self {
        let (mut sums, mut sum) = (vec![0.0; sorted.len() + 1], 0.0);
        for (place, value) in sums[1..].iter_mut().zip(sorted) {
            sum += value - sorted[sorted.len() / 2];
            *place = sum;
        }
        Self { sorted, medians, sums }
    }

    /// For means, less the sum of squares, which is the same for every split.
    #[inline]
    fn cost(&self, start: usize, end: usize) -> f64 {
        let (sums, half) = (&self.sums, (end - start) / 2);
        if self.medians {
            (sums[end] - sums[end - half]) - (sums[start + half] - sums[start])
        } else {
            -(sums[end] - sums[start]).powi(2) / (end - start) as f64
        }
    }

    fn centre(&self, start: usize, end: usize) -> f64 {
        let run = &self.sorted[start..end];
        if self.medians { run[(run.len() - 1) / 2].midpoint(run[run.len() / 2]) } else { super::mean(run) }
    }
}

/// Which of the increasing `values` is nearest.
#[inline]
pub(super) fn nearest(values: &[f64], observation: f64) -> usize {
    // There are few values, and counting has no branch to mispredict.
    values.windows(2).filter(|pair| observation - pair[0] > pair[1] - observation).count()
}

/// The Wasserstein distance from a law on increasing `values` to a sorted sample's, to the power `order`.
pub(super) fn transport_cost(values: &[f64], law: &[f64], sorted: &[f64], order: f64) -> f64 {
    let (mut cost, mut moved, mut supplied, mut index) = (0.0, 0.0, law[0], 0);
    for (rank, observation) in sorted.iter().enumerate() {
        let wanted = (rank + 1) as f64 / sorted.len() as f64;
        loop {
            // Rounding in the sums must not send a speck of mass to the wrong value.
            let enough = supplied >= wanted - 1e-12 || index + 1 == values.len();
            let upto = if enough { wanted } else { supplied };
            if upto - moved > 1e-12 {
                cost += (upto - moved) * power((values[index] - observation).abs(), order);
            }
            moved = upto;
            if enough {
                break;
            }
            index += 1;
            supplied += law[index];
        }
    }
    cost
}
