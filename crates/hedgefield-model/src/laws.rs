//! A law that is given by name, which is quantised on loading and written out as `values` and `law`.

use hedgefield::calibrate::NamedLaw;
use hedgefield::options::optional_whole;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::de::DeValue;

use crate::Diagnostic;
use crate::diagnostic::Problem;
use crate::document::{Tree, Written};

/// The keys that only a named law has.
pub(crate) const KEYS: [&str; 9] = ["mean", "sd", "median", "sigma", "min", "max", "scale", "df", "points"];

/// The values of an unknown cost no time, unlike those of a shock, so it need not say how many it wants.
const UNKNOWN_POINTS: u64 = 9;

/// A law given by its name. It is put on a few values that keep its mean and its variance.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LawByName {
    /// The kind of law.
    law: Family,
    /// How many values it is put on. An unknown may leave it out, for 9.
    #[serde(default, deserialize_with = "optional_whole")]
    points: Option<u64>,
    /// The mean. Any law takes this with `sd`.
    mean: Option<f64>,
    /// The standard deviation.
    sd: Option<f64>,
    /// For "log-normal", with `sigma`: the median.
    median: Option<f64>,
    /// For "log-normal", with `median`: the standard deviation of the logarithm.
    sigma: Option<f64>,
    /// For "uniform", with `max`: the lower end.
    min: Option<f64>,
    /// For "uniform", with `min`: the upper end.
    max: Option<f64>,
    /// For "student", with `mean`: what multiplies the standard t.
    scale: Option<f64>,
    /// For "student": the degrees of freedom, above 1.
    df: Option<f64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Family {
    Normal,
    #[serde(alias = "lognormal")]
    LogNormal,
    Uniform,
    Student,
}

impl Family {
    /// The sets of parameters that each settle a law.
    fn forms(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Normal => &[&["mean", "sd"]],
            Self::LogNormal => &[&["mean", "sd"], &["median", "sigma"]],
            Self::Uniform => &[&["min", "max"], &["mean", "sd"]],
            Self::Student => &[&["mean", "sd", "df"], &["mean", "scale", "df"]],
        }
    }
}

/// The listed form of the law at `path`, if it needs writing out. What an edit gives displaces the file's other form.
pub(crate) fn resolve(tree: &mut Tree, path: &[&str]) -> Result<Option<Written>, Diagnostic> {
    let (section, document) = (path.join("."), &tree.document);
    let key = |name: &str| format!("{section}.{name}");
    let given = Vec::from_iter(KEYS.into_iter().filter(|name| document.has(&key(name))));
    let edited = Vec::from_iter(given.iter().copied().filter(|name| document.is_edited(&key(name))));
    let renamed = document.is_edited(&key("law"));
    let name = tree.get(&[path, &["law"]].concat()).and_then(DeValue::as_str);
    if !name.is_some_and(|name| name.starts_with(char::is_alphabetic)) {
        let Some(name) = edited.first().or(given.first().filter(|_| !renamed)) else {
            given.iter().for_each(|name| tree.remove(path, name));
            return Ok(None);
        };
        let hint = "give `law` a name, such as \"normal\", with all of its parameters and `points`";
        return Err(
            document.explain(Problem::new(key(name), "this is for a law given by name", hint).on_key())
        );
    }
    for name in ["values", "last"] {
        if tree.document.has(&key(name)) && (!renamed || tree.document.is_edited(&key(name))) {
            let hint = "remove it, or list the probabilities in `law`";
            let problem = Problem::new(key(name), "this is not for a law given by name", hint);
            return Err(tree.document.explain(problem.on_key()));
        }
        tree.remove(path, name);
    }
    let named: LawByName = tree.decode(path)?;
    let explain = |Problem { key: name, problem, hint, .. }| {
        tree.document.explain(Problem::new(key(&name), problem, hint))
    };
    let form = named.form(&given, &edited, renamed).map_err(explain)?;
    let points = named.points.or((path[0] == "unknown").then_some(UNKNOWN_POINTS)).ok_or_else(|| {
        tree.document.explain(Problem::new(
            &section,
            "`points` is missing",
            "add `points = 5`, say: the number of values to put it on",
        ))
    })?;
    let quantised = named.law(form).and_then(|law| Ok(law.quantise(points as usize)?));
    let (values, law) = quantised.map_err(explain)?;
    if !values.iter().all(|value| value.is_finite()) {
        return Err(explain(Problem::new("law", "its values are too large", "use smaller parameters")));
    }
    Ok(Some(Written::new(path, format!("{{ values = {values:?}, law = {law:?} }}"))))
}

impl LawByName {
    /// The one set of parameters that is `given`, or else that holds all those that were `edited`.
    fn form(
        &self,
        given: &[&str],
        edited: &[&str],
        renamed: bool,
    ) -> Result<&'static [&'static str], Problem> {
        let forms = self.law.forms();
        let is_used = |form: &[&str], name: &&str| *name == "points" || form.contains(name);
        let needed = if edited.is_empty() && !renamed { given } else { edited };
        let whole = || forms.iter().filter(|form| form.iter().all(|name| given.contains(name)));
        let fitting = Vec::from_iter(whole().filter(|form| needed.iter().all(|name| is_used(form, name))));
        if let [form] = fitting[..] {
            return Ok(form);
        }
        let ways = Vec::from_iter(forms.iter().map(|form| format!("`{}`", form.join("` and `"))));
        let hint = format!("give {}", ways.join(", or else "));
        let spare = whole().next().and_then(|form| given.iter().find(|name| !is_used(form, name)));
        Err(match spare {
            Some(name) => Problem::new(*name, "the law is settled without this", hint),
            None => Problem::new("law", "a parameter of this law is missing", hint),
        })
    }

    fn law(&self, form: &[&str]) -> Result<NamedLaw, Problem> {
        let Self { mean, sd, median, sigma, min, max, scale, df, .. } = *self;
        let [mean, sd, median, sigma, min, max, scale, df] =
            [mean, sd, median, sigma, min, max, scale, df].map(Option::unwrap_or_default);
        let refuse =
            |key, number, hint| Err(Problem::new(key, format!("{number} is not allowed here"), hint));
        Ok(match (self.law, form.contains(&"sd")) {
            (Family::LogNormal, false) => NamedLaw::LogNormal { median, sigma },
            (Family::Uniform, false) => NamedLaw::Uniform { min, max },
            (Family::Student, false) => NamedLaw::Student { mean, scale, df },
            _ if !mean.is_finite() => return refuse("mean", mean, "use a finite number"),
            _ if !(sd.is_finite() && sd >= 0.0) => return refuse("sd", sd, "use 0 or more"),
            (Family::Normal, _) => NamedLaw::Normal { mean, sd },
            (Family::LogNormal, _) if mean <= 0.0 => return refuse("mean", mean, "use a number above 0"),
            (Family::LogNormal, _) => {
                let variance = (sd / mean).powi(2).ln_1p();
                NamedLaw::LogNormal { median: mean * (-variance / 2.0).exp(), sigma: variance.sqrt() }
            }
            (Family::Uniform, _) => {
                let reach = sd * 3.0_f64.sqrt();
                NamedLaw::Uniform { min: mean - reach, max: mean + reach }
            }
            (Family::Student, _) if df <= 2.0 => {
                return refuse("df", df, "use more than 2, or give `scale`: this law has no `sd`");
            }
            (Family::Student, _) => NamedLaw::Student { mean, scale: sd * (1.0 - 2.0 / df).sqrt(), df },
        })
    }
}
