//! `learn`, from a simulator's calls: a user's black box, or a model's own dynamics taken as one.

use hedgefield::options::Planner;
use hedgefield::simulator::{self, Round, Simulator, SimulatorLearning, Unanswered};
use hedgefield::{Model, QValues};
use hedgefield_model::{Loaded, Phrase, Setting};
use schemars::JsonSchema;
use serde::Serialize;

use super::learn::LearnRequest;
use crate::parts::Header;
use crate::parts::names::files;
use crate::text::{self, Fact};
use crate::{Answer, AnyPolicy, Failure, Front, Warning};

/// With no planner to compare with, a plan is good if the last round changed it by at most this share.
const SETTLED: f64 = 0.02;

/// The value on fresh calls gets a warning if it is worse than the fit's by this share, and so many standard errors.
const MISFIT: f64 = 0.1;
const STANDARD_ERRORS: f64 = 3.0;

/// A policy that was learned from calls.
#[derive(Serialize, JsonSchema)]
pub struct CallsResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The radius of a population model's ball.
    pub radius: f64,
    /// The policy's worst-case value on fresh calls. If `standard_error` is null, it is only `fitted_value`.
    pub value: f64,
    /// The standard error of `value`. It is null if too few fresh calls were left, or if they failed.
    pub standard_error: Option<f64>,
    /// Its worst-case value on the fitted dynamics, which have no noise.
    pub fitted_value: f64,
    /// The planner whose policy it is.
    pub planner: Planner,
    /// The cases that were put to the simulator.
    pub calls: u64,
    /// Those that gave an error, NaN or no population, and were left out.
    pub failed_calls: u64,
    /// The rounds of asking, fitting and planning.
    pub rounds: Vec<RoundResult>,
    /// How it does by the model's equations, if it has any.
    #[serde(flatten)]
    pub known: Option<KnownValue>,
    /// Whether it is within 2% of `planner_value` or, without one, of the round before. Q-learning has no rounds.
    /// It is false if the simulator never answered for some shock value, or somewhere on the policy's paths.
    pub good: Option<bool>,
    /// The files written.
    pub files: Vec<String>,
    /// The Q of the pairs that Q-learning visited.
    #[serde(skip)]
    pub q: QValues,
    /// What the simulator never answered, if that makes the result unsound.
    #[serde(skip)]
    unanswered: Option<String>,
}

/// One round.
#[derive(Serialize, JsonSchema)]
pub struct RoundResult {
    /// The calls so far.
    pub calls: u64,
    /// The plan's worst-case value on the fit.
    pub value: f64,
    /// The share by which the round changed or bettered the last plan's value, beyond chance. The first has none.
    pub change: Option<f64>,
}

/// A policy's value by its model's equations.
#[derive(Serialize, JsonSchema)]
pub struct KnownValue {
    /// The policy's own worst-case value on the real population.
    pub policy_value: f64,
    /// The value that `solve` reaches there, unless `learn.exact` is false.
    pub planner_value: Option<f64>,
    /// The share of that by which the policy misses it.
    pub shortfall: Option<f64>,
}

/// The model, if `learn` is to take its dynamics as a simulator.
pub fn wants_calls(setting: &Setting) -> Option<&Loaded> {
    let Setting::Population(loaded) = setting else { return None };
    simulator::is_wanted(&loaded.model, &loaded.options).then_some(loaded)
}

/// Learns from a simulator, or else from the model's own dynamics.
pub fn learn_from_calls(
    loaded: &Loaded,
    simulator: Option<&dyn Simulator>,
    request: &LearnRequest,
    front: Front,
) -> Result<Answer<CallsResult>, Failure> {
    let Loaded { model, options, .. } = loaded;
    if request.table.is_some() && options.grid.resolution.is_none() {
        let refusal = |_| "this model is learned from calls, with no Q; leave out the table".to_owned();
        return Err(Failure::Usage(Phrase::new(refusal)));
    }
    let found = match simulator {
        Some(simulator) => simulator::learn(model, simulator, options, front.observer),
        None => simulator::learn_model(model, options, front.observer),
    };
    let SimulatorLearning {
        policy,
        fitted_value,
        fresh_value,
        calls,
        failed_calls,
        failure,
        unanswered,
        rounds,
        q,
        quality,
    } = found.map_err(|error| Failure::from(error).located(|error| loaded.explain(error)))?;
    let known = quality.and_then(|quality| {
        let (real, shortfall) = (quality.real?, quality.shortfall);
        Some(KnownValue {
            policy_value: real.value,
            planner_value: real.planner,
            shortfall: real.planner.map(|_| shortfall),
        })
    });
    let measured = quality.filter(|own| own.real.is_some_and(|real| real.planner.is_some()));
    let round = |&Round { calls, value, change }: &Round| RoundResult {
        calls,
        value,
        change: change.is_finite().then_some(change),
    };
    let settled = measured.map(|own| own.is_good()).or(rounds.last().map(|own| own.change <= SETTLED));
    let result = CallsResult {
        header: Header::population(model, options),
        radius: options.ambiguity.radius,
        value: fresh_value.map_or(fitted_value, |own| own.0),
        standard_error: fresh_value.map(|own| own.1),
        fitted_value,
        planner: policy.planner(),
        calls,
        failed_calls,
        rounds: rounds.iter().map(round).collect(),
        known,
        good: if unanswered.is_some() { Some(false) } else { settled },
        unanswered: unanswered.map(|own| unanswered_words(model, &own)),
        files: files(request.out.iter().chain(&request.table)),
        q,
    };
    let mut saved = loaded.clone();
    saved.model = policy.model().clone();
    let policy = AnyPolicy::population(policy, &saved);
    let closing =
        request.write(&policy, &result.q, options.learn.as_ref().map_or(0, |own| own.seed), front)?;
    let failed = failure.map(|first| {
        format!(
            "{} of the {} calls failed, and were left out. The first: {first}",
            text::count(failed_calls as f64),
            text::count(calls as f64)
        )
    });
    let (doubt, complaint) = (result.doubt(), result.complaint());
    let facts = format!("{}\n\nLearned from calls\n{}", result.header.heading, text::facts(result.facts()));
    let text =
        Vec::from_iter([Some(facts), failed.clone(), doubt.clone(), complaint.clone()].into_iter().flatten())
            .join("\n\n");
    let answer = Answer { closing, policy: Some(policy), ..Answer::new(result, text) };
    Ok(answer.warn(failed.map(Warning::Simulator)).warn(doubt.map(Warning::Simulator)).refuted_by(complaint))
}

fn unanswered_words(model: &Model, unanswered: &Unanswered) -> String {
    let value = |&shock: &usize| model.shock.label(shock);
    match unanswered {
        Unanswered::Shocks(shocks) => {
            format!(
                "no call was answered with the shock at {}",
                Vec::from_iter(shocks.iter().map(value)).join(" or ")
            )
        }
        Unanswered::Path { step, shock } => {
            format!(
                "calls kept failing on the policy's own path, at step {step} with the shock at {}",
                value(shock)
            )
        }
    }
}

fn percent(share: f64) -> String {
    format!("{}%", text::rounded(100.0 * share, 2))
}

impl CallsResult {
    fn facts(&self) -> Vec<Fact> {
        let word = self.header.sense.word();
        let fresh = self.standard_error.map(|error| {
            format!("{}, the worst-case {word} on fresh calls", text::estimate(self.value, error))
        });
        let method = match self.rounds.len() {
            0 => format!(
                "Q-learning, on the {} pairs that it visited",
                text::count(self.q.states.len() as f64)
            ),
            rounds => format!("fitting the dynamics and planning on the fit, in {rounds} rounds"),
        };
        let mut facts = vec![
            ("Value", fresh.unwrap_or("unmeasured".into())),
            ("On the fit", format!("{}, without the simulator's noise", text::rounded(self.fitted_value, 4))),
            ("Calls", text::count(self.calls as f64)),
            ("Method", method),
        ];
        let known = self.known.as_ref();
        facts.extend(known.map(|own| {
            ("Policy's value", format!("{}, by the model's equations", text::rounded(own.policy_value, 4)))
        }));
        facts.extend(
            self.good
                .map(|good| ("Good", format!("{}: {}", if good { "yes" } else { "NO" }, self.evidence()))),
        );
        facts
    }

    /// What `good` rests on.
    fn evidence(&self) -> String {
        if let Some(unanswered) = &self.unanswered {
            return unanswered.clone();
        }
        let measured = self.known.as_ref().and_then(|own| own.planner_value.zip(own.shortfall));
        match (measured, self.rounds.last().and_then(|own| own.change)) {
            (Some((planner, shortfall)), _) => {
                format!("it is {} worse than the planner's {}", percent(shortfall), text::rounded(planner, 4))
            }
            (None, Some(change)) => format!("the last round changed its value by {}", percent(change)),
            (None, None) => "no later round has confirmed its fit".into(),
        }
    }

    fn complaint(&self) -> Option<String> {
        let advice = match (&self.unanswered, &self.known) {
            (Some(_), _) => "The fit can only guess what happens there. Mend the simulator, and learn again",
            (None, Some(_)) => "Raise learn.calls, or use `solve`",
            (None, None) => "Raise learn.calls",
        };
        (self.good == Some(false)).then(|| {
            format!(
                "The learned policy is not shown to be within 2% of the best: {}.\n{advice}.",
                self.evidence()
            )
        })
    }

    fn doubt(&self) -> Option<String> {
        let Some(error) = self.standard_error else {
            return Some("Too few fresh calls were left, or answered, to measure the policy. Its value is only the fit's.".into());
        };
        let loss = self.header.sense.apply(self.fitted_value - self.value);
        (loss > MISFIT * self.fitted_value.abs() + STANDARD_ERRORS * error).then(|| {
            "The policy does clearly worse on fresh calls than on the fit. The plan is for the simulator's mean step, so either \
             its noise is costly, as with few agents, or the fit is poor."
                .into()
        })
    }
}
