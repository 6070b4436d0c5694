//! The report, help in choosing a radius, and events, on a model whose answers are known by hand.

use std::fs;

use serde_json::Value;

use crate::{Desk, number, rows};

/// Each step, cover costs 0.4 and going bare costs the shock, which is 1 with chance 1/4. A radius of r makes
/// that 1/4 + r, so cover pays from 0.15 on, and the ball is full at 3/4.
const COVER: &str = r#"
    name = "<script>alert(1)</script>"
    states = ["a", "b"]
    actions = ["bare", "cover"]
    horizon = 4
    cost = "0.4 * cover + shock * bare"
    start = { a = 1 }
    parameters = { limit = 0.5 }
    shock = { values = [0, 1], law = [0.75, 0.25] }
    policy = { b = ["bare"] }
    ambiguity = { radius = 0.2 }
    grid = { resolution = 2, action_resolution = 1 }
    report = { events = { "A loss" = "shock * bare > limit" } }
"#;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("cover.toml", COVER);
    desk
}

fn near(value: &Value, expected: f64, within: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= within, "{value} is not {expected}");
}

#[test]
fn prices_switches_and_saturation_match_the_closed_forms() {
    let desk = desk();
    let answer = desk.json("run cover.toml --out study");
    let choosing = &answer["choosing"];
    near(&choosing["saturation_radius"], 0.75, 1e-12);
    near(&choosing["settled_radius"], 0.2, 0.0);
    near(&choosing["adverse_law"][1], 0.45, 1e-9);
    let [switch] = &choosing["switches"].as_array().unwrap()[..] else { panic!("{choosing}") };
    near(&switch["between"][0], 0.15, 1e-3);
    near(&switch["between"][1], 0.15, 1e-3);
    assert_eq!(switch["policy"]["a"]["cover"], 1.0);
    assert_eq!(answer["today"]["policy"]["a"]["cover"], 1.0);

    let table = desk.read("study/choosing.csv");
    for (row, (radius, covers)) in rows(&table).iter().zip([(0.0, 0.0), (0.1, 0.0), (0.2, 1.0), (0.4, 1.0)]) {
        let [price, protection] = [4, 8].map(|column| number(row[column]));
        assert_eq!(number(row[0]), radius);
        assert!((price - covers * 4.0 * (0.4 - 0.25)).abs() < 1e-9, "{table}");
        assert!((protection - covers * 4.0 * (0.45 - 0.4)).abs() < 1e-9, "{table}");
    }
    assert_eq!(desk.json("act study/policy.npz")["policy"], answer["today"]["policy"]);
}

#[test]
fn an_events_chance_is_that_of_ever_meeting_it() {
    let desk = desk();
    // The radius is too small for cover, and is not one of the study's.
    let answer = desk.json("run cover.toml --out study --set ambiguity.radius=0.1 --set study.radii=[0.3]");
    for (shocks, each) in [("reference", 0.25_f64), ("adversary", 0.35)] {
        let (found, expected) = (&answer["events"][0][shocks], 1.0 - (1.0 - each).powi(4));
        let error = (expected * (1.0 - expected) / 1000.0).sqrt();
        near(&found["chance"], expected, 4.0 * error);
        near(&found["standard_error"], error, 0.1 * error);
        assert_eq!(found["best_constant"]["chance"], found["chance"]);
    }
    let events =
        &desk.json("simulate study/policy.npz --law 1,0 --event a>=limit --event Covered:cover>0")["events"];
    let found: Vec<_> = events
        .as_array()
        .unwrap()
        .iter()
        .map(|event| (event["name"].as_str().unwrap(), event["chance"].as_f64().unwrap()))
        .collect();
    assert_eq!(found, [("A loss", 0.0), ("a>=limit", 1.0), ("Covered", 0.0)]);
}

#[test]
fn what_is_no_event_is_refused() {
    let desk = desk();
    for (event, complaint) in
        [("a", "not a condition"), ("is(a)", "one agent"), ("a>limt", "limit"), ("Loss:", "not an event")]
    {
        let refusal = desk.refusal(&format!("run cover.toml --out study --event {event}"), 2);
        assert!(refusal.contains(complaint) && refusal.contains("--event"), "{refusal}");
    }
    assert!(desk.refusal("run cover.toml --out study --unset report", 2).contains("nothing uses"));
}

#[test]
fn the_report_is_the_same_on_any_threads_and_redoes_itself() {
    let desk = desk();
    desk.text("run cover.toml --out one --threads 1 --event b>0");
    desk.text("run cover.toml --out three --threads 3 --event b>0");
    let report = desk.read("one/report.html");
    assert_eq!(report, desk.read("three/report.html"));
    assert!(!report.contains("<script") && report.contains("What to do today"));

    let text = report.split_once("<pre id=\"model\">").unwrap().1.split_once("</pre>").unwrap().0;
    let signs = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#x2f;", "/")];
    desk.write(
        "model.toml",
        &signs.iter().fold(text.to_owned(), |text, (code, sign)| text.replace(code, sign)),
    );
    desk.text("run model.toml --out again");
    assert_eq!(report, desk.read("again/report.html"));
}

#[test]
fn figures_export_and_stale_ones_go() {
    let desk = desk();
    desk.text("run cover.toml --out study --figures pdf,PNG");
    let pdf = fs::read(desk.path("study/tradeoff.pdf")).unwrap();
    assert!(pdf.starts_with(b"%PDF") && String::from_utf8_lossy(&pdf).contains("DejaVuSans"));
    assert!(fs::read(desk.path("study/state-1.png")).unwrap().starts_with(b"\x89PNG"));
    desk.text("run cover.toml --out study");
    assert!(desk.path("study/profile.svg").exists() && !desk.path("study/tradeoff.pdf").exists());
    assert!(desk.refusal("run cover.toml --out study --figures jpg", 2).contains("svg, pdf or png"));
}

#[test]
fn a_decision_is_not_put_to_those_who_have_no_choice() {
    let model = COVER
        .replace(r#"["a", "b"]"#, r#"["a", "b", "c"]"#)
        .replace("{ a = 1 }", "{ a = 0.25, b = 0.5, c = 0.25 }");
    let desk = Desk::new();
    desk.write("cover.toml", &model);
    let text = desk.run("run cover.toml --out study").stdout;
    assert!(text.contains("everyone with a choice: cover") && !text.contains("everyone: cover"), "{text}");
}

/// The plan must match a level that it is not told, and that shows in `b` from the second step on. It sees that a step late.
const GUESS: &str = r#"
    states = ["a", "b"]
    horizon = 3
    start = { a = 1 }
    cost = "miss + level"
    calendar = { unit = "week" }
    outcomes = { miss = { value = "(guess - level)^2", per_head = false } }
    unknown = { level = { values = [0.2, 0.8], law = [0.75, 0.25] } }
    observe = { survey = { value = "b", delay = 1 } }
    risks = { "Too many" = { event = "b > 0.9", chance = 0.3 } }
    levers = { guess = { min = 0, max = 1 } }
    transition = [{ from = "a", to = "b", probability = "level" }]
    solve = { iterations = 600 }
"#;

#[test]
fn the_report_tells_of_risks_unknowns_and_what_is_not_seen() {
    let desk = Desk::new();
    desk.write("m.toml", GUESS);
    desk.text("run m.toml --out shards --shard 1/1");
    desk.text("merge shards --out study");
    let page = desk.read("study/report.html");
    let figure = |before: &str| {
        let rest = page.split_once(before).expect(&page).1;
        number(rest.split(|sign: char| !sign.is_ascii_digit() && sign != '.').next().unwrap())
    };
    // Each blind step costs the variance, 0.0675. The plan has two, and one that saw the population would have one.
    assert!((figure(r#"Guess: <b class="figure">"#) - 0.35).abs() < 0.03);
    assert!((figure("perfect data would make it <b>") - 100.0 * 0.0675 / 1.185).abs() < 1.5);
    assert!((figure("If level proves to be 0.8 (a chance of 25%), expect miss of <b>") - 0.405).abs() < 0.05);
    assert!((figure(r#"“Too many”: <b class="figure">"#) - 25.0).abs() < 3.0);
    assert!(page.contains("within the 30% allowed") && page.contains("<li>survey, 1 week late</li>"));
    assert!(!page.contains("assumes that the whole population"));
}
