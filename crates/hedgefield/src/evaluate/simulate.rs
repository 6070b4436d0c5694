//! A policy's value on the unrounded model: the mean of independent paths, each less the luck of its
//! shocks as the grid's values measure it. The luck has mean 0, so a poor grid adds noise but no bias.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::{Band, bands};
use super::total::{Estimate, FEWEST_STEPS};
use super::trial::{Constant, Notes, Paths, Trial};
use super::watch::Chance;
use super::yardstick::{Winner, best_constant};
use crate::error::{Error, Result, checked_law};
use crate::policy::Policy;
use crate::population::{Criterion, Law};
use crate::progress::{Observer, Quiet};

const MAX_PATHS: u64 = 10_000_000;
const MAX_STEPS: u64 = 1_000_000;
const MAX_AGENTS: u64 = 100_000_000_000;

/// The most shares that all paths together note. Past it, only the first paths keep notes.
const MAX_NOTES: usize = 40_000_000;

/// The fewest paths by default, and the steps that they always may take whatever the work.
const FEWEST_PATHS: usize = 8;
const ALWAYS_STEPS: usize = 200;

/// The stake is at most so many times the spread of the constant policies' values.
const SPREADS: f64 = 5.0;

/// A standard error below this share of the stake is too small for its skewness to matter.
const NEGLIGIBLE: f64 = 1e-4;

/// How to simulate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SimulateOptions {
    /// The number of paths: 1,000 by default, fewer where they are slow, and more where they are skewed.
    pub paths: Option<u64>,
    /// The seed of the random draws.
    pub seed: u64,
    /// How many steps the quantile paths cover. The value always covers the whole run.
    pub steps: Option<u64>,
    /// The number of individual agents. Left out, the population is infinite.
    pub agents: Option<u64>,
    /// The shock's law, in place of the reference law.
    pub law: Option<Law>,
    /// The value of the latest shock, in place of the model's. With neither, and no start, each path draws one.
    pub last: Option<Vec<f64>>,
    /// Whether each shock comes from the worst law in the ball that the policy was planned for.
    pub adversary: bool,
    /// The share in each state at the first step, in place of the model's start. With neither, each
    /// path starts from a random grid point.
    pub start: Option<Vec<f64>>,
    /// Under a finite horizon, how many steps are already taken. The value covers the rest.
    pub step: usize,
}

/// What happens to the real population. Values are in the model's own terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// For each state, its share at each of the first steps.
    pub states: Vec<Vec<Band>>,
    /// For each action, the share that takes it at each of the first steps.
    pub actions: Vec<Vec<Band>>,
    /// If the policy was learned from a log, the share of its decisions at populations that the log never reached.
    pub unreached: Option<f64>,
    /// For each of the model's events, the chance that it holds at any of the steps.
    #[serde(default)]
    pub events: Vec<Chance>,
    /// The best policy that never changes.
    pub constant: Yardstick,
}

/// The best constant policy, under the same conditions as the simulated one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Yardstick {
    /// Entry `state * actions + action` is that action's share in that state.
    pub policy: Vec<f64>,
    /// Its expected total.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// How much better the solved policy does on the same shocks. Below 0, it does worse.
    pub advantage: f64,
    /// The standard error of `advantage`.
    pub advantage_error: f64,
    /// Whether every constant policy was tried. If not, it was improved one state at a time.
    pub exhaustive: bool,
    /// The chance of each event under it.
    #[serde(default)]
    pub events: Vec<Chance>,
}

/// How hard a simulation works by default.
pub(super) struct Effort {
    pub paths: usize,
    /// How many times the paths may double while they are skewed.
    pub doublings: usize,
    /// An endless run ends when this share of its weight is left.
    pub tail: f64,
    /// The (policy, shock value) cases to aim for, and the most to accept.
    pub cases: (f64, f64),
    pub keeps_notes: bool,
}

/// Follows a policy on the unrounded model, deciding at each step by looking one step ahead.
pub fn simulate(policy: &Policy, options: &SimulateOptions, observer: &dyn Observer) -> Result<Simulation> {
    let effort =
        Effort { paths: 1000, doublings: 4, tail: 1e-6, cases: (4e7, f64::INFINITY), keeps_notes: true };
    measure(policy, options, &effort, observer).map(|(simulation, _)| simulation)
}

/// [`simulate`], aiming for so many (policy, shock value) cases.
pub(crate) fn simulate_within(
    policy: &Policy,
    options: &SimulateOptions,
    cases: f64,
    observer: &dyn Observer,
) -> Result<Simulation> {
    let effort =
        Effort { paths: 1000, doublings: 2, tail: 1e-3, cases: (cases, 10.0 * cases), keeps_notes: true };
    measure(policy, options, &effort, observer).map(|(simulation, _)| simulation)
}

/// A constant policy on the paths of a simulation from the start: its value and standard error, and its events.
pub(crate) fn constant_beside(
    policy: &Policy,
    laws: &Constant,
    adversary: bool,
    simulation: &Simulation,
    observer: &dyn Observer,
) -> Result<((f64, f64), Vec<Chance>)> {
    let model = policy.model();
    let trial = Trial::plain(policy, (!adversary).then_some(&model.shock.law), simulation.steps);
    let paths = trial.run(
        &[Some(laws)],
        0..simulation.paths,
        Notes { events: true, ..Notes::default() },
        observer,
    )?;
    let estimate = Estimate::of(&paths.totals);
    Ok(((model.sense.apply(estimate.value), estimate.error), Chance::of_each(&paths.met)))
}

/// The totals of some paths from the start under one law. Any policy meets the same shocks on them.
pub(crate) fn totals_under(policy: &Policy, law: &Law, observer: &dyn Observer) -> Result<Vec<f64>> {
    let effort = Effort { paths: 512, doublings: 0, tail: 1e-3, cases: (8e6, 2e8), keeps_notes: false };
    let mut trial = Trial::plain(policy, Some(law), 0);
    let paths = set_length(&mut trial, &SimulateOptions::default(), &effort, 0, observer)?;
    let totals = trial.run(&[None], 0..paths, Notes::default(), observer)?.totals;
    Ok(totals.iter().map(|total| policy.model().sense.apply(total.value)).collect())
}

/// The simulation, and its stake: the expected total of the payoffs' sizes, or less where the choice of
/// policy moves only a small part of that, as when the payoff holds a large constant.
pub(super) fn measure(
    policy: &Policy,
    options: &SimulateOptions,
    effort: &Effort,
    observer: &dyn Observer,
) -> Result<(Simulation, f64)> {
    let model = policy.model();
    let (states, columns) = (model.states.count(), model.states.count() + model.actions.count());
    options.validate()?;
    policy.check_step(options.step)?;
    let law = options.law.as_ref().map(|law| law.checked("law", model.shock.count())).transpose()?;
    let start = options.start.as_ref().map(|start| checked_law("start", start, states)).transpose()?;
    let mut trial = Trial {
        policy,
        start: start.as_deref().or(model.start.as_deref()),
        law: (!options.adversary).then(|| law.as_ref().unwrap_or(&model.shock.law)),
        last: model.shock.latest(options.last.as_deref())?,
        agents: options.agents,
        seed: options.seed,
        first: model.criterion.horizon().map_or(0, |_| options.step),
        steps: 0,
    };
    if trial.draws_last() && trial.start.is_some() {
        return Err(model.shock.needs_last("last"));
    }
    let shown = if effort.keeps_notes { options.shown_steps(model.criterion) } else { 0 };
    let mut paths = set_length(&mut trial, options, effort, shown, observer)?;

    observer.begin("simulating", Some((paths * trial.steps) as u64));
    let notes = Notes {
        paths: (MAX_NOTES / (shown * columns).max(1)).max(1),
        steps: shown,
        events: effort.keeps_notes,
    };
    let mut own = trial.run(&[None], 0..paths, notes, observer)?;
    observer.begin("seeking the best constant policy", None);
    let Winner { laws, exhaustive, spread } = best_constant(trial, paths, effort.cases.0 / 2.0, observer)?;
    // A spread that is only rounding says nothing of the scale.
    let stake = |size: f64| if spread > 1e-12 * size { size.min(SPREADS * spread) } else { size };
    let is_skewed =
        |estimate: &Estimate| estimate.skewed && estimate.error > NEGLIGIBLE * stake(estimate.size);
    for _ in 0..options.paths.map_or(effort.doublings, |_| 0) {
        if !is_skewed(&Estimate::of(&own.totals)) {
            break;
        }
        observer
            .begin("adding paths, as a few rare ones carry the value", Some((paths * trial.steps) as u64));
        let more = trial.run(&[None], paths..2 * paths, notes, observer)?;
        own.unreached += more.unreached;
        own.totals.extend(more.totals);
        own.recorders.extend(more.recorders);
        own.met.extend(more.met);
        paths *= 2;
    }
    observer.begin("following the best constant policy", Some((paths * trial.steps) as u64));
    let Paths { totals: rival, met, .. } =
        trial.run(&[Some(&laws)], 0..paths, Notes { paths: 0, ..notes }, observer)?;

    let leads: Vec<_> = own.totals.iter().zip(&rival).map(|(own, rival)| own.less(rival)).collect();
    let [estimate, rival, lead] = [&own.totals, &rival, &leads].map(|totals| Estimate::of(totals));
    let constant = Yardstick {
        policy: policy.problem.policies.constant(&laws),
        value: model.sense.apply(rival.value),
        standard_error: rival.error,
        advantage: lead.value,
        advantage_error: lead.error,
        exhaustive,
        events: Chance::of_each(&met),
    };
    let events = Chance::of_each(&own.met);
    let mut bands = bands(&own.recorders, columns);
    let (value, actions) = (model.sense.apply(estimate.value), bands.split_off(states));
    let (standard_error, skewed, steps) = (estimate.error, is_skewed(&estimate), trial.steps);
    let unreached = policy.is_from_log().then(|| own.unreached as f64 / (paths * steps) as f64);
    let simulation = Simulation {
        value,
        standard_error,
        skewed,
        paths,
        steps,
        states: bands,
        actions,
        unreached,
        events,
        constant,
    };
    Ok((simulation, stake(estimate.size)))
}

/// Sets the trial's steps, and returns its number of paths.
fn set_length(
    trial: &mut Trial,
    options: &SimulateOptions,
    effort: &Effort,
    shown: usize,
    observer: &dyn Observer,
) -> Result<usize> {
    let (criterion, certain) = (trial.policy.model().criterion, trial.is_certain());
    if options.paths == Some(1) && !certain {
        return Err(Error::invalid("paths", "one random path has no standard error", "use 2 or more"));
    }
    // What a decision costs depends on which states are occupied, so a short path finds out.
    let needed = criterion.steps_until(if certain { 1e-12 } else { effort.tail }) - trial.first;
    trial.steps = needed.min(FEWEST_STEPS);
    let cost = trial.step_cost(trial.run(&[None], 0..1, Notes::default(), &Quiet(observer))?.widest);
    let fewest = if certain { 1 } else { FEWEST_PATHS };
    trial.steps = match criterion {
        Criterion::Horizon { steps, .. } => steps - trial.first,
        _ => {
            let affordable = (effort.cases.0 / cost) as usize / fewest;
            let affordable = affordable.clamp(ALWAYS_STEPS, MAX_STEPS as usize / 8);
            needed.min(affordable).max(FEWEST_STEPS).max(shown)
        }
    };
    let cost = cost * trial.steps as f64;
    if cost * fewest as f64 > effort.cases.1 {
        let problem = "the paths are too slow for a quick check";
        return Err(Error::invalid("paths", problem, "save the policy and simulate it"));
    }
    let usual = ((effort.cases.0 / cost) as usize).clamp(fewest, effort.paths);
    Ok(if certain { 1 } else { options.paths.map_or(usual, |paths| paths as usize) })
}

impl SimulateOptions {
    /// Refuses counts out of range, and two laws for the shock.
    pub fn validate(&self) -> Result<()> {
        let counts = [
            ("paths", self.paths, MAX_PATHS),
            ("steps", self.steps, MAX_STEPS),
            ("agents", self.agents, MAX_AGENTS),
        ];
        for (key, count, most) in counts {
            if let Some(count) = count.filter(|count| !(1..=most).contains(count)) {
                return Err(Error::invalid(
                    key,
                    format!("{count} is out of range"),
                    format!("use 1 to {most}"),
                ));
            }
        }
        if self.adversary && self.law.is_some() {
            return Err(Error::invalid("law", "the adversary picks its own law", "give one or the other"));
        }
        Ok(())
    }

    fn shown_steps(&self, criterion: Criterion) -> usize {
        let asked = self.steps.map(|steps| steps as usize);
        match criterion {
            Criterion::Horizon { steps, .. } => asked.unwrap_or(1000).min(steps - self.step),
            _ => asked.unwrap_or(criterion.steps_until(0.01).clamp(20, ALWAYS_STEPS)),
        }
    }
}
