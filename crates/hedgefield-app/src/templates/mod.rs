//! The shipped examples: model files, and MDPs that are generated.

mod mdp;

use std::io::Write;
use std::path::PathBuf;

use hedgefield::mdp::Mdp;
use hedgefield_report::{Draft, write_mdp};
use serde::Serialize;

pub use mdp::TemplateSizes;

use crate::{Answer, Failure, text};

struct Template {
    name: &'static str,
    about: &'static str,
    text: &'static str,
    /// The command to try first, and what follows the file's name in it.
    command: [&'static str; 2],
}

macro_rules! template {
    ($name:literal, $about:literal) => {
        template!($name, $about, "solve", "")
    };
    ($name:literal, $about:literal, $command:literal, $options:literal) => {
        Template {
            command: [$command, $options],
            name: $name,
            about: $about,
            text: include_str!(concat!("../../../../models/", $name, ".toml")),
        }
    };
}

const TEMPLATES: &[Template] = &[
    template!("hospital", "an outbreak with few hospital beds: a start, a fitted grid and levels of action"),
    template!(
        "ages",
        "vaccines and closures by age: groups, a contact matrix, a limit and rules",
        "run",
        " --out study"
    ),
    template!(
        "winter",
        "a winter season: rates, dates, levers, a stockpile, outcomes and rules",
        "run",
        " --out study"
    ),
    template!("maintenance", "servicing and replacing pumps within a monthly budget"),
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

/// One of the examples that `hedgefield new` writes.
pub enum Example {
    /// A model file's text.
    Text(&'static str),
    /// An MDP, and the edit that gives its usual criterion.
    Mdp(Box<Mdp>, &'static str),
}

/// Each example's name, and what it is about.
pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let written = TEMPLATES.iter().map(|template| (template.name, template.about));
    written.chain(mdp::TEMPLATES.iter().map(|template| (template.name, template.about)))
}

fn list() -> String {
    text::facts(examples().map(|(name, about)| (name, about.into())))
}

/// An example by name.
pub fn example(name: &str, sizes: &TemplateSizes) -> Result<Example, Failure> {
    if let Some(template) = TEMPLATES.iter().find(|template| template.name == name) {
        sizes.of(name, &[]).map(|_| Example::Text(template.text))
    } else if let Some(template) = mdp::TEMPLATES.iter().find(|template| template.name == name) {
        Ok(Example::Mdp(template.make(sizes)?.into(), template.criterion))
    } else {
        Err(Failure::usage(format!("there is no template `{name}`; choose one of\n{}", list())))
    }
}

/// The example to write.
#[derive(clap::Args)]
pub struct NewRequest {
    /// The example's name. Left out, the examples are listed
    pub template: Option<String>,
    /// The file to write [default: TEMPLATE.toml, or TEMPLATE.csv for an MDP]
    #[arg(long, value_name = "FILE", requires = "template")]
    pub out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "template")]
    pub force: bool,
    /// An MDP's sizes.
    #[command(flatten)]
    pub sizes: TemplateSizes,
}

/// What `new` gives.
#[derive(Serialize)]
#[serde(untagged)]
pub enum NewResult {
    /// No example was named.
    Listed {
        /// The names of the model files.
        templates: Vec<&'static str>,
        /// The names of the MDPs.
        mdp_templates: Vec<&'static str>,
    },
    /// One was written.
    Written {
        /// Its file.
        files: [String; 1],
    },
}

/// `hedgefield new`: writes an example, or lists them all.
pub fn new(NewRequest { template, out, force, sizes }: &NewRequest) -> Result<Answer<NewResult>, Failure> {
    let Some(name) = template.as_ref().map(|name| name.to_ascii_lowercase()) else {
        let templates = TEMPLATES.iter().map(|template| template.name).collect();
        let mdp_templates = mdp::TEMPLATES.iter().map(|template| template.name).collect();
        let text = format!("Write one with `hedgefield new TEMPLATE`:\n{}", list());
        return Ok(Answer::new(NewResult::Listed { templates, mdp_templates }, text));
    };
    let example = example(&name, sizes)?;
    let (extension, settings) = match &example {
        Example::Text(_) => ("toml", String::new()),
        Example::Mdp(_, criterion) => ("csv", format!(" --set {criterion}")),
    };
    let path = &out.clone().unwrap_or_else(|| format!("{name}.{extension}").into());
    let file = path.to_string_lossy().into_owned();
    if !force && path.is_file() {
        let hint = "name another file with --out, or replace it with --force";
        return Err(Failure::usage(format!("{file} already exists; {hint}")));
    }
    Draft::probe(path)?;
    let draft = Draft::write(path, |out: &mut (dyn Write + Send)| match &example {
        Example::Text(text) => out.write_all(text.as_bytes()),
        Example::Mdp(mdp, _) => write_mdp(out, mdp),
    })?;
    if *force { draft.replace() } else { draft.create() }?;
    let [command, options] =
        TEMPLATES.iter().find(|own| own.name == name).map_or(["solve", ""], |own| own.command);
    let text = format!("Wrote {file}. Next: hedgefield {command} {file}{settings}{options}");
    Ok(Answer::new(NewResult::Written { files: [file] }, text))
}
