//! The runs of `learn`: one for each seed, for as long as the first one's policy needs.

use super::arrays::q_values;
use super::effort::{Effort, MOST_WORK, curve_up_to, nature_work, update_work};
use super::learner::{Greedy, Learner};
use super::quality::{Examined, Examiner, Quality};
use super::rule::RunGroup;
use super::sampler::distance;
use crate::error::Result;
use crate::options::VisitOrder;
use crate::runtime::progress::{Observer, QValues};
use crate::tabular::average::GainLearning;
use crate::tabular::solve::Plan;
use crate::tabular::status::Learned;
use crate::tabular::table::Table;

/// A run whose policy is not yet good goes on until it is so many times as long.
const GROWTH: f64 = 1.5;

/// One run of Q-learning. Values are in the model's own terms.
#[derive(Clone, Debug, PartialEq)]
pub struct LearnedRun {
    /// The run's seed.
    pub seed: u64,
    /// The sup-norm distance from its Q to the exact one, or from its gain. Without the exact answer it is NaN.
    pub error: f64,
    /// The worst-case value of the policy that is greedy in its Q.
    pub value: f64,
    /// The value that its Q claims.
    pub claim: f64,
    /// How it got there. Every run has the same checkpoints.
    pub curve: Vec<CurvePoint>,
}

/// A run at a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    /// The updates so far.
    pub updates: u64,
    /// As [`LearnedRun::error`].
    pub error: f64,
    /// As [`LearnedRun::claim`].
    pub claim: f64,
}

impl LearnedRun {
    pub(crate) fn new(seed: u64, value: f64, curve: Vec<CurvePoint>) -> Self {
        let CurvePoint { error, claim, .. } = curve[curve.len() - 1];
        Self { seed, error, value, claim, curve }
    }
}

/// What Q-learning found, with the kinds of solution and of policy that its model has.
#[derive(Clone, Debug)]
pub struct QLearning<Solution, Policy> {
    /// The exact answer, unless `learn.exact` is false.
    pub exact: Option<Solution>,
    /// How long each run was.
    pub effort: Effort,
    /// The runs, by seed.
    pub runs: Vec<LearnedRun>,
    /// The first run's greedy choices, with their own values.
    pub policy: Policy,
    /// How good that is.
    pub quality: Quality,
    /// The first run's Q.
    pub q: QValues,
    /// Under the average criterion, the gains and their intervals.
    pub gains: Option<GainLearning>,
}

impl QLearning<(), Plan> {
    /// This result in a model's own types.
    pub(crate) fn with<S, P>(self, exact: Option<S>, policy: impl FnOnce(Plan) -> P) -> QLearning<S, P> {
        let Self { effort, runs, policy: plan, quality, q, gains, .. } = self;
        QLearning { exact, effort, runs, policy: policy(plan), quality, q, gains }
    }
}

/// A run at its end. Only the first keeps its policy and its Q.
struct Finished<T> {
    run: LearnedRun,
    more: T,
    kept: Option<(Examined, QValues)>,
}

impl Learner<'_> {
    /// Every seed's run against the examiner's ball. `read` turns a Q into its policy on the examiner's table, and into
    /// whatever else is wanted of each run.
    pub fn learn_all<T: Send>(
        &self,
        examiner: &Examiner,
        observer: &dyn Observer,
        read: impl Fn(&[f64]) -> (Greedy, T) + Sync,
    ) -> Result<(QLearning<(), Plan>, Vec<T>)> {
        let (ball, seeds) = (examiner.game.ball, Vec::from_iter(self.settings.seeds.clone()));
        let exact_q = examiner.exact.map(|exact| self.exact_q(ball, &exact.values));
        let shown = |runs: &dyn RunGroup, run| {
            q_values(&self.rows, examiner.sense, &runs.snapshot(run).q, runs.visits(run), false)
        };
        // From the checkpoint with the place `first_test` on, the runs end as soon as their policies suffice.
        let complete = |runs: &mut dyn RunGroup, own: &[u64], checkpoints: &[u64], first_test: usize| {
            let (mut curves, mut done, mut finished) = (vec![Vec::new(); own.len()], 0, Vec::new());
            for (place, &updates) in checkpoints.iter().enumerate() {
                runs.advance_observed(&self.rows, updates - std::mem::replace(&mut done, updates), observer)?;
                let mut suffices = place >= first_test;
                finished.clear();
                for (run, (&seed, curve)) in own.iter().zip(&mut curves).enumerate() {
                    let snapshot = runs.snapshot(run);
                    let error = exact_q.as_ref().map_or(f64::NAN, |exact| distance(&snapshot.q, exact));
                    let ((values, choices), more) = read(&self.visited_q(snapshot));
                    curve.push(CurvePoint { updates, error, claim: (examiner.headline)(&values) });
                    if observer.wants_checkpoints() {
                        observer.checkpoint(seed, updates, &shown(runs, run));
                    }
                    if place >= first_test {
                        let examined = examiner.examine(choices, Learned { seed, updates }, observer)?;
                        suffices &= examined.suffices();
                        let summary = LearnedRun::new(seed, examined.value, curve.clone());
                        let kept = (seed == seeds[0]).then(|| (examined, shown(runs, run)));
                        finished.push(Finished { run: summary, more, kept });
                    }
                }
                if suffices {
                    break;
                }
            }
            Ok(finished)
        };
        let learn = |stage, seeds: &[u64], checkpoints: &[u64], first_test| {
            let updates = checkpoints[checkpoints.len() - 1];
            observer.begin(stage, Some(updates.saturating_mul(seeds.len() as u64)));
            let complete = |runs: &mut dyn RunGroup, _: &[usize], own: &[u64]| {
                complete(runs, own, checkpoints, first_test)
            };
            let groups = self.drive(std::slice::from_ref(ball), seeds, complete)?;
            Ok(groups.into_iter().flatten().collect::<Vec<Finished<T>>>())
        };

        let is_open_ended = self.settings.updates.is_none() && self.replay.is_none();
        let most = if self.settings.updates.is_some() { self.effort.updates } else { self.affordable() };
        let mut checkpoints = curve_up_to(self.effort.updates.min(most), self.effort.pairs);
        let (first_test, mut finished) = (checkpoints.len() - 1, Vec::new());
        if is_open_ended {
            while let Some(&last) = checkpoints.last().filter(|&&last| last < most) {
                checkpoints.push(most.min((last as f64 * GROWTH).ceil() as u64));
            }
            finished = learn("learning until the policy is good", &seeds[..1], &checkpoints, first_test)?;
            checkpoints.truncate(finished[0].run.curve.len());
        }
        if finished.len() < seeds.len() {
            finished.extend(learn(
                "learning",
                &seeds[finished.len()..],
                &checkpoints,
                checkpoints.len() - 1,
            )?);
        }
        let (first, q) = finished[0].kept.take().expect("the first run keeps its policy");
        let (runs, more) = finished.into_iter().map(|own| (own.run, own.more)).unzip();
        let effort = Effort { updates: checkpoints[checkpoints.len() - 1], ..self.effort };
        let quality = first.quality(is_open_ended);
        Ok((QLearning { exact: None, effort, runs, policy: first.plan, quality, q, gains: None }, more))
    }

    /// The updates in about a minute's work. A log is gone through once at least.
    fn affordable(&self) -> u64 {
        let (walks, stages) =
            (!matches!(self.settings.order, VisitOrder::Passes { .. }), self.criterion.stages());
        let each = update_work(self.rows.shape(), stages, self.mdp.is_some(), walks) + nature_work(self.mdp);
        ((MOST_WORK / each) as u64)
            .max(self.replay.as_ref().map_or(1, |log| (log.order.len() * stages) as u64))
    }
}
