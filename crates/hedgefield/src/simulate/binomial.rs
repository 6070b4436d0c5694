//! Binomial draws whose count and chance change at every call.
//!
//! This is Hörmann's transformed rejection, BTRD (Journal of Statistical Computation and Simulation 46, 1993). It
//! has almost nothing to set up, which is most of the cost of one draw by the library's BTPE.

use rand::{Rng, RngExt};
use rand_distr::{Binomial, Distribution};

/// The method holds from this mean on. Below it, the library's inversion is quick.
const LEAST_MEAN: f64 = 10.0;

/// This near the mode, the exact ratio of two chances is quicker than bounds on it.
const NEAR: f64 = 15.0;

/// How many of so many agents meet a chance.
#[inline]
pub(super) fn binomial(agents: u64, chance: f64, rng: &mut impl Rng) -> u64 {
    let (count, rarer) = (agents as f64, if chance > 0.5 { 1.0 - chance } else { chance });
    if count * rarer >= LEAST_MEAN {
        let drawn = by_rejection(count, rarer, rng) as u64;
        if chance > 0.5 { agents - drawn } else { drawn }
    } else if agents == 0 || chance == 1.0 {
        agents
    } else {
        Binomial::new(agents, chance).expect("the chance is from 0 to 1").sample(rng)
    }
}

/// The names and the constants are the paper's. `p` is at most a half.
#[inline]
fn by_rejection(n: f64, p: f64, rng: &mut impl Rng) -> i64 {
    let variance = n * p * (1.0 - p);
    let b = 1.15 + 2.53 * variance.sqrt();
    let (a, c, v_r) = (-0.0873 + 0.0248 * b + 0.01 * p, n * p + 0.5, 0.92 - 4.2 / b);
    let point = |u: f64| (2.0 * a / (0.5 - u.abs()) + b) * u + c;
    loop {
        let level: f64 = rng.random();
        if level <= 0.86 * v_r {
            return point(level / v_r - 0.43) as i64;
        }
        let (u, v) = if level >= v_r {
            (rng.random::<f64>() - 0.5, level)
        } else {
            let u = level / v_r - 0.93;
            (0.5_f64.copysign(u) - u, v_r * rng.random::<f64>())
        };
        let k = point(u);
        let height = v * (2.83 + 5.1 / b) * variance.sqrt() / (a / (0.5 - u.abs()).powi(2) + b);
        if (0.0..n + 1.0).contains(&k) && is_under(n, p, k as i64, height) {
            return k as i64;
        }
    }
}

/// Whether the chance of `k` is at least `height` times that of the mode.
fn is_under(n: f64, p: f64, k: i64, height: f64) -> bool {
    let (mode, variance, odds) = (((n + 1.0) * p) as i64, n * p * (1.0 - p), p / (1.0 - p));
    let gap = (k - mode).abs() as f64;
    if gap > NEAR && gap < variance / 2.0 - 1.0 {
        // The normal law's logarithm is off by at most `slack`.
        let slack = gap / variance * (((gap / 3.0 + 0.625) * gap + 1.0 / 6.0) / variance + 0.5);
        let excess = libm::log(height) + gap * gap / (2.0 * variance);
        if excess.abs() > slack {
            return excess < 0.0;
        }
    }
    // The chances fall away from the mode, so the first that is too low settles it.
    let (rise, mut ratio) = (|to: i64| ((n + 1.0) / to as f64 - 1.0) * odds, 1.0);
    let mut stays_above = |factor: f64| {
        ratio *= factor;
        ratio >= height
    };
    height <= 1.0
        && (mode + 1..=k).all(|to| stays_above(rise(to)))
        && (k + 1..=mode).rev().all(|to| stays_above(rise(to).recip()))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// Pearson's test against the exact chances, with neighbours joined until a cell expects 200 draws.
    #[test]
    fn draws_follow_the_binomial_law() {
        const DRAWS: usize = 400_000;
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        let cases = [(20, 0.5), (30, 0.2), (101, 0.1), (400, 0.83), (5000, 0.3), (1_000_000, 0.213)];
        for (agents, chance) in cases.into_iter().chain([(100_000_000_000, 3e-10)]) {
            let (n, top) = (agents as f64, agents.min(250_000));
            let mut seen = vec![0.0; top as usize + 1];
            (0..DRAWS).for_each(|_| seen[binomial(agents, chance, rng) as usize] += 1.0);
            let (mut log, mut cell, mut cells, mut statistic) = (n * (-chance).ln_1p(), (0.0, 0.0), 0.0, 0.0);
            for (k, seen) in seen.iter().enumerate() {
                cell = (cell.0 + seen, cell.1 + DRAWS as f64 * log.exp());
                log += ((n - k as f64) / (k as f64 + 1.0) * chance / (1.0 - chance)).ln();
                if cell.1 >= 200.0 {
                    statistic += (cell.0 - cell.1).powi(2) / cell.1;
                    (cell, cells) = ((0.0, 0.0), cells + 1.0_f64);
                }
            }
            assert!(
                statistic < cells + 4.0 * (2.0 * cells).sqrt(),
                "{agents}, {chance}: {statistic} on {cells}"
            );
            assert!(
                (cell.0 - cell.1).abs() < 5.0 * (cell.1 + 1.0).sqrt(),
                "{agents}, {chance}: tail {cell:?}"
            );
        }
        assert_eq!([0.0, 1.0].map(|chance| binomial(7, chance, rng)), [0, 7]);
    }
}
