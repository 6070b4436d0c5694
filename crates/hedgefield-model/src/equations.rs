//! A model's expressions, each checked to be allowed where it stands.

use hedgefield::population::Sense;

use crate::compile::{limits, observations, risks, rules};
use crate::diagnostic::{Problem, Result, suggest};
use crate::expression::{Kind, Scope, Subscript, TermId, Terms, Uses};
use crate::shapes::Formula;
use crate::spec::{Spec, Transition};
use crate::world::World;

/// Each is tested at every step of every path.
const MAX_EVENTS: usize = 100;

#[derive(Clone)]
pub(crate) struct Equations {
    pub world: World,
    pub terms: Terms,
    pub sense: Sense,
    /// For each unit of time. A model written as code has none, and no motion.
    pub payoff: Option<TermId>,
    pub motion: Motion,
    /// The change in each stock that has one written.
    pub changes: Vec<Option<TermId>>,
    /// Those that have an expression.
    pub outcomes: Vec<TermId>,
    pub final_payoff: Option<TermId>,
    pub start: Option<Vec<(Part, TermId)>>,
    pub limits: Vec<limits::Written>,
    pub events: Vec<TermId>,
    pub observations: Vec<TermId>,
    pub risks: Vec<TermId>,
    pub rules: Vec<rules::Written>,
}

#[derive(Clone)]
pub(crate) enum Motion {
    Moves(Vec<Move>),
    /// The position that an agent lands on, and whether it may lie between two.
    Next(TermId, bool),
}

/// A state or a lever, in all groups or in some.
#[derive(Clone)]
pub(crate) struct Part {
    pub place: usize,
    pub subscripts: Vec<Subscript>,
}

#[derive(Clone)]
pub(crate) struct Move {
    pub from: Part,
    pub to: Part,
    /// The slots of the indices in its `for`.
    pub each: Vec<usize>,
    pub measure: Measure,
    pub amount: TermId,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Measure {
    Probability,
    Rate,
    /// A share of the whole population.
    Flow,
}

impl Equations {
    /// `coded` is the sense of a payoff that is written as code.
    pub fn read(spec: &Spec, world: World, coded: Option<Sense>) -> Result<Self> {
        if let Some((name, _)) =
            spec.outcomes.0.iter().find(|(_, own)| own.formula().is_none() && coded.is_none())
        {
            return Err(Problem::new(
                format!("outcomes.{name}"),
                "`value` is missing",
                "add `value = \"...\"`",
            ));
        }
        let mut scope = Scope::new(spec, &world)?;
        let (sense, payoff) = match (coded, &spec.reward, &spec.cost) {
            (Some(sense), ..) => (sense, None),
            (_, Some(reward), None) => (Sense::Reward, Some(reward)),
            (_, None, Some(cost)) => (Sense::Cost, Some(cost)),
            (_, Some(_), Some(_)) => {
                return Err(Problem::new("cost", "there is also a `reward`", "keep one of the two").on_key());
            }
            (_, None, None) => {
                let hint = "add one, such as `cost = \"...\"`, above the first [section]";
                return Err(Problem::new("", "there is no `reward` or `cost`", hint));
            }
        };
        let payoff = payoff.map(|formula| scope.read(sense.word(), formula, 1)).transpose()?;
        let motion = read_motion(&mut scope, spec, &world)?;
        let mut changes = Vec::new();
        for (name, stock) in &spec.stocks.0 {
            if stock.change.is_none() && coded.is_none() {
                return Err(Problem::new(
                    format!("stocks.{name}"),
                    "`change` is missing",
                    "add `change = \"...\"`",
                ));
            }
            let key = format!("stocks.{name}.change");
            changes.push(stock.change.as_ref().map(|change| scope.read(&key, change, 1)).transpose()?);
        }
        let outcomes = &scope.terms.definitions[spec.definitions.0.len()..];
        let outcomes = outcomes.iter().map(|&term| scope.checked(term, 1)).collect::<Result<_>>()?;
        let final_payoff = read_final(&mut scope, spec, sense)?;
        let start = read_start(&mut scope, spec, &world)?;
        let (limits, events) = (limits::read(&mut scope, spec)?, read_events(&mut scope, spec)?);
        let (observations, risks) =
            (observations::read(&mut scope, spec, &world)?, risks::read(&mut scope, spec)?);
        let rules = rules::read(&mut scope, spec, &world)?;
        // Code may use parameters that no expression does.
        let terms = if coded.is_some() { scope.terms } else { scope.finish()? };
        let mut equations = Self {
            world,
            terms,
            sense,
            payoff,
            motion,
            changes,
            outcomes,
            final_payoff,
            start,
            limits,
            events,
            observations,
            risks,
            rules,
        };
        let mut roots =
            equations.roots().into_iter().chain(equations.limits.iter().map(|limit| limit.comparison));
        equations.world.structure.calendar.varies =
            roots.any(|term| equations.terms[term].uses.any(Uses::CALENDAR));
        equations.check_duration()?;
        Ok(equations)
    }

    /// The expressions that a step needs.
    pub fn roots(&self) -> Vec<TermId> {
        let mut roots = Vec::from_iter(
            self.changes.iter().chain([&self.payoff]).flatten().chain(&self.outcomes).copied(),
        );
        match &self.motion {
            Motion::Next(next, _) => roots.push(*next),
            Motion::Moves(moves) => roots.extend(moves.iter().map(|each| each.amount)),
        }
        roots
    }

    /// Whether the model is a differential equation between decisions.
    pub fn is_continuous(&self) -> bool {
        matches!(&self.motion, Motion::Moves(moves) if moves.iter().any(|each| each.measure == Measure::Rate))
    }

    fn check_duration(&self) -> Result<()> {
        let duration = self.world.structure.calendar.duration;
        if duration.fract() == 0.0 || self.is_continuous() || self.payoff.is_none() {
            return Ok(());
        }
        let problem =
            format!("probabilities apply once in each unit of time, so a step cannot last {duration}");
        Err(Problem::new("duration", problem, "use a whole number, or write the transitions with `rate`"))
    }
}

fn read_motion(scope: &mut Scope, spec: &Spec, world: &World) -> Result<Motion> {
    let Some(next) = &spec.next else {
        if spec.split.is_some() {
            return Err(Problem::new("split", "there is no `next` to split", "remove it").on_key());
        }
        let moves = spec
            .transition
            .iter()
            .enumerate()
            .map(|(index, written)| read_move(scope, world, index, written));
        let moves: Vec<Move> = moves.collect::<Result<_>>()?;
        let first = |measure| moves.iter().position(|each| each.measure == measure);
        if let (Some(_), Some(index)) = (first(Measure::Rate), first(Measure::Probability)) {
            let hint = "write every transition with `rate`, or none: a chance p in one unit of time is a rate of -log(1 - p)";
            let key = format!("transition.{index}.probability");
            return Err(Problem::new(key, "a model cannot mix rates with probabilities", hint).on_key());
        }
        return Ok(Motion::Moves(moves));
    };
    if !spec.transition.is_empty() {
        return Err(Problem::new("next", "there are also transitions", "keep one of the two").on_key());
    }
    let Some(positions) = &world.states.positions else {
        let hint = "write the states as a table of name = position, or use [[transition]]";
        return Err(Problem::new("next", "the states have no positions to land on", hint).on_key());
    };
    let next = scope.read("next", next, positions[0].len())?;
    refuse_action_share(&scope.terms, next, "next")?;
    Ok(Motion::Next(next, spec.split == Some(true)))
}

/// A state that is named with or without some groups.
fn read_state(scope: &mut Scope, world: &World, key: &str, text: &str) -> Result<Part> {
    match scope.target(key, text)? {
        Some(Kind::StateShare(place, subscripts)) => Ok(Part { place, subscripts }),
        _ => {
            let name =
                if world.structure.groups.is_empty() { text } else { text.split('[').next().unwrap_or(text) };
            Err(Problem::new(key, format!("`{text}` is not a state"), suggest(name, &world.states.names)))
        }
    }
}

fn read_move(scope: &mut Scope, world: &World, index: usize, written: &Transition) -> Result<Move> {
    let key = format!("transition.{index}");
    scope.for_each(&format!("{key}.for"), written.each.as_deref(), |scope, each| {
        let from = read_state(scope, world, &format!("{key}.from"), &written.from)?;
        let to = read_state(scope, world, &format!("{key}.to"), &written.to)?;
        let (measure, word, formula) = match (&written.probability, &written.rate, &written.flow) {
            (Some(formula), None, None) => (Measure::Probability, "probability", formula),
            (None, Some(formula), None) => (Measure::Rate, "rate", formula),
            (None, None, Some(formula)) => (Measure::Flow, "flow", formula),
            _ => {
                let problem = "a transition needs one of `probability`, `rate` and `flow`";
                return Err(Problem::new(&key, problem, "give exactly one"));
            }
        };
        let amount = scope.read(&format!("{key}.{word}"), formula, 1)?;
        let found = Move { from, to, each, measure, amount };
        match measure {
            Measure::Flow => check_flow(&scope.terms, &found)?,
            _ => refuse_action_share(&scope.terms, amount, word)?,
        }
        Ok(found)
    })
}

fn check_flow(terms: &Terms, flow: &Move) -> Result<()> {
    terms.refuse(
        flow.amount,
        Uses::INDIVIDUAL,
        "is about one agent, but a `flow` is about the whole population",
        "use `probability` instead, or a share such as `share(state, action)` or `mean(...)`",
    )?;
    // Were it the same in each group, it could be meant for each or for all together.
    let unnamed = terms.own & !terms[flow.amount].indices;
    let is_open = |&group: &usize| {
        unnamed >> group & 1 == 1 && flow.from.subscripts.iter().all(|own| own.group != group)
    };
    let Some(group) = (0..terms.own.count_ones() as usize).find(is_open) else { return Ok(()) };
    let name = &terms.slots[group].0;
    let problem =
        format!("a flow leaves each part of `{name}`, but this one does not say how much leaves which");
    Err(terms.problem(
        flow.amount,
        problem,
        format!("index its shares with `[{name}]`, or name one part in `from`"),
    ))
}

fn refuse_action_share(terms: &Terms, term: TermId, place: &str) -> Result<()> {
    // A share that names its groups is plainly not the agent's own action.
    let is_bare = |&culprit: &TermId| terms[culprit].kind.subscripts().is_empty();
    let Some(culprit) = terms.first_use(term, Uses::ACTION_SHARE).filter(is_bare) else { return Ok(()) };
    let name = terms.text(culprit);
    Err(terms.problem(
        culprit,
        format!("the bare action name `{name}` is ambiguous in `{place}`"),
        format!("write `is({name})` for this agent's action, or `mean(is({name}))` for the share taking it"),
    ))
}

fn read_final(scope: &mut Scope, spec: &Spec, sense: Sense) -> Result<Option<TermId>> {
    let mut both = [("final_reward", &spec.final_reward), ("final_cost", &spec.final_cost)];
    both.rotate_left(usize::from(sense == Sense::Cost));
    let [(key, own), (other, wrong)] = both;
    if wrong.is_some() {
        let problem = format!("the model has a `{}`", sense.word());
        return Err(Problem::new(other, problem, format!("write `{key}`, with the opposite sign")).on_key());
    }
    let Some(formula) = own else { return Ok(None) };
    let term = scope.read(key, formula, 1)?;
    let hint = "use shares, stocks, parameters and `previous(...)`";
    let over = Uses::DECISION | Uses::SHOCK | Uses::SCHEDULE;
    scope.terms.refuse(term, over, "has no value after the last step", hint).map(|()| Some(term))
}

fn read_start(scope: &mut Scope, spec: &Spec, world: &World) -> Result<Option<Vec<(Part, TermId)>>> {
    let Some(start) = &spec.start else { return Ok(None) };
    let entry = |(name, formula): &(String, Formula)| {
        let key = format!("start.{name}");
        let state = read_state(scope, world, &key, name).map_err(Problem::on_key)?;
        let (term, unknown) = (scope.read(&key, formula, 1)?, Uses::RUN | Uses::INDIVIDUAL);
        scope.terms.refuse(term, unknown, "is not known before the start", "use numbers and parameters")?;
        Ok((state, term))
    };
    start.0.iter().map(entry).collect::<Result<_>>().map(Some)
}

fn read_events(scope: &mut Scope, spec: &Spec) -> Result<Vec<TermId>> {
    if spec.report.events.0.len() > MAX_EVENTS {
        return Err(Problem::new(
            "report.events",
            "there are too many events",
            format!("keep {MAX_EVENTS} or fewer"),
        ));
    }
    let read = |(name, condition): &(String, String)| {
        let term = scope.read(&format!("report.events.{name}"), &Formula::Text(condition.clone()), 1)?;
        let why = "is about one agent, but an event is about the whole population";
        scope.terms.refuse(term, Uses::AGENT, why, "use a state's or an action's share, or `mean(...)`")?;
        Ok(term)
    };
    spec.report.events.0.iter().map(read).collect()
}
