//! What a report says of its model, and how to redo it. Nothing here depends on threads, shards or folders.

use hedgefield::mdp::MdpModel;
use hedgefield::study::criterion_words;
use hedgefield_model::{Calibrated, Setting, Settings};
use hedgefield_report::words::{brief, percent};
use hedgefield_report::{About, AboutMdp};

use crate::parts::Header;

pub fn about(settings: &Settings) -> About {
    let (mut arguments, mut source, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut cautions = Vec::new();
    let (file, text, criterion, options, started) = match &settings.first {
        Setting::Population(loaded) => {
            source.extend(loaded.calibration.iter().flat_map(origin));
            cautions.extend(loaded.calibration.as_ref().and_then(caution));
            if loaded.is_coded() {
                notes.push("The payoff and the motion are functions, which this text lacks.".into());
            }
            let model = &loaded.model;
            ("model.toml", loaded.text(), model.criterion, &loaded.options, model.start.is_some())
        }
        Setting::Mdp(loaded) => {
            let mut section = String::new();
            for line in loaded.text().lines() {
                match line.split_once(" = ") {
                    Some((key, value)) => arguments.push(("--set", format!("{section}{key}={value}"))),
                    None if line.is_empty() => {}
                    None => section = format!("{}.", line.trim_matches(['[', ']'])),
                }
            }
            let (model, note) = (
                &loaded.model,
                "TABLE.csv is the MDP's table of transitions, which this report does not hold.",
            );
            notes.push(note.into());
            ("TABLE.csv", String::new(), model.criterion, &loaded.options, model.start.is_given())
        }
    };
    arguments.extend(settings.sweep.arguments().map(|argument| ("--sweep", argument)));
    let quoted =
        arguments.iter().map(|(option, value)| format!(" {option} '{}'", value.replace('\'', r"'\''")));
    About {
        command: format!("hedgefield run {file} --out study{}", quoted.collect::<String>()),
        model_text: text,
        criterion: criterion_words(criterion),
        finite: criterion.horizon().is_some(),
        limited: matches!(&settings.first, Setting::Population(own) if own.model.structure().limits.is_some()),
        started,
        distance: serde_json::json!(options.ambiguity.kind).as_str().unwrap_or_default().into(),
        source,
        notes,
        cautions,
        mdp: if let Setting::Mdp(loaded) = &settings.first { Some(about_mdp(&loaded.model)) } else { None },
    }
}

pub(super) fn about_mdp(model: &MdpModel) -> AboutMdp {
    let (heading, sets) = (Header::mdp(model).heading, model.ambiguity.as_ref());
    AboutMdp {
        terms: heading[model.name.len()..].trim_start_matches([',', ' ']).into(),
        meaning: Header::mdp(&model.with_radius(0.0)).meaning,
        radius: sets.map_or(0.0, |own| own.radius),
        own_sets: model.mdp.has_sets(),
        optimistic: sets.is_some_and(|own| own.optimistic),
    }
}

fn caution(Calibrated { fit, .. }: &Calibrated) -> Option<String> {
    fit.ignores_memory().then(|| {
        format!(
            "The shock's series has memory (an autocorrelation of {:.2}), which its fitted law ignores. \
             Fit it with shock.persistent before relying on today's decision.",
            fit.autocorrelation
        )
    })
}

/// Where a fitted law and its radius come from.
fn origin(
    Calibrated { fit, file, column, dates, filters, usual_level, history, .. }: &Calibrated,
) -> Vec<String> {
    let series = [
        column.as_ref().map(|column| format!(" of {column}")),
        file.as_ref().map(|file| format!(" in {file}")),
        (!filters.is_empty()).then(|| format!(" where {}", filters.join(" and "))),
        dates.as_ref().map(|[first, last]| format!(" ({first} to {last})")),
    ];
    let (window, series) = (fit.options.window, series.into_iter().flatten().collect::<String>());
    let mut sentences = vec![
        format!(
            "The reference law is fitted to the latest {window} of {} observations{series}.",
            fit.observations
        ),
        format!(
            "That history suggests a radius of {}, to cover the next {window} with {} confidence.",
            brief(fit.radius, 3),
            percent(fit.options.confidence)
        ),
    ];
    sentences.extend(
        usual_level.map(|level| {
            format!("The series is divided by the mean of its fitted law, {}.", brief(level, 4))
        }),
    );
    sentences.extend(
        history
            .last()
            .map(|&latest| format!("In the model's units, its latest value is {}.", brief(latest, 3))),
    );
    sentences.extend(fit.backtest.coverage.map(|share| {
        format!("In the past, radii chosen this way covered them {} of the time.", percent(share))
    }));
    sentences
}
