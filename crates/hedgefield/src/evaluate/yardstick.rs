//! The best constant policy, by successive elimination: all candidates meet the same shocks, the best
//! quarter go on, and each round spends the same work on fewer candidates.

use super::total::{Estimate, FEWEST_STEPS, Total};
use super::trial::{Constant, Notes, Trial};
use crate::error::Result;
use crate::population::Criterion;
use crate::progress::Observer;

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

/// What the races found.
pub(super) struct Winner {
    pub laws: Constant,
    /// Whether every constant policy was tried.
    pub exhaustive: bool,
    /// The widest gap between two candidates' values in one round.
    pub spread: f64,
}

/// The best constant policy found within about `budget` cases.
pub(super) fn best_constant(
    mut trial: Trial,
    paths: usize,
    budget: f64,
    observer: &dyn Observer,
) -> Result<Winner> {
    let (policies, criterion) = (&trial.policy.problem.policies, trial.policy.model().criterion);
    if criterion.horizon().is_none() {
        trial.steps = trial.steps.min(MAX_STEPS);
    }
    let runs = budget / (trial.steps as f64 * trial.step_cost(1));
    if matches!(criterion, Criterion::Discounted(_)) && !trial.is_certain() {
        trial.steps = trial.steps.min(criterion.steps_until(TAIL).max(FEWEST_STEPS));
    }
    let counts: Vec<usize> = policies.counts().collect();
    let (mut best, mut spread) = (vec![0; counts.len()], 0.0);
    let with =
        |laws: &Constant, state: usize, law: usize| [&laws[..state], &[law], &laws[state + 1..]].concat();
    if policies.total() <= (runs / 2.0).max(ALWAYS) {
        let all = counts.iter().enumerate().fold(vec![best], |all, (state, &count)| {
            all.iter().flat_map(|laws| (0..count).map(move |law| with(laws, state, law))).collect()
        });
        let laws = race(&trial, all, paths, runs, &mut spread, observer)?;
        return Ok(Winner { laws, exhaustive: true, spread });
    }
    // Too many to try: improve one state's law at a time, going round twice.
    let open: Vec<usize> = (0..counts.len()).filter(|&state| counts[state] > 1).collect();
    let runs = runs / (2 * open.len()) as f64;
    for &state in open.iter().chain(&open) {
        let tried = counts[state].min(runs.max(ALWAYS) as usize);
        let laws = (0..tried).map(|index| index * (counts[state] - 1) / (tried - 1));
        let others = laws.filter(|&law| law != best[state]).map(|law| with(&best, state, law));
        let field = [best.clone()].into_iter().chain(others).collect();
        best = race(&trial, field, paths, runs, &mut spread, observer)?;
    }
    Ok(Winner { laws: best, exhaustive: false, spread })
}

/// The winner after at most about `runs` paths in all. Ties go to the earlier candidate.
fn race(
    trial: &Trial,
    mut field: Vec<Constant>,
    max_paths: usize,
    runs: f64,
    spread: &mut f64,
    observer: &dyn Observer,
) -> Result<Constant> {
    let rounds = (field.len() as f64).log(CULL as f64).ceil();
    let mut first = FIRST_PATH;
    let mut heat = |field: Vec<Constant>, paths: usize| -> Result<Vec<(Constant, Vec<Total>)>> {
        let rules: Vec<_> = field.iter().map(Some).collect();
        let totals = trial.run(&rules, first..first + paths, Notes::default(), observer)?.totals;
        let mut ranked: Vec<_> =
            totals.chunks(paths).map(|own| (Estimate::of(own).value, own)).zip(field).collect();
        ranked.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));
        *spread = spread.max(ranked[0].0.0 - ranked[ranked.len() - 1].0.0);
        first += paths;
        Ok(ranked.into_iter().map(|((_, own), laws)| (laws, own.to_vec())).collect())
    };
    while field.len() > 1 {
        let paths = ((runs / rounds) as usize / field.len()).max(2).min(max_paths);
        let kept = if trial.is_certain() { 1 } else { field.len().div_ceil(CULL) };
        if paths >= 4 * SCREEN {
            let ranked = heat(field.clone(), SCREEN)?;
            let lost = |own: &[Total]| clearly_below(own, &ranked[0].1);
            field.retain(|laws| !ranked.iter().any(|(other, own)| other == laws && lost(own)));
        }
        if field.len() > kept {
            field = heat(field, paths)?.into_iter().take(kept).map(|(laws, _)| laws).collect();
        }
    }
    Ok(field.swap_remove(0))
}

/// Whether one candidate did worse than another on the same paths, beyond all doubt.
fn clearly_below(own: &[Total], other: &[Total]) -> bool {
    let lead = Estimate::of(&other.iter().zip(own).map(|(other, own)| other.less(own)).collect::<Vec<_>>());
    lead.value > CLEAR * lead.error && !lead.skewed
}
