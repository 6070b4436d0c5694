//! Mutated inputs for each parser, followed into whatever uses the result. Any error is fine; a panic is not.
//!
//! Each test tries a few hundred seeded inputs. With `FUZZ_SECONDS` set it goes on for that long, and also
//! reports its slowest input.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use hedgefield::Observer;
use hedgefield_cli::Saved;
use hedgefield_model::{Edit, Source, load, load_mdp};
use hedgefield_report::read_mdp_policy;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::Desk;

const NUMBERS: &str = "0 1 -1 2 0.5 -0.0 1e-320 1e-9 1e9 1e308 -1e308 1e999 nan inf -inf 255 65536 4294967295 \
    4294967296 18446744073709551615 99999999999999999999 1,5 1_0 null true [] [[]] [0] {} \"\"";

const WORDS: &str = "( ) [ ] { } , ; \t \n \r \" ' # = . + - * / ^ ** < == if( min( clamp( log( sqrt( mean( is( \
    share( not and shock shock[9] noise state action S I free é \u{feff} \u{0} \u{202e} 𝑥";

/// Stops a run after a few reports, so that a valid but long problem costs little.
#[derive(Default)]
struct Impatient(AtomicU32);

impl Observer for Impatient {
    fn cancelled(&self) -> bool {
        self.0.fetch_add(1, Ordering::Relaxed) > 60
    }
}

fn mutate(original: &[u8], random: &mut Random) -> Vec<u8> {
    let pick = |list: &'static str, random: &mut Random| {
        list.split(' ').collect::<Vec<_>>().choose(random).unwrap().as_bytes().to_vec()
    };
    let mut bytes = original.to_vec();
    for _ in 0..*[1, 1, 1, 2, 3, 8].choose(random).unwrap() {
        let [at, from] = [(); 2].map(|()| random.random_range(0..=bytes.len()));
        let mut end = (at + random.random_range(0..12)).min(bytes.len());
        let (mut at, kind) = (at, random.random_range(0..12));
        let new = match kind {
            0 => Vec::new(),
            1 => (at..end).map(|_| random.random()).collect(),
            2 => bytes[from..bytes.len().min(from + random.random_range(0..200))].to_vec(),
            3 => pick(WORDS, random).repeat(random.random_range(1..2000)),
            4..=6 => {
                end = at;
                pick(WORDS, random)
            }
            // Most faults lie behind the syntax, so most changes replace one whole number.
            _ => {
                let length =
                    |of: &[u8], digit| of.iter().take_while(|b| b"0123456789.".contains(b) == digit).count();
                at += length(&bytes[at..], false);
                end = at + length(&bytes[at..], true);
                pick(NUMBERS, random)
            }
        };
        bytes.splice(at..end, new);
    }
    bytes
}

/// `accepts` says whether an input got past the parser.
fn fuzz(name: &str, mut input: impl FnMut(&mut Random) -> Vec<u8>, accepts: impl Fn(&[u8]) -> bool) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (begun, mut slowest, mut accepted, mut tried) = (Instant::now(), (Duration::ZERO, Vec::new()), 0, 0);
    let keep = |kind: &str, bytes: &[u8]| {
        let path = format!("{}/fuzz-{name}-{kind}", env!("CARGO_TARGET_TMPDIR"));
        fs::write(&path, bytes).map(|()| path).unwrap()
    };
    while tried < 500 || begun.elapsed().as_secs() < seconds {
        let (bytes, clock) = (input(&mut Random::seed_from_u64(tried)), Instant::now());
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&bytes)));
        accepted +=
            u64::from(outcome.unwrap_or_else(|_| panic!("seed {tried}: see {}", keep("panic", &bytes))));
        slowest = slowest.max((clock.elapsed(), bytes));
        tried += 1;
    }
    assert!(0 < accepted && accepted < tried, "{accepted} of {tried} were accepted");
    if seconds > 0 {
        println!(
            "{name}: {accepted} of {tried} accepted; {:?} for {}",
            slowest.0,
            keep("slowest", &slowest.1)
        );
    }
}

fn edits(settings: &[&str]) -> Vec<Edit> {
    settings.iter().map(|&setting| Edit::Set(setting.into())).collect()
}

#[test]
fn fuzz_models_and_expressions() {
    let desk = Desk::new();
    let without_comments = |name: &str| {
        let text = desk.read(&format!("{name}.toml"));
        text.lines().flat_map(|line| [line.split('#').next().unwrap(), "\n"]).collect::<String>()
    };
    let models = ["sis", "seir", "systemic-risk", "coin-toss", "hospital", "eradication", "flood"]
        .map(without_comments);
    let small = edits(&["grid.resolution=2", "grid.action_resolution=1"]);
    let accepts = |bytes: &[u8]| {
        let source = Source { name: "model.toml".into(), text: String::from_utf8_lossy(bytes).into() };
        let Ok(loaded) = load(&source, &small).map_err(|fault| fault.to_string()) else { return false };
        let solved = hedgefield::solve(&loaded.model, &loaded.options, &Impatient::default());
        solved.map_err(|error| loaded.explain(error).to_string()).is_ok()
    };
    fuzz("model", |random| mutate(models.choose(random).unwrap().as_bytes(), random), accepts);
}

#[test]
fn fuzz_tables() {
    let desk = Desk::new();
    desk.text("new forest --out forest.csv");
    let named = "A title\n\nIdStateFrom;idaction;idstateto;probability;cost\r\n\"up\";go;down;0,5;1\r\nup;go;up;0,5;2\r\n\
        down;go;up;1;0\r\ndown;wait;down;1;inf\r\n";
    let (tables, path) = ([desk.read("forest.csv"), named.into()], desk.path("table.csv"));
    let accepts = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let criterion = ["discount=0.9", "horizon=3", "average=true"][bytes.len() % 3];
        let Ok(loaded) = load_mdp(&path, &edits(&[criterion])).map_err(|fault| fault.to_string()) else {
            return false;
        };
        loaded.model.solve(&loaded.options, &Impatient::default()).is_ok()
    };
    fuzz("table", |random| mutate(tables.choose(random).unwrap().as_bytes(), random), accepts);
}

#[test]
fn fuzz_saved_policies() {
    let desk = Desk::new();
    desk.text("solve sis.toml --out 0.npz");
    desk.text("solve eradication.toml --set grid.max_points=8 --set horizon=3 --out 1.npz");
    desk.text("solve sis.toml --unset discount --unset learn --set average=true --out 2.npz");
    desk.text("new forest --out forest.csv");
    desk.text("solve forest.csv --set discount=0.9 --out 3.npz");
    let files = [0, 1, 2, 3].map(|index| fs::read(desk.path(&format!("{index}.npz"))).unwrap());
    // A checksum stops most changes to the file, so most are made inside one entry, which keeps its length.
    let input = |random: &mut Random| {
        let file = files.choose(random).unwrap();
        let (mut old, mut new) =
            (zip::ZipArchive::new(Cursor::new(file)).unwrap(), zip::ZipWriter::new(Cursor::new(vec![])));
        let Some(chosen) = random.random_range(0..2 * old.len() + 1).checked_sub(1) else {
            return mutate(file, random);
        };
        for index in 0..old.len() {
            let (count, mut bytes) = (old.len(), Vec::new());
            let mut entry = old.by_index(index).unwrap();
            entry.read_to_end(&mut bytes).unwrap();
            if index == chosen.saturating_sub(count) {
                let (length, body) = (bytes.len(), 10 + usize::from(bytes[8]));
                let kept = if random.random_bool(0.9) { body } else { 0 };
                bytes = [&bytes[..kept], &mutate(&bytes[kept..], random)].concat();
                let shape = |length: usize| format!("({},)", length.saturating_sub(body));
                let header = String::from_utf8_lossy(&bytes[10.min(kept)..kept]).into_owned();
                match header.contains("|u1") {
                    true => drop(
                        bytes.splice(
                            10..kept,
                            format!(
                                "{:1$}\n",
                                header.replace(&shape(length), &shape(bytes.len())).trim_end(),
                                kept - 11
                            )
                            .bytes(),
                        ),
                    ),
                    false => bytes.resize(length, 0),
                }
            }
            let stored =
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            new.start_file(entry.name().unwrap(), stored).unwrap();
            new.write_all(&bytes).unwrap();
        }
        new.finish().unwrap().into_inner()
    };
    let accepts = |bytes: &[u8]| {
        let acts = |Saved { policy, .. }| policy.act(&policy.population(0), None, 0).is_ok();
        Saved::read("policy.npz", Cursor::new(bytes)).map_err(|fault| fault.to_string()).is_ok_and(acts)
            | read_mdp_policy(Cursor::new(bytes)).is_ok()
    };
    fuzz("policy", input, accepts);
}
