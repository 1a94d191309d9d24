//! Scans and models that the tests make for themselves.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use candle_core::{DType, Device, Tensor};
use proptest::test_runner::{Config, RngSeed};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sulcus::anatomy::template;
use sulcus::formats::{Space, write_volume};
use sulcus::models::{Architecture, ModelFile, Variation, Wide};
use sulcus::volume::{Grid, Point, Volume};

/// In the right hemisphere, in MNI millimetres.
pub const LESION: Point = Point::new(30.0, -12.0, 16.0);

pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// The folder of real scans and weights, for the tests that are ignored without it.
pub fn data() -> PathBuf {
    std::env::var_os("SULCUS_DATA").expect("SULCUS_DATA names the folder of test data").into()
}

pub fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

pub fn random_tensor(shape: &[usize], seed: u64) -> Tensor {
    Tensor::from_vec(noise(shape.iter().product(), seed), shape, &Device::Cpu).unwrap()
}

pub fn values(tensor: &Tensor) -> Vec<f64> {
    sulcus::ops::on_host(tensor).unwrap().to_dtype(DType::F64).unwrap().flatten_all().unwrap().to_vec1().unwrap()
}

#[track_caller]
pub fn assert_close(what: &str, found: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(found.dims(), expected.dims(), "{what}");
    let (found, expected) = (values(found), values(expected));
    let error = found.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    let size = expected.iter().map(|value| value * value).sum::<f64>().sqrt();
    assert!(error <= tolerance * size + 1e-6, "{what}: off by {error:.2e} in {size:.2e}");
}

/// The template at 2 mm, which registers like any head.
pub fn head() -> Volume {
    template::head().shrunk(2.0)
}

pub fn head_with_lesion() -> Volume {
    let head = head();
    Volume::from_fn(*head.grid(), |at| if (head.grid().position(at) - LESION).norm() < 9.0 { 5.0 } else { head.at(at) })
}

/// A small volume with no symmetry.
pub fn block() -> Volume {
    let grid = Grid::axis_aligned([20, 24, 18], [3.0, 2.0, 2.5], [-30.0, -20.0, -10.0]);
    Volume::from_fn(grid, |[i, j, k]| (10 + i * i / 4 + 3 * j + 2 * k * (j % 5)) as f32)
}

pub fn save(folder: &Path, name: &str, volume: &Volume) -> PathBuf {
    let path = folder.join(name);
    write_volume(&path, volume, Space::Scanner).unwrap();
    path
}

/// Clears the qform and sform codes of a `.nii` file.
pub fn without_orientation(path: PathBuf) -> PathBuf {
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[252..256].fill(0);
    std::fs::write(&path, bytes).unwrap();
    path
}

pub fn save_model(folder: &Path, name: &str, model: &ModelFile) -> PathBuf {
    let path = folder.join(format!("{name}.safetensors"));
    model.write(&path, false).unwrap();
    path
}

/// An untrained wide CNN of width 1 that needs the age.
pub fn aged_model() -> ModelFile {
    ModelFile::untrained("aged", Architecture::WideCnn(Wide { width: 1, age_encoding: true, ..Wide::default() }), 1)
        .unwrap()
}

/// A network whose every kernel is an average, so that its last class rises with what is brightest.
pub fn lesion_detector(architecture: &str) -> ModelFile {
    let mut model = ModelFile::untrained("detector", Variation::new(architecture, Some(2)).architecture().unwrap(), 0)
        .unwrap()
        .folded()
        .unwrap();
    for (name, tensor) in &mut model.weights {
        let filled = |value: f64| (tensor.zeros_like().unwrap() + value).unwrap();
        if name == "head.weight" {
            let classes = tensor.dim(0).unwrap();
            let last = Tensor::from_iter((1..=classes).map(|class| f32::from(class == classes)), &Device::Cpu).unwrap();
            *tensor = filled(0.01).broadcast_mul(&last.unsqueeze(1).unwrap()).unwrap();
        } else if name == "stem.1.norm.bias" {
            // In z-scores, above any tissue.
            *tensor = filled(-2.0);
        } else if name.ends_with("conv.weight") {
            *tensor = filled(tensor.dim(0).unwrap() as f64 / tensor.elem_count() as f64);
        }
    }
    model
}

/// Calls `step` until it says that it is done.
#[track_caller]
pub fn wait_until(mut step: impl FnMut() -> bool) {
    let start = Instant::now();
    while !step() {
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A table of small prepared scans, and an untrained model that has their grid and their classes.
pub fn cohort_and_model(folder: &Path, count: usize) -> [PathBuf; 2] {
    let network = Variation::new("wide-cnn", Some(1)).architecture().unwrap();
    let mut description = ModelFile::untrained("small", network, 0).unwrap().description;
    description.recipe = sulcus::anatomy::Recipe { crop: None, ..description.recipe.with_voxel_size(4.5) };
    description.output = sulcus::models::Output::classes(&["control", "lesion"]);
    let weights = sulcus::models::random_weights(&description.layers().unwrap(), 0).unwrap();
    [
        crate::training::cohort(folder, count),
        save_model(folder, "small", &ModelFile::new(description, weights).unwrap()),
    ]
}
