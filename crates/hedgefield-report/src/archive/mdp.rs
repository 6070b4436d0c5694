//! The saved policy of an ordinary MDP, with the MDP in compressed rows.

use std::io::{self, Write};

use hedgefield::Status;
use hedgefield::mdp::{
    Labels, Mdp, MdpAmbiguity, MdpBuilder, MdpModel, MdpSet, MdpSolution, MdpStart, RowSet, Transition,
};
use hedgefield::population::{Criterion, Sense};
use serde::{Deserialize, Serialize};

use super::header::{self, MDP};
use super::{Fault, Input, npz};
use crate::stored::Stored;

#[derive(Serialize, Deserialize)]
struct MdpHeader {
    name: String,
    #[serde(with = "Stored")]
    sense: Sense,
    /// Null under the average criterion.
    discount: Option<f64>,
    horizon: Option<usize>,
    start: Option<usize>,
    /// With no start, the value is the mean over so many states, if not over all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    listed_states: Option<usize>,
    /// From version 2 on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ambiguity: Option<SetHeader>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    chance: bool,
}

#[derive(Serialize, Deserialize)]
struct SetHeader {
    #[serde(flatten)]
    kind: SetKind,
    radius: f64,
    optimistic: bool,
    confidence: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum SetKind {
    TotalVariation,
    Kl,
    Wasserstein { order: f64 },
    Intervals,
}

impl SetHeader {
    fn of(&MdpAmbiguity { ref set, radius, optimistic, confidence }: &MdpAmbiguity) -> Self {
        let kind = match set {
            MdpSet::TotalVariation => SetKind::TotalVariation,
            MdpSet::Kl => SetKind::Kl,
            &MdpSet::Wasserstein { order, .. } => SetKind::Wasserstein { order },
            MdpSet::Intervals => SetKind::Intervals,
        };
        Self { kind, radius, optimistic, confidence }
    }

    /// `positions` are those of so many states, end to end.
    fn read(self, positions: &[f64], states: usize) -> MdpAmbiguity {
        let set = match self.kind {
            SetKind::TotalVariation => MdpSet::TotalVariation,
            SetKind::Kl => MdpSet::Kl,
            SetKind::Wasserstein { order } => {
                let positions = positions.chunks((positions.len() / states).max(1)).map(Vec::from).collect();
                MdpSet::Wasserstein { order, positions }
            }
            SetKind::Intervals => MdpSet::Intervals,
        };
        MdpAmbiguity { set, radius: self.radius, optimistic: self.optimistic, confidence: self.confidence }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum List {
    Numbers(Vec<u32>),
    Names(Vec<String>),
}

/// Saves an MDP's policy.
pub fn write_mdp_policy(out: &mut dyn Write, model: &MdpModel, solution: &MdpSolution) -> io::Result<()> {
    let (mdp, criterion) = (&model.mdp, model.criterion);
    let own = MdpHeader {
        name: model.name.clone(),
        sense: mdp.sense(),
        discount: (criterion != Criterion::Average).then(|| criterion.discount()),
        horizon: criterion.horizon(),
        start: model.start.state(),
        listed_states: match model.start {
            MdpStart::Any(count) if count < mdp.states() => Some(count),
            _ => None,
        },
        ambiguity: model.ambiguity.as_ref().map(SetHeader::of),
        chance: model.is_chance,
    };
    // A reader of version 1 would take any other for a plain MDP.
    let is_plain =
        model.ambiguity.is_none() && model.final_values.is_empty() && criterion != Criterion::TOTAL;
    let MdpSolution { error_bound, converged, sweeps, learned, .. } = *solution;
    let mut npz = header::begin(
        out,
        (MDP, if is_plain { 1 } else { 2 }),
        own,
        Status { error_bound, converged, sweeps, learned },
    )?;
    for (name, labels) in [("states", &model.states), ("actions", &model.actions)] {
        let list = serde_json::to_vec(&match labels.clone() {
            Labels::Numbers(numbers) => List::Numbers(numbers),
            Labels::Names(names) => List::Names(names),
        })?;
        npz.list(name, &list)?;
    }
    let shape = [criterion.stages(), mdp.states()];
    npz.array("values", &shape, &[&solution.values[..], &solution.later_values].concat())?;
    npz.array("choices", &shape, &solution.actions)?;
    npz.list("relative_values", &solution.relative_values)?;
    if let MdpStart::Law(law) = &model.start {
        let mut chances = vec![0.0; mdp.states()];
        law.iter().for_each(|&(state, chance)| chances[state as usize] = chance);
        npz.list("start_law", &chances)?;
    }

    let pairs =
        || (0..mdp.states()).flat_map(|state| mdp.actions(state).map(move |pair| (state as u32, pair)));
    let rows = pairs().flat_map(|(state, (action, transitions))| [state, action, transitions.count() as u32]);
    npz.array("pairs", &[mdp.pairs(), 3], &rows.collect::<Vec<_>>())?;
    let all = || pairs().flat_map(|(_, (_, transitions))| transitions);
    npz.list("successors", &Vec::from_iter(all().map(|transition| transition.to)))?;
    npz.list("probabilities", &Vec::from_iter(all().map(|transition| transition.probability)))?;
    npz.list("payoffs", &Vec::from_iter(all().map(|transition| transition.payoff)))?;
    for (name, list) in [("final_values", &model.final_values[..]), ("radii", mdp.radii())] {
        (!list.is_empty()).then(|| npz.list(name, list)).transpose()?;
    }
    for (name, list) in [("intervals", mdp.intervals()), ("margins", mdp.margins())] {
        (!list.is_empty()).then(|| npz.array(name, &[list.len(), 2], list.as_flattened())).transpose()?;
    }
    if let Some(MdpAmbiguity { set: MdpSet::Wasserstein { positions, .. }, .. }) = &model.ambiguity {
        npz.array("positions", &[positions.len(), positions[0].len()], &positions.concat())?;
    }
    npz.finish()
}

/// Reads what [`write_mdp_policy`] wrote. A population model's policy gives [`Fault::OtherKind`].
pub fn read_mdp_policy(input: &dyn Input) -> Result<(MdpModel, MdpSolution), Fault> {
    let (mut npz, header, Status { error_bound, converged, sweeps, learned }) =
        header::open::<MdpHeader>(input, MDP)?;
    let mut labels = |name| match serde_json::from_slice(&npz.entries::<u8, 1>(name)?) {
        Ok(List::Numbers(numbers)) => Ok(Labels::Numbers(numbers)),
        Ok(List::Names(names)) => Ok(Labels::Names(names)),
        Err(_) => Err(Fault::Damaged(format!("the array `{name}` is not a list of labels"))),
    };
    let (states, actions) = (labels("states")?, labels("actions")?);
    let criterion = match (header.discount, header.horizon) {
        (None, _) => Criterion::Average,
        (Some(discount), None) => Criterion::Discounted(discount),
        (Some(discount), Some(steps)) => Criterion::Horizon { steps, discount },
    };
    criterion.validate_for_mdp().map_err(damaged)?;
    let mdp = read_mdp(&mut npz, states.count(), header.sense)?;
    let mut values = npz.entries::<f64, 2>("values")?;
    let later_values = values.split_off(mdp.states().min(values.len()));
    let (relative_values, choices) =
        (npz.entries::<f64, 1>("relative_values")?, npz.entries::<u32, 2>("choices")?);
    let solution = MdpSolution {
        values,
        later_values,
        relative_values,
        actions: choices,
        error_bound,
        converged,
        sweeps,
        learned,
    };
    let start = match (header.start, npz.optional::<f64, 1>("start_law", u64::MAX)?) {
        (Some(state), _) => MdpStart::State(state),
        (None, Some(chances)) => MdpStart::from_chances(&chances).map_err(damaged)?,
        (None, None) => MdpStart::Any(header.listed_states.unwrap_or(mdp.states())),
    };
    let positions = npz.optional::<f64, 2>("positions", u64::MAX)?.unwrap_or_default();
    let ambiguity = header.ambiguity.map(|own| own.read(&positions, mdp.states()));
    let final_values = npz.optional::<f64, 1>("final_values", u64::MAX)?.unwrap_or_default();
    let (name, mdp, is_chance) = (header.name, mdp.into(), header.chance);
    let model = MdpModel { name, mdp, states, actions, criterion, start, ambiguity, final_values, is_chance };
    model.check_solution(&solution).map_err(damaged)?;
    Ok((model, solution))
}

fn read_mdp(npz: &mut npz::NpzReader, states: usize, sense: Sense) -> Result<Mdp, Fault> {
    let pairs = npz.entries::<u32, 2>("pairs")?;
    let successors = npz.entries::<u32, 1>("successors")?;
    let probabilities = npz.entries::<f64, 1>("probabilities")?;
    let payoffs = npz.entries::<f64, 1>("payoffs")?;
    let mut radii = npz.optional::<f64, 1>("radii", u64::MAX)?.unwrap_or_default().into_iter();
    let intervals = npz.optional::<f64, 2>("intervals", u64::MAX)?.unwrap_or_default();
    let margins = npz.optional::<f64, 2>("margins", u64::MAX)?.unwrap_or_default();
    let mut intervals = intervals.as_chunks::<2>().0;
    let (mut builder, mut transitions) = (MdpBuilder::listing(states, sense), Vec::new());
    builder.reserve(pairs.len() / 3, successors.len());
    let all = successors.into_iter().zip(probabilities).zip(payoffs);
    let mut all = all.map(|((to, probability), payoff)| Transition { to, probability, payoff });
    for state in pairs.as_chunks::<3>().0.chunk_by(|a, b| a[0] == b[0]) {
        for &[_, action, count] in state {
            transitions.clear();
            transitions.extend(all.by_ref().take(count as usize));
            let set = radii
                .next()
                .map(RowSet::Radius)
                .or(intervals.split_off(..count as usize).map(RowSet::Intervals));
            builder
                .uncertain_action(action, &transitions, set.unwrap_or(RowSet::Common), |_| false)
                .map_err(damaged)?;
        }
        builder.end_state().map_err(damaged)?;
    }
    builder.finish().and_then(|mdp| mdp.with_margins(margins.as_chunks().0.to_vec())).map_err(damaged)
}

fn damaged(error: hedgefield::Error) -> Fault {
    Fault::Damaged(match error {
        hedgefield::Error::Invalid { key, problem, .. } => format!("{key}: {problem}"),
        other => other.to_string(),
    })
}
