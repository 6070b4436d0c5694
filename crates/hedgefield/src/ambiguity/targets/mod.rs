//! A learner's sampled target, [`Ball::target`], for several balls side by side in vector lanes.
//!
//! Any shape is served lane by lane from [`Ball::worst`]. The common ones also have a vector form, which
//! gives beside it the measured gain that it is kept for. No lane's arithmetic depends on its neighbours.

mod cutting_planes;
mod dual;
mod hinges;
mod tilt;

use std::cmp::Reverse;

use fearless_simd::Simd;

use super::{Ball, Balls, Shape, Transport};
use crate::runtime::lanes::{LANES, Lanes};
pub(crate) use dual::Dual;
pub(crate) use hinges::Hinges;

/// How the targets of some balls around one law are found.
pub(crate) enum Targets<'a, V> {
    /// With no adversary, the target is the drawn outcome.
    Nominal,
    Hinges(Box<Hinges<V>>),
    Dual(Box<Dual<'a, V>>),
}

impl<'a, V: Copy> Targets<'a, V> {
    /// The balls are those of one of [`batches`]. The first one's shape decides the method.
    pub fn new<S: Simd>(simd: S, balls: Vec<&'a Ball>) -> Self
    where
        V: Lanes<S>,
    {
        match Hinges::new(simd, &balls) {
            Some(hinges) => Self::Hinges(Box::new(hinges)),
            None if balls[0].is_fixed() => Self::Nominal,
            None => Self::Dual(Box::new(Dual::new(simd, balls))),
        }
    }
}

impl Balls {
    /// Whether there is one ball, whose dual takes a search that eight updates can share.
    pub fn has_vector_search(&self) -> bool {
        let searched =
            |shape: &Shape| matches!(shape, Shape::Wasserstein(_) | Shape::Listed(..) | Shape::Entropy(_));
        matches!(self.all(), [only] if searched(only.shape()))
    }
}

/// Sorts the indices of balls around one law into few batches, each of which fits in a vector.
pub(crate) fn batches(balls: &[Balls]) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..balls.len());
    // A batch is as slow as its polygon with the most corners.
    order.sort_by_key(|&at| (balls[at].is_fixed(), Reverse(balls[at].at(0).corners().map(<[_]>::len))));
    let mut batches: Vec<Vec<usize>> = Vec::new();
    for index in order {
        let admits = |first: &Balls| first.all().iter().zip(balls[index].all()).all(|(a, b)| can_join(a, b));
        match batches.iter_mut().find(|batch| batch.len() < LANES && admits(&balls[batch[0]])) {
            Some(batch) => batch.push(index),
            None => batches.push(vec![index]),
        }
    }
    // Two searches are quicker apart, where each fills every lane with updates of its own.
    let apart = |batch: &Vec<usize>| batch.len() == 2 && balls[batch[0]].has_vector_search();
    let split = |batch: &Vec<usize>| if apart(batch) { 1 } else { LANES };
    batches.iter().flat_map(|batch| batch.chunks(split(batch)).map(<[_]>::to_vec)).collect()
}

/// Whether the method of a batch's first ball serves another, with the arithmetic that it would have alone.
fn can_join(first: &Ball, ball: &Ball) -> bool {
    if first.corners().is_some() || ball.corners().is_some() {
        return first.corners().is_some() && ball.corners().is_some();
    }
    match (first.shape(), ball.shape()) {
        (Shape::Point, Shape::Point) | (Shape::Entropy(_), Shape::Entropy(_)) => true,
        // A fixed ball joins at a prohibitive price, which cannot stop a free move.
        (first, Shape::Point) => first.transport().is_some_and(Transport::charges_every_move),
        (Shape::Wasserstein(a), Shape::Wasserstein(b)) => a.shares_costs(b),
        (Shape::Listed(a, first), Shape::Listed(b, second)) => a.shares_costs(b) && first == second,
        _ => false,
    }
}
