//! The MDPs that `hedgefield new` generates.

use hedgefield::mdp::{Mdp, examples};
use hedgefield_model::Phrase;

use crate::Failure;

pub struct Template {
    pub name: &'static str,
    pub about: &'static str,
    /// The criterion that it is usually given.
    pub criterion: &'static str,
    /// Its options, with their defaults, in the order that `make` takes them.
    options: &'static [(&'static str, u32)],
    make: fn(&[usize]) -> hedgefield::Result<Mdp>,
}

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "access-control",
        about: "an MDP: which customers to admit to a few servers",
        criterion: "average=true",
        options: &[("servers", 10)],
        make: |sizes| examples::access_control(sizes[0]),
    },
    Template {
        name: "forest",
        about: "an MDP: when to cut a forest that may burn",
        criterion: "discount=0.9",
        options: &[("states", 3)],
        make: |sizes| examples::forest(sizes[0]),
    },
    Template {
        name: "queue",
        about: "an MDP: how fast to serve a long queue",
        criterion: "average=true",
        options: &[("states", 10_000)],
        make: |sizes| examples::queue(sizes[0]),
    },
    Template {
        name: "random-dense",
        about: "an MDP: random costs, and every state a successor",
        criterion: "average=true",
        options: &[("states", 20), ("actions", 5), ("seed", 0)],
        make: |sizes| examples::random_dense(sizes[0], sizes[1], sizes[2] as u64),
    },
    Template {
        name: "random-sparse",
        about: "an MDP: random rewards, and a few random successors (Garnet)",
        criterion: "discount=0.95",
        options: &[("states", 1000), ("actions", 10), ("successors", 5), ("seed", 0)],
        make: |sizes| examples::random_sparse(sizes[0], sizes[1], sizes[2], sizes[3] as u64),
    },
];

/// The options of the generated templates.
#[derive(clap::Args, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Options of the MDP templates")]
pub struct TemplateSizes {
    /// How many states (forest, queue, random-dense, random-sparse)
    #[arg(long, value_name = "N", requires = "template")]
    states: Option<u32>,
    /// How many actions (random-dense, random-sparse)
    #[arg(long, value_name = "N", requires = "template")]
    actions: Option<u32>,
    /// How many successors each pair has (random-sparse)
    #[arg(long, value_name = "N", requires = "template")]
    successors: Option<u32>,
    /// How many servers (access-control)
    #[arg(long, value_name = "N", requires = "template")]
    servers: Option<u32>,
    /// The seed of the random draws (random-dense, random-sparse)
    #[arg(long, value_name = "N", requires = "template")]
    seed: Option<u32>,
}

impl TemplateSizes {
    /// The values of a template's options. It is an error to give any other.
    pub(super) fn of(&self, template: &str, options: &[(&str, u32)]) -> Result<Vec<usize>, Failure> {
        let &Self { states, actions, successors, servers, seed } = self;
        let all = [
            ("states", states),
            ("actions", actions),
            ("successors", successors),
            ("servers", servers),
            ("seed", seed),
        ];
        let mut values: Vec<usize> = options.iter().map(|&(_, usual)| usual as usize).collect();
        for (name, value) in all.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            let place = options.iter().position(|&(option, _)| option == name);
            let foreign = Phrase::new(|spelling| {
                format!(
                    "the template `{template}` takes no {}{name}; leave it out",
                    spelling.pick("--", "size named ")
                )
            });
            values[place.ok_or(Failure::Usage(foreign))?] = value as usize;
        }
        Ok(values)
    }
}

impl Template {
    pub fn make(&self, sizes: &TemplateSizes) -> Result<Mdp, Failure> {
        Ok((self.make)(&sizes.of(self.name, self.options)?)?)
    }
}
