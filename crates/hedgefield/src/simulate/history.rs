//! The observations and the levers so far, and the decision that follows from them.
//!
//! The model is followed from its start under those levers, with the likeliest shock and the unknowns' means. That gives
//! the stocks that a plan sees, exactly, and a rough population for any limit that needs one. The readings are then the
//! data's. A gap between two is bridged, and one that is overdue moves on from the last as that rough population does.

use rayon::prelude::*;

use crate::control::{Context, Controller};
use crate::error::{Error, Result, checked_law};
use crate::population::{Batch, Model, Observation, Series, Stepper};
use crate::runtime::progress::Observer;

/// How many cases a thread takes together.
pub(super) const BLOCK: usize = 64;

/// What has been seen and done in some cases, each of which began at the model's start.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// The number of cases.
    pub cases: usize,
    /// For each of the model's [readings](crate::population::Structure::readings), a row for each case. Its number
    /// `k` is about step `k`, in the model's own units, and is NaN if it has not come in.
    pub readings: Vec<Vec<f64>>,
    /// Likewise for each lever entry. Where it is NaN or too short, the plan is taken to have been followed.
    pub levers: Vec<Vec<f64>>,
}

impl History {
    fn row<'a>(&self, all: &'a [f64], case: usize) -> &'a [f64] {
        let width = all.len() / self.cases;
        &all[case * width..][..width]
    }

    pub(super) fn reading(&self, place: usize, case: usize, step: usize) -> f64 {
        self.row(&self.readings[place], case).get(step).copied().unwrap_or(f64::NAN)
    }

    pub(super) fn lever(&self, place: usize, case: usize, step: usize) -> f64 {
        self.row(&self.levers[place], case).get(step).copied().unwrap_or(f64::NAN)
    }

    /// The number of steps up to the last that some case has a number for.
    fn filled(&self, all: &[f64]) -> usize {
        let length =
            |case| self.row(all, case).iter().rposition(|own| !own.is_nan()).map_or(0, |last| last + 1);
        (0..self.cases).map(length).max().unwrap_or(0)
    }

    /// The step that is to be decided. Levers that are given up to the last step with a reading settle it. Otherwise it is
    /// the first step by which every reading could have come in, and which the rows reach.
    pub fn today(&self, model: &Model) -> usize {
        let most = |numbers: &mut dyn Iterator<Item = usize>| numbers.max().unwrap_or(0);
        let decided = most(&mut self.levers.iter().map(|own| self.filled(own)));
        let filled = || self.readings.iter().map(|own| self.filled(own));
        if decided > 0 && decided >= most(&mut filled()) {
            return decided;
        }
        let delays = || model.structure().readings().map(|own| own.delay);
        let due = most(
            &mut filled().zip(delays()).filter(|own| own.0 > 0).map(|(filled, delay)| filled - 1 + delay),
        );
        let rows =
            most(&mut self.readings.iter().chain(&self.levers).map(|own| own.len() / self.cases.max(1)));
        // A last row is today's if it waits for its levers, or may hold today's reading.
        let holds_today = decided > 0 || delays().any(|delay| delay == 0);
        due.min(model.criterion.horizon().map_or(due, |steps| steps - 1))
            .max(rows.saturating_sub(usize::from(holds_today)))
    }

    /// Turns into shares each reading that was given in heads, and returns which were. That is told by its first number,
    /// which is then nearer to the model's start in heads than in shares.
    pub fn count_in_shares(&mut self, model: &Model) -> Result<Vec<bool>> {
        let Stepper { mut batch, carry, .. } = at_start(model, 1);
        carry.open(&mut batch)?;
        let each = self.readings.iter_mut().zip(carry.readings.iter().zip(model.structure().readings()));
        let convert = |(numbers, (series, own)): (&mut Vec<f64>, (&Series, &Observation))| {
            let Some(heads) = model.structure().population.filter(|_| own.per_head) else { return false };
            let least = batch.situation(series.lags.start)[0] * heads.sqrt();
            let is_counted = numbers.iter().any(|&own| own >= 1.0)
                && numbers.iter().find(|&&own| own > 0.0) > Some(&least);
            numbers.iter_mut().filter(|_| is_counted).for_each(|own| *own /= heads);
            is_counted
        };
        Ok(each.map(convert).collect())
    }

    /// Refuses a history that does not fit a model, or a `step` past its horizon.
    pub(super) fn check(&self, model: &Model, step: usize) -> Result<()> {
        let structure = model.structure();
        let refuse = |problem: String, hint: String| Err(Error::invalid("history", problem, hint));
        let (readings, levers) = (structure.reading_names(), structure.lever_names());
        let is_even = |own: &Vec<f64>| own.len().is_multiple_of(self.cases);
        if readings.is_empty() {
            return refuse("the model has no [observe]".into(), "give the population instead".into());
        } else if [self.readings.len(), self.levers.len()] != [readings.len(), levers.len()]
            || !self.readings.iter().chain(&self.levers).all(is_even)
        {
            return refuse(
                "it does not fit the model".into(),
                "give a row for each case, for each reading and each lever".into(),
            );
        }
        model.criterion.check_step(step)?;
        let bounds = readings
            .iter()
            .map(|_| [0.0, f64::MAX])
            .chain(structure.lever_entries().map(|own| own.domain.bounds()));
        for ((name, numbers), [least, most]) in
            readings.iter().chain(&levers).zip(self.readings.iter().chain(&self.levers)).zip(bounds)
        {
            // A lever that was written with a few digits may have been rounded past its end.
            let slack = if most == f64::MAX { 0.0 } else { 1e-6 * (most - least) };
            if let Some(place) = numbers.iter().position(|&own| own < least - slack || own > most + slack) {
                let problem = format!(
                    "`{name}` cannot be {} at step {}",
                    numbers[place],
                    place % (numbers.len() / self.cases)
                );
                return refuse(
                    problem,
                    if most == f64::MAX { "use 0 or more".into() } else { format!("use {least} to {most}") },
                );
            }
        }
        Ok(())
    }

    /// A controller's decision at `step` in each case, end to end. A limit that depends on the population is met on
    /// `shares`, which has a row for each case, or else on a rough estimate.
    pub fn decisions(
        &self,
        model: &Model,
        controller: &dyn Controller,
        step: usize,
        shares: Option<&[f64]>,
        observer: &dyn Observer,
    ) -> Result<Vec<f64>> {
        self.check(model, step)?;
        let (states, entries) = (model.states.count(), model.decision_len());
        if shares.is_some_and(|shares| shares.len() != self.cases * states) {
            return Err(Error::invalid(
                "shares",
                "they do not match the history",
                "give one population for each case, or none",
            ));
        }
        let mut decisions = vec![0.0; self.cases * entries];
        observer.begin("deciding", Some(self.cases as u64));
        let block = |(block, decisions): (usize, &mut [f64])| {
            let cases = block * BLOCK..block * BLOCK + decisions.len() / entries;
            let mut replay = Replay::new(model, self, cases.clone(), step)?;
            (0..step).try_for_each(|_| replay.advance(controller))?;
            for (place, case) in cases.clone().enumerate() {
                let own = shares
                    .map(|all| checked_law("shares", &all[case * states..][..states], states))
                    .transpose()?;
                replay.stepper.batch.set(place, &own.unwrap_or_default(), &[]);
            }
            let batch = replay.decide(controller)?;
            for (case, decision) in decisions.chunks_mut(entries).enumerate() {
                decision.iter_mut().zip(batch.decision_of(case)).for_each(|(to, from)| *to = from);
            }
            observer.tick(cases.len() as u64)
        };
        let outcomes: Vec<Result<()>> =
            decisions.par_chunks_mut(BLOCK * entries).enumerate().map(block).collect();
        outcomes.into_iter().collect::<Result<()>>().map(|()| decisions)
    }
}

/// Some cases of a history, on their way to today.
pub(super) struct Replay<'a> {
    model: &'a Model,
    history: &'a History,
    cases: std::ops::Range<usize>,
    today: usize,
    pub stepper: Stepper<'a>,
    lasts: Vec<usize>,
    /// For each reading and case, the last that came in over the rough population's.
    ratios: Vec<f64>,
}

impl<'a> Replay<'a> {
    pub fn new(
        model: &'a Model,
        history: &'a History,
        cases: std::ops::Range<usize>,
        today: usize,
    ) -> Result<Self> {
        let stepper = at_start(model, cases.len());
        let (lasts, ratios) = (
            vec![model.shock.last.unwrap_or(0); cases.len()],
            vec![1.0; history.readings.len() * cases.len()],
        );
        let mut replay = Self { model, history, cases, today, stepper, lasts, ratios };
        replay.stepper.carry.open(&mut replay.stepper.batch)?;
        replay.read();
        Ok(replay)
    }

    /// Puts the data in place of the newest readings.
    fn read(&mut self) {
        let (Stepper { batch, carry, .. }, history) = (&mut self.stepper, self.history);
        let step = batch.step();
        for ((place, series), ratios) in
            carry.readings.iter().enumerate().zip(self.ratios.chunks_mut(self.cases.len()))
        {
            for ((case, own), ratio) in
                self.cases.clone().zip(batch.situation_mut(series.lags.start)).zip(ratios)
            {
                let given =
                    |at: usize| Some((at, history.reading(place, case, at))).filter(|own| !own.1.is_nan());
                let after = (step..(self.today + 1).saturating_sub(series.delay)).find_map(given);
                let reading = match ((0..=step).rev().find_map(given), after) {
                    (_, Some((at, value))) if at == step => value,
                    (Some((first, low)), Some((last, high))) => {
                        let part = (step - first) as f64 / (last - first) as f64;
                        if low > 0.0 && high > 0.0 {
                            low * (high / low).powf(part)
                        } else {
                            low + part * (high - low)
                        }
                    }
                    _ => *ratio * *own,
                };
                *ratio = Some(reading / *own).filter(|ratio| ratio.is_finite()).unwrap_or(*ratio);
                *own = reading;
            }
        }
    }

    pub fn decide(&mut self, controller: &dyn Controller) -> Result<&Batch> {
        let context = Context { lasts: &self.lasts, variants: &vec![0; self.lasts.len()] };
        controller.decide(&mut self.stepper.batch, context).map(|()| &self.stepper.batch)
    }

    pub fn advance(&mut self, controller: &dyn Controller) -> Result<()> {
        let likeliest = |&last: &usize| {
            let law = self.model.shock.law.after(last);
            (0..law.len()).max_by(|&a, &b| law[a].total_cmp(&law[b])).unwrap_or(0)
        };
        let (shocks, step) = (Vec::from_iter(self.lasts.iter().map(likeliest)), self.stepper.batch.step());
        let lever = |place, case| self.history.lever(place, self.cases.start + case, step);
        take_step(self.model, &mut self.stepper, controller, &self.lasts, &shocks, lever)?;
        self.lasts = shocks;
        self.read();
        Ok(())
    }
}

/// So many cases at the model's start. Data may well overdraw a stock by a rounding, so it is floored.
pub(super) fn at_start(model: &Model, cases: usize) -> Stepper<'_> {
    let (mut stepper, start) =
        (Stepper::new(model), model.situation(model.start.as_deref().unwrap_or_default()));
    stepper.floors_stocks = true;
    stepper.batch.resize(cases);
    (0..cases).for_each(|case| stepper.batch.set(case, &start, &[]));
    stepper
}

/// Moves a stepper's cases on under a controller, but with each `lever` of each case that is not NaN.
pub(super) fn take_step(
    model: &Model,
    stepper: &mut Stepper,
    controller: &dyn Controller,
    lasts: &[usize],
    shocks: &[usize],
    lever: impl Fn(usize, usize) -> f64,
) -> Result<()> {
    let batch = &mut stepper.batch;
    controller.decide(batch, Context { lasts, variants: &vec![0; lasts.len()] })?;
    for (place, own) in model.structure().lever_entries().enumerate() {
        let [least, most] = own.domain.bounds();
        for (case, value) in
            batch.decision_mut(model.states.count() * model.actions.count() + place).iter_mut().enumerate()
        {
            *value = Some(lever(place, case))
                .filter(|own| !own.is_nan())
                .map_or(*value, |own| own.clamp(least, most));
        }
    }
    stepper.run_drawn(shocks)?;
    let Stepper { batch, step, .. } = stepper;
    let shares = model.states.count() * batch.len();
    batch.columns_mut()[0].copy_from_slice(step.next_columns(0));
    batch.columns_mut()[0][..shares].iter_mut().for_each(|share| *share = share.max(0.0));
    batch.set_step(batch.step() + 1);
    Ok(())
}
