//! What the commands write, and what they leave alone.

use crate::{Desk, number, rows};

#[test]
fn every_template_is_a_valid_model() {
    let desk = Desk::new();
    let names: Vec<String> = serde_json::from_value(desk.json("new")["templates"].clone()).unwrap();
    assert_eq!(names.len(), std::fs::read_dir(desk.path("")).unwrap().count(), "a model is no template");
    for name in names {
        let file = format!("{name}.toml");
        let shipped = desk.read(&file);
        std::fs::remove_file(desk.path(&file)).unwrap();
        desk.text(&format!("new {name}"));
        assert_eq!(desk.read(&file), shipped);
        assert!(desk.text(&format!("check {file}")).contains("valid"));
    }
}

#[test]
fn a_model_is_never_overwritten_unasked() {
    let desk = Desk::new();
    desk.write("mine.toml", "mine");
    assert!(desk.refusal("new sis --out mine.toml", 2).contains("--force"));
    assert_eq!(desk.read("mine.toml"), "mine");
    desk.text("new sis --out mine.toml --force");
    desk.refusal("solve mine.toml --table ./mine.toml", 2);
    assert_eq!(desk.read("mine.toml"), desk.read("sis.toml"));
    assert!(desk.refusal("new sir", 2).contains("systemic-risk"));
}

#[test]
fn check_gives_the_papers_sizes() {
    let desk = Desk::new();
    for (model, points, policies) in [("sis", 13, 11), ("seir", 165, 11), ("systemic-risk", 21, 216)] {
        let size = desk.json(&format!("check {model}.toml"));
        assert_eq!((size["grid_points"].as_u64(), size["policies"].as_u64()), (Some(points), Some(policies)));
    }
}

#[test]
fn the_schema_describes_a_model_file() {
    let schema: serde_json::Value = serde_json::from_str(&Desk::new().text("schema")).unwrap();
    assert!(schema["properties"]["ambiguity"].is_object());
    let published: serde_json::Value =
        serde_json::from_str(include_str!("../../../../docs/model.schema.json")).unwrap();
    assert!(schema == published, "run `hedgefield schema > docs/model.schema.json`");
}

#[test]
fn the_policy_table_has_a_row_for_each_point() {
    let desk = Desk::new();
    let answer = desk.json("solve sis.toml --table policy.csv");
    let table = desk.read("policy.csv");
    let header = "share.S,share.I,value,policy.S.free,policy.S.distance,policy.I.free,policy.I.distance";
    assert_eq!(table.lines().next(), Some(header));
    let rows = rows(&table);
    let mean = rows.iter().map(|row| number(row[2])).sum::<f64>() / 13.0;
    assert!(rows.len() == 13 && (mean - answer["value"].as_f64().unwrap()).abs() < 1e-12);
    for row in rows {
        assert!(
            [0, 3, 5].iter().all(|&at| (number(row[at]) + number(row[at + 1]) - 1.0).abs() < 1e-12),
            "{row:?}"
        );
    }
}

#[test]
fn an_unwritable_place_exits_with_one() {
    let desk = Desk::new();
    assert!(desk.refusal("run sis.toml --out seir.toml/study", 1).contains("seir.toml/study"));
    assert!(desk.refusal("solve sis.toml --table missing/p.csv", 1).contains("missing/p.csv"));
}

#[test]
fn a_horizon_is_named_and_its_table_has_every_step() {
    let desk = Desk::new();
    let text = desk.text("solve sis.toml --set horizon=3 --table three.csv");
    assert!(text.contains("horizon 3") && text.contains("step 0"), "{text}");
    let answer = desk.json("solve sis.toml --set horizon=2 --table two.csv");
    assert_eq!((&answer["horizon"], &answer["step"]), (&2.into(), &0.into()));
    let (three, two) = (desk.read("three.csv"), desk.read("two.csv"));
    assert!(three.starts_with("step,share.S,") && rows(&three).len() == 39 && rows(&two).len() == 26);
    // One step into three, two are left.
    for (later, shorter) in rows(&three)[13..].iter().zip(rows(&two)) {
        assert_eq!((number(later[0]) - 1.0, &later[1..]), (number(shorter[0]), &shorter[1..]));
    }
}

#[test]
fn a_shortened_table_says_where_the_rest_is() {
    let desk = Desk::new();
    let run =
        |drifts| desk.text(&format!("run sis.toml --out study --unset learn --set study.drifts={drifts}"));
    assert!(run("[0,0.1,0.2,1]").contains("3 of 4 drifts; profile.csv has them all"));
    assert!(!run("[0,0.1,1]").contains("has them all"));
}
