//! Following a policy on the real, unrounded model.

mod act;
mod agents;
mod audit;
mod logged;
mod lookahead;
mod record;
mod simulate;
mod total;
mod trial;
mod walk;
mod watch;
mod yardstick;

pub use act::{Decision, Outside, RunnerUp};
pub use audit::Audit;
pub(crate) use lookahead::{Lookahead, Turn};
pub use record::Band;
pub use simulate::{SimulateOptions, Simulation, Yardstick, simulate};
pub(crate) use simulate::{constant_beside, simulate_within, totals_under};
pub(crate) use walk::{Walker, draw, mean_and_error, walk};
pub use watch::Chance;
