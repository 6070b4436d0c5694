//! Groups, the calendar, levers, stocks, limits and rates, against sums and solutions worked out by hand.

use hedgefield::population::{Batch, Drawn, Step};
use hedgefield_model::{Diagnostic, Loaded};

use super::{WALK, assert_close, assert_says, load};

/// Two ages in three regions, with everything that a step can have.
pub const REGIONS: &str = r#"states = ["S", "I"]
actions = ["wait", "jab"]
horizon = 3
duration = 2
start = { S = "99 * size[age]", "I['north']" = "size[age]" }
cost = "10 * ill + closure[region]^2 + sum(r in region, (closure[r] - previous(closure[r]))^2) + price * jab"
final_cost = "is(I) * size[age] + doses"

[groups]
age = ["0-64", "65+"]
region = ["north", "middle", "south"]

[parameters]
size = { by = "age", values = [3, 1] }
home = { by = ["age", "age"], values = [[0.5, 0.1], [0.2, 0.3]] }
away = { by = ["age", "age"], values = [[0.4, 0], [0.3, 0.1]] }
travel = { by = ["region", "region"], values = [[9, 0.1, 0], [0.05, 9, 0.02], [0, 0.03, 9]] }
price = { by = "step", values = [1, 2, 4, 8] }

[definitions]
contact = "home[age, b] + (1 - closure[region]) * away[age, b]"

[outcomes]
ill = "is(I) * (1 + is('65+'))"

[levers]
closure = { by = "region", min = 0, max = 1, start = 0.25 }

[stocks]
doses = { start = 1, change = "0.01 * time - jab" }

[limits]
clinics = { for = "r in region", holds = "jab[r] <= 0.1 * doses" }

[policy]
S = { jab = { max = 0.2 } }
I = ["wait"]

[shock]
values = [0.5, 2]
law = [0.5, 0.5]

[[transition]]
from = "S"
to = "I"
probability = "is(wait) * (1 - exp(-shock * sum(b in age, contact * (I[b, region] + 0.1 * I[b]))))"

[[transition]]
from = "I"
to = "I[r]"
for = "r in region"
probability = "travel[region, r]"

[[transition]]
from = "I['65+']"
to = "S['0-64']"
probability = "0.1 + 0.01 * step"
"#;

pub const RACE: &str = r#"states = ["A", "B", "C"]
actions = ["wait"]
horizon = 1
cost = "A"
transition = [{ from = "A", to = "B", rate = 1.5 }, { from = "A", to = "C", rate = 0.5 }]
"#;

pub fn batch_of(loaded: &Loaded, step: usize, cases: &[(Vec<f64>, Vec<f64>)]) -> Batch {
    let mut batch = Batch::of(&loaded.model);
    batch.resize(cases.len());
    batch.set_step(step);
    cases.iter().enumerate().for_each(|(case, (situation, decision))| batch.set(case, situation, decision));
    batch
}

/// The next shares and stocks, the payoff and the outcomes of one case.
fn results(loaded: &Loaded, step: &Step, shock: usize, case: usize) -> Vec<f64> {
    let (model, structure) = (&loaded.model, loaded.model.structure());
    let next = (0..model.states.count() + structure.stocks.len()).map(|entry| step.next(shock, entry));
    let outcomes = (0..structure.outcomes.len()).map(|outcome| step.outcome(shock, outcome));
    next.chain([step.payoff(shock)]).chain(outcomes).map(|column| column[case]).collect()
}

/// One case's [`results`] under one shock value, which both ways of stepping must agree on.
pub fn stepped(loaded: &Loaded, batch: &Batch, shock: usize) -> Result<Vec<f64>, Diagnostic> {
    let (model, shocks) = (&loaded.model, vec![shock; batch.len()]);
    let (mut all, mut own) = (Step::of(model, model.shock.count()), Step::of(model, 1));
    model.dynamics.step(batch, &mut all).map_err(|error| loaded.explain(error))?;
    model
        .dynamics
        .step_drawn(batch, Drawn { shocks: &shocks, among: model.shock.count() }, &mut own)
        .unwrap();
    assert_close(&results(loaded, &own, 0, 0), &results(loaded, &all, shock, 0));
    Ok(results(loaded, &own, 0, 0))
}

fn from_first_state(text: &str, edits: &[&str]) -> Result<Vec<f64>, Diagnostic> {
    let loaded = load(text, edits)?;
    stepped(&loaded, &batch_of(&loaded, 0, &[(vec![1.0, 0.0, 0.0], vec![1.0; 3])]), 0)
}

#[test]
fn a_step_with_groups_matches_loops_written_by_hand() {
    let loaded = load(REGIONS, &[]).unwrap();
    let mut shares = Vec::from_iter((1..=12).map(|place| f64::from(place) / 78.0));
    let (jabs, closure, before) = ([0.0, 0.1, 0.2, 0.05, 0.15, 0.01], [0.1, 0.9, 0.5], [0.3, 0.2, 1.0]);
    let policy = jabs.iter().flat_map(|jab| [1.0 - jab, *jab]).chain([1.0, 0.0].repeat(6));
    let batch =
        batch_of(&loaded, 2, &[([&shares[..], &[0.7], &before].concat(), policy.chain(closure).collect())]);

    let (home, away) = ([[0.5, 0.1], [0.2, 0.3]], [[0.4, 0.0], [0.3, 0.1]]);
    let travel = [[0.0, 0.1, 0.0], [0.05, 0.0, 0.02], [0.0, 0.03, 0.0]];
    let (mut doses, mut cost, mut ill) = (0.7, 0.0, 0.0);
    for time in [4.0, 5.0] {
        let (now, changes) = (shares.clone(), (0..3).map(|r| f64::powi(closure[r] - before[r], 2)));
        cost += changes.sum::<f64>();
        doses += 0.01 * time;
        for (age, region) in (0..6).map(|cell| (cell / 3, cell % 3)) {
            let (s, i) = (3 * age + region, 6 + 3 * age + region);
            let met = |b: usize| now[6 + 3 * b + region] + 0.1 * now[6 + 3 * b..][..3].iter().sum::<f64>();
            let force: f64 =
                (0..2).map(|b| (home[age][b] + (1.0 - closure[region]) * away[age][b]) * met(b)).sum();
            let mut moves = vec![(s, i, now[s] * (1.0 - jabs[s]) * (1.0 - (-2.0 * force).exp()))];
            moves.extend((0..3).map(|r| (i, 6 + 3 * age + r, now[i] * travel[region][r])));
            moves.push((i, region, now[i] * 0.12 * age as f64));
            for (from, to, amount) in moves {
                shares[from] -= amount;
                shares[to] += amount;
            }
            ill += now[i] * (1 + age) as f64;
            cost += (now[s] + now[i]) * closure[region].powi(2) + 4.0 * now[s] * jabs[s];
            doses -= now[s] * jabs[s];
        }
    }
    assert_close(
        &stepped(&loaded, &batch, 1).unwrap(),
        &[shares, vec![doses, cost + 10.0 * ill, ill]].concat(),
    );

    let (model, mut gaps) = (&loaded.model, [0.0; 3]);
    let limits = model.structure().limits.as_ref().unwrap();
    limits.gaps.values(&batch, &mut gaps).unwrap();
    assert_close(&gaps[1..2], &[(2.0 * 0.1 + 5.0 * 0.15) / 78.0 - 0.07]);
    assert_eq!((&*limits.list[1].name, &limits.list[1].entries[..]), ("clinics[middle]", &[3, 9][..]));
    let heads = [297.0, 297.0, 297.0, 99.0, 99.0, 99.0, 3.0, 0.0, 0.0, 1.0, 0.0, 0.0];
    assert_close(model.start.as_ref().unwrap(), &heads.map(|heads| heads / 1192.0));
    assert_eq!(model.states.names[4], "S[65+, middle]");
}

#[test]
fn rates_match_closed_forms() {
    let near = |found: f64, wanted: f64| assert!((found / wanted - 1.0).abs() < 1e-7, "{found} {wanted}");
    let found = from_first_state(RACE, &[]).unwrap();
    near(found[1], 0.75 * (1.0 - (-2.0_f64).exp()));
    near(found[3], 0.5 * (1.0 - (-2.0_f64).exp()));
    // A fast rate, a rate that jumps, one that swings, and a payoff with a kink.
    near(from_first_state(RACE, &["transition.0.rate=999.5", "duration=3"]).unwrap()[2], 0.0005);
    let jump = ["transition.0.rate=if(time < 0.7, 0, 1)", "transition.1.rate=0", "duration=2.5"];
    near(from_first_state(RACE, &jump).unwrap()[0], (-1.8_f64).exp());
    let swing = ["transition.0.rate=0.1 * (1 + sin(3 * time))", "transition.1.rate=0", "duration=40"];
    near(from_first_state(RACE, &swing).unwrap()[0], (-4.0 - (1.0 - 120_f64.cos()) / 30.0).exp());
    near(from_first_state(RACE, &["cost=max(A - 0.5, 0)"]).unwrap()[3], 0.25 - 0.25 * 2_f64.ln());

    // An outbreak from one case in a billion keeps its relative accuracy.
    let loaded = load(RACE, &["transition.0.rate=0.5 * B", "transition.1.rate=0", "duration=30"]).unwrap();
    let found =
        stepped(&loaded, &batch_of(&loaded, 0, &[(vec![1.0 - 1e-9, 1e-9, 0.0], vec![1.0; 3])]), 0).unwrap();
    near(found[1], 1.0 / (1.0 + (1e9 - 1.0) * (-15.0_f64).exp()));
}

#[test]
fn an_integrated_case_does_not_depend_on_its_neighbours() {
    let loaded = load(RACE, &["transition.0.rate=40 * B", "duration=2"]).unwrap();
    let cases =
        Vec::from_iter((0..70).map(|case| 0.8_f64.powi(case)).map(|b| (vec![1.0 - b, b, 0.0], vec![1.0; 3])));
    let mut step = Step::of(&loaded.model, 1);
    loaded.model.dynamics.step(&batch_of(&loaded, 0, &cases), &mut step).unwrap();
    for case in [0, 33, 69] {
        let alone = stepped(&loaded, &batch_of(&loaded, 0, &cases[case..=case]), 0).unwrap();
        assert_eq!(alone, results(&loaded, &step, 0, case));
    }
}

#[test]
fn a_split_agent_keeps_its_mean_position() {
    let reverting = ["split=true", "noise", "next=state + 0.3 * (mean(state) - state)"];
    let loaded = load(WALK, &reverting).unwrap();
    let batch = batch_of(&loaded, 0, &[(vec![0.5, 0.2, 0.3], [1.0, 0.0].repeat(3))]);
    // The mean is 0.8, so the three states land on 0.24, 0.94 and 1.64.
    let wanted = [0.5 * 0.76 + 0.2 * 0.06, 0.5 * 0.24 + 0.2 * 0.94 + 0.3 * 0.36, 0.3 * 0.64, 0.8];
    assert_close(&stepped(&loaded, &batch, 0).unwrap(), &wanted);
    assert_says(load(WALK, &["split=true", "next=state + noise / 2"]), &["-0.5 lands on no state", "clamp"]);

    let square =
        ["split=true", "noise", "cost=0", "states={a=[0,0], b=[1,0], c=[0,2], d=[1,2]}", "next=[0.25, 1]"];
    let loaded = load(WALK, &square).unwrap();
    let batch = batch_of(&loaded, 0, &[(vec![0.25; 4], [1.0, 0.0].repeat(4))]);
    assert_close(&stepped(&loaded, &batch, 0).unwrap(), &[0.375, 0.125, 0.375, 0.125, 0.0]);
}

#[test]
fn a_models_own_name_wins_over_a_built_in_one() {
    let own = ["parameters={ time = 2, step = 3, pi = 5, duration = 7 }", "cost=time * step * pi * duration"];
    assert!((from_first_state(RACE, &own).unwrap()[3] - 210.0).abs() < 1e-10);
}

#[test]
fn steps_have_dates() {
    let dates = |edits: &[&str]| load(REGIONS, edits).unwrap().model.structure().calendar.dates.join(" ");
    assert_eq!(
        dates(&["calendar={ start = 2028-02-15, unit = 'Weeks' }"]),
        "2028-02-15 2028-02-29 2028-03-14 2028-03-28"
    );
    assert_eq!(
        dates(&["calendar={ start = '2026-12-31', unit = 'month' }"]),
        "2026-12-31 2027-02-28 2027-04-30 2027-06-30"
    );
}

#[test]
fn bad_structure_is_refused_at_its_place() {
    let cases: [(&str, &[&str]); 24] = [
        ("parameters.home.values.1=[1, 2, 3]", &["parameters.home.values.1", "3 entries, but `age` has 2"]),
        ("parameters.price.values=[1, 2]", &["the horizon has 3 steps"]),
        ("parameters.size.by=ages", &["did you mean `age`?"]),
        ("cost=size[region]", &["an index of `region`, where `size` has `age`"]),
        ("cost=size", &["write it as `size[age]`"]),
        ("cost=I['65']", &["not a label", "`65+`"]),
        ("cost=I[north]", &["put a label in quotes"]),
        ("cost=I[age, '65+']", &["a second index of `age`"]),
        ("cost=age > 64", &["`age` names a part of `age`, and is not a number"]),
        ("cost=contact", &["model.toml:21:", "the index `b` has no value"]),
        ("cost=sum(age in age, 1)", &["already an index"]),
        ("final_cost=jab", &["no value after the last step"]),
        ("final_reward=1", &["write `final_cost`"]),
        ("limits.clinics=jab * closure['north'] <= 1", &["not linear"]),
        ("limits.clinics=min(jab, 0.1) <= 1", &["`min(jab, 0.1)` is not linear"]),
        ("limits.clinics=I <= 0.1", &["nothing in this limit is decided"]),
        ("limits.clinics=jab[region] <= 0.1", &["for = \"r in region\""]),
        ("limits.clinics=0 <= jab <= 0.1", &["one comparison"]),
        ("levers.closure.start=2", &["use 0 to 1"]),
        ("rules.mine.closure=size[age]", &["differs between groups that share one `closure`"]),
        ("duration=1.5", &["use a whole number"]),
        ("transition.2={ from = 'I', to = 'S', rate = 1 }", &["cannot mix rates with probabilities"]),
        ("transition.2={ from = 'I', to = 'S', flow = '0.1 * I' }", &["index its shares with `[age]`"]),
        ("labels.s=Susceptible", &["did you mean `S`?"]),
    ];
    for (edit, phrases) in cases {
        assert_says(load(REGIONS, &[edit]), phrases);
    }
    assert_says(load(REGIONS, &["horizon", "discount=0.9"]), &["model.toml:18:", "needs a horizon"]);
    assert_says(from_first_state(RACE, &["transition.0.rate=A - 0.8"]), &["the rate is -", "at time 0."]);
    assert_says(
        from_first_state(
            RACE,
            &["transition.0.rate=1e9", "transition.1={ from = 'B', to = 'A', rate = 1e9 }"],
        ),
        &["could not be integrated"],
    );
    let labels = format!("[{}]", Vec::from_iter((0..500).map(|label| label.to_string())).join(","));
    assert_says(load(RACE, &[&format!("groups={{ a = {labels}, b = {labels} }}")]), &["750,000 states"]);
}

#[test]
fn likely_slips_with_groups_get_warnings() {
    let warnings = |edit: &str| format!("{:?}", load(REGIONS, &[edit]).unwrap().warnings);
    assert_eq!(warnings("population=1192"), "[]");
    assert!(warnings("population=1500").contains("sum to 1192"));
    assert!(warnings("outcomes.ill=I[age] * size[age]").contains("a second time"));
    assert_says(load(REGIONS, &["cost=home[age]"]), &["`home[age, b]`, inside `sum(b in age, ...)`"]);
    assert_says(load(REGIONS, &["transition.1.for"]), &["add `for = \"r in region\"`"]);
    assert_says(load(REGIONS, &["cost=price[step - 1]"]), &["cannot be shifted"]);
}
