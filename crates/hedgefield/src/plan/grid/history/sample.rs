//! A log made up by following a policy on the real population, with some exploration.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Log, LogRow};
use crate::error::{Error, Result, checked_law};
use crate::plan::Policy;
use crate::plan::grid::evaluate::{Turn, Walker, walk};
use crate::plan::grid::policy::GridPolicy;
use crate::population::Law;
use crate::runtime::progress::Observer;
use crate::simulate::{SimulateOptions, draw};

/// The episodes, and the steps of each, where none are given.
const USUAL_EPISODES: u64 = 100;
const USUAL_STEPS: u64 = 50;

const MAX_ROWS: u64 = 2_000_000;

/// Follows a policy for `paths` episodes of `steps` rows, and notes each population, policy and shock. With the
/// chance `exploration`, a step takes a random policy. The population is infinite, whatever `agents`.
pub fn sample_log(
    policy: &Policy,
    simulation: &SimulateOptions,
    exploration: f64,
    observer: &dyn Observer,
) -> Result<Log> {
    let Some(policy) = policy.grid() else {
        let problem = "a log explores among a grid's policies, and this plan is a network";
        return Err(Error::invalid("log", problem, "solve with solve.planner = \"grid\""));
    };
    let model = policy.model();
    super::check_loggable(model)?;
    policy.check_step(simulation.step)?;
    let law = simulation.law.as_ref().unwrap_or(&model.shock.law).checked("law", model.shock.count())?;
    let start = simulation.start.as_ref().or(model.start.as_ref());
    let start = start.map(|start| checked_law("start", start, model.states.count())).transpose()?;
    let last = model.shock.latest(simulation.last.as_deref())?;
    let left = model.criterion.horizon().map(|steps| (steps - simulation.step) as u64);
    let steps = simulation.steps.or(left).unwrap_or(USUAL_STEPS).min(left.unwrap_or(u64::MAX));
    let episodes = simulation.paths.unwrap_or(USUAL_EPISODES);
    if episodes.saturating_mul(steps) > MAX_ROWS {
        let problem = format!("a log of {episodes} episodes of {steps} steps is too long");
        return Err(Error::invalid("paths", problem, format!("keep it to {MAX_ROWS} rows")));
    }
    let mut seeds = Xoshiro256PlusPlus::seed_from_u64(simulation.seed);
    let episode = |_| {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seeds.random());
        let start =
            start.clone().unwrap_or_else(|| policy.population(random.random_range(0..policy.entries())));
        let last = last.unwrap_or_else(|| random.random_range(0..model.shock.count()));
        let law = (!simulation.adversary).then_some(&law);
        let mut episode = LoggedEpisode {
            policy,
            law,
            exploration,
            start,
            last,
            random,
            exploring: None,
            rows: Vec::new(),
        };
        episode.draw_exploration();
        episode
    };
    let mut episodes: Vec<LoggedEpisode> = (0..episodes).map(episode).collect();
    observer.begin("logging", Some(episodes.len() as u64 * steps));
    let (unset, first) = (vec![0.0; model.states.count()], simulation.step);
    walk(policy, &unset, first..first + steps as usize, &mut episodes, observer)?;
    let rows = episodes.into_iter().flat_map(|episode| episode.rows);
    Ok(Log { rows: (2..).zip(rows).map(|(line, row)| LogRow { line, ..row }).collect() })
}

struct LoggedEpisode<'a> {
    policy: &'a GridPolicy,
    /// `None` for the adversary's.
    law: Option<&'a Law>,
    exploration: f64,
    start: Vec<f64>,
    last: usize,
    random: Xoshiro256PlusPlus,
    /// The number of each state's law at the next step, if that step explores.
    exploring: Option<Vec<usize>>,
    rows: Vec<LogRow>,
}

impl LoggedEpisode<'_> {
    fn draw_exploration(&mut self) {
        let (counts, random) = (self.policy.problem.policies.counts(), &mut self.random);
        let explores = random.random::<f64>() < self.exploration;
        self.exploring = explores.then(|| counts.map(|count| random.random_range(0..count)).collect());
    }
}

impl Walker for LoggedEpisode<'_> {
    fn begin(&self, shares: &mut [f64]) {
        shares.copy_from_slice(&self.start);
    }

    fn last(&self) -> usize {
        self.last
    }

    fn insists_on(&self, shares: &[f64]) -> Option<u32> {
        self.exploring.as_ref().map(|laws| self.policy.problem.policies.choice_of(shares, laws))
    }

    fn turn(&mut self, turn: Turn, next: &mut [f64]) {
        let (problem, pair) = (&self.policy.problem, turn.best.pair);
        let law = self.law.map_or(&turn.chooser.law[..], |law| law.after(self.last));
        let shock = draw(law.iter().copied(), &mut self.random);
        self.last = shock;
        turn.moves.next(pair, shock, next);
        self.rows.push(LogRow {
            line: 0,
            shares: turn.shares.to_vec(),
            policy: turn.moves.decision(pair).collect(),
            shock: problem.model.shock.values[shock].clone(),
            follows: !self.rows.is_empty(),
        });
        self.draw_exploration();
    }
}
