//! Expressions: text in, checked terms out.

mod op;
mod parser;
mod scope;
mod terms;
mod tokens;

pub(crate) use op::Op;
pub(crate) use scope::Scope;
pub(crate) use terms::{Kind, TermId, Terms, Uses, Variable};
pub(crate) use tokens::is_name;
