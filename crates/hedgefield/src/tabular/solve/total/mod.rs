//! The total reward until the process rests: V = T V with no discount, over the policies that surely come to rest.
//!
//! To rest is to earn nothing for ever after. The equation alone has many solutions, so the graph comes first. It shows
//! the states whose every policy loses without end, which are worth minus infinity, and the cycles of zero reward,
//! which become one state each (de Alfaro, 1997). Strategy iteration then solves what is left.
//!
//! With no discount a small residual proves nothing. The error bound comes from a limit on the expected number of
//! steps if every step costs something, and otherwise from two more solves, with a tiny bonus and a tiny penalty on each.

mod iteration;
mod quotient;
mod structure;

use super::discounted::LARGE;
use super::scale::{TOLERANCE, ValueScale, range};
use super::{Game, Plan, front};
use crate::ambiguity::Balls;
use crate::error::{Error, Result, count};
use crate::options::SolveOptions;
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::table::{MdpRows, Nature, Rows};
use iteration::{Aim, Halt, Iteration};
use quotient::Quotient;
use structure::{Graph, NONE};

/// How many states a message names.
const MOST_NAMED: usize = 5;

/// A value within this share of the largest of a limit that no total can pass is bounded by that limit.
const NEAR_LIMIT: f64 = 1e-9;

/// In a large MDP the planner also stops improving at this one, since the last digits take ever longer ways.
const NEAR_LIMIT_IF_LARGE: f64 = 1e-7;

/// The best way to a goal may take so long that rounding hides where it ends, as on a large lake with many holes. The
/// policy that is best under this discount then stands in.
const NEARLY_ONE: f64 = 1.0 - 1e-9;

/// Where that policy can stand in, a search has at most so many sweeps. In a large MDP the first has few, since a
/// guess that leads into such a way is slow to mend.
const SEARCH_SWEEPS: u64 = 400;
const FIRST_SWEEPS_IF_LARGE: u64 = 12;

/// Some states in words, given their names: "the states `a`, `b` and 3 more".
pub(crate) fn named_states(states: &[usize], name: &dyn Fn(usize) -> String) -> String {
    let mut names = Vec::from_iter(states.iter().take(MOST_NAMED).map(|&state| format!("`{}`", name(state))));
    names.extend(
        (states.len() > MOST_NAMED).then(|| format!("{} more", count((states.len() - MOST_NAMED) as f64))),
    );
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("the states {} and {last}", others.join(", ")),
        _ => format!("the state {}", names.concat()),
    }
}

/// Finds the best choices, or the values of the `given` ones. `name` is for messages about states.
pub(crate) fn solve(
    table: MdpRows,
    given: Option<&[u32]>,
    options: &SolveOptions,
    name: &dyn Fn(usize) -> String,
    observer: &dyn Observer,
) -> Result<Plan> {
    let reduction = Reduction::new(table, given, name, observer)?;
    let reduced = reduction.quotient.as_ref().map(|quotient| Graph::new(quotient.table()));
    let is_large = table.rows.entry_count() > LARGE;
    match solve_reduced(reduced.as_ref().unwrap_or(&reduction.graph), is_large, options, observer) {
        Ok(plan) => Ok(reduction.unfold(plan)),
        Err(Halt::Failed(error)) => Err(error),
        Err(Halt::Unbounded(cycle)) => {
            let is_in = |&state: &usize| cycle.binary_search(&reduction.class(state)).is_ok();
            let named = named_states(&Vec::from_iter((0..table.rows.states()).filter(is_in)), name);
            Err(endless(format!("the total is infinite, since a policy gains for ever in {named}")))
        }
    }
}

fn endless(problem: String) -> Error {
    let hint = "give them a way to a state that leads to itself with no reward; or use a discount below 1, a horizon \
                or the long-run average";
    Error::invalid("discount", problem, hint)
}

/// An MDP without its lost states and its cycles of zero reward, which solvers and learners alike work on.
pub(crate) struct Reduction<'a> {
    graph: Graph<'a>,
    /// The pairs that keep within a free component.
    within: Vec<bool>,
    /// None if there was nothing to take out.
    quotient: Option<Quotient>,
    /// The states from which no policy is sure to rest, each with a choice.
    lost: Vec<(usize, u32)>,
}

impl<'a> Reduction<'a> {
    /// With `given` choices, only those are kept.
    pub fn new(
        table: MdpRows<'a>,
        given: Option<&[u32]>,
        name: &dyn Fn(usize) -> String,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (rows, graph, states) = (table.rows, Graph::new(table), table.rows.states());
        let mut allowed = vec![given.is_none(); rows.pair_count()];
        given
            .into_iter()
            .flatten()
            .enumerate()
            .for_each(|(state, &choice)| allowed[rows.pair_of(state, choice)] = true);
        let safe = graph.winning(&mut allowed, observer)?;
        let lost = Vec::from_iter((0..states).filter(|&state| safe[state] == NONE));
        let gains = |&state: &usize| {
            let mut edges = rows.pairs(state).flat_map(|pair| table.possible(pair));
            edges.any(|edge| edge.reward > 0.0 && safe[edge.to] == NONE)
        };
        let is_helped = graph.cuts && table.is_optimistic();
        if given.is_none() && lost.iter().any(gains) || !lost.is_empty() && is_helped {
            let named = named_states(&lost, name);
            return Err(endless(format!(
                "there is no total, since from {named} the process may never come to rest"
            )));
        }

        let (leaders, within) = graph.free_components(&allowed, observer)?;
        let unpaid = (0..states).map(|state| is_helped && table.final_value(state) == 0.0).collect();
        let idling = graph.idling(unpaid, |_, pair| allowed[pair]);
        let may_stop = |state| {
            (idling[state] != NONE || rows.pairs(state).any(|pair| table.idles(state, pair)))
                && !table.rests(state)
        };
        let is_plain = table.final_values.is_empty() && !allowed.contains(&false) && !within.contains(&true);
        let quotient = (!is_plain || (0..states).any(may_stop))
            .then(|| Quotient::new(table, &allowed, &leaders, &within, &idling));
        let choice = |state: usize| given.map_or(rows.choice(rows.pairs(state).start), |given| given[state]);
        Ok(Self {
            graph,
            within,
            quotient,
            lost: lost.into_iter().map(|state| (state, choice(state))).collect(),
        })
    }

    pub fn table(&self) -> MdpRows<'_> {
        self.quotient.as_ref().map_or(self.graph.table, Quotient::table)
    }

    fn class(&self, state: usize) -> usize {
        self.quotient.as_ref().map_or(state, |quotient| quotient.classes[state] as usize)
    }

    /// The reduced table's values, from the MDP's.
    pub fn fold_values(&self, values: &[f64]) -> Vec<f64> {
        let mut folded = vec![0.0; self.table().rows.states()];
        let finite = values.iter().enumerate().filter(|(_, value)| value.is_finite());
        finite.for_each(|(state, value)| {
            folded[self.class(state)] = value - self.graph.table.final_value(state)
        });
        folded
    }

    /// The MDP's values, from the reduced table's.
    pub fn unfold_values(&self, values: &[f64]) -> Vec<f64> {
        let own = |state| values[self.class(state)] + self.graph.table.final_value(state);
        let mut values = Vec::from_iter((0..self.graph.table.rows.states()).map(own));
        self.lost.iter().for_each(|&(state, _)| values[state] = f64::NEG_INFINITY);
        values
    }

    /// The MDP's choices that do what these do in the reduced table.
    pub fn unfold_choices(&self, choices: &[u32]) -> Vec<u32> {
        let Some(quotient) = &self.quotient else { return choices.to_vec() };
        let chosen =
            choices.iter().enumerate().map(|(state, &choice)| quotient.table().rows.pair_of(state, choice));
        let pairs = quotient.unfold(&self.graph, &self.within, &Vec::from_iter(chosen));
        let choice = |&pair: &usize| if pair == NONE { 0 } else { self.graph.table.rows.choice(pair) };
        let mut choices = Vec::from_iter(pairs.iter().map(choice));
        self.lost.iter().for_each(|&(state, choice)| choices[state] = choice);
        choices
    }

    /// The MDP's plan, from the reduced table's.
    pub fn unfold(&self, plan: Plan) -> Plan {
        Plan { values: self.unfold_values(&plan.values), choices: self.unfold_choices(&plan.choices), ..plan }
    }

    /// The MDP's Q and visits, from the reduced table's. A pair that was left out has no visits, and is worth as much as
    /// its state if it is free. Otherwise it may never rest.
    pub fn unfold_q(&self, q: &[f64], visits: &[u64]) -> (Vec<f64>, Vec<u64>) {
        let Some(quotient) = &self.quotient else { return (q.to_vec(), visits.to_vec()) };
        let (table, rows) = (self.graph.table, quotient.table().rows);
        let values = self
            .unfold_values(&Vec::from_iter((0..rows.states()).map(|state| range(&q[rows.pairs(state)]).1)));
        let (mut own_q, mut own_visits) = (Vec::new(), vec![0; table.rows.pair_count()]);
        for (state, &value) in values.iter().enumerate() {
            let is_free = |pair| self.within[pair] || table.idles(state, pair);
            own_q.extend(
                table.rows.pairs(state).map(|pair| if is_free(pair) { value } else { f64::NEG_INFINITY }),
            );
        }
        for (place, &(state, pair)) in
            quotient.origins.iter().enumerate().filter(|(_, origin)| origin.1 != NONE)
        {
            (own_q[pair], own_visits[pair]) = (q[place] + table.final_value(state), visits[place]);
        }
        (own_q, own_visits)
    }
}

/// The plan for a table that has no lost states and no free components.
fn solve_reduced(
    graph: &Graph,
    is_large: bool,
    options: &SolveOptions,
    observer: &dyn Observer,
) -> Result<Plan, Halt> {
    let (table, rows) = (graph.table, graph.table.rows);
    let (rewards, mut nature) = (Rewards::of(table), Nature::new(table));
    let enough = |lowest| if is_large { rewards.enough(lowest, options) } else { 0.0 };
    let values = front::values(table, 1.0, &graph.predecessors, enough, observer)?;
    let greedy = Vec::from_iter((0..rows.states()).map(|state| {
        let offers = rows.pairs(state).map(|pair| (pair, nature.back_up(pair, 1.0, &values)));
        offers.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(NONE, |best| best.0)
    }));
    let [least, most] = rewards.limits();
    let near = if is_large && options.tolerance.is_none() { NEAR_LIMIT_IF_LARGE } else { 0.0 };
    let ceiling = |near: f64| if most > 0.0 { most * (1.0 - near) } else { f64::INFINITY };
    let is_bounded = (most - least).is_finite();
    let residual = enough(range(&values).0);
    // Gives a plan, and whether its search came to an end. If it `holds` the pairs, only nature moves.
    let attempt = |values: &[f64], pairs: &[usize], holds: bool, sweeps: u64| -> Result<_, Halt> {
        let pairs = graph.progressing(&vec![true; rows.pair_count()], pairs, observer)?;
        let aim = Aim {
            residual,
            ceiling: if holds { f64::NEG_INFINITY } else { ceiling(near) },
            most_sweeps: options.max_sweeps.min(if is_bounded { sweeps } else { u64::MAX }),
        };
        let mut iteration = Iteration::new(graph, values.to_vec(), &pairs, &rewards, aim, observer)?;
        let finished = iteration.run()?;
        if holds && !finished {
            iteration.values = values.to_vec();
        }
        let ceiling = if holds { ceiling(TOLERANCE / 2.0) } else { aim.ceiling };
        iteration.aim = Aim { ceiling, most_sweeps: options.max_sweeps, ..aim };
        Ok((with_bound(iteration, finished, rows, &rewards, options)?, finished))
    };
    let first_sweeps = if is_large { FIRST_SWEEPS_IF_LARGE } else { SEARCH_SWEEPS };
    let (first, finished) = attempt(&values, &greedy, false, first_sweeps)?;
    if first.converged || first.sweeps >= options.max_sweeps {
        return Ok(first);
    } else if graph.cuts && table.is_optimistic() {
        check_gains(table, observer)?;
    }
    if !is_bounded {
        return Ok(first);
    }

    let game =
        Game { table: &table, ball: &Balls::fixed(&[1.0]), criterion: Criterion::Discounted(NEARLY_ONE) };
    let prompt =
        game.solve(None, &SolveOptions { max_sweeps: SEARCH_SWEEPS, ..Default::default() }, observer)?;
    let pairs = prompt.choices.iter().enumerate().map(|(state, &choice)| rows.pair_of(state, choice));
    let pairs = Vec::from_iter(pairs);
    let (held, _) = attempt(&prompt.values, &pairs, true, SEARCH_SWEEPS)?;
    let mut sweeps = first.sweeps + prompt.sweeps + held.sweeps;
    let (mut free, mut finished) = (first, finished);
    if !finished && !held.converged {
        (free, finished) = attempt(&held.values, &pairs, false, SEARCH_SWEEPS)?;
        sweeps += free.sweeps;
    }
    Ok(Plan { sweeps, ..if finished && free.error_bound < held.error_bound { free } else { held } })
}

/// The plan that an iteration has come to, with its error bound.
fn with_bound(
    mut iteration: Iteration,
    finished: bool,
    rows: &Rows,
    rewards: &Rewards,
    options: &SolveOptions,
) -> Result<Plan, Halt> {
    let ([least, most], ceiling) = (rewards.limits(), iteration.aim.ceiling);
    // Rounding must not show as a chance below 0 or above 1.
    let values = Vec::from_iter(iteration.values.iter().map(|own| own.clamp(least, most)));
    let choices = iteration.pairs().into_iter().map(|pair| rows.choice(pair)).collect();
    let scale = ValueScale::of(&values, 1.0);
    // The iteration goes on until only rounding is left, and long ways multiply that.
    let tolerance = options.tolerance.unwrap_or(TOLERANCE * scale.largest);
    let mut error_bound = rewards.error_bound(&values, iteration.residual);
    if finished && error_bound > tolerance {
        let mut furthest = 0.0_f64;
        for (side, limit) in [-1.0, 1.0].into_iter().zip(rewards.limits()) {
            let is_near = |value: f64| {
                (value - limit).abs() <= NEAR_LIMIT * scale.largest || side > 0.0 && value >= ceiling
            };
            let at_limit = |value: f64| is_near(value).then_some(limit);
            let bounds = iteration.perturbed(side, at_limit)?;
            for (state, value) in values.iter().enumerate() {
                let gap = bounds.as_ref().map_or(f64::INFINITY, |bounds| (bounds[state] - value).abs());
                furthest =
                    furthest.max(if iteration.rests(state) { 0.0 } else { gap.min((limit - value).abs()) });
            }
        }
        error_bound = error_bound.min(furthest + 4.0 * f64::EPSILON * scale.largest);
    }
    let (lowest, highest) = range(&values);
    let error_bound = error_bound.min((most - lowest).max(highest - least));
    let (converged, sweeps, tie) = (error_bound <= tolerance, iteration.sweeps, 2.0 * iteration.residual);
    Ok(Plan { values, gains: Vec::new(), choices, error_bound, converged, sweeps, tie, learned: None })
}

/// Refuses a table with a positive gain. A Kullback-Leibler law can close a gaining cycle all but for a speck, and the
/// values are then so large that rounding hides the last step.
fn check_gains(table: MdpRows, observer: &dyn Observer) -> Result<(), Halt> {
    let game = Game { table: &table, ball: &Balls::fixed(&[1.0]), criterion: Criterion::Average };
    let Plan { gains, error_bound, .. } = game.solve(None, &SolveOptions::default(), observer)?;
    let floor = range(&gains).1 - 2.0 * error_bound;
    if floor > 0.0 {
        return Err(Halt::Unbounded((0..gains.len()).filter(|&state| gains[state] >= floor).collect()));
    }
    Ok(())
}

/// The ranges of an MDP's rewards.
pub(super) struct Rewards {
    /// Those of steps that do not end at rest.
    passing: [f64; 2],
    /// Those of steps that do, and 0.
    ending: [f64; 2],
}

impl Rewards {
    pub fn of(table: MdpRows) -> Self {
        let resting = Vec::from_iter((0..table.rows.states()).map(|state| table.rests(state)));
        let (mut passing, mut ending) = ([f64::INFINITY, f64::NEG_INFINITY], [0.0; 2]);
        let pairs = (0..resting.len()).flat_map(|state| table.rows.pairs(state));
        for edge in pairs.flat_map(|pair| table.possible(pair)) {
            let ends = if resting[edge.to] { &mut ending } else { &mut passing };
            *ends = [ends[0].min(edge.reward), ends[1].max(edge.reward)];
        }
        Self { passing, ending }
    }

    /// What every step but the last costs at least.
    fn least_cost(&self) -> f64 {
        (-self.passing[1]).max(0.0)
    }

    /// No total is below the first or above the second.
    fn limits(&self) -> [f64; 2] {
        [
            if self.passing[0] < 0.0 { f64::NEG_INFINITY } else { self.ending[0] },
            if self.passing[1] > 0.0 { f64::INFINITY } else { self.ending[1] },
        ]
    }

    /// A residual whose [error bound](Self::error_bound) is well within the tolerance, if no value is below `lowest`.
    pub fn enough(&self, lowest: f64, options: &SolveOptions) -> f64 {
        let cost = self.least_cost();
        if cost == 0.0 {
            return 0.0;
        }
        (0.3 * options.tolerance.unwrap_or(TOLERANCE * cost.min(1.0)) / self.steps(lowest)).min(0.1 * cost)
    }

    fn steps(&self, lowest: f64) -> f64 {
        1.0 + (self.ending[1] - lowest).max(0.0) / self.least_cost()
    }

    /// The error of values with this residual, under any discount. Where each step costs something, a value shows
    /// how many steps there can be, and each adds the residual at most.
    pub fn error_bound(&self, values: &[f64], residual: f64) -> f64 {
        let cost = self.least_cost();
        if residual >= cost {
            return f64::INFINITY;
        }
        residual * self.steps(range(values).0) / (1.0 - residual / cost)
    }
}
