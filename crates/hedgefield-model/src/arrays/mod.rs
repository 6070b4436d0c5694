//! Groups and parameters that are given by a data file or by label. They are written out as plain lists on loading,
//! so that a saved policy needs no file.

mod axis;
mod draws;
mod headings;
mod history;
mod long;
mod times;
mod totals;
mod wide;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hedgefield::options::optional_whole;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Value;
use toml::de::DeValue;

use crate::diagnostic::{Problem, suggest};
use crate::document::{Document, MAX_NUMBERS, Tree, Written};
use crate::shapes::Entries;
use crate::table::{Cell, Cells, Fault, Line};
use crate::{Diagnostic, Edit, Source};
use axis::{Axis, STEP};
pub(crate) use draws::{Draws, resolve_unknowns};
pub use history::{HistoryFile, read_history};
use times::Clock;

/// A group whose labels are in a data file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GroupData {
    /// A CSV or TSV file. In a model file, the path starts from that file's folder.
    data: PathBuf,
    /// The heading of the labels, which are taken in the order of their first rows. Left out: the group's name.
    column: Option<String>,
}

/// Numbers by group or by step, from a data file or by label.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ArrayData {
    /// A group's name or "step", or a list of them.
    #[schemars(with = "Words")]
    by: Value,
    /// A CSV or TSV file. In a model file, the path starts from that file's folder.
    data: Option<PathBuf>,
    /// The heading of the numbers. Left out, the whole table is the matrix or the list.
    column: Option<String>,
    /// With `column`, the heading of each group's labels. Left out, those columns are known by their names or their labels.
    #[schemars(with = "Option<Words>")]
    index: Option<Value>,
    /// In place of `data`, a table of label = number, with one level for each of `by`.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    values: Option<Value>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it only describes a value for the schema")]
enum Words {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
struct Horizon(#[serde(deserialize_with = "optional_whole")] Option<u64>);

/// Numbers, with the last axis varying fastest. NaN marks one that is not given yet.
struct Array {
    shape: Vec<usize>,
    numbers: Vec<f64>,
    /// The last line of the table that it is from.
    end: u64,
}

impl Array {
    fn shape(by: &[&Axis], steps: usize) -> Vec<usize> {
        by.iter().map(|axis| if axis.is_steps() { steps } else { axis.labels.len() }).collect()
    }

    /// The labels of the entry at a place.
    fn entry(by: &[&Axis], shape: &[usize], mut place: usize) -> String {
        let mut labels = Vec::from_iter(by.iter().zip(shape).rev().map(|(axis, size)| {
            let own = place % size;
            place /= size;
            axis.labels.get(own).map_or_else(|| format!("step {own}"), |label| format!("`{label}`"))
        }));
        labels.reverse();
        labels.join(", ")
    }

    fn read(table: &Cells, by: &[&Axis], steps: usize, cells: &[Cell]) -> Result<Self, Fault> {
        let shape = Self::shape(by, steps);
        let numbers = table.numbers(cells, |place| Self::entry(by, &shape, place))?;
        Ok(Self { shape, numbers, end: cells.iter().map(|cell| cell.line).max().unwrap_or(1) })
    }
}

/// Rows without the notes below them, such as `Source: Office, 2024`. A note is set apart or marked, and starts with words.
fn without_notes(mut rows: &[Line]) -> &[Line] {
    while let [body @ .., last] = rows {
        let is_words =
            |row: &Line| row.filled().next().is_some_and(|cell| cell.contains(char::is_alphabetic));
        let width = body.iter().map(|row| row.filled().count()).max().unwrap_or(0);
        let is_loose =
            |row: &Line| is_words(row) && (row.filled().count() == 1 && width > 1 || is_marked(row));
        let start = rows.len() - rows.iter().rev().take_while(|row| is_loose(row)).count();
        let is_apart = (start.max(1)..rows.len()).any(|at| rows[at].number > rows[at - 1].number + 1);
        if body.is_empty() || !is_loose(last) || !(is_apart || rows[start..].iter().any(is_marked)) {
            break;
        }
        rows = body;
    }
    rows
}

fn is_marked(row: &Line) -> bool {
    const OPENINGS: [&str; 5] = ["source", "note", "quelle", "*", "©"];
    let first = row.filled().next().unwrap_or_default().to_lowercase();
    OPENINGS.iter().any(|word| {
        first.starts_with(word) && (first.contains(':') || !word.starts_with(char::is_alphabetic))
    })
}

/// In a single column, an empty line may be a missing number, which would shift all later steps.
fn check_no_gap(cells: &[Cell]) -> Result<(), Fault> {
    let gaps = || cells.windows(2).map(|pair| (pair[0].line, pair[1].line - pair[0].line));
    let usual = gaps().map(|(_, gap)| gap).min();
    gaps().find(|&(_, gap)| Some(gap) > usual).map_or(Ok(()), |(line, _)| {
        Err(Fault::new(
            line + 1,
            "an empty line may be a step's missing number",
            "fill it in, or remove the line",
        ))
    })
}

/// Nested lists, as TOML.
fn write_lists(text: &mut String, shape: &[usize], numbers: &[f64]) {
    let [size, inner @ ..] = shape else {
        return write!(text, "{:?}", numbers[0]).expect("a string can grow");
    };
    text.push('[');
    for part in numbers.chunks((numbers.len() / size.max(&1)).max(1)) {
        write_lists(text, inner, part);
        text.push(',');
    }
    text.push(']');
}

/// The tables that have been read, so that each file is read once.
#[derive(Default)]
struct Tables(HashMap<PathBuf, Rc<Cells>>);

impl Tables {
    /// The table that the entry at `key` names.
    fn open(&mut self, document: &Document, key: &str, file: &Path) -> Result<Rc<Cells>, Diagnostic> {
        let key = format!("{key}.data");
        let source = document.table_at(&key, file);
        if source.bytes.is_some() {
            return Cells::read(&source).map(Rc::new);
        } else if let Some(table) = self.0.get(&source.path) {
            return Ok(table.clone());
        } else if let Err(error) = source.path.metadata() {
            let problem = format!("cannot read {}: {error}", source.path.display());
            let hint = "check the path; one in a model file starts from that file's folder";
            return Err(document.explain(Problem::new(key, problem, hint)));
        }
        let table = Rc::new(Cells::read(&source)?);
        Ok(self.0.entry(source.path).or_insert(table).clone())
    }
}

fn explain(fault: Fault, table: &Cells, key: &str) -> Diagnostic {
    let Fault { line, problem, hint } = fault;
    Diagnostic::in_file(&format!("{}:{line}", table.name), &format!("{key}: line {line}: {problem}"), hint)
}

/// A model's `states`, `horizon` and `groups`, with each group's labels listed. Its other keys need not be right yet.
pub fn read_axes(source: &Source, edits: &[Edit]) -> Result<toml::Table, Diagnostic> {
    let tree = Tree::parse(source, edits)?;
    let groups =
        groups(&tree, &mut Tables::default())?.into_iter().map(|axis| (axis.name, axis.labels.into()));
    let mut keys = toml::Table::from_iter([("groups".into(), Value::Table(groups.collect()))]);
    for key in ["states", "horizon"].into_iter().filter(|key| tree.get(&[key]).is_some()) {
        keys.insert(key.into(), tree.decode(&[key])?);
    }
    Ok(keys)
}

/// What is wrong, if anything, with `times` as the labels of an array's steps in a model: a problem and its hint.
pub fn stray_time(
    source: &Source,
    edits: &[Edit],
    heading: &str,
    times: &[String],
) -> Result<Option<(String, String)>, Diagnostic> {
    let cells = times.iter().map(|text| Cell { line: 0, column: 0, text }).collect();
    let checked = Clock::of(&Tree::parse(source, edits)?).check_labels(heading, cells);
    Ok(checked.err().map(|(_, problem, hint)| (problem, hint)))
}

fn groups(tree: &Tree, tables: &mut Tables) -> Result<Vec<Axis>, Diagnostic> {
    let (document, mut axes) = (&tree.document, Vec::new());
    for (name, IgnoredAny) in tree.decode::<Entries<_>>(&["groups"])?.0 {
        let (path, key) = (["groups", &name], format!("groups.{name}"));
        if tree.get(&path).is_some_and(DeValue::is_table) {
            let GroupData { data, column } = tree.decode(&path)?;
            let table = tables.open(document, &key, &data)?;
            let axis = long::group(&table, &name, column.as_deref().unwrap_or(&name));
            axes.push(axis.map_err(|fault| explain(fault, &table, &key))?);
            continue;
        }
        let mut axis = Axis::named(&name);
        for (place, label) in tree.decode::<Vec<Value>>(&path)?.iter().map(label).enumerate() {
            if !axis.push(&label) {
                let problem = Problem::new(
                    format!("{key}.{place}"),
                    format!("`{label}` is listed twice"),
                    "list it once",
                );
                return Err(document.explain(problem));
            }
        }
        axes.push(axis);
    }
    Ok(axes)
}

/// Adds to `written` the plain form of each group and parameter that has another.
pub(crate) fn resolve(tree: &Tree, written: &mut Vec<Written>) -> Result<(), Diagnostic> {
    let mut tables = Tables::default();
    let mut axes = groups(tree, &mut tables)?;
    for Axis { name, labels, .. } in axes.iter().filter(|axis| axis.origin.is_some()) {
        written.push(Written::new(&["groups", name], Value::from(labels.clone()).to_string()));
    }
    let mut steps = Axis::named(STEP);
    steps.clock = Clock::of(tree);
    axes.push(steps);
    let mut room = MAX_NUMBERS;
    for name in tree.keys(&["parameters"]) {
        if let Some(text) = tree.get(&["parameters", &name]).and_then(DeValue::as_str) {
            let number = product(text).ok_or_else(|| {
                let problem = "a parameter in quotes may only multiply and divide numbers";
                let hint =
                    "write it as in \"3000 / 5e6\", or move it to [definitions], which takes any expression";
                tree.document.explain(Problem::new(format!("parameters.{name}"), problem, hint))
            })?;
            written.push(Written::new(&["parameters", &name], format!("{number:?}")));
        }
        let part = |part| tree.get(&["parameters", &name, part]);
        if ["data", "column", "index"].map(part).iter().any(Option::is_some)
            || part("values").is_some_and(DeValue::is_table)
        {
            written.push(parameter(tree, &name, &axes, &mut tables, &mut room)?);
        }
    }
    Ok(())
}

/// The value of some numbers with `*` or `/` between them, such as a count of beds over the population.
fn product(text: &str) -> Option<f64> {
    let signs = std::iter::once("*").chain(text.matches(['*', '/']));
    let apply = |whole: f64, (sign, number): (&str, &str)| {
        let number: f64 = number.trim().replace('_', "").parse().ok()?;
        Some(if sign == "*" { whole * number } else { whole / number })
    };
    signs.zip(text.split(['*', '/'])).try_fold(1.0, apply).filter(|whole| whole.is_finite())
}

/// A label as a cell would hold it.
pub(crate) fn label(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn words(value: &Value) -> Vec<String> {
    value.as_array().map_or_else(|| vec![label(value)], |items| items.iter().map(label).collect())
}

/// One parameter, which takes its numbers out of the model's `room` for them.
fn parameter(
    tree: &Tree,
    name: &str,
    axes: &[Axis],
    tables: &mut Tables,
    room: &mut usize,
) -> Result<Written, Diagnostic> {
    let (document, path, key) = (&tree.document, ["parameters", name], format!("parameters.{name}"));
    let refuse = |part: &str, problem: &str, hint: &str| {
        document.explain(Problem::new(format!("{key}.{part}"), problem, hint))
    };
    let ArrayData { by: names, mut data, column, index, mut values } = tree.decode(&path)?;
    // What an edit gives displaces the file's other form, or amends it by label.
    let [new_data, new_values] = ["data", "values"].map(|part| document.is_edited(&format!("{key}.{part}")));
    match (&data, &values) {
        (Some(_), Some(Value::Table(_))) if new_values => {}
        (Some(_), Some(_)) if new_data && !new_values => values = None,
        (Some(_), Some(_)) if new_values && !new_data => data = None,
        (Some(_), Some(_)) => {
            return Err(refuse("values", "the numbers are also in `data`", "remove one of them"));
        }
        (None, _) if column.is_some() || index.is_some() => {
            let part = if column.is_some() { "column" } else { "index" };
            return Err(refuse(part, "there is no `data` to find it in", "add `data = \"FILE.csv\"`"));
        }
        _ => {}
    }
    let write = |values: &str| Written::new(&path, format!("{{ by = {names}, values = {values} }}"));
    if let Some(listed) = values.as_ref().filter(|values| !values.is_table()) {
        return Ok(write(&listed.to_string()));
    }
    let by = axes_of(&names, axes).map_err(|(problem, hint)| refuse("by", &problem, &hint))?;
    let horizon = match tree.get(&["horizon"]) {
        Some(_) => tree.decode::<Horizon>(&["horizon"])?.0.unwrap_or(0) as usize,
        None => 0,
    };
    let size = |shape: &[usize]| shape.iter().fold(1_usize, |count, &size| count.saturating_mul(size));
    let check_room = |shape: &[usize]| match size(shape) <= *room {
        true => Ok(()),
        false => Err(refuse("by", &format!("the arrays hold more than {MAX_NUMBERS} numbers"), "use fewer")),
    };
    let shape = Array::shape(&by, 1);
    check_room(&shape)?;
    let mut array = if let Some(data) = data {
        let (index, groups) = (index.as_ref().map(words), by.iter().filter(|axis| !axis.is_steps()).count());
        if index.as_ref().is_some_and(|index| index.len() != groups || column.is_none()) {
            return Err(refuse(
                "index",
                "this does not fit",
                "give `column`, and one heading for each group of `by`",
            ));
        } else if column.is_none() && by.len() > 2 {
            let hint = "give the table a column for each group, and name the column of numbers in `column`";
            return Err(refuse("by", "a table has only two sides", hint));
        }
        let table = tables.open(document, &key, &data)?;
        let array = match &column {
            Some(column) => long::array(&table, &by, column, index.as_deref()),
            None => wide::array(&table, &by),
        };
        array
            .and_then(|array| long_enough(array, &by, horizon))
            .map_err(|fault| explain(fault, &table, &key))?
    } else {
        let shape = Array::shape(&by, values.as_ref().map_or(0, |values| listed_steps(values, &by)));
        check_room(&shape)?;
        Array { numbers: vec![f64::NAN; size(&shape)], shape, end: 0 }
    };
    check_room(&array.shape)?;
    *room -= array.numbers.len();
    if let Some(values) = &values {
        let filled = fill(&mut array.numbers, &by, &array.shape, values, &format!("{key}.values"));
        filled.map_err(|problem| document.explain(problem))?;
    }
    if let Some(place) = array.numbers.iter().position(|number| number.is_nan()) {
        let problem = format!("there is no number for {}", Array::entry(&by, &array.shape, place));
        return Err(refuse("values", &problem, "give one for every label"));
    }
    let mut text = String::new();
    write_lists(&mut text, &array.shape, &array.numbers);
    Ok(write(&text))
}

/// The axes that `by` names, or else the problem and the hint.
fn axes_of<'a>(by: &Value, axes: &'a [Axis]) -> Result<Vec<&'a Axis>, (String, String)> {
    let find = |name: &String| match axes.iter().find(|axis| axis.name == *name) {
        Some(axis) if axis.labels.is_empty() && !axis.is_steps() => {
            Err((format!("the group `{name}` has no labels"), "give it some".into()))
        }
        Some(axis) => Ok(axis),
        None => Err((format!("`{name}` is not a group"), suggest(name, axes.iter().map(|axis| &axis.name)))),
    };
    let found = words(by).iter().map(find).collect::<Result<Vec<_>, _>>()?;
    if found.is_empty() || found.iter().filter(|axis| axis.is_steps()).count() > 1 {
        return Err((
            "this is no list of groups".into(),
            "name one or more, with \"step\" at most once".into(),
        ));
    }
    Ok(found)
}

fn long_enough(array: Array, by: &[&Axis], horizon: usize) -> Result<Array, Fault> {
    let steps = by.iter().zip(&array.shape).find(|(axis, _)| axis.is_steps());
    match steps.filter(|(_, steps)| **steps < horizon.max(1)) {
        Some((_, steps)) => {
            let problem = format!("the table ends after {steps} steps, and the horizon is {horizon}");
            Err(Fault::new(array.end, problem, "give a number for each step, or shorten the horizon"))
        }
        None => Ok(array),
    }
}

/// The length of the first list that `values` has by step.
fn listed_steps(values: &Value, by: &[&Axis]) -> usize {
    let first = |value: &Value| match value {
        Value::Table(table) => table.values().next().map_or(0, |inner| listed_steps(inner, &by[1..])),
        Value::Array(items) => items.first().map_or(0, |inner| listed_steps(inner, &by[1..])),
        _ => 0,
    };
    match by.first() {
        Some(axis) if axis.is_steps() => values.as_array().map_or(1, Vec::len),
        Some(_) => first(values),
        None => 0,
    }
}

/// Sets the numbers that `values` gives, by label or as a whole list at each level.
fn fill(
    numbers: &mut [f64],
    by: &[&Axis],
    shape: &[usize],
    values: &Value,
    key: &str,
) -> Result<(), Problem> {
    let ([axis, inner @ ..], [size, sizes @ ..]) = (by, shape) else {
        let number = values.as_float().or(values.as_integer().map(|number| number as f64));
        let refusal = || Problem::new(key, format!("{values} does not fit here"), "use a finite number");
        numbers[0] = number.filter(|number| number.is_finite()).ok_or_else(refusal)?;
        return Ok(());
    };
    let stride: usize = sizes.iter().product();
    let mut part = |place: usize, name: &str, value| {
        fill(&mut numbers[place * stride..][..stride], inner, sizes, value, &format!("{key}.{name}"))
    };
    match values {
        Value::Array(items) if items.len() == *size => {
            items.iter().enumerate().try_for_each(|(place, item)| part(place, &place.to_string(), item))
        }
        Value::Table(table) => {
            let mut seen = vec![false; *size];
            table.iter().try_for_each(|(name, item)| {
                let refuse =
                    |problem, hint| Err(Problem::new(format!("{key}.{name}"), problem, hint).on_key());
                let step = || name.parse().ok().filter(|step| axis.is_steps() && step < size);
                match axis.find(name).or_else(step) {
                    Some(place) if !std::mem::replace(&mut seen[place], true) => part(place, name, item),
                    Some(_) => refuse(format!("`{name}` is given twice"), "give each label once".into()),
                    None if axis.is_steps() => refuse(
                        format!("there is no step `{name}`"),
                        "list the steps in square brackets".into(),
                    ),
                    None => refuse(
                        format!("`{name}` is not a label of {}", axis.described()),
                        suggest(name, &axis.labels),
                    ),
                }
            })
        }
        _ => Err(Problem::new(
            key,
            format!("this does not give the numbers by `{}`", axis.name),
            format!("use a table of label = value, or a list of {size}"),
        )),
    }
}
