//! The nearest whole counts when states lie anywhere in space, by branch and bound.
//!
//! The nearest point need not round each share up or down, so all counts are searched whose lower
//! bound, from disjoint balls around the states, does not exceed the best distance so far.

/// Less than this much of one agent counts as none.
const DUST: f64 = 1e-13;

pub(super) struct CountSearch<'a> {
    distances: &'a [Vec<f64>],
    exact: &'a [f64],
    tie: f64,
    /// Half the distance from each state to its closest neighbour.
    radii: Vec<f64>,
    /// The least that the states from each one on can add to the lower bound.
    least_from: Vec<f64>,
    counts: Vec<u64>,
    best: f64,
    /// Candidates in lexicographic order, with their distances.
    found: Vec<(Vec<u64>, f64)>,
}

impl<'a> CountSearch<'a> {
    /// The lexicographically first counts within `tie` of the least distance to `exact`.
    pub fn nearest(distances: &'a [Vec<f64>], exact: &'a [f64], guess: &[u64], tie: f64) -> Vec<u64> {
        let closest = |row: &Vec<f64>| row.iter().copied().filter(|&d| d > 0.0).fold(1.0, f64::min);
        let radii: Vec<f64> = distances.iter().map(|row| closest(row) / 2.0).collect();
        let mut least_from = vec![0.0; exact.len() + 1];
        for state in (0..exact.len()).rev() {
            least_from[state] =
                least_from[state + 1] + radii[state] * (exact[state] - exact[state].round()).abs();
        }
        let best = distance(distances, exact, guess);
        let counts = guess.to_vec();
        let mut search = Self { distances, exact, tie, radii, least_from, counts, best, found: Vec::new() };
        search.branch(0, guess.iter().sum(), 0.0);
        let first = search.found.into_iter().find(|(_, distance)| *distance <= search.best + tie);
        first.map_or_else(|| guess.to_vec(), |(counts, _)| counts)
    }

    fn branch(&mut self, state: usize, left: u64, bound: f64) {
        if state == self.exact.len() {
            let distance = distance(self.distances, self.exact, &self.counts);
            if distance <= self.best + self.tie {
                self.best = self.best.min(distance);
                self.found.push((self.counts.clone(), distance));
            }
            return;
        }
        // A whole agent is never worth moving between two states, so no count strays further than this.
        let (exact, reach) = (self.exact[state], self.exact.len() as f64);
        let least = if state + 1 == self.exact.len() { left } else { (exact - reach) as u64 };
        for count in least..=left.min((exact + reach) as u64) {
            let bound = bound + self.radii[state] * (exact - count as f64).abs();
            if bound + self.least_from[state + 1] <= self.best + self.tie {
                self.counts[state] = count;
                self.branch(state + 1, left - count, bound);
            }
        }
    }
}

fn distance(distances: &[Vec<f64>], exact: &[f64], counts: &[u64]) -> f64 {
    transport_cost(distances, exact.iter().zip(counts).map(|(exact, &count)| exact - count as f64).collect())
}

/// The least cost of levelling a surplus, by successive shortest paths. Both arguments should be of order 1.
pub(crate) fn transport_cost(distances: &[Vec<f64>], mut surplus: Vec<f64>) -> f64 {
    let states = surplus.len();
    let mut flows = vec![0.0; states * states];
    let mut total = 0.0;
    loop {
        let mut costs: Vec<f64> =
            surplus.iter().map(|&s| if s > DUST { 0.0 } else { f64::INFINITY }).collect();
        let mut previous = vec![None; states];
        let undoes = |flows: &[f64], from: usize, to: usize| flows[to * states + from] > DUST;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (from, to) in (0..states).flat_map(|from| (0..states).map(move |to| (from, to))) {
                let sign = if undoes(&flows, from, to) { -1.0 } else { 1.0 };
                let cost = costs[from] + sign * distances[from][to];
                if cost < costs[to] - 1e-12 {
                    (costs[to], previous[to], changed) = (cost, Some(from), true);
                }
            }
        }
        let short = (0..states).filter(|&state| surplus[state] < -DUST && costs[state].is_finite());
        let Some(sink) = short.min_by(|&a, &b| costs[a].total_cmp(&costs[b])) else { return total };
        let path: Vec<usize> = std::iter::successors(Some(sink), |&to| previous[to]).take(states).collect();
        let source = path[path.len() - 1];
        let undone = path.windows(2).filter(|edge| undoes(&flows, edge[1], edge[0]));
        let amount =
            undone.fold(surplus[source].min(-surplus[sink]), |m, e| m.min(flows[e[0] * states + e[1]]));
        for edge in path.windows(2) {
            match undoes(&flows, edge[1], edge[0]) {
                true => flows[edge[0] * states + edge[1]] -= amount,
                false => flows[edge[1] * states + edge[0]] += amount,
            }
        }
        surplus[source] -= amount;
        surplus[sink] += amount;
        total += amount * costs[sink];
    }
}
