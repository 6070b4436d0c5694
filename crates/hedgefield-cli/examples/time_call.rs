//! Times one library call for `benches/run`, and prints its least time and its answer as JSON.
//!
//! `cargo run --release --example time_call -- solve models/seir.toml 0 discount=0.95`

use std::path::Path;
use std::time::Instant;

use hedgefield::average::GainLearning;
use hedgefield::control::{Context, Named};
use hedgefield::population::{Batch, Criterion, Drawn, Step};
use hedgefield::{LearnedRun, Model, Silent, SimulateOptions};
use hedgefield_app::search::{Search, SearchFolder, SearchRequest, SearchResult, TuneRequest};
use hedgefield_app::{AnyPolicy, Front, Saved};
use hedgefield_model::{Edit, Loaded, Setting, ShockData, Source, Spelling, is_mdp_file, load, load_mdp};
use rayon::prelude::*;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A call is repeated this often, or until it has had `PATIENCE` seconds. `benches/clock.py` does the same.
const REPEATS: usize = 5;
const PATIENCE: f64 = 0.5;

/// The paths that a thread takes at a time.
const BLOCK: usize = 16;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [call, path, count, settings @ ..] = &arguments[..] else {
        return Err("usage: time_call CALL FILE COUNT KEY=VALUE...".into());
    };
    let (path, count) = (Path::new(path), count.parse()?);
    let edits: Vec<Edit> = settings.iter().cloned().map(Edit::Set).collect();
    let report = rayon::ThreadPoolBuilder::new().build()?.install(|| match call.as_str() {
        "act" | "simulate" | "agents" | "open" | "save" | "table" => on_policy(call, path, count),
        "calibrate" => time(|| Ok(ShockData::default().fit_file(path, 1.0)?.fit.radius)),
        _ if is_mdp_file(path) => on_mdp(call, path, &edits),
        "load" => time(|| Ok(load(&Source::read(path)?, &edits)?.model.states.count() as f64)),
        "tune" => tune(&Setting::Population(load(&Source::read(path)?, &edits)?.into())),
        _ => on_population(call, count, &load(&Source::read(path)?, &edits)?),
    })?;
    println!("{report}");
    Ok(())
}

fn time(call: impl Fn() -> Result<f64>) -> Result<Value> {
    let (began, mut least, mut value) = (Instant::now(), f64::INFINITY, f64::NAN);
    for _ in 0..REPEATS {
        let clock = Instant::now();
        value = call()?;
        least = least.min(clock.elapsed().as_secs_f64());
        if began.elapsed().as_secs_f64() > PATIENCE {
            break;
        }
    }
    Ok(json!({ "seconds": least, "value": value }))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn mean_claim(runs: &[LearnedRun]) -> f64 {
    mean(runs.iter().map(|run| run.claim))
}

fn mean_gain(learning: &GainLearning) -> f64 {
    mean(learning.runs.iter().map(|run| run.last().gain))
}

/// Takes a block of paths to the horizon under a rule's decisions, and the gradient of their payoffs back. Returns
/// the derivative in the first decision's last entry.
fn gradients(model: &Model, rule: &Named) -> Result<f64> {
    let (mut batches, mut step, mut batch) = (Vec::new(), Step::of(model, 1), Batch::of(model));
    let drawn = Drawn { shocks: &[model.shock.count() / 2; BLOCK], among: model.shock.count() };
    let start = model.situation(model.start.as_ref().ok_or("the model has no start")?);
    batch.resize(BLOCK);
    (0..BLOCK).for_each(|case| batch.set(case, &start, &[]));
    for number in 0..model.criterion.stages() {
        batch.set_step(number);
        rule.controller.decide(&mut batch, Context { lasts: drawn.shocks, variants: &[0; BLOCK] })?;
        model.dynamics.step_drawn(&batch, drawn, &mut step)?;
        batches.push(batch.clone());
        batch.columns_mut()[0].copy_from_slice(step.next_columns(0));
    }
    step.columns_mut().into_iter().zip([1.0, 0.0, 0.0]).for_each(|(weights, weight)| weights.fill(weight));
    for earlier in batches.iter().rev() {
        batch.columns_mut().into_iter().for_each(|columns| columns.fill(0.0));
        model.dynamics.gradient(earlier, drawn, &step, &mut batch)?;
        step.columns_mut()[2].copy_from_slice(batch.columns()[0]);
    }
    Ok(batch.decision(model.decision_len() - 1)[0])
}

fn on_population(call: &str, count: usize, Loaded { model, options, .. }: &Loaded) -> Result<Value> {
    time(|| match call {
        "rule" => {
            let asked = SimulateOptions { paths: Some(count as u64), ..Default::default() };
            Ok(hedgefield::compare(model, &Default::default(), &options.rules[..1], &asked, &Silent)?
                .policies[0]
                .reference
                .value)
        }
        "gradients" => {
            let blocks =
                (0..count.div_ceil(BLOCK)).into_par_iter().map(|_| gradients(model, &options.rules[0]));
            Ok(blocks.collect::<Result<Vec<_>>>()?[0])
        }
        "solve" => Ok(hedgefield::solve(model, options, &Silent)?.value),
        "learn" if model.criterion == Criterion::Average => {
            Ok(mean_gain(&hedgefield::average::learn(model, options, &Silent)?.learning))
        }
        "learn" => Ok(mean_claim(&hedgefield::learn(model, options, &Silent)?.runs)),
        "run" => Ok(mean(hedgefield::study(model, options, &Silent)?.radii.iter().map(|own| own.value))),
        _ => Err(format!("a population model has no call `{call}`").into()),
    })
}

/// Tunes the two thresholds of a model's only rule.
fn tune(setting: &Setting) -> Result<Value> {
    let over = vec!["on=0:1".into(), "off=0:1".into()];
    let request = TuneRequest { rule: None, over, effort: 1.0, paths: None, seed: 0, no_plan: true };
    let request = SearchRequest::Tune(request);
    time(|| {
        let search = Search::open(setting, &request, &SearchFolder::default());
        let answer =
            search.and_then(|search| search.finish(Front { observer: &Silent, spelling: Spelling::Flags }));
        match answer.map_err(|failure| failure.to_string())?.result {
            SearchResult::Tune(tuned) => Ok(tuned.value),
            SearchResult::Frontier(_) => Err("a tuning gave a frontier".into()),
        }
    })
}

fn on_mdp(call: &str, path: &Path, edits: &[Edit]) -> Result<Value> {
    if call == "load" {
        return time(|| Ok(load_mdp(path, edits)?.model.mdp.states() as f64));
    }
    let loaded = load_mdp(path, edits)?;
    let (model, options) = (&loaded.model, &loaded.options);
    time(|| match call {
        "solve" => Ok(model.headline(&model.solve(options, &Silent)?.values)),
        "learn" if model.criterion == Criterion::Average => {
            let method = options.learn.clone().unwrap_or_default().method.unwrap_or_default();
            Ok(mean_gain(&model.learn_average(&[method], options, &Silent)?[0]))
        }
        "learn" => Ok(mean_claim(&model.learn(options, &Silent)?.runs)),
        _ => Err(format!("an MDP has no call `{call}`").into()),
    })
}

fn on_policy(call: &str, path: &Path, count: usize) -> Result<Value> {
    if call == "open" {
        return time(|| Ok(Saved::open(path)?.policy.points() as f64));
    }
    let saved = Saved::open(path)?;
    let (policy, points) = (&saved.policy, saved.policy.points() as f64);
    match call {
        "act" => {
            let populations = populations(count, policy.model().states.count());
            time(|| Ok(mean(policy.act_many(&populations, &[], 0, &Silent)?.into_iter().step_by(2))))
        }
        "simulate" | "agents" => {
            let agents = (call == "agents").then_some(1_000_000);
            let options = SimulateOptions { paths: Some(count as u64), agents, ..Default::default() };
            time(|| Ok(hedgefield::simulate(policy, &options, &Silent)?.value))
        }
        "table" => time(|| {
            hedgefield_report::write_policy_table(
                &path.with_extension("out"),
                policy.model(),
                policy.grid().ok_or("a table needs a grid")?,
            )?;
            Ok(points)
        }),
        _ => {
            let policy = AnyPolicy::Population(saved.into());
            time(|| Ok(policy.save(&path.with_extension("out")).map(|()| points)?))
        }
    }
}

/// The scattered populations of `benches/inputs.py`.
fn populations(count: usize, states: usize) -> Vec<f64> {
    let population = |row: usize| {
        let weight = move |state: usize| (1 + row * 7919 * (state + 1).pow(3) % 10_007) as f64;
        let total: f64 = (0..states).map(weight).sum();
        (0..states).map(move |state| weight(state) / total)
    };
    (0..count).flat_map(population).collect()
}
