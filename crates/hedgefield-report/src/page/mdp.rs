//! What a report says of an ordinary MDP: its value and, with sets around its rows, what each radius buys.

use hedgefield::study::Study;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::words::{bound, brief, capital, rounded};

/// How a report speaks of an ordinary MDP.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AboutMdp {
    /// Its criterion and its sets, in words.
    pub terms: String,
    /// What a value is under the reference rows, to follow "the".
    pub meaning: String,
    /// Its own radius.
    pub radius: f64,
    /// Whether each pair has a set of its own, whose size a radius multiplies.
    pub own_sets: bool,
    /// Whether nature picks the best rows, in place of the worst.
    pub optimistic: bool,
}

impl AboutMdp {
    /// What the value under nature's rows is called.
    pub fn case(&self) -> &'static str {
        if self.optimistic { "Best case" } else { "Worst case" }
    }

    /// What a radius is called.
    pub fn size(&self) -> &'static str {
        if self.own_sets { "Multiple of the sets" } else { "Radius" }
    }
}

pub(super) fn context(study: &Study, about: &AboutMdp) -> Value {
    let place = study.radii.iter().position(|part| part.radius == about.radius);
    let nominal = study.radii.iter().find(|part| part.radius == 0.0);
    let mut header = vec![about.size(), about.case(), "Reference rows", "Error bound"];
    header.extend(nominal.map(|_| "Price"));
    let rows = study.radii.iter().map(|part| {
        let price = nominal.map(|nominal| {
            let price = study.sense.apply(nominal.value - part.profile[0]);
            brief(if price > nominal.error_bound + part.error_bound { price } else { 0.0 }, 3)
        });
        let own = [
            brief(part.radius, 4),
            rounded(part.value, 5),
            rounded(part.profile[0], 5),
            bound(part.error_bound),
        ];
        Vec::from_iter(own.into_iter().chain(price))
    });
    let is_robust = study.radii.iter().any(|part| part.radius > 0.0);
    json!({
        "terms": capital(&about.terms),
        "own": place.map(|place| &study.radii[place]).map(|part| json!({
            "value": brief(part.value, 5),
            "reference": (part.radius > 0.0).then(|| brief(part.profile[0], 5)),
        })),
        "case": about.case().to_lowercase(),
        "priced": nominal.is_some(),
        "table": is_robust.then(|| json!({ "header": header, "rows": rows.collect::<Value>(), "own": place })),
    })
}
