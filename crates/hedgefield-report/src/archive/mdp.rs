//! The saved policy of an ordinary MDP, with the MDP in compressed rows.

use std::io::{self, Write};

use hedgefield::Status;
use hedgefield::mdp::{Labels, Mdp, MdpBuilder, MdpModel, MdpSolution, MdpStart, Transition};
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
    };
    let MdpSolution { error_bound, converged, sweeps, learned, .. } = *solution;
    let mut npz = header::begin(out, (MDP, 1), own, Status { error_bound, converged, sweeps, learned })?;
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
    criterion.validate().map_err(damaged)?;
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
    let model = MdpModel { name: header.name, mdp: mdp.into(), states, actions, criterion, start };
    model.check_solution(&solution).map_err(damaged)?;
    Ok((model, solution))
}

fn read_mdp(npz: &mut npz::NpzReader, states: usize, sense: Sense) -> Result<Mdp, Fault> {
    let pairs = npz.entries::<u32, 2>("pairs")?;
    let successors = npz.entries::<u32, 1>("successors")?;
    let probabilities = npz.entries::<f64, 1>("probabilities")?;
    let payoffs = npz.entries::<f64, 1>("payoffs")?;
    let (mut builder, mut transitions) = (MdpBuilder::new(states, sense), Vec::new());
    builder.reserve(pairs.len() / 3, successors.len());
    let all = successors.into_iter().zip(probabilities).zip(payoffs);
    let mut all = all.map(|((to, probability), payoff)| Transition { to, probability, payoff });
    for state in pairs.as_chunks::<3>().0.chunk_by(|a, b| a[0] == b[0]) {
        for &[_, action, count] in state {
            transitions.clear();
            transitions.extend(all.by_ref().take(count as usize));
            builder.action(action, &transitions).map_err(damaged)?;
        }
        builder.end_state().map_err(damaged)?;
    }
    builder.finish().map_err(damaged)
}

fn damaged(error: hedgefield::Error) -> Fault {
    Fault::Damaged(match error {
        hedgefield::Error::Invalid { key, problem, .. } => format!("{key}: {problem}"),
        other => other.to_string(),
    })
}
