//! The conditions of a simulation, and its numbered paths. A path's draws depend on the seed and its
//! number alone, and its shocks have a stream of their own, so that all policies meet the same luck.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::agents::Crowd;
use super::record::Recorder;
use super::total::Total;
use super::watch::Watch;
use super::{Turn, Walker, draw, walk};
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::population::Law;
use crate::progress::Observer;

/// How many paths are in memory at once.
const BLOCK: usize = 2048;

/// The cost of a path's step apart from its policies, and of its agents' draws in one state, in
/// (policy, shock value) cases.
const OVERHEAD: (f64, f64) = (4.0, 8.0);

/// A constant policy, as the number of each state's action law.
pub(super) type Constant = Vec<usize>;

#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub policy: &'a Policy,
    /// `None` for a grid point drawn for each path.
    pub start: Option<&'a [f64]>,
    /// `None` for the adversary's.
    pub law: Option<&'a Law>,
    /// The latest shock before the first step, if it is known.
    pub last: Option<usize>,
    pub agents: Option<u64>,
    pub seed: u64,
    /// How many steps of a horizon are already taken.
    pub first: usize,
    pub steps: usize,
}

/// Which paths keep notes, and on how many steps.
#[derive(Clone, Copy, Default)]
pub(super) struct Notes {
    pub paths: usize,
    pub steps: usize,
    /// Whether every path watches for the model's events, at every step.
    pub events: bool,
}

#[derive(Default)]
pub(super) struct Paths {
    /// For each policy in turn, one for each path.
    pub totals: Vec<Total>,
    pub recorders: Vec<Recorder>,
    /// For each path that watches, whether it met each event.
    pub met: Vec<Vec<bool>>,
    /// The most policies that one decision compared.
    pub widest: usize,
    /// The decisions at populations that the policy's log never reached.
    pub unreached: usize,
}

impl<'a> Trial<'a> {
    /// The infinite population from the model's start, with the usual seed.
    pub fn plain(policy: &'a Policy, law: Option<&'a Law>, steps: usize) -> Self {
        Self {
            policy,
            start: policy.model().start.as_deref(),
            law,
            last: policy.model().shock.last,
            agents: None,
            seed: 0,
            first: 0,
            steps,
        }
    }

    /// Whether every path is the same.
    pub fn is_certain(&self) -> bool {
        let shock = &self.policy.model().shock;
        let law = self.law.or(self.policy.ball.is_fixed().then_some(&shock.law));
        let sure = |row: &Vec<f64>| row.iter().filter(|&&chance| chance > 0.0).count() == 1;
        let one_shock = law.is_some_and(|law| law.0.iter().all(sure));
        (one_shock || shock.count() == 1) && self.agents.is_none() && self.start.is_some()
    }

    /// Whether the latest shock matters and is not known, so that each path draws it evenly.
    pub fn draws_last(&self) -> bool {
        self.last.is_none() && self.law.map_or(1, Law::rows).max(self.policy.problem.rows()) > 1
    }

    /// The work in one step of one path that compares so many policies.
    pub fn step_cost(&self, policies: usize) -> f64 {
        let model = self.policy.model();
        let agents = self.agents.map_or(0.0, |_| OVERHEAD.1 * model.states.count() as f64);
        (policies * model.shock.count()) as f64 + OVERHEAD.0 + agents
    }

    /// Follows each of some constant policies, or for `None` the solved one, along the same paths.
    pub fn run(
        &self,
        rules: &[Option<&Constant>],
        numbers: Range<usize>,
        notes: Notes,
        observer: &dyn Observer,
    ) -> Result<Paths> {
        let values = self.policy.values_at(self.first);
        let mean = if self.start.is_some() { 0.0 } else { self.policy.problem.mean(values, self.last) };
        let mut wanted = rules.iter().flat_map(|&rule| numbers.clone().map(move |number| (rule, number)));
        let (mut paths, unset) = (Paths::default(), vec![0.0; self.policy.model().states.count()]);
        loop {
            let path = |(rule, number)| self.path(rule, number, notes, mean);
            let mut block: Vec<Path> = wanted.by_ref().take(BLOCK).map(path).collect();
            if block.is_empty() {
                return Ok(paths);
            }
            walk(self.policy, &unset, self.first..self.first + self.steps, &mut block, observer)?;
            for path in block {
                path.fault.map_or(Ok(()), Err)?;
                paths.totals.push(path.total);
                paths.widest = paths.widest.max(path.widest);
                paths.unreached += path.unreached;
                paths.recorders.extend(path.recorder);
                paths.met.extend(path.watch.map(|watch| watch.met));
            }
        }
    }

    fn path(&self, rule: Option<&'a Constant>, number: usize, notes: Notes, mean_value: f64) -> Path<'a> {
        let key: u64 = Xoshiro256PlusPlus::seed_from_u64(self.seed).random();
        let mut shocks = Xoshiro256PlusPlus::seed_from_u64(key ^ number as u64);
        let mut draws = Xoshiro256PlusPlus::seed_from_u64(shocks.random());
        let model = self.policy.model();
        let last = if self.draws_last() {
            shocks.random_range(0..model.shock.count())
        } else {
            self.last.unwrap_or(0)
        };
        let (mut start, luck) = match self.start {
            Some(start) => (start.to_vec(), 0.0),
            None => {
                let entry = self.policy.problem.state(shocks.random_range(0..self.policy.points()), last);
                (self.policy.population(entry), self.policy.values_at(self.first)[entry] - mean_value)
            }
        };
        Path {
            last,
            trial: *self,
            rule,
            crowd: self.agents.map(|size| Crowd::new(model, size, &mut start, &mut draws)),
            start,
            shocks,
            draws,
            total: Total::new(model.criterion, self.steps, -luck),
            recorder: (number < notes.paths).then(|| Recorder::new(notes.steps)),
            watch: notes.events.then(|| Watch::new(model)).flatten(),
            widest: 0,
            unreached: 0,
            fault: None,
        }
    }
}

struct Path<'a> {
    trial: Trial<'a>,
    rule: Option<&'a Constant>,
    start: Vec<f64>,
    last: usize,
    crowd: Option<Crowd<'a>>,
    shocks: Xoshiro256PlusPlus,
    /// For the agents.
    draws: Xoshiro256PlusPlus,
    total: Total,
    recorder: Option<Recorder>,
    watch: Option<Watch<'a>>,
    widest: usize,
    unreached: usize,
    fault: Option<Error>,
}

impl Walker for Path<'_> {
    fn begin(&self, shares: &mut [f64]) {
        shares.copy_from_slice(&self.start);
    }

    fn last(&self) -> usize {
        self.last
    }

    fn insists_on(&self, shares: &[f64]) -> Option<u32> {
        self.rule.map(|laws| self.trial.policy.problem.policies.choice_of(shares, laws))
    }

    fn turn(&mut self, turn: Turn, next: &mut [f64]) {
        if self.fault.is_some() {
            return next.copy_from_slice(turn.shares);
        }
        let (pair, law) =
            (turn.best.pair, self.trial.law.map_or(&turn.chooser.law[..], |law| law.after(self.last)));
        let step = turn.step - self.trial.first;
        let shock = draw(law.iter().copied(), &mut self.shocks);
        self.last = shock;
        let mut reward = turn.moves.reward(pair, shock);
        turn.moves.next(pair, shock, next);
        let notes = self.recorder.as_ref().is_some_and(|recorder| recorder.wants(step));
        if notes || self.crowd.is_some() || self.watch.as_ref().is_some_and(Watch::is_open) {
            let choice = self.insists_on(turn.shares).unwrap_or(pair as u32);
            let mut policy = self.trial.policy.problem.policies.policy(turn.shares, choice);
            if let Some(crowd) = &mut self.crowd {
                match crowd.step(turn.shares, &mut policy, shock, next, &mut self.draws) {
                    Ok(earned) => reward = earned.unwrap_or(reward),
                    Err(fault) => self.fault = Some(fault),
                }
            }
            if let Some(Err(fault)) = self.watch.as_mut().map(|watch| watch.look(turn.shares, &policy, shock))
            {
                self.fault = Some(fault);
            }
            if let Some(recorder) = self.recorder.as_mut().filter(|_| notes) {
                recorder.note(turn.shares, &policy);
            }
        }
        let expected = turn.expected(pair, law);
        self.total.add(step, reward, turn.pairs.outcome(pair, shock) - expected, expected);
        self.unreached += usize::from(turn.unreached);
        self.widest = self.widest.max(turn.pairs.count);
    }
}
