//! A model's keys on their way to a `Spec`, while data files and named laws are replaced by their numbers.

use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::{Document, MAX_ENTRIES, MAX_NUMBERS, write};
use crate::diagnostic::Diagnostic;
use crate::edit::respanned;
use crate::source::check_size;
use crate::spec::Spec;
use crate::{Edit, Source};

/// A model file with its edits applied.
pub(crate) struct Tree<'a> {
    pub document: Document,
    root: DeValue<'a>,
}

/// A value, as TOML, that takes the place of what the user wrote at a path. Errors in it point at the user's.
pub(crate) struct Written {
    path: Vec<String>,
    text: String,
}

impl Written {
    pub fn new(path: &[&str], text: String) -> Self {
        Self { path: path.iter().map(|&part| part.into()).collect(), text }
    }
}

impl<'a> Tree<'a> {
    pub fn parse(source: &'a Source, edits: &'a [Edit]) -> Result<Self, Diagnostic> {
        check_size(&source.name, source.text.len())?;
        let text = source.text.trim_start_matches('\u{feff}');
        let mut document = Document {
            name: source.name.clone(),
            texts: vec![(0, text.to_owned())],
            edits: edits.to_vec(),
            places: Vec::new(),
            edited: String::new(),
        };
        // Parsing takes some 300 bytes for each entry, so a file with far too many is refused unread.
        if let Some(at) = memchr::memchr_iter(b',', text.as_bytes()).nth(2 * (MAX_ENTRIES + MAX_NUMBERS)) {
            return Err(document.too_many(at..at + 1));
        }
        let table = DeTable::parse(text).map_err(|error| document.syntax_error(&error))?;
        let mut root = DeValue::Table(table.into_inner());
        let mut end = text.len();
        for edit in edits {
            let (start, argument) = (end + 1, edit.argument());
            end = start + argument.len();
            document.texts.push((start, argument));
            let applied = edit.apply(&mut root, end);
            applied.map_err(|(span, problem, hint)| document.point(Some(span), &problem, &hint))?;
        }
        let mut tree = Self { document, root };
        // These set the same thing, so an edit of one takes the place of the file's other.
        for pair in [["step_size", "step_exponent"], ["step_exponent", "step_size"]] {
            if pair.map(|key| edits.iter().any(|edit| edit.sets(&format!("learn.{key}")))) == [true, false] {
                tree.remove(&["learn"], pair[1]);
            }
        }
        tree.document.record("", &tree.root, &mut 0)?;
        Ok(tree)
    }

    fn entry(&self, path: &[&str]) -> Option<&Spanned<DeValue<'a>>> {
        let (last, parents) = path.split_last()?;
        self.get(parents)?.get(*last)
    }

    pub fn get(&self, path: &[&str]) -> Option<&DeValue<'a>> {
        if path.is_empty() { Some(&self.root) } else { self.entry(path).map(Spanned::get_ref) }
    }

    /// The keys of the table at `path`, if there is one.
    pub fn keys(&self, path: &[&str]) -> Vec<String> {
        let table = self.get(path).and_then(DeValue::as_table);
        table.into_iter().flat_map(|table| table.keys()).map(|key| key.get_ref().to_string()).collect()
    }

    /// What is at `path`, which is an empty table if nothing is.
    pub fn decode<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Diagnostic> {
        let value = self.get(path).cloned().unwrap_or_else(|| DeValue::Table(DeTable::new()));
        self.document.decode(Spanned::new(self.entry(path).map_or(0..0, Spanned::span), value))
    }

    /// Removes a key from the table at `path`, if it is there.
    pub fn remove(&mut self, path: &[&str], key: &str) {
        let found = path.iter().try_fold(&mut self.root, |value, &part| match value {
            DeValue::Table(table) => table.get_mut(part).map(Spanned::get_mut),
            _ => None,
        });
        if let Some(DeValue::Table(table)) = found {
            table.remove(key);
        }
    }

    /// The model, with these values in their places.
    pub fn finish(self, written: &[Written]) -> Result<(Document, Spec), Diagnostic> {
        let Self { mut document, root } = self;
        let mut root: Spanned<DeValue> = Spanned::new(0..0, root);
        for Written { path, text } in written {
            put(&mut root, path, DeValue::parse(text).expect("what is written out is TOML"));
        }
        let mut spec: Spec = document.decode(root.clone())?;
        if !written.is_empty() {
            // What is written out must load again.
            Document { places: Vec::new(), ..document.clone() }.record("", root.get_ref(), &mut 0)?;
        }
        let mut table: toml::Table = document.decode(root)?;
        let added = document.places.iter().filter(|place| place.key.start > document.texts[0].1.len());
        spec.added = added.map(|place| place.path.clone()).collect();
        document.edited = if document.edits.is_empty() && written.is_empty() && spec.name.is_some() {
            document.texts[0].1.clone()
        } else {
            table.insert("name".into(), spec.name.get_or_insert_with(|| document.stem()).as_str().into());
            write::text(table)
        };
        check_size(&document.name, document.edited.len())?;
        Ok((document, spec))
    }
}

fn put<'a>(entry: &mut Spanned<DeValue<'a>>, path: &'a [String], value: Spanned<DeValue<'a>>) {
    let span: Range<usize> = entry.span();
    match (path, entry.get_mut()) {
        ([], _) => *entry = respanned(value, &|_| span.clone()),
        ([part, rest @ ..], DeValue::Table(table)) => {
            let empty = || Spanned::new(span.clone(), DeValue::Table(DeTable::new()));
            put(table.entry(Spanned::new(span.clone(), part.into())).or_insert_with(empty), rest, value);
        }
        // Reading the `Spec` refuses a section that is no table.
        _ => {}
    }
}

impl Document {
    fn decode<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T, Diagnostic> {
        T::deserialize(ValueDeserializer::from(value)).map_err(|error| self.shape_error(&error))
    }
}
