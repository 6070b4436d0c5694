//! What a table of transitions cannot say: the keys of a model file that apply to an MDP.

use hedgefield::Options;
use hedgefield::mdp::Labels;
use hedgefield::options::{BoundOptions, LearnOptions, SolveOptions};
use hedgefield::population::Criterion;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::diagnostic::{Problem, Result, suggest};
use crate::document::Document;
use crate::{Diagnostic, Edit, Source};

/// Keys that only a population model has.
const FOREIGN: [&str; 17] = [
    "report",
    "ambiguity",
    "radius",
    "grid",
    "study",
    "shock",
    "noise",
    "policy",
    "parameters",
    "definitions",
    "transition",
    "next",
    "states",
    "actions",
    "reward",
    "cost",
    "resolution",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    pub name: Option<String>,
    discount: Option<f64>,
    #[serde(default, deserialize_with = "hedgefield::options::optional_whole")]
    horizon: Option<u64>,
    average: Option<bool>,
    start: Option<toml::Value>,
    #[serde(default)]
    solve: SolveOptions,
    pub learn: Option<LearnOptions>,
    #[serde(default)]
    bound: BoundOptions,
}

impl Settings {
    /// Applies edits to an empty model file.
    pub fn read(name: &str, edits: &[Edit]) -> Result<(Document, Self), Diagnostic> {
        let source = Source { name: name.into(), text: String::new() };
        let (mut document, _, table) = Document::read_as::<IgnoredAny>(&source, edits)?;
        if let Some(key) = FOREIGN.into_iter().find(|key| table.contains_key(*key)) {
            let mend = "remove it; an MDP takes discount, horizon, average, start, name, solve.*, learn.* and bound.confidence";
            return Err(
                document.explain(Problem::new(key, "this means nothing for an ordinary MDP", mend).on_key())
            );
        }
        document.edited = table.to_string();
        Document::read_as(&source, edits).map(|(_, settings, _)| (document, settings))
    }

    pub fn criterion(&self) -> Result<Criterion> {
        let criterion = match (self.discount, self.horizon, self.average == Some(true)) {
            (None, None, true) => Criterion::Average,
            (.., true) => {
                let problem = "the long-run average has no discount and no horizon";
                return Err(Problem::new("average", problem, "give one criterion").on_key());
            }
            (discount, Some(steps), _) => {
                Criterion::Horizon { steps: steps as usize, discount: discount.unwrap_or(1.0) }
            }
            (Some(discount), ..) => Criterion::Discounted(discount),
            (None, ..) => {
                let mend = "add --set discount=0.95, --set horizon=20 or --set average=true";
                return Err(Problem::new("", "an MDP needs a criterion", mend));
            }
        };
        criterion.validate()?;
        Ok(criterion)
    }

    pub fn options(&self) -> Result<Options> {
        let options = Options {
            solve: self.solve.clone(),
            learn: self.learn.clone(),
            bound: self.bound.clone(),
            ..Options::default()
        };
        options.validate(1)?;
        Ok(options)
    }

    pub fn start(&self, states: &Labels) -> Result<Option<usize>> {
        let Some(start) = &self.start else { return Ok(None) };
        let text = start.as_str().map_or_else(|| start.to_string(), str::to_owned);
        let known = (0..states.count().min(1000)).map(|state| states.text(state));
        let unknown = || Problem::new("start", format!("there is no state `{text}`"), suggest(&text, known));
        states.find(&text).ok_or_else(unknown).map(Some)
    }
}
