//! Observations, unknowns and risks, on models whose best plans are known in closed form.

use hedgefield::Silent;
use hedgefield::control::{Context, Controller};
use hedgefield::population::Batch;
use hedgefield_model::{Edit, Source};
use serde_json::Value;

use crate::Desk;

/// A guess at an unknown level, which sets the share in `B` from the start.
const GUESS: &str = r#"
states = ["A", "B"]
horizon = 4
population = 1e6
start = { A = "1 - level", B = "level" }
cost = "(guess - level)^2"
levers.guess = { min = 0, max = 1 }
unknown.level = { values = [0.2, 0.8], law = [0.5, 0.5] }
observe.seen = { value = "B", delay = 2 }
solve.iterations = 400
"#;

/// One step, in which a shock of 1, 2 or 4 floods `0.1 * shock * (1 - wall)`.
const FLOOD: &str = r#"
states = ["dry", "wet"]
horizon = 1
start = { dry = 1 }
cost = "wall^2"
levers.wall = { min = 0, max = 1 }
shock = { values = [1, 2, 4], law = [0.8, 0.17, 0.03] }
risks.flood = { event = "wet > 0.1", chance = 0.05 }
transition = [{ from = "dry", to = "wet", probability = "0.1 * shock * (1 - wall)" }]
"#;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("guess.toml", GUESS);
    desk.write("wall.toml", FLOOD);
    desk
}

#[track_caller]
fn assert_near(found: &Value, wanted: f64, within: f64) {
    assert!((found.as_f64().unwrap() - wanted).abs() <= within, "{found} is not {wanted}");
}

#[test]
fn a_plan_hedges_until_the_first_reading_comes_in() {
    let solved = desk().json("solve guess.toml");
    assert_near(&solved["value"], 2.0 * 0.09, 0.002);
    assert_near(&solved["levers"]["guess"], 0.5, 0.02);
    assert_near(&solved["full_observation"]["value"], 0.0, 0.002);
    assert_eq!(solved["by_unknown"][1]["values"], serde_json::json!([0.8, 0.8]));
    assert_near(&solved["by_unknown"][1]["value"], 0.18, 0.02);
}

/// The chance that the level is 0.8, given readings with an error of 1.
fn posterior(readings: &[f64]) -> f64 {
    let likelihood =
        |level: f64| readings.iter().map(|own| (-(own / level).ln().powi(2) / 2.0).exp()).product::<f64>();
    likelihood(0.8) / (likelihood(0.2) + likelihood(0.8))
}

#[test]
fn a_noisy_reading_is_weighed_as_bayes_would() {
    let desk = desk();
    let solved = desk.json(
        "solve guess.toml --set observe.seen.error=1 --set horizon=3 --set solve.iterations=1500 --out p.npz",
    );
    let variance = |z: f64| {
        [0.2, 0.8]
            .map(|level| posterior(&[level * z.exp()]))
            .map(|p| 0.18 * p * (1.0 - p))
            .iter()
            .sum::<f64>()
    };
    let weighted = |z: f64| 0.01 * variance(z) * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    assert_near(
        &solved["value"],
        0.18 + (-600..600).map(|z| weighted(0.01 * f64::from(z))).sum::<f64>(),
        0.003,
    );

    desk.write("seen.csv", "step,seen\n0,0.6\n1,\n");
    let (today, chance) = (desk.json("act p.npz --data seen.csv"), posterior(&[0.6]));
    assert_eq!((&today["step"], &today["unlike_model"]), (&2.into(), &false.into()));
    assert_near(&today["levers"]["guess"], 0.2 + 0.6 * chance, 0.04);
    assert_near(&today["unknowns"]["level"]["mean"], 0.2 + 0.6 * chance, 0.015);
    assert_near(&today["hidden_states"]["B"]["mean"], 0.2 + 0.6 * chance, 0.015);
}

#[test]
fn nothing_hidden_reaches_a_plan() {
    let text = include_str!("../../../../models/winter.toml");
    let unknown = [
        "unknown.beds={ values = [0.0004, 0.0009] }",
        "solve.iterations=10",
        "risks.full={ event = 'H > beds', chance = 0.99 }",
    ];
    let observed = [
        "observe.cases={ value = 'I', delay = 2, error = 0.1 }",
        "stocks.spent={ start = 0, change = 'H' }",
        "shock.law=[[0.5, 0.4, 0.1], [0.3, 0.5, 0.2], [0.1, 0.4, 0.5]]",
        "shock.last=1",
    ];
    let hidden =
        ["beds", "the peak of full", "S", "I", "H", "R", "spent", "cases 0 steps ago", "cases 1 step ago"];
    for (edits, hidden, seen) in [
        (unknown.to_vec(), &hidden[..2], "I"),
        ([&unknown[..], &observed].concat(), &hidden[..], "cases 2 steps ago"),
    ] {
        let edits = Vec::from_iter(["horizon=6"].iter().chain(&edits).map(|&edit| Edit::Set(edit.into())));
        let loaded =
            hedgefield_model::load(&Source { name: "winter".into(), text: text.into() }, &edits).unwrap();
        let (model, names) = (&loaded.model, loaded.model.situation_names());
        let policy = hedgefield::solve(model, &loaded.options, &Silent).unwrap().policy;
        let decide = |changed: &str, last: usize| {
            let (mut batch, mut situation) =
                (Batch::of(model), model.situation(model.start.as_ref().unwrap()));
            situation[model.known_len()..].fill(1e-3);
            situation
                .iter_mut()
                .zip(&names)
                .filter(|(_, name)| *name == changed)
                .for_each(|(own, _)| *own += 1e-3);
            batch.resize(1);
            batch.set_step(3);
            batch.set(0, &situation, &[]);
            policy.decide(&mut batch, Context { lasts: &[last], variants: &[0] }).unwrap();
            Vec::from_iter(batch.decision_of(0))
        };
        for name in hidden {
            assert!(names.iter().any(|own| own == name), "{name}");
            assert_eq!(decide(name, 2), decide("", 0), "{name}");
        }
        assert_ne!(decide(seen, 0), decide("", 0));
    }
}

#[test]
fn a_risk_is_kept_as_cheaply_as_its_own_worst_law_allows() {
    let desk = desk();
    // Within this radius the greatest shock can have a chance of 8%, so the wall must hold that too.
    for (radius, wall, chance) in [(0.0, 0.5, 0.03), (0.1, 0.75, 0.0)] {
        let solved = desk.json(&format!("solve wall.toml --set ambiguity.radius={radius}"));
        assert_near(&solved["levers"]["wall"], wall + 0.01, 0.01);
        assert_near(&solved["risks"][0]["chance"], chance, 1e-12);
        assert_eq!(solved["risks"][0]["kept"], true);
    }
    let slack =
        desk.json("solve wall.toml --set risks.flood.chance=0.5 --set shock.values=[0.5,2,4] --out p.npz");
    // No training reaches the very end of a lever's range, so the constant policy is the answer.
    assert_eq!([&slack["value"], &desk.json("act p.npz")["levers"]["wall"]], [0.0, 0.0]);
    assert_eq!(slack["risks"][0]["price"], 0.0);
}

#[test]
fn a_risk_has_the_price_of_its_closed_form() {
    // With a load that is uniform on 0 to 1, the best wall is 1 - chance, and its price 2 * (1 - chance).
    let (desk, loads) =
        (desk(), Vec::from_iter((0..1000).map(|load| ((f64::from(load) + 0.5) / 1000.0).to_string())));
    desk.write("loads.csv", &format!("load\n{}\n", loads.join("\n")));
    let text = FLOOD
        .replace("0.1 * shock * (1 - wall)", "0.1 + 0.1 * (load - wall)")
        .replace("chance = 0.05", "chance = 0.2");
    desk.write("load.toml", &text.replace("shock = {", "unknown.load.data = 'loads.csv'\n# {"));
    let solved = desk.json("solve load.toml --set solve.iterations=2000");
    assert_near(&solved["levers"]["wall"], 0.825, 0.025);
    assert_near(&solved["risks"][0]["chance"], 1.0 - solved["levers"]["wall"].as_f64().unwrap(), 0.02);
    assert_near(&solved["risks"][0]["price"], 1.65, 0.35);
    assert_eq!(solved["by_unknown"].as_array().unwrap().len(), 5);
}

#[test]
fn a_risk_that_no_plan_keeps_gives_the_least_chance() {
    let desk = desk();
    let solved = desk
        .refuted_json("solve wall.toml --set levers.wall.max=0.6 --set risks.flood.chance=0.01 --out p.npz");
    assert_near(&solved["risks"][0]["chance"], 0.03, 1e-12);
    assert!(solved["complaint"].as_str().unwrap().contains("the least chance found is 3.00%"), "{solved}");
    assert!(desk.refuted("act p.npz").contains("keeps every risk"));
}

#[test]
fn a_risks_event_counts_at_the_end_and_may_have_parts() {
    let desk = desk();
    desk.write("wall.toml", &format!("{FLOOD}rules.none.wall = 0\n"));
    for (event, chance) in [
        ("wet>=0.2", 0.2),
        ("wet>0.2", 0.03),
        ("not(wet<0.15)and(wet<0.3)", 0.17),
        ("(wet==0.1)or(dry<0.7)", 0.83),
    ] {
        let found = desk.json(&format!("compare wall.toml --paths 20000 --set risks.flood.event={event:?}"));
        assert_near(&found["policies"][0]["events"][0]["chance"], chance, 0.01);
    }
}

#[test]
fn rules_read_observations_and_draws_from_one_file_go_together() {
    let desk = desk();
    desk.write("draws.csv", "Posterior draws\n\nlevel;Other\n0,2;0,1\n0,8;0,7\n");
    let text = GUESS.replace("(guess - level)^2", "(guess - level)^2 + (level - other - 0.1)^2");
    let text = text.replace("{ values = [0.2, 0.8], law = [0.5, 0.5] }", "{ data = 'draws.csv' }");
    let rules = "unknown.other.data = './draws.csv'\nrules.latest.guess = 'if(step < 2, 0.5, seen)'\n\
        rules.older.guess = 'if(step < 3, 0.5, previous(seen))'\n";
    desk.write("guess.toml", &(text + rules));
    let found = desk.json("compare guess.toml");
    assert_near(&found["policies"][0]["value"], 0.18, 1e-9);
    assert_near(&found["policies"][1]["value"], 0.27, 1e-9);
    let peeking = desk.run("compare guess.toml --set rules.latest.guess='B'");
    assert!(peeking.stderr.contains("reads `B`, which the plan cannot see"), "{}", peeking.stderr);
    desk.write("draws.csv", "draw,level,other\n1,0.2,0.1\n2,0.8,0.7\nMean,0.5,0.4\n");
    assert!(desk.refusal("compare guess.toml", 2).contains("`Mean` is not a draw"));
}

#[test]
fn data_are_read_as_people_keep_them() {
    let desk = desk();
    let weekly =
        "--set horizon=8 --set duration=7 --set calendar.unit='day' --set calendar.start='2026-12-14'";
    desk.text(&format!(
        "solve guess.toml {weekly} --set observe.seen.error=0.1 --set solve.iterations=50 --out p.npz"
    ));
    let today = |text: &str| {
        desk.write("seen.csv", text);
        desk.json("act p.npz --data seen.csv")
    };
    let clean = today("step,seen,guess\n0,0.75,0.5\n1,,\n2,0.875,0.5\n3,,0.8\n");
    assert_eq!((&clean["step"], &clean["missing"]["seen"]), (&4.into(), &serde_json::json!([1])));
    for text in [
        "week,Seen,guess\n51,750000,0.5\n1,875000,0.5\n2,NA,0.8\n",
        "Cases so far\n\ndate;seen;guess\n20.12.2026;0,75;0,5\n03.01.2027;0,875;0,5\n10.01.2027;;0,8\n",
        "day\tguess\tseen\n0\t0.5\t0.75\n14\t0.5\t0.875\n21\t0.8\t\n",
    ] {
        assert_eq!(today(text)["levers"], clean["levers"], "{text}");
    }
    // A spreadsheet's count of days for 2026-12-28, which is step 2.
    assert_eq!(today("date,seen\n46384,0.8\n")["missing"]["seen"], serde_json::json!([0, 1]));
    desk.write("seen.csv", "step,seen\n0,0.75\n1,0.2\n");
    let strange = desk.refuted_json("act p.npz --data seen.csv");
    assert_eq!(strange["holds"], false);
    assert_eq!((&strange["unlike_model"], &strange["surprises"][0]["step"]), (&true.into(), &1.into()));

    let long = (0..9).fold("week,seen\n".to_owned(), |text, week| format!("{text}{week},0.8\n"));
    for (text, line, problem) in [
        ("week,cases\n1,5\n", 1, "add it, or rename"),
        ("week,seen\n1,5\n3,5\n2,5\n", 4, "`2` is out of order"),
        ("step,seen\n0,5\n2,5\n1,5\n", 4, "`1` is out of order"),
        ("week,seen\n1,5\n2,5\n2,6\n", 4, "`2` is repeated from line 3"),
        ("week,seen\n1,5\n2,-5\n", 3, "is negative"),
        ("week,seen,guess\n1,5,2\n", 2, "`guess` cannot be 2"),
        ("date,seen\n2026-12-14,5\n2026-12-15,5\n", 3, "0.14 steps after"),
        ("date,seen\n2026-12-07,5\n", 2, "before the calendar's start"),
        (&long, 10, "the horizon ends with step 7"),
    ] {
        desk.write("seen.csv", text);
        let message = desk.refusal("act p.npz --data seen.csv", 2);
        assert!(message.contains(problem) && message.contains(&format!("seen.csv:{line}")), "{message}");
    }
    assert!(desk.refusal("act p.npz --at A=1", 2).contains("[observe]"));
}

#[test]
fn check_passes_a_model_that_no_grid_can_take() {
    for model in ["guess.toml", "wall.toml"] {
        assert_eq!(desk().json(&format!("check {model}"))["grid"], Value::Null);
    }
}

#[test]
fn slips_in_these_sections_are_explained() {
    let desk = desk();
    for (edits, problem) in [
        ("guess.toml --set observe.seen.value='guess'", "no value yet at the start of a step"),
        ("guess.toml --set observe.seen.error=10", "an error of about 10% is 0.1"),
        ("guess.toml --set cost='seen'", "only a rule can read"),
        ("guess.toml --set unknown.level.law=[1]", "unknown.level.law"),
        ("guess.toml --set unknown.spare.values=[1]", "nothing uses the unknown `spare`"),
        ("guess.toml --set unknown.level.values=[-0.1,0.8]", "no population where level = -0.1"),
        ("guess.toml --set grid.resolution=5", "a grid cannot take a model with [observe]"),
        ("wall.toml --set risks.flood.chance=5", "5% is 0.05"),
        ("wall.toml --set risks.flood.event='wet'", "a number, not a condition"),
        ("wall.toml --unset horizon --set discount=0.9", "add a `horizon`"),
    ] {
        let message = desk.refusal(&format!("solve {edits}"), 2);
        assert!(message.contains(problem), "{edits}: {message}");
    }
}

#[test]
fn a_tuned_rule_is_rationed_when_its_risk_is_measured() {
    let (desk, model) = (
        Desk::new(),
        r#"
        states = ["open", "safe"]
        actions = ["wait", "treat"]
        horizon = 1
        start = { open = 1 }
        cost = "open"
        parameters.asked = 0.9
        limits.doses = "treat <= 0.2"
        observe.seen.value = "open"
        risks.many = { event = "safe > 0.5", chance = 0.1 }
        transition = [{ from = "open", to = "safe", probability = "is(treat)" }]
        rules.all.open.treat = "asked"
        "#,
    );
    desk.write("m.toml", model);
    assert_near(
        &desk.json("tune m.toml --over asked=0.8:1 --no-plan --effort 0.1")["risks"][0]["chance"],
        0.0,
        1e-9,
    );
}
