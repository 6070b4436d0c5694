//! The options that several requests share.

use clap::{Arg, ArgAction, ArgMatches, FromArgMatches};
use hedgefield::population::Law;
use hedgefield::{Error, Model, SimulateOptions};
use hedgefield_model::Edit;
use hedgefield_report::words;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Failure, population};

/// The library's keys that are options of a request, and not places in the model.
pub(crate) const OPTIONS: [&str; 8] =
    ["previous", "paths", "step", "steps", "agents", "law", "last", "start"];

/// One entry of a start.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Entry {
    /// The share of the next state in order.
    Share(f64),
    /// Some states with their numbers, or an MDP's state.
    Text(String),
}

impl From<String> for Entry {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Share(share) => share.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

/// Where and when a policy starts to decide.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Situation {
    /// The population, in shares (S=0.9,I=0.1) or head counts (S=900,I=100), where states left out are 0; for an
    /// MDP, one state. By default it is the model's start
    #[arg(long = "at", alias = "start", allow_negative_numbers = true, value_name = "STATE=NUMBER,...")]
    pub start: Vec<Entry>,
    /// With a persistent shock, the value of the latest one, which may be a vector. By default it is the model's `last`
    #[arg(long, value_name = "VALUE", value_delimiter = ',', value_parser = listed, allow_hyphen_values = true)]
    pub last: Option<Vec<f64>>,
    /// What is in each stock. At step 0 it is its start; after it, it must be given, unless `act` has a
    /// grid plan, whose stocks follow the calendar
    #[arg(long, alias = "stock", value_name = "STOCK=NUMBER,...")]
    pub stocks: Vec<String>,
    /// The last value of each lever that has a `start`. It is that start at step 0, and must be given after it
    #[arg(long, value_name = "LEVER=NUMBER,...")]
    pub previous: Vec<String>,
    /// Under a finite horizon, how many steps have already been taken. A value covers the rest
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    pub step: usize,
}

impl Situation {
    /// The population that was given, if any.
    pub(crate) fn shares(&self, model: &Model) -> Result<Option<Vec<f64>>, Failure> {
        let share = |entry: &Entry| if let Entry::Share(share) = entry { Some(*share) } else { None };
        match self.start.iter().map(share).collect::<Option<Vec<_>>>() {
            Some(shares) => Ok(Some(shares).filter(|shares| !shares.is_empty())),
            None => {
                let text = Vec::from_iter(self.start.iter().map(Entry::to_string)).join(",");
                population::parse(&text, &model.states.names).map(Some).map_err(Failure::Start)
            }
        }
    }

    /// The whole situation with these shares. `expected` has the stocks at this step, if they are known.
    pub(crate) fn with_shares(
        &self,
        model: &Model,
        shares: &[f64],
        expected: Option<&[f64]>,
    ) -> Result<Vec<f64>, Failure> {
        let (structure, levers) = (model.structure(), model.structure().lever_names());
        let stocks = Vec::from_iter(structure.stocks.iter().map(|stock| stock.name.clone()));
        let remembered = Vec::from_iter(structure.remembered().map(|entry| levers[entry].clone()));
        let starts = model.situation(&[]);
        let starts =
            (self.step == 0 || model.criterion.horizon().is_none()).then(|| starts.split_at(stocks.len()));
        let mut situation = shares.to_vec();
        for (key, noun, given, names, usual) in [
            ("stocks", "stock", &self.stocks, &stocks, expected.or(starts.map(|starts| starts.0))),
            ("previous", "remembered lever", &self.previous, &remembered, starts.map(|starts| starts.1)),
        ] {
            let refuse = |problem: &str, hint: &str| Failure::Option(Error::invalid(key, problem, hint));
            let text = given.join(",");
            let (numbers, written) = population::numbers(&text, names, noun, "give a number")
                .map_err(|[problem, hint]| refuse(&problem, &hint))?;
            for (place, name) in names.iter().enumerate() {
                let number = (!written[place].is_empty()).then_some(numbers[place]);
                situation.push(number.or(usual.map(|usual| usual[place])).ok_or_else(|| {
                    let problem = format!("it is needed for `{name}` at step {}", self.step);
                    refuse(&problem, &format!("give it, as in {name}=0"))
                })?);
            }
        }
        Ok(situation)
    }

    /// [`Self::shares`], or else the model's start.
    pub(crate) fn needed_shares(&self, model: &Model) -> Result<Vec<f64>, Failure> {
        self.shares(model)?.or_else(|| model.start.clone()).ok_or_else(|| {
            Failure::Start(format!(
                "the model has no `start`, so a population is needed\nhelp: give shares or head counts of {}",
                words::listed(&model.states.names, ", ")
            ))
        })
    }
}

/// The paths to follow.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PathOptions {
    /// How many paths to follow: 1000 by default, fewer where they are slow, and more where they are skewed
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count)]
    pub paths: Option<u64>,
    /// Follow so many individual agents, in place of the infinite population
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count)]
    pub agents: Option<u64>,
    /// The chance of each shock value, in place of the reference law
    #[arg(long, value_name = "CHANCE,...", value_parser = law)]
    pub law: Option<Law>,
    /// Where they start.
    #[command(flatten)]
    #[serde(flatten)]
    pub situation: Situation,
    /// The seed of the random draws
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    pub seed: u64,
    /// Give the chance of an event, as in 'H > beds' or 'Overflow: H > beds'. There may be several
    #[arg(long = "event", value_name = "CONDITION", allow_hyphen_values = true)]
    pub events: Vec<String>,
}

impl PathOptions {
    /// The library's options.
    pub(crate) fn simulating(&self, model: &Model) -> Result<SimulateOptions, Failure> {
        let &Self { paths, agents, seed, situation: Situation { step, ref last, .. }, .. } = self;
        let (law, last, start) = (self.law.clone(), last.clone(), self.situation.shares(model)?);
        let Situation { stocks, previous, .. } = &self.situation;
        // After the first step, the model's own stocks and levers would be a guess.
        let is_later = step > 0 && model.known_len() > model.states.count();
        let start = match is_later || !stocks.is_empty() || !previous.is_empty() {
            true => Some(self.situation.with_shares(model, &self.situation.needed_shares(model)?, None)?),
            false => start,
        };
        Ok(SimulateOptions { paths, agents, seed, step, law, last, start, ..Default::default() })
    }
}

/// One entry of a list, which may keep the brackets that it has in a model file.
fn listed(text: &str) -> Result<f64, std::num::ParseFloatError> {
    text.trim_matches([' ', '[', ']']).parse()
}

fn law(text: &str) -> Result<Law, std::num::ParseFloatError> {
    text.split(',').map(listed).collect::<Result<Vec<_>, _>>().map(Law::from)
}

/// A whole number, which may be written as 1e6.
pub(crate) fn count(text: &str) -> Result<u64, &'static str> {
    let whole = text.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    whole.map(|number| number as u64).ok_or("give a whole number above 0, such as 5000 or 1e6")
}

/// Every `--set` and `--unset`, in the order given, which derived arguments would lose.
#[derive(Default)]
pub struct Edits(pub Vec<Edit>);

impl clap::Args for Edits {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeated = |name| Arg::new(name).long(name).action(ArgAction::Append);
        command.args([
            repeated("set")
                .value_name("KEY=VALUE")
                .help("Change a key of the model, as in ambiguity.radius=0.2"),
            repeated("unset").value_name("KEY").help("Remove a key or a section of the model"),
        ])
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Edits {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name, edit: fn(String) -> Edit| {
            let texts = matches.get_many::<String>(name).into_iter().flatten().cloned();
            matches.indices_of(name).into_iter().flatten().zip(texts.map(edit))
        };
        let mut edits: Vec<_> = given("set", Edit::Set).chain(given("unset", Edit::Unset)).collect();
        edits.sort_by_key(|(index, _)| *index);
        Ok(Self(edits.into_iter().map(|(_, edit)| edit).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|edits| self.0.extend(edits.0))
    }
}
