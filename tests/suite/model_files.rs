use std::path::Path;

use sulcus::base::Progress;
use sulcus::explain::{Request, reference_scales};
use sulcus::models::{self, Answer, Architecture, Mode, Model, ModelFile, Network, Pass, Source, Wide, age_row};
use sulcus::ops::Device;
use sulcus::volume::Volume;
use tempfile::tempdir;

use crate::support::{aged_model, assert_close, data, lesion_detector, noise, random_tensor, save_model};

fn logits(model: &Model) -> Vec<f32> {
    let grid = model.description.recipe.input_grid();
    let input = Volume::from_fn(grid, |[i, j, k]| ((i * 7 + j * 3 + k * k) % 23) as f32 / 10.0 - 1.0);
    match model.evaluate(&input, None, Mode::Score, &Device::CPU, &Progress::default()).unwrap().answer {
        Answer::Classes { logits, .. } => logits,
        Answer::Score { fold_scores, .. } => fold_scores,
    }
}

#[test]
fn a_folded_head_is_the_same_function_with_and_without_age() {
    let x = random_tensor(&[2, 96, 96, 96, 1], 0);
    let run = |file: &ModelFile, ages| {
        let network = Network::new(&file.description.layers().unwrap(), &file.weights, "").unwrap();
        network.forward(&x, &Pass::new(Mode::Score, ages, &Progress::default())).unwrap().0
    };
    let concatenated = Wide { width: 1, age_encoding: true, age_concatenated: true, ..Wide::default() };
    for full in [aged_model(), ModelFile::untrained("", Architecture::WideCnn(concatenated), 0).unwrap()] {
        let folded = full.clone().folded().unwrap();
        for ages in [None, Some(&[120, 181][..])] {
            assert_close("logits", &run(&folded, ages), &run(&full, ages), 1e-4);
        }
    }
    // As format 1 wrote it.
    let old = serde_json::from_str(r#"{"kind": "wide-cnn", "width": 1, "age_encoding": true, "folded_head": false}"#);
    assert_eq!(aged_model().description.architecture, old.unwrap());
    assert_eq!(
        [17.9, 70.25, 70.75, 119.7, 119.8, f64::NAN].map(age_row),
        [None, Some(140), Some(142), Some(239), None, None]
    );
}

#[test]
fn a_model_survives_its_file_in_either_precision() {
    let (folder, file) = (tempdir().unwrap(), aged_model().folded().unwrap());
    let expected = logits(&Model::new(file.clone()).unwrap());
    for (half, tolerance) in [(false, 0.0), (true, 2e-3)] {
        let path = folder.path().join("no extension");
        file.write(&path, half).unwrap();
        assert!(models::is_model(&path));
        let model = models::load(&path).unwrap();
        assert_eq!(model.description, file.description);
        assert!(logits(&model).iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance));
    }
}

/// Every later release must open these files and get these values, which are PyTorch's.
#[test]
fn formats_1_to_3_open() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let expected: Vec<f32> =
        serde_json::from_slice(&std::fs::read(fixtures.join("model-format-1.json")).unwrap()).unwrap();
    for (version, first_map) in [(1, None), (3, Some("stage2"))] {
        let model = models::load(&fixtures.join(format!("model-format-{version}.safetensors"))).unwrap();
        let found = logits(&model);
        assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?} against {expected:?}");
        assert_eq!(model.description.default_map.as_ref().map(|map| map.layer.as_str()), first_map);
    }
    let trained = models::load(&fixtures.join("run-format-1/last.safetensors")).unwrap();
    assert_eq!((trained.description.name.as_str(), logits(&trained).len()), ("run", 2), "format 2");
}

#[test]
fn broken_models_name_themselves_and_the_cause() {
    let folder = tempdir().unwrap();
    type Change = fn(&mut ModelFile);
    let changes: [(Change, &str); 7] = [
        (|file| file.description.version = 5, "model format 5"),
        (|file| file.description.recipe.shape[0] = 100_000, "each side must be"),
        (|file| file.description.training.source = Source::Simulated, "may not name a diagnosis such as AD"),
        (|file| drop(file.weights.remove("head.bias")), "head.bias is missing"),
        (|file| drop(file.weights.insert("head.bias".into(), random_tensor(&[5], 0))), "head.bias is [5]"),
        (|file| drop(file.weights.insert("head.bias".into(), (random_tensor(&[2], 0) * f64::NAN).unwrap())), "NaN"),
        (|file| drop(file.weights.insert("extra".into(), random_tensor(&[5], 0))), "extra is not part"),
    ];
    let error = |path: &Path| models::load(path).err().unwrap().to_string();
    for (change, cause) in changes {
        let mut file = lesion_detector("resattnet18");
        change(&mut file);
        let message = error(&save_model(folder.path(), "bad", &file));
        assert!(message.contains("bad.safetensors: ") && message.contains(cause), "{message}");
    }
    let path = save_model(folder.path(), "bad", &lesion_detector("resattnet18"));
    let bytes = std::fs::read(&path).unwrap();
    for (bytes, cause) in
        [(&bytes[..bytes.len() / 2], "cut short"), (bytemuck::cast_slice(&noise(99, 0)), "not a Sulcus model")]
    {
        std::fs::write(&path, bytes).unwrap();
        assert!(error(&path).contains(cause), "{}", error(&path));
    }
    assert!(error(folder.path()).contains("holds no model"));
}

#[test]
#[ignore = "reads SULCUS_DATA"]
fn only_the_released_folds_are_given_qius_name_and_figures() {
    let (released, folder) = (data().join("weights/qiu2022"), tempdir().unwrap());
    let description = models::load(&released).unwrap().description;
    assert_eq!(
        (description.name.as_str(), description.folds, description.training.source),
        ("qiu2022", 5, Source::Patients)
    );
    let model = models::load(&released).unwrap();
    for (key, scale) in reference_scales(&model, &Request::all_for(&model), &Device::CPU, &Progress::default()).unwrap()
    {
        assert!((description.map_scales[&key] / scale - 1.0).abs() < 0.01, "{key} is {scale} on the template");
    }
    let fold = folder.path().join("CNN_baseline_new_cross0");
    std::fs::create_dir(&fold).unwrap();
    for name in ["COG_58.pth", "backbone_58.pth"] {
        assert!(models::load(folder.path()).err().unwrap().to_string().contains("must hold one"));
        std::fs::copy(released.join("CNN_baseline_new_cross0").join(name), fold.join(name)).unwrap();
    }
    let description = models::load(folder.path()).unwrap().description;
    assert_eq!((description.training.source, description.output.false_alarms()), (Source::Unknown, None));
}
