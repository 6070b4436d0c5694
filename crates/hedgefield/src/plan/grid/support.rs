//! The pairs that a log visited: all that a policy learned from it may choose.

use std::ops::Range;

use crate::plan::grid::points::{Grid, Policies, Stencils};

pub(crate) struct Support {
    /// For each pair its point, and then the number of each state's law. Points never fall.
    pub pairs: Vec<u32>,
    states: usize,
    /// The points visited, rising.
    pub sites: Vec<Site>,
    /// The state whose share varies most among the sites, and the sites in order of that share.
    axis: usize,
    along: Vec<usize>,
}

pub(crate) struct Site {
    pub point: usize,
    pub shares: Vec<f64>,
    pub pairs: Range<usize>,
}

/// The grid point that has the most weight in a population's projection.
pub(crate) fn point_of(grid: &dyn Grid, shares: &[f64], located: &mut Stencils) -> usize {
    grid.locate(shares, located);
    let heavier = |best: (u32, f64), next: (u32, f64)| if next.1 > best.1 { next } else { best };
    located.corners(0).fold((0, 0.0), heavier).0 as usize
}

impl Support {
    /// `None` unless `pairs` are some pairs of this grid, in order.
    pub fn new(pairs: Vec<u32>, grid: &dyn Grid, policies: &Policies) -> Option<Self> {
        let counts: Vec<usize> = policies.counts().collect();
        let (states, mut sites) = (counts.len(), Vec::<Site>::new());
        for (index, pair) in pairs.chunks(1 + states).enumerate() {
            let (point, last) = (pair[0] as usize, sites.last().map(|site| site.point));
            let exist = pair[1..].iter().zip(&counts).filter(|(law, count)| (**law as usize) < **count);
            if exist.count() != states || point >= grid.points() || last > Some(point) {
                return None;
            } else if last != Some(point) {
                sites.push(Site { point, shares: grid.populations(point..point + 1), pairs: index..index });
            }
            sites.last_mut()?.pairs.end += 1;
        }
        let middle = &sites.get(sites.len() / 2)?.shares;
        let spread = |state: usize| sites.iter().map(|site| (site.shares[state] - middle[state]).abs()).sum();
        let axis = least((0..states).map(spread).map(|spread: f64| -spread)).0;
        let mut along: Vec<usize> = (0..sites.len()).collect();
        along.sort_by(|&a, &b| sites[a].shares[axis].total_cmp(&sites[b].shares[axis]));
        Some(Self { pairs, states, sites, axis, along })
    }

    /// The site that stands for a point, and whether it is that point.
    pub fn site_for(&self, point: usize, shares: &[f64]) -> (usize, bool) {
        if let Ok(site) = self.sites.binary_search_by_key(&point, |site| site.point) {
            return (site, true);
        }
        // No site is nearer than it is along the axis, so each side's search can stop early.
        let offset = |site: usize| self.sites[site].shares[self.axis] - shares[self.axis];
        let (below, above) = self.along.split_at(self.along.partition_point(|&site| offset(site) < 0.0));
        let mut best = (f64::INFINITY, 0);
        for side in [&mut below.iter().rev() as &mut dyn Iterator<Item = &usize>, &mut above.iter()] {
            for &site in side {
                if offset(site).abs() > best.0 {
                    break;
                }
                let next = (moved(&self.sites[site].shares, shares), site);
                best = if next < best { next } else { best };
            }
        }
        (best.1, false)
    }

    /// The choice at a population that gives each state the law it has in a pair.
    pub fn choice(&self, pair: usize, shares: &[f64], policies: &Policies) -> u32 {
        let laws = &self.pairs[pair * (1 + self.states) + 1..][..self.states];
        policies.choice_of(shares, &laws.iter().map(|&law| law as usize).collect::<Vec<_>>())
    }
}

/// The share of people who must move to turn one law into another: the total variation distance.
pub(crate) fn moved(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).map(|(from, to)| (from - to).abs()).sum::<f64>() / 2.0
}

/// The place of the first of the least distances, and that distance.
pub(crate) fn least(distances: impl Iterator<Item = f64>) -> (usize, f64) {
    distances.enumerate().fold((0, f64::INFINITY), |best, next| if next.1 < best.1 { next } else { best })
}
