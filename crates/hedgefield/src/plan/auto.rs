//! Planning from a start: each affordable planner has its turn, and the real population chooses between them.

use std::cell::Cell;

use super::best;
use super::grid::budget::trial_points;
use super::grid::policy::GridPolicy;
use super::grid::problem::Problem;
use super::linear::{Linear, Replanner};
use super::network::{Decider, NetworkPolicy};
use super::{Audit, Planned, Policy, Remedy, Solution, Verdict, paths};
use crate::ambiguity::Balls;
use crate::control::{Checked, Constants, Controller};
use crate::error::{Error, ErrorKind, Result};
use crate::options::{Options, Planner, Projection};
use crate::population::{Domain, Model};
use crate::runtime::progress::{Observer, Quiet, Silent};
use crate::simulate::risks::chances;
use crate::simulate::{Effort, Judgement, STANDARD_ERRORS, Scale, SimulateOptions, Simulator};

/// The (pair, shock value) cases in a sweep of a trial grid: about a second's solve where it can only be as good as
/// its levels, and more where those are the model's own, so that it may be the only planner needed.
const TRIAL_CASES: f64 = 6e5;
const LISTED_CASES: f64 = 1e7;
const LAST_LISTED_CASES: f64 = 2e8;

/// A trial grid that wins but is too coarse for its own claim is fitted again, with so many times the cases.
const SECOND_TRIAL: f64 = 8.0;

/// Where calls are costly and more steps than this count, a grid that holds is enough.
const COSTLY_STEPS: usize = 50;

/// Two policies tie within this share of the scale, or within so many standard errors of their difference.
const TIE: f64 = 1e-3;
const TIE_ERRORS: f64 = 2.0;

/// A rule wins clearly by this share of the scale.
const CLEAR_WIN: f64 = 0.01;

/// Whether the value to report is the real population's: the model has a start, and the user asked for no particular grid.
pub(crate) fn is_open(model: &Model, Options { grid, ambiguity, solve, .. }: &Options) -> bool {
    let is_fixed = grid.resolution.is_some()
        || grid.projection == Projection::Nearest
        || ambiguity.multipliers.is_some();
    matches!(solve.planner, Planner::Paths | Planner::LinearProgramme) || model.start.is_some() && !is_fixed
}

/// Whether `solve` may plan along paths.
fn may_use_paths(model: &Model, options: &Options) -> bool {
    match options.solve.planner {
        Planner::Auto => {
            is_open(model, options) && (options.grid.action_resolution.is_none() || is_listed(model))
        }
        Planner::Grid | Planner::LinearProgramme => false,
        Planner::Paths => true,
    }
}

/// Whether `solve` plans along paths alone, because it was told to or because no useful grid is cheap.
pub fn uses_paths_alone(model: &Model, options: &Options) -> bool {
    may_use_paths(model, options) && matches!(trial_problem(model, options, trial_cases(model)), Ok(None))
}

fn trial_cases(model: &Model) -> f64 {
    if is_listed(model) { LISTED_CASES } else { TRIAL_CASES }
}

/// The model on a grid, unless no useful one has so few cases in a sweep. A budget that the user gave prevails.
fn trial_problem(model: &Model, options: &Options, cases: f64) -> Result<Option<Problem>> {
    let problem = || {
        let (model, mut options) = (&model.checked()?, options.clone());
        if options.grid.max_points.is_none() && options.grid.agreement.is_none() {
            let Some(points) = trial_points(model, &options.grid, cases)? else { return Ok(None) };
            options.grid.max_points = Some(points);
        }
        Problem::new(model, &options).map(Some)
    };
    // Whoever asks for a grid is told by it what it cannot take.
    let is_ruled_out = model.structure().needs_paths().is_some() && options.solve.planner == Planner::Auto;
    match (options.solve.planner != Planner::Paths && !is_ruled_out).then(problem) {
        None | Some(Err(Error::Invalid { kind: ErrorKind::GridTooLarge, .. })) => Ok(None),
        Some(other) => other,
    }
}

/// Whether every share and lever that can vary has listed levels.
fn is_listed(model: &Model) -> bool {
    let shares = model.allowed.iter().flat_map(|allowed| allowed.shares(model.actions.count()).split_off(1));
    let levers = model.structure().levers.iter().map(|lever| lever.domain.clone());
    let is_range = |domain| matches!(domain, Domain::Range { min, max } if min < max);
    !shares.map(|(_, domain)| domain).chain(levers).any(is_range)
}

/// A policy that has met its adversary.
struct Entrant {
    policy: Policy,
    judged: Judgement,
    /// Left until it is needed, as the search for the best constant policy takes time.
    audit: Option<Audit>,
}

struct Contest<'a> {
    model: &'a Model,
    options: &'a Options,
    balls: Balls,
    scale: Scale,
    observer: &'a dyn Observer,
    /// Whether the caller has asked to stop. What there is by then is still judged, quickly.
    stopped: Cell<bool>,
}

/// Solves a model that [is open](is_open).
pub(super) fn solve(model: &Model, options: &Options, observer: &dyn Observer) -> Result<Solution> {
    let model = &model.checked()?;
    options.validate(model.shock.count())?;
    let contest = Contest {
        balls: Balls::new(&model.shock, &options.ambiguity, model.criterion.discount())?,
        scale: Scale::new(model, &model.pure_laws(), model.start.as_deref()),
        stopped: Cell::new(false),
        model,
        options,
        observer,
    };
    if let Some(replanner) = contest.replanner()? {
        return contest.finish(replanner, true);
    } else if !may_use_paths(model, options) {
        return contest.grid_alone(contest.fit(&Problem::new(model, options)?)?);
    }
    let cases = trial_cases(model);
    let trial = match contest.trial_grid(cases)? {
        // A gradient says little about which of a few levels is best, so a grid is then worth more work.
        None if is_listed(model) => contest.trial_grid(LAST_LISTED_CASES)?,
        trial => trial,
    };
    let Some(trial) = trial else {
        return contest.finish(contest.network(None)?, true);
    };
    let mut grid = match set_aside(contest.enter(Policy::Grid(trial.clone())))? {
        Ok(grid) => grid,
        Err(_) => {
            return match set_aside(contest.network(None))? {
                Ok(network) => contest.finish(network, true),
                Err(_) => contest.grid_alone(trial),
            };
        }
    };
    let Verdict { agrees, beaten_by, .. } = contest.verdict(&mut grid)?;
    // Long paths through an interpreter take a minute, for what is then seldom more than a little.
    let is_slow = model.dynamics.is_costly() && model.criterion.steps_until(0.01) > COSTLY_STEPS;
    if contest.stopped.get() || (is_listed(model) || is_slow) && agrees && beaten_by.is_none() {
        return contest.finish(grid, false);
    }
    let network = match contest.network(Some(&grid)) {
        Ok(network) => network,
        Err(error) => {
            contest.stopped.set(matches!(error, Error::Interrupted));
            return contest.finish(grid, false);
        }
    };
    // A grid has a value at every population, so it wins a tie, unless those values are wrong.
    if agrees && beaten_by.is_none() && !contest.beats(&network, &grid) {
        return contest.finish(grid, true);
    } else if !contest.beats(&grid, &network) {
        return contest.finish(network, true);
    }
    if !agrees && trial.problem.spent_budget && options.grid.max_points.is_none() && !contest.stopped.get() {
        let finer = contest.trial_grid(SECOND_TRIAL * cases);
        match finer.and_then(|own| own.map(|own| contest.enter(Policy::Grid(own))).transpose()) {
            Ok(Some(finer)) if !contest.beats(&grid, &finer) => grid = finer,
            Err(Error::Interrupted) => contest.stopped.set(true),
            _ => {}
        }
    }
    contest.finish(grid, true)
}

/// Sets apart every failure but an interruption.
fn set_aside<T>(result: Result<T>) -> Result<Result<T>> {
    if matches!(result, Err(Error::Interrupted)) { Err(Error::Interrupted) } else { Ok(result) }
}

impl Contest<'_> {
    fn fit(&self, problem: &Problem) -> Result<GridPolicy> {
        self.observer.begin("planning", None);
        GridPolicy::solve(problem, self.options.ambiguity.radius, self.observer)
    }

    /// The grid's policy, unless no useful grid has so few cases in a sweep.
    fn trial_grid(&self, cases: f64) -> Result<Option<GridPolicy>> {
        let Some(problem) = trial_problem(self.model, self.options, cases)? else { return Ok(None) };
        let mut policy = self.fit(&problem)?;
        policy.problem.options.grid.max_points = self.options.grid.max_points;
        Ok(Some(policy))
    }

    /// The answer where the grid has no rival. If its policy cannot be followed off the grid, its claim stands unchecked.
    fn grid_alone(&self, mut policy: GridPolicy) -> Result<Solution> {
        match set_aside(self.enter(Policy::Grid(policy.clone())))? {
            Ok(entrant) => self.finish(entrant, false),
            Err(_) => Ok(Solution { audit: policy.audit(self.observer)?, ..Solution::new(policy) }),
        }
    }

    /// A restless bandit's policy, if it was asked for or comes so near the bound that no other could clearly win.
    fn replanner(&self) -> Result<Option<Entrant>> {
        let (options, balls) = (self.options.clone(), self.balls.clone());
        let is_asked = options.solve.planner == Planner::LinearProgramme;
        let is_tried =
            is_asked || options.solve.planner == Planner::Auto && may_use_paths(self.model, &options);
        let enter = || {
            let decider = Decider::Programme(Replanner::new(self.model)?);
            let policy = NetworkPolicy {
                decider,
                options,
                balls,
                iterations: 0,
                finished: true,
                verdict: None,
                risks: Vec::new(),
            };
            self.enter(Policy::Network(policy))
        };
        let is_near = |Entrant { judged, .. }: &Entrant| {
            let most = judged.value + STANDARD_ERRORS * judged.error + CLEAR_WIN * self.scale_at(judged);
            Linear::of(self.model)
                .is_some_and(|own| self.model.sense.apply(own.best_possible().value) <= most)
        };
        let found = is_tried.then(enter).transpose();
        if is_asked {
            found
        } else {
            Ok(found.ok().flatten().filter(|own| self.stopped.get() || is_near(own)))
        }
    }

    /// Trains a network. It may start from the grid's policy, from each rule, and from a constant policy that wins.
    fn network(&self, grid: Option<&Entrant>) -> Result<Entrant> {
        let rules = self.rules();
        let train = |rival: Option<&Entrant>| {
            let constant = rival.and_then(winning_constant).map(Constants::one);
            let mut teachers = Vec::<&dyn Controller>::from_iter(grid.map(|own| &own.policy as _));
            teachers.extend(rules.iter().map(|rule| rule as &dyn Controller));
            teachers.extend(constant.as_ref().map(|own| own as &dyn Controller));
            let policy =
                NetworkPolicy::train(self.model, self.options, &self.balls, &teachers, self.observer)?;
            self.stopped.set(!policy.finished);
            self.enter_beside(Policy::Network(policy), grid)
        };
        let mut network = train(grid)?;
        if grid.is_some() {
            return Ok(network);
        }
        if self.verdict(&mut network)?.holds() || self.stopped.get() {
            return Ok(network);
        }
        let again = train(Some(&network));
        self.stopped.set(self.stopped.get() || matches!(again, Err(Error::Interrupted)));
        let keeps = |own: &Entrant| own.policy.risks().iter().all(|risk| risk.kept);
        let is_better = |again: &Entrant| keeps(again) && (!keeps(&network) || self.beats(again, &network));
        Ok(again.ok().filter(is_better).unwrap_or(network))
    }

    fn rules(&self) -> Vec<Checked<'_>> {
        let rules = self.options.rules.iter();
        rules.filter_map(|rule| Checked::new(&rule.key, &*rule.controller, self.model).ok()).collect()
    }

    /// Does some work that must be finished even after a request to stop, with less effort then.
    fn regardless<T>(&self, work: impl Fn(Effort, &dyn Observer) -> Result<T>) -> Result<T> {
        let effort = Effort::judging(self.model);
        if !self.stopped.get() {
            match work(effort, self.observer) {
                Err(Error::Interrupted) => self.stopped.set(true),
                done => return done,
            }
        }
        work(effort.hurried(), &Silent)
    }

    fn enter(&self, policy: Policy) -> Result<Entrant> {
        self.enter_beside(policy, None)
    }

    /// With no adversary a network has no critic. A sound grid's values are then its control variate too, so that
    /// the two policies' paths differ by little noise.
    fn enter_beside(&self, policy: Policy, grid: Option<&Entrant>) -> Result<Entrant> {
        self.observer.begin("judging the policy on the real population", None);
        let is_sound = |own: &&Entrant| matches!(own.audit, Some(Audit::Done { agrees: true, .. }));
        let guide = grid.filter(is_sound).filter(|_| self.balls.is_fixed());
        let options = SimulateOptions { adversary: true, ..Default::default() };
        let judged = self.regardless(|effort, observer| {
            policy.with_simulator(None, &options, |simulator, _| {
                let values = guide.and_then(|own| own.policy.value_function()).or(simulator.values);
                Simulator { values, ..simulator }.judge(&policy, &self.balls, effort, observer)
            })
        })?;
        Ok(Entrant { policy, judged, audit: None })
    }

    fn verdict(&self, Entrant { policy, judged, audit }: &mut Entrant) -> Result<Verdict> {
        let claim = policy.grid().map(GridPolicy::claim);
        if audit.is_none() {
            let place = &SimulateOptions::default();
            *audit =
                Some(self.regardless(|_, observer| Audit::judged(policy, claim, judged, place, observer))?);
        }
        Ok(audit.as_ref().expect("it was just made").verdict_on(claim))
    }

    fn scale_at(&self, judged: &Judgement) -> f64 {
        self.scale.of(self.model.sense.apply(judged.value), 0)
    }

    fn beats(&self, one: &Entrant, other: &Entrant) -> bool {
        let (lead, error) = one.judged.lead(&other.judged);
        lead > (TIE_ERRORS * error).max(TIE * self.scale_at(&other.judged))
            + Scale::rounding(other.judged.value)
    }

    /// The value of a rule that keeps to the model's levels and clearly does better, if one does.
    fn winning_rule(&self, winner: &Entrant) -> Option<f64> {
        let options = SimulateOptions { adversary: true, ..Default::default() }.checked(self.model).ok()?;
        let simulator = options.simulator(self.model, &self.balls, None).ok()?;
        let effort = Effort::judging(self.model);
        let wins = |rule: &Checked, effort| {
            let judged = simulator.judge(rule, &self.balls, effort, self.observer).ok()?;
            let (lead, error) = judged.lead(&winner.judged);
            let clear = CLEAR_WIN * self.scale_at(&judged) + STANDARD_ERRORS * error;
            (lead > clear + Scale::rounding(judged.value) && !rule.exceeded_levels()).then_some(judged.value)
        };
        let keeps_risks = |rule: &&Checked| {
            let found = chances(self.model, &self.balls, *rule, 0, 1.0, &Quiet(self.observer));
            found.is_ok_and(|all| {
                all.iter()
                    .zip(self.model.structure().risk_list())
                    .all(|(own, risk)| own.chance <= risk.chance)
            })
        };
        // A weak adversary only flatters a rule, so most are ruled out cheaply.
        let rules = self.rules();
        let rivals =
            rules.iter().filter(|rule| !rule.sees_hidden() && wins(rule, effort.hurried()).is_some());
        let best = rivals.filter(keeps_risks).filter_map(|rule| wins(rule, effort));
        best.reduce(f64::max).map(|reward| self.model.sense.apply(reward))
    }

    /// The constant policy that beat an entrant, if it also does so when they are judged alike.
    fn better_constant(&self, entrant: &Entrant) -> Option<Entrant> {
        let Self { model, options, balls, observer, .. } = self;
        let decision = winning_constant(entrant).filter(|_| options.solve.planner == Planner::Auto)?;
        let steady = paths::constant(model, balls, decision, *observer).ok()?;
        let own =
            self.enter(Policy::Network(NetworkPolicy::new(steady, options, balls, *observer).ok()?)).ok()?;
        (own.policy.risks().iter().all(|risk| risk.kept) && self.beats(&own, entrant)).then_some(own)
    }

    fn finish(&self, mut winner: Entrant, meets_rules: bool) -> Result<Solution> {
        self.verdict(&mut winner)?;
        if meets_rules && !self.stopped.get() {
            winner = self.better_constant(&winner).unwrap_or(winner);
        }
        let mut verdict = self.verdict(&mut winner)?;
        if let Some(broken) = winner.policy.risks().iter().find(|risk| !risk.kept) {
            verdict.remedy = Some(Remedy::Risk(broken.chance));
        }
        if meets_rules && verdict.holds() && !self.stopped.get() {
            verdict.beaten_by = self.winning_rule(&winner);
            verdict.remedy = verdict.beaten_by.map(|_| Remedy::Rule);
        }
        let Entrant { mut policy, audit, .. } = winner;
        match &mut policy {
            Policy::Grid(own) => own.verdict = Some(verdict),
            Policy::Network(own) => own.verdict = Some(verdict),
        }
        let found =
            (!self.stopped.get()).then(|| best::find(self.model, &self.balls, &policy, self.observer));
        Ok(Solution {
            best_possible: found
                .and_then(|own| own.ok()?)
                .map(|own| own.admitting(self.model, verdict.value)),
            value: verdict.value,
            standard_error: Some(verdict.standard_error),
            audit: audit.unwrap_or_default(),
            interrupted: self.stopped.get() || self.observer.cancelled(),
            ..Solution::of(policy)
        })
    }
}

/// The constant decision that beat an entrant, if one did.
fn winning_constant(entrant: &Entrant) -> Option<&Vec<f64>> {
    match &entrant.audit {
        Some(Audit::Done { simulation, beaten: true, .. }) => Some(&simulation.constant.policy),
        _ => None,
    }
}
