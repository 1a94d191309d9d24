//! Whole runs, on a coarse grid so that a step takes milliseconds.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sulcus::base::{Error, Progress, Result};
use sulcus::explain::Request as Map;
use sulcus::models::{self, Answer, Mode};
use sulcus::ops::Device;
use sulcus::pipeline::{Case, Choices};
use sulcus::train::{Monitor, Request, Run, STUDIES, Summary};
use sulcus::volume::Volume;
use tempfile::tempdir;

use crate::command_line::run;
use crate::stand_ins::{ADAPTER, StandIn, on_every_device};
use crate::support::{LESION, noise, save, wait_until};

pub const COARSE: &str = "recipe.voxel_size=4.5";

/// Prepared scans of which every second has a large lesion, and their table.
pub fn cohort(folder: &Path, count: usize) -> PathBuf {
    let head = sulcus::anatomy::Recipe::liu().with_voxel_size(4.5).prepare_template();
    let (grid, mut table) = (*head.grid(), "participant_id,path,diagnosis,age\n".to_owned());
    for number in 0..count {
        let (noise, radius) = (noise(grid.voxel_count(), number as u64), 30.0 * (number % 2) as f64);
        let value = |at| if (grid.position(at) - LESION).norm() < radius { 0.0 } else { head.at(at) };
        save(
            folder,
            &format!("{number}.nii"),
            &Volume::from_fn(grid, |at| value(at) * (1.0 + 0.05 * noise[grid.index(at)])),
        );
        table += &format!("=p{number},{number}.nii,{},{}\n", ["control", "lesion"][number % 2], 60 + number);
    }
    std::fs::write(folder.join("labels.csv"), table).unwrap();
    folder.join("labels.csv")
}

fn request(table: &Path, out: &str, settings: &[&str]) -> Request {
    let mut request = Request::default();
    request.out = table.with_file_name(out);
    request.set_path("data.cohort", table).unwrap();
    let usual = ["preset=quick", "data.prepared=true", COARSE, "training.max_steps=4"];
    usual.iter().chain(settings).for_each(|setting| request.assign(setting).unwrap());
    request
}

fn train(request: &Request) -> Result<Summary> {
    train_on(request, &Device::CPU)
}

fn train_on(request: &Request, device: &Device) -> Result<Summary> {
    let run = Run::new(request, device.clone())?;
    run.execute(&run.plans(None, &Progress::default())?, &Monitor::default())
}

pub fn column(path: &Path, name: &str) -> Vec<String> {
    let table = sulcus::cohort::Table::read(path, &[name.into()]).unwrap();
    (0..table.len()).map(|row| table.cell(row, table.column(name).unwrap().unwrap()).into()).collect()
}

fn reading(model: &Path, scan: &Path, age: f64) -> sulcus::pipeline::Reading {
    let (model, progress) = (std::sync::Arc::new(models::load(model).unwrap()), Progress::default());
    let case = Case::read(scan, Choices { prepared: true, ..Choices::default() }, &progress).unwrap();
    let prepared = std::sync::Arc::new(case.prepare(&model.description.recipe, &progress).unwrap());
    prepared.score(&model, Some(age), Mode::Explain, &Device::CPU, &progress).unwrap()
}

#[test]
fn every_variation_trains_saves_loads_and_explains() {
    let variations: [&[&str]; 15] = [
        &[],
        &["norm=batch"],
        &["first_kernel=3"],
        &["first_kernel=7", "norm=batch"],
        &["added_blocks=2"],
        &["age=sinusoid"],
        &["age=concatenated"],
        &["arch=vgg"],
        &["arch=resnet18"],
        &["arch=resnet18", "stem=k3", "norm=instance"],
        &["arch=resnet34", "stem=k1-k3"],
        &["arch=resnet18", "stem=zhang"],
        &["arch=resattnet18", "attends=[1,2,3,4]"],
        &["arch=resattnet34"],
        &["arch=alexnet"],
    ];
    let folder = tempdir().unwrap();
    let table = cohort(folder.path(), 8);
    for (number, variation) in variations.into_iter().enumerate() {
        let mut request = request(&table, &format!("run{number}"), &["training.max_steps=1"]);
        variation.iter().for_each(|setting| request.assign(&format!("network.{setting}")).unwrap());
        if variation == ["arch=alexnet"] {
            assert!(
                train(&request).unwrap_err().to_string().contains("too small"),
                "three pools after a stride of 4 need 63 voxels"
            );
            (0..8).for_each(|scan| {
                let (path, recipe) = (folder.path().join(format!("{scan}.nii")), sulcus::anatomy::Recipe::liu());
                let coarse = Case::read(&path, Choices::default(), &Progress::default()).unwrap();
                save(
                    folder.path(),
                    &format!("{scan}.nii"),
                    &coarse.volume().resampled(&recipe.grid(), &sulcus::volume::Mapping::identity()),
                );
            });
            request.set("recipe", None);
        }
        train(&request).unwrap();
        // What training predicted is what the saved model gives anyone who classifies that scan.
        let [paths, shares] = ["path", "p_lesion"].map(|name| column(&request.out.join("predictions.csv"), name));
        let age = 60.0 + sulcus::formats::stem(Path::new(&paths[0])).parse::<f64>().unwrap();
        let reading = reading(&request.out, Path::new(&paths[0]), age);
        let Answer::Classes { probabilities, .. } = reading.answer() else { panic!("a run gives classes") };
        assert!((probabilities[1] - shares[0].parse::<f32>().unwrap()).abs() < 1e-6, "{variation:?}");
        assert_eq!(reading.model.description.training.statement(), "Trained on 4 scans of 4 subjects from labels.csv.");
        let maps =
            Map::all_for(&reading.model).into_iter().map(|map| reading.explain(&map, &Progress::default()).unwrap());
        let maps: Vec<_> = maps.collect();
        assert!(maps.iter().all(|heat| heat.map.data().iter().all(|value| value.is_finite())), "{variation:?}");
        assert!(maps.last().unwrap().map.data().iter().any(|&value| value > 0.0), "{variation:?}");
    }
}

#[test]
fn batch_norms_are_right_after_a_short_run() {
    let folder = tempdir().unwrap();
    let settings =
        ["network.arch=resattnet18", "training.max_steps=16", "training.batch_size=8", "training.learning_rate=1e-3"];
    let request = request(&cohort(folder.path(), 24), "run", &settings);
    let summary = train(&request).unwrap();
    assert!(summary.comparisons.iter().all(|set| set.figures[0].1.mean == Some(1.0)), "{summary:?}");
    assert!(column(&request.out.join("validation.csv"), "loss").last().unwrap().parse::<f32>().unwrap() < 0.4);
    assert!(std::fs::read_to_string(request.out.join("split.tsv")).unwrap().contains("\n'=p0\t"), "an ID stays text");
}

on_every_device!(a_run_moves_to_a_device_and_back);

fn a_run_moves_to_a_device_and_back(device: &Device) {
    let folder = tempdir().unwrap();
    let table = cohort(folder.path(), 8);
    for (name, network) in [("wide", "network.age=sinusoid"), ("staged", "network.arch=resattnet18")] {
        let losses = |out: &str, stages: &[(&Device, usize)]| {
            let settings = [network, "training.learning_rate=1e-5"];
            let mut request = request(&table, &format!("{name}-{out}"), &settings);
            for (device, steps) in stages {
                request.assign(&format!("training.max_steps={steps}")).unwrap();
                train_on(&request, device).unwrap();
                request.resume = true;
            }
            column(&request.out.join("steps.csv"), "loss")
                .into_iter()
                .map(|loss| loss.parse().unwrap())
                .collect::<Vec<f64>>()
        };
        let (moved, stayed) = (
            losses("moved", &[(&Device::CPU, 1), (device, 3), (&Device::CPU, 4)]),
            losses("cpu", &[(&Device::CPU, 4)]),
        );
        assert!((0..4).all(|step| (moved[step] - stayed[step]).abs() < 1e-3), "{moved:?} against {stayed:?}");
    }
}

#[test]
fn a_gpu_that_cannot_take_a_step_says_what_to_do_and_the_run_goes_on_elsewhere() {
    let folder = tempdir().unwrap();
    let mut request = request(&cohort(folder.path(), 8), "run", &["training.precision=mixed"]);
    let mut plans = Run::new(&request, Device::CPU).unwrap().plans(None, &Progress::default()).unwrap();
    assert_eq!(plans[0].learning.notes, ["Mixed precision needs CUDA, so training is in f32."]);
    let full = StandIn::new(ADAPTER);
    full.allocations_left.store(0, std::sync::atomic::Ordering::Relaxed);
    (plans[0].device, plans[0].learning.device) = (full.device(), full.device());
    let error =
        Run::new(&request, full.device()).unwrap().execute(&plans, &Monitor::default()).unwrap_err().to_string();
    assert!(error.contains("failed at step 1: it is out of memory. Resume on another device"), "{error}");
    request.resume = true;
    train(&request).unwrap();
}

fn program(request: &Request) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sulcus"));
    command.args(request.arguments()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[test]
fn a_run_that_is_killed_or_interrupted_resumes_to_the_same_losses_and_weights() {
    let folder = tempdir().unwrap();
    let (table, settings) =
        (cohort(folder.path(), 20), ["network.age=sinusoid", "network.norm=batch", "training.max_steps=30"]);
    let (alone, mut broken) = (request(&table, "alone", &settings), request(&table, "broken", &settings));
    train(&alone).unwrap();
    let logged = || std::fs::read_to_string(folder.path().join("broken/steps.csv")).unwrap_or_default().lines().count();
    for (steps, signal) in [(2, "KILL"), (8, "KILL"), (15, "INT")] {
        let mut child = program(&broken).args(["--threads", "1"]).spawn().unwrap();
        wait_until(|| logged() > steps);
        if signal == "KILL" || cfg!(windows) {
            child.kill().and_then(|()| child.wait()).unwrap();
        } else {
            assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
            assert!(String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap().contains("is saved"));
            let (_, saved) = models::ModelFile::read_resumable(&broken.out.join("last.safetensors")).unwrap();
            assert!(
                saved.text.starts_with(&format!("{{\"step\":{},", logged() - 1)),
                "no step is lost: {}",
                saved.text
            );
        }
        broken.resume = false;
        assert!(train(&broken).unwrap_err().to_string().contains("already holds a run"));
        broken.resume = true;
    }
    let mut other = broken.clone();
    other.assign("training.batch_size=2").unwrap();
    assert!(matches!(train(&other), Err(Error::Usage(cause)) if cause.contains("batch_size was 4, and is now 2")));
    assert!(program(&broken).output().unwrap().status.success());

    assert_eq!(column(&broken.out.join("steps.csv"), "loss"), column(&alone.out.join("steps.csv"), "loss"));
    let weights = |request: &Request| {
        models::read(&request.out).unwrap().weights.values().map(crate::support::values).collect::<Vec<_>>()
    };
    assert!(weights(&broken) == weights(&alone));

    let (config, changed) =
        (|| std::fs::read(folder.path().join("broken/config.toml")).unwrap(), folder.path().join("changed.csv"));
    std::fs::write(&changed, std::fs::read_to_string(&table).unwrap().replace("0.nii,control", "0.nii,lesion"))
        .unwrap();
    let before = config();
    broken.set_path("data.cohort", &changed).unwrap();
    assert!(train(&broken).unwrap_err().to_string().contains("have changed"));
    assert_eq!(config(), before);
}

#[test]
fn a_sweep_of_folds_is_compared_and_tested_on_an_external_set() {
    let folder = tempdir().unwrap();
    let mut request = request(&cohort(folder.path(), 22), "run", &["split.folds=3", "data.filter.age='<78'"]);
    let config =
        "external.old.filter.age = '>=78'\n[sweep]\ntraining.optimizer = ['sgd', 'adam']\nnetwork.width = [1, 2]";
    std::fs::write(request.config.insert(folder.path().join("sweep.toml")), config).unwrap();
    request.assign("network.width=1").unwrap();
    let summary = train(&request).unwrap();
    assert_eq!(column(&request.out.join("comparison.csv"), "set"), ["validation", "test", "old"].repeat(2));
    assert!(summary.comparisons.iter().all(|set| set.folds == 3 && set.figures[0].1.sd.is_some()));

    let entry = &summary.models[1].1;
    let [subjects, folds] = ["participant_id", "split"].map(|name| column(&entry.join("split.tsv"), name));
    assert_eq!((subjects.len(), column(&entry.join("steps.csv"), "loss").len()), (18, 12));
    for fold in ["fold-1", "fold-2", "fold-3"] {
        let parts = column(&entry.join(fold).join("split.tsv"), "split");
        assert!(parts.iter().zip(&folds).all(|(part, tested)| (part == "test") == (tested == fold)));
    }
    assert_eq!(models::load(entry).unwrap().description.folds, 3);
    assert!(models::read(&request.out).unwrap_err().to_string().contains("01-optimizer-sgd"));
    assert_eq!(std::fs::read_dir(request.out.join("cache")).unwrap().count(), 22, "each scan is prepared once");
}

#[test]
fn faults_are_named_and_lose_nothing() {
    let folder = tempdir().unwrap();
    let table = cohort(folder.path(), 10);
    let failure = |out, settings: &[&str]| train(&request(&table, out, settings)).unwrap_err().to_string();
    assert!(
        failure("big", &["training.batch_size=1000000", "network.arch=resnet18", "network.stem=k3"])
            .contains("would fit")
    );
    assert!(failure("big", &["training.epoch=3"]).contains("unknown field `epoch`"));
    assert!(failure("big", &["external.same.filter.age='>0'"]).contains("the same subject is on two sides"));
    assert!(failure("big", &["data.simulated=true", "data.labels.lesion=AD"]).contains("may not name a diagnosis"));
    assert!(!folder.path().join("big").exists());

    let message = failure("wild", &["training.optimizer=sgd", "training.learning_rate=30", "training.max_steps=100"]);
    assert!(
        message.contains("not finite") && message.contains("lower learning rate") && message.contains("is kept"),
        "{message}"
    );
    reading(&folder.path().join("wild"), &folder.path().join("0.nii"), 70.0);

    // The same voxels under another name, format and order.
    let first = Case::read(&folder.path().join("0.nii"), Choices::default(), &Progress::default()).unwrap();
    save(folder.path(), "copy.nii.gz", &first.volume().reordered("PIL".parse().unwrap()));
    let rows = (0..10).map(|n| format!("p{n},{n}.nii,{},{}\n", n % 2, ["train", "val"][n / 8])).collect::<String>();
    std::fs::write(&table, format!("participant_id,path,diagnosis,split\n{rows}twin,copy.nii.gz,0,test\n")).unwrap();
    assert!(failure("leak", &[]).contains("the same scan is on two sides of the split: p0 in train"));

    std::fs::write(folder.path().join("copy.nii.gz"), "not a scan").unwrap();
    let mended = request(&table, "leak", &[]);
    assert_eq!(program(&mended).output().unwrap().status.code(), Some(3));
    assert_eq!(column(&mended.out.join("left_out.tsv"), "participant_id"), ["twin"]);
}

#[test]
fn the_presets_and_the_papers_studies_resolve() {
    let settings = |changes: &[&str], config: Option<&str>| {
        let mut request = Request::default();
        request.config = config.map(PathBuf::from);
        changes.iter().for_each(|change| request.assign(change).unwrap());
        Run::new(&request, Device::CPU).map(|run| run.settings().clone())
    };
    for (name, _) in STUDIES {
        settings(if name == "liu-table5" { &["external.aibl.cohort=aibl.tsv"] } else { &[] }, Some(name)).unwrap();
    }
    assert!(settings(&[], Some("liu-table5")).unwrap_err().to_string().contains("--external aibl="));
    let [liu, baseline, zhang] = [&[][..], &["network.arch=alexnet"], &["preset=zhang"]]
        .map(|changes| settings(changes, None).unwrap().training);
    assert_eq!(
        (liu.batch_size, liu.learning_rate, liu.momentum, liu.epochs, baseline.batch_size),
        (4, 0.01, 0.0, 200, 16)
    );
    assert!(zhang.batch_size == 8 && (zhang.rate(0, 50) - 1e-4).abs() < 1e-12 && zhang.rate(49, 50) == 1e-6);

    let mut request = Request::default();
    request.set("data.cohort", Some("-my $(scans).csv".into()));
    request.filter("Acq Date!=x; rm").unwrap();
    let words = shlex::split(&request.command_line()).unwrap();
    assert_eq!(words[2..], ["./-my $(scans).csv", "--out", "RUN", "--set", r#"data.filter."Acq Date"=["!=x; rm"]"#]);
}

#[test]
fn jobs_of_one_fold_or_one_entry_make_the_run_that_one_process_makes() {
    let folder = tempdir().unwrap();
    cohort(folder.path(), 12);
    let config = format!("preset = 'quick'\n{COARSE}\nsplit.folds = 2\n[sweep]\ntraining.optimizer = ['sgd', 'adam']");
    std::fs::write(folder.path().join("sweep.toml"), config).unwrap();
    let job = |out: &str, share: &str| {
        run(&folder, &format!("train labels.csv --out {out} --config sweep.toml --prepared --max-steps 2{share}"))
    };
    let waiting = |out: &str, share: &str| {
        let done = job(out, share);
        assert_eq!(done.status, 0, "{share}: {}", done.errors);
        done.records[0]["waiting_folds"].as_u64().unwrap()
    };
    assert_eq!(waiting("whole", ""), 0);
    std::thread::scope(|scope| {
        for share in [" --entry 2 --fold 1", " --entry 1 --fold 2", " --entry 1 --fold 1"] {
            scope.spawn(move || assert!(waiting("jobs", share) > 0));
        }
    });
    assert!(!folder.path().join("jobs/comparison.csv").exists());
    assert_eq!(waiting("jobs", " --entry 2"), 0);

    let both = |name: &str| ["whole", "jobs"].map(|out| folder.path().join(out).join(name));
    for name in ["comparison.csv", "01-optimizer-sgd/split.tsv", "02-optimizer-adam/fold-2/best.safetensors"] {
        let [whole, jobs] = both(name).map(|path| std::fs::read(path).unwrap());
        assert!(whole == jobs, "{name}");
    }
    let [whole, jobs] = both("01-optimizer-sgd/steps.csv").map(|path| column(&path, "loss"));
    assert_eq!((jobs.len(), jobs), (4, whole));
    let refusals =
        [(" --entry 3", "from 1 to 2"), (" --fold 3", "from 1 to 2"), (" --fold 1 --seed 9", "other settings")];
    for (share, words) in refusals {
        let done = job("jobs", share);
        assert!(done.status == 2 && done.errors.contains(words), "{share}: {}", done.errors);
    }
}

/// Every later release must open this run, and find in it what it needs to go on.
#[test]
fn run_format_1_opens() {
    let mut request = Request::default();
    (request.out, request.resume) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/run-format-1"), true);
    let run = Run::new(&request, Device::CPU).unwrap();
    assert!(run.is_resumed && run.settings().network.arch == "vgg" && run.settings().training.max_steps == Some(2));
    let (model, saved) = models::ModelFile::read_resumable(&request.out.join("last.safetensors")).unwrap();
    assert!(saved.text.contains("\"step\":2") && saved.tensors.keys().all(|name| model.weights.contains_key(name)));
    assert_eq!(models::load(&request.out).unwrap().description.output.names(), ["control", "lesion"]);
}
