//! Changes to a model file's tree, given on the command line or from Python.
//!
//! What an edit adds carries spans into the edit's own text, so errors point at the argument.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::diagnostic::suggest;
use crate::spec::{dotted_keys, misplaced};

/// A change to a model file. Keys are dotted, and count list entries from 0: `transition.0.flow`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// `key=value`, with a TOML value; anything else is a string.
    Set(String),
    /// A key to remove, which must be there.
    Unset(String),
    /// `key=value` as in `Set`, for one setting of a sweep.
    Swept(String),
    /// An event for `[report]`: `condition`, or `name: condition`.
    Event(String),
    /// `key=name` as in `Set`, for a key that names a data file, with the bytes that stand for that file.
    Table(String, Arc<[u8]>),
    /// One of the others, given as a keyword or made by the reader, so that messages quote no flag.
    Keyword(Box<Edit>),
}

/// How a keyword removes its key.
const NONE: &str = "=None";

/// Why an edit cannot be made: the place, the problem and the hint.
pub(crate) type Refusal = (Range<usize>, String, String);

/// The most parts in a dotted key.
const MAX_PARTS: usize = 8;

/// A piece of an edit's text, with its place.
#[derive(Clone, Copy)]
struct Piece<'a> {
    text: &'a str,
    start: usize,
}

impl<'a> Piece<'a> {
    fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn slice(self, range: Range<usize>) -> Self {
        let text = &self.text[range.clone()];
        Self { text: text.trim(), start: self.start + range.end - text.trim_start().len() }
    }

    fn split(self, separator: char) -> Vec<Self> {
        let mut from = 0;
        let piece = |part: &str| {
            let range = from..from + part.len();
            from = range.end + 1;
            self.slice(range)
        };
        self.text.split(separator).map(piece).collect()
    }

    fn string(self) -> Spanned<DeValue<'a>> {
        Spanned::new(self.span(), DeValue::String(self.text.into()))
    }

    fn refuse<T>(self, problem: impl Into<String>, hint: impl Into<String>) -> Result<T, Refusal> {
        Err((self.span(), problem.into(), hint.into()))
    }
}

impl Edit {
    /// This edit as an [`Edit::Keyword`].
    pub fn keyword(self) -> Self {
        Self::Keyword(self.into())
    }

    /// Whether it sets exactly this dotted key.
    pub(crate) fn sets(&self, key: &str) -> bool {
        match self {
            Self::Set(text) => text.split('=').next().is_some_and(|set| set.trim() == key),
            Self::Keyword(edit) => edit.sets(key),
            _ => false,
        }
    }

    /// The bytes that it gives in place of a file.
    pub(crate) fn table(&self) -> Option<Arc<[u8]>> {
        match self {
            Self::Table(_, bytes) => Some(bytes.clone()),
            Self::Keyword(edit) => edit.table(),
            _ => None,
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::Set(text)
            | Self::Unset(text)
            | Self::Swept(text)
            | Self::Event(text)
            | Self::Table(text, _) => text,
            Self::Keyword(edit) => edit.text(),
        }
    }

    /// The edit as it is typed.
    pub(crate) fn argument(&self) -> String {
        match self {
            Self::Set(text) => format!("--set {text}"),
            Self::Unset(text) => format!("--unset {text}"),
            Self::Swept(text) => format!("sweep {text}"),
            Self::Event(text) => format!("--event {text}"),
            Self::Keyword(edit) if matches!(**edit, Self::Unset(_)) => format!("{}{NONE}", edit.text()),
            Self::Keyword(_) | Self::Table(..) => self.text().into(),
        }
    }

    /// Changes `root`. The spans of [`Edit::argument`] end at `end`.
    pub(crate) fn apply<'a>(&'a self, root: &mut DeValue<'a>, end: usize) -> Result<(), Refusal> {
        let text = self.text();
        let whole = Piece { text, start: end - text.len() };
        let (key, value) = match (self, text.find('=')) {
            (Self::Set(_) | Self::Swept(_) | Self::Table(..), Some(at)) => {
                (whole.slice(0..at), Some(whole.slice(at + 1..text.len())))
            }
            (Self::Set(_) | Self::Swept(_) | Self::Table(..), None) => {
                return whole.refuse("there is no value to set", "write key=value");
            }
            (Self::Unset(_), _) => (whole, None),
            (Self::Keyword(edit), _) => {
                return edit
                    .apply(root, if matches!(**edit, Self::Unset(_)) { end - NONE.len() } else { end });
            }
            (Self::Event(_), _) => {
                let colon = text.rfind(':');
                let (name, condition) = (
                    whole.slice(0..colon.unwrap_or(text.len())),
                    whole.slice(colon.map_or(0, |at| at + 1)..text.len()),
                );
                if name.text.is_empty() || condition.text.is_empty() {
                    return whole.refuse(
                        "this is not an event",
                        "write a condition, as in 'H > beds' or 'Overflow: H > beds'",
                    );
                }
                let [report, events] = ["report", "events"].map(|text| Piece { text, start: whole.start });
                return change(root, &[report, events, name], Some(condition.string()));
            }
        };
        let path = key.split('.');
        if path.len() > MAX_PARTS || path.iter().any(|part| part.text.is_empty()) {
            return key.refuse("this is not a key", "write a dotted key, such as ambiguity.radius");
        }
        change(root, &path, value.map(parse_value))
    }
}

fn parse_value(piece: Piece<'_>) -> Spanned<DeValue<'_>> {
    if let Ok(value) = DeValue::parse(piece.text) {
        return respanned(value, &|span| span.start + piece.start..span.end + piece.start);
    }
    // A shell turns ["a", "b"] into [a, b].
    if piece.text.starts_with('[') && piece.text.ends_with(']') {
        let words = piece.slice(1..piece.text.len() - 1).split(',');
        if words.iter().all(|word| crate::expression::is_name(word.text)) {
            return Spanned::new(
                piece.span(),
                DeValue::Array(words.into_iter().map(Piece::string).collect()),
            );
        }
    }
    piece.string()
}

/// A value whose parts all have their spans changed.
pub(crate) fn respanned<'a>(
    value: Spanned<DeValue<'a>>,
    change: &impl Fn(Range<usize>) -> Range<usize>,
) -> Spanned<DeValue<'a>> {
    let span = change(value.span());
    let value = match value.into_inner() {
        DeValue::Array(items) => {
            DeValue::Array(items.into_iter().map(|item| respanned(item, change)).collect())
        }
        DeValue::Table(table) => DeValue::Table(
            table
                .into_iter()
                .map(|(key, item)| {
                    (Spanned::new(change(key.span()), key.into_inner()), respanned(item, change))
                })
                .collect(),
        ),
        other => other,
    };
    Spanned::new(span, value)
}

/// Sets the entry at `path`, which is not empty, or removes it if there is no `value`.
fn change<'a>(
    parent: &mut DeValue<'a>,
    path: &[Piece<'a>],
    value: Option<Spanned<DeValue<'a>>>,
) -> Result<(), Refusal> {
    let (part, rest) = (path[0], &path[1..]);
    let name = part.text.trim_matches(['"', '\'']);
    let empty = || Spanned::new(part.span(), DeValue::Table(DeTable::new()));
    let entry = match parent {
        DeValue::Table(table) => {
            if value.is_none() && !table.contains_key(name) {
                let mut homes = dotted_keys(name);
                homes.retain(|home| {
                    home.split_once('.').is_some_and(|(section, _)| table.contains_key(section))
                });
                let hint =
                    misplaced(&homes).unwrap_or_else(|| suggest(name, table.keys().map(Spanned::get_ref)));
                return part.refuse(format!("there is no `{name}` to unset"), hint);
            }
            if value.is_none() && rest.is_empty() {
                table.remove(name);
                return Ok(());
            }
            table.entry(Spanned::new(part.span(), name.into())).or_insert_with(empty)
        }
        DeValue::Array(items) => {
            let count = items.len();
            // Setting the entry just past the end adds one.
            let Some(index) =
                name.parse::<usize>().ok().filter(|&index| index < count + usize::from(value.is_some()))
            else {
                let problem = format!("this list of {count} has no entry `{name}`");
                return part.refuse(problem, "count its entries from 0, or set the whole list");
            };
            if value.is_none() && rest.is_empty() {
                let kept = items.iter().enumerate().filter(|&(other, _)| other != index);
                *items = kept.map(|(_, item)| item.clone()).collect();
                return Ok(());
            }
            if index == count {
                items.push(empty());
            }
            &mut (**items)[index]
        }
        other => {
            let problem = format!("there is no `{name}` inside a plain {}", other.type_str());
            return part.refuse(problem, "end the key before it");
        }
    };
    match value {
        Some(value) if rest.is_empty() => *entry = value,
        value => change(entry.get_mut(), rest, value)?,
    }
    Ok(())
}
