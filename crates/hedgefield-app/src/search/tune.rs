//! `tune`: the best parameters of a rule, and how much it still loses against the plan.

use std::path::Path;

use hedgefield::control::Named;
use hedgefield::study::{Span, Tried, Tuner};
use hedgefield::{Error, Measured, Observer, Performance, SimulateOptions};
use hedgefield_model::{Edit, Loaded, RuleParameter, Spelling, suggest};
use hedgefield_report::checkpoint::Finding;
use hedgefield_report::{words, write_table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, Round, SearchResult, closing, compared, plan, refusal};
use crate::jobs::{ComparedPolicy, compare};
use crate::parts::names::files;
use crate::parts::{ByName, Header, RuleRisk};
use crate::study::Work;
use crate::{Answer, Failure, Front, text};

const TABLE: &str = "tune.csv";

/// What the last comparison calls its policies.
const TUNED: &str = "tuned";
const WRITTEN: &str = "as written";
const PLAN: &str = "plan";

/// The result is judged on so many times the paths of a trial in the last round, and on no fewer than usual.
const JUDGING: usize = 4;
const USUAL_PATHS: usize = 1000;

/// The rule to tune, and how.
#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct TuneRequest {
    /// The rule. It may be left out if there is only one
    #[arg(long, value_name = "NAME")]
    pub rule: Option<String>,
    /// A parameter of the rule and its range, perhaps with a step, as in on=0.2:0.9 or week=0:20:1. There may be several
    #[arg(long, value_name = "NAME=MIN:MAX", value_delimiter = ',', num_args = 1)]
    pub over: Vec<String>,
    /// So many times the usual work for the search
    #[arg(long, value_name = "X", default_value_t = 1.0, allow_negative_numbers = true)]
    pub effort: f64,
    /// How many new paths judge the result
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = crate::request::count)]
    pub paths: Option<u64>,
    /// The seed of the random draws
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    pub seed: u64,
    /// Do not solve the model, to see how much the rule loses against the plan
    #[arg(long)]
    pub no_plan: bool,
}

/// The best parameters that were found for a rule, judged on paths that the search never saw.
#[derive(Serialize, JsonSchema)]
pub struct TuneResult {
    /// What it is about.
    #[serde(flatten)]
    pub header: Header,
    /// The rule's name.
    pub rule: String,
    /// The best value of each parameter.
    pub parameters: ByName<f64>,
    /// The parameters that lie at an end of their range, beyond which the rule may do better.
    pub at_ends: Vec<String>,
    /// The radius of the ball.
    pub radius: f64,
    /// The tuned rule's worst-case value on the real population.
    pub value: f64,
    /// The standard error of `value`.
    pub standard_error: f64,
    /// The plan's worst-case value on the same random numbers. It is null if there is no plan.
    pub plan_value: Option<f64>,
    /// How much worse the tuned rule is than the plan. Below 0, it is better.
    pub loss: Option<f64>,
    /// The standard error of `loss`.
    pub loss_error: Option<f64>,
    /// Why the plan does not hold, or why the model could not be solved.
    pub plan_complaint: Option<String>,
    /// How the tuned rule stands with each of the model's risks.
    pub risks: Vec<RuleRisk>,
    /// The rule as "tuned" and, unless it fails, "as written", and then the "plan".
    pub policies: Vec<ComparedPolicy>,
    /// The number of paths that judged them.
    pub paths: usize,
    /// The number of trials in the search.
    pub trials: usize,
    /// Those in which the rule broke a limit, or the model failed.
    pub failed_trials: usize,
    /// How much of the search this run did.
    #[serde(flatten)]
    pub work: Work,
    /// The files written.
    pub files: Vec<String>,
}

pub(super) struct Tuning {
    loaded: Loaded,
    /// The rule's place among the model's.
    rule: usize,
    names: Vec<String>,
    spans: Vec<Span>,
    tuner: Tuner,
    judging: SimulateOptions,
    plans: bool,
}

impl Tuning {
    pub fn new(loaded: &Loaded, request: &TuneRequest) -> Result<Self, Failure> {
        Self::checked(loaded, request).map_err(|error| refusal(loaded, error))
    }

    fn checked(loaded: &Loaded, request: &TuneRequest) -> hedgefield::Result<Self> {
        let Loaded { model, options, .. } = loaded;
        let rules = Vec::from_iter(options.rules.iter().map(|rule| rule.name.as_str()));
        let rule = match (&request.rule, &rules[..]) {
            (_, []) => {
                Err(Error::invalid("rules", "the model has no rule to tune", "add a [rules.NAME] section"))
            }
            (None, [_]) => Ok(0),
            (None, _) => Err(Error::invalid(
                "rule",
                "the model has several rules",
                format!("name one of {}", rules.join(", ")),
            )),
            (Some(name), _) => rules.iter().position(|own| own == name).ok_or_else(|| {
                Error::invalid("rule", format!("the model has no rule `{name}`"), suggest(name, &rules))
            }),
        }?;
        let parameters = loaded.rule_parameters(rules[rule]);
        let (mut names, mut spans, mut written) = (Vec::<String>::new(), Vec::new(), Vec::new());
        for text in &request.over {
            let (name, span) = read_span(text)?;
            if names.iter().any(|own| own == name) {
                return Err(Error::invalid(
                    "over",
                    format!("`{name}` is given twice"),
                    "give each parameter one range",
                ));
            }
            written.push(tunable(name, &parameters)?);
            names.push(name.into());
            spans.push(span);
        }
        if names.is_empty() {
            return Err(Error::invalid("over", "there is no parameter to tune", choices(&parameters)));
        }
        let tuner = Tuner::new(model, &options.ambiguity, (&spans, &written), request.effort, request.seed)?;
        // More paths would leave an adversary less time to look ahead on each.
        let more = Some(JUDGING * tuner.paths(tuner.rounds() - 1))
            .filter(|&paths| paths > USUAL_PATHS && options.ambiguity.radius == 0.0);
        let paths = request.paths.or(more.map(|paths| paths as u64));
        let judging = SimulateOptions { paths, seed: request.seed, ..Default::default() };
        judging.validate()?;
        Ok(Self { loaded: loaded.clone(), rule, names, spans, tuner, judging, plans: !request.no_plan })
    }

    /// The model with these parameters, and the rule in it.
    fn with(&self, values: &[f64]) -> Result<(Loaded, Named), Failure> {
        let edit = |(name, value)| Edit::Set(format!("parameters.{name}={value:?}")).keyword();
        let edited = self.loaded.edited(&Vec::from_iter(self.names.iter().zip(values).map(edit)), None)?;
        let rule = edited.options.rules[self.rule].clone();
        Ok((edited, rule))
    }

    fn trial(&self, round: usize, values: &[f64], observer: &dyn Observer) -> Result<Finding, Failure> {
        let trial = self.tuner.trial(&self.with(values)?.1, round, observer);
        Ok(Finding::Trial(Some(trial.map_err(|error| refusal(&self.loaded, error))?)))
    }

    /// The tuned rule beside the written one and the plan, which may start from it.
    fn judge(&self, values: &[f64], observer: &dyn Observer) -> Result<Finding, Failure> {
        let (Loaded { model, options, .. }, (edited, tuned)) = (&self.loaded, self.with(values)?);
        let named = |name: &str, rule: &Named| Named { name: name.into(), ..rule.clone() };
        let mut policies = vec![named(TUNED, &tuned), named(WRITTEN, &options.rules[self.rule])];
        let complaint = match self.plans.then(|| plan(PLAN, &edited, 0.0, observer)).transpose() {
            Err(Error::Interrupted) => return Err(Failure::Interrupted),
            Err(error) => Some(format!("The model could not be solved: {error}")),
            Ok(found) => found.and_then(|(plan, _, complaint)| {
                policies.push(plan);
                complaint
            }),
        };
        let compare = |policies: &[Named]| {
            hedgefield::compare(model, &options.ambiguity, policies, &self.judging, observer)
        };
        // The rule as written may well break a limit.
        let comparison = compare(&policies).or_else(|_| compare(&[&policies[..1], &policies[2..]].concat()));
        let comparison = comparison.map_err(|error| refusal(&self.loaded, error))?;
        let risks = hedgefield::risk_chances(
            model,
            &options.ambiguity,
            &*tuned.controller,
            self.judging.seed,
            observer,
        );
        let risks = risks.map_err(|error| refusal(&self.loaded, error))?;
        Ok(Finding::Compared { comparison, plan: Vec::new(), complaint, risks })
    }

    fn write(&self, path: &Path, rounds: &[Round]) -> Result<(), Failure> {
        let parameters = self.names.iter().map(|name| format!("parameter.{name}"));
        let header = ["round".into()]
            .into_iter()
            .chain(parameters)
            .chain(["paths", "value", "standard_error"].map(String::from));
        let risks = self.loaded.model.structure().risk_list();
        let header = header.chain(risks.iter().map(|risk| format!("risk.{}", risk.name)));
        let rows = rounds.iter().enumerate().flat_map(|(round, own)| {
            tried(own).into_iter().map(move |(values, trial)| {
                let found = trial.iter().flat_map(|own| {
                    [own.value.value, own.value.standard_error]
                        .into_iter()
                        .chain(own.risks.iter().map(|own| own.chance))
                });
                let value = Vec::from_iter(found.chain(std::iter::repeat(f64::NAN)).take(2 + risks.len()));
                (round.to_string(), [&values[..], &[self.tuner.paths(round) as f64], &value].concat())
            })
        });
        Ok(write_table(path, &Vec::from_iter(header), rows.collect())?)
    }

    /// How much better than the tuned rule another policy is, in the worst case.
    fn lead(&self, other: &Performance) -> Measured {
        let value = self.loaded.model.sense.apply(other.worst_case.difference);
        Measured { value, standard_error: other.worst_case.difference_error }
    }

    fn against(&self, other: &Performance, whom: &str) -> String {
        let (lead, base) = (self.lead(other), other.worst_case.value.abs());
        if !words::is_finding(lead, 1e-9 * base) {
            return format!("as good as {whom}, within the error");
        }
        let size = Measured { value: lead.value.abs(), ..lead };
        let share = if size.value < 10.0 * base {
            format!(" ({})", words::percent(size.value / base))
        } else {
            String::new()
        };
        format!(
            "{} than {whom} by {}{share}",
            if lead.value > 0.0 { "worse" } else { "better" },
            words::measured(size)
        )
    }
}

impl Job for Tuning {
    fn files(&self) -> Vec<String> {
        vec![TABLE.into()]
    }

    fn next(&self, rounds: &[Round], observer: &dyn Observer) -> Result<Vec<Vec<f64>>, Failure> {
        let (round, before) = (rounds.len(), rounds.last().map_or(Vec::new(), tried));
        match self.tuner.ranked(round.saturating_sub(1), &before).first() {
            _ if round > self.tuner.rounds() => Ok(Vec::new()),
            None if round > 0 => {
                // A failed trial keeps no reason, so the first is made again.
                let note = Some("the rule failed with all the parameters that were tried".into());
                Err(match self.trial(round - 1, &before[0].0, observer) {
                    Err(Failure::Model(diagnostic, _)) => Failure::Model(diagnostic, note),
                    Err(other) => other,
                    Ok(_) => hedgefield_report::checkpoint::CheckpointError::Contradictory.into(),
                })
            }
            Some(&best) if round == self.tuner.rounds() => Ok(vec![best.into()]),
            _ => Ok(self.tuner.candidates(round, &before)),
        }
    }

    fn stage(&self, round: usize) -> String {
        match self.tuner.rounds() {
            rounds if round < rounds => format!("tuning, round {} of {rounds}", round + 1),
            _ => "judging the rule".into(),
        }
    }

    fn work(&self, round: usize, values: &[f64], observer: &dyn Observer) -> Result<Finding, Failure> {
        if round >= self.tuner.rounds() {
            return self.judge(values, observer);
        }
        match self.trial(round, values, observer) {
            Err(Failure::Model(..)) => Ok(Finding::Trial(None)),
            other => other,
        }
    }

    fn conclude(
        &self,
        rounds: &[Round],
        out: Option<&Path>,
        work: Work,
        front: Front,
    ) -> Result<Answer<SearchResult>, Failure> {
        let (Loaded { model, options, .. }, (search, last)) =
            (&self.loaded, rounds.split_at(self.tuner.rounds()));
        let (values, (comparison, _, complaint)) = (&last[0][0].0, compared(&last[0][0].1, &self.loaded)?);
        let table = out.map(|out| out.join(TABLE));
        table.iter().try_for_each(|path| self.write(path, search))?;

        let (named, tuned) = (
            |name| comparison.policies.iter().find(|own| own.name == name),
            &comparison.policies[0].worst_case,
        );
        let parameters = ByName::new(&self.names, values.iter().copied());
        let ends = parameters
            .0
            .iter()
            .zip(&self.spans)
            .filter(|((_, value), span)| [span.min, span.nearest(span.max)].contains(value));
        let (trials, glossary) = (Vec::from_iter(search.iter().flat_map(tried)), &model.glossary());
        let chances = if let Finding::Compared { risks, .. } = &last[0][0].1 { &risks[..] } else { &[] };
        let result = TuneResult {
            risks: RuleRisk::all(model, chances),
            header: Header::population(model, options),
            rule: options.rules[self.rule].name.clone(),
            at_ends: ends.map(|((name, _), _)| name.clone()).collect(),
            parameters,
            radius: options.ambiguity.radius,
            value: tuned.value,
            standard_error: tuned.standard_error,
            plan_value: named(PLAN).map(|own| own.worst_case.value),
            loss: named(PLAN).map(|own| self.lead(own).value),
            loss_error: named(PLAN).map(|own| self.lead(own).standard_error),
            plan_complaint: complaint.clone(),
            policies: comparison
                .policies
                .iter()
                .map(|own| ComparedPolicy::of(own, model.events(), glossary))
                .collect(),
            paths: comparison.paths,
            trials: trials.len(),
            failed_trials: trials.iter().filter(|(_, trial)| trial.is_none()).count(),
            work,
            files: files(&table),
        };

        let (robust, best) = (
            result.radius > 0.0,
            result.parameters.0.iter().map(|(name, value)| format!("{name} = {value}")),
        );
        let value = words::measured(Measured { value: tuned.value, standard_error: tuned.standard_error });
        let kind = if robust { "worst-case" } else { "expected" };
        let mut facts = vec![
            ("Rule", format!("{}, with {}", result.rule, Vec::from_iter(best).join(", "))),
            (
                "Value",
                format!("{value}, its {kind} {}, on paths that the search never saw", model.sense.word()),
            ),
        ];
        facts.extend(result.risks.iter().map(|risk @ RuleRisk { name, allowed, chance, .. }| {
            let found = words::measured(Measured {
                value: 100.0 * chance.chance,
                standard_error: 100.0 * chance.standard_error,
            });
            let law = if robust { " under its own worst law" } else { "" };
            let (name, standing) = (model.structure().label(name), risk.standing());
            (
                "Risk",
                format!("{name}: {found}%{law}, where {} is allowed: {standing}", words::percent(*allowed)),
            )
        }));
        facts.extend(named(WRITTEN).map(|own| ("Gain", self.against(own, "the rule as written"))));
        facts.extend(named(PLAN).map(|own| ("Loss", self.against(own, "the plan"))));
        let failed =
            (result.failed_trials > 0).then(|| format!("; the rule failed in {}", result.failed_trials));
        facts.push((
            "Search",
            format!("{} trials in {} rounds{}", result.trials, search.len(), failed.unwrap_or_default()),
        ));
        facts.extend((front.spelling == Spelling::Flags).then(|| {
            let set = |(name, value): &(String, f64)| {
                front.spelling.set(&format!("parameters.{name}"), &value.to_string())
            };
            let options = Vec::from_iter(result.parameters.0.iter().map(set)).join(" ");
            ("To use", format!("give `compare` or `simulate` these options\n{options}"))
        }));
        let tables = compare::report(model, &self.judging, comparison, robust, front);
        let mut text = format!("{}\n{}\n\n{tables}", result.header.heading, text::facts(facts));
        text.extend(
            result
                .at_ends
                .iter()
                .map(|name| format!("\n\n`{name}` is at an end of its range, so a wider one may do better.")),
        );
        text.extend(complaint.iter().map(|complaint| format!("\n\n{complaint}")));
        let broken = result.risks.iter().find(|own| !own.kept).map(|own| {
            format!("No parameters were found that keep the risk `{}`.\nWiden their ranges, give the search more effort, or write another rule.", own.name)
        });
        text.extend(broken.iter().map(|broken| format!("\n\n{broken}")));
        let closing = closing(work, &result.files);
        Ok(Answer { closing, ..Answer::new(SearchResult::Tune(result.into()), text) }.refuted_by(broken))
    }
}

fn tried(round: &Round) -> Vec<Tried> {
    let trial = |finding: &Finding| if let Finding::Trial(trial) = finding { trial.clone() } else { None };
    round.iter().map(|(values, finding)| (values.clone(), trial(finding))).collect()
}

/// Reads `name=min:max` or `name=min:max:step`.
fn read_span(text: &str) -> hedgefield::Result<(&str, Span)> {
    let refuse = |problem: &str| {
        Error::invalid(
            "over",
            format!("in `{text}`, {problem}"),
            "give a name, its least value and its greatest, as in on=0.2:0.9",
        )
    };
    let (name, numbers) = text.split_once('=').ok_or_else(|| refuse("the range is missing"))?;
    let numbers: Result<Vec<f64>, _> = numbers.split(':').map(|number| number.trim().parse()).collect();
    let span = match numbers.as_deref() {
        Ok(&[min, max]) => Span { min, max, step: None },
        Ok(&[min, max, step]) => Span { min, max, step: Some(step) },
        _ => return Err(refuse("the range is not two numbers, or three with a step")),
    };
    let name = name.trim();
    span.fault()
        .map_or(Ok((name.strip_prefix("parameters.").unwrap_or(name), span)), |fault| Err(refuse(fault)))
}

/// The written value of a parameter, if it is the rule's to choose.
fn tunable(name: &str, parameters: &[RuleParameter]) -> hedgefield::Result<f64> {
    let (problem, hint) = match parameters.iter().find(|own| own.name == name) {
        Some(&RuleParameter { value: Some(value), is_shared: false, .. }) => return Ok(value),
        Some(RuleParameter { is_shared: true, .. }) => (
            "is part of the model itself, which tuning must not change",
            "give the rule a parameter of its own".into(),
        ),
        Some(_) => ("is an array", "write the rule with parameters that are single numbers".into()),
        None => ("is not a parameter of this rule", choices(parameters)),
    };
    Err(Error::invalid("over", format!("`{name}` {problem}"), hint))
}

fn choices(parameters: &[RuleParameter]) -> String {
    let own = parameters.iter().filter(|own| own.value.is_some() && !own.is_shared);
    match &Vec::from_iter(own.map(|own| own.name.as_str()))[..] {
        [] => "name the rule's numbers under [parameters], and use those names in it".into(),
        all @ [first, ..] => format!("give a range for any of {}, as in {first}=0:1", all.join(", ")),
    }
}
