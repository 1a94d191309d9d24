//! The contract that scripts rely on.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use sulcus::anatomy::Recipe;
use sulcus::volume::Volume;
use tempfile::{TempDir, tempdir};

use crate::formats::open;
use crate::support::{aged_model, block, head_with_lesion, lesion_detector, noise, save, save_model};

pub struct Run {
    pub status: i32,
    pub records: Vec<Value>,
    pub errors: String,
}

/// Its catalogue is in `library` there.
pub fn run(folder: &TempDir, arguments: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sulcus"));
    let output = command
        .current_dir(folder)
        .env("SULCUS_MODELS", folder.path().join("library"))
        .env("no_proxy", "127.0.0.1")
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .args(arguments.split(' '))
        .arg("--json")
        .output()
        .unwrap();
    let records =
        String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    Run { status: output.status.code().unwrap(), records, errors: String::from_utf8(output.stderr).unwrap() }
}

/// A wide CNN that needs the age as `m.safetensors`, and a scan on its grid under each of `names`.
fn prepared(names: &[&str]) -> TempDir {
    let (folder, grid) = (tempdir().unwrap(), Recipe::liu().grid());
    save_model(folder.path(), "m", &aged_model().folded().unwrap());
    names
        .iter()
        .zip(0..)
        .for_each(|(name, seed)| drop(save(folder.path(), name, &Volume::new(grid, noise(grid.voxel_count(), seed)))));
    folder
}

#[test]
fn one_bad_scan_does_not_stop_a_batch() {
    let folder = prepared(&["=good.nii"]);
    save(folder.path(), "small.nii", &block());
    let done = run(
        &folder,
        "classify missing.nii =good.nii small.nii --prepared --model m.safetensors --age 70 --csv out.csv",
    );
    assert_eq!(done.status, 3);
    assert_eq!(
        done.records.iter().map(|record| record["status"].as_str().unwrap()).collect::<Vec<_>>(),
        ["unreadable", "ok", "withheld"]
    );
    for record in &done.records {
        let ok = record["status"] == "ok";
        assert!(["label", "logits", "probabilities"].iter().all(|field| record.get(field).is_some() == ok));
        assert_eq!(record["reasons"].as_array().unwrap().is_empty(), ok);
        assert!(record["trained_on"].as_str().unwrap().starts_with("Untrained"));
    }
    let total: f64 = done.records[1]["probabilities"].as_array().unwrap().iter().filter_map(Value::as_f64).sum();
    assert!((total - 1.0).abs() < 1e-6);
    let table = std::fs::read_to_string(folder.path().join("out.csv")).unwrap();
    assert!(table.starts_with("path,status,label,p_CN,p_MCI,p_AD,") && table.contains("\n'=good.nii,ok,"), "{table}");
}

#[test]
fn a_model_that_uses_age_gives_nothing_without_a_plausible_one() {
    let folder = prepared(&["a.nii"]);
    let classify = |options: &str| {
        run(&folder, &format!("classify a.nii --prepared --model m.safetensors {options}")).records.remove(0)
    };
    for options in ["--threads 1", "--age 7", "--age 700", "--age -70"] {
        assert!(classify(options)["reasons"][0].as_str().unwrap().contains("age"));
    }
    assert_ne!(classify("--age 60")["logits"], classify("--age 85")["logits"]);
    assert_eq!(classify("--age 60")["logits"], classify("--age 60 --threads 1")["logits"]);
}

#[test]
fn scans_with_one_stem_each_get_their_maps() {
    let folder = prepared(&["a/t1.nii", "b/T1.nii", "t1-2.nii"]);
    let done = run(
        &folder,
        "explain a/t1.nii b/T1.nii t1-2.nii --prepared --model m.safetensors --age 70 --layer block3 --space layer --out maps",
    );
    assert_eq!(done.status, 0, "{}", done.errors);
    let maps =
        ["t1", "T1-3", "t1-2"].map(|stem| open(&folder.path().join(format!("maps/{stem}_gradcam.nii.gz"))).unwrap());
    assert_eq!(std::fs::read_dir(folder.path().join("maps")).unwrap().count(), 3);
    assert_ne!(maps[0].statistics.sum, maps[1].statistics.sum);
    assert_eq!((maps[0].grid.shape, maps[0].grid.position([0; 3]).into()), ([17; 3], [49.5, -67.5, -31.5]));
}

#[test]
fn a_raw_head_is_prepared_and_explained_on_its_own_grid() {
    let (folder, head) = (tempdir().unwrap(), head_with_lesion().reordered("ASL".parse().unwrap()));
    save(folder.path(), "sub.01.nii.gz", &head);
    save_model(folder.path(), "m", &lesion_detector("resattnet18"));
    let done = run(&folder, "prepare sub.01.nii.gz --recipe zhang --out out");
    assert!((done.records[0]["mni_from_world"][0][0].as_f64().unwrap() - 1.0).abs() < 0.02);
    assert_eq!(run(&folder, "explain sub.01.nii.gz --model m.safetensors --layer stage1 --out out").status, 0);
    let grid_of = |ending: &str| open(&folder.path().join(format!("out/sub.01_{ending}.nii.gz"))).unwrap().grid;
    assert_eq!(grid_of("input"), Recipe::zhang().grid());
    assert!(["mask", "labels", "gradcam"].iter().all(|ending| grid_of(ending).matches(head.grid(), 1e-3)));
    let table = std::fs::read_to_string(folder.path().join("out/sub.01_regions.csv")).unwrap();
    assert!(
        table.starts_with("label,region,mean,max,volume_ml\n") && table.lines().nth(1).unwrap().contains(",Right "),
        "{table}"
    );
}

#[test]
fn clinicas_output_is_not_registered_again() {
    let folder = prepared(&["sub-01_space-Ixi549Space_T1w.nii.gz"]);
    save_model(folder.path(), "affine", &lesion_detector("resattnet18"));
    let status = |model| {
        run(&folder, &format!("classify sub-01_space-Ixi549Space_T1w.nii.gz --age 70 --model {model}.safetensors"))
            .status
    };
    assert_eq!([status("m"), status("affine")], [0, 3]);
}

#[test]
fn a_result_names_its_device_and_one_that_is_missing_is_an_error() {
    let folder = prepared(&["a.nii"]);
    let listed = run(&folder, "devices --quick");
    assert_eq!((listed.status, listed.records.len()), (0, 3));
    let classify = |device: &str| {
        run(&folder, &format!("classify a.nii --prepared --age 70 --model m.safetensors --device {device}"))
    };
    let mut best = "cpu";
    for record in &listed.records {
        let name = record["device"].as_str().unwrap();
        let done = classify(name);
        if record["status"] == "ok" {
            assert_eq!((done.status, &done.records[0]["device"]), (0, &record["device"]));
            best = name;
        } else {
            let is_built_in =
                [("cuda", cfg!(feature = "cuda")), ("metal", cfg!(feature = "metal"))].contains(&(name, true));
            let words = if is_built_in { "device could be used".into() } else { format!("--features {name}") };
            assert!(done.status == 1 && done.records.is_empty() && done.errors.contains(&words), "{}", done.errors);
        }
    }
    assert_eq!(classify("auto").records[0]["device"], best);
    let timed = run(&folder, "devices --device cpu --arch wide-cnn --width 1");
    assert!(timed.records.len() == 4 && timed.records[1..].iter().all(|row| row["seconds"].as_f64().unwrap() > 0.0));
}

#[test]
fn failures_have_their_own_exit_status_and_lose_nothing() {
    let folder = prepared(&["a.nii", "a_mask.nii.gz"]);
    let before = std::fs::read(folder.path().join("a.nii")).unwrap();
    let failures = [
        ("classify a.nii --model liu2020", 1, "liu2020: it is not installed"),
        ("classify a.nii --model a.nii", 1, "a.nii: this is not a Sulcus model"),
        ("classify --csv a.nii a_mask.nii.gz --model m.safetensors", 2, "named like a scan"),
        ("explain a.nii --model m.safetensors --out . --layer block1", 2, "it has block2, block3, block4"),
        ("explain a.nii --model m.safetensors --out . --class FTD", 2, "it has CN, MCI, AD"),
        ("prepare a.nii a_mask.nii.gz --out .", 2, "would be overwritten"),
        ("convert a.nii a.nii", 2, "would be overwritten"),
        ("convert a.nii b.mgz", 2, ".nii or .nii.gz"),
        ("convert a.nii a.nii/b.nii", 1, "a.nii/b.nii"),
        ("models init --arch wide-cnn --width 0 --out x", 2, "from 1 to 32"),
        ("a.nii", 1, "needs a display"),
    ];
    for (arguments, status, words) in failures {
        let done = run(&folder, arguments);
        assert!(done.status == status && done.errors.contains(words), "{arguments}: {} {}", done.status, done.errors);
    }
    assert!(std::fs::read(folder.path().join("a.nii")).unwrap() == before);
    assert!(!Path::new(&folder.path().join("x")).exists());
}
