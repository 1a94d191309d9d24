//! Figures made of slices: a group's map, and a layer's features.

use std::path::{Path, PathBuf};

use super::{Camera, Convention, Drawing, Palette, Pane, Plane, Ramp, Slicer, Tint, Type, number};
use crate::anatomy::template;
use crate::base::{Progress, Result, write_table};
use crate::evaluate::GroupMap;
use crate::explain::Explained;
use crate::formats::{Space, stem, write_volume};
use crate::pipeline::{NOTICE, Reading};
use crate::volume::{Point, quantiles};

/// Two axial slices, a coronal and a sagittal one, as in Liu et al.'s Figure 7; and the strongest regions.
fn group_figure(group: &GroupMap, convention: Convention) -> Drawing {
    const SLICES: [(Plane, f64); 4] =
        [(Plane::Axial, 12.0), (Plane::Axial, -16.0), (Plane::Coronal, -17.0), (Plane::Sagittal, -27.0)];
    const SIZE: [f32; 2] = [125.0, 148.0];
    let (palette, brain) = (Palette::PAPER, template::head().zip(&template::mask(), |value, inside| value * inside));
    let tint = Tint { ramp: Ramp::default().or_signed(group.is_signed), opacity: 0.75, ..Tint::default() };
    let sample = &|point: &Point| [brain.sample_world(point) / 1.2, group.map.sample_world(point) / group.scale];
    let (mut drawing, small) =
        (Drawing::new([4.0 * SIZE[0] + 20.0, SIZE[1] + 92.0], palette.ground), Type::new(7.5, palette.text));
    let heading = Type::new(10.0, palette.text).strong();
    drawing.text([10.0, 14.0], heading.fitted(&group.title, 4.0 * SIZE[0]), heading);
    for (at, (plane, depth)) in SLICES.into_iter().enumerate() {
        let pane = Pane::new(plane, convention, Camera::default(), template::BOX, Point::from([depth; 3]), SIZE)
            .with_margin(14.0);
        let title = format!("{} = {depth}", ['x', 'y', 'z'][plane.normal_axis()]);
        Slicer { sample, tint, sides_known: true }.draw(
            &mut drawing,
            [10.0 + SIZE[0] * at as f32, 26.0],
            &pane,
            &title,
            [4.0, 7.0],
        );
    }
    tint.draw_bar(&mut drawing, [10.0, SIZE[1] + 38.0], 110.0, group.scale, small);
    for (at, region) in group.regions.iter().take(10).enumerate() {
        let [x, y] = [140.0 + 190.0 * (at / 5) as f32, SIZE[1] + 40.0 + 11.0 * (at % 5) as f32];
        drawing.text([x, y], format!("{}. {}", at + 1, region.name), small);
        drawing.text([x + 178.0, y], number(region.mean.into()), small.ending());
    }
    drawing.with_caption(&format!("{} On the MNI template. {NOTICE}", group.about), Type::new(6.5, palette.muted))
}

/// Writes the map to `path`, and beside it the regions and a figure. Gives all that it wrote.
pub fn save_group_map(group: &GroupMap, path: &Path, convention: Convention) -> Result<Vec<PathBuf>> {
    let beside = |ending: &str| path.with_file_name(format!("{}_{ending}", stem(path)));
    let (regions, figure) = (beside("regions.csv"), group_figure(group, convention));
    write_volume(path, &group.map, Space::Mni)?;
    write_table(&regions, &group.regions)?;
    let figures = Drawing::EXTENSIONS.map(|end| beside(&format!("figure.{end}")));
    figures.iter().try_for_each(|path| figure.save(path))?;
    Ok([path.into(), regions].into_iter().chain(figures).collect())
}

/// A layer's strongest channels in one plane through a point of the scan's world, as in Zhang et al.'s Figure 5.
/// Also gives their numbers, from 0.
pub fn feature_sheet(
    reading: &Reading,
    layer: &str,
    (plane, convention, point): (Plane, Convention, Point),
    palette: &Palette,
    progress: &Progress,
) -> Result<(Drawing, Vec<usize>)> {
    const COLUMNS: usize = 6;
    const SIDE: f32 = 140.0;
    let (input, description) = (&reading.prepared.network_input()?.volume(), &reading.model.description);
    let features = Explained::in_mni(&reading.model, &reading.evaluation, |explained| {
        explained.features(layer, 3 * COLUMNS - 1, progress)
    })?;
    let (low, high) = features[0].values.grid().bounds();
    let point = reading.prepared.grid_from_world().apply(&point).sup(&low).inf(&high);
    let pane =
        Pane::new(plane, convention, Camera::default(), input.grid().bounds(), point, [SIDE; 2]).with_margin(6.0);
    let size = [COLUMNS as f32, (features.len() + 1).div_ceil(COLUMNS) as f32].map(|count| count * (SIDE + 2.0) + 18.0);
    let mut drawing = Drawing::new(size, palette.ground);
    let titled = features.iter().map(|feature| (format!("No. {}", feature.channel), &feature.values));
    for (at, (title, values)) in std::iter::once(("Input".into(), input)).chain(titled).enumerate() {
        let [black, white] = quantiles(values.data().iter().copied(), [0.001, 0.999]);
        let sample = &|point: &Point| {
            let share = values
                .grid()
                .voxel_at(point)
                .map_or(0.0, |voxel| (values.at(voxel) - black) / (white - black).max(1e-12));
            if at == 0 { [share, 0.0] } else { [0.0, share.max(0.0)] }
        };
        let slicer =
            Slicer { sample, tint: Tint { threshold: 0.0, opacity: 1.0, ramp: Ramp::Viridis }, sides_known: true };
        slicer.draw(
            &mut drawing,
            [at % COLUMNS, at / COLUMNS].map(|index| 10.0 + index as f32 * (SIDE + 2.0)),
            &pane,
            &title,
            [3.0, 11.0],
        );
    }
    let (axis, fold) = (plane.normal_axis(), if description.folds > 1 { " of its first fold" } else { "" });
    let caption = format!(
        "{}: the channels of {layer}{fold} with the highest mean, at {} = {:.0} mm in MNI space, each on its own scale. {} {NOTICE}",
        description.name,
        ['x', 'y', 'z'][axis],
        point[axis],
        description.training.statement()
    );
    Ok((
        drawing.with_caption(&caption, Type::new(12.5, palette.muted)),
        features.iter().map(|feature| feature.channel).collect(),
    ))
}
