//! An adversary for any controller, with no grid: policy iteration by regression Monte Carlo.
//!
//! Each round follows the controller against the last round's adversary, which now and then explores. Going back
//! through the steps, it then fits each step's values to the targets
//!
//! ```text
//! y(t) = min over laws p in the ball of E_p[reward + discount V(t + 1)] + discount c (y(t + 1) - V(t + 1))
//! ```
//!
//! where c, the ratio of the drawn shock's worst chance to its actual one, is cut off at 1 as in Retrace. The
//! adversary only ever picks laws in the ball, so a poor fit makes a controller look better, never worse.

use super::Effort;
use super::paths::{Keep, Shocks, Simulator, Transition};
use super::regression::Regression;
use super::summary::Summary;
use super::total::Estimate;
use crate::ambiguity::{Balls, Scratch};
use crate::control::{Controller, ValueFunction};
use crate::error::Result;
use crate::population::{Law, Model};
use crate::runtime::progress::Observer;

/// The first rounds find the bad direction and the region that it leads to. They cover every step, with this share
/// of the work each.
const SURVEYS: usize = 2;
const SURVEY_SHARE: f64 = 0.1;

/// The later rounds fit that region closely, over the steps that hold all but this share of the adversary's gain.
const REFINEMENTS: usize = 2;
const REFINEMENT_SHARE: f64 = 0.3;
const IDLE: f64 = 2e-3;

/// Fitting one step of one path costs about so many (policy, shock value) cases.
const FIT_COST: f64 = 30.0;

/// The chance of a shock drawn evenly, so that the fit covers every value that the adversary might pick.
const EXPLORATION: f64 = 0.1;

/// Paths for training are numbered from here, so that values are then measured on fresh ones.
const FIRST_PATH: usize = 1 << 29;

/// The fewest and the most paths in a round.
const FEWEST_PATHS: usize = 32;
const MAX_PATHS: usize = 16_384;

/// The fewest where those would take more than the work of a whole simulation.
const FEWEST_SLOW_PATHS: usize = 8;

/// The most steps that are fitted, and the share of an endless run's weight that they may leave out.
const MAX_STEPS: usize = 2000;
const TAIL: f64 = 1e-3;

/// The most numbers that a round stores.
const MAX_NUMBERS: f64 = 3e7;

/// The strongest adversary that was found.
pub(crate) struct Adversary {
    /// `None` where the simulator's own values do better.
    values: Option<StepValues>,
    /// A law to keep to throughout, where that does better still.
    law: Option<Law>,
    /// The step from which it has next to nothing left to gain.
    pub until: usize,
}

impl Adversary {
    /// The one that a simulator already has.
    pub const GIVEN: Self = Self { values: None, law: None, until: usize::MAX };

    /// Trains one against a controller whose step costs so much, within about so many `cases`.
    pub fn train(
        given: &Simulator,
        controller: &dyn Controller,
        step_cost: f64,
        cases: f64,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let Some(balls) = given.contested() else { return Ok(Self::GIVEN) };
        let model = given.model;
        let steps = given.steps.min(model.criterion.steps_until(TAIL).max(super::total::FEWEST_STEPS));
        let training = Simulator { agents: None, steps: steps.min(MAX_STEPS), ..*given };
        let numbers = (Summary::new(model).len() + 1) * (1 + model.shock.count()) + 3;
        let paths = |round: usize, share: f64, steps: usize| {
            let affordable =
                (share * cases / (step_cost + FIT_COST)).min(MAX_NUMBERS / numbers as f64) as usize / steps;
            let first = FIRST_PATH + round * MAX_PATHS;
            let fewest =
                ((Effort::FULL.cases / step_cost) as usize / steps).clamp(FEWEST_SLOW_PATHS, FEWEST_PATHS);
            first..first + affordable.clamp(fewest, MAX_PATHS)
        };

        let (mut best, mut law) = (Self::GIVEN, None);
        for round in 0..SURVEYS + REFINEMENTS {
            let (share, steps) = if round < SURVEYS {
                (SURVEY_SHARE, training.steps)
            } else {
                (REFINEMENT_SHARE, best.until - given.first)
            };
            let exploring =
                Simulator { shocks: Shocks::Worst(balls, EXPLORATION), steps, ..best.joins(&training) };
            let keep = Keep { transitions: true, ..Keep::default() };
            let blocks = exploring.run(controller, paths(round, share, steps), keep, observer)?.transitions;
            let values = best.values.get_or_insert_with(|| StepValues::new(&training));
            let (steady, gains) = values.fit(model, balls, &blocks, observer)?;
            if round < SURVEYS {
                let (total, mut left) = (gains.iter().sum::<f64>(), 0.0);
                let idle = gains.iter().rev().take_while(|&gain| {
                    left += gain;
                    left <= IDLE * total
                });
                // A shock's worth shows in the values of the step after it.
                best.until = given.first + (steps + 1 - idle.count()).min(steps);
            }
            law = Some(steady);
        }
        best.law = law;
        // Where one law is always the worst, keeping to it beats a fit's slips.
        let value = |simulator: Simulator| {
            let numbers = paths(SURVEYS + REFINEMENTS, SURVEY_SHARE, training.steps);
            Ok(Estimate::of(&simulator.run(controller, numbers, Keep::default(), observer)?.totals).value)
        };
        let steady = value(best.joins(&training))?;
        let fitted = value(Simulator { shocks: training.shocks, ..best.joins(&training) })?;
        if training.values.is_some() && value(training)? <= steady.min(fitted) {
            return Ok(Self::GIVEN);
        }
        Ok(Self { law: best.law.filter(|_| steady <= fitted), ..best })
    }

    /// A simulator in which this adversary picks the laws.
    pub fn joins<'a>(&'a self, given: &Simulator<'a>) -> Simulator<'a> {
        Simulator {
            shocks: self.law.as_ref().map_or(given.shocks, Shocks::Law),
            values: self.values.as_ref().map_or(given.values, |values| Some(values)),
            trusts_values: given.trusts_values && self.values.is_none(),
            ..*given
        }
    }
}

/// A regression for each step. The values of each step have mean 0, as only their differences matter.
struct StepValues {
    /// From the step `first` on.
    fits: Vec<Option<Regression>>,
    first: usize,
    /// Later steps use this one's fit, where the paths ended before the model does.
    latest: usize,
    /// With a persistent shock, what the fit knows of the latest one: its value, and the mean of the next.
    memory: Vec<[f64; 2]>,
    summary: Summary,
}

impl ValueFunction for StepValues {
    fn values(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]) {
        self.predict(&self.summary.of(columns, values.len()), last, step, values);
    }
}

impl StepValues {
    /// The values of some summaries.
    fn predict(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]) {
        let Some(Some(fit)) = self.fits.get(step.min(self.latest) - self.first) else {
            return values.fill(0.0);
        };
        let memory =
            Vec::from_iter(self.memory.get(last).into_iter().flatten().map(|&own| vec![own; values.len()]));
        let inputs = columns.chunks_exact(values.len()).chain(memory.iter().map(Vec::as_slice));
        fit.predict(&Vec::from_iter(inputs), values);
    }

    fn new(&Simulator { model, first, steps, .. }: &Simulator) -> Self {
        // The last steps of a path that was cut short see too little of the future.
        let cut_short = model.criterion.horizon() != Some(first + steps);
        let latest = if cut_short { first + steps * 3 / 4 } else { usize::MAX };
        Self {
            fits: (0..steps).map(|_| None).collect(),
            first,
            latest,
            memory: memory(model),
            summary: Summary::new(model),
        }
    }

    /// Fits again the steps that some paths cover. Returns the law that is worst for all of them together, and what
    /// the adversary gains in each.
    fn fit(
        &mut self,
        model: &Model,
        balls: &Balls,
        blocks: &[Vec<Transition>],
        observer: &dyn Observer,
    ) -> Result<(Law, Vec<f64>)> {
        let (shocks, discount, steps) = (model.shock.count(), model.criterion.discount(), blocks[0].len());
        let (latest, mut gains) = (std::mem::replace(&mut self.latest, usize::MAX), vec![0.0; steps]);
        let paths = blocks.iter().map(|block| block[0].lasts.len()).sum();
        let (mut residuals, mut sums) = (vec![0.0; paths], vec![vec![0.0; shocks]; balls.rows()]);
        let (mut outcomes, mut law, mut scratch) = (vec![0.0; shocks], vec![0.0; shocks], Scratch::default());
        for taken in (0..steps).rev() {
            observer.tick(0)?;
            let transitions = || blocks.iter().map(|block| &block[taken]);
            let (mut targets, weight) = (Vec::with_capacity(paths), discount.powi(taken as i32));
            for Transition { next, rewards, lasts, drawn, .. } in transitions() {
                let mut all = vec![0.0; shocks * lasts.len()];
                for (shock, (values, next)) in all.chunks_mut(lasts.len()).zip(next).enumerate() {
                    self.predict(next, shock, self.first + taken + 1, values);
                }
                all.iter_mut().zip(rewards).for_each(|(own, reward)| *own = reward + *own * discount);
                for (case, (&last, &(shock, chance))) in lasts.iter().zip(drawn).enumerate() {
                    outcomes
                        .iter_mut()
                        .zip(all[case..].iter().step_by(lasts.len()))
                        .for_each(|(a, b)| *a = *b);
                    balls.at(last).worst(&outcomes, &mut law, &mut scratch);
                    let worst: f64 = law.iter().zip(&outcomes).map(|(chance, own)| chance * own).sum();
                    targets
                        .push(worst + discount * (law[shock] / chance).min(1.0) * residuals[targets.len()]);
                    let usual: f64 =
                        balls.at(last).law().iter().zip(&outcomes).map(|(chance, own)| chance * own).sum();
                    gains[taken] += weight * (usual - worst).max(0.0);
                    let sums = sums[last % balls.rows()].iter_mut();
                    sums.zip(&outcomes).for_each(|(sum, own)| *sum += weight * (own - worst));
                }
            }
            let centre = targets.iter().sum::<f64>() / paths as f64;
            targets.iter_mut().for_each(|target| *target -= centre);
            let input = |place: usize| {
                transitions()
                    .flat_map(|own| &own.now[place * own.lasts.len()..][..own.lasts.len()])
                    .copied()
                    .collect()
            };
            let mut inputs: Vec<Vec<f64>> = (0..self.summary.len()).map(input).collect();
            let remembered = |part| {
                transitions().flat_map(|own| &own.lasts).map(|&last| self.memory[last][part]).collect()
            };
            inputs.extend((0..2).filter(|_| !self.memory.is_empty()).map(remembered));
            let inputs = Vec::from_iter(inputs.iter().map(Vec::as_slice));
            let fit = Regression::fit(&inputs, &targets);
            fit.predict(&inputs, &mut residuals);
            residuals.iter_mut().zip(targets).for_each(|(residual, target)| *residual = target - *residual);
            self.fits[taken] = Some(fit);
        }
        self.latest = latest;
        let row = |(last, sums): (usize, &Vec<f64>)| {
            balls.at(last).worst(sums, &mut law, &mut scratch);
            law.clone()
        };
        Ok((Law(sums.iter().enumerate().map(row).collect()), gains))
    }
}

fn memory(Model { shock, .. }: &Model) -> Vec<[f64; 2]> {
    let size = |place: usize| shock.values[place].iter().sum::<f64>();
    let next =
        |last| shock.law.after(last).iter().enumerate().map(|(place, chance)| chance * size(place)).sum();
    (0..shock.count()).filter(|_| shock.law.rows() > 1).map(|last| [size(last), next(last)]).collect()
}
