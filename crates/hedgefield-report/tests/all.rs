//! The files of made-up studies, and the guarantees of atomic writing.

use std::{fs, io};

use hedgefield::population::Sense;
use hedgefield::study::{RadiusStudy, Study, StudyRun};
use hedgefield_report::{Draft, StudyFolder, Summary};

fn study(radii: &[f64], drifts: &[f64], seeds: u64, scale: f64) -> Study {
    let checkpoints = if seeds > 0 { vec![10, 1000, 100_000] } else { Vec::new() };
    let part = |&radius: &f64| {
        let profile = |shift: f64| drifts.iter().map(|drift| scale * (shift - radius - drift)).collect();
        let run = |seed| {
            let errors =
                checkpoints.iter().map(|&updates| scale * (seed + 1) as f64 / updates as f64).collect();
            StudyRun { coverage: None, seed, profile: profile(seed as f64), errors }
        };
        let runs = (0..seeds).map(run).collect();
        RadiusStudy {
            is_network: false,
            radius,
            value: 0.0,
            error_bound: 0.0,
            converged: true,
            ran_out_of_sweeps: false,
            profile: profile(0.0),
            effort: None,
            checkpoints: checkpoints.clone(),
            audit: hedgefield::Audit::None,
            runs,
            comparison: Vec::new(),
            stance: Default::default(),
            briefing: None,
        }
    };
    let radii = radii.iter().map(part).collect();
    Study { name: "Test".into(), sense: Sense::Cost, drifts: drifts.into(), rate_exponent: 0.7, radii }
}

/// One of the figures that a study's folder gets, if it has that one.
fn figure(study: &Study, name: &str) -> Option<String> {
    let root = tempfile::tempdir().unwrap();
    StudyFolder::prepare(root.path())
        .unwrap()
        .write(&study.clone().into(), &Default::default(), &[])
        .unwrap();
    fs::read_to_string(root.path().join(name)).ok()
}

fn profile_svg(study: &Study) -> String {
    figure(study, "profile.svg").unwrap()
}

fn convergence_svg(study: &Study) -> Option<String> {
    figure(study, "convergence.svg")
}

fn names(folder: &std::path::Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn tables_hold_every_number_exactly() {
    let folder = tempfile::tempdir().unwrap();
    StudyFolder::prepare(folder.path())
        .unwrap()
        .write(&study(&[0.1], &[0.0, 0.2], 1, 1.0).into(), &Default::default(), &[])
        .unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        read("profile.csv"),
        "method,radius,drift,seed,value\nexact,0.1,0,,-0.1\nexact,0.1,0.2,,-0.30000000000000004\n\
         learned,0.1,0,0,-0.1\nlearned,0.1,0.2,0,-0.30000000000000004\n"
    );
    assert_eq!(
        read("convergence.csv"),
        "radius,seed,updates,error\n0.1,0,10,0.1\n0.1,0,1000,0.001\n0.1,0,100000,0.00001\n"
    );
}

#[test]
fn a_study_without_learning_removes_earlier_learning_files_only() {
    let root = tempfile::tempdir().unwrap();
    let folder = StudyFolder::prepare(root.path()).unwrap();
    fs::write(root.path().join("notes.txt"), "mine").unwrap();
    assert_eq!(
        folder.write(&study(&[0.0, 1.0], &[0.0], 2, 1.0).into(), &Default::default(), &[]).unwrap().len(),
        6
    );
    folder.write(&study(&[0.0, 1.0], &[0.0], 0, 1.0).into(), &Default::default(), &[]).unwrap();
    assert_eq!(names(root.path()), ["notes.txt", "profile.csv", "profile.svg", "report.html", "values.csv"]);
}

#[test]
fn a_failure_at_the_last_file_leaves_the_earlier_study_whole() {
    let root = tempfile::tempdir().unwrap();
    let folder = StudyFolder::prepare(root.path()).unwrap();
    folder.write(&study(&[0.0], &[0.0], 0, 1.0).into(), &Default::default(), &[]).unwrap();
    let before = fs::read(root.path().join("profile.csv")).unwrap();
    fs::create_dir(root.path().join("convergence.svg")).unwrap();
    let error = folder.write(&study(&[0.5], &[0.0], 2, 1.0).into(), &Default::default(), &[]).unwrap_err();
    assert!(error.to_string().contains("convergence.svg"), "{error}");
    assert_eq!(fs::read(root.path().join("profile.csv")).unwrap(), before);
    assert_eq!(
        names(root.path()),
        ["convergence.svg", "profile.csv", "profile.svg", "report.html", "values.csv"]
    );
}

#[test]
fn a_full_disk_leaves_the_earlier_file_whole() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("table.csv");
    fs::write(&path, "earlier").unwrap();
    let outcome = Draft::write(&path, |file| {
        file.write_all(&[b'x'; 100_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert_eq!(outcome.unwrap_err().source.kind(), io::ErrorKind::StorageFull);
    assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
    assert_eq!(names(root.path()), ["table.csv"]);
}

#[cfg(unix)]
#[test]
fn files_get_ordinary_permissions_and_keep_their_own_and_their_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let root = tempfile::tempdir().unwrap();
    let [plain, atomic, link] = ["plain", "atomic", "link"].map(|name| root.path().join(name));
    let write =
        |path, text: &str| Draft::write(path, |file| file.write_all(text.as_bytes())).unwrap().replace();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&plain, "").unwrap();
    write(&atomic, "first").unwrap();
    assert_eq!(mode(&atomic), mode(&plain));
    fs::set_permissions(&atomic, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&atomic, &link).unwrap();
    write(&link, "second").unwrap();
    assert_eq!((mode(&atomic), fs::read_to_string(&atomic).unwrap().as_str()), (0o640, "second"));
}

#[test]
fn figures_survive_every_shape_and_scale_of_study() {
    let lists: [&[f64]; 3] = [&[0.0], &[0.5], &[1.0, 0.0, 0.25, 0.5, 0.75]];
    for (radii, drifts) in lists.iter().flat_map(|radii| lists.map(|drifts| (radii, drifts))) {
        for (seeds, scale) in [(0, 1.0), (1, 1.0), (3, 0.0), (3, 1e-200), (3, 1e200)] {
            let study = study(radii, drifts, seeds, scale);
            let (profile, convergence) = (profile_svg(&study), convergence_svg(&study));
            assert!(profile.contains("Expected cost on the grid"));
            assert_eq!(profile.contains("learned"), seeds > 0);
            assert_eq!(convergence.is_some(), seeds > 0);
            for svg in convergence.into_iter().chain([profile]) {
                assert!(!svg.contains("NaN") && !svg.contains("inf"), "{study:?}");
                assert!(svg.contains("<path") || svg.contains("<circle"), "{study:?}");
            }
        }
    }
}

#[test]
fn ticks_name_the_values_at_any_scale() {
    assert!(profile_svg(&study(&[0.0, 1.0], &[0.0], 0, 1.0)).contains(">−0.4<"));
    assert!(profile_svg(&study(&[0.0, 1.0], &[0.0], 0, 1e-12)).contains(">−4×10⁻¹³<"));
    assert!(convergence_svg(&study(&[0.0], &[0.0], 1, 1e-12)).unwrap().contains(">10⁻¹⁵<"));
}

#[test]
fn a_name_stays_text() {
    let study = Study { name: "<b> & $1_a$\u{1}\\$".into(), ..study(&[0.0], &[0.0], 1, 1.0) };
    for svg in [profile_svg(&study), convergence_svg(&study).unwrap()] {
        assert!(svg.contains("&lt;b&gt; &amp; $1_a$ \\$:"), "{svg}");
    }
}

#[test]
fn summaries_match_figures_worked_by_hand() {
    let summary = Summary::of([5.0, 1.0, 3.0]).unwrap();
    assert_eq!([0.0, 0.25, 0.5, 1.0].map(|level| summary.quantile(level)), [1.0, 2.0, 3.0, 5.0]);
    assert_eq!(summary.mean(), 3.0);
    assert!((summary.deviation().unwrap() - 2.0).abs() < 1e-15);
    assert!((summary.standard_error().unwrap() - 2.0 / 3f64.sqrt()).abs() < 1e-15);
    assert_eq!(Summary::of([1.0]).unwrap().deviation(), None);
}
