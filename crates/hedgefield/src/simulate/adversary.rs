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

use super::paths::{Keep, Shocks, Simulator, Transition, write_outcomes};
use super::regression::Regression;
use super::total::Estimate;
use crate::ambiguity::{Balls, Scratch};
use crate::control::{Controller, ValueFunction};
use crate::error::Result;
use crate::population::{Law, Model};
use crate::runtime::progress::Observer;

/// The first round finds the bad direction, the second the region that it leads to, and the third fits that.
const ROUNDS: usize = 3;

/// The chance of a shock drawn evenly, so that the fit covers every value that the adversary might pick.
const EXPLORATION: f64 = 0.1;

/// Paths for training are numbered from here, so that values are then measured on fresh ones.
const FIRST_PATH: usize = 1 << 29;

/// The fewest and the most paths in a round.
const PATHS: [usize; 2] = [32, 8192];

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
}

impl Adversary {
    /// The one that a simulator already has.
    pub const GIVEN: Self = Self { values: None, law: None };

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
        let numbers = model.states.count() * (1 + model.actions.count() + model.shock.count()) + 6;
        let affordable = (cases / step_cost / (ROUNDS + 1) as f64).min(MAX_NUMBERS / numbers as f64);
        let paths = (affordable as usize / training.steps).clamp(PATHS[0], PATHS[1]);
        let numbered = |round: usize, count| FIRST_PATH + round * paths..FIRST_PATH + round * paths + count;

        let mut best = Self::GIVEN;
        for round in 0..ROUNDS {
            let exploring = Simulator { shocks: Shocks::Worst(balls, EXPLORATION), ..best.joins(&training) };
            let keep = Keep { transitions: true, ..Keep::default() };
            let blocks = exploring.run(controller, numbered(round, paths), keep, observer)?.transitions;
            let (values, law) = StepValues::fit(&training, balls, &blocks, observer)?;
            best = Self { values: Some(values), law: Some(law).filter(|_| round + 1 == ROUNDS) };
        }
        // Where one law is always the worst, keeping to it beats a fit's slips.
        let value = |simulator: Simulator| {
            let paths = simulator.run(controller, numbered(ROUNDS, paths / 2), Keep::default(), observer)?;
            Ok(Estimate::of(&paths.totals).value)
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
            ..*given
        }
    }
}

/// A regression for each step. The values of each step have mean 0, as only their differences matter.
struct StepValues {
    /// From the last step backwards.
    fits: Vec<Regression>,
    /// The number of the step after the last that was fitted.
    end: usize,
    /// Later steps use this one's fit, where the paths ended before the model does.
    latest: usize,
    /// With a persistent shock, what the fit knows of the latest one: its value, and the mean of the next.
    memory: Vec<[f64; 2]>,
}

impl ValueFunction for StepValues {
    fn values(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]) {
        let Some(back) = self.end.checked_sub(step.min(self.latest) + 1) else { return values.fill(0.0) };
        let memory =
            Vec::from_iter(self.memory.get(last).into_iter().flatten().map(|&own| vec![own; values.len()]));
        let inputs = columns.chunks_exact(values.len()).chain(memory.iter().map(Vec::as_slice));
        self.fits[back].predict(&Vec::from_iter(inputs), values);
    }
}

impl StepValues {
    /// The values of some paths' steps, and the law that is worst for all of those steps together.
    fn fit(
        simulator: &Simulator,
        balls: &Balls,
        blocks: &[Vec<Transition>],
        observer: &dyn Observer,
    ) -> Result<(Self, Law)> {
        let &Simulator { model, first, steps, .. } = simulator;
        let (shocks, discount) = (model.shock.count(), model.criterion.discount());
        let mut fitted =
            Self { fits: Vec::new(), end: first + steps, latest: usize::MAX, memory: memory(model) };
        let paths = blocks.iter().map(|block| block[0].lasts.len()).sum();
        let (mut residuals, mut sums) = (vec![0.0; paths], vec![vec![0.0; shocks]; balls.rows()]);
        let (mut outcomes, mut law, mut scratch) = (vec![0.0; shocks], vec![0.0; shocks], Scratch::default());
        for taken in (0..steps).rev() {
            observer.tick(0)?;
            let transitions = || blocks.iter().map(|block| &block[taken]);
            let (mut targets, weight) = (Vec::with_capacity(paths), discount.powi(taken as i32));
            for Transition { step, lasts, drawn, .. } in transitions() {
                let mut all = vec![0.0; shocks * lasts.len()];
                write_outcomes(model, step, Some(&fitted), first + taken, &mut all);
                for (case, (&last, &(shock, chance))) in lasts.iter().zip(drawn).enumerate() {
                    outcomes
                        .iter_mut()
                        .zip(all[case..].iter().step_by(lasts.len()))
                        .for_each(|(a, b)| *a = *b);
                    balls.at(last).worst(&outcomes, &mut law, &mut scratch);
                    let worst: f64 = law.iter().zip(&outcomes).map(|(chance, own)| chance * own).sum();
                    targets
                        .push(worst + discount * (law[shock] / chance).min(1.0) * residuals[targets.len()]);
                    let sums = sums[last % balls.rows()].iter_mut();
                    sums.zip(&outcomes).for_each(|(sum, own)| *sum += weight * (own - worst));
                }
            }
            let centre = targets.iter().sum::<f64>() / paths as f64;
            targets.iter_mut().for_each(|target| *target -= centre);
            let shares = |state| transitions().flat_map(|own| own.batch.share(state)).copied().collect();
            let mut inputs: Vec<Vec<f64>> = (0..model.states.count()).map(shares).collect();
            let remembered = |part| {
                transitions().flat_map(|own| &own.lasts).map(|&last| fitted.memory[last][part]).collect()
            };
            inputs.extend((0..2).filter(|_| !fitted.memory.is_empty()).map(remembered));
            let inputs = Vec::from_iter(inputs.iter().map(Vec::as_slice));
            let fit = Regression::fit(&inputs, &targets);
            fit.predict(&inputs, &mut residuals);
            residuals.iter_mut().zip(targets).for_each(|(residual, target)| *residual = target - *residual);
            fitted.fits.push(fit);
        }
        // The last steps of a path that was cut short see too little of the future.
        if model.criterion.horizon() != Some(fitted.end) {
            fitted.latest = first + steps * 3 / 4;
        }
        let row = |(last, sums): (usize, &Vec<f64>)| {
            balls.at(last).worst(sums, &mut law, &mut scratch);
            law.clone()
        };
        Ok((fitted, Law(sums.iter().enumerate().map(row).collect())))
    }
}

fn memory(Model { shock, .. }: &Model) -> Vec<[f64; 2]> {
    let size = |place: usize| shock.values[place].iter().sum::<f64>();
    let next =
        |last| shock.law.after(last).iter().enumerate().map(|(place, chance)| chance * size(place)).sum();
    (0..shock.count()).filter(|_| shock.law.rows() > 1).map(|last| [size(last), next(last)]).collect()
}
