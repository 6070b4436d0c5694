//! What one history implies about the hidden states and the unknowns, by a bootstrap particle filter (Gordon, Salmond
//! and Smith, 1993), and what a plan can expect from there. The decision itself does not rest on the filter.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::history::{BLOCK, History, Replay, at_start, take_step};
use super::paths::{Keep, RandomStart, Shocks, Simulator, Start, case_cost};
use super::{Chance, Effort, Measured, SimulateOptions, draw};
use crate::ambiguity::Balls;
use crate::control::Controller;
use crate::error::{Error, Result};
use crate::options::AmbiguityOptions;
use crate::population::{Model, Stepper};
use crate::runtime::progress::{Observer, Quiet};

/// The work to aim for, in steps of a small model, and the fewest and the most blocks of particles.
const CASES: f64 = 5e7;
const BLOCKS: [usize; 2] = [16, 128];

/// No reading is trusted more than this, since a shock with a few values cannot fit real data exactly.
const LEAST_ERROR: f64 = 0.03;

/// Errors are taken to follow Student's law with so many degrees of freedom, so that one wild reading does not decide all.
const FREEDOM: f64 = 30.0;

/// A reading is a surprise once it lies so many of its errors beyond all but this share of the particles.
const SURPRISE: f64 = 3.5;
const TAIL: f64 = 2e-3;

/// The quantiles that an estimate gives beside its mean.
const INTERVAL: [f64; 2] = [0.05, 0.95];

/// Today's decision, and what the data imply.
#[derive(Clone, Debug, PartialEq)]
pub struct Inference {
    /// The plan's situation: what it sees and remembers, with the posterior mean in place of all that is hidden.
    pub situation: Vec<f64>,
    /// Its decision. A limit that depends on the population is met on that mean.
    pub decision: Vec<f64>,
    /// For each state, summed over any groups: the posterior mean of its share today, and a 90% interval.
    pub states: Vec<[f64; 3]>,
    /// Likewise for each unknown.
    pub unknowns: Vec<[f64; 3]>,
    /// The readings that are unlike anything that the model produces, given those before them.
    pub surprises: Vec<Surprise>,
    /// The plan's worst-case value from today on, over the posterior.
    pub value: Measured,
    /// The chance of each of the model's events from today on, under the reference law.
    pub events: Vec<Chance>,
    /// Likewise that of each risk, against the worst law for it.
    pub risks: Vec<Chance>,
}

/// A reading that the model can hardly have produced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Surprise {
    /// Its place among the model's [readings](crate::population::Structure::readings).
    pub reading: usize,
    /// The step that it is about.
    pub step: usize,
    /// Its value.
    pub value: f64,
    /// The least and the greatest that would have been no surprise.
    pub expected: [f64; 2],
}

struct Particles<'a> {
    model: &'a Model,
    /// Each block's stepper, and the latest shock of each of its particles.
    blocks: Vec<(Stepper<'a>, Vec<usize>)>,
    rng: Xoshiro256PlusPlus,
}

/// Decides at `step` for a history of one case, and says what that history implies.
pub fn infer(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    controller: &dyn Controller,
    history: &History,
    step: usize,
    observer: &dyn Observer,
) -> Result<Inference> {
    let model = &model.checked()?;
    history.check(model, step)?;
    if history.cases != 1 {
        return Err(Error::invalid("history", format!("it has {} cases", history.cases), "give one"));
    }
    let (mut replay, mut particles) =
        (Replay::new(model, history, 0..1, step)?, Particles::new(model, step)?);
    let mut surprises = Vec::new();
    observer.begin("weighing the data", Some(step as u64));
    for taken in 0..=step {
        particles.weigh(history, taken, &mut surprises);
        particles.remember(&replay.stepper);
        if taken < step {
            replay.advance(controller)?;
            particles.advance(controller, |place| history.lever(place, 0, taken))?;
            observer.tick(1)?;
        }
    }
    let (cells, unknowns) = (model.structure().cells(), model.structure().unknowns.names().count());
    let means = (0..model.known_len() + unknowns).map(|entry| particles.estimate(entry..entry + 1)[0]);
    let (seen, states) =
        (&model.structure().observations.as_ref().expect("it was checked").seen_stocks, model.states.count());
    let is_seen = |entry: usize| {
        let previous = states + model.structure().stocks.len()..model.known_len();
        previous.contains(&entry) || seen.iter().any(|stock| states + stock == entry)
    };
    for (entry, mean) in means.enumerate().filter(|own| !is_seen(own.0)) {
        replay.stepper.batch.situation_mut(entry)[0] = mean;
    }
    let batch = replay.decide(controller)?;
    let (value, [events, risks]) = particles.outlook(ambiguity, controller, step, observer)?;
    Ok(Inference {
        situation: batch.situation_of(0).collect(),
        decision: batch.decision_of(0).collect(),
        states: (0..states).step_by(cells).map(|first| particles.estimate(first..first + cells)).collect(),
        unknowns: (model.known_len()..)
            .take(unknowns)
            .map(|entry| particles.estimate(entry..entry + 1))
            .collect(),
        surprises,
        value,
        events,
        risks,
    })
}

fn quantiles(mut values: Vec<f64>, levels: [f64; 2]) -> [f64; 2] {
    values.sort_unstable_by(f64::total_cmp);
    levels.map(|level| values[(level * values.len() as f64) as usize])
}

impl<'a> Particles<'a> {
    fn new(model: &'a Model, steps: usize) -> Result<Self> {
        let count =
            ((CASES / case_cost(model)) as usize / (steps.max(1) * BLOCK)).clamp(BLOCKS[0], BLOCKS[1]);
        let (mut rng, mut blocks) = (Xoshiro256PlusPlus::seed_from_u64(0), Vec::new());
        for _ in 0..count {
            let mut stepper = at_start(model, BLOCK);
            model.draw_unknowns(&mut stepper.batch, |_, _| rng.random())?;
            stepper.carry.open(&mut stepper.batch)?;
            blocks.push((stepper, vec![model.shock.last.unwrap_or(0); BLOCK]));
        }
        Ok(Self { model, blocks, rng })
    }

    fn column(&self, entry: usize) -> impl Iterator<Item = f64> {
        self.blocks.iter().flat_map(move |(stepper, _)| stepper.batch.situation(entry)).copied()
    }

    /// The mean of a sum of entries, and its interval.
    fn estimate(&self, entries: std::ops::Range<usize>) -> [f64; 3] {
        let mut sums = vec![0.0; self.blocks.len() * BLOCK];
        entries.for_each(|entry| sums.iter_mut().zip(self.column(entry)).for_each(|(sum, own)| *sum += own));
        let (mean, [low, high]) = (sums.iter().sum::<f64>() / sums.len() as f64, quantiles(sums, INTERVAL));
        [mean, low, high]
    }

    /// Resamples by the likelihood of the readings about this step.
    fn weigh(&mut self, history: &History, step: usize, surprises: &mut Vec<Surprise>) {
        let (structure, mut scores) = (self.model.structure(), vec![0.0; self.blocks.len() * BLOCK]);
        for (place, (series, own)) in
            self.blocks[0].0.carry.readings.iter().zip(structure.readings()).enumerate()
        {
            let value = history.reading(place, 0, step);
            if value.is_nan() {
                continue;
            }
            let truths = Vec::from_iter(self.column(series.lags.start).map(|truth| truth.max(0.0)));
            let [low, high] = quantiles(truths.clone(), [TAIL, 1.0 - TAIL]);
            // A count of 0 says that there was less than one head, not that there was nothing at all.
            let head = structure
                .population
                .filter(|_| own.per_head)
                .map_or(1e-6 * high, f64::recip)
                .max(f64::MIN_POSITIVE);
            let error = series.error.max(LEAST_ERROR);
            let reach = (SURPRISE * error).exp();
            let expected = [((low + head) / reach - head).max(0.0), (high + head) * reach - head];
            if value < expected[0] || value > expected[1] {
                surprises.push(Surprise { reading: place, step, value, expected });
            }
            for (score, truth) in scores.iter_mut().zip(truths) {
                let distance = ((value + head).ln() - (truth + head).ln()) / error;
                *score -= (FREEDOM + 1.0) / 2.0 * (distance * distance / FREEDOM).ln_1p();
            }
        }
        let best = scores.iter().copied().fold(f64::MIN, f64::max);
        let weights = Vec::from_iter(scores.iter().map(|score| (score - best).exp()));
        let spacing = weights.iter().sum::<f64>() / weights.len() as f64;
        let old =
            Vec::from_iter(self.blocks.iter().map(|(stepper, lasts)| (stepper.batch.clone(), lasts.clone())));
        let (mut level, mut from) = (spacing * self.rng.random::<f64>(), 0);
        for to in 0..weights.len() {
            while level >= weights[from] && from + 1 < weights.len() {
                (level, from) = (level - weights[from], from + 1);
            }
            let ((stepper, lasts), (batch, latest)) = (&mut self.blocks[to / BLOCK], &old[from / BLOCK]);
            stepper.batch.copy_case(to % BLOCK, batch, from % BLOCK);
            lasts[to % BLOCK] = latest[from % BLOCK];
            level += spacing;
        }
    }

    /// Gives every particle the readings that the plan has seen. Those that are still to come keep their own, with errors.
    fn remember(&mut self, replay: &Stepper) {
        for (Stepper { batch, carry, .. }, _) in &mut self.blocks {
            (0..BLOCK).for_each(|case| carry.add_errors(batch, case, &mut self.rng, |_, _| {}));
            for entry in carry.readings.iter().flat_map(|series| series.seen()) {
                batch.situation_mut(entry).fill(replay.batch.situation(entry)[0]);
            }
        }
    }

    fn advance(&mut self, controller: &dyn Controller, lever: impl Fn(usize) -> f64 + Sync) -> Result<()> {
        let (model, rng) = (self.model, &mut self.rng);
        let mut next = |&last: &usize| draw(model.shock.law.after(last).iter().copied(), rng);
        let shocks =
            Vec::from_iter(self.blocks.iter().map(|(_, lasts)| Vec::from_iter(lasts.iter().map(&mut next))));
        let block = |((stepper, lasts), shocks): (&mut (Stepper, Vec<usize>), Vec<usize>)| {
            take_step(model, stepper, controller, lasts, &shocks, |place, _| lever(place))
                .map(|()| *lasts = shocks)
        };
        self.blocks.par_iter_mut().zip(shocks).map(block).collect::<Vec<_>>().into_iter().collect()
    }

    /// The worst-case value from `step` on, and the chances of the events and of the risks.
    fn outlook(
        &self,
        ambiguity: &AmbiguityOptions,
        controller: &dyn Controller,
        step: usize,
        observer: &dyn Observer,
    ) -> Result<(Measured, [Vec<Chance>; 2])> {
        let (model, mut counts) = (self.model, vec![0; self.model.shock.count()]);
        self.blocks.iter().flat_map(|(_, lasts)| lasts).for_each(|&last| counts[last] += 1);
        let mut starts = Vec::new();
        for (Stepper { batch, carry, .. }, _) in &self.blocks {
            let mut opened = batch.clone();
            carry.open(&mut opened)?;
            let peaks = model.peaks().start;
            starts.extend((0..BLOCK).map(|case| {
                batch.situation_of(case).take(peaks).chain(opened.situation_of(case).skip(peaks)).collect()
            }));
        }
        let (balls, starts) =
            (&Balls::new(&model.shock, ambiguity, model.criterion.discount())?, Posterior(starts));
        let options = SimulateOptions::default().checked(model)?;
        let mut usual = Simulator {
            start: Start::Random(&starts),
            last: (0..counts.len()).max_by_key(|&last| counts[last]),
            first: model.criterion.horizon().map_or(0, |_| step),
            ..options.simulator(model, balls, None)?
        };
        observer.begin("following the plan from today", None);
        let effort = Effort { spare_cases: 0.0, ..Effort::judging(model) };
        let worst =
            Simulator { shocks: Shocks::Worst(balls, 0.0), values: controller.value_function(), ..usual };
        let judged = worst.judge(controller, balls, effort, observer)?;
        let risks = Simulator { values: None, ..worst }.risk_chances(controller, balls, 1.0, observer)?;
        let paths = usual.set_length(None, effort, usual.cost_of(controller, observer)?, 0)?;
        let met =
            usual.run(controller, 0..paths, Keep { events: true, ..Keep::default() }, &Quiet(observer))?.met;
        Ok((
            Measured { value: model.sense.apply(judged.value), standard_error: judged.error },
            [Chance::of_each(&met), risks],
        ))
    }
}

/// Equally likely situations.
struct Posterior(Vec<Vec<f64>>);

impl RandomStart for Posterior {
    fn draw(&self, _: usize, rng: &mut Xoshiro256PlusPlus) -> (Vec<f64>, f64) {
        (self.0[rng.random_range(0..self.0.len())].clone(), 0.0)
    }
}
