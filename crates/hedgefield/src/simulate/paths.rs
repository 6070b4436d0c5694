//! Numbered paths of the real population under a controller. A path's draws depend on the seed and its number
//! alone, and its shocks have a stream of their own, so that all controllers meet the same random numbers.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::agents::Agents;
use super::bands::Recorder;
use super::draw;
use super::events::Watch;
use super::total::Total;
use crate::ambiguity::{Balls, Scratch};
use crate::control::{Context, Controller, ValueFunction};
use crate::error::Result;
use crate::population::{Batch, Law, Model, Step, Stepper};
use crate::runtime::progress::Observer;

/// How many paths a thread steps together: one block of a compiled model's registers.
const BLOCK: usize = 64;

/// Likewise, where calls are costly.
const COSTLY_BLOCK: usize = 2048;

/// The cost of a path's step apart from its policies, in (policy, shock value) cases.
const STEP_OVERHEAD: f64 = 4.0;

/// The cost of drawing the agents of one state, likewise.
const AGENT_OVERHEAD: f64 = 8.0;

/// Where each shock comes from.
#[derive(Clone, Copy)]
pub(crate) enum Shocks<'a> {
    Law(&'a Law),
    /// The law in the ball that is worst by the simulator's values or, with this chance, any shock value alike.
    Worst(&'a Balls, f64),
}

/// Where each path begins.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    At(&'a [f64]),
    Random(&'a dyn RandomStart),
}

/// A law of first populations.
pub(crate) trait RandomStart: Sync {
    /// A population to follow the shock `last`, with a control variate for it: a number of mean 0 that is
    /// close to how much better than usual that start is.
    fn draw(&self, last: usize, rng: &mut Xoshiro256PlusPlus) -> (Vec<f64>, f64);
}

/// The conditions of a simulation.
#[derive(Clone, Copy)]
pub(crate) struct Simulator<'a> {
    pub model: &'a Model,
    pub start: Start<'a>,
    pub shocks: Shocks<'a>,
    pub values: Option<&'a dyn ValueFunction>,
    /// Whether those values stand in for what follows an endless run. Another policy's would mislead.
    pub trusts_values: bool,
    /// The latest shock before the first step. Without one, each path draws it evenly.
    pub last: Option<usize>,
    pub agents: Option<u64>,
    pub seed: u64,
    /// How many steps of a horizon are already taken.
    pub first: usize,
    pub steps: usize,
}

/// What to keep of the paths besides their totals.
#[derive(Clone, Copy, Default)]
pub(crate) struct Keep {
    /// The paths below this number record their shares...
    pub paths: usize,
    /// ... for so many steps.
    pub steps: usize,
    /// Whether every path watches for the model's events, and for populations where the controller extrapolates.
    pub events: bool,
    pub transitions: bool,
}

/// One step of one block of paths.
pub(crate) struct Transition {
    pub batch: Batch,
    pub step: Step,
    pub lasts: Vec<usize>,
    /// For each path, the shock drawn and the chance that it had.
    pub drawn: Vec<(usize, f64)>,
}

/// Each list has the paths of the controller's first variant, then those of the next.
#[derive(Default)]
pub(crate) struct Paths {
    pub totals: Vec<Total>,
    pub recorders: Vec<Recorder>,
    /// For each path that watches, whether it met each event.
    pub met: Vec<Vec<bool>>,
    /// The number of decisions at which the controller extrapolated.
    pub extrapolated: usize,
    /// For each block of paths, its steps.
    pub transitions: Vec<Vec<Transition>>,
}

impl Paths {
    pub fn extend(&mut self, more: Self) {
        self.totals.extend(more.totals);
        self.recorders.extend(more.recorders);
        self.met.extend(more.met);
        self.extrapolated += more.extrapolated;
        self.transitions.extend(more.transitions);
    }
}

/// What one path carries from step to step.
struct Path<'a> {
    shocks: Xoshiro256PlusPlus,
    /// With their own random numbers.
    agents: Option<(Agents<'a>, Xoshiro256PlusPlus)>,
    total: Total,
    recorder: Option<Recorder>,
}

impl<'a> Simulator<'a> {
    /// The ball, if an adversary has more than one law to pick from.
    pub fn contested(&self) -> Option<&'a Balls> {
        match self.shocks {
            Shocks::Worst(balls, _) if !balls.is_fixed() => Some(balls),
            _ => None,
        }
    }

    /// Whether every path is the same.
    pub fn is_certain(&self) -> bool {
        let sure = |row: &[f64]| row.iter().filter(|&&chance| chance > 0.0).count() == 1;
        let one_shock = match self.shocks {
            Shocks::Law(law) => law.0.iter().all(|row| sure(row)),
            Shocks::Worst(balls, _) => balls.is_fixed() && balls.all().iter().all(|ball| sure(ball.law())),
        };
        let fixed_start = matches!(self.start, Start::At(_));
        (one_shock || self.model.shock.count() == 1) && self.agents.is_none() && fixed_start
    }

    /// The work in one step of one path whose controller tries so many policies.
    pub fn step_cost(&self, policies: usize) -> f64 {
        let agents = self.agents.map_or(0.0, |_| AGENT_OVERHEAD * self.model.states.count() as f64);
        (policies * self.model.shock.count()) as f64 + STEP_OVERHEAD + agents
    }

    /// Follows each variant of a controller along the paths with these numbers.
    pub fn run(
        &self,
        controller: &dyn Controller,
        numbers: Range<usize>,
        keep: Keep,
        observer: &dyn Observer,
    ) -> Result<Paths> {
        let count = controller.variants() * numbers.len();
        let most =
            if self.model.dynamics.is_costly() || controller.is_costly() { COSTLY_BLOCK } else { BLOCK };
        let size = most.min(count.div_ceil(rayon::current_num_threads())).max(1);
        let block = |first: usize| {
            let places = first..count.min(first + size);
            let (variants, numbers): (Vec<_>, Vec<_>) =
                places.map(|place| (place / numbers.len(), numbers.start + place % numbers.len())).unzip();
            self.run_block(controller, &variants, &numbers, keep, observer)
        };
        let blocks: Vec<_> = (0..count).into_par_iter().step_by(size).map(block).collect();
        // In order, so that the fault reported is the first block's.
        blocks.into_iter().try_fold(Paths::default(), |mut all, block| {
            all.extend(block?);
            Ok(all)
        })
    }

    /// A path, with its first population and latest shock.
    fn begin(&self, number: usize, keep: Keep) -> (Path<'a>, Vec<f64>, usize) {
        let key: u64 = Xoshiro256PlusPlus::seed_from_u64(self.seed).random();
        let mut shocks = Xoshiro256PlusPlus::seed_from_u64(key ^ number as u64);
        let mut draws = Xoshiro256PlusPlus::seed_from_u64(shocks.random());
        let last = self.last.unwrap_or_else(|| shocks.random_range(0..self.model.shock.count()));
        let (mut shares, control) = match self.start {
            Start::At(shares) => (shares.to_vec(), 0.0),
            Start::Random(start) => start.draw(last, &mut shocks),
        };
        let agents = self.agents.map(|size| (Agents::new(self.model, size, &mut shares, &mut draws), draws));
        let total = Total::new(self.model.criterion, self.steps, -control);
        let recorder = (number < keep.paths).then(|| Recorder::new(keep.steps));
        (Path { shocks, agents, total, recorder }, shares, last)
    }

    fn run_block(
        &self,
        controller: &dyn Controller,
        variants: &[usize],
        numbers: &[usize],
        keep: Keep,
        observer: &dyn Observer,
    ) -> Result<Paths> {
        let (model, count) = (self.model, numbers.len());
        let (states, shocks) = (model.states.count(), model.shock.count());
        let mut stepper = Stepper::new(model);
        stepper.batch.resize(count);
        let (mut paths, mut lasts) = (Vec::new(), Vec::new());
        for (case, &number) in numbers.iter().enumerate() {
            let (path, shares, last) = self.begin(number, keep);
            stepper.batch.set(case, &shares, &[]);
            paths.push(path);
            lasts.push(last);
        }
        let mut watch = keep.events.then(|| Watch::new(model, count)).flatten();
        let (mut kept, mut transitions) = (Paths::default(), Vec::new());
        let (mut all, mut drawn) = (vec![0.0; shocks * count], vec![(0, 0.0); count]);
        let (mut outcomes, mut law, mut scratch) = (vec![0.0; shocks], vec![0.0; shocks], Scratch::default());
        let (mut shares, mut next) = (vec![0.0; states], vec![0.0; states * count]);

        for taken in 0..self.steps {
            let step = self.first + taken;
            stepper.batch.set_step(step);
            controller.decide(&mut stepper.batch, Context { lasts: &lasts, variants })?;
            stepper.run()?;
            write_outcomes(model, &stepper.step, self.values, step, &mut all);
            for (case, (path, next)) in paths.iter_mut().zip(next.chunks_exact_mut(states)).enumerate() {
                outcomes.iter_mut().enumerate().for_each(|(shock, own)| *own = all[shock * count + case]);
                let law = match self.shocks {
                    Shocks::Law(law) => law.after(lasts[case]),
                    Shocks::Worst(balls, exploration) => {
                        balls.at(lasts[case]).worst(&outcomes, &mut law, &mut scratch);
                        law.iter_mut().for_each(|own| *own += exploration * (1.0 / shocks as f64 - *own));
                        &law
                    }
                };
                let shock = draw(law.iter().copied(), &mut path.shocks);
                drawn[case] = (shock, law[shock]);
                let mut reward = model.sense.apply(stepper.step.payoff(shock)[case]);
                match &mut path.agents {
                    None => stepper.step.write_next(case, shock, next),
                    Some((agents, draws)) => {
                        reward = agents.step(&mut stepper.batch, case, shock, next, draws)?.unwrap_or(reward)
                    }
                }
                // Without values there is no control variate, so that a path's total is its own.
                let (control, estimate) = self.values.map_or((0.0, 0.0), |_| {
                    let expected: f64 = law.iter().zip(&outcomes).map(|(chance, own)| chance * own).sum();
                    (outcomes[shock] - expected, if self.trusts_values { expected } else { 0.0 })
                });
                path.total.add(taken, reward, control, estimate);
                path.recorder.iter_mut().for_each(|recorder| recorder.note(taken, &stepper.batch, case));
                if keep.events {
                    stepper.batch.write_situation(case, &mut shares);
                    kept.extrapolated += usize::from(controller.extrapolates(&shares));
                }
            }
            if let Some(watch) = &mut watch {
                watch.look(&stepper.batch, drawn.iter().map(|drawn| drawn.0))?;
            }
            if keep.transitions {
                let (batch, step) = (stepper.batch.clone(), stepper.step.clone());
                transitions.push(Transition { batch, step, lasts: lasts.clone(), drawn: drawn.clone() });
            }
            for (case, next) in next.chunks_exact(states).enumerate() {
                stepper.batch.set(case, next, &[]);
                lasts[case] = drawn[case].0;
            }
            observer.tick(count as u64)?;
        }
        kept.totals = paths.iter().map(|path| path.total).collect();
        kept.recorders = paths.into_iter().filter_map(|path| path.recorder).collect();
        kept.met = watch.map_or_else(Vec::new, Watch::into_met);
        kept.transitions.extend(keep.transitions.then_some(transitions));
        Ok(kept)
    }
}

/// Each case's reward at step `number` plus the discounted value of where it leads: a column for each shock value.
pub(super) fn write_outcomes(
    model: &Model,
    step: &Step,
    values: Option<&dyn ValueFunction>,
    number: usize,
    outcomes: &mut [f64],
) {
    let discount = model.criterion.discount();
    for (shock, outcomes) in outcomes.chunks_exact_mut(step.cases()).enumerate() {
        match values {
            Some(values) => values.values(step.next_columns(shock), shock, number + 1, outcomes),
            None => outcomes.fill(0.0),
        }
        for (outcome, &payoff) in outcomes.iter_mut().zip(step.payoff(shock)) {
            *outcome = model.sense.apply(payoff) + *outcome * discount;
        }
    }
}
