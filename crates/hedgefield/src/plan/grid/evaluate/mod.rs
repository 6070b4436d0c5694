//! A grid's policy on the real, unrounded model.

mod act;
mod check;
mod controller;
mod logged;
mod lookahead;
mod remedy;
mod walk;

pub use act::{Decision, Outside, RunnerUp};
pub(crate) use lookahead::{Lookahead, Turn};
pub(crate) use walk::{Walker, walk};
