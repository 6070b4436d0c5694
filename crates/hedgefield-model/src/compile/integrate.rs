//! Rates between decisions, by the Dormand-Prince method of orders 5 and 4.
//!
//! Each case has its own step size, so its result does not depend on the others in its block. The totals are part of
//! the system and of its error control. The gradient is that of the steps taken, with their sizes held fixed.

use fearless_simd::{Level, dispatch};
use hedgefield::{Error, ErrorKind, Result};

use super::machine::{Block, MAX_CASES};
use super::stepping::{Backward, Passage, Stepping};

const STAGES: usize = 6;

/// Each stage's weights on the slopes before it. The last row gives the result, whose slope begins the next step.
const WEIGHTS: [&[f64]; STAGES + 1] = [
    &[],
    &[1.0 / 5.0],
    &[3.0 / 40.0, 9.0 / 40.0],
    &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0],
    &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
    &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
    &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0],
];
const TIMES: [f64; STAGES + 1] = [0.0, 0.2, 0.3, 0.8, 8.0 / 9.0, 1.0, 1.0];
const ERRORS: [f64; STAGES + 1] =
    [71.0 / 57600.0, 0.0, -71.0 / 16695.0, 71.0 / 1920.0, -17253.0 / 339200.0, 22.0 / 525.0, -1.0 / 40.0];

/// The relative error allowed in one step. Errors add up and outbreaks grow, so it is far below the 1e-6 promised.
const TOLERANCE: f64 = 1e-8;

/// Likewise for a rough batch, whose steps may also be so many units of time long where the rates depend on the time.
const ROUGH: [f64; 2] = [3e-4, 4.0];

/// A smaller share is held to the error of this one: it is less than one person on Earth.
const LEAST_SHARE: f64 = 1e-10;

/// The first step, as a share of the whole span. A step of the least share is taken whatever its error, which gets
/// past a jump in a rate.
const FIRST_SIZE: f64 = 1.0 / 8.0;
const LEAST_SIZE: f64 = 1e-10;

/// The next size aims at this share of the allowed error's, and changes by at most these factors.
const SAFETY: f64 = 0.85;
const GROWTH: [f64; 2] = [0.2, 4.0];

/// The most steps in a span, besides one for each unit of time.
const MAX_STEPS: usize = 50_000;

/// Times keep this share of their size inside the span, so that a rate that changes at its very end does not count.
const INSIDE: f64 = 1e-14;

/// `out = base + sizes * (the sum of each of weights times its slope)`, lane by lane.
#[inline(always)]
fn combine(
    out: &mut [f64],
    base: Option<&[f64]>,
    sizes: &[f64],
    terms: impl Iterator<Item = (f64, impl AsRef<[f64]>)>,
) {
    out.fill(0.0);
    for (weight, slope) in terms {
        out.iter_mut().zip(slope.as_ref()).for_each(|(sum, slope)| *sum += weight * slope);
    }
    for row in out.chunks_exact_mut(sizes.len()) {
        row.iter_mut().zip(sizes).for_each(|(sum, size)| *sum *= size);
    }
    out.iter_mut().zip(base.unwrap_or_default()).for_each(|(sum, base)| *sum += base);
}

/// Copies the lanes of `from` that have a size.
#[inline(always)]
fn take(to: &mut [f64], from: &[f64], sizes: &[f64]) {
    for (to, from) in to.chunks_exact_mut(sizes.len()).zip(from.chunks_exact(sizes.len())) {
        to.iter_mut()
            .zip(from.iter().zip(sizes))
            .for_each(|(to, (&from, &size))| *to = if size > 0.0 { from } else { *to });
    }
}

impl Stepping {
    /// Leaves the results in the outputs' registers. A `tape` gets, for each step, its sizes, and then each stage's
    /// times and moving entries.
    pub fn integrate(&self, block: &mut Block, passage: Passage, tape: Option<&mut Vec<f64>>) -> Result<()> {
        dispatch!(Level::new(), _ => self.take_steps(block, passage, tape))
    }

    #[inline(always)]
    fn take_steps(&self, block: &mut Block, passage: Passage, mut tape: Option<&mut Vec<f64>>) -> Result<()> {
        let (world, width, [start, end]) = (&self.lowered.equations.world, block.width, self.times(passage));
        let (span, all, moving) = (end - start, self.out.len() * width, self.now.len() * width);
        let shares = world.split_states.count() * width;
        // A pulse in time is seen only if a stage falls in it.
        let [tolerance, longest] = if passage.batch.is_rough() { ROUGH } else { [TOLERANCE, 1.0] };
        let longest = if world.structure.calendar.varies { longest } else { span };
        let mut space = vec![0.0; (2 * STAGES + 3) * all];
        let (values, rest) = space.split_at_mut(all);
        let (errors, rest) = rest.split_at_mut(all);
        let (slopes, stages) = rest.split_at_mut((STAGES + 1) * all);
        let mut lanes = [[0.0; MAX_CASES]; 4];
        let [times, wanted, sizes, ratios] = lanes.each_mut().map(|own| &mut own[..width]);
        wanted.fill(if passage.batch.is_rough() { span / 2.0 } else { FIRST_SIZE * span });
        values[..moving].copy_from_slice(block.at(self.now.clone()));

        let stage_time = |time: f64| (start + time).clamp(start + INSIDE * end, end - INSIDE * end);
        // A trial stage may stray below 0, where a model need not be defined.
        let raise = |to: &mut [f64]| {
            to[..shares].iter_mut().for_each(|share| *share = if *share > 0.0 { *share } else { 0.0 })
        };
        block.at_mut(self.time.clone()).fill(stage_time(0.0));
        let faults = block.run(&self.body);
        self.explain(faults, block, passage, false)?;
        slopes[..all].copy_from_slice(block.at(self.out.clone()));

        for _ in 0..MAX_STEPS + span as usize {
            (0..width).for_each(|lane| sizes[lane] = wanted[lane].min(longest).min(span - times[lane]));
            if sizes.iter().all(|&size| size <= 0.0) {
                block.at_mut(self.out.clone()).copy_from_slice(values);
                return Ok(());
            }
            let mut faults = 0;
            for (stage, point) in (1..=STAGES).zip(stages.chunks_exact_mut(all)) {
                let length = if stage == STAGES { all } else { moving };
                combine(
                    &mut point[..length],
                    Some(values),
                    sizes,
                    WEIGHTS[stage].iter().copied().zip(slopes.chunks_exact(all)),
                );
                block.at_mut(self.now.clone()).copy_from_slice(&point[..moving]);
                raise(block.at_mut(self.now.clone()));
                let own = block.at_mut(self.time.clone());
                (0..width).for_each(|lane| own[lane] = stage_time(times[lane] + TIMES[stage] * sizes[lane]));
                faults = block.run(&self.body);
                slopes[stage * all..][..all].copy_from_slice(block.at(self.out.clone()));
            }
            combine(errors, None, sizes, ERRORS.into_iter().zip(slopes.chunks_exact(all)));
            let (result, [first, last]) =
                (&stages[(STAGES - 1) * all..], [0, STAGES].map(|stage| &slopes[stage * all..][..all]));
            ratios.fill(0.0);
            for row in (0..all).step_by(width) {
                let [errors, values, result, first, last] =
                    [&*errors, values, result, first, last].map(|own| &own[row..][..width]);
                // A total or a stock may be at 0, so its error is also measured against what the span adds to it.
                let (floor, reach) =
                    if row < shares { (LEAST_SHARE, 0.0) } else { (f64::MIN_POSITIVE / TOLERANCE, span) };
                for lane in 0..width {
                    let size = values[lane].abs().midpoint(result[lane].abs()) + floor;
                    let ratio = errors[lane].abs()
                        / (tolerance * (size + reach * (first[lane].abs() + last[lane].abs())));
                    ratios[lane] = if ratio <= ratios[lane] { ratios[lane] } else { ratio.min(f64::MAX) };
                }
            }
            let mut accepted = 0;
            for lane in 0..width {
                let passes = ratios[lane] <= 1.0 || sizes[lane] <= LEAST_SIZE * span;
                // The power 3/16 stands for 1/5, and needs only square roots.
                let eighth = ratios[lane].sqrt().sqrt().sqrt();
                wanted[lane] = (sizes[lane]
                    * (SAFETY / (eighth * eighth.sqrt())).clamp(GROWTH[0], GROWTH[1]))
                .max(LEAST_SIZE * span);
                sizes[lane] = if passes { sizes[lane] } else { 0.0 };
                accepted |= u64::from(sizes[lane] > 0.0) << lane;
            }
            self.explain(faults & accepted, block, passage, true)?;
            if let Some(tape) = tape.as_mut().filter(|_| accepted != 0) {
                tape.extend_from_slice(sizes);
                for stage in 0..STAGES {
                    tape.extend((0..width).map(|lane| stage_time(times[lane] + TIMES[stage] * sizes[lane])));
                    let first = tape.len();
                    tape.extend_from_slice(&values[..moving]);
                    if stage > 0 {
                        take(&mut tape[first..], &stages[(stage - 1) * all..], sizes);
                    }
                    raise(&mut tape[first..]);
                }
            }
            take(values, result, sizes);
            let (first, later) = slopes.split_at_mut(STAGES * all);
            take(&mut first[..all], later, sizes);
            (0..width).for_each(|lane| {
                times[lane] = if sizes[lane] < span - times[lane] { times[lane] + sizes[lane] } else { span }
            });
        }
        let case = block.cases.start + times.iter().position(|&time| time < span).unwrap_or(0);
        let place = world.vocabulary().case(passage.batch, case, None);
        let problem = format!("the rates could not be integrated in {MAX_STEPS} steps {place}");
        let hint = "lower any rate that is thousands of times 1 / duration, and smooth any that switches on and off at a threshold";
        Err(Error::invalid("transition", problem, hint).of_kind(ErrorKind::AtPopulation))
    }

    /// Takes the seeds back through a tape, and leaves the derivatives in the moving entries in their registers.
    pub fn integrate_back(&self, block: &mut Block, backward: &Backward, tape: &[f64]) {
        let (width, moving) = (block.width, self.now.len() * block.width);
        let (mut later, mut found) = (block.at(backward.seeds.clone()).to_vec(), vec![0.0; STAGES * moving]);
        dispatch!(Level::new(), _ => {
            for step in tape.rchunks_exact(width + STAGES * (width + moving)) {
                let (sizes, stages) = step.split_at(width);
                for (stage, noted) in stages.chunks_exact(width + moving).enumerate().rev() {
                    let through = (stage + 1..STAGES).map(|other| (WEIGHTS[other][stage], &found[other * moving..][..moving]));
                    combine(block.at_mut(backward.seeds.clone()), None, sizes, through.chain([(WEIGHTS[STAGES][stage], &later[..])]));
                    block.at_mut(self.time.clone()).copy_from_slice(&noted[..width]);
                    block.at_mut(self.now.clone()).copy_from_slice(&noted[width..]);
                    block.run(&backward.body);
                    found[stage * moving..][..moving].copy_from_slice(block.at(backward.found.clone()));
                }
                for found in found.chunks_exact(moving) {
                    later.iter_mut().zip(found).for_each(|(sum, own)| *sum += own);
                }
            }
        });
        block.at_mut(backward.found.clone()).copy_from_slice(&later[..moving]);
    }
}
