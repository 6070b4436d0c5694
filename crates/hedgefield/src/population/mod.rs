//! A population model: states, actions, a common shock, and the dynamics that join them.

mod allowed;
mod batch;
mod describe;
mod differences;
mod dynamics;
mod events;
mod fingerprint;
mod form;
mod glossary;
mod model;
mod shock;
mod space;
mod stepper;
mod structure;

pub use allowed::{Allowed, Domain};
pub use batch::{Batch, Step};
pub use describe::Vocabulary;
pub use dynamics::{Drawn, Dynamics, Function, Move, Moves};
pub use events::{Event, Events};
pub use fingerprint::Fingerprint;
pub(crate) use fingerprint::rounding_slack;
pub use form::{Curvature, Form};
pub use glossary::Glossary;
pub use model::{Criterion, Model, Sense};
pub use shock::{Law, Shock};
pub use space::Space;
pub(crate) use space::euclidean;
pub(crate) use stepper::Stepper;
pub use structure::{Calendar, Group, Lever, Limit, Limits, Outcome, Stock, Structure};
