//! `calibrate`, and a `[shock]` that names a data file.

use std::fs;

use serde_json::{Value, json};

use super::Desk;

/// A day of 2023, as (month, day), with its rate.
type Day = ((usize, usize), f64);

fn days() -> Vec<Day> {
    let lengths = (1..).zip([31, 28, 31, 30, 31, 30]);
    let dates = lengths.flat_map(|(month, length)| (1..=length).map(move |day| (month, day)));
    dates.zip(0..).map(|(date, step)| (date, f64::from(80 + step * step % 37 + step / 20) / 100.0)).collect()
}

fn table(header: &str, days: impl IntoIterator<Item = Day>, row: impl Fn(Day) -> String) -> String {
    days.into_iter().fold(format!("{header}\n"), |text, day| text + &row(day) + "\n")
}

fn clean(((month, day), rate): Day) -> String {
    format!("2023-{month:02}-{day:02},{rate}")
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("rates.csv", &table("date,rate", days(), clean));
    desk
}

fn fit(desk: &Desk, line: &str) -> [Value; 4] {
    let answer = desk.json(&format!("calibrate {line}"));
    ["values", "law", "radius", "observations"].map(|field| answer[field].clone())
}

#[test]
fn a_file_as_people_save_it_gives_the_same_fit() {
    let desk = desk();
    let expected = fit(&desk, "rates.csv");
    let newest_first = || days().into_iter().rev();
    const MONTHS: [&str; 6] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"];
    let german = |((m, d), rate): Day| format!("{d}.{m}.2023;{}\r", rate.to_string().replace('.', ","));
    let files = [
        table("\u{feff}The rate by day\r\n\r\nDatum;Rate\r", newest_first(), german)
            + "1.7.2023;\r\nQuelle: Amt\r\n",
        table("when\trate", newest_first(), |((m, d), rate)| format!("{m}/{d}/23 1:30 PM\t{rate}")),
        table("when,rate", newest_first(), |((m, d), rate)| format!("{d}/{m}/2023,{rate}")),
        table("rate,when", newest_first(), |((m, d), rate)| {
            format!("{rate},\"{} {d}, 2023\"", MONTHS[m - 1])
        }),
        table("when,rate", newest_first(), |((m, d), rate)| format!("2023{m:02}{d:02},{rate}")),
        table("when,rate", newest_first(), |((m, d), rate)| {
            format!("2023-{m:02}-{d:02}T08:00:00+01:00,{rate}")
        }),
        table("day,month,rate", newest_first(), |((m, d), rate)| format!("{d},{},{rate}", MONTHS[m - 1])),
        table("rate", days(), |(_, rate)| format!("{rate}\nNA")),
    ];
    for file in files {
        desk.write("saved.csv", &file);
        assert_eq!(fit(&desk, "saved.csv --column rate"), expected, "{file:.80}");
    }
}

#[test]
fn doubt_is_named_with_its_hint() {
    let desk = desk();
    let long = |day: Day| format!("{},North\n{},South", clean(day), clean((day.0, 2.0 * day.1)));
    desk.write("long.csv", &table("date,rate,region", days(), long));
    let early = days().into_iter().filter(|((_, day), _)| *day <= 12);
    desk.write("early.csv", &table("date,rate", early, |((m, d), rate)| format!("{d}/{m}/2023,{rate}")));
    desk.write("typo.csv", &desk.read("rates.csv").replace("2023-02-01", "2023-02-31"));
    desk.write("wide.csv", "when,place,low,high\n2023-01-01,North,NA,2\n2023-01-02,North,1,3\n");
    desk.write("bare.csv", "1.5\nNA\n2.5\n");
    for (line, expected) in [
        ("long.csv --column rate", "--where region=North"),
        ("long.csv --column rate --where region=Nort", "did you mean `North`?"),
        ("long.csv", "add `--column rate`"),
        ("wide.csv", "`--column NAME`, with one of low, high\n"),
        ("wide.csv --column level", "use one of low, high\n"),
        ("rates.csv --column rat", "did you mean `rate`?"),
        ("early.csv", "--date-order day-first"),
        ("typo.csv", "line 33"),
        ("bare.csv", "no header"),
        ("rates.csv --every week", "too short to tell: it has 27 observations"),
        ("rates.csv --confidence 90", "such as 0.9"),
        ("rates.csv --highest 1", "beyond 1"),
    ] {
        let message = desk.refusal(&format!("calibrate {line}"), 2);
        assert!(message.contains(expected), "{line}: {message}");
    }
    assert_eq!(fit(&desk, "long.csv --column rate --where Region=north"), fit(&desk, "rates.csv"));
    assert_eq!(fit(&desk, "early.csv --date-order day-first --window 12")[3], 72);
}

#[test]
fn thinning_and_changes_match_a_series_made_by_hand() {
    let desk = desk();
    // The year starts on a Sunday, which ends a week; its last week here is cut short.
    let weekly: Vec<f64> = days().iter().step_by(7).chain(days().last()).map(|day| day.1).collect();
    let returns = weekly.windows(2).map(|pair| format!("{}\n", (pair[1] / pair[0]).ln() * 2.0 - 1.0));
    desk.write("returns.csv", &format!("return\n{}", String::from_iter(returns)));
    let line = "rates.csv --every week --transform log-return --scale 2 --shift -1 --window 6";
    assert_eq!(fit(&desk, line), fit(&desk, "returns.csv --window 6"));
}

#[test]
fn a_model_fits_its_shock_and_no_longer_needs_the_file() {
    let desk = desk();
    let rules = "states = ['S', 'I']\nactions = ['free', 'distance']\ndiscount = 0.9\ngrid.resolution = 8\n\
                 cost = 'I + 0.3 * distance'\n\
                 transition = [{ from = 'S', to = 'I', probability = 'is(free) * 0.3 * shock * I' }]\n";
    let answer = desk.json("calibrate rates.csv --relative");
    desk.write("pasted.toml", &format!("{rules}{}", answer["toml"].as_str().unwrap()));
    desk.write("written.toml", &format!("{rules}shock = {{ values = [1, 2], law = [0.5, 0.5] }}"));
    fs::create_dir(desk.path("study")).unwrap();
    desk.write("study/fitted.toml", &format!("{rules}[shock]\ndata = '../rates.csv'\nrelative = true"));

    let value = desk.json("solve pasted.toml")["value"].clone();
    assert_eq!(desk.json("solve study/fitted.toml --out policy.npz")["value"], value);
    let edits = "--set shock.data=rates.csv --set shock.relative=true";
    assert_eq!(desk.json(&format!("solve written.toml {edits}"))["value"], value);
    let radius = |edits| {
        desk.json(&format!("check study/fitted.toml {edits}"))["options"]["ambiguity"]["radius"].clone()
    };
    assert_eq!([radius(""), radius("--set ambiguity.radius=0")], [answer["radius"].clone(), json!(0.0)]);
    assert!(desk.refusal("check study/fitted.toml --set shock.law=[1]", 2).contains("remove one of them"));
    assert!(
        desk.refusal("check study/fitted.toml --set shock.windw=9", 2).contains("did you mean `window`?")
    );

    let persistent = desk.json("calibrate rates.csv --relative --persistent");
    desk.write("pasted.toml", &format!("{rules}{}", persistent["toml"].as_str().unwrap()));
    let remembering = desk.json("solve study/fitted.toml --set shock.persistent=true")["value"].clone();
    assert!(desk.json("solve pasted.toml")["value"] == remembering && remembering != value);

    fs::remove_file(desk.path("rates.csv")).unwrap();
    let decision = desk.json("act policy.npz --at S=0.5,I=0.5");
    assert_eq!(decision["worst_law"].as_array().unwrap().len(), answer["values"].as_array().unwrap().len());
}

#[test]
fn memory_that_a_law_ignores_is_named_first() {
    let desk = Desk::new();
    let wave = (0..150).map(|week| format!("{}\n", 0.8 + 0.2 * (f64::from(week) / 5.0).sin()));
    desk.write("wave.csv", &format!("rate\n{}", wave.collect::<String>()));
    let run = "run sis.toml --unset learn --unset study --set shock.data=wave.csv --out study";
    let outcome = desk.run(run);
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stderr.starts_with("warning: the shock's series has memory"), "{}", outcome.stderr);
    assert!(desk.read("study/report.html").split("<section").next().unwrap().contains("has memory"));
    desk.text(&format!("{run} --set shock.persistent=true"));
    assert!(!desk.read("study/report.html").contains("has memory"));
}
