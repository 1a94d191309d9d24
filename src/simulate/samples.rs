//! The scans that the window can open with no files: Colin27 as it is, and with atrophy.

use std::path::{Path, PathBuf};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{Anatomy, Grade, Head, Origin, Subject};
use crate::anatomy::template;
use crate::base::{Progress, Result};
use crate::formats::{Samples, Scan};
use crate::pipeline::Choices;
use crate::volume::{Mapping, quantiles};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample(pub Grade);

impl Sample {
    pub const ALL: [Self; 3] = [Self(Grade::None), Self(Grade::Mild), Self(Grade::Marked)];

    /// What stands for it wherever a scan's path would.
    pub fn path(self) -> PathBuf {
        ["Sample: healthy", "Sample: mild atrophy", "Sample: marked atrophy"][self.0 as usize].into()
    }

    pub fn of(path: &Path) -> Option<Self> {
        Self::ALL.into_iter().find(|sample| sample.path() == path)
    }

    pub fn file_name(self) -> String {
        if self.0 == Grade::None {
            "colin27.nii.gz".into()
        } else {
            format!("colin27_simulated-{}.nii.gz", self.0.name())
        }
    }

    pub fn scan(self, progress: &Progress) -> Result<Scan> {
        let mut volume = template::colin27();
        if self.0 != Grade::None {
            progress.report("Simulating", 0.0)?;
            let anatomy = Anatomy::of(&Origin::Colin27, Choices::default(), &progress.quiet())?;
            progress.advance(0.8)?;
            let subject = Subject::plain(if self.0 == Grade::Mild { 0.42 } else { 0.95 });
            let head = Head::new(&anatomy, subject, &mut ChaCha8Rng::seed_from_u64(0));
            let unwarped = Mapping::affine(anatomy.world_from_aligned.inverse());
            let warped = Mapping {
                field_from_target: unwarped.source_from_field,
                ..head.warp.then(crate::volume::Affine::identity())
            };
            let (before, after) =
                (anatomy.image.resampled(volume.grid(), &unwarped), head.image.resampled(volume.grid(), &warped));
            // Only the change is carried back, so the rest of the head stays as sharp as it was.
            let ratios = volume.data().iter().zip(before.data()).filter(|(_, before)| (0.95..1.05).contains(*before));
            let [white] = quantiles(ratios.map(|(own, before)| own / before), [0.5]);
            let change = after.zip(&before, |after, before| after - before);
            let blended = after.zip(&change, |after, change| [after * white, super::ramp(0.0, 0.1, change.abs())]);
            volume = volume.zip(&blended, |own, [new, share]| own + share * (new - own));
        }
        let (grid, voxels) = (*volume.grid(), volume.map(|value| value.round() as u8));
        let mut scan =
            Scan::new(&self.path(), grid.shape.into(), grid.world_from_voxel, Samples::from_values(voxels.data()));
        scan.warnings
            .extend((self.0 != Grade::None).then(|| "This is a healthy head, Colin27, with simulated atrophy.".into()));
        Ok(scan)
    }
}
