//! Which balls share a vector. A ball's arithmetic is the same in every team that would admit it.

use std::cmp::Reverse;

use crate::ambiguity::{Ball, Shape, Transport};

/// The most balls in a team.
const WIDTH: usize = 8;

/// Balls that find their targets the same way.
pub(super) struct Team<'a> {
    /// Each lane's ball, and its index among all. Fixed balls come last.
    pub members: Vec<(usize, &'a Ball)>,
}

impl<'a> Team<'a> {
    /// Sorts balls around one law into few teams.
    pub fn split(balls: &'a [Ball]) -> Vec<Self> {
        let mut balls: Vec<_> = balls.iter().enumerate().collect();
        // A team is as slow as its polygon with the most corners.
        balls.sort_by_key(|(_, ball)| (ball.is_fixed(), Reverse(ball.corners().map(<[_]>::len))));
        let mut teams: Vec<Self> = Vec::new();
        for member in balls {
            match teams.iter_mut().find(|team| team.members.len() < WIDTH && team.admits(member.1)) {
                Some(team) => team.members.push(member),
                None => teams.push(Self { members: vec![member] }),
            }
        }
        teams
    }

    /// The ball whose shape decides the team's method.
    pub fn leader(&self) -> &'a Ball {
        self.members[0].1
    }

    fn admits(&self, ball: &Ball) -> bool {
        if self.leader().corners().is_some() || ball.corners().is_some() {
            return self.leader().corners().is_some() && ball.corners().is_some();
        }
        match (self.leader().shape(), ball.shape()) {
            // A fixed ball rides along at a prohibitive price, which cannot stop a free move.
            (leader, Shape::Point) => leader.transport().is_none_or(Transport::charges_every_move),
            (Shape::Wasserstein(a), Shape::Wasserstein(b)) => a.shares_costs(b),
            (Shape::Listed(a, first), Shape::Listed(b, second)) => a.shares_costs(b) && first == second,
            _ => false,
        }
    }
}
