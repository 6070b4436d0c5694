//! Finite problems as tables of rewards and successors, with the exact solvers and the learners that they share.

pub mod average;
pub(crate) mod graph;
pub(crate) mod learn;
pub mod mdp;
pub(crate) mod solve;
pub(crate) mod status;
pub(crate) mod table;
