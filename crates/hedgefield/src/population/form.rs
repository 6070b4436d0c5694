//! What is known of a model's functions from how they are written. Bounds on the best policy rest on it.

/// How a function bends in the *joint shares* of states and actions, the levers and the stocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Curvature {
    /// A constant, plus a multiple of each.
    Affine,
    /// Never below a tangent.
    Convex,
    /// Never above a tangent.
    Concave,
    /// It has no jumps.
    Continuous,
    /// It may jump, so its gradient may miss what matters.
    #[default]
    Unknown,
}

impl Curvature {
    /// What is true of both, and so of their sum.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Affine, own) | (own, Self::Affine) => own,
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            _ if self == other => self,
            _ => Self::Continuous,
        }
    }

    /// That of the function's negative.
    pub fn negated(self) -> Self {
        match self {
            Self::Convex => Self::Concave,
            Self::Concave => Self::Convex,
            own => own,
        }
    }
}

/// What holds of a step under every shock value. The default claims nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Form {
    /// Of each next share and stock.
    pub motion: Curvature,
    /// Of the payoff, in the model's own terms.
    pub payoff: Curvature,
    /// Two numbers that the payoff always lies between.
    pub payoff_range: Option<[f64; 2]>,
}
