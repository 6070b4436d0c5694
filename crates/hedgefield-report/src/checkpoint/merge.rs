//! Gathering the shards of one study from their folders.

use std::path::{Path, PathBuf};

use super::lock::FolderLock;
use super::store::{self, MANIFEST, Store, StoreFile};
use super::{Checkpoint, CheckpointError, Finished, Manifest, Shard};
use crate::{Format, StudyFolder};

/// The most missing units that a message lists.
const MAX_NAMED: usize = 5;

/// Writes the study whose shards are in `folders` to `out`. The shards' results stay where they are.
pub fn merge(folders: &[PathBuf], out: &Path, formats: &[Format]) -> Result<Finished, CheckpointError> {
    let mut found: Vec<(&PathBuf, Vec<StoreFile>)> = Vec::new();
    for folder in folders {
        let files = latest(folder)?;
        if let Some((first, _)) =
            found.first().filter(|(_, first)| first[0].fingerprint != files[0].fingerprint)
        {
            return Err(CheckpointError::Refused(format!(
                "{} and {} hold shards of different studies: the model, its options or the sweep changed between them\n\
                 help: run the outdated shards again, with --fresh",
                first.display(),
                folder.display()
            )));
        }
        found.push((folder, files));
    }
    let files: Vec<StoreFile> = found.into_iter().flat_map(|(_, files)| files).collect();
    let no_manifest =
        || CheckpointError::Refused("the study's .roster file is missing\nhelp: run any shard again".into());
    let file = files.iter().find(|file| file.kind == MANIFEST).ok_or_else(no_manifest)?;
    let (manifest, shards): (Manifest, Option<usize>) = file.read()?;
    if !manifest.is_well_formed(shards) {
        return Err(file.refuse("it describes no study; delete it, and run any shard again"));
    }
    let mut checkpoint = Checkpoint::in_memory(manifest);
    checkpoint.read(&files)?;
    if checkpoint.done() < checkpoint.manifest.count() {
        return Err(CheckpointError::Refused(missing(&checkpoint, shards)));
    }
    let (fingerprint, folder, store) =
        (checkpoint.fingerprint.clone(), StudyFolder::prepare(out)?, Store::in_folder(out));
    let _lock = FolderLock::take(out, &fingerprint)?;
    let finished = checkpoint.publish(Some(&folder), formats)?;
    let left = store.list()?;
    let unfinished = store::unfinished(&left);
    store.remove(|other| other != fingerprint && !unfinished.contains(other))?;
    if unfinished.contains(&*fingerprint) {
        store.write(&fingerprint, store::MERGED, &())?;
    }
    Ok(finished)
}

/// The files of a folder's unfinished study or, failing that, of its merged one. There is at least one.
fn latest(folder: &Path) -> Result<Vec<StoreFile>, CheckpointError> {
    let refuse = |problem| Err(CheckpointError::Refused(format!("{} {problem}", folder.display())));
    let mut files = Store::in_folder(folder).list()?;
    let unfinished = Vec::from_iter(store::unfinished(&files));
    let fingerprint = match (&unfinished[..], files.first()) {
        ([only], _) => only.to_string(),
        ([], Some(merged)) => merged.fingerprint.clone(),
        ([], None) if !folder.is_dir() => {
            return refuse("is not a folder\nhelp: name the --out of each shard");
        }
        ([], None) => return refuse("holds no shards\nhelp: name the --out of `hedgefield run --shard I/N`"),
        _ => {
            return refuse(
                "holds shards of different studies: the model changed while they ran\nhelp: run them again, with --fresh",
            );
        }
    };
    files.retain(|file| file.fingerprint == fingerprint);
    Ok(files)
}

fn missing(checkpoint: &Checkpoint, shards: Option<usize>) -> String {
    let manifest = &checkpoint.manifest;
    let (places, units): (Vec<_>, Vec<_>) =
        manifest.units().enumerate().filter(|(_, unit)| !checkpoint.results.contains_key(unit)).unzip();
    let mut text =
        format!("the study is not finished: it lacks {} of its {} units", units.len(), manifest.count());
    text.extend(units.iter().take(MAX_NAMED).map(|&unit| format!("\n  {}", manifest.describe(unit))));
    text.extend((units.len() > MAX_NAMED).then(|| format!("\n  and {} more", units.len() - MAX_NAMED)));
    let Some(of) = shards else { return text + "\nhelp: run the study again; it resumes where it stopped" };
    let total = manifest.count();
    let lacks = |shard: &Shard| {
        let range = shard.range(total);
        places
            .get(places.partition_point(|&place| place < range.start))
            .is_some_and(|place| range.contains(place))
    };
    let late: Vec<_> = Shard::all(of).filter(lacks).collect();
    let names: Vec<_> = late.iter().map(Shard::to_string).collect();
    let numbers: Vec<_> = late.iter().map(|shard| shard.number.to_string()).collect();
    format!(
        "{text}\nmissing or unfinished shards: {}\nhelp: name their folders too, or run them (with Slurm, --array={})",
        names.join(", "),
        numbers.join(",")
    )
}
