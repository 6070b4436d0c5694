//! Several controllers side by side: on the same shocks, and each against its own adversary.

use serde::Serialize;

use super::adversary::Adversary;
use super::paths::{Keep, Paths, Shocks, Simulator};
use super::total::Estimate;
use super::tree::Tree;
use super::{Chance, Effort, Measured, Scale, SimulateOptions};
use crate::ambiguity::Balls;
use crate::control::{Checked, Controller, Named};
use crate::error::{Error, Result};
use crate::options::AmbiguityOptions;
use crate::population::Model;
use crate::runtime::progress::{Observer, Quiet};

/// The most controllers in one comparison.
const MAX_CONTROLLERS: usize = 1000;

/// How some controllers do on the real population. Values are in the model's own terms.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// The number of paths: one if nothing is random.
    pub paths: usize,
    /// The number of steps that each took.
    pub steps: usize,
    /// One for each controller, in the order given.
    pub policies: Vec<Performance>,
}

/// One controller's part in a [`Comparison`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Performance {
    /// Its name.
    pub name: String,
    /// How it does under the reference law, or the law given.
    pub reference: Score,
    /// How it does against an adversary of its own. Where the ball holds one law, that is the adversary.
    pub worst_case: Score,
    /// Whether the worst case is exact, from the whole tree of shocks. A trained adversary may fall a little short.
    pub is_exact: bool,
    /// Whether it ever gave an action a larger share than the highest level that the model lists.
    pub exceeds_levels: bool,
    /// Each path's own total under the reference law, or the law given.
    #[serde(skip)]
    pub totals: Vec<f64>,
    /// Whether each of those paths met each of the model's events.
    #[serde(skip)]
    pub met: Vec<Vec<bool>>,
    /// For each of those paths, its total of each outcome.
    #[serde(skip)]
    pub outcomes: Vec<Vec<f64>>,
}

/// How a controller does under one kind of shocks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Score {
    /// The expected total, or the mean per step under the average criterion.
    pub value: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// Whether a few rare paths carry the value, so that it may be off by many standard errors.
    pub skewed: bool,
    /// `value` less the first controller's.
    pub difference: f64,
    /// The standard error of that, from the differences between paths with the same random numbers.
    pub difference_error: f64,
    /// The chance of each of the model's events.
    pub events: Vec<Chance>,
    /// The total of each of its outcomes, as in [`Simulation::outcomes`](super::Simulation::outcomes).
    pub outcomes: Vec<Measured>,
}

/// Follows each controller on the same shocks, and against an adversary that picks from the ball around the
/// model's reference law. It needs no grid. `options.steps` and `options.adversary` play no part.
pub fn compare(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    controllers: &[Named],
    options: &SimulateOptions,
    observer: &dyn Observer,
) -> Result<Comparison> {
    compare_within(model, ambiguity, controllers, options, Effort::FULL, observer)
}

/// [`compare`], with a given effort for each controller.
pub(crate) fn compare_within(
    model: &Model,
    ambiguity: &AmbiguityOptions,
    named: &[Named],
    options: &SimulateOptions,
    effort: Effort,
    observer: &dyn Observer,
) -> Result<Comparison> {
    check_names(named)?;
    let model = &model.checked()?;
    let options = SimulateOptions { adversary: false, ..options.clone() }.checked(model)?;
    let balls = Balls::new(&model.shock, ambiguity, model.criterion.discount())?;
    let controllers = named.iter().map(|own| Checked::new(&own.key, &*own.controller, model));
    let controllers = controllers.collect::<Result<Vec<_>>>()?;

    let mut given = options.simulator(model, &balls, None)?;
    let costs = controllers.iter().map(|own| given.cost_of(own, observer)).collect::<Result<Vec<_>>>()?;
    let cost = costs.iter().copied().fold(0.0, f64::max);
    let mut worst = Simulator { shocks: Shocks::Worst(&balls, 0.0), ..given };
    let asked = |simulator: &Simulator| options.paths.filter(|_| !simulator.is_certain());
    let paths = given.set_length(asked(&given), effort, cost, 0)?;
    let worst_paths = worst.set_length(asked(&worst), effort, cost, 0)?;
    let scale = Scale::new(model, &model.pure_laws(), options.start.as_deref());
    let follow = |simulators: &[Simulator], paths: usize| {
        let runs = Vec::from_iter(simulators.iter().zip(&controllers).map(|(own, other)| (own, other as _)));
        let (keep, doublings) =
            (Keep { events: true, outcomes: true, ..Keep::default() }, effort.doublings_for(&options));
        super::until_unskewed(&runs, paths, doublings, keep, &scale, observer)
    };
    let reference = follow(&vec![given; named.len()], paths)?;

    let (mut exact, mut adversaries) = (Vec::new(), Vec::new());
    let simulators =
        Vec::from_iter(controllers.iter().map(|own| Simulator { values: own.value_function(), ..worst }));
    for (place, (controller, simulator)) in controllers.iter().zip(&simulators).enumerate() {
        observer.begin(&format!("finding the worst case of {}", named[place].name), None);
        let (quiet, cost) = (&Quiet(observer), costs[place]);
        let tree = Tree::within(simulator, controller, effort.cases / cost, usize::MAX);
        exact.push(tree.map(|tree| tree.exact(simulator, quiet)).transpose()?.flatten());
        adversaries.push(Adversary::train(simulator, controller, cost, effort.cases, quiet)?);
    }
    let joined =
        Vec::from_iter(adversaries.iter().zip(&simulators).map(|(own, simulator)| own.joins(simulator)));
    let tree = |place: usize| {
        let nodes = effort.cases / costs[place] / worst_paths as f64;
        Tree::ahead(&joined[place], &controllers[place], adversaries[place].until, nodes)
    };
    let trees =
        Vec::from_iter((0..named.len()).map(|place| exact[place].is_none().then(|| tree(place)).flatten()));
    let joined = Vec::from_iter(joined.iter().zip(&trees).map(|(&simulator, tree)| Simulator {
        values: tree.as_ref().map_or(simulator.values, |tree| Some(tree)),
        ..simulator
    }));
    let contested = worst.contested().is_some() || options.law.is_some();
    let adverse = contested.then(|| follow(&joined, worst_paths)).transpose()?;

    let performance = |(place, own): (usize, &Paths)| {
        let mut worst_case = score(&given, &scale, adverse.as_ref().unwrap_or(&reference), place);
        if let Some(value) = exact[place] {
            (worst_case.value, worst_case.standard_error, worst_case.skewed) =
                (model.sense.apply(value), 0.0, false);
        }
        Performance {
            name: named[place].name.clone(),
            reference: score(&given, &scale, &reference, place),
            worst_case,
            is_exact: exact[place].is_some(),
            exceeds_levels: controllers[place].exceeded_levels(),
            totals: own.totals.iter().map(|total| model.sense.apply(total.value)).collect(),
            met: own.met.clone(),
            outcomes: (0..own.totals.len())
                .map(|path| own.outcomes.iter().map(|totals| totals[path].value).collect())
                .collect(),
        }
    };
    let mut policies = Vec::from_iter(reference.iter().enumerate().map(performance));
    let first = policies[0].clone();
    for Performance { worst_case: own, .. } in
        policies.iter_mut().filter(|own| own.is_exact || first.is_exact)
    {
        own.difference = own.value - first.worst_case.value;
        own.difference_error = own.standard_error.hypot(first.worst_case.standard_error);
    }
    Ok(Comparison { paths: reference[0].totals.len(), steps: given.steps, policies })
}

fn score(simulator: &Simulator, scale: &Scale, all: &[Paths], place: usize) -> Score {
    let (sense, totals) = (simulator.model.sense, &all[place].totals);
    let (own, lead) = (Estimate::of(totals), Estimate::of_difference(totals, &all[0].totals));
    Score {
        value: sense.apply(own.value),
        standard_error: own.error,
        skewed: simulator.is_skewed(&own, scale),
        difference: sense.apply(lead.value),
        difference_error: lead.error,
        events: Chance::of_each(&all[place].met),
        outcomes: Measured::of_each(&all[place].outcomes),
    }
}

fn check_names(named: &[Named]) -> Result<()> {
    if !(1..=MAX_CONTROLLERS).contains(&named.len()) {
        let hint = format!(
            "give 1 to {MAX_CONTROLLERS}: a [rules.NAME] section in the model, or a saved plan, for each"
        );
        return Err(Error::invalid("rules", format!("there are {} policies to compare", named.len()), hint));
    }
    let repeated = named.iter().enumerate().find(|(place, own)| named[..*place].contains(own));
    repeated.map_or(Ok(()), |(_, own)| {
        Err(Error::invalid(&own.key, format!("two policies are called `{}`", own.name), "rename one of them"))
    })
}
