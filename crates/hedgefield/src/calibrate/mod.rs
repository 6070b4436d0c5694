//! A shock's values, law and radius from its history.
//!
//! The law is the best one on a few values for the latest window. The radius is such that, at the stated
//! confidence, the Wasserstein ball around that law holds the empirical law of the next window, if the
//! future strays from the recent past as it did before.

mod backtest;
mod law;
mod moments;
mod named;
mod options;
mod quantise;
mod student;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Serialize;

use crate::population::Law;
use crate::{Error, Result};
pub use backtest::Backtest;
use backtest::{backtest, shortest_history};
use law::Fitted;
use moments::Moments;
pub use named::NamedLaw;
pub use options::CalibrateOptions;

const MAX_OBSERVATIONS: usize = 1_000_000;

/// Powers of larger numbers would overflow.
const MAX_SIZE: f64 = 1e25;

/// Where the mean is promised, values are rounded to the third digit of this share of it.
const MEAN_FINENESS: f64 = 1e-5;

/// A fitted shock.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Calibration {
    /// In increasing order. Those of weight 0 are there for the adversary to reach.
    pub values: Vec<f64>,
    /// The weights of the values.
    pub law: Law,
    /// The law's mean. For a persistent law, it is the mean in the long run.
    pub mean: f64,
    /// For a persistent law, the value nearest to the latest observation.
    pub last: Option<f64>,
    /// The radius of the ball, in the units of the series.
    pub radius: f64,
    /// The distance from the fitted values, at their plain weights, to the window's own law.
    pub quantisation_error: f64,
    /// The correlation of each observation with the next, over the whole history.
    pub autocorrelation: f64,
    /// The length of the history.
    pub observations: usize,
    /// The evidence for the radius.
    pub backtest: Backtest,
    /// What was asked for.
    #[serde(flatten)]
    pub options: CalibrateOptions,
}

impl Calibration {
    /// Whether the law is plain, although the series' memory is both strong and beyond chance.
    pub fn ignores_memory(&self) -> bool {
        let chance = 3.0 / (self.observations as f64).sqrt();
        !self.options.persistent && self.autocorrelation.abs() > chance.max(0.3)
    }
}

/// Fits a shock to a history, which runs from oldest to newest. An error's key is an option's name, or `data`.
pub fn calibrate(history: &[f64], options: &CalibrateOptions) -> Result<Calibration> {
    check_history(history, options)?;
    fit(history, None, options)
}

/// Fits a shock to `history / level * scale + shift`, where `level` is the mean of the law that fits `history`.
/// So the shock's mean is `scale + shift`. Also returns that level.
pub fn calibrate_relative(
    history: &[f64],
    scale: f64,
    shift: f64,
    options: &CalibrateOptions,
) -> Result<(Calibration, f64)> {
    check_history(history, options)?;
    // The law is fitted once and then moved, since a second fit could break a tie the other way.
    let window = Vec::from_iter(history[history.len() - options.window..].iter().map(|x| x * scale.signum()));
    let mut fitted = Fitted::new(&window, options);
    let level = fitted.mean() * scale.signum();
    if level <= 0.0 || history.iter().any(|&value| value < 0.0) {
        let problem = "the series has negative values, or a latest window of zeros, so it has no usual level";
        return Err(Error::invalid("relative", problem, "use `scale` and `shift` instead"));
    }
    for value in &mut fitted.values {
        *value = rounded(*value / level * scale.abs() + shift, scale.abs() * MEAN_FINENESS);
    }
    let history = Vec::from_iter(history.iter().map(|value| value / level * scale + shift));
    check_history(&history, options)?;
    if !fitted.values.is_sorted_by(|a, b| a < b) {
        let problem = "the series varies too little beside its level";
        return Err(Error::invalid("relative", problem, "use `scale` and `shift` instead"));
    }
    Ok((fit(&history, Some(fitted), options)?, level))
}

/// The calibration of a sound history, around the law of its latest window if that is `given`.
fn fit(history: &[f64], given: Option<Fitted>, options: &CalibrateOptions) -> Result<Calibration> {
    let window = &history[history.len() - options.window..];
    let moments = Moments::new(history);
    let (radius, backtest) = backtest(history, &moments, options);

    // Short numbers paste well. They move by under 1% of the closest spacing, and of the radius.
    let quantised = || quantise::quantise(&sorted(window), options.points, options.order);
    let values = given.as_ref().map_or_else(quantised, |given| given.values.clone());
    let spacings =
        values.windows(2).map(|pair| pair[1] - pair[0]).chain([radius, moments.deviation(history.len())]);
    let fineness = spacings.filter(|&spacing| spacing > 0.0).fold(f64::MAX, f64::min);
    let values = values.into_iter().map(|value| rounded(value, fineness)).collect();
    let mut fitted = given.unwrap_or_else(|| Fitted::on(values, window, options.persistent));
    for value in reachable(history, window, radius, options)? {
        let held = fitted.values[quantise::nearest(&fitted.values, value)];
        if (value - held).abs() > fineness / 100.0 {
            fitted.reach(value);
        }
    }
    let quantisation_error = fitted.distance(window, options.order);
    fitted.round_weights();
    let today = fitted.values[quantise::nearest(&fitted.values, window[window.len() - 1])];
    Ok(Calibration {
        mean: fitted.mean(),
        last: options.persistent.then_some(today),
        law: Law(fitted.rows.unwrap_or(vec![fitted.law])),
        values: fitted.values,
        radius: rounded(radius, radius),
        quantisation_error,
        autocorrelation: moments.autocorrelation(history.len()),
        observations: history.len(),
        backtest,
        options: options.clone(),
    })
}

fn check_history(history: &[f64], options: &CalibrateOptions) -> Result<()> {
    options.validate()?;
    let (count, &CalibrateOptions { window, confidence, .. }) = (history.len(), options);
    if let Some(value) = history.iter().find(|value| value.is_nan() || value.abs() > MAX_SIZE) {
        return Err(Error::invalid("data", format!("it holds {value:e}"), "use finite numbers below 1e25"));
    }
    if count > MAX_OBSERVATIONS {
        let problem = format!("it has {count} observations, and the most is {MAX_OBSERVATIONS}");
        return Err(Error::invalid("data", problem, "thin it, or keep its latest part"));
    }
    let needed = shortest_history(window, confidence);
    if count < needed {
        let problem = format!(
            "the history is too short to tell: it has {count} observations, and a window of {window} at \
             confidence {confidence} needs {needed}"
        );
        let mut windows = (CalibrateOptions::MIN_WINDOW..count).rev();
        let hint = match windows.find(|&window| shortest_history(window, confidence) <= count) {
            Some(window) => format!("give a longer history, or a window of {window} or less"),
            None => "give a longer history".into(),
        };
        return Err(Error::invalid("data", problem, hint));
    }
    if history.iter().all(|&value| value == history[0]) {
        let problem = format!("every observation is {}", history[0]);
        return Err(Error::invalid("data", problem, "choose a series that varies"));
    }
    Ok(())
}

/// Values for the adversary. On each side, one lies beyond the whole history, and one just beyond the window
/// unless that is nearly the same.
fn reachable(history: &[f64], window: &[f64], radius: f64, options: &CalibrateOptions) -> Result<Vec<f64>> {
    let ((low, high), (recent_low, recent_high)) = (extremes(history), extremes(window));
    let step = radius.max((high - low) / 10.0);
    // A series that keeps its sign, or stays within 0 and 1, probably must: go at most half way there.
    let floor = if low >= 0.0 { low / 2.0 } else { f64::MIN };
    let ceiling = match (low >= 0.0, high) {
        (_, ..=0.0) => high / 2.0,
        (true, ..=1.0) => high.midpoint(1.0),
        _ => f64::MAX,
    };
    let sides = [
        ("lowest", -1.0, options.lowest, (low - step).max(floor), low, recent_low),
        ("highest", 1.0, options.highest, (high + step).min(ceiling), high, recent_high),
    ];
    let mut values = Vec::new();
    for (key, outward, given, usual, extreme, recent) in sides {
        let far = given.unwrap_or_else(|| rounded(usual, (usual - extreme).abs()));
        let room = (far - recent) * outward;
        if room < 0.0 {
            let problem = format!("the latest window reaches {recent}, which is beyond {far}");
            return Err(Error::invalid(key, problem, "move it outward, or leave it out"));
        }
        values.push(far);
        if radius > 0.0 && room > 2.0 * radius {
            values.push(rounded(recent + outward * radius, radius));
        }
    }
    Ok(values)
}

/// Rounded to the place of the third digit of `size`.
fn rounded(value: f64, size: f64) -> f64 {
    let decimals = (2.0 - size.log10().floor()).clamp(0.0, 300.0) as usize;
    format!("{value:.decimals$}").parse::<f64>().unwrap_or(value) + 0.0
}

fn extremes(sample: &[f64]) -> (f64, f64) {
    sample.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
}

fn sorted(sample: &[f64]) -> Vec<f64> {
    // Whole numbers sort faster. With a negative float's other bits flipped, they have the floats' order.
    let flip = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
    let mut keys = Vec::from_iter(sample.iter().map(|value| flip(value.to_bits() as i64)));
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(flip(key) as u64)).collect()
}

/// `powf` is slow, and the usual orders need none.
#[inline]
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        1.0 => base,
        2.0 => base * base,
        _ => base.powf(exponent),
    }
}

fn mean(sample: &[f64]) -> f64 {
    sample.iter().sum::<f64>() / sample.len() as f64
}
