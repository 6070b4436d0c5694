//! The grid planner: finitely many populations make the model a table, which the tabular solvers and learners take.

pub(crate) mod budget;
pub(crate) mod drift;
pub(crate) mod evaluate;
pub(crate) mod fit;
pub mod history;
pub(crate) mod points;
pub(crate) mod policy;
pub(crate) mod problem;
pub(crate) mod q_learning;
pub(crate) mod record;
pub(crate) mod residual;
pub(crate) mod size;
pub(crate) mod stocks;
pub(crate) mod support;
pub(crate) mod tabulate;
