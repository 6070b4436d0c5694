//! Mirror ascent on the decisions of one step's nodes, with Adam's step sizes.

use crate::control::{Enforcer, LIMIT_SLACK};
use crate::error::Result;
use crate::plan::paths::{Decoded, Decoder};
use crate::population::{Batch, Model};

/// No fraction starts below this, so that any can still grow.
const LEAST_FRACTION: f64 = 1e-3;

/// No logit grows past this, for the same reason.
const MAX_LOGIT: f64 = 12.0;

/// The shares of their past that the means of the gradient and of its square keep.
const MEMORY: [f64; 2] = [0.7, 0.97];

/// How often limits that overlap take turns to find their multipliers.
const TURNS: usize = 4;

pub(super) struct Ascent {
    /// A column for each of the decoder's variables, and then for the rest of each of its blocks.
    logits: Vec<f64>,
    moments: Vec<[f64; 2]>,
    decoded: Decoded,
}

impl Ascent {
    /// It starts near the decisions in a batch.
    pub fn new(decoder: &Decoder, nodes: &Batch) -> Self {
        let (count, mut fractions) = (nodes.len(), Vec::new());
        for own in &decoder.variables {
            fractions.extend(nodes.decision(own.entry).iter().map(|value| (value - own.low) / own.width));
        }
        for (block, node) in decoder.blocks.iter().flat_map(|block| (0..count).map(move |node| (block, node)))
        {
            fractions.push(1.0 - block.clone().map(|own| fractions[own * count + node]).sum::<f64>());
        }
        let logits = Vec::from_iter(fractions.iter().map(|own| own.max(LEAST_FRACTION).ln()));
        Self { moments: vec![[0.0; 2]; logits.len()], logits, decoded: Decoded::default() }
    }

    pub fn restart(&mut self, decoder: &Decoder, count: usize, logit: f64) {
        self.logits.fill(0.0);
        self.logits[..decoder.variables.len() * count].fill(logit);
        self.moments.fill([0.0; 2]);
    }

    /// Listed levels count as ranges, which only widens the choice.
    pub fn decide(&mut self, decoder: &Decoder, limits: &Enforcer, nodes: &mut Batch) -> Result<()> {
        let count = nodes.len();
        let (own, rests) = self.logits.split_at(decoder.variables.len() * count);
        let mut logits = own.to_vec();
        for (block, rests) in decoder.blocks.iter().zip(rests.chunks_exact(count)) {
            for column in logits[block.start * count..block.end * count].chunks_exact_mut(count) {
                column.iter_mut().zip(rests).for_each(|(own, rest)| *own -= rest);
            }
        }
        decoder.decide(limits, &mut logits, false, nodes, &mut self.decoded)
    }

    /// Makes `gradient` that of the Lagrangian, and returns what that adds to each node's value. A binding limit's
    /// multiplier is the mean worth of the decisions that it holds back. Any of the right sign keeps the bound true.
    pub fn price(
        &self,
        model: &Model,
        decoder: &Decoder,
        Enforcer { gaps, .. }: &Enforcer,
        nodes: &Batch,
        gradient: &mut Batch,
    ) -> Result<Vec<f64>> {
        let (count, mut added) = (nodes.len(), vec![0.0; nodes.len()]);
        let Some(limits) = &model.structure().limits else { return Ok(added) };
        let (slopes, mut weights) = (gaps.slopes(nodes)?, vec![0.0; limits.list.len() * count]);
        let mut block_of = vec![None; model.decision_len()];
        decoder.blocks.iter().for_each(|block| block_of[decoder.variables[block.start].entry] = Some(block));
        let (mut worths, mut terms) = (self.worths(decoder, gradient), Vec::new());
        for limit in (0..limits.list.len()).cycle().take(limits.list.len() * TURNS.min(limits.list.len())) {
            let (entries, is_equality) = (gaps.entries(limit), limits.list[limit].is_equality);
            for node in 0..count {
                if !is_equality && slopes.gap(limit, node) < -LIMIT_SLACK * slopes.size(limit, node) {
                    continue;
                }
                let slope =
                    |entry: usize| slopes.at(limit, entries.partition_point(|&own| own < entry), node);
                let (mut worth, mut room) = (0.0, 0.0);
                terms.clear();
                for block in entries.iter().filter_map(|&entry| block_of[entry]) {
                    let (first, mut mean) = (terms.len(), 0.0);
                    for (variable, own) in block.clone().zip(&decoder.variables[block.clone()]) {
                        let used = own.width * (slope(own.entry) - own.rest.map_or(0.0, slope));
                        terms.push((variable * count + node, used));
                        mean += self.decoded.fractions[variable * count + node] * sign(used);
                    }
                    for &(place, used) in &terms[first..] {
                        let response = self.decoded.fractions[place] * (sign(used) - mean);
                        (worth, room) = (worth + response * worths[place], room + response * used);
                    }
                }
                let weight = &mut weights[limit * count + node];
                let wanted = if room > f64::MIN_POSITIVE { *weight - worth / room } else { *weight };
                let change = if is_equality { wanted } else { wanted.min(0.0) } - *weight;
                terms.iter().for_each(|&(place, used)| worths[place] += change * used);
                *weight += change;
                added[node] += change * slopes.gap(limit, node);
            }
        }
        limits.gaps.gradient(nodes, &weights, gradient).map(|()| added)
    }

    /// A column for each variable: the derivative in its fraction.
    fn worths(&self, decoder: &Decoder, gradient: &Batch) -> Vec<f64> {
        let mut worths = Vec::with_capacity(self.logits.len());
        for own in &decoder.variables {
            let rest = |node: usize| own.rest.map_or(0.0, |rest| gradient.decision(rest)[node]);
            let slopes = gradient.decision(own.entry).iter().enumerate();
            worths.extend(slopes.map(|(node, slope)| own.width * (slope - rest(node))));
        }
        worths
    }

    /// Takes the step with this number, from 1.
    pub fn climb(&mut self, decoder: &Decoder, gradient: &Batch, rate: f64, number: usize) {
        let (count, mut worths) = (gradient.len(), self.worths(decoder, gradient));
        for (block, node) in decoder.blocks.iter().flat_map(|block| (0..count).map(move |node| (block, node)))
        {
            let places = block.clone().map(|variable| variable * count + node);
            let mean: f64 = places.clone().map(|place| self.decoded.fractions[place] * worths[place]).sum();
            places.for_each(|place| worths[place] -= mean);
            worths.push(-mean);
        }
        let known = MEMORY.map(|memory| 1.0 - memory.powi(number as i32));
        let rate = rate * known[1].sqrt() / known[0];
        for ((logit, [mean, square]), worth) in self.logits.iter_mut().zip(&mut self.moments).zip(worths) {
            *mean += (1.0 - MEMORY[0]) * (worth - *mean);
            *square += (1.0 - MEMORY[1]) * (worth * worth - *square);
            *logit =
                (*logit + rate * *mean / (*square + f64::MIN_POSITIVE).sqrt()).clamp(-MAX_LOGIT, MAX_LOGIT);
        }
    }
}

fn sign(number: f64) -> f64 {
    if number == 0.0 { 0.0 } else { number.signum() }
}
