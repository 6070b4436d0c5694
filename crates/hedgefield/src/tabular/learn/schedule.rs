//! Which pair a pass updates next, and from which draw. All of it is settled before the pass begins.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Prepared;
use super::random::{BLOCK, Streams};
use crate::options::Schedule;

/// A pair and its state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visit {
    pub pair: u32,
    pub state: u32,
}

/// One visit to every pair.
pub(crate) struct Pass {
    pub visits: Vec<Visit>,
    /// For each pair, its shock; in an ordinary MDP, its successor.
    pub drawn: Vec<u32>,
    /// For each pair, the reward that came with its successor, if they have their own.
    pub rewards: Vec<f64>,
}

/// The passes of one seed.
pub(crate) struct Passes<'a> {
    table: &'a Prepared<'a>,
    shuffled: bool,
    random: Streams,
    bits: Vec<[u32; BLOCK]>,
    /// The visits made in this pass.
    place: usize,
    pub pass: Pass,
}

impl<'a> Passes<'a> {
    pub fn new(table: &'a Prepared, schedule: Schedule, seed: u64) -> Self {
        let (shuffled, bits) = (schedule != Schedule::Synchronous, vec![[0; BLOCK]; table.blocks()]);
        Self { table, shuffled, random: Streams::new(seed), bits, place: 0, pass: table.blank_pass() }
    }

    /// The next visits, at most so many. A new pass is drawn when the last is used up.
    pub fn next(&mut self, most: u64) -> Range<usize> {
        let (first, pairs) = (self.place, self.pass.visits.len());
        if first == 0 {
            self.draw();
        }
        let end = first + most.min((pairs - first) as u64) as usize;
        self.place = if end == pairs { 0 } else { end };
        first..end
    }

    fn draw(&mut self) {
        let Self { table, shuffled, random, bits, pass, .. } = self;
        dispatch!(table.level, simd => {
            random.fill(simd, bits);
            table.draw(simd, bits, pass);
            if *shuffled {
                random.fill(simd, bits);
                shuffle(&mut pass.visits, bits.as_flattened());
            }
        });
    }
}

/// Fisher and Yates's.
#[inline(always)]
fn shuffle(visits: &mut [Visit], bits: &[u32]) {
    for (index, &bits) in bits[..visits.len()].iter().enumerate() {
        visits.swap(index, ((u64::from(bits) * (index as u64 + 1)) >> 32) as usize);
    }
}
