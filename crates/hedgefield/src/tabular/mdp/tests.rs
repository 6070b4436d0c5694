use microlp::{ComparisonOp, OptimizationDirection, Problem};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::{Options, Silent};

/// The kinds of sets that [`random_table`] and [`model`] know, by number. The last is none.
const KINDS: usize = 6;
const INTERVALS: usize = 3;

/// A small MDP in which cycles, ties, closed classes and listed zeros are common. Its last state rests.
fn random_table(seed: u64, states: u32, kind: usize, rewards: [i32; 2]) -> MdpTable {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut builder = MdpBuilder::listing(states as usize, Sense::Reward);
    for state in 0..states {
        for action in 0..rng.random_range(1..4) {
            let laws: [&[f64]; 6] =
                [&[1.0], &[1.0, 0.0], &[0.3, 0.7], &[0.1, 0.9], &[0.2, 0.3, 0.5], &[0.5, 0.0, 0.5]];
            let (common, rests) = (rng.random_range(rewards[0]..=rewards[1]), state + 1 == states);
            let (law, varies) = (laws[rng.random_range(0..6)], rng.random_bool(0.3));
            let row = Vec::from_iter(law.iter().map(|&probability| {
                let payoff = if varies { rng.random_range(rewards[0]..=rewards[1]) } else { common };
                let (to, payoff) = if rests { (state, 0) } else { (rng.random_range(0..states), payoff) };
                Transition { to, probability, payoff: payoff.into() }
            }));
            let width = [0.0, 0.05, 0.25][rng.random_range(0..3)];
            let intervals = Vec::from_iter(
                law.iter().map(|chance| [-width, width].map(|shift| (chance + shift).clamp(0.0, 1.0))),
            );
            let set = match kind {
                INTERVALS => RowSet::Intervals(&intervals),
                4 => RowSet::Radius(width),
                _ => RowSet::Common,
            };
            builder.uncertain_action(action, &row, set, |_| false).unwrap();
        }
        builder.end_state().unwrap();
    }
    let (states, actions) = (Labels::counting(states as usize), Labels::counting(3));
    MdpTable { mdp: builder.finish().unwrap().into(), states, actions, first: None }
}

fn model(
    table: &MdpTable,
    kind: usize,
    radius: f64,
    optimistic: bool,
    criterion: Criterion,
    terms: MdpTerms,
) -> MdpModel {
    let positions =
        (0..table.mdp.states()).map(|state| vec![state as f64 / 2.0, (state % 2) as f64]).collect();
    let sets = [
        MdpSet::TotalVariation,
        MdpSet::Kl,
        MdpSet::Wasserstein { order: 1.0, positions },
        MdpSet::Intervals,
        MdpSet::TotalVariation,
    ];
    let radius = if table.mdp.has_sets() { 1.0 } else { radius };
    let ambiguity =
        sets.get(kind).map(|set| MdpAmbiguity { optimistic, ..MdpAmbiguity::new(set.clone(), radius) });
    let start = Some(MdpStart::State(table.mdp.states() - 1));
    table.model_with(String::new(), criterion, MdpTerms { ambiguity, start, ..terms }).unwrap()
}

/// The least mean over a pair's set: a linear programme over transport plans, or the Kullback-Leibler dual.
fn least(model: &MdpModel, pair: usize, outcomes: &[f64]) -> f64 {
    let (mdp, row) = (&model.mdp, Vec::from_iter(model.mdp.transitions(pair)));
    let Some(MdpAmbiguity { set, radius, .. }) = &model.ambiguity else {
        return row.iter().zip(outcomes).map(|(one, outcome)| one.probability * outcome).sum();
    };
    let radius = radius * mdp.radii.get(pair).unwrap_or(&1.0);
    let mut lp = Problem::new(OptimizationDirection::Minimize);
    match set {
        MdpSet::Kl => {
            let support = || row.iter().zip(outcomes).filter(|(one, _)| one.probability > 0.0);
            let lowest = support().map(|(_, &outcome)| outcome).fold(f64::INFINITY, f64::min);
            let dual = |log: f64| {
                let less_one: f64 = support()
                    .map(|(one, outcome)| one.probability * ((lowest - outcome) / log.exp()).exp_m1())
                    .sum();
                lowest - log.exp() * (less_one.ln_1p() + radius)
            };
            let (mut low, mut high) = (-30.0, 25.0);
            for _ in 0..100 {
                let (left, right) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
                if dual(left) <= dual(right) { low = left } else { high = right }
            }
            return dual(low).max(lowest);
        }
        MdpSet::Intervals => {
            let bounds = &mdp.intervals[mdp.rows.entry_range(pair, 0)];
            let chances = Vec::from_iter(
                outcomes
                    .iter()
                    .zip(bounds)
                    .map(|(&outcome, &[low, high])| (lp.add_var(outcome, (low, high)), 1.0)),
            );
            lp.add_constraint(chances, ComparisonOp::Eq, 1.0);
        }
        _ => {
            let mut costs = Vec::new();
            for (source, from) in row.iter().enumerate() {
                let moves =
                    Vec::from_iter(outcomes.iter().map(|&outcome| (lp.add_var(outcome, (0.0, 1.0)), 1.0)));
                costs.extend(moves.iter().zip(&row).enumerate().map(
                    |(target, (&(variable, _), to))| match set {
                        MdpSet::Wasserstein { positions, .. } => {
                            let [a, b] = [from.to, to.to].map(|state| &positions[state as usize]);
                            (variable, (a[0] - b[0]).hypot(a[1] - b[1]))
                        }
                        _ => (variable, f64::from(source != target)),
                    },
                ));
                lp.add_constraint(moves, ComparisonOp::Eq, from.probability);
            }
            lp.add_constraint(costs, ComparisonOp::Le, radius);
        }
    }
    lp.solve().unwrap().into_solution().unwrap().objective()
}

/// The Bellman operator, with a programme for each pair.
fn sweep(model: &MdpModel, discount: f64, values: &[f64]) -> Vec<f64> {
    let sign = if model.ambiguity.as_ref().is_some_and(|own| own.optimistic) { -1.0 } else { 1.0 };
    let worth = |pair| {
        let outcomes =
            model.mdp.transitions(pair).map(|one| sign * (one.payoff + discount * values[one.to as usize]));
        sign * least(model, pair, &Vec::from_iter(outcomes))
    };
    (0..values.len()).map(|state| model.mdp.rows.pairs(state).map(worth).fold(f64::MIN, f64::max)).collect()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).filter(|(a, b)| a != b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

fn solve(model: &MdpModel) -> MdpSolution {
    model.solve(&Options::default(), &Silent).unwrap()
}

/// The values, or a policy's, under a discount so near 1 that they are nearly the limit.
fn patient(model: &MdpModel, leak: f64, actions: Option<&[u32]>) -> Vec<f64> {
    let model = MdpModel { criterion: Criterion::Discounted(1.0 - leak), ..model.clone() };
    model.plan(actions, &SolveOptions { max_sweeps: 2000, ..Default::default() }, &Silent).unwrap().values
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(1200) })]

    #[test]
    fn discounted_values_solve_the_programmes(seed: u64, states in 2..9_u32, kind in 0..KINDS, radius in 1..5_u32, optimistic: bool, nines in 1..4_i32) {
        let discount = 1.0 - 0.1_f64.powi(nines);
        let table = random_table(seed, states, kind, [-3, 3]);
        let model = model(&table, kind, f64::from(radius) / 10.0, optimistic, Criterion::Discounted(discount), MdpTerms::default());
        let solution = solve(&model);
        prop_assert!(solution.converged && distance(&sweep(&model, discount, &solution.values), &solution.values) < 1e-7);
        let followed = model.evaluate(&solution.actions, &Options::default(), &Silent).unwrap();
        prop_assert!(distance(&followed.values, &solution.values) < 1e-6);
        let mut chances = model.worst_rows(&solution, 0).unwrap().into_iter();
        for (state, &value) in solution.values.iter().enumerate() {
            let mut worth = |one: Transition| chances.next().unwrap() * (one.payoff + discount * solution.values[one.to as usize]);
            let best = model.mdp.actions(state).map(|(_, row)| row.map(&mut worth).sum()).fold(f64::MIN, f64::max);
            prop_assert!((best - value).abs() < 1e-7);
        }
    }

    #[test]
    fn a_horizon_is_so_many_programmes_from_its_final_values(seed: u64, states in 2..7_u32, kind in 0..KINDS, optimistic: bool, steps in 1..5_usize) {
        let final_values = Vec::from_iter((0..states).map(|state| f64::from(state * 7 % 5) - 2.0));
        let terms = MdpTerms { final_values: final_values.clone(), ..MdpTerms::default() };
        let model = model(&random_table(seed, states, kind, [-3, 3]), kind, 0.2, optimistic, Criterion::Horizon { steps, discount: 0.9 }, terms);
        let exact = (0..steps).fold(final_values, |values, _| sweep(&model, 0.9, &values));
        prop_assert!(distance(&solve(&model).values, &exact) < 1e-8);
    }

    #[test]
    fn gains_are_the_limit_of_discounted_values(seed: u64, states in 2..9_u32, kind in 0..KINDS, radius in 1..5_u32, optimistic: bool) {
        let table = random_table(seed, states, kind, [-3, 3]);
        let model = model(&table, kind, f64::from(radius) / 13.0, optimistic, Criterion::Average, MdpTerms::default());
        let solution = solve(&model);
        let limit = Vec::from_iter(patient(&model, 1e-9, None).iter().map(|value| value * 1e-9));
        prop_assert!(solution.converged && distance(&solution.values, &limit) < 1e-3, "{solution:?} {limit:?} {:?}", model.mdp);
        let followed = model.evaluate(&solution.actions, &Options::default(), &Silent).unwrap();
        prop_assert!(distance(&followed.values, &solution.values) < 1e-6);
    }

    #[test]
    fn totals_are_the_limit_of_discounted_values(seed: u64, states in 2..9_u32, kind in 0..KINDS, radius in 1..5_u32, optimistic: bool, signs in 0..4_usize) {
        let rewards = [[-3, -1], [-1, 0], [0, 1], [-4, 1]][signs];
        let model = model(&random_table(seed, states, kind, rewards), kind, f64::from(radius) / 10.0, optimistic, Criterion::TOTAL, MdpTerms::default());
        let limit = patient(&model, 1e-10, None);
        let is_endless = |value: f64| value.abs() > 1e6;
        let Ok(solution) = model.solve(&Options::default(), &Silent) else {
            let is_lost = model.with_optimism(false).solve(&Options::default(), &Silent).map_or(true, |own| model.restless(&own.values).is_some());
            prop_assert!(limit.iter().any(|&value| is_endless(value)) || signs == 3 || optimistic && is_lost, "{limit:?}");
            return Ok(());
        };
        prop_assert!(solution.converged, "{solution:?}");
        let followed = patient(&model, 1e-10, Some(&solution.actions));
        for (state, &value) in solution.values.iter().enumerate() {
            let near = |other: f64| if value.is_finite() { (value - other).abs() < 1e-3 * (1.0 + value.abs()) } else { is_endless(other) };
            // A cycle whose rewards cancel has a limit, but never rests.
            prop_assert!(signs == 3 && value < limit[state] || near(limit[state]), "{solution:?} {limit:?}");
            // An optimist's laws can close such a cycle under the policy's own actions.
            let cancels = signs == 3 && optimistic && value < followed[state];
            prop_assert!(cancels || near(followed[state]) || value.is_infinite(), "{solution:?} {followed:?}");
        }
        if solution.values.iter().all(|value| value.is_finite()) {
            prop_assert!(distance(&sweep(&model, 1.0, &solution.values), &solution.values) < 1e-7);
        }
    }

    #[test]
    fn chances_are_the_limit_of_longer_horizons(seed: u64, states in 3..9_u32, kind in 0..KINDS, radius in 1..5_u32, optimistic: bool, aim in 0..3_usize) {
        let (reach, avoid) = [(vec![0], vec![]), (vec![], vec![0]), (vec![0], vec![1])][aim].clone();
        let terms = MdpTerms { reach, avoid, ..MdpTerms::default() };
        let model = model(&random_table(seed, states, kind, [-1, 1]), kind, f64::from(radius) / 10.0, optimistic, Criterion::TOTAL, terms);
        let solution = solve(&model);
        let long = MdpModel { criterion: Criterion::Horizon { steps: 400, discount: 1.0 }, ..model.clone() };
        let best = solve(&long);
        // Value iteration from 0 only rises, so it bounds the chance from below even where it is slow.
        let is_done = distance(&best.values, &best.later_values[200 * states as usize..]) < 1e-9;
        prop_assert!(solution.converged && solution.error_bound < 1e-7, "{solution:?}");
        prop_assert!(solution.values.iter().zip(&best.values).all(|(own, lower)| own + solution.error_bound >= lower - 1e-13));
        if is_done {
            prop_assert!(distance(&solution.values, &best.values) < 1e-6, "{solution:?} {:?}", best.values);
            let followed = long.evaluate(&solution.actions.repeat(400), &Options::default(), &Silent).unwrap();
            let is_done = distance(&followed.values, &followed.later_values[200 * states as usize..]) < 1e-9;
            prop_assert!(!is_done || distance(&followed.values, &solution.values) < 1e-6, "{solution:?} {:?}", followed.values);
        }
    }
}

#[test]
fn a_danger_that_can_be_avoided_has_a_chance_of_exactly_0() {
    let terms = MdpTerms { avoid: vec![0], ..MdpTerms::default() };
    let table = random_table(11736013187852901798, 6, 4, [-1, 1]);
    let solution = solve(&model(&table, 4, 0.1, false, Criterion::TOTAL, terms));
    assert!(solution.converged && solution.values[1..] == [0.0; 5], "{solution:?}");
}

#[test]
fn a_gaining_cycle_that_a_tilted_law_closes_is_refused() {
    for (seed, states, rewards) in [(7776461840867480847, 5, [-4, 1]), (13363002538384000262, 4, [0, 1])] {
        let table = random_table(seed, states, 1, rewards);
        let model = model(&table, 1, 0.4, true, Criterion::TOTAL, MdpTerms::default());
        assert!(
            model.solve(&Options::default(), &Silent).unwrap_err().to_string().contains("gains for ever")
        );
    }
}
