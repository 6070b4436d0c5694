//! Every ball with every seed, under a discount or a horizon, shared out among lanes and threads.

use rayon::prelude::*;

use super::schedule::Passes;
use super::team::Team;
use super::values::Discounted;
use super::{Aliases, Prepared, Shocks, Solos, Source, batch, distance, in_strides};
use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::{LearnOptions, Schedule};
use crate::population::Criterion;
use crate::runtime::progress::Observer;
use crate::tabular::table::Rows;

/// What to learn, and for how long.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    /// The table of one step. Q has an entry for each of its pairs, stage after stage.
    pub rows: &'a Rows,
    /// As in [`Source`]: an ordinary MDP has them.
    pub own_rewards: Option<&'a [f64]>,
    pub criterion: Criterion,
    /// Balls around one reference law.
    pub balls: &'a [Balls],
    /// For each ball, the exact Q.
    pub exact_q: &'a [Vec<f64>],
    /// `initial_q` is in terms of reward.
    pub options: &'a LearnOptions,
    /// Rising counts of updates; a run ends at the last.
    pub checkpoints: &'a [u64],
    /// Under the schedule `log`, the pairs to visit again and again, each at every stage.
    pub log: &'a [u32],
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

/// What one thread takes at a time.
enum Job<'a> {
    Teams(&'a Prepared<'a>, &'a [Team<'a>], u64),
    Solos(&'a Prepared<'a>, usize, &'a [u64]),
    /// A path follows its own Q, so the balls cannot share one.
    Path(usize, u64),
}

impl Task<'_> {
    /// Learns every ball with each of `seeds`, and returns what `finish` keeps of each run, by ball and seed.
    pub fn learn<T: Send>(
        &self,
        seeds: &[u64],
        observer: &dyn Observer,
        finish: impl Fn(Run) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let updates = self.checkpoints.last().copied().unwrap_or(0);
        observer.begin("learning", Some(updates.saturating_mul((seeds.len() * self.balls.len()) as u64)));
        let passes = matches!(self.options.schedule, Schedule::Shuffled | Schedule::Synchronous);
        let horizon = self.criterion.horizon().filter(|_| passes && self.own_rewards.is_none());
        let unrolled = horizon.map(|steps| self.rows.unrolled(steps));
        let rows = unrolled.as_ref().unwrap_or(self.rows);
        let table = passes.then(|| Prepared::new(rows, self.own_rewards, self.balls, self.criterion));
        let aliases = self.own_rewards.filter(|_| !passes).map(|own| Aliases::new(rows, own));
        let (table, (teams, alone)) = (table.transpose()?, Team::split(self.balls));

        let (mut jobs, threads) = (Vec::new(), rayon::current_num_threads());
        if let Some(table) = &table {
            // Teams in one job share the cost of shuffling, so they part only to fill idle threads.
            let filled = seeds.len().is_multiple_of(threads) || seeds.len() >= 4 * threads;
            for teams in teams.chunks(if filled { teams.len().max(1) } else { 1 }) {
                jobs.extend(seeds.iter().map(|&seed| Job::Teams(table, teams, seed)));
            }
            for ball in alone {
                let together = (seeds.len() / threads).clamp(1, table.together(&self.balls[ball]));
                jobs.extend(seeds.chunks(together).map(|seeds| Job::Solos(table, ball, seeds)));
            }
        } else {
            (0..self.balls.len())
                .for_each(|ball| jobs.extend(seeds.iter().map(|&seed| Job::Path(ball, seed))));
        }
        let finished = jobs.into_par_iter().with_max_len(1).map(|job| {
            let runs = match (job, &aliases) {
                (Job::Teams(table, teams, seed), _) => self.teams(table, teams, seed, observer)?,
                (Job::Solos(table, ball, seeds), _) => self.solos(table, ball, seeds, observer)?,
                (Job::Path(ball, seed), Some(aliases)) => {
                    vec![self.path(aliases.sampler(), ball, seed, observer)?]
                }
                (Job::Path(ball, seed), None) => {
                    let source = Source { rows, ball: &self.balls[ball], own_rewards: None };
                    vec![self.path(Shocks::new(&source), ball, seed, observer)?]
                }
            };
            runs.into_iter().map(|run| Ok((run.ball, finish(run)?))).collect::<Result<Vec<_>>>()
        });

        let mut by_ball: Vec<Vec<T>> = self.balls.iter().map(|_| Vec::new()).collect();
        for (ball, kept) in finished.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            by_ball[ball].push(kept);
        }
        Ok(by_ball)
    }

    pub(super) fn rule(&self) -> Discounted<'_> {
        Discounted::new(self.options, self.criterion)
    }

    /// The updates that lead to each checkpoint.
    pub(super) fn stretches(&self) -> impl Iterator<Item = u64> {
        self.checkpoints
            .iter()
            .scan(0, |done, &checkpoint| Some(checkpoint - std::mem::replace(done, checkpoint)))
    }

    /// Runs one seed for some teams, pass by pass.
    pub(super) fn teams(
        &self,
        table: &Prepared,
        teams: &[Team],
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<Vec<Run>> {
        let mut batches: Vec<_> = teams.iter().map(|team| batch::new(self, table, team)).collect();
        let mut passes = Passes::new(table, self.options.schedule, seed);
        let runs = teams.iter().map(|team| team.members.len()).sum();
        for updates in self.stretches() {
            in_strides(self.rows, runs, updates, observer, |mut left| {
                while left > 0 {
                    let span = passes.next(left);
                    batches.iter_mut().for_each(|batch| batch.update(&passes.pass, span.clone()));
                    left -= span.len() as u64;
                }
            })?;
            batches.iter_mut().for_each(|batch| batch.record_errors());
        }
        Ok(batches.into_iter().flat_map(|batch| batch.into_runs(seed)).collect())
    }

    /// Runs some seeds for one ball, pass by pass.
    pub(super) fn solos(
        &self,
        table: &Prepared,
        ball: usize,
        seeds: &[u64],
        observer: &dyn Observer,
    ) -> Result<Vec<Run>> {
        let LearnOptions { schedule, initial_q, .. } = *self.options;
        let mut solos = Solos::new(table, &self.balls[ball], schedule, self.rule(), initial_q, seeds);
        let mut errors = vec![Vec::new(); seeds.len()];
        for updates in self.stretches() {
            in_strides(self.rows, seeds.len(), updates, observer, |count| solos.advance(count))?;
            for (errors, run) in errors.iter_mut().zip(&solos.runs) {
                errors.push(distance(&run.values.q, &self.exact_q[ball]));
            }
        }
        let runs = solos.runs.into_iter().zip(seeds).zip(errors);
        Ok(runs.map(|((run, &seed), errors)| Run { ball, seed, q: run.values.q, errors }).collect())
    }
}
