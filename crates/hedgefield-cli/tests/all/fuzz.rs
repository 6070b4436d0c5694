//! Mutated inputs for each parser, followed into whatever uses the result. Any error is fine; a panic is not.
//!
//! Each test tries a few hundred seeded inputs. With `FUZZ_SECONDS` set it goes on for that long, and also
//! reports its slowest input.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use ciborium::Value;
use hedgefield::Observer;
use hedgefield_app::jobs::calibration;
use hedgefield_app::study::Runner;
use hedgefield_cli::Saved;
use hedgefield_model::{Edit, Settings, ShockData, Source, load, load_mdp};
use hedgefield_report::checkpoint::merge;
use hedgefield_report::read_mdp_policy;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Desk;

const NUMBERS: &str = "0 1 -1 2 0.5 -0.0 1e-320 1e-9 1e9 1e308 -1e308 1e999 nan inf -inf 255 65536 4294967295 \
    4294967296 18446744073709551615 99999999999999999999 1,5 1_0 null true [] [[]] [0] {} \"\"";

const WORDS: &str = "( ) [ ] { } , ; \t \n \r \" ' # = . + - * / ^ ** < == if( min( clamp( log( sqrt( mean( is( \
    share( not and shock shock[9] noise state action S I free é \u{feff} \u{0} \u{202e} 𝑥 % \u{2212} : T Z Q W NA Mar";

/// A run goes on after a panic, to show other kinds of fault too.
const MAX_PANICS: usize = 100;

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

/// Tries at least `least` inputs. `accepts` says whether one got past the parser.
fn fuzz(
    name: &str,
    least: u64,
    mut input: impl FnMut(&mut Random) -> Vec<u8>,
    accepts: impl Fn(&[u8]) -> bool,
) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (begun, mut slowest, mut accepted, mut tried) = (Instant::now(), (Duration::ZERO, Vec::new()), 0, 0);
    let keep = |kind: &str, bytes: &[u8]| {
        let path = format!("{}/fuzz-{name}-{kind}", env!("CARGO_TARGET_TMPDIR"));
        fs::write(&path, bytes).map(|()| path).unwrap()
    };
    let mut panics = Vec::new();
    while (tried < least || begun.elapsed().as_secs() < seconds) && panics.len() < MAX_PANICS {
        let (bytes, clock) = (input(&mut Random::seed_from_u64(tried)), Instant::now());
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&bytes)));
        match outcome {
            Ok(passed) => accepted += u64::from(passed),
            Err(_) => panics.push(keep(&format!("panic-{tried}"), &bytes)),
        }
        slowest = slowest.max((clock.elapsed(), bytes));
        tried += 1;
    }
    assert!(panics.is_empty(), "see {panics:#?}");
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
    fuzz("model", 500, |random| mutate(models.choose(random).unwrap().as_bytes(), random), accepts);
}

#[test]
fn fuzz_groups_levers_and_observations() {
    let desk = Desk::new();
    let hidden = "unknown.rise = { values = [1, 2], law = [0.5, 0.5] }\nobserve.ill = { value = 'rise * I', delay = 1, error = 0.1 }\n\
        risks.peak = { event = 'I > 0.3', chance = 0.1 }\n";
    let models = [
        desk.read("ages.toml"),
        desk.read("winter.toml"),
        hidden.to_owned() + include_str!("../data/outbreak.toml"),
    ];
    let short = edits(&["solve.planner=paths", "solve.iterations=2", "horizon=2"]);
    let accepts = |bytes: &[u8]| {
        let source = Source { name: "model.toml".into(), text: String::from_utf8_lossy(bytes).into() };
        let Ok(loaded) = load(&source, &short).map_err(|fault| fault.to_string()) else { return false };
        _ = hedgefield::solve(&loaded.model, &loaded.options, &Impatient::default())
            .map_err(|error| loaded.explain(error).to_string());
        true
    };
    fuzz("structure", 200, |random| mutate(models.choose(random).unwrap().as_bytes(), random), accepts);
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
    fuzz("table", 500, |random| mutate(tables.choose(random).unwrap().as_bytes(), random), accepts);
}

#[test]
fn fuzz_logs_of_transitions() {
    let desk = Desk::new();
    let row = |step: usize| format!("{},{},{},{}\n", step % 3, step / 3 % 2, (step + 1) % 3, step % 5);
    let numbered = String::from("state,action,next_state,reward\n") + &String::from_iter((0..40).map(row));
    let named = "Cost;State;Action;Next state\r\n".to_owned()
        + &"0,5;Up;\"go on\";down\r\n2;down;wait;Up\r\n".repeat(25)
        + "1;Up;wait;gone";
    let episodic = "s,a,next,r,done\n".to_owned() + &"0,0,1,0,False\n1,0,2,1,True\n1,1,0,0,0\n".repeat(9);
    let (logs, path) = ([numbered, named, episodic], desk.path("log.csv"));
    let settings =
        edits(&["average=true", "learn.schedule=log", "learn.updates=200", "learn.reward_range=[-9,99]"]);
    let accepts = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let Ok(loaded) = load_mdp(&path, &settings).map_err(|fault| fault.to_string()) else { return false };
        let (model, options) = (&loaded.model, &loaded.options);
        model.learn_average(&[Default::default()], options, &Impatient::default()).is_ok()
            && model.true_gain_interval(options, 0.9, &Impatient::default()).is_ok()
    };
    fuzz("transitions", 500, |random| mutate(logs.choose(random).unwrap().as_bytes(), random), accepts);
}

#[test]
fn fuzz_logs_of_populations() {
    let desk = Desk::new();
    desk.text("solve sis.toml --out p.npz");
    desk.text("simulate p.npz --at S=0.7,I=0.3 --paths 2 --steps 6 --explore 0.3 --log simulated.csv");
    let dated = "Region;Date;S;I;S.distance\nNorth;30.03.2024;900;100;30%\n;31.03.2024;850;150;0,5\n\
        ;01.04.2024;870;130;\nSouth;2024-03-30T12:00:00+01:00;50;50;1\nSouth;31 Mar 2024;60;40;0\n";
    let (logs, path) = ([desk.read("simulated.csv"), dated.into()], desk.path("log.csv"));
    let source = Source::read(&desk.path("sis.toml")).unwrap();
    let models = [false, true].map(|estimates| {
        let (log, law) = (format!("learn.log={path:?}"), format!("learn.estimate_law={estimates}"));
        load(&source, &edits(&["learn.schedule=log", "learn.updates=100", "learn.seeds=1", &log, &law]))
            .unwrap()
    });
    let accepts = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let mut loaded = models[bytes.len() % 2].clone();
        loaded.read_log().map_err(|fault| fault.to_string()).is_ok()
            && hedgefield::learn(&loaded.model, &loaded.options, &Impatient::default()).is_ok()
    };
    fuzz("populations", 500, |random| mutate(logs.choose(random).unwrap().as_bytes(), random), accepts);
}

#[test]
fn fuzz_series() {
    let desk = Desk::new();
    let table = |header: &str, row: fn(usize, usize) -> String| {
        format!("{header}\n") + &String::from_iter((1..=24).map(|day| row(day, 1 + day * day % 17) + "\n"))
    };
    let tables = [
        table("level", |_, level| format!("{level}.5")),
        table("A title\n\nDatum;Ort;Level", |day, level| format!("{day:02}.03.2024;Nord;{level},25")),
        table("date,level", |day, level| format!("3/{day}/24 {level}:30,{level}%")),
        table("timestamp\tlevel", |day, level| {
            format!("2024-{:02}-{day:02}T01:00:00+01:00\t{level}", day.div_ceil(2))
        }),
        table("Year,Week,level", |day, level| format!("2024,W{day},\"{level}\"")),
        table("period,level", |day, level| format!("{}Q{},{level}", 2000 + day / 4, 1 + day % 4)),
    ];
    let choices = [
        json!({}),
        json!({ "column": "level", "transform": "log-return", "persistent": true }),
        json!({ "column": "level", "every": "day", "relative": true, "points": 2 }),
        json!({ "column": "level", "where": { "Ort": "nord" }, "date_order": "day-first", "lowest": 0 }),
        json!({ "column": "level", "date": "newest-first", "transform": "difference" }),
    ];
    let choices = choices.map(|keys| ShockData { window: Some(4), ..serde_json::from_value(keys).unwrap() });
    let path = desk.path("series.csv");
    let accepts = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let fits = |(keys, order): (&ShockData, f64)| {
            let fitted = keys.fit_file(&path, order).map_err(|fault| fault.to_string());
            fitted.is_ok_and(|fitted| {
                assert!(fitted.fit.radius >= 0.0 && fitted.fit.radius.is_finite());
                !calibration(fitted).text.is_empty()
            })
        };
        choices.iter().zip([1.0, 2.0, 1.0, 10.0, 1.5]).map(fits).filter(|&fits| fits).count() > 0
    };
    fuzz("series", 300, |random| mutate(tables.choose(random).unwrap().as_bytes(), random), accepts);
}

/// Changes one part of a document, at any depth.
fn mutate_part(value: &mut Value, random: &mut Random) {
    let deeper = random.random_bool(0.85);
    match value {
        Value::Array(items) if !items.is_empty() => {
            let at = random.random_range(0..items.len());
            // Lists near the top have few items, each with much in it.
            match random.random_range(0..if deeper { 12 } else { 4 }) {
                0 => drop(items.remove(at)),
                1 => items.push(items[at].clone()),
                2 => items.clear(),
                _ => mutate_part(&mut items[at], random),
            }
        }
        Value::Map(fields) if !fields.is_empty() && (deeper || random.random_bool(0.7)) => {
            let nested = |(_, value): &(Value, Value)| value.is_array() || value.is_map();
            let mut draws = std::iter::repeat_with(|| random.random_range(0..fields.len()));
            let at = draws.by_ref().take(2).find(|&at| nested(&fields[at])).or_else(|| draws.next()).unwrap();
            mutate_part(&mut fields[at].1, random);
        }
        Value::Integer(_) => {
            *value = (*[0, 1, 2, 7, 1 << 24, 1 << 40, u64::MAX].choose(random).unwrap()).into()
        }
        Value::Float(number) => {
            let odd = [0.0, -1.0, 2.0, 5e-324, 1e308, -1e308, f64::INFINITY, f64::NAN, -*number];
            *number = *odd.choose(random).unwrap();
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::Text(text) => *text = String::from_utf8_lossy(&mutate(text.as_bytes(), random)).into(),
        Value::Null => *value = Value::Array(Vec::new()),
        _ => *value = Value::Null,
    }
}

/// A study's file, changed, under a sound checksum.
fn forged(file: &[u8], change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let (mut document, mut bytes): (Value, _) = (ciborium::from_reader(file).unwrap(), Vec::new());
    change(&mut document.as_map_mut().unwrap().last_mut().unwrap().1);
    ciborium::into_writer(&document, &mut bytes).unwrap();
    sealed(bytes)
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(Sha256::digest(&bytes));
    bytes
}

/// Changes every field with some name, at any depth.
fn change_all(value: &mut Value, name: &str, change: &dyn Fn(&mut Value)) {
    for item in value.as_array_mut().into_iter().flatten() {
        change_all(item, name, change);
    }
    for (key, field) in value.as_map_mut().into_iter().flatten() {
        if key.as_text() == Some(name) { change(field) } else { change_all(field, name, change) }
    }
}

/// Cuts the lists of paths and of steps, which would take most of the time.
fn shorten(content: &mut Value) {
    let cut = |list: &mut Value| list.as_array_mut().into_iter().for_each(|items| items.truncate(3));
    change_all(content, "stored_policy", &cut);
    for name in ["totals", "states", "actions"] {
        change_all(content, name, &|lists| lists.as_array_mut().into_iter().flatten().for_each(cut));
    }
}

#[test]
fn a_study_that_contradicts_itself_is_refused() {
    let desk = Desk::new();
    desk.write("repair.toml", include_str!("../data/repair.toml"));
    desk.text("run repair.toml --set study.radii=[0,0.25] --shard 1/1 --out study");
    let paths = fs::read_dir(desk.path("study/units")).unwrap().map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(paths.map(|path| (forged(&fs::read(&path).unwrap(), shorten), path)));
    let (none, endless) = (Value::Array(Vec::new()), Value::from(u64::MAX));
    for (name, value, complaint) in [
        ("steered", &none, "contradict each other"),
        ("decision", &none, "contradict each other"),
        ("shock_values", &none, "contradict each other"),
        ("radii", &none, "describes no study"),
        ("end", &endless, "describes no study"),
    ] {
        for (bytes, path) in &files {
            let change = |content: &mut Value| change_all(content, name, &|field| *field = value.clone());
            fs::write(path, forged(bytes, change)).unwrap();
        }
        assert!(desk.refusal("merge study", 2).contains(complaint), "{name}");
    }
}

#[test]
fn fuzz_saved_studies() {
    let desk = Desk::new();
    desk.write("repair.toml", include_str!("../data/repair.toml"));
    desk.text("new forest");
    let studies: [(&str, &[&str], &[&str]); 4] = [
        (
            "repair.toml",
            &["study.radii=[0,0.25]", "learn.updates=200", "learn.seeds=2", "report.events.x='broken>0.2'"],
            &[],
        ),
        ("hospital.toml", &["grid.max_points=60", "horizon=3", "study.radii=[0,0.1]"], &[]),
        ("forest.csv", &["average=true", "learn.updates=300", "learn.seeds=2"], &[]),
        ("forest.csv", &["discount=0.5", "learn.updates=300"], &["discount=0.5,0.6"]),
    ];
    let settings = |study: usize| {
        let (file, keys, swept) = studies[study];
        Settings::open(&desk.path(file), &edits(keys), &Vec::from_iter(swept.iter().map(|&key| key.into())))
            .unwrap()
    };
    // Each study's manifest and then its units, with their names.
    let files = [0, 1, 2, 3].map(|study| {
        let (folder, shard) = (desk.path(&study.to_string()), Some("1/1".parse().unwrap()));
        let runner = Runner::open(settings(study), &folder, shard, false, &hedgefield::Silent);
        runner.and_then(|mut runner| runner.work(&hedgefield::Silent)).unwrap();
        let paths = fs::read_dir(folder.join("units")).unwrap().map(|entry| entry.unwrap().path());
        let read =
            |path: PathBuf| (path.file_name().unwrap().to_owned(), forged(&fs::read(path).unwrap(), shorten));
        let mut files = Vec::from_iter(paths.map(read));
        files.sort_by(|a, b| b.0.cmp(&a.0));
        files
    });
    // An input is the study's number, the file's and then its bytes. Most get a sound checksum.
    let input = |random: &mut Random| {
        let study = random.random_range(0..files.len());
        let file = if random.random_bool(0.2) { 0 } else { random.random_range(1..files[study].len()) };
        let old = &files[study][file].1;
        let new = match random.random_range(0..20) {
            0 => mutate(old, random),
            1 | 2 => sealed(mutate(&old[..old.len() - 32], random)),
            kind => forged(old, |content| (0..=kind % 2).for_each(|_| mutate_part(content, random))),
        };
        [vec![study as u8, file as u8], new].concat()
    };
    let folder = desk.path("study");
    let accepts = |bytes: &[u8]| {
        let (study, changed) = (usize::from(bytes[0]), usize::from(bytes[1]));
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(folder.join("units")).unwrap();
        for (file, (name, old)) in files[study].iter().enumerate() {
            fs::write(folder.join("units").join(name), if file == changed { &bytes[2..] } else { old })
                .unwrap();
        }
        // Resuming reads the units and reports on them. Only merging reads the manifest.
        if changed == 0 {
            return merge(std::slice::from_ref(&folder), &folder, &[])
                .map_err(|error| error.to_string())
                .is_ok();
        }
        let runner = Runner::open(settings(study), &folder, None, false, &hedgefield::Silent);
        runner.and_then(|runner| runner.finish(&[], &Impatient::default())).is_ok()
    };
    fuzz("study", 200, input, accepts);
}

#[test]
fn fuzz_saved_policies() {
    let desk = Desk::new();
    desk.text("solve sis.toml --out 0.npz");
    desk.text("solve eradication.toml --set grid.max_points=8 --set horizon=3 --out 1.npz");
    desk.text("solve sis.toml --unset discount --unset learn --set average=true --out 2.npz");
    desk.text("new forest --out forest.csv");
    desk.text("solve forest.csv --set discount=0.9 --out 3.npz");
    desk.write("4.toml", include_str!("../data/outbreak.toml"));
    desk.text("solve 4.toml --out 4.npz");
    let files = [0, 1, 2, 3, 4].map(|index| fs::read(desk.path(&format!("{index}.npz"))).unwrap());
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
        let acts = |Saved { policy, .. }| match policy.grid() {
            Some(_) => policy.act(&policy.population(0), None, 0).is_ok(),
            None => policy.first_decision().is_ok(),
        };
        Saved::read("policy.npz", &bytes).map_err(|fault| fault.to_string()).is_ok_and(acts)
            | read_mdp_policy(&bytes).is_ok()
    };
    fuzz("policy", 500, input, accepts);
}
