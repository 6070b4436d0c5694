//! `hedgefield new`: writes one of the shipped models.

use std::io::Write;
use std::path::{Path, PathBuf};

use hedgefield_report::{Draft, write_mdp};
use serde_json::json;

use crate::answer::Form;
use crate::failure::Failure;
use crate::templates::{self, Example, Sizes};

#[derive(clap::Args)]
pub struct Arguments {
    /// The example's name. Left out, the examples are listed
    template: Option<String>,
    /// The file to write [default: TEMPLATE.toml, or TEMPLATE.csv for an MDP]
    #[arg(long, value_name = "FILE", requires = "template")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "template")]
    force: bool,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    sizes: Sizes,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Some(name) = &arguments.template else {
        let [written, generated] = templates::names();
        let names = json!({ "templates": written, "mdp_templates": generated });
        return arguments
            .form
            .print([names], &format!("Write one with `hedgefield new TEMPLATE`:\n{}", templates::list()));
    };
    let name = name.to_ascii_lowercase();
    let path = |extension| arguments.out.clone().unwrap_or_else(|| format!("{name}.{extension}").into());
    match templates::example(&name, &arguments.sizes)? {
        Example::Text(text) => write(arguments, &path("toml"), "", |file| file.write_all(text.as_bytes())),
        Example::Mdp(mdp, criterion) => {
            write(arguments, &path("csv"), &format!(" --set {criterion}"), |file| write_mdp(file, &mdp))
        }
    }
}

/// `settings` are what `solve` needs beside the file.
fn write(
    arguments: &Arguments,
    path: &Path,
    settings: &str,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> std::io::Result<()>,
) -> Result<(), Failure> {
    if !arguments.force && path.is_file() {
        let hint = "name another file with --out, or replace it with --force";
        return Err(Failure::Usage(format!("{} already exists; {hint}", path.display())));
    }
    Draft::probe(path)?;
    let draft = Draft::write(path, fill)?;
    if arguments.force { draft.replace() } else { draft.create() }?;
    let path = path.to_string_lossy();
    arguments.form.print(
        [json!({ "files": [path] })],
        &format!("Wrote {path}. Next: hedgefield solve {path}{settings}"),
    )
}
