//! Help in choosing a radius. Against the plan for the study's smallest radius, each other plan has a *price*,
//! what it loses if the reference law is right, and a *protection*, what it saves under an adverse law.

use super::Study;
use crate::ambiguity::{Balls, Scratch};
use crate::error::{Error, Result};
use crate::options::{AmbiguityKind, AmbiguityOptions, Options, Projection};
use crate::plan::grid::evaluate::Lookahead;
use crate::plan::grid::points::{Layout, compositions};
use crate::plan::grid::policy::GridPolicy;
use crate::plan::grid::problem::Problem;
use crate::population::{Law, Model, Shock};
use crate::runtime::progress::{Observer, Quiet};
use crate::simulate::Measured;

/// The most points of the rough grid on which an adverse law is sought, and the most sweeps there. Every
/// process of a study repeats that search, so it must be cheap.
const ROUGH_POINTS: f64 = 2000.0;
const ROUGH_SWEEPS: u64 = 40;

/// The most populations over which a typical worst law is taken.
const SAMPLE: usize = 64;

/// Bisection makes at most so many solves, with so many (pair, shock value) cases in a sweep of them all.
const BISECTION_SOLVES: f64 = 64.0;
const BISECTION_CASES: f64 = 8e6;

/// Bisection stops when a bracket is this share of its upper end.
const NARROW: f64 = 0.005;

/// Totals within this share of each other differ only by rounding.
const ROUNDING: f64 = 1e-12;

/// What one radius's plan contributes to a [`Choosing`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stance {
    /// The decision at the start, if there is one: entry `state * actions + action` is that action's share.
    pub decision: Option<Vec<f64>>,
    /// A hash of every choice, on a grid that all radii share.
    pub choices: Option<u64>,
    /// As in [`Choosing::saturation`].
    pub saturation: f64,
    /// As in [`Choosing::adverse_law`].
    pub adverse_law: Option<Law>,
    /// Under the reference law and then any adverse one: each path's total, or the grid's value alone.
    pub totals: Vec<Vec<f64>>,
    /// Whether `totals` are paths'.
    pub simulated: bool,
}

/// One radius to choose from.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// The radius.
    pub radius: f64,
    /// Its plan's value under the reference law, in the model's own terms.
    pub reference: Measured,
    /// How much worse that is than the smallest radius's.
    pub price: Measured,
    /// Its plan's value under the adverse law, if there is one.
    pub adverse: Option<Measured>,
    /// How much better that is than the smallest radius's.
    pub protection: Option<Measured>,
    /// How much of the price or the protection may be due to the two plans' grids.
    pub grid_error: f64,
    /// As in [`Stance::decision`].
    pub decision: Option<Vec<f64>>,
}

/// A change in today's decision, somewhere between two radii.
#[derive(Clone, Debug, PartialEq)]
pub struct Switch {
    /// The largest radius tried that gives the earlier decision, and the smallest that gives this one.
    pub between: [f64; 2],
    /// The new decision.
    pub decision: Vec<f64>,
}

/// What each radius costs and buys.
#[derive(Clone, Debug, PartialEq)]
pub struct Choosing {
    /// Each radius of the study, rising.
    pub offers: Vec<Offer>,
    /// Whether the values are the real population's, on common shocks. Otherwise they are the grid's.
    pub simulated: bool,
    /// The law under which protection is measured.
    pub adverse_law: Option<Law>,
    /// Where today's decision changes. A change that is undone between two radii tried goes unseen.
    pub switches: Vec<Switch>,
    /// The largest radius at which today's decision was tried.
    pub tried_to: f64,
    /// From this radius on the ball holds every law that it ever will, so nothing changes.
    pub saturation: f64,
    /// The smallest radius from which every larger one in the study has the same plan at every grid point.
    pub settled: Option<f64>,
}

impl Study {
    /// How far the claim for a radius may be from the value that it stands for: the real population's, if simulated.
    /// A network claims nothing, and its differences carry their own sampling error.
    fn grid_error(&self, radius: f64) -> f64 {
        let part = self.radii.iter().find(|part| part.radius == radius && !part.is_network);
        part.map_or(0.0, |part| part.audit.gap(part.value) + part.error_bound)
    }

    /// The radii side by side, if there are several and a shock for them to be about.
    pub fn choosing(&self) -> Option<Choosing> {
        let mut stances: Vec<_> = self.radii.iter().map(|part| (part.radius, &part.stance)).collect();
        stances.sort_by(|a, b| a.0.total_cmp(&b.0));
        stances.dedup_by_key(|(radius, _)| *radius);
        let [(base_radius, base), .., (_, last)] = stances[..] else { return None };
        if base.saturation == 0.0 || stances.iter().any(|(_, stance)| stance.totals.is_empty()) {
            return None;
        }
        let advantage = |better: &[f64], worse: &[f64]| {
            let gap = |(a, b): (&f64, &f64)| {
                if (a - b).abs() > ROUNDING * a.abs() { self.sense.apply(a - b) } else { 0.0 }
            };
            Measured::of(&Vec::from_iter(better.iter().zip(worse).map(gap)))
        };
        // No plan can beat the one for radius 0 under the reference law, so one that does shows the grids' error.
        let comparable =
            stances.iter().filter(|(_, own)| base_radius == 0.0 && own.simulated == base.simulated);
        let prices = comparable.map(|(_, own)| advantage(&base.totals[0], &own.totals[0]).value);
        let impossible = -prices.fold(0.0, f64::min);
        let offer = |&(radius, stance): &(f64, &Stance)| Offer {
            radius,
            grid_error: match radius == base_radius {
                true => 0.0,
                false => impossible.max(self.grid_error(radius) + self.grid_error(base_radius)),
            },
            reference: Measured::of(&stance.totals[0]),
            price: advantage(&base.totals[0], &stance.totals[0]),
            adverse: stance.totals.get(1).map(|totals| Measured::of(totals)),
            protection: stance.totals.get(1).zip(base.totals.get(1)).map(|(own, base)| advantage(own, base)),
            decision: stance.decision.clone(),
        };
        // A plan that could not be followed off the grid has no paths to set against the others'.
        let offers = stances.iter().filter(|(_, stance)| stance.simulated == base.simulated).map(offer);

        let mut tried: Vec<Probe> =
            stances.iter().filter_map(|&(radius, stance)| Some((radius, stance.decision.clone()?))).collect();
        tried.extend(self.briefing().into_iter().flat_map(|briefing| briefing.probes.clone()));
        tried.sort_by(|a, b| a.0.total_cmp(&b.0));
        let changes = tried.windows(2).filter(|pair| pair[0].1 != pair[1].1);
        let same =
            stances.iter().rev().take_while(|(_, own)| own.choices.is_some() && own.choices == last.choices);
        Some(Choosing {
            offers: offers.collect(),
            simulated: base.simulated,
            adverse_law: base.adverse_law.clone(),
            switches: changes
                .map(|pair| Switch { between: [pair[0].0, pair[1].0], decision: pair[1].1.clone() })
                .collect(),
            tried_to: tried.last().unwrap_or(&(stances[stances.len() - 1].0, vec![])).0,
            saturation: base.saturation,
            settled: same.skip(1).last().map(|(radius, _)| *radius),
        })
    }
}

/// The distance from the reference law to the farthest law that a ball can hold. Distance is convex in the
/// law, so that one puts all its weight on one value.
pub(super) fn saturation(shock: &Shock, ambiguity: &AmbiguityOptions) -> f64 {
    let to_point = |row: &[f64], target: usize| match ambiguity.kind {
        AmbiguityKind::TotalVariation => 1.0 - row[target],
        // No such ball reaches a value that the reference law rules out.
        AmbiguityKind::Kl => {
            if row[target] > 0.0 {
                -row[target].ln()
            } else {
                0.0
            }
        }
        AmbiguityKind::Wasserstein => {
            let length = |from: &Vec<f64>| {
                from.iter().zip(&shock.values[target]).fold(0.0, |sum: f64, (a, b)| sum.hypot(a - b))
            };
            let longest = shock.values.iter().map(length).fold(f64::MIN_POSITIVE, f64::max);
            let costs = shock.values.iter().map(|from| (length(from) / longest).powf(ambiguity.order));
            longest
                * costs
                    .zip(row)
                    .map(|(cost, chance)| cost * chance)
                    .sum::<f64>()
                    .powf(ambiguity.order.recip())
        }
    };
    let farthest = |row: &Vec<f64>| (0..row.len()).map(|target| to_point(row, target)).fold(0.0, f64::max);
    shock.law.0.iter().map(farthest).fold(0.0, f64::max)
}

/// A study's radii. With no `[study]` they are 0 and half, once and twice the model's, short of saturation.
pub(super) fn radii(model: &Model, options: &Options) -> Vec<f64> {
    let radius = options.ambiguity.radius;
    let mut radii = options.study.radii(radius);
    if options.study == Default::default() && radius > 0.0 {
        let saturation = saturation(&model.shock, &options.ambiguity);
        radii.extend((radius / 2.0 < saturation).then_some(radius / 2.0));
        radii.extend((radius < saturation).then_some(2.0 * radius));
        radii.sort_by(f64::total_cmp);
    }
    radii
}

/// The worst law at a radius for the plan that trusts the reference law; a cautious plan may have no bad
/// law left. The solve is rough, so that every part of a study finds the same one cheaply.
pub(super) fn adverse_law(problem: &Problem, radius: f64, observer: &dyn Observer) -> Result<Option<Law>> {
    let rough = || {
        let layout = match problem.grid.layout() {
            Layout::Even { resolution, .. } => {
                let small = |&resolution: &u64| {
                    compositions(resolution, problem.model.states.count()) <= ROUGH_POINTS
                };
                let resolution = (1..=resolution).take_while(small).last().unwrap_or(1);
                Layout::Even { resolution, projection: Projection::Interpolate }
            }
            sketch => sketch,
        };
        let (mut problem, ball) =
            Problem::on(&problem.model, &problem.options, Some(layout))?.at_radius(0.0)?;
        problem.options.solve.max_sweeps = ROUGH_SWEEPS;
        let plan = problem.plan(&problem.table(), &ball, None, &Quiet(observer))?;
        let policy = GridPolicy::new(problem, ball, plan);
        let balls = policy.problem.at_radius(radius)?.1;
        let row = |last| match worst_law(&policy, &balls, last, policy.model().start.as_deref(), false)? {
            // A decision that the shock cannot touch says nothing of which shocks are bad.
            law if law == balls.at(last).law() => worst_law(&policy, &balls, last, None, true),
            law => Ok(law),
        };
        (0..policy.problem.rows()).map(row).collect::<Result<_>>().map(Law)
    };
    Ok(optional(rough())?.ok().filter(|law| *law != problem.model.shock.law))
}

/// The law of the largest of some drifts, unless that is 0.
pub(super) fn farthest(drifts: &[f64], laws: Vec<Law>) -> Option<Law> {
    let farthest = drifts.iter().zip(laws).max_by(|a, b| a.0.total_cmp(b.0));
    farthest.filter(|(drift, _)| **drift > 0.0).map(|(_, law)| law)
}

/// Sets aside any failure but an interruption: the model need only be sound on the grid that was asked for.
pub(super) fn optional<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        other => Ok(other.map_err(|error| error.to_string())),
    }
}

/// The law in `balls` that most harms a policy's first decision after the shock `last`: at the start, or
/// else on average over the grid. With `any_decision`, the one that most harms all decisions on average.
pub(super) fn worst_law(
    policy: &GridPolicy,
    balls: &Balls,
    last: usize,
    start: Option<&[f64]>,
    any_decision: bool,
) -> Result<Vec<f64>> {
    let (ball, model) = (balls.at(last), policy.model());
    let sample = || {
        let points = (0..policy.points()).step_by(policy.points().div_ceil(SAMPLE));
        points.flat_map(|point| policy.problem.grid.populations(point..point + 1)).collect()
    };
    let (populations, mut sums) =
        (start.map_or_else(sample, |shares| model.situation(shares)), vec![0.0; model.shock.count()]);
    let count = populations.len() / model.situation_len();
    Lookahead::new(policy).decide(&populations, &vec![last; count], 0, |_, turn| {
        for pair in if any_decision { 0..turn.pairs.count } else { turn.best.pair..turn.best.pair + 1 } {
            sums.iter_mut().enumerate().for_each(|(shock, sum)| *sum += turn.pairs.outcome(pair, shock));
        }
    })?;
    let mut law = ball.law().to_vec();
    // Where the shock makes no difference, every law is as bad as any other.
    if sums.iter().any(|sum| (sum - sums[0]).abs() > policy.plan.tie) {
        ball.worst(&sums, &mut law, &mut Scratch::default());
    }
    Ok(law)
}

/// A radius, and today's decision there.
pub type Probe = (f64, Vec<f64>);

/// Today's decision at more radii: at saturation, and by bisection wherever it changes. There are none if
/// solves as large as `policy`'s are dear.
pub(super) fn probes(
    problem: &Problem,
    policy: &GridPolicy,
    radii: &[f64],
    observer: &dyn Observer,
) -> Result<Vec<Probe>> {
    let model = &problem.model;
    // A fitted grid is solved several times over.
    let rounds = if problem.is_fitted() { 8.0 } else { 1.0 } * crate::plan::grid::size::sweeps_share(model);
    let each = problem.policies.total() * model.shock.count() as f64 * crate::plan::grid::size::work(model);
    let cases = policy.points() as f64 * each * rounds;
    let solves = (BISECTION_CASES / cases).min(BISECTION_SOLVES) as usize;
    let saturation = saturation(&model.shock, &problem.options.ambiguity);
    let Some(start) = model.start.as_ref().filter(|_| radii.len() > 1 && saturation > 0.0) else {
        return Ok(vec![]);
    };
    let (mut tried, mut wanted) = (Vec::<Probe>::new(), [radii, &[saturation]].concat());
    while !wanted.is_empty() && tried.len() + wanted.len() <= solves {
        for radius in wanted {
            tried.push((
                radius,
                GridPolicy::solve(problem, radius, &Quiet(observer))?.act(start, None, 0)?.entries(),
            ));
        }
        tried.sort_by(|a, b| a.0.total_cmp(&b.0));
        let wide = |low: f64, high: f64| high - low > NARROW * high.max(NARROW * saturation);
        let open = tried.windows(2).filter(|pair| pair[0].1 != pair[1].1 && wide(pair[0].0, pair[1].0));
        wanted = open.map(|pair| pair[0].0.midpoint(pair[1].0)).collect();
    }
    Ok(tried)
}
