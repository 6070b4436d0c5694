//! Words that name an option, a key or a command, which each front spells in its own way.

/// How a user gives options, which decides how a message spells them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// On the command line: `--every week`.
    Flags,
    /// In a model file: `shock.every = "week"`.
    Keys,
    /// In Python: `every="week"`.
    Keywords,
}

/// Some words in every [`Spelling`], so that whoever finds a fault need not know who will read of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phrase(Vec<String>);

impl Phrase {
    /// What `words` gives for each spelling.
    pub fn new(words: impl Fn(Spelling) -> String) -> Self {
        Self([Spelling::Flags, Spelling::Keys, Spelling::Keywords].map(words).into())
    }

    /// The words for one kind of user.
    pub fn spelt(&self, spelling: Spelling) -> &str {
        // Words that name no option are kept once.
        self.0.get(spelling as usize).unwrap_or(&self.0[0])
    }
}

impl<T: Into<String>> From<T> for Phrase {
    fn from(words: T) -> Self {
        Self(vec![words.into()])
    }
}

impl Spelling {
    /// `flags` on the command line, and `otherwise` elsewhere: for advice that differs by more than a name.
    pub fn pick<T>(self, flags: T, otherwise: T) -> T {
        if self == Self::Flags { flags } else { otherwise }
    }

    /// An option's name.
    pub fn name(self, option: &str) -> String {
        self.pick(format!("--{}", option.replace('_', "-")), format!("`{option}`"))
    }

    /// A command's name.
    pub fn command(self, name: &str) -> String {
        self.pick(format!("`hedgefield {name}`"), format!("`{name}()`"))
    }

    /// A change to one of a model's keys. `value` is a number or a truth, as TOML.
    pub fn set(self, key: &str, value: &str) -> String {
        match (self, value) {
            (Self::Flags, _) => format!("--set {key}={value}"),
            (Self::Keys, _) => format!("{key} = {value}"),
            (Self::Keywords, "true") => format!("{key}=True"),
            (Self::Keywords, _) => format!("{key}={value}"),
        }
    }

    /// An option of a fitted shock, with a word as its value.
    pub(crate) fn option(self, key: &str, value: &str) -> String {
        self.setting(key, &quoted(value), &format!("{value:?}"))
    }

    pub(crate) fn list(self, key: &str, values: &[String]) -> String {
        let words = Vec::from_iter(values.iter().map(|value| quoted(value)));
        self.setting(key, &words.join(&format!(" --{key} ")), &format!("{values:?}"))
    }

    pub(crate) fn stop_at(self, line: u64) -> String {
        format!("add {}", self.setting("last_line", &line.to_string(), &line.to_string()))
    }

    fn setting(self, key: &str, words: &str, literal: &str) -> String {
        match self {
            Self::Flags => format!("`{} {words}`", self.name(key)),
            Self::Keys => format!("`shock.{key} = {literal}`"),
            Self::Keywords => format!("`{key}={literal}`"),
        }
    }

    pub(crate) fn filters(self, filters: &[(String, &str)]) -> String {
        let each = Vec::from_iter(filters.iter().map(|(name, cell)| match self {
            Self::Flags => format!("--where {}", quoted(&format!("{name}={cell}"))),
            Self::Keys => format!("{name:?} = {cell:?}"),
            Self::Keywords => format!("{name:?}: {cell:?}"),
        }));
        match self {
            Self::Flags => format!("`{}`", each.join(" ")),
            Self::Keys => format!("`shock.where = {{ {} }}`", each.join(", ")),
            Self::Keywords => format!("`where={{{}}}`", each.join(", ")),
        }
    }
}

/// A word as a shell must be given it.
fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "=-+_.,:/".contains(letter))
    {
        word.into()
    } else if word.contains(['"', '$', '`', '!', '\\']) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        format!("\"{word}\"")
    }
}
