//! The check on what a user's controller decides.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};

use super::{Context, Controller, Enforcer, Gaps, ValueFunction};
use crate::error::{Error, LAW_SLACK, Result};
use crate::population::{Batch, Domain, Model};

/// What the model says of one action's share in one state.
#[derive(Clone, Copy)]
enum Share {
    Barred,
    /// It may pass the highest level, but that is noted.
    Levels(f64),
    Range([f64; 2]),
}

impl Share {
    /// The shares that call for no second look.
    #[inline(always)]
    fn bounds(self) -> [f64; 2] {
        match self {
            Self::Barred => [0.0; 2],
            Self::Levels(highest) => [0.0, highest],
            Self::Range(bounds) => bounds,
        }
    }

    fn allows(self, share: f64) -> bool {
        match self {
            Self::Barred => share == 0.0,
            Self::Levels(_) => share >= -LAW_SLACK,
            Self::Range([least, most]) => (least - LAW_SLACK..=most + LAW_SLACK).contains(&share),
        }
    }
}

/// A controller whose decisions are refused unless the model allows them, and they meet its limits.
pub(crate) struct Checked<'a> {
    key: &'a str,
    inner: &'a dyn Controller,
    model: &'a Model,
    /// For each state and action.
    shares: Vec<Share>,
    least: Vec<f64>,
    gaps: Gaps<'a>,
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
        let mut shares = vec![Share::Barred; model.states.count() * actions];
        for (shares, allowed) in shares.chunks_mut(actions).zip(&model.allowed) {
            for (action, domain) in allowed.shares(actions) {
                shares[action] = match domain {
                    Domain::Range { min, max } => Share::Range([min, max]),
                    Domain::Levels(_) => Share::Levels(domain.bounds()[1]),
                };
            }
        }
        let (least, gaps) = (model.least_decision(), Gaps::new(model));
        Ok(Self { key, inner, model, shares, least, gaps, exceeds: AtomicBool::new(false) })
    }

    /// Whether any share so far was above the highest level that the model lists for it.
    pub fn exceeded_levels(&self) -> bool {
        self.exceeds.load(Relaxed)
    }

    /// The states in which some case has other than an exact law within its bounds.
    #[inline(always)]
    fn in_doubt(&self, batch: &Batch) -> Vec<usize> {
        let (mut totals, mut states) = (vec![0.0; batch.len()], Vec::new());
        let mut columns = batch.columns()[1].chunks_exact(batch.len().max(1));
        for (state, shares) in self.shares.chunks(self.model.actions.count()).enumerate() {
            let mut sound = true;
            for (share, column) in shares.iter().zip(&mut columns) {
                let [least, most] = share.bounds();
                for (total, &own) in totals.iter_mut().zip(column) {
                    *total += own;
                    sound &= (own >= least) & (own <= most);
                }
            }
            totals.iter_mut().for_each(|total| sound &= std::mem::take(total) == 1.0);
            if !sound {
                states.push(state);
            }
        }
        states
    }

    /// Takes the rounding out of a state's laws, or refuses them.
    fn settle(&self, batch: &mut Batch, state: usize) -> Result<()> {
        let (cases, actions) = (batch.len(), self.model.actions.count());
        let (shares, mut law) = (&self.shares[state * actions..][..actions], vec![0.0; actions]);
        for case in 0..cases {
            law.iter_mut().enumerate().for_each(|(action, own)| *own = batch.policy(state, action)[case]);
            let is_occupied = batch.share(state)[case] != 0.0;
            let is_law = (law.iter().sum::<f64>() - 1.0).abs() <= LAW_SLACK;
            if is_law && shares.iter().zip(&law).all(|(share, &own)| share.allows(own)) {
                let (total, mut spare) = (law.iter().map(|own| own.max(0.0)).sum::<f64>(), 0.0);
                for (share, own) in shares.iter().zip(&mut law) {
                    *own = own.max(0.0) / total;
                    match *share {
                        Share::Range([least, most]) => {
                            spare += *own - own.clamp(least, most);
                            *own = own.clamp(least, most);
                        }
                        Share::Levels(highest) if is_occupied && *own > highest + LAW_SLACK => {
                            self.exceeds.store(true, Relaxed)
                        }
                        _ => {}
                    }
                }
                law[0] = (law[0] + spare).max(0.0);
            } else if is_occupied {
                return Err(self.fault(batch, case, state, &law));
            } else {
                // A rule may well divide by a share, so an empty state is forgiven.
                law.copy_from_slice(&self.least[state * actions..][..actions]);
            }
            (state * actions..).zip(&law).for_each(|(entry, &own)| batch.decision_mut(entry)[case] = own);
        }
        Ok(())
    }

    fn settle_levers(&self, batch: &mut Batch) -> Result<()> {
        for (place, lever) in self.model.structure().lever_entries().enumerate() {
            let slack =
                lever.domain.bounds().iter().fold(0.0_f64, |most, end| most.max(LAW_SLACK * end.abs()));
            for case in 0..batch.len() {
                let (value, nearest) =
                    (batch.lever(place)[case], lever.domain.nearest(batch.lever(place)[case]));
                if value.is_nan() || (value - nearest).abs() > slack {
                    let (name, step) = (&self.model.structure().lever_names()[place], batch.step());
                    let situation = self.model.vocabulary().situation(batch, case);
                    let problem = format!("at step {step}, it sets `{name}` to {} {situation}", value as f32);
                    return Err(Error::invalid(
                        self.key,
                        problem,
                        format!("keep that lever to {}", lever.domain),
                    ));
                }
                batch.decision_mut(self.shares.len() + place)[case] = nearest;
            }
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, batch: &Batch, case: usize, state: usize, law: &[f64]) -> Error {
        let Model { states, actions, .. } = self.model;
        let shares = actions.names.iter().zip(law).map(|(name, &share)| format!("{name} {}", share as f32));
        let (shares, step) = (shares.collect::<Vec<_>>().join(", "), batch.step());
        let place = self.model.vocabulary().situation(batch, case);
        let problem =
            format!("at step {step}, it gives `{}` the shares ({shares}) {place}", states.names[state]);
        let hint = |((name, &own), &share): ((&String, &f64), &Share)| match share {
            Share::Barred if own > 0.0 => Some(format!("[policy] does not let that state take `{name}`")),
            Share::Range([least, most]) if !share.allows(own) && (least > 0.0 || most < 1.0) => Some(
                format!("keep `{name}` from {least} to {most}, as [policy] does, using `min` or `clamp`"),
            ),
            _ => None,
        };
        let hint = actions.names.iter().zip(law).zip(&self.shares[state * law.len()..]).find_map(hint);
        let otherwise = "keep each share from 0 to 1, with a sum of 1, using `min` or `clamp` if need be";
        Error::invalid(self.key, problem, hint.as_deref().unwrap_or(otherwise))
    }
}

impl Controller for Checked<'_> {
    fn decide(&self, batch: &mut Batch, context: Context) -> Result<()> {
        self.inner.decide(batch, context)?;
        for state in dispatch!(Level::new(), _ => self.in_doubt(batch)) {
            self.settle(batch, state)?;
        }
        self.settle_levers(batch)?;
        // Whoever cannot see the population cannot know what a limit leaves, so the limit rations what is asked for.
        if self.model.structure().observations.is_some() && self.model.structure().limits.is_some() {
            Enforcer::new(self.model).enforce(batch, &mut vec![true; batch.len()])?;
        }
        self.gaps.check(self.key, batch).or_else(|error| {
            // Where nothing could do better, the limit is at fault.
            Enforcer::check_meetable(self.model, batch.clone())?;
            Err(error)
        })
    }

    fn sees_hidden(&self) -> bool {
        self.inner.sees_hidden()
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
