//! Registration and its checks, on the template made to look like a scan. Real heads are in `acceptance/`.

use std::path::Path;
use std::sync::Arc;

use sulcus::anatomy::{Recipe, align, template};
use sulcus::base::{Error, Progress};
use sulcus::formats::{Samples, Scan};
use sulcus::pipeline::{Case, Choices};
use sulcus::volume::{AxisOrder, Grid, Mapping, Point, Vector, Volume, affine_from_parts};

use crate::support::{head, noise};

pub fn case_of(volume: &Volume, choices: Choices) -> Arc<Case> {
    let (grid, samples) = (volume.grid(), Samples::from_values(volume.data()));
    Case::new(Arc::new(Scan::new(Path::new("scan"), grid.shape.to_vec(), grid.world_from_voxel, samples)), choices)
        .unwrap()
}

fn reason(volume: &Volume) -> String {
    match case_of(volume, Choices::default()).align(&Progress::default()) {
        Err(Error::Withheld(reasons)) => reasons.join(" "),
        _ => panic!("the scan was not withheld"),
    }
}

#[test]
fn a_tilted_biased_head_far_from_the_origin_is_found_and_labelled() {
    let turn = nalgebra::Rotation3::new(Vector::new(0.45, -0.3, 0.25));
    let world_from_mni = affine_from_parts(
        turn * nalgebra::Matrix3::from_diagonal(&Vector::new(0.88, 0.95, 0.9)),
        Vector::new(90.0, -80.0, 100.0),
    );
    let head = head();
    let biased =
        Volume::from_fn(*head.grid(), |at| 700.0 * head.at(at) * (head.grid().position(at).y as f32 / 200.0).exp());
    let scan = biased.moved(&world_from_mni).reordered("PIR".parse().unwrap());
    let alignment = align(&scan, &Progress::default()).unwrap();

    for point in [Point::new(-60.0, -60.0, 0.0), Point::new(30.0, 50.0, 30.0), Point::new(0.0, -20.0, 75.0)] {
        assert!((alignment.aligned_from_world() * world_from_mni * point - point).norm() < 1.0);
        assert!((alignment.mni_from_world().apply(&alignment.world_from_mni().apply(&point)) - point).norm() < 0.3);
    }
    assert!(alignment.measures.least_volume_change > 0.0);
    let (mask, labels) = alignment.segment(&scan);
    let at = |volume: &Volume<u8>, mni: [f64; 3]| {
        volume.at(volume.grid().voxel_at(&(world_from_mni * Point::from(mni))).unwrap())
    };
    assert_eq!(
        [[-28.0, -20.0, -16.0], [28.0, -20.0, -16.0]].map(|mni| template::region_name(at(&labels, mni))),
        [Some("Left hippocampus"), Some("Right hippocampus")]
    );
    assert_eq!([[60.0, -20.0, 10.0], [82.0, -20.0, 10.0]].map(|mni| at(&mask, mni)), [1, 0]);

    let prepared = Recipe::qiu().prepare(&scan, &alignment);
    let [front, back] =
        [[22.0, 30.0, 12.0], [28.0, -58.0, 24.0]].map(|white| prepared.sample_world(&Point::from(white)));
    assert!((front - 1.0).abs() < 0.1 && (back - 1.0).abs() < 0.1, "white matter is {front} and {back}");
}

#[test]
fn unfit_scans_say_why() {
    let head = head();
    let (grid, [nx, ny, _]) = (*head.grid(), head.grid().shape);
    let inside = template::mask().resampled(&grid, &Mapping::identity());
    let unfit = [
        (Volume::filled(grid, 3.0), "flat"),
        (Volume::filled(grid, f32::NAN), "not finite"),
        (Volume::new(grid, noise(grid.voxel_count(), 0)), "No brain"),
        (head.zip(&inside, |value, inside| if inside > 0.5 { 1.6 - value } else { value }), "not T1-weighted"),
        (head.shrunk(3.0), "3.00 mm thick"),
        (head.window([0; 3], [nx, ny, 62]), "out of view"),
        (head.window([0, 0, 40], [nx, ny, 20]), "covers only 40 mm"),
        (
            head.clone().moved(&affine_from_parts(
                nalgebra::Matrix3::from_diagonal(&Vector::new(1.0, -1.0, -1.0)),
                Vector::zeros(),
            )),
            "orientation",
        ),
    ];
    for (volume, words) in unfit {
        assert!(reason(&volume).contains(words), "{words}: {}", reason(&volume));
    }
}

#[test]
fn recipes_lie_where_their_papers_put_them() {
    let ends = |grid: Grid| {
        [grid.position([0; 3]), grid.position(grid.shape.map(|side| side - 1))]
            .map(|point| <[f64; 3]>::from(point.coords))
    };
    assert_eq!(ends(Recipe::liu().grid()), [[90.0, -126.0, -72.0], [-90.0, 90.0, 108.0]]);
    assert_eq!(ends(Recipe::liu().input_grid()), [[72.0, -90.0, -54.0], [-70.5, 52.5, 88.5]]);
    assert_eq!(ends(Recipe::zhang().grid()), [[-90.0, -125.0, -71.0], [90.0, 91.0, 109.0]]);
    assert_eq!(ends(Recipe::qiu().grid()), [[90.0, -126.0, -72.0], [-91.0, 91.0, 109.0]]);
}

#[test]
fn a_prepared_scan_may_be_in_any_order_but_on_no_other_grid() {
    let (recipe, choices) = (Recipe::liu(), Choices { prepared: true, ..Choices::default() });
    let prepared = Volume::new(recipe.grid(), noise(recipe.grid().voxel_count(), 0));
    let adopt = |volume: &Volume| case_of(volume, choices).prepare(&recipe, &Progress::default());
    assert!(adopt(&prepared.reordered(AxisOrder::RAS)).unwrap().volume() == prepared);
    // As stored it is scaled where it lies, and in another order it is decoded first.
    let input = |volume: &Volume| adopt(volume).unwrap().network_input().unwrap().volume();
    assert!(input(&prepared) == input(&prepared.reordered(AxisOrder::RAS)));
    assert!(adopt(&head()).err().unwrap().to_string().contains("not on the liu recipe's grid of 121 × 145 × 121"));
}
