//! The simulator, and what is made with it.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sulcus::base::Progress;
use sulcus::pipeline::Choices;
use sulcus::simulate::{Anatomy, Head, Origin, Subject};
use sulcus::volume::Volume;
use tempfile::tempdir;

use crate::command_line::run;
use crate::formats::open;
use crate::support::{block, save};

#[test]
fn each_hippocampus_shrinks_with_its_own_sides_severity() {
    let anatomy = Anatomy::of(&Origin::Colin27, Choices::default(), &Progress::default()).unwrap();
    for severity in [[0.0, 0.0], [0.5, 1.0], [1.0, 0.0]] {
        let mut subject = Subject::plain(0.0);
        subject.severity = severity;
        let left = Head::new(&anatomy, subject, &mut ChaCha8Rng::seed_from_u64(0)).hippocampi();
        assert!((0..2).all(|side| (left[side] - (1.0 - 0.35 * severity[side])).abs() < 0.05), "{severity:?}: {left:?}");
    }
}

#[test]
fn a_cohort_repeats_from_its_seed_has_its_maps_on_the_stated_side_and_trains_a_model_that_says_so() {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("coarse.toml"), "preset = 'quick'\nrecipe.voxel_size = 4.5").unwrap();
    let simulate = |out: &str, options: &str| {
        let done = run(&folder, &format!("simulate --out {out} --from template --prepared-for coarse.toml {options}"));
        assert_eq!(done.status, 0, "{}", done.errors);
        done.records
    };
    let rows = simulate("all", "--subjects 18");
    let read = |path: String| open(&folder.path().join(path)).unwrap().volume(0).unwrap();
    let scan = |out: &str| read(format!("{out}/sub-001/anat/sub-001_T1w.nii.gz"));
    simulate("again", "--subjects 1 --threads 1");
    assert!(scan("all") == scan("again"));

    let mut sided = 0;
    for (row, class) in rows.iter().zip(["none", "mild", "marked"].iter().cycle()) {
        let name = row["participant_id"].as_str().unwrap();
        let map: Volume = read(format!("all/derivatives/atrophy/{name}/anat/{name}_atrophy.nii.gz"));
        let on_side = |sign: f64| -> f32 {
            let is_there = |&at: &usize| sign * map.grid().position(map.grid().voxel(at)).x > 0.0;
            (0..map.data().len()).filter(is_there).map(|at| map.data()[at]).sum()
        };
        let (left, right) = (on_side(-1.0), on_side(1.0));
        assert_eq!(
            (&row["diagnosis"], left + right > 1500.0),
            (&(*class).into(), *class != "none"),
            "{row}: {left} {right}"
        );
        if row["worse_side"] != "neither" {
            assert_eq!(row["worse_side"], if left > right { "left" } else { "right" }, "{row}");
            sided += 1;
        }
    }
    assert!(sided > 0);

    assert_eq!(run(&folder, "train all --out run --prepared --config coarse.toml --max-steps 1").status, 0);
    let description = &run(&folder, "models show run").records[0];
    assert_eq!(description["training"]["source"], "simulated");
    assert_eq!(description["output"]["names"], serde_json::json!(["none", "mild", "marked"]));
}

#[test]
fn what_cannot_be_simulated_is_refused_and_nothing_is_lost() {
    let folder = tempdir().unwrap();
    save(folder.path(), "block.nii", &block());
    let failures = [
        ("--out . --subjects 1", 1, "it is not empty"),
        ("--out new --subjects 1 --from block.nii", 1, "block.nii: it cannot serve as an anatomy"),
        ("--out new --subjects 4 --from template absent.nii", 1, "absent.nii"),
        ("--out new --subjects 1 --severity 2", 2, "from 0 to 1"),
    ];
    for (options, status, words) in failures {
        let done = run(&folder, &format!("simulate {options}"));
        assert!(done.status == status && done.errors.contains(words), "{options}: {}", done.errors);
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
