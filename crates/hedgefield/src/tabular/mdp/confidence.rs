//! Sets around a log's frequencies that all hold the true rows, with a stated confidence.
//!
//! The total variation from a pair's frequencies is the most by which some set of its K seen successors is too
//! frequent. Of S states, there are at most min(2^S, S^K) such sets. By Hoeffding's inequality with a Gaussian mixture,
//! one set is never too frequent by more than sqrt((1 + 1/n) ln(sqrt(n + 1) / d) / 2n), for any number of visits n,
//! but for a chance d. A successor that was never seen may still follow, so every state is listed in every row.

use rayon::prelude::*;

use super::true_gain::Claims;
use super::{Evidence, Mdp, MdpBuilder, RowSet, Transition};
use crate::error::{Error, Result};
use crate::runtime::memory::check_memory;
use crate::tabular::learn::extremes;

const KEY: &str = "ambiguity.confidence";

impl Mdp {
    /// The MDP of a log with a radius for each pair, and a margin on its mean payoff. No step's payoff lies outside
    /// `range`, which is not needed if only the chance of some `targets` counts.
    pub(super) fn with_confidence(
        &self,
        confidence: f64,
        range: Option<[f64; 2]>,
        targets: &[usize],
    ) -> Result<Self> {
        let pays = targets.is_empty();
        let (states, word) = (self.states(), self.sense.word());
        let refuse = |problem: &str, hint: &str| Err(Error::invalid(KEY, problem, hint));
        let Some(Evidence { visits, dead_ends, .. }) = self.evidence() else {
            return refuse(
                "only a log of transitions has visit counts",
                "give a log, or set ambiguity.radius",
            );
        };
        if !(confidence > 0.0 && confidence < 1.0) {
            return refuse(
                &format!("{confidence} is not a confidence"),
                "use a number between 0 and 1, such as 0.95",
            );
        } else if *dead_ends > 0 {
            let problem = "the log leads to states in which it shows no action, and anything may follow";
            return refuse(problem, "log more steps, or mark the ends of episodes in a column `terminated`");
        }
        let Some(range) = range.filter(|_| pays).or((!pays).then_some([0.0; 2])) else {
            let hint = format!(
                "give the least and the most {word} that one step could ever have, as ambiguity.reward_range = [least, most]"
            );
            return refuse(
                &format!("a log cannot rule out a rare {word} far beyond those that it shows"),
                &hint,
            );
        };
        let logged = (0..visits.len()).flat_map(|pair| self.transitions(pair).map(|one| one.payoff));
        let [lowest, highest] = extremes(logged);
        if !(range[0] <= lowest && highest <= range[1] && range.iter().all(|end| end.is_finite())) {
            let problem = format!("the log has {word}s from {lowest} to {highest}");
            return Err(Error::invalid(
                "ambiguity.reward_range",
                problem,
                "give a finite range that holds all that are possible",
            ));
        }
        check_memory(
            KEY,
            40.0 * self.pairs() as f64 * states as f64,
            "every pair lists every state, so merge some states",
        )?;

        // Each pair has one claim for its successors, and two for its reward.
        let most_actions = (0..self.pairs())
            .map(|pair| self.rows.choice(pair))
            .max()
            .map_or(1.0, |last| f64::from(last) + 1.0);
        let claims = Claims { count: 3.0 * states as f64 * most_actions, confidence };
        let range = extremes(range.map(|payoff| self.sense.apply(payoff)));
        let margins = |pair: usize| {
            let mean = self.rows.reward(pair, 0);
            let variance = self
                .transitions(pair)
                .map(|one| one.probability * (self.sense.apply(one.payoff) - mean).powi(2));
            visits.get(pair).map_or([0.0; 2], |&count| {
                claims.reward(mean, variance.sum(), count as f64, range).map(|end| end - mean)
            })
        };
        let mut builder = MdpBuilder::listing(states, self.sense);
        for state in 0..states {
            for pair in self.rows.pairs(state) {
                let payoff = self.sense.apply(self.rows.reward(pair, 0));
                let mut row =
                    Vec::from_iter((0..states as u32).map(|to| Transition { to, probability: 0.0, payoff }));
                self.transitions(pair).for_each(|one| row[one.to as usize].probability += one.probability);
                let seen = row.iter().filter(|one| one.probability > 0.0).count() as f64;
                // Half of the risk is spread over all sets alike, and half over their sizes.
                let sets =
                    (states as f64 * 2f64.ln()).min(seen * (states as f64).ln() + (seen * (seen + 1.0)).ln());
                // The state that was added for ended episodes has no visits, and is certain.
                let radius = visits.get(pair).map_or(0.0, |&count| {
                    let count = count as f64;
                    let surprise =
                        sets + (2.0 * claims.count * (count + 1.0).sqrt() / (1.0 - confidence)).ln();
                    ((1.0 + 1.0 / count) * surprise / (2.0 * count)).sqrt().min(1.0)
                });
                let radius = if targets.contains(&state) { 0.0 } else { radius };
                builder.uncertain_action(self.rows.choice(pair), &row, RowSet::Radius(radius), |_| false)?;
            }
            builder.end_state()?;
        }
        let mdp = Self { evidence: self.evidence.clone(), ..builder.finish()? };
        mdp.with_margins((0..self.pairs()).into_par_iter().map(margins).collect())
    }

    /// The same MDP, where each pair's mean reward may be off by these two amounts: down, and up. A cost's is negated.
    pub fn with_margins(self, margins: Vec<[f64; 2]>) -> Result<Self> {
        if ![0, self.pairs()].contains(&margins.len())
            || margins.iter().flatten().any(|margin| !margin.is_finite())
        {
            return Err(Error::invalid(
                "transitions",
                "the margins do not fit them",
                "give each pair two finite numbers",
            ));
        }
        Ok(Self { margins, ..self })
    }

    /// As given to [`Self::with_margins`].
    pub fn margins(&self) -> &[[f64; 2]] {
        &self.margins
    }
}
