//! What is counted and as which class, in `evaluate` and in the tables that `metrics` reads.

use serde_json::json;
use sulcus::models::Output;
use tempfile::tempdir;

use super::{column, done, evaluate, has_note, imported, numbers, read, refused, study, write};
use crate::command_line::run;
use crate::support::{block, save};

#[test]
fn classes_that_differ_from_the_models_need_a_mapping() {
    let folder = study(6);
    imported(&folder, "grades", Output::classes(&["none", "mild", "marked"]), 0);
    let command = "labels.csv --model grades.safetensors --out out";
    let failures = [
        ("", "no class for control, lesion"),
        (" --map control=none --map lesion=bad", "cannot be mapped to bad"),
        (" --map AD=marked", "no label AD"),
        (" --map control=none+mild --map lesion=mild+marked", "two different groups"),
    ];
    for (options, words) in failures {
        refused(&folder, &format!("evaluate {command} --prepared{options}"), 2, words);
    }
    assert!(!folder.path().join("out").exists());

    let apart = evaluate(&folder, &format!("{command} --map control=none --map lesion=marked"));
    assert!(apart["balanced_accuracy"]["value"].is_null() && apart["class_auc"][1]["value"].is_null());
    assert!(apart["class_auc"][2]["value"].is_number() && has_note(&apart, "No subject is mild"));
    assert!(has_note(&apart, "name the task"));
    let [none, marked] = ["p_none", "p_marked"].map(|name| numbers(&folder, "out", name));

    let joined = evaluate(&folder, &format!("{command} --map control=none --map lesion=mild+marked"));
    assert_eq!((&joined["scored"], &joined["positive"]), (&json!(0), &json!("mild+marked")));
    assert!(
        numbers(&folder, "out", "p_mild+marked").iter().zip(&none).all(|(ill, none)| (ill + none - 1.0).abs() < 1e-9)
    );

    evaluate(&folder, &format!("{command} --map control=none --map lesion=marked --task control,lesion"));
    let narrowed = numbers(&folder, "out", "p_marked");
    assert!((0..6).all(|row| (narrowed[row] - marked[row] / (none[row] + marked[row])).abs() < 1e-9));
}

#[test]
fn a_score_has_an_auc_and_a_cut_but_no_calibration() {
    let folder = study(8);
    let score =
        |cut| imported(&folder, "s", Output::Score { name: "s".into(), cut: Some(cut), references: Vec::new() }, 0);
    write(&folder, "labels.csv", read(&folder, "labels.csv").replace("control", "CN").replace("lesion", "AD"));
    score(0.0);
    evaluate(&folder, "labels.csv --model s.safetensors --out out");
    let scores = numbers(&folder, "out", "score");
    let classified = done(&folder, "classify 3.nii --prepared --model s.safetensors")["score"].as_f64().unwrap();
    assert!((scores[3] - classified).abs() < 1e-6);

    score(scores[3] as f32);
    let figures = evaluate(&folder, "labels.csv --model s.safetensors --out out");
    let called = scores.iter().map(|own| if *own >= scores[3] { "AD" } else { "CN" });
    assert_eq!(column(&folder, "out", "predicted"), Vec::from_iter(called));
    let wins = (0..16).filter(|pair| scores[pair / 4 * 2 + 1] > scores[pair % 4 * 2]).count();
    assert_eq!(figures["macro_auc"]["value"], wins as f64 / 16.0);
    assert!(figures["brier"]["value"].is_null() && !folder.path().join("out/plots/calibration.svg").exists());

    // Both are on the ill side of the cut, and the score can still tell them apart.
    write(&folder, "labels.csv", read(&folder, "labels.csv").replace("CN", "sMCI").replace("AD", "pMCI"));
    let figures = evaluate(&folder, "labels.csv --model s.safetensors --out out");
    assert_eq!(figures["pair_auc"]["pMCI against sMCI"]["value"], wins as f64 / 16.0);
}

#[test]
fn scans_with_no_result_are_counted_beside_the_figures() {
    let folder = study(8);
    save(folder.path(), "0.nii", &block());
    write(&folder, "1.nii", "no scan");
    std::fs::remove_file(folder.path().join("2.nii")).unwrap();
    let command = "evaluate labels.csv --model m.safetensors --prepared --out out";
    let first = run(&folder, command);
    let (figures, counts) = (&first.records[0], ["listed", "withheld", "unreadable", "not_listed"]);
    assert_eq!((first.status, &figures["scans"]), (3, &json!(5)));
    assert_eq!(counts.map(|name| &figures["counts"][name]), [7, 1, 1, 1]);
    assert!(has_note(figures, "1 withheld and 1 unreadable"));
    let group = &figures["demographics"][1];
    assert_eq!(
        json!([group["class"], group["scans"], group["unscored"], group["age"]["mean"]]),
        json!(["lesion", 4, 1, 64.0])
    );
    assert_eq!(column(&folder, "out", "status")[..3], ["withheld", "unreadable", "ok"]);
    assert!(["predicted", "p_lesion"].iter().all(|name| column(&folder, "out", name)[..2] == ["", ""]));
    assert!(has_note(&done(&folder, "metrics out/predictions.csv"), "no probabilities: 2"));

    std::fs::copy(folder.path().join("3.nii"), folder.path().join("1.nii")).unwrap();
    let mended = run(&folder, command).records.remove(0);
    assert_eq!([&mended["scored"], &mended["scans"]], [1, 6]);
}

#[test]
fn two_models_are_compared_on_the_scans_that_neither_has_met() {
    let folder = study(10);
    imported(&folder, "other", Output::classes(&["lesion", "control"]), 3);
    write(&folder, "list.csv", "=p0\n");
    let both = evaluate(
        &folder,
        "labels.csv --model m.safetensors --model other.safetensors --out both --training-list list.csv",
    );
    assert_eq!([&both["scans"], &both["second"]["scans"], &both["comparison"]["scans"]], [9, 10, 9]);
    assert_eq!(both["comparison"]["accuracy"]["note"], "overlap unknown");
    let [first, second, disagree] =
        ["predicted", "second_predicted", "disagree"].map(|name| column(&folder, "both", name));
    assert!(
        (0..10).all(|row| (first[row] != second[row]) == (disagree[row] == "yes")),
        "{first:?} {second:?} {disagree:?}"
    );

    evaluate(&folder, "labels.csv --model other.safetensors --out other");
    let apart = done(&folder, "metrics both/predictions.csv --against other/predictions.csv");
    assert_eq!(apart["comparison"], both["comparison"]);
}

#[test]
fn a_table_of_predictions_is_read_as_it_was_saved_or_refused_by_its_line() {
    let folder = tempdir().unwrap();
    let plain = "participant_id,diagnosis,p_AD,p_CN\na,AD,0.75,0.25\nb,AD,0.25,0.75\nc,CN,0.125,0.875\n";
    write(&folder, "p.csv", plain);
    let expected = done(&folder, "metrics p.csv");
    assert_eq!(json!([expected["positive"], expected["sensitivity"]["value"]]), json!(["AD", 0.5]));
    assert_eq!(done(&folder, "metrics p.csv --positive cn")["sensitivity"]["value"], 1.0);
    write(
        &folder,
        "p.csv",
        "Run 3\r\n\r\nParticipant ID;DX;P_AD;P_CN\r\na;Dementia;75%;25%\r\nb;ad;0,25;0,75\r\nc;NC;1.25E-1;,875\r\n",
    );
    assert_eq!(done(&folder, "metrics p.csv"), expected);

    write(&folder, "p.csv", plain.replace("0.875", "0.5"));
    assert!(has_note(&done(&folder, "metrics p.csv"), "do not add up to 1: 1"));
    let failures = [
        (("0.875", "87.5"), "p.csv: line 4: p_CN is 87.5, and must be a probability"),
        (("0.875", ""), "line 4: p_CN is empty"),
        (("c,CN", "c,MCI"), "line 4: the diagnosis MCI has no column"),
        (("b,AD", ",AD"), "line 3: it has no participant_id"),
        (("p_CN", "other"), "a p_CLASS for each of two or more classes"),
    ];
    for ((from, to), words) in failures {
        write(&folder, "p.csv", plain.replace(from, to));
        refused(&folder, "metrics p.csv", 1, words);
    }
    write(&folder, "p.csv", plain);
    for (other, words) in
        [(plain.replace("b,AD", "b,CN"), "the diagnosis of b"), (plain.replace("b,", "a,"), "how many scans a has")]
    {
        write(&folder, "q.csv", other);
        refused(&folder, "metrics p.csv --against q.csv", 1, words);
    }
}
