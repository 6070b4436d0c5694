//! A restless bandit through every command, and the best possible value in `solve`'s answer.

use crate::Desk;

/// Each machine in repair is mended with chance 0.5, and works for ten steps on average. So at best half of them work.
const MACHINES: &str = r#"states = ["up", "down"]
actions = ["wait", "repair"]
average = true
reward = "up"
start = { up = 1 }
limits.crew = "repair == 0.1"
transition = [
    { from = "up", to = "down", probability = 0.1 },
    { from = "down", to = "up", probability = "0.5 * is(repair)" },
]
"#;

#[test]
fn a_bandit_is_solved_saved_and_followed() {
    let desk = Desk::new();
    desk.write("m.toml", MACHINES);
    let near = |found: &serde_json::Value, expected: f64, slack: f64| {
        assert!((found.as_f64().unwrap() - expected).abs() < slack, "{found}, expected {expected}");
    };
    let solved = desk.json("solve m.toml --out p.npz");
    assert!(solved["planner"] == "linear-programme" && solved["best_possible"]["proved"] == true, "{solved}");
    near(&solved["best_possible"]["value"], 0.5, 1e-7);
    near(&solved["value"], 0.5, 1e-4);
    near(&desk.json("act p.npz --at up=0.6,down=0.4")["policy"]["down"]["repair"], 0.25, 1e-3);
    near(&desk.json("simulate p.npz --agents 1000 --paths 4")["value"], 0.5, 0.01);
    assert!(desk.text("solve m.toml").contains("Best possible"));
    let refusal = desk.refusal("solve m.toml --set reward=up^2 --set solve.planner=linear-programme", 2);
    assert!(refusal.contains("not a restless bandit"), "{refusal}");
}
