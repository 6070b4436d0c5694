//! Where a policy takes the population, and how far the grid's claim is from what really happens.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::error::Result;
use crate::plan::grid::evaluate::{Turn, Walker, walk};
use crate::plan::grid::points::{Fitted, Layout};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::size::work;
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::simulate::{Scale, draw, mean_and_error};

/// Paths end when this share of the whole weight is left.
const TAIL: f64 = 2e-3;

/// The most steps of an endless path. The grid's value stands in for the rest.
const MAX_STEPS: usize = 10_000;

/// About how many (pair, shock value) cases one kind of path may take.
const CASES: f64 = 4e5;

/// The most populations that one path records.
const RECORDS: usize = 400;

/// A visit of less weight is dropped.
const LIGHTEST: f64 = 1e-4;

/// How much a path that strays counts, against one that follows the policy.
const STRAY_WEIGHT: f64 = 0.1;

/// A path that strays counts in full while it has lost less than this share of the scale, or the grid's error.
const NEAR_MISS: f64 = 0.02;

/// One visit in so many is remembered in later rounds, its weight falling by this factor in each.
const REMEMBERED: usize = 7;
const FADING: f64 = 0.6;

/// A population that a path reached, and how much its value matters.
#[derive(Clone)]
pub(super) struct Visit {
    /// The shares, and then the rest of the situation.
    pub shares: Vec<f64>,
    pub last: usize,
    pub step: usize,
    pub weight: f64,
    /// What the path had given up by then, by not following the policy.
    regret: f64,
}

pub(super) struct Survey<'a> {
    pub policy: &'a GridPolicy,
    pub grid: Fitted,
    pub visits: Vec<Visit>,
    /// The gap between claim and simulation, with its sampling error, as a share of the scale.
    pub disagreement: f64,
    pub simulated: Simulated,
}

/// What the policy really gives, as a reward.
#[derive(Clone, Copy)]
pub(super) struct Simulated {
    pub value: f64,
    pub error: f64,
    pub scale: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Follows the policy on the real model, against the adversary.
    Real,
    /// Is moved to a corner of its cell at each step, as the grid's own chain is.
    Rounded,
    /// Tries other policies for spells, so that a better way is not missed for lack of points there.
    Exploring,
    /// Meets a law that leans towards one shock value, so that the policy holds when the law is wrong.
    Leaning,
}

struct Rollout<'a> {
    policy: &'a GridPolicy,
    kind: Kind,
    rng: Xoshiro256PlusPlus,
    steps: usize,
    last: usize,
    /// The discount so far.
    weight: f64,
    total: f64,
    /// The total of the sizes of the interpolation errors.
    errors: f64,
    regret: f64,
    /// What the grid claims for each step, under the average criterion.
    gain: f64,
    /// The grid's value of the population that this step starts from.
    claim: f64,
    /// A number from 0 to 1 that picks the policy being tried, or the shock value leant towards.
    exploration: Option<f64>,
    visits: Vec<Visit>,
}

impl Walker for Rollout<'_> {
    fn last(&self) -> usize {
        self.last
    }

    fn turn(&mut self, turn: Turn, next: &mut [f64]) {
        let pick = |exploration: f64, count: usize| (exploration * count as f64) as usize;
        let mut pair = turn.best.pair;
        let mut shock = draw(turn.chooser.law.iter().copied(), &mut self.rng);
        // A spell lasts about a tenth of the steps that count, and comes about once in them.
        let spell = (40.0 / self.steps as f64).min(0.5);
        if self.kind == Kind::Exploring
            && self.rng.random_bool(if self.exploration.is_some() { spell } else { spell / 3.0 })
        {
            self.exploration = self.exploration.xor(Some(self.rng.random()));
        }
        match (self.kind, self.exploration) {
            (Kind::Exploring, Some(exploration)) => {
                pair = pick(exploration, turn.pairs.count);
                self.regret += self.weight * (turn.best.value - turn.chooser.worst(turn.pairs, pair));
            }
            (Kind::Leaning, Some(exploration)) if self.rng.random_bool(0.5) => {
                shock = pick(exploration, turn.pairs.shocks)
            }
            _ => {}
        }
        self.total += self.weight * turn.score(pair, &turn.chooser.law, shock, turn.step + 1 == self.steps);
        self.errors += (self.weight * turn.best.value - self.gain - self.claim).abs();
        self.claim = self.weight * (turn.pairs.outcome(pair, shock) - turn.moves.reward(pair, shock));
        self.weight *= self.policy.model().criterion.discount();
        turn.moves.next(pair, shock, next);
        self.last = shock;
        let every = self.steps.div_ceil(RECORDS);
        if turn.step.is_multiple_of(every) || turn.step < RECORDS / 4 {
            let weight = if turn.step < RECORDS / 4 { self.weight } else { self.weight * every as f64 };
            self.visits.push(Visit {
                shares: next.to_vec(),
                last: shock,
                step: turn.step + 1,
                weight,
                regret: self.regret,
            });
        }
        if self.kind == Kind::Rounded {
            let mut corners = Vec::new();
            turn.pairs.for_each_entry(pair, shock, |point, weight| corners.push((point, weight)));
            let (point, _) = corners[draw(corners.iter().map(|corner| corner.1), &mut self.rng)];
            next.copy_from_slice(&self.policy.situation(turn.step + 1, point as usize));
        }
    }
}

impl<'a> Survey<'a> {
    /// Adds the visits of earlier rounds, and leaves some of this round's with them. A region that once
    /// lured the policy would lure it again as soon as it lost its knots.
    pub fn recall(&mut self, earlier: &mut Vec<Visit>) {
        let fresh: Vec<Visit> = self.visits.iter().step_by(REMEMBERED).cloned().collect();
        self.visits.extend_from_slice(earlier);
        earlier.iter_mut().for_each(|visit| visit.weight *= FADING);
        earlier.retain(|visit| visit.weight > LIGHTEST);
        earlier.extend(fresh);
    }

    pub fn take(policy: &'a GridPolicy, scale: &Scale, round: u64, observer: &dyn Observer) -> Result<Self> {
        let (model, problem) = (policy.model(), &policy.problem);
        let (Some(start), Layout::Fitted(axes)) = (&problem.start(), policy.layout()) else {
            unreachable!("only a model with a start has a fitted grid");
        };
        let steps = model.criterion.horizon().unwrap_or(model.criterion.steps_until(TAIL).min(MAX_STEPS));
        let cases = steps as f64 * problem.policies.total() * model.shock.count() as f64 * work(model).sqrt();
        let paths = ((CASES / cases) as usize).clamp(8, 64);
        let last = policy.latest(None)?;
        let (claim, gain) = (
            problem.grid.value_at(start, last, policy.values_at(0)),
            policy.gain_at(start, last).unwrap_or(0.0),
        );
        let kinds = [
            (Kind::Real, paths),
            (Kind::Rounded, paths),
            (Kind::Exploring, paths / 2),
            (Kind::Leaning, paths / 4),
        ];
        let rollout = |(kind, path): (Kind, u64)| {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(round << 32 | path);
            let exploration = (kind == Kind::Leaning || path % 2 == 0).then(|| rng.random());
            Rollout {
                policy,
                kind,
                rng,
                steps,
                last,
                weight: 1.0,
                total: 0.0,
                errors: 0.0,
                regret: 0.0,
                gain,
                claim,
                exploration,
                visits: vec![],
            }
        };
        let mut rollouts: Vec<Rollout> = kinds
            .iter()
            .flat_map(|&(kind, count)| std::iter::repeat_n(kind, count))
            .zip(0..)
            .map(rollout)
            .collect();
        walk(policy, start, 0..steps, &mut rollouts, observer)?;

        let mean =
            |of: fn(&Rollout) -> f64| mean_and_error(&rollouts[..paths].iter().map(of).collect::<Vec<_>>());
        let (simulated, standard_error) = mean(|rollout| rollout.total);
        // Errors of both signs may cancel by chance, so a part of their sizes always counts.
        let gap = ((claim + gain * steps as f64 - simulated).abs() + standard_error)
            .max(mean(|rollout| rollout.errors).0 / 4.0);
        // Under the average criterion a total is the gain of every step, on top of the start's relative value.
        let (span, offset) =
            if model.criterion == Criterion::Average { (steps as f64, claim) } else { (1.0, 0.0) };
        let value = (simulated - offset) / span;
        let scale = scale.of(model.sense.apply(value), 0);
        let disagreement = if gap > 0.0 { gap / (scale * span) } else { 0.0 };
        let simulated = Simulated { value, error: standard_error / span, scale };
        let (mut visits, slack) = (Vec::new(), gap.max(NEAR_MISS * scale * span));
        for rollout in rollouts {
            let share = if matches!(rollout.kind, Kind::Real | Kind::Rounded) { 1.0 } else { STRAY_WEIGHT };
            visits.extend(rollout.visits.into_iter().map(|visit| {
                // A path that has lost far more than the grid's error can't be the better way.
                let doubt = if visit.regret > 0.0 { slack / (slack + visit.regret) } else { 1.0 };
                Visit { weight: visit.weight * share * doubt.powi(3), ..visit }
            }));
        }
        visits.retain(|visit| visit.weight > LIGHTEST && !policy.values_at(visit.step).is_empty());
        Ok(Self { policy, grid: Fitted::new(model.states.count(), axes)?, visits, disagreement, simulated })
    }
}
