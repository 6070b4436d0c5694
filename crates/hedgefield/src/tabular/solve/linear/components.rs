//! The strongly connected components of a chain, each after all that it leads to.

use super::Matrix;
use crate::error::Result;

const NEW: u32 = 0;
const DONE: u32 = u32::MAX;

/// Visits each component's states, which rise. It is Tarjan's method, with its own stack so that long chains are safe.
#[inline]
pub(in crate::tabular::solve) fn components(
    matrix: &Matrix,
    mut visit: impl FnMut(&[u32]) -> Result<()>,
) -> Result<()> {
    let size = matrix.size();
    // For an open state, the lowest place in `open` that it reaches, from 1.
    let (mut lows, mut open, mut path) = (vec![NEW; size], Vec::new(), Vec::new());
    // Taken against the flow, most states find all their successors done.
    let upwards = matrix.leans_upwards();
    for root in (0..size).map(|root| if upwards { size - 1 - root } else { root }) {
        let mut entering = (lows[root] == NEW).then_some(root);
        loop {
            if let Some(state) = entering.take() {
                let row = matrix.row(state);
                if row.iter().fold(DONE, |all, &(to, _)| all & lows[to as usize]) == DONE {
                    lows[state] = DONE;
                    visit(&[state as u32])?;
                } else {
                    open.push(state as u32);
                    lows[state] = open.len() as u32;
                    path.push((state, open.len(), row));
                }
            }
            let Some((state, place, rest)) = path.last_mut() else { break };
            let mut low = lows[*state];
            while let Some((&(to, _), others)) = rest.split_first() {
                if lows[to as usize] == NEW {
                    entering = Some(to as usize);
                    break;
                }
                (low, *rest) = (low.min(lows[to as usize]), others);
            }
            lows[*state] = low;
            if entering.is_some() {
                continue;
            }
            if low as usize == *place {
                let members = &mut open[*place - 1..];
                members.iter().for_each(|&state| lows[state as usize] = DONE);
                members.sort_unstable();
                visit(members)?;
                open.truncate(*place - 1);
            }
            path.pop();
        }
    }
    Ok(())
}
