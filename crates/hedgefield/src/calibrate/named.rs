//! Laws that are given by name, on a few values.
//!
//! A law is cut into cells, and each cell's probability is put at its own mean, so the law's mean is kept. The
//! normal law is cut where the mean squared error is least (Max, 1960; Lloyd, 1982), the log-normal and Student's
//! law at the same probabilities, and the uniform law evenly. The values are then spread, to restore the variance
//! that lay within the cells. Gauss's rule would keep more moments, but by far-off values of almost no weight,
//! to which an adversary could then move the shock.

use std::f64::consts::{SQRT_2, TAU};

use super::student;
use crate::{Error, Result};

/// As many values as a shock may have.
const MAX_POINTS: usize = 1000;

/// From its start, Newton's method reaches rounding error in fewer steps than this for any number of points.
const NEWTON_STEPS: usize = 12;

/// Past this `sigma`, the cells' means overflow or vanish.
const MAX_SIGMA: f64 = 10.0;

/// A continuous law.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields have their usual names")]
pub enum NamedLaw {
    /// The normal law.
    Normal { mean: f64, sd: f64 },
    /// The law whose logarithm is normal, with the standard deviation `sigma`.
    LogNormal { median: f64, sigma: f64 },
    /// The uniform law.
    Uniform { min: f64, max: f64 },
    /// `mean` plus `scale` times Student's t, with `df` degrees of freedom.
    Student { mean: f64, scale: f64, df: f64 },
}

impl NamedLaw {
    /// So many rising values and their probabilities, with this law's mean and, if it has one, its variance.
    /// A law with no spread has one value. An error's key is a field's name, or `points`.
    pub fn quantise(self, points: usize) -> Result<(Vec<f64>, Vec<f64>)> {
        if !(2..=MAX_POINTS).contains(&points) {
            let problem = format!("a law cannot be put on {points} values");
            return Err(Error::invalid("points", problem, format!("use 2 to {MAX_POINTS}")));
        }
        let (centre, spread) = self.checked()?;
        if spread == 0.0 {
            return Ok((vec![centre], vec![1.0]));
        }
        let cuts = normal_cuts(points);
        let mut law = masses(&cuts, 0.0);
        let standard = match self {
            Self::LogNormal { median, sigma } => return Ok((log_normal(&cuts, &law, median, sigma)?, law)),
            Self::Normal { .. } => stretched(means(&cuts, &law, density), &law, 1.0, 0),
            Self::Uniform { .. } => {
                law.fill(1.0 / points as f64);
                let even = (0..points).map(|place| place as f64 - (points - 1) as f64 / 2.0);
                stretched(even.collect(), &law, 1.0 / 3.0, 0)
            }
            Self::Student { df, .. } => student_values(&cuts, &law, df),
        };
        Ok((standard.iter().map(|value| centre + spread * value).collect(), law))
    }

    /// Its centre and its spread.
    fn checked(self) -> Result<(f64, f64)> {
        let check = |key: &str, number: f64, fits: bool, hint: &str| {
            let refusal = || Error::invalid(key, format!("{number} is not allowed here"), hint);
            (number.is_finite() && fits).then_some(number).ok_or_else(refusal)
        };
        let finite = |key, number| check(key, number, true, "use a finite number");
        let spread = |key, number| check(key, number, number >= 0.0, "use 0 or more");
        Ok(match self {
            Self::Normal { mean, sd } => (finite("mean", mean)?, spread("sd", sd)?),
            Self::LogNormal { median, sigma } => (
                check("median", median, median > 0.0, "use a number above 0")?,
                check("sigma", sigma, (0.0..=MAX_SIGMA).contains(&sigma), &format!("use 0 to {MAX_SIGMA}"))?,
            ),
            Self::Uniform { min, max } => {
                let [min, max] = [finite("min", min)?, check("max", max, max >= min, "use `min` or more")?];
                (min / 2.0 + max / 2.0, max / 2.0 - min / 2.0)
            }
            Self::Student { mean, scale, df } => {
                check("df", df, df > 1.0, "use more than 1, or the law has no mean")?;
                (finite("mean", mean)?, spread("scale", scale)?)
            }
        })
    }
}

fn density(x: f64) -> f64 {
    (-x * x / 2.0).exp() / TAU.sqrt()
}

/// The chance that a standard normal value is above `x`.
fn tail(x: f64) -> f64 {
    libm::erfc(x / SQRT_2) / 2.0
}

/// The probability between each two cuts, under the normal law with this mean and a variance of 1.
fn masses(cuts: &[f64], mean: f64) -> Vec<f64> {
    // Small tails subtract without loss.
    let mass =
        |low: f64, high: f64| if low > -high { tail(low) - tail(high) } else { tail(-high) - tail(-low) };
    cuts.windows(2).map(|ends| mass(ends[0] - mean, ends[1] - mean)).collect()
}

/// Each cell's mean, given the integral of x times the density from each cut upwards.
fn means(cuts: &[f64], law: &[f64], upper: impl Fn(f64) -> f64) -> Vec<f64> {
    cuts.windows(2).zip(law).map(|(ends, mass)| (upper(ends[0]) - upper(ends[1])) / mass).collect()
}

/// Where a falling function of a number from 0 up meets `level`.
fn crossing(function: impl Fn(f64) -> f64, level: f64) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    while function(high) > level && high < f64::MAX / 2.0 {
        (low, high) = (high, 2.0 * high);
    }
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = (low + high) / 2.0;
        *(if function(middle) > level { &mut low } else { &mut high }) = middle;
    }
    low
}

/// The edges of the standard normal law's best cells, from minus infinity to infinity. Each lies halfway between
/// the means on its two sides.
fn normal_cuts(points: usize) -> Vec<f64> {
    let halfway = |values: &[f64]| {
        let inner = values.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
        Vec::from_iter([f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]))
    };
    // Many points spread as the cube root of the density, which is the normal law with a variance of 3.
    let mut values = Vec::from_iter((0..points).map(|place| {
        let below = (place as f64 + 0.5) / points as f64;
        (3.0_f64.sqrt() * crossing(tail, below.min(1.0 - below))).copysign(below - 0.5)
    }));
    for _ in 0..NEWTON_STEPS {
        // A step of Lloyd's first keeps the outer values within the reach of Newton's.
        let cuts = halfway(&values);
        values = means(&cuts, &masses(&cuts, 0.0), density);
        let cuts = halfway(&values);
        let law = masses(&cuts, 0.0);
        let centres = means(&cuts, &law, density);
        // The error's Hessian is tridiagonal, with minus these beside its diagonal.
        let mut links = vec![0.0; points + 1];
        (1..points).for_each(|at| links[at] = (values[at] - values[at - 1]) * density(cuts[at]) / 4.0);
        let (mut ratios, mut steps) = (vec![0.0; points + 1], vec![0.0; points + 2]);
        for at in 0..points {
            let pivot = law[at] - links[at + 1] - links[at] * (1.0 + ratios[at]);
            ratios[at + 1] = links[at + 1] / pivot;
            steps[at + 1] = (law[at] * (centres[at] - values[at]) + links[at] * steps[at]) / pivot;
        }
        for at in (1..=points).rev() {
            steps[at] += ratios[at] * steps[at + 1];
            values[at - 1] += steps[at];
        }
    }
    halfway(&Vec::from_iter(values.iter().zip(values.iter().rev()).map(|(own, other)| (own - other) / 2.0)))
}

/// Values of mean 0 with this `variance`, by scaling all but the `kept` in the middle.
fn stretched(mut values: Vec<f64>, law: &[f64], variance: f64, kept: usize) -> Vec<f64> {
    let middle = (values.len() - kept) / 2..(values.len() + kept) / 2;
    let part = |at: usize| law[at] * values[at] * values[at];
    let inner: f64 = middle.clone().map(part).sum();
    let outer = Vec::from_iter((0..values.len()).filter(|at| !middle.contains(at)));
    let factor = ((variance - inner) / outer.iter().map(|&at| part(at)).sum::<f64>()).sqrt();
    outer.into_iter().for_each(|at| values[at] *= factor);
    values
}

fn student_values(normal_cuts: &[f64], law: &[f64], df: f64) -> Vec<f64> {
    let cut = |&normal: &f64| match normal.abs() {
        0.0 | f64::INFINITY => normal,
        size => crossing(|t| student::tail(t, df), tail(size)).copysign(normal),
    };
    let upper =
        |t: f64| if t.is_finite() { (df + t * t) / (df - 1.0) * student::density(t, df) } else { 0.0 };
    let values = means(&Vec::from_iter(normal_cuts.iter().map(cut)), law, upper);
    // With heavy tails, nearly all of the lost variance lay in the two outer cells.
    if df > 2.0 { stretched(values, law, df / (df - 2.0), law.len() - 2) } else { values }
}

/// The cells' means are raised to a power, not scaled about their mean, so that they stay above 0.
fn log_normal(cuts: &[f64], law: &[f64], median: f64, sigma: f64) -> Result<Vec<f64>> {
    let (wanted, most) = (f64::exp_m1(sigma * sigma), 1.0 / law[law.len() - 1] - 1.0);
    if wanted >= most {
        let problem = format!("{} values are too few to hold this law's variance", law.len());
        return Err(Error::invalid("points", problem, "use more, or a narrower law"));
    }
    let means = Vec::from_iter(masses(cuts, sigma).iter().zip(law).map(|(part, mass)| part / mass));
    let relative = |power: f64| {
        let raised = Vec::from_iter(means.iter().map(|mean| (mean / means[means.len() - 1]).powf(power)));
        let mean: f64 = raised.iter().zip(law).map(|(value, mass)| value * mass).sum();
        raised.into_iter().map(move |value| value / mean)
    };
    let variance =
        |power| relative(power).zip(law).map(|(value, mass)| mass * (value - 1.0).powi(2)).sum::<f64>();
    let power = crossing(|power| -variance(power), -wanted);
    Ok(relative(power).map(|value| value * median * (sigma * sigma / 2.0).exp()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
        let near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0));
        assert!(near && found.len() == expected.len(), "found {found:?}, expected {expected:?}");
    }

    /// Max (1960), "Quantizing for minimum distortion", table I: the upper levels, and the mean squared error.
    #[test]
    fn the_normal_law_has_the_published_levels() {
        let table: [(usize, &[f64], f64); 5] = [
            (2, &[0.7980], 0.3634),
            (3, &[0.0, 1.224], 0.1902),
            (4, &[0.4528, 1.510], 0.1175),
            (5, &[0.0, 0.7646, 1.724], 0.07994),
            (8, &[0.2451, 0.7560, 1.344, 2.152], 0.03454),
        ];
        for (points, levels, error) in table {
            let (values, _) = NamedLaw::Normal { mean: 0.0, sd: 1.0 }.quantise(points).unwrap();
            let unstretched = values[points / 2..].iter().map(|value| value * f64::sqrt(1.0 - error));
            assert_near(&Vec::from_iter(unstretched), levels, 3e-4);
        }
    }

    #[test]
    fn each_cut_is_halfway_between_its_cells_means() {
        for points in (2..40).chain([100, 333, MAX_POINTS]) {
            let cuts = normal_cuts(points);
            let means = means(&cuts, &masses(&cuts, 0.0), density);
            let halfway = Vec::from_iter(means.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0));
            assert_near(&cuts[1..points], &halfway, 1e-11);
        }
    }

    #[test]
    fn the_mean_and_the_variance_are_kept() {
        let log_mean = 2.0 * f64::exp(0.18);
        let laws = [
            (NamedLaw::Normal { mean: 1.0, sd: 0.2 }, 1.0, 0.04),
            (NamedLaw::LogNormal { median: 2.0, sigma: 0.6 }, log_mean, log_mean.powi(2) * f64::exp_m1(0.36)),
            (NamedLaw::Uniform { min: 1.0, max: 4.0 }, 2.5, 0.75),
            (NamedLaw::Student { mean: -1.0, scale: 2.0, df: 2.5 }, -1.0, 20.0),
            (NamedLaw::Student { mean: 0.0, scale: 1.0, df: 1e6 }, 0.0, 1.0 / (1.0 - 2e-6)),
        ];
        for (named, mean, variance) in laws {
            for points in [2, 3, 4, 9, 50, MAX_POINTS] {
                let (values, law) = named.quantise(points).unwrap();
                let moment = |power| values.iter().zip(&law).map(|(x, p)| p * (x - mean).powi(power)).sum();
                assert_near(&[0, 1, 2].map(moment), &[1.0, 0.0, variance], 1e-12);
                assert!(values.len() == points && values.is_sorted_by(|a, b| a < b), "{named:?}, {points}");
                match named {
                    NamedLaw::LogNormal { .. } => assert!(values[0] > 0.0),
                    NamedLaw::Uniform { min, max } => assert!(min < values[0] && values[points - 1] < max),
                    _ => {}
                }
            }
        }
    }

    /// With 2 degrees of freedom, the quantile q of p is (2p - 1) / sqrt(2p(1 - p)), whose integral is known.
    #[test]
    fn a_law_without_a_variance_keeps_its_cells_means() {
        let (values, law) = NamedLaw::Student { mean: 0.0, scale: 1.0, df: 2.0 }.quantise(9).unwrap();
        let integral = |p: f64| -(2.0 * p * (1.0 - p)).max(0.0).sqrt();
        for at in 0..8 {
            let below: f64 = law[..at].iter().sum();
            assert_near(&values[at..=at], &[(integral(below + law[at]) - integral(below)) / law[at]], 1e-10);
        }
        let (values, _) = NamedLaw::Student { mean: 0.0, scale: 1.0, df: 1.01 }.quantise(MAX_POINTS).unwrap();
        assert!(values.is_sorted_by(|a, b| a < b) && values[0].is_finite());
    }
}
