//! An evaluation's folder: going on in it, sharing it, and opening an old one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sulcus::evaluate::{Note, Notes, Store};
use sulcus::models::{self, Output};
use sulcus::volume::Volume;
use tempfile::{TempDir, tempdir};

use super::{column, done, evaluate, imported, read, refused, study, write};
use crate::command_line::run;
use crate::support::save;

fn only_results(folder: &Path) -> PathBuf {
    let files: Vec<_> = std::fs::read_dir(folder.join("results")).unwrap().collect();
    assert_eq!(files.len(), 1);
    files[0].as_ref().unwrap().path()
}

#[track_caller]
fn assert_same(folder: &TempDir, [first, second]: [&str; 2]) {
    for name in ["predictions.csv", "metrics.json", "plots/roc.svg"] {
        assert_eq!(read(folder, &format!("{first}/{name}")), read(folder, &format!("{second}/{name}")), "{name}");
    }
}

#[test]
fn an_interrupted_evaluation_goes_on_where_it_stopped() {
    let folder = study(10);
    let scored =
        |out: &str| evaluate(&folder, &format!("labels.csv --model m.safetensors --out {out}"))["scored"].take();
    assert_eq!(scored("alone"), 10);

    // What a kill leaves: four results, half of the fifth, and no figures.
    evaluate(&folder, "labels.csv --model m.safetensors --out broken --shard 1/2");
    let results = only_results(&folder.path().join("broken"));
    let lines = std::fs::read(&results).unwrap();
    std::fs::write(&results, &lines[..lines.len() - 40]).unwrap();
    refused(&folder, "group broken --out map.nii.gz", 1, "it is not finished");
    assert_eq!([scored("broken"), scored("broken")], [6, 0]);
    assert_same(&folder, ["alone", "broken"]);

    std::fs::write(folder.path().join("3.nii"), std::fs::read(folder.path().join("0.nii")).unwrap()).unwrap();
    assert_eq!(scored("broken"), 1);
    let shares = column(&folder, "broken", "p_lesion");
    assert!(shares[3] == shares[0] && shares[3] != column(&folder, "alone", "p_lesion")[3]);

    imported(&folder, "m", Output::classes(&["control", "lesion"]), 1);
    assert_eq!(evaluate(&folder, "labels.csv --model m.safetensors --out broken --shard 2/2")["waiting"], 5);
    assert!(!folder.path().join("broken/metrics.json").exists(), "the other model's figures are gone");
}

#[test]
fn four_shards_at_once_give_what_one_run_gives() {
    let folder = study(10);
    let scans = Vec::from_iter((0..10).map(|number| format!("{number}.nii"))).join(" ");
    let classify = format!("classify {scans} --prepared --model m.safetensors --csv");
    evaluate(&folder, "labels.csv --model m.safetensors --out alone");
    done(&folder, &format!("{classify} alone.csv"));

    let shard = |number: usize| {
        let options = format!("--out shared --cache cache --shard {number}/4");
        let scored = evaluate(&folder, &format!("labels.csv --model m.safetensors {options}"))["scored"].take();
        assert_eq!(scored, run(&folder, &format!("{classify} shared.csv --shard {number}/4")).records.len());
        scored
    };
    let scored = std::thread::scope(|scope| {
        [1, 2, 3, 4].map(|number| scope.spawn(move || shard(number))).map(|job| job.join().unwrap())
    });
    assert_eq!(scored, [3, 3, 2, 2]);
    assert_same(&folder, ["alone", "shared"]);
    assert_eq!(read(&folder, "alone.csv"), read(&folder, "shared.csv"));

    // The parts that another model's jobs left are not joined to this one's.
    imported(&folder, "m", Output::classes(&["control", "lesion"]), 1);
    assert!(run(&folder, &format!("{classify} shared.csv --shard 1/4")).errors.contains("the last shard to finish"));
    assert_eq!(read(&folder, "alone.csv"), read(&folder, "shared.csv"));
    refused(&folder, &format!("{classify} shared.csv --shard 0/4"), 2, "the first is 1");
}

#[test]
fn nothing_else_in_a_folder_is_overwritten() {
    let folder = study(4);
    write(&folder, "predictions.csv", "mine");
    refused(&folder, "evaluate labels.csv --model m.safetensors --prepared --out .", 1, "would be overwritten");
    assert_eq!(read(&folder, "predictions.csv"), "mine");

    std::fs::create_dir_all(folder.path().join("out/results/older")).unwrap();
    evaluate(&folder, "labels.csv --model m.safetensors --out out");
    write(&folder, "other.csv", read(&folder, "labels.csv"));
    refused(&folder, "evaluate other.csv --model m.safetensors --prepared --out out", 1, "holds the evaluation of");
}

#[test]
fn notes_are_kept_and_exported_as_text_that_no_spreadsheet_runs() {
    let folder = study(4);
    let out = folder.path().join("out");
    evaluate(&folder, "labels.csv --model m.safetensors --out out");
    let note =
        |person: &str, flagged, text: &str| BTreeMap::from([(person.into(), Note { flagged, text: text.into() })]);
    let changes = [
        note("=p0", true, "@SUM(A1), \"a\"\nb"),
        note("=p1", true, ""),
        note("=p2", false, "-1"),
        note("=p1", false, ""),
    ];
    changes.iter().for_each(|change| Notes::save(&out, change).unwrap());

    imported(&folder, "other", Output::classes(&["control", "lesion", "+more"]), 1);
    evaluate(&folder, "labels.csv --model other.safetensors --out out");
    assert_eq!(column(&folder, "out", "flagged"), ["yes", "no", "no", "no"]);
    assert_eq!(column(&folder, "out", "note"), ["@SUM(A1), \"a\"\nb", "", "-1", ""]);
    let mut table = csv::ReaderBuilder::new().has_headers(false).from_path(out.join("predictions.csv")).unwrap();
    let cells: Vec<String> =
        table.records().flat_map(|row| row.unwrap().deserialize::<Vec<_>>(None).unwrap()).collect();
    assert!(cells.contains(&"'=p0".into()) && !cells.iter().any(|cell| cell.starts_with(['=', '+', '-', '@'])));

    write(&folder, "out/notes.json", "{\"version\": 1, \"subj");
    refused(&folder, "evaluate labels.csv --model m.safetensors --prepared --out out", 1, "notes.json: it is damaged");
    assert!(Notes::save(&out, &changes[0]).is_err(), "what can still be mended is not written over");
}

/// Every later release must open this model and this folder, and know the model's subjects by their IDs and their voxels.
#[test]
fn model_format_4_and_evaluation_format_1_open() {
    let (fixtures, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"), tempdir().unwrap());
    let (old, model) = (fixtures.join("evaluation-format-1"), folder.path().join("m.safetensors"));
    let terms = Store::terms_in(&old).unwrap().unwrap();
    assert_eq!((terms.data.cohort.to_str(), terms.data.prepared, terms.seed), (Some("/study/labels.csv"), true, 7));
    assert_eq!(terms.models, [Path::new("/study/model-format-4.safetensors")]);

    std::fs::copy(fixtures.join("model-format-4.safetensors"), &model).unwrap();
    let grid = models::load(&model).unwrap().description.recipe.grid();
    for scan in [1, 5, 6, 7, 8, 9] {
        // Its scans were stored from left to right, and its grid runs the other way.
        let value = |[i, j, k]: [usize; 3]| (((grid.shape[0] - 1 - i) * 7 + j * 3 + k * k * (scan + 1)) % 23) as f32;
        save(folder.path(), &format!("{scan}.nii"), &Volume::from_fn(grid, value));
    }
    let rows =
        "a,1.nii,lesion\nb,5.nii,lesion\np0,8.nii,control\np4,9.nii,control\np6,6.nii,control\np7,7.nii,lesion\n";
    write(&folder, "labels.csv", format!("participant_id,path,diagnosis\n{rows}"));
    evaluate(&folder, "labels.csv --model m.safetensors --out out");
    assert_eq!(column(&folder, "out", "seen"), ["trained on", "selected on", "trained on", "selected on", "no", "no"]);

    // A result is named by its file's place and time, so the old ones are given the names of the new.
    let lines = |path: &Path| -> Vec<(String, Value)> {
        std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let (results, mut earlier) = (only_results(&folder.path().join("out")), lines(&only_results(&old)));
    earlier.sort_by_key(|(_, outcome)| outcome["status"] == "ok");
    let renamed = lines(&results).into_iter().zip(earlier).map(|(new, old)| format!("{}\n", json!([new.0, old.1])));
    std::fs::write(&results, renamed.collect::<String>()).unwrap();
    std::fs::copy(old.join("notes.json"), folder.path().join("out/notes.json")).unwrap();
    let again = run(&folder, "evaluate labels.csv --model m.safetensors --prepared --out out").records.remove(0);
    assert_eq!([&again["scored"], &again["counts"]["withheld"]], [1, 1], "only the unreadable one is tried again");
    assert_eq!(column(&folder, "out", "note")[5], "Moved in the scanner");

    write(&folder, "out/evaluation.json", r#"{"version": 2}"#);
    refused(&folder, "group out --out map.nii.gz", 1, "it is in format 2");
}
