//! Algorithm 1 of Laurière, Neufeld and Park, with every target from the simulator.
//!
//! An update calls it once for each shock value. Some walkers follow the grid's chain side by side, so that their calls
//! go out together, and Q is kept only for the distinct pairs that they visit.

use std::collections::BTreeMap;

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::calls::{Caller, Case, Data};
use crate::ambiguity::{Balls, Scratch};
use crate::error::Result;
use crate::options::{Options, Schedule};
use crate::plan::Policy;
use crate::plan::grid::points::Stencils;
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::plan::grid::tabulate::Decider;
use crate::population::{Batch, Model};
use crate::runtime::progress::QValues;
use crate::runtime::sampling::invert;
use crate::tabular::learn::{Examiner, discounted_algorithm};
use crate::tabular::solve::Game;
use crate::tabular::status::Learned;

const WALKERS: usize = 256;

/// The default chances of a random policy, and of a jump to a random point.
const EXPLORATION: f64 = 0.5;
const RESTART: f64 = 0.25;

/// For each visited choice of a state, its Q as a reward and its visits.
type Choices = BTreeMap<u32, (f64, u64)>;

/// A run's Q, by stage and state.
pub(super) struct SparseQ {
    problem: Problem,
    balls: Balls,
    known: BTreeMap<(usize, usize), Choices>,
    initial: f64,
    updates: u64,
}

/// The first choice with the highest Q, and that Q.
fn best(choices: &Choices) -> Option<(u32, f64)> {
    choices
        .iter()
        .map(|(&choice, own)| (choice, own.0))
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
}

impl SparseQ {
    /// Learns from at most so many calls, and keeps about so many `rows` of them in `data`.
    pub fn learn(
        options: &Options,
        caller: &mut Caller,
        [calls, rows]: [usize; 2],
        data: &mut Data,
        random: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        let (model, mut learn) = (caller.model, options.learn.clone().unwrap_or_default());
        let (problem, balls) = Problem::new(model, options)?.at_radius(options.ambiguity.radius)?;
        problem.check_steps_alike()?;
        learn.schedule = Schedule::Greedy;
        let algorithm =
            discounted_algorithm(&learn.discounted(model.criterion, model.sense)?, model.criterion);
        let mut run =
            Self { problem, balls, known: BTreeMap::new(), initial: algorithm.initial_q, updates: 0 };
        let (states, stages, shocks) = (run.problem.states(), model.criterion.stages(), model.shock.count());
        let anywhere = |random: &mut Xoshiro256PlusPlus| {
            (random.random_range(0..stages), random.random_range(0..states))
        };
        let mut walkers = Vec::from_iter((0..WALKERS).map(|_| anywhere(random)));
        let (mut located, mut law, mut scratch) =
            (Stencils::default(), vec![0.0; shocks], Scratch::default());
        caller.observer.begin("learning from the simulator", Some(calls as u64));
        while let count @ 1.. = WALKERS.min((calls - caller.made as usize) / shocks) {
            walkers.truncate(count);
            let (choices, cases) =
                run.questions(&walkers, learn.exploration.unwrap_or(EXPLORATION), random)?;
            let (replies, before) = (caller.ask(&Vec::from_iter(&cases))?, run.updates);
            for ((walker, choice), (cases, replies)) in
                walkers.iter_mut().zip(choices).zip(cases.chunks(shocks).zip(replies.chunks(shocks)))
            {
                let (here, later) = (*walker, walker.0 + usize::from(model.criterion.horizon().is_some()));
                *walker = anywhere(random);
                let Some(answers) = replies.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else {
                    continue;
                };
                let ball = run.balls.at(here.1);
                let (drawn, mut outcomes) =
                    (invert(ball.law().iter().copied(), random.random()).0, Vec::new());
                for (shock, answer) in answers.iter().enumerate() {
                    let levers = &cases[0].decision[model.states.count() * model.actions.count()..];
                    let previous = model.structure().remembered().map(|entry| levers[entry]);
                    run.problem
                        .grid
                        .locate(&Vec::from_iter(answer[1..].iter().copied().chain(previous)), &mut located);
                    let corners = located
                        .corners(0)
                        .map(|(point, weight)| (run.problem.state(point as usize, shock), weight));
                    let corners = Vec::from_iter(corners);
                    let next: f64 =
                        corners.iter().map(|&(state, weight)| weight * run.value(later, state)).sum();
                    outcomes.push(model.sense.apply(answer[0]) + model.criterion.discount() * next);
                    if shock == drawn
                        && later < stages
                        && !random.random_bool(learn.restart.unwrap_or(RESTART))
                    {
                        *walker =
                            (later, corners[invert(corners.iter().map(|own| own.1), random.random()).0].0);
                    }
                }
                let target = if ball.is_fixed() {
                    outcomes[drawn]
                } else {
                    ball.target(drawn, &outcomes, &mut law, &mut scratch)
                };
                let (q, visits) =
                    run.known.entry(here).or_default().entry(choice).or_insert((run.initial, 0));
                *q += algorithm.step_sizes.after(*visits) * (target - *q);
                (*visits, run.updates) = (*visits + 1, run.updates + 1);
                if random.random_bool((rows as f64 / calls as f64).min(1.0)) || data.rows() == 0 {
                    cases
                        .iter()
                        .zip(replies.chunks(1))
                        .for_each(|(case, reply)| data.add(model, case, reply));
                }
            }
            if run.updates == before {
                break;
            }
        }
        Ok(run)
    }

    fn value(&self, stage: usize, state: usize) -> f64 {
        let unvisited = if stage < self.problem.model.criterion.stages() { self.initial } else { 0.0 };
        self.known.get(&(stage, state)).and_then(best).map_or(unvisited, |own| own.1)
    }

    /// Each walker's choice, and its case under each shock value.
    fn questions(
        &self,
        walkers: &[(usize, usize)],
        exploration: f64,
        random: &mut Xoshiro256PlusPlus,
    ) -> Result<(Vec<u32>, Vec<Case>)> {
        let Problem { model, policies, .. } = &self.problem;
        let (mut decider, mut batch) = (Decider::new(model, policies), Batch::of(model));
        let (mut choices, mut cases) = (Vec::new(), Vec::new());
        for place in walkers {
            let situation = self.problem.situations(place.1..place.1 + 1, 0);
            let greedy = self.known.get(place).and_then(best).filter(|_| !random.random_bool(exploration));
            let choice = greedy
                .map_or_else(|| random.random_range(0..policies.count_at(&situation) as u32), |own| own.0);
            decider.fill(&situation, std::slice::from_ref(&(choice..choice + 1)), 0, &mut batch)?;
            let case = Case { step: 0, shock: 0, situation, decision: batch.decision_of(0).collect() };
            cases.extend((0..model.shock.count()).map(|shock| Case { shock, ..case.clone() }));
            choices.push(choice);
        }
        Ok((choices, cases))
    }

    /// The greedy policy, with its values on the `fitted` model, and its value there. An unvisited point takes its first choice.
    pub fn policy(&self, fitted: &Model, caller: &Caller) -> Result<(Policy, f64)> {
        let (problem, criterion) =
            (Problem { model: fitted.clone(), ..self.problem.clone() }, fitted.criterion);
        let mut choices = vec![0; criterion.stages() * problem.states()];
        for (&(stage, state), own) in &self.known {
            choices[stage * problem.states() + state] = best(own).map_or(0, |own| own.0);
        }
        let game = Game { table: &problem.table(), ball: &self.balls, criterion };
        let examiner =
            Examiner { game, sense: fitted.sense, exact: None, headline: &|values| problem.headline(values) };
        let found = examiner.examine(
            choices,
            Learned { seed: caller.seed, updates: self.updates },
            caller.observer,
        )?;
        Ok((Policy::Grid(GridPolicy::new(problem.clone(), self.balls.clone(), found.plan)), found.value))
    }

    /// The pairs that were visited at any stage.
    pub fn values(&self) -> QValues {
        let (model, none) = (&self.problem.model, Choices::new());
        let mut pairs = Vec::from_iter(
            self.known.iter().flat_map(|(place, own)| own.keys().map(|&choice| (place.1 as u32, choice))),
        );
        pairs.sort_unstable();
        pairs.dedup();
        let (states, choices) = pairs.iter().copied().unzip();
        let mut all = QValues { states, choices, ..Default::default() };
        for stage in 0..model.criterion.stages() {
            for pairs in pairs.chunk_by(|a, b| a.0 == b.0) {
                let own = self.known.get(&(stage, pairs[0].0 as usize)).unwrap_or(&none);
                all.greedy.push(best(own).map_or(0, |own| own.0));
                for (q, visits) in
                    pairs.iter().map(|pair| own.get(&pair.1).copied().unwrap_or((self.initial, 0)))
                {
                    all.values.push(model.sense.apply(q));
                    all.visits.push(visits);
                }
            }
        }
        all
    }
}
