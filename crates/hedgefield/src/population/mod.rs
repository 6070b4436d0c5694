//! A population model: states, actions, a common shock, and the dynamics that join them.

mod dynamics;
mod events;
mod expander;
mod model;
mod policies;
mod sheet;
mod shock;
mod space;
mod stepper;
mod tabulate;

pub use dynamics::{Batch, Dynamics, Step};
pub use events::{Event, Events};
pub(crate) use expander::{Expander, Moves};
pub use model::{Allowed, Criterion, Model, Sense};
pub(crate) use policies::Policies;
pub use shock::{Law, Shock};
pub use space::Space;
pub(crate) use space::euclidean;
pub(crate) use stepper::Stepper;
pub(crate) use tabulate::{GridTable, populations};
