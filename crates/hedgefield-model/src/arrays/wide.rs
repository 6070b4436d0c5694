//! Tables that are laid out as the matrix or the list itself, with labels along either side or without.

use super::axis::{self, Axis, is_text, is_total};
use super::{Array, check_no_gap, totals, without_notes};
use crate::series::is_blank;
use crate::table::{Cell, Cells, Fault, Line, plain_number};
use crate::time::is_time;

/// Rows of equal length.
type Block<'a> = Vec<Vec<Cell<'a>>>;

const LABEL_HINT: &str = "label both the rows and the columns, and leave the corner empty";

/// The array by one or two axes that fills a table.
pub(super) fn array(table: &Cells, by: &[&Axis]) -> Result<Array, Fault> {
    let mut block = block(table, by)?;
    let last = block[0].len() - 1;
    if block.len() > 2 && mostly_text(&column(&block, last)[1..]) && !mostly_text(&column(&block, 0)[1..]) {
        block.iter_mut().for_each(|row| row.rotate_right(1));
    }
    // Steps run down the rows, and a list has no axis across them.
    let mut swapped = by.len() == 2 && by[1].is_steps();
    let (mut down, mut across) = (by[usize::from(swapped)], by.get(usize::from(!swapped)).copied());
    let (top, side) = (block[0].clone(), column(&block, 0));
    let holds =
        |cells: &[Cell], axis: &Axis| axis.count_in(cells.iter().copied().filter(|&cell| is_text(cell)));
    let mut turned = swapped;
    match across {
        None => {
            turned = block.len() <= 2 && top.len() > 2
                || block.len() == 1
                || holds(&top, down) > holds(&side, down)
        }
        Some(other) => {
            let [upright, sideways] =
                [[&side, &top], [&top, &side]].map(|[a, b]| holds(a, down) + holds(b, other));
            if upright != sideways {
                turned = sideways > upright;
            }
        }
    }
    if turned {
        block = (0..top.len()).map(|at| column(&block, at)).collect();
        // Labels on the other sides than `by` has them are followed.
        if let Some(other) = across.filter(|other| !down.is_steps() && !other.is_steps()) {
            block = (0..block[0].len()).map(|at| column(&block, at)).collect();
            (down, across, swapped) = (other, Some(down), true);
        }
    }
    let Parts { header, labels, body } = split(block, down, across)?;
    let (height, width) = (body.len(), body.first().map_or(0, Vec::len));
    let in_order = |count: usize| Vec::from_iter(0..count);
    let columns = match header.as_ref().zip(across) {
        Some((header, across)) => across.places(&header[usize::from(labels.is_some())..], false)?,
        None => in_order(width),
    };
    let rows = match &labels {
        Some(labels) if !down.is_steps() => down.places(labels, false)?,
        Some(times) => {
            let heading = header.as_ref().map_or("", |header| header[0].text);
            down.clock.check_labels(heading, times.clone()).map_err(axis::misplaced)?;
            in_order(height)
        }
        None => in_order(height),
    };
    if width != across.map_or(1, |axis| axis.labels.len()) || height != down.labels.len() && !down.is_steps()
    {
        return Err(misshapen(&body, &top, by));
    } else if down.is_steps() && top.len() == 1 {
        check_no_gap(&column(&body, 0))?;
    }
    let mut cells = vec![top[0]; height * width];
    for (row, own) in rows.into_iter().zip(&body) {
        for (&column, &cell) in columns.iter().zip(own) {
            cells[if swapped { column * height + row } else { row * width + column }] = cell;
        }
    }
    Array::read(table, by, height, &cells)
}

fn column<'a>(block: &Block<'a>, at: usize) -> Vec<Cell<'a>> {
    block.iter().map(|row| row[at]).collect()
}

fn misshapen(body: &Block, top: &[Cell], by: &[&Axis]) -> Fault {
    let cells = || body.iter().flatten().chain(top.first().filter(|_| body.iter().all(Vec::is_empty)));
    let count = |place: fn(&Cell) -> u64| cells().map(place).collect::<std::collections::HashSet<_>>().len();
    let (height, width) = (count(|cell| cell.line), count(|cell| cell.column as u64));
    let size = |axis: &&Axis| match axis.is_steps() {
        true => "one for each step".into(),
        false => format!("{} for {}", axis.labels.len(), axis.described()),
    };
    let wanted = Vec::from_iter(by.iter().map(size)).join(" by ");
    let problem = format!("the numbers are {height} by {width}, and `by` asks for {wanted}");
    let hint = "add or remove rows or columns; or, if one column holds the numbers, name it in `column`";
    Fault::new(cells().next().map_or(1, |cell| cell.line), problem, hint)
}

/// The table without its titles, notes, totals and empty margin.
fn block<'a>(table: &'a Cells, by: &[&Axis]) -> Result<Block<'a>, Fault> {
    let is_label = |text: &str| by.iter().any(|axis| axis.find(text).is_some());
    let rows = without_notes(&table.rows);
    let width = rows.last().map_or(0, |row| row.filled().count());
    let is_words = |row: &Line| {
        let first = row.filled().next().unwrap_or_default();
        let has_word = first.chars().filter(|letter| letter.is_alphabetic()).count() > 1 && !is_blank(first);
        has_word && first.parse::<f64>().is_err() && !row.filled().any(is_label)
    };
    // A line of words heads the numbers if it is about as wide as they are, and no other such line follows.
    let is_title = |at: usize| {
        let (own, next) = (rows[at].filled().count(), rows.get(at + 1));
        let is_unfit = own != width && (own == 1 || own + 1 != width);
        let holds_no_number = |row: &Line| !(0..row.cells.len()).any(|at| row.cell(at).is_number());
        is_words(&rows[at]) && (is_unfit || holds_no_number(&rows[at]) && next.is_some_and(holds_no_number))
    };
    let rows = &rows[(0..rows.len()).take_while(|&at| is_title(at)).count()..];
    let Some((first, below)) = rows.split_first() else {
        return Err(Fault::new(1, "the table has no numbers", "add them"));
    };
    let is_sum = |text: &str| is_total(text) && !is_label(text);
    let margin = rows.iter().filter_map(|row| row.cells.iter().position(|cell| !cell.is_empty())).min();
    let margin = margin.unwrap_or(0);
    let (sums, below): (Vec<&Line>, Vec<&Line>) = below.iter().partition(|row| is_sum(row.cell(margin).text));
    if let [sum] = sums[..] {
        for at in margin + 1..sum.cells.len() {
            let check = |top: Option<&'a Line>| {
                totals::check(table, below.iter().copied().chain(top).map(|row| row.cell(at)), sum.cell(at))
            };
            // The first row may be numbers, or labels that look like them.
            let top = Some(first).filter(|row| row.cell(at).is_number());
            check(None).or_else(|_| check(top))?;
        }
    }
    let mut lengths = Vec::from_iter(below.iter().map(|row| row.cells.len()));
    lengths.sort_unstable();
    let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(0);
    // R leaves out the corner above its rows' names.
    let is_shifted = first.cells.len() + 1 == usual
        && !first.cell(margin).text.is_empty()
        && (first.filled().all(is_label) || (margin..first.cells.len()).all(|at| is_text(first.cell(at))))
        && below.iter().all(|row| row.cells.len() == usual);
    let end = usual.max(first.cells.len());
    if let Some(row) = below.iter().find(|row| row.cells.len() > end) {
        let problem = format!("the row has {} cells, and the others {end}", row.cells.len());
        return Err(Fault::new(row.number, problem, "put quotes around a cell that holds the separator"));
    }
    let heading = |at: usize| match at.checked_sub(usize::from(is_shifted)).filter(|&at| at >= margin) {
        Some(at) => first.cell(at),
        None => Cell { text: "", ..first.cell(at) },
    };
    let kept = Vec::from_iter((margin..end).filter(|&at| end - margin <= 2 || !is_sum(heading(at).text)));
    let top = kept.iter().map(|&at| heading(at)).collect();
    Ok([top]
        .into_iter()
        .chain(below.iter().map(|row| kept.iter().map(|&at| row.cell(at)).collect()))
        .collect())
}

/// The first row and the first column, where they are labels, and the rest. The header includes any corner.
struct Parts<'a> {
    header: Option<Vec<Cell<'a>>>,
    labels: Option<Vec<Cell<'a>>>,
    body: Block<'a>,
}

fn mostly_text(cells: &[Cell]) -> bool {
    2 * cells.iter().filter(|&&cell| is_text(cell)).count() > cells.len()
}

fn mostly_labels(cells: &[Cell], axis: &Axis) -> bool {
    2 * axis.count_in(cells.iter().copied()) > axis.labels.len()
}

/// Whether some numbers are just a group's labels. One alone shows nothing.
fn just_labels(cells: &[Cell], axis: &Axis) -> bool {
    cells.len() > 1 && cells.len() == axis.labels.len() && axis.count_in(cells.iter().copied()) == cells.len()
}

fn doubt(cell: Cell, side: &str, axis: &Axis) -> Fault {
    let problem = format!("the first {side} could be numbers, or the labels of `{}`", axis.name);
    Fault::new(cell.line, problem, LABEL_HINT)
}

/// Words are labels. Numbers are labels only where the table's shape shows it.
fn split<'a>(mut block: Block<'a>, down: &Axis, across: Option<&Axis>) -> Result<Parts<'a>, Fault> {
    let (corner, side, wanted) = (block[0][0], column(&block, 0), across.map_or(1, |axis| axis.labels.len()));
    let below = &side[usize::from(side.len() > 1)..];
    let rises = below.iter().all(|cell| is_time(cell.text))
        && below.is_sorted_by(|a, b| plain_number(a.text) < plain_number(b.text));
    let is_cornered = corner.text.is_empty() || is_text(corner);
    let is_labelled = mostly_text(below) && (below.len() > 1 || block[0].len() > wanted)
        || corner.text.is_empty() && block[0].len() > 1 && mostly_text(&block[0][1..])
        || block[0].len() > wanted
            && match down.is_steps() {
                true => is_cornered && (rises || down.is_heading(corner.text) || corner.text.is_empty()),
                false => mostly_labels(&side, down) || corner.text.is_empty(),
            };
    let top = &block[0][usize::from(is_labelled)..];
    let has_spare_row = !down.is_steps() && block.len() == down.labels.len() + 1;
    let is_own_row =
        is_labelled && (down.find(corner.text).is_some() || down.is_steps() && is_time(corner.text));
    let has_header = mostly_text(top)
        && (top.len() > 1 || !is_own_row && !top[0].text.starts_with(char::is_numeric))
        || is_labelled && corner.text.is_empty()
        || across.is_some_and(|across| {
            mostly_labels(top, across) && (has_spare_row || is_labelled && !is_own_row)
        });
    if let Some(across) = across.filter(|across| !has_header && !is_own_row && just_labels(top, across)) {
        return Err(doubt(corner, "row", across));
    } else if !is_labelled && across.is_some() && just_labels(&side[usize::from(has_header)..], down) {
        return Err(doubt(corner, "column", down));
    }
    let header = has_header.then(|| block.remove(0));
    let labels = is_labelled.then(|| block.iter_mut().map(|row| row.remove(0)).collect());
    Ok(Parts { header, labels, body: block })
}
