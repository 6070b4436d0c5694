//! What a modeller with groups, data and a risk gives and reads: headings, head counts, limits and the report's first screen.

use crate::Desk;

const TOWNS: &str = r#"
states = ["well", "ill"]
actions = ["wait", "dose"]
population = 20_000
horizon = 3
start = { well = 9000, ill = 1000 }
cost = "ill + 0.1 * mean(closed[region]^2)"
groups.region = ["City", "Rural"]
parameters = { supply = "200 / 20_000", level = 0.1 }
levers.closed = { by = "region", min = 0, max = 1 }
limits.doses = "dose <= supply"
policy = { well = { dose = { max = 0.1 } }, ill = ["wait"] }
shock = { values = [0.1, 0.3], law = [0.7, 0.3] }
ambiguity.radius = 0.02
observe.cases = { value = "ill[region]", by = "region", delay = 1, error = 0.15 }
risks.surge = { event = "ill > 0.35", chance = 0.2 }
labels.surge = "A surge"
rules.shut.closed = 1
rules.open.closed = "level"
solve.iterations = 150
study.radii = [0, 0.02]
transition = [{ from = "well", to = "ill", probability = "shock * (1 - is(dose)) * (1 - 0.9 * closed[region])" }]
"#;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("towns.toml", TOWNS);
    desk
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no `{phrase}` in {text}"));
}

#[test]
fn a_groups_column_may_be_spelt_in_many_ways() {
    let desk = desk();
    desk.run("solve towns.toml --out p.npz");
    let act = "act p.npz --data seen.csv";
    let today = |header: &str, levers: &str| {
        desk.write("seen.csv", &format!("step,{header}\n0,1000,1000,{levers}\n"));
        desk.json(act)
    };
    let clean = today("cases[City],cases[Rural],closed[City],closed[Rural]", "0.1,0.1");
    for (header, levers) in [
        ("cases_City,cases_Rural,closed_City,closed_Rural", "0.1,0.1"),
        ("Cases (city),Cases (rural),CLOSED CITY,closed.Rural", "0.1,0.1"),
        ("City cases,cases-Rural,closed", "0.1"),
        ("cases[City],cases[Rural],closed,closed_Rural", "0.1,0.1"),
    ] {
        assert_eq!(today(header, levers), clean, "{header}");
    }
    let followed = today("cases[City],cases[Rural],notes", "calm");
    assert_ne!(followed["population"], clean["population"]);
    assert_eq!(followed["unused_columns"], serde_json::json!(["notes"]));
    let text = desk.text(act);
    assert_says(
        &text,
        &[
            "`notes` is NOT USED",
            "dose (",
            "A surge: ",
            "under the reference law",
            "under the worst, where 20% was allowed",
        ],
    );
    assert!(!text.contains("ill[City]"), "{text}");

    for (header, problem) in [
        ("cases_City,cases_Rural,closed_Cty", "`closed[City]` has no column"),
        ("cases_City,cases_Rural,cases (Rural)", "are both `cases[Rural]`"),
        ("cases_City,cases_Rurl,closed", "no column `cases[Rural]`"),
    ] {
        desk.write("seen.csv", &format!("step,{header}\n0,1000,1000,0.1\n"));
        assert_says(&desk.refusal(act, 2), &[problem]);
    }
}

#[test]
fn a_comparison_says_who_keeps_each_risk() {
    let desk = desk();
    let risks = &desk.json("compare towns.toml")["risks"];
    assert_eq!([&risks["shut"][0]["kept"], &risks["open"][0]["kept"]], [true, false]);
    assert_says(&desk.text("compare towns.toml"), &["A surge", "20%", "NOT KEPT"]);
    let tuned = desk.text("tune towns.toml --rule open --over level=0:1:0.5 --no-plan --effort 0.1");
    assert_says(&tuned, &["--set parameters.level=1"]);
}

#[test]
fn a_plan_that_cannot_see_is_still_reported_as_cautious() {
    let desk = desk();
    let text = desk.run("run towns.toml --out study").stdout;
    assert_says(&text, &["pays to keep them"]);
    assert!(!text.contains("grid's"), "{text}");
    let page = desk.read("study/report.html");
    assert_says(
        &page,
        &["“A surge”", "in the worst case, against", "pays to keep them", "an error of about 15%"],
    );
    assert!(!page.contains("taken as exact"));
}

#[test]
fn a_parameter_in_quotes_may_only_multiply_and_divide() {
    let desk = desk();
    desk.write("towns.toml", &TOWNS.replace("200 / 20_000", "200 / everybody"));
    assert_says(&desk.refusal("check towns.toml", 2), &["towns.toml:9", "[definitions]"]);
}
