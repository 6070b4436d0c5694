//! The worst case against known answers, a linear programme, and its own dual.

use microlp::{ComparisonOp, OptimizationDirection, Problem};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

pub(crate) type Random = Xoshiro256PlusPlus;

/// A shock and a radius, often with ties, repeated values and zero weights.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub values: Vec<Vec<f64>>,
    pub law: Vec<f64>,
    pub options: AmbiguityOptions,
}

/// A number in [0, 2), from a coarse lattice if `round`.
pub(crate) fn number(random: &mut Random, round: bool) -> f64 {
    if round { f64::from(random.random_range(0..8)) / 4.0 } else { random.random_range(0.0..2.0) }
}

impl Case {
    pub fn random(random: &mut Random, size: usize) -> Self {
        let (round, parts) = (random.random(), [1, 1, 2][random.random_range(0..3)]);
        let values = (0..size).map(|_| (0..parts).map(|_| number(random, round)).collect()).collect();
        let mut law: Vec<f64> = (0..size).map(|_| (number(random, round) - 0.25).max(0.0)).collect();
        law[random.random_range(0..size)] += 0.5;
        let sum: f64 = law.iter().sum();
        let order = [1.0, 1.0, 1.5, 2.0][random.random_range(0..4)];
        let options = AmbiguityOptions { radius: number(random, round) / 2.0, order, ..Default::default() };
        Self { values, law: law.iter().map(|mass| mass / sum).collect(), options }
    }

    pub fn on_line(values: &[f64], law: &[f64], radius: f64, order: f64) -> Self {
        let options = AmbiguityOptions { radius, order, ..Default::default() };
        Self { values: values.iter().map(|value| vec![*value]).collect(), law: law.to_vec(), options }
    }

    pub fn of_kind(self, kind: AmbiguityKind) -> Self {
        Self { options: AmbiguityOptions { kind, radius: self.options.radius, ..Default::default() }, ..self }
    }

    pub fn ball(&self) -> Ball {
        Ball::new(&self.values, &self.law, &self.options, 0.5).unwrap()
    }

    fn worst(&self, outcomes: &[f64]) -> (Worst, Vec<f64>) {
        let mut law = vec![f64::NAN; outcomes.len()];
        (self.ball().worst(outcomes, &mut law, &mut Scratch::default()), law)
    }

    fn cost(&self, from: usize, to: usize) -> f64 {
        if self.options.kind == AmbiguityKind::TotalVariation {
            return f64::from(from != to);
        }
        let squares = self.values[from].iter().zip(&self.values[to]).map(|(a, b)| (a - b).powi(2));
        squares.sum::<f64>().sqrt().powf(self.options.order)
    }

    fn budget(&self) -> f64 {
        self.options.radius.powf(self.options.order)
    }

    /// The dual's integrand at one shock value, straight from its definition.
    pub fn target(&self, shock: usize, multiplier: f64, outcomes: &[f64]) -> f64 {
        if multiplier.is_infinite() {
            return outcomes[shock];
        }
        let offers = (0..outcomes.len()).map(|to| outcomes[to] + multiplier * self.cost(shock, to));
        offers.fold(f64::INFINITY, f64::min) - multiplier * self.budget()
    }

    fn dual(&self, multiplier: f64, outcomes: &[f64]) -> f64 {
        (0..outcomes.len()).map(|shock| self.law[shock] * self.target(shock, multiplier, outcomes)).sum()
    }

    /// The least mean of `outcomes` over couplings within budget; with `end`, only those that end there.
    fn programme(&self, outcomes: &[f64], end: Option<&[f64]>) -> f64 {
        let size = outcomes.len();
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let flows: Vec<_> =
            (0..size * size).map(|at| problem.add_var(outcomes[at % size], (0.0, 1.0))).collect();
        for index in 0..size {
            let out: Vec<_> = (0..size).map(|to| (flows[index * size + to], 1.0)).collect();
            problem.add_constraint(out, ComparisonOp::Eq, self.law[index]);
            if let Some(end) = end {
                let into: Vec<_> = (0..size).map(|from| (flows[from * size + index], 1.0)).collect();
                problem.add_constraint(into, ComparisonOp::Le, end[index] + 1e-12);
            }
        }
        let costs: Vec<_> = (0..size * size).map(|at| (flows[at], self.cost(at / size, at % size))).collect();
        problem.add_constraint(costs, ComparisonOp::Le, self.budget() + 1e-12);
        problem.solve().expect("the law lies in the ball").into_solution().unwrap().objective()
    }
}

#[track_caller]
pub(crate) fn assert_close(got: f64, expected: f64, tolerance: f64, context: &dyn std::fmt::Debug) {
    assert!((got - expected).abs() <= tolerance, "{got} is not {expected}: {context:?}");
}

#[test]
fn small_cases_have_their_known_answers() {
    let (worst, law) = Case::on_line(&[1.0, -1.0, 0.0], &[0.2, 0.1, 0.7], 0.2, 1.0).worst(&[3.0, -5.0, 0.0]);
    assert_close(worst.mean, -0.9, 1e-14, &law);
    assert_close(worst.multiplier, 5.0, 1e-13, &law);
    law.iter().zip([0.2, 0.3, 0.5]).for_each(|(got, expected)| assert_close(*got, expected, 1e-14, &law));

    for (case, outcomes, mean) in [
        (Case::on_line(&[0.0, 1.0, 1e9], &[1.0, 0.0, 0.0], 0.25, 1.0), &[0.0, -1.0, -1.0][..], -0.25),
        (Case::on_line(&[0.0, 1.0, 1e9], &[1.0, 0.0, 0.0], 0.25, 1.0), &[0.0, -1.0, -1e10], -2.5),
        (Case::on_line(&[0.0, 1.0], &[1.0, 0.0], 0.5, 1.0), &[0.0, -1.0], -0.5),
        (Case::on_line(&[0.0, 1.0], &[1.0, 0.0], 0.5, 2.0), &[0.0, -1.0], -0.25),
        (Case::on_line(&[2.0, 2.0, 3.0], &[0.5, 0.0, 0.5], 0.0, 1.0), &[0.0, -1.0, 4.0], 1.5),
        (Case::on_line(&[0.0, 10.0, 30.0], &[1.0, 0.0, 0.0], 20.0, 5000.0), &[0.0, -1.0, -9.0], -1.0),
    ] {
        assert_close(case.worst(outcomes).0.mean, mean, 1e-14, &case);
    }
}

#[test]
fn mean_law_and_multiplier_match_a_linear_programme() {
    let random = &mut Random::seed_from_u64(1);
    for trial in 0..4500 {
        let size = [1, 2, 3, 3, 3, 4, 5, 11][trial % 8];
        let (mut case, round) = (Case::random(random, size), random.random());
        if trial % 3 == 0 {
            case = case.of_kind(AmbiguityKind::TotalVariation);
            case.options.radius *= 1.2;
        }
        let outcomes: Vec<f64> = (0..size).map(|_| number(random, round) - 1.0).collect();
        let (worst, law) = case.worst(&outcomes);
        let context = (&case, &outcomes, &law);
        assert!(law.iter().all(|mass| *mass >= 0.0), "{context:?}");
        assert_close(law.iter().sum(), 1.0, 1e-14, &context);
        assert_close(worst.mean, case.programme(&outcomes, None), 1e-7, &context);
        assert_close(worst.mean, case.programme(&outcomes, Some(&law)), 1e-7, &context);
        assert_close(worst.mean, case.dual(worst.multiplier, &outcomes), 1e-11, &context);
    }
}

#[test]
fn units_of_outcome_and_shock_do_not_matter() {
    let random = &mut Random::seed_from_u64(2);
    for trial in 0..600 {
        let size = [2, 3, 3, 6, 50][trial % 5];
        let mut case = Case::random(random, size);
        case.options.order *= [1.0, 40.0][trial % 2];
        let outcomes: Vec<f64> = (0..size).map(|_| number(random, false)).collect();
        let mean = case.worst(&outcomes).0.mean;
        for (length, height) in [(1e-200, 1e150), (1e200, 1e-150), (1e9, 1e9)] {
            let mut scaled = case.clone();
            scaled.values.iter_mut().flatten().for_each(|part| *part *= length);
            scaled.options.radius *= length;
            let outcomes: Vec<f64> = outcomes.iter().map(|outcome| outcome * height).collect();
            assert_close(scaled.worst(&outcomes).0.mean / height, mean, 1e-11, &scaled);
        }
    }
}

#[test]
fn listed_multipliers_are_discounted_and_give_their_best_dual() {
    let mut case = Case::on_line(&[0.0, 1.0], &[1.0, 0.0], 0.25, 1.0);
    case.options.multipliers = Some(vec![0.0, 3.0, 8.0]);
    let (worst, law) = case.worst(&[0.0, -1.0]);
    assert_eq!((worst, law), (Worst { mean: -0.375, multiplier: 1.5 }, vec![0.75, 0.25]));
    assert!(!case.ball().is_exact());
}

#[test]
fn a_ball_is_fixed_only_if_nothing_can_move() {
    assert!(Case::on_line(&[0.0, 1.0], &[0.5, 0.5], 0.0, 1.0).ball().is_fixed());
    assert!(Case::on_line(&[4.0], &[1.0], 3.0, 1.0).ball().is_fixed());
    assert!(!Case::on_line(&[1.0, 1.0], &[0.5, 0.5], 0.0, 1.0).ball().is_fixed());
}

#[test]
fn bad_shocks_are_refused_by_key() {
    let refusal = |values: &[Vec<f64>], law: &[f64]| {
        Ball::new(values, law, &AmbiguityOptions::default(), 0.9).unwrap_err().to_string()
    };
    assert!(refusal(&[], &[]).starts_with("shock.values:"));
    assert!(refusal(&[vec![0.0], vec![f64::NAN]], &[0.5, 0.5]).starts_with("shock.values.1:"));
    assert!(refusal(&[vec![0.0], vec![1.0, 2.0]], &[0.5, 0.5]).starts_with("shock.values.1:"));
    assert!(refusal(&[vec![0.0], vec![1.0]], &[0.5, 0.6]).starts_with("shock.law:"));
}

fn entropy_case(law: &[f64], radius: f64) -> Case {
    Case::on_line(&vec![0.0; law.len()], law, radius, 1.0).of_kind(AmbiguityKind::Kl)
}

#[test]
fn kl_matches_a_convex_solver() {
    let lines = include_str!("../../tests/data/kl-cases.txt").lines();
    assert_eq!(lines.clone().count(), 60);
    for line in lines {
        let numbers: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
        let (law, outcomes): (Vec<_>, Vec<_>) = numbers[2..].chunks(2).map(|two| (two[0], two[1])).unzip();
        assert_close(entropy_case(&law, numbers[0]).worst(&outcomes).0.mean, numbers[1], 1e-7, &line);
    }
}

#[test]
fn kl_has_no_duality_gap_at_any_scale() {
    let random = &mut Random::seed_from_u64(5);
    for trial in 0..20_000 {
        let (size, round) = ([2, 3, 4, 11, 60][trial % 5], random.random());
        let mut reference = Case::random(random, size).law;
        reference[0] *= [1.0, 1e-6, 1e-40, 1e-290][trial % 4];
        let sum: f64 = reference.iter().sum();
        reference.iter_mut().for_each(|mass| *mass /= sum);
        let mut outcomes: Vec<f64> = (0..size).map(|_| number(random, round)).collect();
        outcomes[1] *= [1.0, 1e-9, 1e-200][trial % 3];
        let support = || reference.iter().zip(&outcomes).filter(|(mass, _)| **mass > 0.0);
        let lowest = support().fold(f64::INFINITY, |low, (_, outcome)| low.min(*outcome));
        let full =
            -support().filter(|(_, outcome)| **outcome == lowest).map(|(mass, _)| mass).sum::<f64>().ln();
        let share = [1e-7, 0.01, number(random, false), 0.9, 1.0 - 1e-9, 1.0, 1e9][trial % 7];
        let case = entropy_case(&reference, (share * full).max(1e-7));
        let ((worst, law), radius) = (case.worst(&outcomes), case.options.radius);
        let context = (&case, &outcomes, worst, &law);
        let terms = law.iter().zip(&reference).filter(|(chance, _)| **chance != 0.0);
        let divergence: f64 = terms.map(|(chance, mass)| chance * (chance / mass).ln()).sum();
        assert!(divergence <= radius + 1e-11 * (1.0 + radius), "{divergence} {context:?}");
        assert_close(law.iter().sum(), 1.0, 1e-14, &context);
        assert_close(worst.mean, dot(&law, &outcomes), 1e-12, &context);
        let price = worst.multiplier.clamp(1e-300, 1e300);
        let total: f64 = support().map(|(mass, outcome)| mass * ((lowest - outcome) / price).exp()).sum();
        if !case.ball().is_fixed() {
            assert_close(worst.mean, lowest - price * (total.ln() + radius), 1e-11, &context);
        }
        for height in [1e-100, 1.7e308] {
            let scaled: Vec<f64> = outcomes.iter().map(|outcome| (outcome - 1.0) * height).collect();
            assert_close(case.worst(&scaled).0.mean / height + 1.0, worst.mean, 1e-12, &context);
        }
    }
}

#[test]
fn a_tiny_kl_radius_costs_its_root_in_standard_deviations() {
    for radius in [1e-14, 1e-20, 1e-40, 5e-324_f64] {
        let mean = entropy_case(&[0.5, 0.0, 0.5], radius).worst(&[-1.0, -1e300, 1.0]).0.mean;
        assert_close(mean, -(2.0 * radius).sqrt(), 1e-15, &radius);
    }
}
