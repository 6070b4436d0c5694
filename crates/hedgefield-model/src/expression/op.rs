//! The arithmetic, written once for constants and for blocks of cases.
//!
//! An undefined operand gives an undefined result, unless [`Op::If`] or [`Op::Weigh`] passes it over.

use hedgefield::elementary::{MAX_ANGLE, exp, expm1, near_cos, near_sin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Min,
    Max,
    Less,
    LessEqual,
    Equal,
    NotEqual,
    Neg,
    Abs,
    Sign,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sqrt,
    Sin,
    Cos,
    Floor,
    Round,
    /// The operand if it is finite, and otherwise 0.
    Finite,
    If,
    /// A product in which a first factor of 0 wins over anything.
    Weigh,
}

impl Op {
    /// How many of `a`, `b` and `c` it reads.
    pub fn arity(self) -> usize {
        match self {
            Self::Neg
            | Self::Abs
            | Self::Sign
            | Self::Exp
            | Self::Expm1
            | Self::Log
            | Self::Log1p
            | Self::Sqrt
            | Self::Sin
            | Self::Cos
            | Self::Floor
            | Self::Round
            | Self::Finite => 1,
            Self::If => 3,
            _ => 2,
        }
    }

    #[inline(always)]
    pub fn apply(self, a: f64, b: f64, c: f64) -> f64 {
        let pick = |first: bool, this: f64, that: f64| if first { this } else { that };
        let defined = |value: f64| pick(a.is_nan() | b.is_nan(), f64::NAN, value);
        let truth = |holds: bool| defined(pick(holds, 1.0, 0.0));
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => defined(a.powf(b)),
            Self::Min => pick((a < b) | a.is_nan(), a, b),
            Self::Max => pick((a > b) | a.is_nan(), a, b),
            Self::Less => truth(a < b),
            Self::LessEqual => truth(a <= b),
            Self::Equal => truth(a == b),
            Self::NotEqual => truth(a != b),
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Sign => pick(a > 0.0, 1.0, pick(a < 0.0, -1.0, a)),
            Self::Exp => exp(a),
            Self::Expm1 => expm1(a),
            Self::Log => a.ln(),
            Self::Log1p => a.ln_1p(),
            Self::Sqrt => a.sqrt(),
            Self::Sin if a.abs() <= MAX_ANGLE => near_sin(a),
            Self::Cos if a.abs() <= MAX_ANGLE => near_cos(a),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Floor => a.floor(),
            Self::Round => a.round(),
            Self::Finite => pick(a.abs() <= f64::MAX, a, 0.0),
            Self::If => pick(a.is_nan(), a, pick(a == 0.0, c, b)),
            Self::Weigh => pick(a == 0.0, 0.0, a * b),
        }
    }
}
