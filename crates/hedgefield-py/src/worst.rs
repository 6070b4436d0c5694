//! The worst case on its own, for a batch of outcomes.

use hedgefield::ambiguity::{Ball, Scratch};
use hedgefield_app::Failure;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::running::{Conditions, from_json};

/// How many outcomes a thread takes at a time, at least.
const BLOCK: usize = 4096;

/// The least mean of each row of finite `outcomes`, and the laws that give them.
///
/// `ambiguity` is that section of a model file, as a JSON object.
#[pyfunction]
pub fn worst_case<'py>(
    py: Python<'py>,
    outcomes: PyReadonlyArray1<f64>,
    law: Vec<f64>,
    values: Vec<Vec<f64>>,
    ambiguity: &str,
    conditions: Conditions,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
    let options = from_json(ambiguity)?;
    let outcomes = outcomes.as_slice()?;
    let lists = conditions.run(py, |front| {
        let ball = Ball::new(&values, &law, &options, 1.0)?;
        let (mut means, mut laws) = (vec![0.0; outcomes.len() / law.len()], vec![0.0; outcomes.len()]);
        let rows =
            outcomes.par_chunks_exact(law.len()).zip(laws.par_chunks_exact_mut(law.len())).zip(&mut means);
        rows.with_min_len(BLOCK / law.len()).try_for_each_init(
            Scratch::default,
            |scratch, ((row, law), mean)| {
                *mean = ball.worst(row, law, scratch).mean;
                if front.observer.cancelled() { Err(Failure::Interrupted) } else { Ok(()) }
            },
        )?;
        Ok([means, laws])
    })?;
    Ok(lists.map(|list| list.into_pyarray(py)))
}
