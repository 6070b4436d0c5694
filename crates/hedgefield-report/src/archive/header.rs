//! The JSON entry of a saved policy: what both kinds share, and a population's own part.

use std::io::{self, Write};

use hedgefield::options::{Projection, SolveOptions};
use hedgefield::population::{Allowed, Criterion};
use hedgefield::{Axis, Layout, Learned, Model, Options, Record, Status, Verdict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Fault, Input, MAX_TEXT, npz};
use crate::stored::Stored;

const FORMAT: &str = "hedgefield-policy";

/// The newest version that can be read.
pub(super) const VERSION: u64 = 2;

/// The planners that this release knows. Every policy in version 1 is the first's.
const GRID: &str = "grid";
pub(super) const PATHS: &str = "paths";
pub(super) const PROGRAMME: &str = "linear-programme";

/// The kinds of a population model's policy, and of an ordinary MDP's.
pub(super) const POPULATION: &str = "population";
pub(super) const MDP: &str = "mdp";

#[derive(Serialize, Deserialize)]
struct PolicyHeader<Own> {
    format: String,
    version: u64,
    kind: String,
    #[serde(flatten)]
    own: Own,
    /// Null if there is no finite bound.
    error_bound: Option<f64>,
    converged: bool,
    sweeps: u64,
    #[serde(default, with = "Stored")]
    learned: Option<Learned>,
}

/// Begins a policy's file with its header, of which `own` is the part for its `kind`.
pub(super) fn begin<W: Write>(
    out: W,
    (kind, version): (&str, u64),
    own: impl Serialize,
    status: Status,
) -> io::Result<npz::NpzWriter<W>> {
    let (Status { error_bound, converged, sweeps, learned }, format, kind) =
        (status, FORMAT.into(), kind.into());
    let error_bound = Some(error_bound).filter(|bound| bound.is_finite());
    let header = PolicyHeader { format, version, kind, own, error_bound, converged, sweeps, learned };
    let mut npz = npz::NpzWriter::new(out);
    npz.list("header", &serde_json::to_vec(&header)?)?;
    Ok(npz)
}

/// The reverse of [`begin`]. It looks at the format, version and kind first, since they decide what the rest means.
pub(super) fn open<'a, Own: DeserializeOwned>(
    input: &'a dyn Input,
    wanted: &str,
) -> Result<(npz::NpzReader<'a>, Own, Status), Fault> {
    let mut npz = npz::NpzReader::new(input)?;
    let bytes = npz.optional::<u8, 1>("header", MAX_TEXT)?.ok_or(Fault::Foreign)?;
    let header: Value = serde_json::from_slice(&bytes).map_err(|_| Fault::Foreign)?;
    let header = match (header["version"].as_u64(), header["kind"].as_str()) {
        _ if header["format"] != FORMAT => Err(Fault::Foreign),
        (Some(version), _) if version > VERSION => Err(Fault::Newer(version)),
        (Some(2..), _)
            if header["planner"]
                .as_str()
                .is_some_and(|planner| ![GRID, PATHS, PROGRAMME].contains(&planner)) =>
        {
            Err(Fault::Kind(header["planner"].as_str().unwrap_or_default().into()))
        }
        (Some(1..), Some(kind)) if kind == wanted => serde_json::from_value(header).map_err(damaged),
        (Some(1..), Some(kind @ (POPULATION | MDP))) => Err(Fault::OtherKind(kind.into())),
        (Some(1..), Some(kind)) => Err(Fault::Kind(kind.into())),
        _ => Err(Fault::Damaged("its header has no version or no kind".into())),
    };
    let PolicyHeader { own, error_bound, converged, sweeps, learned, .. } = header?;
    Ok((npz, own, Status { error_bound: error_bound.unwrap_or(f64::INFINITY), converged, sweeps, learned }))
}

#[derive(Serialize, Deserialize)]
pub(super) struct PopulationHeader {
    /// From version 2 on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planner: Option<String>,
    pub outline: Value,
    /// As a model file has them, which is a promise of its own.
    pub options: Value,
    pub grid: GridHeader,
    pub law_counts: Vec<usize>,
    /// From version 2 on, the levels of each lever entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lever_levels: Option<Vec<Vec<f64>>>,
    pub tie: f64,
    #[serde(default)]
    pub default_levels: bool,
    #[serde(default, with = "Stored")]
    pub verdict: Option<Verdict>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum GridHeader {
    Even {
        resolution: u64,
        #[serde(with = "Stored")]
        projection: Projection,
    },
    Fitted {
        #[serde(with = "Stored")]
        axes: Vec<Axis>,
    },
}

impl PopulationHeader {
    pub fn new(model: &Model, record: &Record) -> Self {
        let is_plain = version(model) == 1;
        Self {
            planner: (!is_plain).then(|| GRID.into()),
            lever_levels: (!is_plain).then(|| record.levels.clone()),
            outline: outline(model, version(model)),
            options: options(&record.options),
            grid: match record.layout.clone() {
                Layout::Even { resolution, projection } => GridHeader::Even { resolution, projection },
                Layout::Fitted(axes) => GridHeader::Fitted { axes },
            },
            law_counts: record.laws.iter().map(|laws| laws.len() / model.actions.count()).collect(),
            tie: record.tie,
            default_levels: record.default_levels,
            verdict: record.verdict,
        }
    }
}

/// The earliest version that can hold a model's policy.
pub(super) fn version(model: &Model) -> u64 {
    let has_ranges = model.allowed.iter().any(|allowed| matches!(allowed, Allowed::Ranges(_)));
    let is_new = has_ranges || model.dynamics.fitted_terms().is_some();
    if model.structure().is_plain() && model.structure().groups.is_empty() && !is_new { 1 } else { 2 }
}

pub(super) fn damaged(error: serde_json::Error) -> Fault {
    Fault::Damaged(format!("in its header, {error}"))
}

/// What a reader needs to know of the model, whether or not it has a text.
pub(super) fn outline(model: &Model, version: u64) -> Value {
    let mut outline = json!({
        "name": model.name,
        "states": model.states.names,
        "actions": model.actions.names,
        "sense": model.sense.word(),
        "discount": model.criterion.discount(),
        "horizon": model.criterion.horizon(),
        "average": model.criterion == Criterion::Average,
        "shock_values": model.shock.values,
        "shock_law": model.shock.law,
        "start": model.start,
    });
    if let Some(last) = model.shock.last {
        outline["shock_last"] = json!(last);
    }
    if version > 1 {
        let (structure, levers) = (model.structure(), model.structure().lever_names());
        outline["previous"] = json!(Vec::from_iter(structure.remembered().map(|entry| &levers[entry])));
        outline["levers"] = json!(levers);
        outline["stocks"] = json!(Vec::from_iter(structure.stocks.iter().map(|stock| &stock.name)));
        outline["limits"] = json!(Vec::from_iter(structure.limit_list().iter().map(|limit| &limit.name)));
        outline["stocks_and_previous_start"] =
            json!(model.situation(&[])[..model.known_len() - model.states.count()]);
        if structure.needs_paths().is_some() {
            outline["situation"] = json!(model.situation_names()[model.states.count()..]);
        }
        outline["duration"] = json!(structure.calendar.duration);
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
    let known = outline(model, VERSION);
    let differs = |(key, known): &(&String, &Value)| {
        *key != "name" && saved.get(key).is_some_and(|saved| !agree(saved, known))
    };
    known
        .as_object()?
        .iter()
        .find(differs)
        .map(|(key, now)| format!("they differ in `{key}`, which was {} and is now {now}", saved[key]))
}

/// The options, without those that the first release lacked where they are at their defaults.
pub(super) fn options(options: &Options) -> Value {
    let (mut all, usual) = (json!(options), json!(SolveOptions::default()));
    for key in ["planner", "seed"] {
        if all["solve"][key] == usual[key] {
            all["solve"][key] = Value::Null;
        }
    }
    without_nulls(all)
}

/// An option that is not set is left out, as in a model file.
fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key, without_nulls(value))).collect()
}
