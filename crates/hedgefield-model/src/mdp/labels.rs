//! From the labels in a table to numbers from 0.
//!
//! A label is first given a code: a whole number is its own code, and any other text has [`NAMED`] plus
//! its place in a list. So the usual table, of numbers alone, hashes nothing. The list is in whatever order
//! the threads met the names, which no result depends on.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hedgefield::mdp::Labels;

use super::columns::MdpColumns;
use crate::table::{Fault, Row};

const NAMED: u32 = 1 << 31;

/// The most names that a reader remembers, so that memory does not grow with the threads.
const MAX_REMEMBERED: usize = 1 << 17;

type Names = HashMap<Box<str>, u32, foldhash::fast::RandomState>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The codes of a table's states, and of its actions.
#[derive(Default)]
pub(super) struct Coder {
    pub states: Codes,
    pub actions: Codes,
    /// What finished readers remembered, for the next ones.
    memories: Mutex<Vec<[Names; 2]>>,
}

impl Coder {
    pub fn reader(&self) -> LabelCache<'_> {
        LabelCache { coder: self, memory: lock(&self.memories).pop().unwrap_or_default() }
    }
}

/// One thread's way to the codes. It remembers names, and so seldom waits for another thread.
pub(super) struct LabelCache<'a> {
    coder: &'a Coder,
    memory: [Names; 2],
}

impl LabelCache<'_> {
    /// A row's state, action and successor as codes, and its line. After a row that `terminated`, the successor may
    /// be left empty.
    #[inline(always)]
    pub fn read(&mut self, row: &Row, columns: &MdpColumns, terminated: bool) -> Result<[u32; 4], Fault> {
        let Self { coder, memory: [states, actions] } = self;
        let too_long = |_| Fault::new(row.line, "the file has too many lines", "use at most 2 billion");
        let to = if terminated && row.text(columns.to).is_empty() { columns.from } else { columns.to };
        Ok([
            coder.states.code(row, columns.from, states)?,
            coder.actions.code(row, columns.action, actions)?,
            coder.states.code(row, to, states)?,
            i32::try_from(row.line).map_err(too_long)? as u32,
        ])
    }
}

impl Drop for LabelCache<'_> {
    fn drop(&mut self) {
        lock(&self.coder.memories).push(std::mem::take(&mut self.memory));
    }
}

/// The labels seen so far that are not whole numbers.
#[derive(Default)]
pub(super) struct Codes(Mutex<Names>);

impl Codes {
    #[inline(always)]
    fn code(&self, row: &Row, column: usize, memory: &mut Names) -> Result<u32, Fault> {
        let text = row.text(column);
        // Most labels are plain numbers. A sign or a zero in front is part of a name.
        let plain =
            matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9', ..]).then(|| text.parse().ok()).flatten();
        plain.filter(|&number| number < NAMED).map_or_else(|| self.any_code(row, column, memory), Ok)
    }

    #[inline(never)]
    fn any_code(&self, row: &Row, column: usize, memory: &mut Names) -> Result<u32, Fault> {
        let text = row.text(column);
        let whole = Labels::whole(text).filter(|&number| number < NAMED);
        if let Some(code) = whole.or_else(|| memory.get(text).copied()) {
            return Ok(code);
        } else if text.is_empty() {
            return Err(row.refuse(column, "a label", ""));
        }
        let code = self.name(text);
        if memory.len() < MAX_REMEMBERED {
            memory.insert(text.into(), code);
        }
        Ok(code)
    }

    fn name(&self, text: &str) -> u32 {
        let mut names = lock(&self.0);
        names.get(text).copied().unwrap_or_else(|| {
            let code = NAMED + names.len() as u32;
            names.insert(text.into(), code);
            code
        })
    }

    pub fn has_names(&self) -> bool {
        !lock(&self.0).is_empty()
    }

    fn names(&self) -> Vec<String> {
        let codes = lock(&self.0);
        let mut names = vec![String::new(); codes.len()];
        codes.iter().for_each(|(name, code)| names[(code - NAMED) as usize] = name.to_string());
        names
    }

    /// Numbers the labels that `used` has: by value if all are numbers, else by first appearance.
    pub fn order(&self, used: impl Iterator<Item = u32> + Clone) -> Numbering {
        let names = self.names();
        let (rows, largest) = used.clone().fold((0, 0), |(rows, largest), code| {
            (rows + 1, if code < NAMED { code.max(largest) } else { largest })
        });
        // Numbers far apart go in the map, so that memory follows the rows.
        let small = vec![UNUSED; (largest as usize + 1).min(4 * rows + 1024)];
        let mut order = Numbering {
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
        Numbering { codes, ..order }
    }
}

const UNUSED: u32 = u32::MAX;

/// Each code's number from 0.
pub(super) struct Numbering {
    small: Vec<u32>,
    large: HashMap<u32, u32>,
    named: Vec<u32>,
    names: Vec<String>,
    /// The codes in use, in order.
    codes: Vec<u32>,
}

impl Numbering {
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
