//! What the plan for the model's own radius means: today's decision, and what follows on the real population.

use super::choosing::{self, Probe, optional};
use super::map::PolicyMap;
use crate::control::Named;
use crate::error::Result;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::{Assessment, Audit, KeptRisk, Planned, Policy, assess};
use crate::population::{Criterion, Event, Glossary, Observation};
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::{Chance, Comparison, Effort, Measured, SimulateOptions, Simulation, compare_within};

/// The least and the most (policy, shock value) cases that each part of a briefing aims for. With no start
/// and no event it has little to say, and takes no more than a sweep of the grid.
const MIN_CASES: f64 = 1e5;
const MAX_CASES: f64 = 2e7;

/// One plan, ready to be explained. Values are in the model's own terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Briefing {
    /// The radius planned for.
    pub radius: f64,
    /// The grid's worst-case value, or a network's on the real population.
    pub value: f64,
    /// A bound on its distance from the grid's exact one.
    pub error_bound: f64,
    /// The grid, in words.
    pub grid: String,
    /// The number of its points: 0 if the plan is a network.
    pub grid_points: usize,
    /// The states' names.
    pub states: Vec<String>,
    /// The actions' names.
    pub actions: Vec<String>,
    /// The name of each lever entry.
    pub levers: Vec<String>,
    /// Its labels, head count, calendar, stocks and outcomes.
    pub glossary: Glossary,
    /// For each state, whether the planner has more than one choice.
    pub steered: Vec<bool>,
    /// Today's population.
    pub start: Option<Vec<f64>>,
    /// The decision there: entry `state * actions + action` is that action's share in that state, and the levers follow.
    pub decision: Option<Vec<f64>>,
    /// The next best decision, and how much worse it is.
    pub runner_up: Option<(Vec<f64>, f64)>,
    /// The shock's values.
    pub shock_values: Vec<Vec<f64>>,
    /// If the shock is persistent, the latest value, which the laws and the map follow: the model's, or else the first.
    pub last: Option<String>,
    /// Their reference law.
    pub law: Vec<f64>,
    /// The adversary's law today or, with no start, on average over the grid. `None` without an adversary.
    pub worst_law: Option<Vec<f64>>,
    /// The events that the simulations count.
    pub events: Vec<Event>,
    /// What follows under the reference law and then, if there is one, against the adversary.
    pub outlooks: Vec<Outlook>,
    /// The plan and then the model's rules, side by side. `None` without a rule or a start.
    pub rules: Option<Comparison>,
    /// The rules that read something which the plan cannot see.
    pub informed_rules: Vec<String>,
    /// All that the plan sees, unless it sees the whole population.
    pub observations: Vec<Observation>,
    /// How it stands with each of the model's risks.
    pub risks: Vec<KeptRisk>,
    /// How it fares under each unknown, and what it loses by not seeing the population.
    pub assessment: Assessment,
    /// The grid's claim against a simulation.
    pub audit: Audit,
    /// The decision at other populations, unless it is the same at all of them or too slow to find.
    pub map: Option<PolicyMap>,
    /// Today's decision at further radii, between which [`Choosing::switches`](super::Choosing::switches) lie.
    pub probes: Vec<Probe>,
    /// The plan itself, in the process that made it.
    pub policy: Held,
    /// Room for the plan in a form that can be stored, which is its caller's business.
    pub stored_policy: Vec<u8>,
}

/// A policy that takes no part in comparisons.
#[derive(Clone, Default)]
pub struct Held(pub Option<Policy>);

impl PartialEq for Held {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for Held {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

/// What follows under one kind of shocks.
#[derive(Clone, Debug, PartialEq)]
pub struct Outlook {
    /// The plan and the best constant policy.
    pub simulation: Simulation,
    /// The constant decision in which every state keeps to its default, and every lever to its start or its least.
    pub default_policy: Vec<f64>,
    /// Its value on the same shocks.
    pub default_value: Measured,
    /// The chance of each event under it.
    pub default_events: Vec<Chance>,
    /// The total of each outcome under it. A study from the first release has none.
    pub default_outcomes: Vec<Measured>,
}

impl Briefing {
    /// How far the grid's value was seen to be from the real population's.
    pub fn grid_error(&self) -> f64 {
        self.audit.gap(self.value) + self.error_bound
    }

    /// `problem` is the one that a grid's `policy` was solved from, and `audit` is the policy's.
    pub(super) fn of(
        problem: Option<&Problem>,
        policy: &Policy,
        audit: Audit,
        radii: &[f64],
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (model, quiet) = (policy.model(), &Quiet(observer));
        let (grid, policies) = (policy.grid(), problem.map(|own| &own.policies));
        let sweep =
            policy.points() as f64 * policies.map_or(0.0, |own| own.total()) * model.shock.count() as f64;
        let thorough = model.start.is_some() || !model.events().is_empty();
        let most = if grid.is_some() { MAX_CASES } else { Effort::judging(model).cases };
        let cases = if thorough { most } else { sweep.clamp(MIN_CASES, MAX_CASES) };

        let outlook = |adversary| {
            let options = SimulateOptions { adversary, ..Default::default() };
            let effort = Effort {
                doublings: 2,
                tail: Effort::QUICK.tail,
                cases,
                max_cases: 10.0 * cases,
                ..Effort::FULL
            };
            let (simulation, _) = policy.simulate(None, &options, effort, quiet)?;
            let default_policy =
                policies.map_or_else(|| model.idle_decision(), |own| own.default_decision(model));
            let (default_value, default_events, default_outcomes) =
                policy.with_simulator(None, &options, |simulator, _| {
                    simulator.constant_beside(
                        default_policy.clone(),
                        &policy.levels(None)?,
                        &simulation,
                        quiet,
                    )
                })?;
            Ok(Outlook { simulation, default_policy, default_value, default_events, default_outcomes })
        };
        let kinds = &[false, true][..if !thorough {
            0
        } else if policy.balls().is_fixed() {
            1
        } else {
            2
        }];
        let outlooks = optional(kinds.iter().copied().map(outlook).collect::<Result<Vec<_>>>())?;
        let value = grid.map(GridPolicy::claim).or(policy.verdict().map(|own| own.value)).unwrap_or(f64::NAN);
        let effort = Effort { cases, max_cases: 50.0 * cases, ..Effort::QUICK };
        let audit = match (audit, &outlooks) {
            (audit @ Audit::Done { .. }, _) => audit,
            (_, Err(reason)) => Audit::Failed(reason.clone()),
            (Audit::None, _) => Audit::within(policy, value, &SimulateOptions::default(), effort, observer)?,
            (failed, _) => failed,
        };
        let outlooks = outlooks.unwrap_or_default();

        let rules = &policy.options().rules;
        let compared = (model.start.is_some() && !rules.is_empty()).then(|| {
            // No rule has an empty name.
            let all = [&[Named::new("", policy.clone())], &rules[..]].concat();
            let effort = Effort { doublings: 2, tail: Effort::QUICK.tail, cases, ..Effort::FULL };
            compare_within(
                model,
                &policy.options().ambiguity,
                &all,
                &SimulateOptions::default(),
                effort,
                quiet,
            )
        });

        let last = model.shock.last.unwrap_or(0);
        let today = model.start.as_ref().and_then(|start| policy.act(start, None, 0).ok());
        Ok(Self {
            radius: policy.options().ambiguity.radius,
            value,
            error_bound: Planned::error_bound(policy),
            grid: grid.map_or("none".into(), |own| own.layout().to_string()),
            grid_points: policy.points(),
            states: model.states.names.clone(),
            actions: model.actions.names.clone(),
            levers: model.structure().lever_names(),
            glossary: model.glossary(),
            steered: match policies {
                Some(own) => own.counts().map(|count| count > 1).collect(),
                None => {
                    model.allowed.iter().map(|own| own.actions(model.actions.count()).len() > 1).collect()
                }
            },
            start: model.start.clone(),
            decision: policy.network().map_or_else(
                || today.as_ref().map(|today| today.entries()),
                |_| policy.first_decision().ok(),
            ),
            runner_up: today
                .clone()
                .and_then(|today| today.runner_up)
                .map(|second| ([second.policy, second.levers].concat(), second.margin)),
            shock_values: model.shock.values.clone(),
            last: (model.shock.law.rows() > 1).then(|| model.shock.label(last)),
            law: model.shock.law.after(last).to_vec(),
            worst_law: if policy.balls().is_fixed() {
                None
            } else if let Some(grid) = grid {
                choosing::worst_law(grid, &grid.ball, last, model.start.as_deref(), false).ok()
            } else {
                today.map(|today| today.worst_law)
            },
            events: model.events().to_vec(),
            map: optional(PolicyMap::of(policy, &outlooks, cases, quiet))?.unwrap_or_default(),
            probes: optional(
                problem.zip(grid).map_or(Ok(Vec::new()), |(problem, grid)| {
                    choosing::probes(problem, grid, radii, observer)
                }),
            )?
            .unwrap_or_default(),
            outlooks,
            rules: compared.transpose()?,
            informed_rules: rules
                .iter()
                .filter(|own| own.controller.sees_hidden())
                .map(|own| own.name.clone())
                .collect(),
            observations: model.structure().observations.as_ref().map_or(Vec::new(), |own| own.list.clone()),
            risks: policy.risks(),
            assessment: assess(policy, observer)?,
            audit,
            policy: Held(Some(policy.clone())),
            stored_policy: Vec::new(),
        })
    }
}

/// How a criterion adds up payoffs, to follow "cost" or "reward".
pub fn criterion_words(criterion: Criterion) -> String {
    match criterion {
        Criterion::Average => "per step in the long run".into(),
        Criterion::Horizon { steps, discount: 1.0 } => format!("summed over {steps} steps"),
        Criterion::Horizon { steps, discount } => {
            format!("summed over {steps} steps with a discount of {discount} a step")
        }
        Criterion::Discounted(1.0) => "summed until the process rests".into(),
        Criterion::Discounted(discount) => {
            format!("summed over all future steps with a discount of {discount} a step")
        }
    }
}
