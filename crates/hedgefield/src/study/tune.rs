//! The best parameters of a rule, by a search that needs no gradient and so sees thresholds.
//!
//! The first round covers the ranges evenly. Each later one keeps the best candidates, and breeds more from them by
//! differential evolution (Storn and Price, 1997) and by ever smaller random steps. As in successive halving, rounds
//! take equal work, with fewer candidates on more paths. The candidates of a round share their paths, and no two rounds
//! do. Where there is a ball, each candidate meets an adversary of its own.
//!
//! Candidates that keep the model's risks rank first. Early rounds give them the benefit of the doubt, and later ones ask
//! for a margin, so that the winner keeps them on new paths too.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::ambiguity::Balls;
use crate::control::{Checked, Named};
use crate::error::{Error, Result};
use crate::options::AmbiguityOptions;
use crate::population::Model;
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::risks::chances;
use crate::simulate::{Chance, Effort, Keep, Measured, SimulateOptions};

/// The most parameters in one search, and the most effort.
const MAX_PARAMETERS: usize = 20;
const MAX_EFFORT: f64 = 1e4;

/// The candidates of the first round for each parameter, the most in all, and those of the last round.
const FIRST_CANDIDATES: f64 = 128.0;
const MOST_CANDIDATES: f64 = 512.0;
const LAST_CANDIDATES: f64 = 8.0;

/// The rounds for one parameter, and for each further one.
const ROUNDS: usize = 6;
const MORE_ROUNDS: usize = 2;

/// The (policy, shock value) cases that a round aims for, the range of the paths that it then follows for all its
/// candidates together, and the fewest for one.
const ROUND_CASES: f64 = 1.6e8;
const ROUND_PATHS: [f64; 2] = [2048.0, 16_384.0];
const FEWEST_PATHS: f64 = 8.0;

/// An adversary makes a path dear, but its values take out most of the noise. So a round has these shares of the
/// candidates and of the paths.
const CONTESTED: [f64; 2] = [0.35, 0.2];

/// The random steps of the second round and of the last, as shares of a range. With no noise they end smaller.
const STEPS: [f64; 2] = [0.08, 0.01];
const CERTAIN_STEP: f64 = 5e-4;

/// The share of a round's candidates that come unchanged from the one before. They are also the parents.
const SURVIVORS: f64 = 0.25;

/// The standard errors that are added to a risk's chance in the first round, and in the last.
const MARGINS: [f64; 2] = [-1.0, 2.0];

/// With risks, a round has so many times the paths. The last has enough to meet the rarest event so many times, if
/// that takes no more than so many times those.
const RISKY_PATHS: f64 = 2.0;
const MEETINGS: f64 = 400.0;
const LAST_RISKY_PATHS: f64 = 8.0;

/// A trial on so many paths gives each risk's adversary the work that confirms a plan's.
const CONFIRMING_PATHS: f64 = 2000.0;

/// The values that one parameter may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The gap between two values, counted from the least. Left out, they have about three digits.
    pub step: Option<f64>,
}

impl Span {
    /// Says what is wrong with it, if anything is.
    pub fn fault(&self) -> Option<&'static str> {
        let width = self.max - self.min;
        if !(width.is_finite() && width > 0.0) {
            return Some("the range must rise from one finite number to another");
        }
        let fits = self.step.is_none_or(|step| step > 0.0 && step <= width);
        (!fits).then_some("the step must be above 0, and no longer than the range")
    }

    /// The nearest value that it holds. It is a short decimal, so the rule that is published is the one that was tried.
    pub fn nearest(&self, value: f64) -> f64 {
        let (width, value) = (self.max - self.min, value.clamp(self.min, self.max));
        let value = match self.step {
            Some(step) => {
                self.min + step * ((value - self.min) / step).round().min((width / step + 1e-9).floor())
            }
            None if value == self.min || value == self.max => value,
            None => {
                let unit = 10f64.powf((width / 500.0).log10().floor());
                unit * (value / unit).round()
            }
        };
        let short = if value.abs() < 1e-12 * width { Ok(0.0) } else { format!("{value:.12e}").parse() };
        short.unwrap_or(value).clamp(self.min, self.max)
    }
}

/// How a rule did on the paths of one round.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// Its worst-case value, in the model's own terms.
    pub value: Measured,
    /// The chance of each of the model's risks, under the worst law for that risk.
    pub risks: Vec<Chance>,
}

/// Some parameters and their trial. A rule that broke a limit, or on whose paths the model failed, has none.
pub type Tried = (Vec<f64>, Option<Trial>);

/// A search in rounds. It keeps nothing between them, so its trials can be made in any order, in any process.
pub struct Tuner {
    model: Model,
    balls: Balls,
    spans: Vec<Span>,
    written: Vec<f64>,
    /// The candidates in each round, and the paths of each.
    sizes: Vec<[usize; 2]>,
    is_certain: bool,
    seed: u64,
}

impl Tuner {
    /// A search of `spans` that also tries the values `written`. An `effort` of 1 is the usual work.
    pub fn new(
        model: &Model,
        ambiguity: &AmbiguityOptions,
        (spans, written): (&[Span], &[f64]),
        effort: f64,
        seed: u64,
    ) -> Result<Self> {
        if !(1..=MAX_PARAMETERS).contains(&spans.len()) || written.len() != spans.len() {
            let problem = format!("there are {} parameters to tune", spans.len());
            return Err(Error::invalid(
                "over",
                problem,
                format!("give 1 to {MAX_PARAMETERS}, each with a first value"),
            ));
        } else if let Some(fault) = spans.iter().find_map(Span::fault) {
            return Err(Error::invalid("over", fault, "give the least value first"));
        } else if !(effort > 0.0 && effort <= MAX_EFFORT) {
            let hint = format!("use a number above 0, up to {MAX_EFFORT}");
            return Err(Error::invalid("effort", format!("{effort} is out of range"), hint));
        }
        let model = model.checked()?;
        let balls = Balls::new(&model.shock, ambiguity, model.criterion.discount())?;
        let options = SimulateOptions { adversary: true, ..Default::default() }.checked(&model)?;
        let mut simulator = options.simulator(&model, &balls, None)?;
        let (cost, is_certain) = (simulator.step_cost(1), simulator.is_certain());
        simulator.set_length(None, Self::effort(1.0), cost, 0)?;

        let [fewer, shorter] = if balls.is_fixed() { [1.0; 2] } else { CONTESTED };
        let work = (ROUND_CASES / cost / simulator.steps as f64).clamp(ROUND_PATHS[0], ROUND_PATHS[1]);
        let first = (FIRST_CANDIDATES * spans.len() as f64).min(MOST_CANDIDATES) * fewer * effort.sqrt();
        let (first, rounds) = (first.max(LAST_CANDIDATES), ROUNDS + MORE_ROUNDS * (spans.len() - 1));
        let rarest = model.structure().risk_list().iter().map(|risk| risk.chance).reduce(f64::min);
        let size = |round: usize| {
            let last = if is_certain { first } else { LAST_CANDIDATES };
            let candidates = first * (last / first).powf(round as f64 / (rounds - 1) as f64);
            let paths = (work * shorter * effort / candidates).max(FEWEST_PATHS)
                * rarest.map_or(1.0, |_| RISKY_PATHS);
            let needed =
                rarest.filter(|_| round + 1 == rounds).map_or(0.0, |chance| shorter * MEETINGS / chance);
            [candidates, needed.clamp(paths, LAST_RISKY_PATHS * paths)].map(|own| own.round() as usize)
        };
        let (sizes, spans, written) = ((0..rounds).map(size).collect(), spans.into(), written.into());
        Ok(Self { model, balls, spans, written, sizes, is_certain, seed })
    }

    fn effort(cases: f64) -> Effort {
        Effort { paths: usize::MAX, doublings: 0, cases, max_cases: f64::INFINITY, ..Effort::QUICK }
    }

    /// The number of rounds.
    pub fn rounds(&self) -> usize {
        self.sizes.len()
    }

    /// The paths on which each candidate of a round is tried.
    pub fn paths(&self, round: usize) -> usize {
        if self.is_certain { 1 } else { self.sizes[round][1] }
    }

    /// The parameters that had a trial in a round, the best first.
    pub fn ranked<'a>(&self, round: usize, tried: &'a [Tried]) -> Vec<&'a [f64]> {
        let margin = MARGINS[0] + (MARGINS[1] - MARGINS[0]) * round as f64 / (self.rounds() - 1) as f64;
        let losses = |(values, trial): &'a Tried| {
            let Trial { value, risks } = trial.as_ref()?;
            let risks = risks.iter().zip(self.model.structure().risk_list());
            let excesses = risks
                .map(|(own, risk)| ((own.chance + margin * own.standard_error) / risk.chance - 1.0).max(0.0));
            Some((&values[..], excesses.sum::<f64>(), -self.model.sense.apply(value.value)))
        };
        let mut all = Vec::from_iter(tried.iter().filter_map(losses));
        all.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.2.total_cmp(&b.2)));
        all.into_iter().map(|(values, ..)| values).collect()
    }

    /// The candidates of a round, from the trials of the one `before`. There are none if all those failed.
    pub fn candidates(&self, round: usize, before: &[Tried]) -> Vec<Vec<f64>> {
        let (count, mut parents) = (self.sizes[round][0], self.ranked(round.saturating_sub(1), before));
        let mut all = if round == 0 {
            [self.written.clone()].into_iter().chain((1..count).map(|number| self.spread(number))).collect()
        } else if round + 1 == self.rounds() && !self.is_certain || parents.is_empty() {
            Vec::from_iter(parents.into_iter().take(count).map(Vec::from))
        } else {
            parents.truncate((SURVIVORS * count as f64).ceil().max(3.0) as usize);
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed_of(round));
            let children = (parents.len()..count).map(|_| self.child(round, &parents, &mut rng));
            parents.iter().map(|&own| own.into()).chain(children).collect()
        };
        let mut seen = std::collections::HashSet::new();
        all.retain_mut(|values: &mut Vec<f64>| {
            values.iter_mut().zip(&self.spans).for_each(|(value, span)| *value = span.nearest(*value));
            seen.insert(Vec::from_iter(values.iter().map(|value| value.to_bits())))
        });
        all
    }

    /// A point of Roberts's additive sequence, which is even in any number of dimensions. It reaches a little past the
    /// ends of each range, since the best rule often lies on one.
    fn spread(&self, number: usize) -> Vec<f64> {
        let power = 1.0 / (self.spans.len() + 1) as f64;
        let ratio = (0..64).fold(2.0_f64, |ratio, _| (1.0 + ratio).powf(power));
        let place = |axis: i32| (0.5 + number as f64 * ratio.powi(-axis)).fract() * 1.04 - 0.02;
        (1..).zip(&self.spans).map(|(axis, span)| span.min + place(axis) * (span.max - span.min)).collect()
    }

    fn child(&self, round: usize, parents: &[&[f64]], rng: &mut Xoshiro256PlusPlus) -> Vec<f64> {
        let last = if self.is_certain { CERTAIN_STEP } else { STEPS[1] };
        let size = STEPS[0] * (last / STEPS[0]).powf((round - 1) as f64 / (self.rounds() - 2) as f64);
        // The first parent is likelier to be one of the best.
        let [base, from, to] =
            [2, 1, 1].map(|lean| parents[(rng.random::<f64>().powi(lean) * parents.len() as f64) as usize]);
        let pull = rng.random_range(-0.5..1.0_f64).max(0.0);
        let value = |(axis, span): (usize, &Span)| {
            let step = (size * (span.max - span.min)).max(span.step.unwrap_or(0.0) / 2.0);
            base[axis] + pull * (to[axis] - from[axis]) + step * rng.sample::<f64, _>(StandardNormal)
        };
        self.spans.iter().enumerate().map(value).collect()
    }

    /// It is never the search's own seed, which is left for the paths that judge the result.
    fn seed_of(&self, round: usize) -> u64 {
        self.seed.wrapping_add(0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(round as u64 + 1))
    }

    /// Follows the rule of one candidate on the paths of a round.
    pub fn trial(&self, rule: &Named, round: usize, observer: &dyn Observer) -> Result<Trial> {
        let (Self { model, balls, .. }, quiet) = (self, &Quiet(observer));
        let controller = Checked::new(&rule.key, &*rule.controller, model)?;
        let (adversary, seed) = (!balls.is_fixed(), self.seed_of(round));
        let options = SimulateOptions { adversary, seed, ..Default::default() }.checked(model)?;
        let mut simulator = options.simulator(model, balls, None)?;
        let (cost, paths) = (simulator.step_cost(1), self.paths(round));
        simulator.set_length(None, Self::effort(1.0), cost, 0)?;
        let (risks, events) = (model.structure().risk_list(), model.events());
        // Under one law, the paths that give the value also count each risk's event.
        let counted: Option<Vec<_>> =
            risks.iter().map(|risk| events.iter().position(|own| own.name == risk.name)).collect();
        let (reward, risks) = match counted.filter(|_| !adversary) {
            Some(places) => {
                let all = simulator.run(
                    &controller,
                    0..paths,
                    Keep { events: !places.is_empty(), ..Keep::default() },
                    quiet,
                )?;
                let (totals, found) =
                    (Vec::from_iter(all.totals.iter().map(|own| own.value)), Chance::of_each(&all.met));
                (Measured::of(&totals), places.into_iter().map(|place| found[place]).collect())
            }
            None => {
                let effort = Self::effort((paths * simulator.steps) as f64 * cost);
                let judged = simulator.judge(&controller, balls, effort, quiet)?;
                let risks = chances(model, balls, &controller, seed, paths as f64 / CONFIRMING_PATHS, quiet)?;
                (Measured { value: judged.value, standard_error: judged.error }, risks)
            }
        };
        Ok(Trial { value: Measured { value: model.sense.apply(reward.value), ..reward }, risks })
    }

    /// The whole search, in this process. `rule` makes the controller for some parameters. Judge the result with
    /// [`compare`](crate::compare), whose paths the search has not seen.
    pub fn best(&self, rule: impl Fn(&[f64]) -> Named + Sync, observer: &dyn Observer) -> Result<Vec<f64>> {
        let mut tried = Vec::new();
        for round in 0..self.rounds() {
            let candidates = self.candidates(round, &tried);
            let mut trials: Vec<_> =
                candidates.par_iter().map(|own| self.trial(&rule(own), round, observer)).collect();
            observer.tick(0)?;
            if trials.iter().all(Result::is_err) {
                trials.swap_remove(0)?;
            }
            tried = candidates.into_iter().zip(trials.into_iter().map(Result::ok)).collect();
        }
        Ok(self.ranked(self.rounds() - 1, &tried)[0].into())
    }
}

#[cfg(test)]
mod tests {
    use super::Span;

    #[test]
    fn values_are_short_decimals_within_their_span() {
        let free = Span { min: 0.2, max: 0.9, step: None };
        assert_eq!([0.1, 0.30004, 0.56789, 2.0].map(|own| free.nearest(own)), [0.2, 0.3, 0.568, 0.9]);
        let stepped = Span { min: -0.3, max: 0.35, step: Some(0.1) };
        assert_eq!([-1.0, 0.02, 0.29, 0.35].map(|own| stepped.nearest(own)), [-0.3, 0.0, 0.3, 0.3]);
    }
}
