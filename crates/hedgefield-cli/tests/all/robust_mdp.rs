//! Ordinary MDPs with sets around their rows, totals until rest, and chances of a goal.

use serde_json::{Value, json};

use crate::Desk;

/// A gamble that pays 1 and goes on with a chance of 0.8, or a sure 3.
const GAMBLE: &str = "state,action,next_state,probability,reward
play,bet,play,0.8,1
play,bet,home,0.2,1
play,quit,home,1,3
home,rest,home,1,0
";

/// The same, with the chance of going on between 0.7 and 0.9.
const INTERVALS: &str = "state,action,next_state,low,high,reward
play,bet,play,0.7,0.9,1
play,bet,home,0.1,0.3,1
play,quit,home,1,1,3
home,rest,home,1,1,0
";

/// The same, with a radius for each pair.
const RADII: &str = "state,action,next_state,probability,reward,radius
play,bet,play,0.8,1,0.1
play,bet,home,0.2,1,
play,quit,home,1,3,0
home,rest,home,1,0,0
";

const TOTAL: &str = "m.csv --set discount=1 --set start=play";

fn desk(table: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.csv", table);
    desk
}

#[track_caller]
fn assert_near(value: &Value, exact: f64, slack: f64) {
    assert!((value.as_f64().unwrap() - exact).abs() <= slack, "{value} for {exact}");
}

#[test]
fn every_way_to_give_a_set_has_the_closed_form() {
    let kl = 0.7 * (0.7_f64 / 0.8).ln() + 0.3 * (0.3_f64 / 0.2).ln();
    for (table, keys) in [
        (GAMBLE, "--set ambiguity.radius=0.1"),
        (GAMBLE, &format!("--set ambiguity.kind=kl --set ambiguity.radius={kl}")),
        (GAMBLE, "--set ambiguity.positions={play=0,home=2} --set ambiguity.radius=0.2"),
        (INTERVALS, ""),
        (RADII, ""),
    ] {
        let desk = desk(table);
        let answer = desk.json(&format!("solve {TOTAL} {keys} --out p.npz --worst-rows worst.csv"));
        assert_near(&answer["value"], 1.0 / 0.3, 1e-9);
        assert_near(&answer["worst_rows"][0]["home"], 0.3, 1e-9);
        assert_near(
            &desk.json("solve worst.csv --set discount=1 --set start=play")["value"],
            1.0 / 0.3,
            1e-9,
        );
        assert_near(&desk.json("act p.npz --at play")["worst_row"]["play"], 0.7, 1e-9);
        for (flag, exact) in [("", 5.0), ("--adversary", 1.0 / 0.3)] {
            let followed = desk.json(&format!("simulate p.npz {flag}"));
            assert_near(&followed["value"], exact, 4.0 * followed["standard_error"].as_f64().unwrap());
        }
        if !keys.contains("kl") {
            assert_near(&answer["optimistic_value"], 10.0, 1e-9);
        }
    }
}

#[test]
fn a_horizon_has_final_values_and_a_start_may_be_a_law() {
    let keys = "--set horizon=1 --set final_reward={play=10} --set start={play=0.25,home=0.75}";
    assert_near(&desk(INTERVALS).json(&format!("solve m.csv {keys}"))["value"], 0.25 * 8.0, 1e-12);
}

#[test]
fn faulty_sets_are_refused_at_their_line() {
    for (table, from, to, line, words) in [
        (INTERVALS, "0.1,0.3", "0.3,0.1", 3, "`low` is 0.3, which is above `high`"),
        (INTERVALS, "0.1,0.3", "0.4,0.5", 2, "hold no law, since `low` sums to 1.1"),
        (INTERVALS, "0.1,0.3", "0,0.05", 2, "hold no law, since `high` sums to 0.95"),
        (INTERVALS, "1,1,3", "1,2,3", 4, "2 is not a probability"),
        (INTERVALS, "high", "most", 1, "both `low` and `high`"),
        (RADII, "3,0", "3,-0.1", 4, "-0.1 is not a radius"),
        (RADII, "0.2,1,", "0.2,1,0.2", 2, "the radius is both"),
        (RADII, "radius", "idoutcome", 1, "as craam2 does"),
    ] {
        let message = desk(&table.replace(from, to)).refusal(&format!("solve {TOTAL}"), 2);
        assert!(message.contains(&format!("m.csv:{line}")) && message.contains(words), "{message}");
    }
    let message = desk(GAMBLE).refusal(&format!("solve {TOTAL} --set ambiguity.radius=-0.1"), 2);
    assert!(message.contains("ambiguity.radius"), "{message}");
}

#[test]
fn a_free_cycle_is_left_and_endless_states_are_named() {
    // Every action of `a` and `b` has the value 1, but only one policy ever collects it.
    let cycle = "state,action,next_state,probability,reward
a,wait,a,1,0\na,go,b,1,0\nb,wait,a,1,0\nb,go,goal,1,1\ngoal,wait,goal,1,0\npit,wait,pit,1,-1\n";
    let desk = desk(cycle);
    let answer = desk.json("solve m.csv --set discount=1 --set start=a");
    assert_eq!(answer["values"], json!([1.0, 1.0, 0.0, null]));
    assert_eq!(answer["policy"], json!(["go", "go", "wait", "wait"]));
    assert!(desk.refusal("solve m.csv --set discount=1", 2).contains("the state `pit`"));
    assert_eq!(desk.json("solve m.csv --set reach=goal")["values"], json!([1.0, 1.0, 1.0, 0.0]));
    assert_eq!(
        desk.json("solve m.csv --set reach=goal --set avoid=b")["values"],
        json!([0.0, 0.0, 1.0, 0.0])
    );
    assert_eq!(desk.json("learn m.csv --set discount=1 --set start=a")["learned_values"], json!([1.0]));
    desk.write("m.csv", &cycle.replace("b,wait,a,1,0", "b,wait,a,1,0.5"));
    let message = desk.refusal("solve m.csv --set discount=1 --set start=a", 2);
    assert!(message.contains("gains for ever in the states `a` and `b`"), "{message}");
}

#[test]
fn policies_are_compared_and_radii_studied() {
    let (desk, keys) = (desk(GAMBLE), format!("{TOTAL} --set ambiguity.radius=0.2"));
    desk.text(&format!("solve {TOTAL} --out bold.npz"));
    let [usual, saved] = ["", "bold.npz"].map(|plan| desk.json(&format!("compare {keys} {plan}")));
    for bold in [&usual["policies"][0], &saved["policies"][0]] {
        assert_near(&bold["value"], 5.0, 1e-9);
        assert_near(&bold["worst_case_value"], 2.5, 1e-9);
    }
    assert_near(&usual["policies"][1]["worst_case_value"], 3.0, 1e-9);
    let study = desk.json(&format!("run {keys} --set study.radii=[0,0.1,0.2] --out study"));
    for (place, exact) in [5.0, 1.0 / 0.3, 3.0].into_iter().enumerate() {
        assert_near(&study["radii"][place]["value"], exact, 1e-9);
    }
    assert!(desk.read("study/report.html").contains("3.333"));
}

#[test]
fn q_learning_finds_the_robust_total_and_gain() {
    let learned = desk(INTERVALS).json(&format!("learn {TOTAL} --set learn.updates=1000000"));
    assert_near(&learned["claimed_values"][0], 1.0 / 0.3, 0.03);
    // Going home costs a step, so a share 1 / (1 + 0.3) of the steps pays.
    let desk = desk(&INTERVALS.replace("home,rest,home", "home,rest,play").replace("1,1,3", "1,1,1"));
    let learned = desk.json("learn m.csv --set average=true --set learn.updates=1000000");
    assert_near(&learned["gains"][0], 1.0 / 1.3, 0.01);
}
