//! Numbered paths of the real population under a controller. A path's draws depend on the seed and its number
//! alone, and its shocks have a stream of their own, so that all controllers meet the same random numbers.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::bands::Recorder;
use super::block::Run;
use super::total::Total;
use crate::ambiguity::Balls;
use crate::control::{Controller, ValueFunction};
use crate::error::Result;
use crate::population::{Law, Model, Step};
use crate::runtime::parallel::ordered_map;
use crate::runtime::progress::Observer;

/// How many paths a thread steps together: one block of a compiled model's registers. A large model has fewer, so
/// that a block's situations and decisions, of at most about so many numbers, stay in the cache.
const BLOCK: usize = 64;
const SMALLEST_BLOCK: usize = 16;
const BLOCK_NUMBERS: usize = 1 << 15;

/// Likewise, where calls are costly.
const COSTLY_BLOCK: usize = 2048;
const COSTLY_NUMBERS: usize = 1 << 21;

/// The cost of a path's step apart from its policies, in (policy, shock value) cases.
const STEP_OVERHEAD: f64 = 4.0;

/// The cost of drawing the agents of one state, likewise.
const AGENT_OVERHEAD: f64 = 8.0;

/// A case of a small model has up to so many numbers. Beyond those, so many more take as long as one case to handle.
const FEW_NUMBERS: usize = 256;
const NUMBERS_PER_CASE: f64 = 16.0;

/// The work in one case of a model, where a small one's is 1.
pub(super) fn case_cost(model: &Model) -> f64 {
    let numbers = (model.situation_len() + model.decision_len()).saturating_sub(FEW_NUMBERS);
    model.dynamics.work().max(1.0 + numbers as f64 / NUMBERS_PER_CASE)
}

/// Where each shock comes from.
#[derive(Clone, Copy)]
pub(crate) enum Shocks<'a> {
    Law(&'a Law),
    /// The law in the ball that is worst by the simulator's values or, with this chance, any shock value alike.
    Worst(&'a Balls, f64),
}

/// The situation in which each path begins.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    At(&'a [f64]),
    Random(&'a dyn RandomStart),
}

/// A law of first populations.
pub(crate) trait RandomStart: Sync {
    /// A whole situation to follow the shock `last`, with a control variate for it: a number of mean 0 that is
    /// close to how much better than usual that start is.
    fn draw(&self, last: usize, rng: &mut Xoshiro256PlusPlus) -> (Vec<f64>, f64);
}

/// The conditions of a simulation.
#[derive(Clone, Copy)]
pub(crate) struct Simulator<'a> {
    pub model: &'a Model,
    pub start: Start<'a>,
    pub shocks: Shocks<'a>,
    pub values: Option<&'a dyn ValueFunction>,
    /// Whether those values stand in for what follows an endless run. Another policy's would mislead.
    pub trusts_values: bool,
    /// The latest shock before the first step. Without one, each path draws it evenly.
    pub last: Option<usize>,
    pub agents: Option<u64>,
    /// Whether decisions are made to meet the limits. A path on which that fails, or on which a stock falls below 0, is
    /// then [lost](Total::is_lost) and not refused.
    pub repairs: bool,
    pub seed: u64,
    /// How many steps of a horizon are already taken.
    pub first: usize,
    pub steps: usize,
}

/// What to keep of the paths besides their totals.
#[derive(Clone, Copy, Default)]
pub(crate) struct Keep {
    /// The paths below this number record their shares...
    pub paths: usize,
    /// ... for so many steps.
    pub steps: usize,
    /// Whether every path watches for the model's events, and sums its outcomes.
    pub events: bool,
    pub outcomes: bool,
    /// Whether the controller is asked at each decision if it extrapolates, and how much work that took.
    pub asks: bool,
    pub transitions: bool,
}

/// One step of one block of paths, as an adversary learns from it.
pub(crate) struct Transition {
    /// The columns of a [summary](super::summary::Summary) of the situations, and of the next under each shock value.
    pub now: Vec<f64>,
    pub next: Vec<Vec<f64>>,
    /// A column for each shock value.
    pub rewards: Vec<f64>,
    pub lasts: Vec<usize>,
    /// For each path, the shock drawn and the chance that it had.
    pub drawn: Vec<(usize, f64)>,
}

/// Each list has the paths of the controller's first variant, then those of the next.
#[derive(Default)]
pub(crate) struct Paths {
    pub totals: Vec<Total>,
    /// For each outcome, its total on each path.
    pub outcomes: Vec<Vec<Total>>,
    /// One for each block, and what all of them summed over their paths.
    pub recorders: Vec<Recorder>,
    pub sums: Vec<f64>,
    /// For each path that watches, whether it met each event.
    pub met: Vec<Vec<bool>>,
    /// The number of decisions at which the controller extrapolated.
    pub extrapolated: usize,
    /// The most policies that a decision tried.
    pub work: usize,
    /// For each block of paths, its steps.
    pub transitions: Vec<Vec<Transition>>,
}

impl Paths {
    pub fn extend(&mut self, more: Self) {
        self.totals.extend(more.totals);
        self.outcomes.resize(more.outcomes.len(), Vec::new());
        self.outcomes.iter_mut().zip(more.outcomes).for_each(|(own, more)| own.extend(more));
        self.recorders.extend(more.recorders);
        self.sums.resize(self.sums.len().max(more.sums.len()), 0.0);
        self.sums.iter_mut().zip(more.sums).for_each(|(own, more)| *own += more);
        self.work = self.work.max(more.work);
        self.met.extend(more.met);
        self.extrapolated += more.extrapolated;
        self.transitions.extend(more.transitions);
    }
}

impl<'a> Simulator<'a> {
    /// The ball, if an adversary has more than one law to pick from.
    pub fn contested(&self) -> Option<&'a Balls> {
        match self.shocks {
            Shocks::Worst(balls, _) if !balls.is_fixed() => Some(balls),
            _ => None,
        }
    }

    /// Whether every path is the same.
    pub fn is_certain(&self) -> bool {
        let sure = |row: &[f64]| row.iter().filter(|&&chance| chance > 0.0).count() == 1;
        let one_shock = match self.shocks {
            Shocks::Law(law) => law.0.iter().all(|row| sure(row)),
            Shocks::Worst(balls, _) => balls.is_fixed() && balls.all().iter().all(|ball| sure(ball.law())),
        };
        let fixed_start = matches!(self.start, Start::At(_));
        (one_shock || self.model.shock.count() == 1)
            && self.agents.is_none()
            && fixed_start
            && !self.model.structure().draws_more()
    }

    /// A path's random numbers for its unknowns, and then for the errors of its readings.
    pub(super) fn other_stream(&self, number: usize) -> Xoshiro256PlusPlus {
        let key: u64 = Xoshiro256PlusPlus::seed_from_u64(!self.seed).random();
        Xoshiro256PlusPlus::seed_from_u64(key ^ number as u64)
    }

    /// The work in one step of one path whose controller tries so many policies.
    pub fn step_cost(&self, policies: usize) -> f64 {
        let (model, case) = (self.model, case_cost(self.model));
        let parts = || model.dynamics.moves().ok().flatten().map_or(1, |moves| moves.parts());
        let agents = self.agents.map_or(0.0, |_| AGENT_OVERHEAD * (model.states.count() * parts()) as f64);
        (policies * model.shock.count()) as f64 * case + STEP_OVERHEAD + agents
    }

    /// Whether each step is taken under every shock value before one is drawn. A small model gains nothing by waiting.
    pub(super) fn steps_all_shocks(&self, keep: Keep) -> bool {
        let is_small =
            case_cost(self.model) == 1.0 && self.model.structure().stocks.is_empty() && self.agents.is_none();
        self.values.is_some() || matches!(self.shocks, Shocks::Worst(..)) || keep.transitions || is_small
    }

    /// Follows each variant of a controller along the paths with these numbers.
    pub fn run(
        &self,
        controller: &dyn Controller,
        numbers: Range<usize>,
        keep: Keep,
        observer: &dyn Observer,
    ) -> Result<Paths> {
        let (model, count) = (self.model, controller.variants() * numbers.len());
        let (most, room) = match model.dynamics.is_costly() || controller.is_costly() {
            true => (COSTLY_BLOCK, COSTLY_NUMBERS),
            false => (BLOCK, BLOCK_NUMBERS),
        };
        let most = (room / (model.situation_len() + model.decision_len()).next_power_of_two())
            .clamp(SMALLEST_BLOCK, most);
        // Groups are summed block by block, so those blocks may not depend on the threads.
        let is_summed = keep.steps > 0 && !model.structure().groups.is_empty();
        let size =
            if is_summed { most } else { most.min(count.div_ceil(rayon::current_num_threads())).max(1) };
        let (run, mut all) = (Run::new(*self, controller, keep)?, Paths::default());
        let block = |first: usize| {
            let places = first..count.min(first + size);
            let (variants, numbers): (Vec<_>, Vec<_>) =
                places.map(|place| (place / numbers.len(), numbers.start + place % numbers.len())).unzip();
            run.follow(&variants, &numbers, observer)
        };
        ordered_map((0..count).step_by(size), block, |block| {
            all.extend(block);
            Ok(())
        })?;
        Ok(all)
    }
}

/// Each case's reward at step `number` plus the discounted value of where it leads: a column for each shock value.
pub(crate) fn write_returns(
    model: &Model,
    step: &Step,
    values: Option<&dyn ValueFunction>,
    number: usize,
    returns: &mut [f64],
) {
    let discount = model.criterion.discount();
    for (shock, returns) in returns.chunks_exact_mut(step.cases()).enumerate() {
        match values {
            Some(values) => values.values(step.next_columns(shock), shock, number + 1, returns),
            None => returns.fill(0.0),
        }
        for (own, &payoff) in returns.iter_mut().zip(step.payoff(shock)) {
            *own = model.sense.apply(payoff) + *own * discount;
        }
    }
}
