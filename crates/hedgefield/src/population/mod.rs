//! A population model: states, actions, a common shock, and the dynamics that join them.

mod dynamics;
mod model;
mod space;

pub use dynamics::{Batch, Dynamics, Step};
pub use model::{Allowed, Criterion, Model, Sense, Shock};
pub use space::Space;
