//! The answer of a study or a sweep: its result, its text and its warnings.

use hedgefield::study::{RadiusStudy, Study, Sweep};
use hedgefield::{Audit, Observer, Verdict};
use hedgefield_model::{Loaded, LoadedMdp, Setting};
use hedgefield_report::Summary;
use hedgefield_report::checkpoint::Finished;
use hedgefield_report::words::RULED_OUT;
use serde_json::Value;

use super::result::{RadiusResult, SettingResult, StudyResult, SweepResult, Totals, Work, median_error};
use crate::parts::logs::{self, TransitionLog};
use crate::parts::names::files;
use crate::parts::{
    Advice, ByName, Exact, Header, LogFindings, MethodRuns, Standing, audit, choosing, gains, runs,
};
use crate::text::{self, MAX_ROWS};
use crate::{Answer, Ending, Warning};

/// Every plan of a sweep, with its setting's labels.
fn plans(sweep: &Sweep) -> impl Iterator<Item = (&Vec<String>, &RadiusStudy)> + Clone {
    sweep.settings.iter().flat_map(|(labels, study)| study.radii.iter().map(move |part| (labels, part)))
}

/// The verdict on each plan that has a start, with its radius. A lone study's briefed plan may be none of the others.
fn verdicts(sweep: &Sweep) -> Vec<(f64, Verdict)> {
    let own = |(_, part): (_, &RadiusStudy)| Some((part.radius, part.audit.verdict(part.value)?));
    let mut verdicts = Vec::from_iter(plans(sweep).filter_map(own));
    let briefed = sweep.settings[0]
        .1
        .briefing()
        .filter(|briefing| sweep.settings.len() == 1 && briefing.start.is_some());
    let briefed = briefed.filter(|briefing| verdicts.iter().all(|(radius, _)| *radius != briefing.radius));
    verdicts.extend(briefed.and_then(|own| Some((own.radius, own.audit.verdict(own.value)?))));
    verdicts
}

/// An answer with a study's totals, ending, warnings and closing, and no text yet.
fn conclude(Finished { sweep, files: paths }: &Finished, work: Option<Work>) -> Answer<Totals> {
    let parts = || plans(sweep).map(|(_, part)| part);
    let (error_bound, converged) =
        (parts().map(|part| part.error_bound).fold(0.0, f64::max), parts().all(|part| part.converged));
    let verdicts = Vec::from_iter(verdicts(sweep).into_iter().map(|(_, verdict)| verdict));
    let totals =
        Totals { error_bound, converged, standing: Standing::of(&verdicts), work, files: files(paths) };
    let closing =
        format!("{}Wrote\n  {}", work.map(Work::note).unwrap_or_default(), totals.files.join("\n  "));
    let efforts =
        parts().flat_map(|part| part.effort.into_iter().chain(part.comparison.iter().map(|own| own.effort)));
    Answer { closing, ..Answer::new(totals, String::new()) }
        .planned(Ending::of(converged, error_bound, parts().any(|part| part.ran_out_of_sweeps)))
        .warn(efforts.filter_map(Warning::of_effort))
        .judged(&verdicts)
        .warn(parts().filter_map(|part| audit::unchecked(&part.audit)))
}

fn misplaced<'a>(mut methods: impl Iterator<Item = &'a MethodRuns>) -> Option<Warning> {
    methods.find_map(|method| gains::misplaced(&method.gains.better_reference_state))
}

/// Up to `most` rows, one for each setting and radius, with a column for each of these `drifts` of the first setting.
fn table(sweep: &Sweep, drifts: &[usize], most: usize, error_bound: f64) -> String {
    let title = if is_robust(sweep) { "Worst case" } else { "Value" };
    let mut header = [&sweep.keys[..], &["Radius".into(), title.into()]].concat();
    header
        .extend(["Simulated", "Best constant"].into_iter().filter(|_| is_simulated(sweep)).map(String::from));
    header.extend(drifts.iter().map(|&drift| format!("Drift {}", sweep.settings[0].1.drifts[drift])));
    header.extend(plans(sweep).any(|(_, part)| !part.runs.is_empty()).then(|| "Learning error".into()));
    let rows = plans(sweep).take(most).map(|(labels, part)| {
        let mut row =
            [&labels[..], &[part.radius.to_string(), text::value_within(part.value, error_bound)]].concat();
        row.extend(audit::cells(&part.audit));
        row.extend(drifts.iter().map(|&drift| text::value_within(part.profile[drift], error_bound)));
        row.extend(median_error(part).map(|error| text::rounded(error, 3)));
        row
    });
    text::table(header, sweep.keys.len() + 1, rows)
}

fn whose(study: &Study) -> &'static str {
    if study.has_networks() { "trained policy's" } else { "exact policy's" }
}

fn is_robust(sweep: &Sweep) -> bool {
    plans(sweep).any(|(_, part)| part.radius > 0.0)
}

fn simulated_note(sweep: &Sweep) -> Option<String> {
    let against = if is_robust(sweep) { " against the adversary" } else { "" };
    let mut constants = plans(sweep).filter_map(|(_, part)| audit::constant(&part.audit));
    let [word, meaning] = RULED_OUT;
    let ruled_out = constants
        .any(|own| own.is_infeasible)
        .then(|| format!("\nWhere the best constant is {word}, {meaning}."));
    is_simulated(sweep).then(|| {
        format!(
            "\nSimulated values are the real population's{against}, ± one standard error.{}",
            ruled_out.unwrap_or_default()
        )
    })
}

/// How close a table's values are. A network's own value has its standard error beside it, so its bound is for the `drifts`.
fn closeness(study: &Study, error_bound: f64, drifts: bool) -> String {
    let bound = text::bound(error_bound);
    match study.has_networks() {
        false => format!(", to within {bound}."),
        true if drifts => format!(
            ".\nThose under a drift rest on fewer paths, and are within {bound} (three standard errors)."
        ),
        true => ".".into(),
    }
}

fn is_simulated(sweep: &Sweep) -> bool {
    plans(sweep).any(|(_, part)| part.audit != Audit::None)
}

/// The answer of a sweep or a merge, which has no model to go by.
pub(super) fn sweep(finished: &Finished, work: Option<Work>) -> Answer<SweepResult> {
    let (sweep, answer) = (&finished.sweep, conclude(finished, work));
    let (Study { name, sense, .. }, error_bound) = (&sweep.settings[0].1, answer.result.error_bound);
    let verdicts = verdicts(sweep);
    let failed = Vec::from_iter(verdicts.iter().filter(|(_, verdict)| !verdict.holds()));
    let opening = failed.first().map_or(String::new(), |(_, first)| {
        let count =
            format!("{} of {} plans do not hold on the real population", failed.len(), verdicts.len());
        format!("{count}. The first:\n{}", audit::opening(Some(*first)))
    });
    let mut text = format!(
        "{name}\n\n{opening}{}\n\nValues are the {} expected {} {}{}",
        table(sweep, &[], MAX_ROWS, error_bound),
        whose(&sweep.settings[0].1),
        sense.word(),
        sweep.settings[0].1.basis(),
        closeness(&sweep.settings[0].1, error_bound, false)
    );
    let count = plans(sweep).count();
    text.extend(
        (count > MAX_ROWS)
            .then(|| format!("\nThese are the first {MAX_ROWS} rows; values.csv has all {count}.")),
    );
    text.extend(plans(sweep).find_map(|(_, part)| runs::shortfall(part.effort?)));
    text.extend(simulated_note(sweep));

    let setting = |(labels, study): &(Vec<String>, Study)| {
        // An MDP's start such as `1.10` is a name.
        let values = sweep.keys.iter().zip(labels).map(|(key, label)| {
            let value = serde_json::from_str(label).ok();
            value
                .filter(|value: &Value| key != "start" || !value.is_f64())
                .unwrap_or_else(|| label.as_str().into())
        });
        let radii = study.radii.iter().map(|part| RadiusResult::of(part, None)).collect();
        SettingResult { setting: ByName::new(&sweep.keys, values), drifts: study.drifts.clone(), radii }
    };
    let settings = Vec::from_iter(sweep.settings.iter().map(setting));
    let misplaced = misplaced(settings.iter().flat_map(|own| &own.radii).flat_map(|part| &part.methods));
    let result = |totals| SweepResult {
        name: name.clone(),
        sense: *sense,
        keys: sweep.keys.clone(),
        settings,
        totals,
    };
    Answer { text, ..answer.map(result) }.warn(misplaced)
}

/// The answer of a study of one setting.
pub(super) fn study(
    setting: &Setting,
    finished: &Finished,
    work: Work,
    observer: &dyn Observer,
) -> hedgefield::Result<Answer<StudyResult>> {
    let study = &finished.sweep.settings[0].1;
    let (header, grid_points, model) = match setting {
        Setting::Population(loaded) => {
            let Loaded { model, options, .. } = &**loaded;
            let size = (!study.has_networks()).then(|| hedgefield::size(model, options));
            (Header::population(model, options), size.transpose()?.map(|size| size.grid_points), Some(model))
        }
        Setting::Mdp(loaded) => (Header::mdp(&loaded.model), Some(loaded.model.mdp.states()), None),
    };
    let mut answer = conclude(finished, Some(work)).map(|totals| StudyResult {
        header,
        value: None,
        grid_points,
        drifts: study.drifts.clone(),
        radii: study.radii.iter().map(|part| RadiusResult::of(part, model)).collect(),
        methods: Vec::new(),
        log: None,
        advice: Advice::of(study),
        totals,
    });
    answer.text = match setting {
        Setting::Population(loaded) => population(loaded, &finished.sweep, &mut answer.result),
        Setting::Mdp(loaded) if loaded.model.ambiguity.is_some() => {
            robust_mdp(loaded, &finished.sweep, &mut answer.result)
        }
        Setting::Mdp(loaded) => mdp(loaded, study, &mut answer.result, observer)?,
    };
    let misplaced =
        misplaced(answer.result.radii.iter().flat_map(|part| &part.methods).chain(&answer.result.methods));
    Ok(answer.warn(misplaced))
}

/// Adds a population's log to its result, and gives the text: a row for each radius, with three of its drifts.
fn population(loaded: &Loaded, sweep: &Sweep, result: &mut StudyResult) -> String {
    let (study, error_bound) = (&sweep.settings[0].1, result.totals.error_bound);
    let (first, last) = (&study.radii[0], study.drifts.len().saturating_sub(1));
    let mut shown = vec![0, last / 2, last];
    shown.dedup();
    let failed = verdicts(sweep).into_iter().filter(|(_, verdict)| !verdict.holds());
    let opening = String::from_iter(
        failed.map(|(radius, own)| format!("Radius {radius}. {}", audit::opening(Some(own)))),
    );
    let mut text = format!(
        "{}\n\n{opening}{}\n\nValues are the {} expected {}{}",
        study.name,
        table(sweep, &shown, usize::MAX, error_bound),
        whose(study),
        result.header.meaning.replace("on the grid", study.basis()),
        closeness(study, error_bound, true)
    );
    if shown.len() < study.drifts.len() {
        text += &format!(
            "\nThis shows {} of {} drifts; profile.csv has them all.",
            shown.len(),
            study.drifts.len()
        );
    }
    if let runs @ 1.. = first.runs.len() {
        let over = if runs > 1 { format!(", as a median over {runs} runs") } else { String::new() };
        let error = match first.comparison.is_empty() {
            true => "the largest distance to the grid's exact Q",
            false => "the distance of learn.method's gain from the grid's exact one",
        };
        text += &format!("\nThe learning error is {error}{over}.");
        let largest = study.radii.iter().filter_map(|part| part.effort).max_by_key(|effort| effort.pairs);
        text.extend(largest.and_then(runs::shortfall));
    }
    text.extend(simulated_note(sweep));
    for part in &study.radii {
        if let Audit::Failed(reason) = &part.audit {
            text += &format!("\n\nRadius {} is unchecked on the real population: {reason}.", part.radius);
        }
    }
    text += &gains::comparison(study);
    // Each radius may have its own grid, so the coverage is the first's.
    if let Some((file, coverage)) =
        loaded.log.as_ref().zip(first.runs.first().and_then(|run| run.coverage.as_ref()))
    {
        text += &format!(
            "\n\n{}\nLearning errors are over the visited pairs only.",
            logs::report(file, coverage)
        );
        result.log = Some(LogFindings::population(file, coverage));
    }
    text + &choosing::text(study)
}

/// Adds the value at a robust MDP's own radius to its result, and gives the text: a row for each radius.
fn robust_mdp(
    LoadedMdp { model, options, .. }: &LoadedMdp,
    sweep: &Sweep,
    result: &mut StudyResult,
) -> String {
    let (study, error_bound) = (&sweep.settings[0].1, result.totals.error_bound);
    result.value =
        study.radii.iter().find(|part| part.radius == options.ambiguity.radius).map(|part| part.value);
    let about = super::about::about_mdp(model);
    let learns = study.radii.iter().any(|part| !part.runs.is_empty());
    let rows = study.radii.iter().map(|part| {
        let values = [part.value, part.profile[0]].map(|value| text::value_within(value, error_bound));
        [part.radius.to_string()]
            .into_iter()
            .chain(values)
            .chain(median_error(part).map(|error| text::rounded(error, 3)))
            .collect()
    });
    format!(
        "{}\n\n{}\n\nValues are each policy's {}, to within {}.{}",
        result.header.heading,
        text::table(
            &[about.size(), about.case(), "Reference rows", "Learning error"][..3 + usize::from(learns)],
            1,
            rows
        ),
        about.meaning,
        text::bound(error_bound),
        gains::comparison(study)
    )
}

/// Adds an MDP's value, methods and log to its result, and gives the text.
fn mdp(
    loaded: &LoadedMdp,
    study: &Study,
    result: &mut StudyResult,
    observer: &dyn Observer,
) -> hedgefield::Result<String> {
    let (model, part, header) = (&loaded.model, &study.radii[0], &result.header);
    result.value = Some(part.value);
    let Some(first) = part.comparison.first() else {
        let mut facts = vec![
            (
                "Value",
                format!("{}, the {}", text::value_within(part.value, part.error_bound), header.meaning),
            ),
            ("Error bound", text::bound(part.error_bound)),
        ];
        let followed = Summary::of(part.runs.iter().map(|run| run.profile[0]));
        facts.extend(followed.map(|values| ("Learned policies earn", text::mean(&values))));
        let error =
            |error| format!("{}, the median run's largest distance to the exact Q", text::rounded(error, 3));
        facts.extend(median_error(part).map(|median| ("Learning error", error(median))));
        let shortfall = part.effort.and_then(runs::shortfall).unwrap_or_default();
        return Ok(format!("{}\n{}{shortfall}", header.heading, text::facts(facts)));
    };
    let log = TransitionLog::of(loaded, first, observer)?;
    let exact = match &log {
        Some(log) => format!("\n{}\n\nErrors and bounds below are from the log's gain.", log.report()),
        None => text::facts(Exact::gain(first, model).gain_facts(model)),
    };
    // An MDP has one radius, so its methods stand at the top, with its own labels.
    result.radii[0].methods.clear();
    result.methods =
        part.comparison.iter().map(|own| MethodRuns::of(own, Some(&model.states), log.as_ref())).collect();
    (result.value, result.log) = (Some(first.exact_gain), log.map(|log| log.findings()));
    let (short, veto) =
        (runs::shortfall(first.effort).unwrap_or_default(), gains::veto(first, &model.states));
    Ok(format!("{}\n{exact}{}{short}{veto}", header.heading, gains::comparison(study)))
}
