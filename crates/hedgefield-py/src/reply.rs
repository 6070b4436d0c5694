//! A job's answer as Python takes it.

use hedgefield_app::{Answer, ByKind, Ending};
use pyo3::prelude::*;
use serde::Serialize;

use crate::policy::Policy;

/// `Reply` in `_core.pyi`, which describes its keys.
#[derive(IntoPyObject)]
pub struct Reply {
    result: &'static str,
    fields: String,
    text: String,
    closing: String,
    warnings: Vec<(&'static str, String)>,
    ending: &'static str,
    policy: Option<Policy>,
}

impl Reply {
    /// `result` is the result's name in the schema.
    pub fn new(result: &'static str, answer: Answer<impl Serialize>) -> Self {
        Self {
            result,
            fields: serde_json::to_string(&answer.result).expect("a result can be written"),
            text: answer.text,
            closing: answer.closing,
            warnings: answer.warnings.iter().map(|warning| (warning.kind(), warning.to_string())).collect(),
            ending: match answer.ending {
                Ending::Holds => "holds",
                Ending::Unconverged { .. } => "unconverged",
                Ending::Refuted => "refuted",
                Ending::Interrupted => "interrupted",
            },
            policy: answer.policy.map(Policy),
        }
    }

    /// The same for a result with one name for a population, and another for an MDP.
    pub fn by_kind(names: [&'static str; 2], answer: Answer<ByKind<impl Serialize, impl Serialize>>) -> Self {
        Self::new(names[usize::from(matches!(answer.result, ByKind::Mdp(_)))], answer)
    }
}
