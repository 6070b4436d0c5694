//! The errors of TOML and serde, in a model's own words and with a hint.

use std::ops::Range;

use super::Document;
use crate::diagnostic::{Diagnostic, suggest};
use crate::spec::{dotted_keys, is_top_level_key, misplaced};

impl Document {
    /// The error for a value at `span` that failed to read as a number, if a fraction is the cause.
    fn fraction_error(&self, span: Option<Range<usize>>) -> Option<Diagnostic> {
        let span = span?;
        let (start, text) = &self.texts[self.text_at(span.start)];
        let belongs = |letter: char| letter.is_ascii_digit() || " ./".contains(letter);
        let from = text.get(..span.start - start)?.trim_end_matches(belongs).len();
        let to = text.len() - text.get(span.end - start..)?.trim_start_matches(belongs).len();
        let fraction = text[from..to].split(|letter| !belongs(letter)).map(str::trim).find(|piece| {
            piece
                .split_once('/')
                .is_some_and(|(a, b)| [a, b].iter().all(|part| part.trim().parse::<f64>().is_ok()))
        })?;
        let problem = format!("fractions such as {fraction} are not allowed here");
        Some(self.point(
            Some(span),
            &problem,
            "write decimals, as in 0.5; only a single parameter or an expression may divide, and it needs quotes",
        ))
    }

    pub(super) fn syntax_error(&self, error: &toml::de::Error) -> Diagnostic {
        if let Some(fraction) = self.fraction_error(error.span()) {
            return fraction;
        }
        if error.message().contains("recursion") {
            return self.point(error.span(), "lists or tables are nested too deep", "use at most 80 levels");
        }
        let hint = if error.message().contains("duplicate") {
            "give each key once, and start each transition with [[transition]]"
        } else {
            "write `key = value`, with names and expressions in straight quotes and numbers like 0.5"
        };
        self.point(error.span(), &format!("this is not TOML: {}", error.message()), hint)
    }

    /// Rewords an error from serde, whose messages put the word at fault, then the choices, in backticks.
    pub(super) fn shape_error(&self, error: &toml::de::Error) -> Diagnostic {
        let (message, span) = (error.message(), error.span().filter(|span| !span.is_empty()));
        if message.starts_with("invalid type: string")
            && let Some(fraction) = self.fraction_error(span.clone())
        {
            return fraction;
        }
        let place =
            self.places.iter().rfind(|place| [&place.key, &place.value].map(Some).contains(&span.as_ref()));
        let path = place.map_or("", |place| &place.path);
        let mut quoted = message.split('`').skip(1).step_by(2);
        let word = quoted.next().unwrap_or_default();
        let (problem, hint) = if message.starts_with("unknown field") {
            let mut homes = dotted_keys(word);
            let named = ["parameters", "definitions"].map(|section| format!("{section}.{word}"));
            homes.extend(named.into_iter().filter(|key| self.places.iter().any(|place| place.path == *key)));
            (format!("unknown key `{word}`"), misplaced(&homes).unwrap_or_else(|| suggest(word, quoted)))
        } else if message.starts_with("unknown variant") {
            (format!("unknown choice `{word}`"), suggest(word, quoted))
        } else if message.starts_with("missing field") {
            (format!("`{word}` is missing"), format!("add `{word} = ...`"))
        } else if let Some((found, expected)) = message.rsplit_once(", expected ") {
            let found = found.split_once(": ").map_or(found, |(_, found)| found);
            let found = match found {
                "sequence" => "a list",
                "map" => "a table",
                other => other,
            };
            let expected = match expected {
                "f64" => "a number",
                "a sequence" if path == "transition" => "[[transition]], with double brackets",
                "a sequence" => "a list in square brackets",
                other if other.starts_with("struct ") => "a table of keys",
                other => other,
            };
            (format!("{found} does not fit here"), format!("use {expected}"))
        } else if message.starts_with("wanted ") {
            ("this is not one of the choices".into(), "write the choice as a word in quotes".into())
        } else {
            (message.to_owned(), "change this value".into())
        };
        // Some sections have a `start` of their own.
        let has_start = ["calendar.", "levers.", "stocks."].iter().any(|section| path.starts_with(section));
        let slipped = path.split('.').skip(1).find(|key| is_top_level_key(key) && !has_start);
        let hint = slipped.and_then(|key| misplaced(&[key.into()])).unwrap_or(hint);
        self.point(span, &if path.is_empty() { problem } else { format!("{path}: {problem}") }, &hint)
    }
}
