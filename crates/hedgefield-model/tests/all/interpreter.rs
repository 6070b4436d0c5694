//! The compiled program against a plain evaluator of expression trees.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{SIS, load, step_all};

#[derive(Clone, Debug)]
enum Tree {
    Leaf(&'static str),
    Call(&'static str, Vec<Tree>),
    Infix(&'static str, Vec<Tree>),
}

/// One agent of one case.
#[derive(Clone, Copy)]
struct Agent<'a> {
    case: &'a (Vec<f64>, Vec<f64>),
    shock: f64,
    state: usize,
    action: usize,
}

impl Tree {
    fn text(&self) -> String {
        let join = |trees: &[Self], by: &str| trees.iter().map(Self::text).collect::<Vec<_>>().join(by);
        match self {
            Self::Leaf(leaf) => leaf.to_string(),
            Self::Call(name, trees) => format!("({name}({}))", join(trees, ", ")),
            Self::Infix(symbol, trees) => format!("({})", join(trees, &format!(" {symbol} "))),
        }
    }

    fn value(&self, agent: Agent) -> f64 {
        let (shares, policy) = agent.case;
        let (name, trees) = match self {
            Self::Leaf(leaf) => (*leaf, &[][..]),
            Self::Call(name, trees) | Self::Infix(name, trees) => (*name, &trees[..]),
        };
        let values: Vec<f64> = trees.iter().map(|tree| tree.value(agent)).collect();
        match (name, &values[..]) {
            ("S", _) => shares[0],
            ("I", _) => shares[1],
            ("share(S, free)", _) => shares[0] * policy[0],
            ("distance", _) => shares[0] * policy[1] + shares[1] * policy[3],
            ("shock", _) => agent.shock,
            ("(is(I) + 0)", _) => agent.state as f64,
            ("(is(distance) + 0)", _) => agent.action as f64,
            (number, []) => number.parse().unwrap(),
            ("if", &[condition, a, b]) if !condition.is_nan() => [a, b][usize::from(condition == 0.0)],
            ("and", &[0.0, _]) => 0.0,
            ("or", &[a, _]) if a.abs() > 0.0 => 1.0,
            _ if values.iter().any(|value| value.is_nan()) => f64::NAN,
            ("and" | "or", &[_, b]) => f64::from(b != 0.0),
            ("not", &[a]) => f64::from(a == 0.0),
            ("-", &[a]) => -a,
            ("abs", &[a]) => a.abs(),
            ("sign", &[a]) => f64::from(a > 0.0) - f64::from(a < 0.0),
            ("exp", &[a]) => a.exp(),
            ("log", &[a]) => a.ln(),
            ("sqrt", &[a]) => a.sqrt(),
            ("+", &[a, b]) => a + b,
            ("-", &[a, b]) => a - b,
            ("*", &[a, b]) => a * b,
            ("min", &[a, b]) => a.min(b),
            ("max", &[a, b]) => a.max(b),
            ("<", &[a, b]) => f64::from(a < b),
            (">=", &[a, b]) => f64::from(a >= b),
            ("==", &[a, b]) => f64::from(a == b),
            ("!=", &[a, b]) => f64::from(a != b),
            ("/", &[a, b]) => a / b,
            ("^", &[a, b]) => a.powf(b),
            ("clamp", &[a, low, high]) => a.max(low).min(high),
            _ => unreachable!("{name}"),
        }
    }

    /// The mean over agents that exist, and the size of its terms.
    fn mean(&self, case: &(Vec<f64>, Vec<f64>), shock: f64) -> (f64, f64) {
        let present =
            (0..4).map(|pair| (pair, case.0[pair / 2] * case.1[pair])).filter(|&(_, weight)| weight > 0.0);
        let terms = present.map(|(pair, weight)| {
            weight * self.value(Agent { case, shock, state: pair / 2, action: pair % 2 })
        });
        terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()))
    }
}

fn trees() -> impl Strategy<Value = Tree> {
    // Adding 0 makes `is` an ordinary factor.
    let leaves = &[
        "S",
        "I",
        "share(S, free)",
        "distance",
        "shock",
        "(is(I) + 0)",
        "(is(distance) + 0)",
        "0",
        "1",
        "2",
        "0.3",
    ];
    select(leaves).prop_map(Tree::Leaf).prop_recursive(5, 40, 3, |tree| {
        let some = |count| prop::collection::vec(tree.clone(), count);
        let call = |names: &'static [&str], count| (select(names), some(count)).prop_map(|(name, trees)| Tree::Call(name, trees));
        let infix = select(&["+", "-", "*", "+", "-", "*", "<", ">=", "==", "!=", "and", "or"]);
        // The sign of a zero is not promised, so it must not reach a divisor or a base.
        let size = |tree| Tree::Call("abs", vec![tree]);
        prop_oneof![
            4 => (infix, some(2)).prop_map(|(symbol, trees)| Tree::Infix(symbol, trees)),
            1 => (tree.clone(), tree.clone()).prop_map(move |(a, b)| Tree::Infix("/", vec![a, size(b)])),
            1 => (tree.clone(), select(&["S", "1", "1.7"])).prop_map(move |(a, b)| Tree::Infix("^", vec![size(a), Tree::Leaf(b)])),
            2 => call(&["-", "not", "abs", "sign", "exp", "log", "sqrt"], 1),
            1 => call(&["min", "max"], 2),
            1 => call(&["if", "clamp"], 3),
        ]
    })
}

fn cases() -> impl Strategy<Value = Vec<(Vec<f64>, Vec<f64>)>> {
    let share = || prop_oneof![1 => Just(0.0), 1 => Just(1.0), 8 => 0.0..1.0];
    let case =
        [share(), share(), share()].prop_map(|[s, a, b]| (vec![s, 1.0 - s], vec![a, 1.0 - a, b, 1.0 - b]));
    prop::collection::vec(case, 1..150)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn programs_agree_with_trees_wherever_a_case_stands(tree in trees(), cases in cases()) {
        let finite = |case: &(_, _)| [0.5, 2.0].iter().all(|&shock| tree.mean(case, shock).0.is_finite());
        let (sound, faulty): (Vec<_>, Vec<_>) = cases.into_iter().partition(finite);
        let Ok(loaded) = load(SIS, &[&format!("reward={:?}", tree.text())]) else {
            prop_assert!(sound.is_empty(), "refused {}", tree.text());
            return Ok(());
        };
        let together = step_all(&loaded, &sound).unwrap();
        for (index, case) in sound.iter().enumerate() {
            let alone = step_all(&loaded, std::slice::from_ref(case)).unwrap();
            for (shock, value) in [0.5, 2.0].into_iter().enumerate() {
                let (found, (expected, size)) = (together.payoff(shock)[index], tree.mean(case, value));
                prop_assert!((found - expected).abs() <= 1e-14 * size, "{}: {found}, not {expected}", tree.text());
                prop_assert_eq!(found.to_bits(), alone.payoff(shock)[0].to_bits());
                prop_assert_eq!(together.next(shock, 0)[index].to_bits(), alone.next(shock, 0)[0].to_bits());
            }
        }
        for case in faulty.chunks(1).take(3) {
            prop_assert!(step_all(&loaded, &[&sound[..], case].concat()).is_err());
        }
    }

    #[test]
    fn no_text_causes_a_panic(pieces in prop::collection::vec(select(PIECES), 0..9), as_key: bool) {
        let text = pieces.concat();
        let edit = if as_key { text } else { format!("reward={text}") };
        if let Err(error) = load(SIS, &[&edit]) {
            prop_assert!(error.to_string().contains("help: "), "{error}");
        }
    }
}

const PIECES: &[&str] = &[
    "S",
    "free",
    "shock",
    "is(",
    "share(",
    "min(",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ".",
    "=",
    "-",
    "^",
    "<",
    " ",
    "\n",
    "0",
    "1e",
    "not ",
    "\"",
    "'",
    "\\",
    "β",
    "transition",
];
