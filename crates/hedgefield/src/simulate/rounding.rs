//! Whole agents within a model's limits. Independent draws would break a budget half the time, so the numbers that
//! take each action are rounded systematically, and single agents then change their action until the limits hold.

use std::collections::{BTreeMap, BTreeSet};

use crate::control::{Enforcer, LIMIT_SLACK, Slopes};
use crate::error::{Error, ErrorKind, Result};
use crate::population::{Batch, Model};

/// The effect of one agent is known to about this share of itself, if slopes come from finite differences.
const SLOPE_SLACK: f64 = 1e-6;

/// The most times that each single switch is tried. Rounding leaves few agents to move.
const SWEEPS: usize = 64;

/// Where no single switch helps, sets of up to so many are tried, and so many sets in all.
const MAX_SWITCHES: usize = 8;
const MAX_SETS: usize = 2000;

/// How many of some agents take an action with this chance: the mean, rounded up or down. `carry` starts as an even
/// draw from 0 to 1 and takes the remainder, so that the sum over states is its own mean, rounded.
pub(super) fn round(agents: u64, chance: f64, carry: &mut f64) -> u64 {
    let reached = *carry + agents as f64 * chance;
    *carry = reached.fract();
    (reached as u64).min(agents)
}

/// How a model's limits count agents.
pub(super) struct Rounding<'a> {
    model: &'a Model,
    /// It moves levers alone.
    enforcer: Enforcer<'a>,
    states: Vec<Counted>,
}

/// A state that some limits count.
struct Counted {
    state: usize,
    /// Each of those limits, with the place among its entries at which this state's begin.
    limits: Vec<(usize, usize)>,
    /// Its actions, each with its least and greatest share.
    actions: Vec<(usize, [f64; 2])>,
}

/// One agent's change of action.
struct Switch {
    /// The places of the two head counts.
    from: usize,
    to: usize,
    /// The fewest that may be left, and the most that may be joined.
    fewest: u64,
    most: u64,
    /// What it adds to the gaps of some limits.
    effects: Vec<(usize, f64)>,
    /// How much of the rounding it undoes.
    merit: f64,
}

/// One limit in one case.
struct Budget {
    gap: f64,
    /// The gaps that will do, and their unit.
    allowed: [f64; 2],
    size: f64,
    is_equality: bool,
}

impl Budget {
    fn miss(&self, change: f64) -> f64 {
        (self.gap + change - self.allowed[1]).max(self.allowed[0] - self.gap - change).max(0.0) / self.size
    }
}

impl<'a> Rounding<'a> {
    /// `None` if no limit counts agents.
    pub fn new(model: &'a Model) -> Option<Self> {
        model.structure().limits.as_ref()?;
        let (enforcer, actions) = (Enforcer::of_levers(model), model.actions.count());
        let mut states = BTreeMap::<usize, Vec<_>>::new();
        for limit in 0..enforcer.gaps.list().len() {
            for (place, entry) in enforcer.gaps.entries(limit).iter().enumerate().step_by(actions) {
                if entry / actions < model.states.count() {
                    states.entry(entry / actions).or_default().push((limit, place));
                }
            }
        }
        let counted = |(state, limits): (usize, _)| {
            let open = model.allowed[state].shares(actions).into_iter();
            Counted {
                state,
                limits,
                actions: open.map(|(action, domain)| (action, domain.bounds())).collect(),
            }
        };
        (!states.is_empty()).then(|| Self {
            model,
            enforcer,
            states: states.into_iter().map(counted).collect(),
        })
    }

    /// Changes the `takers` behind the policies in `drawn`, which were rounded from `held`. Returns whether any limit was
    /// in doubt. A limit binds only as a step begins, so in later parts its gap may also be what the held law makes it.
    pub fn repair(
        &self,
        drawn: &Batch,
        held: &Batch,
        part: usize,
        counts: &[u64],
        takers: &mut [u64],
    ) -> Result<bool> {
        let gaps = &self.enforcer.gaps;
        let Some(slopes) = gaps.in_doubt(drawn)? else { return Ok(false) };
        let usual = (part > 0).then(|| gaps.values(held)).transpose()?;
        for case in (0..drawn.len()).filter(|&case| gaps.broken(&slopes, case, LIMIT_SLACK).next().is_some())
        {
            let mut switches = self.switches(&slopes, held, case, counts, takers);
            let mut largest = vec![0.0_f64; gaps.list().len()];
            for &(limit, effect) in switches.iter().flat_map(|switch| &switch.effects) {
                largest[limit] = largest[limit].max(effect.abs());
            }
            let budget = |(limit, largest): (usize, f64)| {
                let (size, is_equality) =
                    (slopes.size(limit, case).max(f64::MIN_POSITIVE), gaps.list()[limit].is_equality);
                let usual = usual.as_ref().map_or(0.0, |usual| usual[limit * drawn.len() + case]);
                let slack = (SLOPE_SLACK * largest).max(LIMIT_SLACK * size / 2.0);
                let least = if is_equality { usual.min(0.0) - slack } else { f64::NEG_INFINITY };
                Budget {
                    gap: slopes.gap(limit, case),
                    allowed: [least, usual.max(0.0) + slack],
                    size,
                    is_equality,
                }
            };
            let mut budgets = Vec::from_iter(largest.into_iter().enumerate().map(budget));
            switches.sort_by(|a, b| b.merit.total_cmp(&a.merit));
            mend(&switches, &mut budgets, takers);
        }
        Ok(true)
    }

    fn switches(
        &self,
        slopes: &Slopes,
        held: &Batch,
        case: usize,
        counts: &[u64],
        takers: &[u64],
    ) -> Vec<Switch> {
        let (cases, mut switches) = (held.len(), Vec::new());
        for Counted { state, limits, actions } in &self.states {
            let count = counts[state * cases + case] as f64;
            let place = |action: usize| (state * self.model.actions.count() + action) * cases + case;
            let surplus =
                |action: usize| takers[place(action)] as f64 - count * held.policy(*state, action)[case];
            for &(from, [least, _]) in actions.iter().filter(|_| count > 0.0) {
                for &(to, [_, most]) in actions.iter().filter(|(to, _)| *to != from) {
                    let effect = |&(limit, first): &(usize, usize)| {
                        (
                            limit,
                            (slopes.at(limit, first + to, case) - slopes.at(limit, first + from, case))
                                / count,
                        )
                    };
                    switches.push(Switch {
                        from: place(from),
                        to: place(to),
                        fewest: (least * count) as u64,
                        most: (most * count).ceil() as u64,
                        effects: limits.iter().map(effect).collect(),
                        merit: surplus(from) - surplus(to),
                    });
                }
            }
        }
        switches
    }

    /// Lets the levers take up what whole agents cannot. An equality may then still be missed, but no other limit.
    pub fn finish(&self, batch: &mut Batch, size: u64, mut feasible: Option<&mut [bool]>) -> Result<()> {
        let (gaps, mut tried, mut met) = (&self.enforcer.gaps, batch.clone(), vec![true; batch.len()]);
        if !self.model.structure().levers.is_empty() {
            self.enforcer.enforce(&mut tried, &mut met)?;
            (0..met.len()).filter(|&case| met[case]).for_each(|case| batch.copy_case(case, &tried, case));
        }
        let Some(slopes) = gaps.in_doubt(batch)? else { return Ok(()) };
        for case in 0..batch.len() {
            let broken = gaps.broken(&slopes, case, LIMIT_SLACK).map(|limit| &gaps.list()[limit]);
            match (broken.into_iter().find(|limit| !limit.is_equality), &mut feasible) {
                (None, _) => {}
                (Some(_), Some(feasible)) => feasible[case] = false,
                (Some(limit), None) => {
                    let situation = self.model.vocabulary().situation(batch, case);
                    let problem =
                        format!("{size} whole agents cannot meet the limit `{}` {situation}", limit.name);
                    let error = Error::invalid("agents", problem, "use more agents, or loosen the limit");
                    return Err(error.of_kind(ErrorKind::AtPopulation));
                }
            }
        }
        Ok(())
    }
}

impl Switch {
    fn is_open(&self, takers: &[u64]) -> bool {
        takers[self.from] > self.fewest && takers[self.to] < self.most
    }

    fn make(&self, budgets: &mut [Budget], takers: &mut [u64]) {
        (takers[self.from], takers[self.to]) = (takers[self.from] - 1, takers[self.to] + 1);
        self.effects.iter().for_each(|&(limit, effect)| budgets[limit].gap += effect);
    }

    fn undo(&self, budgets: &mut [Budget], takers: &mut [u64]) {
        (takers[self.from], takers[self.to]) = (takers[self.from] + 1, takers[self.to] - 1);
        self.effects.iter().for_each(|&(limit, effect)| budgets[limit].gap -= effect);
    }

    /// Whether it brings the inequalities nearer, or else leaves them and brings the equalities nearer.
    fn helps(&self, budgets: &[Budget]) -> bool {
        let (mut gains, mut noise) = ([0.0; 2], 0.0);
        for &(limit, effect) in &self.effects {
            let budget = &budgets[limit];
            gains[usize::from(budget.is_equality)] += budget.miss(0.0) - budget.miss(effect);
            noise += if budget.is_equality { SLOPE_SLACK * effect.abs() / budget.size } else { 0.0 };
        }
        gains[0] > 0.0 || (gains[0] == 0.0 && gains[1] > noise)
    }
}

/// By how much the inequalities are missed, and the equalities.
fn misses(budgets: &[Budget]) -> [f64; 2] {
    [false, true]
        .map(|kind| budgets.iter().filter(|own| own.is_equality == kind).map(|own| own.miss(0.0)).sum())
}

fn mend(switches: &[Switch], budgets: &mut [Budget], takers: &mut [u64]) {
    for _ in 0..SWEEPS {
        let mut helped = false;
        for switch in switches {
            if switch.is_open(takers) && switch.helps(budgets) {
                switch.make(budgets, takers);
                helped = true;
            }
        }
        if misses(budgets) == [0.0; 2] {
            return;
        } else if !helped {
            break;
        }
    }
    best_set(switches, budgets, takers).iter().for_each(|switch| switch.make(budgets, takers));
}

/// The set of switches that comes nearest to the limits, by a breadth-first search: where actions cost 2 and 3, a gap
/// of 1 takes two. Sets with the same effects count as one.
fn best_set<'a>(switches: &'a [Switch], budgets: &mut [Budget], takers: &mut [u64]) -> Vec<&'a Switch> {
    let unit = switches.iter().flat_map(|switch| &switch.effects).fold(
        vec![0.0_f64; budgets.len()],
        |mut all, own| {
            all[own.0] = all[own.0].max(SLOPE_SLACK.sqrt() * own.1.abs());
            all
        },
    );
    let key = |set: &[&Switch]| {
        let mut sums = BTreeMap::<usize, f64>::new();
        set.iter()
            .flat_map(|switch| &switch.effects)
            .for_each(|&(limit, own)| *sums.entry(limit).or_default() += own);
        let rounded = sums.into_iter().map(|(limit, sum)| (limit, (sum / unit[limit]).round() as i64));
        Vec::from_iter(rounded.filter(|own| own.1 != 0))
    };
    // Of the switches with one effect, a set can use only so many.
    let mut kinds = BTreeMap::<_, Vec<&Switch>>::new();
    switches.iter().for_each(|switch| kinds.entry(key(&[switch])).or_default().push(switch));
    let (mut sets, mut seen) = (vec![Vec::<&Switch>::new()], BTreeSet::from([Vec::new()]));
    let (mut best, mut place) = ((misses(budgets), 0), 0);
    while let Some(set) = sets.get(place).filter(|set| set.len() < MAX_SWITCHES).cloned() {
        set.iter().for_each(|switch| switch.make(budgets, takers));
        for kind in kinds.values() {
            let Some(&switch) = kind.iter().find(|switch| switch.is_open(takers)) else { continue };
            let longer = [&set[..], &[switch]].concat();
            if seen.insert(key(&longer)) {
                switch.make(budgets, takers);
                let ([over, off], [least_over, least_off]) = (misses(budgets), best.0);
                if over < least_over * (1.0 - SLOPE_SLACK)
                    || (over <= least_over && off < least_off * (1.0 - SLOPE_SLACK.sqrt()))
                {
                    best = ([over, off], sets.len());
                }
                switch.undo(budgets, takers);
                sets.push(longer);
            }
        }
        set.iter().rev().for_each(|switch| switch.undo(budgets, takers));
        place += 1;
        if best.0 == [0.0; 2] || sets.len() >= MAX_SETS {
            break;
        }
    }
    sets.swap_remove(best.1)
}
