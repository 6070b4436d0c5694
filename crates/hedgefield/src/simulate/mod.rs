//! A controller's value on the real, unrounded population: the mean of independent paths.
//!
//! Where there is a value function, what it makes of each shock is a control variate. That has mean 0 whatever
//! the function, so a poor one adds noise but no bias.

mod adversary;
mod agents;
mod bands;
mod baseline;
mod binomial;
mod block;
mod compare;
mod events;
mod filter;
mod history;
mod judge;
mod levels;
mod options;
mod paths;
mod regression;
pub(crate) mod risks;
mod rounding;
mod scale;
mod strata;
mod summary;
#[cfg(test)]
mod tests;
mod total;
mod tree;
mod trial;

use rand::{Rng, RngExt};

use adversary::Adversary;
pub use bands::Band;
use bands::Recorder;
use baseline::{Candidate, Search};
pub(crate) use compare::compare_within;
pub use compare::{Comparison, Performance, Score, compare};
pub use events::Chance;
pub use filter::{Inference, Surprise, infer};
pub use history::History;
pub(crate) use judge::Judgement;
pub(crate) use levels::Levels;
pub(crate) use options::Effort;
pub use options::SimulateOptions;
use paths::Paths;
pub(crate) use paths::{Keep, RandomStart, Simulator, write_returns};
pub use risks::risk_chances;
pub(crate) use scale::Scale;
pub use strata::Stratum;
use total::Estimate;
pub use total::Measured;
pub use trial::{try_paths, try_rules};

use crate::ambiguity::Balls;
use crate::control::{Checked, Constants, Controller, Named};
use crate::error::Result;
use crate::options::AmbiguityOptions;
use crate::population::Model;
use crate::runtime::progress::{Observer, Quiet};
use crate::runtime::sampling::invert;

/// A gap between two values matters once it passes this share of their [`Scale`].
pub(crate) const TOLERANCE: f64 = 0.03;

/// A standard error below this share of the scale is too small for its skewness to matter.
const NEGLIGIBLE: f64 = 1e-4;

/// What happens to the real population. Values are in the model's own terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    /// The policy's expected total, or its mean per step under the average criterion.
    pub value: f64,
    /// Its standard error, which includes the estimated error of ending an endless run.
    pub standard_error: f64,
    /// Whether a few rare paths carry the value, so that it may be off by many standard errors.
    pub skewed: bool,
    /// The number of paths: one if nothing is random.
    pub paths: usize,
    /// The number of steps that each took.
    pub steps: usize,
    /// For each state, summed over any groups, its share at each of the first steps.
    pub states: Vec<Vec<Band>>,
    /// For each action, the share that takes it at each of the first steps.
    pub actions: Vec<Vec<Band>>,
    /// For each [lever entry](crate::population::Structure::lever_entries), its value at each of those steps.
    pub levers: Vec<Vec<Band>>,
    /// For each stock, its value as each of those steps begins.
    pub stocks: Vec<Vec<Band>>,
    /// With groups, the mean share at each of those steps of each state in each group, in the order of the model's states.
    pub state_means: Vec<Vec<f64>>,
    /// Likewise for those who take each action: entry `action * cells + cell` is for one combination of groups.
    pub action_means: Vec<Vec<f64>>,
    /// The total of each of the model's outcomes, per head. Under a horizon it is not discounted. An endless run
    /// treats it as the payoff: a discounted total, or a mean per step.
    pub outcomes: Vec<Measured>,
    /// How each of those totals varies across the paths.
    pub outcome_bands: Vec<Band>,
    /// If the policy was learned from a log, the share of its decisions at populations that the log never reached.
    pub unreached: Option<f64>,
    /// For each of the model's events, the chance that it holds at any of the steps.
    pub events: Vec<Chance>,
    /// The best policy that never changes.
    pub constant: Baseline,
}

/// The best constant policy, under the same conditions as the simulated one. Any adversary is its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline {
    /// Entry `state * actions + action` is that action's share in that state, and the levers follow.
    /// Wherever this would break a limit, it is scaled back until it does not.
    pub policy: Vec<f64>,
    /// Its expected total.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// How much better the solved policy does on the same random numbers. Below 0, it does worse.
    pub advantage: f64,
    /// The standard error of `advantage`.
    pub advantage_error: f64,
    /// Whether every constant policy on the planner's levels was tried.
    pub exhaustive: bool,
    /// Whether its shares lie between the planner's levels. Such a policy is given only if it clearly wins.
    pub between_levels: bool,
    /// The chance of each event under it.
    pub events: Vec<Chance>,
    /// The total of each outcome under it, as in [`Simulation::outcomes`].
    pub outcomes: Vec<Measured>,
    /// Whether even this one broke a limit, or took a stock below 0, on some path, or broke a risk. It is then no rival: its
    /// `value` is that of paths that the model forbids, and `advantage` is 0.
    pub is_infeasible: bool,
}

/// Follows one of a model's rules, or any other controller, and the best constant policy beside it. It needs no grid.
pub fn simulate_named(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    named: &Named,
    options: &SimulateOptions,
    observer: &dyn Observer,
) -> Result<Simulation> {
    let model = &model.checked()?;
    let options = &options.checked(model)?;
    let balls = Balls::new(&model.shock, ambiguity, model.criterion.discount())?;
    let controller = Checked::new(&named.key, &*named.controller, model)?;
    let simulator = options.simulator(model, &balls, None)?;
    let (simulation, _) =
        simulator.measure(&controller, true, &Levels::of(model), options, Effort::FULL, observer)?;
    Ok(Simulation { unreached: None, ..simulation })
}

impl Simulator<'_> {
    /// Follows a controller, and the best constant policy beside it. `options` gave this simulator.
    /// With `trains`, its values are not trusted to give the worst law, and an adversary is trained.
    pub fn measure(
        mut self,
        controller: &dyn Controller,
        trains: bool,
        levels: &Levels,
        options: &SimulateOptions,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<(Simulation, Scale)> {
        let model = self.model;
        let shown = if effort.detailed { options.shown_steps(model.criterion) } else { 0 };
        let cost = self.cost_of(controller, observer)?;
        let paths = self.set_length(options.paths, effort, cost, shown)?;
        let scale = Scale::new(model, &levels.laws, options.start.as_deref());

        let events = Keep {
            events: effort.detailed || model.structure().risks.is_some(),
            outcomes: true,
            ..Keep::default()
        };
        let keep = Keep {
            paths: Recorder::most_paths(model, shown)?,
            steps: shown,
            asks: effort.detailed,
            ..events
        };
        let choices = levels.choices(model);
        let adversary = match trains {
            true => Adversary::train(&self, controller, cost, effort.cases, &Quiet(observer))?,
            false => Adversary::GIVEN,
        };
        let runs = [(&adversary.joins(&self), controller)];
        let own =
            until_unskewed(&runs, paths, effort.doublings_for(options), keep, &scale, observer)?.remove(0);
        let (estimate, paths) = (Estimate::of(&own.totals), own.totals.len());

        observer.begin("seeking the best constant policy", None);
        let search =
            Search::new(self, &choices, paths, effort.cases / 2.0, observer).without_idle_agents(levels)?;
        let beside = |Candidate { policy, adversary }: &Candidate, between_levels: bool| {
            let rival = adversary.joins(&Self { trusts_values: false, repairs: true, ..self }).run(
                &Constants::one(policy),
                0..paths,
                events,
                observer,
            )?;
            let (total, lead) =
                (Estimate::of(&rival.totals), Estimate::of_difference(&own.totals, &rival.totals));
            let events = Chance::of_each(&rival.met);
            let is_infeasible = total.lost > 0 || events::breaks_a_risk(model, &events);
            let (advantage, advantage_error) =
                if !is_infeasible { (lead.value, lead.error) } else { (0.0, 0.0) };
            Ok(Baseline {
                policy: policy.clone(),
                value: model.sense.apply(total.value),
                standard_error: total.error,
                advantage,
                advantage_error,
                exhaustive: search.is_exhaustive() && !between_levels,
                between_levels,
                events,
                outcomes: Measured::of_each(&rival.outcomes),
                is_infeasible,
            })
        };
        let best = search.best()?;
        let mut constant = beside(&best, false)?;
        // Shares between the levels nearly always gain a little, which is no fault of the plan's.
        let clear = TOLERANCE * scale.of(model.sense.apply(estimate.value), self.first)
            + Scale::rounding(estimate.value);
        if let Some(finer) = search.between_levels(&best, constant.advantage.max(0.0) + clear)? {
            let finer = beside(&finer, true)?;
            if finer.advantage < constant.advantage.min(0.0) - clear {
                constant = finer;
            }
        }

        let [states, actions, levers, stocks] = bands::bands(model, &own.recorders);
        let [state_means, action_means] = bands::group_means(model, &own.recorders, &own.sums);
        let simulation = Simulation {
            value: model.sense.apply(estimate.value),
            standard_error: estimate.error,
            skewed: self.is_skewed(&estimate, &scale),
            paths,
            steps: self.steps,
            states,
            actions,
            levers,
            stocks,
            state_means,
            action_means,
            outcomes: Measured::of_each(&own.outcomes),
            outcome_bands: own
                .outcomes
                .iter()
                .map(|all| Band::of(all.iter().map(|own| own.value).collect()))
                .collect(),
            unreached: Some(own.extrapolated as f64 / (paths * self.steps) as f64),
            events: Chance::of_each(&own.met),
            constant,
        };
        Ok((simulation, scale))
    }

    /// A constant policy on the paths of a simulation: its value, the chances of events, and its outcomes.
    pub fn constant_beside(
        self,
        policy: Vec<f64>,
        levels: &Levels,
        simulation: &Simulation,
        observer: &dyn Observer,
    ) -> Result<(Measured, Vec<Chance>, Vec<Measured>)> {
        let simulator = Self { steps: simulation.steps, trusts_values: false, repairs: true, ..self };
        let choices = levels.choices(self.model);
        let search = Search::new(simulator, &choices, simulation.paths, Effort::QUICK.cases, observer);
        let Candidate { policy, adversary } = search.challenged(policy)?;
        let keep = Keep { events: true, outcomes: true, ..Keep::default() };
        let paths =
            adversary.joins(&simulator).run(&Constants::one(&policy), 0..simulation.paths, keep, observer)?;
        let estimate = Estimate::of(&paths.totals);
        let value =
            Measured { value: self.model.sense.apply(estimate.value), standard_error: estimate.error };
        Ok((value, Chance::of_each(&paths.met), Measured::of_each(&paths.outcomes)))
    }
}

impl Simulator<'_> {
    fn is_skewed(&self, estimate: &Estimate, scale: &Scale) -> bool {
        estimate.skewed
            && estimate.error > NEGLIGIBLE * scale.of(self.model.sense.apply(estimate.value), self.first)
    }
}

/// Follows each controller in its simulator on the same numbered paths. While a few rare paths carry any of the
/// values, the number of paths doubles, up to so many times.
fn until_unskewed(
    runs: &[(&Simulator, &dyn Controller)],
    paths: usize,
    doublings: usize,
    keep: Keep,
    scale: &Scale,
    observer: &dyn Observer,
) -> Result<Vec<Paths>> {
    let mut all = Vec::from_iter(runs.iter().map(|_| Paths::default()));
    for doubling in 0..=doublings {
        let numbers = all[0].totals.len()..paths << doubling;
        let stage =
            if doubling == 0 { "simulating" } else { "adding paths, as a few rare ones carry the value" };
        observer.begin(stage, Some((runs.len() * numbers.len() * runs[0].0.steps) as u64));
        let mut skewed = false;
        for ((simulator, controller), own) in runs.iter().zip(&mut all) {
            own.extend(simulator.run(*controller, numbers.clone(), keep, observer)?);
            skewed |= simulator.is_skewed(&Estimate::of(&own.totals), scale);
        }
        if !skewed {
            break;
        }
    }
    Ok(all)
}

/// A gap is put down to chance up to so many standard errors.
pub(crate) const STANDARD_ERRORS: f64 = 3.0;

/// Draws an index with these chances.
pub(crate) fn draw(chances: impl IntoIterator<Item = f64>, rng: &mut impl Rng) -> usize {
    invert(chances, rng.random()).0
}

/// The mean of independent samples, and its standard error: 0 for a single one.
pub(crate) fn mean_and_error(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let spread = samples.iter().fold(0.0_f64, |length, sample| length.hypot(sample - mean));
    (mean, spread / (count * (count - 1.0).max(1.0)).sqrt())
}
