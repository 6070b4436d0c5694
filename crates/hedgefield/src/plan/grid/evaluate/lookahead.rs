//! The decision at any population: try every policy on the real model for one step, and value where
//! it leads by the grid.

use crate::error::Result;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::tabulate::{Expander, Moves};
use crate::tabular::solve::{Best, Maximin};
use crate::tabular::table::{Pairs, Scan};

/// The decision at one population. Every number is a reward, and a pair's number is its choice.
pub(crate) struct Turn<'a, 'b> {
    pub step: usize,
    /// The shares, and then the rest of the situation.
    pub shares: &'a [f64],
    pub pairs: &'a Pairs<'a>,
    pub moves: Moves<'a>,
    pub best: Best,
    /// Its `law` is the worst law for the best pair.
    pub chooser: &'a mut Maximin<'b>,
}

impl Turn<'_, '_> {
    /// A pair's reward plus the grid's value of where it leads, on average under `law`.
    pub fn expected(&self, pair: usize, law: &[f64]) -> f64 {
        law.iter().enumerate().map(|(shock, chance)| chance * self.pairs.outcome(pair, shock)).sum()
    }

    /// What this step adds to a path's total, before discounting, when `shock` is drawn from `law`.
    ///
    /// It is the reward less a control variate: what the grid's values make of the draw. That has mean 0
    /// whatever the grid, so the total stays unbiased, and a good grid removes most of its variance.
    /// At the `last` step the grid's value stands in for all that would follow.
    pub fn score(&self, pair: usize, law: &[f64], shock: usize, last: bool) -> f64 {
        let expected = self.expected(pair, law);
        if last {
            expected
        } else {
            self.moves.reward(pair, shock) + (expected - self.pairs.outcome(pair, shock))
        }
    }
}

pub(crate) struct Lookahead<'a> {
    policy: &'a GridPolicy,
    expander: Expander<'a>,
    chooser: Maximin<'a>,
}

impl<'a> Lookahead<'a> {
    pub fn new(policy: &'a GridPolicy) -> Self {
        let problem = &policy.problem;
        let expander = Expander::new(&problem.model, &*problem.grid, &problem.policies);
        Self { policy, expander, chooser: Maximin::new(&policy.ball) }
    }

    /// Decides at each of some populations, which lie end to end. `lasts` has each one's latest shock.
    pub fn decide(
        &mut self,
        populations: &[f64],
        lasts: &[usize],
        step: usize,
        visit: impl FnMut(usize, Turn),
    ) -> Result<()> {
        self.decide_among(populations, lasts, &[], step, visit)
    }

    /// [`Self::decide`], where a population with a choice in `only` has that as its single pair.
    pub fn decide_among(
        &mut self,
        populations: &[f64],
        lasts: &[usize],
        only: &[Option<u32>],
        step: usize,
        mut visit: impl FnMut(usize, Turn),
    ) -> Result<()> {
        let Self { policy, expander, chooser } = self;
        let (states, discount) = (policy.model().situation_len(), policy.model().criterion.discount());
        policy.problem.policies.check_counts(populations)?;
        let scan = Scan {
            states: 0..populations.len() / states,
            only,
            values: policy.values_at(step + 1),
            discount,
            step,
        };
        expander.expand(populations, &scan, |index, pairs, moves| {
            let shares = &populations[index * states..][..states];
            let logged = scan.only(index).is_none().then(|| policy.logged_choices(shares)).flatten();
            let mut settle = |pairs: &Pairs| chooser.settle(lasts[index], pairs, policy.plan.tie);
            let best = match &logged {
                None => settle(pairs),
                Some(open) => {
                    let under = |shock| open.iter().map(move |&pair| pairs.outcome(pair as usize, shock));
                    let outcomes: Vec<f64> = (0..pairs.shocks).flat_map(under).collect();
                    let best = settle(&Pairs {
                        count: open.len(),
                        stride: open.len(),
                        outcomes: &outcomes,
                        ..*pairs
                    });
                    let pair = open[best.pair] as usize;
                    Best { pair, first_tied: pair, ..best }
                }
            };
            visit(index, Turn { step, shares, pairs, moves, best, chooser });
        })
    }
}
