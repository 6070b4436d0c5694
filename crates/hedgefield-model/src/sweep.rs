//! Sweeps: lists of values for some of a model's keys, and the settings that are their full product.

use std::collections::HashSet;

use toml::Value;

use crate::diagnostic::{Problem, Result};
use crate::document::Tree;
use crate::{Diagnostic, Edit, Source};

const MAX_SETTINGS: usize = 100_000;
const RADIUS: &str = "ambiguity.radius";

/// Dotted keys, each with its values as `--set` would take them. The last key changes fastest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sweep(Vec<(String, Vec<String>)>);

impl Sweep {
    /// The file's `[study.sweep]`, without the keys that `edits` set.
    pub(crate) fn in_file(source: &Source, edits: &[Edit]) -> Result<Self, Diagnostic> {
        let (tree, path, mut sweep) = (Tree::parse(source, edits)?, ["study", "sweep"], Self::default());
        sweep.read("", &tree.decode(&path)?).map_err(|problem| tree.document.explain(problem))?;
        sweep.0.retain(|(key, _)| !edits.iter().any(|edit| edit.sets(key)));
        Ok(sweep)
    }

    fn read(&mut self, key: &str, entry: &Value) -> Result<()> {
        let refuse = |problem: &str, hint: &str| {
            Problem::new(format!("study.sweep.{key}").trim_end_matches('.'), problem, hint)
        };
        match entry {
            Value::Table(table) => table.iter().try_for_each(|(name, entry)| {
                self.read(format!("{key}.{name}").trim_start_matches('.'), entry)
            }),
            Value::Array(values) if !key.is_empty() => self
                .push(key, values.iter().map(Value::to_string).collect())
                .map_err(|(problem, hint)| refuse(&problem, hint)),
            _ => Err(refuse(
                "a sweep needs a list of values for each key",
                "under [study.sweep], write lines such as grid.resolution = [10, 20]",
            )),
        }
    }

    /// Adds keys with their values. One that is swept already takes the new values.
    pub fn with(mut self, more: Vec<(String, Vec<String>)>) -> Result<Self, Diagnostic> {
        self.0.retain(|(key, _)| more.iter().all(|(other, _)| other != key));
        for (key, values) in more {
            let text = format!("{key}={}", values.join(","));
            self.push(&key, values).map_err(|(problem, hint)| refusal(&text, &problem, hint))?;
        }
        Ok(self)
    }

    /// Reads `key=a,b,c`. Commas inside brackets or quotes separate nothing.
    pub(crate) fn parse(text: &str) -> Result<(String, Vec<String>), Diagnostic> {
        let Some((key, list)) = text.split_once('=') else {
            return Err(refusal(text, "there are no values to sweep", "write key=a,b,c"));
        };
        let (mut depth, mut quote) = (0, None);
        let separates = |letter| {
            match (quote, letter) {
                (Some(open), _) => quote = (letter != open).then_some(open),
                (None, '"' | '\'') => quote = Some(letter),
                (None, '(' | '[' | '{') => depth += 1,
                (None, ')' | ']' | '}') => depth -= 1,
                _ => return letter == ',' && depth == 0,
            }
            false
        };
        Ok((key.trim().into(), list.split(separates).map(|value| value.trim().into()).collect()))
    }

    fn push(&mut self, key: &str, values: Vec<String>) -> Result<(), (String, &'static str)> {
        let swept = |key: &str| self.0.iter().any(|(other, _)| other == key);
        let mut seen = HashSet::new();
        if values.is_empty() || values.iter().any(String::is_empty) {
            Err(("a value to sweep is missing".into(), "give one or more, with one comma between each two"))
        } else if let Some(twice) = values.iter().find(|value| !seen.insert(label_for(key, value))) {
            Err((format!("the value {twice} is there twice"), "give each value once"))
        } else if swept(key) {
            Err((format!("`{key}` is swept twice"), "give all its values in one list"))
        } else if key == "study" || key.starts_with("study.sweep") {
            Err(("a sweep cannot change itself".into(), "sweep a key such as study.drifts"))
        } else if (key == RADIUS && swept("study.radii")) || (key == "study.radii" && swept(RADIUS)) {
            Err((format!("{RADIUS} and study.radii both choose the radii"), "sweep one of them"))
        } else if self.count().saturating_mul(values.len()) > MAX_SETTINGS {
            Err((format!("this makes more than {MAX_SETTINGS} settings"), "sweep fewer keys or values"))
        } else {
            self.0.push((key.into(), values));
            Ok(())
        }
    }

    /// The swept keys.
    pub fn keys(&self) -> Vec<String> {
        self.0.iter().map(|(key, _)| key.clone()).collect()
    }

    /// Each key with its values, as `--sweep` takes them.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(key, values)| format!("{key}={}", values.join(",")))
    }

    /// The number of settings: 1 if nothing is swept.
    pub fn count(&self) -> usize {
        self.0.iter().map(|(_, values)| values.len()).product()
    }

    fn setting(&self, index: usize) -> impl Iterator<Item = (&str, &str)> {
        let mut stride = self.count();
        self.0.iter().map(move |(key, values)| {
            stride /= values.len();
            (key.as_str(), values[index / stride % values.len()].as_str())
        })
    }

    /// A setting's value of each key, as tables show it.
    pub fn labels(&self, index: usize) -> Vec<String> {
        self.setting(index).map(|(key, value)| label_for(key, value)).collect()
    }

    /// The edits that make a setting. A swept radius is the only one that its setting plans for.
    pub(crate) fn edits(&self, index: usize) -> Vec<Edit> {
        let radii = self.setting(index).filter(|(key, _)| *key == RADIUS);
        let set = self.setting(index).map(|(key, value)| format!("{key}={value}"));
        set.chain(radii.map(|(_, radius)| format!("study.radii=[{radius}]"))).map(Edit::Swept).collect()
    }
}

fn refusal(text: &str, problem: &str, hint: &str) -> Diagnostic {
    let text = format!("sweep {text}");
    Diagnostic::at(annotate_snippets::Level::ERROR, None, &text, 6..text.len(), problem, hint)
}

/// An MDP's start is a state's label, in which `1.10` is not `1.1`.
fn label_for(key: &str, text: &str) -> String {
    if key == "start" && text.parse::<f64>().is_ok() { text.into() } else { label(text) }
}

/// One spelling for each value: `1e1` and `10` are the same, and a string has no quotes.
fn label(text: &str) -> String {
    match text.parse() {
        Ok(Value::String(words)) => words,
        Ok(Value::Float(number)) if number != 0.0 && !(1e-5..1e16).contains(&number.abs()) => {
            format!("{number:e}")
        }
        Ok(Value::Float(number)) => number.to_string(),
        Ok(Value::Integer(number)) => number.to_string(),
        Ok(Value::Array(items)) => {
            format!("[{}]", items.iter().map(|item| label(&item.to_string())).collect::<Vec<_>>().join(", "))
        }
        _ => text.into(),
    }
}
