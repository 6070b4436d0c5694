//! Which column of a file of observations holds each reading and each lever entry, however its groups are spelt.

use super::axis::folded;
use super::long::Columns;
use crate::table::{Cells, Fault, matching};

/// A heading without the marks that set a name apart from its groups.
fn bare(heading: &str) -> String {
    folded(&heading.replace(['[', ']', '(', ')', '.', ',', ':', '/'], " "))
}

/// The name of an entry such as `closed[City]`, and its groups.
fn parts(entry: &str) -> (&str, &str) {
    entry.split_at(entry.find('[').unwrap_or(entry.len()))
}

/// Whether a heading spells an entry, as `closed_City`, `Closed (city)` and `City closed` do.
fn spells(heading: &str, entry: &str) -> bool {
    let (name, groups) = parts(entry);
    let ways = [entry.into(), format!("{name}-{groups}"), format!("{groups}{name}")];
    folded(heading) == folded(entry)
        || !groups.is_empty() && ways.map(|way| bare(&way)).contains(&bare(heading))
}

fn absent<'a>(entry: &str, line: u64, headings: impl Iterator<Item = &'a str>) -> Fault {
    let headings =
        Some(Vec::from_iter(headings).join(", ")).filter(|own| !own.is_empty()).unwrap_or("none".into());
    let hint =
        format!("add it, or rename the column that holds these readings; the file has {headings:.200}");
    Fault::new(line, format!("there is no column `{entry}`"), hint)
}

/// How a table spells a reading, which tells its header from the lines around it.
pub(super) fn spelling(table: &Cells, reading: &str) -> Result<String, Fault> {
    let within = |table: &Cells| {
        let found =
            table.rows.iter().filter_map(|row| Some((row, row.filled().find(|own| spells(own, reading))?)));
        found.max_by_key(|(row, _)| row.filled().count()).map(|(_, heading)| heading.to_owned())
    };
    within(table).or_else(|| within(&table.unsplit())).ok_or_else(|| {
        let widest = table.rows.iter().rev().max_by_key(|row| row.filled().count());
        absent(reading, widest.map_or(1, |row| row.number), widest.into_iter().flat_map(|row| row.filled()))
    })
}

/// The column of each reading, and then of each lever entry that has one. A lever's name alone stands for all its groups.
pub(super) fn find(
    columns: &Columns,
    readings: &[String],
    levers: &[String],
) -> Result<Vec<Option<usize>>, Fault> {
    let (header, entries) = (columns.header, Vec::from_iter(readings.iter().chain(levers)));
    let mut found = vec![None; entries.len()];
    for column in 0..header.cells.len() {
        let heading = columns.heading(column);
        let places = matching(
            entries.len(),
            |place| heading == entries[place],
            |place| spells(heading, entries[place]),
        );
        if let [one, other, ..] = places[..] {
            let problem = format!("`{heading}` could be `{}` or `{}`", entries[one], entries[other]);
            return Err(Fault::new(header.number, problem, "write it as one of those"));
        } else if let Some(earlier) = places.first().and_then(|&place| found[place].replace(column)) {
            let problem =
                format!("`{}` and `{heading}` are both `{}`", columns.heading(earlier), entries[places[0]]);
            return Err(Fault::new(header.number, problem, "remove or rename one of them"));
        }
    }
    for (place, (entry, column)) in entries.iter().zip(&mut found).enumerate().filter(|own| own.1.1.is_none())
    {
        let name = parts(entry).0;
        if place < readings.len() {
            return Err(absent(entry, header.number, header.filled()));
        } else if header.filled().any(|heading| folded(heading) == folded(name)) {
            *column = Some(columns.find(name)?);
        }
    }
    Ok(found)
}

/// The headings of the columns that are not `used`. One that seems to be meant for a lever entry that has no column is
/// refused, since the plan would be taken to have been followed there.
pub(super) fn unused(
    columns: &Columns,
    used: &[Option<usize>],
    lacking: &[&String],
) -> Result<Vec<String>, Fault> {
    let free = (0..columns.header.cells.len()).filter(|&column| !used.contains(&Some(column)));
    let free =
        Vec::from_iter(free.map(|column| columns.heading(column).to_owned()).filter(|own| !own.is_empty()));
    let words =
        |text: &str| format!(" {} ", text.to_lowercase().replace(|own: char| !own.is_alphanumeric(), " "));
    for heading in &free {
        if let Some(entry) = lacking.iter().find(|entry| words(heading).contains(&words(parts(entry).0))) {
            let problem = format!("`{heading}` is not the heading of a lever, and `{entry}` has no column");
            let hint = format!(
                "write a lever's heading as in `{entry}`, or remove the column if it is something else"
            );
            return Err(Fault::new(columns.header.number, problem, hint));
        }
    }
    Ok(free)
}
