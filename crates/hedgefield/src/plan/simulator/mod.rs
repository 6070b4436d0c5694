//! Learning a robust policy from a noisy simulator alone, within a budget of calls.
//!
//! The learner fits the dynamics to the simulator's answers, plans on the fit, and asks again along the plan's own paths.
//! It stops when the budget is spent, or when new answers no longer change the plan. Fresh calls then measure its value.
//! The simulator takes the shock as an argument, so the adversary costs no calls at all.
//!
//! On a grid that the options fix, it runs the paper's Q-learning instead, which needs far more calls.

mod appraise;
mod calls;
mod design;
mod fit;
mod on_grid;
mod regression;
mod terms;
#[cfg(test)]
mod tests;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use appraise::Appraisal;
use calls::{Caller, Data};
use design::Design;
use fit::Fit;
pub use fit::{TERM_WIDTH, restore};
use on_grid::SparseQ;

use super::auto::is_open;
use super::grid::problem::Problem;
use super::grid::q_learning::check_for_real;
use super::network::NetworkPolicy;
use super::{Planned, Policy};
use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::options::{LearnOptions, Options, Planner};
use crate::population::{Batch, Drawn, Dynamics, Model, Step, Structure};
use crate::runtime::progress::{Observer, QValues, Quiet};
use crate::simulate::{Effort, Judgement, STANDARD_ERRORS, SimulateOptions};
use crate::tabular::learn::{Quality, Stop};

/// The default budget for a simulator. A model's own dynamics have no noise, and get one call for each row of the fit.
const CALLS: u64 = 100_000;
const FEWEST_CALLS: u64 = 200;

/// The most states. The fit's work grows with their square.
const MOST_STATES: usize = 200;

/// The share of the budget that is kept to measure the policy.
const FRESH: f64 = 0.15;

/// The rounds of asking, fitting and planning. The calls so far grow by one factor in each, from the first round's.
const ROUNDS: usize = 6;
const FIRST_CALLS: f64 = 1500.0;

/// The rows of all formulas together, and the range of each one's. Further calls repeat a question, and are averaged.
const FIT_NUMBERS: usize = 400_000;
const FIT_ROWS: [usize; 2] = [4_000, 18_000];

/// A round's plan only shows where to ask next, so it trains for so many iterations.
const ROUND_ITERATIONS: u64 = 300;

/// The run ends once so many rounds in a row have changed the plan's value by less than this share.
const QUIET_ROUNDS: usize = 2;
const QUIET: f64 = 0.003;

/// If the value on fresh calls differs from the fit's by this share, those calls also test the fit.
const DOUBT: f64 = 0.02;

/// A black box that steps a population, with noise.
pub trait Simulator: Sync {
    /// Writes the payoff and the next shares of each case under its own shock value, whose place is in `shocks`, as if
    /// that were the first. It writes any stocks too. `seed` is different in each call, and is for its random numbers.
    ///
    /// A case with NaN is left out, and so are all of them after an error, unless that is [`Error::Interrupted`].
    fn call(&self, batch: &Batch, shocks: &[usize], seed: u64, step: &mut Step) -> Result<()>;

    /// Why it has written NaN for some cases, if it knows.
    fn fault(&self) -> Option<String> {
        None
    }
}

/// A model's own dynamics are a simulator with no noise.
impl Simulator for Model {
    fn call(&self, batch: &Batch, shocks: &[usize], _seed: u64, step: &mut Step) -> Result<()> {
        self.dynamics.step_drawn(batch, Drawn { shocks, among: self.shock.count() }, step)
    }
}

/// The dynamics of a model that has only a [`Simulator`], with that model's structure. They refuse every step.
#[derive(Clone, Default)]
pub struct Unknown(pub Structure);

impl Dynamics for Unknown {
    fn step(&self, _: &Batch, _: &mut Step) -> Result<()> {
        let hint = "use `learn`; its policy can then be simulated on the dynamics that it fitted";
        Err(Error::invalid(
            "simulator",
            "this needs the model's equations, and it has only a simulator",
            hint,
        ))
    }

    fn structure(&self) -> &Structure {
        &self.0
    }
}

/// What was learned from a simulator. Values are worst cases, in the model's own terms.
#[derive(Clone)]
pub struct SimulatorLearning {
    /// What to do. It decides without the simulator, and its model has the fitted dynamics.
    pub policy: Policy,
    /// Its value on those dynamics.
    pub fitted_value: f64,
    /// Its value on fresh calls, and the standard error of that, unless too few were left or they failed.
    pub fresh_value: Option<(f64, f64)>,
    /// The calls made, each of one case.
    pub calls: u64,
    /// Those that failed.
    pub failed_calls: u64,
    /// What was wrong with the first of them.
    pub failure: Option<String>,
    /// Where the failures hide what the policy would meet. Its values are then not to be trusted.
    pub unanswered: Option<Unanswered>,
    /// The rounds of fitting and planning. Q-learning has none.
    pub rounds: Vec<Round>,
    /// The Q of the pairs that Q-learning visited. Otherwise it is empty.
    pub q: QValues,
    /// From [`learn_model`], how the policy does on the model's own dynamics.
    pub quality: Option<Quality>,
}

/// What a simulator never answered. Shock values are given by their places.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// Any call under these shock values.
    Shocks(Vec<usize>),
    /// A case on one of the policy's own paths.
    Path {
        /// Its step.
        step: usize,
        /// Its shock value.
        shock: usize,
    },
}

/// One round of asking, fitting and planning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round {
    /// The calls so far.
    pub calls: u64,
    /// The plan's value on the fit.
    pub value: f64,
    /// The share of that by which the new answers changed the last plan's value, or bettered it, beyond chance.
    /// It is infinite in the first round. In the last, it also covers what the fresh calls did to the final plan's value.
    pub change: f64,
}

/// Whether `learn` should take a model's own dynamics as a simulator: if `learn.calls` says so, or if Q-learning on a
/// grid is out of reach and nothing asks for it.
pub fn is_wanted(model: &Model, options: &Options) -> bool {
    let learn = options.learn.clone().unwrap_or_default();
    let is_free = LearnOptions { seed: 0, exact: None, ..learn.clone() } == LearnOptions::default();
    let is_beyond = || match Problem::new(model, options) {
        Ok(problem) => !problem.suits_learning(),
        Err(error) => {
            matches!(error, Error::Invalid { kind: crate::ErrorKind::GridTooLarge, .. })
                || !model.structure().is_plain()
        }
    };
    learn.calls.is_some() || is_free && model.start.is_some() && is_open(model, options) && is_beyond()
}

/// [`learn`] with the model's own dynamics as the simulator. The policy is for the model itself, and is judged there.
pub fn learn_model(model: &Model, options: &Options, observer: &dyn Observer) -> Result<SimulatorLearning> {
    let mut own = options.clone();
    own.learn.get_or_insert_default().calls.get_or_insert(fit_rows(model) as u64);
    let mut found = learn(model, model, &own, observer)?;
    found.policy = found.policy.for_model(model)?;
    if model.start.is_some() {
        let mut quality = Quality { shortfall: f64::INFINITY, stopped_by: Stop::Updates, real: None };
        check_for_real(&found.policy, options, &mut quality, observer)?;
        found.quality = Some(quality);
    }
    Ok(found)
}

/// Learns from at most `options.learn.calls` cases of a simulator. The model's own dynamics are never called.
pub fn learn(
    model: &Model,
    simulator: &dyn Simulator,
    options: &Options,
    observer: &dyn Observer,
) -> Result<SimulatorLearning> {
    let (model, learn) = (&model.checked()?, options.learn.clone().unwrap_or_default());
    options.validate(model.shock.count())?;
    let (budget, is_on_grid) = (learn.calls.unwrap_or(CALLS), options.grid.resolution.is_some());
    check(model, &learn, budget, is_on_grid)?;
    let (failed, answered) = (vec![0; model.shock.count()], vec![false; model.shock.count()]);
    let mut caller = Caller {
        model,
        simulator,
        observer,
        seed: learn.seed,
        budget,
        made: 0,
        failed,
        answered,
        failure: None,
    };
    let (mut data, mut random) = (Data::new(model), Xoshiro256PlusPlus::seed_from_u64(learn.seed));
    let fresh = appraise::paths_within(model, (FRESH * budget as f64) as usize);
    let calls = budget as usize - fresh[0] * fresh[1];
    let (mut rounds, mut q) = (Vec::new(), QValues::default());
    let (policy, fitted_value, error) = if is_on_grid {
        let run = SparseQ::learn(options, &mut caller, [calls, fit_rows(model)], &mut data, &mut random)?;
        if data.rows() == 0 {
            return Err(caller.no_answer());
        }
        data.refit(learn.seed, observer)?;
        let (policy, greedy_value) = run.policy(&Fit::model(model, &data.formulas), &caller)?;
        q = run.values();
        match model.start {
            Some(_) => judge(&policy, false, observer)
                .map(|own| (policy, model.sense.apply(own.value), own.error))?,
            None => (policy, greedy_value, 0.0),
        }
    } else {
        let design = Design { model, random: Xoshiro256PlusPlus::from_rng(&mut random) };
        let (policy, judged) = fit_and_plan(options, &mut caller, design, calls, &mut data, &mut rounds)?;
        (policy, model.sense.apply(judged.value), judged.error)
    };
    let (mut fresh_value, mut unanswered) = (None, None);
    match appraise::appraise(&policy, &mut caller, fresh, &mut data, &mut random)? {
        Appraisal::TooFewCalls => {}
        Appraisal::Unanswered(own) => unanswered = Some(own),
        Appraisal::Measured { surplus: (more, its_error), misfit } => {
            fresh_value = Some((fitted_value + model.sense.apply(more), error.hypot(its_error)));
            if let Some(last) = rounds.last_mut().filter(|_| more.abs() > DOUBT * fitted_value.abs()) {
                // The last solve may have exploited an error of the fit. A new fit shows one where the old had no data,
                // and the misfit shows one that the old data would outvote. Neither counts the noise.
                data.refit(learn.seed, observer)?;
                let moved = moved_by(&policy, &Fit::model(model, &data.formulas), observer);
                observer.tick(0)?;
                let contradicted =
                    (misfit.0.abs() - STANDARD_ERRORS * misfit.1).min(more.abs()) / fitted_value.abs();
                last.change = last.change.max(contradicted).max(moved.unwrap_or(f64::INFINITY));
            }
        }
    }
    let Caller { made: calls, failed, failure, .. } = caller;
    Ok(SimulatorLearning {
        policy,
        fitted_value,
        fresh_value,
        calls,
        failed_calls: failed.iter().sum(),
        failure,
        unanswered,
        rounds,
        q,
        quality: None,
    })
}

/// Refuses what this learner cannot take, before any call is spent.
fn check(model: &Model, learn: &LearnOptions, budget: u64, is_on_grid: bool) -> Result<()> {
    let mut rest = LearnOptions { calls: None, seed: 0, exact: None, ..learn.clone() };
    if is_on_grid {
        rest = LearnOptions {
            step_exponent: None,
            step_size: None,
            initial_q: 0.0,
            exploration: None,
            restart: None,
            ..rest
        };
        rest.schedule = if rest.schedule.walks() { LearnOptions::default().schedule } else { rest.schedule };
    }
    let (key, problem, hint) = if let Some(key) = model.structure().needs_paths() {
        (key, format!("a model with [{key}] cannot be learned"), "use `solve`".into())
    } else if model.states.count() > MOST_STATES {
        let problem = format!("{} states are too many to learn from calls", model.states.count());
        ("states", problem, format!("keep to {MOST_STATES}, or write the equations and use `solve`"))
    } else if budget < FEWEST_CALLS {
        ("learn.calls", format!("{budget} calls are too few"), format!("allow {FEWEST_CALLS} or more"))
    } else if model.start.is_none() && !is_on_grid {
        (
            "start",
            "learning from calls needs a first population".into(),
            "give a `start`, or a grid.resolution".into(),
        )
    } else if rest != LearnOptions::default() {
        let hint = "keep to `calls`, `seed` and `exact`; with a grid.resolution, also the steps, `initial_q`, `exploration` and `restart`";
        ("learn", "some of these keys mean nothing when learning from calls".into(), hint.into())
    } else {
        return Ok(());
    };
    Err(Error::invalid(key, problem, hint))
}

fn fit_rows(model: &Model) -> usize {
    (FIT_NUMBERS / fit::formula_count(model)).clamp(FIT_ROWS[0], FIT_ROWS[1])
}

fn judge(policy: &Policy, is_hurried: bool, observer: &dyn Observer) -> Result<Judgement> {
    let effort = Effort::judging(policy.model());
    policy.judge(
        &SimulateOptions::default(),
        if is_hurried { effort.hurried() } else { effort },
        &Quiet(observer),
    )
}

/// The share by which another fit changes a policy's value, beyond chance.
fn moved_by(policy: &Policy, fitted: &Model, observer: &dyn Observer) -> Result<f64> {
    let (before, now) = (judge(policy, true, observer)?, judge(&policy.for_model(fitted)?, true, observer)?);
    let (moved, error) = now.lead(&before);
    Ok((moved.abs() - STANDARD_ERRORS * error).max(0.0) / now.value.abs())
}

/// The rounds within so many calls, and then a full solve of the last fit.
fn fit_and_plan(
    options: &Options,
    caller: &mut Caller,
    mut design: Design,
    calls: usize,
    data: &mut Data,
    rounds: &mut Vec<Round>,
) -> Result<(Policy, Judgement)> {
    let (model, observer) = (caller.model, caller.observer);
    let balls = Balls::new(&model.shock, &options.ambiguity, model.criterion.discount())?;
    let (first, mut best) = ((calls as f64 / 5.0).min(FIRST_CALLS), None::<(Policy, Judgement)>);
    for round in 0..ROUNDS {
        let so_far =
            (first * (calls as f64 / first).powf(round as f64 / (ROUNDS - 1) as f64)).round() as usize;
        let wanted = so_far.min(calls) - caller.made as usize;
        let repeats = wanted
            .div_ceil((fit_rows(model).saturating_sub(data.rows()) / (ROUNDS - round)).max(first as usize))
            .max(1);
        let cases = design.questions(wanted / repeats, best.as_ref().map(|own| &own.0))?;
        observer.begin("calling the simulator", Some(wanted as u64));
        let (asked, rows) =
            (Vec::from_iter(cases.iter().flat_map(|case| std::iter::repeat_n(case, repeats))), data.rows());
        cases
            .iter()
            .zip(caller.ask(&asked)?.chunks(repeats))
            .for_each(|(case, replies)| data.add(model, case, replies));
        if data.rows() == rows {
            break;
        }
        data.refit(caller.seed, observer)?;
        let fitted = Fit::model(model, &data.formulas);
        let earlier = best
            .take()
            .map(|(policy, judged)| policy.for_model(&fitted).map(|own| (own, judged)))
            .transpose()?;
        let mut brief = options.clone();
        (brief.solve.iterations, brief.solve.seed) =
            (Some(ROUND_ITERATIONS), options.solve.seed.wrapping_add(round as u64));
        let teachers = Vec::from_iter(earlier.iter().map(|own| &own.0 as &dyn Controller));
        let policy = Policy::Network(NetworkPolicy::train(&fitted, &brief, &balls, &teachers, observer)?);
        observer.tick(0)?;
        let (mut found, mut change) =
            (judge(&policy, true, observer).map(|judged| (policy, judged))?, f64::INFINITY);
        if let Some((policy, before)) = earlier {
            let now = judge(&policy, true, observer)?;
            let ((moved, error), (lead, lead_error)) = (now.lead(&before), found.1.lead(&now));
            let beyond = (moved.abs() - STANDARD_ERRORS * error).max(lead - STANDARD_ERRORS * lead_error);
            change = if beyond > 0.0 { beyond / now.value.abs() } else { 0.0 };
            found = if lead > 0.0 { found } else { (policy, now) };
        }
        rounds.push(Round { calls: caller.made, value: model.sense.apply(found.1.value), change });
        best = Some(found);
        if rounds.iter().rev().take_while(|own| own.change <= QUIET).count() >= QUIET_ROUNDS {
            break;
        }
    }
    let (policy, _) = best.ok_or_else(|| caller.no_answer())?;
    let mut full = options.clone();
    if !model.structure().stocks.is_empty() {
        // A grid needs stocks that follow the calendar exactly, which fitted ones do not.
        full.solve.planner = Planner::Paths;
    }
    let own = judge(&policy, false, observer)?;
    let solved = crate::solve(policy.model(), &full, observer)
        .and_then(|own| Ok((judge(&own.policy, false, observer)?, own.policy)));
    observer.tick(0)?;
    // A fit can fail far from the plan's paths, where a grid also goes.
    Ok(solved
        .ok()
        .filter(|other| other.0.lead(&own).0 >= 0.0)
        .map_or((policy, own), |(judged, policy)| (policy, judged)))
}
