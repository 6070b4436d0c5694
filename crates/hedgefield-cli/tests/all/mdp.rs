//! Ordinary MDPs: known answers, the forms of their files, and their saved policies.

use serde_json::{Value, json};

use crate::{Desk, number, rows};

const HEADER: &str = "idstatefrom,idaction,idstateto,probability,reward\n";

/// Waiting everywhere is best at discount 0.9, and these are its values.
const FOREST: [f64; 3] = [26.244, 29.484, 33.484];

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

fn assert_covers(answer: &Value, exact: &[f64], context: &str) {
    let (values, bound) = (numbers(&answer["values"]), answer["error_bound"].as_f64().unwrap());
    assert_eq!((values.len(), &answer["converged"]), (exact.len(), &json!(true)), "{context}");
    for (value, exact) in values.iter().zip(exact) {
        // The reference is itself rounded, as is its discount.
        assert!((value - exact).abs() <= bound + 2e-13 * exact.abs(), "{context}: {value} for {exact}");
        assert!(bound <= 1e-6_f64.max(1e-12 * exact.abs()), "{context}: bound {bound}");
    }
}

fn solve(desk: &Desk, text: &str, settings: &str) -> Value {
    desk.write("m.csv", text);
    desk.json(&format!("solve m.csv {settings}"))
}

#[test]
fn tiny_cases_are_solved_or_refused() {
    let desk = Desk::new();
    for case in serde_json::from_str::<Vec<Value>>(include_str!("../data/mdp-cases.json")).unwrap() {
        let line = |row: &Value| row.to_string().replace(['[', ']', '"'], "") + "\n";
        desk.write(
            "m.csv",
            &(HEADER.to_owned() + &case["rows"].as_array().unwrap().iter().map(line).collect::<String>()),
        );
        let criterion =
            case.get("discount").map_or("average=true".into(), |discount| format!("discount={discount}"));
        let command = format!("solve m.csv --set {criterion}");
        if case["values"] == "reject" {
            assert!(desk.refusal(&command, 2).contains("m.csv:"), "{}", case["name"]);
        } else {
            assert_covers(&desk.json(&command), &numbers(&case["values"]), &case["name"].to_string());
        }
    }
}

#[test]
fn templates_have_their_known_gains() {
    let desk = Desk::new();
    for (name, gain) in [("access-control", 2.7476419505725), ("forest", 3.24), ("queue", 0.013423045472)] {
        desk.text(&format!("new {name}"));
        let answer = desk.json(&format!("solve {name}.csv --set average=true"));
        assert!(numbers(&answer["values"]).iter().all(|value| (value - gain).abs() < 1e-9), "{name}");
    }
    assert_covers(&desk.json("solve forest.csv --set discount=0.9"), &FOREST, "forest");
    assert_eq!(desk.json("solve forest.csv --set horizon=1")["values"], json!([0.0, 1.0, 4.0]));
    desk.text("new random-dense --states 7 --actions 3");
    assert_eq!(desk.json("check random-dense.csv --set average=true")["transitions"], 147);
    assert!(desk.refusal("new forest --seed 1", 2).contains("takes no --seed"));
}

#[test]
fn a_large_mdp_agrees_with_value_iteration_on_any_threads() {
    let desk = Desk::new();
    desk.text("new random-sparse --states 12000 --actions 3 --successors 5 --out m.csv");
    let text = desk.read("m.csv");
    let table: Vec<Vec<f64>> =
        rows(&text).into_iter().map(|row| row.into_iter().map(number).collect()).collect();
    let mut exact = vec![0.0; 12000];
    for _ in 0..110 {
        let pair =
            |rows: &[Vec<f64>]| rows.iter().map(|row| row[3] * (row[4] + 0.7 * exact[row[2] as usize])).sum();
        exact = table.chunks(15).map(|state| state.chunks(5).map(pair).fold(0.0, f64::max)).collect();
    }
    let answer = desk.json("solve m.csv --set discount=0.7 --threads 1");
    assert_covers(&answer, &exact, "garnet");
    assert_eq!(answer, desk.json("solve m.csv --set discount=0.7 --threads 3"));
    let reversed: String =
        text.lines().skip(1).collect::<Vec<_>>().iter().rev().map(|line| format!("{line}\r\n")).collect();
    assert_eq!(answer, solve(&desk, &format!("{HEADER}{reversed}"), "--set discount=0.7"));
    desk.write("m.csv", &format!("{HEADER}{reversed}\r\n0,9,0,1,x\r\n"));
    assert!(desk.refusal("check m.csv --set discount=0.7", 2).contains("m.csv:180003"));
}

#[test]
fn names_quotes_and_own_rewards_hold_across_the_pieces_of_a_long_file() {
    const STATES: usize = 9000;
    // Only states in the middle have rewards that depend on the successor. One early note has a lone quote.
    let state = |at: usize| {
        let (swing, note) =
            (usize::from((4000..4010).contains(&at)), if at == 3 { "5\" disk" } else { "\"a\nb\"" });
        let note = if at < 6000 { note } else { "" };
        format!(
            "s{at},go,s{},0.5,{},{note}\ns{at},go,s{at},0.5,{},\n",
            (at + 1) % STATES,
            2 + swing,
            2 - swing
        )
    };
    let text = HEADER.replace('\n', ",note\n") + &String::from_iter((0..STATES).map(state));
    let desk = Desk::new();
    desk.write("m.csv", &text);
    let edits = [hedgefield_model::Edit::Set("discount=0.5".into())];
    let model = hedgefield_model::load_mdp(&desk.path("m.csv"), &edits).unwrap().model;
    for at in 0..STATES {
        let swing = f64::from((4000..4010).contains(&at));
        let mut rows = Vec::from_iter(
            model.mdp.actions(at).flat_map(|(_, rows)| rows.map(|row| (row.to as usize, row.payoff))),
        );
        rows.sort_by_key(|row| row.0 != at);
        assert_eq!(rows, [(at, 2.0 - swing), ((at + 1) % STATES, 2.0 + swing)]);
        assert_eq!(model.states.text(at), format!("s{at}"));
    }
    for (last, words) in [
        (&b"s0,stop,s0,0.5,1"[..], "sum to 0.5"),
        (b"s0,stop,z,1,1", "`z` has no"),
        (b"s0,stop,\xe9t\xe9,1,1", "`été` has no"),
        (b"s0,\0", "UTF-8"),
    ] {
        std::fs::write(desk.path("m.csv"), [text.as_bytes(), last].concat()).unwrap();
        let (complaint, line) = (desk.refusal("check m.csv --set discount=0.5", 2), text.lines().count() + 1);
        assert!(complaint.contains(&format!("m.csv:{line}")) && complaint.contains(words), "{complaint}");
    }
}

#[test]
fn a_prize_at_the_end_of_a_shuffled_corridor_takes_few_sweeps() {
    const LENGTH: usize = 5000;
    let label = |place: usize| place * 1237 % LENGTH;
    let moves = |place: usize| {
        let [here, back, on] = [place, place.saturating_sub(1), (place + 1).min(LENGTH - 1)].map(label);
        format!("{here},0,{back},1,0\n{here},1,{on},1,{}\n", u8::from(place == LENGTH - 1))
    };
    let (desk, text) = (Desk::new(), HEADER.to_owned() + &(0..LENGTH).map(moves).collect::<String>());
    let mut exact = vec![0.0; LENGTH];
    (0..LENGTH)
        .for_each(|place| exact[label(place)] = 0.999_f64.powf((LENGTH - 1 - place) as f64) / (1.0 - 0.999));
    for (setting, exact) in [("discount=0.999", exact), ("average=true", vec![1.0; LENGTH])] {
        let answer = solve(&desk, &text, &format!("--set {setting}"));
        assert_covers(&answer, &exact, setting);
        assert!(answer["sweeps"].as_u64().unwrap() < 20, "{setting}");
    }
}

#[test]
fn files_as_people_save_them_give_one_answer() {
    let desk = Desk::new();
    let clean = format!("{HEADER}0,0,0,0.5,1.5\n0,0,1,0.5,1.5\n0,1,1,1,-2\n1,0,0,1,0\n");
    let answer = solve(&desk, &clean, "--set discount=0.5");
    assert_covers(&answer, &[2.4, 1.2], "clean");
    for text in [
        clean.replace(',', "\t"),
        clean.replace(',', ", "),
        clean.replace(',', ";").replace('.', ","),
        clean.replace('\n', "\r"),
        clean.replace("0.5", "\"0,5\"").replace("1.5", "\"1,5\""),
        clean.replace("0.5", "50%"),
        clean.replace("0,0,1,0.5,1.5\n", "0,0,1,0.25,1\n0.0,0,1.0,0.25,2\n"),
        format!("\u{feff}My MDP, with a reward\r\n\r\n{}", clean.replace('\n', "\r\n,,,,\r\n")),
        "Note,Reward ($),Prob,Next state,Action,State\nx,0,1,10,1,20\n\"a\nb\",-2,1,20,2,10\n,1.5,.5,20,1,10\n,1.5,.5,10,1,10".into(),
    ] {
        assert_eq!(solve(&desk, &text, "--set discount=0.5")["values"], answer["values"], "{text}");
    }
}

#[test]
fn faults_are_refused_with_their_line() {
    let desk = Desk::new();
    for (body, line, words) in [
        ("0,0,0,1,1\n\n1,0,0,0.5,1\n1,0,1,0.4,1", 4, "sum to 0.9, not 1 (lines 4, 5)"),
        ("0,0,0,1.2,1\n0,0,0,-0.2,1", 3, "-0.2 is not a probability"),
        ("0,0,0,1,1\r\n0,1,0,1,NaN\r\n", 3, "the reward is NaN"),
        ("0,0,0,1,1\n0,1,7,1,1", 3, "`7` has no action"),
        ("0,0,0,1,-inf", 2, "no action that is allowed"),
        ("0,0,0,1,1,5", 2, "6 cells"),
        ("0,0,0,1", 2, "`reward` is empty"),
        ("0,0,0,1,\"1,500\"", 2, "decimals or thousands"),
        ("", 1, "no rows"),
    ] {
        desk.write("m.csv", &format!("{HEADER}{body}"));
        let complaint = desk.refusal("solve m.csv --set discount=0.9", 2);
        assert!(complaint.contains(&format!("m.csv:{line}")) && complaint.contains(words), "{complaint}");
    }
    desk.write("m.csv", &format!("{HEADER}0,0,0,1,1"));
    for (settings, words) in [
        ("", "--set discount=0.95"),
        ("--set discount=0.9 --set grid.resolution=1", "means nothing"),
        ("--set discount=0.9 --set average=true", "one criterion"),
        ("--set discount=0.9 --set start=4", "no state `4`"),
        ("--set discont=0.9", "did you mean `discount`"),
    ] {
        assert!(desk.refusal(&format!("solve m.csv {settings}"), 2).contains(words), "{settings}");
    }
}

#[test]
fn a_named_policy_is_saved_listed_and_followed() {
    let desk = Desk::new();
    let text = "state,action,next_state,probability,cost\nworn,run,worn,1,3\nworn,=hint,good,1,4\n\
                good,run,good,0.5,0\ngood,run,worn,0.5,2\n";
    for (setting, value) in [("discount=0.8", 80.0 / 7.0), ("horizon=3", 7.0), ("average=true", 2.0)] {
        let answer =
            solve(&desk, text, &format!("--set {setting} --set start=worn --out p.npz --table t.csv"));
        assert_eq!(
            (&answer["states"], &answer["policy"]),
            (&json!(["worn", "good"]), &json!(["=hint", "run"]))
        );
        assert!((answer["value"].as_f64().unwrap() - value).abs() < 1e-9, "{answer}");
        assert!(desk.read("t.csv").contains("worn,'=hint,"));
        let decision = desk.json("act p.npz --at good");
        assert_eq!((&decision["action"], &decision["value"]), (&json!("run"), &answer["values"][1]));
        let simulation = desk.json("simulate p.npz");
        let [mean, error] = ["value", "standard_error"].map(|key| simulation[key].as_f64().unwrap());
        assert!((mean - value).abs() < 4.0 * error && error < 0.1, "{simulation}");
        if setting == "horizon=3" {
            assert_eq!(desk.json("act p.npz --step 2")["action_values"], json!({ "run": 3.0, "=hint": 4.0 }));
        }
    }
    assert!(desk.refusal("act p.npz --at new", 2).contains("no state `new`"));
    assert!(desk.refusal("simulate p.npz --agents 5", 2).contains("takes only"));
}

#[test]
fn q_learning_approaches_the_exact_answer_from_samples() {
    let desk = Desk::new();
    desk.text("new forest");
    for setting in ["discount=0.9", "horizon=5", "discount=0.9 --set learn.schedule=synchronous"] {
        let command = format!("forest.csv --set {setting} --set learn.seeds=3");
        let errors = numbers(&desk.json(&format!("learn {command} --out p.npz"))["errors"]);
        assert!(
            errors.iter().all(|error| (1e-5..0.2).contains(error)) && errors[0] != errors[1],
            "{errors:?}"
        );
        assert_eq!(desk.json("act p.npz --at 2")["method"], "learned");
        desk.text(&format!("run {command} --out study"));
        assert_eq!(number(rows(&desk.read("study/convergence.csv")).last().unwrap()[3]), errors[2]);
    }
}
