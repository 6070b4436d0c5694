//! The keys of an MDP that speak of its states or its rows, and so need its table.

use hedgefield::mdp::{Labels, MdpAmbiguity, MdpSet, MdpStart, MdpTable, MdpTerms};
use hedgefield::options::AmbiguityKind;
use hedgefield::population::Sense;
use toml::Value;

use super::settings::{MdpKeys, SetKeys};
use crate::diagnostic::{Problem, Result, suggest};

impl MdpKeys {
    pub fn terms(&self, table: &MdpTable) -> Result<MdpTerms> {
        let (states, sense) = (&table.states, table.mdp.sense());
        let mut final_values = Vec::new();
        for (own, given) in [(Sense::Reward, &self.final_reward), (Sense::Cost, &self.final_cost)] {
            let (Some(given), key) = (given, format!("final_{}", own.word())) else { continue };
            if own != sense {
                let problem = format!("the table has {}s", sense.word());
                return Err(Problem::new(key, problem, format!("give final_{}", sense.word())).on_key());
            }
            final_values = numbers(&key, given, states, "value")?;
        }
        let start = self.start.as_ref().map(|given| match named(given, states) {
            law @ (Value::Table(_) | Value::Array(_)) => {
                Ok(MdpStart::from_chances(&numbers("start", &law, states, "chance")?)?)
            }
            label => find("start", &label, states).map(MdpStart::State),
        });
        let learned_range = self.learn.as_ref().and_then(|learn| learn.reward_range);
        Ok(MdpTerms {
            start: start.transpose()?,
            ambiguity: self.sets(table)?,
            payoff_range: self.ambiguity.as_ref().and_then(|keys| keys.reward_range).or(learned_range),
            final_values,
            reach: self.reach.as_ref().map_or(Ok(Vec::new()), |given| some_states("reach", given, states))?,
            avoid: self.avoid.as_ref().map_or(Ok(Vec::new()), |given| some_states("avoid", given, states))?,
        })
    }

    fn sets(&self, table: &MdpTable) -> Result<Option<MdpAmbiguity>> {
        if self.ambiguity.is_none() && self.study.radii.is_none() {
            return Ok(None);
        }
        let (mdp, usual) = (&table.mdp, SetKeys::default());
        let &SetKeys { kind, radius, order, ref positions, confidence, reward_range, optimistic } =
            self.ambiguity.as_ref().unwrap_or(&usual);
        let refuse = |key: &str, problem: &str, hint: &str| {
            Err(Problem::new(format!("ambiguity.{key}"), problem, hint).on_key())
        };
        let has_intervals = !mdp.intervals().is_empty();
        let is_wasserstein =
            kind.map_or(positions.is_some() || order.is_some(), |kind| kind == AmbiguityKind::Wasserstein);
        let is_own = mdp.has_sets() || confidence.is_some();
        if is_own && radius.is_some_and(|radius| radius != 0.0) {
            return refuse(
                "radius",
                "each pair has a set of its own",
                "leave it out, or use 0 for the reference rows",
            );
        } else if has_intervals && (kind.is_some() || is_wasserstein) {
            return refuse(
                "kind",
                "the table has intervals",
                "leave out the kind, or the columns `low` and `high`",
            );
        } else if confidence.is_some() && (is_wasserstein || kind == Some(AmbiguityKind::Kl)) {
            return refuse("kind", "visit counts give radii in total variation", "leave out the kind");
        } else if reward_range.is_some() && confidence.is_none() {
            return refuse(
                "reward_range",
                "this goes with ambiguity.confidence",
                "add that, or leave it out",
            );
        } else if !is_wasserstein && (positions.is_some() || order.is_some()) {
            let key = if order.is_some() { "order" } else { "positions" };
            return refuse(
                key,
                "only a Wasserstein ball has this",
                "remove it, or set ambiguity.kind = \"wasserstein\"",
            );
        }
        let set = match kind {
            _ if has_intervals => MdpSet::Intervals,
            _ if is_wasserstein => MdpSet::Wasserstein {
                order: order.unwrap_or(1.0),
                positions: places(positions.as_ref(), &table.states).map_err(|problem| match positions {
                    Some(_) => problem,
                    // With none written, point at the key that asks for them.
                    None => {
                        Problem { key: format!("ambiguity.{}", kind.map_or("order", |_| "kind")), ..problem }
                    }
                })?,
            },
            Some(AmbiguityKind::Kl) => MdpSet::Kl,
            _ => MdpSet::TotalVariation,
        };
        Ok(Some(MdpAmbiguity { set, radius: radius.unwrap_or(f64::from(is_own)), optimistic, confidence }))
    }
}

/// A text that is no state's label may be a list, which was quoted in case it was one.
fn named(given: &Value, states: &Labels) -> Value {
    let text = given.as_str().filter(|text| states.find(text).is_none());
    text.and_then(|text| text.parse().ok()).filter(Value::is_array).unwrap_or_else(|| given.clone())
}

fn find(key: &str, label: &Value, states: &Labels) -> Result<usize> {
    let text = label.as_str().map_or_else(|| label.to_string(), String::from);
    let known = (0..states.count().min(1000)).map(|state| states.text(state));
    states
        .find(&text)
        .ok_or_else(|| Problem::new(key, format!("there is no state `{text}`"), suggest(&text, known)))
}

/// One label, a list of them, or several with commas between.
fn some_states(key: &str, given: &Value, states: &Labels) -> Result<Vec<usize>> {
    let labels = match named(given, states) {
        Value::Array(labels) => labels,
        Value::String(text) if states.find(&text).is_none() => {
            text.split(',').map(|label| label.trim().into()).collect()
        }
        label => vec![label],
    };
    if labels.is_empty() {
        return Err(Problem::new(key, "the list is empty", "name at least one state"));
    }
    labels.iter().map(|label| find(key, label, states)).collect()
}

/// Each state's entry, from a list in their order or from a table by label.
fn by_state<'a>(key: &str, given: &'a Value, states: &Labels) -> Result<Vec<(usize, &'a Value)>> {
    let hint = "give a list in the states' order, or a table such as { home = 1, shop = 2 }";
    match given {
        Value::Array(list) if list.len() == states.count() => Ok(list.iter().enumerate().collect()),
        Value::Array(list) => Err(Problem::new(
            key,
            format!("there are {} entries for {} states", list.len(), states.count()),
            hint,
        )),
        Value::Table(table) => {
            table.iter().map(|(name, entry)| Ok((find(key, &name.as_str().into(), states)?, entry))).collect()
        }
        _ => Err(Problem::new(key, "this does not say which state has what", hint)),
    }
}

/// A number for each state, which is 0 if it is left out. `noun` is what one is.
fn numbers(key: &str, given: &Value, states: &Labels, noun: &str) -> Result<Vec<f64>> {
    let mut numbers = vec![0.0; states.count()];
    for (state, entry) in
        by_state(key, given, states).map_err(|problem| dotted(key, given, noun).unwrap_or(problem))?
    {
        let odd = |_| Problem::new(key, format!("`{}` has no {noun}", states.text(state)), NUMBER_HINT);
        numbers[state] += entry.clone().try_into::<f64>().map_err(odd)?;
    }
    Ok(numbers)
}

const NUMBER_HINT: &str =
    r#"give each state a number, and put a label with a dot in quotes: { "1.10" = 0.5 }"#;

/// The fault of a label with a dot, which TOML reads as a table.
fn dotted(key: &str, given: &Value, noun: &str) -> Option<Problem> {
    let (name, _) = given.as_table()?.iter().find(|(_, entry)| entry.is_table())?;
    Some(Problem::new(key, format!("`{name}` has no {noun}"), NUMBER_HINT))
}

/// Each state's coordinates. Left out, they are the labels, if those are numbers.
fn places(given: Option<&Value>, states: &Labels) -> Result<Vec<Vec<f64>>> {
    const KEY: &str = "ambiguity.positions";
    let mut places = vec![None; states.count()];
    match given {
        None => {
            places =
                (0..states.count()).map(|state| states.text(state).parse().ok().map(|x| vec![x])).collect()
        }
        Some(given) => {
            for (state, entry) in by_state(KEY, given, states)? {
                places[state] =
                    entry.clone().try_into().map(|x| vec![x]).or_else(|_| entry.clone().try_into()).ok();
            }
        }
    }
    let hint = "give each state a number or a list of coordinates, as in ambiguity.positions = { home = [0, 0], shop = [3, 4] }";
    let missing =
        |state| Problem::new(KEY, format!("the state `{}` has no position", states.text(state)), hint);
    places.into_iter().enumerate().map(|(state, place)| place.ok_or_else(|| missing(state))).collect()
}
