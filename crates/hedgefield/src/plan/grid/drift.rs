//! The value of fixed choices when the true law has drifted: each row of the reference law is mixed
//! with the adverse law's.

use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::plan::grid::problem::Problem;
use crate::population::Law;
use crate::runtime::progress::Observer;
use crate::tabular::solve::{Game, Start};
use crate::tabular::table::Table;

impl Problem {
    /// The law under each of the study's drifts.
    pub fn drifted_laws(&self) -> Result<Vec<Law>> {
        let (shock, study) = (&self.model.shock, &self.options.study);
        let adverse = study.adverse_law.as_ref().unwrap_or(&shock.law);
        let adverse = adverse.checked("study.adverse_law", shock.count())?;
        Ok(study.drifts().into_iter().map(|drift| shock.law.mixed(&adverse, drift)).collect())
    }

    /// The value of `choices` in this problem's `table` under one of those laws, and a bound on its error.
    pub fn worth_under(
        &self,
        law: &Law,
        table: &dyn Table,
        choices: &[u32],
        guess: &[f64],
        observer: &dyn Observer,
    ) -> Result<(f64, f64)> {
        if law.rows() > self.rows() {
            // The true shock persists and the planned one doesn't, so each point needs a state for each row.
            let mut wider = self.clone();
            wider.model.shock.law = law.clone();
            let (choices, guess) = (each_repeated(choices, law.rows()), each_repeated(guess, law.rows()));
            return wider.worth_under(law, &wider.table(), &choices, &guess, observer);
        }
        let game = Game { table, ball: &Balls::fixed_rows(law), criterion: self.model.criterion };
        let start = Start { values: Some(guess.to_vec()), choices: Some(choices) };
        let plan = game.solve(start, &SolveOptions::default(), observer)?;
        Ok((self.worth(&plan), plan.error_bound))
    }
}

fn each_repeated<T: Copy>(items: &[T], times: usize) -> Vec<T> {
    items.iter().flat_map(|&item| std::iter::repeat_n(item, times)).collect()
}
