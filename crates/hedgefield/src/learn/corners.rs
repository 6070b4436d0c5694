//! The sampled target for two or three shock values: a linear form that the worst corner selects.
//!
//! This loop waits on its chain of dependent operations more than on their number, so the corners
//! meet in a tournament and all else is worked out beforehand.

use fearless_simd::{Select, Simd};

use super::Lanes;
use super::outcomes::Three;
use super::target::Target;
use crate::ambiguity::Corner;

/// The scores of so many corners stay in registers. Few polygons have more.
const USUAL: usize = 6;

/// A linear form in the first and the last outcome, less the second.
type Form<V> = [V; 2];

/// The corners of one polygon in each lane.
pub(super) struct Corners<V> {
    count: usize,
    scores: Vec<Form<V>>,
    /// For each shock value, each corner's target.
    targets: [Vec<Form<V>>; 3],
    usual_targets: [[Form<V>; USUAL]; 3],
}

impl<V: Copy> Corners<V> {
    pub fn new<S: Simd>(simd: S, polygons: &[&[Corner]]) -> Self
    where
        V: Lanes<S>,
    {
        let count = polygons.iter().map(|corners| corners.len()).max().unwrap_or(0);
        // A lane with fewer corners repeats its last, which never wins against itself.
        let forms = |form: &dyn Fn(&Corner) -> [f64; 2]| -> Vec<Form<V>> {
            let number = |index: usize, part: usize, lane: usize| {
                polygons.get(lane).map_or(0.0, |corners| form(&corners[index.min(corners.len() - 1)])[part])
            };
            let lanes = |index| [0, 1].map(|part| V::from_fn(simd, |lane| number(index, part, lane)));
            (0..count.max(USUAL)).map(lanes).collect()
        };
        let targets = [0, 1, 2].map(|shock| forms(&|corner| corner.targets[shock]));
        let usual_targets = [0, 1, 2].map(|shock| std::array::from_fn(|index| targets[shock][index]));
        Self { count, scores: forms(&|corner| corner.score), targets, usual_targets }
    }

    /// A sampler of `table`, to be held in a local variable.
    #[inline(always)]
    pub fn over<T>(&self, table: T) -> Sampler<'_, V, T> {
        let scores = *self.scores.first_chunk().expect("the corners are padded");
        Sampler { corners: self, count: self.count, scores, table }
    }
}

pub(super) struct Sampler<'a, V, T> {
    corners: &'a Corners<V>,
    count: usize,
    scores: [Form<V>; USUAL],
    table: T,
}

impl<S: Simd, V: Lanes<S>, T: Three> Target<S, V> for Sampler<'_, V, T> {
    #[inline(always)]
    fn sample(&mut self, simd: S, pair: usize, shock: usize, values: &[V]) -> V {
        let [a, b, c] = self.table.three(simd, pair, values);
        let at = [a - b, c - b];
        let (scores, targets) = (&self.scores, &self.corners.usual_targets[shock]);
        let mut best = duel(enter(at, scores, targets, 0), enter(at, scores, targets, 1));
        best = duel(best, enter(at, scores, targets, 2));
        if self.count > 3 {
            let mut rest = duel(enter(at, scores, targets, 3), enter(at, scores, targets, 4));
            if self.count > 5 {
                rest = duel(rest, enter(at, scores, targets, 5));
                for index in USUAL..self.count {
                    rest = duel(rest, enter(at, &self.corners.scores, &self.corners.targets[shock], index));
                }
            }
            best = duel(best, rest);
        }
        let [x, y] = best.1;
        x.mul_add_precise(at[0], y.mul_add_precise(at[1], b))
    }
}

/// One corner's score, and its target's form.
#[inline(always)]
fn enter<S: Simd, V: Lanes<S>>(
    at: [V; 2],
    scores: &[Form<V>],
    targets: &[Form<V>],
    index: usize,
) -> (V, Form<V>) {
    let [x, y] = scores[index];
    (x.mul_add_precise(at[0], y * at[1]), targets[index])
}

/// The lower score wins, and the earlier corner in a tie, so the order of duels does not matter.
#[inline(always)]
fn duel<S: Simd, V: Lanes<S>>((held, old): (V, Form<V>), (score, new): (V, Form<V>)) -> (V, Form<V>) {
    let wins = score.simd_lt(held);
    (held.min(score), [wins.select(new[0], old[0]), wins.select(new[1], old[1])])
}
