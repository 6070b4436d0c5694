//! Hedgefield's results as files: CSV tables and SVG figures, each written whole or not at all.

mod figure;
mod files;
mod folder;
mod summary;
mod tables;

pub use figure::{convergence_svg, profile_svg};
pub use files::{Draft, WriteError};
pub use folder::StudyFolder;
pub use summary::Summary;
pub use tables::write_policy_table;
