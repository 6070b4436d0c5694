//! The larger shipped models, against their equations written out plainly.

use crate::Desk;

/// From shares, a policy and a shock: the cost and the next shares.
type Step = fn(&[f64], &[f64], f64) -> (f64, Vec<f64>);

/// A model in which a policy is one number for each state.
struct Plain {
    start: &'static [f64],
    discount: f64,
    shocks: [(f64, f64); 3],
    levels: &'static [&'static [f64]],
    step: Step,
}

impl Plain {
    fn policies(&self) -> Vec<Vec<f64>> {
        self.levels.iter().fold(vec![vec![]], |policies, levels| {
            policies
                .iter()
                .flat_map(|head| levels.iter().map(|&level| [&head[..], &[level]].concat()))
                .collect()
        })
    }

    /// The least expected cost, by trying every policy after every history of shocks.
    fn least_cost(&self, policies: &[Vec<f64>], shares: &[f64], steps: u32) -> f64 {
        if steps == 0 {
            return 0.0;
        }
        let cost = |policy: &Vec<f64>| {
            let each = self.shocks.iter().map(|&(shock, chance)| {
                let (cost, next) = (self.step)(shares, policy, shock);
                chance * (cost + self.discount * self.least_cost(policies, &next, steps - 1))
            });
            each.sum()
        };
        policies.iter().map(cost).fold(f64::INFINITY, f64::min)
    }

    /// The mean cost of keeping to one policy, over 500 paths that are the same for every policy.
    fn constant_cost(&self, policy: &[f64]) -> f64 {
        let (mut random, mut total) = (1_u64, 0.0);
        for _ in 0..500 {
            let mut shares = self.start.to_vec();
            for step in 0..150 {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let draw = random as f64 / u64::MAX as f64;
                let [(low, first), (middle, second), (high, _)] = self.shocks;
                let shock = if draw < first {
                    low
                } else if draw < first + second {
                    middle
                } else {
                    high
                };
                let cost;
                (cost, shares) = (self.step)(&shares, policy, shock);
                total += self.discount.powi(step) * cost;
            }
        }
        total / 500.0
    }

    /// Checks the planner's value over a few steps against the search.
    fn assert_matches(&self, model: &str, steps: u32) {
        let line = format!("solve {model} --set horizon={steps} --set ambiguity.radius=0");
        let value = Desk::new().json(&line)["value"].as_f64().unwrap();
        let searched = self.least_cost(&self.policies(), self.start, steps);
        assert!((value - searched).abs() < 0.01 * searched, "{model}: {value} against {searched}");
    }
}

#[test]
fn cyber_matches_a_search() {
    let step = |shares: &[f64], switch: &[f64], attack: f64| {
        let threat = 1.0 - (-attack - 0.35 * shares[2] - 0.1 * shares[0]).exp();
        let mut next = vec![0.0; 4];
        // The first bit of a state is its health, and the second its defence.
        for (state, change) in [0.5, 0.2 * threat, 0.3, threat].into_iter().enumerate() {
            let switched = (1.0 - change) * 0.5 * switch[state];
            next[state ^ 1] += shares[state] * change;
            next[state ^ 2] += shares[state] * switched;
            next[state] += shares[state] * (1.0 - change - switched);
        }
        (0.15 * (shares[0] + shares[1]) + shares[0] + shares[2], next)
    };
    let shocks = [(0.0, 0.8), (0.05, 0.18), (0.6, 0.02)];
    let levels: &[&[f64]] = &[&[0.0, 1.0], &[0.0, 1.0], &[0.0, 1.0], &[0.0, 1.0]];
    Plain { start: &[0.0, 0.2, 0.02, 0.78], discount: 0.9, shocks, levels, step }
        .assert_matches("cyber.toml --set grid.max_points=2000", 3);
}

#[test]
fn beach_bar_matches_a_search() {
    let step = |shares: &[f64], walks: &[f64], wave: f64| {
        let (mut cost, mut next) = (0.0, vec![0.0; 4]);
        for (spot, (&share, walk)) in shares.iter().zip(walks).enumerate() {
            let spot = spot as f64;
            cost += share * (0.3 * spot + share + 0.1 * walk.abs() + if spot < wave { 3.0 } else { 0.0 });
            for (jostle, chance) in [(-1.0, 0.05), (0.0, 0.9), (1.0, 0.05)] {
                next[(spot + walk + jostle).clamp(wave, 3.0) as usize] += chance * share;
            }
        }
        (cost, next)
    };
    let levels: &[&[f64]] = &[&[0.0, 1.0], &[-1.0, 0.0, 1.0], &[-1.0, 0.0, 1.0], &[-1.0, 0.0]];
    let shocks = [(0.0, 0.94), (1.0, 0.05), (2.0, 0.01)];
    Plain { start: &[0.1, 0.2, 0.3, 0.4], discount: 0.9, shocks, levels, step }
        .assert_matches("beach-bar.toml --set grid.action_resolution=1 --set grid.max_points=2000", 3);
}

const FLEET: Plain = Plain {
    start: &[0.1, 0.6, 0.2, 0.05, 0.0, 0.05],
    discount: 0.95,
    shocks: [(0.7, 0.35), (1.0, 0.6), (2.5, 0.05)],
    levels: &[&[0.0, 0.15, 0.3], &[0.0, 0.5, 1.0]],
    step: |shares, service, month| {
        let [fresh, good, worn, poor, broken, workshop] = shares.try_into().unwrap();
        let serviced = [worn * service[0], poor * service[1]];
        let (worn, poor, finished) = (worn - serviced[0], poor - serviced[1], workshop.min(0.1));
        let aged = [0.25 * fresh, 0.12 * good, 0.2 * worn, 0.12 * month * poor].map(|rate| rate * month);
        let next = vec![
            fresh + finished - aged[0],
            good + aged[0] - aged[1],
            worn + aged[1] - aged[2],
            poor + aged[2] - aged[3],
            0.5 * broken + aged[3],
            workshop + serviced[0] + serviced[1] + 0.5 * broken - finished,
        ];
        (serviced[0] + serviced[1] + 1.5 * broken + 10.0 * (broken + workshop - 0.08).max(0.0), next)
    },
};

#[test]
fn fleet_matches_a_search() {
    FLEET.assert_matches("fleet.toml", 4);
}

#[test]
fn fleet_beats_its_best_constant_policy() {
    let json = Desk::new().answer(
        "solve fleet.toml --set solve.planner=grid --set ambiguity.radius=0 --set grid.max_points=20000",
    );
    let best =
        FLEET.policies().iter().map(|policy| FLEET.constant_cost(policy)).fold(f64::INFINITY, f64::min);
    // What the plan really costs: on so small a grid the claim is several percent above that.
    assert!(json["simulated_value"].as_f64().unwrap() < 0.9 * best, "{json} against {best}");
}

#[test]
fn robustness_costs_under_the_reference_law_and_pays_under_the_adverse_one() {
    let desk = Desk::new();
    for (model, radius) in [
        ("flood.toml --unset learn", 0.1),
        ("cyber.toml --set grid.max_points=500", 0.05),
        ("beach-bar.toml --set grid.max_points=200", 0.1),
        ("fleet.toml --set grid.max_points=20000", 0.3),
    ] {
        let study = format!("--set study.radii=[0,{radius}] --set study.drifts=[0,1]");
        let json = desk.answer(&format!("run {model} {study} --out study"));
        let cost = |radius: usize, drift: usize| json["radii"][radius]["profile"][drift].as_f64().unwrap();
        assert!(cost(0, 0) < cost(1, 0) && cost(1, 1) < 0.98 * cost(0, 1), "{model}: {:#}", json["radii"]);
    }
}
