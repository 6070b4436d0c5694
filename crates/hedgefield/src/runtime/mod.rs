//! What all the algorithms share to run: progress, free memory, vectors and ordered parallel work.

pub mod elementary;
pub(crate) mod lanes;
pub(crate) mod memory;
pub(crate) mod parallel;
pub(crate) mod progress;
pub(crate) mod sampling;
