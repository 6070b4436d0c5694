//! The part of a saved policy that is a network's own: its matrices, and their names in the header.

use std::io::{self, Write};

use hedgefield::options::Planner;
use hedgefield::{Matrix, Model, NetworkRecord, Status, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Fault;
use super::header::{self, PATHS, PROGRAMME};
use super::npz::{NpzReader, NpzWriter};
use crate::stored::Stored;

/// The first version of the format that holds a network.
pub(super) const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct NetworkHeader {
    planner: String,
    pub outline: Value,
    options: Value,
    /// The arrays that make up the network.
    matrices: Vec<String>,
    iterations: u64,
    #[serde(default, with = "Stored")]
    verdict: Option<Verdict>,
}

impl NetworkHeader {
    pub fn new(model: &Model, record: &NetworkRecord) -> Self {
        let mut outline = header::outline(model, VERSION);
        let groups = model.structure().groups.iter();
        outline["group_sizes"] = json!(Vec::from_iter(groups.map(|group| group.labels.len())));
        Self {
            planner: if record.planner == Planner::LinearProgramme { PROGRAMME } else { PATHS }.into(),
            outline,
            options: header::options(&record.options),
            matrices: record.matrices.iter().map(|matrix| matrix.name.clone()).collect(),
            iterations: record.iterations,
            verdict: record.verdict,
        }
    }

    pub fn read(&self, npz: &mut NpzReader, status: Status) -> Result<NetworkRecord, Fault> {
        let mut matrices = Vec::<Matrix>::new();
        for name in &self.matrices {
            // A header that named one array many times could fill the memory.
            if matrices.iter().any(|earlier| earlier.name == *name) {
                return Err(Fault::Damaged(format!("its header lists `{name}` twice")));
            }
            let (shape, numbers) = npz.array::<f64, 2>(name, u64::MAX)?;
            matrices.push(Matrix { name: name.clone(), shape, numbers });
        }
        let options = serde_json::from_value(self.options.clone()).map_err(header::damaged)?;
        let (iterations, finished, verdict) = (self.iterations, status.converged, self.verdict);
        let planner = if self.planner == PROGRAMME { Planner::LinearProgramme } else { Planner::Paths };
        Ok(NetworkRecord { planner, options, matrices, iterations, finished, verdict })
    }
}

pub(super) fn write(npz: &mut NpzWriter<impl Write>, record: &NetworkRecord) -> io::Result<()> {
    record.matrices.iter().try_for_each(|Matrix { name, shape, numbers }| npz.array(name, shape, numbers))
}
