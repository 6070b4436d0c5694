//! An MDP's labels that look like numbers.

use serde_json::json;

use super::{Desk, rows};

const VERSIONS: &str = "state,action,next_state,probability,reward
1.1,None,1.2,1,1
1.10,NA,1.1,1,20
1.2,None,1.10,1,0
";

#[test]
fn a_label_is_its_spelling() {
    let desk = Desk::new();
    for label in ["1.10", "1_0", "0x10", "1e3", "+7", "-0", "007", "true", "2024-01-01", "nan"] {
        desk.write("t.csv", &VERSIONS.replace("1.10", label));
        let solved = desk
            .json(&format!("solve t.csv --set discount=0.5 --set start={label} --out p.npz --table p.csv"));
        assert!((solved["value"].as_f64().unwrap() - 164.0 / 7.0).abs() < 1e-5, "{label}: {solved}");
        for at in [String::new(), format!("--at={label}")] {
            let decision = desk.json(&format!("act p.npz {at}"));
            assert_eq!((&decision["state"], &decision["action"]), (&json!(label), &json!("NA")));
        }
        assert!(rows(&desk.read("p.csv")).iter().any(|row| row[..2] == [label, "NA"]));
        let learn = format!(
            "learn t.csv --set average=true --set learn.updates=9999 --set learn.reference_state={label}"
        );
        assert_eq!(desk.json(&learn)["reference_state"], label);
    }
}

#[test]
fn a_sweep_tells_such_labels_apart() {
    let desk = Desk::new();
    desk.write("t.csv", VERSIONS);
    let swept = desk.json("run t.csv --set discount=0.5 --sweep start=1.1,1.10 --out study");
    assert_eq!(swept["settings"][1]["setting"]["start"], "1.10");
    assert!((swept["settings"][1]["radii"][0]["value"].as_f64().unwrap() - 164.0 / 7.0).abs() < 1e-5);
}

#[test]
fn a_whole_number_is_found_as_the_table_spells_it() {
    let desk = Desk::new();
    for table in [
        VERSIONS.replace("1.10", "2.0"),
        VERSIONS.replace("1.10", "2.0").replace("1.1", "0.0").replace("1.2", "1.0"),
    ] {
        desk.write("t.csv", &table);
        desk.text("solve t.csv --set discount=0.5 --set start=2.0 --out p.npz");
        assert_eq!(desk.json("act p.npz --at 2.0")["action"], "NA");
    }
}
