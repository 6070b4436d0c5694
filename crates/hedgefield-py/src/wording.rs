//! The command line's messages, with Python's arguments in place of its flags.

/// Each phrase that names a flag or a command, and what Python says for it.
const PHRASES: [(&str, &str); 15] = [
    (
        "--set discount=0.95, --set horizon=20 or --set average=true",
        "discount=0.95, horizon=20 or average=True",
    ),
    ("add --set average=true --set learn.schedule=log", "use `load_log`"),
    ("on the command line, add `--unset discount`", "as a keyword, add `discount=None`"),
    ("on the command line, add `--unset horizon`", "as a keyword, add `horizon=None`"),
    ("use --fresh", "use fresh=True"),
    ("takes no --", "takes no size named "),
    ("`hedgefield solve MODEL --out policy.npz`", "`model.solve().policy.save(path)`"),
    ("give it to `act` or `simulate`", "give it to `load_policy`"),
    (
        "open it from the program that defines the model",
        "give the model too, as in `load_policy(path, model)`",
    ),
    ("give --at for one", "give `start` for one"),
    ("Try --paths ", "Try paths="),
    ("--step changes nothing", "`step` changes nothing"),
    ("--table FILE.csv lists every step", "`policy.to_frame(step)` lists any other"),
    ("--json lists all", "`to_frame()` lists all"),
    ("`hedgefield learn`", "`learn()`"),
];

/// An answer's text, or a message.
pub fn for_python(text: &str) -> String {
    PHRASES.iter().fold(text.into(), |text, (phrase, ours)| text.replace(phrase, ours))
}

/// A message without the command line's prefixes, since an exception or a warning has its own. Other flags
/// have the names of their arguments, but `--at` stands for several.
pub fn plain(text: &str) -> String {
    let prefixes = ["error: ", "warning: ", "--at: ", "--"];
    for_python(prefixes.iter().fold(text, |text, prefix| text.trim_start_matches(prefix)))
}
