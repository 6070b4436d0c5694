//! A study as a fixed list of units, which can be done in any order, in any process.
//!
//! Radii fall into groups. Each group has one unit that plans it, then one for each seed. Radii that learn side
//! by side in vector lanes form one group; otherwise each radius is its own. A unit's result depends on its
//! model, radii and seed alone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::networks;
use super::{Briefing, RadiusStudy, Study, StudyRun, mdp, population};
use crate::error::Result;
use crate::options::{LearnOptions, Options};
use crate::population::{Model, Sense};
use crate::runtime::progress::Observer;
use crate::tabular::average::GainLearning;
use crate::tabular::learn::{Effort, checkpoints_up_to};
use crate::tabular::mdp::MdpModel;

/// What is studied, and how.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A population model.
    Population(&'a Model, &'a Options),
    /// An ordinary MDP. Its study has one drift, which is 0.
    Mdp(&'a MdpModel, &'a Options),
}

/// What is known of a study before any work: enough to list its units, and to put their results together.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    /// The model's name.
    pub name: String,
    /// Whether values are rewards or costs.
    pub sense: Sense,
    /// As in [`Study::drifts`].
    pub drifts: Vec<f64>,
    /// As in [`Study::rate_exponent`].
    pub rate_exponent: f64,
    /// The radii, in the order asked for.
    pub radii: Vec<f64>,
    /// Empty without learning.
    pub seeds: Range<u64>,
    /// Whether the radii form one group.
    pub together: bool,
    /// Whether the work includes a [`Briefing`].
    pub briefs: bool,
    /// About how much memory the work needs.
    pub bytes: f64,
}

/// A unit's result: one for each of its radii.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome(pub Vec<RadiusResult>);

impl Outcome {
    /// The study's briefing, if this unit made it.
    pub fn briefing_mut(&mut self) -> Option<&mut Briefing> {
        self.0.iter_mut().find_map(|piece| match piece {
            RadiusResult::Exact(part) => part.briefing.as_deref_mut(),
            RadiusResult::Learned(_) => None,
        })
    }
}

/// What a unit found for one radius.
#[derive(Clone, Debug, PartialEq)]
pub enum RadiusResult {
    /// The exact plan's part, with no runs yet.
    Exact(RadiusStudy),
    /// One run.
    Learned(SeedResult),
}

/// One seed's part in a [`RadiusStudy`].
#[derive(Clone, Debug, PartialEq)]
pub struct SeedResult {
    /// How long the run was.
    pub effort: Effort,
    /// As in [`RadiusStudy::checkpoints`].
    pub checkpoints: Vec<u64>,
    /// The run.
    pub run: StudyRun,
    /// A bound on the error of the run's profile.
    pub error_bound: f64,
    /// Each with this seed's run alone.
    pub comparison: Vec<GainLearning>,
}

/// Takes a finished unit's number and result, on any thread.
pub type UnitSink<'a> = &'a (dyn Fn(usize, Outcome) -> Result<()> + Sync);

impl Subject<'_> {
    /// Checks the model and the options, and outlines their study.
    pub fn outline(self) -> Result<Outline> {
        match self {
            Self::Population(model, options) if networks::suit(model, options) => {
                networks::outline(model, options)
            }
            Self::Population(model, options) => population::outline(model, options),
            Self::Mdp(model, options) => mdp::outline(model, options),
        }
    }

    /// Does some of the units of this subject's `outline`, and hands each to `keep` as soon as it is done.
    pub fn work(
        self,
        outline: &Outline,
        units: &[usize],
        observer: &dyn Observer,
        keep: UnitSink,
    ) -> Result<()> {
        let mut groups = vec![Wanted::default(); outline.groups()];
        for &unit in units {
            match outline.unit(unit) {
                (group, None) => groups[group].plan = true,
                (group, Some(seed)) => groups[group].seeds.push(seed),
            }
        }
        let work = Work { outline, groups, partial: Mutex::default(), keep };
        match self {
            _ if units.is_empty() => Ok(()),
            Self::Population(model, options) if networks::suit(model, options) => {
                networks::work(model, options, &work, observer)
            }
            Self::Population(model, options) => population::work(model, options, &work, observer),
            Self::Mdp(model, options) => mdp::work(model, options, &work, observer),
        }
    }

    /// Does every unit, and puts the results together.
    pub fn study(self, observer: &dyn Observer) -> Result<Study> {
        let (outline, done) = (self.outline()?, Mutex::new(BTreeMap::new()));
        let keep = |unit, outcome| {
            done.lock().unwrap_or_else(PoisonError::into_inner).insert(unit, outcome);
            Ok(())
        };
        self.work(&outline, &Vec::from_iter(0..outline.units()), observer, &keep)?;
        Ok(outline.assemble(done.into_inner().unwrap_or_else(PoisonError::into_inner).into_values()))
    }
}

impl Outline {
    /// The outline that `options` ask for, with each radius in a group of its own.
    pub(crate) fn new(name: &str, sense: Sense, options: &Options, bytes: f64) -> Self {
        let learn = options.learn.as_ref();
        Self {
            name: name.into(),
            sense,
            drifts: options.study.drifts(),
            rate_exponent: learn.and_then(|learn| learn.step_exponent).unwrap_or(1.0),
            radii: options.study.radii(options.ambiguity.radius),
            seeds: learn.map_or(0..0, LearnOptions::all_seeds),
            together: false,
            briefs: true,
            bytes,
        }
    }

    /// The number of units.
    pub fn units(&self) -> usize {
        self.groups().saturating_mul(self.units_in_group())
    }

    /// About how many rows its tables will have.
    pub fn rows(&self) -> f64 {
        let runs = (self.units_in_group() - 1) as f64;
        let checkpoints = checkpoints_up_to(u64::MAX).len() as f64;
        self.radii.len() as f64 * ((1.0 + runs) * self.drifts.len() as f64 + runs * checkpoints)
    }

    fn units_in_group(&self) -> usize {
        (self.seeds.end.saturating_sub(self.seeds.start) as usize).saturating_add(1)
    }

    fn groups(&self) -> usize {
        self.radii.len() / self.group_size()
    }

    /// The number of radii in each unit.
    pub fn group_size(&self) -> usize {
        if self.together { self.radii.len().max(1) } else { 1 }
    }

    /// A unit's group, and its seed unless it plans.
    pub fn unit(&self, unit: usize) -> (usize, Option<u64>) {
        let run = (unit % self.units_in_group()).checked_sub(1);
        (unit / self.units_in_group(), run.map(|run| self.seeds.start + run as u64))
    }

    /// A unit in words: `planning`, `seed 3 at radius 0.1`.
    pub fn describe(&self, unit: usize) -> String {
        let (group, seed) = self.unit(unit);
        let task = seed.map_or("planning".into(), |seed| format!("seed {seed}"));
        if self.groups() == 1 { task } else { format!("{task} at radius {}", self.radii[group]) }
    }

    /// The study, from every unit's result in order.
    pub fn assemble(&self, outcomes: impl IntoIterator<Item = Outcome>) -> Study {
        let mut radii: Vec<RadiusStudy> = Vec::new();
        for Outcome(pieces) in outcomes {
            let group = radii.len().saturating_sub(pieces.len());
            for (place, piece) in pieces.into_iter().enumerate() {
                match piece {
                    RadiusResult::Exact(part) => radii.push(part),
                    RadiusResult::Learned(result) => result.add_to(&mut radii[group + place]),
                }
            }
        }
        let Self { name, sense, drifts, rate_exponent, .. } = self.clone();
        Study { name, sense, drifts, rate_exponent, radii }
    }
}

impl SeedResult {
    fn add_to(self, part: &mut RadiusStudy) {
        (part.effort, part.checkpoints) = (Some(self.effort), self.checkpoints);
        part.error_bound = part.error_bound.max(self.error_bound);
        part.runs.push(self.run);
        GainLearning::join(&mut part.comparison, self.comparison);
    }
}

/// Which of a group's units are to be done.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    pub plan: bool,
    pub seeds: Vec<u64>,
}

/// Some units in progress. It gathers pieces, and passes on each unit that they complete.
pub(crate) struct Work<'a> {
    pub outline: &'a Outline,
    groups: Vec<Wanted>,
    partial: Mutex<BTreeMap<usize, BTreeMap<usize, RadiusResult>>>,
    keep: UnitSink<'a>,
}

impl Work<'_> {
    /// What is wanted of the radius at a place in the outline.
    pub fn wanted(&self, place: usize) -> &Wanted {
        &self.groups[place / self.outline.group_size()]
    }

    pub fn hand_in(&self, place: usize, piece: RadiusResult) -> Result<()> {
        let (outline, size) = (self.outline, self.outline.group_size());
        let within = match &piece {
            RadiusResult::Exact(_) => 0,
            RadiusResult::Learned(result) => 1 + (result.run.seed - outline.seeds.start) as usize,
        };
        let unit = place / size * outline.units_in_group() + within;
        let mut partial = self.partial.lock().unwrap_or_else(PoisonError::into_inner);
        let pieces = partial.entry(unit).or_default();
        pieces.insert(place, piece);
        let whole = if pieces.len() == size { partial.remove(&unit) } else { None };
        drop(partial);
        whole.map_or(Ok(()), |pieces| (self.keep)(unit, Outcome(pieces.into_values().collect())))
    }
}
