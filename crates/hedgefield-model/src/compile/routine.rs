//! Some nodes as a function of a batch, with its gradient.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hedgefield::Result;
use hedgefield::population::{Batch, Curvature, Function};

use super::checks::{Case, Checks};
use super::graph::{Graph, Id, Input, Node, evaluate};
use super::lower::Lowering;
use super::machine::{Block, in_blocks};
use super::program::{Layout, Program};
use super::reverse::derivatives;
use crate::equations::Equations;

/// A finished graph. Once it is compiled, it is read only to differentiate it or to explain a fault.
pub(super) struct Lowered {
    pub equations: Arc<Equations>,
    pub graph: Graph,
    pub checks: Checks,
    pub outputs: Vec<Id>,
}

impl Lowered {
    pub fn new(
        equations: &Arc<Equations>,
        outputs: impl FnOnce(&mut Lowering) -> crate::diagnostic::Result<Vec<Id>>,
    ) -> crate::diagnostic::Result<Self> {
        let mut lowering = Lowering::new(equations)?;
        let outputs = outputs(&mut lowering)?;
        Ok(Self { equations: equations.clone(), graph: lowering.graph, checks: lowering.checks, outputs })
    }

    /// The error of the first lane among some `faults`, if there are any. `case` places a case of the batch.
    pub fn explain<'a>(
        &self,
        faults: u64,
        block: &Block,
        layout: &Layout,
        case: impl Fn(usize, usize) -> Case<'a>,
    ) -> Result<()> {
        if faults == 0 {
            return Ok(());
        }
        let lane = faults.trailing_zeros() as usize;
        let input = |id: Id| layout.home(id).map_or(f64::NAN, |home| block.at(home..home + 1)[lane]);
        self.checks.diagnose(
            &self.equations,
            &evaluate(&self.graph.nodes, input),
            case(block.cases.start + lane, lane),
        )
    }
}

/// A program that finds the derivatives in a batch's entries.
pub(super) struct PullBack {
    pub program: Program,
    /// Each input that has one, with the register that it is left in.
    found: Vec<(Input, u32)>,
}

impl PullBack {
    /// For the sum of some nodes, each times its seed.
    pub fn new(graph: &mut Graph, layout: &mut Layout, seeded: &[(Id, Id)]) -> Self {
        let (mut outputs, mut found) = (Vec::new(), Vec::new());
        for (id, derivative) in derivatives(graph, seeded, |_| false).into_iter().enumerate() {
            if let (Node::Input(input), Some(derivative)) = (graph.nodes[id], derivative) {
                let home = layout.reserve(1).start;
                outputs.push((derivative, home));
                found.push((input, home));
            }
        }
        Self { program: Program::new(graph, layout, &outputs, &[]), found }
    }

    pub fn add_to(&self, block: &mut Block, gradient: &mut Batch) {
        block.run(&self.program);
        for &(input, home) in &self.found {
            match input {
                Input::Situation(entry) => {
                    block.store(home, gradient.situation_mut(entry as usize), |old, new| old + new)
                }
                Input::Decision(entry) => {
                    block.store(home, gradient.decision_mut(entry as usize), |old, new| old + new)
                }
                _ => {}
            }
        }
    }
}

pub(super) struct Routine {
    pub lowered: Lowered,
    layout: Layout,
    outputs: Range<u32>,
    pub program: Program,
    /// With its layout, and the registers of its seeds. Few runs need it, so it is compiled when asked for.
    backward: OnceLock<(PullBack, Layout, Range<u32>)>,
}

impl Routine {
    pub fn new(lowered: Lowered) -> Self {
        let mut layout = Layout::default();
        layout.pin_inputs(&lowered.graph);
        let outputs = layout.reserve(lowered.outputs.len());
        let placed = Vec::from_iter(lowered.outputs.iter().copied().zip(outputs.clone()));
        let program = Program::new(&lowered.graph, &layout, &placed, &lowered.checks.list);
        Self { lowered, layout, outputs, program, backward: OnceLock::new() }
    }

    /// Calls `keep` for each block with the register of the first output.
    pub fn run(&self, batch: &Batch, mut keep: impl FnMut(&Block, u32)) -> Result<()> {
        in_blocks(batch.len(), self.program.registers, |block| {
            block.load_inputs(&self.layout, &self.lowered.equations.world, batch, &|_| 0);
            let faults = block.run(&self.program);
            self.lowered.explain(faults, block, &self.layout, |index, _| Case {
                batch,
                index,
                shock: None,
                time: None,
            })?;
            keep(block, self.outputs.start);
            Ok(())
        })
    }
}

impl Function for Routine {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()> {
        self.run(batch, |block, first| {
            (first..)
                .zip(values.chunks_exact_mut(batch.len()))
                .for_each(|(home, own)| block.store(home, own, |_, new| new));
        })
    }

    fn curvature(&self) -> Curvature {
        self.lowered.curvatures().into_iter().fold(Curvature::Affine, Curvature::and)
    }

    fn gradient(&self, batch: &Batch, weights: &[f64], gradient: &mut Batch) -> Result<()> {
        let (backward, layout, seeds) = self.backward.get_or_init(|| {
            let (mut graph, mut layout) = (self.lowered.graph.clone(), self.layout.clone());
            let (homes, seeds) = layout.seeds(&mut graph, self.outputs.len());
            let seeded = Vec::from_iter(self.lowered.outputs.iter().copied().zip(seeds));
            (PullBack::new(&mut graph, &mut layout, &seeded), layout, homes)
        });
        in_blocks(batch.len(), backward.program.registers, |block| {
            block.load_inputs(layout, &self.lowered.equations.world, batch, &|_| 0);
            seeds
                .clone()
                .zip(weights.chunks_exact(batch.len()))
                .for_each(|(home, own)| block.load(home, own));
            backward.add_to(block, gradient);
            Ok(())
        })
    }
}
