//! Reverse-mode derivatives, against central differences.

use hedgefield::population::{Batch, Drawn, Step};
use hedgefield_model::Loaded;

use super::structure::{RACE, REGIONS, batch_of, stepped};
use super::{SIS, WALK, assert_close, load};

/// Numbers from 0.1 to 0.9 that have nothing in common.
fn uneven(count: usize, seed: usize) -> impl Iterator<Item = f64> {
    (0..count)
        .map(move |place| 0.1 + 0.8 * (((place + 1) * (place + 7 * seed + 3)) as f64 * 0.618_034).fract())
}

/// A case inside the simplex.
fn case(loaded: &Loaded, seed: usize) -> (Vec<f64>, Vec<f64>) {
    let model = &loaded.model;
    let (states, actions) = (model.states.count(), model.actions.count());
    let (mut situation, mut decision): (Vec<_>, Vec<_>) =
        (uneven(model.situation_len(), seed).collect(), uneven(model.decision_len(), seed + 1).collect());
    for law in decision[..states * actions].chunks_mut(actions).chain([&mut situation[..states]]) {
        let total: f64 = law.iter().sum();
        law.iter_mut().for_each(|share| *share /= total);
    }
    (situation, decision)
}

/// Compares each entry of the last case's gradient with the slope of `value`.
#[track_caller]
fn assert_slopes(batch: &Batch, gradient: &Batch, value: impl Fn(&(Vec<f64>, Vec<f64>)) -> f64, what: &str) {
    const NUDGE: f64 = 1e-5;
    let last = batch.len() - 1;
    let own: [Vec<f64>; 2] = [batch.situation_of(last).collect(), batch.decision_of(last).collect()];
    let found: [Vec<f64>; 2] = [gradient.situation_of(last).collect(), gradient.decision_of(last).collect()];
    assert!(found.concat().iter().any(|&slope| slope != 0.0));
    for side in 0..2 {
        for (entry, &found) in found[side].iter().enumerate() {
            let moved = |by: f64| {
                let mut own = own.clone();
                own[side][entry] += by;
                value(&own.into())
            };
            let wanted = (moved(NUDGE) - moved(-NUDGE)) / (2.0 * NUDGE);
            assert!(
                (found - wanted).abs() <= 2e-6 * wanted.abs().max(1.0),
                "{what}: {side} {entry}: {found} {wanted}"
            );
        }
    }
}

#[track_caller]
fn check_step(text: &str, edits: &[&str]) {
    let loaded = load(text, edits).unwrap();
    let (model, cases) = (&loaded.model, Vec::from_iter((0..19).map(|seed| case(&loaded, seed))));
    let (step, among) = (model.criterion.stages() - 1, model.shock.count());
    let (batch, shocks) =
        (batch_of(&loaded, step, &cases), Vec::from_iter((1..=19).map(|case| case % among)));
    let (moving, outcomes) =
        (model.states.count() + model.structure().stocks.len(), model.structure().outcomes.len());
    let (factors, mut weights) = (Vec::from_iter(uneven(moving + 1 + outcomes, 5)), Step::of(model, 1));
    weights.resize(batch.len());
    (0..moving).for_each(|entry| weights.next_mut(0, entry).fill(factors[entry]));
    weights.payoff_mut(0).fill(factors[moving]);
    (0..outcomes).for_each(|outcome| weights.outcome_mut(0, outcome).fill(factors[moving + 1 + outcome]));
    let mut gradient = Batch::of(model);
    gradient.resize(batch.len());
    model.dynamics.gradient(&batch, Drawn { shocks: &shocks, among }, &weights, &mut gradient).unwrap();
    let value = |case: &_| {
        let results =
            stepped(&loaded, &batch_of(&loaded, step, std::slice::from_ref(case)), shocks[18]).unwrap();
        results.iter().zip(&factors).map(|(result, factor)| result * factor).sum()
    };
    assert_slopes(&batch, &gradient, value, &edits.join(", "));
}

#[test]
fn every_operation_has_its_derivative() {
    let payoffs = [
        "S + free - I * distance / (S + 1) - -I",
        "S^I + 2^free + I^2.5 + S^3 + (1 - (1 - I)^S)",
        "min(S, free) + max(I, distance) + min(free, S) + max(distance, I) + clamp(S, 0.01, 0.99)",
        "abs(S - 2) + abs(I) + sign(S) * I + floor(7 * S) * I + round(7 * I) * S",
        "exp(S) + expm1(-3 * I) + log(free) + log1p(S) + sqrt(I) + (1 - exp(-free))",
        "sin(5 * S) * cos(7 * free)",
        "if(S < I, S^2, I^3) + if(S >= I, free, S) + (S == I) + (S != I) * I",
        "if(S > 2, log(-S) * sqrt(-I), I^2) + is(S) * log(S) + mean(is(free) * shock * I)^2",
    ];
    for payoff in payoffs {
        check_step(SIS, &[&format!("reward={payoff}"), "transition.0.flow=0.1 * shock * I * share(S, free)"]);
    }
}

#[test]
fn gradients_pass_through_groups_units_of_time_and_landings() {
    check_step(REGIONS, &[]);
    check_step(REGIONS, &["duration=1"]);
    check_step(REGIONS, &["duration=5"]);
    check_step(
        WALK,
        &["shock={ values = [0, 1], law = [0.5, 0.5] }", "next=clamp(state + action + noise - shock, 0, 2)"],
    );
    check_step(
        WALK,
        &["split=true", "next=clamp(state + 0.4 * (mean(state) - state) + 0.3 * action + noise, 0, 2)"],
    );
}

#[test]
fn a_matrix_product_with_gaps_has_its_value_and_its_derivative() {
    // Rows of 45 are cut into two sums, and neither size is a whole number of bundles.
    for (size, gaps) in [(9, 5), (45, 7)] {
        let entry = |a: usize, b: usize| {
            if (3 * a + b * b).is_multiple_of(gaps) { 0.0 } else { (1 + (a + 2 * b) % 9) as f64 / 10.0 }
        };
        let matrix = Vec::from_iter((0..size).map(|a| Vec::from_iter((0..size).map(|b| entry(a, b)))));
        let labels = Vec::from_iter((0..size).map(|place| format!("g{place}")));
        let text = format!(
            r#"
            states = ["S", "I"]
            horizon = 1
            cost = "I"
            groups.g = {labels:?}
            levers.open = {{ min = 0, max = 1 }}
            parameters.meets = {{ by = ["g", "g"], values = {matrix:?} }}
            transition = [{{ from = "S", to = "I", probability = "sum(b in g, meets[g, b] * I[b]) + open * S / 9" }}]
            "#
        );
        check_step(&text, &["duration=2", "transition.0.probability=open * sum(b in g, meets[g, b] * I[b])"]);
        let loaded = load(&text, &[]).unwrap();
        let (shares, decision) = case(&loaded, 1);
        let found =
            stepped(&loaded, &batch_of(&loaded, 0, &[(shares.clone(), decision.clone())]), 0).unwrap();
        let outside = decision[decision.len() - 1] * shares[..size].iter().sum::<f64>() / 9.0;
        let left = |a: usize| {
            shares[a] * (1.0 - outside - (0..size).map(|b| entry(a, b) * shares[size + b]).sum::<f64>())
        };
        assert_close(&found[..size], &Vec::from_iter((0..size).map(left)));
    }
}

#[test]
fn gradients_pass_through_the_integrator() {
    check_step(RACE, &["transition.0.rate=3 * B * (1 + cos(time))", "duration=4", "cost=A * B"]);
    check_step(&REGIONS.replace("probability", "rate"), &[]);
}

#[test]
fn limits_and_final_payoffs_have_gradients() {
    let loaded = load(REGIONS, &[]).unwrap();
    let structure = loaded.model.structure();
    let functions =
        [(structure.final_payoff.clone().unwrap(), 1), (structure.limits.clone().unwrap().gaps, 3)];
    for (function, count) in functions {
        let (batch, weights) = (batch_of(&loaded, 0, &[case(&loaded, 0)]), Vec::from_iter(uneven(count, 1)));
        let mut gradient = Batch::of(&loaded.model);
        gradient.resize(1);
        function.gradient(&batch, &weights, &mut gradient).unwrap();
        let value = |case: &_| {
            let mut values = vec![0.0; count];
            function.values(&batch_of(&loaded, 0, std::slice::from_ref(case)), &mut values).unwrap();
            values.iter().zip(&weights).map(|(value, weight)| value * weight).sum()
        };
        assert_slopes(&batch, &gradient, value, "a function");
    }
}
