//! Moves decisions until they meet a model's limits.
//!
//! A broken limit is met by scaling the decision back towards the one that makes its gap least. That settles budgets
//! that pull the same way, however they overlap. Where limits pull against each other, the decision is then mixed with
//! extreme ones, by non-negative least squares on the gaps (Wolfe, 1976), which also proves when no mix will do.

use std::ops::Range;

use super::limits::{Gaps, LIMIT_SLACK, Slopes};
use super::mixture::Mixture;
use crate::error::{Error, ErrorKind, Result};
use crate::population::{Batch, Domain, Model};

/// A limit is mended once it is broken by this share of its size.
const EXACT: f64 = 1e-13;

/// Slopes by finite differences are right to about 1e-8, so mending is done again from the gaps that it leaves.
const REFINEMENTS: usize = 2;

/// How many times each limit is scaled back in turn before all are solved together.
const PASSES: usize = 6;

/// The most limits that a message names.
const NAMED: usize = 6;

/// Makes decisions meet the limits, by moving their continuous entries.
pub(crate) struct Enforcer<'a> {
    model: &'a Model,
    pub gaps: Gaps<'a>,
    /// The entries that may move, with their least and greatest values.
    variables: Vec<(usize, [f64; 2])>,
    /// The variables of one lever, or of one state, whose sum is fixed.
    blocks: Vec<Range<usize>>,
    /// For each entry of a decision, its variable and block, if it may move.
    places: Vec<Option<(usize, usize)>>,
    /// The limits from the narrowest to the widest, since a regional cut counts towards a national one.
    order: Vec<usize>,
}

/// One limit in one case, divided by its size: the gap is `constant` plus each variable times its slope.
struct Row {
    constant: f64,
    terms: Vec<(usize, f64)>,
    blocks: Vec<usize>,
    is_equality: bool,
}

impl Row {
    fn gap(&self, values: &[f64]) -> f64 {
        self.constant + self.terms.iter().map(|&(variable, slope)| slope * values[variable]).sum::<f64>()
    }

    fn is_broken(&self, gap: f64) -> bool {
        gap > EXACT || (self.is_equality && gap < -EXACT)
    }
}

impl<'a> Enforcer<'a> {
    /// One that leaves listed levels alone.
    pub fn new(model: &'a Model) -> Self {
        Self::moving(model, true, false)
    }

    /// One that leaves all shares alone too.
    pub fn of_levers(model: &'a Model) -> Self {
        Self::moving(model, false, false)
    }

    fn moving(model: &'a Model, shares: bool, levels: bool) -> Self {
        let moves = |domain: &Domain| levels || matches!(domain, Domain::Range { .. });
        let (gaps, actions) = (Gaps::new(model), model.actions.count());
        let mut order = Vec::from_iter(0..gaps.list().len());
        order.sort_by_key(|&limit| gaps.entries(limit).len());
        let mut counted = vec![false; model.decision_len()];
        order.iter().flat_map(|&limit| gaps.entries(limit)).for_each(|&entry| counted[entry] = true);

        let states =
            (0..model.states.count()).filter(|state| shares && counted[state * actions]).map(|state| {
                let open =
                    model.allowed[state].shares(actions).into_iter().filter(|(_, domain)| moves(domain));
                Vec::from_iter(open.map(|(action, domain)| (state * actions + action, domain.bounds())))
            });
        let levers = (model.states.count() * actions..).zip(model.structure().lever_entries());
        let levers = levers.filter(|(entry, lever)| counted[*entry] && moves(&lever.domain));
        let levers = levers.map(|(entry, lever)| vec![(entry, lever.domain.bounds())]);

        let (mut variables, mut blocks, mut places) = (Vec::new(), Vec::new(), vec![None; counted.len()]);
        for block in states.filter(|block| block.len() > 1).chain(levers) {
            (variables.len()..)
                .zip(&block)
                .for_each(|(own, (entry, _))| places[*entry] = Some((own, blocks.len())));
            blocks.push(variables.len()..variables.len() + block.len());
            variables.extend(block);
        }
        Self { model, gaps, variables, blocks, places, order }
    }

    /// Moves each case's decision, which lies within its domains, until it meets all the limits, and writes whether
    /// it does. A decision that meets them already is left as it is.
    pub fn enforce(&self, batch: &mut Batch, feasible: &mut [bool]) -> Result<()> {
        feasible.fill(true);
        for _ in 0..REFINEMENTS {
            let Some(slopes) = self.gaps.in_doubt(batch)? else { return Ok(()) };
            for (case, feasible) in feasible.iter_mut().enumerate() {
                if *feasible && self.gaps.broken(&slopes, case, EXACT).next().is_some() {
                    *feasible = self.mend(batch, &slopes, case).is_empty();
                }
            }
        }
        self.gaps.mark(batch, feasible)
    }

    /// Mends one case, or else returns some limits that cannot hold together.
    fn mend(&self, batch: &mut Batch, slopes: &Slopes, case: usize) -> Vec<usize> {
        let mut values = Vec::from_iter(self.variables.iter().map(|(entry, _)| batch.decision(*entry)[case]));
        let rows = Vec::from_iter((0..self.order.len()).map(|limit| self.row(limit, slopes, case, &values)));
        let conflict = self.scale_back(&rows, &mut values).unwrap_or_else(|| self.mix(&rows, &mut values));
        for (&(entry, [low, high]), value) in self.variables.iter().zip(values) {
            batch.decision_mut(entry)[case] = value.clamp(low, high);
        }
        conflict
    }

    fn row(&self, limit: usize, slopes: &Slopes, case: usize, values: &[f64]) -> Row {
        let size = slopes.size(limit, case).max(f64::MIN_POSITIVE);
        let is_equality = self.gaps.list()[limit].is_equality;
        let mut row = Row { constant: 0.0, terms: Vec::new(), blocks: Vec::new(), is_equality };
        for (&entry, slope) in self.gaps.entries(limit).iter().zip(slopes.of(limit, case)) {
            if let Some((variable, block)) = self.places[entry].filter(|_| slope != 0.0) {
                row.terms.push((variable, slope / size));
                row.blocks.push(block);
            }
        }
        row.blocks.dedup();
        Row { constant: slopes.gap(limit, case) / size - row.gap(values), ..row }
    }

    /// Meets each limit in turn. Returns any that cannot hold even alone, or `None` if they have not settled.
    fn scale_back(&self, rows: &[Row], values: &mut [f64]) -> Option<Vec<usize>> {
        let (mut prices, mut target) = (vec![0.0; values.len()], values.to_vec());
        for _ in 0..PASSES {
            let mut settled = true;
            for &limit in &self.order {
                let (row, gap) = (&rows[limit], rows[limit].gap(values));
                if !row.is_broken(gap) {
                    continue;
                }
                let blocks = || row.blocks.iter().map(|&block| self.blocks[block].clone());
                row.terms.iter().for_each(|&(variable, slope)| prices[variable] = slope * gap.signum());
                blocks().for_each(|block| self.cheapest(block, &prices, &mut target));
                let least = row.gap(&target) * gap.signum();
                let way = if least < 0.0 { gap.abs() / (gap.abs() - least) } else { 1.0 };
                for variable in blocks().flatten() {
                    values[variable] = target[variable] + (1.0 - way) * (values[variable] - target[variable]);
                    (target[variable], prices[variable]) = (values[variable], 0.0);
                }
                if least > LIMIT_SLACK.sqrt() {
                    return Some(vec![limit]);
                }
                settled &= least >= gap.abs();
            }
            if settled {
                break;
            }
        }
        rows.iter().all(|row| !row.is_broken(row.gap(values))).then(Vec::new)
    }

    /// Changes a block's values to the cheapest at some prices. Where the prices tie, nothing moves.
    fn cheapest(&self, block: Range<usize>, prices: &[f64], values: &mut [f64]) {
        let bounds = |variable: usize| self.variables[variable].1;
        if block.len() == 1 && prices[block.start] != 0.0 {
            values[block.start] = bounds(block.start)[usize::from(prices[block.start] < 0.0)];
        }
        let by_price = |a: &usize, b: &usize| prices[*a].total_cmp(&prices[*b]);
        // Each transfer fills one action or empties another.
        for _ in 1..block.len() {
            let from = block.clone().filter(|&own| values[own] > bounds(own)[0]).max_by(by_price);
            let to = block.clone().filter(|&own| values[own] < bounds(own)[1]).min_by(by_price);
            let Some((from, to)) = from.zip(to).filter(|&(from, to)| prices[to] < prices[from]) else {
                break;
            };
            let (spare, room) = (values[from] - bounds(from)[0], bounds(to)[1] - values[to]);
            values[from] = if spare <= room { bounds(from)[0] } else { values[from] - room };
            values[to] = if room <= spare { bounds(to)[1] } else { values[to] + spare };
        }
    }

    /// Meets all the limits together, or returns some that conflict. A limit joins in only once it is broken.
    fn mix(&self, rows: &[Row], values: &mut [f64]) -> Vec<usize> {
        let (start, mut active) = (values.to_vec(), Vec::new());
        loop {
            let known = active.len();
            for (limit, row) in rows.iter().enumerate() {
                if row.is_broken(row.gap(values)) && !active.contains(&limit) {
                    active.push(limit);
                }
            }
            if active.len() == known {
                return Vec::new();
            }
            let extreme = |weights: &[f64]| {
                let (mut prices, mut extreme) = (vec![0.0; start.len()], start.clone());
                for (&limit, weight) in active.iter().zip(weights) {
                    rows[limit]
                        .terms
                        .iter()
                        .for_each(|&(variable, slope)| prices[variable] += weight * slope);
                }
                self.blocks.iter().for_each(|block| self.cheapest(block.clone(), &prices, &mut extreme));
                (active.iter().map(|&limit| rows[limit].gap(&extreme)).collect(), extreme)
            };
            let is_equality = Vec::from_iter(active.iter().map(|&limit| rows[limit].is_equality));
            let misses = Mixture::solve(&is_equality, extreme, values);
            let missed = active.iter().zip(misses).filter(|(_, miss)| miss.abs() > LIMIT_SLACK);
            let conflict = Vec::from_iter(missed.map(|(&limit, _)| limit));
            if !conflict.is_empty() {
                return conflict;
            }
        }
    }

    /// Refuses situations in which no decision can meet the limits, not even one between the listed levels.
    pub fn check_meetable(model: &Model, mut batch: Batch) -> Result<()> {
        let (enforcer, mut feasible) = (Enforcer::moving(model, true, true), vec![true; batch.len()]);
        batch
            .decision_columns_mut()
            .zip(model.least_decision())
            .for_each(|(column, least)| column.fill(least));
        enforcer.enforce(&mut batch, &mut feasible)?;
        feasible.iter().position(|&own| !own).map_or(Ok(()), |case| Err(enforcer.unmeetable(&batch, case)))
    }

    /// The error for a case in which no decision meets the limits. `batch` holds one that was tried there.
    #[cold]
    pub fn unmeetable(&self, batch: &Batch, case: usize) -> Error {
        let mut tried = batch.clone();
        let conflict = self.gaps.slopes(batch).map(|slopes| match self.mend(&mut tried, &slopes, case) {
            conflict if conflict.is_empty() => self.gaps.broken(&slopes, case, LIMIT_SLACK).collect(),
            conflict => conflict,
        });
        let limits = match conflict {
            Ok(conflict) => Vec::from_iter(conflict.iter().map(|&limit| &self.gaps.list()[limit])),
            Err(error) => return error,
        };
        let names =
            Vec::from_iter(limits.iter().take(NAMED).map(|limit| format!("`{}`", limit.name))).join(", ");
        let names = match limits.len() {
            0 => "the limits".into(),
            1 => format!("the limit {names}"),
            2..=NAMED => format!("the limits {names} together"),
            count => format!("the limits {names} and {} more together", count - NAMED),
        };
        let problem =
            format!("no decision can meet {names} {}", self.model.vocabulary().situation(batch, case));
        let key = limits.first().map_or("limits", |limit| &limit.key);
        Error::invalid(key, problem, "loosen it, or allow more in [policy] or [levers]")
            .of_kind(ErrorKind::AtPopulation)
    }
}

impl Model {
    /// The decision with each listed share and each lever at its least, and everybody else on their first action.
    pub fn least_decision(&self) -> Vec<f64> {
        let actions = self.actions.count();
        let mut decision = vec![0.0; self.states.count() * actions];
        for (law, allowed) in decision.chunks_mut(actions).zip(&self.allowed) {
            allowed.domains().iter().flatten().for_each(|(action, domain)| law[*action] = domain.bounds()[0]);
            law[allowed.actions(actions)[0]] = (1.0 - law.iter().sum::<f64>()).max(0.0);
        }
        decision.extend(self.structure().lever_entries().map(|lever| lever.domain.bounds()[0]));
        decision
    }

    /// [`Self::least_decision`], with each lever that has a `start` left there.
    pub(crate) fn idle_decision(&self) -> Vec<f64> {
        let mut decision = self.least_decision();
        let levers = decision[self.states.count() * self.actions.count()..].iter_mut();
        levers
            .zip(self.structure().lever_entries())
            .for_each(|(own, lever)| *own = lever.start.unwrap_or(*own));
        decision
    }

    /// Refuses limits that no decision can meet at the start, not even one between the listed levels.
    pub fn check_limits(&self) -> Result<()> {
        let (Some(start), Some(_)) = (&self.start, &self.structure().limits) else { return Ok(()) };
        let mut batch = Batch::of(self);
        batch.resize(1);
        batch.set(0, &self.situation(start), &[]);
        Enforcer::check_meetable(self, batch)
    }
}
