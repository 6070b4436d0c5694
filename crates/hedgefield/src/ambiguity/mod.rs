//! The exact worst case over a ball of laws.
//!
//! For outcomes `o` and a reference law `p`, with `c(i, j) = |value_i - value_j|^q`,
//!
//! ```text
//! min { E_law[o] : W_q(law, p) <= radius }  =  max over λ >= 0 of  Σ_i p_i min_j (o_j + λ c(i, j)) - λ radius^q
//! ```
//!
//! The left side is a linear programme with one budget row, which a greedy method solves exactly.
//! Total variation is the case where every move costs 1. A Kullback-Leibler ball has a smooth dual.
//!
//! A new ambiguity set is one more [`Shape`], made in [`Ball::new`] and solved in [`Ball::worst`]. The solvers
//! and the learners need nothing else.

mod balls;
mod entropy;
mod greedy;
mod polygon;
mod rows;
pub(crate) mod targets;
#[cfg(test)]
pub(crate) mod tests;
mod transport;

pub(crate) use balls::Balls;
pub use greedy::Scratch;
use polygon::Corner;
pub(crate) use polygon::Polygon;
pub(crate) use rows::{Row, RowScratch, RowSets, RowShape, SPECK};
use transport::Transport;

use crate::error::{Error, Result, checked_law};
use crate::options::{AmbiguityKind, AmbiguityOptions};

/// The most values that a shock may take: a ball stores the cost of every move between two.
const MAX_SHOCK_VALUES: usize = 1000;

/// The laws that the adversary picks from.
#[derive(Clone, Debug)]
pub struct Ball {
    law: Vec<f64>,
    shape: Shape,
}

/// How a ball's worst case is found.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// The reference law alone.
    Point,
    /// A Wasserstein ball over at most three values, whose corners are listed.
    Polygon(Transport, Polygon),
    /// Any Wasserstein ball.
    Wasserstein(Transport),
    /// A Wasserstein ball whose dual is restricted to these prices, which rise.
    Listed(Transport, Vec<f64>),
    /// A Kullback-Leibler ball of this radius, which is positive.
    Entropy(f64),
}

impl Shape {
    pub fn transport(&self) -> Option<&Transport> {
        match self {
            Self::Point | Self::Entropy(_) => None,
            Self::Polygon(transport, _) | Self::Wasserstein(transport) | Self::Listed(transport, _) => {
                Some(transport)
            }
        }
    }
}

/// The adversary's best reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Worst {
    /// The mean outcome under the worst law.
    pub mean: f64,
    /// A maximiser λ of the dual, in outcome per unit of `radius^order`. It is infinite for a ball
    /// that holds the reference law alone.
    pub multiplier: f64,
}

impl Ball {
    /// The ball around `law` over the shock's `values`. `discount` scales `options.multipliers`.
    pub fn new(values: &[Vec<f64>], law: &[f64], options: &AmbiguityOptions, discount: f64) -> Result<Self> {
        options.validate()?;
        check_values(values)?;
        let law = checked_law("shock.law", law, values.len())?;
        let transport = match options.kind {
            AmbiguityKind::Wasserstein => Transport::new(values, options.radius, options.order),
            AmbiguityKind::TotalVariation => Transport::discrete(law.len(), options.radius),
            AmbiguityKind::Kl => {
                let moves = options.radius > 0.0 && law.iter().filter(|&&mass| mass > 0.0).count() > 1;
                return Ok(Self {
                    law,
                    shape: if moves { Shape::Entropy(options.radius) } else { Shape::Point },
                });
            }
        };
        let shape = if let Some(multipliers) = &options.multipliers {
            let mut prices: Vec<f64> =
                multipliers.iter().map(|multiplier| transport.price(multiplier * discount)).collect();
            prices.sort_by(f64::total_cmp);
            Shape::Listed(transport, prices)
        } else if transport.is_stuck(&law) {
            Shape::Point
        } else if let Some(polygon) = Polygon::new(&transport, &law) {
            Shape::Polygon(transport, polygon)
        } else {
            Shape::Wasserstein(transport)
        };
        Ok(Self { law, shape })
    }

    /// The ball that holds `law` alone: there is no adversary.
    pub fn fixed(law: &[f64]) -> Self {
        Self { law: law.to_vec(), shape: Shape::Point }
    }

    /// The reference law.
    pub fn law(&self) -> &[f64] {
        &self.law
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The corners, if they are listed.
    pub(crate) fn corners(&self) -> Option<&[Corner]> {
        match &self.shape {
            Shape::Polygon(_, polygon) => Some(&polygon.corners),
            Shape::Point if matches!(self.law.len(), 2 | 3) => Some(&[Corner::FIXED]),
            _ => None,
        }
    }

    /// Whether the worst law is always the reference law.
    pub fn is_fixed(&self) -> bool {
        matches!(self.shape, Shape::Point)
    }

    /// Whether the worst mean is the mean under the worst law. It is lower with `multipliers`.
    pub fn is_exact(&self) -> bool {
        !matches!(self.shape, Shape::Listed(..))
    }

    /// Minimises the mean of `outcomes` over the ball, and writes the minimising law to `law`.
    ///
    /// With `multipliers`, the mean is the best dual value among them; the law is still the exact one.
    ///
    /// # Panics
    /// Unless `outcomes` and `law` have one entry for each shock value.
    #[inline]
    pub fn worst(&self, outcomes: &[f64], law: &mut [f64], scratch: &mut Scratch) -> Worst {
        assert!(outcomes.len() == self.law.len() && law.len() == self.law.len(), "one entry per shock value");
        let (transport, mean, price) = match &self.shape {
            Shape::Point => {
                law.iter_mut().zip(&self.law).for_each(|(to, from)| *to = *from);
                return Worst { mean: dot(&self.law, outcomes), multiplier: f64::INFINITY };
            }
            Shape::Entropy(radius) => return entropy::worst(&self.law, *radius, outcomes, law),
            Shape::Polygon(transport, polygon) => {
                let (mean, price) =
                    polygon.worst([outcomes[0], outcomes[1], outcomes[outcomes.len() - 1]], law);
                (transport, mean, price)
            }
            Shape::Wasserstein(transport) => {
                let margin = scratch.spend(transport, transport.budget(), &self.law, outcomes, law);
                (transport, dot(law, outcomes), margin.price(outcomes))
            }
            Shape::Listed(transport, prices) => {
                scratch.spend(transport, transport.budget(), &self.law, outcomes, law);
                let (mean, price) = transport.best_of(prices, &self.law, outcomes);
                (transport, mean, price)
            }
        };
        Worst { mean, multiplier: transport.multiplier(price) }
    }

    /// A learner's target when `shock` is drawn from the reference law. Its mean is the worst mean, and
    /// it varies no more than the outcomes do. `law` is working space.
    ///
    /// For a transport ball it is the dual's integrand. The Kullback-Leibler dual's grows with the
    /// inverse of a rare shock's weight, so there it is the drawn outcome less what the adversary takes.
    #[inline]
    pub(crate) fn target(
        &self,
        shock: usize,
        outcomes: &[f64],
        law: &mut [f64],
        scratch: &mut Scratch,
    ) -> f64 {
        let worst = self.worst(outcomes, law, scratch);
        let Some(transport) = self.shape.transport() else {
            return outcomes[shock] - (dot(&self.law, outcomes) - worst.mean);
        };
        let price = transport.price(worst.multiplier);
        transport.transform(shock, price, outcomes) - price * transport.budget()
    }
}

#[inline]
fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

fn check_values(values: &[Vec<f64>]) -> Result<()> {
    if !(1..=MAX_SHOCK_VALUES).contains(&values.len()) {
        let problem = format!("the shock has {} values", values.len());
        return Err(Error::invalid("shock.values", problem, format!("give 1 to {MAX_SHOCK_VALUES}")));
    }
    for (index, value) in values.iter().enumerate() {
        let key = format!("shock.values.{index}");
        if value.len() != values[0].len() {
            let problem =
                format!("this value has {} parts and the first has {}", value.len(), values[0].len());
            return Err(Error::invalid(key, problem, "give every value the same length"));
        }
        if let Some(part) = value.iter().find(|part| !part.is_finite()) {
            return Err(Error::invalid(key, format!("{part} is not allowed here"), "use a finite number"));
        }
    }
    Ok(())
}
