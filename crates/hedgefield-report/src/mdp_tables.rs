//! An ordinary MDP, and its policy, as CSV.

use std::io::{self, Write};
use std::path::Path;

use hedgefield::mdp::{Mdp, MdpModel, MdpSolution, Transition};

use crate::tables::{Number, inert};
use crate::{Draft, WriteError};

/// Writes one row for each transition, in the form that is read as a model.
pub fn write_mdp(out: &mut dyn Write, mdp: &Mdp) -> io::Result<()> {
    writeln!(out, "idstatefrom,idaction,idstateto,probability,{}", mdp.sense().word())?;
    for state in 0..mdp.states() {
        for (action, transitions) in mdp.actions(state) {
            for Transition { to, probability, payoff } in transitions {
                writeln!(out, "{state},{action},{to},{},{}", Number(probability), Number(payoff))?;
            }
        }
    }
    Ok(())
}

/// Writes each state's action and value; under a horizon, at each step.
pub fn write_mdp_policy_table(
    path: &Path,
    model: &MdpModel,
    solution: &MdpSolution,
) -> Result<(), WriteError> {
    let (states, horizon) = (model.mdp.states(), model.criterion.horizon());
    let relative = (!solution.relative_values.is_empty()).then_some("relative_value");
    let draft = Draft::write(path, |file| {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(
            horizon.map(|_| "step").into_iter().chain(["state", "action", "value"]).chain(relative),
        )?;
        let values = solution.values.iter().chain(&solution.later_values);
        for (row, (value, &action)) in values.zip(&solution.actions).enumerate() {
            let step = horizon.map(|_| (row / states).to_string());
            let labels = [model.states.text(row % states), model.actions.text(action as usize)].map(inert);
            let numbers = [value].into_iter().chain(solution.relative_values.get(row));
            table.write_record(
                step.into_iter().chain(labels).chain(numbers.map(|&value| Number(value).to_string())),
            )?;
        }
        table.flush()
    });
    draft?.replace()
}
