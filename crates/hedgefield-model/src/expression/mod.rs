//! Expressions: text in, checked terms out.

mod indices;
mod op;
mod parser;
mod scope;
mod terms;
mod tokens;

pub(crate) use op::Op;
pub(crate) use scope::Scope;
pub(crate) use terms::{At, Kind, STEP, Subscript, Term, TermId, Terms, Uses, Variable};
pub(crate) use tokens::{is_name, tokens};
