//! Following a policy on the real, unrounded model.

mod act;
mod lookahead;
mod walk;

pub use act::{Decision, Outside, RunnerUp};
pub(crate) use lookahead::{Lookahead, Turn};
pub(crate) use walk::{Walker, draw, mean_and_error, walk};
