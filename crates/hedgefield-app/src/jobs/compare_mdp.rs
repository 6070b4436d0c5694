//! `compare` on an ordinary MDP: each policy's exact value under the reference rows, the worst and the best.

use std::collections::HashMap;

use hedgefield::mdp::{MdpModel, MdpStart};
use hedgefield::{Error, Quiet};
use hedgefield_model::{LoadedMdp, Phrase};
use schemars::JsonSchema;
use serde::Serialize;

use super::CompareRequest;
use crate::parts::{Header, decision};
use crate::{Answer, AnyPolicy, Ending, Failure, Front, PathOptions, Situation, text};

/// A policy to compare on an MDP.
pub enum MdpContender<'a> {
    /// A saved one, whose labels are matched with the model's.
    Saved(&'a AnyPolicy),
    /// The label of each state's action.
    Listed(Vec<String>),
}

/// How some policies do on an MDP.
#[derive(Serialize, JsonSchema)]
pub struct MdpCompareResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The policies given, or else the best ones for the reference rows and for the worst.
    pub policies: Vec<ComparedMdpPolicy>,
    /// No value is further than this from the exact one.
    pub error_bound: f64,
    /// Whether every error bound reached the tolerance.
    pub converged: bool,
}

/// One policy on an MDP. A total that is infinite is null.
#[derive(Serialize, JsonSchema)]
pub struct ComparedMdpPolicy {
    /// Its name.
    pub name: String,
    /// Its value under the reference rows.
    pub value: Option<f64>,
    /// This is 0, since nothing is simulated.
    pub standard_error: f64,
    /// Its value under the rows that are the worst for it.
    pub worst_case_value: Option<f64>,
    /// Its value under the rows that are the best for it.
    pub best_case_value: Option<f64>,
}

impl MdpContender<'_> {
    /// Each state's action in `model`, step after step.
    fn actions(&self, name: &str, model: &MdpModel) -> Result<Vec<u32>, Failure> {
        let refuse = |problem: String| Failure::usage(format!("`{name}` does not fit this MDP: {problem}"));
        let (states, stages) = (model.mdp.states(), model.criterion.stages());
        // Each cell's action as a label, if the policy knows the state.
        let label: Box<dyn Fn(usize, usize) -> Option<String>> = match self {
            Self::Saved(AnyPolicy::Population(_)) => {
                return Err(refuse("it is a population's policy".into()));
            }
            Self::Listed(labels) if labels.len() > states => {
                return Err(refuse(format!("it has {} actions for {states} states", labels.len())));
            }
            Self::Listed(labels) => Box::new(|_, state| labels.get(state).cloned()),
            Self::Saved(AnyPolicy::Mdp(policy)) => {
                let (own, solution) = &**policy;
                if let Some(steps) =
                    own.criterion.horizon().filter(|&steps| Some(steps) != model.criterion.horizon())
                {
                    return Err(refuse(format!("it is for a horizon of {steps} steps")));
                }
                let places = HashMap::<_, _>::from_iter(
                    (0..own.mdp.states()).map(|state| (own.states.text(state), state)),
                );
                Box::new(move |step, state| {
                    let cell = step % own.criterion.stages() * own.mdp.states()
                        + places.get(&model.states.text(state))?;
                    Some(own.actions.text(solution.actions[cell] as usize))
                })
            }
        };
        let action = |cell: usize| {
            let (state, given) = (cell % states, label(cell / states, cell % states));
            let (wanted, allowed) = (given.as_ref().and_then(|own| model.actions.find(own)), || {
                model.mdp.actions(state).map(|own| own.0)
            });
            // A state with one action needs no decision, and may be one that the policy's own model did not have.
            let only = || {
                allowed()
                    .next()
                    .filter(|_| allowed().count() == 1 && (given.is_none() || state + 1 == states))
            };
            allowed().find(|&action| Some(action as usize) == wanted).or_else(only).ok_or_else(|| {
                let state = model.states.text(state);
                refuse(match given {
                    Some(action) => format!("the state `{state}` has no action `{action}`"),
                    None => format!("it has no action for the state `{state}`"),
                })
            })
        };
        (0..stages * states).map(action).collect()
    }
}

/// Evaluates each policy exactly. With none, it takes the best ones for the reference rows and for the worst.
pub fn compare_mdp(
    loaded: &LoadedMdp,
    contenders: &[(String, MdpContender)],
    request: &CompareRequest,
    front: Front,
) -> Result<Answer<MdpCompareResult>, Failure> {
    let PathOptions { situation, events, .. } = &request.along;
    let is_plain = matches!(request.along, PathOptions { paths: None, agents: None, law: None, .. })
        && matches!(situation, Situation { last: None, step: 0, .. });
    if !is_plain || !events.is_empty() || request.out.is_some() {
        return Err(Failure::Usage(Phrase::new(|spelling| {
            let start = spelling.pick("--at", "`start`");
            format!(
                "an MDP's policies are compared exactly, with no paths; leave out every option but {start}"
            )
        })));
    }
    let (options, observer) = (&loaded.options, &Quiet(front.observer));
    let start =
        decision::state(&loaded.model, situation)?.map_or(loaded.model.start.clone(), MdpStart::State);
    let worst = MdpModel { start, ..loaded.model.with_optimism(false) };
    let (nominal, best, explain) =
        (worst.with_radius(0.0), worst.with_optimism(true), |error| loaded.explain(error));
    let cases = &[&nominal, &worst, &best][..if worst.is_robust() { 3 } else { 1 }];
    let named = contenders.iter().map(|(name, own)| Ok((name.clone(), own.actions(name, &worst)?)));
    let mut named = named.collect::<Result<Vec<_>, Failure>>()?;
    for (name, model) in ["nominal", "robust"].into_iter().zip(cases).filter(|_| contenders.is_empty()) {
        let solution =
            model.solve(options, front.observer).map_err(|error| Failure::from(error).located(explain))?;
        named.push((name.into(), solution.actions));
    }

    let (mut error_bound, mut converged, mut policies, mut rows) = (0.0_f64, true, Vec::new(), Vec::new());
    for (name, actions) in named {
        let mut values = Vec::new();
        for model in cases {
            values.push(match model.evaluate(&actions, options, observer) {
                Ok(own) => {
                    (error_bound, converged) = (error_bound.max(own.error_bound), converged && own.converged);
                    Some(model.headline(&own.values)).filter(|value| value.is_finite())
                }
                // The policy never comes to rest.
                Err(Error::Invalid { key, .. }) if key == "discount" => None,
                Err(error) => return Err(Failure::from(error).located(explain)),
            });
        }
        let shown = |value: &Option<f64>| {
            value.map_or("no finite total".into(), |value| text::value_within(value, error_bound))
        };
        rows.push([name.clone()].into_iter().chain(values.iter().map(shown)).collect());
        let [value, worst_case_value, best_case_value] = [0, 1, 2].map(|case| values[case % values.len()]);
        policies.push(ComparedMdpPolicy {
            name,
            value,
            standard_error: 0.0,
            worst_case_value,
            best_case_value,
        });
    }
    let header = Header::mdp(&worst);
    let table =
        text::table(&["Policy", "Reference rows", "Worst case", "Best case"][..1 + cases.len()], 1, rows);
    let (meaning, bound) = (Header::mdp(&nominal).meaning, text::bound(error_bound));
    let text = format!("{}\n\n{table}\n\nValues are the {meaning}, to within {bound}.", header.heading);
    let ending = Ending::of(converged, error_bound, false);
    Ok(Answer::new(MdpCompareResult { header, policies, error_bound, converged }, text).planned(ending))
}
