//! `hedgefield new`: writes one of the shipped models.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use hedgefield_report::{Draft, write_mdp};
use serde_json::json;

use crate::answer::Form;
use crate::embed::{Example, examples};
use crate::failure::Failure;
use crate::mdp::templates::{self, Sizes};
use crate::text;

pub struct Template {
    pub name: &'static str,
    pub about: &'static str,
    pub text: &'static str,
}

macro_rules! template {
    ($name:literal, $about:literal) => {
        Template {
            name: $name,
            about: $about,
            text: include_str!(concat!("../../../../models/", $name, ".toml")),
        }
    };
}

pub const TEMPLATES: &[Template] = &[
    template!("hospital", "an outbreak with few hospital beds: a start, a fitted grid and levels of action"),
    template!("eradication", "driving an infection out within a finite horizon"),
    template!("sis", "an infection that leaves no immunity: the smallest population model"),
    template!("seir", "an infection with an incubation period: parameters, definitions and flows"),
    template!("systemic-risk", "banks under a market shock: states and actions with positions"),
    template!("cyber", "defending a network against a botnet under a common attack"),
    template!("beach-bar", "a crowd between a bar and the waves: positions, and each agent's own noise"),
    template!("fleet", "servicing buses in a small workshop: six states"),
    template!("flood", "flood defences: meets the assumptions of the theorems, for `bound`"),
    template!("coin-toss", "bets on ten coins: an ordinary robust MDP"),
];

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
        let names = json!({
            "templates": TEMPLATES.iter().map(|template| template.name).collect::<Vec<_>>(),
            "mdp_templates": templates::TEMPLATES.iter().map(|template| template.name).collect::<Vec<_>>(),
        });
        return arguments
            .form
            .print([names], &format!("Write one with `hedgefield new TEMPLATE`:\n{}", list()));
    };
    let name = name.to_ascii_lowercase();
    let path = |extension| arguments.out.clone().unwrap_or_else(|| format!("{name}.{extension}").into());
    match example(&name, &arguments.sizes)? {
        Example::Text(text) => write(arguments, &path("toml"), "", |file| file.write_all(text.as_bytes())),
        Example::Mdp(mdp, criterion) => {
            write(arguments, &path("csv"), &format!(" --set {criterion}"), |file| write_mdp(file, &mdp))
        }
    }
}

fn list() -> String {
    text::facts(examples().map(|(name, about)| (name, about.into())))
}

pub fn example(name: &str, sizes: &Sizes) -> Result<Example, Failure> {
    if let Some(template) = TEMPLATES.iter().find(|template| template.name == name) {
        sizes.of(name, &[]).map(|_| Example::Text(template.text))
    } else if let Some(template) = templates::TEMPLATES.iter().find(|template| template.name == name) {
        Ok(Example::Mdp(template.make(sizes)?.into(), template.criterion))
    } else {
        Err(Failure::Usage(format!("there is no template `{name}`; choose one of\n{}", list())))
    }
}

/// `settings` are what `solve` needs beside the file.
fn write(
    arguments: &Arguments,
    path: &Path,
    settings: &str,
    fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<(), Failure> {
    let draft = Draft::write(path, fill)?;
    let path = path.to_string_lossy();
    match if arguments.force { draft.replace() } else { draft.create() } {
        Err(error) if error.source.kind() == ErrorKind::AlreadyExists => {
            let mend = "name another file with --out, or replace it with --force";
            return Err(Failure::Usage(format!("{path} already exists; {mend}")));
        }
        outcome => outcome?,
    }
    arguments.form.print(
        [json!({ "files": [path] })],
        &format!("Wrote {path}. Next: hedgefield solve {path}{settings}"),
    )
}
