//! An MDP known only through a log of its transitions. Sampling a pair replays one of its logged rows.
//!
//! Let h be the true relative values, and m a bound on each pair's error in the mean of reward + h(next). With
//! m added to the logged rewards the best gain is at least the true one, and with m taken off at most. Here m is
//! an empirical Bernstein bound, in which the log's own relative values stand in for h.

use rayon::prelude::*;

use super::{Mdp, MdpBuilder, MdpModel, Transition};
use crate::average::bernstein_margin;
use crate::error::{Error, Result};
use crate::learn::extremes;
use crate::options::Options;
use crate::population::{Criterion, Sense};
use crate::progress::{Observer, Quiet};

/// How many closed classes a message names.
const MOST_NAMED: usize = 5;

/// One row of a log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observed {
    /// The state.
    pub from: u32,
    /// The action taken.
    pub action: u32,
    /// The next state.
    pub to: u32,
    /// The reward or cost.
    pub payoff: f64,
}

/// The rows behind an MDP that was made from a log.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// The rows of each pair, state after state.
    pub visits: Vec<usize>,
    /// The rows left out because the log does not go on from where they lead.
    pub dead_ends: usize,
}

impl Mdp {
    /// The MDP whose chances are the frequencies in some rows. Every state must have a row of its own.
    pub fn from_log(states: usize, sense: Sense, mut rows: Vec<Observed>, dead_ends: usize) -> Result<Self> {
        let pair = |row: &Observed| u64::from(row.from) << 32 | u64::from(row.action);
        rows.par_sort_unstable_by_key(|row| {
            (pair(row), u128::from(row.to) << 64 | u128::from(row.payoff.to_bits()))
        });
        let (mut builder, mut visits) = (MdpBuilder::new(states, sense), Vec::new());
        for (state, rows) in rows.chunk_by(|a, b| a.from == b.from).enumerate() {
            if rows[0].from as usize != state || rows.iter().any(|row| !row.payoff.is_finite()) {
                let problem = format!("state {state} has no row, or a payoff that is not finite");
                return Err(Error::invalid("transitions", problem, "give each state rows of finite numbers"));
            }
            for rows in rows.chunk_by(|a, b| a.action == b.action) {
                let transition = |same: &[Observed]| Transition {
                    to: same[0].to,
                    probability: same.len() as f64 / rows.len() as f64,
                    payoff: same[0].payoff,
                };
                builder.action(
                    rows[0].action,
                    &rows.chunk_by(|a, b| a == b).map(transition).collect::<Vec<_>>(),
                )?;
                visits.push(rows.len());
            }
            builder.end_state()?;
        }
        Ok(Self { evidence: Some(Evidence { visits, dead_ends }), ..builder.finish()? })
    }

    /// The rows behind it, if it was made from a log.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.as_ref()
    }

    /// One state of each set that no action leaves, and within which all states reach each other.
    fn closed_classes(&self) -> Vec<usize> {
        let mut sources = vec![Vec::new(); self.states()];
        for state in 0..self.states() {
            let successors = self.rows.pairs(state).flat_map(|pair| self.rows.entries(pair, 0).0);
            successors.for_each(|&to| sources[to as usize].push(state));
        }
        // Keeps each candidate that reaches none kept before it.
        let sift = |candidates: Vec<usize>| -> Vec<usize> {
            let mut reaches = vec![false; sources.len()];
            let is_new = |&root: &usize| {
                let (new, mut stack) = (!reaches[root], vec![root]);
                while let Some(state) = stack.pop() {
                    if !std::mem::replace(&mut reaches[state], true) {
                        stack.extend(&sources[state]);
                    }
                }
                new
            };
            candidates.into_iter().filter(is_new).collect::<Vec<_>>().into_iter().rev().collect()
        };
        // Sifted both ways, what is left reaches nothing else that is left, and each closed class keeps one.
        sift(sift((0..self.states()).collect()))
    }

    /// The same MDP, with each pair's mean reward moved by `sign` times its margin.
    fn shifted(&self, margins: &[f64], sign: f64) -> Result<Self> {
        let mut builder = MdpBuilder::new(self.states(), Sense::Reward);
        for state in 0..self.states() {
            for pair in self.rows.pairs(state) {
                let payoff = self.rows.reward(pair, 0) + sign * margins[pair];
                let moved: Vec<_> = self.transitions(pair).map(|old| Transition { payoff, ..old }).collect();
                builder.action(self.rows.choice(pair), &moved)?;
            }
            builder.end_state()?;
        }
        builder.finish()
    }
}

impl MdpModel {
    /// Refuses another criterion, and a log with parts that never meet, even if their gains look alike.
    pub(crate) fn check_for_log(&self) -> Result<()> {
        if self.criterion != Criterion::Average {
            let problem = "a log of transitions teaches only the long-run average";
            return Err(Error::invalid("learn.schedule", problem, "give average = true as the criterion"));
        }
        let classes = self.mdp.closed_classes();
        if classes.len() < 2 {
            return Ok(());
        }
        let named: Vec<_> = classes.iter().take(MOST_NAMED).map(|&state| self.states.text(state)).collect();
        let problem = format!(
            "no single gain can be learned: the log shows {} closed classes, sets of states that it never leaves, \
             around the states `{}`{}",
            classes.len(),
            named.join("`, `"),
            if classes.len() > MOST_NAMED { " and others" } else { "" }
        );
        let mend = "learn from each class's rows alone, or use `solve` for each state's gain in the log";
        Err(Error::invalid("average", problem, mend))
    }

    /// For an MDP made from a log: an interval for the true best gain among the logged actions, in the model's
    /// own terms, or else the reason that there is none.
    pub fn true_gain_interval(
        &self,
        options: &Options,
        confidence: f64,
        observer: &dyn Observer,
    ) -> Result<Result<[f64; 2], String>> {
        let (mdp, sense) = (&*self.mdp, self.mdp.sense);
        let Some(Evidence { visits, dead_ends: 0 }) = mdp.evidence() else {
            return Ok(Err(
                "the log leads to states in which it shows no action, and anything may follow".into()
            ));
        };
        let plan = |mdp: &Mdp| mdp.plan(Criterion::Average, &options.solve, &Quiet(observer));
        let values = plan(mdp)?.values;
        let rewards = |pair| mdp.transitions(pair).map(move |one| sense.apply(one.payoff));
        let [least, most] = extremes((0..mdp.pairs()).flat_map(rewards));
        let [lowest, highest] = extremes(values.iter().copied());
        // Where any reward is random, a pair that was seldom tried may not have shown all of its own.
        let range = highest - lowest + if mdp.own_rewards.is_empty() { 0.0 } else { most - least };
        let margin = |(pair, &count): (usize, &usize)| {
            let mean = mdp.rows.reward(pair, 0) + mdp.rows.onward(pair, 0, &values);
            let square = |one: Transition| {
                one.probability * (sense.apply(one.payoff) + values[one.to as usize] - mean).powi(2)
            };
            let count = count.max(2) as f64;
            let variance = mdp.transitions(pair).map(square).sum::<f64>() * count / (count - 1.0);
            bernstein_margin(variance, range, count, mdp.pairs(), confidence)
        };
        let margins: Vec<f64> = visits.iter().enumerate().map(margin).collect();
        let (below, above) = (plan(&mdp.shifted(&margins, -1.0)?)?, plan(&mdp.shifted(&margins, 1.0)?)?);
        let low = extremes(below.gains)[0] - below.error_bound;
        let high = extremes(above.gains)[1] + above.error_bound;
        if low <= least && high >= most {
            return Ok(Err(format!(
                "the log has too few rows to say more than the range of its {}s",
                sense.word()
            )));
        }
        Ok(Ok(extremes([low.max(least), high.min(most)].map(|gain| sense.apply(gain)))))
    }
}
