//! What can go wrong. How a run ended is not an error: see `converged` on its result.

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why no answer could be given.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model or an option is wrong, or asks for more than the machine has.
    #[error("{key}: {problem}; {hint}")]
    Invalid {
        /// What sort of fault it is, for callers that treat some sorts apart.
        kind: ErrorKind,
        /// The dotted key at fault, as a model file spells it: `shock.law`, `transition.0.flow`.
        key: String,
        /// What is wrong, with the bad value.
        problem: String,
        /// What to do about it.
        hint: String,
    },
    /// The caller asked the run to stop.
    #[error("interrupted")]
    Interrupted,
}

/// The sorts of [`Error::Invalid`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A key's value is wrong.
    Input,
    /// The dynamics fail at one population, which the message names.
    AtPopulation,
    /// The model is too large for a grid.
    GridTooLarge,
}

impl Error {
    /// An [`Error::Invalid`].
    pub fn invalid(key: impl Into<String>, problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Invalid { kind: ErrorKind::Input, key: key.into(), problem: problem.into(), hint: hint.into() }
    }

    /// This error, as one of another kind.
    pub fn of_kind(mut self, new: ErrorKind) -> Self {
        if let Self::Invalid { kind, .. } = &mut self {
            *kind = new;
        }
        self
    }
}

/// A whole number for a message, with its thousands set apart.
pub(crate) fn count(number: f64) -> String {
    match number {
        f64::INFINITY => "1e308 or more".into(),
        1e18.. => format!("{number:.2e}"),
        _ => {
            let digits = format!("{number:.0}");
            let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
            groups.collect::<Vec<_>>().join(",")
        }
    }
}

/// Refuses a negative or non-finite number.
pub(crate) fn check_non_negative(key: &str, value: f64) -> Result<()> {
    if value.is_finite() && value >= 0.0 {
        return Ok(());
    }
    Err(Error::invalid(key, format!("{value} is not allowed here"), "use a finite number, 0 or more"))
}

/// How far from 1 the sum of a law may be; within it, the law is rescaled.
pub(crate) const LAW_SLACK: f64 = 1.000_001e-6;

/// Checks that `weights` is a law over `expected` things, and returns it rescaled to sum to 1.
pub fn checked_law(key: &str, weights: &[f64], expected: usize) -> Result<Vec<f64>> {
    if weights.len() != expected {
        let problem = format!("the law has {} weights for {expected} values", weights.len());
        return Err(Error::invalid(key, problem, "give one weight for each value, in the same order"));
    }
    for (index, &weight) in weights.iter().enumerate() {
        check_non_negative(&format!("{key}.{index}"), weight)?;
    }
    let sum: f64 = weights.iter().sum();
    if (sum - 1.0).abs() > LAW_SLACK {
        let problem = format!("the weights sum to {}, not 1", sum as f32);
        return Err(Error::invalid(key, problem, "change them so that they sum to 1"));
    }
    Ok(weights.iter().map(|weight| weight / sum).collect())
}
