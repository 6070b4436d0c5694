//! The rewards and successors of a batch of populations, which any values turn into outcomes.

use std::ops::Range;

use crate::plan::grid::points::Stencils;
use crate::runtime::lanes::LANES;
use crate::tabular::table::{Pairs, Scan, Successors};

/// Some numbered populations. A *case* is one choice at one of them.
#[derive(Clone, Default)]
pub(super) struct TransitionBlock {
    /// The number of the first population.
    pub first: usize,
    /// For each population, its first case and the choices held.
    pub places: Vec<(usize, Range<u32>)>,
    /// The number of groups of cases.
    pub groups: usize,
    /// Each case's reward: once if the shock doesn't change any, or else for each shock value.
    pub rewards: Vec<[f64; LANES]>,
    /// For each shock value.
    pub stencils: Vec<Stencils>,
}

impl TransitionBlock {
    /// The numbers of its populations.
    pub fn numbers(&self) -> Range<usize> {
        self.first..self.first + self.places.len()
    }

    /// Visits the populations that the scan asks for, with their pairs and first cases.
    #[inline]
    pub fn show(
        &self,
        scan: &Scan,
        outcomes: &mut Vec<[f64; LANES]>,
        mut visit: impl FnMut(usize, &Pairs, usize),
    ) {
        let (shocks, stride) = (self.stencils.len(), self.groups * LANES);
        // A spare group lets the last pairs be read as a whole vector.
        outcomes.resize(shocks * self.groups + 1, [0.0; LANES]);
        let numbers = self.first.max(scan.states.start)..self.numbers().end.min(scan.states.end);
        let place = |number: usize| &self.places[number - self.first];
        let wants_all = |&number: &usize| place(number).1.len() == 1 || scan.only(number).is_none();
        let mut ready = 0..0;
        for number in numbers.clone() {
            let (mut first_case, held) = place(number).clone();
            let (first_choice, count) = scan.only(number).map_or((held.start, held.len()), |only| (only, 1));
            first_case += (first_choice - held.start) as usize;
            if first_case < ready.start * LANES || first_case + count > ready.end * LANES {
                // Neighbours are mostly alike in whether they are settled, so whole runs of them go together.
                match (number..numbers.end).take_while(wants_all).last().map(place) {
                    Some((start, last)) => {
                        ready =
                            first_case / LANES..(start + last.len()).max(first_case + count).div_ceil(LANES);
                        self.fill_groups(ready.clone(), scan, outcomes);
                    }
                    None => self.fill_case(first_case, scan, outcomes.as_flattened_mut()),
                }
            }
            let source = Successors::Stencils { by_shock: &self.stencils, first_case, first_choice };
            let outcomes = &outcomes.as_flattened()[first_case..];
            visit(number, &Pairs { count, shocks, outcomes, stride, source }, first_case);
        }
    }

    /// Starts fetching the cases of the population at one place, if there is one.
    #[inline]
    pub fn prefetch(&self, place: usize) {
        if let Some((first, held)) = self.places.get(place) {
            let groups = first.div_ceil(LANES)..(first + held.len()).div_ceil(LANES);
            self.stencils.iter().for_each(|stencils| stencils.prefetch(groups.clone()));
        }
    }

    fn rewards(&self, shock: usize) -> &[[f64; LANES]] {
        &self.rewards[if self.rewards.len() > self.groups { shock * self.groups } else { 0 }..]
    }

    fn fill_groups(&self, groups: Range<usize>, scan: &Scan, outcomes: &mut [[f64; LANES]]) {
        for (shock, stencils) in self.stencils.iter().enumerate() {
            let outcomes = &mut outcomes[shock * self.groups..];
            outcomes[groups.clone()].copy_from_slice(&self.rewards(shock)[groups.clone()]);
            if !scan.values.is_empty() {
                stencils.add_means(groups.clone(), scan.values, scan.discount, outcomes);
            }
        }
    }

    #[inline]
    fn fill_case(&self, case: usize, scan: &Scan, outcomes: &mut [f64]) {
        for (shock, stencils) in self.stencils.iter().enumerate() {
            let reward = self.rewards(shock).as_flattened()[case];
            outcomes[shock * self.groups * LANES + case] = match scan.values {
                [] => reward,
                values => reward + stencils.mean(case, values) * scan.discount,
            };
        }
    }
}
