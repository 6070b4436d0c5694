//! Hedgefield's results as files: saved policies, CSV tables, figures and the HTML report, each written whole or not at all.

mod archive;
pub mod checkpoint;
mod dates;
mod figure;
mod files;
mod folder;
mod groups;
mod page;
mod series;
mod stored;
mod summary;
mod tables;
pub mod verdict;
pub mod words;

pub use archive::{Archive, Fault, Input, read_mdp_policy, write_mdp_policy, write_policy};
pub use figure::{Format, FrontierFigure, write_paths_figure};
pub use files::{Draft, WriteError, remove};
pub use folder::StudyFolder;
pub use page::{About, AboutMdp};
pub use series::{Quantity, Series, group_means};
pub use summary::Summary;
pub use tables::q::{write_mdp_q, write_q};
pub use tables::{
    write_comparison_table, write_log, write_mdp, write_mdp_policy_table, write_paths_table,
    write_policy_table, write_table, write_worst_rows,
};
