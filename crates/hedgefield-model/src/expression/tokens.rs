//! Splits an expression into numbers, names, labels in quotes and symbols.

use std::ops::Range;

fn starts_name(letter: char) -> bool {
    letter.is_alphabetic() || letter == '_'
}

fn continues_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Whether an expression can spell `word` as one name.
pub(crate) fn is_name(word: &str) -> bool {
    word.starts_with(starts_name) && word.chars().all(continues_name)
}

pub(super) fn starts_number(letter: char) -> bool {
    letter.is_ascii_digit() || letter == '.'
}

/// The first token of `text` from `from` on. It is empty at the end.
pub(super) fn next_token(text: &str, from: usize) -> Range<usize> {
    let rest = text[from..].trim_start();
    let run = |from: usize, within: fn(char) -> bool| {
        rest[from..].find(|letter| !within(letter)).map_or(rest.len(), |length| from + length)
    };
    let digits = |letter: char| starts_number(letter) || letter == '_';
    let length = match rest.chars().next() {
        None => 0,
        Some(first) if starts_name(first) => run(0, continues_name),
        Some(first) if starts_number(first) => match (run(0, digits), rest.as_bytes()) {
            (end, bytes) if matches!(bytes[end..], [b'e' | b'E', b'0'..=b'9', ..]) => run(end + 1, digits),
            (end, bytes) if matches!(bytes[end..], [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]) => {
                run(end + 2, digits)
            }
            (end, _) => end,
        },
        Some(quote @ ('\'' | '"')) => rest[1..].find(quote).map_or(1, |length| length + 2),
        Some(_) if ["**", "<=", ">=", "==", "!="].iter().any(|pair| rest.starts_with(pair)) => 2,
        Some(first) => first.len_utf8(),
    };
    let start = text.len() - rest.len();
    start..start + length
}

/// What is between the quotes, if a token is a label.
pub(super) fn label(token: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| token.strip_prefix(quote)?.strip_suffix(quote))
}

/// All the tokens of `text`.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let spans = std::iter::successors(Some(next_token(text, 0)), |span| Some(next_token(text, span.end)));
    spans.take_while(|span| !span.is_empty()).map(|span| &text[span])
}
