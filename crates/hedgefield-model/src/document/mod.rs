//! A model file with its edits, and the place of each of its keys.
//!
//! Spans run through the file and then through each edit, as if they were one text.

mod reword;
mod tree;
pub(crate) mod write;

use std::ops::Range;
use std::path::Path;

use annotate_snippets::Level;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::DeValue;

use crate::diagnostic::{Diagnostic, Part, Problem};
use crate::{Edit, Phrase, Source, TableSource};
pub(crate) use tree::{Tree, Written};

/// The most keys and list entries.
const MAX_ENTRIES: usize = 1_000_000;

/// The most numbers in arrays, which do not count as entries.
pub(crate) const MAX_NUMBERS: usize = 2_000_000;

/// The longest dotted key of a list or a table, which the path of each of its entries repeats.
const MAX_PREFIX: usize = 250;

#[derive(Clone)]
pub(crate) struct Document {
    name: String,
    /// The file, then each edit, with the offset at which its spans start.
    texts: Vec<(usize, String)>,
    /// The edits, which may hold tables.
    edits: Vec<Edit>,
    /// Parents come before their entries.
    places: Vec<Place>,
    /// TOML for the file with its edits applied.
    pub edited: String,
}

#[derive(Clone)]
struct Place {
    path: String,
    key: Range<usize>,
    value: Range<usize>,
}

impl Document {
    /// Whether a dotted key is given.
    pub fn has(&self, path: &str) -> bool {
        self.places.iter().any(|place| place.path == path)
    }

    /// Whether an edit gave a dotted key's value.
    pub fn is_edited(&self, path: &str) -> bool {
        self.places.iter().any(|place| place.path == path && self.text_at(place.value.start) > 0)
    }

    /// The table that a dotted key names: beside the model, unless an edit named it or holds it.
    pub fn table_at(&self, key: &str, file: impl AsRef<Path>) -> TableSource {
        let place = self.places.iter().find(|place| place.path == key);
        match place.and_then(|place| self.text_at(place.value.start).checked_sub(1)) {
            Some(edit) => TableSource { path: file.as_ref().into(), bytes: self.edits[edit].table() },
            None => Path::new(&self.name).parent().unwrap_or(Path::new("")).join(file).as_path().into(),
        }
    }

    /// The file's name, without its folder and extension.
    pub fn stem(&self) -> String {
        Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy().into()
    }

    /// The edited file, as a `T` and as a plain table.
    pub fn read_as<T: DeserializeOwned>(
        source: &Source,
        edits: &[Edit],
    ) -> Result<(Self, T, toml::Table), Diagnostic> {
        let tree = Tree::parse(source, edits)?;
        let (spec, table) = (tree.decode(&[])?, tree.decode(&[])?);
        Ok((tree.document, spec, table))
    }

    fn too_many(&self, span: Range<usize>) -> Diagnostic {
        let problem = format!(
            "the model has more than {MAX_ENTRIES} keys and list entries, or {MAX_NUMBERS} numbers in its arrays"
        );
        self.point(Some(span), &problem, "use fewer; a table of transitions can be an MDP's CSV")
    }

    /// Notes the place of each entry, and counts the `numbers` that need none.
    fn record(&mut self, prefix: &str, parent: &DeValue, numbers: &mut usize) -> Result<(), Diagnostic> {
        let is_finite = |item: &Spanned<DeValue>| match item.get_ref() {
            DeValue::Float(number) => !number.as_str().contains('n'),
            other => other.is_integer(),
        };
        // No error is about one finite number of an array, and a place for each would take longer than all else.
        if let Some(items) = parent.as_array().filter(|_| prefix.starts_with("parameters."))
            && let Some(last) = items.last().filter(|_| items.iter().all(is_finite))
        {
            *numbers += items.len();
            return if *numbers > MAX_NUMBERS { Err(self.too_many(last.span())) } else { Ok(()) };
        }
        let mut add = |name: &str, key: Range<usize>, value: &Spanned<DeValue>| {
            if self.places.len() == MAX_ENTRIES {
                return Err(self.too_many(key));
            } else if prefix.len() > MAX_PREFIX {
                let problem = format!("this is under a key of more than {MAX_PREFIX} bytes");
                return Err(self.point(Some(key), &problem, "shorten that key"));
            }
            let path = format!("{prefix}{name}");
            let prefix = format!("{path}.");
            self.places.push(Place { path, key, value: value.span() });
            self.record(&prefix, value.get_ref(), numbers)
        };
        match parent {
            DeValue::Table(table) => {
                table.iter().try_for_each(|(key, item)| add(key.get_ref(), key.span(), item))
            }
            DeValue::Array(items) => items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| add(&index.to_string(), item.span(), item)),
            _ => Ok(()),
        }
    }

    pub fn explain(&self, problem: Problem) -> Diagnostic {
        self.locate(Level::ERROR, problem)
    }

    pub fn warn(&self, problem: Problem) -> Diagnostic {
        self.locate(Level::WARNING, problem)
    }

    /// Points a problem at its key or, if that is not written, at the nearest parent that is.
    fn locate(&self, level: Level, Problem { key, problem, hint, part }: Problem) -> Diagnostic {
        let mut paths = std::iter::successors(Some(key.as_str()), |path| Some(path.rsplit_once('.')?.0));
        let place = paths.find_map(|path| self.places.iter().find(|place| place.path == path));
        let span = place.map(|place| match &part {
            Part::Key => place.key.clone(),
            Part::Value => place.value.clone(),
            Part::Within(text, range) => {
                self.within(&place.value, text, range).unwrap_or(place.value.clone())
            }
        });
        self.remark(level, span, &if key.is_empty() { problem } else { format!("{key}: {problem}") }, hint)
    }

    /// Where `range` of the string `text` lies in `value`, which spells that string.
    fn within(&self, value: &Range<usize>, text: &str, range: &Range<usize>) -> Option<Range<usize>> {
        let (offset, whole) = &self.texts[self.text_at(value.start)];
        let raw = whole.get(value.start - offset..value.end - offset)?;
        let start = raw.find(text).map(|at| at + range.start).or_else(|| {
            // Escapes have moved it, so count its repeats.
            let token = text.get(range.clone()).filter(|token| !token.is_empty())?;
            Some(raw.match_indices(token).nth(text[..range.start].matches(token).count())?.0)
        })?;
        Some(value.start + start..value.start + start + range.len())
    }

    fn text_at(&self, offset: usize) -> usize {
        self.texts.partition_point(|(start, _)| *start <= offset) - 1
    }

    fn point(&self, span: Option<Range<usize>>, problem: &str, hint: &str) -> Diagnostic {
        self.remark(Level::ERROR, span, problem, hint)
    }

    fn remark(
        &self,
        level: Level,
        span: Option<Range<usize>>,
        problem: &str,
        hint: impl Into<Phrase>,
    ) -> Diagnostic {
        let Some(span) = span else { return Diagnostic::about(level, &self.name, problem, hint) };
        let index = self.text_at(span.start);
        let (start, text) = &self.texts[index];
        let name = (index == 0).then_some(self.name.as_str());
        Diagnostic::at(level, name, text, span.start - start..span.end - start, problem, hint)
    }
}
