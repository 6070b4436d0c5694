//! The decisions that a constant policy is sought among.

use crate::population::{Allowed, Domain, Model};

/// Between the levels, a share or a lever changes by one part in so many of its range at a time.
const SHIFTS: [f64; 8] = [2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 200.0, 1000.0];

/// A lever's range is cut into so many parts, if the planner lists no values.
const LEVER_PARTS: usize = 4;

/// With more choices than this, all groups decide alike, so that the search does not grow with their number.
const MAX_SEPARATE: usize = 32;

/// The action laws and the levers' values that a planner chose from.
pub(crate) struct Levels {
    /// For each state its laws, end to end.
    pub laws: Vec<Vec<f64>>,
    /// For each state, the actions that the model lets it mix in any other shares too.
    pub free: Vec<Vec<usize>>,
    /// For each of the model's lever entries, its values. Left empty, they are the model's levels, or a few of a range.
    /// Every candidate is made to meet the limits, so neither these nor `laws` need meet them.
    pub levers: Vec<Vec<f64>>,
}

/// A part of a decision that is chosen as one: a state's law, or a lever's value.
pub(super) struct Choice {
    /// The entries at which it begins: several, where groups decide alike.
    firsts: Vec<usize>,
    pub options: Vec<Vec<f64>>,
    /// The places within it that may also lie between the options, with their least and greatest values.
    free: Vec<(usize, [f64; 2])>,
    is_lever: bool,
}

impl Choice {
    /// Whether it is that of one group alone.
    pub fn is_separate(&self) -> bool {
        self.firsts.len() == 1
    }

    /// A decision, with this part changed.
    pub fn with(&self, decision: &[f64], part: &[f64]) -> Vec<f64> {
        let mut decision = decision.to_vec();
        self.firsts.iter().for_each(|&first| decision[first..][..part.len()].copy_from_slice(part));
        decision
    }

    /// Parts near that of a decision: some agents take another action, or the lever moves.
    pub fn neighbours(&self, decision: &[f64]) -> Vec<Vec<f64>> {
        let (part, mut all) = (&decision[self.firsts[0]..][..self.options[0].len()], Vec::new());
        for &(from, [least, top]) in &self.free {
            if self.is_lever {
                let values = SHIFTS
                    .iter()
                    .flat_map(|parts| [-1.0, 1.0].map(|sign| part[0] + sign * (top - least) / parts));
                all.extend(values.filter(|value| (least..=top).contains(value)).map(|value| vec![value]));
            }
            for &(to, [bottom, most]) in self.free.iter().filter(|(to, _)| *to != from) {
                let shifts = SHIFTS.iter().map(|parts| (top - least).min(most - bottom) / parts);
                let fits = |&shift: &f64| {
                    shift > 0.0 && shift <= part[from] - least && (most == 1.0 || shift <= most - part[to])
                };
                all.extend(shifts.filter(fits).map(|shift| {
                    let mut shifted = part.to_vec();
                    (shifted[from], shifted[to]) = (part[from] - shift, (part[to] + shift).min(most));
                    shifted
                }));
            }
        }
        all
    }
}

impl Levels {
    /// Those that a model allows by itself: the least law, and each action in turn at each level or at its greatest.
    pub fn of(model: &Model) -> Self {
        let (count, least) = (model.actions.count(), model.least_decision());
        let state = |(allowed, least): (&Allowed, &[f64])| {
            let (shares, mut laws) = (allowed.shares(count), vec![least.to_vec()]);
            let first = shares[0].0;
            for (action, domain) in &shares[1..] {
                let ends = domain.bounds();
                for level in if let Domain::Levels(levels) = domain { &levels[..] } else { &ends } {
                    let (mut law, more) = (least.to_vec(), level - least[*action]);
                    (law[first], law[*action]) = (least[first] - more, *level);
                    laws.extend((more > 0.0 && law[first] >= 0.0).then_some(law));
                }
            }
            let free = shares.iter().filter(|(_, domain)| matches!(domain, Domain::Range { .. }));
            (laws.concat(), free.map(|(action, _)| *action).collect())
        };
        let (laws, free) = model.allowed.iter().zip(least.chunks(count)).map(state).unzip();
        Self { laws, free, levers: Vec::new() }
    }

    /// The decision that takes, in each part, the option at this place from the first (0) to the last (1).
    pub(super) fn decision_at(&self, model: &Model, place: f64) -> Vec<f64> {
        let (first, choices) = self.choices(model);
        choices.iter().fold(first, |decision, choice| {
            choice.with(&decision, &choice.options[(place * (choice.options.len() - 1) as f64) as usize])
        })
    }

    /// The decision that takes the first of each part's options, and the parts that leave a choice.
    pub(super) fn choices(&self, model: &Model) -> (Vec<f64>, Vec<Choice>) {
        let (actions, structure) = (model.actions.count(), model.structure());
        let ranged = |(place, domain): (usize, Domain)| {
            matches!(domain, Domain::Range { .. }).then(|| (place, domain.bounds()))
        };
        let states = self.laws.iter().zip(&self.free).enumerate().map(|(state, (laws, free))| {
            let shares =
                model.allowed[state].shares(actions).into_iter().filter(|(action, _)| free.contains(action));
            let (options, free) =
                (laws.chunks(actions).map(Vec::from).collect(), shares.filter_map(ranged).collect());
            (
                &model.compartments()[state / structure.cells()],
                Choice { firsts: vec![state * actions], options, free, is_lever: false },
            )
        });
        let levers = structure.lever_entries().enumerate().map(|(place, lever)| {
            let values = match (self.levers.get(place), &lever.domain) {
                (Some(values), _) | (_, Domain::Levels(values)) => values.clone(),
                (_, &Domain::Range { min, max }) => (0..=LEVER_PARTS)
                    .map(|part| (min + (max - min) * part as f64 / LEVER_PARTS as f64).min(max))
                    .collect(),
            };
            let (options, free) =
                (values.iter().map(|&own| vec![own]).collect(), ranged((0, lever.domain.clone())));
            let firsts = vec![self.laws.len() * actions + place];
            (&lever.name, Choice { firsts, options, free: Vec::from_iter(free), is_lever: true })
        });
        let mut all = Vec::from_iter(states.chain(levers));
        let first = all.iter().flat_map(|(_, choice)| &choice.options[0]).copied().collect();
        all.retain(|(_, choice)| choice.options.len() > 1 || choice.free.len() > 1);
        if all.len() > MAX_SEPARATE {
            all.dedup_by(|(name, own), (other, kept)| {
                let is_alike = name == other && own.options == kept.options && own.free == kept.free;
                kept.firsts.extend(own.firsts.iter().filter(|_| is_alike));
                is_alike
            });
        }
        (first, all.into_iter().map(|(_, choice)| choice).collect())
    }
}
