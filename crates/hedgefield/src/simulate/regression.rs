//! Least squares by a model tree: a ridge regression, corrected by another on each side of a split, and so on.
//! Splits follow the kinks and steps that thresholds put into a value function.

/// The most features. Wider inputs are reduced to so many by partial least squares.
const FEATURES: usize = 8;

/// An input that varies by less than this share of its mean shows only rounding.
const CONSTANT: f64 = 1e-10;

/// The ridge, on standardised features: shares sum to 1, so they are always collinear.
const RIDGE: f64 = 1e-6;

/// A leaf's variance in a feature counts as at least this, lest nearly equal samples give it a wild slope.
const NARROWEST: f64 = 1e-8;

/// The most splits on the way to a leaf, and the fewest samples in a leaf for each of its coefficients.
const DEPTH: usize = 9;
const SAMPLES_EACH: usize = 3;

/// Thresholds are tried between so many quantiles of each feature.
const BINS: usize = 16;

/// A split must explain so many times the variance of one residual, which noise seldom does.
const SIGNIFICANT: f64 = 8.0;

/// Splitting ends when this share of the targets' variance is left.
const ENOUGH: f64 = 1e-7;

type Point = [f64; FEATURES];

pub(super) struct Regression {
    centres: Vec<f64>,
    /// For each feature, the inputs that it sums, with their weights.
    features: Vec<Vec<(usize, f64)>>,
    tree: Node,
    /// Predictions are kept within these, lest a far population be extrapolated wildly.
    bounds: [f64; 2],
}

enum Node {
    Leaf(Line),
    /// A direction, and the threshold along it.
    Split(Point, f64, Box<[Node; 2]>),
}

#[derive(Clone, Copy, Default)]
struct Line {
    intercept: f64,
    slopes: Point,
}

impl Line {
    fn at(&self, point: &Point) -> f64 {
        self.intercept + dot(&self.slopes, point)
    }
}

impl Regression {
    /// Fits `targets` to some columns of inputs.
    pub fn fit(inputs: &[&[f64]], targets: &[f64]) -> Self {
        let centres: Vec<f64> = inputs.iter().map(|column| mean(column)).collect();
        let standard = |(input, (column, &centre)): (usize, (&&[f64], &f64))| {
            let squares: f64 = column.iter().map(|value| (value - centre).powi(2)).sum();
            let deviation = (squares / column.len() as f64).sqrt();
            (deviation > CONSTANT * centre.abs() && deviation > 1e-150).then(|| (input, deviation.recip()))
        };
        let varying: Vec<_> = inputs.iter().zip(&centres).enumerate().filter_map(standard).collect();
        let [least, most] = [f64::min, f64::max].map(|pick| targets.iter().copied().fold(targets[0], pick));
        let bounds = [2.0 * least - most, 2.0 * most - least];
        let mut fitted = Self { centres, features: Vec::new(), tree: Node::Leaf(Line::default()), bounds };
        fitted.features = match varying.len() {
            ..=FEATURES => varying.into_iter().map(|own| vec![own]).collect(),
            _ => fitted.partial_least_squares(inputs, &varying, targets),
        };
        let mut samples: Vec<_> = fitted.points(inputs).into_iter().zip(targets.iter().copied()).collect();
        let centre = mean(targets);
        let variance =
            targets.iter().map(|target| (target - centre).powi(2)).sum::<f64>() / targets.len() as f64;
        fitted.tree = grow(&mut samples, fitted.features.len(), Line::default(), 0, ENOUGH * variance);
        fitted
    }

    pub fn predict(&self, inputs: &[&[f64]], values: &mut [f64]) {
        for (value, point) in values.iter_mut().zip(self.points(inputs)) {
            let mut node = &self.tree;
            *value = loop {
                match node {
                    Node::Leaf(line) => break line.at(&point).clamp(self.bounds[0], self.bounds[1]),
                    Node::Split(along, at, sides) => node = &sides[usize::from(dot(along, &point) > *at)],
                }
            };
        }
    }

    fn points(&self, inputs: &[&[f64]]) -> Vec<Point> {
        let mut points = vec![Point::default(); inputs[0].len()];
        for (feature, weights) in self.features.iter().enumerate() {
            points.iter_mut().zip(self.sum(inputs, weights)).for_each(|(point, own)| point[feature] = own);
        }
        points
    }

    /// For each sample, a weighted sum of its centred inputs.
    fn sum(&self, inputs: &[&[f64]], weights: &[(usize, f64)]) -> Vec<f64> {
        let mut sums = vec![0.0; inputs[0].len()];
        for &(input, weight) in weights {
            let centre = self.centres[input];
            sums.iter_mut().zip(inputs[input]).for_each(|(sum, value)| *sum += weight * (value - centre));
        }
        sums
    }

    /// An orthonormal basis of X'y, X'X X'y, ..., for the standardised inputs X. It holds the best linear
    /// predictor, and tends towards the principal components.
    fn partial_least_squares(
        &self,
        inputs: &[&[f64]],
        varying: &[(usize, f64)],
        targets: &[f64],
    ) -> Vec<Vec<(usize, f64)>> {
        let (mut basis, mut features, mut scores) = (Vec::<Vec<f64>>::new(), Vec::new(), targets.to_vec());
        while features.len() < FEATURES {
            let loading = |&(input, weight): &(usize, f64)| {
                let centre = self.centres[input];
                weight * inputs[input].iter().zip(&scores).map(|(x, y)| (x - centre) * y).sum::<f64>()
            };
            let mut direction: Vec<f64> = varying.iter().map(loading).collect();
            let before = dot(&direction, &direction);
            for earlier in &basis {
                let overlap = dot(&direction, earlier);
                direction.iter_mut().zip(earlier).for_each(|(own, earlier)| *own -= overlap * earlier);
            }
            let length = dot(&direction, &direction).sqrt();
            if length <= CONSTANT * before.sqrt() {
                break;
            }
            direction.iter_mut().for_each(|own| *own /= length);
            let weights = varying.iter().zip(&direction).map(|(&(input, weight), own)| (input, weight * own));
            features.push(Vec::from_iter(weights));
            scores = self.sum(inputs, &features[basis.len()]);
            basis.push(direction);
        }
        features
    }
}

/// The tree that adds to `line` a fit of the samples' residuals, which it updates.
fn grow(samples: &mut [(Point, f64)], width: usize, mut line: Line, depth: usize, enough: f64) -> Node {
    // A child's few samples are shrunk towards its parent's line.
    let ridge = RIDGE + if depth == 0 { 0.0 } else { 0.1 / samples.len() as f64 };
    let own = ridge_regression(samples, width, ridge);
    samples.iter_mut().for_each(|(point, residual)| *residual -= own.at(point));
    line.intercept += own.intercept;
    line.slopes.iter_mut().zip(own.slopes).for_each(|(slope, own)| *slope += own);

    let variance =
        samples.iter().map(|(_, residual)| residual * residual).sum::<f64>() / samples.len() as f64;
    let fewest = SAMPLES_EACH * (width + 1);
    let open = depth < DEPTH && variance > enough && samples.len() >= 2 * fewest;
    // A step across several features shows in the line that was just fitted.
    let directions =
        (0..width).map(|own| std::array::from_fn(|other| f64::from(other == own))).chain([line.slopes]);
    let splits = directions.filter(|_| open).filter_map(|along| best_split(samples, along, fewest));
    let Some((_, along, at)) =
        splits.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|split| split.0 > SIGNIFICANT * variance)
    else {
        return Node::Leaf(line);
    };
    let mut below = 0;
    for place in 0..samples.len() {
        if dot(&along, &samples[place].0) <= at {
            samples.swap(place, below);
            below += 1;
        }
    }
    let sides: [_; 2] = samples.split_at_mut(below).into();
    Node::Split(along, at, Box::new(sides.map(|side| grow(side, width, line, depth + 1, enough))))
}

/// The threshold along a direction that best parts residuals of mean 0, after the sum of squares that it explains.
fn best_split(samples: &[(Point, f64)], along: Point, fewest: usize) -> Option<(f64, Point, f64)> {
    let mut edges: [f64; BINS] =
        std::array::from_fn(|bin| dot(&along, &samples[bin * samples.len() / BINS].0));
    edges.sort_unstable_by(f64::total_cmp);
    let mut bins = [(0, 0.0); BINS + 1];
    for (point, residual) in samples {
        let place = dot(&along, point);
        let bin = &mut bins[edges.iter().filter(|&&edge| place > edge).count()];
        *bin = (bin.0 + 1, bin.1 + residual);
    }
    let (mut below, mut sum) = (0, 0.0);
    let gain = |(&edge, bin): (&f64, (usize, f64))| {
        (below, sum) = (below + bin.0, sum + bin.1);
        let above = samples.len() - below;
        (below.min(above) >= fewest)
            .then(|| (sum * sum * (1.0 / below as f64 + 1.0 / above as f64), along, edge))
    };
    edges.iter().zip(bins).filter_map(gain).max_by(|a, b| a.0.total_cmp(&b.0))
}

fn ridge_regression(samples: &[(Point, f64)], width: usize, ridge: f64) -> Line {
    let (mut centre, mut target) = (Point::default(), 0.0);
    for (point, residual) in samples {
        centre.iter_mut().zip(point).for_each(|(sum, own)| *sum += own);
        target += residual / samples.len() as f64;
    }
    centre.iter_mut().for_each(|sum| *sum /= samples.len() as f64);
    let (mut gram, mut slopes) = ([Point::default(); FEATURES], Point::default());
    for (point, residual) in samples {
        let point: Point = std::array::from_fn(|feature| point[feature] - centre[feature]);
        for (row, (sums, slope)) in gram.iter_mut().zip(&mut slopes).enumerate().take(width) {
            sums.iter_mut().zip(point).for_each(|(sum, own)| *sum += point[row] * own);
            *slope += point[row] * (residual - target);
        }
    }
    // Gauss-Jordan elimination needs no pivoting, as the ridge makes the matrix positive definite.
    (0..width)
        .for_each(|row| gram[row][row] = gram[row][row] * (1.0 + ridge) + NARROWEST * samples.len() as f64);
    for pivot in 0..width {
        for row in (0..width).filter(|&row| row != pivot) {
            let (factor, other) = (gram[row][pivot] / gram[pivot][pivot], gram[pivot]);
            gram[row].iter_mut().zip(other).for_each(|(own, other)| *own -= factor * other);
            slopes[row] -= factor * slopes[pivot];
        }
    }
    (0..width).for_each(|row| slopes[row] /= gram[row][row]);
    Line { intercept: target - dot(&slopes, &centre), slopes }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// The mean error on new samples, where `width` inputs depend on two hidden numbers.
    fn error(width: usize, truth: fn(f64, f64) -> f64) -> f64 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut sample = || {
            let hidden: Vec<[f64; 2]> = (0..2000).map(|_| rng.random()).collect();
            let input =
                |place| hidden.iter().map(|[a, b]| a * (place as f64).cos() + b * place as f64).collect();
            let inputs: Vec<Vec<f64>> = (0..width).map(input).collect();
            (inputs, Vec::from_iter(hidden.iter().map(|&[a, b]| truth(a, b))))
        };
        let [(inputs, targets), (others, wanted)] = [sample(), sample()];
        let [inputs, others] = [&inputs, &others].map(|all| Vec::from_iter(all.iter().map(Vec::as_slice)));
        let mut values = vec![0.0; wanted.len()];
        Regression::fit(&inputs, &targets).predict(&others, &mut values);
        mean(&Vec::from_iter(values.iter().zip(wanted).map(|(value, wanted)| (value - wanted).abs())))
    }

    #[test]
    fn lines_are_exact_and_steps_are_found_at_any_width() {
        for width in [2, 40] {
            assert!(error(width, |a, b| 3.0 * a - b + 7.0) < 1e-4);
            assert!(error(width, |a, b| f64::from(a > 0.3) + b * b) < 0.06);
        }
    }
}
