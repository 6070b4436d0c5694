//! A population as people type it: `S=0.9,I=0.1` in shares, or `S=900,I=100` in heads.

use hedgefield::{Error, checked_law};

/// The share in each state, or what is wrong and its hint. States left out are 0.
pub fn parse(text: &str, states: &[String]) -> Result<Vec<f64>, String> {
    let (mut numbers, mut written) = (vec![0.0; states.len()], vec![""; states.len()]);
    for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let Some((name, number)) = entry.split_once('=').map(|(name, rest)| (name.trim(), rest.trim()))
        else {
            return Err(format!(
                "`{entry}` is not STATE=NUMBER\nhelp: write {}=0.9, say, with no comma inside a number",
                states[0]
            ));
        };
        let Some(state) = states.iter().position(|state| state == name) else {
            return Err(format!("`{name}` is not a state\nhelp: the states are {}", states.join(", ")));
        };
        if !written[state].is_empty() {
            return Err(format!("`{name}` is given twice\nhelp: give each state once"));
        }
        let hint = "help: give a share from 0 to 1, or a head count";
        numbers[state] = match number.parse::<f64>() {
            Ok(value) if value < 0.0 => return Err(format!("`{entry}` is negative\n{hint}")),
            Ok(value) if value.is_finite() => value + 0.0,
            _ => return Err(format!("`{entry}` does not give a finite number\n{hint}")),
        };
        written[state] = number;
    }
    let sum: f64 = numbers.iter().sum();
    hedgefield_model::to_shares(&mut numbers, |state| written[state]).map_err(|error| match error {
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
