//! The saved policy of an ordinary MDP, with the MDP in compressed rows.

use std::io::{self, Write};

use hedgefield::Learned;
use hedgefield::mdp::{Labels, Mdp, MdpBuilder, MdpModel, MdpSolution, MdpStart, Transition};
use hedgefield::population::{Criterion, Sense};
use serde::{Deserialize, Serialize};

use super::header::{FORMAT, MDP, Run, VERSION, parse_as};
use super::{Fault, Input, MAX_TEXT, npz};

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
    kind: String,
    name: String,
    sense: String,
    /// Null under the average criterion.
    discount: Option<f64>,
    horizon: Option<usize>,
    start: Option<usize>,
    /// With no start, the value is the mean over so many states, if not over all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    listed_states: Option<usize>,
    /// Null if there is no finite bound.
    error_bound: Option<f64>,
    converged: bool,
    sweeps: u64,
    learned: Option<Run>,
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
    let header = serde_json::to_vec(&Header {
        format: FORMAT.into(),
        version: VERSION,
        kind: MDP.into(),
        name: model.name.clone(),
        sense: mdp.sense().word().into(),
        discount: (criterion != Criterion::Average).then(|| criterion.discount()),
        horizon: criterion.horizon(),
        start: model.start.state(),
        listed_states: match model.start {
            MdpStart::Any(count) if count < mdp.states() => Some(count),
            _ => None,
        },
        error_bound: Some(solution.error_bound).filter(|bound| bound.is_finite()),
        converged: solution.converged,
        sweeps: solution.sweeps,
        learned: solution.learned.map(|Learned { seed, updates }| Run { seed, updates }),
    })?;
    let mut npz = npz::Writer::new(out);
    npz.array("header", &[header.len()], &header)?;
    for (name, labels) in [("states", &model.states), ("actions", &model.actions)] {
        let list = serde_json::to_vec(&match labels.clone() {
            Labels::Numbers(numbers) => List::Numbers(numbers),
            Labels::Names(names) => List::Names(names),
        })?;
        npz.array(name, &[list.len()], &list)?;
    }
    let shape = [criterion.stages(), mdp.states()];
    npz.array("values", &shape, &[&solution.values[..], &solution.later_values].concat())?;
    npz.array("choices", &shape, &solution.actions)?;
    npz.array("relative_values", &[solution.relative_values.len()], &solution.relative_values)?;
    if let MdpStart::Law(law) = &model.start {
        let mut chances = vec![0.0; mdp.states()];
        law.iter().for_each(|&(state, chance)| chances[state as usize] = chance);
        npz.array("start_law", &[chances.len()], &chances)?;
    }

    let pairs =
        || (0..mdp.states()).flat_map(|state| mdp.actions(state).map(move |pair| (state as u32, pair)));
    let rows = pairs().flat_map(|(state, (action, transitions))| [state, action, transitions.count() as u32]);
    npz.array("pairs", &[mdp.pairs(), 3], &rows.collect::<Vec<_>>())?;
    let (all, shape) = (|| pairs().flat_map(|(_, (_, transitions))| transitions), [mdp.transition_count()]);
    npz.array("successors", &shape, &all().map(|transition| transition.to).collect::<Vec<_>>())?;
    npz.array("probabilities", &shape, &all().map(|transition| transition.probability).collect::<Vec<_>>())?;
    npz.array("payoffs", &shape, &all().map(|transition| transition.payoff).collect::<Vec<_>>())?;
    npz.finish()
}

/// Reads what [`write_mdp_policy`] wrote. A population model's policy gives [`Fault::OtherKind`].
pub fn read_mdp_policy(input: &dyn Input) -> Result<(MdpModel, MdpSolution), Fault> {
    let mut npz = npz::Reader::new(input)?;
    if !npz.has("header") {
        return Err(Fault::Foreign);
    }
    let header: Header = parse_as(&npz.array::<u8, 1>("header", MAX_TEXT)?.1, MDP)?;
    let mut labels = |name| match serde_json::from_slice(&npz.array::<u8, 1>(name, u64::MAX)?.1) {
        Ok(List::Numbers(numbers)) => Ok(Labels::Numbers(numbers)),
        Ok(List::Names(names)) => Ok(Labels::Names(names)),
        Err(_) => Err(Fault::Damaged(format!("the array `{name}` is not a list of labels"))),
    };
    let (states, actions) = (labels("states")?, labels("actions")?);
    let sense = [Sense::Reward, Sense::Cost].into_iter().find(|sense| sense.word() == header.sense);
    let sense = sense.ok_or_else(|| Fault::Damaged("its sense is neither reward nor cost".into()))?;
    let criterion = match (header.discount, header.horizon) {
        (None, _) => Criterion::Average,
        (Some(discount), None) => Criterion::Discounted(discount),
        (Some(discount), Some(steps)) => Criterion::Horizon { steps, discount },
    };
    criterion.validate().map_err(damaged)?;
    let mdp = read_mdp(&mut npz, states.count(), sense)?;
    let mut values = npz.array::<f64, 2>("values", u64::MAX)?.1;
    let solution = MdpSolution {
        later_values: values.split_off(mdp.states().min(values.len())),
        values,
        relative_values: npz.array::<f64, 1>("relative_values", u64::MAX)?.1,
        actions: npz.array::<u32, 2>("choices", u64::MAX)?.1,
        error_bound: header.error_bound.unwrap_or(f64::INFINITY),
        converged: header.converged,
        sweeps: header.sweeps,
        learned: header.learned.map(|Run { seed, updates }| Learned { seed, updates }),
    };
    let start = match header.start {
        Some(state) => MdpStart::State(state),
        None if npz.has("start_law") => {
            MdpStart::from_chances(&npz.array::<f64, 1>("start_law", u64::MAX)?.1).map_err(damaged)?
        }
        None => MdpStart::Any(header.listed_states.unwrap_or(mdp.states())),
    };
    let model = MdpModel { name: header.name, mdp: mdp.into(), states, actions, criterion, start };
    model.check_solution(&solution).map_err(damaged)?;
    Ok((model, solution))
}

fn read_mdp(npz: &mut npz::Reader, states: usize, sense: Sense) -> Result<Mdp, Fault> {
    let pairs = npz.array::<u32, 2>("pairs", u64::MAX)?.1;
    let successors = npz.array::<u32, 1>("successors", u64::MAX)?.1;
    let probabilities = npz.array::<f64, 1>("probabilities", u64::MAX)?.1;
    let payoffs = npz.array::<f64, 1>("payoffs", u64::MAX)?.1;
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
