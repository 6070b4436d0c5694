//! `learn` and `run` under the average criterion.

use serde_json::Value;

use crate::{Desk, number, rows};

const RISK: &str =
    "systemic-risk.toml --unset discount --set average=true --set learn.updates=1e6 --set learn.seeds=2";

fn assert_learned(answer: &Value, gain: f64, within: f64) {
    assert!((answer["exact_gain"].as_f64().unwrap() - gain).abs() < 1e-6, "{answer}");
    for (run, learned) in answer["gains"].as_array().unwrap().iter().enumerate() {
        assert!((learned.as_f64().unwrap() - gain).abs() < within, "{answer}");
        for interval in [&answer["gain_intervals"][run], &answer["sampled_intervals"][run]] {
            let [low, high] = [0, 1].map(|end| interval[end].as_f64().unwrap());
            assert!(low - 1e-9 <= gain && gain <= high + 1e-9, "{answer}");
        }
    }
}

#[test]
fn robust_gains_of_a_population_are_learned() {
    let desk = Desk::new();
    for (radius, gain) in [(0.0, -0.58656), (0.1, -0.852494382), (0.3, -1.2), (0.6, -1.552)] {
        for (method, schedule) in [("ssp", "trajectory"), ("ssp", "synchronous"), ("rvi", "shuffled")] {
            let sets = format!(
                "ambiguity.radius={radius} --set learn.method={method} --set learn.schedule={schedule}"
            );
            assert_learned(&desk.json(&format!("learn {RISK} --set {sets}")), gain, 0.1);
        }
    }
}

#[test]
fn a_learned_policy_can_be_saved_and_asked() {
    let desk = Desk::new();
    let learned = desk.json(&format!("learn {RISK} --out learned.npz"));
    assert!(desk.json("act learned.npz --at normal=1")["policy"]["normal"].is_object(), "{learned}");
}

#[test]
fn an_mdp_takes_its_reference_by_name_and_reports_costs() {
    let desk = Desk::new();
    let table = "idstatefrom,idaction,idstateto,probability,cost\n\
                 good,run,good,0.75,0\ngood,run,worn,0.25,0\nworn,run,worn,1,2\nworn,hint,good,1,5\n";
    desk.write("machine.csv", table);
    let line = "learn machine.csv --set average=true --set learn.updates=3e5";
    let answer = desk.json(&format!("{line} --set learn.reference_state=worn --out learned.npz"));
    assert_learned(&answer, 1.0, 0.03);
    assert_eq!([&answer["reference_state"], &answer["policy"][1]], ["worn", "hint"]);
    assert!((1.0..1.1).contains(&answer["policy_gains"][0].as_f64().unwrap()));
    assert!(desk.text(line).contains("Policy costs at most"));
    assert!(desk.refusal(&format!("{line} --set learn.reference_state=new"), 2).contains("no state `new`"));
}

#[test]
fn several_gains_give_no_number() {
    let desk = Desk::new();
    desk.write("split.csv", "idstatefrom,idaction,idstateto,probability,reward\n0,0,0,1,1\n1,0,1,1,2\n");
    for command in ["learn split.csv --json", "run split.csv --out study"] {
        assert!(desk.refusal(&format!("{command} --set average=true"), 2).contains("multichain"));
    }
}

#[test]
fn a_study_compares_the_methods_under_their_bounds() {
    let desk = Desk::new();
    desk.text("new forest");
    let forest = "forest.csv --set average=true --set learn.updates=1e5 --set learn.seeds=2";
    for (model, radii) in [(forest.to_owned(), 1), (format!("{RISK} --set study.radii=[0,0.3]"), 2)] {
        assert!(desk.text(&format!("run {model} --out study")).contains("RVI"));
        let table = desk.read("study/convergence.csv");
        assert!(table.starts_with("radius,seed,updates,error,method,gain,low,high,bound\n"));
        assert!(rows(&table).iter().all(|row| number(row[3]) <= number(row[8]) + 1e-9));
        for method in ["ssp", "rvi"] {
            assert_eq!(rows(&table).iter().filter(|row| row[4] == method).count(), radii * 2 * 33);
        }
        assert!(desk.read("study/convergence.svg").contains("certified bound"));
        assert!(desk.read("study/profile.csv").contains("\nexact,0,0,,"));
    }
}

#[test]
fn bound_names_the_states_that_avoid_the_reference() {
    let desk = Desk::new();
    desk.write("loop.csv", "idstatefrom,idaction,idstateto,probability,cost\nhome,go,away,1,1\naway,stay,away,1,2\naway,back,home,1,0\n");
    let bound =
        |state| desk.json(&format!("bound loop.csv --set average=true --set learn.reference_state={state}"));
    assert_eq!(bound("home")["witness"], serde_json::json!([["away", "stay"]]));
    // From anywhere, `away` is at most two steps off.
    assert!((bound("away")["contraction"]["factor"].as_f64().unwrap() - 0.5).abs() < 1e-9);
    let robust = desk.json("bound systemic-risk.toml --unset discount --unset learn --set average=true");
    assert!(robust["concentration"].is_null() && robust["witness"].is_array());
}
