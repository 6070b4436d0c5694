//! Structured models, written against the traits, beside their closed forms.

use std::sync::Arc;

use super::*;
use crate::Silent;
use crate::ambiguity::Balls;
use crate::control::{Context, Named, act_many};
use crate::options::AmbiguityOptions;
use crate::population::*;

type Case<T> = Box<dyn Fn(&Batch, usize) -> T + Send + Sync>;

/// Some numbers of each case, as a function or as a controller's decision.
struct Numbers(Case<Vec<f64>>);

fn numbers(of: impl Fn(&Batch, usize) -> Vec<f64> + Send + Sync + 'static) -> Numbers {
    Numbers(Box::new(of))
}

impl Function for Numbers {
    fn values(&self, batch: &Batch, values: &mut [f64]) -> Result<()> {
        for case in 0..batch.len() {
            values
                .iter_mut()
                .skip(case)
                .step_by(batch.len())
                .zip(self.0(batch, case))
                .for_each(|(a, b)| *a = b);
        }
        Ok(())
    }
}

impl Controller for Numbers {
    fn decide(&self, batch: &mut Batch, _: Context) -> Result<()> {
        (0..batch.len()).for_each(|case| batch.set(case, &[], &self.0(batch, case)));
        Ok(())
    }
}

/// Moves with their amounts, which the shock multiplies. `others` has the cost, the change in each stock, and then
/// each outcome. The cost is per part of a step, and is multiplied by the shock as well.
struct Chain {
    moves: Vec<Move>,
    amounts: Numbers,
    others: Numbers,
    parts: usize,
    stocks: usize,
    states: usize,
}

const SHOCKS: [f64; 2] = [1.0, 2.0];

impl Moves for Chain {
    fn list(&self) -> &[Move] {
        &self.moves
    }

    fn parts(&self) -> usize {
        self.parts
    }

    fn is_continuous(&self) -> bool {
        self.moves.iter().any(|own| own.action.is_none())
    }

    fn part(
        &self,
        batch: &Batch,
        drawn: Drawn,
        _: usize,
        step: &mut Step,
        amounts: &mut [f64],
    ) -> Result<()> {
        self.amounts.values(batch, amounts)?;
        step.columns_mut()[2].copy_from_slice(batch.columns()[0]);
        for (case, &shock) in drawn.shocks.iter().enumerate() {
            for (place, &Move { from, action, to }) in self.moves.iter().enumerate() {
                let amount = &mut amounts[place * batch.len() + case];
                *amount *= SHOCKS[shock];
                let flow = *amount
                    * action.map_or(1.0, |own| batch.share(from)[case] * batch.policy(from, own)[case]);
                step.next_mut(0, from)[case] -= flow;
                step.next_mut(0, to)[case] += flow;
            }
            for (place, own) in self.others.0(batch, case).into_iter().enumerate() {
                match place {
                    0 => step.payoff_mut(0)[case] = own * SHOCKS[shock],
                    _ if place <= self.stocks => step.next_mut(0, self.states + place - 1)[case] += own,
                    _ => step.outcome_mut(0, place - 1 - self.stocks)[case] = own,
                }
            }
        }
        Ok(())
    }
}

impl Dynamics for Chain {
    fn step(&self, batch: &Batch, step: &mut Step) -> Result<()> {
        let (mut one, mut amounts) = (step.with_shocks(1), vec![0.0; self.moves.len() * batch.len()]);
        for shock in 0..step.shocks() {
            self.part(
                batch,
                Drawn { shocks: &vec![shock; batch.len()], among: 2 },
                0,
                &mut one,
                &mut amounts,
            )?;
            for (all, own) in step.columns_mut().into_iter().zip(one.columns_mut()) {
                all[shock * own.len()..][..own.len()].copy_from_slice(own);
            }
        }
        Ok(())
    }

    fn moves(&self) -> Result<Option<&dyn Moves>> {
        Ok(Some(self))
    }
}

fn chain(moves: &[(usize, Option<usize>, usize)], amounts: Numbers, others: Numbers) -> Chain {
    let moves = moves.iter().map(|&(from, action, to)| Move { from, action, to }).collect();
    Chain { moves, amounts, others, parts: 1, stocks: 0, states: 0 }
}

fn named(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|place| format!("{prefix}{place}")).collect()
}

/// The shock is always 1.
fn model(start: &[f64], actions: usize, steps: usize, chain: Chain, structure: Structure) -> Model {
    let model = Model {
        name: String::new(),
        states: Space { names: named("s", start.len()), positions: None },
        actions: Space { names: named("a", actions), positions: None },
        allowed: vec![Allowed::Any; start.len()],
        shock: Shock::scalar(&SHOCKS, &[1.0, 0.0]),
        criterion: Criterion::Horizon { steps, discount: 1.0 },
        sense: Sense::Cost,
        start: Some(start.to_vec()),
        dynamics: Arc::new(Chain { stocks: structure.stocks.len(), states: start.len(), ..chain }),
    };
    model.with(structure)
}

fn outcomes(count: usize) -> Structure {
    let outcomes = named("o", count).into_iter().map(|name| Outcome { name, per_head: true }).collect();
    Structure { outcomes, ..Structure::default() }
}

fn limit(is_equality: bool, entries: Vec<usize>, gap: Numbers) -> Option<Limits> {
    let list = vec![Limit { name: "budget".into(), key: "limits.budget".into(), is_equality, entries }];
    Some(Limits { list, gaps: Arc::new(gap) })
}

fn agents(agents: u64, paths: u64) -> SimulateOptions {
    SimulateOptions { agents: Some(agents), paths: Some(paths), ..Default::default() }
}

fn follow(model: &Model, rule: Numbers, radius: f64, options: &SimulateOptions) -> Result<Performance> {
    let ambiguity = AmbiguityOptions { radius, ..Default::default() };
    Ok(compare(model, &ambiguity, &[Named::new("rule", rule)], options, &Silent)?.policies.remove(0))
}

fn always(decision: &[f64]) -> Numbers {
    let decision = decision.to_vec();
    numbers(move |_, _| decision.clone())
}

fn measure(model: &Model, rule: Numbers, options: &SimulateOptions) -> Simulation {
    let (options, balls) =
        (options.checked(model).unwrap(), Balls::new(&model.shock, &Default::default(), 1.0).unwrap());
    let levels =
        Levels { laws: model.pure_laws(), free: vec![Vec::new(); model.states.count()], levers: Vec::new() };
    let simulator = options.simulator(model, &balls, None).unwrap();
    simulator.measure(&rule, false, &levels, &options, Effort::FULL, &Silent).unwrap().0
}

#[track_caller]
fn assert_near(Measured { value, standard_error }: Measured, expected: f64) {
    assert!(
        (value - expected).abs() <= 4.0 * standard_error + 1e-9,
        "{value} ± {standard_error} for {expected}"
    );
}

fn value(score: &Score) -> Measured {
    Measured { value: score.value, standard_error: score.standard_error }
}

#[test]
fn a_cohort_lives_its_life_table_and_dies_binomially() {
    let dying = || numbers(|batch, _| vec![0.1 * (batch.step() + 1) as f64]);
    let chain = chain(&[(0, Some(0), 1)], dying(), numbers(|batch, case| vec![0.0, batch.share(0)[case]]));
    let final_payoff = Some(Arc::new(numbers(|batch, case| vec![batch.share(0)[case].powi(2)])) as _);
    let mut model = model(&[1.0, 0.0], 1, 3, chain, Structure { final_payoff, ..outcomes(1) });
    model.criterion = Criterion::Horizon { steps: 3, discount: 0.5 };
    let alive = 0.9 * 0.8 * 0.7;
    for (options, variance) in
        [(SimulateOptions::default(), 0.0), (agents(5, 20_000), alive * (1.0 - alive) / 5.0)]
    {
        let found = follow(&model, always(&[1.0; 2]), 0.0, &options).unwrap();
        assert_near(found.reference.outcomes[0], 2.62);
        assert_near(value(&found.reference), 0.125 * (alive * alive + variance));
        assert_near(Measured::of(&found.outcomes.concat()), 2.62);
    }
}

#[test]
fn an_endless_run_treats_an_outcome_as_its_payoff() {
    let chain =
        chain(&[(0, Some(0), 1)], always(&[0.2]), numbers(|batch, case| vec![0.0, batch.share(1)[case]]));
    let model = model(&[1.0, 0.0], 1, 1, chain, outcomes(1));
    for (criterion, expected) in [(Criterion::Discounted(0.5), 2.0 - 1.0 / 0.6), (Criterion::Average, 1.0)] {
        let found =
            follow(&Model { criterion, ..model.clone() }, always(&[1.0; 2]), 0.0, &Default::default());
        assert_near(found.unwrap().reference.outcomes[0], expected);
    }
}

#[test]
fn agents_in_continuous_time_pass_through_an_empty_state_with_the_exact_mean() {
    // Both rates are 1, over two parts of length 1. The later move is listed first, so it must wait for a second pass.
    let flows = numbers(|batch, case| {
        let ([first, second], stays) = ([0, 1].map(|state| batch.share(state)[case]), (-1.0_f64).exp());
        vec![first * (1.0 - 2.0 * stays) + second * (1.0 - stays), first * (1.0 - stays)]
    });
    let chain = Chain { parts: 2, ..chain(&[(1, None, 2), (0, None, 1)], flows, always(&[0.0])) };
    let model = model(&[1.0, 0.0, 0.0], 1, 1, chain, Structure::default());
    let (first, last) = ((-2.0_f64).exp(), 1.0 - 3.0 * (-2.0_f64).exp());
    for (state, power, expected) in [(2, 1, last), (0, 2, first * first + first * (1.0 - first) / 3.0)] {
        let final_payoff =
            Some(Arc::new(numbers(move |batch, case| vec![batch.share(state)[case].powi(power)])) as _);
        let model = model.clone().with(Structure { final_payoff, ..Structure::default() });
        assert_near(
            value(&follow(&model, always(&[1.0; 3]), 0.0, &agents(3, 20_000)).unwrap().reference),
            expected,
        );
    }
}

/// Three states in a ring, where acting costs so much in each. The outcomes are the squared excess and shortfall.
fn bandit(prices: [f64; 3], budget: f64, is_equality: bool, parts: usize) -> Model {
    let gap = move |batch: &Batch, case: usize| {
        (0..3).map(|own| prices[own] * batch.share(own)[case] * batch.policy(own, 1)[case]).sum::<f64>()
            - budget
    };
    let others =
        numbers(move |batch, case| vec![0.0, gap(batch, case).max(0.0), (-gap(batch, case)).max(0.0)]);
    let ring = [(0, Some(0), 1), (1, Some(1), 2), (2, Some(0), 0), (2, Some(1), 1)];
    let limits = limit(is_equality, vec![1, 3, 5], numbers(move |batch, case| vec![gap(batch, case)]));
    let chain = Chain { parts, ..chain(&ring, always(&[0.2; 4]), others) };
    model(&[0.3, 0.3, 0.4], 2, 6, chain, Structure { limits, ..outcomes(2) })
}

/// The rule under which everybody is as likely to act, and the budget is spent.
fn evenly(prices: [f64; 3], budget: f64) -> Numbers {
    numbers(move |batch, case| {
        let share = budget / (0..3).map(|own| prices[own] * batch.share(own)[case]).sum::<f64>();
        [1.0 - share, share].repeat(3)
    })
}

#[test]
fn whole_agents_keep_to_a_budget() {
    let misses = |prices, budget, is_equality, parts, size| {
        let model = bandit(prices, budget, is_equality, parts);
        let found = follow(&model, evenly(prices, budget), 0.0, &agents(size, 100)).unwrap();
        [0, 1].map(|own| found.reference.outcomes[own].value * size as f64 / (6 * parts) as f64)
    };
    let is = |found: [f64; 2], wanted: [f64; 2]| {
        assert!((0..2).all(|own| (found[own] - wanted[own]).abs() < 1e-6), "{found:?} for {wanted:?}");
    };
    is(misses([1.0; 3], 0.4, true, 1, 10), [0.0; 2]);
    is(misses([1.0; 3], 0.4, true, 3, 1000), [0.0; 2]);
    // 2.8 agents are wanted: 3 come nearest, and 2 are the most that fit.
    is(misses([1.0; 3], 0.4, true, 1, 7), [0.2, 0.0]);
    is(misses([1.0; 3], 0.4, false, 3, 7), [0.0, 0.8]);
    is(misses([2.0, 3.0, 7.0], 0.97, true, 1, 100), [0.0; 2]);
    let [excess, shortfall] = misses([2.0, 3.0, 7.0], 0.97, false, 1, 100);
    assert!(excess < 1e-6 && shortfall < 7.0, "{excess} {shortfall}");
}

/// A lever spends a stock of 1, which the limit guards if there is one. Spending gains 1, and a change costs its square.
fn stockpile(is_guarded: bool, least: f64) -> Model {
    let others = numbers(|batch, case| {
        let (lever, previous) = (batch.lever(0)[case], batch.previous(0)[case]);
        vec![0.1 * (lever - previous).powi(2) - lever, -lever]
    });
    let domain = Domain::Range { min: least, max: 0.8 };
    let gap = numbers(|batch, case| vec![batch.lever(0)[case] - batch.stock(0)[case]]);
    let structure = Structure {
        levers: vec![Lever { name: "spend".into(), by: Vec::new(), domain, start: Some(0.4) }],
        stocks: vec![Stock { name: "store".into(), start: 1.0 }],
        limits: limit(false, vec![2], gap).filter(|_| is_guarded),
        ..Structure::default()
    };
    model(&[1.0, 0.0], 1, 3, chain(&[], always(&[]), others), structure)
}

fn spending(most: f64) -> Numbers {
    numbers(move |batch, case| vec![1.0, 1.0, batch.stock(0)[case].min(most)])
}

#[test]
fn rules_see_stocks_and_previous_levers_and_are_held_to_them() {
    let (model, usual) = (stockpile(true, 0.0), SimulateOptions::default());
    assert_near(value(&follow(&model, spending(0.6), 0.0, &usual).unwrap().reference), 0.1 * 0.24 - 1.0);
    assert_near(
        value(&follow(&model, spending(0.6), 0.0, &agents(4, 8)).unwrap().reference),
        0.1 * 0.24 - 1.0,
    );
    let midway = SimulateOptions { start: Some(vec![1.0, 0.0, 0.4, 0.6]), step: 1, ..Default::default() };
    assert_near(value(&follow(&model, spending(0.6), 0.0, &midway).unwrap().reference), 0.1 * 0.2 - 0.4);
    let decisions =
        act_many(&model, &spending(0.6), &[1.0, 0.0, 0.3, 0.0, 0.5, 0.5, 2.0, 0.8], &[], 0, &Silent);
    assert_eq!(decisions.unwrap(), [1.0, 1.0, 0.3, 1.0, 1.0, 0.6]);

    let error = |model: &Model, lever, options| {
        follow(model, always(&[1.0, 1.0, lever]), 0.0, options).unwrap_err().to_string()
    };
    assert!(
        error(&model, 0.6, &usual).starts_with("rule: at step 1, it breaks the limit `budget` by 0.2 at the")
    );
    assert!(error(&model, 0.9, &usual).starts_with("rule: at step 0, it sets `spend` to 0.9"));
    assert!(error(&stockpile(false, 0.0), 0.6, &usual).starts_with("stocks.store: the stock goes to -0.2"));
    assert!(error(&stockpile(true, 0.4), 0.4, &usual).starts_with("limits.budget: no decision can meet"));
    let wrong = SimulateOptions { start: Some(vec![1.0, 0.0, -1.0, 0.6]), ..Default::default() };
    assert_eq!(error(&model, 0.0, &wrong), "start: `store` cannot be -1; use 0 or more");
}

#[test]
fn a_share_is_held_to_its_range() {
    let mut model = bandit([1.0; 3], 1.0, false, 1);
    model.allowed[1] = Allowed::Ranges(vec![(1, Domain::Range { min: 0.0, max: 0.05 })]);
    let run = |share: f64| follow(&model, always(&[1.0 - share, share].repeat(3)), 0.0, &Default::default());
    assert!(run(0.05 + 1e-8).is_ok());
    assert!(run(0.06).unwrap_err().to_string().contains("keep `a1` from 0 to 0.05"));
}

#[test]
fn the_baseline_keeps_to_the_limits_and_the_stocks() {
    let found = |model: &Model| measure(model, spending(0.4), &SimulateOptions::default());
    // Spending 0.4 until the store is empty is the best of the five levels, and is what the rule does.
    let guarded = found(&stockpile(true, 0.0));
    assert!(guarded.constant.policy == [1.0, 1.0, 0.4] && guarded.constant.advantage.abs() < 1e-9);
    let means = |bands: &[Band]| Vec::from_iter(bands.iter().map(|band| (band.mean * 1e6).round() / 1e6));
    assert_eq!([means(&guarded.levers[0]), means(&guarded.stocks[0])], [[0.4, 0.4, 0.2], [1.0, 0.6, 0.2]]);
    let unguarded = found(&stockpile(false, 0.0)).constant;
    assert!(unguarded.policy == [1.0, 1.0, 0.2] && !unguarded.is_infeasible, "{unguarded:?}");
    let hopeless = found(&stockpile(false, 0.4)).constant;
    assert!(hopeless.is_infeasible && hopeless.advantage == 0.0);
}

/// In each of so many groups, a tenth of those who act fall ill, times the shock. The ill cost 1, times the shock.
fn grouped(cells: usize, steps: usize) -> Model {
    let moves = Vec::from_iter((0..cells).map(|cell| (cell, Some(1), cells + cell)));
    let cost = numbers(move |batch, case| vec![(cells..2 * cells).map(|own| batch.share(own)[case]).sum()]);
    let groups = vec![Group { name: "group".into(), labels: named("g", cells) }];
    let structure = Structure { groups, compartments: named("c", 2), ..Structure::default() };
    let start = Vec::from_iter((0..2 * cells).map(|own| f64::from(own < cells) / cells as f64));
    let model = model(&start, 2, steps, chain(&moves, always(&vec![0.1; cells]), cost), structure);
    Model { shock: Shock::scalar(&SHOCKS, &[0.5, 0.5]), ..model }
}

#[test]
fn groups_are_summed_for_bands_and_kept_for_means_whatever_the_threads() {
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let rule = always(&[0.0, 1.0, 0.5, 0.5, 1.0, 0.0, 1.0, 0.0]);
        pool.install(|| {
            measure(&grouped(2, 2), rule, &SimulateOptions { paths: Some(150), ..Default::default() })
        })
    };
    let found = run(1);
    assert_eq!(found, run(5));
    assert_eq!((found.states.len(), found.state_means.len(), found.action_means.len()), (2, 4, 4));
    assert_eq!([0, 1, 2, 3].map(|own| found.action_means[own][0]), [0.0, 0.25, 0.5, 0.25]);
    let [first, second] = [2, 3].map(|own| found.state_means[own][1]);
    assert!((first - 2.0 * second).abs() < 1e-12 && (first + second - found.states[1][1].mean).abs() < 1e-12);
    assert!((found.states[1][1].quantiles[0] - 0.075).abs() < 1e-12);
}

#[test]
fn a_large_model_meets_its_worst_law() {
    // The larger shock is always worse, so the adversary gives it 0.5 + 0.25.
    let (cells, steps) = (150, 12);
    let exact = |shock: f64| (0..steps).map(|step| shock * (1.0 - (1.0 - 0.1 * shock).powi(step))).sum();
    let model = grouped(cells, steps as usize);
    let options = SimulateOptions { paths: Some(64), ..Default::default() }.checked(&model).unwrap();
    let rules = [Named::new("rule", always(&[0.0, 1.0].repeat(2 * cells)))];
    let (ambiguity, effort) =
        (AmbiguityOptions { radius: 0.25, ..Default::default() }, Effort { cases: 1e5, ..Effort::FULL });
    let found = &compare_within(&model, &ambiguity, &rules, &options, effort, &Silent).unwrap().policies[0];
    assert_near(value(&found.reference), exact(1.5));
    assert_near(value(&found.worst_case), exact(1.75));
    assert!(!found.is_exact && found.worst_case.standard_error < found.reference.standard_error / 2.0);
}
