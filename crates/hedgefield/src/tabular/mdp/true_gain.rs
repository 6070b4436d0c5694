//! An interval for the true best gain behind a log, given the range of its rewards.
//!
//! It assumes that the log shows every state and action, and that a pair's outcome depends on the pair alone.
//!
//! Take n independent numbers from 0 to 1, with mean m and true mean p. The likelihood ratio of q to p, averaged
//! over a uniform q, is at most a martingale of mean 1, and at least exp(n KL(m, p)) / (n + 1). So by Ville's
//! inequality n KL(m, p) <= ln((n + 1) / d) for every n at once, but for a chance d. That every n is covered
//! matters, since a pair's number of visits depends on its outcomes.
//!
//! This bounds each mean reward, and each successor's chance from below. The chance left over may lead anywhere.
//! Then for any h, even one fitted to the log, each pair's r = mean of (reward + h(next)) - h(state) is bounded,
//! and the best gain lies between the least and the greatest of the states' best r.

use rayon::prelude::*;

use super::{Evidence, Mdp, MdpBuilder, MdpModel, Transition};
use crate::error::{Error, Result};
use crate::options::{Options, SolveOptions};
use crate::population::{Criterion, Sense};
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::average::bernstein_margin;
use crate::tabular::learn::{extremes, first_highest};

/// The most solves in search of the h that gives one end. Every h gives an end that holds.
const ROUNDS: usize = 8;

/// Halvings of the interval in which a mean's bound lies. They leave it 1e-12 too wide at most.
const HALVINGS: usize = 40;

/// An interval that covers this share of the rewards' range is not worth stating.
const USELESS_SHARE: f64 = 0.9;

/// What the log proves of one pair.
struct Bounds {
    /// Successors, each with a chance that it has at least.
    floors: Vec<(u32, f64)>,
    /// The chance that is left over.
    spare: f64,
    /// The least and the greatest mean reward.
    reward: [f64; 2],
}

/// A confidence, shared evenly among so many claims that must all hold.
#[derive(Clone, Copy)]
pub(super) struct Claims {
    pub count: f64,
    pub confidence: f64,
}

impl Claims {
    /// The least true mean of numbers from 0 to 1, of which so many `samples` had this `mean`.
    fn floor(self, mean: f64, samples: f64) -> f64 {
        let limit = ((samples + 1.0) * self.count / (1.0 - self.confidence)).ln() / samples;
        let term = |seen: f64, truth: f64| if seen > 0.0 { seen * (seen / truth).ln() } else { 0.0 };
        let mean = mean.clamp(0.0, 1.0);
        let (mut low, mut high) = (0.0, mean);
        for _ in 0..HALVINGS {
            let middle = f64::midpoint(low, high);
            let refuted = term(mean, middle) + term(1.0 - mean, 1.0 - middle) > limit;
            *(if refuted { &mut low } else { &mut high }) = middle;
        }
        low
    }

    /// Bounds on a true mean reward. The empirical Bernstein bound is the tighter where rewards hardly vary.
    pub fn reward(self, mean: f64, variance: f64, samples: f64, [least, most]: [f64; 2]) -> [f64; 2] {
        let range = most - least;
        if range == 0.0 {
            return [least, most];
        }
        let share = (mean - least) / range;
        let [low, high] =
            [least + range * self.floor(share, samples), most - range * self.floor(1.0 - share, samples)];
        if samples < 2.0 {
            return [low, high];
        }
        // It is for one number of samples, so each n takes the share 1 / (n (n + 1)) of this claim's risk.
        let (variance, claims) =
            (variance * samples / (samples - 1.0), self.count * samples * (samples + 1.0));
        let margin = bernstein_margin(variance, range, samples, claims, self.confidence);
        [low.max(mean - margin), high.min(mean + margin)]
    }
}

impl Mdp {
    /// Refuses a range of payoffs, in the MDP's own terms, that its log contradicts.
    pub(super) fn check_range(&self, [least, most]: [f64; 2]) -> Result<()> {
        let payoffs = (0..self.pairs()).flat_map(|pair| self.transitions(pair).map(|one| one.payoff));
        let [lowest, highest] = extremes(payoffs);
        if least <= lowest && highest <= most {
            return Ok(());
        }
        let problem = format!("the log has {}s from {lowest} to {highest}", self.sense.word());
        Err(Error::invalid("learn.reward_range", problem, "give a range that holds all that are possible"))
    }

    /// `first` has the floors of the states in which episodes begin.
    fn bounds(
        &self,
        pair: usize,
        visits: f64,
        first: &[(u32, f64)],
        range: [f64; 2],
        claims: Claims,
    ) -> Bounds {
        let (mean, mut variance) = (self.rows.reward(pair, 0), 0.0);
        let (mut floors, mut ending) = (Vec::<(u32, f64)>::new(), 0.0);
        for (Transition { to, probability, payoff }, ends) in self.outcomes(pair) {
            variance += probability * (self.sense.apply(payoff) - mean).powi(2);
            match floors.last_mut() {
                _ if ends => ending += probability,
                Some((last, frequency)) if *last == to => *frequency += probability,
                _ => floors.push((to, probability)),
            }
        }
        floors.iter_mut().for_each(|(_, chance)| *chance = claims.floor(*chance, visits));
        if ending > 0.0 {
            let ending = claims.floor(ending, visits);
            floors.extend(first.iter().map(|&(state, chance)| (state, ending * chance)));
        }
        let spare = (1.0 - floors.iter().map(|(_, chance)| chance).sum::<f64>()).max(0.0);
        Bounds { floors, spare, reward: claims.reward(mean, variance, visits, range) }
    }

    /// The MDP with each pair's reward at one `end` of its bounds, and its spare chance leading to `target`.
    fn extreme(&self, bounds: &[Bounds], end: usize, target: usize) -> Result<Self> {
        let mut builder = MdpBuilder::new(self.states(), Sense::Reward);
        for state in 0..self.states() {
            for pair in self.rows.pairs(state) {
                let Bounds { floors, spare, reward } = &bounds[pair];
                let chances = floors.iter().copied().chain([(target as u32, *spare)]);
                let row =
                    chances.map(|(to, probability)| Transition { to, probability, payoff: reward[end] });
                builder.action(self.rows.choice(pair), &Vec::from_iter(row))?;
            }
            builder.end_state()?;
        }
        builder.finish()
    }

    /// The lower (0) or the upper (1) `end` of the best gain, over all MDPs within the bounds.
    fn gain_bound(
        &self,
        bounds: &[Bounds],
        end: usize,
        solve: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<f64> {
        let (sign, mut target, mut tightest) = ([-1.0, 1.0][end], 0, f64::INFINITY);
        for _ in 0..ROUNDS {
            let values = self.extreme(bounds, end, target)?.plan(Criterion::Average, solve, observer)?.values;
            let furthest = first_highest(values.iter().map(|value| sign * value));
            let size = values.iter().fold(0.0, |size: f64, value| size.max(value.abs()));
            let bound = |Bounds { floors, spare, reward }: &Bounds| {
                let continuation: f64 = floors.iter().map(|&(to, chance)| chance * values[to as usize]).sum();
                let rounding = (floors.len() + 4) as f64 * f64::EPSILON * (size + reward[end].abs());
                reward[end] + continuation + spare * values[furthest] + sign * rounding
            };
            let best = |state| extremes(bounds[self.rows.pairs(state)].iter().map(bound))[1] - values[state];
            tightest = tightest.min(sign * extremes((0..self.states()).map(best))[end]);
            if std::mem::replace(&mut target, furthest) == furthest {
                break;
            }
        }
        Ok(sign * tightest)
    }
}

impl MdpModel {
    /// For an MDP made from a log: an interval for the true best gain among the logged actions, in the model's
    /// own terms, or else the reason that there is none. It needs `options.learn.reward_range`.
    pub fn true_gain_interval(
        &self,
        options: &Options,
        confidence: f64,
        observer: &dyn Observer,
    ) -> Result<Result<[f64; 2], String>> {
        let (mdp, sense, word) = (&*self.mdp, self.mdp.sense, self.mdp.sense.word());
        self.check_for_log()?;
        let Some(Evidence { visits, dead_ends: 0, starts }) = mdp.evidence() else {
            return Ok(Err(
                "the log leads to states in which it shows no action, and anything may follow".into()
            ));
        };
        let Some(range) = options.learn.as_ref().and_then(|learn| learn.reward_range) else {
            return Ok(Err(format!(
                "a log cannot rule out a rare {word} far beyond those that it shows. For an interval, give the least \
                 and the most that one step could ever have, as learn.reward_range = [least, most]"
            )));
        };
        mdp.check_range(range)?;
        let range @ [least, most] = extremes(range.map(|payoff| sense.apply(payoff)));
        // Each pair has a claim for each successor, one for ending and two for its reward. Each start has one.
        let states = mdp.states() as f64;
        let claims =
            Claims { count: states * self.actions.count() as f64 * (states + 3.0) + states, confidence };
        let episodes = starts.iter().sum::<usize>() as f64;
        let seen = (0..).zip(starts).filter(|(_, count)| **count > 0);
        let first = match starts[..] {
            [] => self.start.chances(),
            _ => {
                seen.map(|(state, &count)| (state, claims.floor(count as f64 / episodes, episodes))).collect()
            }
        };
        let bounds = |(pair, &count): (usize, &usize)| mdp.bounds(pair, count as f64, &first, range, claims);
        let bounds: Vec<Bounds> = visits.par_iter().enumerate().map(bounds).collect();
        let end = |end| mdp.gain_bound(&bounds, end, &options.solve, &Quiet(observer));
        let (low, high) = (end(0)?.max(least), end(1)?.min(most));
        if high - low > USELESS_SHARE * (most - least) {
            return Ok(Err(format!(
                "the log has too few rows to say much more than the range of the {word}s"
            )));
        }
        Ok(Ok(extremes([low, high].map(|gain| sense.apply(gain)))))
    }
}
