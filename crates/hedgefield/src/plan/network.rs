//! A policy with no grid as a plan. It claims no value: each one that it gives is measured on the real population.

use super::grid::evaluate::Decision;
use super::linear::Replanner;
use super::paths::{self, Feedback, Matrix, Trained, Unfamiliar};
use super::planned::{check_fits, is_start};
use super::policy::situation_at;
use super::{Audit, KeptRisk, Planned, Remedy, Verdict};
use crate::ambiguity::{Balls, Scratch};
use crate::control::{Context, Controller, ValueFunction, act_many};
use crate::error::{Error, Result};
use crate::options::{Options, Planner};
use crate::population::{Batch, Criterion, Model, Risk, Stepper};
use crate::runtime::progress::{Observer, Quiet, Silent};
use crate::simulate::risks::chances;
use crate::simulate::{Baseline, Effort, Levels, RandomStart, SimulateOptions, write_returns};
use crate::tabular::status::Status;

/// With more shock values than this, following the policy after each would take too long.
const JUDGED_SHOCKS: usize = 16;

/// A policy that a constant one beats is told to train so many times as long.
const MORE_ITERATIONS: u64 = 4;

/// The array that holds each risk's chance, its standard error and its price.
const RISKS: &str = "risks";

/// The share of the usual paths that confirm the risks of a plan whose training was stopped.
const HURRIED: f64 = 0.1;

/// What takes the decisions.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a plan has only one")]
pub(super) enum Decider {
    Network(Feedback),
    Programme(Replanner),
}

/// A small neural network from the situation to the decision or, for a restless bandit, a [`Replanner`].
#[derive(Clone)]
pub struct NetworkPolicy {
    pub(super) decider: Decider,
    pub(super) options: Options,
    pub(super) balls: Balls,
    pub(super) iterations: u64,
    pub(super) finished: bool,
    pub(super) verdict: Option<Verdict>,
    /// The rows of the array [`RISKS`].
    pub(super) risks: Vec<[f64; 3]>,
}

/// Everything in a [`NetworkPolicy`] but its model.
#[derive(Clone, Debug, PartialEq)]
pub struct NetworkRecord {
    /// The options.
    pub options: Options,
    /// The planner that made it.
    pub planner: Planner,
    /// Its weights, and how it measures a situation. A linear programme has none.
    pub matrices: Vec<Matrix>,
    /// The gradient steps that its training was to take.
    pub iterations: u64,
    /// Whether it took them all.
    pub finished: bool,
    /// What its check on the real population found.
    pub verdict: Option<Verdict>,
}

impl NetworkPolicy {
    /// Trains a network for a checked model. It may start from any of `teachers`.
    pub(super) fn train(
        model: &Model,
        options: &Options,
        balls: &Balls,
        teachers: &[&dyn Controller],
        observer: &dyn Observer,
    ) -> Result<Self> {
        let trained =
            paths::train(model, balls, teachers, options.solve.iterations, options.solve.seed, observer)?;
        Self::new(trained, options, balls, observer)
    }

    /// Measures a network's risks on new paths.
    pub(super) fn new(
        trained: Trained,
        options: &Options,
        balls: &Balls,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let Trained { policy, iterations, prices, mut interrupted } = trained;
        let confirm = |share, observer: &dyn Observer| {
            chances(&policy.model, balls, &policy, !options.solve.seed, share, observer)
        };
        let found = match if interrupted { Err(Error::Interrupted) } else { confirm(1.0, &Quiet(observer)) } {
            Err(Error::Interrupted) => {
                interrupted = true;
                confirm(HURRIED, &Silent)?
            }
            found => found?,
        };
        Ok(Self {
            risks: found
                .iter()
                .zip(prices)
                .map(|(own, price)| [own.chance, own.standard_error, price])
                .collect(),
            decider: Decider::Network(policy),
            options: options.clone(),
            balls: balls.clone(),
            iterations,
            finished: !interrupted,
            verdict: None,
        })
    }

    /// How it stands with each of its model's risks.
    pub fn risks(&self) -> Vec<KeptRisk> {
        let kept = |(risk, &[chance, standard_error, price]): (&Risk, &[f64; 3])| KeptRisk {
            name: risk.name.clone(),
            allowed: risk.chance,
            chance,
            standard_error,
            kept: chance <= risk.chance,
            price,
        };
        self.model().structure().risk_list().iter().zip(&self.risks).map(kept).collect()
    }

    /// The model that was solved.
    pub fn model(&self) -> &Model {
        match &self.decider {
            Decider::Network(own) => &own.model,
            Decider::Programme(own) => &own.model,
        }
    }

    /// The planner that made it.
    pub fn planner(&self) -> Planner {
        self.feedback().map_or(Planner::LinearProgramme, |_| Planner::Paths)
    }

    fn feedback(&self) -> Option<&Feedback> {
        if let Decider::Network(own) = &self.decider { Some(own) } else { None }
    }

    fn controller(&self) -> &dyn Controller {
        match &self.decider {
            Decider::Network(own) => own,
            Decider::Programme(own) => own,
        }
    }

    /// The options that it was solved with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The gradient steps that its training was to take.
    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    pub(super) fn status(&self) -> Status {
        Status { error_bound: f64::INFINITY, converged: self.finished, sweeps: 0, learned: None }
    }

    /// The ways in which a whole situation is unlike those that it was trained on at that step.
    pub fn unfamiliar(&self, situation: &[f64], step: usize) -> Vec<Unfamiliar> {
        let mut found = self.feedback().map_or(Vec::new(), |own| own.unfamiliar(situation, step));
        if self.model().dynamics.fitted_terms().is_some() {
            // A fit leaves specks in states that the simulator keeps empty, and the other way round.
            const SPECK: f64 = 1e-3;
            found.retain(|own| own.value < own.seen[0] - SPECK || own.value > own.seen[1] + SPECK);
        }
        found
    }

    /// As [`Policy::act`](super::Policy::act), with the verdict from there.
    pub fn act(
        &self,
        shares: &[f64],
        last: Option<&[f64]>,
        step: usize,
        observer: &dyn Observer,
    ) -> Result<(Decision, Verdict)> {
        let model = self.model();
        model.criterion.check_step(step)?;
        let (latest, situation) = (model.shock.needed_last(last)?, situation_at(model, shares, step, None)?);
        let lasts = Vec::from_iter(last.map(Vec::from));
        let mut policy =
            act_many(model, self, &situation[..model.known_len()], &lasts, step, &Quiet(observer))?;
        let worst_law = self.worst_law(&situation, &policy, latest, step, observer)?;
        let verdict = match self.verdict.filter(|_| is_start(model, &situation, latest, step)) {
            Some(verdict) => verdict,
            None => {
                let (start, last) = (Some(situation), last.map(Vec::from));
                let place = SimulateOptions { start, last, step, ..Default::default() };
                let judged = self.judge(&place, Effort::judging(model), observer)?;
                Audit::judged(self, None, &judged, &place, observer)?.verdict_on(None)
            }
        };
        let decision = Decision {
            levers: policy.split_off(model.states.count() * model.actions.count()),
            policy,
            value: verdict.value,
            worst_law,
            last: (model.shock.law.rows() > 1).then_some(latest),
            runner_up: None,
            outside: Vec::new(),
        };
        Ok((decision, verdict))
    }

    /// The law that most harms a decision, by what follows each shock value on the real population. The critic
    /// knows only the training paths, so it is a last resort, as for the long-run average, which forgets a shock.
    fn worst_law(
        &self,
        situation: &[f64],
        decision: &[f64],
        last: usize,
        step: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        let (model, ball) = (self.model(), self.balls.at(last));
        let (mut stepper, mut law) = (Stepper::new(model), ball.law().to_vec());
        stepper.batch.resize(1);
        stepper.batch.set_step(step);
        stepper.batch.set(0, situation, decision);
        stepper.run()?;
        let mut returns = vec![0.0; law.len()];
        write_returns(model, &stepper.step, self.value_function(), step, &mut returns);
        let goes_on = model.criterion != Criterion::Average && model.criterion.check_step(step + 1).is_ok();
        if goes_on && !ball.is_fixed() && law.len() <= JUDGED_SHOCKS {
            let judged = |shock: usize| {
                let mut next = situation.to_vec();
                stepper.step.write_next(0, shock, &mut next);
                let last = (model.shock.law.rows() > 1).then(|| model.shock.values[shock].clone());
                let place = SimulateOptions { start: Some(next), last, step: step + 1, ..Default::default() };
                let later = self.judge(&place, Effort::judging(model).hurried(), observer)?.value;
                Ok(model.sense.apply(stepper.step.payoff(shock)[0]) + model.criterion.discount() * later)
            };
            returns = (0..law.len()).map(judged).collect::<Result<_>>().unwrap_or(returns);
        }
        // Where the shock makes no difference, every law is as bad as any other.
        if returns.iter().any(|&own| own != returns[0]) {
            ball.worst(&returns, &mut law, &mut Scratch::default());
        }
        Ok(law)
    }

    /// This policy as plain data.
    pub fn record(&self) -> NetworkRecord {
        let &Self { iterations, finished, verdict, .. } = self;
        let (options, mut matrices) =
            (self.options.clone(), self.feedback().map_or(Vec::new(), Feedback::matrices));
        let risks = Matrix { name: RISKS.into(), shape: [self.risks.len(), 3], numbers: self.risks.concat() };
        matrices.extend((!self.risks.is_empty()).then_some(risks));
        NetworkRecord { planner: self.planner(), options, matrices, iterations, finished, verdict }
    }

    /// The policy that gave `record`, which is refused unless it fits `model`.
    pub fn restore(model: &Model, record: NetworkRecord) -> Result<Self> {
        let (model, NetworkRecord { planner, options, matrices, iterations, finished, verdict }) =
            (&model.checked()?, record);
        options.validate(model.shock.count())?;
        if model.start.is_none() {
            return Err(Error::invalid("start", "a network's model has a start", "solve the model again"));
        }
        let balls = Balls::new(&model.shock, &options.ambiguity, model.criterion.discount())?;
        let risks = matrices
            .iter()
            .find(|own| own.name == RISKS)
            .map_or(Vec::new(), |own| own.numbers.as_chunks().0.to_vec());
        if risks.len() != model.structure().risk_list().len() {
            return Err(Error::invalid(RISKS, "the plan was made for other risks", "solve the model again"));
        }
        Ok(Self {
            risks,
            decider: match planner {
                Planner::LinearProgramme => Decider::Programme(Replanner::new(model)?),
                _ => Decider::Network(Feedback::restore(model, &matrices)?),
            },
            options,
            balls,
            iterations,
            finished,
            verdict,
        })
    }
}

impl Controller for NetworkPolicy {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        self.controller().decide(batch, context)
    }

    fn value_function(&self) -> Option<&dyn ValueFunction> {
        self.controller().value_function()
    }

    fn check_fits(&self, model: &Model) -> Result<(), String> {
        check_fits(self.model(), model)
    }

    fn work(&self, shares: &[f64]) -> usize {
        self.controller().work(shares)
    }
}

impl Planned for NetworkPolicy {
    fn model(&self) -> &Model {
        self.model()
    }

    fn balls(&self) -> &Balls {
        &self.balls
    }

    fn error_bound(&self) -> f64 {
        0.0
    }

    fn has_solved_values(&self) -> bool {
        false
    }

    fn levels(&self, changed: Option<&Model>) -> Result<Levels> {
        Ok(Levels::of(changed.unwrap_or(self.model())))
    }

    fn random_start(&self, _: usize, _: Option<usize>) -> Option<Box<dyn RandomStart + '_>> {
        None
    }

    fn may_extrapolate(&self) -> bool {
        false
    }

    fn remedy(&self, _: bool, elsewhere: bool, _: &Baseline) -> Remedy {
        if self.feedback().is_none() {
            Remedy::Paths
        } else if elsewhere {
            Remedy::Retrain
        } else {
            Remedy::Iterations(MORE_ITERATIONS * self.iterations.max(1))
        }
    }
}
