//! The jobs on one model, policy or series, one to a file. They share [`crate::parts`], and do not call each other.

mod act;
mod bound;
mod calibrate;
mod calls;
mod check;
pub(crate) mod compare;
mod compare_mdp;
mod learn;
mod live;
mod simulate;
mod solve;

pub use act::{ActRequest, ActResult, MdpActResult, act};
pub use bound::{BoundResult, bound};
pub use calibrate::{CalibrateResult, calibration};
pub use calls::{CallsResult, KnownValue, RoundResult, learn_from_calls, wants_calls};
pub use check::{CheckResult, check};
pub use compare::{CompareRequest, CompareResult, ComparedPolicy, compare, contender};
pub use compare_mdp::{MdpCompareResult, MdpContender, compare_mdp};
pub use learn::{LearnRequest, LearnResult, learn, q_table};
pub use live::{LiveResult, learn_live};
pub use simulate::{MdpSimulateResult, SimulateRequest, SimulateResult, simulate, simulate_rule};
pub use solve::{SolveRequest, SolveResult, solve};
