use microlp::{ComparisonOp, OptimizationDirection, Problem};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::options::Projection;
use crate::population::Space;

fn space(positions: Option<Vec<Vec<f64>>>, states: usize) -> Space {
    Space { names: (0..states).map(|state| format!("s{state}")).collect(), positions }
}

/// Shares in twelfths and the like, so that ties and empty states are common.
fn population(weights: &[u32]) -> Vec<f64> {
    let mut weights = weights.to_vec();
    weights[0] += u32::from(weights.iter().all(|&weight| weight == 0));
    weights.iter().map(|&weight| f64::from(weight) / f64::from(weights.iter().sum::<u32>())).collect()
}

fn wasserstein(states: &Space, from: &[f64], to: &[f64]) -> f64 {
    let all = || 0..states.count();
    let mut lp = Problem::new(OptimizationDirection::Minimize);
    let flows: Vec<Vec<_>> =
        all().map(|a| all().map(|b| lp.add_var(states.distance(a, b), (0.0, 1.0))).collect()).collect();
    for state in all() {
        lp.add_constraint(all().map(|b| (flows[state][b], 1.0)), ComparisonOp::Eq, from[state]);
        lp.add_constraint(all().map(|a| (flows[a][state], 1.0)), ComparisonOp::Le, to[state] + 1e-13);
    }
    lp.solve().unwrap().into_solution().unwrap().objective()
}

#[test]
fn points_are_numbered_in_order_and_find_themselves() {
    for (states, resolution) in [(1, 3), (2, 7), (3, 1), (4, 6), (6, 3)] {
        for projection in [Projection::Interpolate, Projection::Nearest] {
            let grid = Lattice::new(&space(None, states), resolution, projection);
            assert_eq!(grid.points() as f64, compositions(resolution, states));
            let all = grid.populations(0..grid.points());
            assert!(all.chunks(states).is_sorted_by(|a, b| a < b));
            let mut stencils = Stencils::default();
            for (point, shares) in all.chunks(states).enumerate() {
                assert_eq!(grid.populations(point..point + 1), shares);
                grid.locate(shares, &mut stencils);
                assert_eq!(stencils.corners(0).collect::<Vec<_>>(), [(point as u32, 1.0)]);
            }
        }
    }
}

#[test]
fn points_near_the_limit_of_32_bits_find_themselves() {
    for (states, resolution) in [(3, 92_000), (5, 560), (12, 30)] {
        let grid = Lattice::new(&space(None, states), resolution, Projection::Interpolate);
        assert!((3e9..4.29e9).contains(&(grid.points() as f64)));
        let mut stencils = Stencils::default();
        for point in (0..grid.points()).step_by(9_999_991).chain([grid.points() - 1]) {
            grid.locate(&grid.populations(point..point + 1), &mut stencils);
            assert_eq!(stencils.corners(0).collect::<Vec<_>>(), [(point as u32, 1.0)]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, ..Default::default() })]

    #[test]
    fn interpolation_keeps_the_mean(weights in prop::collection::vec(0..9_u32, 2..7), resolution in 1..9_u64) {
        let shares = population(&weights);
        let grid = Lattice::new(&space(None, shares.len()), resolution, Projection::Interpolate);
        let all = grid.populations(0..grid.points());
        for (state, share) in shares.iter().enumerate() {
            let column: Vec<f64> = all[state..].iter().step_by(shares.len()).copied().collect();
            prop_assert!(((&grid as &dyn Grid).value_at(&shares, 0, &column) - share).abs() < 1e-12);
        }
    }

    #[test]
    fn a_fitted_grid_keeps_the_mean_and_stays_in_the_simplex(
        weights in prop::collection::vec(0..40_u32, 2..7),
        merges in prop::collection::vec((0..9_usize, 0..9_usize, prop::collection::btree_set(1..12_u32, 0..3)), 6),
    ) {
        let shares = population(&weights);
        let mut groups: Vec<Vec<usize>> = (0..shares.len()).map(|state| vec![state]).collect();
        let mut axes = Vec::new();
        for (first, second, knots) in merges.into_iter().take(shares.len() - 1) {
            let (part, rest) = (groups.remove(first % groups.len()), groups.remove(second % groups.len()));
            groups.push([&part[..], &rest].concat());
            groups.last_mut().unwrap().sort_unstable();
            let knots = [0].into_iter().chain(knots).chain([12]).map(|knot| (f64::from(knot) / 12.0).powi(2));
            axes.push(Axis { part, rest, knots: knots.collect(), visited: None });
        }
        let grid = Fitted::new(shares.len(), axes).unwrap();
        let all = grid.populations(0..grid.points());
        prop_assert!(all.iter().all(|&share| share >= 0.0));
        prop_assert!(all.chunks(shares.len()).all(|point| (point.iter().sum::<f64>() - 1.0).abs() < 1e-14));
        for (state, share) in shares.iter().enumerate() {
            let column: Vec<f64> = all[state..].iter().step_by(shares.len()).copied().collect();
            prop_assert!(((&grid as &dyn Grid).value_at(&shares, 0, &column) - share).abs() < 1e-11);
        }
    }

    #[test]
    fn nearest_is_the_first_of_the_closest_points(
        weights in prop::collection::vec(0..4_u32, 2..6),
        spots in Just((0..9).collect::<Vec<u32>>()).prop_shuffle(),
        dimension in 0..3_usize,
        resolution in 1..5_u64,
    ) {
        let shares = population(&weights);
        let position = |&spot: &u32| match dimension {
            1 => vec![f64::from(spot)],
            _ => vec![f64::from(spot / 3), f64::from(spot % 3)],
        };
        let positions = (dimension > 0).then(|| spots[..shares.len()].iter().map(position).collect());
        let states = space(positions, shares.len());
        let grid = Lattice::new(&states, resolution, Projection::Nearest);
        let all = grid.populations(0..grid.points());
        let distances: Vec<f64> = all.chunks(shares.len()).map(|to| wasserstein(&states, &shares, to)).collect();
        let least = distances.iter().copied().fold(f64::INFINITY, f64::min);
        let mut stencils = Stencils::default();
        grid.locate(&shares, &mut stencils);
        let found = stencils.corners(0).next().map(|(point, _)| point as usize);
        prop_assert_eq!(found, distances.iter().position(|&distance| distance <= least + 1e-8));
    }
}
