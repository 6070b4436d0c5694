//! `--set`, `--unset`, and the text that results.

use hedgefield::options::Projection;
use hedgefield_model::{Edit, Source};

use crate::{SIS, WALK, assert_says, load, step};

#[test]
fn edits_apply_in_order() {
    let edits = [
        "grid.projection=nearest",
        "ambiguity.radius=9",
        "ambiguity.radius",
        "learn.updates = 3e6",
        "study.radii=[0, 1]",
    ];
    let options = load(SIS, &edits).unwrap().options;
    assert_eq!(options.grid.projection, Projection::Nearest);
    assert_eq!(options.ambiguity.radius, 0.0);
    assert_eq!(options.learn.unwrap().updates, Some(3_000_000));
    assert_eq!(options.study.radii, Some(vec![0.0, 1.0]));
}

#[test]
fn list_entries_are_counted_from_zero() {
    let loaded =
        load(SIS, &["transition.0", "transition.0.probability=2 * recovery", "shock.values.1=7"]).unwrap();
    assert_eq!(loaded.model.shock.values, [[0.5], [7.0]]);
    assert_eq!(step(&loaded, &[0.0, 1.0], &[1.0, 0.0, 1.0, 0.0]).unwrap()[0], [-1.0, 0.6, 0.4]);
}

#[test]
fn errors_point_at_the_argument() {
    for (edit, words) in [
        ("ambiguity.radus=1", "did you mean `radius`?"),
        ("parameters.recovry=1", "did you mean `recovery`?"),
        ("ambiguity={ radius = -1 }", "-1 is not allowed"),
        ("definitions.spare=1", "nothing uses the definition `spare`"),
        ("discount=half", "use a number"),
        ("discount.x=1", "no `x` inside"),
        ("transition.5.flow=1", "no entry `5`"),
        ("grid..x=1", "not a key"),
        ("shock.lw", "did you mean `law`?"),
        ("learn.seeds", "there is no `learn` to unset"),
    ] {
        assert_says(load(SIS, &["name=first", edit, "name=last"]), &[&format!("set {edit}"), words]);
    }
    let source = Source { name: "model.toml".into(), text: SIS.into() };
    assert_says(hedgefield_model::load(&source, &[Edit::Set("discount".into())]), &["key=value"]);
}

#[test]
fn the_text_loads_to_the_same_model() {
    let first =
        load(WALK, &["cost=state + 0.1 * action", "grid.resolution=7", "policy.mid.up=[0, 0.3]"]).unwrap();
    let second = hedgefield_model::load(&Source { name: "other".into(), text: first.text() }, &[]).unwrap();
    assert_eq!((first.model.name.as_str(), second.model.name.as_str()), ("model", "model"));
    assert_eq!(second.model.states.names, ["low", "mid", "high"]);
    assert_eq!((&first.options, &first.model.allowed), (&second.options, &second.model.allowed));
    let [first, second] =
        [first, second].map(|loaded| step(&loaded, &[0.2, 0.3, 0.5], &[0.7, 0.3].repeat(3)));
    assert_eq!(first.unwrap(), second.unwrap());
}

#[test]
fn windows_files_read_the_same() {
    let saved = format!("\u{feff}{}", SIS.replace('\n', "\r\n"));
    assert_eq!(load(&saved, &[]).unwrap().text(), load(SIS, &[]).unwrap().text());
}
