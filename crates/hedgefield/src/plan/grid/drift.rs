//! The value of fixed choices when the true law has drifted: each row of the reference law is mixed
//! with the adverse law's.

use crate::ambiguity::Balls;
use crate::error::Result;
use crate::options::SolveOptions;
use crate::plan::grid::problem::Problem;
use crate::population::Law;
use crate::runtime::progress::{Observer, Quiet};
use crate::tabular::solve::Game;
use crate::tabular::table::Table;

impl Problem {
    /// The law under each of the study's drifts.
    pub fn drifted_laws(&self) -> Result<Vec<Law>> {
        self.options.study.drifted_laws(&self.model.shock)
    }

    /// The value of `choices` in this problem's `table` under each of some laws, and a bound on their errors.
    pub fn profile(
        &self,
        laws: &[Law],
        table: &dyn Table,
        choices: &[u32],
        guess: &[f64],
        observer: &dyn Observer,
    ) -> Result<(Vec<f64>, f64)> {
        let (mut values, mut error_bound) = (Vec::new(), 0.0_f64);
        for law in laws {
            let evaluate = |problem: &Self, table: &dyn Table, choices: &[u32], guess| {
                let game = Game { table, ball: &Balls::fixed_rows(law), criterion: self.model.criterion };
                let plan = game.evaluate(choices, Some(guess), &SolveOptions::default(), &Quiet(observer));
                plan.map(|plan| (problem.worth(&plan), plan.error_bound))
            };
            let (value, error) = if law.rows() > self.rows() {
                // The true shock persists and the planned one doesn't, so each point needs a state for each row.
                let mut wider = self.clone();
                wider.model.shock.law = law.clone();
                evaluate(
                    &wider,
                    &wider.table(),
                    &each_repeated(choices, law.rows()),
                    each_repeated(guess, law.rows()),
                )?
            } else {
                evaluate(self, table, choices, guess.to_vec())?
            };
            values.push(value);
            error_bound = error_bound.max(error);
        }
        Ok((values, error_bound))
    }
}

fn each_repeated<T: Copy>(items: &[T], times: usize) -> Vec<T> {
    items.iter().flat_map(|&item| std::iter::repeat_n(item, times)).collect()
}
