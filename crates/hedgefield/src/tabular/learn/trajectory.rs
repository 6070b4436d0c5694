//! Q-learning one transition at a time: along a trajectory through a table, along a log, or fed by a caller.
//!
//! Each pair counts its own visits for its step. A run has its own random numbers, so its neighbours cannot
//! change it.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::random::{Random, happens, pick};
use super::rule::{Algorithm, Rule, RunGroup, Snapshot, StepSizes};
use super::sampler::{Sample, Sampler, TableSampler, first_highest};
use crate::population::Criterion;
use crate::runtime::lanes::Number;
use crate::tabular::table::Rows;

/// Among so few actions, looking at all is quicker than a branch that guesses wrong.
const FEW_ACTIONS: usize = 8;

/// Q and `V = max Q`, for updates in any order.
#[derive(Clone, Debug)]
pub(crate) struct QTable<R> {
    pub rule: R,
    pub step_sizes: StepSizes,
    discount: f64,
    pub q: Vec<f64>,
    pub visits: Vec<u64>,
    /// Each state's value, times the discount.
    pub continuation: Vec<f64>,
    /// Each state's first pair, and then the number of pairs.
    first_pairs: Vec<usize>,
    /// Each state's best pair, unless it [`looks_at_all`].
    best: Vec<usize>,
}

impl<R: Rule> QTable<R> {
    /// For states with so many actions each.
    pub fn new(actions: impl Iterator<Item = usize>, discount: f64, algorithm: Algorithm<R>) -> Self {
        let Algorithm { rule, step_sizes, initial_q } = algorithm;
        let mut first_pairs = vec![0];
        actions.for_each(|count| first_pairs.push(first_pairs[first_pairs.len() - 1] + count));
        let (states, mut trial) = (first_pairs.len() - 1, rule);
        Self {
            rule,
            step_sizes,
            discount,
            q: vec![initial_q; first_pairs[states]],
            visits: vec![0; first_pairs[states]],
            continuation: (0..states).map(|state| discount * trial.value(state, initial_q)).collect(),
            best: first_pairs[..states].to_vec(),
            first_pairs,
        }
    }

    #[inline(always)]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pairs[state]..self.first_pairs[state + 1]
    }

    #[inline(always)]
    fn updating(&mut self) -> Updating<'_, R> {
        let Self { rule, step_sizes, discount, q, visits, continuation, first_pairs, best } = self;
        let visits = &mut visits[..q.len()];
        Updating { rule, step_sizes, discount: *discount, q, visits, continuation, first_pairs, best }
    }

    /// Moves one pair of `state` towards a target.
    #[inline(always)]
    pub fn update(&mut self, state: usize, pair: usize, target: f64) {
        self.updating().update(state, pair, target);
    }

    /// With chance `exploration` any of a state's actions, and otherwise the best. `bits` are random.
    #[inline(always)]
    pub fn act(&self, state: usize, exploration: f64, bits: u64) -> usize {
        let (pairs, best) = (self.pairs(state), self.best[state]);
        if happens(bits, exploration) || !competes::<R>(self.visits[best]) {
            pick(bits, pairs.len()).0
        } else if looks_at_all::<R>(&pairs) {
            first_highest(self.q[pairs].iter().copied())
        } else {
            best - pairs.start
        }
    }
}

/// Whether a pair with so many visits can be its state's best.
#[inline(always)]
fn competes<R: Rule>(visits: u64) -> bool {
    R::INITIAL_Q_COMPETES || visits > 0
}

#[inline(always)]
fn looks_at_all<R: Rule>(pairs: &Range<usize>) -> bool {
    R::INITIAL_Q_COMPETES && pairs.len() <= FEW_ACTIONS
}

/// A [`QTable`] as slices, which a loop keeps in registers.
struct Updating<'a, R> {
    rule: &'a mut R,
    step_sizes: &'a StepSizes,
    discount: f64,
    q: &'a mut [f64],
    visits: &'a mut [u64],
    continuation: &'a mut [f64],
    first_pairs: &'a [usize],
    best: &'a mut [usize],
}

impl<R: Rule> Updating<'_, R> {
    #[inline(always)]
    fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pairs[state]..self.first_pairs[state + 1]
    }

    #[inline(always)]
    fn update(&mut self, state: usize, pair: usize, target: f64) {
        let (old, visits, pairs) = (self.q[pair], self.visits[pair], self.pairs(state));
        let new = self.rule.update(old, target, self.step_sizes.after(visits));
        self.visits[pair] = visits + 1;
        let highest = if looks_at_all::<R>(&pairs) {
            // The pair itself is stepped over: a load that may or may not meet the store just before it is slow.
            let (q, own) = (&mut self.q[pairs.clone()], pair - pairs.start);
            let others = (1..q.len()).map(|other| q[other - usize::from(other <= own)]);
            let highest = others.fold(f64::NEG_INFINITY, f64::larger).larger(new);
            q[own] = new;
            highest
        } else {
            self.q[pair] = new;
            let higher =
                |best: usize, other: usize| select_unpredictable(self.q[other] > self.q[best], other, best);
            let competes = |pair: &usize| competes::<R>(self.visits[*pair]);
            self.best[state] = match self.best[state] {
                held if held == pair && new < old => pairs.filter(competes).fold(pair, higher),
                held => higher(if competes(&held) { held } else { pair }, pair),
            };
            self.q[self.best[state]]
        };
        self.continuation[state] = self.discount * self.rule.value(state, highest);
    }
}

/// Which pair is updated next.
#[derive(Clone, Copy)]
pub(crate) enum Route<'a> {
    /// With the chance `restart` a step takes any pair of any stage, which keeps them all visited.
    EpsilonGreedy { exploration: f64, restart: f64 },
    /// These pairs again and again, each at every stage.
    Log(&'a [u32]),
}

/// Runs on one table that take their steps in turn: while one waits on memory, the others move.
pub(crate) struct Trajectories<'a, R> {
    rows: &'a Rows,
    horizon: Option<usize>,
    route: Route<'a>,
    /// Each pair's state.
    owners: Vec<u32>,
    runs: Vec<Trajectory<'a, R>>,
    /// The updates that each has made.
    done: u64,
}

struct Trajectory<'a, R> {
    /// Over a horizon it has the states of every stage, and then some that have the final values.
    table: QTable<R>,
    sampler: TableSampler<'a>,
    random: Random,
    /// The stage and the state that it has come to. Without a state, it starts afresh.
    stage: usize,
    state: Option<usize>,
    /// On a random walk, each state's next pair and its sample.
    coming: Vec<(usize, Sample)>,
}

impl<'a, R: Rule> Trajectories<'a, R> {
    pub fn new(
        rows: &'a Rows,
        criterion: Criterion,
        route: Route<'a>,
        sampler: &TableSampler<'a>,
        algorithm: &Algorithm<R>,
        seeds: &[u64],
    ) -> Self {
        let (states, horizon) = (rows.states(), criterion.horizon());
        let run = |&seed: &u64| {
            let actions = (0..criterion.stages() * states).map(|state| rows.pairs(state % states).len());
            let mut table = QTable::new(actions, criterion.discount(), algorithm.clone());
            let last = sampler.final_values().iter().filter(|_| horizon.is_some());
            table.continuation.extend(last.map(|value| criterion.discount() * value));
            table.continuation.resize(horizon.map_or(1, |steps| steps + 1) * states, 0.0);
            let state = (criterion == Criterion::Average).then_some(0);
            Trajectory {
                table,
                sampler: sampler.clone(),
                random: Random::new(seed),
                stage: 0,
                state,
                coming: Default::default(),
            }
        };
        let owners = (0..states).flat_map(|state| rows.pairs(state).map(move |_| state as u32)).collect();
        Self { rows, horizon, route, owners, runs: seeds.iter().map(run).collect(), done: 0 }
    }

    /// A random walk owes nothing to Q. So each state holds its next sample ready, and a step waits for one look-up alone.
    #[inline(always)]
    fn walk(&mut self, updates: u64) {
        for Trajectory { table, sampler, random, state, coming, .. } in &mut self.runs {
            for state in coming.len()..self.rows.states() {
                coming.push(sampler.sample_any(table.pairs(state), random.next_u64()));
            }
            let first = state.unwrap_or(0);
            *state = Some(match sampler {
                TableSampler::Successors(aliases) => walk(table, aliases, coming, random, first, updates),
                _ => walk(table, sampler, coming, random, first, updates),
            });
        }
    }

    #[inline(always)]
    fn follow_route(&mut self, updates: u64) {
        let Self { rows, horizon, route, ref owners, done, .. } = *self;
        let (states, pairs, stages) = (rows.states(), rows.pair_count(), horizon.unwrap_or(1));
        for update in done..done + updates {
            for Trajectory { table, sampler, random, stage, state, .. } in &mut self.runs {
                let pair = match route {
                    Route::EpsilonGreedy { exploration, restart } => {
                        let (jump, bits) = (random.next_u64(), random.next_u64());
                        if happens(jump, restart) {
                            let entry = pick(bits, stages * pairs).0;
                            *stage = entry / pairs;
                            entry % pairs
                        } else {
                            let here = state.unwrap_or_else(|| pick(jump, states).0);
                            rows.pairs(here).start + table.act(*stage * states + here, exploration, bits)
                        }
                    }
                    Route::Log(log) => {
                        // The last stage goes first, so that each earlier one finds something learned after it.
                        *stage = stages - 1 - (update % stages as u64) as usize;
                        log[(update / stages as u64 % log.len() as u64) as usize] as usize
                    }
                };
                let (sample, later) =
                    (sampler.sample(pair, random.next_u64()), *stage + usize::from(horizon.is_some()));
                let target = sampler.target(pair, sample, &table.continuation[later * states..]);
                table.update(*stage * states + owners[pair] as usize, *stage * pairs + pair, target);
                (*stage, *state) =
                    if later < stages { (later, Some(sample.next as usize)) } else { (0, None) };
            }
        }
    }
}

/// Takes so many steps of a random walk from `here`, and returns the state that it comes to.
#[inline(always)]
fn walk<R: Rule>(
    table: &mut QTable<R>,
    sampler: &mut impl Sampler,
    coming: &mut [(usize, Sample)],
    stream: &mut Random,
    mut here: usize,
    updates: u64,
) -> usize {
    let (mut rule, mut random) = (table.rule, stream.clone());
    let mut updating = Updating { rule: &mut rule, ..table.updating() };
    for _ in 0..updates {
        let ((pair, sample), pairs) = (coming[here], updating.pairs(here));
        let (action, bits) = pick(random.next_u64(), pairs.len());
        coming[here] = (pairs.start + action, sampler.sample(pairs.start + action, bits));
        let target = sampler.target(pair, sample, updating.continuation);
        updating.update(here, pair, target);
        here = sample.next as usize;
    }
    (table.rule, *stream) = (rule, random);
    here
}

impl<R: Rule> RunGroup for Trajectories<'_, R> {
    fn count(&self) -> usize {
        self.runs.len()
    }

    fn advance(&mut self, updates: u64) {
        // Only for the fused multiply-add, which is otherwise a call.
        dispatch!(Level::new(), _ => match self.route {
            Route::EpsilonGreedy { exploration: 1.0, restart: 0.0 } if self.horizon.is_none() => self.walk(updates),
            _ => self.follow_route(updates),
        });
        self.done += updates;
    }

    fn snapshot(&self, run: usize) -> Snapshot {
        let QTable { q, rule, visits, .. } = &self.runs[run].table;
        Snapshot { q: q.clone(), gain: rule.gain(), visits: visits.clone() }
    }

    fn visits(&self, run: usize) -> Vec<u64> {
        self.runs[run].table.visits.clone()
    }
}
