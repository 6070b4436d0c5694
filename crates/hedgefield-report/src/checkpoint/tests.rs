use super::*;

/// A field that was dropped, renamed or read as its default would change the bytes.
#[test]
fn version_1_files_are_read_whole_and_written_alike() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../hedgefield-cli/tests/data");
    let files = Store::in_folder(&data.join("study-version-1-fitted")).list().unwrap();
    assert_eq!(files.len(), 3);
    for file in files {
        let again = if file.kind == UNITS {
            let Restored::<Batch>(batch) = file.read().unwrap();
            store::encode(&file.fingerprint, &Writing(&batch))
        } else {
            store::encode(&file.fingerprint, &file.read::<(Manifest, Option<usize>)>().unwrap())
        };
        assert!(again == std::fs::read(&file.path).unwrap(), "{}", file.path.display());
    }
}
