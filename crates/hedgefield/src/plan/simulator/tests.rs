use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::RngExt;
use rand_distr::Binomial;

use super::terms::{Factor, Shape, Term, Variable};
use super::*;
use crate::Silent;
use crate::population::{Allowed, Criterion, Sense, Shock, Space};

const BREAKING: [f64; 2] = [0.1, 0.3];
const MACHINES: f64 = 500.0;

/// Machines break at a rate that the shock sets. Each broken one costs 1, and mending costs the square of those mended.
#[derive(Default)]
struct Workshop {
    calls: AtomicU64,
    /// The calls after which it only fails.
    lasts: Option<u64>,
}

impl Simulator for Workshop {
    fn call(&self, batch: &Batch, shocks: &[usize], seed: u64, step: &mut Step) -> Result<()> {
        let before = self.calls.fetch_add(batch.len() as u64, Relaxed);
        if self.lasts.is_some_and(|lasts| before >= lasts) {
            return Err(Error::invalid("licence", "it has expired", "renew it"));
        }
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        for (case, &shock) in shocks.iter().enumerate() {
            let broken = (batch.share(1)[case] * MACHINES).round();
            let mut draw = |count: f64, chance: f64| {
                random.sample(Binomial::new(count as u64, chance.clamp(0.0, 1.0)).unwrap()) as f64
            };
            let mended = draw(broken, batch.policy(1, 1)[case]);
            let next = (broken - mended + draw(MACHINES - broken, BREAKING[shock])) / MACHINES;
            step.payoff_mut(0)[case] = broken / MACHINES + 2.0 * (mended / MACHINES).powi(2);
            (step.next_mut(0, 0)[case], step.next_mut(0, 1)[case]) = (1.0 - next, next);
        }
        Ok(())
    }
}

fn workshop(calls: u64) -> (Model, Options) {
    let model = Model {
        name: "Workshop".into(),
        states: Space::named(&["sound", "broken"]),
        actions: Space::named(&["wait", "mend"]),
        allowed: vec![Allowed::Actions(vec![0]), Allowed::Any],
        shock: Shock::scalar(&BREAKING, &[0.5, 0.5]),
        criterion: Criterion::Horizon { steps: 2, discount: 1.0 },
        sense: Sense::Cost,
        start: Some(vec![0.5, 0.5]),
        dynamics: Arc::new(Unknown::default()),
    };
    let mut options = Options {
        learn: Some(LearnOptions { calls: Some(calls), ..Default::default() }),
        ..Default::default()
    };
    (options.ambiguity.radius, options.solve.iterations) = (0.05, Some(300));
    (model, options)
}

/// Mending m costs 2 m² now and saves m next time, so m = 1/4. The adversary raises the mean rate to 0.25.
const BEST: f64 = 0.5 + 0.125 + (0.25 + 0.5 * 0.25);

fn first_mended(found: &SimulatorLearning) -> f64 {
    0.5 * found.policy.act_many(&[0.5, 0.5], &[], 0, &Silent).unwrap()[3]
}

#[test]
fn the_closed_form_is_learned_within_the_budget_on_any_threads() {
    let (model, options) = workshop(6000);
    let [one, three] = [1, 3].map(|threads| {
        let (pool, simulator) =
            (rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(), Workshop::default());
        let found = pool.install(|| learn(&model, &simulator, &options, &Silent)).unwrap();
        assert!(found.calls <= 6000 && found.calls == simulator.calls.into_inner());
        found
    });
    assert_eq!((one.fresh_value, &one.rounds), (three.fresh_value, &three.rounds));
    let (value, error) = one.fresh_value.unwrap();
    assert!((value - BEST).abs() < 0.01 && error < 0.003, "{value} ± {error}");
    assert!((first_mended(&one) - 0.25).abs() < 0.03, "{}", first_mended(&one));
}

#[test]
fn a_simulator_that_breaks_down_loses_nothing_learned() {
    let (model, options) = workshop(20_000);
    let found =
        learn(&model, &Workshop { lasts: Some(2000), ..Default::default() }, &options, &Silent).unwrap();
    assert!(found.failure.as_ref().unwrap().contains("expired") && found.fresh_value.is_none());
    assert!((first_mended(&found) - 0.25).abs() < 0.03);
    let never = learn(&model, &Workshop { lasts: Some(0), ..Default::default() }, &options, &Silent);
    assert!(never.err().unwrap().to_string().contains("expired"));
}

/// A workshop with a change to each answer, which sees the calls before it, the case, and its shock.
struct Changed<F>(Workshop, F);

/// The broken share now, and the answer's payoff and next broken share.
type Answer = [f64; 3];

impl<F: Fn(u64, usize, &mut Xoshiro256PlusPlus, Answer) -> [f64; 2] + Sync> Simulator for Changed<F> {
    fn call(&self, batch: &Batch, shocks: &[usize], seed: u64, step: &mut Step) -> Result<()> {
        let (before, mut random) = (self.0.calls.load(Relaxed), Xoshiro256PlusPlus::seed_from_u64(!seed));
        self.0.call(batch, shocks, seed, step)?;
        for (case, &shock) in shocks.iter().enumerate() {
            let answer = [batch.share(1)[case], step.payoff(0)[case], step.next(0, 1)[case]];
            let [payoff, next] = self.1(before, shock, &mut random, answer);
            step.payoff_mut(0)[case] = payoff;
            (step.next_mut(0, 0)[case], step.next_mut(0, 1)[case]) = (1.0 - next, next);
        }
        Ok(())
    }
}

fn learn_changed(
    calls: u64,
    change: impl Fn(u64, usize, &mut Xoshiro256PlusPlus, Answer) -> [f64; 2] + Sync,
) -> SimulatorLearning {
    let (model, options) = workshop(calls);
    let found = learn(&model, &Changed(Workshop::default(), change), &options, &Silent).unwrap();
    assert!(found.calls <= calls);
    found
}

#[test]
fn fresh_calls_that_contradict_the_fit_unsettle_the_last_round() {
    // After so many calls, the cost or the broken share is multiplied.
    let last =
        |calls, [dearer, worse]: [f64; 2]| {
            let found = learn_changed(2000, |before, _, _, [_, cost, next]| {
                if before >= calls { [dearer * cost, worse * next] } else { [cost, next] }
            });
            *found.rounds.last().unwrap()
        };
    let steady = last(u64::MAX, [1.0; 2]);
    for factors in [[1.5, 1.0], [1.0, 1.3]] {
        let drifted = last(steady.calls, factors);
        assert!(steady.change < 0.02 && drifted.change > 0.02, "{steady:?} {drifted:?}");
    }
}

#[test]
fn costly_noise_is_not_held_against_the_fit() {
    let found = learn_changed(20_000, |_, _, random, [now, cost, next]| {
        let jolt = 0.5 * next.min(1.0 - next) * if random.random() { 1.0 } else { -1.0 };
        [cost + 10.0 * (now - 0.4).powi(2), next + jolt]
    });
    let (value, change) = (found.fresh_value.unwrap().0, found.rounds.last().unwrap().change);
    assert!(value > 1.1 * found.fitted_value && change < 0.02, "{value} {} {change}", found.fitted_value);
}

#[test]
fn only_failures_that_come_at_random_leave_a_fresh_value() {
    let fails = |fails: bool, [_, cost, next]: Answer| [if fails { f64::NAN } else { cost }, next];
    let silent = learn_changed(2000, |_, shock, _, answer| fails(shock == 1, answer));
    assert_eq!((silent.fresh_value, silent.unanswered), (None, Some(Unanswered::Shocks(vec![1]))));
    let partial = learn_changed(2000, |_, shock, _, answer| fails(shock == 1 && answer[0] < 0.45, answer));
    assert_eq!(
        (partial.fresh_value, partial.unanswered),
        (None, Some(Unanswered::Path { step: 1, shock: 1 }))
    );
    // Were the paths that fail left out, few of the others would have the worse shock.
    let flaky =
        learn_changed(6000, |_, shock, random, answer| fails(shock == 1 && random.random_bool(0.4), answer));
    assert!((flaky.fresh_value.unwrap().0 - BEST).abs() < 0.01 && flaky.unanswered.is_none());
}

#[test]
fn q_learning_keeps_the_distinct_pairs_that_it_visits() {
    let (model, mut options) = workshop(60_000);
    (options.grid.resolution, options.grid.action_resolution) = (Some(4), Some(2));
    let found = learn(&model, &Workshop::default(), &options, &Silent).unwrap();
    // With nothing broken there is one policy, and otherwise three.
    assert_eq!(found.q.states.len(), 1 + 4 * 3);
    let at_start =
        (0..13).filter(|&pair| found.policy.population(found.q.states[pair] as usize) == [0.5, 0.5]);
    let least = at_start.map(|pair| found.q.values[pair]).fold(f64::INFINITY, f64::min);
    assert!((least - BEST).abs() < 0.01 && first_mended(&found) == 0.25, "{least}");
}

#[test]
fn a_fits_gradient_is_that_of_its_step_and_it_is_restored_whole() {
    struct Plain(Model);
    impl Dynamics for Plain {
        fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
            self.0.dynamics.step(batch, step)
        }
    }
    let (model, mut random) = (workshop(0).0, Xoshiro256PlusPlus::seed_from_u64(0));
    let variables = Variable::list(&model).len();
    let mut term = |degree: usize| {
        let factor = |_| Factor {
            variable: random.random_range(0..variables),
            shape: Shape::ALL[random.random_range(0..4)],
            knot: 0.3,
        };
        (Term((0..degree % 5).map(factor).collect()), 0.02)
    };
    let fitted = Fit::model(&model, &Vec::from_iter((0..3).map(|_| (0..40).map(&mut term).collect())));
    let restored = restore(&model, &fitted.dynamics.fitted_terms().unwrap()).unwrap();
    let (mut batch, mut weights) = (Batch::of(&model), Step::of(&model, 1));
    batch.resize(11);
    weights.resize(11);
    for case in 0..11 {
        let [broken, mend] = random.random::<[f64; 2]>();
        batch.set(case, &[1.0 - broken, broken], &[1.0, 0.0, 1.0 - mend, mend]);
    }
    weights.columns_mut().into_iter().for_each(|own| own.fill_with(|| random.random()));
    let drawn = Drawn { shocks: &[0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 1], among: 2 };
    let [exact, rough] = [&*fitted.dynamics, &Plain(restored)].map(|dynamics: &dyn Dynamics| {
        let mut gradient = Batch::of(&model);
        gradient.resize(11);
        dynamics.gradient(&batch, drawn, &weights, &mut gradient).unwrap();
        // Only differences within a law mean anything.
        let slopes = |case| {
            [
                gradient.share(1)[case] - gradient.share(0)[case],
                gradient.policy(1, 1)[case] - gradient.policy(1, 0)[case],
            ]
        };
        Vec::from_iter((0..11).flat_map(slopes))
    });
    assert!(exact.iter().zip(&rough).all(|(a, b)| (a - b).abs() < 1e-5), "{exact:?} {rough:?}");
    assert!(restore(&model, &[99.0; TERM_WIDTH]).is_err());
}
