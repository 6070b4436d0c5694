//! Robust planning and Q-learning for large populations under common shocks.

pub mod ambiguity;
mod error;
mod learn;
pub mod options;
pub mod population;
mod progress;
pub mod study;
mod table;

pub use error::{Error, Result, checked_law};
pub use options::Options;
pub use population::Model;
pub use progress::{Observer, Silent};
