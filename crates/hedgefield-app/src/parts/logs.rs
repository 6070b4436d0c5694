//! What a log covers and allows: one of populations, or one of an MDP's transitions.

use hedgefield::Observer;
use hedgefield::average::GainLearning;
use hedgefield::history::{Coverage, LawEstimate};
use hedgefield::mdp::{Evidence, MdpModel};
use hedgefield_model::{LoadedMdp, LogFile};
use hedgefield_report::Summary;
use schemars::JsonSchema;
use serde::Serialize;

use super::runs::{effort_facts, shortfall};
use super::subject::worth;
use crate::ByKind;
use crate::text::{self, Fact, MAX_ROWS, interval, share};

/// With fewer rows than this, a pair may look best by luck.
const FEW_VISITS: usize = 30;

/// What was found in the log that a learner replayed.
#[derive(Serialize, JsonSchema)]
pub struct LogFindings {
    /// How much of the model the log visits.
    coverage: ByKind<Coverage, MdpCoverage>,
    /// What errors are measured over.
    errors_over: &'static str,
    #[serde(flatten)]
    columns: Option<LogColumns>,
    #[serde(flatten)]
    truth: Option<TrueGain>,
}

#[derive(Serialize, JsonSchema)]
struct LogColumns {
    /// The shares that were taken as 0, for want of a column.
    absent_columns: Vec<String>,
    /// The shock's law, if it was estimated from the log.
    estimated_law: Option<LawEstimate>,
}

/// How much of an MDP a log of transitions visits.
#[derive(Clone, Copy, Serialize, JsonSchema)]
struct MdpCoverage {
    /// The log's transitions.
    rows: usize,
    /// Those that lead to a state from which the log goes on.
    rows_used: usize,
    /// The pairs of a state and an action that it visits.
    pairs_visited: usize,
    /// The pairs that its states and actions could make.
    pairs: usize,
    /// The number of states.
    states: usize,
    /// The fewest rows for a visited pair.
    fewest_visits: usize,
}

#[derive(Serialize, JsonSchema)]
struct TrueGain {
    /// An interval for the best gain of the process that made the log.
    true_gain_interval: Option<[f64; 2]>,
    /// Why there is none.
    no_interval: Option<String>,
}

impl LogFindings {
    pub(crate) fn population(file: &LogFile, coverage: &Coverage) -> Self {
        let columns =
            Some(LogColumns { absent_columns: file.absent.clone(), estimated_law: file.estimate.clone() });
        Self {
            coverage: ByKind::Population(coverage.clone()),
            errors_over: "visited pairs",
            columns,
            truth: None,
        }
    }
}

/// The log's coverage and any law estimated from it, for people.
pub(crate) fn report(file: &LogFile, coverage: &Coverage) -> String {
    let &Coverage { rows, rows_used, pairs_visited, pairs, points_visited, points_with_choice, .. } =
        coverage;
    let count = |count: usize| text::count(count as f64);
    let (complete, percent) = (pairs_visited as u64 == pairs, |share: f64| text::rounded(100.0 * share, 2));
    let mut used = count(rows);
    if rows_used < rows {
        used += &format!(", of which learn.updates reaches only the first {}", count(rows_used));
    }
    let over = if complete { "" } else { " for the visited pairs; the whole grid is never covered" };
    let mut facts = vec![
        ("Rows", used),
        ("Pairs visited", format!("{}, of those that differ", share(pairs_visited, pairs))),
        (
            "Points visited",
            format!(
                "{}, {} with more than one policy",
                share(points_visited, coverage.points as u64),
                count(points_with_choice)
            ),
        ),
        ("Covering time", format!("{} rows{over}", count(coverage.covering_time))),
        (
            "Projection",
            format!(
                "moves at most {}% of the people to another state, and {}% to another action",
                percent(coverage.population_rounding),
                percent(coverage.policy_rounding)
            ),
        ),
    ];
    if !file.absent.is_empty() {
        facts.push(("Taken as 0", format!("{}, for want of a column", file.absent.join(", "))));
    }
    facts.extend(file.estimate.iter().flat_map(law_facts));
    let mut text = format!("Log {}\n{}", file.path.display(), text::facts(facts));
    if !complete {
        text += "\n\nThe policy takes only visited pairs, and treats a point that the log never reached as the\n\
                 nearest one that it did.";
    }
    if !complete && 2 * points_with_choice < points_visited {
        text += "\nAt most points the log tried one policy, which the learned one can only repeat. A coarser grid\n\
                 pools more rows: lower grid.resolution.";
    }
    text
}

fn law_facts(estimate: &LawEstimate) -> [Fact; 3] {
    let &LawEstimate { steps, ambiguous, unexplained, worst_line, from_shocks, .. } = estimate;
    let weight = |(&weight, &error)| format!("{} ± {}", text::rounded(weight, 3), text::rounded(error, 2));
    let law: Vec<String> = estimate.law.iter().zip(&estimate.standard_errors).map(weight).collect();
    let [steps, ambiguous, unexplained] =
        [steps, ambiguous, unexplained].map(|count| text::count(count as f64));
    let [median, most] =
        [estimate.median_misfit, estimate.largest_misfit].map(|misfit| text::rounded(misfit, 2));
    let (source, unit) = match from_shocks {
        true => ("logged shocks", "in the shock's units"),
        false => ("transitions", "as a share of the people"),
    };
    [
        ("Estimated law", format!("{}, in place of the model's", law.join(", "))),
        (
            "From",
            format!("{steps} {source}: {ambiguous} ambiguous, {unexplained} that no shock value explains"),
        ),
        ("Misfit", format!("median {median}, at most {most} (line {worst_line}), {unit}")),
    ]
}

/// What a log of transitions says about the true gain.
pub(crate) struct TransitionLog<'a> {
    model: &'a MdpModel,
    learning: &'a GainLearning,
    coverage: MdpCoverage,
    /// The interval for the true gain, or why there is none.
    truth: Result<[f64; 2], String>,
}

impl<'a> TransitionLog<'a> {
    /// `None` unless the MDP was made from a log.
    pub fn of(
        LoadedMdp { model, options, .. }: &'a LoadedMdp,
        learning: &'a GainLearning,
        observer: &dyn Observer,
    ) -> hedgefield::Result<Option<Self>> {
        let Some(Evidence { visits, dead_ends, .. }) = model.mdp.evidence() else { return Ok(None) };
        let (rows_used, states) = (visits.iter().sum(), model.states.count());
        let coverage = MdpCoverage {
            rows: rows_used + dead_ends,
            rows_used,
            pairs_visited: visits.len(),
            pairs: states * model.actions.count(),
            states,
            fewest_visits: visits.iter().copied().min().unwrap_or(0),
        };
        let truth = model.true_gain_interval(options, learning.confidence, observer)?;
        Ok(Some(Self { model, learning, coverage, truth }))
    }

    pub fn interval(&self) -> Option<[f64; 2]> {
        self.truth.as_ref().ok().copied()
    }

    pub fn findings(&self) -> LogFindings {
        let truth =
            Some(TrueGain { true_gain_interval: self.interval(), no_interval: self.truth.clone().err() });
        LogFindings {
            coverage: ByKind::Mdp(self.coverage),
            errors_over: "the log's frequencies",
            columns: None,
            truth,
        }
    }

    /// The log's coverage and the true gain, for people.
    pub fn report(&self) -> String {
        let MdpCoverage { rows, rows_used, pairs_visited, pairs, states, fewest_visits } = self.coverage;
        let mut used = text::count(rows_used as f64);
        if rows > rows_used {
            used += &format!(
                ", and {} left out as the log does not go on from where they lead",
                rows - rows_used
            );
        }
        let few = if fewest_visits < FEW_VISITS { ": so FEW that a pair may look best by luck" } else { "" };
        let among = if pairs_visited < pairs { ", among the visited pairs only" } else { "" };
        let truth = match &self.truth {
            Ok(ends) => format!(
                "{} with {}% confidence: the best {}{among}, if there is no state that the log missed",
                interval(*ends),
                (100.0 * self.learning.confidence) as f32,
                worth(self.model)
            ),
            Err(reason) => format!("NO INTERVAL: {reason}"),
        };
        let gain = text::value_within(self.learning.exact_gain, self.learning.error_bound);
        let mut facts = vec![
            ("Transitions", used),
            ("States", text::count(states as f64)),
            (
                "Pairs visited",
                format!("{}, of every action in every state", share(pairs_visited, pairs as u64)),
            ),
            ("Fewest visits", text::count(fewest_visits as f64) + few),
        ];
        if !self.learning.exact_gain.is_nan() {
            facts.push(("Log's gain", format!("{gain}, the best if its frequencies were the true chances")));
        }
        facts.push(("True gain", truth));
        format!("Log\n{}", text::facts(facts))
    }

    /// What was learned from it, for people.
    pub fn learned(&self) -> String {
        let (model, GainLearning { runs, steps, effort, .. }) = (self.model, self.learning);
        let gains = Summary::of(runs.iter().map(|run| run.last().gain)).expect("there is a run");
        let error = runs.iter().map(|run| run.last().error.min(run.last().bound())).fold(0.0, f64::max);
        let mut facts =
            vec![("Method", format!("{} Q-learning, replaying the log", steps.method.word().to_uppercase()))];
        // The report has counted the pairs.
        facts.extend(effort_facts(runs.len(), *effort).into_iter().take(2));
        facts.push(("Learned gain", text::mean(&gains)));
        facts.push((
            "Error",
            format!("at most {} from the log's gain, not the true one", text::rounded(error, 3)),
        ));
        let mut text = format!("{}\n\nLearned\n{}", self.report(), text::facts(facts));
        if model.states.count() <= MAX_ROWS {
            let row = |(state, &action)| vec![model.states.text(state), model.actions.text(action as usize)];
            let rows = runs[0].actions.iter().enumerate().map(row);
            text += &format!("\n\n{}", text::table(["State", "Action"], 2, rows));
        }
        text + &shortfall(*effort).unwrap_or_default()
    }
}
