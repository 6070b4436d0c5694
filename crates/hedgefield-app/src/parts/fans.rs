//! The quantile paths of a simulation, as a table and by name.

use hedgefield::{Band, Model};
use hedgefield_model::Spelling;
use hedgefield_report::{Quantity, Series, words};

use super::ByName;
use crate::text;

/// The most levers that get a row.
const MAX_LEVERS: usize = 16;

/// Each series' median and outer quantiles at a few steps. The paths begin at the step `first`.
pub(crate) fn table(
    model: &Model,
    series: &[Series],
    first: usize,
    varies: bool,
    spelling: Spelling,
) -> String {
    let (glossary, last) = (&model.glossary(), series[0].bands.len() - 1);
    // An endless run does most in its first steps. A season may peak at any time.
    let is_season = !glossary.is_plain() && model.criterion.horizon().is_some();
    let mut steps =
        if is_season { vec![0, last / 3, 2 * last / 3, last] } else { vec![0, last / 16, last / 4, last] };
    steps.dedup();
    let moment = |&step: &usize| {
        words::moment(&glossary.calendar, if glossary.calendar.unit.is_some() { first + step } else { step })
    };
    let cell = |own: &Series, step: usize| {
        let is_share = own.quantity.counts_agents() && glossary.population.is_none();
        let number = |number: f64| match own.quantity.counts_agents() {
            _ if is_share => text::rounded(number, 3),
            true => words::amount((10.0 * number).round() / 10.0),
            // What a limit leaves of an empty stock is rounding.
            false
                if number.abs()
                    < 1e-9 * own.bands.iter().fold(0.0, |most, band| band.mean.abs().max(most)) =>
            {
                "0".into()
            }
            false => words::amount(glossary.scale(&own.name) * number),
        };
        match own.bands[step].quantiles.map(number) {
            [low, _, median, _, high] if low != high => format!("{median} ({low} to {high})"),
            [_, _, median, ..] => median,
        }
    };
    let row = |own: &Series| {
        [glossary.label(&own.name)].into_iter().chain(steps.iter().map(|&step| cell(own, step))).collect()
    };
    let part = |noun: &str, rows: Vec<Vec<String>>| {
        let title = if varies { format!("Median {noun} (5% to 95%)") } else { words::capital(noun) };
        let header = [title].into_iter().chain(steps.iter().map(moment));
        (!rows.is_empty()).then(|| text::table(header, 1 + steps.len(), rows))
    };
    let of = |quantity| series.iter().filter(move |own| own.quantity == quantity);
    let agents = of(Quantity::State).chain(of(Quantity::Action));
    let agents = agents.filter(|own| own.is_informative(glossary, &model.actions.names));
    let hidden = glossary.levers.len().saturating_sub(MAX_LEVERS);
    let more = format!("\n  and {hidden} more, which {} has", spelling.pick("--out", "the result"));
    let parts = [
        part(glossary.population.map_or("share", |_| "heads"), agents.map(row).collect()),
        part("lever", of(Quantity::Lever).take(MAX_LEVERS).map(row).collect())
            .map(|table| if hidden > 0 { table + &more } else { table }),
        part("stock", of(Quantity::Stock).map(row).collect()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
}

/// The mean and each quantile of every series of one kind.
pub(crate) fn named(series: &[Series], quantity: Quantity) -> ByName<ByName<Vec<f64>>> {
    let fan = |Series { name, bands, .. }: &Series| {
        let quantile = |(index, name): (usize, &str)| {
            (name.into(), bands.iter().map(|band| band.quantiles[index]).collect())
        };
        let mean = ("mean".into(), bands.iter().map(|band| band.mean).collect());
        let quantiles = Band::NAMES.into_iter().enumerate().map(quantile);
        (name.clone(), ByName([mean].into_iter().chain(quantiles).collect()))
    };
    ByName(series.iter().filter(|own| own.quantity == quantity).map(fan).collect())
}
