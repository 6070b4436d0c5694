//! The answer of a sweep or a merge: one row for each setting and radius.

use hedgefield::Audit;
use hedgefield::study::{RadiusStudy, Study, Sweep};
use serde_json::{Value, json};

use super::learn::{self, MAX_ROWS};
use super::{audit, average, run};
use crate::answer::Closing;
use crate::failure::Failure;
use crate::fields::joined;
use crate::text;

pub fn report(sweep: &Sweep, closing: &Closing) -> Result<(), Failure> {
    let rows =
        sweep.settings.iter().flat_map(|(labels, study)| study.radii.iter().map(move |part| (labels, part)));
    let parts = || rows.clone().map(|(_, part)| part);
    let converged = parts().all(|part| part.converged);
    let error_bound = parts().map(|part| part.error_bound).fold(0.0, f64::max);
    let Study { name, sense, .. } = &sweep.settings[0].1;

    let simulated = parts().any(|part| part.audit != Audit::None);
    let mut header = [&sweep.keys[..], &["Radius".into(), "Worst case".into()]].concat();
    header.extend(["Simulated", "Best constant"].into_iter().filter(|_| simulated).map(String::from));
    header.extend(parts().any(|part| !part.runs.is_empty()).then(|| "Learning error".into()));
    let cells = rows.clone().take(MAX_ROWS).map(|(labels, part)| {
        let mut row =
            [&labels[..], &[part.radius.to_string(), text::value_within(part.value, error_bound)]].concat();
        row.extend(audit::cells(&part.audit));
        row.extend(run::median_error(part).map(|error| text::rounded(error, 3)));
        row
    });
    let mut text = format!(
        "{}\n\nValues are the exact policy's expected {} on the grid, to within {}.",
        text::table(header, sweep.keys.len() + 1, cells),
        sense.word(),
        text::bound(error_bound)
    );
    let count = parts().count();
    text.extend(
        (count > MAX_ROWS)
            .then(|| format!("\nThese are the first {MAX_ROWS} rows; values.csv has all {count}.")),
    );
    text.extend(parts().filter_map(|part| learn::shortfall(part.effort?)).next());
    text.extend(simulated.then_some(audit::MEANING));
    let verdicts = Vec::from_iter(parts().filter_map(|part| part.audit.verdict(part.value)));
    let verdicts = match &sweep.settings[..] {
        [(_, study)] => audit::verdicts(study).into_iter().map(|(_, verdict)| verdict).collect(),
        _ => verdicts,
    };
    let failed = Vec::from_iter(verdicts.iter().filter(|verdict| !verdict.holds()));
    let opening = failed.first().map_or(String::new(), |first| {
        let count =
            format!("{} of {} plans do not hold on the real population", failed.len(), verdicts.len());
        format!("{count}. The first:\n{}", audit::opening(Some(**first)))
    });
    let text = format!("{name}\n\n{opening}{text}");

    let setting = |(labels, study): &(Vec<String>, Study)| {
        // An MDP's start such as `1.10` is a name.
        let values = sweep.keys.iter().zip(labels).map(|(key, label)| {
            let value = serde_json::from_str(label).ok();
            value.filter(|value: &Value| key != "start" || !value.is_f64()).unwrap_or_else(|| json!(label))
        });
        json!({
            "setting": sweep.keys.iter().zip(values).collect::<Value>(),
            "drifts": study.drifts,
            "radii": study.radii.iter().map(radius_json).collect::<Value>(),
        })
    };
    let fields = json!({
        "name": name,
        "sense": sense.word(),
        "error_bound": error_bound,
        "converged": converged,
        "keys": sweep.keys,
        "settings": sweep.settings.iter().map(setting).collect::<Value>(),
    });
    closing.print([fields, audit::standing(verdicts.clone())], &text)?;
    Failure::unless_converged(converged, error_bound, parts().any(|part| part.ran_out_of_sweeps))?;
    Failure::unless_sound(verdicts)
}

fn radius_json(part: &RadiusStudy) -> Value {
    joined([
        run::radius_json(part),
        average::comparison_fields(part),
        audit::verdict_fields(audit::outcome(&part.audit, part.value)),
    ])
}
