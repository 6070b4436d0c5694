//! From the file as written to a checked model. What the core can check is left to the core.

use std::sync::Arc;

use hedgefield::population::{Criterion, Dynamics, Sense, Shock, Structure, Unknowns};
use hedgefield::{Model, Options};

use crate::Phrase;
use crate::compile::{self, events, limits, observations, risks, rules};
use crate::diagnostic::{Problem, Result};
use crate::equations::Equations;
use crate::shapes::Either;
use crate::spec::Spec;
use crate::warnings;
use crate::world::{Array, World};

/// A payoff and a motion written as code, in place of expressions.
pub trait Code {
    /// Whether the payoff is a reward or a cost.
    fn sense(&self) -> Sense;

    /// The dynamics, for what the rest of the model says. They cover a whole step. Their own structure says
    /// whether they depend on the step, and has any final payoff that is code too.
    fn dynamics(&self, outline: Outline) -> Arc<dyn Dynamics>;
}

/// What [`Code`] is told of its model.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    /// The number of states, counting each in every group, and of actions.
    pub sizes: [usize; 2],
    /// The common shock.
    pub shock: &'a Shock,
    /// The parameters that are single numbers.
    pub parameters: &'a [(String, f64)],
    /// The other parameters.
    pub arrays: &'a [Array],
    /// The groups, levers, stocks and so on.
    pub structure: &'a Structure,
}

/// A model that is built already lends its own.
impl Code for Model {
    fn sense(&self) -> Sense {
        self.sense
    }

    fn dynamics(&self, _: Outline) -> Arc<dyn Dynamics> {
        self.dynamics.clone()
    }
}

/// The model, its options and its likely slips.
pub(crate) fn assemble(mut spec: Spec, code: Option<&dyn Code>) -> Result<(Model, Options, Vec<Problem>)> {
    let displaced = displace_parameters(&mut spec);
    let criterion = criterion(&spec)?;
    criterion.validate()?;
    if code.is_some() {
        refuse_expressions(&spec)?;
    }
    let equations = Arc::new(Equations::read(&spec, World::read(&spec, criterion)?, code.map(Code::sense))?);
    let World { split_states: states, actions, allowed, shock, arrays, structure, .. } = &equations.world;
    let shock = shock.clone().unwrap_or_else(Shock::none);
    let mut structure = Structure {
        limits: limits::compile(&equations)?,
        final_payoff: compile::final_payoff(&equations)?,
        events: events::compile(&spec, &equations)?,
        unknowns: Unknowns { start: compile::unknown_start(&equations)?, ..structure.unknowns.clone() },
        observations: observations::compile(&equations)?,
        risks: risks::compile(&spec, &equations)?,
        presentation: compile::presentation::of(&spec, &equations)?,
        ..structure.clone()
    };
    let (dynamics, mut slips) = if let Some(code) = code {
        let parameters = &Vec::from_iter(spec.parameters.0.iter().filter_map(|(name, value)| match value {
            Either::Plain(number) => Some((name.clone(), *number)),
            Either::Table(_) => None,
        }));
        let sizes = [states.count(), actions.count()];
        let own = code.dynamics(Outline { sizes, shock: &shock, parameters, arrays, structure: &structure });
        structure.calendar.varies |= own.structure().calendar.varies;
        structure.final_payoff = structure.final_payoff.take().or(own.structure().final_payoff.clone());
        (compile::coded::dynamics(&spec, &equations, own)?, Vec::new())
    } else {
        (compile::dynamics(equations.clone())?, warnings::in_equations(&spec, &equations))
    };
    slips.extend(displaced.into_iter().chain(warnings::in_rules(&equations)));
    let rules = rules::compile(&equations)?;
    let model = Model {
        criterion,
        start: start(&equations, &mut slips)?,
        sense: equations.sense,
        dynamics,
        name: spec.name.unwrap_or_default(),
        states: states.clone(),
        actions: actions.clone(),
        allowed: allowed
            .iter()
            .flat_map(|own| std::iter::repeat_n(own, structure.cells()))
            .cloned()
            .collect(),
        shock,
    };
    let model = model.with(structure);
    model.validate()?;
    let Spec { ambiguity, grid, solve, learn, study, bound, .. } = spec;
    let options = Options { ambiguity, grid, solve, learn, study, bound, rules };
    options.validate(model.shock.count())?;
    slips.extend(warnings::in_options(&model, &options));
    Ok((model, options, slips))
}

/// An unknown takes the place of a parameter with its name. That is a likely slip, unless an edit added the unknown.
fn displace_parameters(spec: &mut Spec) -> Vec<Problem> {
    let is_unknown = |(name, _): &mut (String, _)| spec.unknown.0.iter().any(|own| own.0 == *name);
    let displaced = spec.parameters.0.extract_if(.., is_unknown).map(|(name, _)| name);
    let slip = |name: String| {
        let problem = format!("`{name}` is also under [unknown], so this value is not used");
        Problem::new(format!("parameters.{name}"), problem, "remove one of the two").on_key()
    };
    displaced.filter(|name| !spec.added.contains(&format!("unknown.{name}"))).map(slip).collect()
}

fn refuse_expressions(spec: &Spec) -> Result<()> {
    if !spec.unknown.0.is_empty() {
        let problem = "functions get one value of each parameter for all cases, so they cannot take unknowns";
        return Err(Problem::new("unknown", problem, "write the model with expressions").on_key());
    }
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

fn start(equations: &Equations, slips: &mut Vec<Problem>) -> Result<Option<Vec<f64>>> {
    let Some(mut shares) = compile::start(equations)? else { return Ok(None) };
    let total: f64 = shares.iter().sum();
    slips.extend(warnings::in_start(total, equations.world.structure.population));
    if !equations.world.structure.groups.is_empty() {
        if !(total > 0.0 && total.is_finite()) {
            return Err(Problem::new(
                "start",
                format!("the entries sum to {total}"),
                "put somebody in some state",
            ));
        }
        shares.iter_mut().for_each(|share| *share /= total);
    } else if shares.iter().any(|&number| number > 1.0) {
        // The spelling is lost by now, so ones that sum to more than 1 are left to be refused as shares.
        crate::to_shares(&mut shares, equations.world.structure.population, |_| "")?;
    }
    Ok(Some(shares))
}
