//! The JSON entry of a saved policy. These types are the format, so they stand apart from the library's.

use hedgefield::options::Projection;
use hedgefield::population::Criterion;
use hedgefield::{Axis, Layout, Learned, Model, Record, Status, Verdict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Fault;

pub(super) const FORMAT: &str = "hedgefield-policy";

/// The newest version that can be read.
pub(super) const VERSION: u64 = 1;

/// The kind of a population model's policy.
const POPULATION: &str = "population";

/// The kind of an ordinary MDP's policy.
pub(super) const MDP: &str = "mdp";

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    format: String,
    version: u64,
    kind: String,
    pub outline: Value,
    options: Value,
    grid: Grid,
    pub law_counts: Vec<usize>,
    tie: f64,
    /// Null if there is no finite bound.
    error_bound: Option<f64>,
    converged: bool,
    sweeps: u64,
    learned: Option<Run>,
    #[serde(default)]
    default_levels: bool,
    #[serde(default)]
    verdict: Option<Checked>,
}

#[derive(Serialize, Deserialize)]
struct Checked {
    claim: f64,
    value: f64,
    standard_error: f64,
    agrees: bool,
    beaten_by: Option<f64>,
    /// One that this release does not know is passed over.
    remedy: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Grid {
    Even { resolution: u64, projection: Projection },
    Fitted { axes: Vec<GridAxis> },
}

#[derive(Serialize, Deserialize)]
struct GridAxis {
    part: Vec<usize>,
    rest: Vec<usize>,
    knots: Vec<f64>,
    visited: Option<[f64; 2]>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub seed: u64,
    pub updates: u64,
}

impl Header {
    pub fn new(model: &Model, record: &Record) -> Self {
        let Status { error_bound, converged, sweeps, learned } = record.status;
        let axis = |Axis { part, rest, knots, visited }| GridAxis { part, rest, knots, visited };
        Self {
            format: FORMAT.into(),
            version: VERSION,
            kind: POPULATION.into(),
            outline: outline(model),
            options: without_nulls(json!(record.options)),
            grid: match record.layout.clone() {
                Layout::Even { resolution, projection } => Grid::Even { resolution, projection },
                Layout::Fitted(axes) => Grid::Fitted { axes: axes.into_iter().map(axis).collect() },
            },
            law_counts: record.laws.iter().map(|laws| laws.len() / model.actions.count()).collect(),
            tie: record.tie,
            error_bound: Some(error_bound).filter(|bound| bound.is_finite()),
            converged,
            sweeps,
            learned: learned.map(|Learned { seed, updates }| Run { seed, updates }),
            default_levels: record.default_levels,
            verdict: record.verdict.map(
                |Verdict { claim, value, standard_error, agrees, beaten_by, remedy }| Checked {
                    claim,
                    value,
                    standard_error,
                    agrees,
                    beaten_by,
                    remedy: json!(remedy),
                },
            ),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        parse_as(bytes, POPULATION)
    }

    pub fn record(
        self,
        laws: Vec<Vec<f64>>,
        values: Vec<f64>,
        gains: Vec<f64>,
        choices: Vec<u32>,
    ) -> Result<Record<'static>, Fault> {
        let Self { tie, converged, sweeps, default_levels, .. } = self;
        let axis = |GridAxis { part, rest, knots, visited }| Axis { part, rest, knots, visited };
        let layout = match self.grid {
            Grid::Even { resolution, projection } => Layout::Even { resolution, projection },
            Grid::Fitted { axes } => Layout::Fitted(axes.into_iter().map(axis).collect()),
        };
        let learned = self.learned.map(|Run { seed, updates }| Learned { seed, updates });
        let error_bound = self.error_bound.unwrap_or(f64::INFINITY);
        let options = serde_json::from_value(self.options).map_err(damaged)?;
        let status = Status { error_bound, converged, sweeps, learned };
        let (values, gains, choices) = (values.into(), gains.into(), choices.into());
        let verdict =
            self.verdict.map(|Checked { claim, value, standard_error, agrees, beaten_by, remedy }| Verdict {
                claim,
                value,
                standard_error,
                agrees,
                beaten_by,
                remedy: serde_json::from_value(remedy).ok(),
            });
        let visited = Vec::new();
        Ok(Record {
            options,
            layout,
            default_levels,
            laws,
            values,
            gains,
            choices,
            visited,
            tie,
            status,
            verdict,
        })
    }
}

/// Looks at the format, version and kind first, since they decide what the rest means.
pub(super) fn parse_as<T: DeserializeOwned>(bytes: &[u8], wanted: &str) -> Result<T, Fault> {
    let header: Value = serde_json::from_slice(bytes).map_err(|_| Fault::Foreign)?;
    if header["format"] != FORMAT {
        return Err(Fault::Foreign);
    }
    match (header["version"].as_u64(), header["kind"].as_str()) {
        (Some(version), _) if version > VERSION => Err(Fault::Newer(version)),
        (Some(1..), Some(kind)) if kind == wanted => serde_json::from_value(header).map_err(damaged),
        (Some(1..), Some(kind @ (POPULATION | MDP))) => Err(Fault::OtherKind(kind.into())),
        (Some(1..), Some(kind)) => Err(Fault::Kind(kind.into())),
        _ => Err(Fault::Damaged("its header has no version or no kind".into())),
    }
}

fn damaged(error: serde_json::Error) -> Fault {
    Fault::Damaged(format!("in its header, {error}"))
}

/// What a reader needs to know of the model, whether or not it has a text.
fn outline(model: &Model) -> Value {
    let mut outline = json!({
        "name": model.name,
        "states": model.states.names,
        "actions": model.actions.names,
        "sense": model.sense.word(),
        "discount": model.criterion.discount(),
        "horizon": matches!(model.criterion, Criterion::Horizon { .. }).then(|| model.criterion.stages()),
        "average": model.criterion == Criterion::Average,
        "shock_values": model.shock.values,
        "shock_law": model.shock.law,
        "start": model.start,
    });
    if let Some(last) = model.shock.last {
        outline["shock_last"] = json!(last);
    }
    for (name, value) in model.dynamics.parameters() {
        outline[format!("parameters.{name}")] = json!(value);
    }
    outline
}

/// In words, the first key on which a saved outline and a model disagree. Keys that were not saved are passed over.
pub(super) fn difference(saved: &Value, model: &Model) -> Option<String> {
    fn agree(saved: &Value, known: &Value) -> bool {
        match (saved, known, saved.as_f64().zip(known.as_f64())) {
            (Value::Array(saved), Value::Array(known), _) => {
                saved.len() == known.len() && saved.iter().zip(known).all(|(a, b)| agree(a, b))
            }
            // Rescaling a law twice can change its last bits.
            (.., Some((saved, known))) => (saved - known).abs() <= 1e-14 * known.abs(),
            _ => saved == known,
        }
    }
    let known = outline(model);
    let differs = |(key, known): &(&String, &Value)| {
        *key != "name" && saved.get(key).is_some_and(|saved| !agree(saved, known))
    };
    known
        .as_object()?
        .iter()
        .find(differs)
        .map(|(key, now)| format!("they differ in `{key}`, which was {} and is now {now}", saved[key]))
}

/// An option that is not set is left out, as in a model file.
fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key, without_nulls(value))).collect()
}
