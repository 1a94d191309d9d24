//! The subjects that a model has met.

use sulcus::base::Progress;
use sulcus::cohort::{Cohort, Options, Part, training_list};
use tempfile::tempdir;

use super::{column, done, evaluate, has_note, numbers, read, refused, study, train, write};
use crate::formats::open;
use crate::support::{block, save};
use crate::training;

#[test]
fn subjects_that_a_model_has_met_are_left_out_under_any_name_and_its_file_names_nobody() {
    let folder = study(14);
    write(&folder, "labels.csv", read(&folder, "labels.csv").replace("=p", "sub-Jones"));
    train(&folder, "labels.csv --out run");
    done(&folder, "models import run --name mine");
    for name in ["run/best.safetensors", "run/last.safetensors", "library/mine.safetensors"] {
        let bytes = std::fs::read(folder.path().join(name)).unwrap().to_ascii_lowercase();
        assert!(!bytes.windows(5).any(|word| word == b"jones"), "{name}");
    }
    let parts = training::column(&folder.path().join("run/split.tsv"), "split");
    let seen = |part: &String| match part.as_str() {
        "train" => "trained on",
        "validation" => "selected on",
        _ => "no",
    };
    let expected: Vec<&str> = parts.iter().map(seen).collect();
    let strangers = expected.iter().filter(|seen| **seen == "no").count();
    let figures = evaluate(&folder, "labels.csv --model mine --out out");
    assert_eq!(column(&folder, "out", "seen"), expected);
    assert!(figures["scans"] == strangers && figures["overlap"] == "known" && has_note(&figures, "left out of"));
    let of_training = done(&folder, "metrics run/predictions.csv");
    assert_eq!(done(&folder, "metrics out/predictions.csv")["brier"], figures["brier"]);
    assert!(
        (of_training["brier"]["value"].as_f64().unwrap() - figures["brier"]["value"].as_f64().unwrap()).abs() < 1e-6
    );
    let all = evaluate(&folder, "labels.csv --model mine --out out --include-seen");
    assert!(all["scans"] == 14 && has_note(&all, "flatters"));
    assert!(has_note(&evaluate(&folder, "labels.csv --model mine --out out --validation"), "flatters"));
    let counted = parts.iter().map(|part| if part == "validation" { "yes" } else { "no" });
    assert_eq!(column(&folder, "out", "counted"), Vec::from_iter(counted));

    // Other IDs, and one of the scans in another format and order, with a later visit that the model never saw.
    let trained = parts.iter().position(|part| part == "train").unwrap();
    let scan = open(&folder.path().join(format!("{trained}.nii"))).unwrap().volume(0).unwrap();
    save(folder.path(), "copy.nii.gz", &scan.reordered("PIL".parse().unwrap()));
    save(folder.path(), "later.nii", &scan.map(|value| value + 1.0));
    let renamed =
        read(&folder, "labels.csv").replace("sub-Jones", "x").replace(&format!(",{trained}.nii"), ",copy.nii.gz");
    write(&folder, "renamed.csv", format!("{renamed}x{trained},later.nii,lesion,70\n"));
    evaluate(&folder, "renamed.csv --model mine --out renamed");
    assert_eq!(column(&folder, "renamed", "seen"), [&expected[..], &["trained on"]].concat());

    write(&folder, "alike.csv", format!("participant_id,path,diagnosis\nJONES{trained},later.nii,lesion\n"));
    let by_id = evaluate(&folder, "alike.csv --model mine --out alike");
    assert!(by_id["scans"] == 0 && by_id["accuracy"]["value"].is_null() && has_note(&by_id, "by ID alone"));
    assert_eq!(evaluate(&folder, "alike.csv --model mine --out alike --unrelated-ids")["scans"], 1);
    refused(&folder, "evaluate labels.csv --model mine --out out --training-list alike.csv", 2, "knows its own");
}

#[test]
fn a_k_fold_run_is_scored_out_of_fold_and_fold_by_fold_on_other_people() {
    const FOLDS: usize = 10;
    let folder = study(26);
    train(
        &folder,
        &format!(
            "labels.csv --out run --folds {FOLDS} --filter age<80 --external old=labels.csv --set external.old.filter.age=>=80"
        ),
    );
    let figures = evaluate(&folder, "labels.csv --model run --out own --filter age<80");
    assert_eq!([&figures["scans"], &figures["counts"]["out_of_fold"]], [20, 20]);
    let tested_in = training::column(&folder.path().join("run/split.tsv"), "split");
    assert_eq!(Vec::from_iter(column(&folder, "own", "folds").iter().map(|fold| format!("fold-{fold}"))), tested_in);
    let (subjects, shares) = (column(&folder, "own", "participant_id"), numbers(&folder, "own", "p_lesion"));
    for ((subject, share), fold) in subjects.iter().zip(shares).zip(tested_in) {
        let place = format!("run/{fold}");
        let row = column(&folder, &place, "participant_id").iter().position(|own| own == subject).unwrap();
        assert!((numbers(&folder, &place, "p_lesion")[row] - share).abs() < 1e-6, "{subject}");
    }

    let external = evaluate(&folder, "labels.csv --model run --out old --filter age>=80");
    let brier = |figures: &serde_json::Value| figures["brier"]["value"].as_f64().unwrap();
    let mut areas = Vec::new();
    for fold in 0..FOLDS {
        let own = done(&folder, &format!("metrics run/fold-{}/predictions.csv --set old", fold + 1));
        assert!(own["scans"] == 6 && (brier(&own) - brier(&external["folds"][fold])).abs() < 1e-6, "fold {fold}");
        areas.push(own["macro_auc"]["value"].as_f64().unwrap());
    }
    let mean = areas.iter().sum::<f64>() / FOLDS as f64;
    let sd = (areas.iter().map(|area| (area - mean).powi(2)).sum::<f64>() / (FOLDS - 1) as f64).sqrt();
    let found = ["mean", "sd"].map(|name| external["over_folds"]["macro_auc"][name].as_f64().unwrap());
    assert!((found[0] - mean).abs() + (found[1] - sd).abs() < 1e-9, "{found:?} against {mean} ± {sd}");
    assert!(!has_note(&external, "not finished"));
}

#[test]
fn a_run_with_a_fold_to_go_says_so_and_counts_only_those_whom_its_folds_test() {
    let folder = study(12);
    [1, 3].iter().for_each(|fold| train(&folder, &format!("labels.csv --out run --folds 3 --fold {fold}")));
    assert!(has_note(&evaluate(&folder, "labels.csv --model run --out out"), "The run is not finished"));
    let tested_in = training::column(&folder.path().join("run/split.tsv"), "split");
    let counted = tested_in.iter().map(|fold| if fold == "fold-2" { "no" } else { "yes" });
    assert_eq!(column(&folder, "out", "counted"), Vec::from_iter(counted));
}

#[test]
fn every_figure_says_overlap_unknown_until_there_is_a_training_list() {
    let folder = study(6);
    let figures = evaluate(&folder, "labels.csv --model m.safetensors --out out");
    for figures in [&figures, &done(&folder, "metrics out/predictions.csv")] {
        let names = ["accuracy", "balanced_accuracy", "sensitivity", "specificity", "micro_auc", "macro_auc", "brier"];
        assert!(names.iter().all(|name| figures[name]["note"] == "overlap unknown"), "{figures}");
    }
    let is_said = |name: &str| read(&folder, &format!("out/{name}")).to_lowercase().contains("overlap unknown");
    let files = ["metrics.json", "predictions.csv", "plots/roc.svg", "plots/confusion.svg", "plots/calibration.svg"];
    assert!(files.into_iter().all(is_said));

    write(&folder, "list.tsv", "participant_id\tsplit\n=P0\ttrain\n=p1\tval\n=p2\ttest\nsomeone\ttrain\n");
    let figures = evaluate(&folder, "labels.csv --model m.safetensors --out out --training-list list.tsv");
    assert_eq!([&figures["scored"], &figures["scans"]], [0, 4]);
    assert_eq!(column(&folder, "out", "seen"), ["trained on", "selected on", "no", "no", "no", "no"]);
    assert!(!files.into_iter().any(is_said) && !has_note(&figures, "Nobody"));

    write(&folder, "list.tsv", "someone\n");
    let figures = evaluate(&folder, "labels.csv --model m.safetensors --out out --training-list list.tsv");
    assert!(has_note(&figures, "Nobody in list.tsv is in this cohort"));
}

#[test]
fn a_training_list_names_people_by_id_by_number_or_by_file() {
    let folder = tempdir().unwrap();
    let subjects = ["002_S_0295", "sub-007", "kim"];
    subjects.iter().for_each(|subject| drop(save(folder.path(), &format!("{subject}.nii"), &block())));
    let rows = subjects.map(|subject| format!("{subject},{subject}.nii,AD\n")).concat();
    write(&folder, "labels.csv", format!("participant_id,path,diagnosis\n{rows}"));
    let options = Options { cohort: folder.path().join("labels.csv"), ..Options::default() };
    let members = Cohort::read(&options, None, false, &Progress::default()).unwrap().members;
    let list = |text: &str| {
        write(&folder, "list.csv", text);
        training_list(&folder.path().join("list.csv"), &members)
    };
    let lists = [
        ("sub-ADNI002S0295\nKim\n", [true, false, true]),
        ("RID,age\n295,70\n7.0,71\n", [true, true, false]),
        ("filename,AD\nADNI_002_S_0295_MR_MPR_I45108.npy,1\nD:\\scans\\kim.nii.gz,0\n", [true, false, true]),
        ("path\n/bids/sub-007/anat/t1.nii\n", [false, true, false]),
        ("ID;split\nkim;—\n007;fold 2\n002_S_0295;Test\n", [false, true, true]),
        ("Trained on\n\nPTID\n011_S_0007\n", [false, false, false]),
    ];
    for (text, expected) in lists {
        let people = list(text).unwrap();
        let found = members.iter().map(|member| people.contains(&(member.person.clone(), Part::Train)));
        assert_eq!(Vec::from_iter(found), expected, "{text}");
    }
    for (text, cause) in [("participant_id\n", "it lists nobody"), ("a,b\nc,d\n", "it needs a participant_id column")] {
        assert!(list(text).unwrap_err().to_string().contains(&format!("list.csv: {cause}")), "{text}");
    }
}
