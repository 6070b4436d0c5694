//! A step that lasts some units of time, under each case's own shock.
//!
//! What the step holds fixed is computed once. Another program then takes the shares and stocks through one unit of
//! time, or gives their slopes to the integrator. The gradient goes back through the same units or stages.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{Level, dispatch};
use hedgefield::Result;
use hedgefield::population::Batch;

use super::checks::Case;
use super::graph::{Id, Input, Node};
use super::machine::{Block, in_blocks};
use super::program::{Layout, Program};
use super::reverse::derivatives;
use super::routine::{Lowered, PullBack};

/// Its outputs are first the *moving* entries, which are the shares and the stocks, and then some totals over time.
pub(super) struct Stepping {
    pub lowered: Lowered,
    layout: Layout,
    /// The moving entries, as the body reads them, and all the outputs.
    pub now: Range<u32>,
    pub out: Range<u32>,
    pub time: Range<u32>,
    /// The nodes of the moving entries, and those that the step holds fixed.
    moving: Vec<Id>,
    held: Vec<Id>,
    prologue: Program,
    pub body: Program,
    backward: OnceLock<Backward>,
}

/// The derivatives of the body, and then of what is held.
pub(super) struct Backward {
    /// One for each output.
    pub seeds: Range<u32>,
    /// The body leaves the derivatives in the moving entries here, and adds to those in what is held.
    pub found: Range<u32>,
    sums: Range<u32>,
    pub body: Program,
    prologue: PullBack,
}

/// The cases of a batch, their shocks, and a span of the step in units of time.
#[derive(Clone, Copy)]
pub(super) struct Passage<'a> {
    pub batch: &'a Batch,
    pub shock: &'a dyn Fn(usize) -> usize,
    pub span: [f64; 2],
}

impl Stepping {
    pub fn new(mut lowered: Lowered) -> Self {
        let Lowered { graph, checks, outputs, equations } = &mut lowered;
        let count = equations.world.split_states.count() + equations.changes.len();
        let mut layout = Layout::default();
        let (now, out, time) = (layout.reserve(count), layout.reserve(outputs.len()), layout.reserve(1));
        let moving =
            Vec::from_iter((0..count as u32).map(|entry| graph.input(Input::Situation(entry), None)));
        moving.iter().zip(now.clone()).for_each(|(&id, home)| layout.pin(id, home));
        layout.pin(graph.input(Input::Time, None), time.start);
        let varies = graph.depending(|input| match input {
            Input::Situation(entry) => (entry as usize) < count,
            _ => input == Input::Time,
        });
        layout.pin_inputs(graph);

        let checked = checks.list.iter().flat_map(|check| [check.value, check.guard]);
        let reads = graph.reads(outputs.iter().copied().chain(checked), |id| !varies[id as usize]);
        let is_held = |&id: &Id| reads[id as usize] > 0 && !varies[id as usize] && graph.value(id).is_none();
        let held = Vec::from_iter((0..graph.nodes.len() as Id).filter(is_held));
        let computed = held.iter().filter(|&&id| !matches!(graph.nodes[id as usize], Node::Input(_)));
        let computed = Vec::from_iter(computed.map(|&id| (id, layout.reserve(1).start)));
        let prologue = Program::new(graph, &layout, &computed, &[]);
        computed.into_iter().for_each(|(id, home)| layout.pin(id, home));

        let placed = by_cell(&lowered, lowered.outputs.iter().copied().zip(out.clone()).collect());
        let body = Program::new(&lowered.graph, &layout, &placed, &lowered.checks.list);
        Self { lowered, layout, now, out, time, moving, held, prologue, body, backward: OnceLock::new() }
    }

    fn backward(&self) -> &Backward {
        self.backward.get_or_init(|| {
            let (mut graph, mut layout) = (self.lowered.graph.clone(), self.layout.clone());
            let (seeds, ids) = layout.seeds(&mut graph, self.out.len());
            let found = layout.reserve(self.now.len());
            let (sums, earlier) = layout.seeds(&mut graph, self.held.len());
            let seeded = Vec::from_iter(self.lowered.outputs.iter().copied().zip(ids));
            let held = Vec::from_iter(self.held.iter().copied().zip(earlier));
            let all = derivatives(&mut graph, &[&held[..], &seeded].concat(), |id| layout.home(id).is_some());

            let zero = graph.constant(0.0);
            let of = |id: &Id| all[*id as usize];
            let mut outputs = by_cell(
                &self.lowered,
                self.moving.iter().map(|id| of(id).unwrap_or(zero)).zip(found.clone()).collect(),
            );
            outputs.extend(self.held.iter().zip(sums.clone()).filter_map(|(id, home)| Some((of(id)?, home))));
            let prologue = PullBack::new(&mut graph, &mut layout, &held);
            Backward { seeds, found, sums, body: Program::new(&graph, &layout, &outputs, &[]), prologue }
        })
    }

    /// Calls `keep` for each block with the register of the first output.
    pub fn run(&self, passage: Passage, mut keep: impl FnMut(&Block, u32)) -> Result<()> {
        in_blocks(passage.batch.len(), self.prologue.registers.max(self.body.registers), |block| {
            self.begin(block, passage);
            match self.lowered.equations.is_continuous() {
                true => self.integrate(block, passage, None)?,
                false => self.iterate(block, passage, None)?,
            }
            keep(block, self.out.start);
            Ok(())
        })
    }

    /// Adds to `gradient` that of the outputs, each times its column of weights.
    pub fn gradient<'a>(
        &self,
        passage: Passage,
        weights: impl Fn(usize) -> &'a [f64],
        gradient: &mut Batch,
    ) -> Result<()> {
        let backward = self.backward();
        let programs = [&self.prologue, &self.body, &backward.body, &backward.prologue.program];
        let registers = programs.iter().map(|program| program.registers).max().unwrap_or(0);
        let mut tape = TAPE.take();
        in_blocks(passage.batch.len(), registers, |block| {
            self.begin(block, passage);
            tape.clear();
            let continuous = self.lowered.equations.is_continuous();
            match continuous {
                true => self.integrate(block, passage, Some(&mut tape))?,
                false => self.iterate(block, passage, Some(&mut tape))?,
            }
            backward.seeds.clone().enumerate().for_each(|(output, home)| block.load(home, weights(output)));
            block.at_mut(backward.sums.clone()).fill(0.0);
            match continuous {
                true => self.integrate_back(block, backward, &tape),
                false => self.iterate_back(block, backward, passage, &tape),
            }
            for (entry, home) in backward.found.clone().enumerate() {
                block.store(home, gradient.situation_mut(entry), |old, new| old + new);
            }
            backward.prologue.add_to(block, gradient);
            Ok(())
        })?;
        TAPE.set(tape);
        Ok(())
    }

    fn begin(&self, block: &mut Block, Passage { batch, shock, .. }: Passage) {
        block.load_inputs(&self.layout, &self.lowered.equations.world, batch, shock);
        self.now.clone().enumerate().for_each(|(entry, home)| block.load(home, batch.situation(entry)));
        block.run(&self.prologue);
    }

    /// The times at which a passage starts and ends.
    pub fn times(&self, Passage { batch, span, .. }: Passage) -> [f64; 2] {
        span.map(|offset| {
            batch.step() as f64 * self.lowered.equations.world.structure.calendar.duration + offset
        })
    }

    /// The error for some faults of the body's last run, if there were any.
    pub fn explain(&self, faults: u64, block: &Block, passage: Passage, is_later: bool) -> Result<()> {
        self.lowered.explain(faults, block, &self.layout, |index, lane| Case {
            batch: passage.batch,
            index,
            shock: Some((passage.shock)(index)),
            time: is_later.then(|| block.at(self.time.clone())[lane]),
        })
    }

    /// Goes through whole units of time. With a `tape` it notes where each begins, and does not take the last.
    fn iterate(&self, block: &mut Block, passage: Passage, mut tape: Option<&mut Vec<f64>>) -> Result<()> {
        let ([start, end], count) = (self.times(passage), self.now.len() as u32);
        let (units, shares) =
            ((end - start) as usize, self.lowered.equations.world.split_states.count() * block.width);
        let totals = self.out.start + count..self.out.end;
        let mut sums = vec![0.0; totals.len() * block.width];
        for unit in 0..units {
            if unit > 0 {
                let (now, next) = block.split(self.now.clone(), self.out.start..totals.start);
                // A share below 0 can only be rounding.
                dispatch!(Level::new(), _ => {
                    now[..shares].iter_mut().zip(&*next).for_each(|(now, &next)| *now = if next > 0.0 { next } else { 0.0 });
                });
                now[shares..].copy_from_slice(&next[shares..]);
            }
            match &mut tape {
                Some(_) if unit + 1 == units => return Ok(()),
                Some(tape) => tape.extend_from_slice(block.at(self.now.clone())),
                None => {}
            }
            block.at_mut(self.time.clone()).fill(start + unit as f64);
            let faults = block.run(&self.body);
            self.explain(faults, block, passage, unit > 0)?;
            sums.iter_mut().zip(block.at(totals.clone())).for_each(|(sum, own)| *sum += own);
        }
        block.at_mut(totals).copy_from_slice(&sums);
        Ok(())
    }

    fn iterate_back(&self, block: &mut Block, backward: &Backward, passage: Passage, tape: &[f64]) {
        let (mut earlier, mut time) =
            (tape.rchunks_exact(self.now.len() * block.width), self.times(passage)[1]);
        loop {
            time -= 1.0;
            block.at_mut(self.time.clone()).fill(time);
            block.run(&backward.body);
            let Some(now) = earlier.next() else { return };
            block.at_mut(self.now.clone()).copy_from_slice(now);
            let (seeds, found) = block.split(backward.seeds.clone(), backward.found.clone());
            seeds[..found.len()].copy_from_slice(found);
        }
    }
}

thread_local! {
    /// Kept between calls, since fresh memory costs more than a large model's step.
    static TAPE: std::cell::Cell<Vec<f64>> = const { std::cell::Cell::new(Vec::new()) };
}

/// Puts together the outputs for the states of each cell, so that the flows between them are soon done with.
fn by_cell(lowered: &Lowered, outputs: Vec<(Id, u32)>) -> Vec<(Id, u32)> {
    let world = &lowered.equations.world;
    let (states, cells) = (world.split_states.count(), world.structure.cells());
    let order = (0..cells).flat_map(|cell| (cell..states).step_by(cells)).chain(states..outputs.len());
    order.map(|place| outputs[place]).collect()
}
