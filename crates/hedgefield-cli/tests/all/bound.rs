//! `bound`, against figures worked out by hand and errors that are really observed.

use serde_json::Value;

use crate::Desk;

/// The flood model with its constants left to the sample, on a grid that is quick to solve.
const ESTIMATED: &str =
    "bound flood.toml --unset bound --set grid.resolution=4 --set grid.action_resolution=2";

fn figure(json: &Value, path: &str) -> f64 {
    json.pointer(path).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {path} in {json:#}"))
}

#[track_caller]
fn assert_close(json: &Value, path: &str, expected: f64, share: f64) {
    let found = figure(json, path);
    assert!((found - expected).abs() <= share * expected, "{path} is {found}, not {expected}");
}

fn failed(json: &Value) -> Vec<&str> {
    let failures = json["assumptions"].as_array().unwrap().iter().filter(|each| each["holds"] == false);
    failures.map(|each| each["name"].as_str().unwrap()).collect()
}

/// The flood model's real cost, where the worst law has this mean. The next flooded share is linear in the
/// shock, and the cost is linear in that share wherever there are enough dry towns to protect.
fn flood_cost(flooded: f64, storm: f64) -> f64 {
    let (discount, price) = (0.3, 0.1);
    let slope = 1.0 / (1.0 - discount * (0.2 - storm));
    let wanted = discount * slope * storm / (2.0 * price);
    let base = (price * wanted * wanted + discount * slope * storm * (1.0 - wanted)) / (1.0 - discount);
    let protect = wanted.min(1.0 - flooded);
    let next = storm * (1.0 - flooded - protect) + 0.2 * flooded;
    flooded + price * protect * protect + discount * (slope * next + base)
}

#[test]
fn the_discretisation_bound_is_the_papers() {
    let json = Desk::new().json("bound flood.toml");
    assert_eq!(failed(&json), [""; 0]);
    let (discount, motion, reward) = (0.3, 0.4, 0.5);
    let lipschitz = 2.0 * reward / (1.0 - 2.0 * discount * motion);
    let both = reward + discount * lipschitz * motion;
    let c1 = 2.0 * (1.0 + 1.0) * both + discount / (1.0 - discount) * lipschitz;
    let c2 = 2.0 * both / (1.0 - discount);
    assert_close(&json, "/discretisation/bound", c1 * 0.5 / 50.0 + c2 * 0.5 / 20.0, 1e-12);
    assert_close(&json, "/discretisation/value_range", 1.1 / 0.7, 1e-12);
    assert_eq!([&json["discretisation"]["vacuous"], &json["discretisation"]["estimated"]], [false; 2]);
}

#[test]
fn observed_errors_lie_under_the_bounds() {
    let desk = Desk::new();
    for projection in ["nearest", "interpolate"] {
        for (radius, resolution) in [(0.0, 3), (0.1, 7), (0.1, 25)] {
            let model = format!(
                "flood.toml --set grid.projection={projection} --set ambiguity.radius={radius} \
                 --set grid.resolution={resolution} --set grid.action_resolution={resolution}"
            );
            let json = desk.json(&format!("bound {model}"));
            let bound = figure(&json, "/discretisation/value_bound");
            assert!(bound < figure(&json, "/discretisation/bound"));
            let points = desk.answer(&format!("solve {model}"))["points"].as_array().unwrap().clone();
            let at_points = points.iter().map(|at| (figure(at, "/population/flooded"), figure(at, "/value")));
            for (flooded, value) in at_points.chain([(0.1, figure(&json, "/value"))]) {
                let error = (value - flood_cost(flooded, 0.115 + radius)).abs();
                assert!(error < bound, "{model}: {error} at {flooded}");
            }
        }
    }
    assert_close(&desk.json("solve flood.toml"), "/value", flood_cost(0.1, 0.215), 1e-3);

    let json = desk.json("bound flood.toml");
    let learned = desk.json("learn flood.toml --set learn.seeds=1 --set learn.updates=3e7");
    assert!(figure(&learned, "/updates") < figure(&json, "/iterations/updates"));
    assert!(learned["errors"].as_array().unwrap().iter().all(|error| error.as_f64().unwrap() < 0.02));
}

#[test]
fn the_iteration_count_follows_the_proof() {
    let desk = Desk::new();
    let pairs = 51.0 * 21.0 * 21.0_f64;
    for (schedule, cover, each) in [("shuffled", 2.0 * pairs - 1.0, 1.0), ("synchronous", 1.0, pairs)] {
        let (beta, w, q_max, kappa, delta) = (0.3, 0.7, 11.0, 0.99, 0.25_f64);
        // ⌈log(22 / 0.02) / 0.35⌉
        let epochs = 21;
        let level = 2.0 * q_max * 0.65_f64.powi(epochs - 1);
        let t1 = cover * (4.0 / (1.0 - (2.0 + delta).ln())).powf(1.0 / w);
        let top = (2.0 + delta).ln() + 2.0 * (cover / t1).powf(w);
        let x = cover * top / (1.0 - top) / kappa;
        let c3 = x * (7.0 + 5.0 * x.powf(w) + x.powf(2.0 * w)) + 3.0;
        let a = 64.0 * c3 * (beta * q_max * cover.powf(w)).powi(2)
            / (delta / (2.0 + delta) * 0.35 * level).powi(2);
        // Of the five lengths in 5.35, this one is the longest here.
        let mut time = (2.0 * a * a.ln()).powf(1.0 / w);
        for _ in 1..epochs {
            time += x * time.powf(w);
        }
        let json = desk.json(&format!("bound flood.toml --set learn.schedule={schedule}"));
        assert_eq!(json["iterations"]["epochs"], epochs);
        assert_close(&json, "/iterations/count", time, 1e-9);
        assert_close(&json, "/iterations/updates", time * each, 1e-9);
    }
    // Equation 5.30 gives 2 epochs for this error, but the second level is 14.3.
    let json = desk.json("bound flood.toml --set bound.error=12");
    assert_eq!(
        (figure(&json, "/iterations/epochs"), json["iterations"]["vacuous"].as_bool()),
        (3.0, Some(true))
    );
}

#[test]
fn estimates_reach_the_true_constants_from_below() {
    let json = Desk::new().json(ESTIMATED);
    for (name, exact) in [("transition_lipschitz", 0.4), ("reward_lipschitz", 0.5), ("reward_size", 1.1)] {
        assert_close(&json, &format!("/constants/{name}/value"), exact, 1e-9);
        assert!(figure(&json, &format!("/constants/{name}/value")) <= exact);
        assert_eq!(json["constants"][name]["estimated"], true);
    }
    assert_eq!(json["discretisation"]["estimated"], true);
}

#[test]
fn distances_follow_the_positions() {
    // Everyone in `a` jumps to `c`, and the others stay: moving mass from `a` to `b` stretches the most.
    for (states, stretch, nearest, interpolated) in [
        ("['a', 'b', 'c']", 1.0, 2.0 / 3.0, 1.0),
        ("{ a = 1, b = 0, c = 5 }", 5.0, 2.5, 3.0),
        ("{ a = [0, 0], b = [3, 0], c = [0, 4] }", 5.0 / 3.0, 10.0 / 3.0, 4.0),
    ] {
        let desk = Desk::new();
        let rest = "actions = ['x']\ndiscount = 0.1\nreward = 'a'\ngrid.resolution = 1\n\
                    transition = [{ from = 'a', to = 'c', probability = 1 }]";
        desk.write("m.toml", &format!("states = {states}\n{rest}"));
        let json = desk.json("bound m.toml");
        assert_close(&json, "/constants/transition_lipschitz/value", stretch / 2.0, 1e-6);
        assert_close(&json, "/discretisation/state_radius", interpolated, 1e-12);
        assert_eq!(json["discretisation"]["vacuous"], true);
        let json = desk.json("bound m.toml --set grid.projection=nearest");
        assert_close(&json, "/discretisation/state_radius", nearest, 1e-12);
    }
}

#[test]
fn each_broken_assumption_is_named_and_withholds_its_theorem() {
    let desk = Desk::new();
    for (edit, names, applies) in [
        ("--set discount=0.5", &["discount"][..], [true, false]),
        ("--set horizon=3", &["criterion"], [false, false]),
        ("--set policy.flooded=['wait']", &["policies"], [false, true]),
        ("--unset grid.resolution --set grid.max_points=20", &["grid"], [false, true]),
        ("--set ambiguity.multipliers=[0,1]", &["worst-case"], [false, false]),
        ("--unset learn", &["step"], [true, false]),
        ("--set learn.initial_q=12", &["initial"], [true, false]),
        ("--set cost=price*shock", &["payoff"], [false, false]),
        ("--set cost=price*(flooded>0.3)", &["reward"], [false, true]),
        ("--set cost=price*sqrt(flooded)", &["reward"], [false, true]),
        ("--set cost=price*is(dry)*log(dry)", &["reward"], [false, true]),
        ("--set bound.transition_lipschitz=2", &["contraction"], [false, true]),
        ("--set cost=price*sqrt(abs(flooded-0.1)-0.05)", &["defined"], [false, false]),
    ] {
        let json = desk.json(&format!("{ESTIMATED} {edit}"));
        assert_eq!(failed(&json), names, "{edit}");
        assert_eq!([json["discretisation"].is_object(), json["iterations"].is_object()], applies, "{edit}");
        assert!(figure(&json, "/error_bound") < 1e-6, "{edit}");
    }
    assert!(desk.text("bound sis.toml").contains("It does not apply"));
}

#[test]
fn contradicted_constants_and_bad_targets_are_refused() {
    let desk = Desk::new();
    for (edit, words) in [
        ("transition_lipschitz=0.39", "at least 0.4"),
        ("reward_lipschitz=0.49", "at least 0.5"),
        ("reward_size=1", "at least 1.1"),
        ("reward_size=-1", "0 or more"),
        ("error=0", "above 0"),
        ("confidence=95", "below 1"),
    ] {
        let complaint = desk.refusal(&format!("bound flood.toml --set bound.{edit}"), 2);
        assert!(complaint.contains(words) && complaint.contains(edit), "{complaint}");
    }
}

#[test]
fn every_plain_shipped_model_gets_an_answer() {
    let desk = Desk::new();
    let is_plain = |name: &&Value| !["ages", "winter", "maintenance"].contains(&name.as_str().unwrap());
    for name in desk.json("new")["templates"].as_array().unwrap().iter().filter(is_plain) {
        // A model with an even grid warns that it has no use for this budget.
        let outcome =
            desk.run(&format!("bound {}.toml --set grid.max_points=300 --json", name.as_str().unwrap()));
        assert_eq!(outcome.code, Some(0), "{name}: {}", outcome.stderr);
        let json: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!(failed(&json).is_empty(), name == "flood", "{name}");
        assert!(json["constants"].is_object() && json["converged"] == true, "{name}");
    }
}
