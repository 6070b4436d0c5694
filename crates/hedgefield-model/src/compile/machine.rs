//! Runs a program on blocks of cases.
//!
//! Each lane does the same IEEE operations, none fused, so a case's results depend neither on its
//! place in the batch nor on the processor's vector width.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use hedgefield::population::{Batch, Step};

use super::program::{Effect, Instruction, Program};
use crate::expression::Op;

/// The cases in a block. Narrow blocks serve the end of a batch, and programs with very many registers.
const WIDE: usize = 64;
const NARROW: usize = 8;
const MAX_WIDE_REGISTERS: usize = 16_384;
const CACHE_LINE: usize = 64;

thread_local! {
    static SCRATCH: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) };
}

/// Fills `step`, or stops at the first block of cases that fails a check.
pub(super) fn run(program: &Program, batch: &Batch, step: &mut Step) -> Result<(), Range<usize>> {
    let wide = program.registers <= MAX_WIDE_REGISTERS;
    let size = program.registers * if wide { WIDE } else { NARROW };
    SCRATCH.with_borrow_mut(|scratch| {
        let spare = CACHE_LINE / size_of::<f64>();
        scratch.resize(scratch.len().max(size + spare), 0.0);
        let offset = scratch.as_ptr().align_offset(CACHE_LINE).min(spare);
        let scratch = &mut scratch[offset..][..size];
        dispatch!(Level::new(), _ => run_blocks(program, batch, step, scratch, wide))
    })
}

#[inline(always)]
fn run_blocks(
    program: &Program,
    batch: &Batch,
    step: &mut Step,
    scratch: &mut [f64],
    wide: bool,
) -> Result<(), Range<usize>> {
    let mut start = 0;
    while start < batch.len() {
        let wide = wide && batch.len() - start > 2 * NARROW;
        let cases = start..batch.len().min(start + if wide { WIDE } else { NARROW });
        let sound = match wide {
            true => run_block::<WIDE>(program, batch, step, scratch.as_chunks_mut().0, cases.clone()),
            false => run_block::<NARROW>(program, batch, step, scratch.as_chunks_mut().0, cases.clone()),
        };
        if !sound {
            return Err(cases);
        }
        start = cases.end;
    }
    Ok(())
}

/// Returns whether every check held. Spare lanes repeat the first case, so they fail only if it does.
#[inline(always)]
fn run_block<const N: usize>(
    program: &Program,
    batch: &Batch,
    step: &mut Step,
    registers: &mut [[f64; N]],
    cases: Range<usize>,
) -> bool {
    for &instruction in &program.instructions {
        match instruction {
            Instruction::Fill(home, number) => registers[home as usize] = [number; N],
            Instruction::Load(home, input) => {
                let (column, home) = (&input.column(batch)[cases.clone()], &mut registers[home as usize]);
                if column.len() < N {
                    *home = [column[0]; N];
                }
                copy::<N>(home, column, |value| value);
            }
            Instruction::Apply(home, op, [a, b, c]) => {
                let (out, read) = split(registers, home);
                apply(op, out, read(a), read(b), read(c));
            }
            Instruction::Scale(home, source, factor, number) => {
                let (out, read) = split(registers, home);
                copy::<N>(out, read(source), |value| value * factor + number);
            }
            Instruction::AddScaled(home, source, factor, other) => {
                let (out, read) = split(registers, home);
                add_scaled(out, read(source), factor, read(other));
            }
            Instruction::Use(source, effect) => {
                let values = &registers[source as usize];
                match effect {
                    Effect::Payoff { shock } => {
                        copy::<N>(&mut step.payoff_mut(shock)[cases.clone()], values, |value| value);
                    }
                    Effect::Share { shock, state } => {
                        let raised = |share| if share > 0.0 { share } else { 0.0 };
                        copy::<N>(&mut step.next_mut(shock, state)[cases.clone()], values, raised);
                    }
                    Effect::Check { guard, low, high } => {
                        let mut faults = 0_u64;
                        for (&value, &guard) in values.iter().zip(&registers[guard as usize]) {
                            faults |= u64::from(!((guard == 0.0) | ((low <= value) & (value <= high))));
                        }
                        if faults != 0 {
                            return false;
                        }
                    }
                }
            }
        }
    }
    true
}

/// The register to write, and a way to read any other.
#[inline(always)]
fn split<'a, T>(registers: &'a mut [T], home: u32) -> (&'a mut T, impl Fn(u32) -> &'a T) {
    let (below, rest) = registers.split_at_mut(home as usize);
    let (out, above) = rest.split_at_mut(1);
    let (below, above) = (&*below, &*above);
    let read = move |source: u32| match source < home {
        true => &below[source as usize],
        false => &above[(source - home - 1) as usize],
    };
    (&mut out[0], read)
}

#[inline(always)]
fn add_scaled<const N: usize>(out: &mut [f64; N], a: &[f64; N], factor: f64, b: &[f64; N]) {
    for lane in 0..N {
        out[lane] = a[lane] * factor + b[lane];
    }
}

/// Maps as many values as fit, with an unrolled path for a whole block.
#[inline(always)]
fn copy<const N: usize>(to: &mut [f64], from: &[f64], map: impl Fn(f64) -> f64) {
    if let (Some(to), Some(from)) = (to.first_chunk_mut::<N>(), from.first_chunk::<N>()) {
        for lane in 0..N {
            to[lane] = map(from[lane]);
        }
        return;
    }
    for (to, &from) in to.iter_mut().zip(from) {
        *to = map(from);
    }
}

#[inline(always)]
fn apply<const N: usize>(op: Op, out: &mut [f64; N], a: &[f64; N], b: &[f64; N], c: &[f64; N]) {
    // One loop for each operation, so that each vectorises.
    macro_rules! loops {
        ($($name:ident)*) => {
            match op {
                $(Op::$name => for lane in 0..N {
                    out[lane] = Op::$name.apply(a[lane], b[lane], c[lane]);
                })*
            }
        };
    }
    loops!(Add Sub Mul Div Pow Min Max Less LessEqual Equal NotEqual Neg Abs Sign Exp Expm1 Log Log1p Sqrt If Weigh);
}
