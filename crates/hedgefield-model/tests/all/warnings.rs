//! Odd models load, with a warning that names its place.

use crate::{SIS, WALK, load};

#[test]
fn likely_slips_get_one_warning() {
    let table: [(&str, &[&str], &str); 12] = [
        (SIS, &["transition.1.to=I"], "from `I` to itself"),
        (WALK, &["ambiguity.radius=0.1"], "a radius changes nothing"),
        (SIS, &["shock.values=[2]", "shock.law=[1]", "study.radii=[0, 1]"], "a radius changes nothing"),
        (SIS, &["shock.values=[2, 2]", "ambiguity.radius=1"], "a radius changes nothing"),
        (SIS, &["transition.0.flow=0"], "nothing uses the shock\n --> model.toml:9:"),
        (&format!("{WALK}[definitions]\nspare = 'noise'"), &["next=state"], "nothing uses the noise"),
        (WALK, &["cost=state == mid"], "`is(mid)`"),
        (WALK, &["cost=if(up != action, 1, 2)"], "`is(up)`"),
        (WALK, &["cost=x > mid", "definitions.x=state[0]"], "`is(mid)`"),
        (SIS, &["grid.max_points=500"], "only a fitted grid"),
        (SIS, &["grid.agreement=0.1", "start.S=1", "grid.resolution=5"], "only a fitted grid"),
        (SIS, &["grid.agreement=0.1", "start.S=1", "grid.projection=nearest"], "only a fitted grid"),
    ];
    for (text, edits, words) in table {
        let warnings = load(text, edits).unwrap().warnings;
        let says = |text: String| text.starts_with("warning: ") && text.contains(words) && text.contains('^');
        assert!(warnings.len() == 1 && says(warnings[0].to_string()), "{edits:?}: {warnings:?}");
    }
}

#[test]
fn sound_models_get_none() {
    let table: [(&str, &[&str]); 3] = [
        (SIS, &["shock.values=[2, 2, 3]", "shock.law=[0.5, 0.5, 0]", "ambiguity.radius=1"]),
        (SIS, &["start.S=1", "grid.max_points=500", "grid.agreement=0.1"]),
        (WALK, &["next=state", "cost=mean(noise) + (state == 1) + (low < mid)"]),
    ];
    for (text, edits) in table {
        assert_eq!(load(text, edits).unwrap().warnings, [], "{edits:?}");
    }
}
