//! The saved policy: an .npz file that NumPy opens unaided, and that every later release must open.
//!
//! `docs/policies.md` defines the format. The same policy always gives the same bytes.

mod header;
mod mdp;
mod network;
mod npz;

use std::io::{self, Write};

use hedgefield::population::{Fingerprint, Sense};
use hedgefield::simulator::TERM_WIDTH;
use hedgefield::{GridPolicy, Layout, Model, NetworkPolicy, NetworkRecord, Policy, Record, Status};
use rayon::prelude::*;
use serde_json::Value;

use header::{GridHeader, PATHS, POPULATION, PROGRAMME, PopulationHeader, VERSION};
pub use mdp::{read_mdp_policy, write_mdp_policy};
use network::NetworkHeader;
pub use npz::Input;
use npz::{NpzReader, NpzWriter};

/// The most bytes in the header, and in the model's text.
const MAX_TEXT: u64 = 64 << 20;

/// With a fingerprint to go by, the values are tried on only so many steps of the model, to open quickly.
const SPOT_CHECK_CASES: f64 = 2e5;

/// Why some bytes give no policy. It reads as a sentence about a file, with its hint.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The system refused.
    #[error("it cannot be read: {0}\nhelp: give the path of a saved policy")]
    Unreadable(io::Error),
    /// They are something else. The hint is each front's own.
    #[error("it is not a saved policy")]
    Foreign,
    /// It was saved again with compression.
    #[error("it is compressed\nhelp: save it with `numpy.savez`, not `savez_compressed`")]
    Compressed,
    /// They are cut short, or contradict themselves.
    #[error("it is truncated or damaged: {0}\nhelp: copy the file again, or solve the model again")]
    Damaged(String),
    /// They are in this version of the format.
    #[error("it is in format version {0}, and this release reads up to {VERSION}\nhelp: upgrade Hedgefield")]
    Newer(u64),
    /// They hold this kind of policy.
    #[error("it holds a policy of the unknown kind {0:?}\nhelp: upgrade Hedgefield")]
    Kind(String),
    /// They hold an MDP's policy where a population's was asked for, or the reverse.
    #[error("it holds a policy for another kind of model, {0:?}\nhelp: open it as one")]
    OtherKind(String),
    /// The policy is not one for the model.
    #[error("the policy does not fit its model: {0}")]
    Mismatch(String),
    /// The model is not the one that was solved, in this way.
    #[error(
        "the policy does not fit its model: {0}\n\
         help: give the model as it was solved, with any changes made for that call, or solve this one again"
    )]
    Changed(String),
}

/// Saves a policy. `model_text` is its model file with any edits applied, if it has one.
pub fn write_policy(out: &mut dyn Write, policy: &Policy, model_text: Option<&str>) -> io::Result<()> {
    let (model, status) = (policy.model(), policy.status());
    match policy {
        Policy::Grid(grid) => {
            let (record, kind) = (grid.record(), (POPULATION, header::version(model)));
            let mut npz = header::begin(out, kind, PopulationHeader::new(model, &record), status)?;
            write_model(&mut npz, model, model_text)?;
            write_grid(&mut npz, grid, &record)?;
            npz.finish()
        }
        Policy::Network(own) => {
            let (record, kind) = (own.record(), (POPULATION, network::VERSION));
            let mut npz = header::begin(out, kind, NetworkHeader::new(model, &record), status)?;
            write_model(&mut npz, model, model_text)?;
            network::write(&mut npz, &record)?;
            npz.finish()
        }
    }
}

fn write_model(npz: &mut NpzWriter<impl Write>, model: &Model, text: Option<&str>) -> io::Result<()> {
    if let Some(terms) = model.dynamics.fitted_terms() {
        npz.array("fit", &[terms.len() / TERM_WIDTH, TERM_WIDTH], &terms)?;
    }
    if let Some(text) = text {
        return npz.list("model", text.as_bytes());
    }
    let Fingerprint(means) = Fingerprint::of(model).map_err(io::Error::other)?;
    npz.array("fingerprint", &[means.len(), 2], means.as_flattened())
}

fn write_grid(npz: &mut NpzWriter<impl Write>, policy: &GridPolicy, record: &Record) -> io::Result<()> {
    let model = policy.model();
    let (laws, actions) = (record.laws.concat(), model.actions.count());
    let shape = [model.criterion.stages(), policy.entries()];
    npz.array("laws", &[laws.len() / actions, actions], &laws)?;
    let own_terms = |&reward: &f64| model.sense.apply(reward);
    npz.mapped("values", &shape, &record.values, own_terms)?;
    npz.array("choices", &shape, &record.choices)?;
    if !record.gains.is_empty() {
        npz.mapped("gains", &[policy.entries()], &record.gains, own_terms)?;
    }
    if !record.visited.is_empty() {
        let width = 1 + model.states.count();
        npz.array("visited", &[record.visited.len() / width, width], &record.visited)?;
    }
    Ok(())
}

/// A saved policy that has been read, but not yet joined to its model.
#[derive(Debug)]
pub struct Archive {
    /// The text of its model. Without one, the dynamics were code, which the caller must supply.
    pub model_text: Option<String>,
    /// What its dynamics returned, if they were code. The first release saved none.
    pub fingerprint: Option<Fingerprint>,
    /// If it was learned from a simulator, the sense of the payoff and the terms of the fitted dynamics. The text then has
    /// neither, and [`hedgefield::simulator::restore`] gives the model that the policy is for.
    pub fit: Option<(Sense, Vec<f64>)>,
    outline: Value,
    record: AnyRecord,
}

#[derive(Debug)]
enum AnyRecord {
    /// Its values and gains are still in the model's own terms.
    Grid(Record<'static>),
    Network(NetworkRecord),
}

impl Archive {
    /// Reads what [`write_policy`] wrote, in this release or an earlier one.
    pub fn read(input: &dyn Input) -> Result<Self, Fault> {
        let (mut npz, own, status) = header::open::<Value>(input, POPULATION)?;
        let model_text = npz.optional::<u8, 1>("model", MAX_TEXT)?.map(String::from_utf8).transpose();
        let model_text = model_text.map_err(|_| Fault::Damaged("its model is not UTF-8 text".into()))?;
        let means = npz.optional::<f64, 2>("fingerprint", u64::MAX)?;
        let fingerprint = means.map(|means| Fingerprint(means.as_chunks().0.to_vec()));
        let (record, outline) = if own["planner"] == PATHS || own["planner"] == PROGRAMME {
            let own: NetworkHeader = serde_json::from_value(own).map_err(header::damaged)?;
            (AnyRecord::Network(own.read(&mut npz, status)?), own.outline)
        } else {
            let mut own: PopulationHeader = serde_json::from_value(own).map_err(header::damaged)?;
            let outline = own.outline.take();
            (AnyRecord::Grid(read_grid(&mut npz, own, status)?), outline)
        };
        let sense = if outline["sense"] == Sense::Cost.word() { Sense::Cost } else { Sense::Reward };
        let fit = npz.optional::<f64, 2>("fit", u64::MAX)?.map(|terms| (sense, terms));
        Ok(Self { model_text, fingerprint, fit, outline, record })
    }

    /// The policy, given the model that it was made for. Any other is refused: by its keys, by the fingerprint
    /// of its dynamics, or because a grid's saved values do not solve its Bellman equation.
    pub fn into_policy(mut self, model: &Model) -> Result<Policy, Fault> {
        let fingerprint = self.fingerprint.take();
        let policy = self.into_own_policy(model)?;
        let contradiction = |cases| policy.grid().map_or(Ok(None), |grid| grid.contradiction(cases));
        let change = || match fingerprint.as_ref().map(|saved| saved.change(policy.model())).transpose()? {
            None => contradiction(f64::INFINITY),
            Some(None) => contradiction(SPOT_CHECK_CASES),
            Some(change) => Ok(change),
        };
        let change = change().map_err(|error| Fault::Mismatch(error.to_string()))?;
        change.map_or(Ok(policy), |change| Err(Fault::Changed(change)))
    }

    /// The policy, given the model that was loaded from [`Self::model_text`], whose dynamics need no check.
    pub fn into_own_policy(self, model: &Model) -> Result<Policy, Fault> {
        let policy = match self.record {
            AnyRecord::Network(record) => NetworkPolicy::restore(model, record).map(Policy::Network),
            AnyRecord::Grid(mut record) => {
                let mut model = model.clone();
                // A law that came from a log is not in the model's text.
                if record.options.learn.as_ref().is_some_and(|learn| learn.estimate_law == Some(true)) {
                    model.shock.law = serde_json::from_value(self.outline["shock_law"].clone())
                        .map_err(|_| Fault::Damaged("its estimated law is lost".into()))?;
                }
                if model.sense == Sense::Cost {
                    for values in [record.values.to_mut(), record.gains.to_mut()] {
                        let values = values.par_iter_mut().with_min_len(1 << 16);
                        values.for_each(|value| *value = Sense::Cost.apply(*value));
                    }
                }
                GridPolicy::restore(&model, record).map(Policy::Grid)
            }
        };
        let policy = policy.map_err(|error| Fault::Mismatch(error.to_string()))?;
        match header::difference(&self.outline, policy.model()) {
            Some(difference) => Err(Fault::Changed(difference)),
            None => Ok(policy),
        }
    }
}

fn read_grid(npz: &mut NpzReader, own: PopulationHeader, status: Status) -> Result<Record<'static>, Fault> {
    let PopulationHeader { options, grid, law_counts, lever_levels, tie, default_levels, verdict, .. } = own;
    let ([rows, actions], laws) = npz.array::<f64, 2>("laws", u64::MAX)?;
    let (shape, values) = npz.array::<f64, 2>("values", u64::MAX)?;
    let (choices_shape, choices) = npz.array::<u32, 2>("choices", u64::MAX)?;
    let counted = law_counts.iter().try_fold(0_usize, |sum, &count| sum.checked_add(count));
    if counted != Some(rows) || shape != choices_shape {
        return Err(Fault::Damaged("the shapes of its arrays disagree".into()));
    }
    let mut laws = laws.into_iter();
    Ok(Record {
        options: serde_json::from_value(options).map_err(header::damaged)?,
        layout: match grid {
            GridHeader::Even { resolution, projection } => Layout::Even { resolution, projection },
            GridHeader::Fitted { axes } => Layout::Fitted(axes),
        },
        default_levels,
        laws: law_counts.iter().map(|count| laws.by_ref().take(count * actions).collect()).collect(),
        levels: lever_levels.unwrap_or_default(),
        values: values.into(),
        gains: npz.optional::<f64, 1>("gains", u64::MAX)?.unwrap_or_default().into(),
        choices: choices.into(),
        visited: npz.optional::<u32, 2>("visited", u64::MAX)?.unwrap_or_default(),
        tie,
        status,
        verdict,
    })
}
