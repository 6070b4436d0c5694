//! The commands' arms for an ordinary MDP.

pub mod check;
mod follow;
pub mod learn;
pub mod logged;
pub mod solve;
