//! Whether a study's lists agree with each other. Its parts may have been read from files, and tables and
//! figures index them freely.

use super::{Briefing, Outlook, PolicyMap, RadiusStudy, Stance, Study};
use crate::plan::Audit;
use crate::simulate::Simulation;
use crate::tabular::average::GainLearning;

impl Study {
    /// Always true of a study that was worked out, but not of one that was put together from damaged units.
    pub fn is_well_formed(&self) -> bool {
        let (briefing, decision) = (self.briefing(), self.briefing().map(Briefing::decision_length));
        let stance_fits = |Stance { decision: own, totals, .. }: &Stance| {
            own.as_ref().zip(decision).is_none_or(|(own, length)| own.len() == length)
                && totals.iter().all(|paths| !paths.is_empty())
        };
        !self.radii.is_empty()
            && !self.drifts.is_empty()
            && briefing.is_none_or(Briefing::is_well_formed)
            && self.radii.iter().all(|part| part.is_well_formed() && stance_fits(&part.stance))
    }
}

impl RadiusStudy {
    fn is_well_formed(&self) -> bool {
        let learning_fits = |GainLearning { checkpoints, runs, .. }: &GainLearning| {
            !checkpoints.is_empty()
                && !runs.is_empty()
                && runs.len() == self.runs.len()
                && runs.iter().all(|run| run.history.len() == checkpoints.len())
        };
        self.runs
            .iter()
            .all(|run| (run.errors.len(), run.profile.len()) == (self.checkpoints.len(), self.profile.len()))
            && self.comparison.iter().all(learning_fits)
    }
}

impl Briefing {
    fn decision_length(&self) -> usize {
        self.states.len() * self.actions.len()
    }

    fn is_well_formed(&self) -> bool {
        let (states, length, events) = (self.states.len(), self.decision_length(), self.events.len());
        let simulation_fits = |own: &Simulation| {
            (own.states.len(), own.actions.len(), own.constant.policy.len())
                == (states, self.actions.len(), length)
        };
        let outlook_fits = |Outlook { simulation, default_policy, default_events, .. }: &Outlook| {
            simulation_fits(simulation)
                && default_policy.len() == length
                && [&simulation.events, &simulation.constant.events, default_events].map(Vec::len)
                    == [events; 3]
        };
        let mut decisions = (self.decision.iter().chain(self.runner_up.iter().map(|second| &second.0)))
            .chain(self.probes.iter().map(|probe| &probe.1));
        let shocks = self.shock_values.len();
        length > 0
            && self.steered.len() == states
            && self.start.as_ref().is_none_or(|start| start.len() == states)
            && decisions.all(|decision| decision.len() == length)
            && shocks > 0
            && self.worst_law.iter().chain([&self.law]).all(|law| law.len() == shocks)
            && (self.worst_law.is_none() || self.shock_values.iter().all(|value| !value.is_empty()))
            && self
                .rules
                .iter()
                .flat_map(|rules| &rules.policies)
                .all(|own| [&own.reference, &own.worst_case].iter().all(|score| score.events.len() == events))
            && self.outlooks.len() <= 2
            && self.outlooks.iter().all(outlook_fits)
            && !matches!(&self.audit, Audit::Done { simulation, .. } if !simulation_fits(simulation))
            && self.map.as_ref().is_none_or(|map| map.fits(states, self.actions.len()))
    }
}

impl PolicyMap {
    fn fits(&self, states: usize, actions: usize) -> bool {
        let cells = || self.axes.iter().map(|(_, shares)| shares.len()).product::<usize>();
        (1..=2).contains(&self.axes.len())
            && self.rest < states
            && self.axes.iter().all(|(state, shares)| *state < states && !shares.is_empty())
            && (self.layers.iter())
                .all(|layer| layer.state < states && layer.action < actions && layer.shares.len() == cells())
    }
}
