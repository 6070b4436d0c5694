//! What the theory of SSP Q-learning promises.

use hedgefield::average::{Chooser, Concentration, Contraction, ShortestPath};
use hedgefield::mdp::MdpModel;
use hedgefield_model::Spelling;
use schemars::JsonSchema;
use serde::Serialize;

use super::names::Label;
use crate::text::{self, rounded};

/// How many of a witness's states are named.
const NAMED: usize = 5;

const CONVERGES_ANYWAY: &str = ", but a run still converges if the best policy keeps visiting it";
const VACUOUS: &str = "; vacuous, as the payoffs span less than that";

/// What the theory of SSP Q-learning promises.
#[derive(Serialize, JsonSchema)]
pub struct SspTheory {
    /// The state that values are measured from.
    pub reference_state: Label,
    /// Who chose it.
    pub reference_chosen_by: Chooser,
    /// A state to use instead, if the best policy leaves the reference for good.
    pub better_reference_state: Option<Label>,
    /// Whether the best gain depends on the start.
    pub multichain: bool,
    /// States that can avoid the reference for ever, each with an action that does.
    pub witness: Vec<[Label; 2]>,
    /// How the update contracts, if every policy reaches the reference.
    pub contraction: Option<Contraction>,
    /// How near Q is to its fixed point after some updates.
    pub concentration: Option<Concentration>,
}

impl SspTheory {
    /// An MDP gives its labels. A grid's points and policies are numbered.
    pub(crate) fn of(found: ShortestPath, model: Option<&MdpModel>) -> Self {
        let state = |state| Label::of(model.map(|model| &model.states), state);
        let action = |action: u32| Label::of(model.map(|model| &model.actions), action as usize);
        Self {
            reference_state: state(found.reference_state),
            reference_chosen_by: found.reference_chosen_by,
            better_reference_state: found.better_reference_state.map(state),
            multichain: found.multichain,
            witness: found.witness.iter().map(|&(at, choice)| [state(at), action(choice)]).collect(),
            contraction: found.contraction,
            concentration: found.concentration,
        }
    }
}

/// The reference state, and what the exact policy says of it. `name` gives a state's name.
pub(crate) fn reference(
    state: usize,
    chooser: Chooser,
    better: Option<usize>,
    name: impl Fn(usize) -> String,
) -> String {
    let remark = match (chooser, better) {
        (Chooser::Model, _) => {
            ", chosen from the model: the best policy leaves the pilot's choice for good".into()
        }
        (_, Some(better)) => format!(
            ", which the best policy LEAVES FOR GOOD, so SSP may learn a wrong gain. Use {} as \
             learn.reference_state, or learn.method = \"rvi\"",
            name(better)
        ),
        _ => String::new(),
    };
    name(state) + &remark
}

/// `state` and `action` give their names.
pub(crate) fn text(
    found: &ShortestPath,
    state: impl Fn(usize) -> String,
    action: impl Fn(usize) -> String,
    spelling: Spelling,
) -> String {
    let chosen =
        reference(found.reference_state, found.reference_chosen_by, found.better_reference_state, &state);
    let mut facts = vec![("Reference state", chosen)];
    let (hope, practice) = match found.multichain {
        true => ("", "refuses this model, as its best gain depends on the start (it is multichain)"),
        false => (CONVERGES_ANYWAY, "gives each run a far tighter interval"),
    };
    let named = found.witness.iter().take(NAMED);
    let named = Vec::from_iter(named.map(|&(at, own)| format!("{} in {}", action(own as usize), state(at))));
    let reached = match found.witness.len() {
        0 => "yes".into(),
        count => format!(
            "NO: {count} states can avoid it for ever, as by taking {}. There is no guarantee{hope}",
            named.join("; ")
        ),
    };
    facts.push(("Every policy reaches it", reached));
    if let Some(Contraction { factor, weights }) = &found.contraction {
        let [factor, longest] =
            [rounded(*factor, 6), rounded(weights.iter().copied().fold(1.0, f64::max), 4)];
        let fact = format!("{factor}, in the norm max |Q| / w; the largest weight w is {longest}");
        facts.push(("Contraction", fact));
    } else if found.witness.is_empty() {
        facts.push(("Contraction", "too close to 1 to compute, so any bound is vacuous".into()));
    }
    if let Some(bounds) = &found.concentration {
        let verdict = |bound: f64| {
            let vacuous = if bound >= bounds.reward_range { VACUOUS } else { "" };
            format!("Q is within {} of its fixed point in that norm{vacuous}", text::bound(bound))
        };
        let updates = text::count(bounds.updates as f64);
        facts.extend([
            ("Concentration", format!("after {updates} updates, with confidence {}", bounds.confidence)),
            ("Synchronous", verdict(bounds.synchronous)),
            ("One trajectory", bounds.trajectory.map_or("it mixes too slowly for a bound".into(), verdict)),
        ]);
    } else if found.contraction.is_some() {
        facts.push(("Concentration", "the bound does not cover an adversary".into()));
    }
    facts.push(("In practice", format!("{} {practice}", spelling.command("learn"))));
    format!("SSP Q-learning\n{}", text::facts(facts))
}
