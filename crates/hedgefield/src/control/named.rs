//! Controllers that users wrote, each with its name, and the check on what they decide.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Context, Controller, ValueFunction};
use crate::error::{Error, LAW_SLACK, Result};
use crate::population::{Allowed, Batch, Model};

/// A controller with a name for results and errors: one of a model file's rules, a function or a saved plan.
#[derive(Clone)]
pub struct Named {
    /// What results call it.
    pub name: String,
    /// The dotted key that an error in its decisions is about.
    pub key: String,
    /// What it does.
    pub controller: Arc<dyn Controller + Send>,
}

impl Named {
    /// A controller that no model file defines.
    pub fn new(name: impl Into<String>, controller: impl Controller + Send + 'static) -> Self {
        let name = name.into();
        Self { key: name.clone(), name, controller: Arc::new(controller) }
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Named {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.name.fmt(formatter)
    }
}

/// A controller whose decisions are refused unless they are laws over the actions that the model allows.
pub(crate) struct Checked<'a> {
    key: &'a str,
    inner: &'a dyn Controller,
    model: &'a Model,
    /// For each state and action, the largest share that the model lists.
    highest: Vec<f64>,
    exceeds: AtomicBool,
}

impl<'a> Checked<'a> {
    pub fn new(key: &'a str, inner: &'a dyn Controller, model: &'a Model) -> Result<Self> {
        inner.check_fits(model).map_err(|problem| {
            Error::invalid(
                key,
                format!("it was made for another model: {problem}"),
                "solve this model instead",
            )
        })?;
        let actions = model.actions.count();
        let highest = |allowed: &Allowed| {
            let mut highest = vec![f64::NEG_INFINITY; actions];
            allowed.actions(actions).into_iter().for_each(|action| highest[action] = 1.0);
            if let Allowed::Levels(levels) = allowed {
                levels
                    .iter()
                    .for_each(|(action, own)| highest[*action] = own.iter().copied().fold(0.0, f64::max));
            }
            highest
        };
        let highest = model.allowed.iter().flat_map(highest).collect();
        Ok(Self { key, inner, model, highest, exceeds: AtomicBool::new(false) })
    }

    /// Whether any share so far was above the highest level that the model lists for it.
    pub fn exceeded_levels(&self) -> bool {
        self.exceeds.load(Relaxed)
    }

    #[cold]
    fn fault(&self, batch: &Batch, case: usize, state: usize, step: usize) -> Error {
        let Model { states, actions, .. } = self.model;
        let law = Vec::from_iter((0..actions.count()).map(|action| batch.policy(state, action)[case]));
        let barred =
            (0..law.len()).find(|&own| law[own] > 0.0 && self.highest[state * law.len() + own] < 0.0);
        let shares = actions.names.iter().zip(&law).map(|(name, &share)| format!("{name} {}", share as f32));
        let shares = shares.collect::<Vec<_>>().join(", ");
        let place = self.model.vocabulary().situation(batch, case);
        let problem =
            format!("at step {step}, it gives `{}` the shares ({shares}) {place}", states.names[state]);
        let hint = match barred {
            Some(action) => format!("[policy] does not let that state take `{}`", actions.names[action]),
            None => "keep each share from 0 to 1, with a sum of 1, using `min` or `clamp` if need be".into(),
        };
        Error::invalid(self.key, problem, hint)
    }
}

impl Controller for Checked<'_> {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        self.inner.decide(batch, context)?;
        let (cases, actions) = (batch.len(), self.model.actions.count());
        for (state, highest) in self.highest.chunks(actions).enumerate() {
            for case in 0..cases {
                let (shares, chances) = batch.state_mut(state);
                let law = || chances[case..].iter().step_by(cases).zip(highest);
                let total: f64 = law().map(|(share, _)| share).sum();
                let sound =
                    |(&share, &most): (&f64, &f64)| share >= -LAW_SLACK && (most >= 0.0 || share == 0.0);
                if shares[case] == 0.0 {
                    // What nobody does cannot matter, and a rule may well divide by that share.
                    let first = highest.iter().position(|&most| most >= 0.0);
                    (0..actions).for_each(|own| chances[own * cases + case] = f64::from(Some(own) == first));
                } else if (total - 1.0).abs() <= LAW_SLACK && law().all(sound) {
                    if law().any(|(&share, &most)| most >= 0.0 && share > most + LAW_SLACK) {
                        self.exceeds.store(true, Relaxed);
                    }
                    let total: f64 = law().map(|(share, _)| share.max(0.0)).sum();
                    chances[case..]
                        .iter_mut()
                        .step_by(cases)
                        .for_each(|share| *share = share.max(0.0) / total);
                } else {
                    return Err(self.fault(batch, case, state, batch.step()));
                }
            }
        }
        Ok(())
    }

    fn value_function(&self) -> Option<&dyn ValueFunction> {
        self.inner.value_function()
    }

    fn work(&self, shares: &[f64]) -> usize {
        self.inner.work(shares)
    }

    fn is_costly(&self) -> bool {
        self.inner.is_costly()
    }

    fn extrapolates(&self, shares: &[f64]) -> bool {
        self.inner.extrapolates(shares)
    }
}
