//! Sweeps, shards, merging and resuming.

use std::fs;
use std::process::Stdio;

use crate::{Desk, number, rows};

const SIS: &str = "run sis.toml --set learn.updates=2e4 --set learn.seeds=3 --set study.radii=[0,0.1,0.3]";

const MDP: &str = "idstatefrom,idaction,idstateto,probability,reward\n\
    0,0,0,0.5,1\n0,0,1,0.5,0\n0,1,1,1,0.4\n1,0,0,0.3,0\n1,0,1,0.7,2\n1,1,0,1,0.5\n";

/// The CSV files of a study.
fn tables(desk: &Desk, folder: &str) -> [Option<String>; 3] {
    let read = |name| fs::read_to_string(desk.path(&format!("{folder}/{name}.csv"))).ok();
    let tables = ["values", "profile", "convergence"].map(read);
    assert!(tables[0].is_some() && tables[1].is_some());
    tables
}

fn stored(desk: &Desk, folder: &str) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(desk.path(folder).join("units")).into_iter().flatten();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("units".as_ref()))
        .collect()
}

#[test]
fn a_sweep_is_the_plain_studies_one_under_another() {
    let desk = Desk::new();
    let answer = desk.json(&format!(
        "{SIS} --sweep discount=0.5,0.6 --sweep grid.projection=nearest,interpolate --out sweep"
    ));
    assert_eq!(
        answer["settings"][2]["setting"],
        serde_json::json!({ "discount": 0.6, "grid.projection": "nearest" })
    );
    let mut expected = [const { String::new() }; 3];
    for (discount, projection) in
        [(0.5, "nearest"), (0.5, "interpolate"), (0.6, "nearest"), (0.6, "interpolate")]
    {
        desk.text(&format!("{SIS} --set discount={discount} --set grid.projection={projection} --out one"));
        for (all, table) in expected.iter_mut().zip(tables(&desk, "one").into_iter().flatten()) {
            let (header, rows) = table.split_once('\n').unwrap();
            all.extend(all.is_empty().then(|| format!("{header},discount,grid.projection\n")));
            all.extend(rows.lines().map(|row| format!("{row},{discount},{projection}\n")));
        }
    }
    assert_eq!(tables(&desk, "sweep"), expected.map(Some));
    assert!(desk.read("sweep/values.svg").contains(">discount<") && !desk.path("sweep/units").exists());
}

#[test]
fn a_file_sweeps_dotted_keys_and_the_command_line_overrides_it() {
    let desk = Desk::new();
    let sweep = "\n[study.sweep]\ngrid.resolution = [6, 1e1]\n\"ambiguity.radius\" = [0.1, 0.2]\n";
    desk.write("swept.toml", &(desk.read("sis.toml") + sweep));
    let run = |more: &str| {
        desk.text(&format!("run swept.toml --unset learn --out study {more}"));
        desk.read("study/values.csv")
    };
    let table = run("");
    assert!(
        table.lines().next().unwrap().ends_with(",grid.resolution,ambiguity.radius")
            && rows(&table).len() == 4
    );
    for row in rows(&table) {
        let solved = desk.json(&format!(
            "solve sis.toml --set grid.resolution={} --set ambiguity.radius={}",
            row[7], row[8]
        ));
        assert_eq!((row[0], Some(number(row[1]))), (row[8], solved["value"].as_f64()));
    }
    assert_eq!(rows(&run("--sweep grid.resolution=4,5,6")).len(), 6);
    assert_eq!(rows(&run("--set grid.resolution=4")).len(), 2);
    assert_eq!(rows(&run("--unset study.sweep")).len(), 16);
    assert!(!desk.path("study/values.svg").exists());
    desk.write("swept.toml", &(desk.read("sis.toml") + "\n[study.sweep]\ndiscount = [0.5, 2]\n"));
    assert!(desk.refusal("check swept.toml", 2).contains("discount=2"));
}

#[test]
fn lists_and_expressions_are_single_values_and_stay_text() {
    let desk = Desk::new();
    let model = "states=['a','b']\nactions=['x']\ndiscount=0.5\nreward='a'\n[grid]\nresolution=2\n";
    desk.write("m.toml", model);
    desk.text("run m.toml --sweep reward=-a,min(a,b) --sweep study.drifts=[0],[0,0] --out study");
    let table = desk.read("study/values.csv");
    assert!(table.contains(",'-a,[0]\n") && table.ends_with(",\"min(a,b)\",\"[0, 0]\"\n"), "{table}");
}

#[test]
fn a_bad_sweep_or_shard_is_refused_before_any_work() {
    let desk = Desk::new();
    for (arguments, says) in [
        ("--sweep discount=0.5,1.5", "in the setting discount=1.5"),
        ("--sweep grid.resolution=10,1e12", "grid.resolution"),
        ("--sweep radius=0,1", "ambiguity.radius"),
        ("--sweep parameters.typo=0,1", "typo"),
        ("--sweep discount", "key=a,b,c"),
        ("--sweep discount=0.5,,0.6", "missing"),
        ("--sweep discount=0.5,5e-1", "twice"),
        ("--sweep discount=0.5 --sweep discount=0.6", "swept twice"),
        ("--sweep ambiguity.radius=0,1 --sweep study.radii=[0]", "sweep one of them"),
        ("--set study.sweep.discount=0.5", "a list of values"),
        ("--shard 0/4", "--array=1-4"),
        ("--shard 5/4", "from 1/4 to 4/4"),
        ("--shard 3", "I/N"),
    ] {
        let message =
            desk.refusal(&format!("run sis.toml --set learn.updates=1e15 --out study {arguments}"), 2);
        assert!(message.contains(says) && !desk.path("study").exists(), "{arguments}: {message}");
    }
}

#[test]
fn merged_shards_equal_one_run() {
    let desk = Desk::new();
    desk.write("mdp.csv", MDP);
    let learn = "--set learn.updates=2e4 --set learn.seeds=5 --set learn.seed=7";
    let fitted = "--unset grid.resolution --unset grid.projection --set grid.max_points=30 --set start.I=0.1 --set start.S=0.9";
    for (case, run) in [
        format!("{SIS} --sweep discount=0.5,0.6"),
        format!("{SIS} --unset learn"),
        format!("{SIS} {fitted}"),
        format!("{SIS} --unset discount --set average=true --set grid.projection=interpolate"),
        format!("run mdp.csv --sweep discount=0.5,0.9 {learn}"),
        format!("run mdp.csv --set average=true {learn}"),
    ]
    .iter()
    .enumerate()
    {
        desk.text(&format!("{run} --out whole"));
        let whole = tables(&desk, "whole");
        let shard = |number: usize, of: usize, out: &str| {
            desk.command(&format!("{run} --shard {number}/{of} --threads {number} --out {out}"))
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        };
        let shared: Vec<_> = (1..=5).map(|number| shard(number, 5, "shared")).collect();
        let apart = [shard(1, 2, &format!("a{case}")), shard(2, 2, &format!("b{case}"))];
        assert!(shared.into_iter().chain(apart).all(|mut child| child.wait().unwrap().success()), "{run}");
        // The folder's earlier study has been merged, so this one replaces it.
        for _ in 0..2 {
            desk.text("merge shared");
            assert_eq!(tables(&desk, "shared"), whole, "{run}");
        }
        desk.text(&format!("merge b{case} a{case} --out merged"));
        assert_eq!(tables(&desk, "merged"), whole, "{run}");
    }
}

#[test]
fn merge_names_what_is_missing_damaged_or_foreign() {
    let desk = Desk::new();
    assert!(desk.refusal("merge nowhere", 2).contains("not a folder"));
    assert!(desk.refusal("merge .", 2).contains("no shards"));
    for number in [1, 3] {
        desk.text(&format!("{SIS} --shard {number}/4 --out study"));
    }
    let message = desk.refusal("merge study", 2);
    assert!(
        ["2/4, 4/4", "seed 0", "seed 2", "--array=2,4"].iter().all(|part| message.contains(part)),
        "{message}"
    );
    assert!(!desk.path("study/profile.csv").exists());

    desk.text(&format!("{SIS} --set discount=0.7 --shard 2/4 --out other"));
    assert!(desk.refusal("merge study other", 2).contains("different studies"));

    let file = &stored(&desk, "study")[0];
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, &bytes).unwrap();
    let message = desk.refusal("merge study", 2);
    assert!(message.contains("damaged") && message.contains(file.file_name().unwrap().to_str().unwrap()));
    bytes[middle] ^= 1;
    let version = bytes.windows(7).position(|word| word == b"version").unwrap() + 7;
    bytes[version] = 9;
    fs::write(file, &bytes).unwrap();
    assert!(desk.refusal("merge study", 2).contains("newer"));
}

#[test]
fn only_a_change_of_meaning_is_a_changed_model() {
    let desk = Desk::new();
    desk.text(&format!("{SIS} --out study"));
    let finished = tables(&desk, "study");
    let other = format!("{SIS} --set discount=0.7 --out study");
    desk.text(&format!("{other} --shard 1/2"));
    assert_eq!(tables(&desk, "study"), finished, "a finished study stays until the new one is done");
    for change in ["discount=0.8", "learn.seed=1", "transition.0.flow=0", "solve.tolerance=1e-9"] {
        assert!(desk.refusal(&format!("{other} --set {change}"), 2).contains("--fresh"), "{change}");
    }
    let reworded = desk.read("sis.toml").replace(" * ", "*").replace("resolution = 12", "resolution = 12.0");
    desk.write("moved.toml", &format!("# A comment.\n{reworded}"));
    let same = other.replace("sis.toml", "moved.toml --set name=Other --set learn.seed=0");
    assert_eq!(desk.json(&same)["resumed_units"], 2);
    assert_ne!(tables(&desk, "study"), finished);

    desk.text(&format!("{other} --shard 1/2"));
    for number in [1, 2] {
        desk.text(&format!("{SIS} --out study --fresh --shard {number}/2"));
    }
    desk.text("merge study");
    assert_eq!(tables(&desk, "study"), finished);

    desk.write("mdp.csv", MDP);
    desk.text("run mdp.csv --sweep discount=0.5,0.6 --shard 1/2 --out mdp");
    desk.write("mdp.csv", &MDP.replace("0.4", "0.41"));
    assert!(desk.refusal("run mdp.csv --sweep discount=0.5,0.6 --out mdp", 2).contains("--fresh"));
}

#[test]
fn a_killed_study_resumes_to_the_same_bytes() {
    let desk = Desk::new();
    // Nothing is stored in the first half second, so the study grows until it outlasts that.
    for seeds in (5..14).map(|power| 1 << power) {
        let run = format!("{SIS} --set learn.updates=1e6 --set learn.seeds={seeds} --sweep discount=0.5,0.6");
        let mut child =
            desk.command(&format!("{run} --threads 1 --out killed")).stdout(Stdio::null()).spawn().unwrap();
        while stored(&desk, "killed").is_empty() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        if desk.path("killed/values.csv").exists() {
            fs::remove_dir_all(desk.path("killed")).unwrap();
            continue;
        }
        assert!(desk.json(&format!("{run} --out killed"))["resumed_units"].as_u64().unwrap() > 0);
        assert_eq!(desk.json(&format!("{run} --out whole"))["resumed_units"], 0);
        assert_eq!(tables(&desk, "killed"), tables(&desk, "whole"));
        return assert!(!desk.path("killed/units").exists());
    }
    panic!("no study was caught midway");
}

#[test]
fn a_running_study_keeps_others_out_until_it_is_killed() {
    let desk = Desk::new();
    desk.text(&format!("{SIS} --shard 1/1 --out shards"));
    // Its first shard plans, and its second learns for ever.
    let endless = "run sis.toml --set learn.seeds=1 --set learn.updates=1e13 --threads 1 --out study";
    let mut child = desk.command(&format!("{endless} --shard 2/2")).spawn().unwrap();
    while !desk.path("study/units").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let fresh = format!("{SIS} --out study --fresh");
    let sibling = desk.run(&format!("{endless} --shard 1/2"));
    let others =
        [&format!("{SIS} --out study"), &fresh, "merge shards --out study"].map(|line| desk.run(line));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(sibling.code, Some(0), "{}", sibling.stderr);
    for other in others {
        assert!(other.code == Some(2) && other.stderr.contains("another study is running in study"));
    }
    assert!(!stored(&desk, "study").is_empty());
    desk.text(&fresh);
    assert!(!desk.path("study/.hedgefield.lock").exists());
}

/// Copies a stored study to the folder `old`, with its model, and gives the place of its tables.
fn restore(desk: &Desk, name: &str) -> std::path::PathBuf {
    let data = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name);
    fs::create_dir_all(desk.path("old/units")).unwrap();
    for file in fs::read_dir(data.join("units")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), desk.path("old/units").join(file.file_name())).unwrap();
    }
    fs::copy(data.join("model.toml"), desk.path("model.toml")).unwrap();
    data
}

#[test]
fn version_1_units_still_merge_and_resume() {
    for (study, units, more) in
        [("study-version-1", 4, &[][..]), ("study-version-1-fitted", 6, &["choosing.csv", "policy.npz"])]
    {
        let desk = Desk::new();
        let data = restore(&desk, study);
        desk.text("merge old --out merged");
        assert_eq!(desk.json("run model.toml --out old")["resumed_units"], units);
        for name in ["values.csv", "profile.csv", "convergence.csv"].iter().chain(more) {
            for folder in ["merged", "old"] {
                let written = fs::read(desk.path(folder).join(name)).unwrap();
                assert!(written == fs::read(data.join(name)).unwrap(), "{study}: {folder}/{name}");
            }
        }
    }
}

#[test]
fn a_version_1_study_is_finished_from_one_shard() {
    let desk = Desk::new();
    let data = restore(&desk, "study-version-1-fitted");
    // The smaller file holds the shard of radius 0. The other has the briefing.
    let first = stored(&desk, "old").into_iter().min_by_key(|file| file.metadata().unwrap().len());
    fs::remove_file(first.unwrap()).unwrap();
    assert_eq!(desk.json("run model.toml --out old")["resumed_units"], 3);
    let (values, expected) =
        (desk.read("old/values.csv"), fs::read_to_string(data.join("values.csv")).unwrap());
    let (values, expected) = (rows(&values), rows(&expected));
    assert_eq!(values[1], expected[1]);
    assert!((number(values[0][1]) / number(expected[0][1]) - 1.0).abs() < 0.02);
    assert!(desk.read("old/report.html").contains("crowded"));
    assert!(fs::read(desk.path("old/policy.npz")).unwrap() == fs::read(data.join("policy.npz")).unwrap());
}
