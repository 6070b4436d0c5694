//! Which pair is updated next, with which shock and how large a step.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Task;
use crate::ambiguity::Ball;
use crate::options::{LearnOptions, Schedule};

/// So many bits of a draw nearly always settle the shock.
const TOP_BITS: u32 = 10;

/// A pair and its state.
#[derive(Clone, Copy, Debug)]
pub(super) struct Visit {
    pub pair: u32,
    pub state: u32,
}

/// One visit to every pair.
pub(super) struct Pass {
    pub visits: Vec<Visit>,
    /// The shock drawn for each visit.
    pub shocks: Vec<u16>,
    pub step: f64,
}

/// The passes of one seed.
pub(super) struct Passes<'a> {
    task: &'a Task<'a>,
    random: Xoshiro256PlusPlus,
    /// For each row of the reference law, its cumulative weights but the last, times 2^32.
    thresholds: Vec<Vec<u64>>,
    /// For each value of a draw's top bits, its shock under the first row if they settle it.
    settled: Box<[Option<u16>; 1 << TOP_BITS]>,
    made: u64,
    pass: Pass,
}

impl<'a> Passes<'a> {
    pub fn new(task: &'a Task, seed: u64) -> Self {
        let rows = task.rows;
        let visits_of =
            |state| rows.pairs(state).map(move |pair| Visit { pair: pair as u32, state: state as u32 });
        let visits: Vec<_> = (0..rows.states()).flat_map(visits_of).collect();
        let cumulative = |ball: &Ball| {
            let sums = ball.law()[..rows.shocks() - 1].iter().scan(0.0, |sum, mass| {
                *sum += mass;
                Some((*sum * 2f64.powi(32)).round() as u64)
            });
            sums.collect()
        };
        let thresholds: Vec<Vec<u64>> = task.balls[0].all().iter().map(cumulative).collect();
        let settle = |top: usize| {
            let [low, high] = [top as u64, top as u64 + 1].map(|top| top << (32 - TOP_BITS));
            Some(shock_of(&thresholds[0], low)).filter(|shock| *shock == shock_of(&thresholds[0], high - 1))
        };
        Self {
            settled: Box::new(std::array::from_fn(settle)),
            task,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            thresholds,
            made: 0,
            pass: Pass { shocks: vec![0; visits.len()], visits, step: 0.0 },
        }
    }

    pub fn current(&self) -> &Pass {
        &self.pass
    }

    /// Draws the next pass.
    pub fn advance(&mut self) {
        self.pass.step = self.task.options.step(self.task.step_decay, self.made);
        self.made += 1;
        let shuffled = self.task.options.schedule == Schedule::Shuffled;
        let (visits, settled) = (&mut self.pass.visits[..self.pass.shocks.len()], &*self.settled);
        // A local generator stays in registers.
        let mut random = self.random.clone();
        for (index, shock) in self.pass.shocks.iter_mut().enumerate() {
            // Half the bits draw the shock, and half make a Fisher-Yates swap.
            let bits = random.next_u64();
            *shock = settled[(bits >> (64 - TOP_BITS)) as usize]
                .unwrap_or_else(|| shock_of(&self.thresholds[0], bits >> 32));
            if shuffled {
                visits.swap(index, ((u64::from(bits as u32) * (index as u64 + 1)) >> 32) as usize);
            }
        }
        // A persistent shock can be drawn only once each visit has its place.
        if let rows @ [_, _, ..] = &self.thresholds[..] {
            for (shock, visit) in self.pass.shocks.iter_mut().zip(&*visits) {
                *shock = shock_of(&rows[visit.state as usize % rows.len()], random.next_u64() >> 32);
            }
        }
        self.random = random;
    }
}

impl LearnOptions {
    /// The step of a pair that has been visited so many times before.
    pub(crate) fn step(&self, decay: f64, before: u64) -> f64 {
        match self.step_exponent {
            Some(exponent) => (before as f64 + 1.0).powf(-exponent),
            None => 1.0 / (1.0 + decay * before as f64),
        }
    }
}

#[cold]
fn shock_of(thresholds: &[u64], draw: u64) -> u16 {
    thresholds.partition_point(|threshold| *threshold <= draw) as u16
}
