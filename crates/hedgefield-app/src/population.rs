//! A population as people type it: `S=0.9,I=0.1` in shares, or `S=900,I=100` in heads.

use std::collections::HashMap;

use hedgefield::{Error, checked_law};
use hedgefield_report::words::listed;

/// The parts of a list. A comma inside brackets belongs to a name, as in `S[old, north]`.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let ends = move |letter| {
        is_inside = letter == '[' || is_inside && letter != ']';
        letter == ',' && !is_inside
    };
    text.split(ends).map(str::trim).filter(|entry| !entry.is_empty())
}

/// A name without the spaces and quotes around its labels, so that `S['old',north]` is `S[old, north]`.
fn plain(name: &str) -> Vec<&str> {
    name.split(['[', ',', ']']).map(|part| part.trim().trim_matches(['\'', '"'])).collect()
}

/// For each of `names`, its number in `NAME=NUMBER,...` and how that is written, which is empty if it is left out.
/// `noun` says what the names are, and `hint` what the numbers are. An error is a problem and its hint.
pub(crate) fn numbers<'a>(
    text: &'a str,
    names: &[String],
    noun: &str,
    hint: &str,
) -> Result<(Vec<f64>, Vec<&'a str>), [String; 2]> {
    let (mut numbers, mut written) = (vec![0.0; names.len()], vec![""; names.len()]);
    let places: HashMap<_, _> = names.iter().enumerate().map(|(place, name)| (plain(name), place)).collect();
    for entry in entries(text) {
        let Some(first) = names.first() else {
            return Err([format!("the model has no {noun}"), "leave this out".into()]);
        };
        let Some((name, number)) = entry.rsplit_once('=').map(|(name, rest)| (name.trim(), rest.trim()))
        else {
            let form = if noun == "state" { "STATE" } else { "NAME" };
            return Err([
                format!("`{entry}` is not {form}=NUMBER"),
                format!("write {first}=0.9, say, with no comma inside a number"),
            ]);
        };
        let Some(place) =
            names.iter().position(|own| own == name).or_else(|| places.get(&plain(name)).copied())
        else {
            return Err([
                format!("`{name}` is not a {noun}"),
                format!("the {noun}s are {}", listed(names, ", ")),
            ]);
        };
        if !written[place].is_empty() {
            return Err([format!("`{name}` is given twice"), format!("give each {noun} once")]);
        }
        numbers[place] = match number.parse::<f64>() {
            Ok(value) if value < 0.0 && noun == "state" => {
                return Err([format!("`{entry}` is negative"), hint.into()]);
            }
            Ok(value) if value.is_finite() => value + 0.0,
            _ => return Err([format!("`{entry}` does not give a finite number"), hint.into()]),
        };
        written[place] = number;
    }
    Ok((numbers, written))
}

/// The share in each state, or what is wrong and its hint. States left out are 0.
pub fn parse(text: &str, states: &[String]) -> Result<Vec<f64>, String> {
    let (mut numbers, written) = numbers(text, states, "state", "give a share from 0 to 1, or a head count")
        .map_err(|parts| parts.join("\nhelp: "))?;
    let sum: f64 = numbers.iter().sum();
    hedgefield_model::to_shares(&mut numbers, None, |state| written[state]).map_err(|error| match error {
        Error::Invalid { problem, hint, .. } => format!("{problem}\nhelp: {hint}"),
        other => other.to_string(),
    })?;
    checked_law("", &numbers, states.len()).map_err(|_| {
        format!(
            "the shares sum to {}, not 1\n\
             help: give shares that sum to 1, or whole head counts; states left out are 0",
            sum as f32
        )
    })
}
