//! Choosing a device, its self-test, and going on without it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use sulcus::base::Progress;
use sulcus::explain::{self, Request};
use sulcus::hardware::{Choice, Selection, Survey, self_test};
use sulcus::models::{Answer, Evaluation, Mode, Model, ModelFile, Variation};
use sulcus::ops::gpu::{Kernel, Pool};
use sulcus::ops::{Device, DeviceKind};
use sulcus::volume::Volume;

use crate::stand_ins::{ADAPTER, StandIn, on_every_device};
use crate::support::noise;

on_every_device!(passes_its_self_test, gives_the_cpus_answer_and_maps);

fn passes_its_self_test(device: &Device) {
    self_test(device).unwrap();
}

fn small_model() -> (Model, Volume) {
    let mut file =
        ModelFile::untrained("small", Variation::new("resattnet18", Some(4)).architecture().unwrap(), 3).unwrap();
    file.description.recipe = file.description.recipe.with_voxel_size(7.0);
    let grid = file.description.recipe.input_grid();
    (Model::new(file).unwrap(), Volume::new(grid, noise(grid.voxel_count(), 0)))
}

fn evaluate(model: &Model, input: &Volume, device: &Device) -> Evaluation {
    model.evaluate(input, None, Mode::Explain, device, &Progress::default()).unwrap()
}

/// The logits, and every map.
fn results(model: &Model, evaluation: &Evaluation) -> Vec<Vec<f32>> {
    let Answer::Classes { logits, .. } = evaluation.answer.clone() else { panic!("it gives classes") };
    let map = |request| {
        explain::Explained::in_mni(model, evaluation, |explained| explained.map(&request, &Progress::default()))
            .unwrap()
            .into_data()
    };
    Request::all_for(model).into_iter().map(map).chain([logits]).collect()
}

fn gives_the_cpus_answer_and_maps(device: &Device) {
    let (model, input) = small_model();
    let (found, expected) = (evaluate(&model, &input, device), evaluate(&model, &input, &Device::CPU));
    for (found, expected) in results(&model, &found).iter().zip(results(&model, &expected)) {
        let largest = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= 2e-3 * largest));
    }
    assert_eq!((found.device().kind, found.trouble()), (device.kind, None));
}

#[test]
fn every_kernel_translates_for_metal() {
    for kernel in Kernel::all() {
        let (text, name, bindings) = kernel.msl().unwrap();
        assert!(text.contains(&format!("kernel void {name}(")), "{kernel:?}");
        assert!(
            (0..=bindings.len()).all(|slot| text.matches(&format!("[[buffer({slot})]]")).count() == 1),
            "{kernel:?}"
        );
    }
}

#[cfg(feature = "cuda")]
#[test]
fn every_kernel_compiles_for_cuda() {
    for kernel in Kernel::all() {
        let ptx = sulcus::ops::gpu::cuda::compile(kernel).unwrap().to_src();
        assert!(ptx.contains(&format!(".entry {}(", Kernel::CUDA_ENTRY)), "{kernel:?}");
        assert!(!ptx.contains(".local"), "{kernel:?} keeps its values in registers");
    }
}

#[test]
#[ignore = "needs a graphics adapter"]
fn a_fault_in_any_kernel_fails_the_self_test_and_the_cpu_is_used() {
    for kernel in Kernel::all() {
        let faulty = StandIn { faulty: Some(kernel), scratch: 1 << 24, ..StandIn::new(ADAPTER) };
        let Selection { device, notes } = Selection::tested(faulty.device());
        assert_eq!(device.kind, DeviceKind::Cpu, "{kernel:?}");
        assert!(notes[0].starts_with("Metal (stand-in) failed its self-test, so the CPU is used: "), "{notes:?}");
        assert!(notes[0].contains("differs from the CPU's"), "{notes:?}");
    }
    assert!(Selection::tested(StandIn::new(ADAPTER).device()).device.is_gpu());
}

#[test]
fn a_gpu_with_no_memory_leaves_the_answer_to_the_cpu() {
    let ((model, input), full) = (small_model(), StandIn::new(ADAPTER));
    full.allocations_left.store(0, Ordering::Relaxed);
    let evaluation = evaluate(&model, &input, &full.device());
    assert_eq!(results(&model, &evaluation), results(&model, &evaluate(&model, &input, &Device::CPU)));
    assert_eq!(evaluation.device().kind, DeviceKind::Cpu);
    assert_eq!(evaluation.trouble().unwrap(), "Metal (stand-in) failed, so the CPU was used: it is out of memory.");
}

#[test]
#[ignore = "needs a graphics adapter"]
fn a_gpu_that_runs_out_of_memory_going_backward_leaves_the_maps_to_the_cpu() {
    let ((model, input), filling) = (small_model(), StandIn::new(ADAPTER));
    let evaluation = evaluate(&model, &input, &filling.device());
    assert!(evaluation.device().is_gpu() && evaluation.trouble().is_none());
    filling.allocations_left.store(0, Ordering::Relaxed);
    let (found, expected) = (results(&model, &evaluation), results(&model, &evaluate(&model, &input, &Device::CPU)));
    assert_eq!(found[..found.len() - 1], expected[..found.len() - 1]);
    assert!(evaluation.trouble().unwrap().contains("out of memory"));
}

#[test]
#[ignore = "needs a graphics adapter"]
fn a_survey_tells_a_sound_device_from_a_faulty_one() {
    let survey = Survey::new(&Variation::new("resattnet18", Some(4)).architecture().unwrap(), [20, 18, 34], 2).unwrap();
    let holds = |faulty| {
        let findings = survey.on(&StandIn { faulty, scratch: 1 << 24, ..StandIn::new(ADAPTER) }.device()).unwrap();
        findings.iter().map(|finding| finding.holds() && finding.seconds > 0.0).collect::<Vec<_>>()
    };
    assert_eq!((holds(None), holds(Some(Kernel::Spread))), (vec![true; 3], vec![true, false, false]));
}

#[test]
fn a_device_that_is_not_built_in_names_its_feature_and_auto_always_gives_one() {
    for kind in DeviceKind::ALL.into_iter().filter(|kind| !kind.is_built_in()) {
        let error = Choice::Named(kind).select().err().unwrap().to_string();
        assert!(error.contains(&format!("--features {}", kind.name())), "{error}");
    }
    let Selection { device, notes } = Choice::Auto.select().unwrap();
    let could_have_gpu = DeviceKind::Cuda.is_built_in() || DeviceKind::Metal.is_built_in();
    assert_eq!(notes.is_empty(), device.is_gpu() || !could_have_gpu, "{notes:?}");
}

#[test]
fn a_pool_reuses_a_buffer_only_for_about_its_own_size() {
    let mut pool = Pool::default();
    let take = |pool: &mut Pool<usize>, bytes| pool.take(bytes, |_, size| Ok::<_, ()>(size)).unwrap();
    let large = Arc::downgrade(&take(&mut pool, 1_100_000));
    assert_eq!(*take(&mut pool, 4), 256);
    let (first, second) = (take(&mut pool, 1_090_000), take(&mut pool, 1_090_000));
    assert!(Arc::as_ptr(&first) == large.as_ptr() && !Arc::ptr_eq(&first, &second));
    assert!((1_100_000..=1_237_500).contains(&*first));
    let second = (Arc::downgrade(&second), drop(second)).0;
    pool.drop_idle();
    assert!(large.upgrade().is_some() && second.upgrade().is_none());
}
