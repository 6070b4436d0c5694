//! Hedgefield's jobs, for any front: each is a function from a typed request to an [`Answer`] with a typed result.
//!
//! A job works on the current rayon pool, reports to its [`Front`], prints nothing, and leaves signals alone. A
//! request defines each of its options once, for the command line and for [`schema`]. A result serialises to the
//! command's JSON.

mod answer;
mod failure;
pub mod jobs;
pub mod parts;
mod population;
mod request;
mod saved;
pub mod search;
pub mod study;
pub mod templates;
mod text;

use hedgefield::Observer;
use hedgefield_model::{Edit, ShockData, Spelling};
use schemars::generate::SchemaSettings;

pub use answer::{Answer, ByKind, Ending, Warning};
pub use failure::Failure;
pub use request::{Edits, Entry, PathOptions, Situation};
pub use saved::{AnyPolicy, OpenError, PolicyOutline, Saved};

/// Whoever asks for a job.
#[derive(Clone, Copy)]
pub struct Front<'a> {
    /// Watches the work, and may stop it.
    pub observer: &'a dyn Observer,
    /// How its users write options, for the text of an answer.
    pub spelling: Spelling,
}

impl Front<'_> {
    /// The edits that add these events, which an error then quotes as they were given.
    pub fn events(&self, events: &[String]) -> Vec<Edit> {
        let edit = |event: &String| Edit::Event(event.clone());
        events.iter().map(|event| self.spelling.pick(edit(event), edit(event).keyword())).collect()
    }
}

/// One JSON Schema, whose `requests` and `results` list the names of those types in its `$defs`.
pub fn schema() -> String {
    use jobs::*;
    macro_rules! define {
        ($settings:expr, $($kind:ty),*) => {{
            let mut generator = $settings.into_generator();
            $(generator.subschema_for::<$kind>();)*
            (vec![$(<$kind as schemars::JsonSchema>::schema_name()),*], generator.take_definitions(true))
        }};
    }
    let (requests, mut definitions) = define! {
        SchemaSettings::draft2020_12().for_deserialize(),
        ActRequest, SimulateRequest, CompareRequest, ShockData, templates::TemplateSizes
    };
    let (results, more) = define! {
        SchemaSettings::draft2020_12().for_serialize(),
        CheckResult, SolveResult, LearnResult, CallsResult, BoundResult, study::StudyResult, study::SweepResult,
        ActResult, MdpActResult, SimulateResult, MdpSimulateResult, CompareResult, MdpCompareResult, CalibrateResult,
        LiveResult, PolicyOutline, search::TuneResult, search::FrontierResult
    };
    definitions.extend(more);
    format!("{:#}", serde_json::json!({ "requests": requests, "results": results, "$defs": definitions }))
}
