use proptest::prelude::*;
use sulcus::volume::{
    Affine, AxisOrder, Field, Grid, Lanes, Mapping, Point, Scale, Scaled, Vector, Volume, affine_from_parts,
};

use crate::support::{block, cases, noise};

fn turned(angles: [f64; 3]) -> Affine {
    affine_from_parts(*nalgebra::Rotation3::new(Vector::from(angles)).matrix(), Vector::new(3.0, -7.0, 11.0))
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn reordering_keeps_every_voxel_in_its_place(order in 0..48usize, angles in prop::array::uniform3(-0.3..0.3f64)) {
        let (volume, order) = (block().moved(&turned(angles)), AxisOrder::all().nth(order).unwrap());
        let stored = volume.reordered(order);
        prop_assert_eq!(AxisOrder::of(stored.grid()), order);
        prop_assert_eq!(order.to_string().to_lowercase().parse(), Ok(order));
        prop_assert_eq!(&stored.resampled_nearest(volume.grid(), &Mapping::identity()), &volume);
    }

    #[test]
    fn a_scaled_box_is_the_same_in_both_orders(
        start in prop::array::uniform3(0..4usize),
        shape in prop::array::uniform3(1..38usize),
        keeps_zero in any::<bool>(),
    ) {
        let grid = |shape| Grid::axis_aligned(shape, [1.0; 3], [0.0; 3]);
        let whole = Volume::from_fn(grid([40; 3]), |[i, j, k]| ((i + 41 * j + 1657 * k) % 1009) as f32);
        let scale = Scale { offset: 100.0, divisor: 3.0, range: [-20.0, 290.0], keeps_zero };
        let scaled = Scaled::new((whole.data(), [40; 3]), start, grid(shape), scale);
        let expected = Volume::from_fn(grid(shape), |at| match whole.at([0, 1, 2].map(|axis| start[axis] + at[axis])) {
            0.0 if keeps_zero => 0.0,
            value => ((value - 100.0) / 3.0).clamp(-20.0, 290.0),
        });
        prop_assert!(scaled.volume() == expected);
        let turned = Volume::from_fn(grid([shape[2], shape[1], shape[0]]), |[k, j, i]| expected.at([i, j, k]));
        prop_assert!(scaled.transposed() == turned.data() && Scaled::from(&expected).transposed() == turned.data());
    }

    #[test]
    fn filters_keep_a_ramp_where_it_is(spacing in 1.0..3.5f64, sigma in 0.0..2.0f32, angles in prop::array::uniform3(-1.0..1.0f64)) {
        let grid = Grid::axis_aligned([50, 41, 37], [0.8, 1.0, 1.3], [-20.0, -20.0, -24.0]);
        let ramp = |point: Point| (point.x + 2.0 * point.y - point.z) as f32;
        let volume = Volume::from_fn(grid, |at| ramp(grid.position(at)));
        let inner = Grid::covering((Point::new(-3.0, -3.0, -3.0), Point::new(3.0, 3.0, 3.0)), 2.0);
        let turn = Mapping::affine(affine_from_parts(*nalgebra::Rotation3::new(Vector::from(angles)).matrix(), Vector::zeros()));
        let found = volume.blurred([sigma; 3]).shrunk(spacing).resampled(&inner, &turn);
        for (index, value) in found.data().iter().enumerate() {
            prop_assert!((value - ramp(turn.apply(&inner.position(inner.voxel(index))))).abs() < 0.35);
        }
    }

    #[test]
    fn a_blur_keeps_the_total(shape in prop::array::uniform3(1..12usize), sigma in 0.0..4.0f32) {
        let grid = Grid::axis_aligned(shape, [1.0; 3], [0.0; 3]);
        let volume = Volume::new(grid, noise(grid.voxel_count(), 0));
        let total = |volume: &Volume| volume.data().iter().sum::<f32>();
        prop_assert!((total(&volume.blurred([sigma; 3])) - total(&volume)).abs() < 1e-3);
    }

    #[test]
    fn sampling_is_safe_anywhere(shape in prop::array::uniform3(1..4usize), place in prop::array::uniform3(prop::num::f32::ANY)) {
        let volume = Volume::filled(Grid::axis_aligned(shape, [1.0; 3], [0.0; 3]), 1.0f32);
        prop_assert!((0.0..=1.0001).contains(&volume.sample(Lanes::vector(place))));
        prop_assert!((volume.sample_clamped(Lanes::vector(place)) - 1.0).abs() < 1e-5);
    }
}

#[test]
fn a_volume_fades_to_zero_over_one_voxel() {
    let volume = Volume::filled(Grid::axis_aligned([3; 3], [8.0; 3], [0.0; 3]), 4.0f32);
    let along = [-9.0, -8.0, -2.0, 0.0, 16.0, 20.0, 24.0].map(|x| volume.sample_world(&Point::new(x, 8.0, 8.0)));
    assert_eq!(along, [0.0, 0.0, 3.0, 4.0, 4.0, 2.0, 0.0]);
}

#[test]
fn resampling_to_coarser_voxels_does_not_alias() {
    let fine = Grid::axis_aligned([96; 3], [0.5; 3], [0.0; 3]);
    let stripes = Volume::from_fn(fine, |[i, ..]| (i % 2) as f32);
    let coarse = Grid::axis_aligned([12; 3], [1.5; 3], [12.0; 3]);
    assert_eq!(stripes.resampled(&coarse, &Mapping::identity()).row(0, 0)[..2], [0.0, 1.0]);
    assert!(
        stripes.resampled_smoothly(&coarse, &Mapping::identity()).data().iter().all(|value| (value - 0.5).abs() < 0.01)
    );
}

#[test]
fn a_warp_that_swells_tenfold_is_inverted() {
    let grid = Grid::axis_aligned([41; 3], [2.0; 3], [-40.0; 3]);
    let swell = |at| {
        let place = grid.position(at).coords;
        Lanes::vector((place * 1.3 * (-place.norm_squared() / 300.0).exp()).cast().into())
    };
    let field = Field::new(Volume::from_fn(grid, swell));
    assert!(field.volume_change().at([20; 3]) > 10.0);
    let inverse = field.inverse();
    for point in (0..grid.voxel_count()).step_by(7).map(|index| grid.position(grid.voxel(index))) {
        assert!((field.displace(&inverse.displace(&point)) - point).norm() < 0.1, "{point}");
    }
}
