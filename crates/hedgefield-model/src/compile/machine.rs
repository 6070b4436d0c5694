//! Runs programs on blocks of cases.
//!
//! Each lane does the same IEEE operations, none fused, so a case's results depend neither on its
//! place in the batch nor on the processor's vector width.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::{Level, Simd, SimdBase, dispatch};
use hedgefield::Result;
use hedgefield::elementary::{MAX_ANGLE, SMALL, near_cos, near_sin, near_zero};
use hedgefield::population::Batch;

use super::graph::Input;
use super::program::{Instruction, Layout, NONE, ONE, Program, ROWS, Rows, Term};
use crate::expression::{Op, STEP};
use crate::world::World;

/// So many cases fill enough vectors to hide the wait for each sum.
const LANES: usize = 16;

/// A wide block has so many times that, which spreads the cost of reading an instruction.
const WIDE: usize = 4;
pub(super) const MAX_CASES: usize = WIDE * LANES;

/// More wide registers than this would not stay in the second-level cache.
const MAX_WIDE_REGISTERS: usize = 768;
const CACHE_LINE: usize = 64;

type Lanes = [f64; LANES];

thread_local! {
    static SCRATCH: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// The registers of some cases. Spare lanes repeat the first case, so they fail a check only if it does.
pub(super) struct Block<'a> {
    values: &'a mut [f64],
    /// The number of lanes in a register.
    pub width: usize,
    pub cases: Range<usize>,
}

/// Does some work on each block of so many cases, with so many registers.
pub(super) fn in_blocks(
    cases: usize,
    registers: usize,
    mut work: impl FnMut(&mut Block) -> Result<()>,
) -> Result<()> {
    let widest = if registers <= MAX_WIDE_REGISTERS { MAX_CASES } else { LANES };
    let (mut scratch, spare, mut start) = (SCRATCH.take(), CACHE_LINE / size_of::<f64>(), 0);
    scratch.resize(scratch.len().max(registers * widest + spare), 0.0);
    let offset = scratch.as_ptr().align_offset(CACHE_LINE).min(spare);
    while start < cases {
        let width = if cases - start > (WIDE - 1) * LANES { widest } else { LANES };
        let values = &mut scratch[offset..][..registers * width];
        let mut block = Block { values, width, cases: start..cases.min(start + width) };
        block.at_mut(ONE..ONE + 1).fill(1.0);
        work(&mut block)?;
        start += width;
    }
    SCRATCH.set(scratch);
    Ok(())
}

impl Block<'_> {
    /// Some registers, one after another.
    #[inline]
    pub fn at(&self, homes: Range<u32>) -> &[f64] {
        &self.values[homes.start as usize * self.width..homes.end as usize * self.width]
    }

    #[inline]
    pub fn at_mut(&mut self, homes: Range<u32>) -> &mut [f64] {
        &mut self.values[homes.start as usize * self.width..homes.end as usize * self.width]
    }

    /// Some registers to write, and some later ones to read.
    #[inline]
    pub fn split(&mut self, first: Range<u32>, later: Range<u32>) -> (&mut [f64], &mut [f64]) {
        let (before, after) = self.values.split_at_mut(later.start as usize * self.width);
        (
            &mut before[first.start as usize * self.width..][..first.len() * self.width],
            &mut after[..later.len() * self.width],
        )
    }

    /// Fills a register from a column of the whole batch.
    #[inline]
    pub fn load(&mut self, home: u32, column: &[f64]) {
        let column = &column[self.cases.clone()];
        let (used, spare) = self.at_mut(home..home + 1).split_at_mut(column.len());
        copy(used, column, |_, value| value);
        spare.fill(column[0]);
    }

    /// Changes a column of the whole batch by a register: `merge` takes the old entry and the register's.
    #[inline]
    pub fn store(&self, home: u32, column: &mut [f64], merge: impl Fn(f64, f64) -> f64) {
        copy(&mut column[self.cases.clone()], self.at(home..home + 1), merge);
    }

    /// The case in each lane.
    pub fn lanes(&self) -> impl Iterator<Item = usize> + use<> {
        self.cases.clone().chain(std::iter::repeat(self.cases.start)).take(self.width)
    }

    /// Fills the inputs of a layout. `shock` gives each case's own.
    pub fn load_inputs(
        &mut self,
        layout: &Layout,
        world: &World,
        batch: &Batch,
        shock: &dyn Fn(usize) -> usize,
    ) {
        for &(input, home) in &layout.inputs {
            let common = match input {
                Input::Situation(entry) => {
                    self.load(home, batch.situation(entry as usize));
                    continue;
                }
                Input::Decision(entry) => {
                    self.load(home, batch.decision(entry as usize));
                    continue;
                }
                Input::Shock(_) | Input::Drawn => {
                    for (case, own) in self.lanes().zip(self.at_mut(home..home + 1)) {
                        *own = match (input, &world.shock) {
                            (Input::Shock(coordinate), Some(all)) => {
                                all.values[shock(case)][coordinate as usize]
                            }
                            _ => shock(case) as f64,
                        };
                    }
                    continue;
                }
                Input::Step => batch.step() as f64,
                Input::Time => batch.step() as f64 * world.structure.calendar.duration,
                Input::Scheduled(array, first) => {
                    let array = &world.arrays[array as usize];
                    let later =
                        array.by.iter().zip(&array.shape).rev().take_while(|(group, _)| **group != STEP);
                    let stride: usize = later.map(|(_, length)| length).product();
                    array.values[first as usize + stride * batch.step().min(world.horizon.unwrap_or(1) - 1)]
                }
                Input::Seed(_) => 0.0,
            };
            self.at_mut(home..home + 1).fill(common);
        }
    }

    /// Runs a program. Returns a bit for each lane that failed a check.
    pub fn run(&mut self, program: &Program) -> u64 {
        let registers = self.values.as_chunks_mut::<LANES>().0;
        dispatch!(Level::new(), simd => match self.width {
            LANES => run::<_, 1>(simd, program, registers.as_chunks_mut().0),
            _ => run::<_, WIDE>(simd, program, registers.as_chunks_mut().0),
        })
    }
}

/// Merges as many values as fit, with an unrolled path for whole vectors.
#[inline(always)]
fn copy(to: &mut [f64], from: &[f64], merge: impl Fn(f64, f64) -> f64) {
    let ((whole, rest), (own, _)) = (to.as_chunks_mut::<LANES>(), from.as_chunks::<LANES>());
    whole.iter_mut().zip(own).for_each(|(to, from)| *to = lanes(|lane| merge(to[lane], from[lane])));
    rest.iter_mut().zip(&from[whole.len() * LANES..]).for_each(|(to, &from)| *to = merge(*to, from));
}

#[inline(always)]
fn lanes(value: impl Fn(usize) -> f64) -> Lanes {
    let mut all = [0.0; LANES];
    for (lane, own) in all.iter_mut().enumerate() {
        *own = value(lane);
    }
    all
}

// Plain loops throughout: an iterator's adapter that is not inlined would lose the wide vectors.
#[inline(always)]
fn run<S: Simd, const K: usize>(simd: S, program: &Program, registers: &mut [[Lanes; K]]) -> u64 {
    let mut faults = 0;
    for instruction in &program.instructions {
        match instruction {
            Instruction::Sums(terms, false) => sums::<K, false>(terms, registers),
            Instruction::Sums(terms, true) => sums::<K, true>(terms, registers),
            Instruction::Rows(own) => rows(simd, own, registers),
            Instruction::Apply(op, all) => apply(*op, all, registers),
            Instruction::Checks(all) => {
                for &([value, guard], [low, high]) in all {
                    let (values, guards) =
                        (registers[value as usize].as_flattened(), registers[guard as usize].as_flattened());
                    let mut holds = true;
                    for &value in values {
                        holds &= (low <= value) & (value <= high);
                    }
                    for lane in 0..if holds { 0 } else { K * LANES } {
                        faults |=
                            u64::from(guards[lane] != 0.0 && !(low..=high).contains(&values[lane])) << lane;
                    }
                }
            }
        }
    }
    faults
}

#[inline(always)]
fn sums<const K: usize, const PAIRS: bool>(terms: &[(Term, u32)], registers: &mut [[Lanes; K]]) {
    for part in 0..K {
        // Adding to -0 changes no number, not even a 0.
        let mut sum = [-0.0; LANES];
        for &(term, home) in terms {
            sum = add(sum, product::<K, PAIRS>(registers, term, part));
            if home != NONE {
                registers[home as usize][part] = std::mem::replace(&mut sum, [-0.0; LANES]);
            }
        }
    }
}

/// Takes two vectors of each row at a time, since more sums than that would not stay in the processor's registers.
#[inline(always)]
fn rows<S: Simd, const K: usize>(simd: S, Rows { firsts, columns }: &Rows, registers: &mut [[Lanes; K]]) {
    let width = S::f64s::LEN;
    for first in (0..K * LANES).step_by(2 * width) {
        let places = [first..first + width, first + width..first + 2 * width];
        macro_rules! read {
            ($home:expr, $half:expr) => {
                S::f64s::from_slice(simd, &registers[$home as usize].as_flattened()[places[$half].clone()])
            };
        }
        let mut sums = [[S::f64s::splat(simd, 0.0); 2]; ROWS];
        for row in 0..ROWS {
            let Term { operands: [a, b], factor } = firsts[row].0;
            sums[row] = [read!(a, 0) * read!(b, 0) * factor, read!(a, 1) * read!(b, 1) * factor];
        }
        for (operand, factors) in columns {
            let operand = [read!(*operand, 0), read!(*operand, 1)];
            for row in 0..ROWS {
                sums[row][0] += operand[0] * factors[row];
                sums[row][1] += operand[1] * factors[row];
            }
        }
        for row in 0..ROWS {
            let own = registers[firsts[row].1 as usize].as_flattened_mut();
            sums[row][0].store_slice(&mut own[places[0].clone()]);
            sums[row][1].store_slice(&mut own[places[1].clone()]);
        }
    }
}

/// Whether no lane is larger in size than `most`.
#[inline(always)]
fn within(lanes: &Lanes, most: f64) -> bool {
    let mut all = true;
    for x in lanes {
        all &= x.abs() <= most;
    }
    all
}

#[inline(always)]
fn add(a: Lanes, b: Lanes) -> Lanes {
    lanes(|lane| a[lane] + b[lane])
}

#[inline(always)]
fn product<const K: usize, const PAIRS: bool>(
    registers: &[[Lanes; K]],
    Term { operands: [a, b], factor }: Term,
    part: usize,
) -> Lanes {
    let a = &registers[a as usize][part];
    if !PAIRS {
        return lanes(|lane| a[lane] * factor);
    }
    let b = &registers[b as usize][part];
    lanes(|lane| a[lane] * b[lane] * factor)
}

#[inline(always)]
fn apply<const K: usize>(op: Op, all: &[(u32, [u32; 3])], registers: &mut [[Lanes; K]]) {
    // One loop for each operation, so that each vectorises. Some have a quicker form for small operands.
    macro_rules! loops {
        ($($name:ident $(($most:expr, $quick:expr))?)*) => {
            match op {
                Op::Add | Op::Sub | Op::Mul | Op::Neg => unreachable!("these are sums of products"),
                $(Op::$name => for &(home, [a, b, c]) in all {
                    for part in 0..K {
                        let (a, b, c) = (&registers[a as usize][part], &registers[b as usize][part], &registers[c as usize][part]);
                        registers[home as usize][part] = match () {
                            $(_ if within(a, $most) => lanes(#[inline(always)] |lane| $quick(a[lane])),)?
                            _ => lanes(#[inline(always)] |lane| Op::$name.apply(a[lane], b[lane], c[lane])),
                        };
                    }
                },)*
            }
        };
    }
    loops!(
        Expm1(SMALL, near_zero) Exp(SMALL, near_one) Sin(MAX_ANGLE, near_sin) Cos(MAX_ANGLE, near_cos)
        Div Pow Min Max Less LessEqual Equal NotEqual Abs Sign Log Log1p Sqrt Floor Round Finite If Weigh
    );
}

#[inline(always)]
fn near_one(x: f64) -> f64 {
    1.0 + near_zero(x)
}
