//! `frontier`: the plans that trade one outcome against another.

use std::path::{Path, PathBuf};

use hedgefield::population::{Glossary, Sense};
use hedgefield::study::Frontier;
use hedgefield::{Error, Measured, Observer, Performance, Score, SimulateOptions};
use hedgefield_model::{Edit, Loaded, suggest};
use hedgefield_report::checkpoint::Finding;
use hedgefield_report::{Draft, Format, FrontierFigure, WriteError, words, write_table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, Round, SearchResult, closing, compared, plan, refusal};
use crate::jobs::ComparedPolicy;
use crate::jobs::compare::ComparedEvent;
use crate::parts::names::files;
use crate::parts::{Header, Outcomes};
use crate::study::Work;
use crate::{Answer, AnyPolicy, Failure, Front, text};

const STEM: &str = "frontier";
const MAX_POINTS: usize = 100;

/// What the plan for the model's own payoff is called.
const OWN: &str = "the model's plan";

/// The two things to trade.
#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct FrontierRequest {
    /// One thing to trade: an outcome, a lever's total, or the model's own `cost` or `reward`
    #[arg(long, value_name = "NAME")]
    pub x: String,
    /// The other
    #[arg(long, value_name = "NAME")]
    pub y: String,
    /// One of the two of which more is better. Less is better otherwise, except of a reward
    #[arg(long, alias = "maximize", value_name = "NAME", value_delimiter = ',')]
    pub maximise: Vec<String>,
    /// The most plans on the frontier
    #[arg(long, value_name = "N", default_value_t = 9, allow_negative_numbers = true)]
    pub points: usize,
    /// How many paths judge each plan: 1000 by default, fewer where they are slow, and more where they are skewed
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = crate::request::count)]
    pub paths: Option<u64>,
    /// The seed of those paths
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    pub seed: u64,
    /// Write the figure in these formats: svg, pdf, png
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',', default_value = "svg", requires = "out")]
    #[serde(skip_serializing)]
    pub figures: Vec<String>,
}

/// The plans that trade one outcome against another.
#[derive(Serialize, JsonSchema)]
pub struct FrontierResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The name of one thing that is traded.
    pub x: String,
    /// The name of the other.
    pub y: String,
    /// The radius that each plan is made for.
    pub radius: f64,
    /// The plans that no other beats at both, from the best at `x` to the best at `y`.
    pub points: Vec<FrontierPoint>,
    /// The plan for the model's own payoff, and then its rules.
    pub others: Vec<FrontierPoint>,
    /// How much of the search this run did.
    #[serde(flatten)]
    pub work: Work,
    /// The files written.
    pub files: Vec<String>,
}

/// One policy, on the real population. All meet the same shocks.
#[derive(Serialize, JsonSchema)]
pub struct FrontierPoint {
    /// Its number on the frontier, from 1, or else its name.
    pub name: String,
    /// The expected total of the one thing, in heads where it counts them.
    pub x: f64,
    /// The standard error of `x`.
    pub x_error: f64,
    /// The expected total of the other.
    pub y: f64,
    /// The standard error of `y`.
    pub y_error: f64,
    /// `x` against an adversary who aims at the model's own value.
    pub worst_case_x: f64,
    /// `y` against that adversary.
    pub worst_case_y: f64,
    /// How much of `y` the plan would give for one unit of `x`. Only a plan that trades them has one.
    pub price: Option<f64>,
    /// Its expected value by the model's own payoff.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// All its outcomes.
    #[serde(flatten)]
    pub outcomes: Outcomes,
    /// The chance of each event.
    pub events: Vec<ComparedEvent>,
    /// Why the plan does not hold, if it does not.
    pub complaint: Option<String>,
}

/// One of the two things.
struct Traded {
    name: String,
    /// Its place among the outcomes, unless it is the model's value.
    outcome: Option<usize>,
    /// What makes it a loss: -1 where more is better.
    sign: f64,
}

impl Traded {
    fn of(&self, score: &Score) -> Measured {
        let value = Measured { value: score.value, standard_error: score.standard_error };
        self.outcome.map_or(value, |place| score.outcomes[place])
    }

    fn scale(&self, glossary: &Glossary) -> f64 {
        self.outcome.map_or(1.0, |place| glossary.outcome_scale(place))
    }

    fn label(&self, glossary: &Glossary) -> String {
        let label = words::capital(&glossary.label(&self.name));
        if self.outcome.is_some_and(|place| glossary.outcomes[place].name != self.name) {
            label + ", summed over time"
        } else {
            label
        }
    }

    fn cell(&self, glossary: &Glossary, score: &Score) -> String {
        self.outcome
            .map_or(words::measured(self.of(score)), |place| words::outcome(glossary, &score.outcomes, place))
    }
}

pub(super) struct Tracing {
    /// With an outcome for any lever that is traded.
    loaded: Loaded,
    glossary: Glossary,
    traded: [Traded; 2],
    points: usize,
    judging: SimulateOptions,
    formats: Vec<Format>,
}

impl Tracing {
    pub fn new(given: &Loaded, request: &FrontierRequest) -> Result<Self, Failure> {
        let refuse = |key: &str, problem: String, hint: String| {
            Err(refusal(given, Error::invalid(key, problem, hint)))
        };
        let FrontierRequest { x, y, maximise, points, paths, seed, figures } = request;
        if given.is_coded() {
            return Err(Failure::usage(
                "a frontier changes the payoff, and this model's is a function\nhelp: write the model with expressions, or sweep a weight in its payoff",
            ));
        } else if given.model.start.is_none() {
            return refuse(
                "start",
                "the plans need a first population".into(),
                "give the model a `start`".into(),
            );
        } else if x == y {
            return refuse(
                "y",
                format!("`{y}` cannot be traded against itself"),
                "name two different things".into(),
            );
        } else if let Some(other) = maximise.iter().find(|&own| own != x && own != y) {
            return refuse("maximise", format!("`{other}` is not traded"), format!("name `{x}` or `{y}`"));
        } else if !(2..=MAX_POINTS).contains(points) {
            return refuse("points", format!("{points} is out of range"), format!("use 2 to {MAX_POINTS}"));
        }
        let mut loaded = given.clone();
        let mut find = |key, name: &String| {
            let (outcome, is_reward) =
                (Self::place(&mut loaded, key, name)?, given.model.sense == Sense::Reward);
            let sign = if maximise.contains(name) || outcome.is_none() && is_reward { -1.0 } else { 1.0 };
            Ok::<_, Failure>(Traded { name: name.clone(), outcome, sign })
        };
        let traded = [find("x", x)?, find("y", y)?];
        let judging = SimulateOptions { paths: *paths, seed: *seed, ..Default::default() };
        judging.validate().map_err(|error| refusal(given, error))?;
        let formats =
            figures.iter().map(|name| name.parse()).collect::<Result<_, String>>().map_err(Failure::usage)?;
        Ok(Self { glossary: loaded.model.glossary(), loaded, traded, points: *points, judging, formats })
    }

    /// The place of the outcome with this name, or of one that is added for a lever. The model's value has none.
    fn place(loaded: &mut Loaded, key: &str, name: &str) -> Result<Option<usize>, Failure> {
        let (structure, sense) = (loaded.model.structure(), loaded.model.sense.word());
        let place = structure.outcomes.iter().position(|own| own.name == name);
        if place.is_some() || name == sense {
            return Ok(place);
        }
        let Some(lever) = structure.levers.iter().find(|own| own.name == name) else {
            let levers = structure.levers.iter().map(|own| own.name.as_str());
            let known = structure.outcomes.iter().map(|own| own.name.as_str()).chain(levers).chain([sense]);
            let problem = format!("`{name}` is not an outcome, a lever or `{sense}`");
            return Err(refusal(loaded, Error::invalid(key, problem, suggest(name, known))));
        };
        // A lever by group counts by the agents in each.
        let groups = Vec::from_iter(lever.by.iter().map(|&group| structure.groups[group].name.as_str()));
        let value = if groups.is_empty() { name.into() } else { format!("{name}[{}]", groups.join(", ")) };
        let (place, per_head) = (structure.outcomes.len(), structure.presentation.is_per_head(name));
        let edit =
            Edit::Set(format!("outcomes.{name}_total={{ value = \"{value}\", per_head = {per_head} }}"));
        *loaded = loaded.edited(&[edit.keyword()], None)?;
        Ok(Some(place))
    }

    /// The frontier so far, from every unit but the first, which solved the model as it is.
    fn frontier(&self, rounds: &[Round]) -> Result<Frontier, Failure> {
        let losses = |finding| {
            let score = &compared(finding, &self.loaded)?.0.policies[0].reference;
            Ok::<_, Failure>(self.traded.each_ref().map(|own| own.sign * own.of(score).value))
        };
        let mut units = rounds.iter().flatten();
        let usual = units.next().map(|(_, own)| losses(own)).transpose()?.unwrap_or_default();
        let solved = units.map(|(weights, own)| losses(own).map(|losses| ([weights[0], weights[1]], losses)));
        Ok(Frontier { solved: solved.collect::<Result<_, _>>()?, usual })
    }

    fn point(
        &self,
        own: &Performance,
        weights: Option<[f64; 2]>,
        complaint: Option<String>,
    ) -> FrontierPoint {
        let scales = self.traded.each_ref().map(|traded| traded.scale(&self.glossary));
        let shown = |score, part: fn(Measured) -> f64| {
            [0, 1].map(|axis| scales[axis] * part(self.traded[axis].of(score)))
        };
        let ([x, y], [x_error, y_error]) =
            (shown(&own.reference, |own| own.value), shown(&own.reference, |own| own.standard_error));
        let [worst_case_x, worst_case_y] = shown(&own.worst_case, |own| own.value);
        let price = weights.filter(|own| !own.contains(&0.0)).map(|[x, y]| x / scales[0] / (y / scales[1]));
        let ComparedPolicy { name, value, standard_error, outcomes, events, .. } =
            ComparedPolicy::of(own, self.loaded.model.events(), &self.glossary);
        FrontierPoint {
            name,
            x,
            x_error,
            y,
            y_error,
            worst_case_x,
            worst_case_y,
            price,
            value,
            standard_error,
            outcomes,
            events,
            complaint,
        }
    }

    fn write(
        &self,
        out: &Path,
        result: &FrontierResult,
        plans: &[&[u8]],
    ) -> Result<Vec<PathBuf>, WriteError> {
        let FrontierResult { header, points, others, radius, .. } = result;
        let columns =
            ["policy", "x", "x_error", "y", "y_error", "worst_case_x", "worst_case_y", "price", "value"];
        let outcomes = self.glossary.outcomes.iter().map(|own| format!("outcome.{}", own.name));
        let events = self.loaded.model.events().iter().map(|own| format!("event.{}", own.name));
        let row = |own: &FrontierPoint| {
            let first = [
                own.x,
                own.x_error,
                own.y,
                own.y_error,
                own.worst_case_x,
                own.worst_case_y,
                own.price.unwrap_or(f64::NAN),
                own.value,
            ];
            let (outcomes, events) = (
                own.outcomes.outcomes.0.iter().map(|own| own.1),
                own.events.iter().map(|own| own.reference.chance),
            );
            (own.name.clone(), first.into_iter().chain(outcomes).chain(events).collect())
        };
        let (columns, mut written) = (
            Vec::from_iter(columns.map(String::from).into_iter().chain(outcomes).chain(events)),
            vec![out.join(format!("{STEM}.csv"))],
        );
        write_table(&written[0], &columns, points.iter().chain(others).map(row).collect())?;
        let figure = FrontierFigure {
            name: header.name.clone(),
            labels: self.traded.each_ref().map(|own| own.label(&self.glossary)),
            points: points.iter().map(|own| (own.x, own.y)).collect(),
            worst_cases: points
                .iter()
                .filter(|_| *radius > 0.0)
                .map(|own| (own.worst_case_x, own.worst_case_y))
                .collect(),
            others: others.iter().map(|own| (own.name.clone(), (own.x, own.y))).collect(),
        };
        type Writer<'a> = &'a dyn Fn(&Path) -> Result<(), WriteError>;
        // What an earlier frontier left would pass for part of this one.
        let mut put = |name: String, write: Option<Writer>| {
            let path = out.join(name);
            written.extend(write.map(|_| path.clone()));
            write.map_or_else(|| hedgefield_report::remove(&path), |write| write(&path))
        };
        for format in Format::ALL {
            let draw = |path: &Path| figure.write(path, format);
            put(format!("{STEM}.{}", format.extension()), self.formats.contains(&format).then_some(&draw))?;
        }
        for place in 0..MAX_POINTS {
            let save = |path: &Path| Draft::write(path, |file| file.write_all(plans[place]))?.replace();
            put(format!("{STEM}-{}.npz", place + 1), (place < plans.len()).then_some(&save))?;
        }
        Ok(written)
    }

    /// A row for each policy, with the paths that it took.
    fn table(&self, policies: &[(Performance, usize)]) -> String {
        let (Loaded { model, options, .. }, glossary) = (&self.loaded, &self.glossary);
        let (kinds, has_value) = (
            1 + usize::from(options.ambiguity.radius > 0.0),
            self.traded.iter().any(|own| own.outcome.is_none()),
        );
        let titles = self
            .traded
            .iter()
            .flat_map(|own| [own.label(glossary), "Worst case".into()].into_iter().take(kinds));
        let mut header = Vec::from_iter(["Policy".into()].into_iter().chain(titles));
        header.extend((!has_value).then(|| words::capital(model.sense.word())));
        header.extend(model.events().iter().map(|event| words::event(glossary, &event.name)));
        // What is left of a lever that a network holds at 0 is no amount.
        let cell = |own: &Traded, score: &Score| {
            let largest =
                policies.iter().map(|(other, _)| own.of(&other.reference).value.abs()).fold(0.0, f64::max);
            if own.of(score).value.abs() < 1e-5 * largest { "0".into() } else { own.cell(glossary, score) }
        };
        let row = |(Performance { name, reference, worst_case, .. }, paths): &(Performance, usize)| {
            let cells = self.traded.iter().flat_map(|own| {
                [reference, worst_case].map(|score| cell(own, score)).into_iter().take(kinds)
            });
            let value = (!has_value).then(|| {
                words::measured(Measured { value: reference.value, standard_error: reference.standard_error })
            });
            [name.clone()]
                .into_iter()
                .chain(cells)
                .chain(value)
                .chain(reference.events.iter().map(|&own| words::chance(own, *paths)))
                .collect()
        };
        text::table(header, 1, policies.iter().map(row))
    }
}

impl Job for Tracing {
    fn files(&self) -> Vec<String> {
        ["csv"]
            .into_iter()
            .chain(self.formats.iter().map(|own| own.extension()))
            .map(|ending| format!("{STEM}.{ending}"))
            .collect()
    }

    fn next(&self, rounds: &[Round], _: &dyn Observer) -> Result<Vec<Vec<f64>>, Failure> {
        let frontier = self.frontier(rounds)?;
        let (weights, solved) = (frontier.next(self.points).into_iter(), &frontier.solved);
        let Some(first) = rounds.first() else {
            // How large one loss alone can be is not known yet.
            return Ok([Vec::new()].into_iter().chain(weights.map(|[x, y]| vec![x, y, f64::MAX])).collect());
        };
        // A plan's values serve as control variates when it is judged, so its sum should be about the size of the model's value.
        let size = compared(&first[0].1, &self.loaded)?.0.policies[0].reference.value.abs();
        let size = if size > 0.0 { size } else { 1.0 };
        let scaled = |weights: [f64; 2]| {
            let sum: f64 =
                (0..2).map(|axis| weights[axis] * solved[0].1[axis].abs().max(solved[1].1[axis].abs())).sum();
            vec![weights[0] / sum * size, weights[1] / sum * size, size]
        };
        Ok(weights.map(scaled).collect())
    }

    fn stage(&self, round: usize) -> String {
        if round == 0 { "finding the ends of the frontier".into() } else { "filling in the frontier".into() }
    }

    /// The numbers are two weights, and how large their sum can be. With none it solves the model as it is, and follows
    /// the rules too.
    fn work(&self, _: usize, numbers: &[f64], observer: &dyn Observer) -> Result<Finding, Failure> {
        let Loaded { model, options, .. } = &self.loaded;
        let term = |(own, weight): (&Traded, &f64)| {
            (own.outcome.map(|place| &*self.glossary.outcomes[place].name), own.sign * weight)
        };
        let (terms, size) =
            (Vec::from_iter(self.traded.iter().zip(numbers).map(term)), numbers.get(2).unwrap_or(&0.0));
        let weighted = (!terms.is_empty()).then(|| self.loaded.minimising(&terms)).transpose()?;
        let work = || {
            let (plan, solution, complaint) =
                plan(OWN, weighted.as_ref().unwrap_or(&self.loaded), *size, observer)?;
            let policies = [&[plan][..], if weighted.is_some() { &[][..] } else { &options.rules }].concat();
            Ok((
                hedgefield::compare(model, &options.ambiguity, &policies, &self.judging, observer)?,
                solution.policy,
                complaint,
            ))
        };
        let ((comparison, policy, complaint), mut plan) =
            (work().map_err(|error| refusal(&self.loaded, error))?, Vec::new());
        let saved =
            weighted.iter().try_for_each(|own| AnyPolicy::population(policy.clone(), own).write(&mut plan));
        saved.map_err(|error| Failure::System(error.to_string()))?;
        Ok(Finding::Compared { comparison, plan, complaint, risks: Vec::new() })
    }

    fn conclude(
        &self,
        rounds: &[Round],
        out: Option<&Path>,
        work: Work,
        front: Front,
    ) -> Result<Answer<SearchResult>, Failure> {
        let (Loaded { model, options, .. }, frontier) = (&self.loaded, self.frontier(rounds)?);
        let units = Vec::from_iter(rounds.iter().flatten().skip(1));
        let (mut points, mut plans, mut policies) = (Vec::new(), Vec::new(), Vec::new());
        for (number, place) in (1..).zip(frontier.efficient()) {
            let (comparison, plan, complaint) = compared(&units[place].1, &self.loaded)?;
            let own = Performance { name: format!("{number}"), ..comparison.policies[0].clone() };
            points.push(self.point(&own, Some(frontier.solved[place].0), complaint.clone()));
            plans.push(plan);
            policies.push((own, comparison.paths));
        }
        let (comparison, _, complaint) = compared(&rounds[0][0].1, &self.loaded)?;
        let others = comparison
            .policies
            .iter()
            .enumerate()
            .map(|(place, own)| self.point(own, None, complaint.clone().filter(|_| place == 0)));
        policies.extend(comparison.policies.iter().map(|own| (own.clone(), comparison.paths)));
        let ([x, y], header) =
            (self.traded.each_ref().map(|own| own.name.clone()), Header::population(model, options));
        let mut result = FrontierResult {
            header,
            x,
            y,
            radius: options.ambiguity.radius,
            points,
            others: others.collect(),
            work,
            files: Vec::new(),
        };
        result.files =
            files(&out.map(|out| self.write(out, &result, &plans)).transpose()?.unwrap_or_default());

        let FrontierResult { header, x, y, points, others, radius, .. } = &result;
        let mut text = format!(
            "{}\n\n{}\n\nEach numbered plan is the best for one balance of `{x}` and `{y}`, and heeds nothing else in the model's {}.\n\
             Figures are expected totals for the real population, ± one standard error.",
            header.heading,
            self.table(&policies),
            model.sense.word()
        );
        text.extend((*radius > 0.0).then(|| {
            format!(
                "\nEach worst case is against an adversary who aims at the model's {}.",
                model.sense.word()
            )
        }));
        text.extend((points.len() == 1).then(|| {
            format!("\n\nOne plan is best at both, so there is nothing to trade. If more of one is better, give {}.", front.spelling.name("maximise"))
        }));
        let doubted = points
            .iter()
            .chain(others)
            .find_map(|own| Some(format!("Plan {}: {}", own.name, own.complaint.as_ref()?)));
        text.extend(doubted.iter().map(|complaint| format!("\n\n{complaint}")));
        let closing = match out {
            Some(_) => closing(work, &result.files),
            None => {
                format!("Add {} DIR to save the table, the figure and the plans.", front.spelling.name("out"))
            }
        };
        Ok(Answer { closing, ..Answer::new(SearchResult::Frontier(result.into()), text) }.refuted_by(doubted))
    }
}
