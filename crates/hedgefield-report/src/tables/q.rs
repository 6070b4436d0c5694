//! A learner's Q as CSV: one row for each pair and, under a horizon, each step.

use std::io::{self, Write};

use hedgefield::mdp::MdpModel;
use hedgefield::population::Criterion;
use hedgefield::{GridPolicy, QValues};

use super::{Number, decision_columns, inert, situation_columns};

/// Writes the Q that a grid's policy was learned from, given each pair's decision.
pub fn write_q(out: &mut dyn Write, policy: &GridPolicy, q: &QValues, decisions: &[f64]) -> io::Result<()> {
    let model = policy.model();
    let names = ["point", "choice"].map(String::from).into_iter();
    let names = names.chain(situation_columns(model, policy)).chain(decision_columns(model));
    write(out, model.criterion, q, names, |pair| {
        let (entry, width) = (q.states[pair] as usize, model.decision_len());
        let mut numbers = vec![entry as f64, f64::from(q.choices[pair])];
        numbers.extend(policy.situation(0, entry));
        numbers.extend(policy.last(entry).map_or(&[][..], |last| &model.shock.values[last]));
        numbers.extend(&decisions[pair * width..][..width]);
        numbers.into_iter().map(|number| Number(number).to_string()).collect()
    })
}

/// Writes an MDP's Q.
pub fn write_mdp_q(out: &mut dyn Write, model: &MdpModel, q: &QValues) -> io::Result<()> {
    write(out, model.criterion, q, ["state", "action"].map(String::from), |pair| {
        [model.states.text(q.states[pair] as usize), model.actions.text(q.choices[pair] as usize)]
            .map(inert)
            .into()
    })
}

/// `describe` gives a pair's cells under `names`.
fn write(
    out: &mut dyn Write,
    criterion: Criterion,
    q: &QValues,
    names: impl IntoIterator<Item = String>,
    describe: impl Fn(usize) -> Vec<String>,
) -> io::Result<()> {
    let (mut table, horizon, pairs) = (csv::Writer::from_writer(out), criterion.horizon(), q.states.len());
    let last = ["q", "visits", "greedy"].map(String::from);
    table.write_record(horizon.map(|_| "step".into()).into_iter().chain(names).chain(last))?;
    let (mut greedy, mut best) = (q.greedy.iter(), None);
    for (entry, (&value, visits)) in q.values.iter().zip(&q.visits).enumerate() {
        let (step, pair) = (horizon.map(|_| (entry / pairs).to_string()), entry % pairs);
        if pair == 0 || q.states[pair] != q.states[pair - 1] {
            best = greedy.next();
        }
        let last = [
            Number(value).to_string(),
            visits.to_string(),
            u8::from(best == Some(&q.choices[pair])).to_string(),
        ];
        table.write_record(step.into_iter().chain(describe(pair)).chain(last))?;
    }
    table.flush()
}
