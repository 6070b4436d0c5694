//! Limits against closed forms and a linear programme.

use std::sync::Arc;

use microlp::{ComparisonOp, OptimizationDirection, Problem};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Enforcer, Gaps};
use crate::error::Result;
use crate::population::*;

const STATES: usize = 4;
const ACTIONS: usize = 3;
const ENTRIES: usize = STATES * ACTIONS + 1;
const SHARES: [f64; STATES] = [0.1, 0.2, 0.3, 0.4];

/// For each limit, a price for each entry of a decision, and the budget.
struct Budgets(Vec<([f64; ENTRIES], f64)>);

impl Function for Budgets {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()> {
        for ((prices, budget), gaps) in self.0.iter().zip(values.chunks_mut(batch.len())) {
            for (case, gap) in gaps.iter_mut().enumerate() {
                let terms = batch
                    .decision_of(case)
                    .enumerate()
                    .map(|(entry, own)| own * prices[entry] * weight(entry));
                *gap = terms.sum::<f64>() - budget;
            }
        }
        Ok(())
    }
}

impl Dynamics for Budgets {
    fn step(&self, _: &Batch, _: &mut Step) -> Result<()> {
        unreachable!("limits take no step")
    }
}

fn weight(entry: usize) -> f64 {
    SHARES.get(entry / ACTIONS).copied().unwrap_or(1.0)
}

/// The last state has a range for one action, and levels for the other. The lever runs from -1 to 2.
fn model(budgets: &[([f64; ENTRIES], f64)], equalities: usize) -> Model {
    let limit = |(place, (prices, _)): (usize, &([f64; ENTRIES], f64))| Limit {
        name: format!("budget{place}"),
        key: format!("limits.budget{place}"),
        is_equality: place < equalities,
        entries: (0..ENTRIES).filter(|&entry| prices[entry] != 0.0).collect(),
    };
    let gaps = Arc::new(Budgets(budgets.to_vec()));
    let limits = Some(Limits { list: budgets.iter().enumerate().map(limit).collect(), gaps: gaps.clone() });
    let domain = Domain::Range { min: -1.0, max: 2.0 };
    let levers = vec![Lever { name: "lever".into(), by: Vec::new(), domain, start: None }];
    let ranges = vec![(1, Domain::Range { min: 0.1, max: 0.6 }), (2, Domain::Levels(vec![0.0, 0.25]))];
    let model = Model {
        name: String::new(),
        states: Space::named(&["a", "b", "c", "d"]),
        actions: Space::named(&["wait", "treat", "test"]),
        allowed: vec![Allowed::Any, Allowed::Any, Allowed::Actions(vec![1, 2]), Allowed::Ranges(ranges)],
        shock: Shock::scalar(&[1.0], &[1.0]),
        criterion: Criterion::Discounted(0.5),
        sense: Sense::Cost,
        start: Some(SHARES.to_vec()),
        dynamics: gaps,
    };
    model.with(Structure { limits, levers, ..Structure::default() })
}

const WISH: [f64; ENTRIES] = [0.2, 0.8, 0.0, 0.3, 0.4, 0.3, 0.0, 0.5, 0.5, 0.25, 0.5, 0.25, 1.0];

fn enforced(model: &Model) -> (Batch, bool) {
    let (mut batch, mut feasible) = (Batch::of(model), [false]);
    batch.resize(1);
    batch.set(0, &SHARES, &WISH);
    Enforcer::new(model).enforce(&mut batch, &mut feasible).unwrap();
    (batch, feasible[0])
}

fn counting(entries: &[usize], price: f64) -> [f64; ENTRIES] {
    std::array::from_fn(|entry| if entries.contains(&entry) { price } else { 0.0 })
}

#[test]
fn a_regional_budget_is_scaled_back_and_then_the_national_one() {
    let model = model(&[(counting(&[1, 4], 1.0), 0.06), (counting(&[1], 1.0), 0.04)], 0);
    let (batch, feasible) = enforced(&model);
    assert!(
        feasible && (batch.decision(1)[0] - 0.2).abs() < 1e-9 && (batch.decision(4)[0] - 0.2).abs() < 1e-9
    );
    assert_eq!(Vec::from_iter(batch.decision_of(0))[6..], WISH[6..]);
    let mut wished = batch.clone();
    wished.set(0, &[], &WISH);
    let error = Gaps::new(&model).check("rules.all", &wished).unwrap_err().to_string();
    assert!(
        error.starts_with(
            "rules.all: at step 0, it breaks the limit `budget0` by 0.1 at the population a = 0.1"
        )
    );
}

#[test]
fn limits_that_nothing_meets_are_named_with_the_situation() {
    let error = |budgets: &[_]| model(budgets, 0).check_limits().unwrap_err().to_string();
    let (most, least) = ((counting(&[1, 4], 1.0), 0.05), (counting(&[1], -1.0), -0.07));
    assert!(error(&[most, (least.0, -0.2)]).contains("meet the limit `budget1` at the population a = 0.1"));
    let both = error(&[most, least]);
    assert!(both.contains("`budget0`") && both.contains("`budget1`") && both.contains("together"), "{both}");
    model(&[most, (least.0, -0.05)], 0).check_limits().unwrap();
}

#[test]
fn overlapping_limits_are_met_whenever_a_linear_programme_can() {
    let (mut rng, mut met) = (Xoshiro256PlusPlus::seed_from_u64(3), 0);
    let bounds = |entry: usize| match entry {
        6 => (0.0, 0.0),
        10 => (0.1, 0.6),
        11 => (0.25, 0.25),
        12 => (-1.0, 2.0),
        _ => (0.0, 1.0),
    };
    for trial in 0..600 {
        let budget = |_| {
            let prices = std::array::from_fn(|_| [0.0, rng.random_range(-1.0..1.0)][rng.random_range(0..2)]);
            (prices, rng.random_range(-0.2..0.2))
        };
        let (budgets, equalities) = (Vec::from_iter((0..1 + trial % 7).map(budget)), trial % 3);
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let entries = Vec::from_iter((0..ENTRIES).map(|entry| problem.add_var(0.0, bounds(entry))));
        for law in entries.as_chunks::<ACTIONS>().0 {
            problem.add_constraint(law.iter().map(|&own| (own, 1.0)), ComparisonOp::Eq, 1.0);
        }
        for (place, (prices, budget)) in budgets.iter().enumerate() {
            let terms = (0..ENTRIES).map(|entry| (entries[entry], prices[entry] * weight(entry)));
            problem.add_constraint(
                terms,
                if place < equalities { ComparisonOp::Eq } else { ComparisonOp::Le },
                *budget,
            );
        }
        let (batch, feasible) = enforced(&model(&budgets, equalities));
        assert_eq!(feasible, problem.solve().is_ok(), "trial {trial}");
        let (decision, mut gaps) = (Vec::from_iter(batch.decision_of(0)), vec![0.0; budgets.len()]);
        Budgets(budgets).values(&batch, &mut gaps).unwrap();
        let holds = |(place, gap): (usize, &f64)| *gap < 1e-12 && (place >= equalities || *gap > -1e-12);
        assert!(!feasible || gaps.iter().enumerate().all(holds), "trial {trial}: {gaps:?}");
        assert!((0..ENTRIES).all(|entry| (bounds(entry).0..=bounds(entry).1).contains(&decision[entry])));
        assert!(
            decision.as_chunks::<ACTIONS>().0.iter().all(|law| (law.iter().sum::<f64>() - 1.0).abs() < 1e-12)
        );
        met += usize::from(feasible);
    }
    assert!((150..500).contains(&met), "{met}");
}
