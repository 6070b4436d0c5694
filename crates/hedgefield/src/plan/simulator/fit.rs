//! Fitted formulas as a model's dynamics: one for the payoff, and one for the change in each share and stock.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::terms::{DEGREE, Factor, Formula, Shape, Term, Variable};
use crate::error::{Error, Result};
use crate::population::{Batch, Drawn, Dynamics, Model, Step, Structure};

/// The numbers that describe a saved term: its formula and coefficient, then each factor's variable, shape and knot.
pub const TERM_WIDTH: usize = 2 + 3 * DEGREE;

/// So many terms take as long as a step of a small model.
const TERMS_PER_WORK: f64 = 16.0;

/// Cases are taken so many at a time.
const LANES: usize = 8;
type Lanes = [f64; LANES];

/// A term, with the places of its factors among the distinct ones. Place 0 is the number 1.
struct Product {
    formula: usize,
    coefficient: f64,
    factors: [usize; DEGREE],
}

pub(super) struct Fit {
    variables: Vec<Variable>,
    /// The distinct factors, from place 1 on.
    factors: Vec<Factor>,
    products: Vec<Product>,
    states: usize,
    formulas: usize,
    structure: Structure,
}

/// The working numbers of some cases.
struct Workspace {
    variables: Vec<Lanes>,
    factors: Vec<Lanes>,
    /// The payoff, and then each next share and stock, before the shares are rescaled.
    results: Vec<Lanes>,
}

/// The number of a model's formulas.
pub(super) fn formula_count(model: &Model) -> usize {
    1 + model.states.count() + model.structure().stocks.len()
}

impl Fit {
    /// `model`, with these formulas as its dynamics.
    pub fn model(model: &Model, formulas: &[Formula]) -> Model {
        let (variables, mut factors, mut products) = (Variable::list(model), Vec::new(), Vec::new());
        for (formula, terms) in formulas.iter().enumerate() {
            for (term, coefficient) in terms {
                let mut places = [0; DEGREE];
                for (place, factor) in places.iter_mut().zip(&term.0) {
                    *place = 1 + factors.iter().position(|own| own == factor).unwrap_or(factors.len());
                    factors.extend((*place > factors.len()).then_some(*factor));
                }
                products.push(Product { formula, coefficient: *coefficient, factors: places });
            }
        }
        let mut structure = model.structure().clone();
        structure.calendar.varies |=
            factors.iter().any(|own| matches!(variables[own.variable], Variable::Step));
        let (states, formulas) = (model.states.count(), formulas.len());
        let dynamics = Arc::new(Self { variables, factors, products, states, formulas, structure });
        Model { name: format!("{} (as fitted)", model.name).trim().into(), dynamics, ..model.clone() }
    }

    fn workspace(&self) -> Workspace {
        let [variables, factors, results] = [self.variables.len(), 1 + self.factors.len(), self.formulas]
            .map(|count| vec![[1.0; LANES]; count]);
        Workspace { variables, factors, results }
    }

    /// Works out the cases in `cases`, each under its shock.
    #[inline(always)]
    fn evaluate(&self, batch: &Batch, cases: [usize; LANES], shocks: [usize; LANES], space: &mut Workspace) {
        let Workspace { variables, factors, results } = space;
        for (values, variable) in variables.iter_mut().zip(&self.variables) {
            *values = std::array::from_fn(|lane| variable.read(batch, cases[lane], shocks[lane]));
        }
        for (values, factor) in factors[1..].iter_mut().zip(&self.factors) {
            *values = variables[factor.variable].map(|x| factor.value(x));
        }
        // The first variables are the situation's entries, to which the changes are added.
        results[0] = [0.0; LANES];
        results[1..].copy_from_slice(&variables[..self.formulas - 1]);
        for Product { formula, coefficient, factors: places } in &self.products {
            let ([a, b, c, d], sum) = (places.map(|place| factors[place]), &mut results[*formula]);
            (0..LANES).for_each(|lane| sum[lane] += coefficient * (a[lane] * b[lane]) * (c[lane] * d[lane]));
        }
    }

    /// What one case's next shares sum to, once none is below 0.
    #[inline(always)]
    fn total(&self, results: &[Lanes], lane: usize) -> f64 {
        results[1..=self.states].iter().map(|own| own[lane].max(0.0)).sum()
    }

    /// Writes each case's results at one `place` of `step`.
    fn write(&self, batch: &Batch, shock: impl Fn(usize) -> usize, place: usize, step: &mut Step) {
        let mut space = self.workspace();
        dispatch!(Level::new(), _ => for first in (0..batch.len()).step_by(LANES) {
            let cases = std::array::from_fn(|lane| (first + lane).min(batch.len() - 1));
            self.evaluate(batch, cases, cases.map(&shock), &mut space);
            for (lane, case) in (first..batch.len().min(first + LANES)).enumerate() {
                let total = self.total(&space.results, lane);
                step.payoff_mut(place)[case] = space.results[0][lane];
                for (entry, next) in space.results[1..].iter().enumerate() {
                    step.next_mut(place, entry)[case] = match entry < self.states {
                        true if total > 0.0 => next[lane].max(0.0) / total,
                        true => batch.share(entry)[case],
                        false => next[lane].max(0.0),
                    };
                }
            }
        });
        // A simulator tells nothing of the outcomes.
        step.columns_mut()[1].fill(0.0);
    }
}

impl Dynamics for Fit {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        (0..step.shocks()).for_each(|shock| self.write(batch, |_| shock, shock, step));
        Ok(())
    }

    fn step_drawn(&self, batch: &Batch, drawn: Drawn, step: &mut Step) -> Result<()> {
        self.write(batch, |case| drawn.shocks[case], 0, step);
        Ok(())
    }

    fn gradient(&self, batch: &Batch, drawn: Drawn, weights: &Step, gradient: &mut Batch) -> Result<()> {
        let (mut space, mut slopes) = (self.workspace(), self.workspace());
        dispatch!(Level::new(), _ => for first in (0..batch.len()).step_by(LANES) {
            let cases = std::array::from_fn(|lane| (first + lane).min(batch.len() - 1));
            self.evaluate(batch, cases, cases.map(|case| drawn.shocks[case]), &mut space);
            for (lane, &case) in cases.iter().enumerate() {
                let total = self.total(&space.results, lane).max(f64::MIN_POSITIVE);
                let weighted = |state: usize| weights.next(0, state)[case] * space.results[1 + state][lane].max(0.0);
                let mean = (0..self.states).map(weighted).sum::<f64>() / total;
                slopes.results[0][lane] = weights.payoff(0)[case];
                for entry in 0..self.formulas - 1 {
                    let weight = weights.next(0, entry)[case];
                    let slope = if entry < self.states { (weight - mean) / total } else { weight };
                    slopes.results[1 + entry][lane] = if space.results[1 + entry][lane] >= 0.0 { slope } else { 0.0 };
                }
            }
            slopes.factors.fill([0.0; LANES]);
            for Product { formula, coefficient, factors: places } in &self.products {
                let ([a, b, c, d], slope) = (places.map(|place| space.factors[place]), slopes.results[*formula]);
                for (&place, [x, y, z]) in places.iter().zip([[b, c, d], [a, c, d], [a, b, d], [a, b, c]]) {
                    let sum = &mut slopes.factors[place];
                    (0..LANES).for_each(|lane| sum[lane] += (coefficient * slope[lane]) * x[lane] * (y[lane] * z[lane]));
                }
            }
            slopes.variables.fill([0.0; LANES]);
            slopes.variables[..self.formulas - 1].copy_from_slice(&slopes.results[1..]);
            for (factor, slope) in self.factors.iter().zip(&slopes.factors[1..]) {
                let (x, sum) = (space.variables[factor.variable], &mut slopes.variables[factor.variable]);
                (0..LANES).for_each(|lane| sum[lane] += slope[lane] * factor.slope(x[lane]));
            }
            for (variable, slopes) in self.variables.iter().zip(&slopes.variables) {
                let Variable::Sum(inputs) = variable else { continue };
                for (case, slope) in (first..batch.len()).zip(slopes) {
                    inputs.iter().for_each(|&(input, weight)| input.add_slope(batch, case, weight * slope, gradient));
                }
            }
        });
        Ok(())
    }

    fn landings(&self, _: &Batch, _: usize, _: &mut [f64]) -> Result<()> {
        let hint =
            "leave this out; the `value` from `learn` already has the noise of the simulator's own agents";
        Err(Error::invalid("agents", "dynamics that were fitted to a simulator have no N-agent form", hint))
    }

    fn work(&self) -> f64 {
        1.0 + (self.products.len() + 2 * self.variables.len()) as f64 / TERMS_PER_WORK
    }

    fn fitted_terms(&self) -> Option<Vec<f64>> {
        let describe = |place: usize| match place.checked_sub(1).map(|own| self.factors[own]) {
            Some(Factor { variable, shape, knot }) => [variable as f64, f64::from(shape as u8), knot],
            None => [-1.0, 0.0, 0.0],
        };
        let row = |own: &Product| {
            [&[own.formula as f64, own.coefficient], own.factors.map(describe).as_flattened()].concat()
        };
        Some(self.products.iter().flat_map(row).collect())
    }

    fn structure(&self) -> &Structure {
        &self.structure
    }
}

/// `model`, with the fit that gave these [`Dynamics::fitted_terms`] as its dynamics.
pub fn restore(model: &Model, terms: &[f64]) -> Result<Model> {
    let (variables, mut formulas) = (Variable::list(model).len(), vec![Vec::new(); formula_count(model)]);
    let place = |number: f64, count: usize| {
        (number.fract() == 0.0 && (0.0..count as f64).contains(&number)).then_some(number as usize)
    };
    let factor = |&[variable, shape, knot]: &[f64; 3]| {
        let shape = Shape::ALL[place(shape, Shape::ALL.len())?];
        (shape != Shape::Saturating || knot > 0.0).then_some(Factor {
            variable: place(variable, variables)?,
            shape,
            knot,
        })
    };
    let (rows, rest) = terms.as_chunks::<TERM_WIDTH>();
    let read = rows.iter().try_for_each(|row| {
        let factors = row[2..].as_chunks().0.iter().filter(|own| own[0] != -1.0).map(factor);
        formulas[place(row[0], formula_count(model))?].push((Term(factors.collect::<Option<_>>()?), row[1]));
        Some(())
    });
    match read.is_some() && rest.is_empty() && terms.iter().all(|own| own.is_finite()) {
        true => Ok(Fit::model(model, &formulas)),
        false => Err(Error::invalid("fit", "this array does not fit the model", "learn the policy again")),
    }
}
