//! The `hedgefield` command.

fn main() {}
