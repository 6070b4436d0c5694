use proptest::prelude::*;
use rand::SeedableRng;
use rand_distr::{Distribution, StudentT};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

/// Degrees of freedom that make the noise as good as normal.
const NORMAL: f64 = 1e6;

fn autoregression(seed: u64, length: usize, correlation: f64, freedom: f64) -> Vec<f64> {
    let noise = StudentT::new(freedom).unwrap().sample_iter(Xoshiro256PlusPlus::seed_from_u64(seed));
    let levels = noise.scan(0.0, |level, noise| {
        *level = correlation * *level + noise;
        Some(*level)
    });
    levels.skip(100).take(length).collect()
}

fn plain(fit: &Calibration) -> &[f64] {
    let [law] = &fit.law.0[..] else { panic!("the law is a matrix") };
    law
}

/// The area between two distribution functions, which is the distance of order 1.
fn area(fit: &Calibration, sample: &[f64]) -> f64 {
    let mut jumps: Vec<_> = fit.values.iter().copied().zip(plain(fit).iter().copied()).collect();
    jumps.extend(sample.iter().map(|&value| (value, -1.0 / sample.len() as f64)));
    jumps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut gap, mut area) = (0.0, 0.0);
    for pair in jumps.windows(2) {
        gap += pair[0].1;
        area += f64::abs(gap) * (pair[1].0 - pair[0].0);
    }
    area
}

#[test]
fn the_ball_holds_the_next_window_as_often_as_stated() {
    for (length, window, confidence, correlation, freedom) in [
        (150, 26, 0.9, 0.0, NORMAL),
        (150, 26, 0.9, 0.7, NORMAL),
        (150, 26, 0.9, 0.9, NORMAL),
        (150, 26, 0.9, 0.0, 3.0),
        (87, 26, 0.9, 0.7, NORMAL),
        (400, 12, 0.9, -0.5, NORMAL),
        (300, 52, 0.8, 0.5, 5.0),
        (250, 20, 0.95, 0.7, 4.0),
    ] {
        let options = CalibrateOptions { window, confidence, ..Default::default() };
        let held = (0..300).filter(|&seed| {
            let series = autoregression(seed, length + window, correlation, freedom);
            let fit = calibrate(&series[..length], &options).unwrap();
            area(&fit, &series[length..]) <= fit.radius
        });
        let coverage = held.count() as f64 / 300.0;
        let case = format!("{length} {window} {confidence} {correlation} {freedom}: {coverage}");
        assert!((confidence - 0.05..=confidence + 0.07).contains(&coverage), "{case}");
    }
}

#[test]
fn a_long_history_needs_no_margin_and_confirms_itself() {
    let fit = calibrate(&autoregression(1, 20_000, 0.7, NORMAL), &CalibrateOptions::default()).unwrap();
    assert!((fit.radius / fit.backtest.quantile - 1.0).abs() < 0.01);
    assert!((fit.backtest.coverage.unwrap() - 0.9).abs() < 0.06);
    assert!((fit.autocorrelation - 0.7).abs() < 0.02 && fit.ignores_memory());
}

#[test]
fn values_reach_beyond_the_history_and_keep_its_sign() {
    let history: Vec<f64> = autoregression(2, 150, 0.0, NORMAL).into_iter().map(f64::exp).collect();
    let fit = calibrate(&history, &CalibrateOptions::default()).unwrap();
    let ((low, high), last) = (extremes(&history), fit.values.len() - 1);
    assert!(0.0 < fit.values[0] && fit.values[0] < low && fit.values[last] > high);
    assert_eq!([plain(&fit)[0], plain(&fit)[last]], [0.0; 2]);
    assert!((fit.quantisation_error - area(&fit, &history[124..])).abs() < 1e-4);
    assert!(!fit.ignores_memory());
}

#[test]
fn a_persistent_law_finds_a_cycle() {
    let history: Vec<f64> = (0..150).map(|step| f64::from(2 + step % 3)).collect();
    let options = CalibrateOptions { window: 31, persistent: true, ..Default::default() };
    let fit = calibrate(&history, &options).unwrap();
    let rows = &fit.law.0;
    let place = |value| fit.values.iter().position(|&held| held == value).unwrap();
    // Ten steps from 2 to 3, and the plain law's 10 / 31 of one more.
    assert!((rows[place(2.0)][place(3.0)] - (10.0 + 10.0 / 31.0) / 11.0).abs() < 2e-6);
    assert!(rows.iter().all(|row| crate::checked_law("law", row, rows.len()).is_ok()));
    assert_eq!(fit.last, Some(4.0));
}

#[test]
fn a_short_history_is_refused() {
    let error = calibrate(&autoregression(3, 60, 0.0, NORMAL), &CalibrateOptions::default()).unwrap_err();
    let message = error.to_string();
    assert!(["too short", "needs 87", "18 or less"].iter().all(|part| message.contains(part)), "{message}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_split_in_three_is_nearer(sample in prop::collection::vec(-20..20, 4..16), order in 1..=2i32) {
        let sample = sorted(&sample.into_iter().map(f64::from).collect::<Vec<_>>());
        let options = CalibrateOptions { points: 3, order: order.into(), ..Default::default() };
        let found = Fitted::new(&sample, &options).distance(&sample, options.order).powi(order);
        let cost = |run: &[f64]| {
            let centre = if order == 1 { run[run.len() / 2] } else { mean(run) };
            run.iter().map(|value| (value - centre).abs().powi(order)).sum::<f64>()
        };
        let splits = (2..sample.len()).flat_map(|second| (1..second).map(move |first| (first, second)));
        let costs = splits.map(|(a, b)| cost(&sample[..a]) + cost(&sample[a..b]) + cost(&sample[b..]));
        prop_assert!((found - costs.fold(f64::MAX, f64::min) / sample.len() as f64).abs() < 1e-9);
    }
}
