//! N individual agents. Those in one state who take one action are alike, so one multinomial draw
//! moves them all, and the cost of a step does not grow with N.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::binomial::binomial;
use super::rounding::{Rounding, round};
use crate::error::{Error, LAW_SLACK, Result};
use crate::population::{Batch, Drawn, Model, Move, Moves, Step, Stepper};

/// In continuous time, a flow is carried on to so many passes at most, until only this share of the population is left.
const MAX_PASSES: usize = 10_000;
const NO_FLOW: f64 = 1e-14;

/// The moves of a model that tells only its [landings](crate::population::Dynamics::landings): all that could be.
struct Landings<'a>(&'a Model, Vec<Move>);

impl Moves for Landings<'_> {
    fn list(&self) -> &[Move] {
        &self.1
    }

    fn parts(&self) -> usize {
        1
    }

    fn is_continuous(&self) -> bool {
        false
    }

    fn part(
        &self,
        batch: &Batch,
        drawn: Drawn,
        _: usize,
        step: &mut Step,
        amounts: &mut [f64],
    ) -> Result<()> {
        let Self(model, moves) = self;
        model.dynamics.step_drawn(batch, drawn, step)?;
        let (states, actions, mut one) = (model.states.count(), model.actions.count(), Batch::of(model));
        let mut chances = vec![0.0; states * actions * states];
        one.resize(1);
        one.set_step(batch.step());
        for (case, &shock) in drawn.shocks.iter().enumerate() {
            one.copy_case(0, batch, case);
            chances.fill(0.0);
            model.dynamics.landings(&one, shock, &mut chances)?;
            for (amount, Move { from, action, to }) in
                amounts[case..].iter_mut().step_by(batch.len()).zip(moves)
            {
                *amount = chances[(from * actions + action.unwrap_or(0)) * states + to];
            }
        }
        Ok(())
    }
}

/// How a model's agents move.
pub(super) struct Agents<'a> {
    model: &'a Model,
    size: u64,
    own: Option<&'a dyn Moves>,
    landings: Landings<'a>,
    /// In discrete time, for each state and action, the places of its moves with the states that they enter.
    exits: Vec<Vec<(usize, usize)>>,
    /// Only if a limit counts agents.
    rounding: Option<Rounding<'a>>,
}

impl<'a> Agents<'a> {
    pub fn new(model: &'a Model, size: u64) -> Result<Self> {
        let (states, actions, own) = (model.states.count(), model.actions.count(), model.dynamics.moves()?);
        let mut all = Vec::new();
        if own.is_none() {
            let bytes = (states * actions * states) as f64 * Self::BYTES_OF_LANDING;
            crate::check_memory("agents", bytes, "leave this out to simulate the infinite population")?;
            for (from, allowed) in model.allowed.iter().enumerate() {
                let moves = |action| (0..states).map(move |to| Move { from, action: Some(action), to });
                all.extend(allowed.actions(actions).into_iter().flat_map(moves));
            }
        }
        let mut exits = vec![Vec::new(); states * actions];
        for (place, &Move { from, action, to }) in own.map_or(&all[..], Moves::list).iter().enumerate() {
            let actions_taken = action.map_or(0..actions, |action| action..action + 1).filter(|_| to != from);
            actions_taken.for_each(|action| exits[from * actions + action].push((place, to)));
        }
        Ok(Self { model, size, own, landings: Landings(model, all), exits, rounding: Rounding::new(model) })
    }

    /// A move, its exit, and its amount on each path of a block.
    const BYTES_OF_LANDING: f64 = 200.0;

    fn moves(&self) -> &dyn Moves {
        self.own.unwrap_or(&self.landings)
    }
}

/// The agents of a block of paths. Head counts are kept by column, as shares are.
pub(super) struct Crowd<'a> {
    agents: &'a Agents<'a>,
    streams: Vec<Xoshiro256PlusPlus>,
    /// In each state, and then of each state and action.
    counts: Vec<u64>,
    takers: Vec<u64>,
    /// The situation and the drawn decision in one part of the step, and what comes of them.
    batch: Batch,
    step: Step,
    amounts: Vec<f64>,
}

impl<'a> Crowd<'a> {
    /// Rounds a batch's shares to whole agents: each count goes up or down so that its mean is exact.
    pub fn new(agents: &'a Agents, batch: &mut Batch, mut streams: Vec<Xoshiro256PlusPlus>) -> Self {
        let (&Agents { model, size, .. }, cases) = (agents, batch.len());
        let mut counts = vec![0; model.states.count() * cases];
        for (case, stream) in streams.iter_mut().enumerate() {
            let (offset, mut cumulative, mut placed) = (stream.random_range(1e-3..1.0 - 1e-3), 0.0, 0);
            for (count, share) in counts[case..].iter_mut().step_by(cases).zip(batch.situation_of(case)) {
                cumulative += share;
                *count = ((cumulative * size as f64 + offset) as u64).min(size) - placed;
                placed += *count;
            }
        }
        write_shares(&counts, size, batch.columns_mut()[0]);
        let (takers, mut step) = (vec![0; counts.len() * model.actions.count()], Step::of(model, 1));
        step.resize(cases);
        let amounts = vec![0.0; agents.moves().list().len() * cases];
        Self { agents, streams, counts, takers, batch: batch.clone(), step, amounts }
    }

    /// Takes the step that a stepper's batch holds, and makes its policies the shares that were drawn as it began.
    /// A case whose agents cannot meet the limits is marked in `feasible`, or else refused.
    pub fn step(
        &mut self,
        stepper: &mut Stepper,
        shocks: &[usize],
        mut feasible: Option<&mut [bool]>,
    ) -> Result<()> {
        let (&Agents { model, size, .. }, moves) = (self.agents, self.agents.moves());
        let (states, stocks) = (model.states.count(), model.structure().stocks.len());
        let (drawn, mut held) = (Drawn { shocks, among: model.shock.count() }, stepper.batch.clone());
        stepper.run_with(shocks, |batch, whole| {
            whole.columns_mut().into_iter().for_each(|columns| columns.fill(0.0));
            self.batch.clone_from(batch);
            for part in 0..moves.parts() {
                // In continuous time no move follows from an action, so only a limit asks who takes which.
                if !moves.is_continuous() || (part == 0 && self.agents.rounding.is_some()) {
                    self.draw_actions(&mut held, part, feasible.as_deref_mut())?;
                }
                if part == 0 {
                    batch.columns_mut()[1].copy_from_slice(self.batch.columns()[1]);
                }
                moves.part(&self.batch, drawn, part, &mut self.step, &mut self.amounts)?;
                for (sums, own) in whole.columns_mut().into_iter().zip(self.step.columns_mut()).take(2) {
                    sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += *own);
                }
                if moves.is_continuous() {
                    self.flow()?
                } else {
                    self.land()?
                }
                write_shares(&self.counts, size, self.batch.columns_mut()[0]);
                (states..states + stocks)
                    .for_each(|own| self.batch.situation_mut(own).copy_from_slice(self.step.next(0, own)));
            }
            whole.columns_mut()[2].copy_from_slice(self.batch.columns()[0]);
            Ok(())
        })
    }

    /// Draws who takes which action from the laws in `held`, and makes those shares the policy of this part.
    fn draw_actions(&mut self, held: &mut Batch, part: usize, feasible: Option<&mut [bool]>) -> Result<()> {
        let (Agents { model, rounding, .. }, cases) = (self.agents, self.streams.len());
        let (actions, mut carries) = (model.actions.count(), Vec::new());
        for stream in self.streams.iter_mut().filter(|_| rounding.is_some()) {
            carries.extend((0..actions).map(|_| stream.random::<f64>()));
        }
        self.takers.fill(0);
        for (state, counts) in self.counts.chunks(cases).enumerate() {
            let takers = &mut self.takers[state * actions * cases..][..actions * cases];
            for (case, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                let law = (0..actions).map(|action| (action, held.policy(state, action)[case]));
                let rest = law.clone().rfind(|own| own.1 > 0.0).map_or(0, |own| own.0);
                let draw = |action: usize, left: u64, chance: f64| {
                    let drawn = match rounding {
                        Some(_) => round(left, chance, &mut carries[case * actions + action]),
                        None => binomial(left, chance, &mut self.streams[case]),
                    };
                    takers[action * cases + case] = drawn;
                    drawn
                };
                let left = scatter(count, law.filter(|own| own.0 != rest), draw);
                takers[rest * cases + case] = left;
            }
        }
        self.write_policies(held);
        let Some(rounding) = rounding else { return Ok(()) };
        held.columns_mut()[0].copy_from_slice(self.batch.columns()[0]);
        if rounding.repair(&self.batch, held, part, &self.counts, &mut self.takers)? {
            self.write_policies(held);
            if part == 0 {
                rounding.finish(&mut self.batch, self.agents.size, feasible)?;
            }
        }
        Ok(())
    }

    /// An empty state keeps its law.
    fn write_policies(&mut self, held: &Batch) {
        let (cases, actions) = (self.streams.len(), self.agents.model.actions.count());
        for (entry, takers) in self.takers.chunks(cases).enumerate() {
            let counts = takers.iter().zip(&self.counts[entry / actions * cases..]).zip(held.decision(entry));
            for (share, ((&takers, &count), &held)) in self.batch.decision_mut(entry).iter_mut().zip(counts) {
                *share = if count > 0 { takers as f64 / count as f64 } else { held };
            }
        }
    }

    /// In discrete time, each agent makes one move at most.
    fn land(&mut self) -> Result<()> {
        let (cases, actions) = (self.streams.len(), self.agents.model.actions.count());
        self.counts.fill(0);
        for (pair, (takers, exits)) in self.takers.chunks(cases).zip(&self.agents.exits).enumerate() {
            for (case, &takers) in takers.iter().enumerate().filter(|(_, takers)| **takers > 0) {
                let chances = exits.iter().map(|&(place, to)| (to, self.amounts[place * cases + case]));
                let (least, sum) =
                    chances.clone().fold((0.0_f64, 0.0), |(least, sum), own| (least.min(own.1), sum + own.1));
                if !(least >= -LAW_SLACK && sum <= 1.0 + LAW_SLACK) {
                    let name = &self.agents.model.states.names[pair / actions];
                    let chances = Vec::from_iter(chances.map(|own| own.1));
                    return Err(
                        self.fault(case, format!("an agent's chances of leaving `{name}` are {chances:?}"))
                    );
                }
                let left = scatter(takers, chances, |to, left, chance| {
                    let drawn = binomial(left, chance, &mut self.streams[case]);
                    self.counts[to * cases + case] += drawn;
                    drawn
                });
                self.counts[pair / actions * cases + case] += left;
            }
        }
        Ok(())
    }

    /// In continuous time, each move in turn takes its flow's part of those expected at its source, so every mean is
    /// exact. What a source cannot yet supply waits for a further pass.
    fn flow(&mut self) -> Result<()> {
        let (cases, moves) = (self.streams.len(), self.agents.moves().list());
        let mut expected = self.batch.columns()[0].to_vec();
        if let Some(place) = self.amounts.iter().position(|amount| !amount.is_finite()) {
            return Err(self.fault(place % cases, format!("a flow is {}", self.amounts[place])));
        }
        for _ in 0..MAX_PASSES {
            let mut moved = false;
            for (amounts, own) in
                self.amounts.chunks_mut(cases).zip(moves).filter(|(_, own)| own.from != own.to)
            {
                for (case, amount) in amounts.iter_mut().enumerate().filter(|(_, amount)| **amount > NO_FLOW)
                {
                    let (from, to) = (own.from * cases + case, own.to * cases + case);
                    let flow = amount.min(expected[from]);
                    if flow > NO_FLOW {
                        let drawn =
                            binomial(self.counts[from], flow / expected[from], &mut self.streams[case]);
                        (self.counts[from], self.counts[to]) =
                            (self.counts[from] - drawn, self.counts[to] + drawn);
                        (expected[from], expected[to]) = (expected[from] - flow, expected[to] + flow);
                        (*amount, moved) = (*amount - flow, true);
                    }
                }
            }
            if !moved {
                break;
            }
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, case: usize, problem: String) -> Error {
        let problem = format!("{problem} {}", self.agents.model.vocabulary().situation(&self.batch, case));
        let key = if self.agents.own.is_some() { "agents" } else { "landings" };
        Error::invalid(key, problem, "return chances that are 0 or more and sum to at most 1")
    }
}

fn write_shares(counts: &[u64], size: u64, shares: &mut [f64]) {
    shares.iter_mut().zip(counts).for_each(|(share, &count)| *share = count as f64 / size as f64);
}

/// Shares out agents among places with these chances, and returns how many go nowhere. `draw` tells how many of those
/// who are left go to a place, given each one's chance.
fn scatter(
    mut agents: u64,
    chances: impl Iterator<Item = (usize, f64)>,
    mut draw: impl FnMut(usize, u64, f64) -> u64,
) -> u64 {
    let mut left = 1.0;
    for (place, chance) in chances {
        if chance > 0.0 && agents > 0 {
            agents -= draw(place, agents, if chance < left { chance / left } else { 1.0 });
            left -= chance;
        }
    }
    agents
}
