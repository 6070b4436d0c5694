use ciborium::Value;

use super::*;

/// Whether `new` has all that `old` has. A map may have gained keys.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Map(new), Value::Map(old)) => {
            old.iter().all(|(key, old)| new.iter().any(|(own, new)| own == key && holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

/// A field that was dropped, renamed or read as its default would not come back.
#[test]
fn version_1_files_are_read_whole() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../hedgefield-cli/tests/data");
    let files = ["study-version-1", "study-version-1-fitted"]
        .map(|study| Store::in_folder(&data.join(study)).list().unwrap());
    assert_eq!(files.each_ref().map(Vec::len), [2, 3]);
    for file in files.iter().flatten() {
        let again = if file.kind == UNITS {
            let Restored::<Batch>(batch) = file.read().unwrap();
            Value::serialized(&Writing(&batch))
        } else {
            Value::serialized(&file.read::<(Manifest, Option<usize>)>().unwrap())
        };
        assert!(holds(&again.unwrap(), &file.read().unwrap()), "{}", file.path.display());
    }
}
