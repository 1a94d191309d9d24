use std::sync::Arc;

use sulcus::base::Progress;
use sulcus::explain::{Method, Request, regions};
use sulcus::models::{Architecture, Mode, Model, Variation, taps};
use sulcus::pipeline::Choices;
use sulcus::volume::Point;

use crate::anatomy::case_of;
use crate::support::{LESION, head_with_lesion, lesion_detector};

#[test]
fn cells_lie_at_the_centres_of_their_receptive_fields() {
    let cells = |architecture: Architecture| {
        let shape = architecture.recipe().input_grid().shape;
        let (taps, _) = taps(&architecture.layers(shape, 2).unwrap(), shape).unwrap();
        taps.into_iter().map(|tap| (tap.shape, tap.first, tap.stride)).collect::<Vec<_>>()
    };
    assert_eq!(
        cells(Variation::new("wide-cnn", None).architecture().unwrap()),
        [([43; 3], 5.0, 2), ([17; 3], 15.0, 4), ([5; 3], 31.0, 8)]
    );
    let sizes = [
        ([91, 109, 91], 0.0, 2),
        ([46, 55, 46], 0.0, 4),
        ([23, 28, 23], 0.0, 8),
        ([12, 14, 12], 0.0, 16),
        ([6, 7, 6], 0.0, 32),
    ];
    assert_eq!(cells(Variation::new("resattnet34", None).architecture().unwrap()), sizes);
    assert_eq!(
        cells(Architecture::Qiu {}),
        [([43, 52, 43], 5.0, 4), ([20, 24, 20], 13.0, 8), ([9, 11, 9], 25.0, 16), ([3, 4, 3], 49.0, 32)]
    );
}

#[test]
fn a_lesion_shows_where_it_is_whatever_the_storage_order() {
    let progress = Progress::default();
    let cases =
        ["RAS", "LIA"].map(|order| case_of(&head_with_lesion().reordered(order.parse().unwrap()), Choices::default()));
    let requests = [
        ("resattnet18", Method::GradCam, "stage1", 3.0),
        ("resattnet18", Method::Saliency, "stage1", 3.0),
        ("wide-cnn", Method::GradCam, "block4", 18.0),
    ];
    for (architecture, method, layer, tolerance_mm) in requests {
        let model = Arc::new(Model::new(lesion_detector(architecture)).unwrap());
        let maps = cases.each_ref().map(|case| {
            let prepared = Arc::new(case.prepare(&model.description.recipe, &progress).unwrap());
            let request = Request { method, layer: layer.into(), ..Request::default_for(&model) };
            let heatmap = prepared
                .score(&model, None, Mode::Explain, &sulcus::ops::Device::CPU, &progress)
                .unwrap()
                .explain(&request, &progress)
                .unwrap();
            let map = heatmap.on_grid(&case.scan.grid);
            assert!(regions(&map, &prepared.segment(prepared.case.volume()).1)[0].name.starts_with("Right"));
            map
        });
        let centres = maps.each_ref().map(|map| {
            let peak = map.data().iter().copied().fold(0.0, f32::max);
            let hot = (0..map.data().len()).filter(|&index| map.data()[index] > 0.5 * peak);
            let places: Vec<_> = hot.map(|index| map.grid().position(map.grid().voxel(index)).coords).collect();
            Point::from(places.iter().sum::<nalgebra::Vector3<f64>>() / places.len() as f64)
        });
        assert!((centres[0] - LESION).norm() < tolerance_mm, "{architecture} {method:?}: {}", centres[0]);
        assert!((centres[0] - centres[1]).norm() < 0.2);
    }
}
