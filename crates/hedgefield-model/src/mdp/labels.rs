//! From the labels in a table to numbers from 0.
//!
//! A label is first given a code: a whole number is its own code, and any other text has [`NAMED`] plus
//! its place in a list. So the usual table, of numbers alone, hashes nothing.

use std::collections::HashMap;

use hedgefield::mdp::Labels;

use super::columns::Columns;
use crate::sheet::{Fault, Row};

const NAMED: u32 = 1 << 31;

/// The codes of a table's states, and of its actions.
#[derive(Default)]
pub(super) struct Coder {
    pub states: Codes,
    pub actions: Codes,
}

impl Coder {
    /// A row's state, action and successor as codes, and its line.
    #[inline(always)]
    pub fn read(&mut self, row: &Row, columns: &Columns) -> Result<[u32; 4], Fault> {
        let too_long = |_| Fault::new(row.line, "the file has too many lines", "use at most 2 billion");
        Ok([
            self.states.code(row, columns.from)?,
            self.actions.code(row, columns.action)?,
            self.states.code(row, columns.to)?,
            i32::try_from(row.line).map_err(too_long)? as u32,
        ])
    }

    /// Takes in another's names, if it has any, and returns what turns its codes of states and of actions
    /// into this one's.
    pub fn absorb(&mut self, other: Self) -> Option<[impl Fn(u32) -> u32 + use<>; 2]> {
        let named = other.states.has_names() || other.actions.has_names();
        named.then(|| [self.states.absorb(other.states), self.actions.absorb(other.actions)])
    }
}

/// The labels seen so far that are not whole numbers.
#[derive(Default)]
pub(super) struct Codes(HashMap<String, u32>);

impl Codes {
    #[inline(always)]
    fn code(&mut self, row: &Row, column: usize) -> Result<u32, Fault> {
        row.plain_whole(column).map_or_else(|| self.any_code(row, column), Ok)
    }

    #[inline(never)]
    fn any_code(&mut self, row: &Row, column: usize) -> Result<u32, Fault> {
        match row.text(column) {
            "" => Err(row.refuse(column, "a label", "")),
            text => Ok(whole(text).unwrap_or_else(|| self.name(text))),
        }
    }

    pub fn has_names(&self) -> bool {
        !self.0.is_empty()
    }

    fn name(&mut self, text: &str) -> u32 {
        self.0.get(text).copied().unwrap_or_else(|| {
            let code = NAMED + self.0.len() as u32;
            self.0.insert(text.into(), code);
            code
        })
    }

    fn absorb(&mut self, other: Self) -> impl Fn(u32) -> u32 + use<> {
        let codes: Vec<u32> = other.names().iter().map(|name| self.name(name)).collect();
        move |code| code.checked_sub(NAMED).map_or(code, |place| codes[place as usize])
    }

    fn names(&self) -> Vec<String> {
        let mut names = vec![String::new(); self.0.len()];
        self.0.iter().for_each(|(name, code)| names[(code - NAMED) as usize].clone_from(name));
        names
    }

    /// Numbers the labels that `used` has: by value if all are numbers, else by first appearance.
    pub fn order(&self, used: impl Iterator<Item = u32> + Clone) -> Order {
        let names = self.names();
        let (rows, largest) = used.clone().fold((0, 0), |(rows, largest), code| {
            (rows + 1, if code < NAMED { code.max(largest) } else { largest })
        });
        // Numbers far apart go in the map, so that memory follows the rows.
        let small = vec![UNUSED; (largest as usize + 1).min(4 * rows + 1024)];
        let mut order = Order {
            small,
            named: vec![UNUSED; names.len()],
            large: HashMap::new(),
            names,
            codes: Vec::new(),
        };
        let mut codes = Vec::new();
        for code in used {
            if order.index(code).is_none() {
                order.set(code, 0);
                codes.push(code);
            }
        }
        if codes.iter().all(|&code| code < NAMED) {
            codes.sort_unstable();
        } else if let Some(mut keyed) =
            codes.iter().map(|&code| Some((order.value(code)?, code))).collect::<Option<Vec<_>>>()
        {
            keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
            codes = keyed.into_iter().map(|(_, code)| code).collect();
        }
        (0..).zip(&codes).for_each(|(index, &code)| order.set(code, index));
        Order { codes, ..order }
    }
}

/// `3`, or `3.0` and `3e+0` as array libraries write it. With a leading zero, as in `011`, digits are a name.
fn whole(text: &str) -> Option<u32> {
    match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9', ..] => text.parse().ok().or_else(|| {
            let spelt_as_float = text.contains('.') || text.contains("e+");
            text.parse()
                .ok()
                .filter(|number: &f64| spelt_as_float && number.fract() == 0.0)
                .map(|number| number as u32)
        }),
        _ => None,
    }
    .filter(|&number| number < NAMED)
}

const UNUSED: u32 = u32::MAX;

/// Each code's number from 0.
pub(super) struct Order {
    small: Vec<u32>,
    large: HashMap<u32, u32>,
    named: Vec<u32>,
    names: Vec<String>,
    /// The codes in use, in order.
    codes: Vec<u32>,
}

impl Order {
    #[inline]
    pub fn index(&self, code: u32) -> Option<u32> {
        let index = match code.checked_sub(NAMED) {
            Some(place) => self.named.get(place as usize),
            None => self.small.get(code as usize).or_else(|| self.large.get(&code)),
        };
        index.copied().filter(|&index| index != UNUSED)
    }

    /// [`Self::index`], or a number beyond all labels.
    #[inline]
    pub fn number(&self, code: u32) -> u32 {
        self.index(code).unwrap_or(UNUSED)
    }

    pub fn count(&self) -> usize {
        self.codes.len()
    }

    /// The label with a number.
    pub fn label(&self, number: u32) -> String {
        self.text(self.codes[number as usize])
    }

    fn set(&mut self, code: u32, index: u32) {
        *match code.checked_sub(NAMED) {
            Some(place) => &mut self.named[place as usize],
            None => self.small.get_mut(code as usize).unwrap_or_else(|| self.large.entry(code).or_default()),
        } = index;
    }

    pub fn text(&self, code: u32) -> String {
        code.checked_sub(NAMED).map_or_else(|| code.to_string(), |place| self.names[place as usize].clone())
    }

    fn value(&self, code: u32) -> Option<f64> {
        self.text(code).parse().ok().filter(|value: &f64| value.is_finite())
    }

    pub fn labels(&self) -> Labels {
        match self.codes.iter().all(|&code| code < NAMED) {
            true => Labels::Numbers(self.codes.clone()),
            false => Labels::Names(self.codes.iter().map(|&code| self.text(code)).collect()),
        }
    }
}
