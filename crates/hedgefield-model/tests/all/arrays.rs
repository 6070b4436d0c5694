//! Groups and arrays from data files and by label.

use hedgefield_model::{Diagnostic, Edit, Loaded, Source};
use serde_json::{Value, json};

use super::{WALK, assert_says, edit};

/// The base of these tests. Its line numbers matter.
const AGES: &str = r#"states = ["S", "I"]
actions = ["wait"]
horizon = 3
discount = 1

[groups]
age = ["0-4", "5-9", "10+"]
band = [0, 5, 10]
region = ["north", "south"]

[parameters]
x = { by = "region", values = { south = 2, North = 1 } }
"#;

/// Any code will do, since nothing is stepped. With it, no expression need use `x`, whose shape varies.
fn with_edits(text: &str, edits: &[Edit]) -> Result<Loaded, Diagnostic> {
    let source = Source { name: "model.toml".into(), text: text.into() };
    hedgefield_model::load_with(&source, edits, Some(&super::load(WALK, &[])?.model))
}

fn load(text: &str, edits: &[&str]) -> Result<Loaded, Diagnostic> {
    with_edits(text, &Vec::from_iter(edits.iter().map(edit)))
}

/// Loads the base with a table at `key`, whose other keys are `keys`.
fn with_table(key: &str, keys: &str, table: impl AsRef<[u8]>) -> Result<Loaded, Diagnostic> {
    let edits = [
        Edit::Set(format!("{key}={{ {keys} }}")),
        Edit::Table(format!("{key}.data=x.csv"), table.as_ref().into()),
    ];
    with_edits(AGES, &edits)
}

fn keys(loaded: &Loaded) -> Value {
    toml::from_str(&loaded.text()).unwrap()
}

fn read(keys: &str, table: impl AsRef<[u8]>) -> Result<Value, Diagnostic> {
    with_table("parameters.x", keys, table).map(|loaded| values(&loaded))
}

fn values(loaded: &Loaded) -> Value {
    keys(loaded)["parameters"]["x"]["values"].take()
}

#[track_caller]
fn assert_reads(keys: &str, tables: &[&str], expected: Value) {
    for table in tables {
        assert_eq!(read(keys, table).unwrap_or_else(|error| panic!("{table}\n{error}")), expected, "{table}");
    }
}

const LIST: &str = r#"by = "age""#;
const COLUMN: &str = r#"by = "age", column = "size""#;
const MATRIX: &str = r#"by = ["region", "age"]"#;
const BANDS: &str = r#"by = ["band", "band"]"#;
const STEPS: &str = r#"by = "step""#;

#[test]
fn a_column_is_matched_by_label_however_it_is_saved() {
    let tables = [
        "age,size\n0-4,1.5\n5-9,2\n10+,3\n",
        "Size,other,AGE\n3,7,10+\n1.5,7,0 – 4\n2,7,5-9\n",
        "Sizes, by age\n\nband;size\n5-9;2\n;\n0-4;1,5\n10+;3\nTotal;6,5\n\nSource: Office, 2024\n",
        "\"size\"\n\"10+\",3\n\"5-9\",2\n\"0-4\",1.5\n",
        "size\n1,5\n2\n3\n",
        "size\n1,5\n2,0\n3,0\n",
        "age   size\n0-4   1.5\n5-9     2\n10+     3\n",
    ];
    assert_reads(COLUMN, &tables, json!([1.5, 2.0, 3.0]));
    let lists = [
        "1.5\n2\n3",
        "size\n1.5\n2\n3",
        "1.5,2,3",
        "5-9,0-4,10+\n2,1.5,3",
        "10+,3\n0-4,1.5\n5-9,2",
        tables[0],
    ];
    assert_reads(LIST, &lists, json!([1.5, 2.0, 3.0]));
    let thousands =
        ["size\n\"1,250,300\"\n\"985,000\"\n7", "size\tshare\n1.250.300\t0,5\n985.000\t0,5\n7\t0"];
    assert_reads(COLUMN, &thousands, json!([1_250_300.0, 985_000.0, 7.0]));
    let wide = Vec::from_iter(
        "\u{feff}age\tsize\r\n0-4\t1.5\r\n5-9\t2\r\n10+\t3".encode_utf16().flat_map(u16::to_le_bytes),
    );
    assert_eq!(read(COLUMN, wide).unwrap(), json!([1.5, 2.0, 3.0]));
}

#[test]
fn a_matrix_may_have_labels_on_either_side_or_none() {
    let tables = [
        "1,2,3\n4,5,6.5\n",
        "region,0-4,5-9,10+\nnorth,1,2,3\nsouth,4,5,6.5\n",
        ",10+,0-4,5-9\nsouth,6.5,4,5\nnorth,3,1,2\n",
        "10+,0-4,5-9\nsouth,6.5,4,5\nnorth,3,1,2\n",
        "10+,0-4,5-9\n3,1,2\n6.5,4,5\n",
        "# 10+ 0-4 5-9\n3 1 2\n6.5 4 5\n",
        "0-4,5-9,10+,region\n1,2,3,north\n4,5,6.5,south\n",
        "South,4,5,6.5\nNorth,1,2,3\n",
        "age,south,north\n0-4,4,1\n5-9,5,2\n10+,6.5,3\n",
        "Contacts in 2020\n\n1;2;3\n\n4;5;6,5\n",
        "Contacts,,,,,\n,,0-4,5-9,10+,Total\n,north,1,2,3,6\n,south,4,5,6.5,15.5\n,Total,5,7,9.5,21.5\n",
    ];
    assert_reads(MATRIX, &tables, json!([[1.0, 2.0, 3.0], [4.0, 5.0, 6.5]]));
}

#[test]
fn numbers_are_labels_only_where_the_shape_shows_it() {
    let tables = [
        "1,2,3\n4,5,6\n7,8,9",
        ",0,5,10\n0,1,2,3\n5,4,5,6\n10,7,8,9",
        "0,0,10,5\n10,7,9,8\n0,1,3,2\n5,4,6,5",
        "10.0,5.0,0.0\n3,2,1\n6,5,4\n9,8,7",
        "10,7,8,9\n0,1,2,3\n5,4,5,6",
    ];
    assert_reads(BANDS, &tables, json!([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]));
    assert_says(
        read(BANDS, "0,5,10\n1,2,3\n4,5,6"),
        &["x.csv:1", "first row could be numbers, or the labels"],
    );
    assert_says(read(BANDS, "0,1,2\n5,3,4\n10,5,6"), &["first column could be numbers"]);
    assert_says(read(r#"by = ["step", "band"]"#, "0,5,10\n1,2,3\n4,5,6\n7,8,9"), &["first row could be"]);
    let (column, ranked) = (r#"by = "band", column = "size""#, "rank,size\n10,3\n0,1\n5,2");
    assert_says(read(column, ranked), &["`rank` may hold the labels of `band`", "index"]);
    assert_reads(&format!(r#"{column}, index = "rank""#), &[ranked], json!([1.0, 2.0, 3.0]));
    assert_reads(column, &["band,size\n10,3\n0,1\n5,2"], json!([1.0, 2.0, 3.0]));
}

#[test]
fn a_long_table_has_a_column_for_each_group() {
    let (pairs, moves) = (
        r#"by = ["region", "region"], column = "n""#,
        "from,n,to\nsouth,3,north\nnorth,1,north\nnorth,2,south\n",
    );
    let whole = format!("{moves}south,4,south");
    assert_reads(pairs, &[&whole], json!([[1.0, 2.0], [3.0, 4.0]]));
    assert_reads(&format!(r#"{pairs}, index = ["to", "from"]"#), &[&whole], json!([[1.0, 3.0], [2.0, 4.0]]));
    assert_says(read(pairs, moves), &["no row for `south`, `south`"]);
    assert_says(
        read(pairs, format!("{whole}\nnorth,5,south")),
        &["x.csv:6", "`north`, `south` is also on line 4"],
    );
    let weeks = "step,region,n\n0,south,4\n0,north,1\n1,north,2\n1,south,5\n2,north,3\n2,south,6";
    assert_reads(
        r#"by = ["region", "step"], column = "n""#,
        &[weeks],
        json!([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]),
    );
    assert_reads(
        r#"by = ["step", "region"], column = "n""#,
        &[weeks],
        json!([[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]),
    );
}

#[test]
fn steps_are_the_rows_in_order() {
    let tables = [
        "7\n8\n9",
        "doses\n7\n8\n9",
        "week,doses\n1,7\n2,8\n3,9",
        "2026-01-05,7\n2026-01-12,8\n2026-01-19,9",
        "7,8,9",
    ];
    assert_reads(STEPS, &tables, json!([7.0, 8.0, 9.0]));
    let tables = ["1,4\n2,5\n3,6", "week,south,north\n1,4,1\n2,5,2\n3,6,3", "north,1,2,3\nsouth,4,5,6"];
    assert_reads(r#"by = ["step", "region"]"#, &tables, json!([[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]));
    assert_reads(
        r#"by = ["region", "step"]"#,
        &["1,2,3\n4,5,6", tables[1], tables[2]],
        json!([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]),
    );
    assert_says(read(STEPS, "doses\n7\n8"), &["x.csv:3", "ends after 2 steps, and the horizon is 3"]);
    assert_says(read(STEPS, "7\n8\n\n9\n10"), &["x.csv:3", "missing number"]);
    assert_says(read(STEPS, "NA\n7\n8\n9"), &["x.csv:1", "step 0 is `NA`"]);
    assert_says(read(STEPS, "7x\n7\n8\n9"), &["x.csv:1", "step 0 is `7x`"]);
    assert_says(read(STEPS, "step,n\n0,7\n2,8\n3,9"), &["x.csv:3", "`2` does not follow `0`"]);
    let newest_first = "day,n\n2026-01-19,9\n2026-01-12,8\n2026-01-05,7";
    assert_says(read(r#"by = "step", column = "n""#, newest_first), &["x.csv:3", "does not follow"]);
}

#[test]
fn a_fault_is_at_its_line_and_cell() {
    for (keys, table, phrases) in [
        (
            MATRIX,
            "1,2\n3,4\n5,6",
            &["x.csv:1", "parameters.x", "are 3 by 2", "2 for `region` by 3 for `age`"][..],
        ),
        (MATRIX, "1,2,3\n4,,6", &["x.csv:2", "column 2", "`south`, `5-9` is empty"]),
        (MATRIX, "1,2,3\n4,5", &["x.csv:2", "column 3", "is empty"]),
        (MATRIX, "1,two,3\n4,5,6", &["x.csv:1", "column 2", "`two`, which is not a number"]),
        (MATRIX, "1,2,3\n4,5,inf", &["x.csv:2", "not a number"]),
        (
            MATRIX,
            ",0-4,5-9,10+\nnorth,1,2,3\nsouht,4,5,6",
            &["x.csv:3", "`souht` is not a label of `region`", "mean `south`"],
        ),
        (
            MATRIX,
            ",0-4,05-Sep,10+\nnorth,1,2,3\nsouth,4,5,6",
            &["column 3", "lacks `5-9`", "a spreadsheet turns"],
        ),
        (MATRIX, ",0-4,5-9,5-9\nnorth,1,2,3\nsouth,4,5,6", &["column 4", "also in column 3"]),
        (MATRIX, ",0-4,5-9\nnorth,1,2\nsouth,4,5", &["lacks `10+` of `age`"]),
        (MATRIX, "", &["no numbers"]),
        (COLUMN, "age,size\n0-4,1\n9/5/2026,2\n10+,3", &["x.csv:3", "a spreadsheet turns"]),
        (COLUMN, "age,size\n0-4,1\n5-9,2\n0-4,3", &["x.csv:4", "`0-4` is also on line 2"]),
        (
            COLUMN,
            "who,size\nbaby,1\nchild,2\nadult,3",
            &["`baby` is not a label", "lacks `0-4`, `5-9`, `10+`"],
        ),
        (COLUMN, "age,sizes\n0-4,1", &["no column `size`", "mean `sizes`"]),
        (COLUMN, "age,size\n0-4,1\n5-9,2\n10+", &["x.csv:4", "`10+` is empty"]),
        (COLUMN, "size\n1\n2", &["2 rows", "3 labels"]),
        (COLUMN, "age,size\n0-4,\"1,500\"\n5-9,2\n10+,3", &["x.csv:2", "decimals or thousands"]),
        (r#"by = "aeg""#, "1", &["`aeg` is not a group", "mean `age`"]),
    ] {
        assert_says(read(keys, table), phrases);
    }
    assert_says(
        load(&AGES.replace("values = { south = 2, North = 1 }", "data = \"none.csv\""), &[]),
        &["model.toml:12", "cannot read none.csv"],
    );
}

#[test]
fn a_group_has_the_distinct_labels_of_a_column() {
    let group = |table: &[u8]| {
        with_table("groups.age", r#"column = "Alter""#, table)
            .map(|loaded| keys(&loaded)["groups"]["age"].take())
    };
    assert_eq!(group(b"alter;n\nsp\xe4t;1\nfr\xfch;2\nsp\xe4t;3\nTotal;6").unwrap(), json!(["spät", "früh"]));
    assert_eq!(group(b"Alter\n0 to 4\n5 to 9\n").unwrap(), json!(["0 to 4", "5 to 9"]));
    assert_says(group(b"Alter\n0-4\n09-May\nOct-14"), &["x.csv:3", "groups.age", "a spreadsheet turns"]);
    assert_says(group(b"Alter\nyoung\nYoung"), &["x.csv:3", "`Young` is nearly `young`"]);
    assert_says(group(b"Alter,n\nyoung,1\n,2"), &["x.csv:3", "label is missing"]);
}

#[test]
fn values_may_be_given_by_label() {
    assert_eq!(values(&load(AGES, &[]).unwrap()), json!([1.0, 2.0]));
    assert_eq!(values(&load(AGES, &["parameters.x.values.south=5"]).unwrap()), json!([1.0, 5.0]));
    let by_step =
        r#"parameters.x={ by = ["region", "step"], values = { south = [4, 5, 6], north = [1, 2, 3] } }"#;
    assert_eq!(values(&load(AGES, &[by_step]).unwrap()), json!([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]));
    assert_says(load(&AGES.replace("south = 2, ", ""), &[]), &["model.toml:12", "no number for `south`"]);
    assert_says(load(&AGES.replace("south = 2", "suoth = 2"), &[]), &["model.toml:12:33", "mean `south`"]);
    assert_says(
        load(&AGES.replace("south = 2", "south = \"2\""), &[]),
        &["model.toml:12:41", "finite number"],
    );
}

#[test]
fn an_edit_displaces_or_amends_the_files_form() {
    let on = |text: &str, edits: &[Edit]| values(&with_edits(text, edits).unwrap());
    let data = Edit::Table("parameters.x.data=x.csv".into(), b"7\n8"[..].into());
    assert_eq!(on(AGES, std::slice::from_ref(&data)), json!([7.0, 8.0]));
    let filed = &AGES.replace("values = { south = 2, North = 1 }", r#"data = "none.csv""#);
    assert_eq!(on(filed, &[Edit::Set("parameters.x.values=[3.0, 4.0]".into())]), json!([3.0, 4.0]));
    assert_eq!(on(filed, &[data, Edit::Set("parameters.x.values.south=9".into())]), json!([7.0, 9.0]));
}

#[test]
fn a_million_numbers_load_again_from_the_text() {
    let labels = Vec::from_iter(0..1000);
    let text = AGES.replace("[0, 5, 10]", &format!("{labels:?}"));
    let number = |row: usize, column: usize| (1000 * row + column) as f64 / 7e6;
    let row =
        |row| Vec::from_iter(labels.iter().map(|&column| number(row, column).to_string())).join(",") + "\n";
    let table: String = labels.iter().copied().map(row).collect();
    let edits = [
        Edit::Set(format!("parameters.x={{ {BANDS} }}")),
        Edit::Table("parameters.x.data=x.csv".into(), table.as_bytes().into()),
    ];
    let loaded = with_edits(&text, &edits).unwrap();
    assert!(loaded.text().ends_with(&format!("{:?}, {:?}]] }}\n", number(999, 998), number(999, 999))));
    assert_eq!(loaded.edited(&[], None).unwrap().text(), loaded.text());
}

#[test]
fn the_meaning_is_the_numbers_and_the_order_of_labels() {
    let meaning = |edits: &[&str]| load(AGES, edits).unwrap().meaning();
    let own = meaning(&[]);
    assert_eq!(own, with_table("parameters.x", r#"by = ["region"]"#, "south,2\nnorth,1").unwrap().meaning());
    assert_eq!(own, meaning(&[r#"groups.band=["0", "5", "10"]"#]));
    assert_ne!(own, meaning(&["groups.band=[5, 0, 10]"]));
    assert_ne!(own, meaning(&["groups.band", "groups.band=[0, 5, 10]"]));
    assert_eq!(meaning(&["final_cost=2 * I['0-4']"]), meaning(&["final_cost=2*I[ '0-4' ]"]));
    let starts = ["start.S=1", "start.S['0-4']=2"];
    assert_ne!(meaning(&starts), meaning(&[starts[1], starts[0]]));
    let levers = ["levers.a={ levels = [0, 1] }", "levers.b={ levels = [0, 2] }"];
    assert_ne!(meaning(&levers), meaning(&[levers[1], levers[0]]));
}
