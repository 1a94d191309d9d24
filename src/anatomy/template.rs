//! The embedded ICBM 2009c head, its brain mask, the CerebrA atlas, and Colin27.

use std::path::Path;
use std::sync::LazyLock;

use super::likeness::Target;
use crate::formats;
use crate::volume::{Grid, Lanes, Mapping, Point, Vector, Volume};

/// The middle of the template's brain.
pub const CENTRE: Point = Point::new(0.0, -22.0, 9.0);
/// A good first place to look.
pub const LEFT_HIPPOCAMPUS: Point = Point::new(-27.0, -17.0, -16.0);
/// The brain's box with a margin.
pub const BOX: (Point, Point) = (Point::new(-80.0, -114.0, -78.0), Point::new(80.0, 82.0, 90.0));
/// The same with room for the skull, and for any recipe's grid.
pub const WIDE_BOX: (Point, Point) = (Point::new(-92.0, -126.0, -90.0), Point::new(92.0, 94.0, 102.0));
/// Left and right, in the coronal plane where atrophy is usually rated: just behind the hippocampi's heads.
pub const HIPPOCAMPAL_BODIES: [Point; 2] = [Point::new(-28.0, -20.0, -15.0), Point::new(28.0, -20.0, -15.0)];
/// Typical intensities in [`head`].
pub const FLUID: f32 = 0.33;
pub const GREY: f32 = 0.74;
/// White matter in the stored file.
const STORED_WHITE: f32 = 172.0;

/// CerebrA's numbers, right then left.
pub const HIPPOCAMPI: [u8; 2] = [48, 99];
/// The lateral ventricles, their temporal horns, and the third and fourth ventricle.
pub const VENTRICLES: [u8; 8] = [41, 92, 5, 56, 29, 80, 37, 88];

/// A value made once, on first use.
///
/// It is made on a pool of its own: a thread of the shared pool that waited inside `LazyLock` could take up
/// another scan's task, which would ask for the same value and deadlock.
macro_rules! made_once {
    ($type:ty, $make:expr) => {{
        static VALUE: LazyLock<$type> =
            LazyLock::new(|| crate::base::on_own_threads(rayon::current_num_threads(), || $make));
        &VALUE
    }};
}

fn embedded(bytes: &[u8]) -> Volume<u8> {
    let scan = formats::read_bytes(Path::new("the template"), bytes).expect("the embedded template is valid NIfTI");
    Volume::new(scan.grid, scan.samples.bytes)
}

/// The head at 1 mm, with white matter at 1.
pub fn head() -> Volume {
    embedded(include_bytes!("../../assets/template/t1.nii.gz")).map(|value| f32::from(value) / STORED_WHITE)
}

/// One healthy adult's head at 1 mm, in its file's own units.
pub fn colin27() -> Volume {
    embedded(include_bytes!("../../assets/template/colin27.nii.gz")).map(f32::from)
}

/// 1 inside the brain and 0 outside, at 1 mm.
pub fn mask() -> Volume {
    embedded(include_bytes!("../../assets/template/mask.nii.gz")).map(f32::from)
}

/// CerebrA's labels at 1 mm.
pub fn atlas() -> &'static Volume<u8> {
    made_once!(Volume<u8>, embedded(include_bytes!("../../assets/template/cerebra.nii.gz")))
}

/// The name of one of [`atlas`]'s labels, such as "Left hippocampus".
pub fn region_name(label: u8) -> Option<&'static str> {
    include_str!("../../assets/template/regions.txt").lines().nth(usize::from(label).checked_sub(1)?)
}

/// The point of a region that is nearest to its centre of mass.
pub fn region_middle(label: u8) -> Option<Point> {
    let own = atlas().data().iter().enumerate().filter(|(_, own)| **own == label);
    let places: Vec<Point> = own.map(|(at, _)| atlas().grid().position(atlas().grid().voxel(at))).collect();
    let centre = places.iter().map(|place| place.coords).sum::<Vector>() / places.len() as f64;
    places.into_iter().min_by(|a, b| (a.coords - centre).norm_squared().total_cmp(&(b.coords - centre).norm_squared()))
}

/// The template averaged down to 2 mm.
pub(super) struct Coarse {
    pub head: Volume,
    pub mask: Volume,
    /// Above ½ inside the brain. It falls from 0.84 to 0.16 over the 6 mm around its surface.
    pub depth: Volume,
    /// Like `depth` but at 4 mm, and falling off over 20 mm: about 0.2 in the skull and 0.03 at the skin.
    pub nearness: Volume,
}

pub(super) fn coarse() -> &'static Coarse {
    made_once!(Coarse, {
        let masks = || {
            let mask = mask().shrunk(2.0);
            (mask.smoothed(3.0), mask.shrunk(4.0).smoothed(10.0), mask)
        };
        let (head, (depth, nearness, mask)) = rayon::join(|| head().shrunk(2.0), masks);
        Coarse { head, mask, depth, nearness }
    })
}

/// The resolutions of a registration, in millimetres.
pub(super) const SPACINGS: [f64; 3] = [8.0, 4.0, 2.0];

/// One look of the template.
pub(super) struct Targets {
    /// At each of [`SPACINGS`], the brain and the dark rim around it. Skulls and scalps differ too much to count.
    pub brain: [Target; 3],
    /// At the coarsest, the whole head.
    pub head: Target,
}

impl Targets {
    fn new(image: &Volume, rim: (f32, f32)) -> Self {
        let Coarse { depth, nearness, .. } = coarse();
        // A voxel's weight rises from 0 to 1 as `near` goes from `from` to `to`.
        let target = |spacing: f64, margin: f64, near: &Volume, (from, to): (f32, f32)| {
            let grid =
                Grid::covering((BOX.0 - Vector::new(margin, margin, 0.0), BOX.1 + Vector::repeat(margin)), spacing);
            let on_grid =
                |volume: Volume| Mapping::identity().pull(volume.grid(), &grid, |at| volume.sample_clamped(at));
            let weight = on_grid(near.shrunk(spacing)).map(|near| ((near - from) / (to - from)).clamp(0.0, 1.0));
            Target { image: on_grid(image.shrunk(spacing)), weight }
        };
        Self {
            brain: SPACINGS.map(|spacing| target(spacing, 0.0, depth, rim)),
            head: target(SPACINGS[0], 20.0, nearness, (0.002, 0.004)),
        }
    }
}

/// The depths over which the brain's weight fades in: from 5 to 2 mm outside it.
const WIDE_RIM: (f32, f32) = (0.05, 0.22);

pub(super) fn with_skull() -> &'static Targets {
    made_once!(Targets, Targets::new(&coarse().head, WIDE_RIM))
}

/// For a scan whose skull has been removed. Wherever the cut was made, it would pass for the brain's surface,
/// so next to nothing outside the brain counts.
pub(super) fn without_rim() -> &'static Targets {
    made_once!(Targets, Targets::new(&coarse().head, (0.3, 0.55)))
}

/// The brain as a T2-weighted scan shows it: fluid bright and white matter dark. It serves only to tell
/// "not T1" from "no brain".
pub(super) fn inverted() -> &'static Targets {
    made_once!(
        Targets,
        Targets::new(&coarse().head.zip(&coarse().mask, |value, inside| inside * (1.5 - value).max(0.3)), WIDE_RIM)
    )
}

/// A level of the first of the [`outlines`] that lies a few millimetres outside the brain, and well behind the face.
pub const BRAIN_MARGIN: f32 = 0.05;

/// Smooth fields whose ½ level outlines the brain, the ventricles and the hippocampi.
pub fn outlines() -> &'static Volume<Lanes> {
    made_once!(Volume<Lanes>, {
        let among = |labels: &[u8]| atlas().map(|label| f32::from(labels.contains(&label))).shrunk(2.0);
        let (ventricles, hippocampi, brain) =
            (among(&VENTRICLES[..2]), among(&HIPPOCAMPI), coarse().mask.smoothed(1.5));
        Volume::from_fn(*brain.grid(), |at| Lanes::vector([brain.at(at), ventricles.at(at), hippocampi.at(at)]))
    })
}
