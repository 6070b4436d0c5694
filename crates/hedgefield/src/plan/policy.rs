//! A policy from either planner.

use super::grid::evaluate::Decision;
use super::grid::policy::GridPolicy;
use super::network::NetworkPolicy;
use super::{KeptRisk, Planned, Remedy, Verdict};
use crate::ambiguity::Balls;
use crate::control::{Context, Controller, ValueFunction, act_many};
use crate::error::{Error, Result, check_non_negative, checked_law};
use crate::options::{Options, Planner};
use crate::population::{Batch, Model, Stepper};
use crate::runtime::progress::{Observer, Silent};
use crate::simulate::{Baseline, Levels, RandomStart};
use crate::tabular::status::Status;

/// What to do in any situation.
#[derive(Clone)]
pub enum Policy {
    /// The grid planner's, or a learner's.
    Grid(GridPolicy),
    /// That of a planner with no grid.
    Network(NetworkPolicy),
}

macro_rules! either {
    ($policy:expr, $own:ident => $work:expr) => {
        match $policy {
            Policy::Grid($own) => $work,
            Policy::Network($own) => $work,
        }
    };
}

impl Policy {
    /// The planner that made it.
    pub fn planner(&self) -> Planner {
        self.network().map_or(Planner::Grid, NetworkPolicy::planner)
    }

    /// Its grid, if it has one.
    pub fn grid(&self) -> Option<&GridPolicy> {
        if let Self::Grid(own) = self { Some(own) } else { None }
    }

    /// Its network, if it has one.
    pub fn network(&self) -> Option<&NetworkPolicy> {
        if let Self::Network(own) = self { Some(own) } else { None }
    }

    /// The model that was solved.
    pub fn model(&self) -> &Model {
        either!(self, own => own.model())
    }

    /// The options that it was solved with.
    pub fn options(&self) -> &Options {
        either!(self, own => own.options())
    }

    /// How it was found. A network has no values, so their error bound is infinite.
    pub fn status(&self) -> Status {
        either!(self, own => own.status())
    }

    /// What its check from the model's start found, if it had one.
    pub fn verdict(&self) -> Option<Verdict> {
        either!(self, own => own.verdict)
    }

    /// How it stands with each of its model's risks.
    pub fn risks(&self) -> Vec<KeptRisk> {
        self.network().map_or(Vec::new(), NetworkPolicy::risks)
    }

    /// Whether `solve.max_sweeps` cut the planner short.
    pub fn ran_out_of_sweeps(&self) -> bool {
        self.grid().is_some_and(GridPolicy::ran_out_of_sweeps)
    }

    /// As [`GridPolicy::is_from_log`].
    pub fn is_from_log(&self) -> bool {
        self.grid().is_some_and(GridPolicy::is_from_log)
    }

    /// As [`GridPolicy::points`]. A network has none.
    pub fn points(&self) -> usize {
        self.grid().map_or(0, GridPolicy::points)
    }

    /// As [`GridPolicy::entries`]. A network has none.
    pub fn entries(&self) -> usize {
        self.grid().map_or(0, GridPolicy::entries)
    }

    /// The share in each state at one of the [entries](Self::entries).
    pub fn population(&self, entry: usize) -> Vec<f64> {
        self.holding(entry).population(entry)
    }

    /// The value of one of the [entries](Self::entries), as in [`GridPolicy::value`].
    pub fn value(&self, entry: usize) -> f64 {
        self.holding(entry).value(entry)
    }

    /// What to do at one of the [entries](Self::entries), as in [`GridPolicy::choice`].
    pub fn choice(&self, entry: usize) -> Vec<f64> {
        self.holding(entry).choice(entry)
    }

    /// Both of those at a step.
    pub fn at_step(&self, step: usize, entry: usize) -> (f64, Vec<f64>) {
        self.holding(entry).at_step(step, entry)
    }

    fn holding(&self, entry: usize) -> &GridPolicy {
        self.grid().unwrap_or_else(|| panic!("there is no entry {entry}: a network has no grid"))
    }

    /// The stocks that it expects just before a step. A network expects none, and decides by those that it is given.
    pub fn stocks(&self, step: usize) -> Option<&[f64]> {
        self.grid().map(|own| own.stocks(step))
    }

    /// A whole situation at a step, checked. Given the shares alone, the stocks are [those expected](Self::stocks), and
    /// anything else is at its start, which holds only at step 0.
    pub fn situation_at(&self, given: &[f64], step: usize) -> Result<Vec<f64>> {
        situation_at(self.model(), given, step, self.stocks(step))
    }

    /// Decides at one population, or [situation](Self::situation_at). Steps count from 0, and matter only under a finite horizon.
    /// `last` names the latest shock, as [`Shock::find`](crate::population::Shock::find) reads it, in place of the model's.
    /// A network's value is simulated from there, so [`Self::act_many`] is far quicker.
    pub fn act(&self, shares: &[f64], last: Option<&[f64]>, step: usize) -> Result<Decision> {
        match self {
            Self::Grid(own) => own.act(shares, last, step),
            Self::Network(own) => Ok(own.act(shares, last, step, &Silent)?.0),
        }
    }

    /// The decisions at many situations, on all threads. Both lie end to end, and a situation has the
    /// [entries that a user knows](Model::known_len).
    /// `lasts` names the latest shock for each, or one for all, or is empty for the model's.
    pub fn act_many(
        &self,
        populations: &[f64],
        lasts: &[Vec<f64>],
        step: usize,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        act_many(self.model(), self, populations, lasts, step, observer)
    }

    /// Its decision at the model's start, where any reading that has come in is taken to be exact.
    pub fn first_decision(&self) -> Result<Vec<f64>> {
        let model = self.model();
        let start = model
            .start
            .as_ref()
            .ok_or_else(|| Error::invalid("start", "the model has none", "give it one"))?;
        let Stepper { mut batch, carry, .. } = Stepper::new(model);
        batch.resize(1);
        batch.set(0, &model.situation(start), &[]);
        carry.open(&mut batch)?;
        self.decide(&mut batch, Context { lasts: &[self.latest(None)?], variants: &[0] })?;
        Ok(batch.decision_of(0).collect())
    }

    /// The place of the shock `named`, or else of the model's latest, which a persistent shock must have.
    pub fn latest(&self, named: Option<&[f64]>) -> Result<usize> {
        self.model().shock.needed_last(named)
    }

    /// Refuses a step past the horizon.
    pub fn check_step(&self, step: usize) -> Result<()> {
        self.model().criterion.check_step(step)
    }

    /// This policy for a model that differs from its own only in what it reports.
    pub fn for_model(&self, model: &Model) -> Result<Self> {
        Ok(match self {
            Self::Grid(own) => Self::Grid(GridPolicy::restore(model, own.record())?),
            Self::Network(own) => Self::Network(NetworkPolicy::restore(model, own.record())?),
        })
    }
}

impl Controller for Policy {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        either!(self, own => own.decide(batch, context))
    }

    fn value_function(&self) -> Option<&dyn ValueFunction> {
        either!(self, own => own.value_function())
    }

    fn check_fits(&self, model: &Model) -> Result<(), String> {
        either!(self, own => own.check_fits(model))
    }

    fn work(&self, shares: &[f64]) -> usize {
        either!(self, own => own.work(shares))
    }

    fn extrapolates(&self, shares: &[f64]) -> bool {
        either!(self, own => own.extrapolates(shares))
    }
}

impl Planned for Policy {
    fn model(&self) -> &Model {
        self.model()
    }

    fn balls(&self) -> &Balls {
        either!(self, own => own.balls())
    }

    fn error_bound(&self) -> f64 {
        either!(self, own => own.error_bound())
    }

    fn has_solved_values(&self) -> bool {
        either!(self, own => own.has_solved_values())
    }

    fn levels(&self, changed: Option<&Model>) -> Result<Levels> {
        either!(self, own => own.levels(changed))
    }

    fn random_start(&self, step: usize, last: Option<usize>) -> Option<Box<dyn RandomStart + '_>> {
        either!(self, own => own.random_start(step, last))
    }

    fn may_extrapolate(&self) -> bool {
        self.is_from_log()
    }

    fn remedy(&self, agrees: bool, elsewhere: bool, constant: &Baseline) -> Remedy {
        either!(self, own => own.remedy(agrees, elsewhere, constant))
    }
}

/// [`Policy::situation_at`], for a plan that may expect some `stocks`.
pub(super) fn situation_at(
    model: &Model,
    given: &[f64],
    step: usize,
    stocks: Option<&[f64]>,
) -> Result<Vec<f64>> {
    let (structure, states) = (model.structure(), model.states.count());
    let (is_whole, known) = (model.is_whole(given), model.known_len());
    let shares = checked_law("population", if is_whole { &given[..states] } else { given }, states)?;
    let (mut situation, previous) = (model.situation(&shares), states + structure.stocks.len());
    let unknown = if stocks.is_some() { previous } else { states };
    if is_whole {
        situation[states..known].copy_from_slice(&given[states..known]);
    } else if step > 0 && unknown < known && model.criterion.horizon().is_some() {
        let problem = format!(
            "at step {step} the decision depends on {}",
            model.situation_names()[unknown..known].join(", ")
        );
        return Err(match unknown < previous {
            true => Error::invalid("stocks", problem, "give each of those"),
            false => {
                Error::invalid("previous", problem, "give the last value of each lever that has a `start`")
            }
        });
    } else if let Some(stocks) = stocks {
        situation[states..previous].copy_from_slice(stocks);
    }
    situation[states..previous].iter().try_for_each(|&stock| check_non_negative("stocks", stock))?;
    let levers = structure.lever_entries().filter(|lever| lever.start.is_some());
    for (lever, value) in levers.zip(&situation[previous..]) {
        let [least, most] = lever.domain.bounds();
        if !(least..=most).contains(value) {
            let problem = format!("`{}` cannot have been {value}", lever.name);
            return Err(Error::invalid("previous", problem, format!("use {least} to {most}")));
        }
    }
    Ok(situation)
}
