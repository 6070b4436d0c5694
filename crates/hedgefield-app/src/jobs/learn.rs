//! `learn`: Q-learning, measured against the exact answer.

use std::path::PathBuf;

use hedgefield::average;
use hedgefield::population::Criterion;
use hedgefield::{Effort, LearnedRun, history};
use hedgefield_model::{Loaded, LoadedMdp, LogFile, Phrase, Setting, Spelling};
use schemars::JsonSchema;
use serde::Serialize;

use crate::parts::logs::{self, TransitionLog};
use crate::parts::names::files;
use crate::parts::{Exact, Gains, Header, Label, LogFindings, MethodRuns, Runs, gains, runs};
use crate::text::{self, Fact};
use crate::{Answer, AnyPolicy, Failure, Front, Warning};

/// A learned value that beats the exact one by this share of it gets a note.
const HOPEFUL: f64 = 0.03;

const TOO_HOPEFUL: &str = "\n\nThe learned value is better than the exact one. Q-learning takes the best of many noisy estimates,\n\
    which flatters it until the noise fades. Raise learn.updates, or lower grid.action_resolution.";

/// What to keep of some runs.
#[derive(Default, clap::Args)]
pub struct LearnRequest {
    /// Save the first run's learned policy with its model, for `act`, `simulate` and NumPy
    #[arg(long, value_name = "POLICY.npz")]
    pub out: Option<PathBuf>,
}

/// Some runs of Q-learning, beside the exact answer.
#[derive(Serialize, JsonSchema)]
pub struct LearnResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The exact answer.
    #[serde(flatten)]
    pub exact: Exact,
    /// The runs.
    #[serde(flatten)]
    pub runs: Runs,
    /// Each run's own estimate of `value`, unless the criterion is the average.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_values: Option<Vec<f64>>,
    /// What they learned under the average criterion.
    #[serde(flatten)]
    pub gains: Option<Gains>,
    #[serde(flatten)]
    actions: Option<LearnedActions>,
    /// What was found in their log.
    #[serde(flatten)]
    pub log: Option<LogFindings>,
    #[serde(flatten)]
    limits: Option<LogLimits>,
    /// The files written.
    pub files: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct LearnedActions {
    /// An MDP's states.
    states: Vec<Label>,
    /// The first run's action in each.
    policy: Vec<Label>,
}

#[derive(Serialize, JsonSchema)]
struct LogLimits {
    /// The error that would remain after endless updates on the log.
    gap: f64,
    /// Each run's distance to that limit.
    sampling_errors: Vec<f64>,
    /// The first run's policy's value in the worst case.
    policy_value: f64,
}

impl LearnResult {
    fn new(header: Header, exact: Exact, runs: Runs) -> Self {
        Self {
            header,
            exact,
            runs,
            learned_values: None,
            gains: None,
            actions: None,
            log: None,
            limits: None,
            files: Vec::new(),
        }
    }

    fn of_values(header: Header, exact: Exact, runs: &[LearnedRun], effort: Effort) -> Self {
        let learned_values = Some(runs.iter().map(|run| run.value).collect());
        let runs = Runs::new(runs.iter().map(|run| (run.seed, run.error)), effort);
        Self { learned_values, ..Self::new(header, exact, runs) }
    }

    fn of_gains(header: Header, exact: Exact, MethodRuns { runs, gains }: MethodRuns) -> Self {
        Self { gains: Some(gains), ..Self::new(header, exact, runs) }
    }
}

/// A result, its text below the heading, and the first run's policy.
type Learned = Result<(LearnResult, String, AnyPolicy), Failure>;

/// Runs Q-learning once for each seed.
pub fn learn(
    setting: &Setting,
    request: &LearnRequest,
    front: Front,
) -> Result<Answer<LearnResult>, Failure> {
    let learned = match setting {
        Setting::Population(loaded) => {
            let mut loaded = Loaded::clone(loaded);
            loaded.read_log()?;
            let learned = match &loaded.log {
                Some(file) => from_log(&loaded, file, request, front),
                None if loaded.model.criterion == Criterion::Average => population_gain(&loaded, front),
                None => population(&loaded, front),
            };
            learned.map_err(|failure| failure.located(|error| loaded.explain(error)))
        }
        Setting::Mdp(loaded) if loaded.model.criterion == Criterion::Average => mdp_gain(loaded, front),
        Setting::Mdp(loaded) => mdp(loaded, front),
    };
    let (mut result, text, policy) =
        learned.map_err(|failure| failure.located(|error| setting.explain(error)))?;
    request.out.iter().try_for_each(|path| policy.save(path))?;
    result.files = files(&request.out);
    let wrote = |path| format!("Wrote {path}, the policy learned with seed {}", result.runs.seeds[0]);
    let (closing, ending) = (result.files.iter().map(wrote).collect(), result.exact.ending());
    let few = (!result.runs.effort.enough_updates).then_some(Warning::TooFewUpdates);
    let misplaced = result.gains.as_ref().and_then(|gains| gains::misplaced(&gains.better_reference_state));
    let text = format!("{}\n\n{text}", result.header.heading);
    let answer = Answer { closing, policy: Some(policy), ..Answer::new(result, text) };
    Ok(answer.planned(ending).warn(few).warn(misplaced))
}

fn beside(exact: Vec<Fact>, learned: &str) -> String {
    format!("Exact\n{}\n\n{learned}", text::facts(exact))
}

fn population(loaded: &Loaded, front: Front) -> Learned {
    let Loaded { model, options, .. } = loaded;
    let learning = hedgefield::learn(model, options, front.observer)?;
    let (header, exact) = (Header::population(model, options), Exact::population(&learning.exact, options));
    let gains = learning.runs.iter().map(|run| model.sense.apply(run.value - exact.value));
    let hopeful = gains.fold(f64::INFINITY, f64::min) > HOPEFUL * exact.value.abs().max(exact.bound());
    let note = if hopeful && learning.effort.is_enough() { TOO_HOPEFUL } else { "" };
    let runs = runs::report(&learning.runs, learning.effort, "the grid's exact Q");
    let text = beside(exact.facts(&header), &format!("Learned\n{runs}{note}"));
    let result = LearnResult::of_values(header, exact, &learning.runs, learning.effort);
    Ok((result, text, AnyPolicy::population(learning.policy, loaded)))
}

fn mdp(loaded: &LoadedMdp, front: Front) -> Learned {
    let learning = loaded.model.learn(&loaded.options, front.observer)?;
    let (header, exact) = (Header::mdp(&loaded.model), Exact::mdp(&learning.exact, loaded));
    let runs = runs::report(&learning.runs, learning.effort, "the exact Q");
    let text = beside(exact.facts(&header), &format!("Learned from sampled transitions\n{runs}"));
    let result = LearnResult::of_values(header, exact, &learning.runs, learning.effort);
    Ok((result, text, AnyPolicy::mdp(learning.policy, &loaded.model)))
}

fn from_log(loaded: &Loaded, file: &LogFile, request: &LearnRequest, front: Front) -> Learned {
    if let Some((Ok(out), Ok(log))) =
        request.out.as_ref().map(|out| (out.canonicalize(), file.path.canonicalize()))
        && out == log
    {
        let refusal =
            |spelling: Spelling| format!("{} names the log itself; name another file", spelling.name("out"));
        return Err(Failure::Usage(Phrase::new(refusal)));
    }
    let Loaded { model, options, .. } = loaded;
    let learned = history::learn(model, options, front.observer)?;
    let (learning, gap, policy_value) = (learned.learning, learned.gap, learned.policy_value);
    let (header, exact) = (Header::population(model, options), Exact::population(&learning.exact, options));
    let sampling = runs::median(learned.sampling_errors.iter().copied()).unwrap_or(0.0);
    let limits = text::facts([
        ("Gap", format!("{}, the error that would remain after endless updates", text::rounded(gap, 3))),
        (
            "Sampling error",
            format!("{}, the median run's distance to that limit", text::rounded(sampling, 3)),
        ),
        (
            "Policy's value",
            format!("{}, the first run's worst-case {}", text::value(policy_value), header.meaning),
        ),
    ]);
    let text = format!(
        "Exact, with every pair\n{}\n\n{}\n\nWhat the log allows\n{limits}\n\nLearned\n{}",
        text::facts(exact.facts(&header)),
        logs::report(file, &learned.coverage),
        runs::report(&learning.runs, learning.effort, "the grid's exact Q, over the visited pairs only")
    );
    let result = LearnResult {
        log: Some(LogFindings::population(file, &learned.coverage)),
        limits: Some(LogLimits { gap, sampling_errors: learned.sampling_errors, policy_value }),
        ..LearnResult::of_values(header, exact, &learning.runs, learning.effort)
    };
    Ok((result, text, AnyPolicy::population(learning.policy, loaded)))
}

fn population_gain(loaded: &Loaded, front: Front) -> Learned {
    let Loaded { model, options, .. } = loaded;
    let learned = average::learn(model, options, front.observer)?;
    let (header, exact) = (Header::population(model, options), Exact::population(&learned.exact, options));
    let reference = gains::reference(&learned.learning, |point| {
        let shares = text::population(&model.states.names, &learned.exact.policy.population(point));
        format!("grid point {point} ({shares})")
    });
    let text = beside(
        exact.facts(&header),
        &gains::report(&learned.learning, model.sense, reference, front.spelling),
    );
    let result = LearnResult::of_gains(header, exact, MethodRuns::of(&learned.learning, None, None));
    Ok((result, text, AnyPolicy::population(learned.policy, loaded)))
}

fn mdp_gain(loaded: &LoadedMdp, front: Front) -> Learned {
    let LoadedMdp { model, options, .. } = loaded;
    let method = options.learn.as_ref().and_then(|learn| learn.method).unwrap_or_default();
    let learning = &model.learn_average(&[method], options, front.observer)?[0];
    let (header, exact) = (Header::mdp(model), Exact::gain(learning, model));
    let log = TransitionLog::of(loaded, learning, front.observer)?;
    let text = match &log {
        Some(log) => log.learned() + &gains::veto(learning, &model.states),
        None => {
            let reference = gains::reference(learning, |state| format!("state {}", model.states.text(state)));
            beside(exact.gain_facts(model), &gains::report(learning, header.sense, reference, front.spelling))
        }
    };
    let policy = Label::each(&model.actions, &learning.runs[0].actions);
    let result = LearnResult {
        actions: Some(LearnedActions { states: Label::all(&model.states), policy }),
        log: log.as_ref().map(TransitionLog::findings),
        ..LearnResult::of_gains(header, exact, MethodRuns::of(learning, Some(&model.states), log.as_ref()))
    };
    Ok((result, text, AnyPolicy::mdp(learning.solution(), model)))
}
