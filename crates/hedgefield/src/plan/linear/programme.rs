//! A linear programme with banded rows, by Mehrotra's predictor-corrector method (1992).
//!
//! ```text
//! minimise c x   such that   A x = b,  x >= 0
//! ```
//!
//! Its work grows only in proportion to the number of stages, and where several answers tie it ends between them.

/// It seldom needs a third of these, unless the rows cannot hold.
const MAX_ITERATIONS: usize = 60;

/// A step goes this share of the way to the boundary.
const STEP_SHARE: f64 = 0.995;

/// A pivot below this share of its row's diagonal belongs to a row that follows from the others.
const DEPENDENT: f64 = 1e-13;

/// Its costs and variables should be at most about 1.
#[derive(Clone, Default)]
pub(super) struct Programme {
    pub costs: Vec<f64>,
    /// Each column's rows, rising, with its entries there; and where each column ends.
    entries: Vec<(usize, f64)>,
    ends: Vec<usize>,
    /// For each row, the end of the rows that its column of the Cholesky factor reaches.
    reach: Vec<usize>,
}

/// The variables, the rows' multipliers and the reduced costs; or a change in those.
#[derive(Clone)]
pub(super) struct Point {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    z: Vec<f64>,
}

impl Programme {
    pub fn new(rows: usize) -> Self {
        Self { reach: (1..=rows).collect(), ..Self::default() }
    }

    /// Adds a variable. Its entries past the last row are dropped.
    pub fn push(&mut self, cost: f64, entries: impl IntoIterator<Item = (usize, f64)>) {
        let first = self.entries.len();
        self.entries
            .extend(entries.into_iter().filter(|&(row, entry)| entry != 0.0 && row < self.reach.len()));
        if let (Some(&(top, _)), Some(&(bottom, _))) = (self.entries.get(first), self.entries.last()) {
            self.reach[top..=bottom].iter_mut().for_each(|own| *own = (bottom + 1).max(*own));
        }
        self.costs.push(cost);
        self.ends.push(self.entries.len());
    }

    fn columns(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.entries[std::mem::replace(start, end)..end]))
    }

    /// Solves it for a right side that is `sides` and then zeros, from every variable at `start`, until the
    /// duality gap and the rows' misses are within `tolerance`. Failing that, it gives its last finite point.
    pub fn solve(&self, sides: &[f64], start: f64, tolerance: f64) -> Point {
        let (rows, count) = (self.reach.len(), self.costs.len());
        let mut at = Point { x: vec![start; count], y: vec![0.0; rows], z: vec![1.0; count] };
        let (mut step, mut factor) = (at.clone(), Factor::new(&self.reach));
        let (mut misses, mut slacks) = (vec![0.0; rows], vec![0.0; count]);
        let (mut ratios, mut aims) = (vec![0.0; count], vec![0.0; count]);
        for _ in 0..MAX_ITERATIONS {
            misses.fill(0.0);
            misses[..sides.len()].copy_from_slice(sides);
            for (place, column) in self.columns().enumerate() {
                column.iter().for_each(|&(row, entry)| misses[row] -= entry * at.x[place]);
                slacks[place] = self.costs[place] - dot(column, &at.y) - at.z[place];
                ratios[place] = at.x[place] / at.z[place];
            }
            let gap: f64 = at.x.iter().zip(&at.z).map(|(x, z)| x * z).sum();
            if gap <= tolerance && misses.iter().chain(&slacks).all(|own| own.abs() <= tolerance) {
                break;
            }
            factor.make(self.columns().zip(&ratios));
            // `aims` is the wanted change in each product of a variable and its reduced cost, over that cost.
            let direct = |aims: &[f64], step: &mut Point| {
                step.y.copy_from_slice(&misses);
                for (place, column) in self.columns().enumerate() {
                    let weight = ratios[place] * slacks[place] - aims[place];
                    column.iter().for_each(|&(row, entry)| step.y[row] += entry * weight);
                }
                factor.solve(&mut step.y);
                for (place, column) in self.columns().enumerate() {
                    step.z[place] = slacks[place] - dot(column, &step.y);
                    step.x[place] = aims[place] - ratios[place] * step.z[place];
                }
                [room(&at.x, &step.x), room(&at.z, &step.z)]
            };
            aims.iter_mut().zip(&at.x).for_each(|(aim, x)| *aim = -x);
            let [primal, dual] = direct(&aims, &mut step).map(|own| own.min(1.0));
            let after = |own: usize| (at.x[own] + primal * step.x[own]) * (at.z[own] + dual * step.z[own]);
            let centre = ((0..count).map(after).sum::<f64>() / gap).powi(3) * gap / count as f64;
            (0..count).for_each(|own| aims[own] += (centre - step.x[own] * step.z[own]) / at.z[own]);
            let [primal, dual] = direct(&aims, &mut step).map(|own| (STEP_SHARE * own).min(1.0));
            if !step.x.iter().chain(&step.z).all(|own| own.is_finite()) {
                break;
            }
            for (own, change, length) in
                [(&mut at.x, &step.x, primal), (&mut at.y, &step.y, dual), (&mut at.z, &step.z, dual)]
            {
                own.iter_mut().zip(change).for_each(|(own, change)| *own += length * change);
            }
        }
        at
    }
}

fn dot(column: &[(usize, f64)], values: &[f64]) -> f64 {
    column.iter().map(|&(row, entry)| entry * values[row]).sum()
}

/// The greatest multiple of a change that keeps some positive values so.
fn room(values: &[f64], changes: &[f64]) -> f64 {
    let rates = values.iter().zip(changes).map(|(value, change)| -change / value);
    rates.fold(0.0, |most, own| if own > most { own } else { most }).recip()
}

/// The factors L D L' of A W A', by columns that start at the diagonal, which holds the inverse of D.
struct Factor<'a> {
    reach: &'a [usize],
    band: usize,
    numbers: Vec<f64>,
    diagonal: Vec<f64>,
}

impl<'a> Factor<'a> {
    fn new(reach: &'a [usize]) -> Self {
        let band = reach.iter().enumerate().map(|(row, end)| end - row).max().unwrap_or(1);
        Self { reach, band, numbers: vec![0.0; band * reach.len()], diagonal: Vec::new() }
    }

    fn make<'b>(&mut self, columns: impl Iterator<Item = (&'b [(usize, f64)], &'b f64)>) {
        let band = self.band;
        self.numbers.fill(0.0);
        for (column, weight) in columns {
            for (place, &(top, entry)) in column.iter().enumerate() {
                let (own, weight) = (&mut self.numbers[top * (band - 1)..], weight * entry);
                column[place..].iter().for_each(|&(row, entry)| own[row] += weight * entry);
            }
        }
        self.diagonal.clear();
        self.diagonal.extend(self.numbers.iter().step_by(band));
        for (row, &end) in self.reach.iter().enumerate() {
            let (own, later) = self.numbers[row * band..].split_at_mut(band);
            let inverse = if own[0] > DEPENDENT * self.diagonal[row] { own[0].recip() } else { 0.0 };
            own[0] = inverse;
            for (place, other) in (1..end - row).zip(later.chunks_exact_mut(band)) {
                let multiple = own[place] * inverse;
                if multiple != 0.0 {
                    other
                        .iter_mut()
                        .zip(&own[place..end - row])
                        .for_each(|(other, own)| *other -= multiple * own);
                }
                own[place] = multiple;
            }
        }
    }

    fn solve(&self, sides: &mut [f64]) {
        let columns = || self.numbers.chunks_exact(self.band).zip(self.reach).enumerate();
        for (row, (column, &end)) in columns() {
            let own = sides[row];
            sides[row + 1..end].iter_mut().zip(&column[1..]).for_each(|(side, entry)| *side -= entry * own);
        }
        for (row, (column, &end)) in columns().rev() {
            // The entry that was found last comes last, so that the others need not wait for it.
            let terms = sides[row + 1..end].iter().zip(&column[1..end - row]).rev();
            sides[row] = terms.fold(sides[row] * column[0], |rest, (side, entry)| rest - side * entry);
        }
    }
}
