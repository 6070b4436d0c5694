//! A population model: states, actions, a common shock, and the dynamics that join them.

mod dynamics;
mod events;
mod fingerprint;
mod model;
mod shock;
mod space;
mod stepper;

pub use dynamics::{Batch, Dynamics, Step};
pub use events::{Event, Events};
pub use fingerprint::Fingerprint;
pub(crate) use fingerprint::rounding_slack;
pub use model::{Allowed, Criterion, Model, Sense};
pub use shock::{Law, Shock};
pub use space::Space;
pub(crate) use space::euclidean;
pub(crate) use stepper::Stepper;
