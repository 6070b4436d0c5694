//! The best possible value, against optima that are known in closed form, and the policy for restless bandits.

use hedgefield::control::{Context, Controller, Named};
use hedgefield::population::{Batch, Curvature};
use hedgefield::{BestPossible, BoundMethod, Replanner, Silent, SimulateOptions};

use super::load;

/// Everybody crosses by one of three ferries, and dislikes crowds.
const FERRIES: &str = r#"states = { quay = 0, red = 1, green = 2, blue = 3 }
actions = { take_red = 1, take_green = 2, take_blue = 3 }
horizon = 2
next = "action"
cost = "is(red) * red + is(green) * green + is(blue) * blue"
start = { quay = 1 }
"#;

/// A guess at a coin. Fair guesses cost 1/4 under any law, and the adversary is then indifferent.
const GUESS: &str = r#"states = ["all"]
horizon = 3
cost = "(guess - shock)^2"
start = { all = 1 }
levers.guess = { min = 0, max = 1 }
shock = { values = [0, 1], law = [0.7, 0.3] }
ambiguity.radius = 0.4
"#;

/// Machines break, and a tenth of them can be in repair. At best 0.1 * 0.5 / 0.1 of them work.
const MACHINES: &str = r#"states = ["up", "down"]
actions = ["wait", "repair"]
average = true
reward = "up"
start = { up = 1 }
limits.crew = "repair <= 0.1"
transition = [
    { from = "up", to = "down", probability = 0.1 },
    { from = "down", to = "up", probability = "0.5 * is(repair)" },
]
"#;

/// A poor start for the search.
struct Idle(Vec<f64>);

impl Controller for Idle {
    fn decide(&self, batch: &mut Batch, _: Context) -> hedgefield::Result<()> {
        batch.decision_columns_mut().zip(&self.0).for_each(|(column, &own)| column.fill(own));
        Ok(())
    }
}

fn best(text: &str, edits: &[&str]) -> Option<BestPossible> {
    let loaded = load(text, edits).unwrap();
    let idle = Idle(loaded.model.least_decision());
    hedgefield::best_possible(&loaded.model, &loaded.options.ambiguity, &idle, &Silent).unwrap()
}

#[track_caller]
fn assert_just_below(best: Option<BestPossible>, optimum: f64, proved: bool) {
    let best = best.unwrap();
    assert!(
        best.value <= optimum && best.value > optimum - 0.02 * optimum.abs(),
        "{best:?} against {optimum}"
    );
    assert_eq!(best.proved, proved);
}

#[test]
fn a_convex_model_gets_a_proof() {
    assert_just_below(best(FERRIES, &[]), 1.0 / 3.0, true);
    let limited = 0.1 * 0.1 + 2.0 * 0.45 * 0.45;
    assert_just_below(best(FERRIES, &["limits.seats=\"take_red <= 0.1\""]), limited, true);
    assert_just_below(best(FERRIES, &["limits.seats=\"take_red == 0.1\""]), limited, true);
    assert_just_below(best(FERRIES, &["limits.seats=\"take_red <= 0.9\""]), 1.0 / 3.0, true);
    assert_just_below(best(FERRIES, &["horizon", "discount=0.5"]), 1.0 / 3.0, true);
    assert_just_below(
        best(FERRIES, &["horizon=1", "final_cost=\"red^2 + green^2 + 2 * blue^2\""]),
        0.4,
        true,
    );
}

#[test]
fn an_indifferent_adversary_leaves_the_bound_tight() {
    assert_just_below(best(GUESS, &[]), 0.75, true);
    assert_just_below(best(GUESS, &["ambiguity.radius=0.1"]), 3.0 * 0.4 * 0.6, true);
}

#[test]
fn a_change_of_lever_and_a_stock_count() {
    // The derivatives vanish at 0.6 and then 0.8, which cost 0.16 + 0.36 and 0.04 + 0.04.
    let edits = ["horizon=2", "levers.guess.start=0", "cost=\"(guess - 1)^2 + (guess - previous(guess))^2\""];
    assert_just_below(best(GUESS, &edits), 0.6, true);
    let stock = ["stocks.fuel={ start = 1.5, change = \"-guess\" }", "limits.tank=\"guess <= fuel\""];
    assert_just_below(best(GUESS, &[stock[0], stock[1], "cost=\"(guess - 1)^2\""]), 0.75, true);
}

#[test]
fn other_models_get_an_estimate_or_nothing() {
    // The search starts in the worse of two valleys.
    let valleys = "cost=\"min(1 + guess^2, 0.5 + 20 * (guess - 0.9)^2)\"";
    assert_just_below(best(GUESS, &[valleys]), 1.5, false);
    assert_eq!(best(GUESS, &["cost=\"if(guess > 0.9, 0, 1 + guess)\""]), None);
    assert_eq!(best(GUESS, &["horizon", "average=true"]), None);
}

#[test]
fn a_large_tree_is_sampled() {
    // Foresight saves the variance of the coin, which is 0.21 in each step, and nothing else.
    let best =
        best(GUESS, &["horizon=30", "ambiguity.radius=0", "cost=\"shock + (guess - shock)^2\""]).unwrap();
    assert_eq!((best.method, best.proved), (BoundMethod::Foresight, false));
    assert!(best.value < 9.0 && best.value > 9.0 - 7.0 * best.standard_error, "{best:?}");
}

#[test]
fn curvature_is_never_overstated() {
    use Curvature::{Affine, Concave, Continuous, Convex, Unknown};
    for (reward, expected) in [
        ("up - 2 * is(repair) * is(down)", Affine),
        ("-3 * max(down - 0.2, 0)^2 + min(repair, up)", Concave),
        ("abs(up - repair) + exp(down) / 2", Convex),
        ("up * repair", Continuous),
        ("up^2 - down^2", Continuous),
        ("(up^2 - 0.5)^2", Continuous),
        ("1 - (1 - up)^2.5", Continuous),
        ("up + (down > 0.5)", Unknown),
        ("floor(3 * up)", Unknown),
    ] {
        let form = load(MACHINES, &[&format!("reward=\"{reward}\"")]).unwrap().model.dynamics.form();
        assert_eq!((form.motion, form.payoff), (Affine, expected), "{reward}");
    }
    assert_eq!(load(MACHINES, &["duration=2"]).unwrap().model.dynamics.form().motion, Continuous);
}

#[test]
fn a_bandit_has_its_linear_programmes_bound() {
    for (crew, gain) in [("<= 0.1", 0.5), ("<= 0.9", 5.0 / 6.0), ("== 0.9", 5.0 / 6.0), ("== 0.04", 0.2)] {
        let best = best(MACHINES, &[&format!("limits.crew=\"repair {crew}\"")]).unwrap();
        assert!(best.value >= gain && best.value < gain + 1e-7, "{crew}: {best:?}");
        assert_eq!((best.method, best.proved), (BoundMethod::LinearProgramme, true));
    }
    let shocked = ["shock={ values = [1, 2], law = [0.5, 0.5] }", "reward=\"up * shock\""];
    for edits in [&["reward=\"up^2\""][..], &shocked] {
        assert!(Replanner::new(&load(MACHINES, edits).unwrap().model).is_err());
    }
}

/// A pull on a ripe plant pays 1 and resets it, and one on a seedling only ripens it. Half the plants are pulled, so at
/// best a quarter are picked in each step.
#[test]
fn replanning_nears_the_bound_with_whole_agents() {
    let edits = [
        "reward=\"is(up) * is(repair)\"",
        "limits.crew=\"repair == 0.5\"",
        r#"transition=[{ from = "up", to = "down", probability = "0.9 * is(repair)" },
            { from = "down", to = "up", probability = "0.9 * is(repair)" }]"#,
    ];
    let loaded = load(MACHINES, &edits).unwrap();
    let named = [Named::new("plan", Replanner::new(&loaded.model).unwrap())];
    let options = SimulateOptions { agents: Some(1000), paths: Some(2), ..Default::default() };
    let all =
        hedgefield::compare(&loaded.model, &loaded.options.ambiguity, &named, &options, &Silent).unwrap();
    assert!((all.policies[0].reference.value - 0.25).abs() < 0.005, "{:?}", all.policies[0].reference);
}
