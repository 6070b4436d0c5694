//! `learn`: Q-learning, with each policy's own value and, unless `learn.exact` is false, the exact answer beside it.

use std::path::PathBuf;

use hedgefield::average::GainLearning;
use hedgefield::{Learning, Observer, QLearning, QValues, history};
use hedgefield_model::{Loaded, LoadedMdp, LogFile, Phrase, Setting, Spelling};
use hedgefield_report::{Draft, write_mdp_q, write_q};
use schemars::JsonSchema;
use serde::Serialize;

use crate::parts::logs::{self, TransitionLog};
use crate::parts::names::files;
use crate::parts::quality::PolicyQuality;
use crate::parts::runs::Curves;
use crate::parts::{Exact, Gains, Header, Label, LogFindings, MethodRuns, Runs, gains, runs};
use crate::text;
use crate::{Answer, AnyPolicy, Failure, Front, Warning};

/// What to keep of some runs.
#[derive(Default, clap::Args)]
pub struct LearnRequest {
    /// Save the first run's learned policy with its model, for `act`, `simulate` and NumPy
    #[arg(long, value_name = "POLICY.npz")]
    pub out: Option<PathBuf>,
    /// Write the first run's Q as CSV, with each pair's visits and whether it is greedy
    #[arg(long, value_name = "Q.csv")]
    pub table: Option<PathBuf>,
}

impl LearnRequest {
    /// Writes the files that it names, and says so.
    pub(super) fn write(
        &self,
        policy: &AnyPolicy,
        q: &QValues,
        seed: u64,
        front: Front,
    ) -> Result<String, Failure> {
        self.out.iter().try_for_each(|path| policy.save(path))?;
        if let Some(path) = &self.table {
            let table = q_table(policy, q, front.observer)?;
            Draft::write(path, |file| file.write_all(&table))?.replace()?;
        }
        let wrote =
            [("the policy", &self.out), ("the Q", &self.table)].into_iter().filter_map(|(what, path)| {
                Some(format!("Wrote {}, {what} learned with seed {seed}", path.as_ref()?.display()))
            });
        Ok(Vec::from_iter(wrote).join("\n"))
    }
}

/// Some runs of Q-learning.
#[derive(Serialize, JsonSchema)]
pub struct LearnResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// Whether the model was solved exactly. If not, `value` is the first run's policy's, and the errors are null.
    pub measured: bool,
    /// The exact answer.
    #[serde(flatten)]
    pub exact: Exact,
    /// The runs.
    #[serde(flatten)]
    pub runs: Runs,
    /// The worst-case value of each run's greedy policy, on the grid or in the MDP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_values: Option<Vec<f64>>,
    /// The value that each run's Q claims.
    pub claimed_values: Vec<f64>,
    /// How good the first run's policy is.
    #[serde(flatten)]
    pub quality: Option<PolicyQuality>,
    /// The runs at their checkpoints.
    pub curves: Curves,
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
    /// The first run's Q.
    #[serde(skip)]
    pub q: QValues,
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
}

impl LearnResult {
    /// It takes the Q out of `found`.
    fn new<S, P>(header: Header, exact: Exact, found: &mut QLearning<S, P>) -> Self {
        let (runs, measured) = (&found.runs, found.exact.is_some());
        Self {
            header,
            measured,
            exact,
            runs: Runs::new(runs.iter().map(|run| (run.seed, run.error)), found.effort),
            learned_values: Some(runs.iter().map(|run| run.value).collect()),
            claimed_values: runs.iter().map(|run| run.claim).collect(),
            quality: Some(PolicyQuality::new(found.quality, runs[0].value, measured)),
            curves: Curves::of(runs),
            gains: None,
            actions: None,
            log: None,
            limits: None,
            files: Vec::new(),
            q: std::mem::take(&mut found.q),
        }
    }

    fn of_population(Loaded { model, options, .. }: &Loaded, found: &mut Learning) -> Self {
        let exact = match &found.exact {
            Some(solution) => Exact::population(solution, options),
            None => {
                let (radius, bound) = (Some(options.ambiguity.radius), found.policy.status().error_bound);
                Exact::unmeasured(radius, found.runs[0].value, bound, found.policy.points())
            }
        };
        Self::new(Header::population(model, options), exact, found)
    }

    /// The exact answer as a paragraph with its blank line, if there is one.
    fn exact_text(&self, title: &str, facts: Vec<text::Fact>) -> String {
        if self.measured { format!("{title}\n{}\n\n", text::facts(facts)) } else { String::new() }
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
                None => population(&loaded, front),
            };
            learned.map_err(|failure| failure.located(|error| loaded.explain(error)))
        }
        Setting::Mdp(loaded) => mdp(loaded, front),
    };
    let (mut result, text, policy) =
        learned.map_err(|failure| failure.located(|error| setting.explain(error)))?;
    let closing = request.write(&policy, &result.q, result.runs.seeds[0], front)?;
    result.files = files(request.out.iter().chain(&request.table));
    let ending = result.exact.ending();
    let complaint =
        result.quality.as_ref().and_then(|own| own.complaint(result.runs.effort.updates, setting));
    let few = (!result.runs.effort.enough_updates && complaint.is_none()).then_some(Warning::TooFewUpdates);
    let misplaced = result.gains.as_ref().and_then(|gains| gains::misplaced(&gains.better_reference_state));
    let quality = result.quality.as_ref().map(|own| own.report(result.header.sense));
    let paragraphs = [Some(result.header.heading.clone()), Some(text), quality, complaint.clone()];
    let text = Vec::from_iter(paragraphs.into_iter().flatten()).join("\n\n");
    let answer = Answer { closing, policy: Some(policy), ..Answer::new(result, text) };
    Ok(answer.planned(ending).warn(few).warn(misplaced).refuted_by(complaint))
}

/// The Q that a policy was learned from, as CSV.
pub fn q_table(policy: &AnyPolicy, q: &QValues, observer: &dyn Observer) -> Result<Vec<u8>, Failure> {
    let mut table = Vec::new();
    let written = match policy {
        AnyPolicy::Mdp(own) => write_mdp_q(&mut table, &own.0, q),
        AnyPolicy::Population(saved) => {
            let refusal = |_| "a policy that was learned from calls has no Q; leave out the table".to_owned();
            let grid = saved.policy.grid().filter(|_| !q.values.is_empty());
            let grid = grid.ok_or_else(|| Failure::Usage(Phrase::new(refusal)))?;
            write_q(&mut table, grid, q, &grid.decisions(&q.states, &q.choices, observer)?)
        }
    };
    written.expect("memory takes any text");
    Ok(table)
}

fn population(loaded: &Loaded, front: Front) -> Learned {
    let model = &loaded.model;
    let mut found = hedgefield::learn(model, &loaded.options, front.observer)?;
    let mut result = LearnResult::of_population(loaded, &mut found);
    let learned = match &found.gains {
        None => format!("Learned\n{}", runs::report(&found.runs, found.effort, "the grid's exact Q")),
        Some(learning) => {
            result.gains = Some(MethodRuns::of(learning, None, None).gains);
            let reference = gains::reference(learning, |point| {
                let shares = text::population(&model.states.names, &found.policy.population(point));
                format!("grid point {point} ({shares})")
            });
            gains::report(learning, model.sense, reference, front.spelling)
        }
    };
    let text = result.exact_text("Exact", result.exact.facts(&result.header)) + &learned;
    Ok((result, text, AnyPolicy::population(found.policy, loaded)))
}

fn mdp(loaded: &LoadedMdp, front: Front) -> Learned {
    let model = &loaded.model;
    let mut found = model.learn(&loaded.options, front.observer)?;
    let exact = match (&found.exact, &found.gains) {
        (None, _) => {
            Exact::unmeasured(None, found.runs[0].value, found.policy.error_bound, model.mdp.states())
        }
        (_, Some(learning)) => Exact::gain(learning, model),
        (Some(solution), None) => Exact::mdp(solution, loaded),
    };
    let mut result = LearnResult::new(Header::mdp(model), exact, &mut found);
    let text = match &found.gains {
        Some(learning) => mdp_gain(loaded, learning, &mut result, front)?,
        None => {
            let runs = runs::report(&found.runs, found.effort, "the exact Q");
            let exact = result.exact_text("Exact", result.exact.facts(&result.header));
            format!("{exact}Learned from sampled transitions\n{runs}")
        }
    };
    Ok((result, text, AnyPolicy::mdp(found.policy, model)))
}

/// Adds an MDP's gains to its result, and gives the text.
fn mdp_gain(
    loaded: &LoadedMdp,
    learning: &GainLearning,
    result: &mut LearnResult,
    front: Front,
) -> Result<String, Failure> {
    let (model, log) = (&loaded.model, TransitionLog::of(loaded, learning, front.observer)?);
    let policy = Label::each(&model.actions, &learning.runs[0].actions);
    result.actions = Some(LearnedActions { states: Label::all(&model.states), policy });
    result.gains = Some(MethodRuns::of(learning, Some(&model.states), log.as_ref()).gains);
    let Some(log) = log else {
        let reference = gains::reference(learning, |state| format!("state {}", model.states.text(state)));
        let learned = gains::report(learning, result.header.sense, reference, front.spelling);
        return Ok(result.exact_text("Exact", result.exact.gain_facts(model)) + &learned);
    };
    // A policy's value under the log's frequencies would pass for the truth.
    (result.log, result.learned_values, result.quality) = (Some(log.findings()), None, None);
    Ok(log.learned() + &gains::veto(learning, &model.states))
}

fn from_log(loaded: &Loaded, file: &LogFile, request: &LearnRequest, front: Front) -> Learned {
    for (name, path) in [("out", &request.out), ("table", &request.table)] {
        if let Some((Ok(out), Ok(log))) =
            path.as_ref().map(|out| (out.canonicalize(), file.path.canonicalize()))
            && out == log
        {
            let refusal = |spelling: Spelling| {
                format!("{} names the log itself; name another file", spelling.name(name))
            };
            return Err(Failure::Usage(Phrase::new(refusal)));
        }
    }
    let history::LogLearning { learning: mut found, coverage, gap, sampling_errors, .. } =
        history::learn(&loaded.model, &loaded.options, front.observer)?;
    let mut result = LearnResult::of_population(loaded, &mut found);
    let [gap_text, sampling] =
        [gap, runs::median(sampling_errors.iter().copied()).unwrap_or(0.0)].map(|own| text::rounded(own, 3));
    let limits = vec![
        ("Gap", format!("{gap_text}, the error that would remain after endless updates")),
        ("Sampling error", format!("{sampling}, the median run's distance to that limit")),
    ];
    let text = format!(
        "{}{}\n\n{}Learned\n{}",
        result.exact_text("Exact, with every pair", result.exact.facts(&result.header)),
        logs::report(file, &coverage),
        result.exact_text("What the log allows", limits),
        runs::report(&found.runs, found.effort, "the grid's exact Q, over the visited pairs only")
    );
    result.log = Some(LogFindings::population(file, &coverage));
    result.limits = Some(LogLimits { gap, sampling_errors });
    Ok((result, text, AnyPolicy::population(found.policy, loaded)))
}
