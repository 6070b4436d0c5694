//! Saved policies whose model the caller supplies, as for one written as code.

use std::fs;
use std::sync::Arc;

use hedgefield::Model;
use hedgefield::population::{Batch, Dynamics, Step};
use hedgefield_cli::Saved;
use hedgefield_report::{Archive, write_policy};

use crate::Desk;

/// Other dynamics, with something added to every payoff.
struct Taxed(Model, f64);

impl Dynamics for Taxed {
    fn step(&self, batch: &Batch, step: &mut Step) -> hedgefield::Result<()> {
        self.0.dynamics.step(batch, step)?;
        for shock in 0..self.0.shock.count() {
            step.payoff_mut(shock).iter_mut().for_each(|payoff| *payoff += self.1);
        }
        Ok(())
    }
}

fn taxed(model: &Model, tax: f64) -> Model {
    Model { dynamics: Arc::new(Taxed(model.clone(), tax)), ..model.clone() }
}

#[test]
fn every_kind_of_policy_opens_under_its_own_dynamics_alone() {
    let desk = Desk::new();
    let small = "--set solve.planner=grid --set grid.max_points=300 --set ambiguity.radius=0.05";
    let average = "--unset discount --set average=true --set grid.projection=interpolate";
    let learn = "learn sis.toml --set learn.updates=2e4 --set learn.seeds=1";
    let persistent = "--set shock.law=[[0.8,0.1,0.1],[0.1,0.8,0.1],[0.2,0.2,0.6]]";
    let exact = [
        "solve seir.toml --set ambiguity.radius=0.3".into(),
        "solve sis.toml --set horizon=7 --set ambiguity.radius=0.3".into(),
        format!("solve sis.toml {persistent} --set ambiguity.radius=0.1"),
        format!("solve hospital.toml {small} --set discount=0.8"),
        format!("solve sis.toml {average}"),
        format!("solve sis.toml {average} {persistent} --set ambiguity.radius=0.3"),
        format!("solve seir.toml {average} --set ambiguity.radius=0.3"),
        "solve sis.toml --unset discount --set average=true --set ambiguity.radius=0.3".into(),
        format!("solve systemic-risk.toml {average} --set solve.method=rvi"),
    ];
    let rough = [
        "solve seir.toml --set solve.max_sweeps=1".into(),
        learn.into(),
        format!("{learn} --set horizon=4"),
        format!("{learn} {average}"),
    ];
    for line in exact.iter().chain(&rough) {
        _ = fs::remove_file(desk.path("p.npz"));
        let said = desk.run(&format!("{line} --out p.npz")).stderr;
        let Ok(Saved { policy, loaded }) = Saved::open(&desk.path("p.npz")) else { panic!("{line}: {said}") };
        let mut coded = Vec::new();
        write_policy(&mut coded, &policy, None).unwrap();
        // The file with a text has no fingerprint, so only its values can speak.
        for (bytes, can_tell) in
            [(coded, true), (fs::read(desk.path("p.npz")).unwrap(), exact.contains(line))]
        {
            let refusal = |tax| Archive::read(&bytes).unwrap().into_policy(&taxed(&loaded.model, tax)).err();
            assert!(refusal(0.0).is_none() && refusal(1e-15).is_none(), "{line}: {:?}", refusal(1e-15));
            for tax in [-0.01, 0.01].into_iter().filter(|_| can_tell) {
                assert!(
                    refusal(tax).is_some_and(|fault| fault.to_string().contains("has changed")),
                    "{line}"
                );
            }
        }
    }
}

#[test]
fn a_saved_fingerprint_is_still_recognised() {
    let data = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data");
    let model = Saved::open(&data.join("version-1-even.npz")).unwrap().loaded.model;
    let coded = Archive::read(&fs::read(data.join("version-1-coded.npz")).unwrap()).unwrap();
    assert!(coded.fingerprint.is_some() && coded.into_policy(&model).is_ok());
}
