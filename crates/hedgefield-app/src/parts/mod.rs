//! The parts that several results share, each with its words for people. No part knows of a job.

pub(crate) mod audit;
pub(crate) mod choosing;
pub(crate) mod decision;
pub(crate) mod fans;
pub(crate) mod gains;
pub(crate) mod hedging;
pub(crate) mod logs;
pub(crate) mod names;
pub(crate) mod outcomes;
pub(crate) mod paths;
pub(crate) mod quality;
pub(crate) mod runs;
pub(crate) mod shortest_path;
pub(crate) mod subject;

pub use audit::{BestConstant, Standing, Verification};
pub use choosing::{Advice, EventChance, RadiusChoice};
pub use decision::Origin;
pub use gains::{Gains, MethodRuns};
pub use hedging::{Hedging, RuleRisk, UnderUnknown};
pub use logs::LogFindings;
pub use names::{ByName, Label, ShockValue};
pub use outcomes::Outcomes;
pub use quality::PolicyQuality;
pub use runs::{Curves, Runs, Updates};
pub use shortest_path::SspTheory;
pub use subject::{Exact, Header};
