//! Parses an expression by precedence climbing, with Python's precedence.

use std::ops::Range;

use hedgefield::population::Space;

use super::tokens::{is_name, label, next_token, starts_number};
use super::{Kind, Op, Scope, TermId};
use crate::diagnostic::{Result, did_you_mean, suggest};

/// The deepest nesting of brackets, signs and powers.
const MAX_NESTING: usize = 200;

/// The functions of one number, and then the others.
const PLAIN_FUNCTIONS: [(&str, Op); 11] = [
    ("abs", Op::Abs),
    ("sign", Op::Sign),
    ("exp", Op::Exp),
    ("log", Op::Log),
    ("sqrt", Op::Sqrt),
    ("expm1", Op::Expm1),
    ("log1p", Op::Log1p),
    ("sin", Op::Sin),
    ("cos", Op::Cos),
    ("floor", Op::Floor),
    ("round", Op::Round),
];
const OTHER_FUNCTIONS: [&str; 9] = ["if", "min", "max", "clamp", "mean", "is", "share", "sum", "previous"];

fn functions() -> Vec<&'static str> {
    OTHER_FUNCTIONS.into_iter().chain(PLAIN_FUNCTIONS.map(|(name, _)| name)).collect()
}

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Whole,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
}

fn level(token: &str) -> Level {
    match token {
        "or" => Level::Or,
        "and" => Level::And,
        "<" | "<=" | ">" | ">=" | "==" | "!=" => Level::Comparison,
        "+" | "-" => Level::Sum,
        "*" | "/" => Level::Product,
        "^" | "**" => Level::Power,
        _ => Level::Whole,
    }
}

pub(super) struct Parser<'p, 'a> {
    pub scope: &'p mut Scope<'a>,
    text: &'p str,
    pub token: Range<usize>,
    /// Where the last token taken ends.
    pub end: usize,
    nesting: usize,
}

impl<'p, 'a> Parser<'p, 'a> {
    /// Reads all of `text` in some way.
    pub fn whole<T>(scope: &'p mut Scope<'a>, text: &'p str, read: fn(&mut Self) -> Result<T>) -> Result<T> {
        let mut parser = Parser { scope, text, token: next_token(text, 0), end: 0, nesting: 0 };
        let found = read(&mut parser)?;
        if parser.peek().is_empty() { Ok(found) } else { parser.unexpected("an operator") }
    }

    pub fn expression(&mut self) -> Result<TermId> {
        self.above(Level::Whole)
    }

    /// Whether the next token compares.
    pub fn compares(&self) -> bool {
        level(self.peek()) == Level::Comparison
    }

    pub fn peek(&self) -> &'p str {
        &self.text[self.token.clone()]
    }

    pub fn take(&mut self) -> &'p str {
        let token = self.peek();
        self.end = self.token.end;
        self.token = next_token(self.text, self.end);
        token
    }

    pub fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.peek() != symbol {
            return self.unexpected(&format!("`{symbol}`"));
        }
        self.take();
        Ok(())
    }

    pub fn refuse<T>(
        &self,
        span: Range<usize>,
        problem: impl Into<String>,
        hint: impl Into<String>,
    ) -> Result<T> {
        Err(self.scope.terms.problem_at(span, problem.into(), hint.into()))
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        let found = self.peek();
        let hint = match found {
            "" => {
                return self.refuse(
                    self.end..self.end,
                    "the expression ends too soon",
                    format!("add {wanted}"),
                );
            }
            "=" => "compare with `==`".into(),
            "&" | "|" | "!" => "write `and`, `or` or `not`".into(),
            "if" | "?" => "write `if(condition, a, b)`".into(),
            "," if wanted == "an operator" => "write decimals with a point, as in 0.5".into(),
            _ if !found.is_ascii() && !is_name(found) => "write operators in ASCII: + - * / ^ <= >=".into(),
            _ if found == "(" || is_name(found) || found.starts_with(starts_number) => {
                format!("put {wanted} before it, or `*` for a product")
            }
            _ => format!("put {wanted} here"),
        };
        self.refuse(self.token.clone(), format!("expected {wanted}, found `{found}`"), hint)
    }

    /// Adds a term that runs from `start` to the last token taken.
    pub fn push(&mut self, start: usize, kind: Kind) -> TermId {
        self.scope.terms.push(kind, start..self.end)
    }

    fn apply(&mut self, start: usize, op: Op, operands: &[TermId]) -> TermId {
        self.push(start, Kind::Apply(op, operands.to_vec()))
    }

    /// Parses an expression whose operators all bind more tightly than `floor`.
    fn above(&mut self, floor: Level) -> Result<TermId> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            let problem = format!("this is nested more than {MAX_NESTING} deep");
            return self.refuse(self.token.clone(), problem, "move parts of it to [definitions]");
        }
        let start = self.token.start;
        let mut left = self.operand()?;
        // The right side of the last comparison: `a < b < c` means `a < b and b < c`.
        let mut compared = None;
        while level(self.peek()) > floor {
            let symbol = self.take();
            let level = level(symbol);
            let right = self.above(if level == Level::Power { Level::Product } else { level })?;
            left = match compared.filter(|_| level == Level::Comparison) {
                Some(middle) => {
                    let link = self.binary(start, symbol, middle, right);
                    self.binary(start, "and", left, link)
                }
                None => self.binary(start, symbol, left, right),
            };
            compared = (level == Level::Comparison).then_some(right);
        }
        self.nesting -= 1;
        Ok(left)
    }

    pub fn binary(&mut self, start: usize, symbol: &str, left: TermId, right: TermId) -> TermId {
        let op = match symbol {
            "and" | "or" => {
                let [no, yes] = [0.0, 1.0].map(|number| self.push(start, Kind::Number(number)));
                let right = self.apply(start, Op::NotEqual, &[right, no]);
                let operands = if symbol == "and" { [left, right, no] } else { [left, yes, right] };
                return self.apply(start, Op::If, &operands);
            }
            ">" => return self.apply(start, Op::Less, &[right, left]),
            ">=" => return self.apply(start, Op::LessEqual, &[right, left]),
            "<" => Op::Less,
            "<=" => Op::LessEqual,
            "==" => Op::Equal,
            "!=" => Op::NotEqual,
            "+" => Op::Add,
            "-" => Op::Sub,
            "*" => Op::Mul,
            "/" => Op::Div,
            _ => Op::Pow,
        };
        self.apply(start, op, &[left, right])
    }

    fn operand(&mut self) -> Result<TermId> {
        let start = self.token.start;
        if !matches!(self.peek(), "not" | "-" | "+") {
            let term = self.atom()?;
            return if self.peek() == "[" { self.coordinate(start, term) } else { Ok(term) };
        }
        let symbol = self.take();
        let operand = self.above(if symbol == "not" { Level::And } else { Level::Product })?;
        Ok(match symbol {
            "not" => {
                let zero = self.push(start, Kind::Number(0.0));
                self.apply(start, Op::Equal, &[operand, zero])
            }
            "-" => self.apply(start, Op::Neg, &[operand]),
            _ => operand,
        })
    }

    fn coordinate(&mut self, start: usize, vector: TermId) -> Result<TermId> {
        self.take();
        let Ok(index) = self.peek().parse() else {
            return self.refuse(self.token.clone(), "this is not a coordinate", "write one as in `shock[0]`; only a share, or a parameter or a lever with a `by`, takes a group");
        };
        self.take();
        self.expect("]")?;
        Ok(self.push(start, Kind::Coordinate(vector, index)))
    }

    fn atom(&mut self) -> Result<TermId> {
        let (token, span) = (self.peek(), self.token.clone());
        let is_number = token.starts_with(starts_number);
        if self.is_index(token) {
            return self.index_comparison();
        }
        if !(is_number || matches!(token, "(" | "[") || (is_name(token) && level(token) == Level::Whole)) {
            return self.unexpected("a number or a name");
        }
        self.take();
        let kind = match token {
            "(" => {
                let inner = self.above(Level::Whole)?;
                return self.expect(")").map(|()| inner);
            }
            "[" => Kind::Vector(self.list("]")?),
            _ if is_number => match token.replace('_', "").parse::<f64>() {
                Ok(number) if number.is_finite() => Kind::Number(number),
                _ => {
                    return self.refuse(
                        span,
                        format!("`{token}` is not a number"),
                        "write one like 0.5 or 1e-3",
                    );
                }
            },
            _ if self.peek() == "(" => return self.call(token, span),
            _ => match self.scope.resolve(token) {
                Ok(kind) => self.subscripted(kind, token, span.start)?,
                Err(_) if functions().contains(&token) => {
                    return self.refuse(
                        span,
                        format!("`{token}` is a function"),
                        format!("write `{token}(...)`"),
                    );
                }
                Err((problem, hint)) => return self.refuse(span, problem, hint),
            },
        };
        Ok(self.push(span.start, kind))
    }

    /// One or more expressions, separated by commas, and the bracket that closes them.
    fn list(&mut self, close: &str) -> Result<Vec<TermId>> {
        let mut items = vec![self.above(Level::Whole)?];
        while self.peek() == "," {
            self.take();
            items.push(self.above(Level::Whole)?);
        }
        self.expect(close).map(|()| items)
    }

    fn call(&mut self, name: &str, span: Range<usize>) -> Result<TermId> {
        let start = span.start;
        if !functions().contains(&name) {
            let hint = match name {
                _ if self.scope.resolve(name).is_ok() => format!("write `{name} * (...)` for a product"),
                "ln" => "did you mean `log`?".into(),
                "pow" => "write a power as `a ^ b`".into(),
                _ => {
                    let near = did_you_mean(name, &functions()).map_or(String::new(), |near| near + "\n");
                    format!("{near}the functions are {}", functions().join(", "))
                }
            };
            return self.refuse(span, format!("unknown function `{name}`"), hint);
        }
        self.take();
        let special = match name {
            "is" if label(self.peek()).is_some() => Some(self.in_group()?),
            "is" | "share" => Some(self.membership(name)?),
            "sum" => Some(self.sum()?),
            "previous" => Some(self.previous()?),
            _ => None,
        };
        if let Some(kind) = special {
            self.expect(")")?;
            let kind = if name == "share" { self.subscripted(kind, name, start)? } else { kind };
            return Ok(self.push(start, kind));
        }
        let plain = PLAIN_FUNCTIONS.iter().find(|(own, _)| *own == name);
        let operands = self.list(")")?;
        let op = match (name, &operands[..]) {
            ("mean", &[operand]) => return Ok(self.push(start, Kind::Mean(operand))),
            ("min" | "max", [first, rest @ ..]) if !rest.is_empty() => {
                let op = if name == "min" { Op::Min } else { Op::Max };
                return Ok(rest.iter().fold(*first, |best, &other| self.apply(start, op, &[best, other])));
            }
            ("clamp", &[value, low, high]) => {
                let raised = self.apply(start, Op::Max, &[value, low]);
                return Ok(self.apply(start, Op::Min, &[raised, high]));
            }
            ("if", [_, _, _]) => Op::If,
            (_, [_]) if let Some(&(_, op)) = plain => op,
            _ => {
                let (count, form) = match name {
                    "if" => ("3 arguments", "condition, a, b"),
                    "clamp" => ("3 arguments", "x, low, high"),
                    "min" | "max" => ("2 or more arguments", "a, b"),
                    _ => ("1 argument", "x"),
                };
                let problem = format!("`{name}` takes {count}, not {}", operands.len());
                return self.refuse(start..self.end, problem, format!("write `{name}({form})`"));
            }
        };
        Ok(self.apply(start, op, &operands))
    }

    /// The arguments of `is` or `share`, which are names.
    fn membership(&mut self, function: &str) -> Result<Kind> {
        let (states, actions) = (&self.scope.world.states, &self.scope.world.actions);
        if function == "is" {
            let index = self.member("a state or an action", &[states, actions])?;
            return Ok(index.checked_sub(states.count()).map_or(Kind::IsState(index), Kind::IsAction));
        }
        let state = self.member("a state", &[states])?;
        if self.peek() != "," {
            let hint = "write `share(state, action)`; a state's name alone is its share";
            return self.refuse(self.token.clone(), "`share` takes a state and an action", hint);
        }
        self.take();
        Ok(Kind::JointShare(state, self.member("an action", &[actions])?, Vec::new()))
    }

    /// Takes a name, and gives its index among the members of `spaces`.
    fn member(&mut self, what: &str, spaces: &[&Space]) -> Result<usize> {
        let names = || spaces.iter().flat_map(|space| &space.names);
        let word = self.peek();
        match names().position(|name| name == word) {
            Some(index) => {
                self.take();
                Ok(index)
            }
            None if is_name(word) => {
                self.refuse(self.token.clone(), format!("`{word}` is not {what}"), suggest(word, names()))
            }
            None => self.refuse(
                self.token.clone(),
                format!("expected the name of {what}"),
                suggest(word, names()),
            ),
        }
    }
}
