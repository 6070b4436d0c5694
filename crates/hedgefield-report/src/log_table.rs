//! A log of populations as the CSV that `learn.log` reads.

use std::path::Path;

use hedgefield::Model;
use hedgefield::history::Log;

use crate::tables::{Number, policy_columns, share_columns};
use crate::{Draft, WriteError};

/// Writes one row for each step: its episode and step, from 0, its shares, its policy and any shock.
pub fn write_log(path: &Path, model: &Model, log: &Log) -> Result<(), WriteError> {
    let parts = if model.shock.count() > 1 { model.shock.values[0].len() } else { 0 };
    let shock = (0..parts).map(|part| if parts == 1 { "shock".into() } else { format!("shock.{part}") });
    let header = ["episode".into(), "step".into()].into_iter().chain(share_columns(model));
    let draft = Draft::write(path, |file| {
        let mut table = csv::Writer::from_writer(file);
        table.write_record(header.chain(policy_columns(model)).chain(shock))?;
        for (episode, rows) in log.rows.chunk_by(|_, next| next.follows).enumerate() {
            for (step, row) in rows.iter().enumerate() {
                let numbers = row.shares.iter().chain(&row.policy).chain(row.shock.iter().take(parts));
                let place = [episode, step].map(|count| count.to_string());
                table.write_record(
                    place.into_iter().chain(numbers.map(|&number| Number(number).to_string())),
                )?;
            }
        }
        table.flush()
    });
    draft?.replace()
}
