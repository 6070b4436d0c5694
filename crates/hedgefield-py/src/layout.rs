//! What `hedgefield._layout.Layout` must know to give flat situations and decisions their shapes.

use hedgefield::Model;
use hedgefield::population::Structure;
use serde_json::{Map, Value, json};

/// `sizes` are the number of states, counting each in every group, and of actions.
pub fn unnamed(sizes: [usize; 2], structure: &Structure) -> Value {
    let Structure { groups, levers, stocks, outcomes, calendar, population, .. } = structure;
    let shape = |by: &[usize]| Vec::from_iter(by.iter().map(|&group| groups[group].labels.len()));
    let names = |by: &[usize]| Vec::from_iter(by.iter().map(|&group| &groups[group].name));
    json!({
        "sizes": sizes,
        "groups": Map::from_iter(groups.iter().map(|group| (group.name.clone(), json!(group.labels)))),
        "levers": Vec::from_iter(levers.iter().map(|lever| (&lever.name, shape(&lever.by), lever.start))),
        "lever_groups": Map::from_iter(levers.iter().map(|lever| (lever.name.clone(), json!(names(&lever.by))))),
        "lever_entries": structure.lever_names(),
        "observations": Vec::from_iter(structure.observation_list().iter().map(|own| (&own.name, shape(&own.by)))),
        "stocks": Vec::from_iter(stocks.iter().map(|stock| &stock.name)),
        "outcomes": Vec::from_iter(outcomes.iter().map(|outcome| &outcome.name)),
        "labels": structure.labels,
        "duration": calendar.duration,
        "unit": calendar.unit,
        "population": population,
    })
}

/// [`unnamed`], with the names of the states and the actions, as JSON.
pub fn of(model: &Model) -> String {
    let mut layout = unnamed([model.states.count(), model.actions.count()], model.structure());
    layout["states"] = json!(model.compartments());
    layout["entries"] = json!(model.states.names);
    layout["actions"] = json!(model.actions.names);
    layout["situation"] = json!(model.situation_len());
    layout["recalled"] =
        json!(Vec::from_iter(model.recalled().into_iter().map(|(own, ago)| [own.start, own.end, ago])));
    layout.to_string()
}
