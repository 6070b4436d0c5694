//! Results as CSV. Every number is the shortest text that reads back as the same float.

use hedgefield::study::Study;

/// A float as CSV text, with an exponent only where it would otherwise be very long.
struct Number(f64);

impl std::fmt::Display for Number {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 {
            0.0 => formatter.write_str("0"),
            value if (1e-5..1e16).contains(&value.abs()) => write!(formatter, "{value}"),
            value => write!(formatter, "{value:e}"),
        }
    }
}

/// Each policy's value under each drift: the exact rows, then the learned ones.
pub(crate) fn profile(study: &Study) -> String {
    let exact = study.radii.iter().map(|part| ("exact", part.radius, String::new(), &part.profile));
    let learned = study.radii.iter().flat_map(|part| {
        part.runs.iter().map(|run| ("learned", part.radius, run.seed.to_string(), &run.profile))
    });
    let mut text = String::from("method,radius,drift,seed,value\n");
    for (method, radius, seed, values) in exact.chain(learned) {
        for (&drift, &value) in study.drifts.iter().zip(values) {
            text += &format!("{method},{},{},{seed},{}\n", Number(radius), Number(drift), Number(value));
        }
    }
    text
}

/// Each run's error at each checkpoint, if the study learned.
pub(crate) fn convergence(study: &Study) -> Option<String> {
    let mut rows = String::new();
    for part in &study.radii {
        for run in &part.runs {
            for (updates, &error) in study.checkpoints.iter().zip(&run.errors) {
                rows += &format!("{},{},{updates},{}\n", Number(part.radius), run.seed, Number(error));
            }
        }
    }
    (!rows.is_empty()).then(|| format!("radius,seed,updates,error\n{rows}"))
}
