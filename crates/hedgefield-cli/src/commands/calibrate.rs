//! `hedgefield calibrate`: a shock's values, law and radius from a series.

use std::path::PathBuf;

use hedgefield::calibrate::{CalibrateOptions, Calibration};
use hedgefield_model::{Calibrated, ShockData, Spelling};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::answer::Form;
use crate::failure::Failure;
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// The table, as CSV or TSV
    #[arg(value_name = "DATA.csv")]
    data: PathBuf,
    #[command(flatten)]
    keys: Keys,
    /// The order of the Wasserstein distance, as in the model's ambiguity.order
    #[arg(long, value_name = "Q", default_value_t = 1.0)]
    order: f64,
    #[command(flatten)]
    form: Form,
}

/// The keys of a calibrated `[shock]`, as flags.
#[derive(clap::Args, Serialize)]
struct Keys {
    /// The heading of the series, or its number from 1
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// Keep only the rows with this cell; repeatable
    #[arg(long = "where", value_name = "NAME=CELL", value_parser = filter)]
    #[serde(rename = "where", serialize_with = "as_table")]
    filters: Vec<(String, String)>,
    /// Read no further than this line, where another table follows
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    last_line: Option<u32>,
    /// A code for a missing observation, such as -999; repeatable. `none` says that all other numbers are real
    #[arg(long, value_name = "CODE", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The decimal mark, if no number tells what 1.500 or 1,500 is
    #[arg(long, value_name = "MARK", value_parser = ["point", "comma"])]
    decimal: Option<String>,
    /// The heading of the dates, or several as YEAR,MONTH, or oldest-first or newest-first to go by the rows [default: found by itself]
    #[arg(long, value_name = "NAME")]
    date: Option<String>,
    /// How to read 01/02/2024, if no other date tells
    #[arg(long, value_name = "ORDER", value_parser = ["day-first", "month-first", "year-first"])]
    date_order: Option<String>,
    /// Keep the rows from this date, week, month or year on
    #[arg(long, value_name = "DATE", allow_negative_numbers = true)]
    from: Option<String>,
    /// Keep the rows up to and including this date, week, month or year
    #[arg(long, value_name = "DATE", allow_negative_numbers = true)]
    until: Option<String>,
    /// Keep the last observation of each period
    #[arg(long, value_name = "PERIOD", value_parser = ["day", "week", "month", "quarter", "year"])]
    every: Option<String>,
    /// Take each observation's change from the one before
    #[arg(long, value_name = "CHANGE", value_parser = ["difference", "ratio", "log-return"])]
    transform: Option<String>,
    /// Divide by the mean of the fitted law, so that it becomes 1
    #[arg(long)]
    relative: bool,
    /// Then multiply by this
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = finite)]
    scale: Option<f64>,
    /// Then add this
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = finite)]
    shift: Option<f64>,
    /// Fit the latest N observations, and cover the next N [default: 26]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<u32>,
    /// The chance that the ball holds the next window's law [default: 0.9]
    #[arg(long, value_name = "C", value_parser = finite)]
    confidence: Option<f64>,
    /// The most values with weight [default: 5]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    points: Option<u32>,
    /// Fit a law for each previous value
    #[arg(long)]
    persistent: bool,
    /// The lowest reachable value [default: a little below all that was observed]
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = finite)]
    lowest: Option<f64>,
    /// The highest reachable value [default: a little above all that was observed]
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = finite)]
    highest: Option<f64>,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("write a number like 0.9")
}

fn filter(text: &str) -> Result<(String, String), &'static str> {
    let (name, cell) = text.split_once('=').ok_or("write a heading and a cell, as in region=North")?;
    Ok((name.trim().into(), cell.trim().into()))
}

fn as_table<S: Serializer>(filters: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    let table: std::collections::BTreeMap<_, _> = filters.iter().cloned().collect();
    if table.len() < filters.len() {
        return Err(serde::ser::Error::custom("--where names a column twice; give one cell for each"));
    }
    table.serialize(serializer)
}

pub fn run(Arguments { data, keys, order, form }: &Arguments) -> Result<(), Failure> {
    let options: ShockData = serde_json::to_value(keys)
        .and_then(serde_json::from_value)
        .map_err(|error| Failure::Usage(error.to_string()))?;
    answer(&options.fit_file(data, *order, Spelling::Flags)?, form)
}

pub fn answer(fitted: &Calibrated, form: &Form) -> Result<(), Failure> {
    let Calibration { radius, options: CalibrateOptions { order, .. }, .. } = fitted.fit;
    let order = if order == 1.0 { String::new() } else { format!("order = {order:?}\n") };
    let block =
        format!("[shock]\n{}\n\n[ambiguity]\nradius = {radius:?}\n{order}", fitted.shock_keys().join("\n"));
    let notes = notes(fitted);
    let title = fitted.column.as_deref().unwrap_or("The series");
    let remarks = String::from_iter(notes.iter().map(|note| format!("{note}\n")));
    let text =
        format!("{title}: a law and a radius\n{}\n{remarks}\nFor the model file:\n\n{block}", facts(fitted));
    form.print([json!(fitted), json!({ "notes": notes, "toml": block })], &text)
}

fn facts(Calibrated { fit, dates, missing, usual_level, .. }: &Calibrated) -> String {
    let (CalibrateOptions { window, confidence, persistent, .. }, backtest) = (&fit.options, &fit.backtest);
    let span =
        dates.as_ref().map_or("in the order given".into(), |[first, last]| format!("{first} to {last}"));
    let gaps = if *missing > 0 { format!("; {missing} missing") } else { String::new() };
    let held = if *persistent { "what follows each value in" } else { "the law of" };
    let coverage = backtest.coverage.map_or("the history is too short to replay".into(), |coverage| {
        format!(
            "held at {:.0}% of {} past dates, from earlier data alone; they overlap, so this is rough",
            100.0 * coverage,
            backtest.trials
        )
    });
    let (error, plain) = (text::rounded(fit.quantisation_error, 2), text::rounded(backtest.quantile, 3));
    let (windows, worth) = (backtest.windows, backtest.independent_windows);
    let mut facts = vec![
        ("History", format!("{} observations, {span}{gaps}", fit.observations)),
        ("Autocorrelation", format!("{:.2}", fit.autocorrelation)),
        ("Law", format!("fitted to the latest {window}, with a quantisation error of {error}")),
        ("Mean", text::rounded(fit.mean, 5) + if *persistent { " in the long run" } else { "" }),
        ("Radius", format!("{}, to hold {held} the next {window} at confidence {confidence}", fit.radius)),
        (
            "Backtest",
            format!("{windows} windows, worth {worth:.0} independent ones; their plain quantile is {plain}"),
        ),
        ("Out of sample", coverage),
    ];
    facts.splice(
        1..1,
        usual_level.map(|level| {
            ("Usual level", format!("{}, by which the series is divided", text::rounded(level, 4)))
        }),
    );
    text::facts(facts)
}

/// What the figures advise.
fn notes(Calibrated { fit, .. }: &Calibrated) -> Vec<&'static str> {
    let (confidence, backtest) = (fit.options.confidence, &fit.backtest);
    let independent = backtest.independent_windows * backtest.trials as f64 / backtest.windows as f64;
    let luck = 2.0 * (confidence * (1.0 - confidence) / independent.min(backtest.trials as f64)).sqrt();
    let notes = [
        (
            fit.ignores_memory(),
            "The series has memory, which a plain law ignores: try the `persistent` option.",
        ),
        (
            backtest.coverage.is_some_and(|coverage| coverage < confidence - luck),
            "The ball held too seldom for chance: the series grows wilder. Try a `transform`, or a later `from`.",
        ),
        (
            fit.quantisation_error > fit.radius / 2.0,
            "Over half of the radius pays for quantisation: more `points` would shrink it.",
        ),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}
