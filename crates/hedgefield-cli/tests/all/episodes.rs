//! Tables and logs whose episodes end, and starts that are random.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use super::Desk;

/// The walk ends at the park, though the table lists a way on from there.
const WALK: &str = "state,action,next_state,probability,reward,terminated
home,walk,shop,1,-1,False
home,wait,home,1,-0.5,False
shop,walk,park,1,-1,True
park,walk,shop,1,-1,False
";

const LOG: &str = "log.csv --set average=true --set learn.schedule=log";

fn assert_near(value: &Value, expected: f64, within: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= within, "{value} is not {expected}");
}

#[test]
fn nothing_is_earned_after_a_row_that_terminates() {
    let desk = Desk::new();
    let unlisted = WALK.replace("park,walk,shop,1,-1,False\n", "");
    for table in [
        WALK.to_owned(),
        WALK.replace("terminated", "Done").replace("True", "TRUE").replace("False", "FALSE"),
        WALK.replace("True", "1").replace("False", "0"),
        WALK.replace("True", "1.0").replace("False", "0.0"),
        unlisted.replace("park", ""),
        unlisted,
    ] {
        desk.write("walk.csv", &table);
        assert_near(&desk.json("solve walk.csv --set discount=0.9 --set start=home")["value"], -1.9, 1e-6);
        assert_near(&desk.json("solve walk.csv --set horizon=9 --set start=home")["value"], -2.0, 1e-9);
    }
    desk.write("walk.csv", &WALK.replace("True", "maybe"));
    assert!(desk.refusal("solve walk.csv --set discount=0.9", 2).contains("line 4: `terminated` is `maybe`"));
}

#[test]
fn the_added_state_is_no_part_of_the_mean() {
    let desk = Desk::new();
    desk.write("walk.csv", WALK);
    let solved = desk.json("solve walk.csv --set discount=0.9 --out p.npz");
    assert_eq!(solved["states"], json!(["home", "shop", "park", "terminated"]));
    assert_near(&solved["value"], -4.8 / 3.0, 1e-6);
    let simulated = desk.json("simulate p.npz --paths 10000");
    assert_near(&simulated["claimed_value"], -4.8 / 3.0, 1e-6);
    assert_near(&simulated["value"], -4.8 / 3.0, 0.02);
}

#[test]
fn in_the_long_run_a_tables_episodes_begin_again_at_the_start() {
    let desk = Desk::new();
    desk.write("walk.csv", &WALK.replace("park,1,-1,True", "park,1,5,True"));
    assert!(desk.refusal("solve walk.csv --set average=true", 2).contains("set `start`"));
    for (start, gain) in [("home", 2.0), ("shop", 5.0), ("{home=0.5,shop=0.5}", 4.5 / 1.5)] {
        assert_near(
            &desk.json(&format!("solve walk.csv --set average=true --set start={start}"))["value"],
            gain,
            1e-6,
        );
    }
    let swept = desk
        .json("run walk.csv --set average=true --set learn.updates=1000 --sweep start=home,shop --out study");
    assert_near(&swept["settings"][1]["radii"][0]["value"], 5.0, 1e-6);
}

#[test]
fn a_random_start_weights_every_value() {
    let desk = Desk::new();
    desk.write("walk.csv", WALK);
    let (model, value) =
        ("walk.csv --set discount=0.9 --set start={home=0.25,shop=0.75}", -0.25 * 1.9 - 0.75);
    for command in ["solve --out p.npz", "learn", "run --out study"] {
        assert_near(&desk.json(&format!("{command} {model}"))["value"], value, 1e-6);
    }
    let simulated = desk.json("simulate p.npz --paths 10000");
    assert_near(&simulated["claimed_value"], value, 1e-6);
    assert_near(&simulated["value"], value, 0.02);
    // The study's stored units are for the other start.
    let again = desk.json(&format!("run {model} --set start={{home=0.5,shop=0.5}} --out study"));
    assert_near(&again["value"], -1.45, 1e-6);
    for (start, complaint) in
        [("{home=0.5}", "sum to 0.5"), ("{home=2,shop=-1}", "-1 is not"), ("{hom=1}", "`home`")]
    {
        assert!(desk.refusal(&format!("solve {model} --set start={start}"), 2).contains(complaint));
    }
}

/// A corridor, entered at 0 or 1 with equal chances. A step forward works half the time, and the step from 2
/// to 3 earns 1 and terminates. That takes 5 steps on average, so the gain is 1/5. Time runs out after 8.
fn corridor(flags: &str, spell: fn(bool, bool) -> String, shuffled: bool) -> String {
    let (mut random, mut rows) = (Xoshiro256PlusPlus::seed_from_u64(1), Vec::new());
    for _ in 0..4000 {
        let mut state = random.random_range(0..2);
        for step in 1..=8 {
            let next = state + random.random_range(0..2);
            rows.push(format!("{state},go,{next},{},{}\n", u8::from(next == 3), spell(next == 3, step == 8)));
            state = next;
            if state == 3 {
                break;
            }
        }
    }
    if shuffled {
        rows.shuffle(&mut random);
    }
    format!("state,action,next_state,reward,{flags}\n{}", rows.concat())
}

#[test]
fn a_log_shows_where_episodes_begin_and_a_time_limit_is_no_end() {
    let desk = Desk::new();
    let mut values = Vec::new();
    for log in [
        corridor("terminated,truncated", |end, cut| format!("{end},{cut}"), false),
        corridor("done,TimeLimit.truncated", |end, cut| format!("{},{}", end || cut, cut && !end), false),
        corridor("terminated,done", |end, cut| format!("{end},{}", end || cut), false),
        corridor("done", |end, cut| format!("{}", end || cut), false),
        corridor("terminated", |end, _| format!("{end}"), false),
        corridor("done", |end, _| format!("{end}"), false),
    ] {
        desk.write("log.csv", &log);
        let learned =
            desk.json(&format!("learn {LOG} --set learn.updates=100000 --set learn.reward_range=[0,1]"));
        assert_near(&learned["exact_gain"], 0.2, 0.005);
        assert_near(&learned["gains"][0], 0.2, 0.01);
        let [low, high] = [0, 1].map(|end| learned["true_gain_interval"][end].as_f64().unwrap());
        assert!(low < 0.2 && 0.2 < high && high - low < 0.1, "{low} to {high}");
        values.push(learned["exact_gain"].clone());
    }
    assert!(values[..4].iter().all(|value| *value == values[0]), "{values:?}");
}

#[test]
fn a_shuffled_log_is_not_guessed_at() {
    let desk = Desk::new();
    desk.write("log.csv", &corridor("terminated", |end, _| format!("{end}"), true));
    assert!(desk.refusal(&format!("solve {LOG}"), 2).contains("do not follow on"));
    assert_near(&desk.json(&format!("solve {LOG} --set start={{0=0.5,1=0.5}}"))["value"], 0.2, 0.005);
    desk.write("log.csv", &corridor("done", |end, cut| format!("{}", end || cut), true));
    assert!(desk.refusal(&format!("solve {LOG} --set start=0"), 2).contains("may mark a time limit"));
}

#[test]
fn a_reset_that_was_logged_as_a_step_is_refused() {
    let desk = Desk::new();
    let header = "state,action,next_state,reward,terminated,truncated\n";
    // The reset is the row from `end` to `a`; in the second log, it is the next state of each marked row.
    let next_step = "a,go,b,0,0,0\nb,go,end,1,1,0\nend,go,a,0,0,0\n".repeat(9);
    let same_step = "a,go,b,2,0,0\nb,go,a,1,1,0\na,go,b,2,0,0\nb,wait,a,0,0,1\n".repeat(9);
    for (rows, complaint, mended, gain) in [
        (&next_step, "line 4: this row looks like a reset", next_step.replace("end,go,a,0,0,0\n", ""), 0.5),
        (&same_step, "line 5: this row's next state", same_step.replace("b,wait,a", "b,wait,b"), 1.5),
    ] {
        desk.write("log.csv", &format!("{header}{rows}"));
        assert!(desk.refusal(&format!("solve {LOG}"), 2).contains(complaint));
        desk.write("log.csv", &format!("{header}{mended}"));
        assert_near(&desk.json(&format!("solve {LOG}"))["value"], gain, 1e-6);
    }
}
