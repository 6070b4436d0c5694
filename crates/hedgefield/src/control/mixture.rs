//! A mix of extreme decisions whose gaps meet some limits, by Lawson and Hanson's non-negative least squares.
//!
//! Each decision gives a column, of its gaps and then a 1, and each inequality gives a unit column for its slack. The
//! target is all zeros and then a 1. Decisions are made as they are needed: the residual prices the gaps.

/// A residual this short is rounding.
const SOLVED: f64 = 1e-14;

/// A column that has only this share of its length outside the span of the others adds nothing.
const DEPENDENT: f64 = 1e-13;

/// The most columns that are tried for each limit. The method ends much sooner, unless rounding makes it cycle.
const TRIES: usize = 200;

struct Column {
    entries: Vec<f64>,
    /// Empty for a slack.
    decision: Vec<f64>,
    weight: f64,
}

/// The columns in use, with the QR factors of the first of them.
#[derive(Default)]
pub(super) struct Mixture {
    columns: Vec<Column>,
    basis: Vec<Vec<f64>>,
    triangle: Vec<Vec<f64>>,
}

impl Mixture {
    /// Writes the mix that comes nearest to the limits, and returns by how much it misses each. `extreme` gives the
    /// gaps of the decision whose weighted sum of gaps is least, and that decision.
    pub fn solve(
        is_equality: &[bool],
        extreme: impl Fn(&[f64]) -> (Vec<f64>, Vec<f64>),
        mix: &mut [f64],
    ) -> Vec<f64> {
        let (count, mut mixture) = (is_equality.len(), Self::default());
        let unit = |place: usize| Vec::from_iter((0..=count).map(|own| f64::from(own == place)));
        let mut residual = unit(count);
        for _ in 0..TRIES * count {
            let length = dot(&residual, &residual).sqrt();
            let slack = (0..count).find(|&limit| !is_equality[limit] && residual[limit] > DEPENDENT * length);
            let (entries, decision) = slack.map(|limit| (unit(limit), Vec::new())).unwrap_or_else(|| {
                let (gaps, decision) = extreme(&Vec::from_iter(residual[..count].iter().map(|own| -own)));
                ([gaps, vec![1.0]].concat(), decision)
            });
            if length <= SOLVED || dot(&entries, &residual) <= DEPENDENT * length {
                break;
            }
            mixture.columns.push(Column { entries, decision, weight: 0.0 });
            let Some(left) = mixture.fit(&unit(count)) else { break };
            residual = left;
        }
        let decisions = || mixture.columns.iter().filter(|column| !column.decision.is_empty());
        let total: f64 = decisions().map(|column| column.weight).sum();
        for (entry, value) in mix.iter_mut().enumerate().filter(|_| total > 0.0) {
            *value = decisions().map(|column| column.weight / total * column.decision[entry]).sum();
        }
        residual.truncate(count);
        residual
    }

    /// Finds the best weights that are above 0, dropping the columns that have none. Returns the residual.
    fn fit(&mut self, target: &[f64]) -> Option<Vec<f64>> {
        loop {
            while let Some(Column { entries, .. }) = self.columns.get(self.basis.len()) {
                let (mut parts, rest) = self.split(entries);
                let length = dot(&rest, &rest).sqrt();
                if length <= DEPENDENT * dot(entries, entries).sqrt() {
                    return None;
                }
                parts.push(length);
                self.triangle.push(parts);
                self.basis.push(rest.iter().map(|own| own / length).collect());
            }
            let (mut best, residual) = self.split(target);
            for (place, parts) in self.triangle.iter().enumerate().rev() {
                best[place] /= parts[place];
                (0..place).for_each(|earlier| best[earlier] -= best[place] * parts[earlier]);
            }
            let reach =
                |place: usize| self.columns[place].weight / (self.columns[place].weight - best[place]);
            let blocking =
                (0..best.len()).filter(|&place| best[place] < 0.0).map(|place| (reach(place), place));
            let blocking = blocking.min_by(|a, b| a.0.total_cmp(&b.0));
            let way = blocking.map_or(1.0, |(way, _)| way);
            for (column, best) in self.columns.iter_mut().zip(best) {
                column.weight = (column.weight + way * (best - column.weight)).max(0.0);
            }
            let Some((_, place)) = blocking else { return Some(residual) };
            self.columns.remove(place);
            self.basis.truncate(place);
            self.triangle.truncate(place);
        }
    }

    /// A vector's parts along the basis, and the rest. A second pass keeps a tiny rest orthogonal.
    fn split(&self, vector: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (mut parts, mut rest) = (vec![0.0; self.basis.len()], vector.to_vec());
        for (place, along) in self.basis.iter().enumerate().cycle().take(2 * self.basis.len()) {
            let part = dot(along, &rest);
            parts[place] += part;
            rest.iter_mut().zip(along).for_each(|(own, along)| *own -= part * along);
        }
        (parts, rest)
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}
