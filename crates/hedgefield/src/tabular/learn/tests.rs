//! The learner against the scalar worst case, a textbook loop and the exact Q.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::{Level, Simd, SimdBase, dispatch, f64x8};
use rand::{RngExt, SeedableRng};

use super::passes::{InPasses, PassTable, Passes};
use super::*;
use crate::ambiguity::targets::{self, Targets};
use crate::ambiguity::tests::{Case, Random, assert_close, number};
use crate::ambiguity::{Ball, Balls, Scratch, Worst};
use crate::options::{AmbiguityKind, LearnOptions, Schedule};
use crate::population::{Criterion, Sense};
use crate::runtime::progress::Observer;
use crate::tabular::mdp::examples;
use crate::tabular::table::MdpRows;
use crate::tabular::table::Rows;
use crate::{Error, Result, Silent};

const DISCOUNT: f64 = 0.5;
const CRITERION: Criterion = Criterion::Discounted(DISCOUNT);

/// For passes of which only the draws are read.
const ANY_STEPS: StepSizes = StepSizes::RescaledLinear { decay: 0.0 };

/// A table whose states have 1 to 5 pairs, each with up to `spread` successors for a shock value.
fn random_rows(random: &mut Random, states: u32, shocks: usize, spread: u32) -> Rows {
    let mut rows = Rows::new(shocks);
    for _ in 0..states {
        for choice in 0..random.random_range(1..=5) {
            for _ in 0..shocks {
                let count = random.random_range(1..=spread);
                for entry in 1..=count {
                    let weight = f64::from(2 * entry) / f64::from(count * (count + 1));
                    rows.push_entry(random.random_range(0..states), weight);
                }
                rows.end_shock(number(random, false) - 1.0);
            }
            rows.end_pair(choice);
        }
        rows.end_state();
    }
    rows
}

/// One successor for each shock value, and rewards that change by `slope` from one value to the next.
fn sloping_rows(random: &mut Random, shocks: usize, slope: f64) -> Rows {
    let mut rows = Rows::new(shocks);
    for _ in 0..7 {
        for choice in 0..3 {
            let reward = number(random, false);
            for shock in 0..shocks {
                rows.push_entry(random.random_range(0..7), 1.0);
                rows.end_shock(reward + slope * (shock as f64 - shocks as f64 / 2.0));
            }
            rows.end_pair(choice);
        }
        rows.end_state();
    }
    rows
}

fn with_radii(case: &Case, radii: &[f64]) -> Vec<Case> {
    let mut cases = vec![case.clone(); radii.len()];
    cases.iter_mut().zip(radii).for_each(|(case, radius)| case.options.radius = *radius);
    cases
}

fn state_values(rows: &Rows, q: &[f64]) -> Vec<f64> {
    (0..rows.states()).map(|state| q[rows.pairs(state)].iter().copied().fold(f64::MIN, f64::max)).collect()
}

fn outcomes_of(rows: &Rows, pair: usize, values: &[f64]) -> Vec<f64> {
    (0..rows.shocks())
        .map(|shock| rows.reward(pair, shock) + DISCOUNT * rows.continuation(pair, shock, values))
        .collect()
}

fn worst(ball: &Ball, outcomes: &[f64]) -> Worst {
    ball.worst(outcomes, &mut outcomes.to_vec(), &mut Scratch::default())
}

/// A table, some radii and their exact Q, by value iteration.
struct Problem {
    rows: Rows,
    cases: Vec<Case>,
    balls: Vec<Balls>,
    exact_q: Vec<Vec<f64>>,
}

impl Problem {
    fn new(rows: Rows, cases: Vec<Case>) -> Self {
        let balls: Vec<Balls> = cases.iter().map(|case| case.ball().into()).collect();
        let sweep = |ball: &Balls, q: Vec<f64>| {
            let values = state_values(&rows, &q);
            (0..q.len()).map(|pair| worst(ball.at(0), &outcomes_of(&rows, pair, &values)).mean).collect()
        };
        let solve = |ball| (0..40).fold(vec![0.0; rows.pair_count()], |q, _| sweep(ball, q));
        Self { exact_q: balls.iter().map(solve).collect(), rows, cases, balls }
    }

    /// Problems that between them take every path: corners, chain, routes, a list, tilts, and two kinds of table.
    fn each_kind() -> Vec<Self> {
        let random = &mut Random::seed_from_u64(3);
        let radii = [0.031, 0.0, 0.013, 0.072, 0.117, 0.171, 0.263, 0.419, 0.677, 3.1];
        let kinds = [(1, 1.0, 2, false), (2, 1.0, 1, false), (3, 1.0, 1, false), (3, 2.0, 3, false)];
        let more = [(3, 1.0, 1, true), (5, 1.0, 1, false), (11, 2.0, 3, false), (4, 30.0, 2, false)];
        let problem = |(size, order, spread, listed)| {
            let values: Vec<f64> = (0..size).map(|_| number(random, false)).collect();
            let law: Vec<f64> = (1..=size).map(|k| (2 * k) as f64 / (size * (size + 1)) as f64).collect();
            let mut case = Case::on_line(&values, &law, 0.0, order);
            case.options.multipliers = bool::then(listed, || vec![4.0, 0.0, 1.0, 1000.0, 2.5]);
            Self::new(random_rows(random, 7, size, spread), with_radii(&case, &radii))
        };
        let mut all: Vec<Self> = kinds.into_iter().chain(more).map(problem).collect();
        let tilted =
            Case::on_line(&[0.0, 1.0, 2.0, 3.0], &[0.1, 0.6, 0.0, 0.3], 0.0, 1.0).of_kind(AmbiguityKind::Kl);
        all.push(Self::new(random_rows(random, 70, 4, 2), with_radii(&tilted, &radii)));
        // One reward for all shock values, with two full batches; and outcomes that mostly rise, or fall.
        let many = Vec::from_iter((0..16).map(|at| 0.047 * f64::from(at)));
        for (size, slope, radii) in [(3, 0.0, &many[..]), (5, 0.3, &radii), (5, -0.3, &radii)] {
            let values = Vec::from_iter((0..size).map(|at| (at as f64).sqrt()));
            let case = Case::on_line(&values, &vec![1.0 / size as f64; size], 0.0, 1.0);
            all.push(Self::new(sloping_rows(random, size, slope), with_radii(&case, radii)));
        }
        all
    }

    /// The runs against some of the balls.
    fn learn(
        &self,
        options: &LearnOptions,
        balls: Range<usize>,
        checkpoints: &[u64],
        observer: &dyn Observer,
    ) -> Result<Vec<Vec<Run>>> {
        let values = Vec::from_iter(self.exact_q[balls.clone()].iter().map(|q| state_values(&self.rows, q)));
        let (exact, seeds) =
            (Vec::from_iter(values.iter().map(|values| &values[..])), Vec::from_iter(options.all_seeds()));
        learner(&self.rows, None, CRITERION, options).run(
            &self.balls[balls],
            &exact,
            &seeds,
            checkpoints,
            observer,
            Ok,
        )
    }

    fn learn_all(&self, options: &LearnOptions, checkpoints: &[u64]) -> Vec<Vec<Run>> {
        self.learn(options, 0..self.balls.len(), checkpoints, &Silent).unwrap()
    }

    fn table(&self) -> PassTable<'_> {
        PassTable::new(&self.rows, None, &self.balls, CRITERION).unwrap()
    }
}

fn learner<'a>(
    rows: &'a Rows,
    own: Option<&'a [f64]>,
    criterion: Criterion,
    options: &LearnOptions,
) -> Learner<'a> {
    let mdp = own.map(|own| MdpRows::plain(rows, own));
    Learner::new(Cow::Borrowed(rows), mdp, criterion, options.discounted(criterion, Sense::Reward).unwrap())
        .unwrap()
}

/// Algorithm 1 as it is written, with the same visits and shocks.
fn textbook(problem: &Problem, options: &LearnOptions, case: &Case, seed: u64) -> Vec<f64> {
    let (rows, table, ball) = (&problem.rows, problem.table(), case.ball());
    let mut passes = Passes::new(&table, options.schedule == Schedule::Synchronous, seed);
    let mut q = vec![options.initial_q; rows.pair_count()];
    let (mut values, mut visits) = (Vec::new(), vec![0.0_f64; q.len()]);
    for index in (0..q.len()).cycle().take(options.updates.unwrap() as usize) {
        passes.next(1, &ANY_STEPS);
        if index == 0 || options.schedule == Schedule::Shuffled {
            values = state_values(rows, &q);
        }
        let pair = passes.pass.visits[index].pair as usize;
        let outcomes = outcomes_of(rows, pair, &values);
        let shock = passes.pass.drawn[pair] as usize;
        let Worst { mean, multiplier } = worst(&ball, &outcomes);
        let target = match case.options.kind {
            AmbiguityKind::Kl => outcomes[shock] + mean - worst(&Ball::fixed(ball.law()), &outcomes).mean,
            _ => case.target(shock, multiplier, &outcomes),
        };
        let default = 1.0 / (1.0 + (1.0 - DISCOUNT) * visits[pair]);
        let step = options.step_exponent.map_or(default, |exponent| (visits[pair] + 1.0).powf(-exponent));
        q[pair] += step * (target - q[pair]);
        visits[pair] += 1.0;
    }
    q
}

/// Each lane's target, averaged over the reference law.
fn mean_targets<S: Simd>(simd: S, balls: Vec<&Ball>, outcomes: &[f64]) -> [f64; 8] {
    let (law, mut targets) = (balls[0].law(), Targets::<f64x8<S>>::new(simd, balls));
    let (outcome, mut guess) = (|shock: usize| f64x8::splat(simd, outcomes[shock]), f64x8::splat(simd, 0.0));
    let three = [0, law.len() / 2, law.len() - 1].map(outcome);
    let target = |shock| match &mut targets {
        Targets::Nominal => outcome(shock),
        Targets::Hinges(hinges) => hinges.view().target(shock, three),
        Targets::Dual(dual) => {
            dual.outcomes = (0..law.len()).map(outcome).collect();
            dual.solve(simd, &mut guess);
            dual.target(shock)
        }
    };
    *(0..law.len())
        .map(target)
        .zip(law)
        .fold(f64x8::splat(simd, 0.0), |sum, (target, &mass)| sum + target * mass)
}

#[test]
fn the_mean_target_is_the_worst_mean() {
    let random = &mut Random::seed_from_u64(4);
    for trial in 0..4000 {
        let size = [2, 3, 3, 3, 4, 5, 11, 24][trial % 8];
        let (mut case, round) = (Case::random(random, size), random.random());
        case.options.order *= [1.0, 1.0, 1.0, 9.0, 200.0][trial % 5];
        case.options.multipliers = (trial % 35 == 0).then(|| vec![3.0, 0.0, 0.5, 3.0, 40.0]);
        case.values[0][0] *= [1.0, 1.0, 1e5, 1.0, 1.0, 1e9, 1.0][trial % 7];
        if trial % 11 < 2 {
            case = case.of_kind([AmbiguityKind::TotalVariation, AmbiguityKind::Kl][trial % 11]);
        }
        let radii = [0.0, 1e-12, 0.01, 0.1, 0.25, 0.5, 1.0, case.options.radius, 5.0];
        let balls: Vec<Balls> = with_radii(&case, &radii).iter().map(|case| case.ball().into()).collect();
        // Outcomes that tie but for rounding are the hard ones.
        let scale = [1.0, 1e-9, 1e9][trial % 3];
        let outcome = |_| scale * (number(random, round) + 2e-16 * number(random, false));
        let outcomes: Vec<f64> = (0..size).map(outcome).collect();
        for batch in targets::batches(&balls) {
            let members = Vec::from_iter(batch.iter().map(|&index| balls[index].at(0)));
            let means = dispatch!(Level::new(), simd => mean_targets(simd, members, &outcomes));
            for (mean, index) in means.iter().zip(&batch) {
                let expected = worst(balls[*index].at(0), &outcomes).mean;
                let tolerance = 1e-8 * (scale + expected.abs());
                assert_close(*mean, expected, tolerance, &(&case, radii[*index], &outcomes));
            }
        }
    }
}

#[test]
fn runs_follow_the_textbook_loop() {
    for problem in Problem::each_kind() {
        for (schedule, step_exponent) in [(Schedule::Shuffled, Some(0.7)), (Schedule::Synchronous, None)] {
            let options = LearnOptions {
                updates: Some(503),
                seeds: 2,
                seed: 5,
                schedule,
                step_exponent,
                initial_q: 1.5,
                ..LearnOptions::default()
            };
            for (ball, runs) in problem.learn_all(&options, &[0, 1, 40, 503]).iter().enumerate() {
                assert_eq!(
                    runs.iter().map(|run| (run.ball, run.seed)).collect::<Vec<_>>(),
                    [(ball, 5), (ball, 6)]
                );
                let case = &problem.cases[ball];
                let expected = textbook(&problem, &options, case, 6);
                runs[1]
                    .q
                    .iter()
                    .zip(&expected)
                    .for_each(|(q, expected)| assert_close(*q, *expected, 1e-9, case));
                let gaps = expected.iter().zip(&problem.exact_q[ball]).map(|(q, exact)| (q - exact).abs());
                assert_close(runs[1].errors[3], gaps.fold(0.0, f64::max), 1e-9, case);
            }
        }
    }
}

#[test]
fn runs_converge_to_the_exact_q() {
    for problem in Problem::each_kind() {
        let options = LearnOptions::default();
        for runs in problem.learn_all(&options, &[10, 20_000 * problem.rows.pair_count() as u64]) {
            assert!(runs[0].errors[0] > 0.2 && runs[0].errors[1] < 0.03, "{:?}", runs[0].errors);
        }
    }
}

#[test]
fn a_run_is_the_same_in_any_batch_pool_and_instruction_set() {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    for problem in Problem::each_kind() {
        let options = LearnOptions { seeds: 11, ..Default::default() };
        let learn = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| problem.learn_all(&options, &[77, 2000]))
        };
        let together = learn(1);
        assert_eq!(together, learn(3));
        let (mut table, balls) = (problem.table(), &problem.balls);
        let algorithm = learner(&problem.rows, None, CRITERION, &options).algorithm();
        let batches = targets::batches(balls);
        for &level in &levels {
            table.level = level;
            let single = |ball| (InPasses::single(&table, &balls[ball], &algorithm, false, &[1]), vec![ball]);
            let batched =
                (InPasses::batched(&table, balls, &batches, &algorithm, false, 1), batches.concat());
            for (mut runs, balls) in (0..balls.len()).map(single).chain([batched]) {
                runs.advance(2000);
                for (run, &ball) in balls.iter().enumerate() {
                    assert_eq!(runs.snapshot(run).q, together[ball][1].q);
                }
            }
        }
        for (ball, runs) in together.iter().enumerate() {
            let options = LearnOptions { seed: 1, seeds: 1, ..options.clone() };
            assert_eq!(problem.learn(&options, ball..ball + 1, &[2000], &Silent).unwrap()[0][0].q, runs[1].q);
            assert!(problem.rows.shocks() == 1 || runs[0].q != runs[1].q, "seeds differ");
        }
    }
}

#[test]
fn an_mdp_s_run_follows_the_textbook_loop_on_draws_from_its_law() {
    let (narrow, wide) =
        (examples::random_sparse(7, 3, 4, 1).unwrap(), examples::random_dense(15, 2, 1).unwrap());
    let own: Vec<f64> =
        (0..narrow.pairs()).flat_map(|pair| narrow.rows.entries(pair, 0).0).map(|&to| to.into()).collect();
    let criteria = [Criterion::Discounted(DISCOUNT), Criterion::Horizon { steps: 3, discount: DISCOUNT }];
    for (rows, own) in [(&narrow.rows, &[][..]), (&narrow.rows, &own), (&wide.rows, &[])] {
        for (criterion, schedule) in criteria.into_iter().zip([Schedule::Synchronous, Schedule::Shuffled]) {
            let (options, rounds) = (LearnOptions { schedule, initial_q: 2.0, ..Default::default() }, 4000);
            let (pairs, states, mut q) =
                (rows.pair_count(), rows.states(), vec![2.0; rows.pair_count() * criterion.stages()]);
            let (balls, checkpoints) = (&[Balls::fixed(&[1.0])], &[rounds * q.len() as u64]);
            let table = PassTable::new(rows, Some(MdpRows::plain(rows, own)), balls, criterion).unwrap();
            let mut shares = vec![vec![0.0; states]; q.len()];
            let mut passes = Passes::new(&table, schedule == Schedule::Synchronous, 0);
            for round in 0..rounds {
                let (before, _) = (q.clone(), passes.next(u64::MAX, &ANY_STEPS));
                for entry in passes.pass.visits.iter().map(|visit| visit.pair as usize) {
                    let next = passes.pass.drawn[entry] as usize % states;
                    let later = criterion.horizon().map_or(0, |_| (entry / pairs + 1) * pairs);
                    let seen = if schedule == Schedule::Shuffled { &q } else { &before };
                    let later_value =
                        seen[later..].get(rows.pairs(next)).map_or(0.0, |q| extremes(q.iter().copied())[1]);
                    let reward = if own.is_empty() { rows.reward(entry % pairs, 0) } else { next as f64 };
                    q[entry] += (reward + DISCOUNT * later_value - q[entry]) / (1.0 + 0.5 * round as f64);
                    shares[entry][next] += 1.0 / rounds as f64;
                }
            }
            let (learner, exact) =
                (learner(rows, Some(own), criterion, &options), vec![0.0; states * criterion.stages()]);
            let runs = learner.run(balls, &[&exact], &[0], checkpoints, &Silent, Ok).unwrap();
            assert!(distance(&runs[0][0].q, &q) < 1e-10);
            for (entry, shares) in shares.iter_mut().enumerate() {
                let (successors, weights) = rows.entries(entry % pairs, 0);
                successors.iter().zip(weights).for_each(|(&to, weight)| shares[to as usize] -= weight);
                assert!(shares.iter().all(|gap| gap.abs() < 0.035), "{shares:?}");
            }
        }
    }
}

#[test]
fn a_pass_takes_every_order_alike_whatever_the_last() {
    let (mdp, balls) = (examples::random_dense(1, 3, 0).unwrap(), [Balls::fixed(&[1.0])]);
    let table = PassTable::new(&mdp.rows, Some(mdp.table()), &balls, Criterion::Average).unwrap();
    let mut passes = Passes::new(&table, false, 0);
    let mut counts = std::collections::BTreeMap::new();
    for _ in 0..36_000 {
        let before = passes.pass.visits.clone();
        passes.next(3, &ANY_STEPS);
        let both = before.iter().chain(&passes.pass.visits).map(|visit| visit.pair);
        *counts.entry(Vec::from_iter(both)).or_insert(0) += 1;
    }
    assert!(counts.len() == 36 && counts.values().all(|count| (880..1120).contains(count)), "{counts:?}");
}

#[test]
fn progress_adds_up_and_a_run_can_be_stopped() {
    struct Counter {
        done: AtomicU64,
        limit: u64,
    }
    impl Observer for Counter {
        fn advance(&self, work: u64) {
            self.done.fetch_add(work, Ordering::Relaxed);
        }
        fn cancelled(&self) -> bool {
            self.done.load(Ordering::Relaxed) > self.limit
        }
    }
    let problem = &Problem::each_kind()[2];
    let learn = |updates, limit| {
        let options = LearnOptions { seeds: 3, ..Default::default() };
        let counter = Counter { done: AtomicU64::new(0), limit };
        let result = problem.learn(&options, 0..problem.balls.len(), &[updates], &counter);
        (result, counter.done.into_inner())
    };
    assert!(matches!(learn(300_001, u64::MAX), (Ok(_), 9_000_030)));
    assert!(matches!(learn(u64::MAX, 1), (Err(Error::Interrupted), ..100_000_000)));
}
