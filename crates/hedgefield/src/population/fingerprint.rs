//! How dynamics that are code, and so have no text, are recognised: by what they return at fixed cases.
//!
//! Saved policies and studies hold fingerprints, so the cases and the weights must never change.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Allowed, Batch, Domain, Limits, Model, Step, Stock, Structure};
use crate::error::Result;

/// Half are spread evenly, so a change to a thousandth of the simplex shows 98 times in 100.
const CASES: usize = 8192;

/// The other half have shares down to 2 to the minus this, since an outbreak or a ward is a tiny share.
const OCTAVES: f64 = 24.0;

/// The most numbers in one batch and its results, so that a model with many states needs little memory.
const BATCH_NUMBERS: usize = 1 << 20;

/// How far two machines may disagree, as a share of the spread of some numbers: some eighty roundings in
/// single precision, which a user's functions may work in.
const SINGLE_SLACK: f64 = 1e-5;

/// Likewise as a share of a number itself, in double precision.
const DOUBLE_SLACK: f64 = 1e-12;

/// What a model's dynamics return at some thousands of populations and policies.
#[derive(Clone, Debug, PartialEq)]
pub struct Fingerprint(
    /// For each case, a weighted mean of its payoffs, and one of its next situations and its limits' gaps.
    pub Vec<[f64; 2]>,
);

impl Fingerprint {
    /// Steps a valid model. Results need not be finite, since a model need only be sound on its grid.
    pub fn of(model: &Model) -> Result<Self> {
        let (states, shocks, structure) = (model.states.count(), model.shock.count(), model.structure());
        let (mut batch, mut step) = (Batch::of(model), Step::of(model, shocks));
        let (mut cases, mut means) = (cases(model), vec![[0.0; 2]; CASES]);
        let size = batch_size(model);
        for (first, means) in (0..).step_by(size).zip(means.chunks_mut(size)) {
            batch.resize(means.len());
            batch.set_step(step_of(model, first));
            step.resize(means.len());
            for (case, (situation, decision)) in cases.by_ref().take(means.len()).enumerate() {
                batch.set(case, &situation, &decision);
            }
            let mut add = |part: usize, weight: f64, column: &[f64]| {
                means.iter_mut().zip(column).for_each(|(mean, value)| mean[part] += weight * value);
            };
            model.dynamics.step(&batch, &mut step)?;
            for shock in 0..shocks {
                // Unequal weights, so that no exchange between two shock values or two states cancels.
                let weight = 2.0 * (shock + 1) as f64 / (shocks * (shocks + 1)) as f64;
                add(0, weight, step.payoff(shock));
                for state in 0..states {
                    add(1, weight * (state as f64 / states as f64).sqrt(), step.next(shock, state));
                }
                for (entry, stock) in (states..).zip(&structure.stocks) {
                    add(1, weight * (entry as f64).sqrt() / usual_size(stock), step.next(shock, entry));
                }
            }
            if let Some(Limits { list, gaps }) = &structure.limits {
                let mut values = vec![0.0; list.len() * batch.len()];
                gaps.values(&batch, &mut values)?;
                let columns = (2..).zip(values.chunks(batch.len()));
                columns.for_each(|(place, column)| add(1, f64::from(place).sqrt(), column));
            }
            if let Some(payoff) = &structure.final_payoff {
                let mut values = vec![0.0; batch.len()];
                batch.set_step(model.criterion.stages());
                payoff.values(&batch, &mut values)?;
                add(0, std::f64::consts::FRAC_1_SQRT_2, &values);
            }
        }
        Ok(Self(means))
    }

    /// In words, where `model` first differs from this fingerprint by more than rounding.
    pub fn change(&self, model: &Model) -> Result<Option<String>> {
        let now = Self::of(model)?;
        let change = |(part, name): (usize, &str)| {
            let [was, is] = [self, &now].map(|print| Vec::from_iter(print.0.iter().map(|means| means[part])));
            let slack = rounding_slack(&was);
            let agree = |(&was, &is): (&f64, &f64)| match was.is_finite() {
                true => (was - is).abs() <= slack(was),
                false => !is.is_finite(),
            };
            let case = was.iter().zip(&is).position(|pair| !agree(pair))?;
            let ((situation, decision), mut batch) = (cases(model).nth(case)?, Batch::of(model));
            batch.resize(1);
            batch.set_step(step_of(model, case));
            batch.set(0, &situation, &decision);
            let place = model.vocabulary().case(&batch, 0, None);
            let others = match (part, model.structure()) {
                (0, Structure { final_payoff: Some(_), .. }) => format!(" or `final_{name}`"),
                (1, Structure { limits: Some(_), .. }) => " or a limit".into(),
                _ => String::new(),
            };
            Some(format!("its `{name}`{others} has changed, as shows {place}"))
        };
        Ok([model.sense.word(), "step"].into_iter().enumerate().find_map(change))
    }
}

/// The number of cases in a batch. If the model depends on the step, every step has as many, and each batch one step.
fn batch_size(model: &Model) -> usize {
    let numbers = model.states.count() * (model.actions.count() + model.shock.count());
    let size = (BATCH_NUMBERS / numbers).clamp(1, CASES);
    if model.structure().calendar.varies { size.min(CASES / model.criterion.stages()).max(1) } else { size }
}

/// The step of a case. The batches are spread evenly over the horizon.
fn step_of(model: &Model, case: usize) -> usize {
    let (size, steps) = (batch_size(model), model.criterion.stages());
    if model.structure().calendar.varies { case / size * steps / CASES.div_ceil(size) } else { 0 }
}

/// The unit in which a stock is drawn and weighed.
fn usual_size(stock: &Stock) -> f64 {
    if stock.start > 0.0 { stock.start } else { 1.0 }
}

/// For each of `values`, how far rounding on another machine could move it. It goes by their spread about
/// the median, so that neither an added constant nor a few ruinous values hide a change.
pub(crate) fn rounding_slack(values: &[f64]) -> impl Fn(f64) -> f64 + use<> {
    let median = |mut values: Vec<f64>| match values.len() {
        0 => 0.0,
        count => *values.select_nth_unstable_by(count / 2, f64::total_cmp).1,
    };
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let centre = median(finite().collect());
    let spread = median(finite().map(|value| (value - centre).abs()).filter(|&gap| gap > 0.0).collect());
    move |value| SINGLE_SLACK * (spread + (value - centre).abs()) + DOUBLE_SLACK * value.abs()
}

/// Numbers from 0 to below 1. Only exactly rounded arithmetic follows, so every machine has the same cases.
struct Draws(Xoshiro256PlusPlus);

impl Draws {
    fn fraction(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn below(&mut self, count: usize) -> usize {
        (self.fraction() * count as f64) as usize
    }

    /// A point of the simplex, evenly.
    fn even(&mut self, parts: usize) -> Vec<f64> {
        let mut cuts: Vec<f64> = (1..parts).map(|_| self.fraction()).chain([0.0, 1.0]).collect();
        cuts.sort_by(f64::total_cmp);
        cuts.windows(2).map(|ends| ends[1] - ends[0]).collect()
    }

    /// A population whose shares are of any order of magnitude, with about one state in ten empty.
    fn uneven(&mut self, states: usize) -> Vec<f64> {
        let mut share = || match (self.fraction() * OCTAVES) as u32 {
            _ if self.below(10) == 0 => 0.0,
            octave => (1.0 + self.fraction()) / f64::from(2 << octave),
        };
        let mut shares: Vec<f64> = (0..states).map(|_| share()).collect();
        shares[self.below(states)] = 1.0;
        let total: f64 = shares.iter().sum();
        shares.iter().map(|share| share / total).collect()
    }

    fn value(&mut self, domain: &Domain) -> f64 {
        match domain {
            Domain::Range { min, max } => min + self.fraction() * (max - min),
            Domain::Levels(levels) => levels[self.below(levels.len())],
        }
    }

    /// Writes an action law that a state allows: as often a single action as a mix.
    fn law(&mut self, allowed: &Allowed, law: &mut [f64]) {
        let listed = match allowed {
            Allowed::Any => &(0..law.len()).collect(),
            Allowed::Actions(listed) => listed,
            Allowed::Ranges(ranges) => {
                let room = 1.0 - ranges.iter().map(|(_, domain)| domain.bounds()[0]).sum::<f64>();
                for ((action, domain), part) in ranges.iter().zip(self.even(ranges.len())) {
                    let [least, most] = domain.bounds();
                    law[*action] = least + self.fraction() * (most - least).min(part * room);
                }
                law[0] = (1.0 - law.iter().sum::<f64>()).max(0.0);
                return;
            }
            Allowed::Levels(levels) => {
                levels.iter().for_each(|(action, shares)| law[*action] = shares[self.below(shares.len())]);
                if law.iter().sum::<f64>() > 1.0 {
                    for (action, shares) in levels {
                        law[*action] = shares.iter().copied().fold(1.0, f64::min);
                    }
                }
                law[0] = (1.0 - law.iter().sum::<f64>()).max(0.0);
                return;
            }
        };
        if self.below(2) == 0 {
            law[listed[self.below(listed.len())]] = 1.0;
        } else {
            listed.iter().zip(self.even(listed.len())).for_each(|(&action, chance)| law[action] = chance);
        }
    }
}

/// The cases: each a situation and a decision.
fn cases(model: &Model) -> impl Iterator<Item = (Vec<f64>, Vec<f64>)> {
    let (states, actions) = (model.states.count(), model.actions.count());
    let mut draws = Draws(Xoshiro256PlusPlus::seed_from_u64(0));
    (0..CASES).map(move |case| {
        let mut shares = if case % 2 == 0 { draws.even(states) } else { draws.uneven(states) };
        let mut policy = vec![0.0; states * actions];
        for (allowed, law) in model.allowed.iter().zip(policy.chunks_exact_mut(actions)) {
            draws.law(allowed, law);
        }
        let levers = model.structure().lever_entries();
        shares
            .extend(model.structure().stocks.iter().map(|stock| 2.0 * draws.fraction() * usual_size(stock)));
        shares.extend(
            levers.clone().filter(|lever| lever.start.is_some()).map(|lever| draws.value(&lever.domain)),
        );
        shares.extend(model.structure().unknowns.means());
        policy.extend(levers.map(|lever| draws.value(&lever.domain)));
        (shares, policy)
    })
}
