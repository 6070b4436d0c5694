//! What any planner's result offers, and the simulations that follow from that alone.

use super::Remedy;
use crate::ambiguity::Balls;
use crate::control::{Checked, Controller};
use crate::error::Result;
use crate::options::AmbiguityOptions;
use crate::population::{Criterion, Law, Model};
use crate::runtime::progress::Observer;
use crate::simulate::{
    Baseline, Effort, Keep, Levels, RandomStart, Scale, SimulateOptions, Simulation, Simulator,
};

/// How hard the comparison of two plans on common shocks works.
const PAIRED: Effort = Effort { paths: 512, cases: 8e6, ..Effort::QUICK };

/// A controller that a planner made. Simulations, verdicts and events need no more of a plan than this.
pub(crate) trait Planned: Controller + Sized {
    /// The model that it was made for.
    fn model(&self) -> &Model;

    /// The laws that it guards against.
    fn balls(&self) -> &Balls;

    /// How far its claims may be from the exact solution of what the planner solved.
    fn error_bound(&self) -> f64;

    /// The action laws that it would choose from in a model.
    fn levels(&self, changed: Option<&Model>) -> Result<Levels>;

    /// The populations that its value is a mean over, where the model has no start.
    fn random_start(&self, step: usize, last: Option<usize>) -> impl RandomStart;

    /// Whether it was made from data that may not cover every population.
    fn may_extrapolate(&self) -> bool;

    /// What can mend it, once its claim disagrees or `constant` has beaten it, at its start or `elsewhere`.
    fn remedy(&self, agrees: bool, elsewhere: bool, constant: &Baseline) -> Remedy;

    /// Does some work with the simulator that `options` ask for, and those options checked.
    fn with_simulator<T>(
        &self,
        changed: Option<(&Model, &Balls)>,
        options: &SimulateOptions,
        work: impl FnOnce(Simulator, &SimulateOptions) -> Result<T>,
    ) -> Result<T> {
        let (model, balls) = changed.unwrap_or((self.model(), self.balls()));
        let (options, last) = (&options.checked(model)?, model.shock.latest(options.last.as_deref())?);
        let random = options.start.is_none().then(|| self.random_start(options.step, last));
        let simulator = options.simulator(model, balls, random.as_ref().map(|start| start as _))?;
        // A relative value that is wrong and keeps drifting would pass for a gain.
        let trusts_values = changed.is_none() && model.criterion != Criterion::Average;
        work(Simulator { values: self.value_function(), trusts_values, ..simulator }, options)
    }

    /// Follows it on its own model, or on a `changed` one with that model's ball.
    fn simulate(
        &self,
        changed: Option<(&Model, &AmbiguityOptions)>,
        options: &SimulateOptions,
        effort: Effort,
        observer: &dyn Observer,
    ) -> Result<(Simulation, Scale)> {
        let (simulation, scale) = match changed {
            None => self.with_simulator(None, options, |simulator, options| {
                simulator.measure(self, false, &self.levels(None)?, options, effort, observer)
            })?,
            Some((model, ambiguity)) => {
                let model = &model.checked()?;
                let balls = &Balls::new(&model.shock, ambiguity, model.criterion.discount())?;
                let controller = Checked::new("", self, model)?;
                self.with_simulator(Some((model, balls)), options, |simulator, options| {
                    simulator.measure(
                        &controller,
                        true,
                        &self.levels(Some(model))?,
                        options,
                        effort,
                        observer,
                    )
                })?
            }
        };
        Ok((
            Simulation { unreached: simulation.unreached.filter(|_| self.may_extrapolate()), ..simulation },
            scale,
        ))
    }

    /// The totals of some paths from the start under one law. Any plan meets the same shocks on them.
    fn totals_under(&self, law: &Law, observer: &dyn Observer) -> Result<Vec<f64>> {
        let options = SimulateOptions { law: Some(law.clone()), ..Default::default() };
        self.with_simulator(None, &options, |mut simulator, _| {
            let paths = simulator.set_length(None, PAIRED, simulator.cost_of(self, observer)?, 0)?;
            let totals = simulator.run(self, 0..paths, Keep::default(), observer)?.totals;
            Ok(totals.iter().map(|total| self.model().sense.apply(total.value)).collect())
        })
    }
}
