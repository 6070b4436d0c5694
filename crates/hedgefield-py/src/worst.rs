//! The worst case on its own, for a batch of outcomes.

use hedgefield::ambiguity::{Ball, Scratch};
use hedgefield::options::AmbiguityOptions;
use hedgefield_app::Failure;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::running::{Conditions, from_json};

/// How many outcomes a thread takes at a time, at least.
const BLOCK: usize = 4096;

/// The least mean of each row of finite `outcomes`, and the laws that give them.
///
/// There is a ball for each of `radii`, around one of the `centres`, and each takes an equal stretch of the rows.
/// `ambiguity` is the rest of that section of a model file, as a JSON object.
#[pyfunction]
pub fn worst_case<'py>(
    py: Python<'py>,
    outcomes: PyReadonlyArray1<f64>,
    centres: PyReadonlyArray1<f64>,
    radii: Vec<f64>,
    values: Vec<Vec<f64>>,
    ambiguity: &str,
    conditions: Conditions,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
    let options: AmbiguityOptions = from_json(ambiguity)?;
    let (outcomes, centres, size) = (outcomes.as_slice()?, centres.as_slice()?, values.len());
    let lists = conditions.run(py, |front| {
        let (mut means, mut laws) = (vec![0.0; outcomes.len() / size], vec![0.0; outcomes.len()]);
        let each = (means.len() / radii.len().max(1)).max(1);
        let stretches = laws.par_chunks_mut(each * size).zip(means.par_chunks_mut(each)).enumerate();
        let solved = stretches.map(|(place, (laws, means))| {
            let options = AmbiguityOptions { radius: radii[place], ..options.clone() };
            let ball = Ball::new(&values, &centres[place * size..][..size], &options, 1.0)?;
            let rows = outcomes[place * each * size..].par_chunks_exact(size);
            rows.zip(laws.par_chunks_exact_mut(size)).zip(means).with_min_len(BLOCK / size).try_for_each_init(
                Scratch::default,
                |scratch, ((row, law), mean)| {
                    *mean = ball.worst(row, law, scratch).mean;
                    if front.observer.cancelled() { Err(Failure::Interrupted) } else { Ok(()) }
                },
            )
        });
        solved.find_first(Result::is_err).unwrap_or(Ok(()))?;
        Ok([means, laws])
    })?;
    Ok(lists.map(|list| list.into_pyarray(py)))
}
