//! A grid's policy as the simulator sees it: a controller, a value function and a law of first populations.

use std::cell::RefCell;

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Lookahead;
use crate::ambiguity::Balls;
use crate::control::{Checked, Context, Controller, ValueFunction};
use crate::error::Result;
use crate::options::AmbiguityOptions;
use crate::plan::grid::points::{Policies, Stencils};
use crate::plan::grid::policy::Policy;
use crate::population::{Allowed, Batch, Criterion, Law, Model};
use crate::runtime::progress::Observer;
use crate::simulate::{Effort, Keep, Levels, RandomStart, Scale, SimulateOptions, Simulation, Simulator};

/// How hard the comparison of two plans on common shocks works.
const PAIRED: Effort = Effort { paths: 512, cases: 8e6, ..Effort::QUICK };

impl Controller for Policy {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        let states = self.model().states.count();
        let (mut populations, mut policy) =
            (vec![0.0; batch.len() * states], vec![0.0; states * self.model().actions.count()]);
        populations
            .chunks_exact_mut(states)
            .enumerate()
            .for_each(|(case, own)| batch.write_shares(case, own));
        Lookahead::new(self).decide(&populations, context.lasts, context.step, |case, turn| {
            self.problem.policies.write_policy(turn.shares, turn.best.pair as u32, &mut policy);
            batch.set(case, &[], &policy);
        })
    }

    fn value_function(&self) -> Option<&dyn ValueFunction> {
        Some(self)
    }

    fn check_fits(&self, model: &Model) -> Result<(), String> {
        let own = self.model();
        let shorter =
            own.criterion.horizon().is_some_and(|own| model.criterion.horizon().is_none_or(|its| its > own));
        let differences = [
            (own.states.names != model.states.names, "its states differ"),
            (own.actions.names != model.actions.names, "its actions differ"),
            (shorter, "its horizon is shorter"),
            (
                self.problem.rows() > 1 && own.shock.count() != model.shock.count(),
                "it decides by the latest shock, which has other values",
            ),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map_or(Ok(()), |(_, how)| Err(how.into()))
    }

    fn work(&self, shares: &[f64]) -> usize {
        self.problem.policies.count_at(shares)
    }

    fn extrapolates(&self, shares: &[f64]) -> bool {
        self.is_from_log() && self.stand_in(shares).is_some()
    }
}

impl ValueFunction for Policy {
    fn values(&self, columns: &[f64], last: usize, step: usize, values: &mut [f64]) {
        thread_local!(static LOCATED: RefCell<Stencils> = RefCell::default());
        let (known, rows) = (self.values_at(step), self.problem.rows());
        if known.is_empty() {
            return values.fill(0.0);
        }
        LOCATED.with_borrow_mut(|located| {
            self.problem.grid.locate(columns, located);
            located.remember(last % rows, rows);
            values.iter_mut().enumerate().for_each(|(case, value)| *value = located.mean(case, known));
        });
    }
}

/// Every point of a policy's grid alike, at one step.
struct AnyPoint<'a> {
    policy: &'a Policy,
    values: &'a [f64],
    mean: f64,
}

impl RandomStart for AnyPoint<'_> {
    fn draw(&self, last: usize, rng: &mut Xoshiro256PlusPlus) -> (Vec<f64>, f64) {
        let entry = self.policy.problem.state(rng.random_range(0..self.policy.points()), last);
        (self.policy.population(entry), self.values[entry] - self.mean)
    }
}

/// Follows a policy on the unrounded model, deciding at each step by looking one step ahead.
pub fn simulate(policy: &Policy, options: &SimulateOptions, observer: &dyn Observer) -> Result<Simulation> {
    policy.simulate(options, Effort::FULL, observer).map(|(simulation, _)| simulation)
}

/// [`simulate`] in a changed world: the policy still decides by its own model, but `model` says what happens.
pub fn simulate_in(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    policy: &Policy,
    options: &SimulateOptions,
    observer: &dyn Observer,
) -> Result<Simulation> {
    let model = &model.checked()?;
    let balls = Balls::new(&model.shock, ambiguity, model.criterion.discount())?;
    let controller = Checked::new("", policy, model)?;
    // The constant policies are those of the changed world.
    let policies = Policies::new(model, &policy.options().grid)?;
    let levels = Levels { laws: policies.laws(), free: Vec::new() };
    let (simulation, _) = policy.with_simulator_in(model, &balls, options, |simulator, options| {
        simulator.measure(&controller, true, &levels, options, Effort::FULL, observer)
    })?;
    Ok(Simulation { unreached: simulation.unreached.filter(|_| policy.is_from_log()), ..simulation })
}

impl Policy {
    /// The action laws that it was planned with. Those that the user fixed leave no other shares free.
    pub(crate) fn levels(&self) -> Levels<'_> {
        let model = self.model();
        let free = |allowed: &Allowed| match allowed {
            _ if self.problem.policies.is_chosen_by_user => Vec::new(),
            Allowed::Any => (0..model.actions.count()).collect(),
            Allowed::Actions(listed) => listed.clone(),
            Allowed::Levels(_) => Vec::new(),
        };
        Levels { laws: self.problem.policies.laws(), free: model.allowed.iter().map(free).collect() }
    }

    /// Does some work with the simulator that `options` ask for, and those options checked.
    pub(crate) fn with_simulator<T>(
        &self,
        options: &SimulateOptions,
        work: impl FnOnce(Simulator, &SimulateOptions) -> Result<T>,
    ) -> Result<T> {
        self.with_simulator_in(self.model(), &self.ball, options, work)
    }

    fn with_simulator_in<T>(
        &self,
        model: &Model,
        balls: &Balls,
        options: &SimulateOptions,
        work: impl FnOnce(Simulator, &SimulateOptions) -> Result<T>,
    ) -> Result<T> {
        let options = &options.checked(model)?;
        let (values, last) = (self.values_at(options.step), model.shock.latest(options.last.as_deref())?);
        let any_point = options.start.is_none().then(|| AnyPoint {
            policy: self,
            values,
            mean: self.problem.mean(values, last),
        });
        let simulator = options.simulator(model, balls, any_point.as_ref().map(|start| start as _))?;
        // A relative value that is wrong and keeps drifting would pass for a gain.
        let trusts_values = model.criterion != Criterion::Average;
        work(Simulator { values: Some(self), trusts_values, ..simulator }, options)
    }

    /// [`simulate`], with a given effort.
    pub(crate) fn simulate(
        &self,
        options: &SimulateOptions,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<(Simulation, Scale)> {
        let (mut simulation, scale) = self.with_simulator(options, |simulator, options| {
            simulator.measure(self, false, &self.levels(), options, effort, observer)
        })?;
        simulation.unreached = simulation.unreached.filter(|_| self.is_from_log());
        Ok((simulation, scale))
    }

    /// The totals of some paths from the start under one law. Any policy meets the same shocks on them.
    pub(crate) fn totals_under(&self, law: &Law, observer: &dyn Observer) -> Result<Vec<f64>> {
        self.with_simulator(
            &SimulateOptions { law: Some(law.clone()), ..Default::default() },
            |mut simulator, _| {
                let paths = simulator.set_length(None, PAIRED, simulator.cost_of(self, observer)?, 0)?;
                let totals = simulator.run(self, 0..paths, Keep::default(), observer)?.totals;
                Ok(totals.iter().map(|total| self.model().sense.apply(total.value)).collect())
            },
        )
    }
}
