//! Calls a model's dynamics, checks what they return, and adds what is the same for every model: the entries that
//! are carried on, and the final payoff after a horizon's last step.

use fearless_simd::{Level, dispatch};

use super::{Batch, Carry, Drawn, Model, Step};
use crate::error::{Error, ErrorKind, Result};

/// How far rounding may take a next population outside the simplex.
const SLACK: f64 = 1e-9;

/// How far below 0 a stock may end, as a share of what it was. A limit that empties it is met only so closely.
const STOCK_SLACK: f64 = 1e-7;

/// A sum that misses by less than this may come from single precision.
const SINGLE_SLACK: f64 = 1e-6;

/// A longer population is left out of a message.
const SHOWN_STATES: usize = 24;

/// A model with the space to step it in: fill `batch`, call `run`, read `step`.
pub(crate) struct Stepper<'a> {
    model: &'a Model,
    pub batch: Batch,
    pub step: Step,
    pub carry: Carry<'a>,
    /// Whether a stock that ends below 0 is put at 0 and not refused, as suits steps that no path may take.
    pub floors_stocks: bool,
    /// The cases of the last run whose stocks were so floored, under any shock value.
    pub overdrawn: Vec<usize>,
    totals: Vec<f64>,
    /// The next situations, where a function of them is needed.
    end: Option<Batch>,
}

impl<'a> Stepper<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            batch: Batch::of(model),
            step: Step::of(model, model.shock.count()),
            carry: Carry::new(model),
            floors_stocks: false,
            overdrawn: Vec::new(),
            totals: Vec::new(),
            end: None,
        }
    }

    /// Steps every case under every shock value.
    pub fn run(&mut self) -> Result<()> {
        self.make_room(self.model.shock.count());
        self.model.dynamics.step(&self.batch, &mut self.step)?;
        (0..self.step.shocks()).try_for_each(|shock| self.finish(shock, |_| shock))
    }

    /// Steps each case under its own shock value, which `step` then holds as its only one.
    pub fn run_drawn(&mut self, shocks: &[usize]) -> Result<()> {
        let (dynamics, drawn) = (&self.model.dynamics, Drawn { shocks, among: self.model.shock.count() });
        self.run_with(shocks, |batch, step| dynamics.step_drawn(batch, drawn, step))
    }

    /// [`Self::run_drawn`], with other code in place of the dynamics.
    pub fn run_with(
        &mut self,
        shocks: &[usize],
        step: impl FnOnce(&mut Batch, &mut Step) -> Result<()>,
    ) -> Result<()> {
        self.make_room(1);
        step(&mut self.batch, &mut self.step)?;
        self.finish(0, |case| shocks[case])
    }

    fn make_room(&mut self, shocks: usize) {
        if self.step.shocks() != shocks {
            self.step = self.step.with_shocks(shocks);
        }
        self.step.resize(self.batch.len());
        self.overdrawn.clear();
    }

    /// Checks and completes the results at one place of `step`. `shock` gives each case's shock value there.
    fn finish(&mut self, place: usize, shock: impl Fn(usize) -> usize) -> Result<()> {
        if !dispatch!(Level::new(), _ => self.is_sound(place)) {
            return Err(self.fault(place, shock));
        }
        let (model, structure) = (self.model, self.model.structure());
        let describe = |case| model.vocabulary().case(&self.batch, case, model.shock.shown(shock(case)));
        for (entry, stock) in (model.states.count()..).zip(&structure.stocks) {
            let pairs = self.step.next_mut(place, entry).iter_mut().zip(self.batch.situation(entry));
            for (case, (next, now)) in pairs.enumerate() {
                let least = -STOCK_SLACK * now.max(stock.start).max(SLACK);
                if !(next.is_finite() && (*next >= least || self.floors_stocks)) {
                    let problem = format!("the stock goes to {} {}", *next as f32, describe(case));
                    let hint = "keep it at 0 or more, with a limit on what draws on it";
                    let error = Error::invalid(format!("stocks.{}", stock.name), problem, hint);
                    return Err(error.of_kind(ErrorKind::AtPopulation));
                }
                self.overdrawn.extend((*next < least).then_some(case));
                *next = next.max(0.0);
            }
        }
        self.carry.pass_on(&self.batch, &mut self.step, place);
        let is_final = model.pays_final(self.batch.step());
        if is_final || self.carry.measures() {
            let end = self.end.get_or_insert_with(|| Batch::of(model));
            end.resize(self.batch.len());
            end.set_step(self.batch.step() + 1);
            end.columns_mut()[0].copy_from_slice(self.step.next_columns(place));
            self.carry.measure(end)?;
            self.step.next_columns_mut(place).copy_from_slice(end.columns()[0]);
            if is_final {
                end.columns_mut()[1].copy_from_slice(self.batch.columns()[1]);
                model.add_final(end, self.step.payoff_mut(place))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_sound(&mut self, place: usize) -> bool {
        self.totals.clear();
        self.totals.resize(self.batch.len(), 0.0);
        let mut sound = true;
        for state in 0..self.model.states.count() {
            for (total, &share) in self.totals.iter_mut().zip(self.step.next(place, state)) {
                *total += share;
                sound &= share >= -SLACK;
            }
        }
        for (total, payoff) in self.totals.iter().zip(self.step.payoff(place)) {
            sound &= ((total - 1.0).abs() <= SLACK) & payoff.is_finite();
        }
        sound
    }

    #[cold]
    fn fault(&self, place: usize, shock: impl Fn(usize) -> usize) -> Error {
        let Model { states, sense, .. } = self.model;
        let describe =
            |case| self.model.vocabulary().case(&self.batch, case, self.model.shock.shown(shock(case)));
        let payoffs = self.step.payoff(place);
        if let Some(case) = payoffs.iter().position(|payoff| !payoff.is_finite()) {
            let problem = format!("the {} is {} {}", sense.word(), payoffs[case], describe(case));
            return Error::invalid(sense.word(), problem, "make it a finite number for every population")
                .of_kind(ErrorKind::AtPopulation);
        }
        let next = |case| (0..states.count()).map(move |state| self.step.next(place, state)[case]);
        let inside =
            |case: usize| (self.totals[case] - 1.0).abs() <= SLACK && next(case).all(|x| x >= -SLACK);
        let case = (0..self.batch.len()).find(|&case| !inside(case)).unwrap_or(0);
        let (shares, total): (Vec<_>, _) = (next(case).collect(), self.totals[case]);
        let shares = match shares.len() {
            ..=SHOWN_STATES => format!("is {shares:?}"),
            _ => format!("has a least share of {}", shares.iter().copied().fold(1.0, f64::min)),
        };
        let problem = format!("the next population {shares}, with a sum of {total}, {}", describe(case));
        let rounded = (SLACK..SINGLE_SLACK).contains(&(total - 1.0).abs());
        let precision = if rounded { "; compute in float64, as float32 is too coarse" } else { "" };
        let hint = format!("return shares that are 0 or more and sum to 1 within {SLACK:e}{precision}");
        Error::invalid("step", problem, hint).of_kind(ErrorKind::AtPopulation)
    }
}

impl Model {
    /// Whether a final payoff follows this step.
    pub(crate) fn pays_final(&self, step: usize) -> bool {
        self.structure().final_payoff.is_some() && self.criterion.horizon() == Some(step + 1)
    }

    /// Adds to the last step's `payoffs` the discounted final payoff of the situations in `end`, which it leads to.
    pub(crate) fn add_final(&self, end: &mut Batch, payoffs: &mut [f64]) -> Result<()> {
        let Some(payoff) = &self.structure().final_payoff else { return Ok(()) };
        let mut values = vec![0.0; end.len()];
        end.set_step(self.criterion.stages());
        payoff.values(end, &mut values)?;
        if let Some(case) = values.iter().position(|value| !value.is_finite()) {
            let (word, place) = (self.sense.word(), self.vocabulary().situation(end, case));
            let problem = format!("the final {word} is {} {place}", values[case]);
            let error = Error::invalid(
                format!("final_{word}"),
                problem,
                "make it a finite number for every population",
            );
            return Err(error.of_kind(ErrorKind::AtPopulation));
        }
        payoffs
            .iter_mut()
            .zip(values)
            .for_each(|(payoff, value)| *payoff += self.criterion.discount() * value);
        Ok(())
    }
}
