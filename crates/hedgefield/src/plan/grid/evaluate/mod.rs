//! A grid's policy on the real, unrounded model.

mod act;
mod follow;
mod logged;
mod lookahead;
mod walk;

pub use act::{Decision, Outside, RunnerUp};
pub use follow::{simulate, simulate_in};
pub(crate) use lookahead::{Lookahead, Turn};
pub(crate) use walk::{Walker, walk};
