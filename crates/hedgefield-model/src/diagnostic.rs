//! Errors as people read them: what is wrong, where, and the hint.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};

use crate::{Phrase, Spelling};

/// An error in a model, or a warning. It displays as several lines, starting with `error: ` or `warning: `.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostic {
    is_warning: bool,
    rendered: Phrase,
}

impl Diagnostic {
    /// An error about a whole file.
    pub(crate) fn in_file(name: &str, problem: &str, hint: impl Into<Phrase>) -> Self {
        Self::about(Level::ERROR, name, problem, hint)
    }

    /// A remark about a whole file.
    pub(crate) fn about(level: Level, name: &str, problem: &str, hint: impl Into<Phrase>) -> Self {
        Self::render(level, Origin::path(name).into(), problem, &hint.into())
    }

    /// A remark at `span` of `text`, which is the file `name` or, without one, an argument.
    pub(crate) fn at(
        level: Level,
        name: Option<&str>,
        text: &str,
        span: Range<usize>,
        problem: &str,
        hint: impl Into<Phrase>,
    ) -> Self {
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        let snippet = Snippet::source(text).path(name).line_numbering(name.is_some());
        Self::render(
            level,
            snippet.annotation(AnnotationKind::Primary.span(span)).into(),
            problem,
            &hint.into(),
        )
    }

    fn render<'a>(level: Level<'a>, place: Element<'a>, problem: &'a str, hint: &'a Phrase) -> Self {
        let rendered = Phrase::new(|spelling| {
            let help = Some(hint.spelt(spelling)).filter(|hint| !hint.is_empty());
            let title = level.clone().no_name().primary_title(problem).element(place.clone());
            Renderer::plain().render(&[title.elements(help.map(|hint| Level::HELP.message(hint)))])
        });
        Self { is_warning: level == Level::WARNING, rendered }
    }

    /// This remark about options that a model file gave, which every front then spells as keys.
    pub(crate) fn about_keys(self) -> Self {
        Self { rendered: self.spelt(Spelling::Keys).into(), ..self }
    }

    /// Its lines, without their level, for users who spell options so.
    pub fn spelt(&self, spelling: Spelling) -> &str {
        self.rendered.spelt(spelling)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let level = if self.is_warning { "warning" } else { "error" };
        write!(formatter, "{level}: {}", self.spelt(Spelling::Flags))
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Diagnostic {}

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// An error that knows its dotted key, but not yet its line.
#[derive(Debug)]
pub(crate) struct Problem {
    pub key: String,
    pub problem: String,
    pub hint: Phrase,
    pub part: Part,
}

/// The part of an entry that a caret marks.
#[derive(Debug)]
pub(crate) enum Part {
    Key,
    Value,
    /// This range of this expression.
    Within(Box<str>, Range<usize>),
}

impl Problem {
    pub fn new(key: impl Into<String>, problem: impl Into<String>, hint: impl Into<Phrase>) -> Self {
        Self { key: key.into(), problem: problem.into(), hint: hint.into(), part: Part::Value }
    }

    pub fn on_key(self) -> Self {
        Self { part: Part::Key, ..self }
    }
}

impl From<hedgefield::Error> for Problem {
    fn from(error: hedgefield::Error) -> Self {
        match error {
            hedgefield::Error::Invalid { key, problem, hint, .. } => Self::new(key, problem, hint),
            other => Self::new("", other.to_string(), ""),
        }
    }
}

impl From<Problem> for hedgefield::Error {
    fn from(Problem { key, problem, hint, .. }: Problem) -> Self {
        Self::invalid(key, problem, hint.spelt(Spelling::Keys))
    }
}

/// Offers the one of `known` that `word` is nearest to, if any is near.
pub(crate) fn did_you_mean(word: &str, known: &[impl AsRef<str>]) -> Option<String> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    let near = known.iter().map(AsRef::as_ref).filter_map(|name| {
        let lower = name.to_lowercase();
        let distance = (length <= 64).then(|| strsim::osa_distance(&word, &lower))?;
        let shortened = length >= 3 && (lower.starts_with(&word) || lower.ends_with(&word));
        (shortened || distance <= (length + 1) / 3).then_some((distance, name))
    });
    near.min_by_key(|&(distance, _)| distance).map(|(_, name)| format!("did you mean `{name}`?"))
}

/// The hint for a `word` that is none of `known`: the near one, or else a list.
pub fn suggest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 30;
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    did_you_mean(word, &known).unwrap_or_else(|| match known.len() {
        0 => "remove it".into(),
        1..=MOST_LISTED => format!("use one of {}", known.join(", ")),
        _ => format!("use one of {}, ...", known[..MOST_LISTED].join(", ")),
    })
}
