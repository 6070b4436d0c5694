//! From the file as written to a checked model. What the core can check is left to the core.

use std::sync::Arc;

use hedgefield::population::{Allowed, Criterion, Dynamics, Law, Sense, Shock, Space};
use hedgefield::{Model, Options};

use crate::Phrase;
use crate::compile::{compile, events, rules};
use crate::diagnostic::{Problem, Result};
use crate::equations::Equations;
use crate::shapes::{Names, Point};
use crate::spec::{Common, Spec};
use crate::warnings;
use crate::world::{World, position};

/// A payoff and a motion written as code, in place of expressions.
pub trait Code {
    /// Whether the payoff is a reward or a cost.
    fn sense(&self) -> Sense;

    /// The dynamics, for a model's sizes, shock and named parameters.
    fn dynamics(&self, sizes: [usize; 2], shock: &Shock, parameters: &[(String, f64)]) -> Arc<dyn Dynamics>;
}

/// A model that is built already lends its own.
impl Code for Model {
    fn sense(&self) -> Sense {
        self.sense
    }

    fn dynamics(&self, _: [usize; 2], _: &Shock, _: &[(String, f64)]) -> Arc<dyn Dynamics> {
        self.dynamics.clone()
    }
}

/// The model, its options and its likely slips.
pub(crate) fn assemble(spec: Spec, code: Option<&dyn Code>) -> Result<(Model, Options, Vec<Problem>)> {
    let (states, actions) = (space("states", &spec.states)?, space("actions", &spec.actions)?);
    let world = World {
        allowed: allowed(&spec, &states, &actions)?,
        shock: spec.shock.as_ref().map(common).transpose()?,
        noise: spec
            .noise
            .as_ref()
            .map(|noise| random("noise", &noise.values, noise.law.clone().into()))
            .transpose()?,
        states,
        actions,
    };
    let shock = world.shock.clone().unwrap_or_else(Shock::none);
    let (sense, dynamics, mut slips): (_, Arc<dyn Dynamics>, _) = if let Some(code) = code {
        refuse_expressions(&spec)?;
        let sizes = [world.states.count(), world.actions.count()];
        (code.sense(), code.dynamics(sizes, &shock, &spec.parameters.0), Vec::new())
    } else {
        let equations = Equations::read(&spec, &world)?;
        let (sense, slips) = (equations.sense, warnings::in_equations(&equations, &world));
        (sense, compile(equations, &world)?, slips)
    };
    let events = events::compile(&spec, &world)?;
    let rules = rules::compile(&spec, &world)?;
    let mut model = Model {
        criterion: criterion(&spec)?,
        start: start(&spec, &world.states)?,
        sense,
        dynamics,
        name: spec.name.unwrap_or_default(),
        states: world.states,
        actions: world.actions,
        allowed: world.allowed,
        shock,
    };
    if let Some(events) = events {
        model = model.with(hedgefield::population::Structure { events: Some(events), ..Default::default() });
    }
    model.validate()?;
    let Spec { ambiguity, grid, solve, learn, study, bound, .. } = spec;
    let options = Options { ambiguity, grid, solve, learn, study, bound, rules };
    options.validate(model.shock.count())?;
    slips.extend(warnings::in_options(&model, &options));
    Ok((model, options, slips))
}

fn refuse_expressions(spec: &Spec) -> Result<()> {
    let written = [
        ("reward", spec.reward.is_some()),
        ("cost", spec.cost.is_some()),
        ("next", spec.next.is_some()),
        ("noise", spec.noise.is_some()),
        ("transition", !spec.transition.is_empty()),
        ("definitions", !spec.definitions.0.is_empty()),
    ];
    written.into_iter().find(|&(_, given)| given).map_or(Ok(()), |(key, _)| {
        let hint = "remove it, and put what it says into the functions";
        Err(Problem::new(key, "this model's payoff and motion are functions", hint).on_key())
    })
}

fn space(key: &str, names: &Names<Point>) -> Result<Space> {
    let space = match names {
        Names::List(names) => Space { names: names.clone(), positions: None },
        Names::Table(table) => {
            let (names, positions) =
                table.0.iter().map(|(name, at)| (name.clone(), at.coordinates())).unzip();
            Space { names, positions: Some(positions) }
        }
    };
    space.validate(key)?;
    Ok(space)
}

/// The law stays as written: whoever uses it rescales it.
fn random(key: &str, values: &[Point], law: Law) -> Result<Shock> {
    let random = Shock { values: values.iter().map(Point::coordinates).collect(), law, last: None };
    random.checked_law(key)?;
    Ok(random)
}

fn common(written: &Common) -> Result<Shock> {
    let shock = random("shock", &written.values, written.law.clone())?;
    let last = written.last.as_ref().map(|last| shock.find("shock.last", &last.coordinates())).transpose()?;
    Ok(Shock { last, ..shock })
}

fn criterion(spec: &Spec) -> Result<Criterion> {
    let clash = |key: &str| {
        let [flag, keyword] =
            [format!("on the command line, add `--unset {key}`"), format!("as a keyword, add `{key}=None`")];
        let hint = Phrase::new(|spelling| format!("remove one of them; {}", spelling.pick(&flag, &keyword)));
        Err(Problem::new(key, format!("the long-run average has no `{key}`"), hint).on_key())
    };
    match (spec.discount, spec.horizon, spec.average) {
        (Some(_), _, Some(true)) => clash("discount"),
        (_, Some(_), Some(true)) => clash("horizon"),
        (.., Some(true)) => Ok(Criterion::Average),
        (discount, Some(steps), _) => {
            Ok(Criterion::Horizon { steps: steps as usize, discount: discount.unwrap_or(1.0) })
        }
        (Some(discount), ..) => Ok(Criterion::Discounted(discount)),
        (None, ..) => Err(Problem::new(
            "",
            "`discount` is missing",
            "add `discount = 0.9`, say, or a `horizon` or `average = true`, above the first [section]",
        )),
    }
}

fn start(spec: &Spec, states: &Space) -> Result<Option<Vec<f64>>> {
    let Some(start) = &spec.start else { return Ok(None) };
    let mut shares = vec![0.0; states.count()];
    for (name, share) in &start.0 {
        shares[position(states, "a state", name, &format!("start.{name}")).map_err(Problem::on_key)?] =
            *share;
    }
    // The spelling is lost by now, so ones that sum to more than 1 are left to be refused as shares.
    if shares.iter().any(|&number| number > 1.0) {
        crate::to_shares(&mut shares, |_| "")?;
    }
    Ok(Some(shares))
}

fn allowed(spec: &Spec, states: &Space, actions: &Space) -> Result<Vec<Allowed>> {
    let mut allowed = vec![Allowed::Any; states.count()];
    for (name, rule) in &spec.policy.0 {
        let key = format!("policy.{name}");
        let state = position(states, "a state", name, &key).map_err(Problem::on_key)?;
        let action = |name: &str, entry: &str| {
            position(actions, "an action", name, &format!("{key}.{entry}")).map_err(Problem::on_key)
        };
        allowed[state] = match rule {
            Names::List(names) => {
                let listed = names.iter().enumerate().map(|(index, name)| action(name, &index.to_string()));
                Allowed::Actions(listed.collect::<Result<_>>()?)
            }
            Names::Table(table) => {
                let listed = table.0.iter().map(|(name, levels)| Ok((action(name, name)?, levels.clone())));
                Allowed::Levels(listed.collect::<Result<_>>()?)
            }
        };
    }
    Ok(allowed)
}
