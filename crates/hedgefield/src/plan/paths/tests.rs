//! The whole backward pass against finite differences, and training against a closed form.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::rollout::{Goal, Rollout};
use super::*;
use crate::Silent;
use crate::control::{Context, Gaps};
use crate::population::*;

const SHOCKS: [f64; 2] = [0.5, 1.5];

/// An outbreak whose susceptible may wait, hide or take a dose from a stock, under a lever that is costly to change.
struct Outbreak;

impl Dynamics for Outbreak {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        for ((shock, size), case) in
            SHOCKS.iter().enumerate().flat_map(|own| (0..batch.len()).map(move |case| (own, case)))
        {
            let [free, hidden, dosed] =
                [0, 1, 2].map(|action| batch.share(0)[case] * batch.policy(0, action)[case]);
            let (ill, lever) = (batch.share(1)[case], batch.lever(0)[case]);
            let next = 0.7 * ill + 0.6 * size * (1.0 - lever) * free * ill;
            step.payoff_mut(shock)[case] =
                ill + hidden * hidden - dosed + (lever - batch.previous(0)[case]).powi(2);
            step.next_mut(shock, 0)[case] = 1.0 - next;
            step.next_mut(shock, 1)[case] = next;
            step.next_mut(shock, 2)[case] = batch.stock(0)[case] + 0.1 * ill - dosed;
        }
        Ok(())
    }
}

/// Some numbers of the doses taken, those in hiding, the lever and the stock.
struct Of(fn([f64; 4]) -> Vec<f64>);

impl Function for Of {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()> {
        for case in 0..batch.len() {
            let [dosed, hidden] = [2, 1].map(|action| batch.share(0)[case] * batch.policy(0, action)[case]);
            let own = self.0([dosed, hidden, batch.lever(0)[case], batch.stock(0)[case]]);
            values[case..].iter_mut().step_by(batch.len()).zip(own).for_each(|(value, own)| *value = own);
        }
        Ok(())
    }
}

fn model(dynamics: impl Dynamics + 'static, allowed: Allowed, structure: Structure) -> Model {
    let model = Model {
        name: String::new(),
        states: Space::named(&["S", "I"]),
        actions: Space::named(&["wait", "hide", "dose"]),
        allowed: vec![allowed, Allowed::Actions(vec![0])],
        shock: Shock::scalar(&SHOCKS, &[0.5, 0.5]),
        criterion: Criterion::Horizon { steps: 4, discount: 0.9 },
        sense: Sense::Cost,
        start: Some(vec![0.8, 0.2]),
        dynamics: Arc::new(dynamics),
    };
    model.with(structure).checked().unwrap()
}

/// [`Outbreak`] with two limits that overlap, one of them an equality.
fn outbreak(allowed: Allowed, domain: Domain) -> Model {
    let limit =
        |is_equality, entries| Limit { name: String::new(), key: String::new(), is_equality, entries };
    let gaps = Of(|[dosed, hidden, lever, stock]| {
        vec![dosed - 0.5 * stock, hidden + 0.2 * dosed + 0.1 * lever - 0.3]
    });
    let structure = Structure {
        levers: vec![Lever { name: "closure".into(), by: Vec::new(), domain, start: Some(0.0) }],
        stocks: vec![Stock { name: "doses".into(), start: 0.2 }],
        limits: Some(Limits {
            list: vec![limit(false, vec![2]), limit(true, vec![1, 2, 6])],
            gaps: Arc::new(gaps),
        }),
        final_payoff: Some(Arc::new(Of(|[.., stock]| vec![-3.0 * stock * stock]))),
        ..Structure::default()
    };
    model(Outbreak, allowed, structure)
}

fn trained(model: &Model, iterations: u64) -> Feedback {
    train(model, &Balls::fixed_rows(&model.shock.law), &[], Some(iterations), 0, &Silent).unwrap().policy
}

/// The square of the share that is ill, times the first number and plus the second.
struct Ill(f64, f64);

impl Function for Ill {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()> {
        values.iter_mut().zip(batch.share(1)).for_each(|(value, ill)| *value = self.0 * ill * ill + self.1);
        Ok(())
    }
}

#[test]
fn the_gradient_of_some_paths_matches_finite_differences() {
    let model = outbreak(Allowed::Any, Domain::Range { min: 0.0, max: 1.0 });
    check_gradient(&model, Goal::default());

    let list =
        vec![Observation { name: "seen".into(), by: Vec::new(), delay: 1, error: 0.2, per_head: true }];
    let hidden = Structure {
        observations: Some(Observations { list, values: Arc::new(Ill(1.0, 0.0)), seen_stocks: Vec::new() }),
        risks: Some(Risks {
            list: vec![Risk { name: String::new(), chance: 0.999 }],
            margins: Arc::new(Ill(-100.0, 1.0)),
        }),
        ..model.structure().clone()
    };
    let model = Model { criterion: Criterion::Horizon { steps: 7, discount: 0.9 }, ..model.with(hidden) };
    let event = risks::SoftEvent { entry: model.peaks().start, width: 1.0 };
    check_gradient(&model, Goal::default());
    check_gradient(&model, Goal { event: Some(event), critic: None });
}

fn check_gradient(model: &Model, goal: Goal) {
    let mut task = Task::new(model, &Balls::fixed_rows(&model.shock.law)).unwrap();
    (task.exploration, task.leak) = (0.0, 0.0);
    let (mut policy, mut rng) = (trained(model, 3), Xoshiro256PlusPlus::seed_from_u64(0));
    policy.actor.numbers.iter_mut().for_each(|number| *number += rng.random_range(-0.3..0.3));
    let levels = Vec::from_iter((0..task.draws() * 3).map(|_| rng.random_range(0.3..1.0)));
    let follow = |policy: &Feedback| {
        let mut paths = Rollout::new(&task, 0..3, 0);
        paths.follow(policy, goal, None, false, &levels).unwrap();
        paths.learn(policy, goal).unwrap();
        // The totals are discounted, and an event is not.
        let weight = goal.event.map_or(1.0, |_| task.weights[task.weights.len() - 1]);
        (paths.totals.iter().sum::<f64>() / weight, paths.gradient)
    };
    let gradient = follow(&policy).1;
    for place in (0..gradient.len()).rev().step_by(7) {
        let moved = |by: f64| {
            let mut policy = policy.clone();
            policy.actor.numbers[place] += by;
            follow(&policy).0
        };
        let (found, wanted) = (gradient[place], (moved(1e-3) - moved(-1e-3)) / 2e-3);
        assert!((found - wanted).abs() <= 1e-5 + 1e-3 * wanted.abs(), "{place}: {found} {wanted}");
    }
    let steepest = gradient.iter().fold(0.0, |most, slope| slope.abs().max(most));
    assert!(steepest > 0.05, "a gradient of {steepest} is too flat to test anything");
}

#[test]
fn any_network_keeps_to_levels_and_limits() {
    let (doses, levers) = (vec![0.0, 0.05, 0.3], vec![0.0, 0.4, 1.0]);
    let shares = vec![(1, Domain::Range { min: 0.0, max: 0.9 }), (2, Domain::Levels(doses.clone()))];
    let model = outbreak(Allowed::Ranges(shares), Domain::Levels(levers.clone()));
    let (mut policy, mut rng, mut batch) =
        (trained(&model, 3), Xoshiro256PlusPlus::seed_from_u64(1), Batch::of(&model));
    batch.resize(50);
    for _ in 0..20 {
        policy.actor.numbers.fill_with(|| rng.random_range(-2.0..2.0));
        for case in 0..50 {
            let ill = rng.random_range(0.0..0.5);
            batch.set(case, &[1.0 - ill, ill, f64::from(case as u32 % 5) * 0.15, 0.4], &[]);
        }
        policy.decide(&mut batch, Context { lasts: &[0; 50], variants: &[0; 50] }).unwrap();
        Gaps::new(&model).check("", &batch).unwrap();
        for decision in (0..50).map(|case| Vec::from_iter(batch.decision_of(case))) {
            assert!(doses.contains(&decision[2]) && levers.contains(&decision[6]), "{decision:?}");
            assert!(
                decision[0] >= 0.0 && (decision[..3].iter().sum::<f64>() - 1.0).abs() < 1e-12,
                "{decision:?}"
            );
        }
    }
}

/// Each shock sets the share that is ill, and the best share to hide in the next step is half of that.
struct Tracking;

impl Dynamics for Tracking {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        for ((shock, size), case) in
            SHOCKS.iter().enumerate().flat_map(|own| (0..batch.len()).map(move |case| (own, case)))
        {
            let hidden = batch.policy(0, 1)[case];
            step.payoff_mut(shock)[case] = hidden * hidden + (hidden - batch.share(1)[case]).powi(2);
            step.next_mut(shock, 0)[case] = 1.0 - size / 2.0;
            step.next_mut(shock, 1)[case] = size / 2.0;
        }
        Ok(())
    }
}

#[test]
fn training_finds_the_best_feedback_whatever_the_threads() {
    let model = model(Tracking, Allowed::Actions(vec![0, 1]), Structure::default());
    let on = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| trained(&model, 300))
    };
    let (policy, mut batch) = (on(1), Batch::of(&model));
    assert_eq!(policy.matrices(), on(3).matrices());
    assert_eq!(policy.matrices(), Feedback::restore(&model, &policy.matrices()).unwrap().matrices());
    batch.resize(1);
    for (step, ill) in [(0, 0.2), (1, 0.25), (1, 0.75), (3, 0.25), (3, 0.75)] {
        batch.set_step(step);
        batch.set(0, &[1.0 - ill, ill], &[]);
        policy.decide(&mut batch, Context { lasts: &[0], variants: &[0] }).unwrap();
        assert!((batch.policy(0, 1)[0] - ill / 2.0).abs() < 3e-3, "{step} {ill}: {}", batch.policy(0, 1)[0]);
    }
}
