//! A `[shock]` that names a data file. It is fitted on loading, and the result is written in its place.

use hedgefield::options::{AmbiguityKind, AmbiguityOptions};
use toml::de::DeValue;

use super::{Calibrated, ShockData};
use crate::diagnostic::Problem;
use crate::document::{Tree, Written};
use crate::{Diagnostic, laws};

/// Fits the shock if it has data, and adds the result to `written`.
pub(crate) fn resolve(tree: &mut Tree, written: &mut Vec<Written>) -> Result<Option<Calibrated>, Diagnostic> {
    let document = &tree.document;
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
    let mut displaced = vec!["values", "law", "last"];
    for key in displaced.iter().map(|name| format!("shock.{name}")).filter(|key| document.has(key)) {
        if !overrides || document.is_edited(&key) {
            return refuse(&key, "the shock is also to be fitted to `data`", "remove one of them");
        }
    }
    if let Some(DeValue::String(_)) = tree.get(&["shock", "law"]) {
        displaced.extend(laws::KEYS.iter().filter(|name| !document.is_edited(&format!("shock.{name}"))));
    }
    if overrides && document.has("study.adverse_law") && !document.is_edited("study.adverse_law") {
        let problem = "these weights are for the shock values that `shock.data` replaces";
        return refuse("study.adverse_law", problem, "unset `study`, or set weights for the fitted values");
    }
    displaced.iter().for_each(|name| tree.remove(&["shock"], name));

    let (document, shock) = (&tree.document, tree.decode::<ShockData>(&["shock"])?);
    let ambiguity: AmbiguityOptions = tree.decode(&["ambiguity"])?;
    let has_radius = document.has("ambiguity.radius");
    if !has_radius && ambiguity.kind != AmbiguityKind::Wasserstein {
        let problem = "the radius that is fitted to `shock.data` is a Wasserstein distance";
        let problem = Problem::new("ambiguity.kind", problem, "give `ambiguity.radius` too");
        return Err(document.explain(problem.on_key()));
    }
    let data = document.table_at("shock.data", shock.data.clone().unwrap_or_default());
    let fitted = shock.fit_source(&data, ambiguity.order).map_err(Diagnostic::about_keys)?;
    written.push(Written::new(&["shock"], format!("{{ {} }}", fitted.shock_keys().join(", "))));
    if !has_radius {
        written.push(Written::new(&["ambiguity", "radius"], format!("{:?}", fitted.fit.radius)));
    }
    Ok(Some(fitted))
}
