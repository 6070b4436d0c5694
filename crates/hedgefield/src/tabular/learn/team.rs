//! Which balls share a vector. A ball's arithmetic is the same in every team that would admit it.

use std::cmp::Reverse;

use super::solo::looks_ahead;
use crate::ambiguity::{Ball, Balls, Shape, Transport};

/// The most balls in a team.
const WIDTH: usize = 8;

/// Balls that find their targets the same way.
pub(super) struct Team<'a> {
    /// Each lane's ball, and its index among all. Fixed balls come last.
    pub members: Vec<(usize, &'a Balls)>,
}

impl<'a> Team<'a> {
    /// Sorts balls around one law into few teams, and gives the indices of those that are quicker alone.
    pub fn split(balls: &'a [Balls]) -> (Vec<Self>, Vec<usize>) {
        let mut balls: Vec<_> = balls.iter().enumerate().collect();
        // A team is as slow as its polygon with the most corners.
        balls.sort_by_key(|(_, ball)| (ball.is_fixed(), Reverse(ball.at(0).corners().map(<[_]>::len))));
        let mut teams: Vec<Self> = Vec::new();
        for member in balls {
            match teams.iter_mut().find(|team| team.members.len() < WIDTH && team.admits(member.1)) {
                Some(team) => team.members.push(member),
                None => teams.push(Self { members: vec![member] }),
            }
        }
        // Alone, a ball that needs a dual fills every lane with visits of its own.
        let (teams, small): (Vec<_>, Vec<_>) = teams
            .into_iter()
            .partition(|team| team.members.len() > if looks_ahead(team.members[0].1) { 2 } else { 1 });
        (teams, small.iter().flat_map(|team| &team.members).map(|member| member.0).collect())
    }

    /// Each lane's ball around one row of the law. The first one's shape decides the method.
    pub fn around(&self, row: usize) -> Vec<&'a Ball> {
        self.members.iter().map(|(_, balls)| balls.at(row)).collect()
    }

    fn admits(&self, balls: &Balls) -> bool {
        self.members[0].1.all().iter().zip(balls.all()).all(|(leader, ball)| leads(leader, ball))
    }
}

fn leads(leader: &Ball, ball: &Ball) -> bool {
    if leader.corners().is_some() || ball.corners().is_some() {
        return leader.corners().is_some() && ball.corners().is_some();
    }
    match (leader.shape(), ball.shape()) {
        (Shape::Point, Shape::Point) | (Shape::Entropy(_), Shape::Entropy(_)) => true,
        // A fixed ball rides along at a prohibitive price, which cannot stop a free move.
        (leader, Shape::Point) => leader.transport().is_some_and(Transport::charges_every_move),
        (Shape::Wasserstein(a), Shape::Wasserstein(b)) => a.shares_costs(b),
        (Shape::Listed(a, first), Shape::Listed(b, second)) => a.shares_costs(b) && first == second,
        _ => false,
    }
}
