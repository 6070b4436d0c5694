//! How good a learned policy is, and why its run ended.

use hedgefield::population::Sense;
use hedgefield::{Quality, Stop};
use hedgefield_model::Setting;
use schemars::JsonSchema;
use serde::Serialize;

use crate::text;

/// How good a learned policy is.
#[derive(Serialize, JsonSchema)]
pub struct PolicyQuality {
    /// The first run's policy's own worst-case value: on the real population if it has a `standard_error`.
    pub policy_value: f64,
    /// The standard error of `policy_value`, if that was simulated.
    pub standard_error: Option<f64>,
    /// The value that `solve` reaches on the real population, if `shortfall` is measured from that.
    pub planner_value: Option<f64>,
    /// The share of the best value by which the policy misses it. Unless `measured`, it is an upper bound. It is null
    /// if it is unknown, as when `policy_value` could not be found accurately.
    pub shortfall: f64,
    /// Whether that is at most 2%.
    pub good: bool,
    /// What ended the runs: the given "updates", a "good" policy, or about a minute's "work".
    pub stopped_by: Stop,
    #[serde(skip)]
    measured: bool,
}

impl PolicyQuality {
    /// `value` is the policy's on its own table.
    pub(crate) fn new(quality: Quality, value: f64, measured: bool) -> Self {
        let Quality { shortfall, stopped_by, real } = quality;
        Self {
            policy_value: real.map_or(value, |real| real.value),
            standard_error: real.map(|real| real.standard_error),
            planner_value: real.and_then(|real| real.planner),
            shortfall,
            good: quality.is_good(),
            stopped_by,
            measured,
        }
    }

    /// How far the policy is from the best, to follow "it is".
    fn distance(&self) -> String {
        let share = format!("{}%", text::rounded(100.0 * self.shortfall, 2));
        let best = self
            .planner_value
            .map_or("the best".into(), |own| format!("the planner's {}", text::rounded(own, 5)));
        match () {
            _ if self.shortfall == 0.0 => format!("no worse than {best}"),
            _ if self.shortfall.is_infinite() && self.measured => format!("worse than {best}, which is 0"),
            _ if !self.shortfall.is_finite() => format!("an unknown distance from {best}"),
            _ if self.measured => format!("{share} worse than {best}"),
            _ => format!("at most {share} worse than {best}, by its Bellman residual"),
        }
    }

    /// A paragraph for people.
    pub(crate) fn report(&self, sense: Sense) -> String {
        let value = match self.standard_error {
            Some(error) => {
                format!(
                    "{}, its worst-case {} on the real population",
                    text::estimate(self.policy_value, error),
                    sense.word()
                )
            }
            None if self.shortfall.is_nan() => {
                format!("perhaps {}, but its evaluation did not converge", text::value(self.policy_value))
            }
            None => format!("{}, its own {}, evaluated", text::value(self.policy_value), sense.word()),
        };
        let verdict = if self.good {
            "yes"
        } else if self.measured && !self.shortfall.is_nan() {
            "NO"
        } else {
            "NOT SHOWN"
        };
        let mut facts =
            vec![("Policy's value", value), ("Good", format!("{verdict}: it is {}", self.distance()))];
        facts.extend(match self.stopped_by {
            Stop::Updates => None,
            Stop::Good if self.standard_error.is_some() => {
                Some(("Stopped", "once the policy was good on its grid".into()))
            }
            Stop::Good => Some(("Stopped", "once the policy was good".into())),
            Stop::Work => Some(("Stopped", "after about a minute's work".into())),
        });
        format!("The first run's policy\n{}", text::facts(facts))
    }

    /// What is wrong with a run of so many updates whose length the user left open, and what to do.
    pub(crate) fn complaint(&self, updates: u64, setting: &Setting) -> Option<String> {
        let advice = match self.stopped_by {
            _ if self.good => return None,
            Stop::Updates => return None,
            Stop::Good => {
                "The grid is too coarse. Raise grid.max_points or grid.action_resolution, set learn.calls to learn without a grid, or use `solve`."
                    .into()
            }
            Stop::Work => {
                let (options, has_grid) = match setting {
                    Setting::Population(own) => (&own.options, true),
                    Setting::Mdp(own) => (&own.options, false),
                };
                let is_constant = options.learn.as_ref().is_some_and(|own| own.step_size.is_some());
                // Under a step that never falls, more updates leave Q as noisy as it is.
                let first = match is_constant {
                    true => "A constant step keeps Q noisy, however long it runs. Lower learn.step_size or leave it out,".into(),
                    false => format!("Set learn.updates well above {},", text::count(updates as f64)),
                };
                let coarser = if has_grid { " use a coarser grid.resolution," } else { "" };
                let measure = if self.measured { "" } else { " remove learn.exact to measure it," };
                format!("{first}{coarser}{measure} or use `solve`.")
            }
        };
        Some(format!("The learned policy is {}, and a good one is within 2%.\n{advice}", self.distance()))
    }
}
