//! What the theory of SSP Q-learning promises for one table.

use schemars::JsonSchema;
use serde::Serialize;

use super::concentration::Premises;
use super::pilot::PilotFindings;
use super::recurrence::Chooser;
use super::runs::{GainTask, one_gain};
use super::steps::Steps;
use crate::error::Result;
use crate::options::{LearnMethod, LearnOptions};
use crate::population::Sense;
use crate::runtime::progress::Observer;
use crate::tabular::learn::{Source, extremes};
use crate::tabular::solve::Plan;

/// SSP Q-learning's assumption, contraction and concentration bound.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ShortestPath {
    /// The state, or grid point, at which paths end.
    pub reference_state: usize,
    /// What chose it.
    pub reference_chosen_by: Chooser,
    /// If the exact policy leaves the user's reference for good, a state that it keeps visiting.
    pub better_reference_state: Option<usize>,
    /// Whether the best gain depends on where one starts, so that no single gain can be learned.
    pub multichain: bool,
    /// States, each with an action, that never lead out of their set or to the reference state. The
    /// assumption holds if there are none.
    pub witness: Vec<(usize, u32)>,
    /// Absent if the assumption fails, or the reference state is reached too slowly to compute with.
    pub contraction: Option<Contraction>,
    /// Absent without a contraction, and against an adversary.
    pub concentration: Option<Concentration>,
}

/// The norm max |Q| / w, in which the expected update contracts.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Contraction {
    /// 1 - 1 / max w.
    pub factor: f64,
    /// For each pair, the longest that any policy can expect to take from it to the reference state.
    pub weights: Vec<f64>,
}

/// Bounds on the weighted distance from Q to the fixed point at the current gain.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Concentration {
    /// After so many updates.
    pub updates: u64,
    /// The chance with which each holds, at all times at once.
    pub confidence: f64,
    /// When each pass updates every pair.
    pub synchronous: f64,
    /// Along one trajectory with random actions. Absent if it mixes too slowly to compute with.
    pub trajectory: Option<f64>,
    /// No fixed point is further than this from 0, so a larger bound says little.
    pub reward_range: f64,
}

impl ShortestPath {
    /// What SSP with these options is promised on a table, whose exact plan is given.
    pub(crate) fn of(
        source: Source,
        sense: Sense,
        options: &LearnOptions,
        exact: &Plan,
        confidence: f64,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let task = GainTask::new(source, sense, options, &[LearnMethod::Ssp])?;
        observer.begin("checking assumptions", None);
        let multichain = one_gain(exact, sense).is_err();
        let PilotFindings { scales, chooser, better, .. } =
            task.pilot((!multichain).then_some(exact), observer)?;
        let steps = Steps::of(task.settings.algorithm.methods[0], scales)?;
        let reference_state = steps.reference();
        let witness = source.witness(reference_state);
        let weights = if witness.is_empty() { source.weights(reference_state, observer)? } else { None };
        let concentration = weights.as_ref().filter(|_| source.ball.is_fixed()).map(|weights| {
            let (updates, frequencies) = (task.effort.updates, source.frequencies(reference_state));
            let distance = |frequencies| {
                let (reference, reward_spread) = (source.rows.pairs(reference_state), task.reward_spread);
                let (initial_q, risk) = (options.initial_q, 1.0 - confidence);
                Premises { steps: &steps, weights, reference, reward_spread, initial_q, frequencies, risk }
                    .distance(updates)
            };
            let [least, most] = steps.scales.rewards;
            let trajectory = frequencies.as_deref().map(|frequencies| distance(Some(frequencies)));
            Concentration {
                updates,
                confidence,
                synchronous: distance(None),
                trajectory,
                reward_range: most - least,
            }
        });
        let factor = |weights: &[f64]| 1.0 - 1.0 / extremes(weights.iter().copied())[1];
        let contraction = weights.map(|weights| Contraction { factor: factor(&weights), weights });
        Ok(Self {
            reference_state,
            reference_chosen_by: chooser,
            better_reference_state: better,
            multichain,
            witness,
            contraction,
            concentration,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Silent;
    use crate::options::{Schedule, StateLabel};
    use crate::population::Criterion;
    use crate::tabular::mdp::{Mdp, examples};

    fn options(reference: u64, updates: u64) -> LearnOptions {
        let reference_state = Some(StateLabel::Number(reference));
        LearnOptions { reference_state, updates: Some(updates), ..Default::default() }
    }

    #[test]
    fn a_forest_burns_to_its_first_age_but_can_be_kept_from_its_last() {
        let forest = examples::forest(3).unwrap();
        let first = promised(&forest, 0, 1000);
        // Waiting, a fire comes after ten steps on average; cutting returns at once.
        let Contraction { factor, weights } = first.contraction.unwrap();
        assert!(first.witness.is_empty() && (factor - 0.9).abs() < 1e-9);
        assert!(
            weights.iter().zip([10.0, 1.0].iter().cycle()).all(|(found, exact)| (found - exact).abs() < 1e-8)
        );
        let last = promised(&forest, 2, 1000);
        assert_eq!((last.witness, last.contraction), (vec![(0, 0), (1, 1)], None));
    }

    #[test]
    fn the_bounds_lie_above_every_simulated_run() {
        let (mdp, updates) = (examples::random_dense(3, 2, 1).unwrap(), 600_000);
        let found = promised(&mdp, 0, updates);
        let (weights, bounds) = (found.contraction.unwrap().weights, found.concentration.unwrap());
        let rows = &mdp.rows;
        for (schedule, bound) in
            [(Schedule::Synchronous, bounds.synchronous), (Schedule::Trajectory, bounds.trajectory.unwrap())]
        {
            let options = LearnOptions { schedule, ..options(0, updates) };
            let task = GainTask::new(mdp.source(), mdp.sense(), &options, &[]).unwrap();
            let steps =
                Steps::new(LearnMethod::Ssp, task.pilot(None, &Silent).unwrap().scales, &options).unwrap();
            let distance = |seed| {
                let mut run = task.start(&task.algorithm(&steps), 0.0, &[seed]);
                run.advance(updates);
                let (gain, q) = (run.snapshot(0).gain, run.snapshot(0).q);
                let mut fixed = vec![0.0_f64; 6];
                for _ in 0..500 {
                    let values = [0.0, fixed[2].max(fixed[3]), fixed[4].max(fixed[5])];
                    fixed = (0..6)
                        .map(|pair| rows.reward(pair, 0) - gain + rows.continuation(pair, 0, &values))
                        .collect();
                }
                extremes(
                    q.iter().zip(&fixed).zip(&weights).map(|((q, fixed), weight)| (q - fixed).abs() / weight),
                )[1]
            };
            let worst = extremes((0..20).map(distance))[1];
            println!("{schedule:?}: bound {bound}, worst of 20 runs {worst}");
            assert!(worst < bound, "{schedule:?}");
        }
        let later = promised(&mdp, 0, 10_u64.pow(15)).concentration.unwrap();
        assert!(later.synchronous < bounds.synchronous / 10.0 && later.trajectory < bounds.trajectory);
    }

    fn promised(mdp: &Mdp, reference: u64, updates: u64) -> ShortestPath {
        let exact = mdp.plan(Criterion::Average, &Default::default(), &Silent).unwrap();
        ShortestPath::of(mdp.source(), mdp.sense(), &options(reference, updates), &exact, 0.95, &Silent)
            .unwrap()
    }
}
