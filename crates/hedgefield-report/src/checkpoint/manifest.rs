//! The list of a study's settings and units, its fingerprint, and its division into shards.

use std::collections::BTreeSet;
use std::ops::Range;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use hedgefield::mdp::{MdpAmbiguity, MdpModel, MdpSet, MdpStart};
use hedgefield::options::LearnOptions;
use hedgefield::population::{Batch, Dynamics, Fingerprint, Step};
use hedgefield::study::{Outline, Subject};
use hedgefield::{Model, Options};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::stored::Stored;

/// The most units in a study, and so the most shards.
const MAX_UNITS: usize = 10_000_000;

/// The memory for a row of a study's tables, as numbers and as text.
const ROW_BYTES: f64 = 150.0;

/// A unit's setting, and its number within that setting, both from 0.
pub type UnitId = (usize, usize);

/// Every setting of a study.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) keys: Vec<String>,
    pub(super) settings: Vec<Entry>,
    /// What the report says of the model. It is no part of the fingerprint.
    #[serde(default)]
    pub about: crate::About,
}

/// One setting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub(super) labels: Vec<String>,
    fingerprint: String,
    /// A hash of the [`Fingerprint`] of dynamics that are code. Otherwise empty, as in the first release.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    dynamics: String,
    /// Its units.
    #[serde(with = "Stored")]
    pub outline: Outline,
}

impl Entry {
    /// Checks a setting. `meaning` must change whenever a population model's text does; an MDP needs none.
    /// Dynamics that are `coded` have no text, and are known by what they return: during the check, which
    /// covers the grid, and at the cases of a [`Fingerprint`], which lie between its points.
    pub fn new(
        labels: Vec<String>,
        subject: Subject,
        meaning: &str,
        coded: bool,
    ) -> hedgefield::Result<Self> {
        let (Subject::Population(_, options) | Subject::Mdp(_, options)) = subject;
        let mut dynamics = String::new();
        let (outline, mut hash) = match subject {
            Subject::Population(model, _) if coded => {
                let witness = Arc::new(Witness { model: model.clone(), hash: Mutex::default() });
                let outline =
                    Subject::Population(&Model { dynamics: witness.clone(), ..model.clone() }, options)
                        .outline()?;
                let hash = witness.hash.lock().unwrap_or_else(PoisonError::into_inner).clone();
                let Fingerprint(means) = Fingerprint::of(model)?;
                dynamics = short(Sha256::new_with_prefix(json!(means).to_string()));
                (outline, hash.chain_update(model.sense.word()))
            }
            _ => (subject.outline()?, Sha256::new()),
        };
        hash.update(json!([meaning, chosen(options), outline.units()]).to_string());
        for row in options.learn.iter().flat_map(|learn| &learn.history).flat_map(|log| &log.rows) {
            hash.update(json!([row.shares, row.policy, row.shock, row.follows]).to_string());
        }
        if let Subject::Mdp(model, _) = subject {
            add_mdp(&mut hash, model);
        }
        Ok(Self { labels, fingerprint: short(hash), dynamics, outline })
    }
}

/// A model's dynamics, with a hash of all that they have returned.
struct Witness {
    model: Model,
    hash: Mutex<Sha256>,
}

impl Dynamics for Witness {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        self.model.dynamics.step(batch, step)?;
        let mut hash = self.hash.lock().unwrap_or_else(PoisonError::into_inner);
        let mut add =
            |column: &[f64]| hash.update(column.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>());
        for shock in 0..self.model.shock.count() {
            add(step.payoff_mut(shock));
            (0..self.model.states.count()).for_each(|state| add(step.next_mut(shock, state)));
        }
        Ok(())
    }

    fn is_costly(&self) -> bool {
        self.model.dynamics.is_costly()
    }
}

/// The options that differ from their defaults, so that a release with a new one still knows its studies.
pub(super) fn chosen(options: &Options) -> Value {
    fn changes(value: &Value, usual: &Value) -> Value {
        let Value::Object(fields) = value else { return value.clone() };
        let mut changed: Vec<_> = fields.iter().filter(|(key, value)| **value != usual[key]).collect();
        changed.sort_by_key(|(key, _)| *key);
        changed.into_iter().map(|(key, value)| (key, changes(value, &usual[key]))).collect()
    }
    let usual =
        Options { learn: Some(LearnOptions::default()), bound: options.bound.clone(), ..Options::default() };
    changes(&json!(options), &json!(usual))
}

fn add_mdp(hash: &mut Sha256, model: &MdpModel) {
    let MdpModel { mdp, states, criterion, start, .. } = model;
    // Labels matter, since `learn.reference_state` names one.
    let states: Vec<_> = (0..states.count()).map(|state| states.text(state)).collect();
    let start = if let MdpStart::Law(law) = start { json!(law) } else { json!(start.state()) };
    hash.update(
        json!([states, mdp.sense().word(), criterion.discount(), criterion.horizon(), start]).to_string(),
    );
    let mut numbers = vec![
        &model.final_values[..],
        mdp.radii(),
        mdp.intervals().as_flattened(),
        mdp.margins().as_flattened(),
    ];
    if let Some(MdpAmbiguity { set, optimistic, .. }) = &model.ambiguity {
        hash.update([u8::from(*optimistic)]);
        if let MdpSet::Wasserstein { positions, .. } = set {
            numbers.extend(positions.iter().map(Vec::as_slice));
        }
    }
    numbers.into_iter().flatten().for_each(|number| hash.update(number.to_le_bytes()));
    let mut bytes = Vec::new();
    for state in 0..mdp.states() {
        for (action, transitions) in mdp.actions(state) {
            for next in transitions {
                bytes.extend([state as u32, action, next.to].map(u32::to_le_bytes).as_flattened());
                bytes.extend([next.probability, next.payoff].map(f64::to_le_bytes).as_flattened());
            }
        }
        hash.update(&bytes);
        bytes.clear();
    }
}

/// The first 16 hexadecimal digits.
pub(super) fn short(hash: Sha256) -> String {
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Manifest {
    /// A study of these settings, each with one label for each swept key.
    pub fn new(keys: Vec<String>, settings: Vec<Entry>) -> hedgefield::Result<Self> {
        let manifest = Self { keys, settings, about: Default::default() };
        if manifest.count() > MAX_UNITS {
            let problem = format!("the study has more than {MAX_UNITS} units");
            return Err(hedgefield::Error::invalid("learn.seeds", problem, "use fewer seeds or settings"));
        }
        let rows: f64 = manifest.settings.iter().map(|entry| entry.outline.rows()).sum();
        hedgefield::check_memory("study", ROW_BYTES * rows, "use fewer seeds, radii, drifts or settings")?;
        Ok(manifest)
    }

    /// Whether a manifest from a file, for so many shards, is one that a study could have.
    pub(super) fn is_well_formed(&self, shards: Option<usize>) -> bool {
        let fits = |entry: &Entry| entry.labels.len() == self.keys.len() && entry.outline.units() > 0;
        (1..=MAX_UNITS).contains(&self.count())
            && shards.is_none_or(|shards| (1..=MAX_UNITS).contains(&shards))
            && self.settings.iter().all(fits)
    }

    /// The settings, in order.
    pub fn settings(&self) -> &[Entry] {
        &self.settings
    }

    /// The number of units.
    pub fn count(&self) -> usize {
        self.settings.iter().fold(0, |count, entry| count.saturating_add(entry.outline.units()))
    }

    pub(super) fn units(&self) -> impl Iterator<Item = UnitId> {
        let settings = self.settings.iter().enumerate();
        settings.flat_map(|(setting, entry)| (0..entry.outline.units()).map(move |unit| (setting, unit)))
    }

    pub(super) fn fingerprint(&self) -> String {
        let settings: Vec<_> = self
            .settings
            .iter()
            .map(|entry| (&entry.labels, entry.fingerprint.clone() + &entry.dynamics))
            .collect();
        short(Sha256::new_with_prefix(json!([self.keys, settings]).to_string()))
    }

    /// This study as the first release knew it, if it was begun so: if that fingerprint is `unfinished`.
    pub(super) fn resuming(self, unfinished: &BTreeSet<&str>) -> Self {
        let mut earlier = self.clone();
        earlier.settings.iter_mut().for_each(|entry| entry.dynamics.clear());
        if unfinished.contains(&*earlier.fingerprint()) { earlier } else { self }
    }

    pub(super) fn describe(&self, (setting, unit): UnitId) -> String {
        let Entry { labels, outline, .. } = &self.settings[setting];
        let setting = self.keys.iter().zip(labels).map(|(key, label)| format!("{key}={label}, "));
        setting.collect::<String>() + &outline.describe(unit)
    }
}

/// One of several nearly equal stretches of a study's units. Neighbours share their planning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    pub(super) number: usize,
    pub(super) of: usize,
}

impl Shard {
    /// The whole study.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// Every shard of a division.
    pub fn all(of: usize) -> impl Iterator<Item = Self> {
        (1..=of).map(move |number| Self { number, of })
    }

    pub(super) fn range(self, units: usize) -> Range<usize> {
        let end = |number: usize| (number as u64 * units as u64).div_ceil(self.of as u64) as usize;
        end(self.number - 1)..end(self.number)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(number, of)| number.parse().ok().zip(of.parse().ok()));
        match numbers {
            Some((number, of @ 1..=MAX_UNITS)) if (1..=of).contains(&number) => Ok(Self { number, of }),
            Some((_, of @ 1..=MAX_UNITS)) => {
                Err(format!("shards count from 1/{of} to {of}/{of}; with Slurm, use --array=1-{of}"))
            }
            _ => Err(format!("write I/N, as in 3/8 for the third of eight shards, with N up to {MAX_UNITS}")),
        }
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.number, self.of)
    }
}
