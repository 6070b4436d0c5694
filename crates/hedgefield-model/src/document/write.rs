//! A model's keys as the text of a file.

use std::fmt::Write;

use toml::{Table, Value};

/// The sections whose entries may be tables or not. The library would move the tables last, and their order counts.
const ORDERED: [&str; 5] = ["parameters", "levers", "stocks", "limits", "outcomes"];

pub(crate) fn text(mut table: Table) -> String {
    let mut sections = String::new();
    for name in ORDERED {
        let Some(section) = table.get(name).and_then(Value::as_table) else { continue };
        if section.values().any(Value::is_table) {
            sections += &format!("\n[{name}]\n");
            for (key, value) in section {
                entry(&mut sections, key, value);
                sections.push('\n');
            }
            table.remove(name);
        }
    }
    table.to_string() + &sections
}

fn entry(text: &mut String, key: &str, value: &Value) {
    // Only a table knows how to spell a key.
    *text += Table::from_iter([(key.into(), 0.into())]).to_string().trim_end_matches(['0', '\n']);
    inline(text, value);
}

/// A matrix has a line for each row, and a tiny number has an exponent.
fn inline(text: &mut String, value: &Value) {
    match value {
        Value::Table(table) => {
            text.push('{');
            for (place, (key, value)) in table.iter().enumerate() {
                *text += if place == 0 { " " } else { ", " };
                entry(text, key, value);
            }
            *text += " }";
        }
        Value::Array(items) => {
            text.push('[');
            for (place, item) in items.iter().enumerate() {
                *text += match (place, item.is_array()) {
                    (0, false) => "",
                    (0, true) => "\n  ",
                    (_, false) => ", ",
                    (_, true) => ",\n  ",
                };
                inline(text, item);
            }
            text.push(']');
        }
        Value::Float(number) if number.is_finite() => write!(text, "{number:?}").expect("a string can grow"),
        other => *text += &other.to_string(),
    }
}
