//! The templates with groups, rates and a budget, against their equations written out plainly.

use serde_json::Value;

use crate::Desk;

/// Checks a rule's cost and outcomes, with the shock held at each of its three values in turn.
fn assert_follows(model: &str, shocks: [f64; 3], outcomes: [&str; 2], plain: impl Fn(&str, f64) -> [f64; 3]) {
    let desk = Desk::new();
    for (law, shock) in ["1,0,0", "0,1,0", "0,0,1"].into_iter().zip(shocks) {
        let line = format!("compare {model} --set shock.law=[{law}] --set ambiguity.radius=0");
        for rule in desk.json(&line)["policies"].as_array().unwrap() {
            let found = [&rule["value"], &rule["outcomes"][outcomes[0]], &rule["outcomes"][outcomes[1]]];
            for (found, exact) in found.into_iter().zip(plain(rule["name"].as_str().unwrap(), shock)) {
                let gap = (found.as_f64().unwrap() - exact).abs();
                assert!(gap <= 2e-6 * exact, "{} at {shock}: {found} for {exact}", rule["name"]);
            }
        }
    }
}

#[test]
fn ages_follow_their_equations() {
    let (size, severity, fatality) = ([0.22, 0.58, 0.2], [0.002, 0.015, 0.12], [0.01, 0.04, 0.2]);
    let contacts = [[9.0, 5.8, 0.6], [2.2, 8.0, 1.0], [0.66, 2.9, 2.5]];
    assert_follows("ages.toml", [0.8, 1.0, 1.3], ["deaths", "admissions"], |rule, shock| {
        let (mut s, mut i, mut h) = (size.map(|own| 0.948 * own), size.map(|own| 0.002 * own), [0.0; 3]);
        let (mut cost, mut deaths, mut admissions) = (0.0, 0.0, 0.0);
        for _ in 0..16 {
            let (mut left, mut uptake) = (0.004_f64, [(0.004 / s.iter().sum::<f64>()).min(0.03); 3]);
            let order = if rule == "youngest-first" { [0, 1, 2] } else { [2, 1, 0] };
            for age in order.into_iter().filter(|_| rule != "pro-rata") {
                uptake[age] = (left / s[age]).clamp(0.0, 0.03);
                left -= uptake[age] * s[age];
            }
            let closure =
                if rule.ends_with("close") { (h.iter().sum::<f64>() / 0.001).min(1.0) } else { 0.0 };
            for _ in 0..7 {
                cost += 20.0 * (h.iter().sum::<f64>() - 0.001).max(0.0) + 0.01 * closure * closure;
                let met = contacts.map(|row| (0..3).map(|b| row[b] * i[b] / size[b]).sum::<f64>());
                for age in 0..3 {
                    let escapes = (-0.03 * shock * (1.0 - 0.5 * closure) * met[age]).exp();
                    let admitted = i[age] * severity[age] / 5.0;
                    deaths += h[age] * fatality[age] / 10.0;
                    admissions += admitted;
                    h[age] = 0.9 * h[age] + admitted;
                    i[age] = 0.8 * i[age] + s[age] * (1.0 - escapes);
                    s[age] *= escapes * (1.0 - 0.8 * uptake[age]);
                }
            }
        }
        let to_come: f64 = (0..3).map(|age| fatality[age] * (h[age] + severity[age] * i[age])).sum();
        [cost + 500.0 * (deaths + to_come), 1e6 * deaths, 1e6 * admissions]
    });
}

#[test]
fn winter_follows_its_differential_equation() {
    const PARTS: usize = 7000;
    assert_follows("winter.toml", [0.85, 1.0, 1.25], ["deaths", "restricted"], |rule, shock| {
        // S, I and H, and then the days in hospital and those beyond the beds.
        let mut now = [0.799, 0.00098, 0.00002, 0.0, 0.0];
        let (mut stock, mut previous, mut cost, mut restricted) = (0.04_f64, 0.0_f64, 0.0, 0.0);
        for step in 0..26 {
            let level: f64 = match rule {
                "trigger" if now[2] > 0.7 * 0.0008 => 1.0,
                "trigger" if now[2] >= 0.4 * 0.0008 => previous,
                "midwinter" if (5..20).contains(&step) => 0.5,
                _ => 0.0,
            };
            let jabs = (stock / 7.0).min(0.003);
            let slope = |time: f64, [s, i, h, ..]: [f64; 5]| {
                let season = 1.0 + 0.3 * (std::f64::consts::TAU * (time - 100.0) / 365.0).cos();
                let infected = 0.31 * shock * season * (1.0 - 0.4 * level) * i * s;
                [
                    -infected - 0.75 * jabs * s,
                    infected - 0.22 * i,
                    0.004 * i - 0.1 * h,
                    h,
                    (h - 0.0008).max(0.0),
                ]
            };
            let moved = |from: [f64; 5], by: f64, slope: [f64; 5]| {
                std::array::from_fn(|at| from[at] + by * slope[at])
            };
            let length = 7.0 / PARTS as f64;
            for time in (0..PARTS).map(|part| 7.0 * f64::from(step) + length * part as f64) {
                let middle = moved(now, length / 2.0, slope(time, now));
                now = moved(now, length, slope(time + length / 2.0, middle));
            }
            cost += 7.0 * (0.001 * level * level + 0.0005 * (level - previous).abs() + 0.05 * jabs);
            stock += 7.0 * (if step >= 4 { 0.001 } else { 0.0 } - jabs);
            (previous, restricted) = (level, restricted + 7.0 * level);
        }
        let deaths = 0.008 * now[3];
        [cost + 200.0 * deaths + 10.0 * now[4] + 0.3 * now[1] + 16.0 * now[2], 5e6 * deaths, restricted]
    });
}

const BUDGET: f64 = 0.4;

/// The worn and the failed pumps, after a month in which these shares of all pumps are serviced and replaced.
fn month([worn, failed]: [f64; 2], [serviced, replaced]: [f64; 2], shock: f64) -> [f64; 2] {
    let (wearing, failing) = (0.1 * shock * (1.0 - worn - failed), 0.15 * shock * (worn - serviced));
    [worn + wearing - 0.9 * serviced - failing, failed + failing - replaced]
}

#[test]
fn maintenance_follows_its_equations() {
    assert_follows("maintenance.toml", [0.7, 1.0, 2.0], ["spending", "outage"], |rule, shock| {
        let (mut now, mut spending, mut outage) = ([0.3_f64, 0.1], 0.0, 0.0);
        for _ in 0..12 {
            let first = [now[0].min(BUDGET / 2.0), now[1].min(BUDGET / 6.0)];
            let work = match rule {
                "prevention-first" => [first[0], now[1].min((BUDGET - 2.0 * first[0]) / 6.0)],
                "worst-first" => [now[0].min((BUDGET - 6.0 * first[1]) / 2.0), first[1]],
                _ => [0.0, first[1]],
            };
            (spending, outage) = (spending + 2.0 * work[0] + 6.0 * work[1], outage + now[1]);
            now = month(now, work, shock);
        }
        [3.0 * outage + spending + now[0] + 5.0 * now[1], 400.0 * spending, 400.0 * outage]
    });
}

/// The least expected cost, over all work in steps of a tenth of what the budget and the pumps allow.
fn least_cost(now: [f64; 2], months: usize) -> f64 {
    if months == 0 {
        return now[0] + 5.0 * now[1];
    }
    let cost = |choice: u32| {
        let serviced = f64::from(choice / 11) / 10.0 * now[0].min(BUDGET / 2.0);
        let replaced = f64::from(choice % 11) / 10.0 * now[1].min((BUDGET - 2.0 * serviced) / 6.0);
        let later = |(shock, chance): (f64, f64)| {
            chance * least_cost(month(now, [serviced, replaced], shock), months - 1)
        };
        let later: f64 = [(0.7, 0.35), (1.0, 0.5), (2.0, 0.15)].map(later).iter().sum();
        3.0 * now[1] + 2.0 * serviced + 6.0 * replaced + later
    };
    (0..121).map(cost).fold(f64::INFINITY, f64::min)
}

#[test]
fn the_maintenance_plan_matches_a_search() {
    let answer: Value = Desk::new().json("solve maintenance.toml --set horizon=2 --set ambiguity.radius=0");
    let (found, searched) = (answer["value"].as_f64().unwrap(), least_cost([0.3, 0.1], 2));
    assert!((found / searched - 1.0).abs() < 2e-3, "{found} for {searched}");
}
