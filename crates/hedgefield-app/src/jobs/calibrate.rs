//! `calibrate`: a shock's values, law and radius from a series. Its request is a [`hedgefield_model::ShockData`].

use hedgefield::calibrate::{CalibrateOptions, Calibration};
use hedgefield_model::Calibrated;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Answer, text};

/// A fitted shock.
#[derive(Serialize, JsonSchema)]
pub struct CalibrateResult {
    /// The fit, and where it came from.
    #[serde(flatten)]
    pub fitted: Calibrated,
    /// What the figures advise.
    pub notes: Vec<&'static str>,
    /// The sections for a model file.
    pub toml: String,
}

/// What there is to say of a fit.
pub fn calibration(fitted: Calibrated) -> Answer<CalibrateResult> {
    let Calibration { radius, options: CalibrateOptions { order, .. }, .. } = fitted.fit;
    let order = if order == 1.0 { String::new() } else { format!("order = {order:?}\n") };
    let toml =
        format!("[shock]\n{}\n\n[ambiguity]\nradius = {radius:?}\n{order}", fitted.shock_keys().join("\n"));
    let (notes, title) = (notes(&fitted), fitted.column.as_deref().unwrap_or("The series"));
    let remarks = String::from_iter(notes.iter().map(|note| format!("{note}\n")));
    let text =
        format!("{title}: a law and a radius\n{}\n{remarks}\nFor the model file:\n\n{toml}", facts(&fitted));
    Answer::new(CalibrateResult { fitted, notes, toml }, text)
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
