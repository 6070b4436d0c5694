//! `solve`: finds the best policy.

use std::path::PathBuf;

use hedgefield::mdp::{MdpModel, MdpSolution};
use hedgefield::options::Planner;
use hedgefield::{
    BestPossible, BoundMethod, Error, GridPolicy, Model, Policy, Quiet, Solution, Stretch, Verdict,
};
use hedgefield_model::{Loaded, LoadedMdp, Setting, Spelling};
use hedgefield_report::words::{mixture, settings};
use hedgefield_report::{write_mdp_policy_table, write_policy_table, write_worst_rows};
use schemars::JsonSchema;
use serde::Serialize;

use crate::parts::hedging::{self, Hedging};
use crate::parts::names::{Laws, files};
use crate::parts::{
    BestConstant, ByName, Exact, Header, Label, Origin, ShockValue, Verification, audit, decision,
};
use crate::text::Fact;
use crate::{Answer, AnyPolicy, Ending, Failure, Front, text};

/// On a grid of up to this many points, the answer shows the policy itself.
const SMALL_GRID: usize = 30;

/// So does the text about an MDP with up to this many states.
const FEW_STATES: usize = 50;

/// With up to this many transitions, a robust MDP is also solved for its best case.
const FEW_TRANSITIONS: usize = 50_000;

/// What to keep of a solution.
#[derive(Default, clap::Args)]
pub struct SolveRequest {
    /// Save the policy with its model, for `act`, `simulate` and NumPy
    #[arg(long, value_name = "POLICY.npz")]
    pub out: Option<PathBuf>,
    /// Write a grid's policy as CSV: each point's situation, value and decision
    #[arg(long, value_name = "FILE.csv")]
    pub table: Option<PathBuf>,
    /// Write the rows that the adversary of an MDP picks, as the CSV of an MDP
    #[arg(long, value_name = "FILE.csv")]
    pub worst_rows: Option<PathBuf>,
    /// Whether an MDP's result lists every state. The lists are long, and the policy holds them too.
    #[arg(skip)]
    pub by_state: bool,
}

/// The best policy, and its value.
#[derive(Serialize, JsonSchema)]
pub struct SolveResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The planner whose policy this is: "grid", "paths" or "linear-programme". An MDP has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planner: Option<Planner>,
    /// The solution. With a `start`, and unless the options fix the grid, its `value` is the real population's.
    #[serde(flatten)]
    pub exact: Exact,
    /// A value that no policy beats, if an honest one can be had.
    pub best_possible: Option<BestPossible>,
    /// A robust MDP's value if nature picked the best rows. Above 50,000 transitions it needs `ambiguity.optimistic`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimistic_value: Option<f64>,
    /// The grid's own value, if there is a grid.
    pub grid_value: Option<f64>,
    /// The gradient steps of the paths planner, if it won.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u64>,
    /// How it does on the real population, if the model has a start.
    #[serde(flatten)]
    pub verification: Option<Verification>,
    /// The best policy that never changes, on the real population.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_constant: Option<BestConstant>,
    /// Its risks, its unknowns and its observations, if the model has any.
    #[serde(flatten)]
    pub hedging: Hedging,
    /// The value of each lever at the start, if the model has both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levers: Option<ByName<f64>>,
    /// The levels that the plan was held to, if any lever or share may take any value in a range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_levels: Option<ByName<Vec<f64>>>,
    /// The step that `points` are about, under a horizon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// The policy at each point of a small grid.
    #[serde(skip_serializing_if = "Option::is_none")]
    points: Option<Vec<GridPoint>>,
    #[serde(flatten)]
    by_state: Option<ByState>,
    /// The files written.
    pub files: Vec<String>,
}

/// A policy at one point of its grid.
#[derive(Serialize, JsonSchema)]
struct GridPoint {
    /// The share in each state.
    population: ByName<f64>,
    /// The point's value in the worst case.
    value: f64,
    /// The share of each occupied state that takes each action.
    policy: Laws,
    /// The stocks and the previous levers, if the model has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    conditions: Option<ByName<f64>>,
    /// The value of each lever, if the model has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    levers: Option<ByName<f64>>,
    /// The latest shock, if it is persistent.
    #[serde(skip_serializing_if = "Option::is_none")]
    last: Option<ShockValue>,
}

#[derive(Serialize, JsonSchema)]
struct ByState {
    /// An MDP's states, in the order of every list.
    states: Vec<Label>,
    /// Each state's value at the first step, or its gain under the average criterion. An infinite total is null.
    values: Vec<f64>,
    /// Each state's action at the first step.
    policy: Vec<Label>,
    /// Under the average criterion, what it is worth to start in each state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    relative_values: Vec<f64>,
    /// For a robust MDP, the chance that nature gives each successor of each state's action at the first step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    worst_rows: Vec<ByName<f64>>,
}

impl SolveResult {
    fn new(header: Header, exact: Exact, request: &SolveRequest) -> Self {
        let (files, by_state) =
            (files(request.out.iter().chain(&request.table).chain(&request.worst_rows)), None);
        Self {
            header,
            exact,
            planner: None,
            best_possible: None,
            optimistic_value: None,
            grid_value: None,
            iterations: None,
            verification: None,
            best_constant: None,
            hedging: Hedging::default(),
            levers: None,
            held_levels: None,
            step: None,
            points: None,
            by_state,
            files,
        }
    }
}

/// Plans against the worst law in the ball.
pub fn solve(
    setting: &Setting,
    request: &SolveRequest,
    front: Front,
) -> Result<Answer<SolveResult>, Failure> {
    let solved = match setting {
        Setting::Population(_) if request.worst_rows.is_some() => {
            Err(Failure::usage("--worst-rows is for an ordinary MDP; `act` gives a population's worst law"))
        }
        Setting::Population(loaded) => population(loaded, request, front),
        Setting::Mdp(loaded) => mdp(loaded, request, front),
    };
    let (mut answer, policy) = solved.map_err(|failure| failure.located(|error| setting.explain(error)))?;
    request.out.iter().try_for_each(|path| policy.save(path))?;
    let (unlisted, place) = match &policy {
        AnyPolicy::Population(saved) => {
            if let Some((path, grid)) = request.table.as_ref().zip(saved.policy.grid()) {
                write_policy_table(path, &saved.loaded.model, grid)?;
            }
            (saved.policy.entries() > SMALL_GRID, "at every point")
        }
        AnyPolicy::Mdp(policy) => {
            request.table.iter().try_for_each(|path| write_mdp_policy_table(path, &policy.0, &policy.1))?;
            if let Some(path) = &request.worst_rows {
                let steps = (0..policy.0.criterion.stages()).map(|step| policy.0.worst_rows(&policy.1, step));
                write_worst_rows(path, &policy.0, &steps.collect::<Result<Vec<_>, _>>()?)?;
            }
            (policy.0.mdp.states() > FEW_STATES, "in every state")
        }
    };
    if !answer.result.files.is_empty() {
        answer.closing = format!("Wrote {}", answer.result.files.join(" and "));
    } else if unlisted && front.spelling == Spelling::Flags {
        answer.closing =
            format!("Add --out POLICY.npz to save the policy, or --table FILE.csv to list it {place}.");
    } else if answer.result.planner.is_some_and(|own| own != Planner::Grid)
        && front.spelling == Spelling::Flags
    {
        answer.closing = "Add --out POLICY.npz to save the policy.".into();
    }
    Ok(Answer { policy: Some(policy), ..answer })
}

type Solved = Result<(Answer<SolveResult>, AnyPolicy), Failure>;

fn population(loaded: &Loaded, request: &SolveRequest, front: Front) -> Solved {
    let Loaded { model, options, .. } = loaded;
    let mut options = options.clone();
    // Only a grid's policy is a table.
    if request.table.is_some() {
        if !matches!(options.solve.planner, Planner::Auto | Planner::Grid) {
            let hint = "leave out the table, or solve.planner";
            return Err(Error::invalid(
                "solve.planner",
                "only a grid's policy can be listed in a table",
                hint,
            )
            .into());
        }
        options.solve.planner = Planner::Grid;
    }
    let options = &options;
    let solution = hedgefield::solve(model, options, front.observer)?;
    let (header, mut exact) = (Header::population(model, options), Exact::population(&solution, options));
    let (policy, grid, ending) = (&solution.policy, solution.policy.grid(), exact.ending());
    let verdict = policy.verdict();
    let checked = verdict.map(Ok).or_else(|| audit::outcome(&solution.audit, exact.value));
    let constant = audit::constant(&solution.audit);
    let mut facts = match verdict.filter(|_| solution.standard_error.is_some()) {
        Some(verdict) => real_facts(&solution, &verdict, exact.facts(&header)),
        None => audit::facts(model, checked.as_ref(), exact.facts(&header)),
    };
    exact.value =
        solution.standard_error.map_or(audit::value(options, exact.value, verdict), |_| solution.value);
    facts.extend(solution.best_possible.map(|best| best_fact(model, best, solution.value)));
    // The plan is worth keeping even if the user stops this.
    let assessment = match hedgefield::assess(policy, front.observer) {
        Err(Error::Interrupted) => Default::default(),
        found => found?,
    };
    let hedging = Hedging::of(model, policy.risks(), &assessment);
    facts.extend(hedging.facts(model, options.ambiguity.radius, solution.value));
    facts.extend(constant.map(|constant| audit::constant_fact(model, constant, "the planned policy")));
    let start = model.start.as_ref().filter(|_| !model.structure().levers.is_empty());
    let today = start.map(|_| policy.first_decision()).transpose()?;
    let today = today.map(|mut own| own.split_off(model.states.count() * model.actions.count()));
    facts.extend(today.as_ref().map(|levers| {
        let date = decision::date(model, 0).map_or(String::new(), |date| format!(" ({date})"));
        ("Today", decision::lever_words(model, levers) + &date)
    }));
    facts.extend(grid.and_then(decision::held_levels));
    let mut text = format!("{}\n{}{}", header.heading, audit::opening(verdict), text::facts(facts));
    text += &hedging::table(model, &assessment.unknowns);
    let mut result = SolveResult {
        hedging,
        planner: Some(policy.planner()),
        best_possible: solution.best_possible,
        grid_value: solution.grid_value,
        iterations: policy
            .network()
            .filter(|own| own.planner() == Planner::Paths)
            .map(|own| own.iterations()),
        verification: checked.as_ref().map(Verification::of),
        best_constant: constant.map(|constant| BestConstant::of(model, constant)),
        levers: today.map(|levers| decision::levers(model, &levers)),
        held_levels: grid.map(|grid| ByName(grid.held_levels())).filter(|held| !held.0.is_empty()),
        ..SolveResult::new(header, exact, request)
    };
    if let Some(policy) = grid.filter(|grid| grid.entries() <= SMALL_GRID) {
        text += &listing(&result.header, front.spelling, grid_table(model, policy, solution.error_bound));
        result.step = result.header.horizon.map(|_| 0);
        result.points = Some((0..policy.entries()).map(|point| grid_point(model, policy, point)).collect());
    }
    let mut answer = Answer::new(result, text).planned(ending).judged(verdict.as_slice());
    if solution.interrupted {
        answer.ending = Ending::Interrupted;
    }
    Ok((answer.warn(audit::unchecked(&solution.audit)), AnyPolicy::population(solution.policy, loaded)))
}

/// The value on the real population, and then the planner. `claimed` are the facts about any grid.
fn real_facts(solution: &Solution, verdict: &Verdict, mut claimed: Vec<Fact>) -> Vec<Fact> {
    let (policy, agrees) = (&solution.policy, if verdict.agrees { "agrees" } else { "DISAGREES" });
    let value = audit::real_fact(policy, verdict, "the start");
    if let Policy::Network(network) = policy {
        let iterations = ("Iterations", text::count(network.iterations() as f64));
        return [value, Origin::of(policy).fact()]
            .into_iter()
            .chain((solution.converged && network.planner() == Planner::Paths).then_some(iterations))
            .collect();
    }
    claimed[0] = (
        "Grid's claim",
        format!("{}, which {agrees}", text::value_within(verdict.claim, solution.error_bound)),
    );
    [vec![value, ("Planner", "grid".into())], claimed].concat()
}

/// What any policy could still gain over a plan with this value.
fn best_fact(model: &Model, best: BestPossible, value: f64) -> Fact {
    let gain = text::rounded(model.sense.apply(best.value - value).max(0.0), 2);
    let how = match (best.proved, best.method) {
        (true, _) => format!("proved: at most {gain} better than the plan"),
        (_, BoundMethod::Foresight) => {
            format!("estimated near the plan with the shocks foreseen: {gain} better")
        }
        _ => format!("estimated near the plan: {gain} better"),
    };
    ("Best possible", format!("{}, {how}", text::value(best.value)))
}

fn mdp(loaded: &LoadedMdp, request: &SolveRequest, front: Front) -> Solved {
    let (model, solution) = (&loaded.model, loaded.model.solve(&loaded.options, front.observer)?);
    let (header, exact) = (Header::mdp(model), Exact::mdp(&solution, loaded));
    let (mut facts, ending) = (exact.facts(&header), exact.ending());
    let optimistic_value = optimistic_value(loaded, &exact, front)?;
    let hope = optimistic_value.filter(|&value| value != exact.value);
    facts.extend(hope.map(|value| {
        ("Best case", format!("{}, with the best rows and a policy for them", text::value(value)))
    }));
    facts.extend(model.ambiguity.as_ref().filter(|_| model.is_robust()).and_then(|own| {
        let (confidence, side) = (
            own.confidence?,
            if own.optimistic { "no policy does better" } else { "the policy does at least as well" },
        );
        Some(("Confidence", format!("with a chance of {confidence} or more, {side} on the true MDP")))
    }));
    facts.extend(model.restless(&solution.values).map(|lost| ("Infinite", lost)));
    facts.extend(model.idling(&solution).map(|idle| ("Idle", idle)));
    let mut text = format!("{}\n{}", header.heading, text::facts(facts));
    let worst_rows =
        (request.by_state && model.is_robust()).then(|| chosen_rows(model, &solution)).transpose()?;
    if model.mdp.states() <= FEW_STATES {
        text += &listing(&header, front.spelling, mdp_table(model, &solution));
    }
    let by_state = request.by_state.then(|| ByState {
        states: Label::all(&model.states),
        values: solution.values.clone(),
        policy: Label::each(&model.actions, &solution.actions[..model.mdp.states()]),
        relative_values: solution.relative_values.clone(),
        worst_rows: worst_rows.unwrap_or_default(),
    });
    let result = SolveResult { by_state, optimistic_value, ..SolveResult::new(header, exact, request) };
    Ok((Answer::new(result, text).planned(ending), AnyPolicy::mdp(solution, model)))
}

/// The best case of a robust MDP, if it is quick to find and finite.
fn optimistic_value(loaded: &LoadedMdp, exact: &Exact, front: Front) -> Result<Option<f64>, Error> {
    let model = &loaded.model;
    if model.is_robust() && model.ambiguity.as_ref().is_some_and(|own| own.optimistic) {
        return Ok(Some(exact.value));
    } else if !model.is_robust() || model.mdp.transition_count() > FEW_TRANSITIONS {
        return Ok(None);
    }
    match model.with_optimism(true).solve(&loaded.options, &Quiet(front.observer)) {
        Ok(best) => Ok(best.converged.then(|| model.headline(&best.values))),
        Err(Error::Invalid { .. }) => Ok(None),
        Err(interrupted) => Err(interrupted),
    }
}

/// The row that nature picks for each state's first action.
fn chosen_rows(model: &MdpModel, solution: &MdpSolution) -> Result<Vec<ByName<f64>>, Error> {
    let (mut chances, mut rows) = (model.worst_rows(solution, 0)?.into_iter(), Vec::new());
    for (state, &chosen) in solution.actions[..model.mdp.states()].iter().enumerate() {
        for (action, row) in model.mdp.actions(state) {
            let row = Vec::from_iter(row.map(|one| one.to).zip(chances.by_ref()));
            rows.extend((action == chosen).then(|| decision::row(model, row)));
        }
    }
    Ok(rows)
}

/// A policy's table as a paragraph.
fn listing(header: &Header, spelling: Spelling, table: String) -> String {
    let others =
        spelling.pick("--table FILE.csv lists every step", "`policy.to_frame(step)` lists any other");
    let step =
        header.horizon.map(|steps| format!("\n\nThe policy at step 0, the first of {steps}; {others}."));
    format!("{}\n\n{table}", step.unwrap_or_default())
}

/// The states that hold someone at a point, each with its action shares.
fn occupied(model: &Model, policy: &GridPolicy, point: usize) -> Vec<(String, Vec<f64>)> {
    let choice = policy.choice(point);
    let laws = model.states.names.iter().cloned().zip(choice.chunks(model.actions.count()).map(Vec::from));
    laws.zip(policy.population(point)).filter_map(|(law, share)| (share > 0.0).then_some(law)).collect()
}

/// What follows the shares in a point's situation, and the policy in its decision: each with its names, if there is any.
fn extras(model: &Model, policy: &GridPolicy, point: usize) -> [Option<(Vec<String>, Vec<f64>)>; 2] {
    let Stretch { conditions, levers, .. } = policy.stretch(0, point..point + 1);
    let names = model.situation_names().split_off(model.states.count());
    [(names, conditions), (model.structure().lever_names(), levers)]
        .map(|own| (!own.0.is_empty()).then_some(own))
}

fn grid_point(model: &Model, policy: &GridPolicy, point: usize) -> GridPoint {
    let [conditions, levers] =
        extras(model, policy, point).map(|own| own.map(|(names, values)| ByName::new(&names, values)));
    let laws = occupied(model, policy, point).into_iter();
    GridPoint {
        population: ByName::new(&model.states.names, policy.population(point)),
        value: policy.value(point),
        policy: ByName(laws.map(|(state, law)| (state, ByName::new(&model.actions.names, law))).collect()),
        conditions,
        levers,
        last: policy.last(point).map(|last| ShockValue::of(model, last)),
    }
}

fn grid_table(model: &Model, policy: &GridPolicy, error_bound: f64) -> String {
    let mut points: Vec<_> = (0..policy.entries()).map(|point| (policy.population(point), point)).collect();
    // Populations in the earlier states come first, as the states are listed.
    points.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(std::cmp::Ordering::Equal));
    let rows = points.iter().map(|(population, point)| {
        let states = occupied(model, policy, *point);
        let laws = states.iter().map(|(state, law)| match states.len() {
            1 => mixture(&model.actions.names, law),
            _ => format!("{state}: {}", mixture(&model.actions.names, law)),
        });
        let [conditions, levers] =
            extras(model, policy, *point).map(|own| own.map(|(names, values)| settings(&names, &values)));
        let laws = laws.filter(|_| model.actions.count() > 1 || levers.is_none());
        let laws = match policy.choice(*point)[0].is_nan() {
            true => "none meets the limits".into(),
            false => Vec::from_iter(levers.clone().into_iter().chain(laws)).join("; "),
        };
        let conditions = conditions.map_or(String::new(), |own| format!(", {own}"));
        let after = policy.last(*point).map(|last| format!(", after shock {}", model.shock.label(last)));
        vec![
            mixture(&model.states.names, population) + &conditions + &after.unwrap_or_default(),
            laws,
            text::value_within(policy.value(*point), error_bound),
        ]
    });
    text::table(["Population", "Policy", "Value"], 2, rows)
}

fn mdp_table(model: &MdpModel, solution: &MdpSolution) -> String {
    let worth: &[&str] =
        if solution.relative_values.is_empty() { &["Value"] } else { &["Gain", "Relative value"] };
    let rows = (0..model.mdp.states()).map(|state| {
        let numbers =
            [&solution.values, &solution.relative_values].into_iter().filter_map(|list| list.get(state));
        let words = [model.states.text(state), model.actions.text(solution.actions[state] as usize)];
        words
            .into_iter()
            .chain(numbers.map(|&value| text::value_within(value, solution.error_bound)))
            .collect()
    });
    text::table(["State", "Action"].iter().chain(worth), 2, rows)
}
