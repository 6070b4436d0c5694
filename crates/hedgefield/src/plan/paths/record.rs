//! A network policy as named arrays, and back. With its model, they give the same policy bit for bit.

use std::sync::Arc;

use super::decoder::Decoder;
use super::features::{Features, View, add_up};
use super::feedback::{Critic, Feedback};
use super::network::Network;
use crate::error::{Error, Result};
use crate::population::Model;

/// A situation lies outside the region trained on once it is beyond it by this share of its width, and of its size.
const MARGIN: f64 = 0.25;

/// A matrix with a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    /// Its name.
    pub name: String,
    /// The number of its rows, and of its columns.
    pub shape: [usize; 2],
    /// Its numbers, row after row.
    pub numbers: Vec<f64>,
}

/// A sum of a situation's entries that no training path came near.
#[derive(Clone, Debug, PartialEq)]
pub struct Unfamiliar {
    /// The entries.
    pub entries: Vec<usize>,
    /// Their sum.
    pub value: f64,
    /// The least and the greatest sum on the training paths, at this step.
    pub seen: [f64; 2],
}

impl Feedback {
    /// The sums that are outside the region that it was trained on.
    pub fn unfamiliar(&self, situation: &[f64], step: usize) -> Vec<Unfamiliar> {
        let (sums, mut found) = (&self.features.sums, Vec::<Unfamiliar>::new());
        for (entries, &seen) in
            sums.iter().zip(&self.region[self.stage(step, self.features.stages) * sums.len()..])
        {
            let (mut value, [low, high]) = ([0.0], seen);
            add_up(entries, situation, &mut value);
            let margin = |end: f64| MARGIN * (end.abs() + (high - low).min(end.abs())) + 1e-12;
            if (value[0] < low - margin(low) || value[0] > high + margin(high))
                && found.iter().all(|own| own.entries != *entries)
            {
                found.push(Unfamiliar { entries: entries.clone(), value: value[0], seen });
            }
        }
        found
    }

    /// All that it holds besides its model.
    pub fn matrices(&self) -> Vec<Matrix> {
        let (Features { sums, stages, .. }, mut all) = (&self.features, Vec::new());
        let mut add = |name: &str, rows: usize, numbers: &[f64]| {
            all.push(Matrix {
                name: name.into(),
                shape: [rows, numbers.len() / rows],
                numbers: numbers.to_vec(),
            });
        };
        add("steps", 1, &[self.steps as f64]);
        let critic =
            self.critic.as_ref().map(|own| ("critic_", &own.features)).filter(|own| *own.1 != self.features);
        for (prefix, Features { floors, scales, centres, .. }) in
            [("", &self.features)].into_iter().chain(critic)
        {
            add(&format!("{prefix}floors"), 1, floors);
            add(&format!("{prefix}scales"), 1, scales);
            add(&format!("{prefix}centres"), *stages, centres);
        }
        add("region", stages * sums.len(), self.region.as_flattened());
        if let Some(critic) = &self.critic {
            add("critic_levels", 1, &critic.levels);
            add("critic_spread", 1, &[critic.spread]);
        }
        for (name, network) in
            [("actor", Some(&self.actor)), ("critic", self.critic.as_ref().map(|own| &own.network))]
        {
            for (layer, network) in
                network.into_iter().flat_map(|own| (0..own.layers()).map(move |layer| (layer, own)))
            {
                let [weights, biases] = network.parts(layer);
                add(
                    &format!("{name}_weights_{layer}"),
                    network.sizes[layer + 1].max(1),
                    &network.numbers[weights],
                );
                add(&format!("{name}_biases_{layer}"), network.stages, &network.numbers[biases]);
            }
        }
        all
    }

    /// The policy that gave some matrices, which are refused unless they fit a checked `model`.
    pub fn restore(model: &Model, matrices: &[Matrix]) -> Result<Self> {
        let fault =
            |name: &str| Error::invalid(name, "this array does not fit the model", "solve the model again");
        let find = |name: &str| matrices.iter().find(|own| own.name == name);
        let get = |name: &str, shape: [usize; 2]| {
            let fits = |own: &&Matrix| {
                own.shape == shape
                    && own.numbers.len() == shape[0] * shape[1]
                    && own.numbers.iter().all(|x| x.is_finite())
            };
            find(name).filter(fits).map(|own| own.numbers.clone()).ok_or_else(|| fault(name))
        };
        let positive = |name: &str, count: usize| {
            Some(get(name, [1, count])?).filter(|all| all.iter().all(|&x| x > 0.0)).ok_or_else(|| fault(name))
        };
        let rows = |name: &str| {
            find(name).map(|own| own.shape[0]).filter(|&rows| rows > 0).ok_or_else(|| fault(name))
        };
        let stages = rows("centres")?;
        let measured = |prefix: &str, view: View| {
            let ([logs, plain], name) = (view.sums(model), |name: &str| format!("{prefix}{name}"));
            let (floors, sums) = (positive(&name("floors"), logs.len())?, [logs, plain].concat());
            let (scales, centres) =
                (positive(&name("scales"), sums.len())?, get(&name("centres"), [stages, sums.len()])?);
            Ok::<_, Error>(Features { sums, floors, scales, centres, shocks: view.shocks(model), stages })
        };
        let features = measured("", View::Plan)?;
        let region = get("region", [stages * features.sums.len(), 2])?.as_chunks().0.to_vec();
        let network = |name: &str, features: &Features, outputs: usize| {
            let first = format!("{name}_weights_0");
            let inputs =
                if find(&first).is_some_and(|own| own.numbers.is_empty()) { 0 } else { features.count() };
            let mut network = Network {
                sizes: vec![inputs],
                stages: rows(&format!("{name}_biases_0"))?,
                numbers: Vec::new(),
            };
            while let Some(biases) = find(&format!("{name}_biases_{}", network.layers())) {
                let (inputs, size) = (network.sizes[network.layers()], biases.shape[1]);
                network
                    .numbers
                    .extend(get(&format!("{name}_weights_{}", network.layers()), [size.max(1), inputs])?);
                network.numbers.extend(get(&biases.name, [network.stages, size])?);
                network.sizes.push(size);
            }
            if network.sizes[network.layers()] == outputs { Ok(network) } else { Err(fault(&first)) }
        };
        let critic = find("critic_levels").map(|_| {
            let features =
                find("critic_scales").map_or(Ok(features.clone()), |_| measured("critic_", View::Whole))?;
            let network = network("critic", &features, 1)?;
            Ok(Critic {
                features,
                levels: get("critic_levels", [1, network.stages])?,
                spread: get("critic_spread", [1, 1])?[0],
                network,
            })
        });
        let decoder = Arc::new(Decoder::new(model)?);
        let (actor, steps) = (
            network("actor", &features, decoder.variables.len())?,
            (positive("steps", 1)?[0] as usize).max(1),
        );
        Ok(Self {
            model: model.clone(),
            decoder,
            actor,
            critic: critic.transpose()?,
            steps,
            region,
            features,
        })
    }
}
