//! What it takes to show a model's results, where the model itself may not be at hand.

use super::{Calendar, Group, Lever, Model, Outcome};

/// What helps to show a model, and changes no result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Presentation {
    /// The levers and the stocks that are per head, and so are shown for the whole population.
    pub per_head: Vec<String>,
    /// The levers that add to a stock or draw on it, and so are per unit of time.
    pub flows: Vec<String>,
    /// The levels to draw beside paths.
    pub capacities: Vec<Capacity>,
}

impl Presentation {
    /// Whether a stock, a lever or one of its entries is per head.
    pub fn is_per_head(&self, name: &str) -> bool {
        self.per_head.iter().any(|own| Some(own.as_str()) == name.split('[').next())
    }
}

/// A level that the model sets a quantity against, such as the beds for those in hospital.
#[derive(Clone, Debug, PartialEq)]
pub struct Capacity {
    /// The name of a state, an action or a stock, summed over any groups.
    pub of: String,
    /// The level, in the model's own units.
    pub level: f64,
    /// What it is called.
    pub name: String,
}

/// A model's [structure](super::Structure) as people read it. The default is a plain model's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Glossary {
    /// With groups, the names of the states before they were split.
    pub compartments: Vec<String>,
    /// The name of each lever entry.
    pub levers: Vec<String>,
    /// The stocks' names.
    pub stocks: Vec<String>,
    /// The quantities whose totals are reported.
    pub outcomes: Vec<Outcome>,
    /// Names, each with what people call it.
    pub labels: Vec<(String, String)>,
    /// The number of heads that a share of 1 stands for.
    pub population: Option<f64>,
    /// How steps relate to time.
    pub calendar: Calendar,
    /// The ways in which the population is split.
    pub groups: Vec<Group>,
    /// The levers whose entries `levers` names.
    pub lever_kinds: Vec<Lever>,
    /// Units and capacities.
    pub presentation: Presentation,
}

impl Glossary {
    /// Whether it adds nothing to the names of the states and the actions.
    pub fn is_plain(&self) -> bool {
        *self == Self { presentation: self.presentation.clone(), ..Self::default() }
    }

    /// What people call a name. An entry for a group keeps its brackets.
    pub fn label(&self, name: &str) -> String {
        let (stem, groups) = name.split_at(name.find('[').unwrap_or(name.len()));
        let label = self.labels.iter().find(|(own, _)| own == stem).map_or(stem, |(_, label)| label);
        format!("{label}{groups}")
    }

    /// The label of each name.
    pub fn labelled(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| self.label(name)).collect()
    }

    /// What a share is multiplied by, to be shown.
    pub fn heads(&self) -> f64 {
        self.population.unwrap_or(1.0)
    }

    /// Likewise for a lever or a stock.
    pub fn scale(&self, name: &str) -> f64 {
        if self.presentation.is_per_head(name) { self.heads() } else { 1.0 }
    }

    /// Likewise for the outcome at this place.
    pub fn outcome_scale(&self, outcome: usize) -> f64 {
        if self.outcomes[outcome].per_head { self.heads() } else { 1.0 }
    }
}

impl Model {
    /// Its names, labels and calendar, for output.
    pub fn glossary(&self) -> Glossary {
        let structure = self.structure();
        Glossary {
            compartments: if structure.groups.is_empty() { Vec::new() } else { self.compartments().into() },
            levers: structure.lever_names(),
            stocks: structure.stocks.iter().map(|stock| stock.name.clone()).collect(),
            outcomes: structure.outcomes.clone(),
            labels: structure.labels.clone(),
            population: structure.population,
            calendar: structure.calendar.clone(),
            groups: structure.groups.clone(),
            lever_kinds: structure.levers.clone(),
            presentation: structure.presentation.clone(),
        }
    }
}
