//! Lower bounds on a model's Lipschitz constants, from a seeded sample.
//!
//! Any transport between two joint laws of states and actions is a chain of moves from one
//! (state, action) cell to another, so the steepest such move gives the constant. Each sampled move is
//! halved again and again, keeping the steeper half: the slope can only rise, and at a jump it never stops.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::metric::Metric;
use crate::error::Result;
use crate::population::{Allowed, Model, Stepper};
use crate::runtime::progress::Observer;

/// The fewest and the most moves. Between them, one halving of all the moves takes about `HALVING_WORK` operations.
const MIN_MOVES: usize = 16;
const MAX_MOVES: usize = 4096;
const HALVING_WORK: usize = 4_000_000;

/// After so many halvings, rounding would begin to show in a slope.
const HALVINGS: usize = 24;

/// A slope is unbounded if it grows by this factor over so many last halvings, as that of x log x does.
const GROWTH_FACTOR: f64 = 1.25;
const GROWTH_HALVINGS: usize = 8;

/// The relative rounding error that is taken off each difference, so that slopes stay lower bounds.
pub(super) const ROUNDING: f64 = 1e-14;

/// What the sample shows.
pub(super) struct SampleFindings {
    pub transition: Slope,
    pub reward: Slope,
    /// The least and the greatest mean payoff.
    pub payoffs: (f64, f64),
    pub payoff_uses_shock: bool,
}

/// The steepest change found, per unit of distance between joint laws.
#[derive(Clone, Copy, Default)]
pub(super) struct Slope {
    pub steepest: f64,
    pub unbounded: bool,
}

/// The laws `rest + mass ((1 - t) from + t to)`, for t from 0 to 1. Cells are `state * actions + action`.
struct Segment {
    rest: Vec<(usize, f64)>,
    mass: f64,
    from: usize,
    to: usize,
    /// The distance between its ends.
    length: f64,
}

/// One step from a point of a move.
#[derive(Clone)]
struct Evaluation {
    at: f64,
    payoffs: Vec<f64>,
    /// The next population under each shock value, end to end.
    next: Vec<f64>,
}

struct SlopeSearch<'a> {
    model: &'a Model,
    stepper: Stepper<'a>,
    moves: Vec<Segment>,
    found: SampleFindings,
}

/// Fails where the model is not defined at a sampled law.
pub(super) fn sample(
    model: &Model,
    states: &Metric,
    seed: u64,
    observer: &dyn Observer,
) -> Result<SampleFindings> {
    let count = model.states.count();
    let work = model.shock.count() * (states.work() + count * model.actions.count());
    let moves = draw(model, (HALVING_WORK / work).clamp(MIN_MOVES, MAX_MOVES), seed);
    let found = SampleFindings {
        transition: Slope::default(),
        reward: Slope::default(),
        payoffs: (f64::INFINITY, f64::NEG_INFINITY),
        payoff_uses_shock: false,
    };
    let mut sampler = SlopeSearch { model, stepper: Stepper::new(model), moves, found };
    let reward = sampler.slope(observer, |a, b| {
        let changes = a.payoffs.iter().zip(&b.payoffs);
        changes.map(|(a, b)| (a - b).abs() - ROUNDING * (a.abs() + b.abs())).fold(0.0, f64::max)
    })?;
    let transition = sampler.slope(observer, |a, b| {
        let changes: Vec<f64> = a.next.iter().zip(&b.next).map(|(a, b)| a - b).collect();
        changes
            .chunks(count)
            .map(|change| states.length(change) - ROUNDING * states.diameter)
            .fold(0.0, f64::max)
    })?;
    Ok(SampleFindings { transition, reward, ..sampler.found })
}

/// Moves among the cells that `[policy]` allows. Many lie on faces of the simplex, where slopes tend to peak.
fn draw(model: &Model, count: usize, seed: u64) -> Vec<Segment> {
    let actions = model.actions.count();
    let open = |(state, allowed): (usize, &Allowed)| {
        allowed.actions(actions).into_iter().map(move |action| state * actions + action)
    };
    let cells: Vec<usize> = model.allowed.iter().enumerate().flat_map(open).collect();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut unit = move || (random.next_u64() >> 11) as f64 / (1_u64 << 53) as f64;
    let one = |_| {
        let pick = |unit: f64| cells[(unit * cells.len() as f64) as usize];
        let (from, to) = (pick(unit()), pick(unit()));
        let parts = (unit().powi(2) * (2 * cells.len()) as f64) as usize;
        let mass = if parts == 0 { 1.0 } else { 0.05 + 0.95 * unit().powi(2) };
        let mut rest: Vec<_> =
            (0..parts).map(|_| (pick(unit()), f64::EPSILON - (1.0 - unit()).ln())).collect();
        let total: f64 = rest.iter().map(|(_, weight)| weight).sum();
        rest.iter_mut().for_each(|(_, weight)| *weight *= (1.0 - mass) / total);
        let distance = model.states.distance(from / actions, to / actions)
            + model.actions.distance(from % actions, to % actions);
        Segment { rest, mass, from, to, length: mass * distance }
    };
    (0..count).map(one).collect()
}

impl SlopeSearch<'_> {
    fn slope(
        &mut self,
        observer: &dyn Observer,
        change: impl Fn(&Evaluation, &Evaluation) -> f64,
    ) -> Result<Slope> {
        let (mut lows, mut highs) = (self.step(|_| 0.0)?, self.step(|_| 1.0)?);
        let mut steepest = [0.0_f64; HALVINGS + 1];
        for halving in 1..=HALVINGS {
            observer.tick(0)?;
            let middles = self.step(|index| (lows[index].at + highs[index].at) / 2.0)?;
            steepest[halving] = steepest[halving - 1];
            for (index, middle) in middles.into_iter().enumerate() {
                let (below, above) = (change(&lows[index], &middle), change(&middle, &highs[index]));
                let length = self.moves[index].length * (middle.at - lows[index].at);
                if length > 0.0 {
                    steepest[halving] = steepest[halving].max(below.max(above) / length);
                }
                *(if below >= above { &mut highs[index] } else { &mut lows[index] }) = middle;
            }
        }
        let (earlier, steepest) = (steepest[HALVINGS - GROWTH_HALVINGS], steepest[HALVINGS]);
        Ok(Slope { steepest, unbounded: earlier > 0.0 && steepest > GROWTH_FACTOR * earlier })
    }

    /// Steps from one point of each move.
    fn step(&mut self, at: impl Fn(usize) -> f64) -> Result<Vec<Evaluation>> {
        let (states, actions) = (self.model.states.count(), self.model.actions.count());
        self.stepper.batch.resize(self.moves.len());
        for (case, Segment { rest, mass, from, to, .. }) in self.moves.iter().enumerate() {
            let mut law = vec![0.0; states * actions];
            for &(cell, weight) in
                rest.iter().chain(&[(*from, mass * (1.0 - at(case))), (*to, mass * at(case))])
            {
                law[cell] += weight;
            }
            let into_chances = |row: &mut [f64]| {
                let share: f64 = row.iter().sum();
                match share > 0.0 {
                    true => row.iter_mut().for_each(|weight| *weight /= share),
                    false => row[0] = 1.0,
                }
                share.min(1.0)
            };
            let shares: Vec<f64> = law.chunks_mut(actions).map(into_chances).collect();
            self.stepper.batch.set(case, &shares, &law);
        }
        self.stepper.run()?;
        let (step, shocks, found) = (&self.stepper.step, 0..self.model.shock.count(), &mut self.found);
        let outcome = |case: usize| {
            let payoffs: Vec<f64> = shocks.clone().map(|shock| step.payoff(shock)[case]).collect();
            for &payoff in &payoffs {
                found.payoffs = (found.payoffs.0.min(payoff), found.payoffs.1.max(payoff));
                found.payoff_uses_shock |= (payoff - payoffs[0]).abs() > ROUNDING * payoff.abs();
            }
            let next =
                shocks.clone().flat_map(|shock| (0..states).map(move |state| step.next(shock, state)[case]));
            Evaluation { at: at(case), payoffs, next: next.collect() }
        };
        Ok((0..self.moves.len()).map(outcome).collect())
    }
}
