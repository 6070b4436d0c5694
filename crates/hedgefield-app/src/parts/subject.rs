//! What a result is about, and the exact solution that most results start from.

use hedgefield::average::GainLearning;
use hedgefield::mdp::{MdpAmbiguity, MdpModel, MdpSet, MdpSolution, MdpStart};
use hedgefield::population::{Criterion, Sense};
use hedgefield::{Model, Options, Solution};
use hedgefield_model::LoadedMdp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Ending;
use crate::text::{self, Fact};

/// The fields that say what a result is about.
#[derive(Serialize, JsonSchema)]
pub struct Header {
    /// The model's name.
    pub name: String,
    /// Whether values are rewards or costs.
    pub sense: Sense,
    /// Where `value` is taken: "start", "grid mean", "state mean", or the "population" or "state" that was given.
    pub value_at: &'static str,
    /// The number of steps, if there is a last one.
    pub horizon: Option<usize>,
    #[serde(flatten)]
    criterion: Option<MdpCriterion>,
    /// The first line of the text.
    #[serde(skip)]
    pub(crate) heading: String,
    /// What the value is, to follow "the expected" for a population, and "the" for an MDP.
    #[serde(skip)]
    pub(crate) meaning: String,
}

#[derive(Serialize, JsonSchema)]
struct MdpCriterion {
    /// An MDP's discount, unless its criterion is the average.
    discount: Option<f64>,
    /// Whether an MDP's criterion is the long-run average.
    average: bool,
    /// The sets around an MDP's rows, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    ambiguity: Option<MdpSets>,
}

#[derive(Serialize, JsonSchema)]
struct MdpSets {
    /// "total-variation", "kl", "wasserstein" or "intervals".
    kind: &'static str,
    /// Every pair's radius. It is null if each has a set of its own.
    radius: Option<f64>,
    /// The chance that the sets hold the truth, if they come from a log's visit counts.
    confidence: Option<f64>,
    /// Whether nature picks the best rows, in place of the worst.
    optimistic: bool,
}

impl MdpSets {
    fn of(model: &MdpModel) -> Option<Self> {
        let &MdpAmbiguity { ref set, radius, optimistic, confidence } = model.ambiguity.as_ref()?;
        let kind = match set {
            MdpSet::TotalVariation => "total-variation",
            MdpSet::Kl => "kl",
            MdpSet::Wasserstein { .. } => "wasserstein",
            MdpSet::Intervals => "intervals",
        };
        let radius = Some(radius).filter(|&radius| radius == 0.0 || !model.mdp.has_sets());
        Some(Self { kind, radius, confidence, optimistic })
    }

    fn words(&self) -> String {
        let kind = self.kind.replace("kl", "KL").replace("wass", "Wass");
        match (self.radius, self.confidence) {
            (Some(0.0), _) => "reference rows".into(),
            (Some(radius), _) => format!("{kind} radius {radius}"),
            (_, Some(confidence)) => format!("radii at confidence {confidence}"),
            _ if self.kind == "intervals" => kind,
            _ => format!("{kind} radius for each pair"),
        }
    }
}

impl Header {
    pub(crate) fn population(model: &Model, options: &Options) -> Self {
        let (name, sense, horizon) = (model.name.clone(), model.sense, model.criterion.horizon());
        let (value_at, place) = match model.start {
            Some(_) => ("start", "from the start"),
            None => ("grid mean", "averaged over its points"),
        };
        let rate = if model.criterion == Criterion::Average { " per step in the long run" } else { "" };
        let steps = horizon.map_or(String::new(), |steps| format!(", horizon {steps}"));
        let heading = format!("{name}, radius {}{steps}", options.ambiguity.radius);
        let meaning = format!("{}{rate} on the grid, {place}", sense.word());
        Self { name, sense, value_at, horizon, criterion: None, heading, meaning }
    }

    pub(crate) fn mdp(model: &MdpModel) -> Self {
        let criterion = match model.criterion {
            Criterion::Discounted(1.0) if model.is_chance => "no time limit".into(),
            Criterion::Discounted(1.0) => "total until rest".into(),
            Criterion::Discounted(discount) => format!("discount {discount}"),
            Criterion::Horizon { steps, discount: 1.0 } => format!("horizon {steps}"),
            Criterion::Horizon { steps, discount } => format!("horizon {steps}, discount {discount}"),
            Criterion::Average => "long-run average".into(),
        };
        let place = match model.start {
            MdpStart::State(start) => format!(" from state {}", model.states.text(start)),
            MdpStart::Law(_) => " from the random start".into(),
            MdpStart::Any(_) => ", averaged over the states".into(),
        };
        let (average, ambiguity) = (model.criterion == Criterion::Average, MdpSets::of(model));
        let sets = ambiguity.as_ref().map_or(String::new(), |sets| format!(", {}", sets.words()));
        Self {
            name: model.name.clone(),
            sense: model.mdp.sense(),
            value_at: if model.start.is_given() { "start" } else { "state mean" },
            horizon: model.criterion.horizon(),
            criterion: Some(MdpCriterion {
                discount: (!average).then(|| model.criterion.discount()),
                average,
                ambiguity,
            }),
            heading: format!("{}, {criterion}{sets}", model.name),
            meaning: worth(model) + &place,
        }
    }

    /// This header, for a value at a place that the user gave.
    pub(crate) fn at(self, place: Option<&'static str>) -> Self {
        Self { value_at: place.unwrap_or(self.value_at), ..self }
    }
}

/// What the value of an MDP's state is, to follow "the".
pub(crate) fn worth(model: &MdpModel) -> String {
    let word = model.mdp.sense().word();
    let case = match model.ambiguity.as_ref().filter(|_| model.is_robust()) {
        Some(MdpAmbiguity { optimistic: true, .. }) => "best-case ",
        Some(_) => "worst-case ",
        None => "",
    };
    match model.criterion {
        _ if model.is_chance && model.mdp.sense() == Sense::Cost => {
            format!("{case}chance of a state to avoid")
        }
        _ if model.is_chance => format!("{case}chance of reaching the goal"),
        Criterion::Average => format!("{case}long-run {word} per step"),
        _ => format!("{case}expected total {word}"),
    }
}

/// An exact solution.
#[derive(Serialize, JsonSchema)]
pub struct Exact {
    /// The radius of a population model's ball.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub radius: Option<f64>,
    /// The best value in the worst case, or the best gain under the average criterion.
    pub value: f64,
    /// No value is further than this from the exact one of the grid, or of the MDP. It is null without a grid.
    pub error_bound: Option<f64>,
    /// Whether the error bound reached the tolerance, or a network's training ran to its end.
    pub converged: bool,
    /// The number of populations on the grid, or of an MDP's states. It is null without a grid.
    pub grid_points: Option<usize>,
    /// The number of sweeps over them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweeps: Option<u64>,
    #[serde(skip)]
    ran_out: bool,
}

impl Exact {
    pub(crate) fn population(solution: &Solution, options: &Options) -> Self {
        let &Solution { value, grid_value, error_bound, converged, sweeps, grid_points, .. } = solution;
        let (radius, ran_out) = (Some(options.ambiguity.radius), solution.policy.ran_out_of_sweeps());
        let (error_bound, grid_points) = grid_value.map(|_| (error_bound, grid_points)).unzip();
        let (value, sweeps) = (grid_value.unwrap_or(value), grid_value.map(|_| sweeps));
        Self { radius, value, error_bound, converged, grid_points, sweeps, ran_out }
    }

    pub(crate) fn mdp(solution: &MdpSolution, LoadedMdp { model, options, .. }: &LoadedMdp) -> Self {
        let &MdpSolution { error_bound, converged, sweeps, ref values, .. } = solution;
        let (value, ran_out) = (model.headline(values), sweeps >= options.solve.max_sweeps);
        Self {
            radius: None,
            value,
            error_bound: Some(error_bound),
            converged,
            grid_points: Some(values.len()),
            sweeps: Some(sweeps),
            ran_out,
        }
    }

    /// In place of an exact solution, a learned policy's own value, which is within `bound` of the best.
    pub(crate) fn unmeasured(radius: Option<f64>, value: f64, bound: f64, points: usize) -> Self {
        let (error_bound, grid_points) = (Some(bound), Some(points));
        Self { radius, value, error_bound, converged: true, grid_points, sweeps: None, ran_out: false }
    }

    /// The gain that an MDP's learner was measured against.
    pub(crate) fn gain(learning: &GainLearning, model: &MdpModel) -> Self {
        let &GainLearning { exact_gain: value, error_bound, converged, ran_out_of_sweeps: ran_out, .. } =
            learning;
        Self {
            radius: None,
            value,
            error_bound: Some(error_bound),
            converged,
            grid_points: Some(model.mdp.states()),
            sweeps: None,
            ran_out,
        }
    }

    pub(crate) fn ending(&self) -> Ending {
        self.error_bound.map_or(Ending::Holds, |bound| Ending::of(self.converged, bound, self.ran_out))
    }

    pub(crate) fn facts(&self, header: &Header) -> Vec<Fact> {
        let (article, points) = if self.radius.is_some() {
            ("the worst-case expected", "Grid points")
        } else {
            ("the", "States")
        };
        vec![
            ("Value", format!("{}, {article} {}", self.shown(), header.meaning)),
            self.bound_fact(),
            (points, text::count(self.grid_points.unwrap_or(0) as f64)),
        ]
    }

    /// The facts of an [`Exact::gain`].
    pub(crate) fn gain_facts(&self, model: &MdpModel) -> Vec<Fact> {
        vec![
            ("Gain", format!("{}, the best {} from every state", self.shown(), worth(model))),
            self.bound_fact(),
        ]
    }

    pub(crate) fn bound(&self) -> f64 {
        self.error_bound.unwrap_or(f64::INFINITY)
    }

    fn shown(&self) -> String {
        text::value_within(self.value, self.bound())
    }

    fn bound_fact(&self) -> Fact {
        ("Error bound", text::bound(self.bound()) + if self.converged { "" } else { " (not converged)" })
    }
}
