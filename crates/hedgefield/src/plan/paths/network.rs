//! A small neural network with a bias for each stage of the horizon, and Adam to train it.
//!
//! Each layer is `weights · inputs + biases[stage]`. Between layers comes x / sqrt(1 + x²), which is shaped like tanh
//! and needs only exactly rounded arithmetic. Without inputs the network is a schedule.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// How fast Adam forgets the gradient and its square.
const MEMORY: [f64; 2] = [0.9, 0.95];

/// A gradient is cut to so many times the length of the usual one, since a path near a tipping point has a huge one.
const CLIP: f64 = 3.0;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Network {
    /// The number of inputs, and then of each layer's outputs.
    pub sizes: Vec<usize>,
    pub stages: usize,
    /// For each layer its weights, a row for each output, and then its biases, a row for each stage.
    pub numbers: Vec<f64>,
}

/// The inputs and each layer's outputs, a column for each.
pub(super) type Activations = Vec<Vec<f64>>;

fn view(numbers: &[f64], rows: usize, columns: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((rows, columns), numbers).expect("the shape is the layer's")
}

fn view_mut(numbers: &mut [f64], rows: usize, columns: usize) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((rows, columns), numbers).expect("the shape is the layer's")
}

impl Network {
    pub fn zeros(sizes: Vec<usize>, stages: usize) -> Self {
        let count = sizes.windows(2).map(|ends| (ends[0] + stages) * ends[1]).sum();
        Self { sizes, stages, numbers: vec![0.0; count] }
    }

    /// One with random hidden layers, whose outputs are all 0.
    pub fn random(sizes: Vec<usize>, stages: usize, rng: &mut impl Rng) -> Self {
        let mut network = Self::zeros(sizes, stages);
        for layer in 0..network.layers() - 1 {
            let ([weights, biases], inputs) = (network.parts(layer), network.sizes[layer] as f64);
            let mut draw = |scale: f64| scale * rng.sample::<f64, _>(StandardNormal);
            network.numbers[weights].fill_with(|| draw(inputs.sqrt().recip()));
            let row = Vec::from_iter((0..network.sizes[layer + 1]).map(|_| draw(0.5)));
            network.numbers[biases].copy_from_slice(&row.repeat(stages));
        }
        network
    }

    pub fn layers(&self) -> usize {
        self.sizes.len() - 1
    }

    /// Where a layer's weights and its biases are.
    pub fn parts(&self, layer: usize) -> [Range<usize>; 2] {
        let start = self.sizes[..=layer].windows(2).map(|ends| (ends[0] + self.stages) * ends[1]).sum();
        let (inputs, outputs) = (self.sizes[layer], self.sizes[layer + 1]);
        [start..start + inputs * outputs, start + inputs * outputs..start + (inputs + self.stages) * outputs]
    }

    /// The last layer's biases.
    pub fn schedule(&mut self) -> &mut [f64] {
        let [_, biases] = self.parts(self.layers() - 1);
        &mut self.numbers[biases]
    }

    /// The multiplications for one case.
    pub fn work(&self) -> usize {
        self.sizes.windows(2).map(|ends| (ends[0] + 1) * ends[1]).sum()
    }

    /// Fills in all the activations from the first, and returns the last.
    pub fn forward<'a>(&self, stage: usize, cases: usize, all: &'a mut Activations) -> &'a mut [f64] {
        all.resize(self.sizes.len(), Vec::new());
        for layer in 0..self.layers() {
            let ([weights, biases], (inputs, outputs)) =
                (self.parts(layer), (self.sizes[layer], self.sizes[layer + 1]));
            let [from, to] = all.get_disjoint_mut([layer, layer + 1]).expect("the layers differ");
            to.clear();
            for &bias in &self.numbers[biases][stage * outputs..][..outputs] {
                to.resize(to.len() + cases, bias);
            }
            if inputs > 0 {
                let weights = view(&self.numbers[weights], outputs, inputs);
                general_mat_mul(
                    1.0,
                    &weights,
                    &view(from, inputs, cases),
                    1.0,
                    &mut view_mut(to, outputs, cases),
                );
            }
            if layer + 1 < self.layers() {
                dispatch!(Level::new(), _ => to.iter_mut().for_each(|x| *x /= (1.0 + *x * *x).sqrt()));
            }
        }
        &mut all[self.layers()]
    }

    /// Takes the derivatives in the outputs, in `slopes[0]`, back to the inputs if `to_inputs`, and adds `weight` times
    /// those in the numbers to `gradient`.
    pub fn backward(
        &self,
        stage: usize,
        all: &Activations,
        [slopes, earlier]: &mut [Vec<f64>; 2],
        to_inputs: bool,
        weight: f64,
        gradient: &mut [f64],
    ) {
        let cases = slopes.len() / self.sizes[self.layers()].max(1);
        for layer in (0..self.layers()).rev() {
            let ([weights, biases], (inputs, outputs)) =
                (self.parts(layer), (self.sizes[layer], self.sizes[layer + 1]));
            let own = view(slopes, outputs, cases);
            if weight != 0.0 {
                let sums = gradient[biases][stage * outputs..].iter_mut().zip(slopes.chunks_exact(cases));
                sums.for_each(|(sum, column)| *sum += weight * column.iter().sum::<f64>());
            }
            if weight != 0.0 && inputs > 0 {
                let mut sums = view_mut(&mut gradient[weights.clone()], outputs, inputs);
                general_mat_mul(weight, &own, &view(&all[layer], inputs, cases).t(), 1.0, &mut sums);
            }
            earlier.resize(inputs * cases, 0.0);
            if inputs > 0 && (layer > 0 || to_inputs) {
                let weights = view(&self.numbers[weights], outputs, inputs);
                general_mat_mul(1.0, &weights.t(), &own, 0.0, &mut view_mut(earlier, inputs, cases));
            }
            if layer > 0 {
                dispatch!(Level::new(), _ => {
                    for (slope, y) in earlier.iter_mut().zip(&all[layer]) {
                        let room = (1.0 - y * y).max(0.0);
                        *slope *= room * room.sqrt();
                    }
                });
            }
            std::mem::swap(slopes, earlier);
        }
    }
}

/// Adam (Kingma and Ba, 2015), climbing.
#[derive(Clone)]
pub(super) struct Adam {
    means: Vec<f64>,
    squares: Vec<f64>,
    steps: i32,
    /// The running length of the gradient.
    length: f64,
}

impl Adam {
    pub fn new(network: &Network) -> Self {
        let zeros = vec![0.0; network.numbers.len()];
        Self { means: zeros.clone(), squares: zeros, steps: 0, length: 0.0 }
    }

    /// Moves each of the schedule's numbers by about the first of `rates`, and the others by the second.
    pub fn climb(&mut self, network: &mut Network, gradient: &[f64], rates: [f64; 2]) {
        let length = gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
        if !(length > 0.0 && length.is_finite()) {
            return;
        }
        let kept = if self.steps == 0 { length } else { length.min(CLIP * self.length) };
        self.length = if self.steps == 0 { kept } else { MEMORY[0] * self.length + (1.0 - MEMORY[0]) * kept };
        self.steps += 1;
        let [first, second] = MEMORY.map(|memory| 1.0 - memory.powi(self.steps));
        // Far below any slope that matters, whatever the payoff's units.
        let (cut, floor) = (kept / length, 1e-9 * self.length * second.sqrt());
        let [_, schedule] = network.parts(network.layers() - 1);
        for (range, rate) in [(0..schedule.start, rates[1]), (schedule, rates[0])] {
            let moments = self.means[range.clone()].iter_mut().zip(&mut self.squares[range.clone()]);
            let (pairs, rate) = (
                network.numbers[range.clone()].iter_mut().zip(&gradient[range]),
                rate * second.sqrt() / first,
            );
            dispatch!(Level::new(), _ => {
                for ((number, slope), (mean, square)) in pairs.zip(moments) {
                    let slope = cut * slope;
                    *mean = MEMORY[0] * *mean + (1.0 - MEMORY[0]) * slope;
                    *square = MEMORY[1] * *square + (1.0 - MEMORY[1]) * slope * slope;
                    *number += rate * *mean / (square.sqrt() + floor);
                }
            });
        }
    }
}
