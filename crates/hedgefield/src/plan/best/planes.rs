//! The search, and the highest point of the mean of its tangent planes.
//!
//! One plane would do at a smooth peak. At a kink, such as where the adversary is indifferent, none is level, but the
//! search goes to and fro, and their mean is.

use super::scenarios::{Scenarios, zeros};
use crate::error::Result;
use crate::population::{Batch, Domain, Model};
use crate::runtime::progress::Observer;

/// The first and the last step size, in logits. The adversary moves the same share of the way to its worst law.
const RATES: [f64; 2] = [0.3, 0.03];

/// The planes of this last share of the iterations count.
const KEPT: f64 = 0.5;

/// One step's part of a plane: for each node, a constant and a column of slopes for each entry of its decision.
/// In a concave model an action's slope is in its joint share, and otherwise in its chance.
struct Plane {
    constants: Vec<f64>,
    slopes: Batch,
}

impl Scenarios<'_> {
    /// Forgets the decisions, and gives each variable the same logit.
    pub fn restart(&mut self, logit: f64) {
        self.levels
            .iter_mut()
            .for_each(|level| level.ascent.restart(&self.decoder, level.nodes.len(), logit));
    }

    /// Improves the decisions, and returns for each first node a reward that none beat.
    pub fn bound(&mut self, iterations: usize, observer: &dyn Observer) -> Result<Vec<f64>> {
        let model = self.model;
        let blank = |count| Plane { constants: vec![0.0; count], slopes: zeros(model, count) };
        let mut planes = Vec::from_iter(self.levels.iter().map(|level| blank(level.nodes.len())));
        let rate =
            |iteration: usize| RATES[0] * (RATES[1] / RATES[0]).powf(iteration as f64 / iterations as f64);
        let first = ((1.0 - KEPT) * iterations as f64) as usize;
        // Weights that rise and fall smoothly cancel more of the going to and fro.
        let hump =
            |iteration: usize| ((iteration + 1).saturating_sub(first) * (iterations - iteration)) as f64;
        let total: f64 = (0..iterations).map(hump).sum();
        for iteration in 0..iterations {
            observer.tick(1)?;
            self.evaluate(if iteration == 0 { 1.0 } else { rate(iteration) })?;
            let (mut gradient, share) = (self.final_gradient()?, hump(iteration) / total);
            planes[0].constants.iter_mut().zip(self.reached()).for_each(|(own, value)| *own += share * value);
            for (step, plane) in planes.iter_mut().enumerate().rev() {
                gradient = self.pull_back(step, &gradient, true)?;
                let level = &mut self.levels[step];
                let added =
                    level.ascent.price(model, &self.decoder, &self.limits, &level.nodes, &mut gradient)?;
                level.ascent.climb(&self.decoder, &gradient, rate(iteration), iteration + 1);
                if share > 0.0 {
                    let weights = Vec::from_iter(level.weights.iter().map(|weight| share * weight));
                    plane
                        .constants
                        .iter_mut()
                        .zip(added.iter().zip(&weights))
                        .for_each(|(own, (a, b))| *own += a * b);
                    plane.add(model, self.is_concave, &level.nodes, &gradient, &weights);
                }
            }
        }
        self.highest(planes)
    }

    /// In a concave model this is one agent's dynamic programme, since a decision also moves the later shares.
    fn highest(&self, planes: Vec<Plane>) -> Result<Vec<f64>> {
        let (model, actions) = (self.model, self.model.actions.count());
        let open = Vec::from_iter(model.allowed.iter().map(|allowed| allowed.shares(actions)));
        let (mut later, mut heights) = (zeros(model, self.end.len()), vec![0.0; self.end.len()]);
        for (step, mut plane) in planes.into_iter().enumerate().rev() {
            let nodes = &self.levels[step].nodes;
            if self.is_concave {
                later = self.pull_back(step, &later, false)?;
                plane.add(model, true, nodes, &later, &vec![1.0; nodes.len()]);
            }
            let Plane { mut constants, slopes } = plane;
            for (node, (height, children)) in
                constants.iter_mut().zip(heights.chunks_exact(self.branches)).enumerate()
            {
                *height += children.iter().sum::<f64>();
                for (state, open) in open.iter().enumerate() {
                    let best = best_mix(open, |action| slopes.policy(state, action)[node]);
                    if self.is_concave {
                        later.situation_mut(state)[node] += best;
                    }
                    *height += if self.is_concave { best * nodes.share(state)[node] } else { best };
                }
                for (entry, lever) in model.structure().lever_entries().enumerate() {
                    let [low, high] = lever.domain.bounds().map(|end| end * slopes.lever(entry)[node]);
                    *height += low.max(high);
                }
            }
            heights = constants;
        }
        Ok(heights)
    }
}

impl Plane {
    /// Adds, times each node's weight, the plane with this gradient that is 0 at the node's decision.
    fn add(&mut self, model: &Model, per_head: bool, nodes: &Batch, gradient: &Batch, weights: &[f64]) {
        let (states, actions) = (model.states.count(), model.actions.count());
        for (state, (node, weight)) in
            (0..states).flat_map(|state| weights.iter().enumerate().map(move |own| (state, own)))
        {
            let slope = |action: usize| gradient.policy(state, action)[node];
            let mean: f64 =
                (0..actions).map(|action| nodes.policy(state, action)[node] * slope(action)).sum();
            let weight = if per_head { weight / nodes.share(state)[node] } else { *weight };
            for action in 0..actions {
                self.slopes.decision_mut(state * actions + action)[node] += weight * (slope(action) - mean);
            }
        }
        for entry in states * actions..model.decision_len() {
            for (node, weight) in weights.iter().enumerate() {
                let slope = weight * gradient.decision(entry)[node];
                self.slopes.decision_mut(entry)[node] += slope;
                self.constants[node] -= slope * nodes.decision(entry)[node];
            }
        }
    }
}

/// The greatest mean worth of a state's actions, each within its bounds.
fn best_mix(open: &[(usize, Domain)], worth: impl Fn(usize) -> f64) -> f64 {
    let mut ranked = Vec::from_iter(open.iter().map(|(action, domain)| (worth(*action), domain.bounds())));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut left = 1.0 - ranked.iter().map(|(_, [low, _])| low).sum::<f64>();
    let take = |(worth, [low, high]): (f64, [f64; 2])| {
        let more = left.min(high - low).max(0.0);
        left -= more;
        worth * (low + more)
    };
    ranked.into_iter().map(take).sum()
}
