//! A log of past populations and policies, as a table with one row for each step.

mod columns;
mod order;

use std::path::PathBuf;

use hedgefield::Model;
use hedgefield::history::{LawEstimate, Log, LogRow, estimate_law};
use hedgefield::options::Schedule;
use hedgefield::population::Criterion;

use crate::diagnostic::Problem;
use crate::table::{Fault, Row, TableReader};
use crate::{Diagnostic, Loaded};
use columns::{Actions, LogColumns};
use order::Stamped;

/// By how much rounded shares may miss their sum.
const ROUNDING: f64 = 0.02;

/// What reading a model's log found.
#[derive(Clone, Debug)]
pub struct LogFile {
    /// Where it is.
    pub path: PathBuf,
    /// The columns of actions that it lacks, whose shares were taken as 0.
    pub absent: Vec<String>,
    /// The law that now replaces the model's, under `learn.estimate_law`.
    pub estimate: Option<LawEstimate>,
}

impl Loaded {
    /// Under `learn.schedule = "log"`, reads `learn.log` into the options, and gives the model the log's own
    /// law if `learn.estimate_law` asks for it. Only learning needs this, so loading leaves it undone.
    pub fn read_log(&mut self) -> Result<(), Diagnostic> {
        let Self { model, options, document, .. } = self;
        let Some(learn) = options.learn.as_mut().filter(|learn| learn.schedule == Schedule::Log) else {
            return Ok(());
        };
        let refuse = |problem, hint| Err(document.explain(Problem::new("learn.schedule", problem, hint)));
        let Some(name) = &learn.log else {
            return refuse("there is no log to learn from", "add learn.log = \"history.csv\"");
        };
        if model.criterion == Criterion::Average {
            let hint = "give a discount or a horizon, or a log of transitions in place of the model";
            return refuse("a log of populations cannot teach the long-run average", hint);
        }
        let (source, estimates) = (document.table_at("learn.log", name), learn.estimate_law == Some(true));
        let mut reader = TableReader::open(&source, usize::MAX, &columns::scorer(model), |_| false)?;
        let (log, absent) = read(&mut reader, model).map_err(|fault| fault.in_file(&reader.name))?;
        let estimate = estimates.then(|| estimate_law(model, &log)).transpose();
        let estimate = estimate.map_err(|error| document.explain(error.into()))?;
        if let Some(estimate) = &estimate {
            model.shock.law = estimate.law.clone().into();
        }
        learn.history = Some(log.into());
        self.log = Some(LogFile { path: source.path, absent, estimate });
        Ok(())
    }
}

/// The log, and the columns of actions that it lacks.
fn read(reader: &mut TableReader, model: &Model) -> Result<(Log, Vec<String>), Fault> {
    let (columns, mut rows) = (columns::find(reader, model)?, Vec::new());
    let headings = Vec::from_iter(columns.times.iter().map(|&column| reader.header[column].clone()));
    let add =
        |part: &mut Vec<Stamped>, row: &mut Row| read_row(row, &columns, model).map(|row| part.push(row));
    let spare = 3 * size_of::<Stamped>()
        + 64 * headings.len()
        + 8 * model.states.count() * (1 + model.actions.count());
    reader.read(spare, Vec::with_capacity, add, |part| rows.extend(part))?;
    if rows.is_empty() {
        return Err(reader.no_rows("step"));
    }
    rescale(&mut rows)?;
    Ok((Log { rows: order::in_time(rows, &headings)? }, columns.absent))
}

/// A finite number from 0 to `most`.
fn amount(row: &mut Row, column: usize, most: f64, expected: &str, hint: &str) -> Result<f64, Fault> {
    let number = row.number(column)?;
    if (0.0..=most).contains(&number) { Ok(number + 0.0) } else { Err(row.refuse(column, expected, hint)) }
}

fn is_blank(row: &Row, column: usize) -> bool {
    ["", "na", "n/a", "nan"].iter().any(|blank| row.text(column).eq_ignore_ascii_case(blank))
}

/// A row whose shares may still be head counts.
fn read_row(row: &mut Row, columns: &LogColumns, model: &Model) -> Result<Stamped, Fault> {
    let size = |&column: &usize| amount(row, column, 1e300, "a share or a head count", "use 0 or more");
    let shares = columns.states.iter().map(size).collect::<Result<Vec<_>, _>>()?;
    let mut given = columns.policies.iter().flat_map(|own| own.columns.iter().flatten()).peekable();
    let mut policy = Vec::new();
    // The last row of an episode often has a population alone.
    if given.peek().is_none() || !given.all(|&column| is_blank(row, column)) {
        for ((own, name), &share) in columns.policies.iter().zip(&model.states.names).zip(&shares) {
            policy.extend(read_law(row, own, name, share > 0.0)?);
        }
    }
    let mut shock = Vec::new();
    if !columns.shock.iter().all(|&column| is_blank(row, column)) {
        for &column in &columns.shock {
            let part = Some(row.number(column)?).filter(|part| part.is_finite());
            shock.push(part.ok_or_else(|| row.refuse(column, "a finite number", "leave it empty"))?);
        }
    }
    let episode = columns.episode.map(|column| row.text(column).to_owned());
    let times = columns.times.iter().map(|&column| row.text(column).into()).collect();
    Ok(Stamped { episode, times, row: LogRow { line: row.line, shares, policy, shock, follows: false } })
}

/// What one state does. An empty state's cells may be blank, or all 0.
fn read_law(row: &mut Row, actions: &Actions, state: &str, occupied: bool) -> Result<Vec<f64>, Fault> {
    let mut law = vec![0.0; actions.columns.len()];
    for (share, &column) in law.iter_mut().zip(&actions.columns) {
        if let Some(column) = column.filter(|&column| occupied || !is_blank(row, column)) {
            let hint = format!("give the share of `{state}` that takes the action, such as 0.3 or 30%");
            *share = amount(row, column, 1.0 + 1e-9, "a share from 0 to 1", &hint)?;
        }
    }
    let mut sum: f64 = law.iter().sum();
    if let Some(rest) = actions.rest.or((!occupied).then_some(actions.first)).filter(|_| sum < 1.0) {
        (law[rest], sum) = (law[rest] + (1.0 - sum), 1.0);
    }
    if (sum - 1.0).abs() > ROUNDING {
        let problem = format!("the shares of `{state}` that take each action sum to {}, not 1", sum as f32);
        return Err(Fault::new(row.line, problem, "give each as a share of that state"));
    }
    Ok(law.iter().map(|share| share / sum).collect())
}

/// Rescales each row to sum to 1. Whole head counts may have any total; other numbers must keep theirs.
fn rescale(rows: &mut [Stamped]) -> Result<(), Fault> {
    let mut totals: Vec<f64> = rows.iter().map(|stamped| stamped.row.shares.iter().sum()).collect();
    let usual = *totals.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1;
    let (counts, usual) = if usual >= 2.0 { (true, usual) } else { (false, 1.0) };
    for Stamped { row: LogRow { line, shares, .. }, .. } in rows {
        let total: f64 = shares.iter().sum();
        let heads = counts && total > 0.0 && shares.iter().all(|number| number.fract() == 0.0);
        if !heads && (total / usual - 1.0).abs() > ROUNDING {
            let problem = format!("the states sum to {}, not {}", total as f32, usual as f32);
            let hint =
                "give shares that sum to 1 in every row, or whole head counts with no grouping of digits";
            return Err(Fault::new(*line, problem, hint));
        }
        shares.iter_mut().for_each(|share| *share /= total);
    }
    Ok(())
}
