//! A model of either kind, built for each setting of its sweep.

use std::borrow::Cow;
use std::path::Path;

use hedgefield::mdp::MdpTable;
use hedgefield::study::Subject;

use crate::{
    Code, Diagnostic, Edit, Loaded, LoadedMdp, Source, Sweep, configure_mdp, is_mdp_file, load_mdp, load_with,
};

/// A checked model of either kind.
#[derive(Clone, Debug)]
pub enum Setting {
    /// A population model.
    Population(Box<Loaded>),
    /// An ordinary MDP.
    Mdp(Box<LoadedMdp>),
}

impl Setting {
    /// What to study.
    pub fn subject(&self) -> Subject<'_> {
        match self {
            Self::Population(loaded) => Subject::Population(&loaded.model, &loaded.options),
            Self::Mdp(loaded) => Subject::Mdp(&loaded.model, &loaded.options),
        }
    }

    /// What the model may say, but probably does not mean.
    pub fn warnings(&self) -> &[Diagnostic] {
        if let Self::Population(loaded) = self { &loaded.warnings } else { &[] }
    }

    /// Points an error at the line, the edit or the swept value that gave its key.
    pub fn explain(&self, error: hedgefield::Error) -> Diagnostic {
        match self {
            Self::Population(loaded) => loaded.explain(error),
            Self::Mdp(loaded) => loaded.explain(error),
        }
    }
}

/// Makes a model, with some edits after its own.
type Build = Box<dyn Fn(&[Edit]) -> Result<Setting, Diagnostic> + Send + Sync>;

/// A model's settings. Its file is read once, and each setting is built when it is asked for.
pub struct Settings {
    /// The keys and their values.
    pub sweep: Sweep,
    /// The first setting: without a sweep, the only one.
    pub first: Setting,
    build: Build,
}

impl Settings {
    /// Reads a model of either kind. `swept` holds texts such as `key=a,b,c`, and applies after `edits`.
    pub fn open(path: &Path, edits: &[Edit], swept: &[String]) -> Result<Self, Diagnostic> {
        let more = swept.iter().map(|text| Sweep::parse(text)).collect::<Result<_, _>>()?;
        if is_mdp_file(path) {
            let sweep = Sweep::default().with(more)?;
            let table = load_mdp(path, &[edits, &sweep.edits(0)].concat())?.table;
            return Self::of_mdp(path.display().to_string(), table, edits.into(), sweep);
        }
        Self::of_text(Source::read(path)?, edits.into(), None, more)
    }

    /// The settings of a population model: those of its `[study.sweep]`, with `more`.
    pub fn of_text(
        source: Source,
        edits: Vec<Edit>,
        code: Option<Box<dyn Code + Send + Sync>>,
        more: Vec<(String, Vec<String>)>,
    ) -> Result<Self, Diagnostic> {
        let sweep = Sweep::in_file(&source, &edits)?.with(more)?;
        let build = move |swept: &[Edit]| {
            let code = code.as_deref().map(|code| code as &dyn Code);
            let mut loaded = load_with(&source, &[&edits, swept].concat(), code)?;
            loaded.read_log().map(|()| Setting::Population(loaded.into()))
        };
        Self::new(sweep, Box::new(build))
    }

    /// The settings of an MDP, which share its `table`. `edits` give the rest.
    pub fn of_mdp(name: String, table: MdpTable, edits: Vec<Edit>, sweep: Sweep) -> Result<Self, Diagnostic> {
        let build = move |swept: &[Edit]| {
            let table = || Ok::<_, Diagnostic>(table.clone());
            Ok(Setting::Mdp(configure_mdp(&name, &[&edits, swept].concat(), table)?.into()))
        };
        Self::new(sweep, Box::new(build))
    }

    fn new(sweep: Sweep, build: Build) -> Result<Self, Diagnostic> {
        Ok(Self { first: build(&sweep.edits(0))?, sweep, build })
    }

    /// The model as it is without the sweep.
    pub fn unswept(self) -> Result<Setting, Diagnostic> {
        if self.sweep.keys().is_empty() { Ok(self.first) } else { (self.build)(&[]) }
    }

    /// One of the settings, counted from 0.
    pub fn get(&self, index: usize) -> Result<Cow<'_, Setting>, Diagnostic> {
        if index == 0 {
            Ok(Cow::Borrowed(&self.first))
        } else {
            (self.build)(&self.sweep.edits(index)).map(Cow::Owned)
        }
    }
}
