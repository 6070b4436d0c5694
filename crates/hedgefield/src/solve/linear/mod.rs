//! The linear system of one Markov chain, (I - β P) x = b, solved by the cheapest method that works.

mod eliminate;
mod iterate;
mod matrix;

use eliminate::Factors;
pub(super) use matrix::{Block, Matrix, RowWriter};

use crate::error::Result;
use crate::progress::Observer;

/// With up to this many entries, elimination is tried first.
const SMALL: usize = 50_000;

/// Krylov steps get another try after an elimination with this many factors for each entry of the matrix.
const HEAVY_FILL: usize = 8;

/// The methods in the order tried. The chains of one problem are much alike, so one that fails is seldom tried again.
#[derive(Clone, Copy, Default, PartialEq)]
enum Method {
    /// Elimination in the states' own order, for small chains.
    #[default]
    Small,
    /// Plain steps: for chains that soon forget where they began.
    Mixing,
    /// Elimination in the states' own order, for chains that move to neighbours.
    Narrow,
    /// For most others.
    Krylov,
    /// Elimination in an order that limits the fill.
    Reordered,
    /// Krylov steps again, taking whatever they reach.
    Last,
}

#[derive(Default)]
pub(super) struct System {
    pub matrix: Matrix,
    /// A residual that will do for a chain that mixes quickly, where the error is no larger than it.
    pub rough: f64,
    method: Method,
}

impl System {
    /// Replaces b by x, to within about `tolerance` in the residual.
    ///
    /// `anchors` is for a chain made of closed classes, and gives each row one state of its class. The
    /// system is then (I - P) x + x(anchor) = b, so that x(anchor) is the class's long-run mean of b.
    pub fn solve(
        &mut self,
        anchors: Option<&[u32]>,
        b: &mut Vec<f64>,
        tolerance: f64,
        observer: &dyn Observer,
    ) -> Result<()> {
        let matrix = &self.matrix;
        if let Some(upwards) = matrix.one_way() {
            matrix.pass(upwards, b, |_, old| old);
            return Ok(());
        }
        let narrow = || Factors::narrow(matrix).map(|factors| direct(matrix, &factors, anchors, b));
        loop {
            let (solution, fallback) = match self.method {
                Method::Small if matrix.entries() > SMALL => (None, Method::Mixing),
                Method::Small => (narrow(), Method::Mixing),
                Method::Mixing => (mixing(matrix, anchors, b, tolerance.max(self.rough)), Method::Narrow),
                Method::Narrow => (narrow(), Method::Krylov),
                Method::Krylov | Method::Last => {
                    let (x, reached) = iterate::by_krylov(matrix, anchors, b, tolerance, observer)?;
                    ((reached || self.method == Method::Last).then_some(x), Method::Reordered)
                }
                Method::Reordered => {
                    let factors = Factors::reordered(matrix, observer)?;
                    // The first policies wander, but good ones often have a direction, which suits Krylov steps.
                    if factors
                        .as_ref()
                        .is_some_and(|factors| factors.entries() > HEAVY_FILL * matrix.entries())
                    {
                        self.method = Method::Krylov;
                    }
                    (factors.map(|factors| direct(matrix, &factors, anchors, b)), Method::Last)
                }
            };
            if let Some(x) = solution {
                *b = x;
                return Ok(());
            }
            self.method = fallback;
        }
    }
}

fn direct(matrix: &Matrix, factors: &Factors, anchors: Option<&[u32]>, b: &[f64]) -> Vec<f64> {
    let x = factors.solve(b);
    let Some(anchors) = anchors else { return x };
    // With a vanishing leak, x is the long-run mean over the leak. Without that mean, x is the rest.
    let mean = |anchor: u32| matrix.leak * x[anchor as usize];
    let rest = factors.solve(&b.iter().zip(anchors).map(|(b, &anchor)| b - mean(anchor)).collect::<Vec<_>>());
    rest.iter().zip(anchors).map(|(x, &anchor)| x - rest[anchor as usize] + mean(anchor)).collect()
}

fn mixing(matrix: &Matrix, anchors: Option<&[u32]>, b: &[f64], tolerance: f64) -> Option<Vec<f64>> {
    if !matrix.exits.is_empty() {
        return None;
    }
    let (x, constant) = iterate::by_mixing(matrix, b, tolerance)?;
    Some(match anchors {
        Some(anchors) => {
            x.iter().zip(anchors).map(|(own, &anchor)| own - x[anchor as usize] + constant).collect()
        }
        None => x.iter().map(|x| x + constant / matrix.leak).collect(),
    })
}
