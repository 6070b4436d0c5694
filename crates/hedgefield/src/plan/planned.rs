//! What any planner's result offers, and the simulations that follow from that alone.

use super::Remedy;
use crate::ambiguity::Balls;
use crate::control::{Checked, Controller};
use crate::error::Result;
use crate::options::AmbiguityOptions;
use crate::population::{Criterion, Law, Model};
use crate::runtime::progress::Observer;
use crate::simulate::{
    Baseline, Effort, Judgement, Keep, Levels, RandomStart, Scale, SimulateOptions, Simulation, Simulator,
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

    /// Whether its values solve a Bellman equation, so that they give the worst law and stand in for what follows a path.
    fn has_solved_values(&self) -> bool;

    /// The action laws that it would choose from in a model.
    fn levels(&self, changed: Option<&Model>) -> Result<Levels>;

    /// The populations that its value is a mean over, where the model has no start.
    fn random_start(&self, step: usize, last: Option<usize>) -> Option<Box<dyn RandomStart + '_>>;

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
        let random = options.start.is_none().then(|| self.random_start(options.step, last)).flatten();
        let simulator = options.simulator(model, balls, random.as_deref())?;
        // A relative value that is wrong and keeps drifting would pass for a gain.
        let trusts_values =
            changed.is_none() && self.has_solved_values() && model.criterion != Criterion::Average;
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
                simulator.measure(
                    self,
                    !self.has_solved_values(),
                    &self.levels(None)?,
                    options,
                    effort,
                    observer,
                )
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

    /// Its worst case from the population, latest shock and step that `place` gives, or else the model's own.
    fn judge(&self, place: &SimulateOptions, effort: Effort, observer: &dyn Observer) -> Result<Judgement> {
        let options = SimulateOptions { adversary: true, ..place.clone() };
        self.with_simulator(None, &options, |simulator, _| {
            simulator.judge(self, self.balls(), effort, observer)
        })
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

/// Says how a model differs from a plan's `own`, if the plan cannot decide there.
pub(super) fn check_fits(own: &Model, model: &Model) -> Result<(), String> {
    let shorter =
        own.criterion.horizon().is_some_and(|own| model.criterion.horizon().is_none_or(|its| its > own));
    // The plan knows the latest shock by its place, so a changed value must keep its place among the others.
    let ranks = |Model { shock, .. }: &Model| {
        Vec::from_iter(
            shock.values.iter().map(|value| shock.values.iter().filter(|other| *other < value).count()),
        )
    };
    let seen = |model: &Model| model.situation_names()[..model.known_len()].to_vec();
    let memory = |model: &Model| Vec::from_iter(model.memory().iter().flatten().map(|series| series.seen()));
    let differences = [
        (own.states.names != model.states.names, "its states differ"),
        (own.actions.names != model.actions.names, "its actions differ"),
        (own.structure().lever_names() != model.structure().lever_names(), "its levers differ"),
        (own.structure().reading_names() != model.structure().reading_names(), "its observations differ"),
        (seen(own) != seen(model), "its stocks, or the levers with a `start`, differ"),
        (memory(own) != memory(model), "its unknowns or its delays differ"),
        (shorter, "its horizon is shorter"),
        (
            own.shock.law.rows() > 1 && ranks(own) != ranks(model),
            "it decides by the latest shock, whose values differ in number or in order",
        ),
    ];
    differences.into_iter().find(|(differs, _)| *differs).map_or(Ok(()), |(_, how)| Err(how.into()))
}

/// Whether a whole situation, the place of the latest shock and a step are those that a model starts with.
pub(super) fn is_start(model: &Model, situation: &[f64], last: usize, step: usize) -> bool {
    let near = |start: &Vec<f64>| {
        model.situation(start).iter().zip(situation).all(|(a, b)| (a - b).abs() <= Scale::rounding(*a))
    };
    model.start.as_ref().is_some_and(near)
        && (step == 0 || model.criterion.horizon().is_none())
        && (model.shock.law.rows() == 1 || model.shock.last == Some(last))
}
