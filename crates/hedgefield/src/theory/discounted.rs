//! The assumptions of Theorems 2.15 and 2.17, checked for a solved model, and what follows from them.

use super::iterations::IterationBound;
use super::metric::Metric;
use super::sample::{SampleFindings, Slope, sample};
use super::{Assumption, Claim, Constant, Constants, Discounted, Discretisation, Iterations};
use crate::error::{Error, Result};
use crate::options::{AmbiguityKind, BoundOptions, LearnOptions, Projection, Schedule};
use crate::plan::grid::points::{Layout, compositions};
use crate::plan::grid::policy::GridPolicy;
use crate::population::{Allowed, Criterion};
use crate::runtime::progress::Observer;

const BOTH: &[Claim] = &[Claim::Discretisation, Claim::Iterations];
const GRID: &[Claim] = &[Claim::Discretisation];
const LEARNING: &[Claim] = &[Claim::Iterations];

/// A given constant may fall short of the sample by this share, which is rounding in the model itself.
const SLACK: f64 = 1e-6;

/// A solved model with what its sample showed.
struct SampledModel<'a> {
    policy: &'a GridPolicy,
    states: Metric<'a>,
    discount: f64,
    learn: LearnOptions,
    constants: Constants,
    sample: SampleFindings,
}

pub(super) fn guarantees(policy: &GridPolicy, observer: &dyn Observer) -> Result<Discounted> {
    let (model, options) = (policy.model(), policy.options());
    let (states, learn) = (Metric::new(&model.states), options.learn.clone().unwrap_or_default());
    let mut assumptions = of_the_setting(policy, &learn);
    let defined = Assumption::new("defined", BOTH, "the model is defined off the grid");
    let sample = match sample(model, &states, options.bound.seed, observer) {
        Ok(sample) => sample,
        Err(Error::Invalid { problem, .. }) => {
            assumptions.push(defined.found(false, problem));
            return Ok(Discounted { assumptions, constants: None, discretisation: None, iterations: None });
        }
        Err(error) => return Err(error),
    };
    assumptions.push(defined.found(true, "at every sampled law"));
    let constants = constants(&options.bound, &sample)?;
    let case =
        SampledModel { policy, states, discount: model.criterion.discount(), learn, constants, sample };
    assumptions.extend(case.assumptions());
    let applies = |claim| assumptions.iter().all(|each| each.holds || !each.needed_by.contains(&claim));
    Ok(Discounted {
        constants: Some(constants),
        discretisation: case.discretisation().filter(|_| applies(Claim::Discretisation)),
        iterations: applies(Claim::Iterations).then(|| case.iterations()).flatten(),
        assumptions,
    })
}

impl Assumption {
    /// One that holds, with nothing more to say.
    fn new(name: &'static str, needed_by: &'static [Claim], statement: &'static str) -> Self {
        Self { name, statement, holds: true, finding: String::new(), needed_by }
    }

    fn found(self, holds: bool, finding: impl Into<String>) -> Self {
        Self { holds, finding: finding.into(), ..self }
    }

    /// With a finding only if it fails.
    fn unless(self, fails: bool, finding: &str) -> Self {
        if fails { self.found(false, finding) } else { self }
    }
}

/// The assumptions that need no sample.
fn of_the_setting(policy: &GridPolicy, learn: &LearnOptions) -> Vec<Assumption> {
    let (model, layout) = (policy.model(), policy.layout());
    let (discount, exponent) = (model.criterion.discount(), learn.step_exponent);
    let mixes_all = |allowed: &Allowed| match allowed {
        Allowed::Any => true,
        Allowed::Actions(listed) => listed.len() == model.actions.count(),
        Allowed::Levels(_) | Allowed::Ranges(_) => false,
    };
    let rules = model.allowed.iter().zip(&model.states.names);
    let restricted: Vec<&str> = rules.filter(|(rule, _)| !mixes_all(rule)).map(|(_, name)| &**name).collect();
    let (even, kind) = (matches!(layout, Layout::Even { .. }), policy.options().ambiguity.kind);
    vec![
        Assumption::new("criterion", BOTH, "rewards are discounted for ever")
            .unless(!matches!(model.criterion, Criterion::Discounted(_)), "another criterion"),
        Assumption::new("worst-case", BOTH, "the worst case is exact")
            .unless(!policy.ball.is_exact(), "ambiguity.multipliers is set"),
        Assumption::new("shock", BOTH, "shocks are independent")
            .unless(model.shock.law.rows() > 1, "shock.law is a matrix, which the theorems do not cover"),
        Assumption::new("ball", BOTH, "the ball is a Wasserstein ball")
            .unless(kind != AmbiguityKind::Wasserstein, "the theorems do not cover this ambiguity.kind"),
        Assumption::new("policies", GRID, "every state may mix every action")
            .unless(!restricted.is_empty(), &format!("[policy] restricts {}", restricted.join(", "))),
        Assumption::new("grid", GRID, "the grid is even")
            .found(even, if even { layout.to_string() } else { format!("{layout}; set grid.resolution") }),
        Assumption::new("discount", LEARNING, "the discount is below 1/3")
            .found(discount < 1.0 / 3.0, discount.to_string()),
        Assumption::new("step", LEARNING, "the step exponent is between 1/2 and 1").found(
            exponent.is_some_and(|w| w < 1.0),
            exponent.map_or("learn.step_exponent is not set".into(), |w| w.to_string()),
        ),
        Assumption::new("covering", LEARNING, "every pair is updated within a fixed time").unless(
            covering_time(learn.schedule, 1.0).is_none(),
            "learn.schedule is neither shuffled nor synchronous",
        ),
    ]
}

/// Under shuffling, a pair can come first in one pass and last in the next.
fn covering_time(schedule: Schedule, pairs: f64) -> Option<f64> {
    let times = [(Schedule::Synchronous, 1.0), (Schedule::Shuffled, 2.0 * pairs - 1.0)];
    times.into_iter().find(|(each, _)| *each == schedule).map(|(_, time)| time)
}

fn constants(given: &BoundOptions, sample: &SampleFindings) -> Result<Constants> {
    let settle = |key: &str, given: Option<f64>, Slope { steepest: least, unbounded }| match given {
        None => Ok(Constant { value: if unbounded { f64::INFINITY } else { least }, estimated: true }),
        Some(value) if value >= least * (1.0 - SLACK) => Ok(Constant { value, estimated: false }),
        Some(value) => Err(Error::invalid(
            format!("bound.{key}"),
            format!("{value} is too small: a sample of the model shows at least {}", least as f32),
            "raise it, or leave it out to have it estimated",
        )),
    };
    // Remark 2.3 doubles the constants on the way from one agent to the population.
    let half = |slope: Slope| Slope { steepest: slope.steepest / 2.0, ..slope };
    let size = Slope { steepest: sample.payoffs.0.abs().max(sample.payoffs.1.abs()), unbounded: false };
    Ok(Constants {
        transition_lipschitz: settle(
            "transition_lipschitz",
            given.transition_lipschitz,
            half(sample.transition),
        )?,
        reward_lipschitz: settle("reward_lipschitz", given.reward_lipschitz, half(sample.reward))?,
        reward_size: settle("reward_size", given.reward_size, size)?,
    })
}

impl Constant {
    /// `symbol = value`, with where the value comes from.
    fn describe(self, symbol: &str) -> String {
        let shown = format!("{:.3e}", self.value).parse::<f64>().unwrap_or(self.value);
        match (self.value.is_finite(), self.estimated) {
            (false, _) => format!("{symbol} has no limit in the sample: a jump, or an infinite slope"),
            (true, true) => format!("{symbol} = {shown} (estimated: a lower bound)"),
            (true, false) => format!("{symbol} = {shown} (given)"),
        }
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { value: change(self.value), ..self }
    }
}

impl SampledModel<'_> {
    /// How much one discounted step can stretch the distance between populations.
    fn stretch(&self) -> Constant {
        let stretch = |lipschitz| if self.discount > 0.0 { 2.0 * self.discount * lipschitz } else { 0.0 };
        self.constants.transition_lipschitz.map(stretch)
    }

    fn q_max(&self) -> Constant {
        self.constants.reward_size.map(|size| size / (1.0 - 3.0 * self.discount))
    }

    fn value_range(&self) -> f64 {
        (self.sample.payoffs.1 - self.sample.payoffs.0) / (1.0 - self.discount)
    }

    fn assumptions(&self) -> Vec<Assumption> {
        let Constants { transition_lipschitz: motion, reward_lipschitz: reward, .. } = self.constants;
        let (stretch, q_max, shocked) = (self.stretch(), self.q_max(), self.sample.payoff_uses_shock);
        let finding = if shocked { "it uses `shock`" } else { "at every sampled law" };
        let mut assumptions = vec![
            Assumption::new("payoff", BOTH, "the payoff does not depend on the shock")
                .found(!shocked, finding),
            Assumption::new("transition", GRID, "the transition is Lipschitz")
                .found(motion.value.is_finite(), motion.describe("C_F")),
            Assumption::new("reward", GRID, "the payoff is Lipschitz")
                .found(reward.value.is_finite(), reward.describe("C_r")),
            // An estimate approaches from below, so one within rounding of 1 stands for 1.
            Assumption::new("contraction", GRID, "2 × discount × C_F is below 1")
                .found(stretch.value < 1.0 - SLACK, stretch.describe("2 β C_F")),
        ];
        // With a higher discount there is no Q_max to compare with.
        if self.discount < 1.0 / 3.0 {
            let initial = Assumption::new("initial", LEARNING, "Q starts within ±Q_max");
            assumptions
                .push(initial.found(self.learn.initial_q.abs() <= q_max.value, q_max.describe("Q_max")));
        }
        assumptions
    }

    fn discretisation(&self) -> Option<Discretisation> {
        let Layout::Even { resolution, projection } = self.policy.layout() else { return None };
        let (space, reward) = (&self.policy.model().actions, self.constants.reward_lipschitz);
        let (actions, laws) = (Metric::new(space), self.policy.problem.policies.counts().next()? as f64);
        let action_resolution = (1..).find(|&steps| compositions(steps, space.count()) >= laws - 0.5)?;
        let state_radius = self.states.net_radius(resolution, projection);
        let action_radius = actions.net_radius(action_resolution, Projection::Nearest);
        // The paper's 2 (C_r + β L C_F) equals L.
        let value_lipschitz = 2.0 * reward.value / (1.0 - self.stretch().value);
        let action_factor = value_lipschitz / (1.0 - self.discount);
        let state_factor = action_factor + value_lipschitz * actions.diameter / self.states.separation;
        let bound = state_factor * state_radius + action_factor * action_radius;
        Some(Discretisation {
            bound,
            value_bound: action_factor * (state_radius + action_radius) + self.policy.plan.error_bound,
            value_range: self.value_range(),
            vacuous: bound > 0.0 && bound >= self.value_range(),
            estimated: reward.estimated || self.stretch().estimated,
            value_lipschitz,
            state_factor,
            state_radius,
            action_factor,
            action_radius,
        })
    }

    fn iterations(&self) -> Option<Iterations> {
        let BoundOptions { error, confidence, .. } = self.policy.options().bound;
        let range = self.value_range();
        let error = error.unwrap_or(0.01 * if range > 0.0 { range } else { 1.0 });
        let pairs = self.policy.points() as f64 * self.policy.problem.policies.total();
        let covering_time = covering_time(self.learn.schedule, pairs)?;
        let (Constant { value: q_max, estimated }, exponent) = (self.q_max(), self.learn.step_exponent?);
        let setting = IterationBound {
            discount: self.discount,
            q_max,
            exponent,
            pairs,
            covering_time,
            error,
            confidence,
        };
        let (epochs, count) = setting.count();
        let updates = if self.learn.schedule == Schedule::Synchronous { count * pairs } else { count };
        let vacuous = error >= range;
        Some(Iterations {
            count,
            updates,
            error,
            confidence,
            vacuous,
            estimated,
            q_max,
            pairs,
            covering_time,
            epochs,
        })
    }
}
