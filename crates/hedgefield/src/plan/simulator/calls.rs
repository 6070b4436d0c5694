//! Calls to the simulator, within a budget, and the data that they leave.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::Simulator;
use super::fit::formula_count;
use super::regression::{Regression, column};
use super::terms::{Formula, Term, Variable};
use crate::error::{Error, Result};
use crate::population::{Batch, Model, Step};
use crate::runtime::progress::Observer;

/// The most rows in one call, so that progress shows and Ctrl-C is seen.
const MOST_ROWS: usize = 8192;

/// A case that is needed is asked so many times, which outlasts failures that come at random.
const TRIES: usize = 20;

/// How far a simulator's shares may be from a population. Single precision stays within this.
const SLACK: f64 = 1e-4;

/// The most terms in the payoff's formula for each variable and in all, and in each other formula.
const PAYOFF_TERMS: [usize; 2] = [20, 240];
const OTHER_TERMS: usize = 64;

/// A fit's passes from no terms, and from the last fit's. The payoff gets twice as many.
const PASSES: [usize; 2] = [7, 3];

/// A question to the simulator.
#[derive(Clone)]
pub(super) struct Case {
    pub step: usize,
    pub shock: usize,
    pub situation: Vec<f64>,
    pub decision: Vec<f64>,
}

impl Case {
    /// Some cases of one step, as a batch.
    pub fn batch(model: &Model, cases: &[&Self]) -> Batch {
        let mut batch = Batch::of(model);
        batch.resize(cases.len());
        batch.set_step(cases.first().map_or(0, |case| case.step));
        cases.iter().enumerate().for_each(|(place, case)| batch.set(place, &case.situation, &case.decision));
        batch
    }
}

/// The payoff, and then the next shares and stocks. A call that failed has none.
pub(super) type Reply = Option<Vec<f64>>;

pub(super) struct Caller<'a> {
    pub model: &'a Model,
    pub simulator: &'a dyn Simulator,
    pub observer: &'a dyn Observer,
    pub seed: u64,
    /// The most calls, and those made so far.
    pub budget: u64,
    pub made: u64,
    /// The calls that failed under each shock value, and whether any was answered.
    pub failed: Vec<u64>,
    pub answered: Vec<bool>,
    /// What was wrong with the first call that failed.
    pub failure: Option<String>,
}

impl Caller<'_> {
    /// Asks about cases that are in the order of their steps.
    pub fn ask(&mut self, cases: &[&Case]) -> Result<Vec<Reply>> {
        let (model, mut replies) = (self.model, Vec::with_capacity(cases.len()));
        for cases in cases.chunk_by(|a, b| a.step == b.step).flat_map(|own| own.chunks(MOST_ROWS)) {
            let (mut step, shocks) =
                (Step::of(model, 1), Vec::from_iter(cases.iter().map(|case| case.shock)));
            step.resize(cases.len());
            let seed = self.seed.rotate_left(40) ^ self.made;
            let fault = match self.simulator.call(&Case::batch(model, cases), &shocks, seed, &mut step) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                called => called.err().map(|error| error.to_string()),
            };
            self.made += cases.len() as u64;
            for (case, &shock) in shocks.iter().enumerate() {
                let reply = fault.clone().map_or_else(|| read(model, &step, case), Err);
                self.answered[shock] |= reply.is_ok();
                replies.push(reply.map_err(|fault| self.note(shock, fault)).ok());
            }
            self.observer.tick(cases.len() as u64)?;
        }
        Ok(replies)
    }

    /// [`Self::ask`], and again about the cases that fail, as far as the budget goes. It gives the place of a case
    /// that stays unanswered, if one does.
    pub fn insist(&mut self, cases: &[Case]) -> Result<Result<Vec<Vec<f64>>, usize>> {
        let (mut replies, mut open) = (vec![Vec::new(); cases.len()], Vec::from_iter(0..cases.len()));
        for _ in 0..TRIES {
            if open.is_empty() || self.made + open.len() as u64 > self.budget {
                break;
            }
            let mut found = self.ask(&Vec::from_iter(open.iter().map(|&place| &cases[place])))?.into_iter();
            open.retain(|&place| found.next().flatten().map(|reply| replies[place] = reply).is_none());
        }
        Ok(open.first().copied().map_or(Ok(replies), Err))
    }

    fn note(&mut self, shock: usize, fault: String) {
        self.failed[shock] += 1;
        self.failure.get_or_insert_with(|| self.simulator.fault().unwrap_or(fault));
    }

    /// The shock values under which every call has failed.
    pub fn silent_shocks(&self) -> Vec<usize> {
        (0..self.failed.len()).filter(|&shock| self.failed[shock] > 0 && !self.answered[shock]).collect()
    }

    /// The error of a run that got no answer at all.
    pub fn no_answer(&self) -> Error {
        let problem = match &self.failure {
            Some(failure) => format!("all of its first {} calls failed: {failure}", self.made),
            None => "no decision that was drawn for it met the limits".into(),
        };
        Error::invalid("simulator", problem, "have it return a population and a finite payoff for each case")
    }
}

fn read(model: &Model, step: &Step, case: usize) -> Result<Vec<f64>, String> {
    let next = (0..formula_count(model) - 1).map(|entry| step.next(0, entry)[case]);
    let mut reply = Vec::from_iter([step.payoff(0)[case]].into_iter().chain(next));
    if !reply.iter().all(|own| own.is_finite()) {
        return Err("it returned NaN or infinity".into());
    }
    let shares = &mut reply[1..=model.states.count()];
    let (total, least) = (shares.iter().sum::<f64>(), shares.iter().copied().fold(1.0, f64::min));
    if (total - 1.0).abs() > SLACK || least < -SLACK {
        let mend = if total > 1.5 && least >= 0.0 {
            "; if they are head counts, divide them by their total"
        } else {
            ""
        };
        return Err(format!(
            "its shares sum to {} and the least is {}, which is no population{mend}",
            total as f32, least as f32
        ));
    }
    shares.iter_mut().for_each(|share| *share = share.max(0.0));
    let total = shares.iter().sum::<f64>();
    shares.iter_mut().for_each(|share| *share /= total);
    Ok(reply)
}

/// Every answer so far, by column.
pub(super) struct Data {
    variables: Vec<Variable>,
    columns: Vec<Vec<f64>>,
    /// For each formula, the payoff or the change that was seen.
    targets: Vec<Vec<f64>>,
    /// The calls that each row is the mean of.
    repeats: Vec<f64>,
    pub formulas: Vec<Formula>,
}

impl Data {
    pub fn new(model: &Model) -> Self {
        let (variables, formulas) = (Variable::list(model), formula_count(model));
        let (columns, targets) = (vec![Vec::new(); variables.len()], vec![Vec::new(); formulas]);
        Self { variables, columns, targets, repeats: Vec::new(), formulas: vec![Vec::new(); formulas] }
    }

    pub fn rows(&self) -> usize {
        self.repeats.len()
    }

    /// Adds the mean of a case's replies, if it got any.
    pub fn add(&mut self, model: &Model, case: &Case, replies: &[Reply]) {
        let (count, batch) = (replies.iter().flatten().count() as f64, Case::batch(model, &[case]));
        if count == 0.0 {
            return;
        }
        self.repeats.push(count);
        for (column, variable) in self.columns.iter_mut().zip(&self.variables) {
            column.push(variable.read(&batch, 0, case.shock));
        }
        for (formula, targets) in self.targets.iter_mut().enumerate() {
            let before = formula.checked_sub(1).map_or(0.0, |entry| case.situation[entry]);
            targets.push(replies.iter().flatten().map(|reply| reply[formula]).sum::<f64>() / count - before);
        }
    }

    /// Fits every formula again, from its last terms.
    pub fn refit(&mut self, seed: u64, observer: &dyn Observer) -> Result<()> {
        observer.begin("fitting the dynamics", Some(self.formulas.len() as u64));
        let fit = |(formula, earlier): (usize, &Formula)| {
            let is_payoff = formula == 0;
            // A large constant in the payoff would hide its small terms in rounding.
            let centre = if is_payoff { median(self.targets[0].clone()) } else { 0.0 };
            let regression = Regression {
                variables: &self.variables,
                columns: &self.columns,
                targets: self.targets[formula].iter().map(|own| own - centre).collect(),
                scales: self.scales(formula),
                most_terms: if is_payoff {
                    PAYOFF_TERMS[1].min(PAYOFF_TERMS[0] * self.variables.len())
                } else {
                    OTHER_TERMS
                },
                random: Xoshiro256PlusPlus::seed_from_u64(
                    seed ^ ((self.rows() as u64) << 24) ^ formula as u64,
                ),
            };
            let passes = PASSES[usize::from(!earlier.is_empty())] * (1 + usize::from(is_payoff));
            let mut found = regression.fit(earlier, passes);
            match found.iter_mut().find(|(term, _)| term.0.is_empty()) {
                Some((_, constant)) => *constant += centre,
                None => found.extend(is_payoff.then_some((Term::default(), centre))),
            }
            observer.tick(1).map(|()| found)
        };
        self.formulas =
            self.formulas.par_iter().enumerate().with_max_len(1).map(fit).collect::<Result<_>>()?;
        Ok(())
    }

    /// The square root of each row's weight. It comes from the last fit, since a weight that followed the noise would
    /// bias the next. A head count's variance grows with its size, and a payoff far from the usual ones matters little.
    fn scales(&self, formula: usize) -> Vec<f64> {
        let mut expected = vec![0.0; self.rows()];
        for (term, coefficient) in &self.formulas[formula] {
            let part = column(term, &self.columns, &vec![*coefficient; self.rows()]);
            expected.iter_mut().zip(part).for_each(|(sum, own)| *sum += own);
        }
        let variances: Vec<f64> = if let Some(entry) = formula.checked_sub(1) {
            let sizes =
                self.columns[entry].iter().zip(expected).map(|(now, change)| now + (now + change).max(0.0));
            let sizes = Vec::from_iter(sizes);
            let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
            let floor = (0.2 * (mean * median(sizes.clone())).sqrt()).max(0.01 * mean).max(1e-12);
            sizes.iter().map(|size| size + floor).collect()
        } else {
            let usual = median(expected.clone());
            let spread = 2.0 * median(expected.iter().map(|own| (own - usual).abs()).collect());
            expected
                .iter()
                .map(|own| if spread > 0.0 { 1.0 + ((own - usual) / spread).powi(2).min(1e6) } else { 1.0 })
                .collect()
        };
        variances.iter().zip(&self.repeats).map(|(variance, repeats)| (repeats / variance).sqrt()).collect()
    }
}

fn median(mut numbers: Vec<f64>) -> f64 {
    let middle = numbers.len() / 2;
    *numbers.select_nth_unstable_by(middle, f64::total_cmp).1
}
