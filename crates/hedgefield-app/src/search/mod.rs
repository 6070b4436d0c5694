//! `tune` and `frontier`: searches whose units of work come in rounds, each chosen from the results of those before.
//! As with a study, a round's units can be done in any order, in any process, and are stored so that it can resume.

mod frontier;
mod tune;

use std::path::{Path, PathBuf};

use hedgefield::control::Named;
use hedgefield::population::Fingerprint;
use hedgefield::{Comparison, Error, Observer, Quiet, Solution, Verdict};
use hedgefield_model::{Loaded, Setting};
use hedgefield_report::Draft;
use hedgefield_report::checkpoint::{CheckpointError, Finding, Journal, UnitId};
use hedgefield_report::verdict::complaint;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use frontier::{FrontierRequest, FrontierResult};
pub use tune::{TuneRequest, TuneResult};

use crate::study::Work;
use crate::{Answer, Failure, Front};

/// The library's keys that are options of a search, and not places in the model.
const OPTIONS: [&str; 8] = ["over", "rule", "effort", "paths", "x", "y", "maximise", "points"];

/// A constant policy that beats a plan by less than this share of its value is no reason to doubt it.
const TIE: f64 = 1e-3;

/// What is sought.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchRequest {
    /// The best parameters of a rule.
    Tune(TuneRequest),
    /// The plans that trade one outcome against another.
    Frontier(FrontierRequest),
}

/// What was found.
#[derive(Serialize)]
#[serde(untagged)]
pub enum SearchResult {
    /// A rule's best parameters.
    Tune(Box<TuneResult>),
    /// A frontier.
    Frontier(Box<FrontierResult>),
}

/// Where a search keeps its work.
#[derive(Default, clap::Args)]
pub struct SearchFolder {
    /// The folder for the files. An unfinished search in it resumes
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Start again, in place of resuming the folder's unfinished work
    #[arg(long, requires = "out")]
    pub fresh: bool,
}

/// A unit's round and its place in that, with the numbers that it is to try.
pub type Unit = (UnitId, Vec<f64>);

/// The numbers that each unit of a round tried, with what it found.
type Round = Vec<(Vec<f64>, Finding)>;

trait Job: Send + Sync {
    /// The names of the files that it is sure to write.
    fn files(&self) -> Vec<String>;

    /// The numbers for each unit of the round that follows these. At the end there are none.
    fn next(&self, rounds: &[Round], observer: &dyn Observer) -> Result<Vec<Vec<f64>>, Failure>;

    /// What a round does, in words.
    fn stage(&self, round: usize) -> String;

    /// Does one unit.
    fn work(&self, round: usize, numbers: &[f64], observer: &dyn Observer) -> Result<Finding, Failure>;

    /// Writes the files, if there is a folder, and gives the answer.
    fn conclude(
        &self,
        rounds: &[Round],
        out: Option<&Path>,
        work: Work,
        front: Front,
    ) -> Result<Answer<SearchResult>, Failure>;
}

impl SearchRequest {
    fn job<'a>(&self, setting: &'a Setting) -> Result<(Box<dyn Job>, &'a Loaded), Failure> {
        let Setting::Population(loaded) = setting else {
            return Err(Failure::usage(
                "this model is an ordinary MDP, which has no rules or outcomes\nhelp: give a population model",
            ));
        };
        let job: Box<dyn Job> = match self {
            Self::Tune(request) => Box::new(tune::Tuning::new(loaded, request)?),
            Self::Frontier(request) => Box::new(frontier::Tracing::new(loaded, request)?),
        };
        Ok((job, loaded))
    }
}

/// A search whose request is sound, and its folder.
pub struct Search {
    job: Box<dyn Job>,
    journal: Journal,
    out: Option<PathBuf>,
    /// The rounds that are known to be whole.
    rounds: Vec<Round>,
    /// How many units were done already.
    resumed: usize,
}

impl Search {
    /// Checks the request, and only then opens the folder.
    pub fn open(setting: &Setting, request: &SearchRequest, folder: &SearchFolder) -> Result<Self, Failure> {
        let ((job, loaded), out) = (request.job(setting)?, folder.out.clone());
        let code = loaded.is_coded().then(|| Fingerprint::of(&loaded.model)).transpose();
        let code = code.map_err(|error| refusal(loaded, error))?.map(|own| own.0);
        let meaning = serde_json::json!([loaded.meaning(), request, code]).to_string();
        let journal = Journal::open(out.as_deref(), &meaning, &loaded.options, folder.fresh)?;
        out.iter()
            .try_for_each(|out| job.files().iter().try_for_each(|name| Draft::probe(&out.join(name))))?;
        Ok(Self { resumed: journal.done(), job, journal, out, rounds: Vec::new() })
    }

    /// The unfinished units of the first round that has any.
    pub fn pending(&mut self, observer: &dyn Observer) -> Result<Vec<Unit>, Failure> {
        loop {
            let (round, numbers) = (self.rounds.len(), self.job.next(&self.rounds, observer)?);
            let mut units = Vec::from_iter((0..).map(|place| (round, place)).zip(numbers));
            let found = units
                .iter()
                .map(|(unit, numbers)| Some((numbers.clone(), self.journal.finding(*unit)?.clone())));
            match found.collect::<Option<Round>>() {
                Some(whole) if !whole.is_empty() => self.rounds.push(whole),
                _ => {
                    units.retain(|(unit, _)| self.journal.finding(*unit).is_none());
                    return Ok(units);
                }
            }
        }
    }

    /// Stores what [`work_apart`] returned.
    pub fn record(&mut self, results: &[u8]) -> Result<(), Failure> {
        Ok(self.journal.record_packed(results)?)
    }

    /// Does the unfinished units on the current pool, and writes the files.
    pub fn finish(mut self, front: Front) -> Result<Answer<SearchResult>, Failure> {
        match self.work(front.observer) {
            Err(Failure::Interrupted) if self.out.is_some() && self.journal.done() > 0 => {
                return Err(Failure::Paused);
            }
            // A model that has to be mended should not then be refused for having changed.
            Err(failure @ Failure::Model(..)) if self.resumed == 0 => {
                return self.journal.discard().map_or_else(|error| Err(error.into()), |()| Err(failure));
            }
            outcome => outcome?,
        }
        let work = Work { units: self.journal.done(), resumed_units: self.resumed };
        let answer = self.job.conclude(&self.rounds, self.out.as_deref(), work, front)?;
        self.journal.discard()?;
        Ok(answer)
    }

    fn work(&mut self, observer: &dyn Observer) -> Result<(), Failure> {
        while let units @ [((round, _), _), ..] = &self.pending(observer)?[..] {
            observer.begin(&self.job.stage(*round), Some(units.len() as u64));
            self.journal.recording(|keep| {
                let outcomes = each(&*self.job, units, observer, |unit, finding| Ok(keep(unit, finding)?));
                outcomes.map(drop)
            })??;
        }
        Ok(())
    }
}

/// Does some units away from their search, and returns what [`Search::record`] reads.
pub fn work_apart(
    setting: &Setting,
    request: &SearchRequest,
    units: &[Unit],
    observer: &dyn Observer,
) -> Result<Vec<u8>, Failure> {
    each(&*request.job(setting)?.0, units, observer, |unit, finding| Ok((unit, finding))).map(Journal::pack)
}

/// Does some units side by side. A failure is that of the first unit that has one.
fn each<T: Send>(
    job: &dyn Job,
    units: &[Unit],
    observer: &dyn Observer,
    keep: impl Fn(UnitId, Finding) -> Result<T, Failure> + Sync,
) -> Result<Vec<T>, Failure> {
    let one = |(unit, numbers): &Unit| {
        if observer.cancelled() {
            return Err(Failure::Interrupted);
        }
        let finding = job.work(unit.0, numbers, &Quiet(observer))?;
        observer.advance(1);
        keep(*unit, finding)
    };
    units.par_iter().with_max_len(1).map(one).collect::<Vec<_>>().into_iter().collect()
}

/// Puts an error down to an option, or else to its line in the model.
fn refusal(loaded: &Loaded, error: Error) -> Failure {
    Failure::from(error).among(&OPTIONS).located(|error| loaded.explain(error))
}

/// A model's plan under a name, with its solution and why it does not hold, if it does not. `size` is how large
/// the model's values can be, where that is known.
fn plan(
    name: &str,
    loaded: &Loaded,
    size: f64,
    observer: &dyn Observer,
) -> hedgefield::Result<(Named, Solution, Option<String>)> {
    let solution = hedgefield::solve(&loaded.model, &loaded.options, observer)?;
    // A stored unit is never done again, so the best policy so far will not do.
    if solution.interrupted {
        return Err(Error::Interrupted);
    }
    // Where the best decision is a lever's end, a network only comes very near it.
    let matters = |own: &Verdict| Verdict {
        beaten_by: own.beaten_by.filter(|other| (other - own.value).abs() > TIE * size.max(own.value.abs())),
        ..*own
    };
    let complaint = solution.policy.verdict().and_then(|own| complaint(&matters(&own)));
    Ok((Named::new(name, solution.policy.clone()), solution, complaint))
}

/// The comparison that a unit made on this model, with its plan's file and complaint.
fn compared<'a>(
    finding: &'a Finding,
    loaded: &Loaded,
) -> Result<(&'a Comparison, &'a [u8], &'a Option<String>), Failure> {
    let sizes = (loaded.model.events().len(), loaded.model.structure().outcomes.len());
    let fits = |Comparison { policies, .. }: &Comparison| {
        let mut scores = policies.iter().flat_map(|own| [&own.reference, &own.worst_case]);
        !policies.is_empty() && scores.all(|own| (own.events.len(), own.outcomes.len()) == sizes)
    };
    match finding {
        Finding::Compared { comparison, plan, complaint, .. } if fits(comparison) => {
            Ok((comparison, plan, complaint))
        }
        _ => Err(CheckpointError::Contradictory.into()),
    }
}

/// A paragraph on the work of an earlier run, and on the files written.
fn closing(work: Work, files: &[String]) -> String {
    let wrote = if files.is_empty() { String::new() } else { format!("Wrote\n  {}", files.join("\n  ")) };
    (work.note() + &wrote).trim_end().into()
}
