//! Robust Q-learning: Algorithm 1 of Laurière, Neufeld and Park (arXiv 2606.20356).
//!
//! With `o_j = reward_j + discount * V(next_j)`, a shock `e` drawn from the reference law and `λ` the
//! maximiser of the worst case's dual at `o`, one update is
//!
//! ```text
//! Q += step * (min_j (o_j + λ c(e, j)) - λ radius^q - Q)
//! ```
//!
//! The seed alone fixes the visits and the shocks, so the radii of one seed learn side by side in
//! vector lanes. No lane's arithmetic depends on its neighbours, and each operation rounds one way, so a run
//! gives the same bits in any batch, on any thread and with any instruction set.

mod batch;
mod corners;
mod course;
mod outcomes;
mod schedule;
mod search;
mod target;
mod team;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, Simd, SimdFloat};
use rayon::prelude::*;

use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::options::LearnOptions;
use crate::progress::Observer;
use crate::table::Rows;
pub(crate) use course::{Course, distance};
use outcomes::Outcomes;
use schedule::Passes;
use team::Team;

/// Updates between two reports to the observer, times the square of the number of shock values.
const WORK_PER_TICK: usize = 1 << 20;

/// A vector with one run in each lane.
trait Lanes<S: Simd>: SimdFloat<S, Element = f64> {}
impl<S: Simd, V: SimdFloat<S, Element = f64>> Lanes<S> for V {}

/// What to learn.
pub(crate) struct Task<'a> {
    /// A table that holds every pair.
    pub rows: &'a Rows,
    pub discount: f64,
    /// After n visits the default step is 1 / (1 + step_decay n).
    pub step_decay: f64,
    /// Balls around one reference law.
    pub balls: &'a [Balls],
    /// For each ball, the exact Q of each pair.
    pub exact_q: &'a [Vec<f64>],
    /// `initial_q` is in terms of reward.
    pub options: &'a LearnOptions,
    /// Rising counts of updates; a run ends at the last.
    pub checkpoints: &'a [u64],
}

/// One finished run.
#[derive(Debug, PartialEq)]
pub(crate) struct Run {
    pub ball: usize,
    pub seed: u64,
    pub q: Vec<f64>,
    /// The sup-norm distance to the exact Q at each checkpoint.
    pub errors: Vec<f64>,
}

/// Learns every ball with each of `seeds`, and returns what `finish` keeps of each run, by ball and seed.
pub(crate) fn q_learn<T: Send>(
    task: &Task,
    seeds: &[u64],
    observer: &dyn Observer,
    finish: impl Fn(Run) -> Result<T> + Sync,
) -> Result<Vec<Vec<T>>> {
    let count = seeds.len() as u64;
    let updates = task.checkpoints.last().copied().unwrap_or(0);
    if u32::try_from(task.rows.pair_count()).is_err() {
        let problem = format!("{} pairs are too many to learn", task.rows.pair_count());
        return Err(Error::invalid("grid.resolution", problem, "lower it"));
    }
    observer.begin("learning", Some(updates.saturating_mul(count).saturating_mul(task.balls.len() as u64)));
    let outcomes = Outcomes::new(
        task.rows,
        task.discount,
        task.balls.iter().flat_map(Balls::all).any(|ball| ball.corners().is_some()),
    );
    let teams = Team::split(task.balls);

    // Teams in one job share the cost of shuffling, so they part only to fill idle threads.
    let threads = rayon::current_num_threads() as u64;
    let together = if count.is_multiple_of(threads) || count >= 4 * threads { teams.len().max(1) } else { 1 };
    let jobs: Vec<_> =
        seeds.iter().flat_map(|&seed| teams.chunks(together).map(move |teams| (seed, teams))).collect();
    let finished = jobs.into_par_iter().with_max_len(1).map(|(seed, teams)| {
        let runs = learn_seed(Level::new(), task, &outcomes, teams, seed, observer)?;
        runs.into_iter().map(|run| Ok((run.ball, finish(run)?))).collect::<Result<Vec<_>>>()
    });

    let mut by_ball: Vec<Vec<T>> = task.balls.iter().map(|_| Vec::new()).collect();
    for (ball, kept) in finished.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        by_ball[ball].push(kept);
    }
    Ok(by_ball)
}

/// Runs one seed for some teams, pass by pass.
fn learn_seed(
    level: Level,
    task: &Task,
    outcomes: &Outcomes,
    teams: &[Team],
    seed: u64,
    observer: &dyn Observer,
) -> Result<Vec<Run>> {
    let mut batches: Vec<_> = teams.iter().map(|team| batch::new(level, task, outcomes, team)).collect();
    let mut passes = Passes::new(task, seed);
    let runs: usize = teams.iter().map(|team| team.members.len()).sum();
    let stride = (WORK_PER_TICK / task.rows.shocks().pow(2)).max(1) as u64;
    let pairs = task.rows.pair_count() as u64;
    let (mut done, mut reported) = (0, 0);
    for &checkpoint in task.checkpoints {
        while done < checkpoint {
            let first = done % pairs;
            if first == 0 {
                passes.advance();
            }
            let count = (checkpoint - done).min(pairs - first).min(stride);
            let span = first as usize..(first + count) as usize;
            batches.iter_mut().for_each(|batch| batch.update(passes.current(), span.clone()));
            done += count;
            if done - reported >= stride || done == checkpoint {
                observer.tick((done - reported) * runs as u64)?;
                reported = done;
            }
        }
        batches.iter_mut().for_each(|batch| batch.record_errors());
    }
    Ok(batches.into_iter().flat_map(|batch| batch.into_runs(seed)).collect())
}
