//! From the labels in a table to numbers from 0.
//!
//! A label is first given a code: a whole number is its own code, and any other text has [`NAMED`] plus
//! its place in a list. So the usual table, of numbers alone, hashes nothing.

use std::collections::HashMap;

use hedgefield::mdp::Labels;

const NAMED: u32 = 1 << 31;

/// The labels seen so far that are not whole numbers.
#[derive(Clone, Default)]
pub(super) struct Codes(HashMap<String, u32>);

impl Codes {
    #[inline]
    pub fn code(&mut self, text: &str) -> u32 {
        whole(text).unwrap_or_else(|| self.name(text))
    }

    fn name(&mut self, text: &str) -> u32 {
        self.0.get(text).copied().unwrap_or_else(|| {
            let code = NAMED + self.0.len() as u32;
            self.0.insert(text.into(), code);
            code
        })
    }

    /// Takes in another list, and returns what turns its codes into this one's.
    pub fn absorb(&mut self, other: Self) -> impl Fn(u32) -> u32 + use<> {
        let codes: Vec<u32> = other.into_names().iter().map(|name| self.name(name)).collect();
        move |code| code.checked_sub(NAMED).map_or(code, |place| codes[place as usize])
    }

    fn into_names(self) -> Vec<String> {
        let mut names = vec![String::new(); self.0.len()];
        self.0.into_iter().for_each(|(name, code)| names[(code - NAMED) as usize] = name);
        names
    }

    /// Numbers the labels that `used` has: by value if all are numbers, else by first appearance.
    pub fn order(self, used: impl Iterator<Item = u32> + Clone) -> Order {
        let names = self.into_names();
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

/// `3`, or `3.0` and `3e0` as array libraries write it. With a leading zero, as in `011`, digits are a name.
#[inline]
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
