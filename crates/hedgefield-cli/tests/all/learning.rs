//! Learning on each kind of grid and criterion, against the closed form of `repair.toml`.

use hedgefield_cli::Saved;

use super::policies::{desk, near};
use super::{number, rows};

/// The worst-case cost from the start over four undiscounted steps, by induction on one agent.
fn four_steps(breaking: f64) -> f64 {
    let (sound, broken) = (0..4).fold((0.0, 0.0), |(sound, broken): (f64, f64), _| {
        (sound + breaking * (broken - sound), (1.0 + broken).min(1.2 + sound))
    });
    0.75 * sound + 0.25 * broken
}

const FOUR_STEPS: &str = "repair.toml --set horizon=4 --set discount=1";

#[test]
fn a_horizon_is_learned_on_every_grid_whatever_the_initial_q() {
    let desk = desk();
    for grid in ["resolution=4", "max_points=9"] {
        for initial in [-30, 30] {
            let answer =
                desk.json(&format!("learn {FOUR_STEPS} --set grid.{grid} --set learn.initial_q={initial}"));
            near(&answer["learned_values"][0], four_steps(0.25), 1e-9);
            near(&answer["errors"][0], 0.0, 0.03);
            near(&answer["claimed_values"][0], four_steps(0.25), 0.01);
            // Where nothing is broken, the six policies are one.
            assert_eq!(answer["pairs"], 4 * (6 * answer["grid_points"].as_u64().unwrap() - 5));
        }
    }
    let nearest = desk.json("learn sis.toml --set horizon=3 --set learn.seeds=1 --set learn.initial_q=50");
    near(&nearest["errors"][0], 0.0, 0.05);
}

#[test]
fn a_study_evaluates_the_choices_learned_for_each_step() {
    let desk = desk();
    for grid in ["resolution=4", "max_points=9"] {
        desk.text(&format!(
            "run {FOUR_STEPS} --set grid.{grid} --set learn.seeds=1 --set study.drifts=[0] --out study"
        ));
        let profile = desk.read("study/profile.csv");
        let learned: Vec<_> = rows(&profile).into_iter().filter(|row| row[0] == "learned").collect();
        assert_eq!(learned.len(), 2);
        assert!(learned.iter().all(|row| (number(row[4]) - four_steps(0.2)).abs() < 1e-9), "{profile}");
    }
}

#[test]
fn a_saved_run_holds_its_policys_own_values() {
    let desk = desk();
    let short = "learn repair.toml --set grid.resolution=4 --set learn.updates=300 --set learn.seeds=2";
    let answer = desk.json(&format!("{short} --out short.npz"));
    let policy = Saved::open(&desk.path("short.npz")).unwrap().policy;
    assert_eq!(policy.population(3), [0.75, 0.25]);
    assert_eq!(answer["learned_values"][0], policy.value(3));
    let decision = desk.json("act short.npz");
    assert_eq!(decision["method"], "learned");
    assert!((answer["claimed_values"][0].as_f64().unwrap() - policy.value(3)).abs() > 1e-3);
    near(&decision["value"], answer["value"].as_f64().unwrap(), decision["error_bound"].as_f64().unwrap());
    assert!(desk.text("act short.npz").contains("learned (seed 0, 300 updates)"));

    // With several laws in each state, a learner numbers its choices otherwise where a state is empty.
    let both = "repair.toml --set grid.resolution=2 --set policy.sound=['wait','fix'] --set grid.action_resolution=1";
    let [learned, exact] = ["learn", "solve"].map(|command| {
        desk.text(&format!("{command} {both} --out p.npz"));
        Saved::open(&desk.path("p.npz")).unwrap().policy.grid().unwrap().record().choices.into_owned()
    });
    assert_eq!((learned, exact), (vec![2, 2, 0], vec![2, 2, 0]));
}

#[test]
fn the_default_updates_grow_and_too_few_are_called_so() {
    let desk = desk();
    let large = "repair.toml --set grid.resolution=1999";
    let answer = desk.json(&format!("learn {large}"));
    assert_eq!((&answer["updates"], &answer["enough_updates"]), (&2_399_000.into(), &true.into()));
    for command in ["learn", "run --out study"] {
        assert!(
            desk.text(&format!("{command} {large} --set learn.updates=20000")).contains("Too few updates")
        );
    }
}

#[test]
fn every_stage_counts_towards_the_memory() {
    let desk = desk();
    let bytes = |steps: u32| {
        let answer = desk.json(&format!("check repair.toml --set grid.resolution=9 --set horizon={steps}"));
        answer["learn_bytes"].as_f64().unwrap()
    };
    assert!((9.9..10.0).contains(&(bytes(1000) / bytes(100))));
    let huge =
        "learn repair.toml --set grid.resolution=200 --set grid.action_resolution=300 --set horizon=1e4";
    assert!(desk.refusal(huge, 2).contains("learning over 10000 steps"));
}

#[test]
fn a_default_run_goes_on_until_its_policy_is_good() {
    let desk = desk();
    desk.text("new queue --states 20 --out queue.csv");
    let queue = "queue.csv --set discount=0.995";
    let best = desk.json(&format!("solve {queue}"))["value"].as_f64().unwrap();
    let short = desk.json(&format!("learn {queue} --set learn.updates=1e5"));
    assert_eq!((&short["good"], &short["stopped_by"]), (&false.into(), &"updates".into()));
    near(&short["shortfall"], short["policy_value"].as_f64().unwrap() / best - 1.0, 1e-9);

    let open = desk.json(&format!("learn {queue} --set learn.seeds=2"));
    assert_eq!((&open["good"], &open["stopped_by"]), (&true.into(), &"good".into()));
    near(&open["policy_value"], best, 0.005 * best);
    // Its length is all that the test changes.
    let fixed =
        desk.json(&format!("learn {queue} --set learn.seeds=2 --set learn.updates={}", open["updates"]));
    assert_eq!(fixed["errors"], open["errors"]);
}

#[test]
fn a_policy_that_the_planner_beats_on_the_real_population_exits_with_3() {
    let desk = desk();
    let good = desk.json("learn repair.toml --set grid.max_points=9");
    near(&good["policy_value"], good["planner_value"].as_f64().unwrap(), 1e-3);
    // The best is to fix a quarter of the broken, and the grid has only tenths.
    let curved = "--set cost=(fix-0.25*broken)^2+1e-4 --unset grid.action_resolution --set grid.max_points=5";
    let text = desk.refuted(&format!("learn repair.toml {curved}"));
    assert!(text.contains("worse than the planner's") && text.contains("too coarse"), "{text}");
}

#[test]
fn the_exact_solve_changes_nothing_that_is_learned() {
    let desk = desk();
    desk.text("new forest --states 6 --out forest.csv");
    for model in [
        "forest.csv --set discount=0.9",
        "forest.csv --set horizon=5",
        "forest.csv --set average=true --set learn.schedule=greedy",
        "repair.toml --set grid.max_points=9",
        "repair.toml --set grid.resolution=3 --unset discount --set average=true",
    ] {
        let [measured, alone] = [true, false].map(|exact| {
            let line =
                format!("learn {model} --set learn.updates=200 --set learn.exact={exact} --table q.csv");
            assert!(!desk.text(&line).contains("NaN"), "{line}");
            (desk.json(&line), desk.read("q.csv"))
        });
        assert_eq!(measured.1, alone.1, "{model}");
        assert!(alone.0["errors"][0].is_null() && alone.0["value"] == measured.0["policy_value"], "{model}");
        let bound = alone.0["shortfall"].as_f64().unwrap_or(f64::INFINITY);
        assert!(bound >= measured.0["shortfall"].as_f64().unwrap() - 1e-9, "{model}");
    }
}
