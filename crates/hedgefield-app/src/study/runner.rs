//! The study runner: it checks every setting, does the unfinished units, and writes the study.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use hedgefield::study::{Briefing, Outcome, Outline};
use hedgefield::{Error, Observer, Quiet};
use hedgefield_model::{Diagnostic, Loaded, Setting, Settings};
use hedgefield_report::Format;
use hedgefield_report::checkpoint::{self, Checkpoint, Entry, Manifest, Shard, UnitId};
use rayon::prelude::*;

use super::report;
use super::result::{RunResult, Work};
use crate::{Answer, AnyPolicy, Failure};

/// Settings that need less memory than this run side by side; a larger one fills the threads by itself.
const SMALL_BYTES: f64 = 2e7;

/// Some settings, each with the numbers of some of its units.
pub type Units = Vec<(usize, Vec<usize>)>;

/// A study whose settings are all sound, and its folder.
pub struct Runner {
    settings: Settings,
    /// Which units are done.
    pub checkpoint: Checkpoint,
    /// Each distinct warning about a setting.
    pub warnings: Vec<Diagnostic>,
    shard: Option<Shard>,
    /// How many of its units were done already.
    resumed: usize,
}

impl Runner {
    /// Checks every setting, and only then opens the folder: see [`Checkpoint::open`].
    pub fn open(
        settings: Settings,
        out: &Path,
        shard: Option<Shard>,
        fresh: bool,
        observer: &dyn Observer,
    ) -> Result<Self, Failure> {
        let (manifest, warnings) = check(&settings, observer)?;
        let checkpoint = Checkpoint::open(out, manifest, shard, fresh)?;
        let own = shard.unwrap_or(Shard::WHOLE);
        let resumed = checkpoint.size(own) - count(&checkpoint.pending(own));
        Ok(Self { settings, checkpoint, warnings, shard, resumed })
    }

    /// Does the unfinished units on the current pool, and stores them as it goes.
    pub fn work(&mut self, observer: &dyn Observer) -> Result<(), Failure> {
        let (units, manifest) =
            (self.checkpoint.pending(self.shard.unwrap_or(Shard::WHOLE)), self.checkpoint.manifest());
        let outlines: Vec<_> =
            units.iter().map(|(index, _)| manifest.settings()[*index].outline.clone()).collect();
        let settings = &self.settings;
        let outcome = self
            .checkpoint
            .recording(self.shard.is_none(), |keep| work(settings, &units, &outlines, observer, keep))?;
        // A model that has to be mended should not then be refused for having changed.
        if matches!(outcome, Err(Failure::Model(..)))
            && self.shard.is_none()
            && self.resumed == 0
            && settings.sweep.count() == 1
        {
            self.checkpoint.discard()?;
        }
        match outcome {
            Err(Failure::Interrupted) if self.checkpoint.done() > 0 => Err(Failure::Paused),
            outcome => outcome,
        }
    }

    /// Does the unfinished units and, unless it is a shard, writes the study with its figures in these formats.
    pub fn finish(
        mut self,
        figures: &[Format],
        observer: &dyn Observer,
    ) -> Result<Answer<RunResult>, Failure> {
        self.work(observer)?;
        let Self { settings, checkpoint, shard, resumed: resumed_units, .. } = self;
        let work = Work { units: checkpoint.size(shard.unwrap_or(Shard::WHOLE)), resumed_units };
        if let Some(shard) = shard {
            let study_units = checkpoint.manifest().count();
            let text = format!(
                "{}Shard {shard} is done: {} of the study's {study_units} units.\n\
                 Once every shard is, `hedgefield merge` writes the tables and figures.",
                work.note(),
                work.units
            );
            return Ok(Answer::new(RunResult::Shard { shard: shard.to_string(), study_units, work }, text));
        }
        let finished = checkpoint.finish(figures)?;
        if !finished.sweep.keys.is_empty() {
            return Ok(report::sweep(&finished, Some(work)).map(|sweep| RunResult::Sweep(sweep.into())));
        }
        let answer = report::study(&settings.first, &finished, work, observer);
        let answer =
            answer.map_err(|error| Failure::from(error).located(|error| settings.first.explain(error)))?;
        Ok(answer.map(|study| RunResult::Study(study.into())))
    }
}

/// Checks every setting, and gives each distinct warning about them.
pub fn check(settings: &Settings, observer: &dyn Observer) -> Result<(Manifest, Vec<Diagnostic>), Failure> {
    let (mut entries, mut warnings) = (Vec::new(), Vec::new());
    observer.begin("checking", Some(settings.sweep.count() as u64));
    for index in 0..settings.sweep.count() {
        entries.push(with_setting(settings, index, |setting| {
            let (subject, labels) = (setting.subject(), settings.sweep.labels(index));
            observer.advance(1);
            match setting {
                _ if observer.cancelled() => Err(Error::Interrupted),
                Setting::Mdp(_) => Entry::new(labels, subject, "", false),
                Setting::Population(loaded) => {
                    for warning in loaded.warnings.iter().cloned() {
                        warnings.extend((!warnings.contains(&warning)).then_some(warning));
                    }
                    Entry::new(labels, subject, &loaded.meaning(), loaded.is_coded())
                }
            }
        })?);
    }
    let mut manifest =
        Manifest::new(settings.sweep.keys(), entries).map_err(|error| settings.first.explain(error))?;
    manifest.about = super::about::about(settings);
    Ok((manifest, warnings))
}

/// Does some units away from their runner, and returns what [`checkpoint::unpack`] reads.
pub fn work_apart(settings: &Settings, units: &Units, observer: &dyn Observer) -> Result<Vec<u8>, Failure> {
    let outline =
        |(index, _): &(usize, _)| with_setting(settings, *index, |setting| setting.subject().outline());
    let (outlines, batch) =
        (units.iter().map(outline).collect::<Result<Vec<_>, _>>()?, Mutex::new(Vec::new()));
    work(settings, units, &outlines, observer, &|unit, outcome| {
        batch.lock().unwrap_or_else(PoisonError::into_inner).push((unit, outcome));
        Ok(())
    })?;
    Ok(checkpoint::pack(&batch.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

fn count(units: &Units) -> usize {
    units.iter().map(|(_, units)| units.len()).sum()
}

fn work(
    settings: &Settings,
    units: &Units,
    outlines: &[Outline],
    observer: &dyn Observer,
    keep: &(dyn Fn(UnitId, Outcome) -> hedgefield::Result<()> + Sync),
) -> Result<(), Failure> {
    // One setting shows its own stages; several count their units.
    let (several, quiet) = (units.len() > 1, Quiet(observer));
    let inner = if several { &quiet } else { observer };
    observer.begin("sweeping", Some(count(units) as u64));
    let one = |((index, units), outline): (&(usize, Vec<usize>), &Outline)| {
        let mut outline = outline.clone();
        outline.briefs = settings.sweep.keys().is_empty();
        with_setting(settings, *index, |setting| {
            setting.subject().work(&outline, units, inner, &|unit, mut outcome| {
                if let (Some(briefing), Setting::Population(loaded)) = (outcome.briefing_mut(), setting) {
                    store_policy(briefing, loaded)?;
                }
                observer.advance(several.into());
                keep((*index, unit), outcome)
            })
        })
    };
    match outlines.iter().all(|outline| outline.bytes < SMALL_BYTES) {
        true => units.par_iter().zip(outlines).with_max_len(1).try_for_each(one),
        false => units.iter().zip(outlines).try_for_each(one),
    }
}

/// Turns a briefing's policy into its file, which then travels with the unit.
fn store_policy(briefing: &mut Briefing, loaded: &Loaded) -> hedgefield::Result<()> {
    let Some(policy) = briefing.policy.0.take() else { return Ok(()) };
    let saved = AnyPolicy::population(policy, loaded);
    let written = saved.write(&mut briefing.stored_policy);
    written.map_err(|error| error.downcast().expect("only the model's dynamics can fail a write to memory"))
}

/// Calls `task` on a setting, and says in any error which setting that was.
fn with_setting<T>(
    settings: &Settings,
    index: usize,
    task: impl FnOnce(&Setting) -> hedgefield::Result<T>,
) -> Result<T, Failure> {
    let refuse = |diagnostic| {
        let values = settings.sweep.keys().into_iter().zip(settings.sweep.labels(index));
        let values: Vec<_> = values.map(|(key, label)| format!("{key}={label}")).collect();
        let note = (!values.is_empty()).then(|| format!("in the setting {}", values.join(", ")).into());
        Failure::Model(diagnostic, note)
    };
    let setting = settings.get(index).map_err(refuse)?;
    task(&setting).map_err(|error| match error {
        Error::Interrupted => Failure::Interrupted,
        error => refuse(setting.explain(error)),
    })
}
