//! `hedgefield learn` from a log of transitions, with no model.

use hedgefield::average::GainLearning;
use hedgefield::mdp::Evidence;
use hedgefield_report::Summary;
use serde_json::{Value, json};

use crate::commands::average::interval;
use crate::commands::history::share;
use crate::commands::learn::{MAX_ROWS, shortfall};
use crate::failure::Failure;
use crate::mdp::{MdpJob, worth};
use crate::text;

/// With fewer rows than this, a pair may look best by luck.
const FEW_VISITS: usize = 30;

/// What a log says about the true gain.
pub struct Verdict<'a> {
    job: &'a MdpJob,
    evidence: &'a Evidence,
    learning: &'a GainLearning,
    /// The interval for the true gain, or why there is none.
    interval: Result<[f64; 2], String>,
}

impl<'a> Verdict<'a> {
    /// `None` unless the job's MDP was made from a log.
    pub fn of(job: &'a MdpJob, learning: &'a GainLearning) -> Result<Option<Self>, Failure> {
        let Some(evidence) = job.model().mdp.evidence() else { return Ok(None) };
        let interval = job.compute(|model, options, observer| {
            model.true_gain_interval(options, learning.confidence, observer)
        })?;
        Ok(Some(Self { job, evidence, learning, interval }))
    }

    /// The rows, the fewest for one pair, and the pairs that the states and actions could make.
    fn counts(&self) -> [usize; 3] {
        let (visits, model) = (&self.evidence.visits, self.job.model());
        let fewest = visits.iter().copied().min().unwrap_or(0);
        [visits.iter().sum(), fewest, model.states.count() * model.actions.count()]
    }

    /// The log's coverage and the true gain, for people.
    pub fn report(&self) -> String {
        let ([rows, fewest, pairs], Evidence { visits, dead_ends, .. }) = (self.counts(), self.evidence);
        let mut used = text::count(rows as f64);
        if *dead_ends > 0 {
            used += &format!(", and {dead_ends} left out as the log does not go on from where they lead");
        }
        let luck = if fewest < FEW_VISITS { ": so FEW that a pair may look best by luck" } else { "" };
        let among = if visits.len() < pairs { ", among the visited pairs only" } else { "" };
        let truth = match &self.interval {
            Ok(ends) => format!(
                "{} with {}% confidence: the best {}{among}, if there is no state that the log missed",
                interval(*ends),
                (100.0 * self.learning.confidence) as f32,
                worth(self.job.model())
            ),
            Err(reason) => format!("NO INTERVAL: {reason}"),
        };
        let gain = text::value_within(self.learning.exact_gain, self.learning.error_bound);
        let facts = text::facts([
            ("Transitions", used),
            ("States", text::count(self.job.model().states.count() as f64)),
            (
                "Pairs visited",
                format!("{}, of every action in every state", share(visits.len(), pairs as u64)),
            ),
            ("Fewest visits", text::count(fewest as f64) + luck),
            ("Log's gain", format!("{gain}, the best if its frequencies were the true chances")),
            ("True gain", truth),
        ]);
        format!("Log\n{facts}")
    }

    /// The answer of `learn`, for people.
    pub fn learned(&self) -> String {
        let (model, GainLearning { runs, steps, effort, .. }) = (self.job.model(), self.learning);
        let gains = Summary::of(runs.iter().map(|run| run.last().gain)).expect("there is a run");
        let error = runs.iter().map(|run| run.last().error).fold(0.0, f64::max);
        let facts = text::facts([
            ("Method", format!("{} Q-learning, replaying the log", steps.method.word().to_uppercase())),
            ("Runs", text::count(runs.len() as f64)),
            ("Updates in each", text::count(effort.updates as f64)),
            ("Learned gain", text::mean(&gains)),
            ("Error", format!("at most {} from the log's gain, not the true one", text::rounded(error, 3))),
        ]);
        let mut text = format!("{}\n\n{}\n\nLearned\n{facts}", self.job.heading(), self.report());
        if model.states.count() <= MAX_ROWS {
            let row = |(state, &action)| vec![model.states.text(state), model.actions.text(action as usize)];
            let header = ["State", "Action"].map(String::from).into();
            text += &format!("\n\n{}", text::table(header, 2, runs[0].actions.iter().enumerate().map(row)));
        }
        text.extend(shortfall(*effort));
        text
    }

    /// The JSON fields about the log.
    pub fn fields(&self) -> Value {
        let [rows, fewest, pairs] = self.counts();
        json!({
            "coverage": {
                "rows": rows + self.evidence.dead_ends,
                "rows_used": rows,
                "pairs_visited": self.evidence.visits.len(),
                "pairs": pairs,
                "states": self.job.model().states.count(),
                "fewest_visits": fewest,
            },
            "errors_over": "the log's frequencies",
            "true_gain_interval": self.interval.as_ref().ok(),
            "no_interval": self.interval.as_ref().err(),
        })
    }

    /// Puts the true gain's interval, stretched to hold each run's gain, in place of those about the
    /// log's frequencies, which would pass for it.
    pub fn amend(&self, fields: &mut Value) {
        let around =
            |gain: f64| self.interval.as_ref().ok().map(|&[low, high]| [low.min(gain), high.max(gain)]);
        let Value::Object(fields) = fields else { return };
        let gains = fields["gains"].as_array().into_iter().flatten().filter_map(Value::as_f64);
        let intervals = json!(gains.map(around).collect::<Vec<_>>());
        (fields["gain_intervals"], fields["schedule"]) = (intervals, "log".into());
        if self.interval.is_err() {
            fields["confidence"] = Value::Null;
        }
        fields.retain(|key, _| !["sampled_intervals", "policy_gains"].contains(&key.as_str()));
    }
}
