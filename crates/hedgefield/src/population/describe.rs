//! A case in words, for error messages.

use super::{Batch, Model, Space, Structure};

/// The most entries of one kind that a message lists.
const LISTED: usize = 24;

/// With more states than this, a message leaves out the empty ones.
const FEW_STATES: usize = 8;

/// What a message needs to know of a model.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    /// Its states.
    pub states: &'a Space,
    /// Its actions.
    pub actions: &'a Space,
    /// Its groups, levers and stocks.
    pub structure: &'a Structure,
}

impl Model {
    /// Its names, for messages.
    pub fn vocabulary(&self) -> Vocabulary<'_> {
        Vocabulary { states: &self.states, actions: &self.actions, structure: self.structure() }
    }
}

fn listed(mut items: impl Iterator<Item = String>) -> String {
    let shown = Vec::from_iter(items.by_ref().take(LISTED)).join(", ");
    if items.next().is_some() { shown + ", ..." } else { shown }
}

impl Vocabulary<'_> {
    /// The number of states that a message treats as one, and their names. Many groups are summed.
    fn merged(&self) -> (usize, &[String]) {
        match self.structure.cells() > 1 && self.states.count() > FEW_STATES {
            true => (self.structure.cells(), &self.structure.compartments),
            false => (1, &self.states.names),
        }
    }

    /// One case's population, stocks and previous levers, and its step if that matters.
    pub fn situation(&self, batch: &Batch, case: usize) -> String {
        let ((cells, names), Structure { stocks, calendar, .. }) = (self.merged(), self.structure);
        let total = |place: usize| (place * cells..).take(cells).map(|state| batch.share(state)[case]).sum();
        let shares = names.iter().enumerate().map(|(place, name)| -> (_, f64) { (name, total(place)) });
        let shown = shares.filter(|&(_, share)| share > 0.0 || names.len() <= FEW_STATES);
        let mut text = format!(
            "at the population {}",
            listed(shown.map(|(name, own)| format!("{name} = {}", own as f32)))
        );
        let levers = self.structure.lever_names();
        let previous = self.structure.remembered().map(|entry| format!("previous({})", levers[entry]));
        let others = (self.states.count()..).zip(
            stocks
                .iter()
                .map(|stock| stock.name.clone())
                .chain(previous)
                .chain(self.structure.unknowns.names().cloned()),
        );
        match listed(others.map(|(entry, name)| format!("{name} = {}", batch.situation(entry)[case] as f32)))
        {
            others if others.is_empty() => {}
            others => text += &format!(" and {others}"),
        }
        if calendar.varies {
            text += &format!(" in step {}", batch.step());
        }
        text
    }

    /// One case: the situation, the decision and the shock value.
    pub fn case(&self, batch: &Batch, case: usize, shock: Option<&[f64]>) -> String {
        let (cells, names) = self.merged();
        let mut choices = Vec::new();
        for (place, name) in names.iter().enumerate().filter(|_| self.actions.count() > 1 || cells == 1) {
            let states = || (place * cells..).take(cells).map(|state| (state, batch.share(state)[case]));
            let share: f64 = states().map(|(_, share)| share).sum();
            for (action, label) in self.actions.names.iter().enumerate() {
                let chance: f64 =
                    states().map(|(state, own)| own / share * batch.policy(state, action)[case]).sum();
                if share > 0.0 && chance > 0.0 {
                    choices.push(format!("{name}: {label} {}", chance as f32));
                }
            }
        }
        if self.actions.count() == 1 && !self.structure.levers.is_empty() {
            choices.clear();
        }
        let levers = self.structure.lever_names().into_iter().enumerate();
        let levers = levers.map(|(entry, name)| format!("{name} = {}", batch.lever(entry)[case] as f32));
        let shock = match shock {
            Some([value]) => format!(" and shock {value}"),
            Some(vector) => format!(" and shock {vector:?}"),
            None => String::new(),
        };
        format!("{}, with the policy ({}){shock}", self.situation(batch, case), listed(levers.chain(choices)))
    }
}
