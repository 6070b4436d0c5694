//! Parallel work whose results are taken in order.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// Does `work` on each item, on all threads, and passes the results to `keep` in the items' order. It stops
/// at the first error in that order.
///
/// Drawing items and keeping results overlap with the work, and few results are in memory at once.
pub fn ordered_map<T: Send, U: Send, E: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<U, E> + Sync,
    keep: impl FnMut(U) -> Result<(), E> + Send,
) -> Result<(), E> {
    let queue = Mutex::new((0, BTreeMap::new(), keep));
    items.enumerate().par_bridge().try_for_each(|(place, item)| {
        let result = work(item);
        let (next, early, keep) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
        early.insert(place, result);
        // After an error `next` stays where it is, so nothing later is kept.
        while let Some(result) = early.remove(next) {
            keep(result?)?;
            *next += 1;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_come_in_order_up_to_the_first_error() {
        let (pool, mut kept) = (rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap(), Vec::new());
        let work = |item: u32| {
            std::thread::yield_now();
            if item < 700 { Ok(item) } else { Err(item) }
        };
        let keep = |item| {
            kept.push(item);
            Ok(())
        };
        assert_eq!(pool.install(|| super::ordered_map(0.., work, keep)), Err(700));
        assert_eq!(kept, Vec::from_iter(0..700));
    }
}
