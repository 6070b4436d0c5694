//! Q-learning in passes, each of which visits every pair once.
//!
//! A pass's order and draws are settled before it begins, and all its pairs take the same step. That lets
//! several radii, or several updates of one run, share a vector.

mod batch;
mod cumulative;
mod draws;
mod outcomes;
mod speculation;
mod values;

use fearless_simd::{dispatch, f64x2, f64x8};

use super::rule::{Algorithm, DiscountedRule, Rule, RunGroup, Snapshot, StepSizes};
use crate::ambiguity::Balls;
use crate::runtime::lanes::LANES;
use batch::{BallBatch, TwoBatches, Watkins};
pub(crate) use draws::{PassTable, Passes};
use speculation::Speculation;
use values::{PassValues, Updater};

/// In a smaller table than this speculation often fails, so seeds share the vector: with 15 pairs that is 1.7
/// times as fast, and with 500 no faster.
const FEW_PAIRS: usize = 512;

impl PassTable<'_> {
    /// How many seeds gain by running together against this ball.
    pub fn seeds_together(&self, ball: &Balls) -> usize {
        if ball.has_vector_search() && self.pairs() <= FEW_PAIRS { LANES } else { 1 }
    }
}

/// Runs that go through their passes in step.
pub(crate) struct InPasses<'a> {
    /// One for each seed.
    passes: Vec<Passes<'a>>,
    updaters: Vec<Box<dyn Updater + 'a>>,
    step_sizes: StepSizes,
}

impl<'a> InPasses<'a> {
    /// A run against one ball for each of at most [`PassTable::seeds_together`] seeds.
    pub fn single<R: Rule + 'a>(
        table: &'a PassTable,
        ball: &'a Balls,
        algorithm: &Algorithm<R>,
        synchronous: bool,
        seeds: &[u64],
    ) -> Self {
        assert!(seeds.len() <= table.seeds_together(ball));
        let values = || PassValues::new(table, algorithm, synchronous, 0.0);
        let updater: Box<dyn Updater> = dispatch!(table.level, simd => if table.is_mdp() {
            Box::new(Watkins { simd, table, values: values() }) as Box<dyn Updater>
        } else if ball.has_vector_search() {
            Box::new(Speculation::new(simd, &table.outcomes, ball.at(0), seeds.iter().map(|_| values()).collect())) as Box<dyn Updater>
        } else {
            Box::new(BallBatch::<_, f64x2<_>, _>::new(simd, table, &[ball], algorithm, synchronous))
        });
        let passes = seeds.iter().map(|&seed| Passes::new(table, synchronous, seed)).collect();
        Self { passes, updaters: vec![updater], step_sizes: algorithm.step_sizes.clone() }
    }

    /// One seed's run against each of the `balls` that some batches name, in the narrower vector where they fit.
    pub fn batched(
        table: &'a PassTable,
        balls: &'a [Balls],
        batches: &[Vec<usize>],
        algorithm: &Algorithm<DiscountedRule>,
        synchronous: bool,
        seed: u64,
    ) -> Self {
        let has_hinges =
            |batch: &[usize]| balls[batch[0]].rows() == 1 && balls[batch[0]].at(0).corners().is_some();
        let (mut updaters, mut rest) = (Vec::new(), batches);
        while let [first, later @ ..] = rest {
            let joins = first.len() == LANES
                && has_hinges(first)
                && later.first().is_some_and(|next| has_hinges(next));
            let own;
            (own, rest) = rest.split_at(1 + usize::from(joins));
            let balls = Vec::from_iter(own.iter().flatten().map(|&ball| &balls[ball]));
            updaters.push(dispatch!(table.level, simd => match (joins, own[own.len() - 1].len() <= 2) {
                (false, true) => Box::new(BallBatch::<_, f64x2<_>, _>::new(simd, table, &balls, algorithm, synchronous)) as Box<dyn Updater>,
                (false, false) => Box::new(BallBatch::<_, f64x8<_>, _>::new(simd, table, &balls, algorithm, synchronous)),
                (true, true) => Box::new(TwoBatches::<_, f64x2<_>>::new(simd, table, &balls, algorithm, synchronous)),
                (true, false) => Box::new(TwoBatches::<_, f64x8<_>>::new(simd, table, &balls, algorithm, synchronous)),
            }));
        }
        let passes = vec![Passes::new(table, synchronous, seed)];
        Self { passes, updaters, step_sizes: algorithm.step_sizes.clone() }
    }
}

impl RunGroup for InPasses<'_> {
    fn count(&self) -> usize {
        self.updaters.iter().map(|updater| updater.count()).sum()
    }

    fn advance(&mut self, mut updates: u64) {
        while updates > 0 {
            let spans = self.passes.iter_mut().map(|passes| passes.next(updates, &self.step_sizes));
            let Some(span) = spans.reduce(|same, _| same) else { return };
            self.updaters.iter_mut().for_each(|updater| updater.update(&self.passes, span.clone()));
            updates -= span.len() as u64;
        }
    }

    fn snapshot(&self, run: usize) -> Snapshot {
        let mut runs =
            self.updaters.iter().flat_map(|updater| (0..updater.count()).map(move |own| (updater, own)));
        let (updater, own) = runs.nth(run).expect("there is such a run");
        updater.snapshot(own)
    }

    fn visits(&self, run: usize) -> Vec<u64> {
        self.passes[run % self.passes.len()].visits()
    }
}
