//! Policies followed on the unrounded model, against closed forms and a plain estimator.

use std::sync::Arc;

use hedgefield::population::{Batch, Dynamics, Step};
use hedgefield::{Model, Silent};
use hedgefield_cli::Saved;
use hedgefield_model::{Edit, Loaded, Source};
use serde_json::Value;

use crate::{Desk, number, rows};

/// Each agent lands in `b` with probability 0.5, and the second step costs that share squared.
const COINS: &str = r#"states = { a = 0, b = 1 }
actions = ["wait"]
horizon = 2
cost = "b^2"
start = { a = 1 }
"#;

fn field(answer: &Value, name: &str) -> f64 {
    answer[name].as_f64().unwrap_or_else(|| panic!("no {name} in {answer}"))
}

/// The value must lie within four standard errors, plus `slack`, of `expected`.
#[track_caller]
fn assert_near(answer: &Value, expected: f64, slack: f64) {
    let (value, error) = (field(answer, "value"), field(answer, "standard_error"));
    assert!((value - expected).abs() <= 4.0 * error + slack, "{value} ± {error}, expected {expected}");
}

#[track_caller]
fn assert_claim_holds(answer: &Value) {
    let (claim, simulated) = (field(answer, "value"), field(answer, "simulated_value"));
    assert!((claim / simulated - 1.0).abs() <= 0.03 && answer["agrees"] == true, "{answer}");
}

fn transition(from: &str, to: &str, amount: &str) -> String {
    format!("[[transition]]\nfrom = \"{from}\"\nto = \"{to}\"\n{amount}\n")
}

/// A desk with `model` solved and saved as `p.npz`.
fn solved(model: &str, options: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.toml", model);
    desk.answer(&format!("solve m.toml --out p.npz {options}"));
    desk
}

/// The hospital model written out by hand: the mean and standard error of plain discounted sums.
fn plain_hospital_cost(policy: &hedgefield::Policy, paths: usize) -> (f64, f64) {
    let mut populations = [0.95, 0.002, 0.002, 0.0001, 0.0459].repeat(paths);
    let (mut totals, mut random) = (vec![0.0; paths], 1_u64);
    for step in 0..320 {
        let choices = policy.act_many(&populations, &[], 0, &Silent).unwrap();
        for ((shares, choice), total) in populations.chunks_mut(5).zip(choices.chunks(15)).zip(&mut totals) {
            random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let uniform = (random >> 11) as f64 / 2_f64.powi(53);
            let shock = [0.85, 1.0, 1.2][usize::from(uniform >= 0.3) + usize::from(uniform >= 0.75)];
            let ([s, e, i, h, r], [free, distance, vaccinate]) =
                (<[f64; 5]>::try_from(&*shares).unwrap(), [choice[0], choice[1], choice[2]]);
            let cost = i + 200.0 * (h - 0.002).max(0.0) + s * (0.02 * distance + 0.3 * vaccinate);
            *total += 0.97_f64.powi(step) * cost;
            let infected = s * (free + 0.2 * distance) * (1.0 - (-0.9 * shock * i).exp());
            let recovered = r + s * vaccinate + 0.57 * i + 0.4 * h;
            let susceptible = s * (1.0 - vaccinate) - infected;
            shares.copy_from_slice(&[
                susceptible,
                0.3 * e + infected,
                0.4 * i + 0.7 * e,
                0.6 * h + 0.03 * i,
                recovered,
            ]);
        }
    }
    let mean = totals.iter().sum::<f64>() / paths as f64;
    (mean, totals.iter().map(|total| (total - mean).powi(2)).sum::<f64>().sqrt() / paths as f64)
}

#[test]
fn the_hospital_policy_holds_on_the_real_population() {
    let desk = Desk::new();
    assert_claim_holds(&desk.json("solve hospital.toml --out p.npz"));
    let answer = desk.json("simulate p.npz");
    assert!(
        field(&answer, "value") <= 0.178 && field(&answer, "standard_error") < 2e-4,
        "{}",
        answer["value"]
    );
    let (plain, error) = plain_hospital_cost(&Saved::open(&desk.path("p.npz")).unwrap().policy, 4000);
    println!("plain {plain} ± {error}; simulated {} ± {}", answer["value"], answer["standard_error"]);
    assert_near(&answer, plain, 4.0 * error);

    let constant = &answer["best_constant"];
    assert_near(constant, 0.2151, 1e-3);
    assert_eq!([&constant["policy"]["S"]["vaccinate"], &constant["policy"]["S"]["distance"]], [0.01, 0.0]);
    assert!(field(constant, "advantage") > 0.03);

    let gap = |agents: u64| {
        let finite = desk.json(&format!("simulate p.npz --paths 200 --agents {agents}"));
        (field(&finite, "value") - field(&answer, "value")).abs()
    };
    assert!(gap(1000) > 0.01 && gap(10_000_000_000) < 5e-4);
}

#[test]
fn an_even_grid_is_flagged_on_the_hospital() {
    let desk = Desk::new();
    let solve = "solve hospital.toml --set grid.resolution=32";
    let answer = desk.refuted_json(solve);
    assert!(answer["agrees"] == false && field(&answer, "simulated_value") > 0.22, "{answer}");
    let text = desk.refuted(&format!("{solve} --set grid.projection=nearest"));
    for phrase in ["DISAGREES", "constant policy does better", "Remove grid.resolution"] {
        assert!(text.contains(phrase), "{text}");
    }
}

#[test]
fn eradication_takes_one_exact_path() {
    let desk = Desk::new();
    let answer = desk.json("solve eradication.toml --out p.npz");
    assert!(["value", "simulated_value"].iter().all(|name| (field(&answer, name) - 15.615).abs() <= 0.005));
    let answer = desk.json("simulate p.npz --out paths.csv");
    assert_eq!((field(&answer, "paths"), field(&answer, "standard_error")), (1.0, 0.0));
    assert_near(&answer, 15.61525, 1e-4);
    let table = desk.read("paths.csv");
    assert!(table.starts_with("series,step,mean,q05,q25,q50,q75,q95\nshare.S,0,0.4,"));
    let distancing =
        rows(&table).into_iter().filter(|row| row[0] == "action.distance" && number(row[5]) > 0.0);
    assert_eq!(distancing.count(), 28);
    let study = desk.json("run eradication.toml --out study");
    assert_claim_holds(&study["radii"][0]);
}

#[test]
fn no_law_in_the_ball_does_worse_than_the_adversary() {
    let desk = Desk::new();
    let claim = desk.json("solve hospital.toml --set ambiguity.radius=0.03 --out p.npz");
    assert_claim_holds(&claim);
    let worst = desk.json("simulate p.npz --adversary --paths 300");
    assert!((field(&claim, "value") / field(&worst, "value") - 1.0).abs() <= 0.03);
    // Each spends the whole radius, but for the reference law.
    for law in ["0.3,0.45,0.25", "0.1,0.65,0.25", "0.3,0.3,0.4", "0.215,0.45,0.335", "0.5,0.25,0.25"] {
        let fixed = desk.json(&format!("simulate p.npz --law {law} --paths 300"));
        let error = field(&fixed, "standard_error").hypot(field(&worst, "standard_error"));
        assert!(field(&fixed, "value") <= field(&worst, "value") + 3.0 * error, "{law}");
    }
}

#[test]
fn four_agents_pay_for_their_variance() {
    let motions = [
        transition("a", "b", "probability = 0.5"),
        transition("a", "b", "flow = \"1.5 * a\"") + &transition("b", "a", "flow = \"a\""),
        transition("a", "b", "flow = \"0.2 * a\"") + &transition("a", "b", "probability = 0.3"),
        "next = \"noise\"\n[noise]\nvalues = [0, 1]\nlaw = [0.5, 0.5]\n".into(),
    ];
    for motion in motions {
        let desk = solved(&format!("{COINS}{motion}"), "");
        assert_near(&desk.json("simulate p.npz"), 0.25, 1e-12);
        for agents in [4, 100, 1_000_000] {
            let answer = desk.json(&format!("simulate p.npz --agents {agents} --paths 20000"));
            assert!(field(&answer, "standard_error") < 0.002);
            assert_near(&answer, 0.25 + 0.25 / f64::from(agents), 0.0);
        }
    }
}

#[test]
fn agents_draw_their_own_actions_and_start_without_bias() {
    let model = "states = ['a', 'b']\nactions = ['wait', 'go']\nhorizon = 1\ncost = 'go^2 + b'\n\
                 start = { a = 1 }\npolicy = { a = { go = [0.5] }, b = ['wait'] }\n";
    let desk = solved(model, "");
    assert_near(&desk.json("simulate p.npz --agents 4 --paths 20000"), 0.3125, 0.0);
    // The one agent is in b a tenth of the time, and otherwise goes half the time.
    assert_near(&desk.json("simulate p.npz --agents 1 --paths 20000 --at a=0.9,b=0.1"), 0.55, 0.0);
}

#[test]
fn a_flow_through_an_empty_state_has_no_form_for_agents() {
    let flows = transition("a", "b", "flow = \"a / 2\"") + &transition("b", "c", "flow = \"a / 2\"");
    let desk = solved(&format!("{}{flows}", COINS.replace("b = 1", "b = 1, c = 2")), "");
    let message = desk.refusal("simulate p.npz --agents 10", 2);
    assert!(message.contains("no N-agent form") && message.contains("`b`"), "{message}");
}

#[test]
fn a_discount_near_one_ends_and_counts_its_tail() {
    let model = "states = ['a', 'b']\nactions = ['wait']\ndiscount = 0.999999\ncost = 'b^2'\n\
                 start = { a = 1 }\n[shock]\nvalues = [0.2, 0.6]\nlaw = [0.5, 0.5]\n";
    let moves = transition("a", "b", "probability = \"shock\"")
        + &transition("b", "a", "probability = \"1 - shock\"");
    // The next share is the shock, so the cost averages 0.2. This grid claims twice that.
    let desk = solved(&format!("{model}{moves}"), "--set grid.resolution=1");
    let answer = desk.json("simulate p.npz --paths 8");
    assert_near(&answer, 0.2 * 0.999999e6, 0.0);
    assert!(field(&answer, "standard_error") < 2e3 && field(&answer, "steps") < 2e5);
}

#[test]
fn without_a_start_paths_average_over_the_grid() {
    let desk = Desk::new();
    let claim = desk.json("solve coin-toss.toml --set ambiguity.radius=0.5 --out p.npz");
    assert!(claim.get("simulated_value").is_none());
    let answer = desk.json("simulate p.npz --adversary");
    assert_near(&answer, field(&claim, "value"), 1e-5);
    assert_eq!(answer["best_constant"]["exhaustive"], false);
    assert_near(&desk.json("simulate p.npz --adversary --at h0=1"), 0.698457388, 1e-5);
}

#[test]
fn a_seed_gives_one_answer_whatever_the_threads() {
    let desk = Desk::new();
    desk.text("solve seir.toml --out p.npz");
    let run = |more: &str| desk.json(&format!("simulate p.npz --agents 50 --paths 70 {more}"));
    assert_eq!(run("--threads 1"), run("--threads 3"));
    assert_ne!(run("--seed 1")["value"], run("")["value"]);
    for (options, phrase) in [
        ("--paths 0", "--paths: 0 is out of range"),
        ("--paths 1", "no standard error"),
        ("--agents 0", "--agents: 0 is out of range"),
        ("--law 0.5,0.5", "--law: the law has 2 weights"),
        ("--at X=1", "`X` is not a state"),
        ("--out p.npz", "policy file itself"),
    ] {
        let message = desk.refusal(&format!("simulate p.npz {options}"), 2);
        assert!(message.contains(phrase), "{message}");
    }
}

#[test]
fn an_infection_that_returns_is_not_rounded_to_extinction() {
    // Immunity wanes, so the best policy is tempted by any cell that leaks to no infection at all.
    let desk = Desk::new();
    let waning = "[[transition]]\nfrom = 'R'\nto = 'S'\nprobability = 0.02\n\n[policy]";
    desk.write("waning.toml", &desk.read("hospital.toml").replace("\n[policy]", &format!("\n{waning}")));
    let answer = desk.json("solve waning.toml --set discount=0.99 --set start={S=0.99998,E=1e-5,I=1e-5} --set grid.max_points=200000");
    let [claimed, simulated] = ["value", "simulated_value"].map(|field| answer[field].as_f64().unwrap());
    assert!((claimed / simulated - 1.0).abs() < 0.03, "{answer}");
}

#[test]
fn check_tries_a_fitted_model_inside_the_simplex() {
    let message = Desk::new().refusal("check hospital.toml --set transition.2.probability=9*E*I", 2);
    assert!(message.contains("at the population"), "{message}");
}

#[test]
fn a_constant_in_the_cost_hides_nothing() {
    let desk = Desk::new();
    for constant in [0, 1, 1000] {
        desk.write(
            "m.toml",
            &desk.read("hospital.toml").replace("cost = \"", &format!("cost = \"{constant} + ")),
        );
        let text = desk.refuted("solve m.toml --set grid.resolution=32 --set grid.projection=nearest");
        assert!(text.contains("DISAGREES") && text.contains("constant policy does better"), "{text}");
    }
    let text = desk.text("solve m.toml");
    let line = |label: &str| text.lines().find(|line| line.trim().starts_with(label)).unwrap();
    assert!(
        line("Grid's claim").split_once("33333.5").is_some_and(|(_, rest)| rest.find(',') == Some(4)),
        "{text}"
    );
    assert!(line("Value").contains("standard error") && line("Grid's claim").contains("agrees"), "{text}");
}

#[test]
fn rare_paths_get_more_paths_or_a_warning() {
    let desk = solved(&format!("{COINS}{}", transition("a", "b", "probability = 0.008")), "");
    let answer = desk.json("simulate p.npz --agents 1");
    assert!(answer["skewed"] == false && field(&answer, "paths") > 1000.0, "{}", answer["paths"]);
    assert_near(&answer, 0.008, 0.0);
    assert_eq!(desk.json("simulate p.npz --agents 1 --paths 1e3")["paths"], 1000);
    assert!(desk.text("simulate p.npz --agents 1 --paths 1e3").contains("UNRELIABLE"));
    assert!(!desk.text("simulate p.npz --agents 1e6").contains("UNRELIABLE"));
    assert!(desk.refusal("simulate p.npz --agents 2.5", 2).contains("whole number"));
}

#[test]
fn a_flow_is_netted_against_the_probability_that_leads_back() {
    let moves = transition("a", "b", "flow = \"a + 0.25 * b\"") + &transition("b", "a", "probability = 0.5");
    let desk = solved(&format!("{COINS}{moves}"), "");
    // Everyone leaves a, and each of the four in b goes back with chance 1/4.
    for (at, mean) in [("a=4,b=4", 7.0_f64 / 8.0), ("b=4", 3.0 / 4.0)] {
        let (agents, now) = if at == "b=4" { (4.0_f64, 1.0) } else { (8.0, 0.25) };
        let answer = desk.json(&format!("simulate p.npz --at {at} --agents {agents} --paths 2e4"));
        assert_near(&answer, now + mean.powi(2) + 0.75 / agents.powi(2), 0.0);
    }
    desk.text("solve sis.toml --out p.npz");
    let run = |more: &str| desk.json(&format!("simulate p.npz --at S=0.1,I=0.9 --law 0,0,1 {more}"));
    assert_near(&run("--agents 1e10"), field(&run(""), "value"), 1e-4);
    desk.text("simulate p.npz --agents 20");
}

#[test]
fn a_horizon_can_be_joined_at_a_later_step() {
    let desk = solved(&format!("{COINS}{}", transition("a", "b", "probability = 0.5")), "--set horizon=3");
    for (step, value) in [(0, 0.8125), (1, 0.25), (2, 0.0)] {
        assert_near(&desk.json(&format!("simulate p.npz --step {step}")), value, 1e-12);
    }
    assert!(desk.refusal("simulate p.npz --step 3", 2).contains("use 0 to 2"));
}

#[test]
fn answers_say_what_they_rest_on() {
    let desk = Desk::new();
    let says =
        |line: &str, phrase: &str| assert!(desk.run(line).stdout.contains(phrase), "{line}: no {phrase}");
    desk.answer("solve hospital.toml --set solve.planner=grid --set grid.max_points=2000 --out p.npz");
    says("simulate p.npz --paths 8 --at S=0.5,I=0.5", "OUTSIDE");
    says("act p.npz --step 3", "--step changes nothing");
    desk.text("learn sis.toml --set learn.seeds=1 --set learn.updates=20000 --out p.npz");
    says("simulate p.npz --paths 8", "learned (seed");
    desk.text("solve sis.toml --unset discount --unset learn --unset study --unset grid.projection --set average=true --out p.npz");
    says("act p.npz --at S=0.5,I=0.5", "per step in the long run");
    says("act p.npz --at S=0.5,I=0.5", "one-off loss");
}

#[test]
fn slips_are_named() {
    let desk = Desk::new();
    desk.text("solve sis.toml --out p.npz");
    assert!(desk.refusal("solve p.npz", 2).contains("this is a saved policy"));
    assert!(desk.refusal("solve hospital.toml --set grid.agreement=2", 2).contains("0.02"));
    // Marks each entry in the zip file's directory as deflated.
    let mut bytes = std::fs::read(desk.path("p.npz")).unwrap();
    for place in 0..bytes.len() {
        if bytes[place..].starts_with(b"PK\x01\x02") {
            bytes[place + 10] = 8;
        }
    }
    std::fs::write(desk.path("p.npz"), bytes).unwrap();
    assert!(desk.refusal("act p.npz --at S=1", 2).contains("it is compressed"));
}

/// The same dynamics, which ask for large batches.
struct Costly(Arc<dyn Dynamics>);

impl Dynamics for Costly {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        self.0.step(batch, step)
    }

    fn is_costly(&self) -> bool {
        true
    }
}

#[test]
fn the_size_of_a_batch_changes_no_result() {
    let source =
        Source { name: "hospital".into(), text: include_str!("../../../../models/hospital.toml").into() };
    let edits = ["solve.planner=grid", "grid.max_points=5000", "ambiguity.radius=0.05"]
        .map(|edit| Edit::Set(edit.into()));
    let Loaded { model, options, .. } = hedgefield_model::load(&source, &edits).unwrap();
    let costly = Model { dynamics: Arc::new(Costly(model.dynamics.clone())), ..model.clone() };
    let [plain, costly] = [model, costly].map(|model| hedgefield::solve(&model, &options, &Silent).unwrap());
    assert!(
        plain.policy.grid().unwrap().record() == costly.policy.grid().unwrap().record()
            && plain.audit == costly.audit
    );
}
