//! What a model may say, but seldom means to.

use hedgefield::{Model, Options};

use crate::diagnostic::Problem;
use crate::equations::{Equations, Motion, Move};
use crate::expression::{Kind, Term, Uses, Variable};
use crate::series::Calibrated;
use crate::shapes::Either;
use crate::spec::Spec;

/// A start whose entries sum to more than this is in heads, which may miss the population by the second by rounding.
const MOST_SHARES: f64 = 1.5;
const ROUNDED_HEADS: f64 = 0.01;

/// Likely slips in the payoff and the motion.
pub(crate) fn in_equations(spec: &Spec, equations: &Equations) -> Vec<Problem> {
    let (mut found, Equations { world, terms, .. }) = (Vec::new(), equations);
    if let Motion::Moves(moves) = &equations.motion {
        let stays = |step: &Move| step.from.place == step.to.place && step.to.subscripts.is_empty();
        for (index, step) in moves.iter().enumerate().filter(|(_, step)| stays(step)) {
            let problem =
                format!("a transition from `{}` to itself moves nobody", world.states.names[step.to.place]);
            let hint = "name another state, or remove it: whoever doesn't move stays";
            found.push(Problem::new(format!("transition.{index}.to"), problem, hint));
        }
    }
    let used = terms.reached(equations.roots());
    for (place, (name, _)) in spec.levers.0.iter().enumerate() {
        if !used.iter().any(
            |&term| matches!(terms[term].kind, Kind::Lever(own, _) | Kind::Previous(own, _) if own == place),
        ) {
            let hint = "use it in the payoff, a transition or a stock, or remove it";
            found.push(Problem::new(format!("levers.{name}"), "this lever changes nothing", hint).on_key());
        }
    }
    for ((name, written), &term) in spec.outcomes.0.iter().zip(&equations.outcomes) {
        let is_own_share = |own: &Term| own.uses.any(Uses::GROUP) && own.uses.any(Uses::SITUATION);
        let share = terms
            .first_where(term, is_own_share)
            .filter(|&own| matches!(terms[own].kind, Kind::StateShare(..)));
        if let Some(share) = share.filter(|_| !terms[term].uses.any(Uses::INDIVIDUAL)) {
            let problem = "an outcome is a mean over agents, so this share is weighted by its group's size a second time";
            found.push(terms.problem(
                share,
                problem,
                "count the agents with `is(...)`, or add up the groups with `sum`",
            ));
        }
        let counts_nobody = !terms[term].uses.any(Uses::INDIVIDUAL | Uses::SITUATION);
        if spec.population.is_some() && counts_nobody && matches!(written, Either::Plain(_)) {
            let hint = "write it as `{ value = \"...\", per_head = false }`, or with `true` if that is meant";
            let problem = "this uses no share of the population, yet its total is multiplied by `population`";
            found.push(Problem::new(format!("outcomes.{name}"), problem, hint));
        }
    }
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

/// Rules that could not be followed in practice.
pub(crate) fn in_rules(equations: &Equations) -> impl Iterator<Item = Problem> {
    equations.rules.iter().filter_map(|rule| rule.unseen(equations)).map(|term| {
        let problem = format!("this rule reads `{}`, which the plan cannot see", equations.terms.text(term));
        equations.terms.problem(
            term,
            problem,
            "read an observation instead, or take the rule as a benchmark that knows more",
        )
    })
}

/// Head counts whose total is not the model's `population`.
pub(crate) fn in_start(total: f64, population: Option<f64>) -> Option<Problem> {
    let heads =
        population.filter(|heads| total > MOST_SHARES && (total / heads - 1.0).abs() > ROUNDED_HEADS)?;
    let problem = format!(
        "these head counts sum to {}, and results scale them to a `population` of {heads}",
        total as f32
    );
    Some(Problem::new("start", problem, "make the two agree, or give shares"))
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
