//! Following a policy on the real, unrounded model.

mod lookahead;
mod walk;

pub(crate) use lookahead::{Lookahead, Turn};
pub(crate) use walk::{Walker, draw, mean_and_error, walk};
