//! The shipped examples: model files, and MDPs that are generated.

mod mdp;

use hedgefield::mdp::Mdp;

pub use mdp::Sizes;

use crate::failure::Failure;
use crate::text;

struct Template {
    name: &'static str,
    about: &'static str,
    text: &'static str,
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

const TEMPLATES: &[Template] = &[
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

/// The names of the model files, and of the MDPs.
pub fn names() -> [Vec<&'static str>; 2] {
    let written = TEMPLATES.iter().map(|template| template.name);
    [written.collect(), mdp::TEMPLATES.iter().map(|template| template.name).collect()]
}

pub fn list() -> String {
    text::facts(examples().map(|(name, about)| (name, about.into())))
}

pub fn example(name: &str, sizes: &Sizes) -> Result<Example, Failure> {
    if let Some(template) = TEMPLATES.iter().find(|template| template.name == name) {
        sizes.of(name, &[]).map(|_| Example::Text(template.text))
    } else if let Some(template) = mdp::TEMPLATES.iter().find(|template| template.name == name) {
        Ok(Example::Mdp(template.make(sizes)?.into(), template.criterion))
    } else {
        Err(Failure::Usage(format!("there is no template `{name}`; choose one of\n{}", list())))
    }
}
