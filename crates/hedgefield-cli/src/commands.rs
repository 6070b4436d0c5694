//! The commands: each reads its inputs, gives its request to a job, and prints the answer.

use std::path::PathBuf;

use hedgefield_app::jobs::{self, ActRequest, CompareRequest, LearnRequest, SimulateRequest, SolveRequest};
use hedgefield_app::search::{FrontierRequest, Search, SearchFolder, SearchRequest, TuneRequest};
use hedgefield_app::study::{self, MergeRequest, RunRequest, Runner};
use hedgefield_app::templates::{self, NewRequest};
use hedgefield_app::{AnyPolicy, Ending, Failure, Front};

use crate::arguments::{ModelArguments, PolicyArguments, Threads, open_model, probe};
use crate::output::{self, Form, warn};
use crate::shock_flags::ShockFlags;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented example model, or list the examples
    New(With<Nothing, NewRequest>),
    /// Validate a model, and print its sizes and the memory it needs
    Check(With<ModelArguments, Nothing>),
    /// Find the plan that does best against the worst law in the ball
    Solve(With<ModelArguments, SolveRequest>),
    /// Learn a robust policy from samples, and say how good it is
    Learn(With<ModelArguments, LearnRequest>),
    /// Run the whole study: plan and learn for each radius, evaluate, and draw
    Run(With<ModelArguments, RunRequest>),
    /// Gather the shards of a study into its tables and figures
    Merge(With<Nothing, MergeRequest>),
    /// Give today's decision from a saved policy, at any population
    Act(With<PolicyArguments, ActRequest>),
    /// Follow a saved policy, or a model's rule, on the unrounded model or in a world that --set changes
    Simulate(With<Followed, SimulateRequest>),
    /// Follow the model's rules and any saved plans on the same shocks, and each against its own adversary
    Compare(With<Contenders, CompareRequest>),
    /// Find the best parameters of a rule, and how much it still loses against the plan
    Tune(With<Searched, TuneRequest>),
    /// Find the plans that trade one outcome against another
    Frontier(With<Searched, FrontierRequest>),
    /// Check the assumptions of the theorems, and print what they guarantee
    Bound(With<ModelArguments, Nothing>),
    /// Fit a shock's values, law and radius to a series in a table
    Calibrate(Box<With<Series, ShockFlags>>),
    /// Print the JSON Schema of model files, for editors
    Schema,
}

/// A command's inputs, its request, and the form of its answer.
#[derive(clap::Args)]
pub struct With<I: clap::Args, R: clap::Args> {
    #[command(flatten)]
    input: I,
    #[command(flatten)]
    request: R,
    #[command(flatten)]
    form: Form,
}

#[derive(clap::Args)]
pub struct Nothing {}

#[derive(clap::Args)]
pub struct Contenders {
    #[command(flatten)]
    model: ModelArguments,
    /// Saved plans, each named after its file
    #[arg(value_name = "POLICY.npz")]
    plans: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct Searched {
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    folder: SearchFolder,
}

impl Searched {
    fn run(&self, request: &SearchRequest, form: &Form) -> Result<Ending, Failure> {
        let workers = self.model.threads.start()?;
        let model = self.model.open(&workers)?;
        form.print(workers.run(|front| Search::open(&model, request, &self.folder)?.finish(front))?)
    }
}

#[derive(clap::Args)]
pub struct Followed {
    /// The saved policy, from `solve --out` or `learn --out`, or else a model file that has a rule
    #[arg(value_name = "POLICY.npz|MODEL.toml")]
    file: PathBuf,
    /// Follow this rule of the model. It may be left out if there is only one
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    #[command(flatten)]
    threads: Threads,
}

#[derive(clap::Args)]
pub struct Series {
    /// The table, as CSV or TSV
    #[arg(value_name = "DATA.csv")]
    data: PathBuf,
    /// The order of the Wasserstein distance, as in the model's ambiguity.order
    #[arg(long, value_name = "Q", default_value_t = 1.0)]
    order: f64,
}

impl Command {
    pub fn run(self) -> Result<Ending, Failure> {
        match self {
            Self::New(With { request, form, .. }) => form.print(templates::new(&request)?),
            Self::Check(With { input, form, .. }) => {
                let workers = input.threads.start()?;
                let settings = input.settings(&workers, &[], &[])?;
                if !settings.sweep.keys().is_empty() {
                    workers.run(|front| study::check(&settings, front.observer))?;
                }
                let model = settings.unswept()?;
                model.warnings().iter().for_each(warn);
                form.print(workers.run(|front| jobs::check(&model, front))?)
            }
            Self::Solve(With { input, request, form }) => {
                let (workers, request) =
                    (input.threads.start()?, SolveRequest { by_state: form.json, ..request });
                let model = input.open(&workers)?;
                let outputs = [
                    ("--out", &request.out),
                    ("--table", &request.table),
                    ("--worst-rows", &request.worst_rows),
                ];
                probe(&outputs, &[input.input()])?;
                form.print(workers.run(|front| jobs::solve(&model, &request, front))?)
            }
            Self::Learn(With { input, request, form }) => {
                let workers = input.threads.start()?;
                let model = input.open(&workers)?;
                probe(&[("--out", &request.out), ("--table", &request.table)], &[input.input()])?;
                match workers.run(|_| Ok::<_, Failure>(jobs::wants_calls(&model)))? {
                    Some(loaded) => form
                        .print(workers.run(|front| jobs::learn_from_calls(loaded, None, &request, front))?),
                    None => form.print(workers.run(|front| jobs::learn(&model, &request, front))?),
                }
            }
            Self::Run(With {
                input,
                request: RunRequest { out, sweep, shard, fresh, events, figures },
                form,
            }) => {
                let workers = input.threads.start()?;
                let settings = input.settings(&workers, &sweep, &events)?;
                let runner =
                    workers.run(|front| Runner::open(settings, &out, shard, fresh, front.observer))?;
                runner.warnings.iter().for_each(warn);
                form.print(workers.run(|front| runner.finish(&figures, front.observer))?)
            }
            Self::Merge(With { request, form, .. }) => form.print(study::merge(&request)?),
            Self::Act(With { input, request, form }) => {
                let workers = input.threads.start()?;
                let policy = workers.0.install(|| AnyPolicy::open(&input.policy))?;
                form.print(workers.run(|front| jobs::act(&policy, &request, front))?)
            }
            Self::Simulate(With { input: Followed { file, rule, threads }, request, form }) => {
                let (workers, outputs) = (
                    threads.start()?,
                    [("--out", &request.out), ("--figure", &request.figure), ("--log", &request.log)],
                );
                let has_ending =
                    |ending| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
                if rule.is_some() && has_ending("npz") {
                    return Err(Failure::usage("--rule needs a model file, and not a saved policy"));
                } else if rule.is_some() || has_ending("toml") {
                    let model = open_model(&file, &request.edits.0, &workers)?;
                    probe(&outputs, &[(&file, "model")])?;
                    let follow = |front: Front| jobs::simulate_rule(&model, rule.as_deref(), &request, front);
                    return form.print(workers.run(follow)?);
                }
                let policy = workers.0.install(|| AnyPolicy::open(&file))?;
                probe(&outputs, &[(&file, "policy")])?;
                form.print(workers.run(|front| jobs::simulate(&policy, &request, None, front))?)
            }
            Self::Compare(With { input: Contenders { model: input, plans }, request, form }) => {
                let workers = input.threads.start()?;
                let model = input.open(&workers)?;
                let open = |path: &PathBuf| {
                    Ok((
                        path.file_stem().unwrap_or_default().to_string_lossy().into(),
                        AnyPolicy::open(path)?,
                    ))
                };
                let saved: Vec<(String, _)> =
                    workers.0.install(|| plans.iter().map(open).collect::<Result<_, Failure>>())?;
                if let hedgefield_model::Setting::Mdp(loaded) = &model {
                    let saved = Vec::from_iter(
                        saved.iter().map(|(name, own)| (name.clone(), jobs::MdpContender::Saved(own))),
                    );
                    return form
                        .print(workers.run(|front| jobs::compare_mdp(loaded, &saved, &request, front))?);
                }
                let others = saved
                    .into_iter()
                    .map(|(name, own)| jobs::contender(&name, &own))
                    .collect::<Result<Vec<_>, _>>()?;
                let inputs = plans.iter().map(|path| (path.as_path(), "policy")).chain([input.input()]);
                probe(&[("--out", &request.out)], &Vec::from_iter(inputs))?;
                form.print(workers.run(|front| jobs::compare(&model, &others, &request, front))?)
            }
            Self::Tune(With { input, request, form }) => input.run(&SearchRequest::Tune(request), &form),
            Self::Frontier(With { input, request, form }) => {
                input.run(&SearchRequest::Frontier(request), &form)
            }
            Self::Bound(With { input, form, .. }) => {
                let workers = input.threads.start()?;
                let model = input.open(&workers)?;
                form.print(workers.run(|front| jobs::bound(&model, front))?)
            }
            Self::Calibrate(with) => with
                .form
                .print(jobs::calibration(with.request.0.fit_file(&with.input.data, with.input.order)?)),
            Self::Schema => output::print(&hedgefield_model::schema()).map(|()| Ending::Holds),
        }
    }
}
