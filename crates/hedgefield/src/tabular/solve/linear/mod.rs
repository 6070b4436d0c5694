//! The linear system of one Markov chain, (I - β P) x = b, solved by the cheapest method that works.

mod eliminate;
mod iterate;
mod matrix;

use eliminate::Factors;
pub(super) use matrix::{Block, Matrix};

use super::Game;
use crate::error::Result;
use crate::runtime::progress::Observer;

/// With up to this many entries, elimination is tried first.
const SMALL: usize = 50_000;

/// Krylov steps get another try after an elimination with this many factors for each entry of the matrix.
const HEAVY_FILL: usize = 8;

/// Chains are solved whole once a component has had more than this share of the states.
const MOST: f64 = 0.8;

/// Components with fewer states than this learn nothing from each other about which method works.
const LARGE_PART: usize = 500;

/// The methods in the order tried. The chains of one problem are much alike, so one that fails is seldom tried again.
#[derive(Clone, Copy, Default, PartialEq)]
enum LinearMethod {
    /// One strongly connected component at a time, for chains in which many states are never seen again.
    Parts,
    /// Elimination in the states' own order, for small chains.
    #[default]
    Small,
    /// Richardson steps: for chains that soon forget where they began.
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
    method: LinearMethod,
    /// The systems of the large components and of the small ones.
    parts: Option<Box<[Self; 2]>>,
}

impl System {
    /// A system for a game's chains under a discount. A population soon leaves most of its grid for good, so
    /// those are solved in parts, which halves the time for 100,000 points at a discount of 0.9999.
    pub fn of(game: Game, discount: f64) -> Self {
        let method = if game.mdp_rows().is_some() { LinearMethod::Small } else { LinearMethod::Parts };
        Self { matrix: Matrix::of(game.table.shape(), discount), method, ..Self::default() }
    }

    /// A system whose matrix is yet to be set, and in which many states may never be seen again.
    pub fn in_parts() -> Self {
        Self { method: LinearMethod::Parts, ..Self::default() }
    }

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
                LinearMethod::Parts => return self.by_parts(b, tolerance, observer),
                LinearMethod::Small if matrix.entries() > SMALL => (None, LinearMethod::Mixing),
                LinearMethod::Small => (narrow(), LinearMethod::Mixing),
                LinearMethod::Mixing => {
                    (mixing(matrix, anchors, b, tolerance.max(self.rough)), LinearMethod::Narrow)
                }
                LinearMethod::Narrow => (narrow(), LinearMethod::Krylov),
                LinearMethod::Krylov | LinearMethod::Last => {
                    let (x, reached) = iterate::by_krylov(matrix, anchors, b, tolerance, observer)?;
                    ((reached || self.method == LinearMethod::Last).then_some(x), LinearMethod::Reordered)
                }
                LinearMethod::Reordered => {
                    let factors = Factors::reordered(matrix, observer)?;
                    // The first policies wander, but good ones often have a direction, which suits Krylov steps.
                    if factors
                        .as_ref()
                        .is_some_and(|factors| factors.entries() > HEAVY_FILL * matrix.entries())
                    {
                        self.method = LinearMethod::Krylov;
                    }
                    (factors.map(|factors| direct(matrix, &factors, anchors, b)), LinearMethod::Last)
                }
            };
            if let Some(x) = solution {
                *b = x;
                return Ok(());
            }
            self.method = fallback;
        }
    }

    /// [`Self::solve`] if the chain soon forgets where it began, and whether it does.
    pub fn solve_if_mixing(&self, b: &mut Vec<f64>, tolerance: f64) -> bool {
        mixing(&self.matrix, None, b, tolerance).map(|x| *b = x).is_some()
    }

    fn by_parts(&mut self, b: &mut Vec<f64>, tolerance: f64, observer: &dyn Observer) -> Result<()> {
        let Self { matrix, method, parts, .. } = self;
        let (parts, mut x) = (parts.get_or_insert_default(), vec![0.0; b.len()]);
        let mut solve_part = |states: &[u32], x: &mut [f64]| {
            if states.len() as f64 > MOST * b.len() as f64 {
                *method = LinearMethod::Small;
            }
            parts[1].method = LinearMethod::Small;
            let part = &mut parts[usize::from(states.len() < LARGE_PART)];
            part.matrix.restrict(matrix, states);
            let mut own =
                states.iter().map(|&state| b[state as usize] + matrix.row_sum(state as usize, x)).collect();
            part.solve(None, &mut own, tolerance, observer)?;
            states.iter().zip(own).for_each(|(&state, own)| x[state as usize] = own);
            Ok(())
        };
        matrix.components(|states| {
            let &[state] = states else { return solve_part(states, &mut x) };
            x[state as usize] = matrix.solve_row(state as usize, b[state as usize], &x);
            Ok(())
        })?;
        *b = x;
        Ok(())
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
