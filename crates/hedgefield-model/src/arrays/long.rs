//! Tables with a header, in which one column holds the numbers and others say what each is for.

use super::axis::{self, Axis, DAMAGE_HINT, folded, is_damaged, is_range, is_text, is_total};
use super::{Array, check_no_gap, totals, without_notes};
use crate::diagnostic::suggest;
use crate::table::{Cell, Cells, Fault, Line, matching};

/// A table's header and its rows, found by one of its headings.
pub(super) struct Columns<'a> {
    pub header: &'a Line,
    pub rows: Vec<&'a Line>,
}

/// Whether a line could be the header of a table with this column, and no title above one.
fn heads(table: &Cells, at: usize, name: &str) -> bool {
    let (line, below) = (&table.rows[at], table.rows.get(at + 1));
    let is_title = line.filled().count() == 1 && below.is_some_and(|row| row.filled().count() > 1);
    // R leaves out the heading above its rows' names.
    let is_bare =
        below.is_some_and(|row| row.cells.len() == 2 && row.cell(1).is_number() && is_text(row.cell(0)));
    line.filled().any(|cell| folded(cell) == name) && (!is_title || is_bare || line.cells.len() > 1)
}

/// Calls `read` with the table that has this column: as it was cut into cells, or else with whole lines as cells.
pub(super) fn with_column<T>(
    table: &Cells,
    name: &str,
    read: impl Fn(&Cells, &Columns, usize) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let find = |table: &Cells| (0..table.rows.len()).find(|&at| heads(table, at, &folded(name)));
    let whole;
    let table = if find(table).is_none() && b", ".contains(&table.separator) {
        whole = table.unsplit();
        if find(&whole).is_some() { &whole } else { table }
    } else {
        table
    };
    let Some(at) = find(table) else {
        let widest = table.rows.iter().rev().max_by_key(|row| row.filled().count());
        let hint = widest.map_or("add a header and rows".into(), |row| suggest(name, row.filled()));
        return Err(Fault::new(
            widest.map_or(1, |row| row.number),
            format!("there is no column `{name}`"),
            hint,
        ));
    };
    let (written, below) = (&table.rows[at], without_notes(&table.rows[at + 1..]));
    let is_unit = |cell: &str| cell.starts_with(['(', '[', '-']) && !cell.contains(char::is_numeric);
    let has_units = below.first().is_some_and(|row| row.filled().count() > 1 && row.filled().all(is_unit));
    let rows =
        Vec::from_iter(below[usize::from(has_units)..].iter().filter(|row| row.cells != written.cells));
    let is_shifted =
        rows.iter().all(|row| row.cells.len() == written.cells.len() + 1 && is_text(row.cell(0)));
    let corner = std::iter::repeat_n("".into(), usize::from(is_shifted));
    let header =
        &Line { number: written.number, cells: corner.chain(written.cells.iter().cloned()).collect() };
    if let Some(row) = rows.iter().find(|row| row.cells.len() > header.cells.len()) {
        let problem = format!("the row has {} cells, and the header {}", row.cells.len(), header.cells.len());
        let hint = "name every column, and put quotes around a cell that holds the separator";
        return Err(Fault::new(row.number, problem, hint));
    } else if rows.is_empty() {
        return Err(Fault::new(header.number, "there are no rows below the header", "add them"));
    }
    let columns = Columns { header, rows };
    read(table, &columns, columns.find(name)?)
}

impl<'a> Columns<'a> {
    pub fn heading(&self, column: usize) -> &'a str {
        self.header.cell(column).text
    }

    pub fn cells(&self, column: usize) -> Vec<Cell<'a>> {
        self.rows.iter().map(|row| row.cell(column)).collect()
    }

    fn fault(&self, problem: impl Into<String>, hint: impl Into<String>) -> Fault {
        Fault::new(self.header.number, problem, hint.into())
    }

    pub fn find(&self, name: &str) -> Result<usize, Fault> {
        let is_like = |column| folded(self.heading(column)) == folded(name);
        match matching(self.header.cells.len(), |column| self.heading(column) == name, is_like)[..] {
            [column] => Ok(column),
            [] => {
                Err(self.fault(format!("there is no column `{name}`"), suggest(name, self.header.filled())))
            }
            _ => Err(self.fault(format!("two columns are called `{name}`"), "rename one of them")),
        }
    }

    /// The column of labels for each of `by` that is a group, if there is one.
    fn label_columns(&self, by: &[&Axis], values: usize) -> Result<Vec<Option<usize>>, Fault> {
        let mut found = vec![None; by.len()];
        let free = |found: &[Option<usize>]| {
            Vec::from_iter(
                (0..self.header.cells.len()).filter(|&at| at != values && !found.contains(&Some(at))),
            )
        };
        let times = |axis: &Axis| by.iter().filter(|other| other.name == axis.name).count();
        for (place, axis) in by.iter().enumerate().filter(|(_, axis)| !axis.is_steps() && times(axis) == 1) {
            found[place] = free(&found).into_iter().find(|&at| axis.is_heading(self.heading(at)));
        }
        for (place, axis) in by.iter().enumerate().filter(|(_, axis)| !axis.is_steps()) {
            if found[place].is_some() {
                continue;
            }
            let holds = |&at: &usize| 2 * axis.count_in(self.cells(at)) > axis.labels.len();
            let holders = Vec::from_iter(free(&found).into_iter().filter(holds));
            let wanted = (place..by.len()).filter(|&at| by[at].name == axis.name).count();
            // Numbers that happen to be labels may be another parameter's. It matters only if they are out of order.
            let is_doubtful = |at: usize| {
                let cells = self.cells(at);
                let in_order = cells.iter().map(|cell| axis.find(cell.text)).eq((0..cells.len()).map(Some));
                by.len() == 1
                    && !in_order
                    && !self.heading(at).is_empty()
                    && cells.iter().all(|cell| cell.is_number())
            };
            let is_named = |&at: &usize| axis.is_heading(self.heading(at));
            found[place] = match holders[..] {
                [] => None,
                [first, ref rest @ ..]
                    if holders.len() <= wanted && !is_doubtful(first) && !rest.iter().any(is_named) =>
                {
                    Some(first)
                }
                _ => {
                    let names = Vec::from_iter(holders.iter().map(|&at| format!("`{}`", self.heading(at))));
                    let problem = format!("{} may hold the labels of `{}`", names.join(" or "), axis.name);
                    return Err(self.fault(problem, INDEX_HINT));
                }
            };
        }
        // A lone column of words holds labels, however wrong they are.
        let words = free(&found).into_iter().find(|&at| self.cells(at).into_iter().all(is_text));
        match (by, &mut found[..]) {
            ([axis], [own @ None]) if !axis.is_steps() => *own = words,
            _ => {}
        }
        Ok(found)
    }
}

const INDEX_HINT: &str =
    "name the column of labels for each group of `by`, as in `index = [\"from\", \"to\"]`";

/// The group whose labels are the distinct cells of a column.
pub(super) fn group(table: &Cells, name: &str, column: &str) -> Result<Axis, Fault> {
    with_column(table, column, |table, columns, at| {
        let mut axis = Axis::named(name);
        axis.origin = Some((table.name.clone(), columns.heading(at).into()));
        let mut cells = columns.cells(at);
        cells.retain(|cell| !is_total(cell.text));
        let has_ranges = cells.iter().any(|cell| is_range(cell.text));
        for cell in cells {
            let like = axis.find(cell.text).map(|place| &axis.labels[place]);
            if cell.text.is_empty() {
                return Err(cell.fault("the label is missing", "fill it in, or remove the row"));
            } else if let Some(like) = like.filter(|like| *like != cell.text) {
                return Err(
                    cell.fault(format!("`{}` is nearly `{like}`", cell.text), "spell each label one way")
                );
            } else if has_ranges && is_damaged(cell.text) {
                return Err(
                    cell.fault(format!("the label `{}` is a date among ranges", cell.text), DAMAGE_HINT)
                );
            }
            axis.push(cell.text);
        }
        Ok(axis)
    })
}

/// The array in a column. `index` names the columns of labels, one for each of `by` that is a group.
pub(super) fn array(
    table: &Cells,
    by: &[&Axis],
    column: &str,
    index: Option<&[String]>,
) -> Result<Array, Fault> {
    with_column(table, column, |table, all, values| {
        let mut names = index.unwrap_or_default().iter();
        let named =
            |axis: &&Axis| (!axis.is_steps()).then(|| names.next()).flatten().map(|name| all.find(name));
        let labels = match index {
            Some(_) => by.iter().map(named).map(Option::transpose).collect::<Result<Vec<_>, _>>()?,
            None => all.label_columns(by, values)?,
        };
        let is_sum = |row: &Line| {
            let is_stray = |text: &str| is_total(text) && by.iter().all(|axis| axis.find(text).is_none());
            labels.iter().flatten().chain(&[0]).any(|&at| is_stray(row.cell(at).text))
        };
        let (sums, rows): (Vec<&Line>, Vec<&Line>) = all.rows.iter().copied().partition(|row| is_sum(row));
        let columns = Columns { header: all.header, rows };
        let array = place(table, &columns, by, &labels, values)?;
        // Several totals are each of some part of the rows.
        if let [sum] = sums[..] {
            totals::check(table, columns.cells(values).into_iter(), sum.cell(values))?;
        }
        Ok(array)
    })
}

/// Puts each row's number in its place.
fn place(
    table: &Cells,
    columns: &Columns,
    by: &[&Axis],
    labels: &[Option<usize>],
    values: usize,
) -> Result<Array, Fault> {
    let (cells, last) = (columns.cells(values), columns.rows.last().unwrap_or(&columns.header).number);
    // Each row's place among the combinations of groups, and the number of those.
    let (mut places, mut count) = (vec![0; cells.len()], 1);
    for (axis, column) in by.iter().zip(labels).filter(|(axis, _)| !axis.is_steps()) {
        let own = match column {
            Some(column) => axis.places(&columns.cells(*column), by.len() > 1)?,
            None if by.len() > 1 => {
                return Err(
                    columns.fault(format!("no column holds the labels of {}", axis.described()), INDEX_HINT)
                );
            }
            None if cells.len() == axis.labels.len() => (0..cells.len()).collect(),
            None => {
                let (rows, group, wanted) = (cells.len(), axis.described(), axis.labels.len());
                let problem = format!("there are {rows} rows, and {group} has {wanted} labels");
                return Err(Fault::new(last, problem, "give one row for each"));
            }
        };
        places.iter_mut().zip(own).for_each(|(place, own)| *place = *place * axis.labels.len() + own);
        count *= axis.labels.len();
    }
    let mut series: Vec<Vec<usize>> = vec![Vec::new(); count];
    places.into_iter().enumerate().for_each(|(row, place)| series[place].push(row));
    let groups = Vec::from_iter(by.iter().copied().filter(|axis| !axis.is_steps()));
    let about =
        |place| Array::entry(&groups, &Vec::from_iter(groups.iter().map(|axis| axis.labels.len())), place);
    let step_at = by.iter().position(|axis| axis.is_steps());
    let steps = if step_at.is_some() { series.iter().map(Vec::len).max().unwrap_or(0) } else { 1 };
    for (place, rows) in series.iter().enumerate() {
        if let Some(&again) = rows.get(steps) {
            let problem = format!("{} is also on line {}", about(place), cells[rows[0]].line);
            return Err(Fault::new(cells[again].line, problem, "give each combination once"));
        } else if rows.len() < steps {
            let problem = match rows.len() {
                0 => format!("the table has no row for {}", about(place)),
                own => format!("{} has {own} rows, and another has {steps}", about(place)),
            };
            return Err(Fault::new(
                last,
                problem,
                "give every combination its rows, with 0 where there is none",
            ));
        }
        let times = (0..columns.header.cells.len()).filter(|&at| at != values && !labels.contains(&Some(at)));
        if let Some(step_at) = step_at {
            let own =
                |at| (columns.heading(at), rows.iter().map(|&row| columns.rows[row].cell(at)).collect());
            by[step_at].clock.check(&Vec::from_iter(times.map(own))).map_err(axis::misplaced)?;
        }
    }
    if step_at.is_some() && columns.header.cells.len() == 1 {
        check_no_gap(&cells)?;
    }
    // The combinations of the groups that follow `step` in `by` vary within a step.
    let inner: usize = by[step_at.map_or(0, |at| at + 1)..].iter().map(|axis| axis.labels.len()).product();
    let cell = |at: usize| cells[series[at / (steps * inner) * inner + at % inner][at / inner % steps]];
    Array::read(table, by, steps, &Vec::from_iter((0..count * steps).map(cell)))
}
