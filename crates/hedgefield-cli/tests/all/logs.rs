//! Learning along a path, from a log of populations, and from a log of transitions.

use serde_json::{Value, json};

use super::Desk;

/// Everybody changes state at each step. Going slowly costs 1 more than going fast, and `far` 2 more than `near`.
const SHUTTLE: &str = r#"
states = ["near", "far"]
actions = ["fast", "slow"]
discount = 0.5
cost = "1 + slow + 2 * far"
start = { near = 1 }
transition = [{ from = "near", to = "far", probability = 1 }, { from = "far", to = "near", probability = 1 }]
grid = { resolution = 2, action_resolution = 1 }
learn = { schedule = "log", log = "past.csv" }
"#;

/// At `near` it only went slowly, and it never saw a mixed population.
const PAST: &str = "step,near,far,near.slow,far.slow\n0,1,0,1,0\n1,0,1,0,1\n2,1,0,1,0\n3,0,1,0,0\n";

fn float(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn assert_near(value: &Value, expected: f64, within: f64) {
    assert!((float(value) - expected).abs() <= within, "{value} is not {expected}");
}

fn shuttle() -> Desk {
    let desk = Desk::new();
    desk.write("shuttle.toml", SHUTTLE);
    desk.write("past.csv", PAST);
    desk
}

#[test]
fn a_path_learns_the_exact_q_whatever_its_company() {
    let desk = Desk::new();
    desk.text("new access-control");
    for schedule in ["greedy", "trajectory"] {
        let set = format!("--set learn.schedule={schedule} --set learn.seeds=2");
        for model in [
            "sis.toml --unset learn.step_exponent --set ambiguity.radius=0.3",
            "sis.toml --unset learn.step_exponent --set horizon=3",
            "access-control.csv --set discount=0.5 --set learn.updates=1e7",
            "access-control.csv --set horizon=2 --set learn.updates=1e7",
        ] {
            let both = desk.json(&format!("learn {model} {set}"));
            assert!(float(&both["median_error"]) < 0.15, "{model} {schedule}: {}", both["errors"]);
            let alone =
                desk.json(&format!("learn {model} {set} --set learn.seeds=1 --set learn.seed=1 --threads 1"));
            assert_eq!(alone["errors"][0], both["errors"][1]);
        }
    }
    let set = "--set learn.schedule=greedy --set learn.seeds=1 --set learn.updates=50000";
    let study = desk.json(&format!("run sis.toml --out study {set} --set study.radii=[0,0.05]"));
    assert_eq!(study["radii"][1]["median_error"], desk.json(&format!("learn sis.toml {set}"))["errors"][0]);
    let gain = desk.json("learn access-control.csv --set average=true --set learn.schedule=greedy");
    assert_eq!(gain["exploration"], 0.2);
    assert_near(&gain["gains"][0], float(&gain["exact_gain"]), 0.05);
}

#[test]
fn an_unvisited_pair_never_wins_by_its_initial_q() {
    let desk = shuttle();
    // With `slow` forced at `near`, V = 2 + (3 + V / 2) / 2. The free optimum has 1 in place of the 2.
    for initial in [0, -100, 100] {
        let learned = desk.json(&format!("learn shuttle.toml --out p.npz --set learn.initial_q={initial}"));
        assert_near(&learned["value"], 10.0 / 3.0, 1e-5);
        assert_near(&learned["learned_values"][0], 14.0 / 3.0, 2e-3);
        assert_near(&learned["policy_value"], 14.0 / 3.0, 1e-5);
        assert_near(&learned["gap"], 2.0 / 3.0, 1e-5);
        let counts = ["pairs_visited", "pairs", "points_visited", "points", "covering_time"];
        assert_eq!(counts.map(|key| float(&learned["coverage"][key])), [3.0, 8.0, 2.0, 3.0, 4.0]);
        let decision = desk.json("act p.npz");
        assert_eq!(
            (&decision["policy"]["near"]["slow"], &decision["reached_by_log"]),
            (&json!(1.0), &json!(true))
        );
        assert_eq!(decision["runner_up"], Value::Null);
        assert_eq!(desk.json("act p.npz --at far=1")["policy"]["far"]["fast"], 1.0);
        assert_near(&desk.json("simulate p.npz")["value"], 14.0 / 3.0, 1e-4);
    }
    let mixed = desk.json("act p.npz --at near=0.6,far=0.4");
    assert_eq!((&mixed["reached_by_log"], &mixed["policy"]["near"]["slow"]), (&json!(false), &json!(1.0)));
    assert!(desk.text("act p.npz --at near=0.6,far=0.4").contains("NEVER REACHED"));
    assert_eq!(desk.json("simulate p.npz --at near=0.6,far=0.4")["unreached_share"], 1.0);
    assert!(desk.text("learn shuttle.toml").contains("visited pairs only"));
    assert_near(&desk.json("learn shuttle.toml --set horizon=3")["learned_values"][0], 4.0, 1e-3);
    let study = desk.json("run shuttle.toml --out study");
    assert_near(&study["radii"][0]["learned_profile"][0], 14.0 / 3.0, 1e-5);
    assert_eq!(study["coverage"]["pairs_visited"], 3);
}

#[test]
fn a_log_may_be_saved_in_many_ways() {
    let desk = shuttle();
    let clean = desk.json("learn shuttle.toml");
    for text in [
        "\u{feff}Our records\r\n\r\nDate;NEAR;Far;policy.near.slow;Far Slow (%)\r\n2024-03-01;0;900;;0%\r\n\
         2024-02-29;900;0;1,0;\r\n2024-02-28;0;900;;100%\r\n2024-02-27;900;0;1;\r\n",
        "date,near,far,near.slow,far.slow\n1 Mar 2024,0,1,0,0\n28/02/2024,0,1,0,1\n29/02/2024,1,0,1,0\n27/02/2024,1,0,1,0\n",
        "share.near,share.far,near.fast,far.fast\n1,0,0,1\n0,1,1,0\n1,0,0,1\n0,1,1,1\n1,0,,\n",
    ] {
        desk.write("past.csv", text);
        assert_eq!(desk.json("learn shuttle.toml"), clean, "{text}");
    }
    for (from, to, complaint) in [
        ("2,1,0,1", "2,0.7,0,1", "line 4: the states sum to 0.7"),
        ("2,1,0,1", "2,1,0,40", "line 4: `near.slow` is `40`"),
        ("near.slow", "near.slwo", "did you mean `near.slow`"),
        (",far,", ",away,", "line 1: there is no column `far`"),
    ] {
        desk.write("past.csv", &PAST.replace(from, to));
        let refusal = desk.refusal("learn shuttle.toml", 2);
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

#[test]
fn a_full_log_gives_the_exact_q_and_the_law_behind_it() {
    let desk = Desk::new();
    desk.text("solve sis.toml --out p.npz");
    desk.text("simulate p.npz --log full.csv --explore 1 --paths 3000 --steps 3 --law 0.2,0.3,0.5");
    let full = desk.read("full.csv");
    let bare: String = full.lines().map(|line| format!("{}\n", line.rsplit_once(',').unwrap().0)).collect();
    desk.write("bare.csv", &bare);
    let learn = "learn sis.toml --unset learn.step_exponent --set learn.seeds=1 --set learn.schedule=log";
    let plain = desk.json(&format!("{learn} --set learn.log=full.csv"));
    assert_eq!(plain["coverage"]["pairs_visited"], plain["coverage"]["pairs"]);
    assert!(float(&plain["gap"]) < 1e-5 && float(&plain["errors"][0]) < 0.02, "{plain}");
    for (file, hidden) in [("full.csv", false), ("bare.csv", true)] {
        let learned =
            desk.json(&format!("{learn} --set learn.log={file} --set learn.estimate_law=true --out q.npz"));
        let estimate = &learned["estimated_law"];
        [0.2, 0.3, 0.5]
            .iter()
            .enumerate()
            .for_each(|(at, &weight)| assert_near(&estimate["law"][at], weight, 0.025));
        assert_eq!(
            (float(&estimate["ambiguous"]) > 0.0, float(&estimate["largest_misfit"]) < 1e-9),
            (hidden, true)
        );
        let exact = desk.json(&format!("solve sis.toml --set shock.law={}", estimate["law"]));
        assert_near(&learned["value"], float(&exact["value"]), 1e-5);
        assert_near(&desk.json("simulate q.npz --paths 10")["law"][2], float(&estimate["law"][2]), 1e-12);
    }
}

#[test]
fn a_log_serves_every_row_of_a_persistent_law() {
    let desk = Desk::new();
    let law = "--set shock.law=[[0.8,0.2,0],[0.1,0.8,0.1],[0,0.2,0.8]] --unset study --unset learn";
    desk.text(&format!("solve sis.toml {law} --out p.npz"));
    desk.text("simulate p.npz --log full.csv --explore 1 --paths 3000 --steps 2");
    let learned =
        desk.json(&format!("learn sis.toml {law} --set learn.schedule=log --set learn.log=full.csv"));
    assert!(float(&learned["gap"]) < 1e-5 && float(&learned["errors"][0]) < 0.03, "{learned}");
}

/// A machine that earns 1 while it runs, and breaks with chance 1/4. A repair costs 1 and works at once, so the
/// best gain is 3/5.
fn machine_log(rows: usize, seed: u64) -> String {
    let (mut text, mut state, mut random) = ("state,action,next_state,reward\n".to_owned(), "up", seed);
    for _ in 0..rows {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (action, next, reward) = match (state, random >> 62) {
            ("up", luck) => ("run", if luck == 0 { "down" } else { "up" }, 1),
            (_, 0) => ("wait", "down", 0),
            _ => ("repair", "up", -1),
        };
        text += &format!("{state},{action},{next},{reward}\n");
        state = next;
    }
    text
}

const FROM_LOG: &str = "log.csv --set average=true --set learn.schedule=log --set learn.updates=200000 \
    --set learn.reward_range=[-1,1]";

#[test]
fn logged_transitions_teach_the_gain_with_an_interval() {
    let desk = Desk::new();
    for seed in 0..10 {
        desk.write("log.csv", &machine_log(20_000, seed));
        let method = ["ssp", "rvi"][seed as usize % 2];
        let learned = desk.json(&format!("learn {FROM_LOG} --set learn.method={method}"));
        assert_near(&learned["gains"][0], 0.6, 0.03);
        let [low, high] = [0, 1].map(|end| float(&learned["gain_intervals"][0][end]));
        assert!(low < 0.6 && 0.6 < high && high - low < 0.15, "{low} to {high}");
        assert!(learned["policy"].as_array().unwrap().contains(&json!("repair")));
        assert_eq!(learned["coverage"]["pairs_visited"], 3);
    }
    assert!(desk.text(&format!("run {FROM_LOG} --out study")).contains("True gain"));
}

#[test]
fn a_log_of_transitions_claims_no_more_than_it_shows() {
    let desk = Desk::new();
    for (log, reason) in
        [(machine_log(20, 1), "too few rows"), (machine_log(999, 1) + "up,run,gone,1", "no action")]
    {
        desk.write("log.csv", &log);
        let learned = desk.json(&format!("learn {FROM_LOG}"));
        assert_eq!(learned["gain_intervals"], json!([null]));
        assert!(learned["no_interval"].as_str().unwrap().contains(reason));
    }
    for (rows, complaint) in [
        ("c,go,a,0\nc,go,b,0\na,go,a,1\nb,go,b,1", "2 closed classes"),
        ("a,go,a,1\na,go,b,1\na,go,b,1", "line 3: the log never goes on from `b`"),
    ] {
        desk.write("log.csv", &format!("state,action,next,cost\n{rows}"));
        let refusal = desk.refusal(&format!("learn {FROM_LOG}"), 2);
        assert!(refusal.contains(complaint), "{refusal}");
    }
    desk.write("log.csv", &(machine_log(999, 1) + "Up,run,up,1"));
    assert!(
        desk.refusal(&format!("learn {FROM_LOG}"), 2).contains("line 1001: `Up` looks like a slip for `up`")
    );
    assert!(desk.refusal("learn log.csv --set average=true", 2).contains("learn.schedule=log"));
}
