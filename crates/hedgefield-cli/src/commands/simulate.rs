//! `hedgefield simulate`: follows a saved policy on the unrounded model.

use std::path::{Path, PathBuf};

use hedgefield::history::sample_log;
use hedgefield::{Band, Error, Model, Observer, Policy, SimulateOptions, Simulation, check_memory};
use hedgefield_model::Edit;
use hedgefield_report::write_paths_table;
use serde_json::{Value, json};

use super::{act, audit, choosing};
use crate::answer::Form;
use crate::arguments::PolicyArguments;
use crate::failure::Failure;
use crate::fields::shock_values;
use crate::job::Job;
use crate::{population, saved, text};

/// The library's keys that are options here, and not places in the model.
const OPTIONS: [&str; 7] = ["paths", "step", "steps", "agents", "law", "last", "start"];

/// The memory for one number of a quantile path, on its way to JSON.
const NUMBER_BYTES: f64 = 120.0;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    policy: PolicyArguments,
    /// How many paths to follow [default: 1000; fewer where they are slow, more where they are skewed]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count)]
    paths: Option<u64>,
    /// Follow so many individual agents, in place of the infinite population
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count)]
    agents: Option<u64>,
    /// The chance of each shock value, as in 0.2,0.3,0.5 [default: the reference law]
    #[arg(long, value_name = "CHANCE,...", value_delimiter = ',', value_parser = act::listed)]
    law: Option<Vec<f64>>,
    /// Draw each shock from the worst law in the ball that the policy was planned for
    #[arg(long, conflicts_with = "law")]
    adversary: bool,
    /// The first population, in shares (S=0.9,I=0.1) or head counts [default: the model's start, or
    /// else a random grid point for each path]
    #[arg(long, alias = "start", value_name = "STATE=NUMBER,...")]
    at: Vec<String>,
    /// With a persistent shock, the value of the latest one; a vector as 1,0.5 [default: the model's `last`]
    #[arg(long, value_name = "VALUE", value_delimiter = ',', value_parser = act::listed, allow_hyphen_values = true)]
    last: Option<Vec<f64>>,
    /// Under a finite horizon, how many steps have already been taken. The value covers the rest
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    step: usize,
    /// The seed of the random draws
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    seed: u64,
    /// How many steps the quantile paths cover. The value always covers the whole run
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count)]
    steps: Option<u64>,
    /// Give the chance of an event, as in 'H > beds' or 'Overflow: H > beds'. It may be repeated
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    event: Vec<String>,
    /// Write the quantile paths of each state's and each action's share as CSV
    #[arg(long, value_name = "FILE.csv")]
    out: Option<PathBuf>,
    /// Also write a log for `learn.log`, of --paths episodes [default: 100] with --steps rows [default: 50]
    #[arg(long, value_name = "FILE.csv", conflicts_with = "agents")]
    log: Option<PathBuf>,
    /// In that log, the chance at each step of a random policy [default: 0.3]
    #[arg(long, value_name = "CHANCE", requires = "log", value_parser = chance)]
    explore: Option<f64>,
}

fn chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).ok_or("give a number from 0 to 1")
}

/// A whole number, which may be written as 1e6.
fn count(text: &str) -> Result<u64, &'static str> {
    let whole = text.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    whole.map(|number| number as u64).ok_or("give a whole number above 0, such as 5000 or 1e6")
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if let Some(policy) = arguments.policy.load_mdp()? {
        let Arguments {
            agents: None,
            law: None,
            last: None,
            adversary: false,
            step: 0,
            steps: None,
            out: None,
            log: None,
            ..
        } = arguments
        else {
            return Err(Failure::Usage(
                "an MDP's policy takes only --paths, --at and --seed; leave out the rest".into(),
            ));
        };
        if !arguments.event.is_empty() {
            return Err(Failure::Usage("events are for population models; leave out --event".into()));
        }
        return policy.simulate(&arguments.policy.form, &arguments.at, arguments.paths, arguments.seed);
    }
    let (job, policy) = arguments.policy.load()?;
    let model = policy.model();
    arguments.policy.probe(&[("--out", &arguments.out), ("--log", &arguments.log)])?;
    let log = arguments.log.as_deref().map(|path| (path, arguments.explore.unwrap_or(0.3)));
    let start =
        (!arguments.at.is_empty()).then(|| population::parse(&arguments.at.join(","), &model.states.names));
    let start = start.transpose().map_err(|complaint| Failure::Usage(format!("--at: {complaint}")))?;
    let &Arguments { paths, seed, step, steps, agents, adversary, .. } = arguments;
    let options = SimulateOptions {
        paths,
        seed,
        steps,
        agents,
        law: arguments.law.clone().map(Into::into),
        last: arguments.last.clone(),
        adversary,
        start,
        step,
    };
    let events = Vec::from_iter(arguments.event.iter().cloned().map(Edit::Event));
    answer(&job, &policy, &arguments.policy.form, &options, &events, arguments.out.as_deref(), log)
}

pub fn answer(
    job: &Job,
    policy: &Policy,
    form: &Form,
    options: &SimulateOptions,
    events: &[Edit],
    out: Option<&Path>,
    log: Option<(&Path, f64)>,
) -> Result<(), Failure> {
    let watching;
    let policy = if events.is_empty() {
        policy
    } else {
        let loaded = job.loaded.with_events(events)?;
        watching = job.compute(|_, _, _| Policy::restore(&loaded.model, policy.record()))?;
        &watching
    };
    let (model, &SimulateOptions { seed, step, agents, adversary, .. }) = (policy.model(), options);
    let work = |observer: &dyn Observer| {
        let numbers = (model.states.count() + model.actions.count()) * (1 + Band::NAMES.len());
        let steps =
            options.steps.unwrap_or(0).min(model.criterion.horizon().map_or(u64::MAX, |all| all as u64));
        options.validate()?;
        check_memory("steps", NUMBER_BYTES * numbers as f64 * steps as f64, "use fewer")?;
        // The log comes first, as one that is too long is refused at once.
        let sampled = log.map(|(_, exploration)| sample_log(policy, options, exploration, observer));
        Ok((sampled.transpose()?, hedgefield::simulate(policy, options, observer)?))
    };
    let (sampled, simulation) = job.compute(|_, _, observer| match work(observer) {
        Err(Error::Invalid { key, problem, hint }) if is_option(&key) => {
            Ok(Err(Failure::Usage(format!("--{}: {problem}\nhelp: {hint}", section(&key)))))
        }
        other => other.map(Ok),
    })??;

    let outside = options.start.as_ref().map_or(vec![], |start| policy.outside(start));
    let mut facts = facts(model, options, &simulation);
    let last = policy.latest(options.last.as_deref()).ok().and_then(|last| policy.last(last));
    facts.extend(last.map(|last| ("Latest shock", model.shock.label(last))));
    facts.extend(act::idle_step(model, step));
    facts.extend((!outside.is_empty()).then(|| act::region(model, &outside)));
    facts.extend(simulation.unreached.map(|share| {
        let percent = text::rounded(100.0 * share, 3);
        (
            "Log",
            format!(
                "only logged policies; {percent}% of the decisions were at populations that it never reached"
            ),
        )
    }));
    facts.push(("Grid values", saved::origin(policy.status())));
    let mut text = format!("{}\n{}\n\n{}", job.heading(), text::facts(facts), table(model, &simulation));
    let shocks = if adversary {
        "adversary"
    } else if options.law.is_some() {
        "given"
    } else {
        "reference"
    };
    text += &choosing::events_text(model.events(), &[(shocks, &simulation)]);
    if simulation.skewed {
        text += &format!(
            "\n\nThe value is UNRELIABLE: a few rare paths carry it, so it may be off by many standard errors.\n\
             Try --paths {}.",
            10 * simulation.paths
        );
    }
    let by_name = |names: &[String], bands: &[Vec<Band>]| -> Value {
        names.iter().cloned().zip(bands.iter().map(|bands| path_json(bands))).collect()
    };
    let mut fields = json!({
        "value": simulation.value,
        "standard_error": simulation.standard_error,
        "skewed": simulation.skewed,
        "step": model.criterion.horizon().map(|_| step),
        "unreached_share": simulation.unreached,
        "outside_region": !outside.is_empty(),
        "radius": policy.options().ambiguity.radius,
        "law": (!adversary).then(|| options.law.as_ref().unwrap_or(&model.shock.law)),
        "last": last.map(|last| shock_values(model).swap_remove(last)),
        "adversary": adversary,
        "agents": agents,
        "paths": simulation.paths,
        "steps": simulation.steps,
        "seed": seed,
        "best_constant": audit::constant_json(model, &simulation.constant),
        "events": choosing::events_json(model.events(), &simulation),
        "states": by_name(&model.states.names, &simulation.states),
        "actions": by_name(&model.actions.names, &simulation.actions),
    });
    // Whoever names the number of paths may want a rough answer.
    let refuted = simulation.skewed && options.paths.is_none();
    if refuted {
        fields["complaint"] =
            json!("A few rare paths carry the value, so it may be far off. Use more paths.");
    }
    if options.start.is_some() {
        fields["value_at"] = json!("population");
    }
    if let Some(path) = out {
        write_paths_table(path, model, &simulation)?;
        text += &format!("\n\nWrote {}", path.display());
    }
    if let Some((log, sampled)) = log.zip(sampled) {
        text += &format!("\n\n{}", super::history::write(model, &sampled, log)?);
    }
    let files: Vec<_> = out.into_iter().chain(log.map(|log| log.0)).map(Path::to_string_lossy).collect();
    if !files.is_empty() {
        fields["files"] = json!(files);
    }
    form.print([job.subject(), fields, saved::origin_fields(policy.status())], &text)?;
    if refuted { Err(Failure::Refuted) } else { Ok(()) }
}

fn section(key: &str) -> &str {
    key.split('.').next().unwrap_or(key)
}

fn is_option(key: &str) -> bool {
    OPTIONS.contains(&section(key))
}

fn facts(model: &Model, options: &SimulateOptions, simulation: &Simulation) -> Vec<(&'static str, String)> {
    let who = options.agents.map_or("the real, infinite population".into(), |agents| {
        format!("{} agent{}", text::count(agents as f64), if agents == 1 { "" } else { "s" })
    });
    let from = match (&options.start, &model.start) {
        (Some(_), _) => "the population given",
        (None, Some(_)) => "the start",
        (None, None) => "random grid points, as the model has no `start`; give --at for one population",
    };
    let from = match model.criterion.horizon() {
        Some(_) if options.step > 0 => format!("{from}, with {} steps already taken", options.step),
        _ => from.into(),
    };
    let law = match (&options.law, options.adversary) {
        _ if model.shock.count() == 1 => "none",
        (_, true) => "the adversary's worst law at each step",
        (Some(_), _) => "the law given",
        (None, _) => "the reference law",
    };
    let value = audit::estimate(simulation.value, simulation.standard_error);
    let [paths, steps] = [simulation.paths, simulation.steps].map(|count| text::count(count as f64));
    vec![
        ("Value", format!("{value}, the expected {} for {who}", model.sense.word())),
        ("From", from),
        ("Shocks", law.into()),
        ("Paths", format!("{paths}, of {steps} steps")),
        audit::constant_fact(model, &simulation.constant),
    ]
}

/// Each share's median and outer quantiles at a few steps.
fn table(model: &Model, simulation: &Simulation) -> String {
    let last = simulation.states[0].len() - 1;
    let mut steps = vec![0, last / 16, last / 4, last];
    steps.dedup();
    let varies = simulation.paths > 1;
    let title = if varies { "Median share (5% to 95%)" } else { "Share" };
    let header = [title.into()].into_iter().chain(steps.iter().map(|step| format!("Step {step}"))).collect();
    let cell = |band: Band| match band.quantiles.map(|share| text::rounded(share, 3)) {
        [low, _, median, _, high] if low != high => format!("{median} ({low} to {high})"),
        [_, _, median, ..] => median,
    };
    let names = model.states.names.iter().chain(&model.actions.names);
    let rows = names.zip(simulation.states.iter().chain(&simulation.actions)).map(|(name, bands)| {
        [name.clone()].into_iter().chain(steps.iter().map(|&step| cell(bands[step]))).collect()
    });
    text::table(header, 1 + steps.len(), rows)
}

fn path_json(bands: &[Band]) -> Value {
    let column = |of: &dyn Fn(&Band) -> f64| bands.iter().map(of).collect::<Value>();
    let quantiles = Band::NAMES.iter().enumerate();
    let quantiles = quantiles.map(|(index, &name)| (name, column(&|band| band.quantiles[index])));
    [("mean", column(&|band| band.mean))].into_iter().chain(quantiles).collect()
}
