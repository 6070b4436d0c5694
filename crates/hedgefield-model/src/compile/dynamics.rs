//! A model file's [`Dynamics`].

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use hedgefield::population::{Batch, Curvature, Drawn, Dynamics, Form, Move, Moves, Step};

use super::lower::{DRAWN, Lowering};
use super::machine::Block;
use super::routine::{Lowered, Routine};
use super::stepping::{Passage, Stepping};
use crate::diagnostic::Result;
use crate::equations::{Equations, Motion};
use crate::expression::{Op, Uses};

/// A model with groups and more states than this is not written out for every shock value.
const MAX_UNROLLED_STATES: usize = 32;

/// The operations in a step of a model with a few states.
const SMALL_STEP: f64 = 60.0;

/// About how often the integrator evaluates the rates in a unit of time, counting its own work.
const EVALUATIONS: f64 = 30.0;

/// In continuous time, N agents move once in each unit, but between so many times in a step.
const PARTS: [f64; 2] = [8.0, 64.0];

/// Each form but the first that a model needs is compiled when it is asked for.
struct Compiled {
    equations: Arc<Equations>,
    /// A step of one unit under every shock value, which then share the work that none of them changes.
    unrolled: Option<Routine>,
    stepping: OnceLock<Stepping>,
    agents: OnceLock<Agents>,
}

/// A step whose last totals are the amounts of these moves.
struct Agents(Stepping, Vec<Move>);

pub(crate) fn dynamics(equations: Arc<Equations>) -> Result<Arc<dyn Dynamics>> {
    let world = &equations.world;
    let is_small = world.structure.groups.is_empty() || world.split_states.count() <= MAX_UNROLLED_STATES;
    let is_short = world.structure.calendar.duration == 1.0 && !equations.is_continuous();
    let every_shock = |own: &mut Lowering| {
        Ok((0..world.shocks()).map(|shock| own.unit(shock)).collect::<Result<Vec<_>>>()?.concat())
    };
    let unrolled =
        (is_small && is_short).then(|| Lowered::new(&equations, every_shock)).transpose()?.map(Routine::new);
    let compiled = Compiled { equations, unrolled, stepping: OnceLock::new(), agents: OnceLock::new() };
    if compiled.unrolled.is_none() {
        compiled.stepping()?;
    }
    Ok(Arc::new(compiled))
}

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

/// Writes one shock value's results from the registers that begin at `first`. Returns the register after them.
fn keep(equations: &Equations, block: &Block, first: u32, step: &mut Step, place: usize) -> u32 {
    let (states, mut homes) = (equations.world.split_states.count(), first..);
    for (entry, home) in (0..states + equations.changes.len()).zip(&mut homes) {
        // The checks let a share of a short step fall below 0 only by rounding.
        let floor = if entry < states && !equations.is_continuous() { 0.0 } else { f64::NEG_INFINITY };
        block.store(home, step.next_mut(place, entry), |_, new| if new < floor { floor } else { new });
    }
    for (total, home) in (0..=equations.outcomes.len()).zip(&mut homes) {
        let column = if total == 0 { step.payoff_mut(place) } else { step.outcome_mut(place, total - 1) };
        block.store(home, column, |_, new| new);
    }
    homes.start
}

impl Compiled {
    fn stepping(&self) -> Result<&Stepping> {
        once(&self.stepping, || Lowered::new(&self.equations, |own| own.unit(DRAWN)).map(Stepping::new))
    }

    fn whole<'a>(&self, batch: &'a Batch, shock: &'a dyn Fn(usize) -> usize) -> Passage<'a> {
        Passage { batch, shock, span: [0.0, self.equations.world.structure.calendar.duration] }
    }

    fn run(&self, passage: Passage, step: &mut Step, place: usize) -> hedgefield::Result<()> {
        self.stepping()?.run(passage, |block, first| _ = keep(&self.equations, block, first, step, place))
    }
}

impl Dynamics for Compiled {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        step.resize(batch.len());
        let mut shocks = 0..self.equations.world.shocks();
        match &self.unrolled {
            Some(routine) => routine.run(batch, |block, first| {
                shocks.clone().fold(first, |first, shock| keep(&self.equations, block, first, step, shock));
            }),
            None => shocks.try_for_each(|shock| self.run(self.whole(batch, &|_| shock), step, shock)),
        }
    }

    fn step_drawn(&self, batch: &Batch, drawn: Drawn, step: &mut Step) -> hedgefield::Result<()> {
        step.resize(batch.len());
        self.run(self.whole(batch, &|case| drawn.shocks[case]), step, 0)
    }

    fn gradient(
        &self,
        batch: &Batch,
        drawn: Drawn,
        weights: &Step,
        gradient: &mut Batch,
    ) -> hedgefield::Result<()> {
        let stepping = self.stepping()?;
        let column = |output: usize| match output.checked_sub(stepping.now.len()) {
            None => weights.next(0, output),
            Some(0) => weights.payoff(0),
            Some(total) => weights.outcome(0, total - 1),
        };
        stepping.gradient(self.whole(batch, &|case| drawn.shocks[case]), column, gradient)
    }

    fn work(&self) -> f64 {
        let world = &self.equations.world;
        let length = match (&self.unrolled, self.stepping.get()) {
            (Some(routine), _) => routine.program.length as f64 / world.shocks() as f64,
            (None, stepping) => {
                let each = if self.equations.is_continuous() { EVALUATIONS } else { 1.0 };
                stepping.map_or(0, |own| own.body.length) as f64
                    * each
                    * world.structure.calendar.duration.max(1.0)
            }
        };
        // The budgets are stated in steps of a plain model, whose other work grows along with its program.
        if world.structure.groups.is_empty() && self.unrolled.is_some() {
            1.0
        } else {
            (length / SMALL_STEP).max(1.0)
        }
    }

    fn form(&self) -> Form {
        let Ok(Stepping { lowered, now, .. }) = self.stepping() else { return Form::default() };
        let (all, duration) = (lowered.curvatures(), self.equations.world.structure.calendar.duration);
        // A decision that is held through a longer step acts on its own results.
        let is_short = duration == 1.0 && !self.equations.is_continuous();
        let least = if is_short { Curvature::Affine } else { Curvature::Continuous };
        // A term about the whole population is hidden in a mean over agents, until that is taken by parts.
        let by_parts = |own: &mut Lowering| {
            own.splits_means = true;
            self.equations.payoff.iter().map(|&term| own.mean(term, DRAWN, 0)).collect()
        };
        let payoff = match all[now.len()] {
            Curvature::Continuous if is_short => Lowered::new(&self.equations, by_parts)
                .map_or(Curvature::Continuous, |own| own.curvatures()[0]),
            own => least.and(own),
        };
        Form {
            motion: all[..now.len()].iter().copied().fold(least, Curvature::and),
            payoff,
            payoff_range: lowered
                .graph
                .range(lowered.outputs[now.len()])
                .map(|ends| ends.map(|end| end * duration)),
        }
    }

    fn without_constant(&self) -> Option<(Arc<dyn Dynamics>, f64)> {
        let mut equations = Equations::clone(&self.equations);
        let constant =
            Some(equations.terms.take_constant(equations.payoff?)).filter(|&constant| constant != 0.0)?;
        let duration = equations.world.structure.calendar.duration;
        Some((dynamics(Arc::new(equations)).ok()?, constant * duration))
    }

    fn moves(&self) -> hedgefield::Result<Option<&dyn Moves>> {
        Ok(Some(once(&self.agents, || {
            let mut list = Vec::new();
            let lowered = Lowered::new(&self.equations, |own| {
                let (outputs, amounts) = (own.unit(DRAWN)?, own.amounts()?);
                list.extend(amounts.keys());
                Ok(outputs.into_iter().chain(amounts.into_values()).collect())
            })?;
            Ok(Agents(Stepping::new(lowered), list))
        })?))
    }
}

impl Lowering<'_> {
    /// What [`Moves::part`] writes for each move, per unit of time.
    fn amounts(&mut self) -> Result<BTreeMap<Move, super::graph::Id>> {
        let (zero, mut amounts) = (self.graph.constant(0.0), BTreeMap::new());
        let mut add = |own: &mut Self, each: Move, amount| {
            let sum = amounts.entry(each).or_insert(zero);
            *sum = own.graph.apply(Op::Add, &[*sum, amount]);
        };
        let shocks = match self.equations.motion {
            Motion::Moves(ref moves) if self.equations.is_continuous() => {
                for (edge, amount) in self.moved(moves, DRAWN)? {
                    // A flow may run backwards.
                    let back = self.graph.apply(Op::Neg, &[amount]);
                    let is_flow = edge.measure == crate::equations::Measure::Flow;
                    for (from, to, amount) in [(edge.from, edge.to, amount), (edge.to, edge.from, back)]
                        .into_iter()
                        .take(1 + usize::from(is_flow))
                    {
                        let forward = self.graph.apply(Op::Max, &[amount, zero]);
                        add(self, Move { from, action: None, to }, forward);
                    }
                }
                Vec::new()
            }
            Motion::Next(next, _) if self.terms[next].uses.any(Uses::SHOCK) => {
                (0..self.world.shocks()).collect()
            }
            _ => vec![DRAWN],
        };
        for shock in shocks {
            let struck = if shock == DRAWN { self.graph.constant(1.0) } else { self.struck(shock) };
            for ([from, action, to], chance) in self.agent_chances(shock)? {
                let chance = self.graph.apply(Op::Weigh, &[struck, chance]);
                add(self, Move { from, action: Some(action), to }, chance);
            }
        }
        Ok(amounts)
    }
}

impl Moves for Agents {
    fn list(&self) -> &[Move] {
        &self.1
    }

    fn parts(&self) -> usize {
        let duration = self.0.lowered.equations.world.structure.calendar.duration;
        (if self.is_continuous() { duration.ceil().clamp(PARTS[0], PARTS[1]) } else { duration }) as usize
    }

    fn is_continuous(&self) -> bool {
        self.0.lowered.equations.is_continuous()
    }

    fn part(
        &self,
        batch: &Batch,
        drawn: Drawn,
        part: usize,
        step: &mut Step,
        amounts: &mut [f64],
    ) -> hedgefield::Result<()> {
        let equations = &self.0.lowered.equations;
        let length = equations.world.structure.calendar.duration / self.parts() as f64;
        let span = [part, part + 1].map(|part| part as f64 * length);
        step.resize(batch.len());
        self.0.run(Passage { batch, shock: &|case| drawn.shocks[case], span }, |block, first| {
            let homes = keep(equations, block, first, step, 0)..;
            homes
                .zip(amounts.chunks_exact_mut(batch.len()))
                .for_each(|(home, own)| block.store(home, own, |_, new| new));
        })
    }
}
