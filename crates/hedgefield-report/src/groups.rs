//! Numbers for each combination of groups, taken one group at a time.

use hedgefield::population::{Glossary, Lever};

/// For each part of the group at `place`, the sum of the numbers that are about it. There is a number for each
/// combination of the groups `by`, with the last varying fastest.
pub(crate) fn sums(
    glossary: &Glossary,
    by: &[usize],
    place: usize,
    numbers: impl Iterator<Item = f64>,
) -> Vec<f64> {
    let size = |group: &usize| glossary.groups[*group].labels.len();
    let (mut sums, run) = (vec![0.0; size(&by[place])], by[place + 1..].iter().map(size).product::<usize>());
    numbers.enumerate().for_each(|(entry, number)| sums[entry / run % size(&by[place])] += number);
    sums
}

/// The places of all the groups.
pub(crate) fn all(glossary: &Glossary) -> Vec<usize> {
    (0..glossary.groups.len()).collect()
}

/// The number of combinations of some groups.
pub(crate) fn count(glossary: &Glossary, by: &[usize]) -> usize {
    by.iter().fold(1, |count, &group| count.saturating_mul(glossary.groups[group].labels.len()))
}

/// Each lever, with the places of its entries among all the levers'.
pub(crate) fn levers(glossary: &Glossary) -> impl Iterator<Item = (&Lever, std::ops::Range<usize>)> {
    glossary.lever_kinds.iter().scan(0, |next, lever| {
        let first = std::mem::replace(next, *next + count(glossary, &lever.by));
        Some((lever, first..*next))
    })
}
