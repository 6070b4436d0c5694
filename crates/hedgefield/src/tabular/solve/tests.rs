use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::Silent;
use crate::ambiguity::{Ball, Scratch};
use crate::options::{AmbiguityKind, AmbiguityOptions};
use crate::tabular::table::Rows;

/// A sparse table whose rewards are few whole numbers, so that ties and cycles are common.
pub(super) fn random_rows(seed: u64, states: usize, shocks: usize, scale: f64) -> Rows {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut rows = Rows::new(shocks);
    for _ in 0..states {
        for choice in 0..rng.random_range(1..8) {
            for _ in 0..shocks {
                let width = rng.random_range(1..3);
                (0..width).for_each(|_| {
                    rows.push_entry(rng.random_range(0..states as u32), 1.0 / f64::from(width))
                });
                rows.end_shock(scale * f64::from(rng.random_range(-2..3)));
            }
            rows.end_pair(choice);
        }
        rows.end_state();
    }
    rows
}

pub(super) fn ball(shocks: usize, radius: f64) -> Balls {
    ball_of(AmbiguityKind::Wasserstein, shocks, radius)
}

pub(super) fn ball_of(kind: AmbiguityKind, shocks: usize, radius: f64) -> Balls {
    let values: Vec<Vec<f64>> = (0..shocks).map(|shock| vec![shock as f64]).collect();
    let options = AmbiguityOptions { kind, radius, ..Default::default() };
    Ball::new(&values, &vec![1.0 / shocks as f64; shocks], &options, 1.0).unwrap().into()
}

fn solve(rows: &Rows, ball: &Balls, discount: f64, options: &SolveOptions) -> Plan {
    Game { table: rows, ball, criterion: Criterion::Discounted(discount) }
        .solve(None, options, &Silent)
        .unwrap()
}

/// The Bellman operator as the textbook has it.
pub(super) fn textbook_sweep(rows: &Rows, ball: &Balls, discount: f64, values: &[f64]) -> Vec<f64> {
    let q = |pair| {
        let outcome = |shock| rows.reward(pair, shock) + discount * rows.continuation(pair, shock, values);
        let outcomes: Vec<f64> = (0..rows.shocks()).map(outcome).collect();
        ball.at(0).worst(&outcomes, &mut outcomes.clone(), &mut Scratch::default()).mean
    };
    (0..rows.states()).map(|state| rows.pairs(state).map(q).fold(f64::NEG_INFINITY, f64::max)).collect()
}

pub(super) fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

pub(super) fn deterministic(states: &[&[(u32, f64)]]) -> Rows {
    let mut rows = Rows::new(1);
    for pairs in states {
        for (choice, &(to, reward)) in (0..).zip(*pairs) {
            rows.push_entry(to, 1.0);
            rows.end_shock(reward);
            rows.end_pair(choice);
        }
        rows.end_state();
    }
    rows
}

#[test]
fn a_patient_planner_pays_once_to_gain_for_ever() {
    let rows = deterministic(&[&[(0, 0.0), (1, -1.0)], &[(1, 1.0)]]);
    let plan = solve(&rows, &Balls::fixed(&[1.0]), 0.999_999, &SolveOptions::default());
    assert!(plan.converged && (plan.values[0] - 999_998.0).abs() < 1e-3);
    assert_eq!(plan.choices, [1, 0]);
}

#[test]
fn a_small_gain_counts_beside_huge_rewards() {
    let rows = deterministic(&[&[(0, 1e12), (1, 1e12)], &[(1, 1e12 + 1.0)]]);
    assert_eq!(solve(&rows, &Balls::fixed(&[1.0]), 0.95, &SolveOptions::default()).choices, [1, 0]);
}

#[test]
fn a_long_random_walk_is_solved_in_few_sweeps() {
    let (states, discount) = (5000_u32, 0.999_999);
    let mut rows = Rows::new(1);
    for state in 0..states {
        [state.saturating_sub(1), (state + 1).min(states - 1)]
            .iter()
            .for_each(|&to| rows.push_entry(to, 0.5));
        rows.end_shock((std::f64::consts::PI * (f64::from(state) + 0.5) / f64::from(states)).cos());
        rows.end_pair(0);
        rows.end_state();
    }
    let plan = solve(&rows, &Balls::fixed(&[1.0]), discount, &SolveOptions::default());
    // The rewards are an eigenvector of the walk.
    let factor = 1.0 / (1.0 - discount * (std::f64::consts::PI / f64::from(states)).cos());
    let exact: Vec<f64> = (0..states as usize).map(|state| factor * rows.reward(state, 0)).collect();
    assert!(plan.converged && plan.sweeps < 8, "{} sweeps", plan.sweeps);
    assert!(distance(&plan.values, &exact) <= plan.error_bound);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

    #[test]
    fn the_bound_covers_the_distance_to_value_iteration(
        seed: u64, states in 1..12_usize, shocks in 1..6_usize, radius in 0..4_u32, discount in 0..9_u32, max_sweeps in 1..12_u64,
    ) {
        let (rows, ball) = (random_rows(seed, states, shocks, 1.0), ball(shocks, f64::from(radius) / 4.0));
        let discount = f64::from(discount) / 10.0;
        let exact = (0..170).fold(vec![0.0; states], |values, _| textbook_sweep(&rows, &ball, discount, &values));
        let plan = solve(&rows, &ball, discount, &SolveOptions { max_sweeps, ..Default::default() });
        prop_assert!(distance(&plan.values, &exact) <= plan.error_bound + 1e-14);
        prop_assert!(!plan.converged || plan.error_bound <= 1e-6);
    }

    #[test]
    fn a_horizon_is_so_many_textbook_sweeps(
        seed: u64, states in 1..12_usize, shocks in 1..5_usize, radius in 0..4_u32, steps in 1..30_usize, discount in 8..11_u32,
    ) {
        let (rows, ball) = (random_rows(seed, states, shocks, 1.0), ball(shocks, f64::from(radius) / 4.0));
        let discount = f64::from(discount) / 10.0;
        let game = Game { table: &rows, ball: &ball, criterion: Criterion::Horizon { steps, discount } };
        let plan = game.solve(None, &SolveOptions::default(), &Silent).unwrap();
        let mut exact = vec![0.0; states];
        for stage in plan.values.chunks(states).rev() {
            exact = textbook_sweep(&rows, &ball, discount, &exact);
            prop_assert!(plan.converged && distance(stage, &exact) <= plan.error_bound);
        }
        let followed = game.evaluate(&plan.choices, None, &SolveOptions::default(), &Silent).unwrap();
        prop_assert!(distance(&followed.values, &plan.values) < 1e-7);
    }

    #[test]
    fn high_discounts_converge_to_one_policy_in_any_units(
        seed: u64, states in 1..60_usize, shocks in 1..5_usize, radius in 0..4_u32, nines in 1..5_i32,
    ) {
        let (ball, discount) = (ball(shocks, f64::from(radius) / 4.0), 1.0 - 0.1_f64.powi(nines));
        let rows = random_rows(seed, states, shocks, 1.0);
        let plan = solve(&rows, &ball, discount, &SolveOptions::default());
        prop_assert!(plan.converged && plan.sweeps < 100, "{} sweeps", plan.sweeps);
        prop_assert!(distance(&textbook_sweep(&rows, &ball, discount, &plan.values), &plan.values) < 1e-9);
        for scale in [1e-9, 1e9] {
            let scaled = solve(&random_rows(seed, states, shocks, scale), &ball, discount, &SolveOptions::default());
            prop_assert!(scaled.converged);
            prop_assert_eq!(&scaled.choices, &plan.choices);
        }
    }
}
