//! The report: one HTML file with no scripts and nothing to fetch. Users' text reaches it only through the
//! template's escaping, or the plotting library's.

mod checks;
mod hedging;
mod lead;
mod mdp;
mod orders;
mod plan;

use hedgefield::study::{Study, Sweep};
use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::figure::{self, Chart, Stroke};
use crate::{Quantity, words};
pub use mdp::AboutMdp;

/// The first parts define the first screens, as macros.
const TEMPLATE: &str =
    concat!(include_str!("lead.html"), include_str!("mdp.html"), include_str!("report.html"));

/// The most rows in a table of values.
const MAX_ROWS: usize = 200;

/// What a report says about its model, beyond the results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// The model file, with every edit made.
    pub model_text: String,
    /// The command that redoes the study from it.
    pub command: String,
    /// How payoffs add up, to follow "cost" or "reward".
    pub criterion: String,
    /// Whether it has a horizon.
    pub finite: bool,
    /// Whether it has limits, which a constant policy is scaled back to.
    pub limited: bool,
    /// Whether the model has a start.
    pub started: bool,
    /// The distance between laws, as `ambiguity.kind` names it.
    pub distance: String,
    /// Sentences on where the shock's law and the radius come from.
    pub source: Vec<String>,
    /// Sentences on what else redoing it needs.
    pub notes: Vec<String>,
    /// Reasons to doubt the model, which go above the results.
    pub cautions: Vec<String>,
    /// Present for an ordinary MDP.
    pub mdp: Option<AboutMdp>,
}

pub(crate) fn render(sweep: &Sweep, about: &About, charts: &[(String, Chart)]) -> String {
    let Some((_, first)) = sweep.settings.first() else { return String::new() };
    let study = (sweep.settings.len() == 1).then_some(first);
    let figures = |kind: &str| -> Value {
        let own = charts.iter().filter(|(stem, _)| stem.split('-').next() == Some(kind));
        own.map(|(_, chart)| figure(chart, &first.name, Quantity::ALL.iter().any(|own| own.word() == kind)))
            .collect()
    };
    let kinds = [
        "state",
        "action",
        "lever",
        "stock",
        "heat",
        "map",
        "tradeoff",
        "shocks",
        "convergence",
        "values",
        "profile",
    ];
    let drifts = study.is_some_and(|study| study.drifts.len() > 1);
    let runs = first.radii.first().map_or(&[][..], |part| &part.runs);
    let context = json!({
        "name": first.name,
        "sense": first.sense.word(),
        "version": env!("CARGO_PKG_VERSION"),
        "about": about,
        "figures": kinds.into_iter().filter(|&kind| kind != "profile" || drifts).map(|kind| (kind, figures(kind))).collect::<Value>(),
        "plan": study.and_then(|study| Some(plan::context(study, study.briefing()?))),
        "lead": study.and_then(|study| Some(lead::context(study, study.briefing()?))),
        "hedging": study.and_then(|study| Some(hedging::context(study, study.briefing()?))),
        "mdp": study.zip(about.mdp.as_ref()).map(|(study, about)| mdp::context(study, about)),
        "choosing": study.and_then(choosing),
        "value": study.filter(|study| study.radii.len() == 1).map(|study| words::brief(study.radii[0].value, 5)),
        "sweep": (!sweep.keys.is_empty()).then(|| json!({ "keys": sweep.keys.join(", "), "settings": sweep.settings.len() })),
        "values": values(sweep, about),
        "checks": checks::all(sweep),
        "seeds": runs.first().zip(runs.last()).map(|(first, last)| json!({ "first": first.seed, "last": last.seed })),
    });
    let mut pages = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    pages.set_syntax(syntax.expect("the delimiters are the usual ones"));
    pages.add_global("style", include_str!("report.css"));
    // The name's ending turns escaping on.
    pages.render_named_str("report.html", TEMPLATE, Serde(context)).expect("the template is sound")
}

fn figure(chart: &Chart, name: &str, short: bool) -> Value {
    let key = |key: &figure::Key| {
        let kind =
            key.stroke.map_or("patch", |stroke| if stroke == Stroke::Solid { "solid" } else { "dashed" });
        json!({ "kind": kind, "colour": figure::colour(key.ink), "opacity": key.opacity, "label": key.label })
    };
    let groups = chart.legend.iter().filter(|(_, keys)| !keys.is_empty());
    let mut caption =
        chart.title.strip_prefix(name).unwrap_or(&chart.title).trim_start_matches([':', ',', ' ']).to_owned();
    caption.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    json!({
        "caption": caption,
        "svg": figure::inline(chart, short),
        "legend": groups.map(|(heading, keys)| json!({ "heading": heading, "entries": keys.iter().map(key).collect::<Value>() })).collect::<Value>(),
    })
}

fn choosing(study: &Study) -> Option<Value> {
    let (choosing, briefing) = (study.choosing()?, study.briefing());
    let (header, rows) = words::offers(&choosing, briefing);
    let own = choosing
        .offers
        .iter()
        .position(|offer| Some(offer.radius) == briefing.map(|briefing| briefing.radius));
    let bargain = own.filter(|&own| own > 0).map(|own| &choosing.offers[own]).and_then(|offer| {
        let (price, protection, base) = (offer.price, offer.protection?, &choosing.offers[0]);
        // The opening speaks of the real population, even where these figures are the grid's.
        let grid_error = offer.grid_error.max(briefing?.grid_error());
        Some(json!({
            "price": plan::difference(price, grid_error, base.reference.value),
            "protection": plan::difference(protection, grid_error, base.adverse?.value),
        }))
    });
    Some(json!({
        "table": { "header": header, "rows": rows, "own": own, "words": briefing.is_some_and(|briefing| briefing.decision.is_some()) },
        "base": words::brief(choosing.offers[0].radius, 4),
        "simulated": choosing.simulated,
        "adverse_law": choosing.adverse_law.as_ref().map(words::adverse),
        "turning_points": words::turning_points(&choosing, briefing),
        "bargain": bargain,
        "risks": briefing.filter(|own| !own.risks.is_empty()).map(|_| words::RISKS_COST),
    }))
}

/// A row for each setting and radius.
fn values(sweep: &Sweep, about: &About) -> Value {
    let parts =
        sweep.settings.iter().flat_map(|(labels, study)| study.radii.iter().map(move |part| (labels, part)));
    let simulated = parts.clone().any(|(_, part)| checks::simulated(&part.audit).is_some());
    let claim = match parts.clone().any(|(_, part)| part.is_network) {
        true if parts.clone().any(|(_, part)| part.radius > 0.0) => "Worst case",
        true => "Expected",
        false if about.mdp.is_some() => "Value",
        false => "Grid's claim",
    };
    // A network's bound is that of its values under drift, which are not in this table.
    let bounded = parts.clone().any(|(_, part)| !part.is_network);
    let mut header = [&sweep.keys[..], &["Radius".into(), claim.into()]].concat();
    header.extend(bounded.then(|| "Error bound".into()));
    header.extend(simulated.then(|| "Simulated".into()));
    let rows = parts.clone().take(MAX_ROWS).map(|(labels, part)| {
        let own = [words::brief(part.radius, 4), words::rounded(part.value, 5)];
        let bound = bounded.then(|| words::bound(part.error_bound));
        let real = simulated.then(|| checks::simulated(&part.audit).unwrap_or("not checked".into()));
        Vec::from_iter(labels.iter().cloned().chain(own).chain(bound).chain(real))
    });
    json!({ "header": header, "rows": rows.collect::<Value>(), "hidden": parts.count().saturating_sub(MAX_ROWS) })
}
