//! The arguments that several commands share: the model, the threads, and the files to write.

use std::path::{Path, PathBuf};

use hedgefield_app::{Edits, Failure, Front};
use hedgefield_model::{Edit, Setting, Settings, Source, Spelling};
use hedgefield_report::Draft;

use crate::output::warn;
use crate::{progress, signals};

const MAX_THREADS: i64 = 1024;

#[derive(clap::Args)]
pub struct ModelArguments {
    /// The model file: TOML, or an ordinary MDP as CSV
    model: PathBuf,
    #[command(flatten)]
    edits: Edits,
    #[command(flatten)]
    pub threads: Threads,
}

impl ModelArguments {
    /// See [`open_model`].
    pub fn open(&self, workers: &Workers) -> Result<Setting, Failure> {
        open_model(&self.model, &self.edits.0, workers)
    }

    /// Reads either kind of model with more events, for each setting of its own sweep and of `swept`.
    pub fn settings(
        &self,
        workers: &Workers,
        swept: &[String],
        events: &[String],
    ) -> Result<Settings, Failure> {
        let edits = [self.edits.0.clone(), events.iter().cloned().map(Edit::Event).collect()].concat();
        Ok(workers.0.install(|| Settings::open(&self.model, &edits, swept))?)
    }

    /// The model file, as an input for [`probe`].
    pub fn input(&self) -> Input<'_> {
        (&self.model, "model")
    }
}

/// Reads either kind of model, and shows its warnings.
pub fn open_model(path: &Path, edits: &[Edit], workers: &Workers) -> Result<Setting, Failure> {
    let setting = workers.0.install(|| match hedgefield_model::is_mdp_file(path) {
        true => hedgefield_model::load_mdp(path, edits).map(|loaded| Setting::Mdp(loaded.into())),
        false => hedgefield_model::load(&Source::read(path)?, edits)
            .map(|loaded| Setting::Population(loaded.into())),
    })?;
    setting.warnings().iter().for_each(warn);
    Ok(setting)
}

/// A file that a command reads, and what it holds.
pub type Input<'a> = (&'a Path, &'a str);

/// Fails if one of the options' files cannot be written, or would replace an input or another output.
pub fn probe(outputs: &[(&str, &Option<PathBuf>)], inputs: &[Input]) -> Result<(), Failure> {
    let mut taken = Vec::from_iter(
        inputs.iter().map(|(path, kind)| (Draft::target(path), format!("the {kind} file itself"))),
    );
    for (option, path) in outputs.iter().filter_map(|(option, path)| Some((option, path.as_ref()?))) {
        let target = Draft::target(path);
        if let Some((_, other)) = taken.iter().find(|(other, _)| *other == target) {
            return Err(Failure::usage(format!("{option} names {other}; name another file")));
        }
        Draft::probe(path)?;
        taken.push((target, format!("the same file as {option}")));
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct PolicyArguments {
    /// The saved policy, from `solve --out` or `learn --out`
    #[arg(value_name = "POLICY.npz")]
    pub policy: PathBuf,
    #[command(flatten)]
    pub threads: Threads,
}

#[derive(clap::Args)]
pub struct Threads {
    /// How many threads to use [default: one for each core]. Results do not depend on it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS))]
    threads: Option<u16>,
}

impl Threads {
    pub fn start(&self) -> Result<Workers, Failure> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build();
        pool.map(Workers).map_err(|error| Failure::System(format!("{error}; lower --threads")))
    }
}

/// The threads that do a command's work.
pub struct Workers(pub rayon::ThreadPool);

impl Workers {
    /// Does a job under a progress bar. From now on a signal asks it to stop, where it would have ended the process.
    pub fn run<T: Send>(&self, job: impl FnOnce(Front) -> T + Send) -> T {
        signals::catch();
        progress::watch(|observer| self.0.install(|| job(Front { observer, spelling: Spelling::Flags })))
    }
}
