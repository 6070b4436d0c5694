//! The `hedgefield` command.

fn main() -> std::process::ExitCode {
    hedgefield_cli::main(std::env::args_os()).into()
}
