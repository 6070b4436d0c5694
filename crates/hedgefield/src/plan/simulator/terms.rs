//! What a fit is made of: variables, shaped into factors, multiplied into terms.
//!
//! A population's step is linear in the joint shares of states and actions, with coefficients that depend on the
//! population and the shock. So it is a short sum of products of those, which this vocabulary can say.

use crate::population::{Batch, Model};

/// The most factors in a term.
pub(super) const DEGREE: usize = 4;

/// With more shock values than this, only their positions are variables.
const NAMED_SHOCKS: usize = 12;

/// A number that can be read off a case.
#[derive(Clone, Copy, Debug)]
pub(super) enum Input {
    Situation(usize),
    /// The share of everybody who is in a state and takes an action, given by its entry of the decision.
    Joint {
        state: usize,
        entry: usize,
    },
    Lever {
        entry: usize,
    },
}

impl Input {
    #[inline(always)]
    fn read(self, batch: &Batch, case: usize) -> f64 {
        match self {
            Self::Situation(entry) => batch.situation(entry)[case],
            Self::Joint { state, entry } => batch.share(state)[case] * batch.decision(entry)[case],
            Self::Lever { entry } => batch.decision(entry)[case],
        }
    }

    /// Passes on a derivative in this input.
    #[inline(always)]
    pub fn add_slope(self, batch: &Batch, case: usize, slope: f64, gradient: &mut Batch) {
        match self {
            Self::Situation(entry) => gradient.situation_mut(entry)[case] += slope,
            Self::Joint { state, entry } => {
                gradient.situation_mut(state)[case] += slope * batch.decision(entry)[case];
                gradient.decision_mut(entry)[case] += slope * batch.share(state)[case];
            }
            Self::Lever { entry } => gradient.decision_mut(entry)[case] += slope,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Variable {
    /// A weighted sum of inputs.
    Sum(Vec<(Input, f64)>),
    /// A number for each shock value: a coordinate, or else 1 for one value alone.
    Shock {
        by_value: Vec<f64>,
        is_indicator: bool,
    },
    Step,
}

impl Variable {
    /// A model's variables. Saved fits refer to them by their places, so this list must never change.
    pub fn list(model: &Model) -> Vec<Self> {
        let (states, actions, cells) =
            (model.states.count(), model.actions.count(), model.structure().cells());
        let total = |inputs: Vec<Input>| Self::Sum(inputs.into_iter().map(|input| (input, 1.0)).collect());
        let mut all =
            Vec::from_iter((0..model.known_len()).map(|entry| total(vec![Input::Situation(entry)])));
        let mut takers = vec![Vec::new(); actions];
        for (state, allowed) in model.allowed.iter().enumerate() {
            let open = allowed.actions(actions);
            for &action in &open {
                let joint = Input::Joint { state, entry: state * actions + action };
                all.extend((open.len() > 1).then(|| total(vec![joint])));
                takers[action].push(joint);
            }
        }
        all.extend(takers.into_iter().filter(|joints| actions > 1 && joints.len() > 1).map(total));
        all.extend((states * actions..model.decision_len()).map(|entry| total(vec![Input::Lever { entry }])));
        if cells > 1 {
            all.extend(
                (0..states)
                    .step_by(cells)
                    .map(|first| total((first..first + cells).map(Input::Situation).collect())),
            );
        }
        if let Some(positions) = &model.states.positions {
            let mean = |axis: usize| {
                Self::Sum(
                    (0..states).map(|state| (Input::Situation(state), positions[state][axis])).collect(),
                )
            };
            all.extend((0..positions[0].len()).map(mean));
        }
        let (values, shocks) = (&model.shock.values, model.shock.count());
        for shock in (0..shocks).filter(|_| (2..=NAMED_SHOCKS).contains(&shocks)) {
            all.push(Self::Shock {
                by_value: (0..shocks).map(|own| f64::from(own == shock)).collect(),
                is_indicator: true,
            });
        }
        for axis in (0..values[0].len()).filter(|_| shocks > 1) {
            all.push(Self::Shock {
                by_value: values.iter().map(|value| value[axis]).collect(),
                is_indicator: false,
            });
        }
        all.push(Self::Step);
        all
    }

    #[inline(always)]
    pub fn read(&self, batch: &Batch, case: usize, shock: usize) -> f64 {
        match self {
            Self::Sum(inputs) => inputs.iter().map(|&(input, weight)| weight * input.read(batch, case)).sum(),
            Self::Shock { by_value, .. } => by_value[shock],
            Self::Step => batch.step() as f64,
        }
    }

    pub fn is_indicator(&self) -> bool {
        matches!(self, Self::Shock { is_indicator: true, .. })
    }
}

/// A function of a variable x and a knot k.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Shape {
    /// x itself.
    Plain,
    /// max(x - k, 0), as in a cost that begins at a capacity.
    Above,
    /// max(k - x, 0).
    Below,
    /// x / (|x| + k), as in a flow that crowding slows.
    Saturating,
}

impl Shape {
    /// In the order by which saved fits number them.
    pub const ALL: [Self; 4] = [Self::Plain, Self::Above, Self::Below, Self::Saturating];
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Factor {
    pub variable: usize,
    pub shape: Shape,
    pub knot: f64,
}

impl Factor {
    pub fn plain(variable: usize) -> Self {
        Self { variable, shape: Shape::Plain, knot: 0.0 }
    }

    #[inline(always)]
    pub fn value(self, x: f64) -> f64 {
        match self.shape {
            Shape::Plain => x,
            Shape::Above => (x - self.knot).max(0.0),
            Shape::Below => (self.knot - x).max(0.0),
            Shape::Saturating => x / (x.abs() + self.knot),
        }
    }

    #[inline(always)]
    pub fn slope(self, x: f64) -> f64 {
        match self.shape {
            Shape::Plain => 1.0,
            Shape::Above => f64::from(x > self.knot),
            Shape::Below => -f64::from(x < self.knot),
            Shape::Saturating => self.knot / (x.abs() + self.knot).powi(2),
        }
    }
}

/// A product of factors, which are kept in order so that equal terms compare equal.
#[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
pub(super) struct Term(pub Vec<Factor>);

impl Term {
    pub fn times(&self, factor: Factor) -> Self {
        let mut factors = self.0.clone();
        factors.insert(factors.partition_point(|own| *own < factor), factor);
        Self(factors)
    }

    pub fn without(&self, place: usize) -> Self {
        let mut factors = self.0.clone();
        factors.remove(place);
        Self(factors)
    }
}

/// Terms with their coefficients.
pub(super) type Formula = Vec<(Term, f64)>;
