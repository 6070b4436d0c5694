//! An MDP's table, to and from arrays in compressed rows: one row for each state-action pair.

use hedgefield::mdp::{Evidence, Labels, Mdp, MdpBuilder, MdpModel, MdpStart, MdpTable, RowSet, Transition};
use hedgefield::population::Sense;
use hedgefield::{Error, Observer};
use hedgefield_app::Failure;
use numpy::{IntoPyArray, PyReadonlyArray1, ToPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::running::Conditions;

type Array<'py, T> = PyReadonlyArray1<'py, T>;

#[pyclass(frozen, module = "hedgefield._core")]
pub struct Table(pub MdpTable);

#[derive(FromPyObject)]
enum Names<'py> {
    Numbers(Array<'py, u32>),
    Text(Vec<String>),
}

impl Names<'_> {
    fn labels(self) -> PyResult<Labels> {
        Ok(match self {
            Self::Numbers(numbers) => Labels::Numbers(numbers.as_slice()?.to_vec()),
            Self::Text(names) => Labels::Names(names),
        })
    }
}

/// The fields of `hedgefield._tables.Rows`, which defines them.
#[derive(FromPyObject)]
struct Rows<'py> {
    states: Names<'py>,
    actions: Names<'py>,
    owners: Array<'py, u32>,
    choices: Array<'py, u32>,
    ends: Array<'py, i64>,
    successors: Array<'py, u32>,
    probabilities: Array<'py, f64>,
    payoffs: Array<'py, f64>,
    by_transition: bool,
    costs: bool,
    endings: Vec<usize>,
    first: Option<Vec<f64>>,
    evidence: Option<(Vec<usize>, usize, Vec<usize>)>,
    radii: Array<'py, f64>,
    intervals: Array<'py, f64>,
}

struct Slices<'a> {
    owners: &'a [u32],
    choices: &'a [u32],
    ends: &'a [i64],
    successors: &'a [u32],
    probabilities: &'a [f64],
    payoffs: &'a [f64],
    by_transition: bool,
    endings: &'a [usize],
    radii: &'a [f64],
    intervals: &'a [[f64; 2]],
}

impl Slices<'_> {
    fn build(&self, states: usize, sense: Sense, observer: &dyn Observer) -> hedgefield::Result<Mdp> {
        let damaged = || Error::invalid("transitions", "the sparse matrix is malformed", "build it again");
        let (mut builder, mut row, mut pair) = (MdpBuilder::listing(states, sense), Vec::new(), 0);
        for state in 0..states as u32 {
            while self.owners.get(pair) == Some(&state) {
                self.fill(pair, &mut row).ok_or_else(damaged)?;
                let ends = |index| self.endings.binary_search(&(self.ends[pair] as usize + index)).is_ok();
                let intervals = self.intervals.get(self.ends[pair] as usize..self.ends[pair + 1] as usize);
                let intervals = intervals.filter(|own| !self.intervals.is_empty() && own.len() == row.len());
                let set =
                    self.radii.get(pair).copied().map(RowSet::Radius).or(intervals.map(RowSet::Intervals));
                let action = *self.choices.get(pair).ok_or_else(damaged)?;
                builder.uncertain_action(action, &row, set.unwrap_or(RowSet::Common), ends)?;
                pair += 1;
            }
            builder.end_state()?;
            if observer.cancelled() {
                return Err(Error::Interrupted);
            }
        }
        if pair < self.owners.len() { Err(damaged()) } else { builder.finish() }
    }

    fn fill(&self, pair: usize, row: &mut Vec<Transition>) -> Option<()> {
        let entries = *self.ends.get(pair)? as usize..*self.ends.get(pair + 1)? as usize;
        let moves =
            self.successors.get(entries.clone())?.iter().zip(self.probabilities.get(entries.clone())?);
        let transition = |((&to, &probability), &payoff)| Transition { to, probability, payoff };
        row.clear();
        if self.by_transition {
            row.extend(moves.zip(self.payoffs.get(entries)?).map(transition));
        } else {
            let payoff = self.payoffs.get(pair)?;
            row.extend(moves.zip(std::iter::repeat(payoff)).map(transition));
            // A forbidden action often has an empty row, which must still carry its infinite payoff.
            if row.is_empty() && payoff.is_infinite() {
                row.push(Transition { to: 0, probability: 1.0, payoff: *payoff });
            }
        }
        Some(())
    }
}

impl Table {
    pub fn of(model: &MdpModel) -> Self {
        let MdpModel { mdp, states, actions, .. } = model.clone();
        Self(MdpTable { mdp, states, actions, first: None })
    }
}

#[pymethods]
impl Table {
    #[new]
    fn new(py: Python, rows: Rows) -> PyResult<Self> {
        let slices = Slices {
            owners: rows.owners.as_slice()?,
            choices: rows.choices.as_slice()?,
            ends: rows.ends.as_slice()?,
            successors: rows.successors.as_slice()?,
            probabilities: rows.probabilities.as_slice()?,
            payoffs: rows.payoffs.as_slice()?,
            by_transition: rows.by_transition,
            endings: &rows.endings,
            radii: rows.radii.as_slice()?,
            intervals: rows.intervals.as_slice()?.as_chunks().0,
        };
        let (states, actions) = (rows.states.labels()?, rows.actions.labels()?);
        let sense = if rows.costs { Sense::Cost } else { Sense::Reward };
        let (first, evidence) = (rows.first, rows.evidence);
        let build = |observer: &dyn Observer| -> Result<Self, Failure> {
            let mut mdp = slices.build(states.count(), sense, observer)?;
            if let Some((visits, dead_ends, starts)) = evidence {
                mdp = mdp.with_evidence(Evidence { visits, dead_ends, starts })?;
            }
            let first = first.as_deref().map(MdpStart::from_chances).transpose()?;
            Ok(Self(MdpTable { mdp: mdp.into(), states, actions, first }))
        };
        Conditions::default().run(py, |front| build(front.observer))
    }

    /// The labels of the states, and of the actions.
    fn labels(&self, py: Python) -> PyResult<(Py<PyAny>, Py<PyAny>)> {
        let convert = |labels: &Labels| match labels {
            Labels::Numbers(numbers) => numbers.to_pyarray(py).into_py_any(py),
            Labels::Names(names) => names.into_py_any(py),
        };
        Ok((convert(&self.0.states)?, convert(&self.0.actions)?))
    }

    /// The place of a state's label.
    fn find(&self, label: &str) -> Option<usize> {
        self.0.states.find(label)
    }

    /// The fields of [`Rows`] that give this table, in order, in two parts.
    fn rows(&self, py: Python) -> PyResult<Py<PyAny>> {
        let MdpTable { mdp, first, .. } = &self.0;
        let (mut owners, mut choices, mut ends) = (vec![], vec![], vec![0]);
        let (mut successors, mut probabilities, mut payoffs) = (vec![], vec![], vec![]);
        for state in 0..mdp.states() {
            for (action, transitions) in mdp.actions(state) {
                for Transition { to, probability, payoff } in transitions {
                    successors.push(to);
                    probabilities.push(probability);
                    payoffs.push(payoff);
                }
                owners.push(state as u32);
                choices.push(action);
                ends.push(successors.len() as i64);
            }
        }
        let ((states, actions), ends) = (self.labels(py)?, ends.into_pyarray(py));
        let [owners, choices, successors] = [owners, choices, successors].map(|list| list.into_pyarray(py));
        let [probabilities, payoffs] = [probabilities, payoffs].map(|list| list.into_pyarray(py));
        let costs = mdp.sense() == Sense::Cost;
        let first = first.as_ref().map(|first| {
            let mut chances = vec![0.0; mdp.states()];
            first.chances().into_iter().for_each(|(state, chance)| chances[state as usize] = chance);
            chances
        });
        let evidence = mdp.evidence().map(|log| (&log.visits, log.dead_ends, &log.starts));
        let table = (states, actions, owners, choices, ends, successors, probabilities, payoffs, true, costs);
        let [radii, intervals] =
            [mdp.radii(), mdp.intervals().as_flattened()].map(|list| list.to_pyarray(py));
        (table, (mdp.endings(), first, evidence, radii, intervals)).into_py_any(py)
    }
}
