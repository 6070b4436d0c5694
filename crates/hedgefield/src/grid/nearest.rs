//! The lattice point nearest to a population in the 1-Wasserstein distance.
//!
//! Among points tied within 1e-9, the one with the lexicographically smallest counts is taken.

use super::transport::Search;
use crate::population::Space;

const TIE: f64 = 1e-9;

/// How the states lie, which decides how to round.
pub(super) enum Nearest {
    /// All equally far apart.
    Names,
    /// On a line: the states by position, and each state's place in that order.
    Line { order: Vec<usize>, places: Vec<usize> },
    /// Anywhere: the distance between each two, the largest being 1.
    Metric(Vec<Vec<f64>>),
}

impl Nearest {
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

    /// Rounds populations, given as one column for each state, to columns of counts.
    #[inline(always)]
    pub fn round(&self, columns: &[f64], cases: usize, resolution: f64) -> Vec<f64> {
        let (mut exact, mut totals) = (columns.to_vec(), vec![0.0; cases]);
        for column in exact.chunks_exact_mut(cases) {
            for (share, total) in column.iter_mut().zip(&mut totals) {
                *share = if *share > 0.0 { *share } else { 0.0 };
                *total += *share;
            }
        }
        for column in exact.chunks_exact_mut(cases) {
            column.iter_mut().zip(&totals).for_each(|(share, total)| *share *= resolution / total);
        }
        let tie = (TIE * resolution).min(1e-3);
        let row =
            |columns: &[f64], case: usize| columns[case..].iter().step_by(cases).copied().collect::<Vec<_>>();
        let mut counts = vec![0.0; exact.len()];
        match self {
            Self::Names => by_largest_remainder(&exact, cases, resolution, tie, &mut counts),
            Self::Line { order, places } => {
                let mut cuts = Vec::new();
                for case in 0..cases {
                    along_line(order.iter().map(|state| exact[state * cases + case]), places, tie, &mut cuts);
                    for (state, &place) in places.iter().enumerate() {
                        counts[state * cases + case] = f64::from(cuts[place + 1].count - cuts[place].count);
                    }
                }
            }
            Self::Metric(distances) => {
                by_largest_remainder(&exact, cases, resolution, tie, &mut counts);
                for case in 0..cases {
                    let guess: Vec<u64> = row(&counts, case).iter().map(|&count| count as u64).collect();
                    for (state, count) in
                        Search::nearest(distances, &row(&exact, case), &guess, tie).iter().enumerate()
                    {
                        counts[state * cases + case] = *count as f64;
                    }
                }
            }
        }
        counts
    }
}

/// Rounds down, then gives the agents left over to the largest remainders, the later state first among equals.
#[inline(always)]
fn by_largest_remainder(exact: &[f64], cases: usize, resolution: f64, tie: f64, counts: &mut [f64]) {
    // Remainders are compared in whole steps, so that being tied is transitive.
    let steps = (-tie.log2()).floor().exp2();
    let (mut rests, mut left) = (vec![0.0; exact.len()], vec![resolution; cases]);
    for ((count, rest), exact) in counts.iter_mut().zip(&mut rests).zip(exact) {
        *count = exact.floor();
        *rest = ((exact - *count) * steps).round_ties_even();
    }
    for counts in counts.chunks_exact(cases) {
        left.iter_mut().zip(counts).for_each(|(left, count)| *left -= count);
    }
    let mut spare = left.clone();
    for (state, (counts, own)) in counts.chunks_exact_mut(cases).zip(rests.chunks_exact(cases)).enumerate() {
        spare.copy_from_slice(&left);
        for (other, theirs) in rests.chunks_exact(cases).enumerate() {
            let precedence = if other > state { 0.5 } else { 0.0 };
            for ((spare, own), theirs) in spare.iter_mut().zip(own).zip(theirs) {
                *spare -= if theirs + precedence > *own { 1.0 } else { 0.0 };
            }
        }
        counts
            .iter_mut()
            .zip(&spare)
            .for_each(|(count, &spare)| *count += if spare > 0.0 { 1.0 } else { 0.0 });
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

/// Rounds the cumulative sums of `exact`, which is in order of position.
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
