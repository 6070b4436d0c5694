//! Fits one formula to noisy data, by adaptive regression splines (after Friedman, 1991).
//!
//! Each pass screens many products of a known term and one more factor against the residual. The best of them join the
//! known terms in a stepwise regression, which keeps a term only if it explains far more than noise would.

use ndarray::{Array2, ArrayView2, Axis};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::terms::{DEGREE, Factor, Formula, Shape, Term, Variable};

/// Screening looks at so many rows and multiplies so many terms, and passes on so many products.
const SCREENED_ROWS: usize = 3000;
const PARENTS: usize = 96;
const NEW_TERMS: usize = 80;

/// Each pass also tries so many small changes to the known terms.
const VARIATIONS: usize = 50;

/// Screening gives each variable one random shape, and about so many more to those in use.
const MORE_SHAPES: usize = 120;

/// A term must lower the squared error by so many times the noise's variance, and more for each factor and knot.
/// Thousands are tried, so the usual bar would let noise in.
const PENALTY: f64 = 12.0;
const PENALTY_PER_PART: f64 = 2.0;

/// A term is nearly a sum of the others if this share of its square is left beside them.
const COLLINEAR: f64 = 1e-7;

/// Noise-free data are fitted until this share of their square is left.
const EXACT: f64 = 1e-9;

/// The fit ends after two passes that each gain less than this share.
const STALLED: f64 = 0.01;

/// The rows of data for each term, at least.
const ROWS_PER_TERM: usize = 4;

pub(super) struct Regression<'a> {
    pub variables: &'a [Variable],
    /// A column for each variable.
    pub columns: &'a [Vec<f64>],
    pub targets: Vec<f64>,
    /// The square root of each row's weight.
    pub scales: Vec<f64>,
    pub most_terms: usize,
    pub random: Xoshiro256PlusPlus,
}

impl Regression<'_> {
    /// Improves on the terms of an earlier formula, in at most so many passes.
    pub fn fit(mut self, earlier: &Formula, passes: usize) -> Formula {
        let mut known = Vec::from_iter(earlier.iter().map(|(term, _)| term.clone()));
        let (mut formula, mut residuals) = self.select(&known, Vec::new());
        let square = |numbers: &[f64]| numbers.iter().map(|own| own * own).sum::<f64>();
        let (whole, mut stalls) = (square(&self.weighted_targets()), 0);
        for _ in 0..passes {
            let before = square(&residuals);
            if before <= EXACT * whole || stalls == 2 {
                break;
            }
            known = formula.into_iter().map(|(term, _)| term).collect();
            let candidates = [self.variations(&known), self.screen(&known, &residuals)].concat();
            (formula, residuals) = self.select(&known, candidates);
            stalls += usize::from(square(&residuals) > (1.0 - STALLED) * before);
        }
        formula
    }

    fn weighted_targets(&self) -> Vec<f64> {
        self.targets.iter().zip(&self.scales).map(|(target, scale)| target * scale).collect()
    }

    /// A shape with a knot at one of the variable's values.
    fn shaped(&mut self, variable: usize) -> Factor {
        let knot = self.columns[variable][self.random.random_range(0..self.targets.len())];
        match Shape::ALL[self.random.random_range(1..Shape::ALL.len())] {
            Shape::Saturating if knot == 0.0 => Factor::plain(variable),
            Shape::Saturating => Factor { variable, shape: Shape::Saturating, knot: 2.0 * knot.abs() },
            shape => Factor { variable, shape, knot },
        }
    }

    /// Known terms with a factor dropped, made plain, or with its knot moved.
    fn variations(&mut self, known: &[Term]) -> Vec<Term> {
        let mut all = vec![Term::default()];
        for term in known {
            for (place, &factor) in term.0.iter().enumerate() {
                let rest = term.without(place);
                if factor.shape != Shape::Plain {
                    all.push(rest.times(Factor::plain(factor.variable)));
                    for size in [0.003, 0.02, 0.1, 0.5] {
                        let knot = factor.knot * (size * self.random.sample::<f64, _>(StandardNormal)).exp();
                        all.push(rest.times(Factor { knot, ..factor }));
                    }
                }
                all.push(rest);
            }
        }
        all[1..].shuffle(&mut self.random);
        all.truncate(VARIATIONS);
        all
    }

    /// The products of a term and a factor that best follow the residuals, beyond what that term alone does.
    fn screen(&mut self, known: &[Term], residuals: &[f64]) -> Vec<Term> {
        let (count, variables) = (residuals.len(), self.variables);
        let parts = known.iter().flat_map(|term| (0..term.0.len()).map(|place| term.without(place)));
        let mut parents =
            Vec::from_iter(parts.chain(known.iter().filter(|term| term.0.len() < DEGREE).cloned()));
        parents.shuffle(&mut self.random);
        let shocks = (0..variables.len()).filter(|&own| matches!(variables[own], Variable::Shock { .. }));
        let shocks = shocks.map(|own| Term(vec![Factor::plain(own)]));
        let mut parents = distinct([Term::default()].into_iter().chain(shocks).chain(parents));
        parents.truncate(PARENTS);

        let used = known.iter().flat_map(|term| &term.0).map(|factor| factor.variable);
        let used = Vec::from_iter(used.filter(|&own| !variables[own].is_indicator()));
        let mut factors = Vec::from_iter((0..variables.len()).map(Factor::plain));
        for variable in (0..variables.len()).filter(|&own| !variables[own].is_indicator()) {
            factors.push(self.shaped(variable));
        }
        for _ in (0..MORE_SHAPES).filter(|_| !used.is_empty()) {
            let variable = used[self.random.random_range(0..used.len())];
            factors.push(self.shaped(variable));
        }

        let mut rows = Vec::from_iter(0..count);
        rows.shuffle(&mut self.random);
        rows.truncate(SCREENED_ROWS);
        rows.sort_unstable();
        let pick = |all: &[f64]| Vec::from_iter(rows.iter().map(|&row| all[row]));
        let (columns, scales) =
            (Vec::from_iter(self.columns.iter().map(|own| pick(own))), pick(&self.scales));
        let ones = vec![1.0; rows.len()];
        let left = single(parents.iter().map(|term| column(term, &columns, &scales)), rows.len());
        let right = single(factors.iter().map(|&own| column(&Term(vec![own]), &columns, &ones)), rows.len());
        let residuals = single([pick(residuals)], rows.len());

        // Each row of `left` has length 1, which simplifies taking a parent out of its products.
        let (pulls, squares) = (&left * &residuals, left.mapv(|own| own * own));
        let (follows, means) = (pulls.dot(&right.t()), squares.dot(&right.t()));
        let (sizes, own_pulls) = (squares.dot(&right.mapv(|own| own * own).t()), pulls.sum_axis(Axis(1)));
        let mut scored = Vec::from_iter(sizes.indexed_iter().filter_map(|(at, &size)| {
            let spread = size - means[at] * means[at];
            (spread > 1e-4 * size).then(|| ((follows[at] - means[at] * own_pulls[at.0]).powi(2) / spread, at))
        }));
        scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        // One strong effect must not fill every place with its near copies.
        let (mut by_parent, mut by_variable, mut best) =
            (vec![0; parents.len()], vec![0; variables.len()], Vec::new());
        for (_, (parent, factor)) in scored {
            let (term, variable) = (parents[parent].times(factors[factor]), factors[factor].variable);
            let is_open =
                by_parent[parent] < NEW_TERMS / 2 && by_variable[variable] < 3 + NEW_TERMS / variables.len();
            if is_open && !known.contains(&term) && !best.contains(&term) {
                (by_parent[parent], by_variable[variable]) =
                    (by_parent[parent] + 1, by_variable[variable] + 1);
                best.push(term);
            }
            if best.len() == NEW_TERMS {
                break;
            }
        }
        best
    }

    /// The best formula among the known terms and some others, and its weighted residuals.
    fn select(&self, known: &[Term], others: Vec<Term>) -> (Formula, Vec<f64>) {
        let (terms, rows) = (distinct(known.iter().cloned().chain(others)), self.targets.len());
        let mut data = Vec::with_capacity((terms.len() + 1) * rows);
        terms.iter().for_each(|term| data.extend(column(term, self.columns, &self.scales)));
        data.extend(self.weighted_targets());
        let view =
            ArrayView2::from_shape((terms.len() + 1, rows), &data).expect("there is a column for each");
        let mut tableau = Tableau::new(view.dot(&view.t()));
        (0..known.len()).for_each(|place| _ = tableau.can_enter(place).then(|| tableau.sweep(place)));

        let most = self.most_terms.min(rows / ROWS_PER_TERM).max(1);
        let parts =
            |term: &Term| term.0.iter().map(|own| 1.0 + f64::from(own.shape != Shape::Plain)).sum::<f64>();
        let bars = Vec::from_iter(terms.iter().map(|term| PENALTY + PENALTY_PER_PART * parts(term)));
        // Terms may crowd in past the most for a while, so that good ones can replace poor ones.
        for room in [most + most / 4, most] {
            for _ in 0..4 * terms.len() {
                let inside = tableau.inside.iter().filter(|&&own| own).count();
                let noise = tableau.error().max(EXACT) / rows.saturating_sub(inside).max(1) as f64;
                let worth = |place: usize| tableau.effect(place) - bars[place] * noise;
                let by_worth = |a: &usize, b: &usize| worth(*a).total_cmp(&worth(*b));
                let weakest = (0..terms.len()).filter(|&own| tableau.inside[own]).min_by(by_worth);
                let strongest = (0..terms.len()).filter(|&own| tableau.can_enter(own)).max_by(by_worth);
                let leaves = weakest.filter(|&own| inside > room || worth(own) < 0.0);
                let Some(place) = leaves.or(strongest.filter(|&own| inside < room && worth(own) > 0.0))
                else {
                    break;
                };
                tableau.sweep(place);
            }
        }
        let (mut formula, mut residuals) = (Vec::new(), data[terms.len() * rows..].to_vec());
        for (place, term) in terms.into_iter().enumerate().filter(|(place, _)| tableau.inside[*place]) {
            let coefficient = tableau.coefficient(place);
            residuals
                .iter_mut()
                .zip(&data[place * rows..])
                .for_each(|(left, own)| *left -= coefficient * own);
            formula.push((term, coefficient));
        }
        (formula, residuals)
    }
}

/// A term in each row, times that row's scale.
pub(super) fn column(term: &Term, columns: &[Vec<f64>], scales: &[f64]) -> Vec<f64> {
    let mut all = scales.to_vec();
    for factor in &term.0 {
        all.iter_mut().zip(&columns[factor.variable]).for_each(|(own, &x)| *own *= factor.value(x));
    }
    all
}

/// Some lists as the rows of a matrix, each scaled to length 1. Single precision is enough to rank products.
fn single(lists: impl IntoIterator<Item = Vec<f64>>, length: usize) -> Array2<f32> {
    let mut all = Vec::new();
    for list in lists {
        let scale = list.iter().map(|own| own * own).sum::<f64>().sqrt().max(f64::MIN_POSITIVE).recip();
        // Tiny numbers would make subnormal products, which are slow.
        all.extend(
            list.iter().map(|own| (own * scale) as f32).map(|own| if own.abs() < 1e-8 { 0.0 } else { own }),
        );
    }
    Array2::from_shape_vec((all.len() / length, length), all).expect("the lists are equally long")
}

fn distinct(terms: impl Iterator<Item = Term>) -> Vec<Term> {
    let mut all = Vec::new();
    terms.for_each(|term| all.extend((!all.contains(&term)).then_some(term)));
    all
}

/// The normal equations under the sweep operator (Goodnight, 1979), with the target last and each column of length 1.
struct Tableau {
    products: Array2<f64>,
    lengths: Vec<f64>,
    inside: Vec<bool>,
}

impl Tableau {
    fn new(mut products: Array2<f64>) -> Self {
        let lengths =
            Vec::from_iter(products.diag().iter().map(|own| if *own > 0.0 { own.sqrt() } else { 1.0 }));
        products.indexed_iter_mut().for_each(|((row, column), own)| *own /= lengths[row] * lengths[column]);
        Self { products, inside: vec![false; lengths.len() - 1], lengths }
    }

    fn error(&self) -> f64 {
        self.products[[self.inside.len(); 2]]
    }

    fn can_enter(&self, place: usize) -> bool {
        !self.inside[place] && self.products[[place, place]] > COLLINEAR
    }

    /// How much the squared error changes if a term enters, or leaves.
    fn effect(&self, place: usize) -> f64 {
        self.products[[place, self.inside.len()]].powi(2) / self.products[[place, place]].abs()
    }

    fn coefficient(&self, place: usize) -> f64 {
        self.products[[place, self.inside.len()]] * self.lengths[self.inside.len()] / self.lengths[place]
    }

    /// Takes a term in, or out.
    fn sweep(&mut self, place: usize) {
        let line = self.products.row(place).to_owned();
        for (mut row, own) in self.products.rows_mut().into_iter().zip(&line) {
            row.scaled_add(-own / line[place], &line);
        }
        let edge = &line / line[place].abs();
        self.products.row_mut(place).assign(&edge);
        self.products.column_mut(place).assign(&edge);
        self.products[[place, place]] = -line[place].recip();
        self.inside[place] ^= true;
    }
}
