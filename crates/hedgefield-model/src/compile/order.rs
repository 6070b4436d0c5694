//! Orders tasks for the processor, without changing any result. The rows of a matrix product go together, and so do
//! nearby tasks that are alike and independent: they then neither wait for one another nor pay for a dispatch each.

use std::collections::{HashMap, VecDeque};

use foldhash::fast::FixedState;

use super::graph::{Graph, Id, Input};
use super::program::{NONE, ROWS};
use super::schedule::Task;

/// A row has at least so many columns, and fills at least this share of those of its bundle.
const FEWEST_COLUMNS: usize = 4;
const FILLED: f64 = 0.6;

/// So many later rows are tried for a bundle.
const CANDIDATES: usize = 12;

/// So many bundles are sorted together. More would keep their results from the first-level cache.
const WINDOW: usize = 256;

/// One task, or [`ROWS`] sums whose terms, after the first, read some of `columns` in their order.
pub(super) struct Bundle {
    pub tasks: Vec<Task>,
    pub columns: Vec<Id>,
}

pub(super) fn bundles(graph: &Graph, tasks: Vec<Task>) -> Vec<Bundle> {
    let mut levels = vec![0; graph.nodes.len()];
    let mut floor = 0;
    let mut all = with_rows(graph, tasks);
    for window in all.chunks_mut(WINDOW) {
        let first = floor;
        window.sort_by_cached_key(|Bundle { tasks, .. }| {
            let operands = tasks.iter().flat_map(Task::operands);
            let level = 1 + operands.map(|id| levels[id as usize]).fold(first, usize::max);
            tasks.iter().filter_map(Task::result).for_each(|id| levels[id as usize] = level);
            floor = floor.max(level);
            let kind = match &tasks[0] {
                Task::Sum(_, terms) => {
                    (terms.iter().any(|term| term.operands[1] != NONE).into(), terms.len())
                }
                Task::Copy(..) => (0, 1),
                Task::Apply(_, op, _) => (2, *op as usize),
                Task::Check(..) => (3, 0),
            };
            (level, tasks.len(), kind)
        });
    }
    all
}

/// The operands that a task could share with other rows of a matrix product.
fn columns(task: &Task) -> Option<Vec<Id>> {
    let Task::Sum(_, terms) = task else { return None };
    let alone = terms[1..]
        .iter()
        .map(|term| Some(term.operands[0]).filter(|&id| id != NONE && term.operands[1] == NONE));
    (terms.len() > FEWEST_COLUMNS).then(|| alone.collect())?
}

/// A short list that holds both in their order, unless they disagree on it.
fn merged(mut one: &[Id], mut other: &[Id]) -> Option<Vec<Id>> {
    let mut both = Vec::new();
    while let ([a, after_a @ ..], [b, after_b @ ..]) = (one, other) {
        let next;
        (next, one, other) = match () {
            _ if a == b => (a, after_a, after_b),
            _ if !other.contains(a) => (a, after_a, other),
            _ if !one.contains(b) => (b, one, after_b),
            _ => return None,
        };
        both.push(*next);
    }
    Some([&both, one, other].concat())
}

/// Moves later rows of each matrix product up to an earlier one, where their operands are ready by then.
fn with_rows(graph: &Graph, tasks: Vec<Task>) -> Vec<Bundle> {
    // A row has the factor 0 where it lacks a column, which must then be finite. A derivative is of no use otherwise.
    let is_derivative = graph.depending(|input| matches!(input, Input::Seed(_)));
    let is_finite = |&id: &Id| graph.range(id).is_some() || is_derivative[id as usize];
    let (rows, mut pending) = (Vec::from_iter(tasks.iter().map(columns)), vec![false; graph.nodes.len()]);
    let mut readers = HashMap::<Id, VecDeque<usize>, FixedState>::default();
    for (place, (task, row)) in tasks.iter().zip(&rows).enumerate() {
        task.result().into_iter().for_each(|id| pending[id as usize] = true);
        row.iter().flatten().for_each(|&id| readers.entry(id).or_default().push_back(place));
    }
    let (mut left, mut all) = (Vec::from_iter(tasks.into_iter().map(Some)), Vec::new());
    for (place, row) in rows.iter().enumerate() {
        let (mut places, mut columns) = (vec![place], Vec::new());
        if left[place].is_none() {
            continue;
        } else if let Some(row) = row {
            let (queue, mut fewest) = (readers.entry(row[row.len() / 2]).or_default(), row.len());
            while queue.pop_front_if(|first| *first <= place).is_some() {}
            columns.clone_from(row);
            for &later in queue.iter().take(CANDIDATES) {
                let (Some(task), Some(row)) = (&left[later], &rows[later]) else { continue };
                let fits = |both: &Vec<Id>| {
                    let fewest = fewest.min(row.len());
                    fewest == both.len()
                        || fewest as f64 >= FILLED * both.len() as f64 && both.iter().all(is_finite)
                };
                if places.len() < ROWS
                    && !places.contains(&later)
                    && task.operands().all(|id| !pending[id as usize])
                    && let Some(both) = merged(&columns, row).filter(fits)
                {
                    (columns, fewest) = (both, fewest.min(row.len()));
                    places.push(later);
                }
            }
            places.truncate(if places.len() == ROWS { ROWS } else { 1 });
        }
        let tasks = Vec::from_iter(places.into_iter().filter_map(|place| left[place].take()));
        tasks.iter().filter_map(Task::result).for_each(|id| pending[id as usize] = false);
        all.push(Bundle { tasks, columns });
    }
    all
}
