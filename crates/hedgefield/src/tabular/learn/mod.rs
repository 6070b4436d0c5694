//! Robust Q-learning: Algorithm 1 of Laurière, Neufeld and Park (arXiv 2606.20356).
//!
//! With `o_j = reward_j + discount * V(next_j)`, a shock `e` drawn from the reference law and `λ` the
//! maximiser of the worst case's dual at `o`, one update is
//!
//! ```text
//! Q += step * (min_j (o_j + λ c(e, j)) - λ radius^q - Q)
//! ```
//!
//! In an ordinary MDP the target is that of one drawn successor, as in Watkins's Q-learning.
//!
//! In passes, the seed alone fixes the visits and the shocks, so the radii of one seed learn side by side in
//! vector lanes (`batch`). Other runs go alone (`solo`), as do those for the long-run average, or follow a path
//! (`course`). No lane's arithmetic depends on its neighbours, and each operation rounds one way, so a run
//! gives the same bits in any batch, on any thread and with any instruction set.

mod ahead;
mod aliases;
mod batch;
mod corners;
mod course;
mod dual;
mod outcomes;
mod prepared;
mod random;
mod rungs;
mod sampler;
mod schedule;
mod search;
mod solo;
mod target;
mod task;
mod team;
#[cfg(test)]
mod tests;
mod tilt;
mod values;

use fearless_simd::{Simd, SimdFloat, SimdInto};

use crate::error::Result;
use crate::runtime::progress::Observer;
use crate::tabular::table::Rows;
pub(crate) use aliases::{Aliases, Joint};
pub(crate) use prepared::Prepared;
pub(crate) use random::{Random, happens, pick};
pub use sampler::{Sample, Sampler};
pub(crate) use sampler::{Shocks, Source, extremes};
#[cfg(test)]
pub(crate) use schedule::Passes;
pub(crate) use solo::Solos;
pub(crate) use task::{Run, Task};
pub(crate) use values::{Number, Rule, step_decay};

/// Updates between two reports to the observer, times the square of the number of shock values.
const WORK_PER_TICK: u64 = 1 << 20;

/// A vector with one run, or one visit, in each lane.
trait Lanes<S: Simd>: SimdFloat<S, Element = f64> + Number {}
impl<S: Simd, V: SimdFloat<S, Element = f64> + Number> Lanes<S> for V {}

/// A state's worth as it is kept: a vector, or one number for all lanes.
trait Stored<S, V>: SimdInto<V, S> + Copy {}
impl<S, V, T: SimdInto<V, S> + Copy> Stored<S, V> for T {}

/// Calls `advance` until so many runs have each made `updates` on `rows`, and reports between the calls.
pub(crate) fn in_strides(
    rows: &Rows,
    runs: usize,
    mut updates: u64,
    observer: &dyn Observer,
    mut advance: impl FnMut(u64),
) -> Result<()> {
    let stride = (WORK_PER_TICK / rows.shocks().pow(2) as u64).max(1);
    while updates > 0 {
        let count = updates.min(stride);
        advance(count);
        updates -= count;
        observer.tick(count * runs as u64)?;
    }
    Ok(())
}

/// The sup-norm distance, which is NaN if any entry is.
pub(crate) fn distance<'a>(left: impl IntoIterator<Item = &'a f64>, right: &[f64]) -> f64 {
    // The bits of a size order as it does, and a NaN comes last.
    let gaps = left.into_iter().zip(right).map(|(left, right)| (left - right).abs().to_bits());
    f64::from_bits(gaps.max().unwrap_or(0))
}

/// The place of the first of the highest values.
pub(crate) fn first_highest(values: impl IntoIterator<Item = f64>) -> usize {
    let keep = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), keep).0
}

/// Each pair's state.
pub(crate) fn owners(rows: &Rows) -> Vec<u32> {
    (0..rows.states()).flat_map(|state| rows.pairs(state).map(move |_| state as u32)).collect()
}
