//! The efficient frontier of two losses, by the dichotomic method of Aneja and Nair (1979).
//!
//! Each point minimises a weighted sum. The first two minimise one loss alone, which shows the range of both. Each later
//! sum is level along the chord of a wide gap, so its minimum is the point farthest below that chord. Only the
//! convex part of a frontier can be found so.

/// The share of the weight that the ends give the other loss, so that it is not wasted where that is free.
const END: f64 = 0.02;

/// Losses within this share of their range are the same, and so are weights within this share of each other.
const SAME_LOSS: f64 = 2e-3;
const SAME_WEIGHT: f64 = 0.02;

/// A gap waits while another is so many times as wide.
const WIDER: f64 = 3.0;

/// The weight of each loss, and the losses of the plan that is best for that sum.
pub type Solved = ([f64; 2], [f64; 2]);

/// A frontier in the making.
pub struct Frontier {
    /// The points so far, in the order in which their weights were given.
    pub solved: Vec<Solved>,
    /// The losses of an ordinary plan, beside which a difference may be too small to count.
    pub usual: [f64; 2],
}

impl Frontier {
    /// The weights to solve for next, on the way to at most so many `points`. At the end there are none.
    pub fn next(&self, points: usize) -> Vec<[f64; 2]> {
        if self.solved.len() < 2 {
            return vec![[1.0, 0.0], [0.0, 1.0]];
        }
        let (Some([across, up]), later) = (self.ranges(), &self.solved[2..]) else { return Vec::new() };
        if later.is_empty() {
            let shares = [1.0 - END, END, 0.5].into_iter().take(points);
            return shares.map(|share| [share / across, (1.0 - share) / up]).collect();
        }
        let gap = |pair: &[usize]| {
            let [left, right] = [self.solved[pair[0]].1, self.solved[pair[1]].1];
            let [wide, high] = [right[0] - left[0], left[1] - right[1]];
            ((wide / across).hypot(high / up), [high, wide])
        };
        let is_new =
            |[x, y]: &[f64; 2]| later.iter().all(|([a, b], _)| (x * b / (y * a)).ln().abs() > SAME_WEIGHT);
        let mut gaps = Vec::from_iter(self.efficient().windows(2).map(gap).filter(|gap| is_new(&gap.1)));
        gaps.sort_by(|a, b| b.0.total_cmp(&a.0));
        let wide = gaps.iter().take_while(|gap| WIDER * gap.0 >= gaps[0].0);
        wide.take(points.saturating_sub(later.len())).map(|gap| gap.1).collect()
    }

    /// How much each loss grows when only the other counts, unless one plan is best at both.
    fn ranges(&self) -> Option<[f64; 2]> {
        let [first, second] = [self.solved[0].1, self.solved[1].1];
        let ranges = [second[0] - first[0], first[1] - second[1]];
        (0..2).all(|axis| self.is_clear(axis, ranges[axis])).then_some(ranges)
    }

    /// Whether a difference is more than a planner's error.
    fn is_clear(&self, axis: usize, difference: f64) -> bool {
        difference
            > 1e-4
                * self.solved[0].1[axis].abs().max(self.solved[1].1[axis].abs()).max(self.usual[axis].abs())
    }

    /// The places of the points that no other beats at both losses, with the first loss rising. It needs the first two.
    pub fn efficient(&self) -> Vec<usize> {
        let Some(ranges) = self.ranges() else {
            return vec![usize::from(!self.is_clear(0, self.solved[1].1[0] - self.solved[0].1[0]))];
        };
        let (mut places, mut kept) = (Vec::from_iter(2..self.solved.len()), Vec::<usize>::new());
        places.sort_by(|&a, &b| self.solved[a].1[0].total_cmp(&self.solved[b].1[0]));
        for place in places {
            let step = |axis: usize| {
                kept.last()
                    .map(|&last| (self.solved[place].1[axis] - self.solved[last].1[axis]) / ranges[axis])
            };
            match step(0).zip(step(1)) {
                Some((across, up)) if up >= 0.0 || across.hypot(up) <= SAME_LOSS => continue,
                Some((0.0, _)) => _ = kept.pop(),
                _ => {}
            }
            kept.push(place);
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::Frontier;

    /// The efficient points among some plans, and how many solves found them.
    fn traced(plans: &[[f64; 2]], points: usize) -> (Vec<[f64; 2]>, usize) {
        let mut frontier = Frontier { solved: Vec::new(), usual: plans[0] };
        while let next @ [_, ..] = &frontier.next(points)[..] {
            frontier.solved.extend(next.iter().map(|&[x, y]| {
                let sum = |plan: &[f64; 2]| x * plan[0] + y * plan[1];
                ([x, y], *plans.iter().min_by(|a, b| sum(a).total_cmp(&sum(b))).unwrap())
            }));
        }
        (
            frontier.efficient().into_iter().map(|place| frontier.solved[place].1).collect(),
            frontier.solved.len(),
        )
    }

    #[test]
    fn it_finds_every_corner_and_then_stops() {
        let corners = [[0.0, 9e3], [1.0, 5e3], [3.0, 2e3], [6.0, 1e3], [10.0, 0.0]];
        let (found, solves) = traced(&[&[[0.0, 12e3], [4.0, 4e3]], &corners[..]].concat(), 50);
        assert_eq!(found, corners);
        assert!(solves <= 13, "{solves}");
    }

    #[test]
    fn it_keeps_to_its_points_and_knows_when_nothing_is_traded() {
        let curve =
            Vec::from_iter((0..=1000).map(|step| f64::from(step) / 1000.0).map(|x| [x, (1.0 - x).powi(2)]));
        assert_eq!(traced(&curve, 7).0.len(), 7);
        assert_eq!(traced(&[[1.0, 5.0], [1.0, 2.0], [3.0, 4.0]], 7), (vec![[1.0, 2.0]], 2));
    }
}
