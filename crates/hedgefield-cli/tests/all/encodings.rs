//! Files as other programs save them: their encodings, workbooks, accents and ways to write a number.

use std::fs;

use crate::Desk;
use crate::tables::{assert_read, iso, level, newest_first};

fn windows(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).unwrap()).collect()
}

fn unicode_text(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn excels_encodings_are_ordinary() {
    for name in ["Fälle", "Año", "°C", "µg/m³", "£", "Décès", "Größe", "Beløb"] {
        let text = newest_first(&format!("Datum;{name}"), |at| format!("{};{}", iso(at), level(at)));
        assert_read(windows(&text), &format!("--column {name}"));
        assert_read(unicode_text(&text.replace(';', "\t")), &format!("--column {name}"));
    }
    // The first letter beyond ASCII comes many pieces into the file.
    let rows = (0..30_000).map(|at| format!("s{at},go,s{at},1,1\n"));
    let text = format!("state,action,next,p,reward\n{}früh,go,s0,1,3\n", String::from_iter(rows));
    let desk = Desk::new();
    for bytes in [windows(&text), unicode_text(&text), text.into_bytes()] {
        fs::write(desk.path("m.csv"), bytes).unwrap();
        let value = desk.json("solve m.csv --set discount=0.5 --set start=früh")["value"].as_f64().unwrap();
        assert!((value - 4.0).abs() < 1e-6);
    }
}

#[test]
fn a_workbook_is_called_a_workbook() {
    let desk = Desk::new();
    for (name, start) in [
        ("book.xlsx", &b"PK\x03\x04\0\0[Content_Types].xml"[..]),
        ("book.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0"),
        ("renamed.csv", b"PK\x03\x04\0\0mimetypeapplication/vnd.oasis.opendocument.spreadsheet"),
    ] {
        fs::write(desk.path(name), start).unwrap();
        for command in ["calibrate", "solve"] {
            assert!(desk.refusal(&format!("{command} {name}"), 2).contains("workbook"), "{command} {name}");
        }
    }
}

#[test]
fn an_mdp_may_have_fractions_and_grouped_digits() {
    let desk = Desk::new();
    let value = |reward: &str| {
        let rows = format!("play,roll,play,1/3,{reward}\nplay,roll,over,2/3,{reward}\nover,rest,over,1,0");
        desk.write("m.csv", &format!("state,action,next_state,probability,reward\n{rows}"));
        desk.json("solve m.csv --set discount=0.75 --set start=play")["value"].as_f64().unwrap()
    };
    assert!((value("3") - 4.0).abs() < 1e-6 && (value("\"3,000.00\"") - 4000.0).abs() < 1e-3);
    desk.write("m.csv", "state;action;next;p;reward\na;go;a;1;1.500\n");
    assert!(desk.refusal("solve m.csv --set discount=0.5", 2).contains("decimals or thousands"));
}

#[test]
fn an_accent_that_is_typed_another_way_makes_no_new_label() {
    let desk = Desk::new();
    let rows = "a,arrêt,a,1\n".repeat(200);
    desk.write("log.csv", &format!("state,action,next_state,reward\n{rows}a,arre\u{302}t,a,9\n"));
    let message = desk.refusal("learn log.csv --set average=true --set learn.schedule=log", 2);
    assert!(message.contains("line 202") && message.contains("slip"), "{message}");
}
