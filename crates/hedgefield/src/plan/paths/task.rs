//! How long the training paths are, what each of their steps counts, and how much training is affordable.

use crate::ambiguity::Balls;
use crate::error::{Error, Result};
use crate::population::{Criterion, Model};
use crate::runtime::memory::check_memory;

/// The longest horizon. Every step of a path is kept for its gradient.
const MAX_HORIZON: usize = 20_000;

/// The most stages, each of which has its own biases. Past it, neighbouring steps share one.
const MAX_STAGES: usize = 500;

/// An endless path ends when this share of its weight is left, or after so many steps.
const TAIL: f64 = 3e-3;
const ENDLESS_STEPS: usize = 600;

/// The most windows of that length after the first, and the most times that a reward counts.
const MAX_WINDOWS: usize = 8;
const MAX_TAIL: f64 = 8.0;

/// The paths that a thread takes together, and the number of such blocks. Neither depends on the threads.
const BLOCK: usize = 16;
const BLOCKS: usize = 2;

/// About so many of a path's shocks are drawn evenly, and at most this share of them.
const EXPLORED: [f64; 2] = [0.5, 0.05];

/// See [`Decoder::pull_back_prices`](super::Decoder::pull_back_prices).
const LEAK: f64 = 0.02;

pub(super) struct Task {
    pub model: Model,
    pub balls: Balls,
    pub start: Vec<f64>,
    pub last: usize,
    /// What the decision at each step counts in the gradient, and its reward in the total.
    pub weights: Vec<f64>,
    /// The steps with any weight. An endless path that is cut short has more, only to show what these cause.
    pub counted: usize,
    /// Some such paths go on from their last counted step in the next iteration, for so many further windows.
    pub windows: usize,
    /// Under a discount, the rewards of such a path's last quarter count so many times, to stand for all later ones.
    tail: f64,
    pub exploration: f64,
    pub leak: f64,
    /// The critic forgets what lies beyond an endless path's end.
    pub critic_discount: f64,
    pub is_certain: bool,
}

impl Task {
    pub fn new(model: &Model, balls: &Balls) -> Result<Self> {
        let Some(start) = &model.start else {
            return Err(Error::invalid(
                "start",
                "the paths planner needs a first population",
                "give the model a `start`",
            ));
        };
        let (criterion, discount) = (model.criterion, model.criterion.discount());
        let steps = match criterion {
            Criterion::Horizon { steps, .. } => steps,
            Criterion::Discounted(_) => criterion.steps_until(TAIL).clamp(2, ENDLESS_STEPS),
            Criterion::Average => ENDLESS_STEPS,
        };
        if steps > MAX_HORIZON {
            let hint = format!("use at most {MAX_HORIZON}, a longer `duration`, or a discount alone");
            return Err(Error::invalid(
                "horizon",
                format!("{steps} steps are too many for the paths planner"),
                hint,
            ));
        }
        let numbers = steps
            * BLOCKS
            * BLOCK
            * (1 + model.structure().risk_list().len())
            * (model.situation_len() + 2 * model.decision_len() + 200);
        check_memory("horizon", 8.0 * numbers as f64, "use fewer steps or groups")?;
        let is_cut = criterion.horizon().is_none() && steps == ENDLESS_STEPS;
        let counted = if is_cut { steps / 2 } else { steps };
        let windows = match criterion {
            Criterion::Discounted(_) if is_cut => (criterion.steps_until(TAIL) / counted).min(MAX_WINDOWS),
            Criterion::Average => MAX_WINDOWS,
            _ => 0,
        };
        let first =
            if criterion == Criterion::Average { 1.0 / (counted * (windows + 1)) as f64 } else { 1.0 };
        let weight = |step: usize| if step < counted { first * discount.powi(step as i32) } else { 0.0 };
        let is_sure =
            |ball: &crate::ambiguity::Ball| ball.law().iter().filter(|&&chance| chance > 0.0).count() == 1;
        Ok(Self {
            start: model.situation(start),
            last: model.shock.needed_last(None)?,
            weights: (0..steps).map(weight).collect(),
            counted,
            windows,
            tail: if is_cut && discount < 1.0 {
                (1.0 - discount.powi(steps as i32 / 4)).recip().min(MAX_TAIL)
            } else {
                1.0
            },
            exploration: if model.shock.count() == 1 {
                0.0
            } else {
                (EXPLORED[0] / steps as f64).min(EXPLORED[1])
            },
            leak: LEAK,
            critic_discount: if is_cut { discount.min(1.0 - 8.0 / steps as f64) } else { discount },
            is_certain: (model.shock.count() == 1 || balls.is_fixed() && balls.all().iter().all(is_sure))
                && !model.structure().draws_more(),
            model: model.clone(),
            balls: balls.clone(),
        })
    }

    /// The draws that are stratified across the paths: each step's shock, and then each of the unknowns.
    pub fn draws(&self) -> usize {
        self.weights.len() + self.model.structure().unknowns.list.len()
    }

    /// Whether an adversary has more than one law to pick from.
    pub fn is_contested(&self) -> bool {
        self.model.shock.count() > 1 && !self.balls.is_fixed()
    }

    /// The stages of a schedule, and of a policy with feedback.
    pub fn stages(&self) -> [usize; 2] {
        let all = self.counted.min(MAX_STAGES);
        [all, if self.model.criterion.horizon().is_some() { all } else { 1 }]
    }

    /// The paths of each block. Where calls are costly, or nothing is random, one block does.
    pub fn blocks(&self) -> Vec<std::ops::Range<usize>> {
        match (self.is_certain, self.model.dynamics.is_costly()) {
            (true, _) => std::iter::once(0..BLOCK).collect(),
            (_, true) => std::iter::once(0..BLOCKS * BLOCK).collect(),
            _ => (0..BLOCKS).map(|block| block * BLOCK..(block + 1) * BLOCK).collect(),
        }
    }

    /// How many times the reward of a step counts for the decisions before it.
    pub fn repeats(&self, step: usize) -> f64 {
        if 4 * step >= 3 * self.weights.len() { self.tail } else { 1.0 }
    }

    /// Whether a path goes on through the later windows. It takes over from the one two places before it.
    pub fn goes_on(&self, path: usize) -> bool {
        self.windows > 0 && path % 4 >= 2
    }

    /// Whether a path strays from the true start. Where nothing is random, half do, and under observations a quarter.
    pub fn strays(&self, path: usize) -> bool {
        let among =
            if self.is_certain { 2 } else { self.model.structure().observations.as_ref().map_or(8, |_| 4) };
        path % among == among - 1
    }
}
