//! What a model may say, but seldom means to.

use hedgefield::{Model, Options};

use crate::diagnostic::Problem;
use crate::equations::{Equations, Motion};
use crate::expression::{Kind, Variable};
use crate::series::Calibrated;
use crate::world::World;

/// Likely slips in the payoff and the motion.
pub(crate) fn in_equations(equations: &Equations, world: &World) -> Vec<Problem> {
    let (mut found, mut roots) = (Vec::new(), vec![equations.payoff]);
    match &equations.motion {
        Motion::Next(next) => roots.push(*next),
        Motion::Moves(moves) => {
            roots.extend(moves.iter().map(|step| step.amount));
            for (index, step) in moves.iter().enumerate().filter(|(_, step)| step.from == step.to) {
                let problem =
                    format!("a transition from `{}` to itself moves nobody", world.states.names[step.to]);
                let hint = "name another state, or remove it: whoever doesn't move stays";
                found.push(Problem::new(format!("transition.{index}.to"), problem, hint));
            }
        }
    }
    let (terms, used) = (&equations.terms, equations.terms.reached(roots));
    found.extend(used.iter().filter_map(|&term| terms.share_as_position(term)));
    for (name, variable, given) in
        [("shock", Variable::Shock, world.shock.is_some()), ("noise", Variable::Noise, world.noise.is_some())]
    {
        if given
            && !used
                .iter()
                .any(|&term| matches!(terms[term].kind, Kind::Variable(read, _) if read == variable))
        {
            let hint = format!("use `{name}` in an expression, or remove [{name}]");
            found.push(Problem::new(name, format!("nothing uses the {name}"), hint).on_key());
        }
    }
    found
}

/// A law that leaves out the memory of the series that it was fitted to.
pub(crate) fn in_fit(Calibrated { fit, .. }: &Calibrated) -> Option<Problem> {
    fit.ignores_memory().then(|| {
        let problem = format!(
            "the shock's series has memory (an autocorrelation of {:.2}), which its fitted law ignores",
            fit.autocorrelation
        );
        Problem::new("", problem, "turn on `shock.persistent` before relying on today's decision")
    })
}

/// Options that this model gives nothing to act on.
pub(crate) fn in_options(model: &Model, options: &Options) -> Vec<Problem> {
    let mut found = Vec::new();
    if model.shock.values.iter().all(|value| *value == model.shock.values[0]) {
        let studied = options.study.radii.iter().flatten().any(|&radius| radius > 0.0);
        let radii = [("ambiguity.radius", options.ambiguity.radius > 0.0), ("study.radii", studied)];
        found.extend(radii.iter().find(|(_, positive)| *positive).map(|(key, _)| {
            let problem = "a radius changes nothing without two or more different shock values";
            Problem::new(
                *key,
                problem,
                "list under [shock] every value that could occur, even with probability 0",
            )
        }));
    }
    let grid = &options.grid;
    for (key, given) in
        [("grid.max_points", grid.max_points.is_some()), ("grid.agreement", grid.agreement.is_some())]
    {
        if given && hedgefield::fits_grid(model, options).is_ok_and(|fitted| !fitted) {
            let hint = "a fitted grid needs a `start`, no `grid.resolution`, the `interpolate` projection and `grid.max_points` of 3^(states - 1) or more";
            found.push(
                Problem::new(key, "this shapes only a fitted grid, and this model's is even", hint).on_key(),
            );
        }
    }
    found
}
