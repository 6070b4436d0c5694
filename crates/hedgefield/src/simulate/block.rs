//! One block of paths, stepped together. All that grows with the model's size is done by column.

use fearless_simd::{Level, dispatch};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::agents::{Agents, Crowd};
use super::bands::Recorder;
use super::draw;
use super::events::Watch;
use super::paths::{Keep, Paths, Shocks, Simulator, Start, Transition, write_returns};
use super::summary::Summary;
use super::total::Total;
use crate::ambiguity::Scratch;
use crate::control::{Context, Controller, Enforcer};
use crate::error::Result;
use crate::population::{Criterion, Stepper};
use crate::runtime::progress::Observer;

/// What all blocks of a run share.
pub(super) struct Run<'a> {
    simulator: Simulator<'a>,
    controller: &'a dyn Controller,
    keep: Keep,
    agents: Option<Agents<'a>>,
    enforcer: Option<Enforcer<'a>>,
}

/// What a block's paths carry from step to step. Each list has one entry for each path.
struct Block<'a> {
    stepper: Stepper<'a>,
    crowd: Option<Crowd<'a>>,
    /// The random numbers of the shocks.
    streams: Vec<Xoshiro256PlusPlus>,
    /// Those of the unknowns, and then of the readings' errors. There are none unless the model has either.
    others: Vec<Xoshiro256PlusPlus>,
    lasts: Vec<usize>,
    totals: Vec<Total>,
    /// This step's shock, the chance that it had, and its place in the stepper's results.
    shocks: Vec<usize>,
    chances: Vec<f64>,
    places: Vec<usize>,
    /// This step's control variate, and the estimate of the value before it.
    controls: Vec<(f64, f64)>,
    sums: Vec<f64>,
}

impl<'a> Run<'a> {
    pub fn new(simulator: Simulator<'a>, controller: &'a dyn Controller, keep: Keep) -> Result<Self> {
        let model = simulator.model;
        let agents = simulator.agents.map(|size| Agents::new(model, size)).transpose()?;
        let enforcer =
            (simulator.repairs && model.structure().limits.is_some()).then(|| Enforcer::new(model));
        Ok(Self { simulator, controller, keep, agents, enforcer })
    }

    fn begin(&self, numbers: &[usize]) -> Result<Block<'_>> {
        let (Simulator { model, seed, last, start, steps, repairs, .. }, count) =
            (self.simulator, numbers.len());
        let mut stepper = Stepper::new(model);
        stepper.floors_stocks = repairs;
        stepper.batch.resize(count);
        if let Start::At(situation) = start {
            let columns = stepper.batch.columns_mut()[0].chunks_exact_mut(count);
            columns.zip(situation).for_each(|(column, &entry)| column.fill(entry));
        }
        let key: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        let (mut streams, mut draws, mut lasts, mut totals) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (case, &number) in numbers.iter().enumerate() {
            let mut stream = Xoshiro256PlusPlus::seed_from_u64(key ^ number as u64);
            draws.push(Xoshiro256PlusPlus::seed_from_u64(stream.random()));
            lasts.push(last.unwrap_or_else(|| stream.random_range(0..model.shock.count())));
            let mut control = 0.0;
            if let Start::Random(start) = start {
                let situation;
                (situation, control) = start.draw(lasts[case], &mut stream);
                stepper.batch.set(case, &situation, &[]);
            }
            totals.push(Total::new(model.criterion, steps, -control));
            streams.push(stream);
        }
        let others = numbers.iter().filter(|_| model.structure().draws_more());
        let mut others = Vec::from_iter(others.map(|&number| self.simulator.other_stream(number)));
        let is_fixed = matches!(start, Start::At(_));
        stepper.batch.set_step(self.simulator.first);
        if is_fixed {
            model.draw_unknowns(&mut stepper.batch, |case, _| others[case].random())?;
        }
        let crowd = self.agents.as_ref().map(|agents| Crowd::new(agents, &mut stepper.batch, draws));
        if is_fixed {
            stepper.carry.open(&mut stepper.batch)?;
        }
        let (shocks, places, chances, sums) =
            (vec![0; count], vec![0; count], vec![0.0; count], vec![0.0; count]);
        let controls = vec![(0.0, 0.0); count];
        let mut block =
            Block { stepper, crowd, streams, others, lasts, totals, shocks, chances, places, controls, sums };
        if is_fixed {
            block.add_errors();
        }
        Ok(block)
    }

    /// Follows the paths with these numbers, each under its own variant of the controller.
    pub fn follow(&self, variants: &[usize], numbers: &[usize], observer: &dyn Observer) -> Result<Paths> {
        let Self { simulator: simulator @ Simulator { model, .. }, controller, keep, .. } = *self;
        let (mut block, count, mut kept) = (self.begin(numbers)?, numbers.len(), Paths::default());
        let mut watch = keep.events.then(|| Watch::new(model, count)).flatten();
        let recorded = numbers.partition_point(|&number| number < keep.paths);
        let mut recorder = (recorded > 0).then(|| Recorder::new(model, recorded, keep.steps));
        let summary = keep.transitions.then(|| Summary::new(model));
        // Outcomes are not discounted, unless only that makes their totals finite.
        let horizon = model.criterion.horizon().map(|steps| Criterion::Horizon { steps, discount: 1.0 });
        let nothing = Total::new(horizon.unwrap_or(model.criterion), simulator.steps, 0.0);
        kept.outcomes =
            vec![vec![nothing; count]; if keep.outcomes { model.structure().outcomes.len() } else { 0 }];
        let (mut transitions, mut feasible) = (Vec::new(), vec![true; count]);
        let (mut shares, mut returns) =
            (vec![0.0; model.states.count()], vec![0.0; model.shock.count() * count]);
        let (mut law, mut own) = (vec![0.0; model.shock.count()], vec![0.0; model.shock.count()]);
        let (steps_all, mut scratch) = (simulator.steps_all_shocks(keep), Scratch::default());

        for taken in 0..simulator.steps {
            let (step, batch) = (simulator.first + taken, &mut block.stepper.batch);
            batch.set_step(step);
            controller.decide(batch, Context { lasts: &block.lasts, variants })?;
            self.enforcer.as_ref().map(|enforcer| enforcer.enforce(batch, &mut feasible)).transpose()?;
            for case in (0..count).filter(|_| keep.asks) {
                batch.write_situation(case, &mut shares);
                kept.extrapolated += usize::from(controller.extrapolates(&shares));
                kept.work = kept.work.max(controller.work(&shares));
            }
            if steps_all {
                block.stepper.run()?;
                write_returns(model, &block.stepper.step, simulator.values, step, &mut returns);
            }
            for case in 0..count {
                own.iter_mut().enumerate().for_each(|(shock, own)| *own = returns[shock * count + case]);
                block.draw_shock(&simulator, case, &own, &mut law, &mut scratch);
            }
            transitions.extend(summary.as_ref().map(|summary| block.transition(&simulator, summary)));
            match &mut block.crowd {
                Some(crowd) => crowd.step(
                    &mut block.stepper,
                    &block.shocks,
                    simulator.repairs.then_some(&mut feasible),
                )?,
                None if steps_all => block.places.copy_from_slice(&block.shocks),
                None => block.stepper.run_drawn(&block.shocks)?,
            }

            let Stepper { batch, step: results, overdrawn, .. } = &block.stepper;
            for (case, (total, &place)) in block.totals.iter_mut().zip(&block.places).enumerate() {
                let (control, estimate) = block.controls[case];
                total.add(taken, model.sense.apply(results.payoff(place)[case]), control, estimate);
                total.is_lost |= !feasible[case] || overdrawn.contains(&case);
                for (outcome, totals) in kept.outcomes.iter_mut().enumerate() {
                    totals[case].add(taken, results.outcome(place, outcome)[case], 0.0, 0.0);
                }
            }
            recorder.iter_mut().for_each(|recorder| recorder.note(model, batch, &mut kept.sums));
            watch.as_mut().map(|watch| watch.look(batch, &block.shocks)).transpose()?;
            dispatch!(Level::new(), _ => block.advance(model.states.count()));
            block.add_errors();
            observer.tick(count as u64)?;
        }
        kept.totals = block.totals;
        kept.recorders.extend(recorder);
        kept.met = watch.map_or_else(Vec::new, |watch| watch.into_met(model, &block.stepper.batch));
        kept.transitions.extend(keep.transitions.then_some(transitions));
        Ok(kept)
    }
}

impl Block<'_> {
    fn add_errors(&mut self) {
        let Stepper { carry, batch, .. } = &mut self.stepper;
        self.others
            .iter_mut()
            .enumerate()
            .for_each(|(case, rng)| carry.add_errors(batch, case, rng, |_, _| {}));
    }

    /// `returns` has the reward and all that follows it under each shock value, if the simulator needs them.
    #[inline]
    fn draw_shock(
        &mut self,
        simulator: &Simulator,
        case: usize,
        returns: &[f64],
        law: &mut [f64],
        scratch: &mut Scratch,
    ) {
        let law = match simulator.shocks {
            Shocks::Law(law) => law.after(self.lasts[case]),
            Shocks::Worst(balls, exploration) => {
                balls.at(self.lasts[case]).worst(returns, law, scratch);
                law.iter_mut().for_each(|own| *own += exploration * (1.0 / returns.len() as f64 - *own));
                law
            }
        };
        let shock = draw(law.iter().copied(), &mut self.streams[case]);
        (self.shocks[case], self.chances[case]) = (shock, law[shock]);
        // Without values there is no control variate, so that a path's total is its own.
        if simulator.values.is_some() {
            let expected: f64 = law.iter().zip(returns).map(|(chance, own)| chance * own).sum();
            self.controls[case] =
                (returns[shock] - expected, if simulator.trusts_values { expected } else { 0.0 });
        }
    }

    fn transition(&self, Simulator { model, .. }: &Simulator, summary: &Summary) -> Transition {
        let (Stepper { batch, step, .. }, shocks) = (&self.stepper, 0..model.shock.count());
        let summed = |columns| summary.of(columns, batch.len()).into_owned();
        Transition {
            now: summed(batch.columns()[0]),
            next: shocks.clone().map(|shock| summed(step.next_columns(shock))).collect(),
            rewards: shocks.flat_map(|shock| step.payoff(shock)).map(|&own| model.sense.apply(own)).collect(),
            lasts: self.lasts.clone(),
            drawn: self.shocks.iter().copied().zip(self.chances.iter().copied()).collect(),
        }
    }

    /// Moves to the next situations, with the shares put back into the simplex so that rounding never builds up.
    #[inline(always)]
    fn advance(&mut self, states: usize) {
        let (Stepper { batch, step, .. }, count) = (&mut self.stepper, self.lasts.len());
        let [situations, _] = batch.columns_mut();
        self.lasts.copy_from_slice(&self.shocks);
        if step.shocks() == 1 {
            situations.copy_from_slice(step.next_columns(0));
        } else {
            let nexts = Vec::from_iter(
                self.places.iter().enumerate().map(|(case, &own)| &step.next_columns(own)[case..]),
            );
            for (entry, column) in situations.chunks_exact_mut(count).enumerate() {
                column.iter_mut().zip(&nexts).for_each(|(own, next)| *own = next[entry * count]);
            }
        }
        if self.crowd.is_some() {
            return;
        }
        self.sums.fill(0.0);
        for column in situations[..states * count].chunks_exact_mut(count) {
            for (share, sum) in column.iter_mut().zip(&mut self.sums) {
                *share = if *share > 0.0 { *share } else { 0.0 };
                *sum += *share;
            }
        }
        for column in situations[..states * count].chunks_exact_mut(count) {
            column.iter_mut().zip(&self.sums).for_each(|(share, sum)| *share /= sum);
        }
    }
}
