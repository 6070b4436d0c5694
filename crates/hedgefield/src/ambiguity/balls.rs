//! The ball of each state of a table.
//!
//! With a persistent shock of K values, a state is `point * K + last`, and its ball lies around the
//! law's row `last`. An independent shock has one ball for all.

use std::sync::Arc;

use super::Ball;
use crate::error::Result;
use crate::options::AmbiguityOptions;
use crate::population::{Law, Shock};

/// One ball for each row of a law.
#[derive(Clone, Debug)]
pub(crate) struct Balls(Arc<[Ball]>);

impl Balls {
    pub fn new(shock: &Shock, options: &AmbiguityOptions, discount: f64) -> Result<Self> {
        let balls = shock.law.0.iter().map(|row| Ball::new(&shock.values, row, options, discount));
        balls.collect::<Result<_>>().map(Self)
    }

    /// One law, with no adversary.
    pub fn fixed(law: &[f64]) -> Self {
        Ball::fixed(law).into()
    }

    /// Each row of a law, with no adversary.
    pub fn fixed_rows(law: &Law) -> Self {
        Self(law.0.iter().map(|row| Ball::fixed(row)).collect())
    }

    pub fn all(&self) -> &[Ball] {
        &self.0
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }

    /// The ball of a state, or the one that follows a shock.
    #[inline]
    pub fn at(&self, state: usize) -> &Ball {
        if let [only] = &*self.0 { only } else { &self.0[state % self.rows()] }
    }

    pub fn is_fixed(&self) -> bool {
        self.0.iter().all(Ball::is_fixed)
    }

    pub fn is_exact(&self) -> bool {
        self.0.iter().all(Ball::is_exact)
    }
}

impl From<Ball> for Balls {
    fn from(ball: Ball) -> Self {
        Self(Arc::new([ball]))
    }
}
