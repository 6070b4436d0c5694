//! A winter season on the grid planner, against a search of the whole tree of levels and shocks.

use std::f64::consts::PI;
use std::sync::Arc;

use hedgefield::population::{
    Allowed, Batch, Calendar, Criterion, Domain, Dynamics, Function, Lever, Sense, Shock, Space, Step,
    Structure,
};
use hedgefield::{Model, Options, Silent};
use hedgefield_report::{Archive, write_policy};

use crate::Desk;

const WINTER: &str = r#"
states = ["S", "E", "I", "H", "R"]
horizon = 4
duration = 7
population = 60e6
start = { S = 0.8, E = 0.004, I = 0.004, H = 0.0002, R = 0.1918 }
cost = "300 * deaths + 0.004 * lockdown^2 + 0.002 * (lockdown - previous(lockdown))^2 + 0.1 * jabs + 10 * max(H - 0.0006, 0)"
final_cost = "0.6 * (E + I) + 30 * H"
definitions = { season = "1 + 0.25 * cos(2 * pi * (time - 70) / 365)" }
outcomes = { deaths = "0.01 * H" }
labels = { H = "In hospital" }
calendar = { start = 2026-11-02, unit = "day" }
shock = { values = [0.8, 1, 1.35], law = [0.3, 0.5, 0.2] }
ambiguity = { kind = "total-variation" }
transition = [
    { from = "S", to = "E", rate = "0.34 * shock * season * (1 - 0.6 * lockdown) * I" },
    { from = "S", to = "R", rate = "0.7 * jabs" },
    { from = "E", to = "I", rate = 0.4 },
    { from = "I", to = "H", rate = 0.005 },
    { from = "I", to = "R", rate = 0.245 },
    { from = "H", to = "R", rate = 0.1 },
]
levers.lockdown = { levels = [0, 0.5, 1], start = 0 }
"#;

const DOSES: &str = "stocks.doses = { start = 0.05, change = \"0.00001 * time - jabs\" }\n";
const STOCKPILE: &str = "limits.stockpile = \"duration * jabs <= doses\"\n";

const START: [f64; 5] = [0.8, 0.004, 0.004, 0.0002, 0.1918];
const LEVELS: [f64; 3] = [0.0, 0.5, 1.0];
const SHOCKS: [f64; 3] = [0.8, 1.0, 1.35];
const LAW: [f64; 3] = [0.3, 0.5, 0.2];
const SCHEDULE: [f64; 4] = [0.003, 0.002, 0.001, 0.0];

/// One week by the classical Runge-Kutta method: the next shares, and the cost.
fn week(shares: [f64; 5], step: usize, [previous, lockdown, jabs, shock]: [f64; 4]) -> ([f64; 5], f64) {
    const PARTS: usize = 28;
    let slopes = |time: f64, [s, e, i, h, ..]: [f64; 6]| {
        let season = 1.0 + 0.25 * (2.0 * PI * (time - 70.0) / 365.0).cos();
        let (caught, protected) = (0.34 * shock * season * (1.0 - 0.6 * lockdown) * i * s, 0.7 * jabs * s);
        let measures = 0.004 * lockdown.powi(2) + 0.002 * (lockdown - previous).powi(2) + 0.1 * jabs;
        let cost = 3.0 * h + measures + 10.0 * (h - 0.0006).max(0.0);
        let recovered = protected + 0.245 * i + 0.1 * h;
        [-caught - protected, caught - 0.4 * e, 0.4 * e - 0.25 * i, 0.005 * i - 0.1 * h, recovered, cost]
    };
    let along =
        |from: [f64; 6], by: f64, slope: [f64; 6]| std::array::from_fn(|at| from[at] + by * slope[at]);
    let (mut now, part) = (std::array::from_fn(|at| *shares.get(at).unwrap_or(&0.0)), 7.0 / PARTS as f64);
    for time in (0..PARTS).map(|done| 7.0 * step as f64 + part * done as f64) {
        let a = slopes(time, now);
        let b = slopes(time + part / 2.0, along(now, part / 2.0, a));
        let c = slopes(time + part / 2.0, along(now, part / 2.0, b));
        let d = slopes(time + part, along(now, part, c));
        now = along(now, part / 6.0, std::array::from_fn(|at| a[at] + 2.0 * (b[at] + c[at]) + d[at]));
    }
    (std::array::from_fn(|at| now[at]), now[5])
}

/// The least worst-case cost from a situation, and the level that gives it.
fn search(shares: [f64; 5], step: usize, previous: f64, jabs: [f64; 4], radius: f64) -> (f64, f64) {
    if step == jabs.len() {
        return (0.6 * (shares[1] + shares[2]) + 30.0 * shares[3], previous);
    }
    let worth = |lockdown: f64| {
        let costs = SHOCKS.map(|shock| {
            let (next, cost) = week(shares, step, [previous, lockdown, jabs[step], shock]);
            cost + search(next, step + 1, lockdown, jabs, radius).0
        });
        // The mildest shock is the cheapest, and has more chance than the adversary may move.
        assert!(costs.is_sorted() && radius <= LAW[0]);
        let mean: f64 = costs.iter().zip(LAW).map(|(cost, chance)| cost * chance).sum();
        (mean + radius * (costs[2] - costs[0]), lockdown)
    };
    LEVELS.map(worth).into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn by_step(name: &str, values: [f64; 4]) -> String {
    format!("parameters.{name} = {{ by = \"step\", values = {values:?} }}\n")
}

fn assert_near(found: &serde_json::Value, exact: f64) {
    assert!((found.as_f64().unwrap() / exact - 1.0).abs() < 2e-3, "{found} for {exact}");
}

#[test]
fn the_default_plan_matches_the_search_and_decides_any_situation() {
    let desk = Desk::new();
    desk.write("w.toml", &[WINTER, &by_step("jabs", SCHEDULE), DOSES].concat());
    let solved = desk.json("solve w.toml --set ambiguity.radius=0.15 --out p.npz");
    let (exact, level) = search(START, 0, 0.0, SCHEDULE, 0.15);
    assert_near(&solved["value"], exact);
    assert_eq!(solved["levers"]["lockdown"], level);
    let (shares, _) = week(START, 0, [0.0, 0.5, SCHEDULE[0], 1.35]);
    let at = Vec::from_iter(
        ["S", "E", "I", "H", "R"].iter().zip(shares).map(|(name, own)| format!("{name}={own}")),
    );
    let act = format!("act p.npz --step 1 --at {}", at.join(","));
    for previous in [0.0, 0.8] {
        let today = desk.json(&format!("{act} --previous lockdown={previous}"));
        let (exact, level) = search(shares, 1, previous, SCHEDULE, 0.15);
        assert_near(&today["value"], exact);
        assert_near(&today["stocks"]["doses"], 0.05 + 0.00001 * 24.5 - 7.0 * SCHEDULE[0]);
        assert_eq!((&today["levers"]["lockdown"], &today["date"]), (&level.into(), &"2026-11-09".into()));
    }
    let text = desk.text(&format!("{act} --previous lockdown=1 --stocks doses=0.04"));
    assert!(
        ["2026-11-09", "In hospital", "Heads", "EXPECTS doses = 0.0292"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
    for (flags, complaint) in [
        ("", "needed for `lockdown` at step 1"),
        ("--previous lockdown=2", "cannot have been 2"),
        ("--previous jabs=0", "`jabs` is not a remembered lever"),
        ("--previous lockdown=0 --stocks doses=0.001", "the stock goes to -0.012"),
    ] {
        let said = desk.run(&format!("{act} {flags}"));
        assert!(said.code != Some(0) && said.stderr.contains(complaint), "{flags}: {}", said.stderr);
    }
}

#[test]
fn every_way_to_fix_the_schedule_gives_the_same_plan() {
    let desk = Desk::new();
    let pinned = "levers.jabs = { min = 0, max = 0.004 }\nlimits.fixed = \"jabs == plan[step]\"\n";
    let ways = [
        ([&by_step("jabs", SCHEDULE), DOSES].concat(), SCHEDULE),
        ([&by_step("plan", SCHEDULE), pinned, DOSES, STOCKPILE].concat(), SCHEDULE),
        (["levers.jabs = { levels = [0.001] }\n", DOSES, STOCKPILE].concat(), [0.001; 4]),
        (["levers.jabs = { min = 0.001, max = 0.001 }\n", DOSES, STOCKPILE].concat(), [0.001; 4]),
    ];
    let solve = |way: &str| {
        desk.write("w.toml", &[WINTER, way].concat());
        desk.answer("solve w.toml --set grid.resolution=3")
    };
    for (way, jabs) in ways {
        let (solved, plain) = (solve(&way), solve(&by_step("jabs", jabs)));
        for key in ["value", "simulated_value"] {
            let ratio = solved[key].as_f64().unwrap() / plain[key].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-6, "{way}: {solved} for {plain}");
        }
        assert!(
            solved["levers"]
                .get("jabs")
                .is_none_or(|today| (today.as_f64().unwrap() - jabs[0]).abs() < 1e-12)
        );
    }
}

#[test]
fn a_schedule_that_cannot_be_kept_and_a_stock_that_is_steered_are_refused() {
    let desk = Desk::new();
    let (too_many, free) =
        ("levers.jabs = { levels = [0.002] }\n", "levers.jabs = { min = 0, max = 0.004 }\n");
    for (way, complaints) in [
        ([too_many, STOCKPILE], ["no decision can meet the limit `stockpile`", "in step 3"]),
        ([too_many, ""], ["the stock goes to -0.002", "in step 3"]),
        ([free, STOCKPILE], ["no axis for `doses`", "paths planner"]),
    ] {
        desk.write("w.toml", &[WINTER, DOSES, &way.concat()].concat());
        let said = desk.refusal("solve w.toml --set solve.planner=grid", 2);
        assert!(complaints.iter().all(|complaint| said.contains(complaint)), "{said}");
    }
}

/// The same model as code, with its schedule and the weight of the hospital in its final cost.
#[derive(Clone, Copy)]
struct Coded([f64; 4], f64);

impl Dynamics for Coded {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        for (case, (shock, &size)) in
            (0..batch.len()).flat_map(|case| SHOCKS.iter().enumerate().map(move |own| (case, own)))
        {
            let inputs = [batch.previous(0)[case], batch.lever(0)[case], self.0[batch.step()], size];
            let (next, cost) =
                week(std::array::from_fn(|state| batch.share(state)[case]), batch.step(), inputs);
            (0..5).for_each(|state| step.next_mut(shock, state)[case] = next[state]);
            // A constant, which the fit takes out and puts back.
            step.payoff_mut(shock)[case] = cost + 10.0;
        }
        Ok(())
    }

    fn work(&self) -> f64 {
        50.0
    }
}

impl Function for Coded {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> hedgefield::Result<()> {
        for (case, value) in values.iter_mut().enumerate() {
            *value = 0.6 * (batch.share(1)[case] + batch.share(2)[case]) + self.1 * batch.share(3)[case];
        }
        Ok(())
    }
}

fn coded(code: Coded) -> Model {
    let lockdown = Lever {
        name: "lockdown".into(),
        by: vec![],
        domain: Domain::Levels(LEVELS.into()),
        start: Some(0.0),
    };
    let model = Model {
        name: "Winter".into(),
        states: Space::named(&["S", "E", "I", "H", "R"]),
        actions: Space::named(&["none"]),
        allowed: vec![Allowed::Any; 5],
        shock: Shock::scalar(&SHOCKS, &LAW),
        criterion: Criterion::Horizon { steps: 4, discount: 1.0 },
        sense: Sense::Cost,
        start: Some(START.into()),
        dynamics: Arc::new(code),
    };
    model.with(Structure {
        calendar: Calendar { duration: 7.0, varies: true, ..Calendar::default() },
        levers: vec![lockdown],
        final_payoff: Some(Arc::new(code)),
        ..Structure::default()
    })
}

#[test]
fn a_coded_season_is_solved_and_known_again_by_every_step_and_its_final_cost() {
    let (model, mut options) = (coded(Coded(SCHEDULE, 30.0)), Options::default());
    options.grid.max_points = Some(250);
    options.solve.planner = hedgefield::options::Planner::Grid;
    let solution = hedgefield::solve(&model, &options, &Silent).unwrap();
    let exact = search(START, 0, 0.0, SCHEDULE, 0.0).0;
    assert_near(&(solution.policy.verdict().unwrap().value - 40.0).into(), exact);
    // The grid is coarse, but would be out by 10 if the constant were also taken from the final cost.
    assert!((solution.value - 40.0 - exact).abs() < 0.01, "{} for {exact}", solution.value);
    let mut saved = Vec::new();
    write_policy(&mut saved, &solution.policy, None).unwrap();
    let open = |code| Archive::read(&saved).unwrap().into_policy(&coded(code));
    assert_eq!(
        open(Coded(SCHEDULE, 30.0)).unwrap().grid().unwrap().record(),
        solution.policy.grid().unwrap().record()
    );
    for (code, complaint) in
        [(Coded(SCHEDULE, 31.0), "final_cost"), (Coded([0.003, 0.002, 0.002, 0.0], 30.0), "in step 2")]
    {
        let said = open(code).err().unwrap().to_string();
        assert!(said.contains(complaint), "{said}");
    }
}
