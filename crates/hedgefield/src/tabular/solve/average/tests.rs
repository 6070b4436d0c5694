use microlp::{ComparisonOp, OptimizationDirection, Problem};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::Silent;
use crate::ambiguity::Balls;
use crate::options::{AmbiguityKind, SolveMethod};
use crate::population::Criterion;
use crate::tabular::solve::Game;
use crate::tabular::solve::tests::{ball, ball_of, deterministic, distance, random_rows};
use crate::tabular::table::Rows;

fn average(rows: &Rows, ball: &Balls, options: &SolveOptions, choices: Option<&[u32]>) -> Plan {
    let game = Game { table: rows, ball, criterion: Criterion::Average };
    game.run(choices, None, options, &Silent).unwrap()
}

fn nominal(rows: &Rows) -> Plan {
    average(rows, &Balls::fixed(&[1.0]), &SolveOptions::default(), None)
}

/// Few choices and short reach, so that closed classes and periodic cycles are common.
fn broken_rows(seed: u64, states: u32, shocks: usize) -> Rows {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut rows = Rows::new(shocks);
    for state in 0..states {
        for choice in 0..rng.random_range(1..4) {
            for _ in 0..shocks {
                let weights: &[f64] =
                    [&[1.0][..], &[1.0], &[0.3, 0.7], &[0.02, 0.98]][rng.random_range(0..4)];
                for &weight in weights {
                    let to = if rng.random_bool(0.9) || state % 4 == 3 {
                        state / 2 * 2 + rng.random_range(0..2)
                    } else {
                        rng.random_range(0..states)
                    };
                    rows.push_entry(to.min(states - 1), weight);
                }
                rows.end_shock(f64::from(rng.random_range(-3..4)));
            }
            rows.end_pair(choice);
        }
        rows.end_state();
    }
    rows
}

/// The multichain linear programme: the least g with g >= P g and g + h >= r + P h.
fn programme(rows: &Rows) -> Vec<f64> {
    let mut lp = Problem::new(OptimizationDirection::Minimize);
    let gains: Vec<_> = (0..rows.states()).map(|_| lp.add_var(1.0, (-4.0, 4.0))).collect();
    let values: Vec<_> = (0..rows.states()).map(|_| lp.add_var(0.0, (0.0, f64::INFINITY))).collect();
    for state in 0..rows.states() {
        for pair in rows.pairs(state) {
            let mut row = vec![0.0; rows.states()];
            row[state] = 1.0;
            let (successors, weights) = rows.entries(pair, 0);
            successors.iter().zip(weights).for_each(|(&to, weight)| row[to as usize] -= weight);
            let terms = |of: &[microlp::Variable]| {
                of.iter().copied().zip(row.clone()).filter(|term| term.1.abs() > 1e-9).collect::<Vec<_>>()
            };
            lp.add_constraint(terms(&gains), ComparisonOp::Ge, 0.0);
            lp.add_constraint(
                [terms(&values), vec![(gains[state], 1.0)]].concat(),
                ComparisonOp::Ge,
                rows.reward(pair, 0),
            );
        }
    }
    let solution = lp.solve().unwrap().into_solution().unwrap();
    gains.iter().map(|&gain| solution[gain]).collect()
}

#[test]
fn a_large_prize_does_not_hide_a_better_gain() {
    let plan = nominal(&deterministic(&[&[(1, 1e9), (2, 0.0)], &[(1, 1.0)], &[(2, 1.001)]]));
    assert!(plan.converged && distance(&plan.gains, &[1.001, 1.0, 1.001]) <= plan.error_bound);
    assert_eq!(plan.choices[0], 1);
    assert!(plan.values[2] > 1e9 + plan.values[1]);
}

#[test]
fn a_chain_that_hardly_moves_has_its_exact_gain() {
    let mut rows = Rows::new(1);
    for (state, chance, reward) in [(0, 1e-13, 1.0), (1, 3e-13, 0.0)] {
        rows.push_entry(state, 1.0 - chance);
        rows.push_entry(1 - state, chance);
        rows.end_shock(reward);
        rows.end_pair(0);
        rows.end_state();
    }
    let plan = nominal(&rows);
    assert!(plan.converged && distance(&plan.gains, &[0.75; 2]) <= plan.error_bound.min(1e-9));
}

#[test]
fn a_walk_on_a_large_torus_earns_the_mean_reward() {
    let side = 70;
    let mut rows = Rows::new(1);
    for (x, y) in (0..side * side).map(|state| (state / side, state % side)) {
        for (x, y) in [(x + 1, y), (x + side - 1, y), (x, y + 1), (x, y + side - 1)] {
            rows.push_entry(x % side * side + y % side, 0.25);
        }
        rows.end_shock(f64::from(x));
        rows.end_pair(0);
        rows.end_state();
    }
    let plan = nominal(&rows);
    assert!(plan.converged && (plan.gains[0] - 34.5).abs() <= plan.error_bound);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1500, ..Default::default() })]

    #[test]
    fn gains_match_the_linear_programme(seed: u64, states in 1..16_u32, max_sweeps in 1..8_u64) {
        let (rows, fixed) = (broken_rows(seed, states, 1), Balls::fixed(&[1.0]));
        let (plan, exact) = (nominal(&rows), programme(&rows));
        prop_assert!(plan.converged && plan.error_bound <= 1e-6, "{plan:?}");
        prop_assert!(distance(&plan.gains, &exact) < 1e-6, "{plan:?} {exact:?}");
        let game = Game { table: &rows, ball: &fixed, criterion: Criterion::Average };
        let multichain = policy_iteration::solve(game, None, &SolveOptions::default(), &Silent).unwrap();
        prop_assert!(multichain.converged && distance(&multichain.gains, &exact) < 1e-6, "{multichain:?}");
        let followed = average(&rows, &fixed, &SolveOptions::default(), Some(&plan.choices));
        prop_assert!(distance(&followed.gains, &plan.gains) < 1e-7);
        for method in [SolveMethod::PolicyIteration, SolveMethod::Rvi, SolveMethod::Ssp] {
            let early = average(&rows, &fixed, &SolveOptions { max_sweeps, method, tolerance: None, ..Default::default() }, None);
            prop_assert!(distance(&early.gains, &plan.gains) <= early.error_bound + plan.error_bound, "{early:?}");
        }
    }

    #[test]
    fn robust_gains_are_the_limit_of_discounted_values(seed: u64, states in 1..14_u32, shocks in 2..5_usize, radius in 1..5_u32, kind in 0..3_usize) {
        let kind = [AmbiguityKind::Wasserstein, AmbiguityKind::TotalVariation, AmbiguityKind::Kl][kind];
        let (rows, ball) = (broken_rows(seed, states, shocks), ball_of(kind, shocks, f64::from(radius) / 4.0));
        let plan = average(&rows, &ball, &SolveOptions::default(), None);
        prop_assert!(plan.converged, "{plan:?}");
        let (least, most) = crate::tabular::solve::scale::range(&plan.values);
        let game = Game { table: &rows, ball: &ball, criterion: Criterion::Discounted(1.0 - 1e-8) };
        let patient = game.solve(None, &SolveOptions { max_sweeps: 500, ..Default::default() }, &Silent).unwrap();
        let limit: Vec<f64> = patient.values.iter().map(|value| value * 1e-8).collect();
        prop_assert!(distance(&plan.gains, &limit) <= 1e-8 * (patient.error_bound + 4.0 * (most - least)) + 1e-5, "{plan:?} {limit:?} {}", patient.error_bound);
    }

    #[test]
    fn the_value_iterations_agree_where_there_is_one_gain(seed: u64, states in 1..10_usize, radius in 0..2_u32) {
        let (rows, ball) = (random_rows(seed, states, 6, 1.0), ball(6, f64::from(radius) / 8.0));
        let plan = average(&rows, &ball, &SolveOptions::default(), None);
        for method in [SolveMethod::Rvi, SolveMethod::Ssp] {
            let other = average(&rows, &ball, &SolveOptions { method, ..Default::default() }, None);
            prop_assert!(other.converged && distance(&other.gains, &plan.gains) <= other.error_bound + plan.error_bound, "{method:?}");
        }
    }
}
