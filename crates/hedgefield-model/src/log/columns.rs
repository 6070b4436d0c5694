//! Which column of a log of populations is which.

use hedgefield::Model;

use crate::diagnostic::suggest;
use crate::table::{Fault, TableReader};

const EPISODE: [&str; 6] = ["episode", "path", "run", "trajectory", "region", "id"];

pub(super) struct LogColumns {
    pub states: Vec<usize>,
    /// For each state, the columns of its actions.
    pub policies: Vec<Actions>,
    /// One for each part of the shock, or none.
    pub shock: Vec<usize>,
    pub episode: Option<usize>,
    /// The column `step`, or else all that have no other meaning, of which some may tell the time.
    pub times: Vec<usize>,
    /// The columns that the model allows and the log lacks, which are taken as 0.
    pub absent: Vec<String>,
}

pub(super) struct Actions {
    pub columns: Vec<Option<usize>>,
    /// The first action allowed.
    pub first: usize,
    /// The action that takes the rest, if any does.
    pub rest: Option<usize>,
}

/// A heading's words, joined by points, without any unit in brackets. `shock[0]` keeps its number.
fn plain(heading: &str) -> String {
    let indexed = heading.trim_end_matches(']').ends_with(|letter: char| letter.is_ascii_digit());
    let name = heading.split(|letter| letter == '(' || letter == '[' && !indexed).next().unwrap_or_default();
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(".")
}

fn state_names(state: &str) -> [String; 2] {
    [plain(state), plain(&format!("share.{state}"))]
}

fn action_names(state: &str, action: &str) -> [String; 2] {
    [plain(&format!("{state}.{action}")), plain(&format!("policy.{state}.{action}"))]
}

/// Counts the cells of a line that name a state of the model, or an action in one.
pub(super) fn scorer(model: &Model) -> impl Fn(&[String], &[Vec<String>]) -> usize + use<> {
    let (states, actions) = (&model.states.names, &model.actions.names);
    let policies =
        states.iter().flat_map(|state| actions.iter().flat_map(|action| action_names(state, action)));
    let names = states.iter().flat_map(|state| state_names(state)).chain(policies);
    let names: std::collections::HashSet<String> = names.map(|name| name.to_lowercase()).collect();
    move |cells, _| cells.iter().filter(|cell| names.contains(&plain(cell).to_lowercase())).count()
}

/// A header, and which of its columns have found their meaning.
struct Header<'a> {
    reader: &'a TableReader,
    plain: Vec<String>,
    taken: Vec<bool>,
}

impl Header<'_> {
    /// Takes the free column with one of these names. Letter case counts only where it settles a doubt.
    fn take(&mut self, names: &[String]) -> Result<Option<usize>, Fault> {
        let named = |spell: fn(&str) -> String, column: usize| {
            !self.taken[column] && names.iter().any(|name| spell(name) == spell(&self.plain[column]))
        };
        let found = self.reader.column(|at| named(str::to_owned, at), |at| named(str::to_lowercase, at))?;
        Ok(found.inspect(|&column| self.taken[column] = true))
    }

    fn take_first(&mut self, names: &[&str]) -> Result<Option<usize>, Fault> {
        names.iter().find_map(|&name| self.take(&[name.into()]).transpose()).transpose()
    }
}

pub(super) fn find(reader: &TableReader, model: &Model) -> Result<LogColumns, Fault> {
    let (states, actions) = (&model.states.names, &model.actions.names);
    let plain_names = reader.header.iter().map(|cell| plain(cell)).collect();
    let mut header = Header { reader, plain: plain_names, taken: vec![false; reader.header.len()] };
    let mut state_columns = Vec::new();
    for state in states {
        let hint = format!("give a header with a column for each of {}", states.join(", "));
        let column = header.take(&state_names(state))?;
        state_columns
            .push(column.ok_or_else(|| reader.fault(format!("there is no column `{state}`"), hint))?);
    }

    let (mut policies, mut absent, mut known) = (Vec::new(), Vec::new(), Vec::new());
    for (state, allowed) in states.iter().zip(&model.allowed) {
        let allowed = allowed.actions(actions.len());
        let columns = actions.iter().map(|action| header.take(&action_names(state, action)));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let lacking: Vec<usize> =
            allowed.iter().copied().filter(|&action| columns[action].is_none()).collect();
        let rest = lacking.first().copied().filter(|&action| action == allowed[0] || lacking.len() == 1);
        let name = |&action: &usize| format!("{state}.{}", actions[action]);
        absent.extend(lacking.iter().filter(|&&action| Some(action) != rest).map(name));
        known.extend(allowed.iter().map(name));
        policies.push(Actions { columns, first: allowed[0], rest });
    }

    let parts = 0..model.shock.values[0].len();
    let names = |part| {
        [format!("shock.{part}"), if parts.end == 1 { "shock".into() } else { format!("shock{part}") }]
    };
    let shock = parts.clone().map(|part| header.take(&names(part))).collect::<Result<Vec<_>, _>>()?;
    if let Some(part) = shock.iter().position(Option::is_none).filter(|_| shock.iter().any(Option::is_some)) {
        return Err(
            reader.fault(format!("there is no column `shock.{part}`"), "give every part of the shock")
        );
    }
    let (episode, step) = (header.take_first(&EPISODE)?, header.take_first(&["step"])?);
    let spare = || (0..reader.header.len()).filter(|&column| !header.taken[column]).collect();
    let times = step.map_or_else(spare, |step| vec![step]);

    // A column that was meant as a policy must not pass for a share of 0.
    let lower = |names: &[String]| names.iter().map(|name| plain(name).to_lowercase()).collect::<Vec<_>>();
    let (state_words, action_words) = (lower(states), lower(actions));
    let like_policy = |name: String| {
        state_words
            .iter()
            .map(String::as_str)
            .chain(["policy"])
            .any(|word| name.starts_with(&format!("{word}.")))
            || action_words.iter().any(|word| name.ends_with(&format!(".{word}")))
    };
    let mut free = (0..reader.header.len()).filter(|&column| !header.taken[column] && !absent.is_empty());
    if let Some(column) = free.find(|&column| like_policy(header.plain[column].to_lowercase())) {
        let name = &reader.header[column];
        let hint = suggest(name.trim_start_matches("policy."), known);
        return Err(reader.fault(format!("`{name}` names no action of a state"), hint));
    }
    if let Some(name) =
        absent.first().filter(|_| policies.iter().flat_map(|own| &own.columns).all(Option::is_none))
    {
        let hint = format!("add the share of a state that takes an action, in a column such as `{name}`");
        return Err(reader.fault("no column gives the policy", hint));
    }
    let shock = shock.into_iter().flatten().collect();
    Ok(LogColumns { states: state_columns, policies, shock, episode, times, absent })
}
