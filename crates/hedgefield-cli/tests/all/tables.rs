//! Tables in the layouts that real downloads have. Each holds one made-up series, and must give that series'
//! fit, either at once or when the hint in its refusal is followed.

use std::fs;

use serde_json::Value;

use super::Desk;

const COUNT: usize = 48;
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// The series, which passes 1000 both ways.
pub fn level(at: usize) -> usize {
    900 + 10 * (at * at % 23) + at
}

/// A level with its thousands set apart.
fn grouped(at: usize, mark: &str) -> String {
    match level(at) {
        level @ ..1000 => level.to_string(),
        level => format!("{}{mark}{:03}", level / 1000, level % 1000),
    }
}

/// The month and the day, from 10 January.
fn day(at: usize) -> (usize, usize) {
    if at < 22 { (1, at + 10) } else { (2, at - 21) }
}

pub fn iso(at: usize) -> String {
    format!("2023-{:02}-{:02}", day(at).0, day(at).1)
}

/// The year and the month, from January 2019.
fn month(at: usize) -> (usize, usize) {
    (2019 + at / 12, 1 + at % 12)
}

/// The year and the week, from week 23 of a year that has 53.
fn week(at: usize, year: usize) -> (usize, usize) {
    if at < 31 { (year, at + 23) } else { (year + 1, at - 30) }
}

fn oldest_first(top: &str, row: impl Fn(usize) -> String) -> String {
    (0..COUNT).fold(format!("{top}\n"), |text, at| text + &row(at) + "\n")
}

pub fn newest_first(top: &str, row: impl Fn(usize) -> String) -> String {
    oldest_first(top, |at| row(COUNT - 1 - at))
}

fn shuffled(top: &str, row: impl Fn(usize) -> String) -> String {
    oldest_first(top, |at| row((at * 29 + 5) % COUNT))
}

fn cells(separator: &str, cell: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..COUNT).map(cell)).join(separator)
}

/// The fit depends on the order of the observations, as well as on their values.
fn fit(desk: &Desk, line: &str) -> [Value; 5] {
    let answer = desk.json(&format!("calibrate {line} --window 8"));
    ["values", "law", "radius", "observations", "autocorrelation"].map(|field| answer[field].clone())
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("clean.csv", &oldest_first("level", |at| level(at).to_string()));
    desk
}

#[track_caller]
pub fn assert_read(file: impl AsRef<[u8]>, options: &str) {
    let desk = desk();
    fs::write(desk.path("saved.csv"), file).unwrap();
    assert_eq!(fit(&desk, &format!("saved.csv {options}")), fit(&desk, "clean.csv"));
}

/// The file is refused with some `words`, and the `nth` option that the message offers makes it right.
#[track_caller]
fn assert_mended(file: String, options: &str, words: &str, nth: usize) {
    let desk = desk();
    desk.write("saved.csv", &file);
    let message = desk.refusal(&format!("calibrate saved.csv {options} --window 8"), 2);
    let hint = message.split('`').filter(|part| part.starts_with("--")).nth(nth);
    assert!(message.contains(words) && hint.is_some(), "{message}");
    assert_read(file, &format!("{options} {}", hint.unwrap().replace('\'', "")));
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, options: &str, words: &str) {
    let desk = Desk::new();
    fs::write(desk.path("saved.csv"), file).unwrap();
    let message = desk.refusal(&format!("calibrate saved.csv {options} --window 8"), 2);
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_second_table_is_never_mixed_into_the_first() {
    let funds = oldest_first("Two funds.\n\n,Alpha,Beta", |at| {
        format!("{}{:02},  {}, 1.5", month(at).0, month(at).1, level(at))
    });
    let years = "\n Whole years\n,Alpha,Beta\n  2012, 13.5, 6.7\n  2013, -8.6, -4.3\n\nMade up\n";
    assert_mended(funds + years, "--column Alpha", "line 53: a second table", 0);
    let untimed = oldest_first("site,level", |at| format!("A,{}", level(at)));
    assert_mended(untimed + "\nsite,depth\nA,3\nA,4\n", "--column level", "second table", 0);
    let dated = newest_first("date,level", |at| format!("{},{}", iso(at), level(at)));
    assert_mended(dated + "\nElsewhere\n2024-01-01,5\n", "", "second table", 0);
    let beside =
        newest_first("date,w,date,v", |at| format!("{},1,{},{}", iso(COUNT - 1 - at), iso(at), level(at)));
    assert_read(beside, "--column v");
    let pages = newest_first("date,level", |at| {
        format!("{}{},{}", ["", "date,level\n"][usize::from(at == 20)], iso(at), level(at))
    });
    assert_read(pages, "");
    let place = "latitude,longitude,elevation,timezone\n52.5,13.4,38.0,GMT\n\ntime,rain (mm)";
    assert_read(newest_first(place, |at| format!("{}T00:00,{}", iso(at), level(at))), "");
}

#[test]
fn a_code_for_a_missing_value_is_no_observation() {
    for code in ["-999.99", "-99", "9999", "-1", "1e20", "X", "#DIV/0!"] {
        let file = newest_first("# Weekly\nyear,month,day,level", |at| {
            format!("2023,{},{},{}", day(at).0, day(at).1, level(at))
        });
        assert_mended(file + &format!("2023,1,2,{code}\n"), "--column level", "--missing", 0);
    }
    let visits = oldest_first("YEAR,WEEK,VISITS\n2020,22,X", |at| {
        format!("{},{},{}", week(at, 2020).0, week(at, 2020).1, level(at))
    });
    assert_mended(visits + "2021,30,-999\n", "--missing X", "`-999` looks like a code", 0);
    let desk = desk();
    desk.write("real.csv", &(desk.read("clean.csv") + "9999\n"));
    assert!(desk.refusal("calibrate real.csv --window 8", 2).contains("if it is real, use `--missing none`"));
    assert_eq!(fit(&desk, "real.csv --missing none")[3], COUNT + 1);
}

#[test]
fn a_header_may_have_several_rows_or_none() {
    let row = |at| format!("{},{},{}", iso(at), level(at), 900 + at);
    assert_read(newest_first("Price,Close,Volume\nTicker,ZZZ,ZZZ\nDate,,", row), "--column Close");
    assert_read(newest_first("Price,Close,Close\nTicker,Y,Z\nDate,,", row), "--column 2");
    let bare = |at| {
        format!("{};{:02};{}.{:03};  {}", month(at).0, month(at).1, month(at).0, 42 + at % 12 * 83, level(at))
    };
    assert_read(newest_first("", bare).trim_start(), "--column 4");
    assert_read(newest_first("Sales", |at| format!("{},{}", iso(at), level(at))), "");
    assert_read(newest_first("date,\"R\n(smoothed)\"", |at| format!("{},{}", iso(at), level(at))), "");
    assert_refused(oldest_first("0", |at| level(at).to_string()), "", "no header");
    let bank = ",RATE.M,RATE.M_FLAGS\nunit,EUR,\nDecimals,2,\nlast update,2023-03-01 09:00:00,";
    let monthly = |at| format!("{}-{:02},{},", month(at).0, month(at).1, level(at));
    assert_read(
        newest_first(bank, monthly) + "General: provisional, see the notes, below,\n",
        "--column RATE.M",
    );
    let yearly = newest_first("Year,Harvest\n,tonnes", |at| format!("{},{}", 1970 + at, level(at)));
    assert_read(yearly + "Total,49000\n\nSource: made up, 2023\n", "");
    assert_read(
        oldest_first("batch,yield", |at| format!("B,{}", level(at))) + "Total,49000\n",
        "--column yield",
    );
    let aligned = |at| format!("  {}  {:2}  {:6}   0.1", month(at).0, month(at).1, level(at));
    assert_read(
        newest_first("# Made up, for a test\n#\n# year month   mean   unc", aligned),
        "--column mean",
    );
}

#[test]
fn thousands_are_told_from_decimals() {
    let quoted =
        |at| format!("\"{} {:02}, 2023\",\"{}.00\"", MONTHS[day(at).0 - 1], day(at).1, grouped(at, ","));
    assert_read(newest_first("\"Date\",\"Price\"", quoted), "--column Price");
    for mark in [".", ",", " ", "\u{a0}", "'"] {
        let row = |at| format!("{}.{:02}.2023;{}", day(at).1, day(at).0, grouped(at, mark));
        assert_read(newest_first("Datum;Faelle", row), "");
    }
    let dollars = |at| format!("{:02}/{:02}/2023,\"${}.00\",5", day(at).0, day(at).1, grouped(at, ","));
    assert_read(newest_first("Date,Close/Last,Volume", dollars), "--column Close/Last");
    let open = newest_first("Jahr;Wert", |at| {
        format!("{};{}.{:03}", 1970 + at, 1 + level(at) / 1000, level(at) % 1000)
    });
    assert_mended(open, "--shift -1000", "decimals or thousands", 1);
}

#[test]
fn dates_may_run_across() {
    let days = cells(",", |at| format!("{}/{}/23", day(at).0, day(at).1));
    let [own, other] = [1, 2].map(|times| cells(",", |at| (times * level(at)).to_string()));
    let file = format!("Area,Land,Lat,{days}\n,Aland,10.5,{own}\nFar Shore,Borduria,20.25,{other}\n");
    assert_read(&file, "--where Land=Aland");
    assert_read(&file, "--column Aland");
    assert_mended(file, "", "across", 0);
    let years = cells(",", |at| format!("\"{0} [YR{0}]\"", 1970 + at));
    let top = "\"Data Source\",\"Made up\",\n\n\"Last Updated Date\",\"2023-06-28\",\n\n";
    assert_read(
        format!("{top}Country,Code,{years},2018,\nAland,ALA,{own},..,\nB,BOR,{other},..,\n"),
        "--where Code=ALA",
    );
}

#[test]
fn time_is_read_however_it_is_written() {
    let times: [(&str, &dyn Fn(usize) -> String); 21] = [
        ("year_week", &|at| format!("{}-{:02}", week(at, 2020).0, week(at, 2020).1)),
        ("epiweek", &|at| format!("{}{:02}", week(at, 2014).0, week(at, 2014).1)),
        ("MMWR_YEAR,MMWR_WEEK", &|at| format!("{},{}", week(at, 2014).0, week(at, 2014).1)),
        ("Meldejahr,Meldewoche", &|at| format!("{},{}", week(at, 2020).0, week(at, 2020).1)),
        ("date", &|at| format!("{}-{}", MONTHS[at % 12], 66 + at / 12)),
        ("date", &|at| format!("{}-{:02}", MONTHS[at % 12], (98 + at / 12) % 100)),
        ("date", &|at| iso(at)[2..].into()),
        ("date", &|at| format!("{:02}/{:02}/23", day(at).1, day(at).0)),
        ("date", &|at| format!("{:02}{:02}2023", day(at).1, day(at).0)),
        ("Monat", &|at| format!("{:02}.{}", month(at).1, month(at).0)),
        ("x", &|at| format!("{} {}", ["janv.", "avril", "juil.", "oct."][at % 4], 2000 + at / 4)),
        ("x", &|at| format!("{}年{}月", month(at).0, month(at).1)),
        ("x", &|at| format!("{}. Quartal {}", 1 + at % 4, 2000 + at / 4)),
        ("season", &|at| format!("{}/{:02}", 1970 + at, (71 + at) % 100)),
        ("Rok_pomiaru", &|at| (1970 + at).to_string()),
        ("x", &|at| (1_700_000_000 + 3600 * at).to_string()),
        ("Year,Period", &|at| format!("{},M{:02}", month(at).0, month(at).1)),
        ("Date,Time", &|at| format!("{},{}:30", iso(at / 12), 2 * (at % 12))),
        ("updated,year,month", &|at| format!("2024-01-31,{},{}", month(at).0, MONTHS[at % 12])),
        ("days", &|at| (7 * at).to_string()),
        ("t", &|at| (at as f64 / 4.0).to_string()),
    ];
    for (heading, time) in times {
        let row = |at| format!("{},{}", time(at), level(at));
        for file in
            [newest_first(&format!("{heading},level"), row), shuffled(&format!("{heading},level"), row)]
        {
            println!("{file:.60}");
            assert_read(file, "--column level");
        }
    }
    let merged = |at| {
        format!(
            "{};{};{}",
            if at % 12 == 0 { month(at).0.to_string() } else { String::new() },
            MONTHS[at % 12],
            level(at)
        )
    };
    assert_read(oldest_first("Jahr;Monat;Index Wert", merged), "--every month");
    let temperature = |at: usize| format!("{:.3},{}", 15.0 + 7.0 * (at as f64).sin(), level(at));
    assert_read(oldest_first("T,R", temperature), "--column R");
    assert_read(oldest_first("T,R", |at| format!("{},{}", at * 5 % 13, level(at))), "--column R");
    assert_mended(oldest_first("time,R", temperature), "", "may not be a time", 1);
}

#[test]
fn an_order_is_never_guessed() {
    let seasons =
        |at| format!("{} {},{}", ["Lenz", "Sommer", "Herbst", "Winter"][at % 4], 2000 + at / 4, level(at));
    assert_mended(newest_first("when,level", seasons), "--column level", "cannot be read", 1);
    for mark in ["/", "-", "."] {
        let row = |at| format!("{:02}{mark}{:02},{}", day(at).1, day(at).0, level(at));
        assert_mended(newest_first("Datum,level", row), "", "cannot be read", 1);
    }
    let marked = newest_first("x,level", |at| {
        format!("{}{},{}", 1970 + at, if at == 9 { " (p)" } else { "" }, level(at))
    });
    assert_refused(marked, "--column level", "`1979 (p)`");
    let polish = Vec::from_iter("sty lut mar kwi maj cze lip sie wrz paź lis gru".split(' '));
    let row = |at| format!("{}-{};{}", polish[at % 12], 15 + at / 12, level(at));
    assert_mended(newest_first("Okres;level", row), "--column level", "cannot be read", 1);
    let no_year = |at| format!("{} {},{}", MONTHS[(11 + (at + 9) / 31) % 12], 1 + (at + 9) % 31, level(at));
    assert_mended(oldest_first("when,level", no_year), "--column level", "no year", 0);
    assert_mended(
        oldest_first("week,level", |at| format!("{},{}", week(at, 0).1, level(at))),
        "",
        "starts again",
        0,
    );
    let fiscal = |at| format!("{},{},{}", month(at).0, MONTHS[(at + 6) % 12], level(at));
    assert_mended(oldest_first("Fiscal year,Month,level", fiscal), "", "starts again", 0);
    let thirds = newest_first("year,part,unemp,level", |at| {
        format!("{},{},8.{at},{}", 2000 + at / 3, 1 + at % 3, level(at))
    });
    assert_mended(thirds, "--column level", "3 rows for 2015", 0);
    let unparted = oldest_first("year,unemp,level", |at| format!("{},8.{at},{}", 2000 + at / 3, level(at)));
    assert_mended(unparted, "--column level", "3 rows for 2015", 0);
    let top =
        "\"Title\",\"Prices\"\n\"CDID\",\"ZZ99\"\n\"Release date\",\"15-02-2023\"\n2019,1\n2020,2\n2021,3";
    let kinds =
        oldest_first(top, |at| format!("{} {},{}", month(at).0, MONTHS[at % 12].to_uppercase(), level(at)));
    assert_mended(kinds, "", "different lengths", 0);
}

#[test]
fn a_pivot_tables_subtotals_are_no_observations() {
    let pivot = |each: usize, label: &dyn Fn(usize) -> String| {
        let year = |at: usize| {
            if at.is_multiple_of(each) { format!("{},12000\n", 2000 + at / each) } else { String::new() }
        };
        oldest_first("Row Labels,Sum", |at| format!("{}{},{}", year(at), label(at), level(at)))
            + "Grand Total,49000\n"
    };
    let quarter = |at: usize| {
        if at.is_multiple_of(3) { format!("Qtr{},3000\n", 1 + at % 12 / 3) } else { String::new() }
    };
    assert_read(pivot(12, &|at| MONTHS[at % 12].into()), "--column Sum --every month");
    assert_read(pivot(12, &|at| quarter(at) + MONTHS[at % 12]), "--column Sum");
    assert_read(pivot(12, &|at| month(at).1.to_string()), "--column Sum");
    assert_read(pivot(4, &|at| format!("Qtr{}", 1 + at % 4)), "--column Sum");
    assert_mended(pivot(12, &|at| MONTHS[(at + 3) % 12].into()), "--column Sum", "starts again", 0);
    let yearless = newest_first("x,level", |at| format!("{},{}", MONTHS[at % 12], level(at)));
    assert_mended(yearless, "--column level", "4 rows for", 1);
}

#[test]
fn years_may_run_down_and_their_periods_across() {
    let table = |top: &str, each: usize| {
        let row = |year: usize| {
            let levels = Vec::from_iter((0..each).map(|at| level(year * each + at).to_string()));
            format!("{},{},7\n", 2000 + year, levels.join(","))
        };
        format!(
            "Made up\n\n{top},Annual\n{}Source: none\n",
            String::from_iter((0..COUNT / each).rev().map(row))
        )
    };
    assert_read(table(&format!("Year,{}", MONTHS.join(",")), 12), "--every month");
    assert_read(table(",Q1,Q2,Q3,Q4", 4), "");
    let fiscal = format!("Year,{},{}", MONTHS[3..].join(","), MONTHS[..3].join(","));
    assert_mended(table(&fiscal, 12), "", "starts again", 1);
}

#[test]
fn the_parts_of_a_time_are_put_together() {
    let quarters = |at| format!("{}/{},Q{},{}", 1970 + at / 4, 71 + at / 4, 1 + at % 4, level(at));
    assert_read(shuffled("Financial year,Quarter,Cases", quarters), "--column Cases");
    assert_mended(shuffled("Season,Part,Cases", quarters), "--column Cases", "4 rows for", 0);
    assert_read(
        shuffled("date,date,v", |at| format!("{},{},{}", month(at).0, month(at).1, level(at))),
        "--column v",
    );
    let by_month = |at| format!("{},{},{}", 1 + at / 4, 2000 + at % 4, level(at % 4 * 12 + at / 4));
    assert_mended(oldest_first("m,y,v", by_month), "--column v", "12 rows for", 0);
}

#[test]
fn a_dash_is_zero_or_missing_and_never_guessed() {
    let desk = desk();
    let file = |mark: &str| {
        let cell = |at| if at == 44 { mark.into() } else { (level(at) % 50).to_string() };
        oldest_first("date,change", |at| format!("{},{}", iso(at), cell(at)))
    };
    for (name, mark) in [("zero", "0"), ("gap", "..."), ("dash", "-"), ("account", " $-   ")] {
        desk.write(&format!("{name}.csv"), &file(mark));
    }
    let message = desk.refusal("calibrate dash.csv --window 8", 2);
    assert!(message.contains("`--zero -`") && message.contains("`--missing -`"), "{message}");
    assert_eq!(fit(&desk, "dash.csv --zero -"), fit(&desk, "zero.csv"));
    assert_eq!(fit(&desk, "dash.csv --missing -"), fit(&desk, "gap.csv"));
    assert_eq!(fit(&desk, "account.csv"), fit(&desk, "zero.csv"));
    assert_read(oldest_first("date,level\n2023-01-01,–", |at| format!("{},{}", iso(at), level(at))), "");
}

#[test]
fn flags_and_brackets_hide_no_number() {
    let months = cells("\t", |at| format!("{}-{:02} ", month(at).0, month(at).1));
    let levels = cells("\t", |at| format!("{}.0 {}", level(at), ["", "p", "be"][at % 3]));
    assert_read(format!("freq,geo\\TIME_PERIOD\t{months}\t2023-01\nM,AT\t{levels}\t: c\n"), "");
    for currency in ["$", ""] {
        let sum = |at| match level(at) {
            level @ ..1000 => format!("{currency}({}.00)", 1000 - level),
            level => format!("{currency}{}.00", level - 1000),
        };
        assert_read(newest_first("date,profit", |at| format!("{}, {} ", iso(at), sum(at))), "--shift 1000");
    }
    let desk = Desk::new();
    for (cell, words) in [("(950)", "brackets"), ("1.2 k", "no unit")] {
        desk.write(
            "odd.csv",
            &oldest_first(&format!("date,level\n2023-01-01,{cell}"), |at| {
                format!("{},{}", iso(at), level(at))
            }),
        );
        let message = desk.refusal("calibrate odd.csv --window 8", 2);
        assert!(message.contains(words) && !message.contains("--missing"), "{message}");
    }
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    for strays in [&[41][..], &[20, 30]] {
        let row =
            |at| format!("{},{},{}", iso(at), level(at), if strays.contains(&at) { "\"late" } else { "" });
        assert_refused(
            oldest_first("date,R,note", row),
            "--column R",
            &format!("line {}: a quote", strays[0] + 2),
        );
    }
}

#[test]
fn a_range_takes_in_the_periods_that_it_names() {
    let row = |at| format!("{}-{:02}-15,{}", month(at).0, month(at).1, level(at));
    let file = shuffled("date,level\n2018-12-31,-999\n2023-01-01,5", row);
    for range in
        ["--from 2019 --until 2022", "--from 2019-01 --until 2022Q4", "--from 2019-01-15 --until 2022-12-15"]
    {
        assert_read(&file, range);
    }
    assert_read(
        shuffled("step,level\n-1,5\n48,5", |at| format!("{at},{}", level(at))),
        "--from 0 --until 47",
    );
    assert_refused(&file, "--from 2030", "within 2018-12-31 to 2023-01-01");
    assert_refused(&file, "--until 01/02/2020", "not clearly a time");
    let desk = desk();
    desk.write("long.csv", &(file + "2020-06-01,-99\n"));
    let keys = "data = 'long.csv'\nfrom = 2019-01-01\nuntil = 2022\nmissing = -99\nwindow = 8\nscale = 1e-3";
    let rules = "states = ['S']\nactions = ['a']\ndiscount = 0.5\ncost = 'shock'";
    desk.write("m.toml", &format!("{rules}\n[shock]\n{keys}"));
    let radius = &desk.json("check m.toml")["options"]["ambiguity"]["radius"];
    assert_eq!(*radius, fit(&desk, "clean.csv --scale 1e-3")[2]);
}

#[test]
fn a_relative_law_has_mean_one() {
    let desk = Desk::new();
    desk.write("falling.csv", &oldest_first("level", |at| (level(at) - 15 * at).to_string()));
    let numbers = |list: &Value| Vec::from_iter(list.as_array().unwrap().iter().map(|x| x.as_f64().unwrap()));
    for (options, expected) in
        [("", 1.0), ("--points 1", 1.0), ("--persistent", 1.0), ("--scale -2 --shift 5", 3.0)]
    {
        let line = format!("calibrate falling.csv --window 12 --relative {options}");
        let answer = desk.json(&line);
        let values = numbers(&answer["values"]);
        let mean = |law: &Value, of: &[f64]| numbers(law).iter().zip(of).map(|(p, x)| p * x).sum::<f64>();
        let mean = match answer["law"].as_array().filter(|rows| rows[0].is_array()) {
            // The value that is expected many steps ahead.
            Some(rows) => (0..2000).fold(values, |of, _| rows.iter().map(|row| mean(row, &of)).collect())[0],
            None => mean(&answer["law"], &values),
        };
        assert!((mean - expected).abs() < 1e-6, "{options}: {mean}");
        assert!((answer["mean"].as_f64().unwrap() - mean).abs() < 1e-9 && desk.text(&line).contains("Mean"));
    }
}

#[test]
fn a_log_of_populations_is_ordered_as_a_series_is() {
    let desk = Desk::new();
    let learn = "learn sis.toml --set learn.schedule=log --set learn.log=log.csv --set learn.updates=500";
    let row = |time: String, at: usize| format!("{time},{},{},{}", 12 - at % 11, at % 11, at % 2);
    desk.write("log.csv", &oldest_first("step,S,I,S.distance", |at| row(at.to_string(), at)));
    let expected = desk.json(learn);
    let times: [(&str, &dyn Fn(usize) -> String); 3] = [
        ("year,week", &|at| format!("{},{}", week(at, 2020).0, week(at, 2020).1)),
        ("Meldedatum", &iso),
        ("month", &|at| format!("{}-{}", MONTHS[at % 12], 66 + at / 12)),
    ];
    for (heading, time) in times {
        desk.write("log.csv", &shuffled(&format!("{heading},S,I,S.distance"), |at| row(time(at), at)));
        assert_eq!(desk.json(learn), expected, "{heading}");
    }
    let unclear = |at| row(format!("{}/1/{}", month(at).1, month(at).0), at);
    desk.write("log.csv", &newest_first("date,S,I,S.distance", unclear));
    assert!(desk.refusal(learn, 2).contains("ambiguous"));
}
