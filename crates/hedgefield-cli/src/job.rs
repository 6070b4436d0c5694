//! What every command on a model shares: its arguments, loading, threads, and the words for a value.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches, FromArgMatches};
use hedgefield::population::Criterion;
use hedgefield::{Error, Model, Observer, Options, Policy};
use hedgefield_model::{Diagnostic, Edit, Loaded, Settings, Source};
use hedgefield_report::Draft;
use serde_json::{Value, json};

use crate::answer::Form;
use crate::embed::AnyPolicy;
use crate::failure::Failure;
use crate::mdp::MdpJob;
use crate::mdp::follow::MdpPolicy;
use crate::{Saved, progress, saved};

const MAX_THREADS: i64 = 1024;

#[derive(clap::Args)]
pub struct ModelArguments {
    /// The model file: TOML, or an ordinary MDP as CSV
    model: PathBuf,
    #[command(flatten)]
    edits: Edits,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    pub form: Form,
}

/// A job on either kind of model.
pub enum AnyJob {
    Population(Box<Job>),
    Mdp(Box<MdpJob>),
}

impl AnyJob {
    pub fn is_average(&self) -> bool {
        let criterion = match self {
            Self::Population(job) => job.model().criterion,
            Self::Mdp(job) => job.model().criterion,
        };
        criterion == Criterion::Average
    }
}

impl ModelArguments {
    /// Reads either kind of model.
    pub fn open(&self) -> Result<AnyJob, Failure> {
        if !hedgefield_model::is_mdp_file(&self.model) {
            return Ok(AnyJob::Population(self.load()?.into()));
        }
        let (pool, Self { model, edits, .. }) = (self.threads.pool()?, self);
        let loaded = pool.install(|| hedgefield_model::load_mdp(model, &edits.0))?;
        progress::catch_ctrl_c();
        Ok(AnyJob::Mdp(MdpJob { loaded, workers: Workers::Own(pool) }.into()))
    }

    /// Reads either kind of model, for each setting of its own sweep and of `swept`.
    pub fn settings(&self, swept: &[String], events: &[String]) -> Result<(Settings, Workers), Failure> {
        let (pool, path) = (self.threads.pool()?, &self.model);
        let edits: Vec<_> =
            self.edits.0.iter().cloned().chain(events.iter().cloned().map(Edit::Event)).collect();
        let settings = pool.install(|| Settings::open(path, &edits, swept))?;
        progress::catch_ctrl_c();
        Ok((settings, Workers::Own(pool)))
    }

    /// Reads a population model.
    pub fn load(&self) -> Result<Job, Failure> {
        if hedgefield_model::is_mdp_file(&self.model) {
            let name = self.model.display();
            return Err(Failure::Usage(format!(
                "{name} is an ordinary MDP; this command takes a population model"
            )));
        }
        let loaded = hedgefield_model::load(&Source::read(&self.model)?, &self.edits.0)?;
        loaded.warnings.iter().for_each(warn);
        self.threads.job(loaded)
    }

    /// Fails if the file that `option` names cannot be written, or is the model file.
    pub fn probe(&self, option: &str, path: Option<&Path>) -> Result<(), Failure> {
        probe(option, path, (&self.model, "model"))
    }
}

pub fn warn(warning: &impl std::fmt::Display) {
    // A warning that cannot be shown must not cost the answer.
    let _ = writeln!(std::io::stderr(), "{warning}\n");
}

/// Fails if the file that `option` names cannot be written, or is the command's input.
fn probe(option: &str, path: Option<&Path>, (input, kind): (&Path, &str)) -> Result<(), Failure> {
    let Some(path) = path else { return Ok(()) };
    if matches!((path.canonicalize(), input.canonicalize()), (Ok(path), Ok(input)) if path == input) {
        return Err(Failure::Usage(format!("{option} names the {kind} file itself; name another file")));
    }
    Ok(Draft::probe(path)?)
}

#[derive(clap::Args)]
pub struct PolicyArguments {
    /// The saved policy, from `solve --out` or `learn --out`
    #[arg(value_name = "POLICY.npz")]
    policy: PathBuf,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    pub form: Form,
}

impl PolicyArguments {
    /// The policy, if it is an ordinary MDP's.
    pub fn load_mdp(&self) -> Result<Option<MdpPolicy>, Failure> {
        let Some((model, solution)) = saved::open_mdp(&self.policy)? else { return Ok(None) };
        progress::catch_ctrl_c();
        Ok(Some(MdpPolicy { model, solution, workers: Workers::Own(self.threads.pool()?) }))
    }

    /// The policy, and a job on the model that it holds.
    pub fn load(&self) -> Result<(Job, Policy), Failure> {
        let Saved { policy, loaded } = Saved::open(&self.policy)?;
        Ok((self.threads.job(loaded)?, policy))
    }

    /// Fails if the file that `option` names cannot be written, or is the policy file.
    pub fn probe(&self, option: &str, path: Option<&Path>) -> Result<(), Failure> {
        probe(option, path, (&self.policy, "policy"))
    }
}

#[derive(clap::Args)]
struct Threads {
    /// How many threads to use [default: one for each core]. Results do not depend on it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS))]
    threads: Option<u16>,
}

impl Threads {
    fn pool(&self) -> Result<rayon::ThreadPool, Failure> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build();
        pool.map_err(|error| Failure::System(format!("{error}; lower --threads")))
    }

    fn job(&self, loaded: Loaded) -> Result<Job, Failure> {
        let pool = self.pool()?;
        progress::catch_ctrl_c();
        Ok(Job { loaded, workers: Workers::Own(pool) })
    }
}

/// The threads that do a job, and who watches them.
pub enum Workers {
    /// The command's own, with a progress bar and its Ctrl-C.
    Own(rayon::ThreadPool),
    /// The current pool, under a caller's observer.
    Lent(Arc<dyn Observer + Send>),
}

impl Workers {
    pub fn run<T: Send>(&self, call: impl FnOnce(&dyn Observer) -> T + Send) -> T {
        match self {
            Self::Own(pool) => progress::watch(|observer| pool.install(|| call(observer))),
            Self::Lent(observer) => call(&**observer),
        }
    }
}

/// Runs one of the library's calls, and explains its error.
pub fn compute<T: Send>(
    workers: &Workers,
    call: impl FnOnce(&dyn Observer) -> hedgefield::Result<T> + Send,
    explain: impl FnOnce(Error) -> Diagnostic,
) -> Result<T, Failure> {
    workers.run(call).map_err(|error| match error {
        Error::Interrupted => Failure::Interrupted,
        error => explain(error).into(),
    })
}

/// A model and the threads to work on it.
pub struct Job {
    pub loaded: Loaded,
    pub workers: Workers,
}

impl Job {
    pub fn model(&self) -> &Model {
        &self.loaded.model
    }

    pub fn options(&self) -> &Options {
        &self.loaded.options
    }

    /// Runs one of the library's calls, and points any error at its place in the file.
    pub fn compute<T: Send>(
        &self,
        call: impl FnOnce(&Model, &Options, &dyn Observer) -> hedgefield::Result<T> + Send,
    ) -> Result<T, Failure> {
        let (model, options) = (self.model(), self.options());
        compute(&self.workers, |observer| call(model, options, observer), |error| self.loaded.explain(error))
    }

    /// The model's sizes. It is refused here if it is invalid or too large.
    pub fn size(&self) -> Result<hedgefield::Size, Failure> {
        self.compute(|model, options, _| hedgefield::check(model, options))
    }

    /// A policy for this model, joined to it.
    pub fn policy(&self, policy: &Policy) -> AnyPolicy {
        AnyPolicy::Population(Saved { policy: policy.clone(), loaded: self.loaded.clone() }.into())
    }

    /// Saves a policy for this model.
    pub fn save(&self, policy: &Policy, path: &Path) -> Result<(), Failure> {
        self.policy(policy).save(path)
    }

    /// The model's name, the radius in use and any horizon.
    pub fn heading(&self) -> String {
        let horizon =
            self.model().criterion.horizon().map_or(String::new(), |steps| format!(", horizon {steps}"));
        format!("{}, radius {}{horizon}", self.model().name, self.options().ambiguity.radius)
    }

    /// What a reported value is, to follow "the expected".
    pub fn meaning(&self) -> String {
        let place = if self.model().start.is_some() { "from the start" } else { "averaged over its points" };
        let rate =
            if self.model().criterion == Criterion::Average { " per step in the long run" } else { "" };
        format!("{}{rate} on the grid, {place}", self.model().sense.word())
    }

    /// The JSON fields that say what an answer is about.
    pub fn subject(&self) -> Value {
        let model = self.model();
        json!({
            "name": model.name,
            "sense": model.sense.word(),
            "value_at": if model.start.is_some() { "start" } else { "grid mean" },
        })
    }
}

/// Every `--set` and `--unset`, in the order given, which derived arguments would lose.
struct Edits(Vec<Edit>);

impl clap::Args for Edits {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeated = |name| Arg::new(name).long(name).action(ArgAction::Append);
        command.args([
            repeated("set")
                .value_name("KEY=VALUE")
                .help("Change a key of the model, as in ambiguity.radius=0.2"),
            repeated("unset").value_name("KEY").help("Remove a key or a section of the model"),
        ])
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Edits {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name, edit: fn(String) -> Edit| {
            let texts = matches.get_many::<String>(name).into_iter().flatten().cloned();
            matches.indices_of(name).into_iter().flatten().zip(texts.map(edit))
        };
        let mut edits: Vec<_> = given("set", Edit::Set).chain(given("unset", Edit::Unset)).collect();
        edits.sort_by_key(|(index, _)| *index);
        Ok(Self(edits.into_iter().map(|(_, edit)| edit).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|edits| self.0.extend(edits.0))
    }
}
