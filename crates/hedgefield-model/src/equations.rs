//! The payoff and the motion of a model, as expressions that are each allowed where they stand.

use hedgefield::population::{Sense, Space};

use crate::compile::rules;
use crate::diagnostic::{Problem, Result};
use crate::expression::{Scope, TermId, Terms, Uses};
use crate::shapes::Formula;
use crate::spec::{Spec, Transition};
use crate::world::{World, position};

/// Each is tested at every step of every path.
const MAX_EVENTS: usize = 100;

#[derive(Clone)]
pub(crate) struct Equations {
    pub terms: Terms,
    pub sense: Sense,
    pub payoff: TermId,
    pub motion: Motion,
}

#[derive(Clone)]
pub(crate) enum Motion {
    Moves(Vec<Move>),
    /// The position that an agent lands on.
    Next(TermId),
}

#[derive(Clone)]
pub(crate) struct Move {
    pub from: usize,
    pub to: usize,
    /// Whether the amount is a share of the whole population, rather than one agent's chance.
    pub is_flow: bool,
    pub amount: TermId,
}

impl Equations {
    pub fn read(spec: &Spec, world: &World) -> Result<Self> {
        let mut scope = Scope::new(spec, world)?;
        let (sense, formula) = match (&spec.reward, &spec.cost) {
            (Some(reward), None) => (Sense::Reward, reward),
            (None, Some(cost)) => (Sense::Cost, cost),
            (Some(_), Some(_)) => {
                return Err(Problem::new("cost", "there is also a `reward`", "keep one of the two").on_key());
            }
            (None, None) => {
                let hint = "add one, such as `cost = \"...\"`, above the first [section]";
                return Err(Problem::new("", "there is no `reward` or `cost`", hint));
            }
        };
        let payoff = scope.read(sense.word(), formula, 1)?;
        let motion = match (&spec.next, &world.states.positions) {
            (None, _) => {
                let moves = spec.transition.iter().enumerate();
                let moves =
                    moves.map(|(index, written)| read_move(&mut scope, &world.states, index, written));
                Motion::Moves(moves.collect::<Result<_>>()?)
            }
            (Some(_), _) if !spec.transition.is_empty() => {
                return Err(
                    Problem::new("next", "there are also transitions", "keep one of the two").on_key()
                );
            }
            (Some(_), None) => {
                let hint = "write the states as a table of name = position, or use [[transition]]";
                return Err(Problem::new("next", "the states have no positions to land on", hint).on_key());
            }
            (Some(next), Some(positions)) => {
                let next = scope.read("next", next, positions[0].len())?;
                refuse_action_share(&scope.terms, next, "next")?;
                Motion::Next(next)
            }
        };
        read_events(&mut scope, spec)?;
        rules::read(&mut scope, spec, world)?;
        Ok(Self { terms: scope.finish()?, sense, payoff, motion })
    }
}

fn read_move(scope: &mut Scope, states: &Space, index: usize, written: &Transition) -> Result<Move> {
    let key = format!("transition.{index}");
    let from = position(states, "a state", &written.from, &format!("{key}.from"))?;
    let to = position(states, "a state", &written.to, &format!("{key}.to"))?;
    match (&written.probability, &written.flow) {
        (Some(probability), None) => {
            let amount = scope.read(&format!("{key}.probability"), probability, 1)?;
            refuse_action_share(&scope.terms, amount, "probability")?;
            Ok(Move { from, to, is_flow: false, amount })
        }
        (None, Some(flow)) => {
            let amount = scope.read(&format!("{key}.flow"), flow, 1)?;
            let Some(culprit) = scope.terms.first_use(amount, Uses::AGENT) else {
                return Ok(Move { from, to, is_flow: true, amount });
            };
            let text = scope.terms.text(culprit);
            let problem = format!("`{text}` is about one agent, but a `flow` is about the whole population");
            let hint = "use `probability` instead, or a share such as `share(state, action)` or `mean(...)`";
            Err(scope.terms.problem(culprit, problem, hint))
        }
        _ => Err(Problem::new(key, "a transition needs one of `probability` and `flow`", "give exactly one")),
    }
}

fn refuse_action_share(terms: &Terms, term: TermId, place: &str) -> Result<()> {
    let Some(culprit) = terms.first_use(term, Uses::ACTION_SHARE) else { return Ok(()) };
    let name = terms.text(culprit);
    Err(terms.problem(
        culprit,
        format!("the bare action name `{name}` is ambiguous in `{place}`"),
        format!("write `is({name})` for this agent's action, or `mean(is({name}))` for the share taking it"),
    ))
}

/// Reads each event's condition, which also counts the names in it as used.
pub(crate) fn read_events(scope: &mut Scope, spec: &Spec) -> Result<Vec<TermId>> {
    if spec.report.events.0.len() > MAX_EVENTS {
        return Err(Problem::new(
            "report.events",
            "there are too many events",
            format!("keep {MAX_EVENTS} or fewer"),
        ));
    }
    let read = |(name, condition): &(String, String)| {
        let term = scope.read(&format!("report.events.{name}"), &Formula::Text(condition.clone()), 1)?;
        let Some(culprit) = scope.terms.first_use(term, Uses::AGENT) else { return Ok(term) };
        let text = scope.terms.text(culprit);
        let problem = format!("`{text}` is about one agent, but an event is about the whole population");
        Err(scope.terms.problem(culprit, problem, "use a state's or an action's share, or `mean(...)`"))
    };
    spec.report.events.0.iter().map(read).collect()
}
