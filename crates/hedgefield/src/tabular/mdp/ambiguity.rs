//! How wrong an MDP's rows may be, and the rows that are then the worst.

use std::borrow::Cow;

use super::{Mdp, MdpModel, MdpSolution};
use crate::ambiguity::{RowSets, RowShape};
use crate::error::{Error, Result, check_non_negative};
use crate::options::AmbiguityOptions;
use crate::population::Criterion;
use crate::tabular::solve::{PRIORITY, range};
use crate::tabular::table::{Edge, MdpRows, Nature};

/// Stands for minus infinity in a worst case, where 0 times it must be 0. A mean below its root is infinite too.
const ABYSS: f64 = -1e200;

/// The kind of set around each row of an MDP. It holds laws on the row's listed successors.
#[derive(Clone, Debug, PartialEq)]
pub enum MdpSet {
    /// The probability moved is at most the radius: half the L1 distance.
    TotalVariation,
    /// KL(law ‖ row) is at most the radius, in nats.
    Kl,
    /// The Wasserstein distance is at most the radius.
    Wasserstein {
        /// 1 or more.
        order: f64,
        /// Each state's coordinates, between which the distance is Euclidean.
        positions: Vec<Vec<f64>>,
    },
    /// Each chance lies in its [interval](Mdp::intervals).
    Intervals,
}

/// The laws that nature picks from, afresh for each pair and at each step.
#[derive(Clone, Debug, PartialEq)]
pub struct MdpAmbiguity {
    /// The kind of set.
    pub set: MdpSet,
    /// Every pair's radius. If the MDP [has sets of its own](Mdp::has_sets), it multiplies their size instead.
    pub radius: f64,
    /// Whether nature picks the best law, in place of the worst.
    pub optimistic: bool,
    /// The chance that the sets hold the truth, if they were made from a log's visit counts.
    pub confidence: Option<f64>,
}

impl MdpAmbiguity {
    /// The worst case over sets of one kind and radius.
    pub fn new(set: MdpSet, radius: f64) -> Self {
        Self { set, radius, optimistic: false, confidence: None }
    }

    pub(super) fn validate(&self, mdp: &Mdp) -> Result<()> {
        check_non_negative("ambiguity.radius", self.radius)?;
        if (self.set == MdpSet::Intervals) == mdp.intervals.is_empty() {
            let problem =
                "intervals need `low` and `high` for each transition, and go with no other kind of set";
            return Err(Error::invalid("ambiguity.kind", problem, "give either those or a kind"));
        }
        let MdpSet::Wasserstein { order, positions } = &self.set else { return Ok(()) };
        AmbiguityOptions { order: *order, ..Default::default() }.validate()?;
        let fits = |own: &Vec<f64>| {
            !own.is_empty() && own.len() == positions[0].len() && own.iter().all(|x| x.is_finite())
        };
        let problem = if positions.len() != mdp.states() {
            format!("there are {} positions for {} states", positions.len(), mdp.states())
        } else if let Some(state) = positions.iter().position(|own| !fits(own)) {
            format!("the position {:?} is not finite, or not as long as the first", positions[state])
        } else {
            return Ok(());
        };
        Err(Error::invalid(
            "ambiguity.positions",
            problem,
            "give each state a number, or a list of its coordinates",
        ))
    }

    /// The set of each pair, unless each holds one law.
    fn sets<'a>(&self, mdp: &'a Mdp) -> Result<Option<RowSets<'a>>> {
        self.validate(mdp)?;
        if self.radius == 0.0 {
            return Ok(None);
        }
        let (rows, scale) = (&mdp.rows, self.radius);
        let radii = if mdp.radii.is_empty() {
            vec![scale]
        } else {
            mdp.radii.iter().map(|own| own * scale).collect()
        };
        let shape = match &self.set {
            MdpSet::TotalVariation => RowShape::TotalVariation,
            MdpSet::Kl => RowShape::Kl,
            MdpSet::Wasserstein { order, positions } => {
                let places =
                    |pair| rows.entries(pair, 0).0.iter().map(|&to| positions[to as usize].clone()).collect();
                RowShape::wasserstein(
                    (0..mdp.pairs()).map(|pair| (radii[pair % radii.len()], places(pair))),
                    *order,
                )?
            }
            MdpSet::Intervals if scale == 1.0 => RowShape::Intervals(Cow::Borrowed(&mdp.intervals)),
            MdpSet::Intervals => {
                let chances = (0..mdp.pairs()).flat_map(|pair| rows.entries(pair, 0).1);
                let scaled = |(chance, ends): (&f64, &[f64; 2])| {
                    ends.map(|end| (chance + scale * (end - chance)).clamp(0.0, 1.0))
                };
                RowShape::Intervals(chances.zip(&mdp.intervals).map(scaled).collect())
            }
        };
        let shifts =
            mdp.margins.iter().map(|margins| scale * margins[usize::from(self.optimistic)]).collect();
        Ok(Some(RowSets { shape, radii, shifts, optimistic: self.optimistic }))
    }
}

impl MdpModel {
    /// Whether nature has a choice.
    pub fn is_robust(&self) -> bool {
        self.ambiguity.as_ref().is_some_and(|ambiguity| ambiguity.radius > 0.0)
    }

    /// The same model with another [radius](MdpAmbiguity::radius), if it has sets. At 0 it is the nominal one.
    pub fn with_radius(&self, radius: f64) -> Self {
        Self { ambiguity: self.ambiguity.clone().map(|own| MdpAmbiguity { radius, ..own }), ..self.clone() }
    }

    /// The same model, with nature picking the best laws or the worst.
    pub fn with_optimism(&self, optimistic: bool) -> Self {
        Self {
            ambiguity: self.ambiguity.clone().map(|own| MdpAmbiguity { optimistic, ..own }),
            ..self.clone()
        }
    }

    /// Works on the model as the solvers take it, with everything a reward.
    pub(crate) fn with_table<T>(&self, work: impl FnOnce(MdpRows) -> Result<T>) -> Result<T> {
        let sets = self.ambiguity.as_ref().map_or(Ok(None), |ambiguity| ambiguity.sets(&self.mdp))?;
        let final_values = Vec::from_iter(self.final_values.iter().map(|&value| self.mdp.sense.apply(value)));
        if ![0, self.mdp.states()].contains(&final_values.len())
            || final_values.iter().any(|value| !value.is_finite())
        {
            let key = format!("final_{}", self.mdp.sense.word());
            return Err(Error::invalid(
                key,
                "some state has no finite final value",
                "give each a finite number",
            ));
        }
        work(MdpRows { sets: sets.as_ref(), final_values: &final_values, ..self.mdp.table() })
    }

    /// The chance of every transition in the rows that nature picks against a solution's values, at some step of a
    /// horizon. They are in the order of [`Mdp::actions`].
    pub fn worst_rows(&self, solution: &MdpSolution, step: usize) -> Result<Vec<f64>> {
        self.criterion.check_step(step)?;
        self.with_table(|table| {
            let (mut replies, mut chances) = (Replies::new(self, table, solution, step), Vec::new());
            for pair in 0..self.mdp.pairs() {
                replies.value(pair);
                chances.extend(&replies.nature.law);
            }
            Ok(chances)
        })
    }

    /// Each action of a state with its value, and the row that nature then picks. The value is that of one step and
    /// then the solution's values or, under the average criterion, the gain that the action leads to.
    pub fn offers(&self, solution: &MdpSolution, state: usize, step: usize) -> Result<Vec<Offer>> {
        self.with_table(|table| {
            let (rows, mut replies) = (table.rows, Replies::new(self, table, solution, step));
            let offer = |pair| Offer {
                action: rows.choice(pair),
                value: self.mdp.sense.apply(replies.value(pair)),
                row: rows
                    .entries(pair, 0)
                    .0
                    .iter()
                    .copied()
                    .zip(replies.nature.law.iter().copied())
                    .collect(),
            };
            Ok(rows.pairs(state).map(offer).collect())
        })
    }

    /// The values of [`Self::offers`], by action. It is empty if the model is not valid.
    pub fn action_values(&self, solution: &MdpSolution, state: usize, step: usize) -> Vec<(u32, f64)> {
        self.offers(solution, state, step)
            .into_iter()
            .flatten()
            .map(|offer| (offer.action, offer.value))
            .collect()
    }
}

/// What one action brings in a state.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// The action.
    pub action: u32,
    /// Its value, in the MDP's own terms.
    pub value: f64,
    /// Each listed successor, with the chance that nature gives it.
    pub row: Vec<(u32, f64)>,
}

/// Nature's replies to a solution's values at one step.
pub(super) struct Replies<'a> {
    pub nature: Nature<'a>,
    /// What each state is worth as a successor, as a reward, and its gain under the average criterion.
    later: Vec<f64>,
    gains: Vec<f64>,
    /// Gains closer than this are the same.
    noise: f64,
}

impl<'a> Replies<'a> {
    pub fn new(model: &MdpModel, table: MdpRows<'a>, solution: &MdpSolution, step: usize) -> Self {
        let (states, criterion) = (model.mdp.states(), model.criterion);
        let rewards = |values: &[f64]| {
            Vec::from_iter(values.iter().map(|&value| model.mdp.sense.apply(value).max(ABYSS)))
        };
        let (mut later, gains) = match criterion {
            Criterion::Average => (rewards(&solution.relative_values), rewards(&solution.values)),
            Criterion::Discounted(_) => (rewards(&solution.values), Vec::new()),
            Criterion::Horizon { .. } => {
                let last = || (0..states).map(|state| table.final_value(state)).collect();
                (
                    solution.later_values.get(step * states..(step + 1) * states).map_or_else(last, rewards),
                    Vec::new(),
                )
            }
        };
        later.iter_mut().for_each(|value| *value *= criterion.discount());
        Self { nature: Nature::new(table), later, gains, noise: 2.0 * solution.error_bound }
    }

    /// A pair's value as a reward. Nature's law is left in `self.nature`.
    pub fn value(&mut self, pair: usize) -> f64 {
        let Self { nature, later, gains, noise } = self;
        let outcome = |edge: Edge| edge.reward + later[edge.to];
        if gains.is_empty() {
            let value = nature.reply(pair, outcome);
            return if value < -(-ABYSS).sqrt() { f64::NEG_INFINITY } else { value };
        }
        // In the long run the gain that a successor leads to comes first.
        let edges = nature.table.listed(pair);
        let (least, most) = range(&Vec::from_iter(edges.clone().map(|edge| gains[edge.to])));
        let size = edges.clone().fold(*noise, |size, edge| size.max(outcome(edge).abs()));
        let weight = if most - least > *noise { PRIORITY * size / (most - least) } else { 0.0 };
        nature.reply(pair, |edge| outcome(edge) + weight * (gains[edge.to] - least));
        edges.map(|edge| nature.law[edge.place] * gains[edge.to]).sum()
    }
}
