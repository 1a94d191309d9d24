//! Scans that have been prepared and scaled, each in a file named by its content and the recipe.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use sha2::{Digest, Sha256};

use super::{Case, Choices};
use crate::anatomy::{Crop, Recipe};
use crate::base::{Error, InFile, Progress, Result, hex, write_atomically};
use crate::formats;
use crate::volume::{AxisOrder, Volume};

/// The same for scans with the same voxels, whatever their format, name or storage order.
pub type Fingerprint = [u8; 32];

pub struct Cache {
    folder: PathBuf,
    /// With no crop, since training moves the crop.
    recipe: Recipe,
}

/// A scan in the cache: its fingerprint, and then its voxels as an LZ4 frame.
#[derive(Clone, Debug)]
pub struct Cached {
    file: PathBuf,
    pub fingerprint: Fingerprint,
}

impl Case {
    pub fn fingerprint(&self) -> Fingerprint {
        Sha256::digest(bytemuck::cast_slice::<f32, u8>(self.volume().reordered(AxisOrder::RAS).data())).into()
    }
}

fn digest_file(digest: &mut Sha256, path: &Path) -> Result<()> {
    let (mut file, mut block) = (File::open(path)?, vec![0; 1 << 18]);
    while let count @ 1.. = file.read(&mut block)? {
        digest.update(&block[..count]);
    }
    Ok(())
}

impl Cache {
    pub fn new(folder: PathBuf, recipe: &Recipe) -> Self {
        Self { folder, recipe: Recipe { crop: None, ..recipe.clone() } }
    }

    /// Prepares the scan unless it is there. The inner error is the scan's own, and the outer one the cache's.
    pub fn fetch(&self, path: &Path, choices: Choices, progress: &Progress) -> Result<Result<Cached>> {
        let attempt = || -> Result<(Cached, Option<Volume>)> {
            // Another release may register a scan differently.
            let (release, is_raw) = (env!("CARGO_PKG_VERSION"), choices.is_raw(path));
            let mut digest = Sha256::new_with_prefix(format!("{release} {:?} {choices:?} {is_raw}", self.recipe));
            // A scan that lies in several files is known only once it has been read.
            let case =
                if formats::is_whole_in_one_file(path) { None } else { Some(Case::read(path, choices, progress)?) };
            match &case {
                Some(case) => {
                    digest.update(format!("{:?} {:?} {:?}", case.scan.grid, case.scan.orientation, case.scan.defects));
                    digest.update(bytemuck::cast_slice::<f32, u8>(case.volume().data()));
                }
                None => digest_file(&mut digest, path).in_file(path)?,
            }
            let name = hex(&digest.finalize()[..20]);
            let mut cached = Cached { file: self.folder.join(name + ".lz4"), fingerprint: [0; 32] };
            if File::open(&cached.file).and_then(|mut file| file.read_exact(&mut cached.fingerprint)).is_ok() {
                return Ok((cached, None));
            }
            let case = case.map_or_else(|| Case::read(path, choices, progress), Ok)?;
            let scaled = case.prepare(&self.recipe, progress)?.network_input()?.volume();
            Ok((Cached { fingerprint: case.fingerprint(), ..cached }, Some(scaled)))
        };
        match crate::base::contain_panics(attempt) {
            Ok((cached, Some(scaled))) => Self::write(&cached, &scaled).map(|()| Ok(cached)),
            Err(Error::Cancelled) => Err(Error::Cancelled),
            other => Ok(other.map(|(cached, _)| cached)),
        }
    }

    fn write(cached: &Cached, scaled: &Volume) -> Result<()> {
        write_atomically(&cached.file, |out| {
            out.write_all(&cached.fingerprint)?;
            let frame = FrameInfo::new().block_size(BlockSize::Max256KB).content_checksum(true);
            let mut encoder = FrameEncoder::with_frame_info(frame, out);
            std::io::Write::write_all(&mut encoder, bytemuck::cast_slice(scaled.data()))?;
            encoder.finish().map(drop).map_err(|error| std::io::Error::from(error).into())
        })
    }

    /// What a network with this `crop` sees.
    pub fn input(&self, cached: &Cached, crop: Option<Crop>) -> Result<Volume> {
        let whole = self.load(cached)?;
        Ok(crop.map(|crop| whole.window(crop.start.map(|index| index as isize), crop.shape)).unwrap_or(whole))
    }

    /// The whole grid, scaled.
    pub fn load(&self, cached: &Cached) -> Result<Volume> {
        let mut volume = Volume::filled(self.recipe.grid(), 0.0);
        let mut attempt = || {
            let mut file = BufReader::new(File::open(&cached.file)?);
            file.read_exact(&mut [0; size_of::<Fingerprint>()])?;
            let mut decoder = FrameDecoder::new(file);
            decoder.read_exact(bytemuck::cast_slice_mut(volume.data_mut()))?;
            // The checksum is at the end.
            decoder.read(&mut [0])
        };
        attempt().map(|_| volume).map_err(|error| {
            // A failure of the system says nothing against the file, which other jobs may need.
            error.raw_os_error().is_none().then(|| std::fs::remove_file(&cached.file));
            let cause = format!("this prepared scan cannot be read ({error}); the next run prepares it again");
            Error::File { path: cached.file.clone(), cause }
        })
    }
}
