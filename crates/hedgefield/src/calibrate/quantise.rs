//! Optimal quantisation on a line, and the distance between two laws there.
//!
//! The best k values split the sorted sample into k runs, each moved to its median (order 1) or its mean
//! (order 2). Dynamic programming finds the runs in O(k n log n), as the best split never moves left.

/// The `points` values or fewer that are nearest to a sorted sample, in increasing order. They are the
/// best for orders 1 and 2; other orders take those of 2.
pub(super) fn quantise(sorted: &[f64], points: usize, order: f64) -> Vec<f64> {
    let mut distinct = sorted.to_vec();
    distinct.dedup();
    if distinct.len() <= points {
        return distinct;
    }
    let (runs, count) = (Runs::new(sorted, order == 1.0), sorted.len());
    let mut costs: Vec<f64> = (0..=count).map(|end| if end == 0 { 0.0 } else { runs.cost(0, end) }).collect();
    let mut splits = vec![vec![0; count + 1]];
    for earlier in 1..points {
        let (mut next, mut split) = (costs.clone(), vec![0; count + 1]);
        let mut pending = vec![(earlier + 1..count + 1, earlier, count - 1)];
        while let Some((ends, low, high)) = pending.pop() {
            if ends.is_empty() {
                continue;
            }
            let end = ends.start.midpoint(ends.end);
            let tries = (low..=high.min(end - 1)).map(|start| (costs[start] + runs.cost(start, end), start));
            (next[end], split[end]) = tries.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
            pending.extend([(ends.start..end, low, split[end]), (end + 1..ends.end, split[end], high)]);
        }
        costs = next;
        splits.push(split);
    }
    let (mut end, mut values) = (count, Vec::new());
    for split in splits.iter().rev() {
        values.push(runs.centre(split[end], end));
        end = split[end];
    }
    values.reverse();
    values.dedup();
    values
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
        let mut sums = vec![0.0];
        for (index, value) in sorted.iter().enumerate() {
            sums.push(sums[index] + (value - sorted[sorted.len() / 2]));
        }
        Self { sorted, medians, sums }
    }

    /// For means, less the sum of squares, which is the same for every split.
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
pub(super) fn nearest(values: &[f64], observation: f64) -> usize {
    let above = values.partition_point(|&value| value < observation).min(values.len() - 1);
    above - usize::from(above > 0 && observation - values[above - 1] <= values[above] - observation)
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
                cost += (upto - moved) * (values[index] - observation).abs().powf(order);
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
