//! Times the loading and the solving of an MDP apart, for `benches/mdp_peers.py`.
//!
//! `cargo run --release --example time_mdp -- FILE.csv REPEATS discount=0.95`

use std::error::Error;
use std::time::Instant;

use hedgefield::Silent;
use hedgefield_model::{Edit, load_mdp};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, repeats, settings @ ..] = &arguments[..] else {
        return Err("usage: time_mdp FILE.csv REPEATS KEY=VALUE...".into());
    };
    let edits: Vec<Edit> = settings.iter().cloned().map(Edit::Set).collect();
    let pool = rayon::ThreadPoolBuilder::new().build()?;
    let clock = Instant::now();
    let loaded = pool.install(|| load_mdp(path.as_ref(), &edits))?;
    let load_seconds = clock.elapsed().as_secs_f64();
    let timed = |_| {
        let clock = Instant::now();
        let solution = pool.install(|| loaded.model.solve(&loaded.options, &Silent))?;
        Ok((clock.elapsed().as_secs_f64(), solution))
    };
    let runs = (0..repeats.parse::<u32>()?).map(timed).collect::<hedgefield::Result<Vec<_>>>()?;
    let (seconds, solution) = runs.iter().min_by(|a, b| a.0.total_cmp(&b.0)).ok_or("no repeats")?;
    let report = serde_json::json!({
        "load_seconds": load_seconds,
        "seconds": seconds,
        "value": loaded.model.headline(&solution.values),
        "error_bound": solution.error_bound,
        "converged": solution.converged,
        "sweeps": solution.sweeps,
    });
    println!("{report}");
    Ok(())
}
