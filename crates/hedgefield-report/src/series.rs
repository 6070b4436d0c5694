//! A simulation's paths under their names and in the units that are shown, for text, tables and figures alike.

use hedgefield::population::Glossary;
use hedgefield::{Band, Model, Simulation};

/// What a path is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// Those in a state, summed over any groups.
    State,
    /// Those who take an action.
    Action,
    /// A lever entry.
    Lever,
    /// A stock.
    Stock,
}

impl Quantity {
    pub(crate) const ALL: [Self; 4] = [Self::State, Self::Action, Self::Lever, Self::Stock];

    pub(crate) fn word(self) -> &'static str {
        ["state", "action", "lever", "stock"][self as usize]
    }

    /// Whether it counts agents, in shares or in heads.
    pub fn counts_agents(self) -> bool {
        matches!(self, Self::State | Self::Action)
    }
}

/// One quantity along the paths.
pub struct Series {
    /// What it is of.
    pub quantity: Quantity,
    /// Its name in the model.
    pub name: String,
    /// How it varies at each step. Agents are in heads if the model has a `population`, and else in shares.
    pub bands: Vec<Band>,
}

impl Series {
    /// All of a simulation's, in the order of [`Quantity`].
    pub fn all(glossary: &Glossary, states: &[String], actions: &[String], paths: &Simulation) -> Vec<Self> {
        let states = if glossary.compartments.is_empty() { states } else { &glossary.compartments };
        let names = [states, actions, &glossary.levers, &glossary.stocks];
        let bands = [&paths.states, &paths.actions, &paths.levers, &paths.stocks];
        let kinds = Quantity::ALL.into_iter().zip(names).zip(bands);
        let all = kinds.flat_map(|((quantity, names), bands)| {
            let scale = if quantity.counts_agents() { glossary.heads() } else { 1.0 };
            let scaled = move |band: &Band| Band {
                mean: scale * band.mean,
                quantiles: band.quantiles.map(|own| scale * own),
            };
            names.iter().zip(bands).map(move |(name, bands)| Self {
                quantity,
                name: name.clone(),
                bands: bands.iter().map(scaled).collect(),
            })
        });
        all.collect()
    }

    /// Whether it is worth a row or a figure. Where levers are the whole decision, the only action is not.
    pub fn is_informative(&self, glossary: &Glossary, actions: &[String]) -> bool {
        self.quantity != Quantity::Action || actions.len() > 1 || glossary.is_plain()
    }
}

/// The mean path of each state and each action in each combination of groups, in the units of a [`Series`].
pub fn group_means(model: &Model, simulation: &Simulation) -> Vec<(Quantity, String, Vec<f64>)> {
    let (structure, heads) = (model.structure(), model.structure().population.unwrap_or(1.0));
    let groups = Vec::from_iter(0..structure.groups.len());
    let states = model.states.names.iter().map(|name| (Quantity::State, name.clone()));
    let actions = model.actions.names.iter().flat_map(|name| structure.entry_names(name, &groups));
    let named = states.chain(actions.map(|name| (Quantity::Action, name)));
    let means = named.zip(simulation.state_means.iter().chain(&simulation.action_means));
    means
        .map(|((quantity, name), path)| (quantity, name, path.iter().map(|own| heads * own).collect()))
        .collect()
}
