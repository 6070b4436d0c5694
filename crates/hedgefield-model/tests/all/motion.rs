//! Transitions, `next`, and restricted policies.

use hedgefield::population::Allowed;

use crate::{SIS, WALK, assert_close, assert_says, load, step};

const FREE: [f64; 4] = [1.0, 0.0, 1.0, 0.0];

#[test]
fn probabilities_follow_each_agents_action() {
    let text = r#"
        states = ["S", "E", "R"]
        actions = ["free", "distance", "vaccinate"]
        discount = 0.9
        cost = "0.02 * distance + 0.3 * vaccinate"
        start = { E = 0.25, S = 0.75 }
        transition = [
            { from = "S", to = "E", probability = "(is(free) + 0.2 * is(distance)) * (1 - exp(-E))" },
            { from = "S", to = "R", probability = "is(vaccinate)" },
            { from = "E", to = "E", probability = 0.3 },
            { from = "E", to = "R", probability = 0.7 },
        ]
        policy = { S = { distance = [0, 0.5], vaccinate = [0, 0.1] }, E = ["distance"], R = ["free"] }
    "#;
    let loaded = load(text, &[]).unwrap();
    assert_eq!(loaded.model.start, Some(vec![0.75, 0.25, 0.0]));
    assert_eq!(loaded.model.allowed[0], Allowed::Levels(vec![(1, vec![0.0, 0.5]), (2, vec![0.0, 0.1])]));
    let rows = step(&loaded, &[0.8, 0.2, 0.0], &[0.4, 0.5, 0.1, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0]).unwrap();
    let exposed = 0.4 * (1.0 - f64::exp(-0.2));
    assert_close(&rows[0], &[0.012 + 0.024, 0.72 - exposed, 0.06 + exposed, 0.22]);
}

#[test]
fn without_transitions_everybody_stays() {
    let rows = step(&load(SIS, &["transition", "parameters", "shock"]).unwrap(), &[0.4, 0.6], &FREE);
    assert_eq!(rows.unwrap(), [[-0.6, 0.4, 0.6]]);
}

#[test]
fn a_negative_flow_runs_backwards() {
    let loaded = load(SIS, &["transition.0.flow=0.5 * (S - I)"]).unwrap();
    assert_close(&step(&loaded, &[0.2, 0.8], &FREE).unwrap()[0], &[-0.8, 0.74, 0.26]);
}

#[test]
fn rounding_never_leaves_a_negative_share() {
    let loaded = load(SIS, &["transition.0.flow=S + recovery * I + 1e-13"]).unwrap();
    assert_eq!(step(&loaded, &[0.3, 0.7], &FREE).unwrap()[0][1], 0.0);
}

#[test]
fn a_probability_that_can_leave_its_range_is_checked() {
    for chance in [
        "1.1 * S",
        "I - S",
        "exp(S) - 1",
        "abs(I - 1.5 * S)",
        "S / (I + 0.5)",
        "if(S > I, 2, 0)",
        "sqrt(I - S)",
    ] {
        let loaded = load(SIS, &[&format!("transition.1.probability={chance}"), "parameters"]).unwrap();
        assert_says(step(&loaded, &[0.95, 0.05], &[1.0, 0.0, 1.0, 0.0]), &["the probability is"]);
    }
}

#[test]
fn only_agents_that_exist_can_fault() {
    let loaded = load(SIS, &["transition.1.probability=recovery * I / I"]).unwrap();
    assert_eq!(step(&loaded, &[1.0, 0.0], &FREE).unwrap()[0], [0.0, 1.0, 0.0]);
    let risky = "transition.1.probability=recovery + is(distance)";
    assert_says(load(SIS, &[risky]), &["1.3 for an agent in `I` that takes `distance`"]);
    for rule in ["policy.I=[free]", "policy.I.distance=[0]"] {
        assert_close(
            &step(&load(SIS, &[risky, rule]).unwrap(), &[0.0, 1.0], &FREE).unwrap()[0],
            &[-1.0, 0.3, 0.7],
        );
    }
}

#[test]
fn noise_spreads_the_agents() {
    let rows = step(&load(WALK, &[]).unwrap(), &[0.2, 0.4, 0.4], &[0.0, 1.0, 1.0, 0.0, 0.5, 0.5]).unwrap();
    assert_close(&rows[0], &[1.2, 0.05 + 0.1, 0.15 + 0.3 + 0.05, 0.35]);
}

#[test]
fn next_may_depend_on_the_population() {
    let policy = [1.0, 0.0].repeat(3);
    for next in [
        "next=clamp(state + sign(mean(state) - state), 0, 2)",
        "next=1 + 1e-10 * low + (high > 0.5) * (state > 0)",
    ] {
        let loaded = load(WALK, &[next]).unwrap();
        assert_close(&step(&loaded, &[0.25, 0.5, 0.25], &policy).unwrap()[0][1..], &[0.0, 1.0, 0.0]);
        assert_close(&step(&loaded, &[0.0, 0.0, 1.0], &policy).unwrap()[0][1..], &[0.0, 0.0, 1.0]);
    }
}

#[test]
fn vectors_work_whole_or_by_coordinate() {
    let text = r#"
        states = { a = [0, 0], b = [1, 0], c = [0, 1], d = [1, 1] }
        actions = { rest = [0, 0], east = [1, 0] }
        discount = 0.5
        reward = "state[0] + 10 * shock[1] * mean(state)[1]"
        shock = { values = [[0, 0], [-1, 1]], law = [0.5, 0.5] }
    "#;
    let (x, y) = ("clamp(state[0] + action[0] + shock[0], 0, 1)", "min(state[1] + shock[1], 1)");
    for next in
        [format!("[{x}, {y}]"), format!("['{x}', '{y}']"), "clamp(state + action + shock, 0, 1)".into()]
    {
        let loaded = load(text, &[&format!("next={next}")]).unwrap();
        let rows = step(&loaded, &[0.4, 0.3, 0.2, 0.1], &[0.5, 0.5].repeat(4)).unwrap();
        assert_close(&rows[0], &[0.4, 0.2, 0.5, 0.1, 0.2]);
        assert_close(&rows[1], &[3.4, 0.0, 0.0, 0.8, 0.2]);
    }
    assert_says(load(text, &["next=state[0]"]), &["a number, where a vector of 2 is needed"]);
    assert_says(load(text, &["next=[state[2], 0]"]), &["no coordinate 2"]);
    assert_says(load(text, &["reward=shock"]), &["a vector of 2, where a number", "shock[0]"]);
    assert_says(load(text, &["next=state + action"]), &["[2, 0] lands on no state for an agent in `b`"]);
}

#[test]
fn fifty_states_five_actions_and_fifty_shocks() {
    let states: Vec<_> = (0..50).map(|state| format!("s{state} = {state}")).collect();
    let edits = [
        format!("states={{ {} }}", states.join(", ")),
        "actions={ a = -2, b = -1, c = 0, d = 1, e = 2 }".into(),
        format!("shock={{ values = {:?}, law = {:?} }}", Vec::from_iter(-25..25), [0.02; 50]),
        "next=clamp(state + action + noise + if(mean(state) > 20, shock, 0), 0, 49)".into(),
    ];
    let loaded = load(WALK, &edits.each_ref().map(String::as_str)).unwrap();
    let rows = step(&loaded, &[0.02; 50], &[0.2; 250]).unwrap();
    for (row, shock) in rows.iter().zip(-25..25) {
        let mut expected = [0.0; 50];
        for moved in (0..50).flat_map(|state| state - 2..=state + 2) {
            for (noise, chance) in [(-1, 0.25), (0, 0.75)] {
                expected[i32::clamp(moved + noise + shock, 0, 49) as usize] += 0.004 * chance;
            }
        }
        assert_close(&row[1..], &expected);
    }
}
