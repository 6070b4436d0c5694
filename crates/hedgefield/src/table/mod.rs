//! The table that every solver and learner reads.

mod rows;

pub(crate) use rows::Rows;
