//! Gives a file to every parser of its kind. The fuzzer and the tests of its findings share this.

use std::path::Path;

use sulcus::base::{Error, Progress, Result};
use sulcus::cohort::{Cohort, Options, Task, training_list};
use sulcus::evaluate::Predictions;
use sulcus::pipeline::{Case, Choices};

pub const KINDS: [&str; 4] = ["scans", "checkpoints", "models", "tables"];

fn scan(folder: &Path, bytes: &[u8]) -> Vec<Result<()>> {
    // Half of a pair is the only scan that is known by its name. The rest of the bytes are its voxels.
    let (header, image) = bytes.split_at(bytes.len().min(348));
    let files = [("scan", bytes), ("pair.hdr", header), ("pair.img", image), ("pair.mat", image)];
    let is_pair = bytes.get(344..347).is_some_and(|magic| magic == b"ni1" || magic == [0; 3]);
    let written =
        files[..if is_pair { 4 } else { 1 }].iter().map(|(name, bytes)| Ok(std::fs::write(folder.join(name), bytes)?));
    let mut outcomes: Vec<_> = written.collect();
    let read = |name| Case::read(&folder.join(name), Choices::default(), &Progress::default()).map(drop);
    outcomes.extend(["scan", "pair.hdr"].into_iter().take(1 + usize::from(is_pair)).map(read));
    outcomes
}

fn table(path: &Path) -> Vec<Result<()>> {
    let options = Options { cohort: path.into(), ..Options::default() };
    let course = Task::named("pmci-smci").ok();
    let cohort = |task| Cohort::read(&options, task, false, &Progress::default()).map(drop);
    let predictions = Predictions::read(path, None).map(drop);
    vec![cohort(None), cohort(course.as_ref()), predictions, training_list(path, &[]).map(drop)]
}

/// A refusal is as good as a reading, unless a panic lies behind it.
pub fn parse(kind: &str, bytes: &[u8], folder: &Path) -> Result<()> {
    let outcomes = if kind == "scans" {
        scan(folder, bytes)
    } else {
        let is_table = kind == "tables";
        let path = folder.join(if !is_table {
            "model"
        } else if bytes.starts_with(b"PK") {
            "table.xlsx"
        } else {
            "table.csv"
        });
        std::fs::write(&path, bytes)?;
        if is_table { table(&path) } else { vec![sulcus::models::load(&path).map(drop)] }
    };
    let is_fault = |error: &Error| error.to_string().contains("internal fault");
    outcomes.into_iter().filter_map(Result::err).find(is_fault).map_or(Ok(()), Err)
}
