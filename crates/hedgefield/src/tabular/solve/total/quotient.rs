//! The MDP with each free component as one state, which has its members' ways out and the choice to stop.
//!
//! Without cycles of zero reward the Bellman equation has one solution, and a policy that attains it does not dither.
//! An absorbing state's final value is paid on the way into it.

use super::structure::{Graph, NONE};
use crate::ambiguity::RowSets;
use crate::tabular::table::{MdpRows, Rows};

pub(super) struct Quotient {
    rows: Rows,
    own_rewards: Vec<f64>,
    sets: Option<RowSets<'static>>,
    /// Each old state's new one.
    pub classes: Vec<u32>,
    /// The old state and pair of each new pair. That of a stop keeps the process where nothing is earned.
    pub origins: Vec<(usize, usize)>,
}

impl Quotient {
    /// `idling` has a pair for each state that can stop although it is in no component.
    pub fn new(table: MdpRows, allowed: &[bool], leaders: &[u32], within: &[bool], idling: &[usize]) -> Self {
        let (old, mut members) = (table.rows, Vec::from_iter(0..leaders.len()));
        members.sort_by_key(|&state| leaders[state]);
        let components = || members.chunk_by(|&a, &b| leaders[a] == leaders[b]);
        let mut classes = vec![0; leaders.len()];
        (0..)
            .zip(components())
            .for_each(|(class, states)| states.iter().for_each(|&state| classes[state] = class));
        let rest = components().count() as u32;
        let (mut rows, mut own_rewards, mut origins) = (Rows::new(1), Vec::new(), Vec::new());
        let mut kept = Vec::new();
        for states in components().chain([&[][..]]) {
            let (class, first) = (rows.states() as u32, rows.pair_count());
            let pairs = || {
                let all = states.iter().flat_map(|&state| old.pairs(state).map(move |pair| (state, pair)));
                all.filter(|&(_, pair)| allowed[pair])
            };
            let is_free = |&(state, pair): &(usize, usize)| within[pair] || table.idles(state, pair);
            for (state, pair) in pairs().filter(|own| !is_free(own)) {
                let row = table.row(pair);
                for edge in table.listed(pair) {
                    rows.push_entry(classes[edge.to], row.reference[edge.place]);
                    own_rewards.push(edge.reward + table.final_value(edge.to));
                }
                let prize =
                    table.listed(pair).map(|edge| row.reference[edge.place] * table.final_value(edge.to));
                rows.end_shock(old.reward(pair, 0) + table.shift(pair) + prize.sum::<f64>());
                rows.end_pair((rows.pair_count() - first) as u32);
                origins.push((state, pair));
                kept.push(Some(row));
            }
            // A state with no way out absorbs. So does one that is lost, which nothing leads to any more.
            let absorbs = rows.pair_count() == first;
            let stop = pairs().find(is_free).or_else(|| pairs().find(|&(state, pair)| idling[state] == pair));
            if stop.is_some() || absorbs {
                rows.push_entry(if absorbs { class } else { rest }, 1.0);
                own_rewards.push(0.0);
                rows.end_shock(0.0);
                rows.end_pair((rows.pair_count() - first) as u32);
                origins.push(stop.unwrap_or((NONE, NONE)));
                kept.push(None);
            }
            rows.end_state();
        }
        let sets = table.sets.map(|sets| sets.select(&kept));
        Self { rows, own_rewards, sets, classes, origins }
    }

    pub fn table(&self) -> MdpRows<'_> {
        let Self { rows, own_rewards, sets, .. } = self;
        MdpRows { rows, own_rewards, sets: sets.as_ref(), final_values: &[] }
    }

    /// The old states' pairs that do what these new ones do.
    pub fn unfold(&self, graph: &Graph, within: &[bool], chosen: &[usize]) -> Vec<usize> {
        let mut pairs = vec![NONE; self.classes.len()];
        for (state, pair) in chosen.iter().map(|&pair| self.origins[pair]).filter(|origin| origin.0 != NONE) {
            pairs[state] = pair;
        }
        graph.gather(within, &mut pairs);
        pairs
    }
}
