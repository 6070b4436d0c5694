//! The best constant policy, by successive elimination: all candidates meet the same shocks, the best
//! quarter go on, and each round spends the same work on fewer candidates.

use super::adversary::Adversary;
use super::levels::{Choice, Levels};
use super::paths::{Keep, Simulator};
use super::total::{Estimate, FEWEST_STEPS, Total};
use crate::control::Constants;
use crate::error::Result;
use crate::population::Criterion;
use crate::runtime::progress::Observer;

/// Each round keeps one candidate in so many.
const CULL: usize = 4;

/// A long round opens with so many paths, which are enough to drop the candidates that are far behind.
const SCREEN: usize = 16;

/// Far behind is by so many standard errors.
const CLEAR: f64 = 8.0;

/// Paths for choosing are numbered from here, so that the winner is then measured on fresh ones.
const FIRST_PATH: usize = 1 << 30;

/// The most steps that a path of an endless run takes for choosing.
const MAX_STEPS: usize = 2000;

/// A random path for choosing ends when this share of its weight is left.
const TAIL: f64 = 1e-3;

/// So many candidates are always affordable.
const ALWAYS: f64 = 64.0;

/// The most winners that meet an adversary of their own.
const CHALLENGERS: usize = 3;

/// The rounds of the search between the levels, and the candidates that one may always afford.
const SHIFT_ROUNDS: usize = 4;
const ALWAYS_SHIFTS: usize = 4096;

/// So many policies, spread over the levels, try on so many paths each whether single agents matter. They don't if
/// they change no total by this share of itself, or of the totals' range.
const PROBES: usize = 5;
const PROBE_PATHS: usize = 2;
const UNCHANGED: f64 = 0.01;

/// A constant policy, with the adversary that does it most harm.
pub(super) struct Candidate {
    pub policy: Vec<f64>,
    pub adversary: Adversary,
}

/// A search among constant policies.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    simulator: Simulator<'a>,
    /// The decision to begin with, and the parts of it to choose.
    first: &'a [f64],
    choices: &'a [Choice],
    max_paths: usize,
    /// The (policy, shock value) cases that it aims for, and the paths that those pay for.
    cases: f64,
    runs: f64,
    observer: &'a dyn Observer,
}

impl<'a> Search<'a> {
    pub fn new(
        mut simulator: Simulator<'a>,
        (first, choices): &'a (Vec<f64>, Vec<Choice>),
        max_paths: usize,
        cases: f64,
        observer: &'a dyn Observer,
    ) -> Self {
        let criterion = simulator.model.criterion;
        (simulator.trusts_values, simulator.repairs) = (false, true);
        if criterion.horizon().is_none() {
            simulator.steps = simulator.steps.min(MAX_STEPS);
        }
        let runs = cases / (simulator.steps as f64 * simulator.step_cost(1));
        if matches!(criterion, Criterion::Discounted(_)) && !simulator.is_certain() {
            simulator.steps = simulator.steps.min(criterion.steps_until(TAIL).max(FEWEST_STEPS));
        }
        Self { simulator, first, choices, max_paths, cases, runs, observer }
    }

    /// The same search on the infinite population, which is far quicker, if the agents are too many to change it.
    pub fn without_idle_agents(self, levels: &Levels) -> Result<Self> {
        if self.simulator.agents.is_none() {
            return Ok(self);
        }
        let probe = |place| levels.decision_at(self.simulator.model, place as f64 / (PROBES - 1) as f64);
        let field = Vec::from_iter((0..PROBES).map(probe));
        let infinite = Self { simulator: Simulator { agents: None, ..self.simulator }, ..self };
        let (own, limit) = (self.totals(&field, 0, PROBE_PATHS)?, infinite.totals(&field, 0, PROBE_PATHS)?);
        let values = limit.iter().filter(|total| !total.is_lost).map(|total| total.value);
        let range = values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min);
        let agrees = |(own, limit): (&Total, &Total)| {
            own.is_lost == limit.is_lost
                && (own.is_lost || (own.value - limit.value).abs() < UNCHANGED * range.min(limit.value.abs()))
        };
        Ok(if own.iter().zip(&limit).all(agrees) { infinite } else { self })
    }

    /// Whether every combination of the levels is tried. If not, one choice is improved at a time.
    pub fn is_exhaustive(&self) -> bool {
        let counts = self.choices.iter().map(|choice| choice.options.len() as f64);
        self.choices.iter().all(Choice::is_separate)
            && counts.product::<f64>() <= (self.runs / 2.0).max(ALWAYS)
    }

    /// The best policy on the levels. An adversary aimed at one policy flatters the others, so each winner
    /// gets its own, against which the race is run again.
    pub fn best(&self) -> Result<Candidate> {
        let mut tried = vec![self.challenged(self.best_on_levels()?)?];
        while self.simulator.contested().is_some() && tried.len() < CHALLENGERS {
            let simulator = tried[tried.len() - 1].adversary.joins(&self.simulator);
            let policy = Search { simulator, runs: self.runs / 2.0, ..*self }.best_on_levels()?;
            if tried.iter().any(|earlier| earlier.policy == policy) {
                break;
            }
            tried.push(self.challenged(policy)?);
        }
        let mut estimates = Vec::new();
        for Candidate { policy, adversary } in tried.iter().filter(|_| tried.len() > 1) {
            let search = Search { simulator: adversary.joins(&self.simulator), ..*self };
            estimates.push(Estimate::of(&search.totals(std::slice::from_ref(policy), 0, self.max_paths)?));
        }
        Ok(tried.swap_remove(winner(&estimates)))
    }

    /// A policy between the levels, if a pattern search from `from` finds one that may gain `wanted` on it.
    pub fn between_levels(&self, from: &Candidate, wanted: f64) -> Result<Option<Candidate>> {
        let search = Search { simulator: from.adversary.joins(&self.simulator), ..*self };
        let (mut policy, mut gained) = (from.policy.clone(), 0.0);
        for _ in 0..SHIFT_ROUNDS {
            let mut field = self.neighbours(&policy);
            if field.len() == 1 {
                break;
            }
            let paths = ((self.runs / 4.0) as usize / field.len()).max(2).min(self.max_paths);
            let totals = search.totals(&field, 0, paths)?;
            let estimates = Vec::from_iter(totals.chunks(paths).map(Estimate::of));
            let best = winner(&estimates);
            let gain = estimates[best].value - estimates[0].value;
            (policy, gained) = (field.swap_remove(best), gained + gain);
            // Later rounds gain less than earlier ones.
            if gain < wanted / (2 * SHIFT_ROUNDS) as f64 {
                break;
            }
        }
        (gained > wanted / 2.0).then(|| self.challenged(policy)).transpose()
    }

    /// A decision, and then as many of those near it as the work allows.
    fn neighbours(&self, decision: &[f64]) -> Vec<Vec<f64>> {
        let near =
            |choice: &'a Choice| choice.neighbours(decision).into_iter().map(move |part| (choice, part));
        let all = Vec::from_iter(self.choices.iter().flat_map(near));
        let stride = all.len().div_ceil(ALWAYS_SHIFTS.max(self.runs as usize)).max(1);
        let others = all.iter().step_by(stride).map(|(choice, part)| choice.with(decision, part));
        [decision.to_vec()].into_iter().chain(others).collect()
    }

    pub fn challenged(&self, policy: Vec<f64>) -> Result<Candidate> {
        let (constant, cost) = (Constants::one(&policy), self.simulator.step_cost(1));
        let adversary = Adversary::train(&self.simulator, &constant, cost, self.cases / 2.0, self.observer)?;
        Ok(Candidate { policy, adversary })
    }

    fn best_on_levels(&self) -> Result<Vec<f64>> {
        let mut best = self.first.to_vec();
        if self.is_exhaustive() {
            let all = self.choices.iter().fold(vec![best], |all, choice| {
                all.iter().flat_map(|own| choice.options.iter().map(|part| choice.with(own, part))).collect()
            });
            return self.race(all, self.runs);
        }
        // Go round the choices twice.
        let open = Vec::from_iter(self.choices.iter().filter(|choice| choice.options.len() > 1));
        let runs = self.runs / (2 * open.len()) as f64;
        for choice @ Choice { options, .. } in open.iter().chain(&open) {
            let tried = options.len().min(runs.max(ALWAYS) as usize);
            let others = (0..tried)
                .map(|index| choice.with(&best, &options[index * (options.len() - 1) / (tried - 1)]));
            let field = [best.clone()].into_iter().chain(others.filter(|other| *other != best)).collect();
            best = self.race(field, runs)?;
        }
        Ok(best)
    }

    /// Each candidate's totals on the same paths, after the first `used`.
    fn totals(&self, field: &[Vec<f64>], used: usize, paths: usize) -> Result<Vec<Total>> {
        let numbers = FIRST_PATH + used..FIRST_PATH + used + paths;
        Ok(self.simulator.run(&Constants(field), numbers, Keep::default(), self.observer)?.totals)
    }

    /// The winner after at most about `runs` paths in all. Ties go to the earlier candidate.
    fn race(&self, mut field: Vec<Vec<f64>>, runs: f64) -> Result<Vec<f64>> {
        let (rounds, mut used) = ((field.len() as f64).log(CULL as f64).ceil(), 0);
        let mut heat = |field: Vec<Vec<f64>>, paths: usize| -> Result<Vec<(Vec<f64>, Vec<Total>)>> {
            let totals = self.totals(&field, used, paths)?;
            let mut ranked: Vec<_> =
                totals.chunks(paths).map(|own| (Estimate::of(own), own)).zip(field).collect();
            ranked.sort_by(|a, b| a.0.0.rank(&b.0.0));
            used += paths;
            Ok(ranked.into_iter().map(|((_, own), policy)| (policy, own.to_vec())).collect())
        };
        while field.len() > 1 {
            let paths = ((runs / rounds) as usize / field.len()).max(2).min(self.max_paths);
            let kept = if self.simulator.is_certain() { 1 } else { field.len().div_ceil(CULL) };
            if paths >= 4 * SCREEN {
                let ranked = heat(field.clone(), SCREEN)?;
                let lost = |own: &[Total]| {
                    let lead = Estimate::of_difference(&ranked[0].1, own);
                    lead.value > CLEAR * lead.error && !lead.skewed && lead.lost == 0
                };
                field.retain(|policy| !ranked.iter().any(|(other, own)| other == policy && lost(own)));
            }
            if field.len() > kept {
                field = heat(field, paths)?.into_iter().take(kept).map(|(policy, _)| policy).collect();
            }
        }
        Ok(field.swap_remove(0))
    }
}

/// The place of the best of some estimates, or of the first among equals.
fn winner(estimates: &[Estimate]) -> usize {
    (0..estimates.len()).min_by(|&a, &b| estimates[a].rank(&estimates[b])).unwrap_or(0)
}
