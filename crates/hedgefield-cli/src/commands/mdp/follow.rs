//! `hedgefield act` and `simulate` on an MDP's saved policy.

use hedgefield::mdp::MdpSolution;
use hedgefield::population::Criterion;
use hedgefield::{Error, Status};
use serde_json::{Value, json};

use crate::answer::Form;
use crate::failure::Failure;
use crate::mdp::{MdpPolicy, heading, label, subject, worth};
use crate::{saved, text};

impl MdpPolicy {
    /// The state that `--at` names, or else the start if that is one state.
    fn state(&self, at: &[String]) -> Result<Option<usize>, Failure> {
        match at {
            [] => Ok(self.model.start.state()),
            [name] => self.model.states.find(name.trim()).map(Some).ok_or_else(|| {
                Failure::Usage(format!("--at: there is no state `{name}`\nhelp: {}", self.choices()))
            }),
            _ => Err(Failure::Usage("--at: an MDP is in one state at a time; give one".into())),
        }
    }

    fn choices(&self) -> String {
        let states = &self.model.states;
        let [first, last] = [0, states.count() - 1].map(|state| states.text(state));
        format!("name one of the MDP's states, which run from `{first}` to `{last}`")
    }

    fn status(&self) -> Status {
        let MdpSolution { error_bound, converged, sweeps, learned, .. } = self.solution;
        Status { error_bound, converged, sweeps, learned }
    }

    pub fn act(&self, form: &Form, at: &[String], step: usize) -> Result<(), Failure> {
        let (model, solution, status) = (&self.model, &self.solution, self.status());
        let missing = || Failure::Usage(format!("--at: a state is needed\nhelp: {}", self.choices()));
        let state = self.state(at)?.ok_or_else(missing)?;
        let last = model.criterion.stages() - 1;
        if step > last {
            let hint =
                model.criterion.horizon().map_or("leave it out".into(), |_| format!("use 0 to {last}"));
            return Err(Failure::Usage(format!("--step: the policy has no step {step}; {hint}")));
        }
        let cell = step * model.mdp.states() + state;
        let action = solution.actions[cell] as usize;
        let value =
            if step == 0 { solution.values[state] } else { solution.later_values[cell - model.mdp.states()] };
        let (state_name, action_name) = (model.states.text(state), model.actions.text(action));
        let shown = |value| text::value_within(value, status.error_bound);
        let mut facts = vec![("State", state_name.clone()), ("Action", action_name.clone())];
        facts.extend(model.criterion.horizon().map(|_| ("Step", format!("{step} (0 to {last})"))));
        facts.push(("Value", format!("{}, the {}", shown(value), worth(model))));
        facts.push(("Values", saved::origin(status).replace("the grid's", "the")));
        let mut text = format!("{}\n{}", heading(model), text::facts(facts));
        let offers = model.action_values(solution, state, step);
        let offers = || offers.iter().map(|&(action, value)| (model.actions.text(action as usize), value));
        let column =
            if model.criterion == Criterion::Average { "Gain it leads to" } else { "Value if taken now" };
        let rows = offers().map(|(action, value)| vec![action, shown(value)]);
        text += &format!("\n\n{}", text::table(["Action", column].map(String::from).into(), 1, rows));
        let fields = json!({
            "value_at": "state",
            "state": label(&model.states, state),
            "step": model.criterion.horizon().map(|_| step),
            "action": label(&model.actions, action),
            "policy": { state_name: { action_name: 1.0 } },
            "value": value,
            "action_values": offers().collect::<Value>(),
            "worst_law": [1.0],
        });
        form.print([subject(model), fields, saved::origin_fields(status)], &text)?;
        Failure::unless_converged(status.converged, status.error_bound, true)
    }

    pub fn simulate(&self, form: &Form, at: &[String], paths: Option<u64>, seed: u64) -> Result<(), Failure> {
        let (model, solution) = (&self.model, &self.solution);
        let (start, paths) = (self.state(at)?, paths.unwrap_or(1000));
        let simulation = self.workers.run(|observer| model.simulate(solution, start, paths, seed, observer));
        let simulation = simulation.map_err(|error| match error {
            Error::Interrupted => Failure::Interrupted,
            error => Failure::Usage(format!("--{error}")),
        })?;
        let claimed = start.map_or_else(|| model.headline(&solution.values), |start| solution.values[start]);
        let random = if model.start.is_given() { "the random start" } else { "random states" };
        let from = start.map_or(format!("{random}; give --at for one"), |start| {
            format!("state {}", model.states.text(start))
        });
        let rest = if simulation.completed { "; the policy's own values stand for the rest" } else { "" };
        let value = crate::commands::audit::estimate(simulation.value, simulation.standard_error);
        let facts = text::facts([
            ("Value", format!("{value}, the {}", worth(model))),
            ("Claimed", text::value_within(claimed, solution.error_bound)),
            ("From", from),
            (
                "Paths",
                format!(
                    "{}, of {} steps{rest}",
                    text::count(paths as f64),
                    text::count(simulation.steps as f64)
                ),
            ),
        ]);
        let mut fields = json!({
            "value": simulation.value,
            "standard_error": simulation.standard_error,
            "claimed_value": claimed,
            "paths": paths,
            "steps": simulation.steps,
            "seed": seed,
        });
        if !at.is_empty() {
            fields["value_at"] = json!("state");
        }
        form.print([subject(model), fields], &format!("{}\n{facts}", heading(model)))
    }
}
