//! The lattice point nearest to a population in the 1-Wasserstein distance.
//!
//! Among points tied within 1e-9, the one with the lexicographically smallest counts is taken.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::transport::CountSearch;
use crate::population::Space;
use crate::runtime::lanes::LANES;

const TIE: f64 = 1e-9;

/// How the states lie, which decides how to round, and how far apart two laws are.
pub(crate) enum Geometry {
    /// All equally far apart.
    Names,
    /// On a line: the states by position, and each state's place in that order.
    Line { order: Vec<usize>, places: Vec<usize> },
    /// Anywhere: the distance between each two, the largest being 1.
    Metric(Vec<Vec<f64>>),
}

impl Geometry {
    pub fn new(states: &Space) -> Self {
        let all = || 0..states.count();
        match &states.positions {
            Some(positions) if positions[0].len() == 1 => {
                let mut order: Vec<usize> = all().collect();
                order.sort_by(|&a, &b| positions[a][0].total_cmp(&positions[b][0]));
                let mut places: Vec<usize> = all().collect();
                places.sort_by_key(|&place| order[place]);
                Self::Line { order, places }
            }
            Some(_) if states.count() > 2 => {
                let widest =
                    all().flat_map(|a| all().map(move |b| states.distance(a, b))).fold(0.0, f64::max);
                Self::Metric(all().map(|a| all().map(|b| states.distance(a, b) / widest).collect()).collect())
            }
            _ => Self::Names,
        }
    }

    /// Replaces each state's share, the first of its two vectors, by its count. So many lanes are `used`.
    #[inline(always)]
    pub fn round<S: Simd>(&self, simd: S, states: &mut [[f64x8<S>; 2]], used: usize, resolution: f64) {
        let mut total = f64x8::splat(simd, 0.0);
        states.iter().for_each(|[share, _]| total += *share);
        let (scale, tie) = (f64x8::splat(simd, resolution) / total, (TIE * resolution).min(1e-3));
        states.iter_mut().for_each(|[share, _]| *share *= scale);
        let mut exact = Vec::new();
        if !matches!(self, Self::Names) {
            exact.extend(states.iter().map(|[exact, _]| exact.to_array()));
        }
        by_largest_remainder(simd, states, resolution, tie);
        if !exact.is_empty() {
            let mut counts: Vec<_> = states.iter().map(|[count, _]| count.to_array()).collect();
            self.by_distance(&exact, &mut counts, used.min(LANES), tie);
            states
                .iter_mut()
                .zip(counts)
                .for_each(|(state, count)| state[0] = f64x8::load_array(simd, count));
        }
    }

    /// Mends `counts` that took the states to be equally far apart.
    fn by_distance(&self, exact: &[[f64; LANES]], counts: &mut [[f64; LANES]], used: usize, tie: f64) {
        let mut cuts = Vec::new();
        for lane in 0..used {
            match self {
                Self::Names => {}
                Self::Line { order, places } => {
                    along_line(order.iter().map(|&state| exact[state][lane]), places, tie, &mut cuts);
                    for (count, &place) in counts.iter_mut().zip(places) {
                        count[lane] = f64::from(cuts[place + 1].count - cuts[place].count);
                    }
                }
                Self::Metric(distances) => {
                    let guess: Vec<u64> = counts.iter().map(|count| count[lane] as u64).collect();
                    let exact: Vec<f64> = exact.iter().map(|exact| exact[lane]).collect();
                    let nearest = CountSearch::nearest(distances, &exact, &guess, tie);
                    counts.iter_mut().zip(nearest).for_each(|(count, found)| count[lane] = found as f64);
                }
            }
        }
    }
}

/// Rounds down, then gives the agents left over to the largest remainders, the later state first among equals.
#[inline(always)]
fn by_largest_remainder<S: Simd>(simd: S, states: &mut [[f64x8<S>; 2]], resolution: f64, tie: f64) {
    // Remainders are compared in whole steps, so that being tied is transitive. The mask leaves a power of 2.
    let steps = f64::from_bits((1.0 / tie).to_bits() & f64::INFINITY.to_bits());
    let mut left = f64x8::splat(simd, resolution);
    for [count, rest] in states.iter_mut() {
        let whole = count.floor();
        (*count, *rest) = (whole, ((*count - whole) * steps).round_ties_even());
        left -= whole;
    }
    for state in 0..states.len() {
        let ([count, own], mut spare) = (states[state], left);
        for (other, [_, theirs]) in states.iter().enumerate() {
            if other != state {
                let ahead = if other > state { theirs.simd_ge(own) } else { theirs.simd_gt(own) };
                spare = ahead.select(spare - 1.0, spare);
            }
        }
        states[state][0] = spare.simd_gt(0.0).select(count + 1.0, count);
    }
}

/// A rounded cumulative count.
struct Cut {
    count: u32,
    /// It may yet go one higher, at no cost.
    open: bool,
    /// It must go the same way as the cut before.
    linked: bool,
}

/// Rounds the cumulative sums of `exact`, which is in order of position. With the general search in its place,
/// the systemic-risk model takes 5 times as long at resolution 40.
#[inline(always)]
fn along_line(exact: impl Iterator<Item = f64>, places: &[usize], tie: f64, cuts: &mut Vec<Cut>) {
    cuts.clear();
    cuts.push(Cut { count: 0, open: false, linked: false });
    let (mut cumulative, mut any_open) = (0.0, false);
    for exact in exact {
        cumulative += exact;
        let count = (cumulative + 0.5 - tie / 2.0) as u32;
        let open = cumulative - f64::from(count) >= 0.5 - tie / 2.0;
        any_open |= open;
        cuts.push(Cut { count, open, linked: false });
    }
    if !any_open {
        return;
    }
    // In listed order, each state takes as little as the open cuts on its two sides allow.
    for &place in places {
        if cuts[place].open && cuts[place + 1].open && cuts[place].count == cuts[place + 1].count {
            cuts[place + 1].linked = true;
            continue;
        }
        for (index, cut) in cuts[place + 1..].iter_mut().enumerate() {
            if index > 0 && !cut.linked {
                break;
            }
            cut.open = false;
        }
        for cut in cuts[..=place].iter_mut().rev() {
            cut.count += u32::from(std::mem::take(&mut cut.open));
            if !cut.linked {
                break;
            }
        }
    }
}
