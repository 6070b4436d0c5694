//! Rules and plans side by side, against closed forms, the grid's exact evaluation and a tree written out by hand.

use std::fmt::Write;

use serde_json::Value;

use crate::{Desk, number, rows};

fn field(answer: &Value, name: &str) -> f64 {
    answer[name].as_f64().unwrap_or_else(|| panic!("no {name} in {answer}"))
}

/// A desk whose `m.toml` is a shipped model with some more lines.
fn with_rules(model: &str, rules: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.toml", &format!("{}\n{rules}", desk.read(model)));
    desk
}

#[track_caller]
fn assert_within(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found}, expected {expected}");
}

const TRIGGER: &str = "[rules.trigger]\nS.vaccinate = 0.01\nS.distance = 'if(H > 0.25 * beds, 0.75, 0)'\n";

#[test]
fn never_fixing_meets_its_own_adversary() {
    let desk = Desk::new();
    desk.write(
        "m.toml",
        &format!("{}[rules.never]\n", include_str!("../data/planning/constant-meets-own-adversary.toml")),
    );
    let never = &desk.json("compare m.toml")["policies"][0];
    // The adversary makes the shock 1 with chance p. A share 0.2 of the safe then leave in each step.
    let cost = |p: f64| (p + 0.3 * (1.0 - p)) * (1.0 / (1.0 - 0.9) - 1.0 / (1.0 - 0.9 * 0.8));
    assert_within(field(never, "worst_case_value"), cost(0.9), 1e-3);
    assert!((field(never, "value") - cost(0.5)).abs() < 4.0 * field(never, "standard_error"), "{never}");
}

#[test]
fn a_constant_rule_has_the_worst_case_that_the_grid_gives_it() {
    let cases = [
        (
            "hospital.toml",
            "S.vaccinate = 0.01",
            "grid.agreement=0.001 ambiguity.radius=0.05 policy.S={vaccinate=[0.01]}",
        ),
        ("flood.toml", "dry.protect = 0.3", "ambiguity.kind=kl policy.dry={protect=[0.3]}"),
        (
            "beach-bar.toml",
            "bar.up = 0.5\ngrass.down = 1",
            "grid.agreement=0.001 policy={bar={up=[0.5]},sand=['stay'],grass=['down'],dunes=['stay']}",
        ),
    ];
    for (model, rule, keys) in cases {
        let desk = with_rules(model, &format!("[rules.own]\n{rule}"));
        let keys = String::from_iter(keys.split(' ').map(|key| format!(" --set {key}")));
        let exact = desk.json(&format!("solve m.toml{keys}"));
        let own = &desk.json(&format!("compare m.toml{keys}"))["policies"][0];
        assert_within(field(own, "worst_case_value"), field(&exact, "grid_value"), 0.005);
    }
}

/// The worst-case cost of [`TRIGGER`] on the hospital model, over the tree of so many more steps. The adversary
/// may move a total of 0.1 of the probability, which it takes from the cheapest outcomes.
fn trigger_by_hand([s, e, i, h]: [f64; 4], steps: usize) -> f64 {
    let distance = if h > 0.25 * 0.002 { 0.75 } else { 0.0 };
    let cost = i + 200.0 * (h - 0.002).max(0.0) + s * (0.02 * distance + 0.3 * 0.01);
    if steps == 1 {
        return cost;
    }
    let mut outcomes = [(0.85, 0.3), (1.0, 0.45), (1.2, 0.25)].map(|(shock, chance): (f64, f64)| {
        let infected = s * (0.99 - 0.8 * distance) * (1.0 - (-0.9 * shock * i).exp());
        let next = [0.99 * s - infected, 0.3 * e + infected, 0.4 * i + 0.7 * e, 0.6 * h + 0.03 * i];
        (trigger_by_hand(next, steps - 1), chance)
    });
    outcomes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean: f64 = outcomes.iter().map(|(value, chance)| value * chance).sum();
    cost + 0.97 * (mean + 0.1 * (outcomes[2].0 - outcomes[0].0))
}

#[test]
fn a_threshold_rule_matches_the_whole_tree() {
    let desk = with_rules("hospital.toml", TRIGGER);
    let start = [0.95, 0.005, 0.005, 0.0002];
    for (steps, exact, within) in [(10, true, 1e-10), (17, false, 0.005)] {
        let keys =
            format!("--set horizon={steps} --set ambiguity.kind=total-variation --set ambiguity.radius=0.1");
        let answer =
            desk.json(&format!("compare m.toml {keys} --at S=0.95,E=0.005,I=0.005,H=0.0002,R=0.0398"));
        assert_eq!(answer["policies"][0]["worst_case_exact"], exact);
        assert_within(
            field(&answer["policies"][0], "worst_case_value"),
            trigger_by_hand(start, steps),
            within,
        );
    }
}

#[test]
fn thirty_states_need_no_grid() {
    let names = Vec::from_iter((0..30).map(|state| format!("s{state}")));
    let mut model = format!(
        "states = {names:?}\nactions = ['wait', 'mend']\nhorizon = 40\nstart = {{ s0 = 1 }}\ncost = '{}'\n\
         [shock]\nvalues = [0.2, 0.6]\nlaw = [0.5, 0.5]\n[ambiguity]\nradius = 0.1\n[rules.wait]\n",
        Vec::from_iter((1..30).map(|state| format!("{state} * s{state}"))).join(" + ")
    );
    for pair in names.windows(2) {
        let [from, to] = [&pair[0], &pair[1]];
        writeln!(model, "[[transition]]\nfrom = '{from}'\nto = '{to}'\nprobability = 'is(wait) * shock'")
            .unwrap();
    }
    let desk = Desk::new();
    desk.write("m.toml", &model);
    // Each step adds the mean shock to the mean place, as next to nobody reaches the last.
    let wait = &desk.json("compare m.toml")["policies"][0];
    assert_within(field(wait, "worst_case_value"), 0.5 * 780.0, 1e-3);
    assert!((field(wait, "value") - 0.4 * 780.0).abs() < 4.0 * field(wait, "standard_error"), "{wait}");
}

#[test]
fn policies_meet_the_same_shocks_whatever_the_threads() {
    let desk = with_rules("hospital.toml", &format!("{TRIGGER}{}", TRIGGER.replace("trigger", "'=again'")));
    desk.text("solve m.toml --out plan.npz");
    let compare = "compare m.toml plan.npz --paths 100 --agents 1e6 --out paths.csv";
    let answer = desk.json(&format!("{compare} --threads 1"));
    assert_eq!(answer, desk.json(&format!("{compare} --threads 3")));
    let [first, again, plan] = [0, 1, 2].map(|place| &answer["policies"][place]);
    assert_eq!([field(again, "difference"), field(again, "difference_error")], [0.0; 2]);
    assert!(
        plan["name"] == "plan" && field(plan, "difference") < -3.0 * field(plan, "difference_error"),
        "{plan}"
    );

    let table = desk.read("paths.csv");
    let totals = rows(&table).into_iter().filter(|row| row[0] == "trigger").map(|row| number(row[2]));
    assert_within(totals.sum::<f64>() / 100.0, field(first, "value"), 1e-12);
    assert!(table.contains("'=again"), "{table}");
}

#[test]
fn a_plan_can_be_tried_in_a_changed_world() {
    let desk = Desk::new();
    desk.text("solve eradication.toml --out plan.npz");
    let value = |line: &str| field(&desk.json(line), "value");
    let cost = desk
        .read("eradication.toml")
        .lines()
        .find_map(|line| line.strip_prefix("cost = \"").map(String::from));
    let doubled = format!("--set cost=2*({})", cost.unwrap().split('"').next().unwrap().replace(' ', ""));
    let changed = value(&format!("simulate plan.npz {doubled}"));
    assert_within(changed, 2.0 * value("simulate plan.npz"), 1e-12);
    let compared = desk.json(&format!("compare eradication.toml plan.npz {doubled}"));
    assert_within(field(&compared["policies"][0], "value"), changed, 1e-12);
    assert!(desk.refusal("compare hospital.toml plan.npz", 2).contains("its states differ"));
    assert!(desk.refusal("simulate plan.npz --set horizon=9000", 2).contains("its horizon is shorter"));

    let persistent = "--set shock.law=[[0.8,0.2,0],[0.1,0.7,0.2],[0,0.1,0.9]] --set shock.last=1";
    desk.answer(&format!("solve hospital.toml {persistent} --set grid.resolution=4 --out plan.npz"));
    desk.text("simulate plan.npz --paths 8 --set shock.values=[0.8,1,1.3]");
    assert!(desk.refusal("simulate plan.npz --set shock.values=[1.2,1,0.85]", 2).contains("in order"));
}

#[test]
fn a_bad_rule_is_refused_at_its_line() {
    for (line, phrase) in [
        ("S.distnace = 0.5", "did you mean `distance`"),
        ("I.distance = 0.5", "does not let `I` take `distance`"),
        ("S.distance = 'shock - 0.5'", "not known yet"),
        ("S.distance = 'share(S, vaccinate)'", "what the rule is to decide"),
        ("S.distance = 'is(S)'", "about one agent"),
        ("S.distance = '1000 * I'", "keep each share from 0 to 1"),
        ("S.distance = 'log(I - 1)'", "NaN"),
        ("S.distance = 50", "50 is not a share"),
    ] {
        let message =
            with_rules("hospital.toml", &format!("[rules.own]\n{line}")).refusal("compare m.toml", 2);
        assert!(message.contains(phrase) && message.contains("m.toml:"), "{message}");
    }
    assert!(Desk::new().refusal("compare hospital.toml", 2).contains("[rules.NAME]"));
}

#[test]
fn rules_stand_beside_the_plan_in_the_report() {
    let desk = with_rules("hospital.toml", &TRIGGER.replace("trigger", "'<b>'").replace("0.01", "0.02"));
    desk.text("run m.toml --out study");
    let page = desk.read("study/report.html");
    assert_eq!(page.matches("Rule “&lt;b&gt;”").count(), 2, "{page}");
    assert!(page.contains("goes beyond the levels"));
}
