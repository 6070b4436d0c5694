//! The values that a decision may take.

use super::Space;
use crate::error::{Error, LAW_SLACK, Result};

/// The most levels of one share or lever.
const MAX_LEVELS: usize = 1_000_000;

/// The action laws that the planner may choose in one state.
#[derive(Clone, Debug, PartialEq)]
pub enum Allowed {
    /// Any mix of all actions.
    Any,
    /// Any mix of these actions.
    Actions(Vec<usize>),
    /// For each of some actions, the shares it may take. The model's first action takes the rest,
    /// and combinations above 1 are dropped.
    Levels(Vec<(usize, Vec<f64>)>),
    /// Likewise, where some of the shares have a range.
    Ranges(Vec<(usize, Domain)>),
}

/// The values that a lever, or an action's share, may take. It displays in words.
#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    /// Any from `min` to `max`.
    Range {
        /// The least.
        min: f64,
        /// The greatest.
        max: f64,
    },
    /// These alone.
    Levels(Vec<f64>),
}

impl Domain {
    /// The least and the greatest value.
    pub fn bounds(&self) -> [f64; 2] {
        match self {
            Self::Range { min, max } => [*min, *max],
            Self::Levels(levels) => {
                [f64::min, f64::max].map(|pick| levels.iter().copied().reduce(pick).unwrap_or(f64::NAN))
            }
        }
    }

    /// The value that is nearest to any number.
    pub fn nearest(&self, number: f64) -> f64 {
        match self {
            Self::Range { min, max } => number.clamp(*min, *max),
            Self::Levels(levels) => {
                let nearer = |a: &f64, b: &f64| (a - number).abs().total_cmp(&(b - number).abs());
                levels.iter().copied().min_by(nearer).unwrap_or(f64::NAN)
            }
        }
    }

    /// Whether a number is one of its values.
    pub fn contains(&self, number: f64) -> bool {
        self.nearest(number) == number
    }

    pub(super) fn validate(&self, key: &str) -> Result<()> {
        let (problem, hint) = match self {
            Self::Range { min, max } if !(min.is_finite() && max.is_finite() && min <= max) => {
                (format!("{min} to {max} is not a range"), "give a finite `min`, and a `max` no less".into())
            }
            Self::Levels(levels) if !(1..=MAX_LEVELS).contains(&levels.len()) => {
                (format!("there are {} levels", levels.len()), format!("give 1 to {MAX_LEVELS}"))
            }
            Self::Levels(levels) if levels.iter().any(|level| !level.is_finite()) => {
                ("a level is not finite".into(), "use finite numbers".into())
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(key, problem, hint))
    }
}

impl std::fmt::Display for Domain {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Range { min, max } => write!(out, "{min} to {max}"),
            Self::Levels(levels) => {
                write!(out, "one of {}", Vec::from_iter(levels.iter().map(f64::to_string)).join(", "))
            }
        }
    }
}

impl Allowed {
    /// The inverse of [`Self::domains`].
    pub fn within(domains: Vec<(usize, Domain)>) -> Self {
        let levels = domains.iter().map(|(action, domain)| match domain {
            Domain::Levels(levels) => Some((*action, levels.clone())),
            Domain::Range { .. } => None,
        });
        levels.collect::<Option<_>>().map_or(Self::Ranges(domains), Self::Levels)
    }

    /// Which of so many actions an agent may take, rising.
    pub fn actions(&self, count: usize) -> Vec<usize> {
        let open = |action: &usize| match self {
            Self::Any => true,
            Self::Actions(listed) => listed.contains(action),
            Self::Levels(levels) => *action == 0 || levels.iter().any(|(listed, _)| listed == action),
            Self::Ranges(ranges) => *action == 0 || ranges.iter().any(|(listed, _)| listed == action),
        };
        (0..count).filter(open).collect()
    }

    /// The shares that each of some actions may take, if they are restricted. The model's first action takes the rest.
    pub fn domains(&self) -> Option<Vec<(usize, Domain)>> {
        match self {
            Self::Any | Self::Actions(_) => None,
            Self::Levels(all) => {
                Some(all.iter().map(|(action, own)| (*action, Domain::Levels(own.clone()))).collect())
            }
            Self::Ranges(ranges) => Some(ranges.clone()),
        }
    }

    /// Each of [`Self::actions`], with the shares that it may take.
    pub(crate) fn shares(&self, count: usize) -> Vec<(usize, Domain)> {
        let domains = self.domains().unwrap_or_default();
        let any = |action| (action, Domain::Range { min: 0.0, max: 1.0 });
        let share = |action| domains.iter().find(|own| own.0 == action).cloned().unwrap_or(any(action));
        self.actions(count).into_iter().map(share).collect()
    }

    /// Checks the actions and their shares. `key` is as `policy.S`.
    pub fn validate(&self, key: &str, actions: &Space) -> Result<()> {
        let domains = self.domains();
        let listed = match self {
            Self::Any => return Ok(()),
            Self::Actions(listed) => listed.clone(),
            _ => domains.iter().flatten().map(|(action, _)| *action).collect(),
        };
        let repeats = (0..listed.len()).any(|index| listed[..index].contains(&listed[index]));
        if listed.is_empty() || repeats || listed.iter().any(|&action| action >= actions.count()) {
            let hint = format!("name one or more of {}, each once", actions.names.join(", "));
            return Err(Error::invalid(key, "this is not a list of distinct actions", hint));
        }
        let mut least = 0.0;
        for (action, domain) in domains.iter().flatten() {
            let key = format!("{key}.{}", actions.names[*action]);
            if *action == 0 {
                let problem = format!("`{}` is the first action, so it takes the rest", actions.names[0]);
                return Err(Error::invalid(key, problem, "give levels for the other actions only"));
            }
            let is_share = |share: &f64| (0.0..=1.0).contains(share);
            match domain {
                Domain::Levels(shares) if shares.is_empty() || !shares.iter().all(is_share) => {
                    let problem = format!("{shares:?} is not a list of shares");
                    return Err(Error::invalid(key, problem, "give one or more numbers from 0 to 1"));
                }
                _ if !domain.bounds().iter().all(is_share) => {
                    let problem = format!("{domain} is not a range of shares");
                    return Err(Error::invalid(key, problem, "keep `min` and `max` from 0 to 1"));
                }
                _ => domain.validate(&key)?,
            }
            least += domain.bounds()[0];
        }
        if least > 1.0 + LAW_SLACK {
            return Err(Error::invalid(key, "every combination of levels is above 1", "add a lower level"));
        }
        Ok(())
    }
}
