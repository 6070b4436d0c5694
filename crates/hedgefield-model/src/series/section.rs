//! A `[shock]` that names a data file. It is fitted on loading, and edits put the result in its place.

use hedgefield::options::{AmbiguityKind, AmbiguityOptions};
use serde::Deserialize;

use super::{Calibrated, ShockData};
use crate::diagnostic::Problem;
use crate::document::Document;
use crate::{Diagnostic, Edit, Source};

/// The part of a model file that calibration reads.
#[derive(Deserialize)]
struct Sections {
    shock: ShockData,
    #[serde(default)]
    ambiguity: AmbiguityOptions,
}

/// Fits the shock if it has data, and adds to `edits` those that write it out.
pub(crate) fn resolve(source: &Source, edits: &mut Vec<Edit>) -> Result<Option<Calibrated>, Diagnostic> {
    let (document, serde::de::IgnoredAny, _) = Document::read_as(source, edits)?;
    if !document.has("shock.data") && !document.has("shock.column") {
        return Ok(None);
    }
    let refuse = |key: &str, problem: &str, hint: &str| {
        Err(document.explain(Problem::new(key, problem, hint).on_key()))
    };
    if !document.has("shock.data") {
        return refuse("shock", "`data` is missing", "add `data = \"FILE.csv\"`");
    }
    // Data that an edit brings takes the place of the file's own law.
    let overrides = document.is_edited("shock.data");
    for key in ["shock.values", "shock.law", "shock.last"].into_iter().filter(|key| document.has(key)) {
        if !overrides || document.is_edited(key) {
            return refuse(key, "the shock is also to be fitted to `data`", "remove one of them");
        }
        edits.push(Edit::Unset(key.into()));
    }
    if overrides && document.has("study.adverse_law") && !document.is_edited("study.adverse_law") {
        let problem = "these weights are for the shock values that `shock.data` replaces";
        return refuse("study.adverse_law", problem, "unset `study`, or set weights for the fitted values");
    }

    let (_, Sections { shock, ambiguity }, _) = Document::read_as(source, edits)?;
    let has_radius = document.has("ambiguity.radius");
    if !has_radius && ambiguity.kind != AmbiguityKind::Wasserstein {
        let problem = "the radius that is fitted to `shock.data` is a Wasserstein distance";
        return refuse("ambiguity.kind", problem, "give `ambiguity.radius` too");
    }
    let data = document.table_at("shock.data", shock.data.clone().unwrap_or_default());
    let fitted = shock.fit_source(&data, ambiguity.order).map_err(Diagnostic::about_keys)?;
    edits.push(Edit::Set(format!("shock={{ {} }}", fitted.shock_keys().join(", "))).keyword());
    edits.extend(
        (!has_radius).then(|| Edit::Set(format!("ambiguity.radius={:?}", fitted.fit.radius)).keyword()),
    );
    Ok(Some(fitted))
}
