//! The first step's decision over a slice of populations. Of all pairs of states, the slice varies the two
//! along which the decision changes most, over the range that paths visit.

use super::briefing::Outlook;
use crate::error::Result;
use crate::plan::Policy;
use crate::plan::grid::points::Layout;
use crate::plan::grid::policy::GridPolicy;
use crate::runtime::progress::Observer;

/// The cells along an axis: enough to show a boundary, and no more than a figure can tell apart.
const MIN_CELLS: usize = 5;
const MAX_CELLS: usize = 48;

/// Those of a slice that is only tried.
const TRIAL_CELLS: usize = 7;

/// The most states that are tried as axes.
const CANDIDATES: usize = 5;

/// The most entries of the policy that are mapped.
const LAYERS: usize = 2;

/// An entry that varies less than this share of the most varied one is left out.
const FAINT: f64 = 0.05;

/// The decision at the populations of a slice.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyMap {
    /// The states that vary, each with its shares. A model of two states has one.
    pub axes: Vec<(usize, Vec<f64>)>,
    /// The state that makes up the total. Others keep today's shares as far as there is room, or have none.
    pub rest: usize,
    /// The parts of the decision that vary most.
    pub layers: Vec<Layer>,
}

/// The share of one state that takes one action.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// The state.
    pub state: usize,
    /// The action.
    pub action: usize,
    /// For each cell, the first axis running fastest. `None` where the state is empty, or the shares pass 1.
    pub shares: Vec<Option<f64>>,
}

impl PolicyMap {
    pub(super) fn of(
        policy: &Policy,
        outlooks: &[Outlook],
        cases: f64,
        observer: &dyn Observer,
    ) -> Result<Option<Self>> {
        let model = policy.model();
        // A map shows shares of actions alone, and so would leave out what such a plan decides by and on.
        if model.situation_len() > model.states.count()
            || !model.structure().levers.is_empty()
            || policy.grid().is_none() && !model.structure().groups.is_empty()
        {
            return Ok(None);
        }
        let states = model.states.count();
        let today = model.start.clone().unwrap_or(vec![0.0; states]);
        let ranges: Vec<[f64; 2]> = (0..states)
            .map(|state| range(state, model.structure().cells(), outlooks, model.start.is_some()))
            .collect();
        let mut candidates: Vec<usize> =
            (0..states).filter(|&state| ranges[state][1] > ranges[state][0]).collect();
        if model.start.is_some() && states > 2 {
            // Today's largest state makes up the total, so that the others have room to vary.
            let largest = (0..states).max_by(|&a, &b| today[a].total_cmp(&today[b]));
            candidates.retain(|&state| Some(state) != largest);
        }
        candidates.sort_by(|&a, &b| ranges[b][1].total_cmp(&ranges[a][1]));
        candidates.truncate(CANDIDATES);
        candidates.sort();
        let pairs: Vec<Vec<usize>> = match states {
            2 => Vec::from_iter(candidates.last().map(|&state| vec![state])),
            _ => candidates
                .iter()
                .flat_map(|&y| candidates.iter().filter(move |&&x| x < y).map(move |&x| vec![x, y]))
                .collect(),
        };
        let affordable = cases
            / (policy.grid().map_or(1.0, |grid| grid.problem.policies.total()) * model.shock.count() as f64);
        let cells = match policy.grid().map(GridPolicy::layout) {
            // The grid's own points, at which its decisions were made.
            Some(Layout::Even { resolution, .. })
                if model.start.is_none() && (resolution as usize) < MAX_CELLS =>
            {
                resolution as usize + 1
            }
            _ if states == 2 => 4 * MAX_CELLS,
            _ => (affordable.sqrt() as usize).clamp(MIN_CELLS, MAX_CELLS),
        };
        if pairs.is_empty() || affordable < 1.0 {
            return Ok(None);
        }
        let slice =
            |varied: &[usize], cells: usize| Slice::new(policy, &today, &ranges, varied, cells, observer);
        let mut best = (0.0, &pairs[0]);
        let trials = (affordable as usize / TRIAL_CELLS.pow(2)).min(pairs.len());
        for pair in &pairs[..if trials > 1 { trials } else { 0 }] {
            let score = slice(pair, TRIAL_CELLS.min(cells))?.score();
            best = if score > best.0 { (score, pair) } else { best };
        }
        let Slice { axes, rest, mut layers } = slice(best.1, cells)?;
        // The first action takes what the others leave.
        layers.retain(|(layer, variation)| layer.action > 0 && *variation > 1e-12);
        layers.sort_by(|a, b| b.1.total_cmp(&a.1));
        let least = layers.first().map_or(0.0, |(_, variation)| FAINT * variation);
        layers.retain(|(_, variation)| *variation >= least);
        let layers: Vec<_> = layers.into_iter().take(LAYERS).map(|(layer, _)| layer).collect();
        Ok((!layers.is_empty()).then_some(Self { axes, rest, layers }))
    }
}

/// The shares of a state to map: what paths from the start visit, and half as much again on each side.
fn range(state: usize, cells: usize, outlooks: &[Outlook], started: bool) -> [f64; 2] {
    if outlooks.is_empty() || !started {
        return [0.0, 1.0];
    }
    // Only whole compartments have quantiles, so a group takes its usual part of those.
    let ends = outlooks.iter().flat_map(|Outlook { simulation, .. }| {
        simulation.states[state / cells].iter().enumerate().map(move |(step, band)| {
            let mean = simulation.state_means.get(state).and_then(|means| means.get(step));
            let part = mean.filter(|_| band.mean > 0.0).map_or(1.0, |mean| mean / band.mean);
            (part * band.quantiles[0], part * band.quantiles[4])
        })
    });
    let (low, high) = ends.fold((1.0_f64, 0.0_f64), |(low, high), own| (low.min(own.0), high.max(own.1)));
    let margin = (high - low) / 2.0;
    [(low - margin).max(0.0), (high + margin).min(1.0)]
}

struct Slice {
    axes: Vec<(usize, Vec<f64>)>,
    rest: usize,
    /// Each with its variance, as a share of its range squared, times its state's mean share.
    layers: Vec<(Layer, f64)>,
}

impl Slice {
    fn new(
        policy: &Policy,
        today: &[f64],
        ranges: &[[f64; 2]],
        varied: &[usize],
        cells: usize,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (states, actions) = (today.len(), policy.model().actions.count());
        let along = |[low, high]: [f64; 2]| {
            (0..cells).map(|cell| low + (high - low) * cell as f64 / (cells - 1) as f64).collect()
        };
        let axes: Vec<(usize, Vec<f64>)> =
            varied.iter().map(|&state| (state, along(ranges[state]))).collect();
        let others = || (0..states).filter(|state| !varied.contains(state));
        let rest = others().rev().max_by(|&a, &b| today[a].total_cmp(&today[b])).unwrap_or(0);
        let kept: f64 = others().filter(|&state| state != rest).map(|state| today[state]).sum();
        let population = |cell: usize| {
            let (mut shares, mut room) = (today.to_vec(), 1.0);
            for ((state, along), place) in axes.iter().zip([cell % cells, cell / cells]) {
                (shares[*state], room) = (along[place], room - along[place]);
            }
            let left = if room > 1e-12 { room } else { 0.0 };
            others().filter(|_| kept > left).for_each(|state| shares[state] *= left / kept);
            shares[rest] = (left - kept).max(0.0);
            (room > -1e-12).then_some(shares)
        };
        let populations: Vec<_> = (0..cells.pow(axes.len() as u32)).map(population).collect();
        let shock = &policy.model().shock;
        let last = Vec::from_iter(shock.last.is_none().then(|| shock.values[0].clone()));
        let decisions = policy.act_many(
            &Vec::from_iter(populations.iter().flatten().flatten().copied()),
            &last,
            0,
            observer,
        )?;
        let layer = |entry: usize| {
            let (state, mut decisions) = (entry / actions, decisions.chunks(states * actions));
            let share = |at: &Option<Vec<f64>>| {
                let (shares, decision) = (at.as_ref()?, decisions.next()?);
                (shares[state] > 0.0).then_some(decision[entry])
            };
            let layer =
                Layer { state, action: entry % actions, shares: populations.iter().map(share).collect() };
            let values: Vec<f64> = layer.shares.iter().flatten().copied().collect();
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let top = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            let variance = values.iter().map(|value| ((value - mean) / top).powi(2)).sum::<f64>()
                / populations.len() as f64;
            (layer, variance * populations.iter().flatten().map(|shares| shares[state]).sum::<f64>())
        };
        let layers = (0..states * actions).map(layer).collect();
        Ok(Self { axes, rest, layers })
    }

    /// The product over the axes of how much the decision changes along each, so that both must matter.
    fn score(&self) -> f64 {
        let cells = self.axes[0].1.len();
        let change = |stride: usize| -> f64 {
            let steps = self.layers.iter().flat_map(|(Layer { shares, .. }, _)| {
                let inside =
                    (0..shares.len() - stride).filter(move |cell| stride > 1 || (cell + 1) % cells > 0);
                inside.filter_map(move |cell| Some((shares[cell]? - shares[cell + stride]?).abs()))
            });
            steps.sum()
        };
        (change(1) + 0.1) * (change(cells) + 0.1)
    }
}
