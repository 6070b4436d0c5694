//! Groups, a calendar, levers, stocks, limits and outcomes, in `check`, `compare`, `simulate` and the report.

use serde_json::{Value, json};

use crate::{Desk, number, rows};

/// A tank is drawn on to cure the ill. The rule cures a tenth of everybody each day, and 0.8 of the tank lasts.
const CLINIC: &str = r#"
states = ["ill", "well"]
horizon = 3
duration = 2
population = 1000
start = { ill = 0.9, well = 0.1 }
cost = "ill + dose"
calendar = { start = 2030-02-27, unit = "day" }
labels = { ill = "Ill <b>", dose = "Daily dose", tank = "Tank level", sick = "days of illness" }
levers = { dose = { min = 0, max = 0.2 } }
stocks = { tank = { start = 1.4, change = "-dose" } }
limits = { supply = "duration * dose <= tank" }
outcomes = { sick = "ill", given = { value = "dose", per_head = false } }
rules = { steady = { dose = 0.1 }, idle = {} }
transition = [{ from = "ill", to = "well", flow = "min(dose, ill)" }]
"#;

fn desk_with(model: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.toml", model);
    desk
}

#[track_caller]
fn assert_near(found: &Value, exact: &[f64]) {
    let numbers: Vec<f64> =
        serde_json::from_value(if found.is_array() { found.clone() } else { json!([found]) }).unwrap();
    let is_near = |(own, exact): (&f64, &f64)| (own - exact).abs() <= 1e-6 * exact.abs().max(1.0);
    assert!(numbers.len() == exact.len() && numbers.iter().zip(exact).all(is_near), "{found} for {exact:?}");
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in {text}"));
}

#[test]
fn a_cohort_and_competing_rates_have_their_closed_forms() {
    let cohort = "states = ['alive', 'dead']\nactions = ['none']\nhorizon = 3\nstart = { alive = 1 }\nreward = 'alive'\nrules.none = {}\n\
                  transition = [{ from = 'alive', to = 'dead', probability = '0.1 * (step + 1)' }]";
    assert_near(&desk_with(cohort).json("compare m.toml")["policies"][0]["value"], &[2.62]);
    let race = "states = ['A', 'B', 'C']\nactions = ['none']\nhorizon = 1\nstart = { A = 1 }\nreward = '0'\nfinal_reward = 'B'\n\
                rules.none = {}\ntransition = [{ from = 'A', to = 'B', rate = 1.5 }, { from = 'A', to = 'C', rate = 0.5 }]";
    assert_near(&desk_with(race).json("compare m.toml")["policies"][0]["value"], &[0.648_499]);
}

/// The hospital model with some rules, whole in `whole.toml`, and in 20 equal groups in `m.toml`.
fn split_hospital() -> Desk {
    let desk = Desk::new();
    let rules = "[rules.idle]\n[rules.vaccinate]\nS.vaccinate = 0.01\n\
                 [rules.trigger]\nS.vaccinate = 0.01\nS.distance = 'if(H > 0.5 * beds, 0.75, 0)'\n";
    let whole = desk.read("hospital.toml") + rules;
    desk.write("whole.toml", &whole);
    desk.write(
        "m.toml",
        &format!("{whole}[groups]\ntown = {:?}", Vec::from_iter((0..20).map(|own| format!("t{own}")))),
    );
    desk
}

#[test]
fn equal_groups_change_no_rules_value() {
    let desk = split_hospital();
    for options in ["--paths 20", "--paths 20 --set horizon=7 --set ambiguity.radius=0.05"] {
        let [whole, split] = ["whole", "m"].map(|file| desk.json(&format!("compare {file}.toml {options}")));
        for (rule, field) in (0..3).flat_map(|rule| [(rule, "value"), (rule, "worst_case_value")]) {
            assert_near(&split["policies"][rule][field], &[whole["policies"][rule][field].as_f64().unwrap()]);
        }
    }
}

#[test]
fn groups_are_summed_unless_they_are_asked_for() {
    let (desk, options) = (split_hospital(), "--rule trigger --paths 4 --set horizon=10");
    let whole = desk.json(&format!("simulate whole.toml {options}"));
    let path: Vec<f64> = serde_json::from_value(whole["states"]["I"]["mean"].clone()).unwrap();
    let split = desk.json(&format!("simulate m.toml {options} --by-group --out all.csv"));
    assert_near(&split["states"]["I"]["mean"], &path);
    assert_near(&split["states_by_group"]["I[t7]"], &Vec::from_iter(path.iter().map(|own| own / 20.0)));
    let text = desk.text(&format!("simulate m.toml {options} --out sums.csv"));
    assert!(text.lines().count() < 30 && text.lines().all(|line| line.len() < 160), "{text}");
    assert_eq!(["sums.csv", "all.csv"].map(|file| rows(&desk.read(file)).len()), [8 * 10, 21 * 8 * 10]);
}

#[test]
fn a_model_beyond_the_grid_is_checked_along_paths() {
    let desk = split_hospital();
    let sizes = desk.json("check m.toml --unset rules");
    assert_eq!(
        [&sizes["decisions"], &sizes["grid"], &sizes["groups"]["town"][19]],
        [&json!(40), &json!(null), &json!("t19")]
    );
    assert_says(
        &desk.text("check m.toml"),
        &["town × 20", "100 in all", "paths, which needs no grid", "every rule"],
    );
    // This passes 1 only at the highest shock, once the outbreak has grown.
    let broken = "check m.toml --unset rules --set transition.2.probability=if(shock>1.1,0.7+5*I,0.7)";
    assert_says(&desk.refusal(broken, 2), &["transition", "shock 1.2"]);
    assert_says(
        &desk.refusal("run m.toml --out study --set solve.planner=grid", 2),
        &["too large for the grid", "paths"],
    );
}

#[test]
fn outcomes_are_totals_in_heads() {
    let desk = desk_with(CLINIC);
    let policies = &desk.json("compare m.toml --out paths.csv")["policies"];
    // The ill are 0.9, 0.8, ... 0.4 on the six days.
    assert_near(&policies[0]["outcomes"]["sick"], &[3900.0]);
    assert_near(&policies[0]["outcomes"]["given"], &[0.6]);
    assert_near(&policies[1]["worst_case_outcomes"]["sick"], &[5400.0]);
    assert_eq!(policies[0]["outcome_errors"], json!({ "sick": 0.0, "given": 0.0 }));
    let table = desk.read("paths.csv");
    assert!(table.starts_with("policy,path,value,outcome.sick,outcome.given\n"), "{table}");
    assert_near(
        &json!(rows(&table)[0][2..].iter().map(|cell| number(cell)).collect::<Vec<_>>()),
        &[4.5, 3900.0, 0.6],
    );
    assert_says(
        &desk.text("compare m.toml"),
        &["days of illness", "3,900", "6 days, 2030-02-27 to 2030-03-05"],
    );
}

#[test]
fn a_rule_has_paths_of_heads_levers_and_stocks() {
    let desk = desk_with(CLINIC);
    let paths = desk.json("simulate m.toml --rule steady --out paths.csv --figure paths.svg");
    assert_near(&paths["states"]["ill"]["q50"], &[900.0, 700.0, 500.0]);
    assert_near(&paths["levers"]["dose"]["mean"], &[0.1; 3]);
    assert_near(&paths["stocks"]["tank"]["mean"], &[1.4, 1.2, 1.0]);
    assert_eq!(paths["dates"], json!(["2030-02-27", "2030-03-01", "2030-03-03"]));
    assert_says(
        &desk.read("paths.csv"),
        &["series,step,time,date,mean", "heads.ill,0,0,2030-02-27,900", "lever.dose,2,4,"],
    );
    assert_says(
        &desk.read("paths.svg"),
        &["Ill &lt;b&gt;", "Daily dose", "Tank level", "1 Mar", "Head count"],
    );
    assert_says(
        &desk.text("simulate m.toml --rule steady"),
        &["Ill <b>", "2030-03-03", "Tank level", "3,900"],
    );
    let later = desk.json("simulate m.toml --rule steady --step 2 --at ill=500,well=500 --stocks tank=1");
    assert_eq!(later["dates"], json!(["2030-03-03"]));
    assert_near(&later["outcomes"]["sick"], &[900.0]);
}

#[test]
fn a_rule_to_follow_must_be_named() {
    let desk = desk_with(CLINIC);
    assert_says(&desk.refusal("simulate m.toml", 2), &["--rule", "steady, idle"]);
    assert_says(&desk.refusal("simulate m.toml --rule stedy", 2), &["no rule `stedy`"]);
    assert_says(&desk.refusal("simulate sis.toml", 2), &["[rules.NAME]"]);
    assert_says(&desk.refusal("simulate m.toml --rule idle --figure paths.gif", 2), &[".png"]);
    assert_eq!(desk.json("simulate m.toml --unset rules.idle")["rule"], "steady");
}

#[test]
fn limits_and_stocks_that_fail_are_refused_with_the_situation() {
    let desk = desk_with(CLINIC);
    for command in ["check m.toml", "compare m.toml", "simulate m.toml --rule steady"] {
        let refusal = |edits: &str| desk.refusal(&format!("{command} {edits}"), 2);
        assert_says(
            &refusal("--set stocks.tank.start=0.3"),
            &["rules.steady", "`supply`", "m.toml:", "ill = 0.7"],
        );
        assert_says(
            &refusal("--set stocks.tank.start=0.3 --unset limits"),
            &["stocks.tank", "-0.1", "ill = 0.7"],
        );
        assert_says(
            &refusal("--set limits.floor=dose>=0.3"),
            &["no decision can meet", "`floor`", "ill = 0.9"],
        );
    }
    // With no rule to run into them, later steps are still reached.
    let refusal = |edit: &str| desk.refusal(&format!("check m.toml --unset rules --set {edit}"), 2);
    assert_says(&refusal("limits.floor=dose>=0.15*step"), &["no decision can meet", "`floor`", "step 2"]);
    assert_says(&refusal("stocks.tank.change=-0.3-dose"), &["stocks.tank", "the stock goes to"]);
}

#[test]
fn the_report_has_labels_dates_heads_and_outcomes() {
    let desk = desk_with(
        &CLINIC.replace("\"-dose\"", "\"-0.1\"").replace("min = 0, max = 0.2", "levels = [0, 0.1]"),
    );
    let study = desk.json("run m.toml --out study --figures svg");
    // A dose costs what it saves on the next day, so it pays on all but perhaps the last days.
    let sick = study["outcomes"]["reference"]["outcomes"]["sick"].as_f64().unwrap();
    assert!([3900.0, 4000.0].iter().any(|exact| (sick - exact).abs() < 1e-6), "{sick}");
    let page = desk.read("study/report.html");
    let parts = [
        "What to do for the next 2 days",
        "from 27 February 2030",
        "Daily dose: <b class=\"figure\">0.1</b>",
        "Days of illness",
        "5,400",
        "Ill &lt;b&gt;",
        "Tank level",
        "1 Mar",
    ];
    assert_says(&page, &parts);
    assert!(!page.contains("Ill <b>"));
    assert_says(
        &(desk.read("study/lever-1.svg") + &desk.read("study/stock-1.svg")),
        &["Daily dose", "Tank level"],
    );
    // The stored study has all that the page needs.
    desk.text("run m.toml --out shards --shard 1/1");
    desk.text("merge shards --out again");
    assert_eq!(desk.read("again/report.html"), page);
}

#[test]
fn a_study_of_groups_is_stored_and_drawn_by_compartment() {
    let desk = desk_with(
        "states = ['S', 'I']\nactions = ['free', 'careful']\nhorizon = 3\nstart = { S = 0.9, I = 0.1 }\n\
         cost = 'I + 0.05 * careful'\ngroups.age = ['young', 'old']\npolicy.I = ['free']\ngrid.action_resolution = 1\n\
         transition = [{ from = 'S', to = 'I', probability = 'is(free) * I' }]",
    );
    desk.text("run m.toml --out shards --shard 1/1");
    desk.text("merge shards --out again");
    assert_says(
        &desk.read("again/report.html"),
        &["Share in I<", "sums over the groups", "Of these, by age:", "Who takes “careful”, by age"],
    );
}

/// The budget buys a dose a day for one in a hundred, and only the old gain by it. Each town has its own best closure.
const WARDS: &str = r#"
states = ["open", "safe"]
actions = ["wait", "dose"]
horizon = 2
duration = 7
population = 2e5
calendar = { start = 2030-01-07, unit = "day" }
groups = { age = ["young", "<old>"], town = ["east", "west"] }
start = { open = 0.25 }
cost = "is(open) * harm[age] + (closure[town] - aim[town])^2 + max(safe - room, 0) / 100 - sent"
parameters = { room = 0.25, harm = { by = "age", values = [0, 1] }, aim = { by = "town", values = [0.25, 0.75] } }
levers = { closure = { by = "town", min = 0, max = 1 }, sent = { min = 0, max = 0.01 } }
stocks = { store = { start = 0.5, change = "-sent" }, river = { start = 3, change = 0, per_head = false } }
policy = { safe = ["wait"] }
limits = { budget = "dose <= 0.01" }
outcomes = { doses = "dose" }
rules = { idle = {} }
report = { events = { "Nobody is left" = "open < 0.01" } }
transition = [{ from = "open", to = "safe", probability = "is(dose)" }]
solve = { planner = "paths", iterations = 600 }
"#;

#[test]
fn the_first_screen_says_what_to_do_in_heads_and_by_group() {
    let desk = desk_with(WARDS);
    desk.text("run m.toml --out study --figures svg");
    let page = desk.read("study/report.html");
    let lead = page.split("<section").nth(1).unwrap().replace(r#" class="figure""#, "");
    let parts = [
        "What to do this week",
        "Sent: <b>2,000 per day</b>",
        "0.75\u{a0}for\u{a0}west",
        "Dose: <b>2,000 per day</b>",
        "&lt;old&gt;: <b>2,000</b>",
        "by 21 January 2030",
        "against 0 with no action and 0 under the rule “idle”",
        "Chance of “Nobody is left”: <b>never</b>",
        "assumes that the whole population is known",
    ];
    assert_says(&lead, &parts);
    let prose = page.split("<pre id=").next().unwrap().to_lowercase();
    for word in ["worst", "adversary", "reference law", "network", "<old>"] {
        assert!(!prose.contains(word), "{word}");
    }
    assert_says(&desk.read("study/state-2.svg"), &["room: 50,000"]);
    assert_says(&desk.read("study/action-1.svg"), &["limit: 2,000"]);
    assert_says(&desk.read("study/heat-3.svg"), &["closure, by town", "east", "0.75"]);
    // A stock is shown for the whole population, unless it is not per head. JSON keeps what `--stocks` takes.
    assert_says(&desk.text("simulate m.toml"), &["store  100,000", "river  3"]);
    assert_says(&desk.text("act study/policy.npz"), &["store = 0.5 (100,000 in all), river = 3"]);
    assert_near(&desk.json("simulate m.toml")["stocks"]["store"]["mean"], &[0.5, 0.5]);
}
