use proptest::prelude::*;

use super::*;
use crate::ambiguity::{Ball, Balls};
use crate::options::{AmbiguityOptions, LearnMethod, LearnOptions, Schedule, SolveOptions, StateLabel};
use crate::population::{Criterion, Sense};
use crate::tabular::learn::passes::{PassTable, Passes};
use crate::tabular::learn::{Aliases, StepSizes, TableSampler, distance};
use crate::tabular::mdp::{Mdp, MdpBuilder, Transition, examples};
use crate::tabular::table::Rows;
use crate::{Result, Silent};

const METHODS: [LearnMethod; 2] = [LearnMethod::Ssp, LearnMethod::Rvi];
const SCHEDULES: [Schedule; 3] = [Schedule::Shuffled, Schedule::Synchronous, Schedule::Trajectory];

/// A pair's transitions: successor, probability and reward.
type Row<'a> = &'a [(u32, f64, f64)];

fn mdp(states: &[&[Row]]) -> Mdp {
    let mut builder = MdpBuilder::new(states.len(), Sense::Reward);
    for actions in states {
        for (action, row) in actions.iter().enumerate() {
            let transition = |&(to, probability, payoff)| Transition { to, probability, payoff };
            builder.action(action as u32, &row.iter().map(transition).collect::<Vec<_>>()).unwrap();
        }
        builder.end_state().unwrap();
    }
    builder.finish().unwrap()
}

fn options(schedule: Schedule, updates: u64, seeds: u64) -> LearnOptions {
    LearnOptions { schedule, updates: Some(updates), seeds, ..Default::default() }
}

fn learned(mdp: &Mdp, options: &LearnOptions) -> Result<Vec<GainLearning>> {
    mdp.learn_average(&METHODS, options, &SolveOptions::default(), &Silent)
}

fn holds([low, high]: [f64; 2], gain: f64) -> bool {
    low <= gain + 1e-9 && gain - 1e-9 <= high
}

fn assert_learns(mdp: &Mdp, gain: f64, updates: u64, within: f64) {
    for schedule in SCHEDULES {
        for learning in learned(mdp, &options(schedule, updates, 3)).unwrap() {
            for run in &learning.runs {
                let case = format!("{schedule:?} {:?}: {:?}", learning.steps.method, run.last());
                assert!((run.last().gain - gain).abs() <= within, "{case}");
                assert!(holds(run.last().interval, gain) && holds(run.sampled_interval, gain), "{case}");
            }
        }
    }
}

#[test]
fn published_gains_are_learned() {
    assert_learns(&examples::forest(3).unwrap(), 3.24, 1_000_000, 0.03);
    assert_learns(&examples::access_control(10).unwrap(), 2.7476419505725, 2_000_000, 0.06);
}

#[test]
fn periodic_chains_and_rewards_that_depend_on_the_successor_are_learned() {
    assert_learns(&mdp(&[&[&[(1, 1.0, 1.0)]], &[&[(0, 1.0, 5.0)]]]), 3.0, 100_000, 1e-3);
    // State 0 has 3/4 of the time, and earns 4 a third of that time.
    let chain = mdp(&[&[&[(0, 2.0 / 3.0, 0.0), (1, 1.0 / 3.0, 4.0)]], &[&[(0, 1.0, 0.0)]]]);
    assert_learns(&chain, 1.0, 300_000, 0.03);
}

#[test]
fn the_reference_is_where_the_best_policy_stays() {
    // Random actions spend most time in state 0, which the best policy leaves for good.
    let (stay, back): (&[_], &[_]) = (&[(0, 1.0, 0.5)], &[(0, 1.0, 0.0)]);
    let mdp = mdp(&[&[stay, stay, stay, &[(1, 1.0, 0.0)]], &[back, back, &[(1, 1.0, 1.0)]]]);
    assert_eq!(learned(&mdp, &options(Schedule::Trajectory, 100_000, 1)).unwrap()[0].steps.reference(), 1);
    assert_learns(&mdp, 1.0, 100_000, 1e-3);
}

#[test]
fn a_trajectory_restarts_only_if_it_would_be_trapped() {
    let trap = mdp(&[&[&[(1, 1.0, 3.0)], &[(0, 1.0, 0.0)]], &[&[(1, 1.0, 1.0)]]]);
    let restart = |mdp| learned(mdp, &options(Schedule::Trajectory, 100_000, 1)).unwrap()[0].restart;
    assert!(restart(&trap) > 0.0);
    assert_eq!(restart(&examples::random_dense(20, 5, 0).unwrap()), 0.0);
    assert_learns(&trap, 1.0, 100_000, 1e-3);
}

#[test]
fn the_units_and_the_origin_of_rewards_do_not_matter() {
    let errors = |scale: f64, shift: f64| {
        let row = |stay: f64, reward: f64| [(0, stay, reward * scale + shift), (1, 1.0 - stay, shift)];
        let mdp = mdp(&[&[&row(0.5, 1.0), &row(0.9, 0.3)], &[&row(0.2, 2.0)]]);
        let learnings = learned(&mdp, &options(Schedule::Trajectory, 100_000, 1)).unwrap();
        learnings.iter().map(|learning| learning.runs[0].last().error / scale).collect::<Vec<_>>()
    };
    for (scale, shift) in [(1e-9, 0.0), (1e9, 0.0), (1.0, 1e6)] {
        let (plain, scaled) = (errors(1.0, 0.0), errors(scale, shift));
        assert!(plain.iter().zip(&scaled).all(|(a, b)| (a - b).abs() < 1e-5), "{plain:?} {scaled:?}");
    }
}

#[test]
fn a_run_depends_on_its_seed_alone() {
    let mdp = examples::random_sparse(12, 11, 3, 0).unwrap();
    for schedule in SCHEDULES {
        let exploration = (schedule == Schedule::Trajectory).then_some(0.3);
        let together = LearnOptions { exploration, ..options(schedule, 30_001, 9) };
        let alone = LearnOptions { seed: 6, seeds: 1, ..together.clone() };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let (together, alone) = (pool.install(|| learned(&mdp, &together)), learned(&mdp, &alone));
        for (together, alone) in together.unwrap().iter().zip(alone.unwrap()) {
            assert_eq!(together.runs[6].history, alone.runs[0].history);
            assert_eq!(together.runs[6].sampled_interval, alone.runs[0].sampled_interval);
            assert_ne!(together.runs[5].history, alone.runs[0].history);
        }
    }
}

/// A task whose Q starts at 0.5, and its steps.
fn task(mdp: &Mdp, method: LearnMethod, schedule: Schedule, updates: u64) -> (GainTask<'_>, Steps) {
    let options = LearnOptions { initial_q: 0.5, ..options(schedule, updates, 1) };
    let task = GainTask::new(mdp.source(), Sense::Reward, &options, &[method]).unwrap();
    let steps = Steps::new(method, task.pilot(None, &Silent).unwrap().scales, &options).unwrap();
    (task, steps)
}

#[test]
fn passes_follow_the_rules_as_they_are_written() {
    let (mdp, ball) = (examples::random_sparse(6, 3, 2, 4).unwrap(), [Balls::fixed(&[1.0])]);
    let rows = &mdp.rows;
    let table = PassTable::new(
        rows,
        Some(crate::tabular::table::MdpRows::plain(rows, &[])),
        &ball,
        Criterion::Average,
    )
    .unwrap();
    for (method, at_once) in METHODS.into_iter().flat_map(|method| [(method, true), (method, false)]) {
        let (task, steps) = task(&mdp, method, SCHEDULES[usize::from(!at_once)], 9000);
        let (Scales { reference, first_gain, rewards, .. }, mut sweeps) = (steps.scales, 0.0);
        let value = |q: &[f64], state| q[rows.pairs(state)].iter().copied().fold(f64::MIN, f64::max);
        let (mut passes, mut q, mut gain) = (Passes::new(&table, !at_once, 3), vec![0.5; 18], first_gain);
        for round in 0..500 {
            let (before, _) = (q.clone(), passes.next(18, &StepSizes::RescaledLinear { decay: 0.0 }));
            for (index, visit) in passes.pass.visits.iter().enumerate() {
                let (pair, next) = (visit.pair as usize, passes.pass.drawn[visit.pair as usize] as usize);
                let ends = method == LearnMethod::Ssp && next == reference;
                let later = if ends { 0.0 } else { value(if at_once { &q } else { &before }, next) };
                q[pair] += steps.q_step(round) * (rows.reward(pair, 0) + later - gain - q[pair]);
                let slow = steps.gain_step(sweeps) * value(&q, reference);
                gain = match (method, at_once) {
                    (_, false) if index < 17 => gain,
                    (LearnMethod::Rvi, _) => first_gain + q.iter().sum::<f64>() / 18.0 - 0.5,
                    (LearnMethod::Ssp, true) if visit.state as usize != reference => gain,
                    (LearnMethod::Ssp, _) => {
                        let share = if at_once { 1.0 / 3.0 } else { 1.0 };
                        sweeps += share;
                        (gain + slow * share).clamp(rewards[0], rewards[1])
                    }
                };
            }
        }
        let mut run = task.start(&task.algorithm(&steps), 0.0, &[3]);
        [7, 4000, 4993].into_iter().for_each(|updates| run.advance(updates));
        assert!(
            (run.snapshot(0).gain - gain).abs() < 1e-10 && distance(&run.snapshot(0).q, &q) < 1e-10,
            "{method:?} {at_once}"
        );
    }
}

#[test]
fn a_trajectory_is_the_same_in_one_stretch_as_step_by_step() {
    let even = (1..10).map(|actions| examples::random_dense(4, actions, 2).unwrap());
    for mdp in even.chain([examples::access_control(3).unwrap()]) {
        for method in METHODS {
            let (task, steps) = task(&mdp, method, Schedule::Trajectory, 3000);
            let [mut whole, mut parts] = [(); 2].map(|()| task.start(&task.algorithm(&steps), 0.0, &[3]));
            [1000, 2000].into_iter().for_each(|updates| whole.advance(updates));
            (0..3000).for_each(|_| parts.advance(1));
            assert_eq!(whole.snapshot(0), parts.snapshot(0));
        }
    }
}

#[test]
fn a_random_step_takes_an_even_action_and_its_successor() {
    let mdp =
        mdp(&[&[&[(0, 0.3, 1.0), (1, 0.7, 2.0)], &[(1, 1.0, 3.0)]], &[&[(0, 0.9, 4.0), (1, 0.1, 5.0)]]]);
    let (aliases, mut shares) = (Aliases::new(&mdp.rows, &mdp.own_rewards), [0.0; 5]);
    for (state, draw) in (0..2).flat_map(|state| (0..1 << 14).map(move |draw| (state, draw))) {
        let (pair, Sample { reward, next, .. }) =
            TableSampler::Successors(&aliases).sample_any(mdp.rows.pairs(state), draw << 50);
        assert_eq!((pair, next), [(0, 0), (0, 1), (1, 1), (2, 0), (2, 1)][reward as usize - 1]);
        shares[reward as usize - 1] += 1.0 / 16384.0;
    }
    assert!(distance(&shares, &[0.15, 0.35, 0.5, 0.9, 0.1]) < 0.001, "{shares:?}");
}

#[test]
fn a_learner_may_go_on_for_longer_than_it_was_meant_to() {
    let learned = |sweeps| {
        let scales = Scales {
            reference: 0,
            return_time: 1.0,
            memory: 1.0,
            sweeps,
            first_gain: 0.0,
            rewards: [0.0, 6.0],
        };
        let mut learner =
            GainLearner::new(&[2], Steps::new(LearnMethod::Rvi, scales, &Default::default()).unwrap(), 0.0)
                .unwrap();
        (0..3000).for_each(|step| learner.observe(0, step % 2, (step % 7) as f64, 0).unwrap());
        learner.q().to_vec()
    };
    assert_eq!(learned(0.1), learned(f64::INFINITY));
}

#[test]
fn several_gains_and_unsound_steps_are_refused() {
    let refusal = |mdp: &Mdp, options| learned(mdp, &options).unwrap_err().to_string();
    let split = mdp(&[&[&[(0, 1.0, 1.0)]], &[&[(1, 1.0, 2.0)]]]);
    assert!(refusal(&split, LearnOptions::default()).contains("from 1 to 2 (the problem is multichain)"));
    let (forest, usual) = (examples::forest(3).unwrap(), LearnOptions::default);
    for (options, key) in [
        (LearnOptions { step_exponent: Some(1.0), ..usual() }, "learn.step_exponent"),
        (LearnOptions { gain_exponent: Some(0.7), ..usual() }, "learn.gain_exponent"),
        (LearnOptions { gain_exponent: Some(1.1), ..usual() }, "learn.gain_exponent"),
        (LearnOptions { exploration: Some(0.1), ..usual() }, "learn.exploration"),
        (LearnOptions { confidence: Some(1.0), ..usual() }, "learn.confidence"),
        (LearnOptions { reference_state: Some(StateLabel::Number(3)), ..usual() }, "learn.reference_state"),
    ] {
        assert!(refusal(&forest, options).starts_with(key), "{key}");
    }
}

#[test]
fn the_table_of_steps_follows_its_formula() {
    let scales = Scales {
        reference: 0,
        return_time: 20.0,
        memory: 1.0,
        sweeps: 1e5,
        first_gain: 0.0,
        rewards: [0.0, 1.0],
    };
    let steps = Steps::new(LearnMethod::Ssp, scales, &LearnOptions::default()).unwrap();
    let ratio = |visits: u64| steps.q_step(visits) / (1.0 + visits as f64 / 40.0).powf(-0.8);
    assert!((0..256).all(|visits| ratio(visits) == 1.0));
    let table = steps.algorithm(&[1], false, 0.0).step_sizes;
    assert!((0..200_000).all(|visits| table.after(visits) == steps.q_step(visits)));
    assert!((8..60).all(|power| (1.0..1.008).contains(&ratio((1 << power) + (1 << power) / 3))));
}

/// The mean of a sampler's target over evenly spread bits.
fn mean_target(mut sampler: impl Sampler, values: &[f64]) -> f64 {
    (0..1_u64 << 16).map(|draw| draw << 48 | 1 << 47).map(sampler.targets(0, values)).sum::<f64>() / 65536.0
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sampled_targets_have_the_right_mean(
        cases in prop::collection::vec((0.01..1.0, -1.0..1.0, -1.0..1.0), 1..7),
        radius in 0.0..1.5,
    ) {
        let total: f64 = cases.iter().map(|case| case.0).sum();
        let law: Vec<f64> = cases.iter().map(|case| case.0 / total).collect();
        let (rewards, values): (Vec<f64>, Vec<f64>) = cases.iter().map(|case| (case.1, case.2)).unzip();
        let outcomes: Vec<f64> = rewards.iter().zip(&values).map(|(reward, value)| reward + value).collect();
        let (mut plain, mut shocked) = (Rows::new(1), Rows::new(law.len()));
        for (index, (&mass, &reward)) in law.iter().zip(&rewards).enumerate() {
            plain.push_entry(index as u32, mass);
            shocked.push_entry(index as u32, 1.0);
            shocked.end_shock(reward);
        }
        plain.end_shock(0.0);
        plain.end_pair(0);
        shocked.end_pair(0);
        let mean: f64 = law.iter().zip(&outcomes).map(|(mass, outcome)| mass * outcome).sum();
        prop_assert!((mean_target(TableSampler::Successors(&Aliases::new(&plain, &rewards)), &values) - mean).abs() < 1e-3);

        let places: Vec<_> = (0..law.len()).map(|place| vec![place as f64]).collect();
        let ball = Balls::from(Ball::new(&places, &law, &AmbiguityOptions { radius, ..Default::default() }, 1.0).unwrap());
        let worst = ball.at(0).worst(&outcomes, &mut law.clone(), &mut Default::default()).mean;
        let sampler = TableSampler::new(&Source { rows: &shocked, ball: &ball, mdp: None }, None);
        prop_assert!((mean_target(sampler, &values) - worst).abs() < 1e-3);
    }

    /// However little was learned.
    #[test]
    fn certificates_hold(seed: u64, states in 2..9_usize, actions in 1..12_usize, updates in 1..20_000_u64) {
        let mdp = examples::random_dense(states, actions, seed).unwrap();
        for learning in learned(&mdp, &options(SCHEDULES[seed as usize % 3], updates, 2)).unwrap() {
            for run in &learning.runs {
                prop_assert!(run.history.iter().all(|estimate| holds(estimate.interval, learning.exact_gain)));
                prop_assert!(holds(run.sampled_interval, learning.exact_gain));
                // The policy's own cost, by following its chain.
                let (mut shares, mut cost) = (vec![1.0 / states as f64; states], 0.0);
                for _ in 0..2000 {
                    let before = std::mem::replace(&mut shares, vec![0.0; states]);
                    cost = 0.0;
                    for (state, share) in before.iter().enumerate() {
                        let pair = state * actions + run.actions[state] as usize;
                        let (successors, weights) = mdp.rows.entries(pair, 0);
                        successors.iter().zip(weights).for_each(|(&to, weight)| shares[to as usize] += share * weight);
                        cost -= share * mdp.rows.reward(pair, 0);
                    }
                }
                prop_assert!(cost <= run.policy_gain + 1e-9);
            }
        }
    }
}
