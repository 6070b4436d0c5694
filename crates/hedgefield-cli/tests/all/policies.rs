//! Saved policies and `act`, against the closed form of `repair.toml`.
//!
//! The adversary moves a quarter of the law to the larger shock, so 0.25 of the sound break. Fixing is
//! best: a broken agent costs b = 1.2 + s / 2 and a sound one s = (0.75 s + 0.25 b) / 2.

use std::fs;
use std::io::{Cursor, Read, Write};

use hedgefield_cli::Saved;
use hedgefield_report::{Archive, write_policy};
use serde_json::{Value, json};

use super::Desk;

const SOUND: f64 = 4.0 / 15.0;
const BROKEN: f64 = 4.0 / 3.0;
const EVEN: &[u8] = include_bytes!("../data/version-1-even.npz");
const FITTED: &[u8] = include_bytes!("../data/version-1-fitted.npz");

pub fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("repair.toml", include_str!("../data/repair.toml"));
    fs::write(desk.path("even.npz"), EVEN).unwrap();
    fs::write(desk.path("fitted.npz"), FITTED).unwrap();
    desk
}

#[track_caller]
pub fn near(found: &Value, expected: f64, within: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() <= within, "{found} is not {expected}");
}

#[test]
fn act_gives_the_closed_form_off_the_grid_from_old_and_new_files() {
    let desk = desk();
    desk.text("solve repair.toml --out new.npz");
    for (file, at) in [("even", "sound=0.63,broken=0.37"), ("new", "broken=370 --at sound=630")] {
        let answer = desk.json(&format!("act {file}.npz --at {at}"));
        near(&answer["value"], 0.63 * SOUND + 0.37 * BROKEN, 1e-6);
        near(&answer["worst_law"][1], 0.75, 1e-12);
        let law = |wait: f64, fix: f64| json!({ "wait": wait, "idle": 0.0, "fix": fix });
        assert_eq!(answer["policy"], json!({ "sound": law(1.0, 0.0), "broken": law(0.0, 1.0) }));
        assert_eq!(answer["runner_up"]["policy"]["broken"], law(0.5, 0.5));
        near(&answer["runner_up"]["margin"], 0.37 / 2.0 * (1.0 + BROKEN / 2.0 - BROKEN), 1e-6);
        assert_eq!(answer["method"], "exact");
    }
    near(&desk.json("act even.npz")["value"], 0.75 * SOUND + 0.25 * BROKEN, 1e-6);
    assert_eq!(desk.json("act even.npz --at sound=1")["runner_up"], Value::Null);
}

#[test]
fn each_step_of_a_horizon_has_its_own_decision() {
    let desk = desk();
    let first = desk.json("act fitted.npz");
    near(&first["value"], 0.25 * 1.2 + 0.75 * 0.125, 1e-12);
    assert_eq!(first["policy"]["broken"]["fix"], 1.0);
    let last = desk.json("act fitted.npz --step 1");
    assert_eq!(last["policy"]["broken"]["wait"], 1.0);
    // Idling ties with waiting, but is no alternative.
    near(&last["runner_up"]["margin"], 0.25 * 0.5 * 0.2, 1e-12);
    assert!(desk.refusal("act fitted.npz --step 2", 2).contains("use 0 to 1"));
}

#[test]
fn a_population_that_no_path_comes_near_is_outside() {
    let desk = desk();
    desk.text("solve repair.toml --set policy.broken=['fix'] --out p.npz");
    let outside = |line: &str| desk.json(line)["outside_region"] == true;
    assert!(!outside("act p.npz") && !outside("act even.npz --at broken=1"));
    assert!(outside("act p.npz --at broken=0.9,sound=0.1") && outside("act p.npz --at sound=1"));
    assert!(desk.text("act p.npz --at broken=1").contains("OUTSIDE"));
}

#[test]
fn what_is_not_a_population_is_refused() {
    let desk = desk();
    for (at, complaint) in [
        ("sound=0.9", "sum to 0.9"),
        ("sound=0", "sum to 0"),
        ("sound=900.5,broken=10", "whole head counts"),
        ("sound=1.0,broken=1.0", "not clearly a head count"),
        ("sound=2.000,broken=15", "not clearly a head count"),
        ("sound=2,000,broken=15", "`000` is not STATE=NUMBER"),
        ("Sound=1", "the states are sound, broken"),
        ("sound=0.5,sound=0.5", "twice"),
        ("sound=1.5,broken=-0.5", "negative"),
        ("sound=nan", "finite"),
        ("sound=1e308,broken=1e308", "sum to inf"),
    ] {
        let said = desk.refusal(&format!("act even.npz --at {at}"), 2);
        assert!(said.contains(complaint), "{at}: {said}");
    }
    desk.text("solve sis.toml --out sis.npz");
    assert!(desk.refusal("act sis.npz", 2).contains("no `start`"));
}

#[test]
fn a_policy_keeps_its_edits_and_its_bytes() {
    let desk = desk();
    let solve = |out: &str| {
        desk.answer(&format!(
            "solve hospital.toml --set solve.planner=grid --set grid.max_points=700 --set discount=0.8 {out}"
        ))
    };
    solve("--out a.npz --threads 1");
    solve("--out b.npz --threads 3");
    let bytes = fs::read(desk.path("a.npz")).unwrap();
    assert!(bytes == fs::read(desk.path("b.npz")).unwrap());
    let Saved { policy, loaded } = Saved::open(&desk.path("a.npz")).unwrap();
    assert_eq!(policy.model().criterion.discount(), 0.8);
    assert_eq!(policy.options().grid.action_resolution, Some(10));
    let mut again = Vec::new();
    write_policy(&mut again, &policy, Some(&loaded.text())).unwrap();
    assert!(bytes == again);
    assert!(desk.refusal("solve sis.toml --out sis.toml", 2).contains("the model file itself"));
}

#[test]
fn a_large_policy_is_saved_and_listed_whole_and_checked_to_its_end() {
    let desk = desk();
    desk.text("solve repair.toml --set grid.resolution=9000 --set horizon=90 --out p.npz --table p.csv");
    let policy = Saved::open(&desk.path("p.npz")).unwrap().policy;
    let table = desk.read("p.csv");
    assert_eq!(table.lines().count(), 1 + 90 * 9001);
    for (row, line) in table.lines().skip(1).enumerate().step_by(97) {
        let (step, entry) = (row / 9001, row % 9001);
        let (value, choice) = policy.at_step(step, entry);
        let expected = [&[step as f64][..], &policy.population(entry), &[value], &choice].concat();
        assert_eq!(Vec::from_iter(line.split(',').map(super::number)), expected);
    }
    let mut bytes = fs::read(desk.path("p.npz")).unwrap();
    bytes[90 * 9001 * 8] ^= 1;
    assert!(complaint(&bytes).contains("`values` cannot be read (Invalid checksum)"));
}

#[test]
fn a_policy_without_a_text_takes_its_model_from_the_caller() {
    let Saved { policy, loaded } = Saved::read("even", &EVEN).unwrap();
    let mut bytes = Vec::new();
    write_policy(&mut bytes, &policy, None).unwrap();
    assert!(complaint(&bytes).contains("written as code"));
    let open = |model| Archive::read(&bytes).unwrap().into_policy(model);
    assert_eq!(open(&loaded.model).unwrap().grid().unwrap().record(), policy.grid().unwrap().record());
    let mut other = loaded.model.clone();
    other.shock.law = vec![0.4, 0.6].into();
    assert!(open(&other).err().unwrap().to_string().contains("shock_law"));
}

#[test]
fn a_batch_decides_as_act_does_and_names_its_first_bad_row() {
    let desk = desk();
    desk.text("solve sis.toml --set ambiguity.radius=0.3 --set discount=0.95 --out p.npz");
    let policy = Saved::open(&desk.path("p.npz")).unwrap().policy;
    let mut rows: Vec<f64> = (0..=1500).map(|at| f64::from(at) / 1500.0).flat_map(|s| [s, 1.0 - s]).collect();
    let singly: Vec<f64> = rows.chunks(2).flat_map(|row| policy.act(row, None, 0).unwrap().policy).collect();
    assert!(singly.chunks(4).any(|law| law != &singly[..4]));
    assert_eq!(policy.act_many(&rows, &[], 0, &hedgefield::Silent).unwrap(), singly);
    assert!(
        policy.act_many(&[], &[], 0, &hedgefield::Silent).unwrap().is_empty()
            && policy.act_many(&rows[1..], &[], 0, &hedgefield::Silent).is_err()
    );
    rows[2900] = 7.0;
    for bad in [[0.5, 0.6], [1.5, -0.5], [f64::NAN, 1.0]] {
        rows[1400..1402].copy_from_slice(&bad);
        assert!(
            policy
                .act_many(&rows, &[], 0, &hedgefield::Silent)
                .unwrap_err()
                .to_string()
                .starts_with("populations.700")
        );
        assert!(policy.act(&bad, None, 0).is_err());
    }
}

fn complaint(bytes: &[u8]) -> String {
    Saved::read("p.npz", &bytes).err().expect("the file is refused").to_string()
}

/// `file` with the first `from` in one array replaced by as many bytes, under a sound checksum.
fn altered(file: &[u8], array: &str, from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(Cursor::new(file)).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["header", "model", "laws", "values", "choices"] {
        let mut bytes = Vec::new();
        old.by_name(&format!("{name}.npy")).unwrap().read_to_end(&mut bytes).unwrap();
        if name == array {
            let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
            bytes[at..at + from.len()].copy_from_slice(to);
        }
        new.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        new.write_all(&bytes).unwrap();
    }
    new.finish().unwrap().into_inner()
}

#[test]
fn foreign_newer_and_inconsistent_files_are_refused() {
    for (file, array, from, to, expected) in [
        (EVEN, "header", "hedgefield-policy", "something-else-is", "not a saved policy"),
        (EVEN, "header", r#""version":1"#, r#""version":3"#, "upgrade"),
        (EVEN, "header", "population", "poppy-seed", "unknown kind"),
        (EVEN, "header", r#""even","resolution":4"#, r#""even","resolution":5"#, "one for each point"),
        (EVEN, "header", r#""law_counts":[1,6]"#, r#""law_counts":[2,5]"#, "laws"),
        (FITTED, "header", r#""knots":[0.0"#, r#""knots":[9.0"#, "knots rising"),
        (EVEN, "model", "resolution", "revolution", "the model in it is invalid"),
        (EVEN, "model", "discount = 0.5", "discount = 0.6", "differ in `discount`"),
        (EVEN, "values", "(1,5,), }           ", "(1,99999999999999),}", "size that its shape gives"),
        (EVEN, "values", "<f8", "<i8", "not of type <f8"),
        (EVEN, "choices", "\x05\0\0\0", "\x06\0\0\0", "name no policy"),
    ] {
        let said = complaint(&altered(file, array, from.as_bytes(), to.as_bytes()));
        assert!(said.contains(expected), "{to}: {said}");
    }
    let desk = desk();
    assert!(desk.refusal("act sis.toml", 2).contains("sis.toml: it is not a saved policy"));
    assert!(desk.refusal("act absent.npz", 2).contains("absent.npz: it cannot be read"));
}

#[test]
fn no_cut_and_no_flipped_byte_gives_another_policy() {
    let original = Saved::read("", &FITTED).unwrap().policy;
    for at in 0..FITTED.len() {
        assert!(complaint(&FITTED[..at]).contains("truncated"), "{at}");
        let mut flipped = FITTED.to_vec();
        flipped[at] ^= 0xff;
        assert!(
            Saved::read("", &flipped).ok().is_none_or(
                |saved| saved.policy.grid().unwrap().record() == original.grid().unwrap().record()
            ),
            "{at}"
        );
    }
}
