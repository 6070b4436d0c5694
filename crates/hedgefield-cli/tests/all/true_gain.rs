//! How often a log's interval holds the true gain.

use hedgefield::Silent;
use hedgefield_model::{Edit, load_mdp};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;

use super::Desk;

/// From a state, an action and a uniform number, the next state and the reward.
type Step = fn(u8, u8, f64) -> (u8, f64);

/// Action 1 pays 1, but loses 1,000 once in 500 times. Action 0 pays nothing, and is best.
const RARE_LOSS: Step = |state, action, luck| match action {
    0 => (1 - state, 0.0),
    _ => (state, if luck < 0.002 { -1000.0 } else { 1.0 }),
};

/// State 0 pays 1 and is left once in 200 times; state 1 pays nothing and is left once in 100. The gain is 2/3.
const SLOW: Step = |state, _, luck| {
    (if luck < [0.005, 0.01][state as usize] { 1 - state } else { state }, f64::from(1 - state))
};

/// Action 1 leads to state 1 with the chance 0.7, and action 0 with 0.4. There a reward of 1 has the chance 1/2.
const QUICK: Step = |state, action, luck| {
    let paid = state == 1 && (1000.0 * luck).fract() < 0.5;
    (u8::from(luck < [0.4, 0.7][action as usize]), f64::from(paid))
};

fn log(step: Step, rows: usize, seed: u64) -> String {
    let (mut random, mut state) = (Xoshiro256PlusPlus::seed_from_u64(seed), 0);
    let mut text = String::from("state,action,next_state,reward\n");
    for _ in 0..rows {
        let action = random.random_range(0..2);
        let (next, reward) = step(state, action, random.random());
        text += &format!("{state},{action},{next},{reward}\n");
        state = next;
    }
    text
}

#[test]
fn a_logs_interval_holds_as_often_as_it_says() {
    let desk = Desk::new();
    for (step, rows, range, gain, widest) in [
        (RARE_LOSS, 1000, "[-1000,1]", 0.0, 100.0),
        (SLOW, 20_000, "[0,1]", 2.0 / 3.0, 0.8),
        (QUICK, 2000, "[0,1]", 0.35, 0.35),
    ] {
        let keys = ["average=true", "learn.schedule=log", &format!("learn.reward_range={range}")];
        let interval = |seed| {
            desk.write("log.csv", &log(step, rows, seed));
            let loaded = load_mdp(&desk.path("log.csv"), &keys.map(|key| Edit::Set(key.into()))).unwrap();
            loaded.model.true_gain_interval(&loaded.options, 0.95, &Silent).unwrap().ok()
        };
        let intervals = Vec::from_iter((0..100).filter_map(interval));
        let misses = intervals.iter().filter(|&&[low, high]| gain < low || high < gain).count();
        assert!(intervals.len() >= 90 && misses <= 5, "{misses} of {} miss {gain}", intervals.len());
        assert!(intervals.iter().all(|[low, high]| high - low <= widest), "{intervals:?}");
    }
}

#[test]
fn without_a_true_range_there_is_no_interval() {
    let desk = Desk::new();
    desk.write("log.csv", &log(RARE_LOSS, 1000, 0).replace("-1000", "1"));
    let learn = "learn log.csv --set average=true --set learn.schedule=log --set learn.updates=10000";
    let learned = desk.json(learn);
    for field in [&learned["true_gain_interval"], &learned["gain_intervals"][0], &learned["confidence"]] {
        assert_eq!(*field, Value::Null);
    }
    assert!(learned["no_interval"].as_str().unwrap().contains("learn.reward_range"));
    assert!(!desk.text(learn).contains("confidence"));
    for (range, complaint) in
        [("[0,0.5]", "rewards from 0 to 1"), ("[1,0]", "not a range"), ("[0,inf]", "not a range")]
    {
        assert!(desk.refusal(&format!("{learn} --set learn.reward_range={range}"), 2).contains(complaint));
    }
    desk.text("new forest");
    let refusal = desk.refusal("learn forest.csv --set average=true --set learn.reward_range=[0,4]", 2);
    assert!(refusal.contains("only for a log of transitions"));
}
