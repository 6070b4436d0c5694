//! The keys of a calibrated `[shock]` as flags, made from their schema so that each is defined once.

use clap::builder::{BoolValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, FromArgMatches};
use hedgefield_model::ShockData;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// The options of a fit.
pub struct ShockFlags(pub ShockData);

/// Each key with its schema, but for the file, which is an argument of its own.
fn keys() -> Map<String, Value> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<ShockData>().to_value();
    let keys: Map<_, _> =
        serde_json::from_value(schema["properties"].take()).expect("the keys are an object");
    keys.into_iter().filter(|(key, _)| key != "data").collect()
}

fn flag((key, schema): (String, Value)) -> Arg {
    let help = schema["description"].as_str().unwrap_or_default().trim_end_matches('.').to_owned();
    let flag = Arg::new(key.clone()).long(key.replace('_', "-")).help(help);
    let text = |text: &str| Ok::<_, &str>(Value::from(text));
    // A choice among words is a plain list, unless each word has a description.
    let described = schema["anyOf"][0]["oneOf"].as_array().into_iter().flatten().map(|word| &word["const"]);
    let words = schema["enum"].as_array().into_iter().flatten().chain(described);
    let words = Vec::from_iter(words.filter_map(Value::as_str).map(String::from));
    match (key.as_str(), schema["type"].as_str().or(schema["type"][0].as_str())) {
        ("where", _) => flag.action(ArgAction::Append).value_name("NAME=CELL").value_parser(filter),
        ("missing", _) => {
            flag.action(ArgAction::Append).value_name("CODE").allow_hyphen_values(true).value_parser(text)
        }
        _ if !words.is_empty() => {
            flag.value_name("WORD").value_parser(PossibleValuesParser::new(words).map(Value::from))
        }
        (_, Some("boolean")) => {
            flag.action(ArgAction::SetTrue).value_parser(BoolValueParser::new().map(Value::from))
        }
        (_, Some("integer")) => flag.value_name("N").value_parser(clap::value_parser!(u32).map(Value::from)),
        (_, Some("number")) => flag.value_name("X").allow_negative_numbers(true).value_parser(finite),
        (_, Some("string")) => flag.value_name("NAME").value_parser(text),
        _ => flag.value_name("DATE").allow_negative_numbers(true).value_parser(text),
    }
}

fn finite(text: &str) -> Result<Value, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .map(Value::from)
        .ok_or("write a number like 0.9")
}

fn filter(text: &str) -> Result<(String, String), &'static str> {
    let (name, cell) = text.split_once('=').ok_or("write a heading and a cell, as in region=North")?;
    Ok((name.trim().into(), cell.trim().into()))
}

impl clap::Args for ShockFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(keys().into_iter().map(flag))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ShockFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let refuse = |problem: String| clap::Error::raw(clap::error::ErrorKind::ValueValidation, problem);
        let filters =
            Vec::from_iter(matches.get_many::<(String, String)>("where").into_iter().flatten().cloned());
        let table = Map::from_iter(filters.iter().map(|(name, cell)| (name.clone(), cell.as_str().into())));
        if table.len() < filters.len() {
            return Err(refuse("--where names a column twice; give one cell for each".into()));
        }
        let given = keys().into_iter().filter_map(|(key, _)| {
            let value = match key.as_str() {
                "where" => table.clone().into(),
                "missing" => matches.get_many::<Value>(&key)?.cloned().collect(),
                _ => matches.get_one::<Value>(&key)?.clone(),
            };
            Some((key, value))
        });
        serde_json::from_value(given.collect()).map(Self).map_err(|error| refuse(error.to_string()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
