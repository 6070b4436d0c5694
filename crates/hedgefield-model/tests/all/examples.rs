//! The shipped models against their equations.

use std::path::Path;

use hedgefield::population::{Allowed, Sense};
use hedgefield_model::{Loaded, Source, load};

use crate::{assert_close, step};

fn shipped(name: &str) -> Loaded {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../models").join(name);
    load(&Source::read(&path).unwrap(), &[]).unwrap()
}

#[test]
fn sis() {
    let loaded = shipped("sis.toml");
    assert_eq!(loaded.model.allowed, [Allowed::Any, Allowed::Actions(vec![0])]);
    assert_eq!(loaded.model.sense, Sense::Reward);
    for (s, free) in [(0.0, 1.0), (0.1, 1.0), (0.6, 0.3), (1.0, 0.0)] {
        let rows = step(&loaded, &[s, 1.0 - s], &[free, 1.0 - free, 1.0, 0.0]).unwrap();
        for (row, rate) in rows.iter().zip([0.5, 0.81, 1.8]) {
            let i = 1.0 - s;
            let next = f64::min(0.7 * i + rate * i * s * free, 1.0);
            assert_close(row, &[-i - 0.5 * s * (1.0 - free), 1.0 - next, next]);
        }
    }
}

#[test]
fn seir() {
    let loaded = shipped("seir.toml");
    for ([s, e, i, r], free) in [([0.4, 0.3, 0.2, 0.1], 0.7), ([0.25, 0.0, 0.75, 0.0], 1.0)] {
        let rows = step(&loaded, &[s, e, i, r], &[free, 1.0 - free, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0]).unwrap();
        for (row, rate) in rows.iter().zip([0.5, 0.81, 1.8]) {
            let exposed = s * f64::min(1.0, rate * i * free);
            let reward = -i - 0.85 * s * (1.0 - free);
            assert_close(row, &[reward, s - exposed, 0.5 * e + exposed, 0.8 * i + 0.5 * e, r + 0.2 * i]);
        }
    }
}

#[test]
fn systemic_risk() {
    let (shares, policy) = ([0.2, 0.5, 0.3], [0.0, 0.5, 0.5, 0.2, 0.3, 0.5, 1.0, 0.0, 0.0]);
    let rows = step(&shipped("systemic-risk.toml"), &shares, &policy).unwrap();
    for (shock, row) in rows.iter().enumerate() {
        let mut expected = [-(0.04 + 0.25 + 0.09) - 0.4, 0.0, 0.0, 0.0];
        for (pair, chance) in policy.iter().enumerate() {
            let landing = (pair / 3 + pair % 3 + shock).saturating_sub(2).min(2);
            expected[1 + landing] += shares[pair / 3] * chance;
        }
        assert_close(row, &expected);
    }
}

#[test]
fn coin_toss() {
    let mut shares = [0.0; 11];
    shares[4] = 1.0;
    let rows = step(&shipped("coin-toss.toml"), &shares, &[0.0, 0.0, 1.0].repeat(11)).unwrap();
    for (heads, row) in rows.iter().enumerate() {
        let mut expected = [0.0; 12];
        (expected[0], expected[1 + heads]) = (if heads > 4 { 1.0 } else { -1.0 }, 1.0);
        assert_close(row, &expected);
    }
}

#[test]
fn the_schema_lists_the_sections_and_their_options() {
    let schema: serde_json::Value = serde_json::from_str(&hedgefield_model::schema()).unwrap();
    assert_eq!(schema["required"], serde_json::json!(["states"]));
    assert_eq!(schema["additionalProperties"], false);
    let plain = &schema["properties"]["parameters"]["additionalProperties"]["anyOf"][0]["anyOf"];
    assert_eq!([&plain[0]["type"], &plain[1]["type"]], ["number", "string"]);
    assert_eq!(schema["properties"]["states"]["anyOf"][0]["type"], "array");
    assert!(schema["$defs"]["AmbiguityOptions"]["properties"]["radius"].is_object());
}
