//! The model reader, through its public API.

mod arrays;
mod bounds;
mod edits;
mod errors;
mod examples;
mod expressions;
mod gradients;
mod interpreter;
mod laws;
mod motion;
mod structure;
mod warnings;

use hedgefield::population::{Batch, Step};
use hedgefield_model::{Diagnostic, Edit, Loaded, Source};

/// The base of most tests. Its line numbers matter.
const SIS: &str = r#"states = ["S", "I"]
actions = ["free", "distance"]
discount = 0.5
reward = "-I - 0.5 * distance"

[parameters]
recovery = 0.3

[shock]
values = [0.5, 2]
law = [0.75, 0.25]

[[transition]]
from = "S"
to = "I"
flow = "min(S, shock * I * share(S, free))"

[[transition]]
from = "I"
to = "S"
probability = "recovery"
"#;

/// Agents on a line, with noise of their own.
const WALK: &str = r#"states = { low = 0, mid = 1, high = 2 }
actions = { stay = 0, up = 1 }
discount = 0.5
cost = "state"
next = "clamp(state + action + noise, 0, 2)"

[noise]
values = [-1, 0]
law = [0.25, 0.75]
"#;

/// One with an `=` is set, and any other unset.
fn edit(&text: &&str) -> Edit {
    if text.contains('=') { Edit::Set(text.into()) } else { Edit::Unset(text.into()) }
}

fn load(text: &str, edits: &[&str]) -> Result<Loaded, Diagnostic> {
    let source = Source { name: "model.toml".into(), text: text.into() };
    hedgefield_model::load(&source, &edits.iter().map(edit).collect::<Vec<_>>())
}

/// Steps every (shares, policy) of `cases` in one batch.
fn step_all(loaded: &Loaded, cases: &[(Vec<f64>, Vec<f64>)]) -> Result<Step, Diagnostic> {
    let model = &loaded.model;
    let mut batch = Batch::new(model.states.count(), model.actions.count());
    batch.resize(cases.len());
    cases.iter().enumerate().for_each(|(case, (shares, policy))| batch.set(case, shares, policy));
    let mut step = Step::new(model.states.count(), model.shock.count());
    model.dynamics.step(&batch, &mut step).map_err(|error| loaded.explain(error))?;
    Ok(step)
}

/// For each shock value, the payoff and then the next shares.
fn step(loaded: &Loaded, shares: &[f64], policy: &[f64]) -> Result<Vec<Vec<f64>>, Diagnostic> {
    let step = step_all(loaded, &[(shares.to_vec(), policy.to_vec())])?;
    let row = |shock| {
        let next = (0..shares.len()).map(|state| step.next(shock, state)[0]);
        std::iter::once(step.payoff(shock)[0]).chain(next).collect()
    };
    Ok((0..loaded.model.shock.count()).map(row).collect())
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-13 * b.abs().max(1.0));
    assert!(close && found.len() == expected.len(), "found {found:?}, expected {expected:?}");
}

#[track_caller]
fn assert_says<T>(result: Result<T, Diagnostic>, phrases: &[&str]) {
    let message = result.err().unwrap_or_else(|| panic!("no error saying {phrases:?}")).to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "expected {phrases:?} in\n{message}");
}
