//! The arguments that commands on a model or a policy share, and the jobs that they open.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, FromArgMatches};
use hedgefield::Policy;
use hedgefield_model::{Edit, Loaded, Settings, Source};
use hedgefield_report::Draft;

use crate::answer::{Form, warn};
use crate::failure::Failure;
use crate::job::{AnyJob, Job};
use crate::mdp::{MdpJob, MdpPolicy};
use crate::saved::{self, Saved};
use crate::signals;
use crate::workers::Workers;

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

impl ModelArguments {
    /// Reads either kind of model.
    pub fn open(&self) -> Result<AnyJob, Failure> {
        if !hedgefield_model::is_mdp_file(&self.model) {
            let loaded = hedgefield_model::load(&Source::read(&self.model)?, &self.edits.0)?;
            loaded.warnings.iter().for_each(warn);
            return Ok(AnyJob::Population(self.threads.job(loaded)?.into()));
        }
        let (pool, Self { model, edits, .. }) = (self.threads.pool()?, self);
        let loaded = pool.install(|| hedgefield_model::load_mdp(model, &edits.0))?;
        signals::catch();
        Ok(AnyJob::Mdp(MdpJob { loaded, workers: Workers::Own(pool) }.into()))
    }

    /// Reads either kind of model, for each setting of its own sweep and of `swept`.
    pub fn settings(&self, swept: &[String], events: &[String]) -> Result<(Settings, Workers), Failure> {
        let (pool, path) = (self.threads.pool()?, &self.model);
        let edits: Vec<_> =
            self.edits.0.iter().cloned().chain(events.iter().cloned().map(Edit::Event)).collect();
        let settings = pool.install(|| Settings::open(path, &edits, swept))?;
        signals::catch();
        Ok((settings, Workers::Own(pool)))
    }

    /// See [`probe`].
    pub fn probe(&self, outputs: &[Output]) -> Result<(), Failure> {
        probe(outputs, (&self.model, "model"))
    }
}

/// An option's name, and the file that it is to write.
type Output<'a> = (&'a str, &'a Option<PathBuf>);

/// Fails if one of the outputs cannot be written, or would replace the command's input or another output.
fn probe(outputs: &[Output], (input, kind): (&Path, &str)) -> Result<(), Failure> {
    let mut taken = vec![(Draft::target(input), format!("the {kind} file itself"))];
    for (option, path) in outputs.iter().filter_map(|(option, path)| Some((option, path.as_ref()?))) {
        let target = Draft::target(path);
        if let Some((_, other)) = taken.iter().find(|(other, _)| *other == target) {
            return Err(Failure::Usage(format!("{option} names {other}; name another file")));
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
        signals::catch();
        Ok(Some(MdpPolicy { model, solution, workers: Workers::Own(self.threads.pool()?) }))
    }

    /// The policy, and a job on the model that it holds.
    pub fn load(&self) -> Result<(Job, Policy), Failure> {
        let Saved { policy, loaded } = Saved::open(&self.policy)?;
        Ok((self.threads.job(loaded)?, policy))
    }

    /// See [`probe`].
    pub fn probe(&self, outputs: &[Output]) -> Result<(), Failure> {
        probe(outputs, (&self.policy, "policy"))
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
        signals::catch();
        Ok(Job { loaded, workers: Workers::Own(pool) })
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
