//! An ordinary MDP or its policy at work, and the words and labels that its answers share.

use std::path::Path;

use hedgefield::mdp::{Labels, MdpModel, MdpSolution, MdpStart};
use hedgefield::population::Criterion;
use hedgefield::{Observer, Options};
use hedgefield_model::LoadedMdp;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::saved::AnyPolicy;
use crate::workers::Workers;

/// An MDP and the threads to work on it.
pub struct MdpJob {
    pub loaded: LoadedMdp,
    pub workers: Workers,
}

/// An MDP's saved policy, and the threads to follow it.
pub struct MdpPolicy {
    pub model: MdpModel,
    pub solution: MdpSolution,
    pub workers: Workers,
}

impl MdpJob {
    pub fn model(&self) -> &MdpModel {
        &self.loaded.model
    }

    pub fn options(&self) -> &Options {
        &self.loaded.options
    }

    /// Runs one of the library's calls, and points any error at the `--set` that caused it.
    pub fn compute<T: Send>(
        &self,
        call: impl FnOnce(&MdpModel, &Options, &dyn Observer) -> hedgefield::Result<T> + Send,
    ) -> Result<T, Failure> {
        let (model, options) = (self.model(), self.options());
        self.workers.compute(|observer| call(model, options, observer), |error| self.loaded.explain(error))
    }

    /// A policy for this MDP, joined to it.
    pub fn policy(&self, solution: &MdpSolution) -> AnyPolicy {
        AnyPolicy::Mdp((self.model().clone(), solution.clone()).into())
    }

    /// Saves a policy for this MDP.
    pub fn save(&self, solution: &MdpSolution, path: &Path) -> Result<(), Failure> {
        Ok(self.policy(solution).save(path)?)
    }

    pub fn heading(&self) -> String {
        heading(self.model())
    }

    /// What the one reported value is, to follow "the".
    pub fn meaning(&self) -> String {
        let model = self.model();
        match model.start {
            MdpStart::State(start) => format!("{} from state {}", worth(model), model.states.text(start)),
            MdpStart::Law(_) => format!("{} from the random start", worth(model)),
            MdpStart::Any(_) => format!("{}, averaged over the states", worth(model)),
        }
    }

    pub fn subject(&self) -> Value {
        subject(self.model())
    }
}

/// The MDP's name and criterion.
pub fn heading(model: &MdpModel) -> String {
    let criterion = match model.criterion {
        Criterion::Discounted(discount) => format!("discount {discount}"),
        Criterion::Horizon { steps, discount: 1.0 } => format!("horizon {steps}"),
        Criterion::Horizon { steps, discount } => format!("horizon {steps}, discount {discount}"),
        Criterion::Average => "long-run average".into(),
    };
    format!("{}, {criterion}", model.name)
}

/// What a state's value is, to follow "the".
pub fn worth(model: &MdpModel) -> String {
    let word = model.mdp.sense().word();
    match model.criterion {
        Criterion::Average => format!("long-run {word} per step"),
        _ => format!("expected total {word}"),
    }
}

/// The JSON fields that say what an answer is about.
pub fn subject(model: &MdpModel) -> Value {
    let average = model.criterion == Criterion::Average;
    json!({
        "name": model.name,
        "sense": model.mdp.sense().word(),
        "value_at": if model.start.is_given() { "start" } else { "state mean" },
        "discount": (!average).then(|| model.criterion.discount()),
        "horizon": model.criterion.horizon(),
        "average": average,
    })
}

/// A label as JSON: a number or a string.
pub fn label(labels: &Labels, index: usize) -> Value {
    match labels {
        Labels::Numbers(numbers) => numbers[index].into(),
        Labels::Names(names) => names[index].as_str().into(),
    }
}

/// All the labels, as a JSON list.
pub fn labels(labels: &Labels) -> Value {
    (0..labels.count()).map(|index| label(labels, index)).collect()
}
