//! N individual agents. Those in one state who take one action are alike, so one multinomial draw
//! moves them all, and the cost of a step does not grow with N.

use rand::{Rng, RngExt};
use rand_distr::{Binomial, Distribution};

use crate::error::{Error, LAW_SLACK, Result};
use crate::population::{Batch, Model, Stepper};

pub(super) struct Agents<'a> {
    model: &'a Model,
    size: u64,
    stepper: Stepper<'a>,
    /// The head count in each state.
    counts: Vec<u64>,
    /// The head count of each state and action.
    takers: Vec<u64>,
    policy: Vec<f64>,
    chances: Vec<f64>,
}

impl<'a> Agents<'a> {
    /// Rounds `shares` to whole agents: each count goes up or down so that its mean is exact.
    pub fn new(model: &'a Model, size: u64, shares: &mut [f64], rng: &mut impl Rng) -> Self {
        let offset = rng.random_range(1e-3..1.0 - 1e-3);
        let (mut cumulative, mut placed) = (0.0, 0);
        let round = |share: &f64| {
            cumulative += share;
            let before = placed;
            placed = ((cumulative * size as f64 + offset) as u64).min(size);
            placed - before
        };
        let counts: Vec<u64> = shares.iter().map(round).collect();
        let pairs = counts.len() * model.actions.count();
        let (takers, chances) = (vec![0; pairs], vec![0.0; pairs * counts.len()]);
        let mut agents =
            Self { model, size, stepper: Stepper::new(model), counts, takers, policy: Vec::new(), chances };
        agents.stepper.batch.resize(1);
        agents.write_shares(shares);
        agents
    }

    fn write_shares(&self, shares: &mut [f64]) {
        for (share, &count) in shares.iter_mut().zip(&self.counts) {
            *share = count as f64 / self.size as f64;
        }
    }

    /// Takes one step from a case of `batch`, and makes its policy the shares actually drawn. If that changes it,
    /// returns its reward.
    pub fn step(
        &mut self,
        batch: &mut Batch,
        case: usize,
        shock: usize,
        next: &mut [f64],
        rng: &mut impl Rng,
    ) -> Result<Option<f64>> {
        let (states, actions) = (next.len(), self.model.actions.count());
        let policy = &mut self.policy;
        policy.clear();
        policy.extend(batch.decision_of(case));
        self.takers.fill(0);
        let mut changed = false;
        let by_state = policy.chunks_mut(actions).zip(self.takers.chunks_mut(actions));
        for ((law, takers), &count) in by_state.zip(&self.counts).filter(|(_, count)| **count > 0) {
            let rest = law.iter().rposition(|&chance| chance > 0.0).unwrap_or(0);
            scatter(count, law, rest, takers, rng);
            for (share, takers) in law.iter_mut().zip(takers) {
                let drawn = *takers as f64 / count as f64;
                changed |= std::mem::replace(share, drawn) != drawn;
            }
        }
        batch.write_situation(case, next);
        batch.set(case, &[], policy);
        self.stepper.batch.set(0, next, policy);
        if changed {
            self.stepper.run()?;
        }
        self.chances.fill(0.0);
        self.model.dynamics.landings(&self.stepper.batch, shock, &mut self.chances)?;
        self.counts.fill(0);
        for (pair, (chances, &takers)) in self.chances.chunks_mut(states).zip(&self.takers).enumerate() {
            if takers > 0 {
                chances[pair / actions] = 0.0;
                check_chances(chances)?;
                scatter(takers, chances, pair / actions, &mut self.counts, rng);
            }
        }
        self.write_shares(next);
        Ok(changed.then(|| self.model.sense.apply(self.stepper.step.payoff(shock)[0])))
    }
}

fn check_chances(chances: &[f64]) -> Result<()> {
    if chances.iter().all(|&chance| chance >= 0.0) && chances.iter().sum::<f64>() <= 1.0 + LAW_SLACK {
        return Ok(());
    }
    let problem = format!("an agent's chances of moving are {chances:?}");
    Err(Error::invalid("landings", problem, "return chances that are 0 or more and sum to at most 1"))
}

/// Adds a multinomial draw to `counts`. The place `rest` takes whoever goes nowhere else.
fn scatter(mut agents: u64, chances: &[f64], rest: usize, counts: &mut [u64], rng: &mut impl Rng) {
    let mut left = 1.0;
    for (place, &chance) in chances.iter().enumerate() {
        if place != rest && chance > 0.0 && agents > 0 {
            let given = if chance < left { chance / left } else { 1.0 };
            let drawn = Binomial::new(agents, given).expect("the chance is from 0 to 1").sample(rng);
            counts[place] += drawn;
            (agents, left) = (agents - drawn, left - chance);
        }
    }
    counts[rest] += agents;
}
