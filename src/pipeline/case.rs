//! A scan that has been read, with the choices that settle what in it is scored.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::Prepared;
use crate::anatomy::{self, Alignment, Recipe, Registration, Unfit};
use crate::base::{Error, InFile, Progress, Result, cached};
use crate::fail;
use crate::formats::dicom::{self, Series};
use crate::formats::{self, Scan, Source};
use crate::volume::{AxisOrder, Volume};

/// Clinica's name for a scan that SPM has already warped to the `liu` grid.
const CLINICA_MARK: &str = "_space-ixi549space_t1w";

/// What the user has said about a scan. Series and volumes count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Choices {
    pub series: Option<usize>,
    pub volume: Option<usize>,
    pub orientation: Option<AxisOrder>,
    /// It is already on the recipe's grid.
    pub prepared: bool,
}

pub struct Case {
    pub scan: Arc<Scan>,
    pub choices: Choices,
    span: Range<usize>,
    volume: OnceLock<Volume>,
    alignment: OnceLock<Result<Arc<Alignment>>>,
}

fn is_from_clinica(path: &Path) -> bool {
    formats::stem(path).to_lowercase().ends_with(CLINICA_MARK)
}

impl Choices {
    /// Whether the scan has to be registered, whatever the recipe.
    pub fn is_raw(&self, path: &Path) -> bool {
        !self.prepared && !is_from_clinica(path)
    }

    /// Reads a scan without asking anything: among the series of one study the best is taken, and named.
    pub fn read_scan(&self, path: &Path, progress: &Progress) -> Result<Scan> {
        let scan = match formats::open(path, progress)? {
            Source::Scan(scan) => *scan,
            Source::Series(series) => self.read_series(&series, progress).in_file(path)?,
        };
        Ok(self.orientation.into_iter().fold(scan, Scan::oriented))
    }

    fn read_series(&self, all: &[Series], progress: &Progress) -> Result<Scan> {
        if self.series.is_none() && dicom::spans_studies(all) {
            fail!(
                "it holds more than one patient or study; list them with `sulcus series`, and choose one with --series"
            );
        }
        let Some(series) = all.get(self.series.unwrap_or(0)) else { fail!("it holds only {} series", all.len()) };
        let mut scan = series.read(progress)?;
        if all.len() > 1 {
            let lack =
                if all.iter().any(Series::is_suitable) { "" } else { " None is an original 3D T1 without contrast." };
            scan.warnings.push(format!(
                "Of {} series, {} was read ({}).{lack}",
                all.len(),
                series.title(),
                series.summary()
            ));
        }
        Ok(scan)
    }
}

impl Case {
    pub fn read(path: &Path, choices: Choices, progress: &Progress) -> Result<Arc<Self>> {
        Self::new(Arc::new(choices.read_scan(path, progress)?), choices)
    }

    pub fn new(scan: Arc<Scan>, choices: Choices) -> Result<Arc<Self>> {
        let span = scan.span(choices.volume.unwrap_or(0))?;
        Ok(Arc::new(Self { scan, choices, span, volume: OnceLock::new(), alignment: OnceLock::new() }))
    }

    /// The volume that is shown and scored. A prepared scan can often be scored without decoding it.
    pub fn volume(&self) -> &Volume {
        cached(&self.volume, || self.scan.volume_in(self.span.clone()))
    }

    /// The value that the file holds for a voxel of [`Self::volume`], which may not be finite.
    pub fn stored_value(&self, voxel: [usize; 3]) -> f64 {
        self.scan.samples.value(self.span.start + self.scan.grid.index(voxel))
    }

    pub fn is_raw(&self) -> bool {
        self.choices.is_raw(&self.scan.path)
    }

    fn check(&self, prepared: bool) -> Result<()> {
        let mut reasons = anatomy::check_header(&self.scan, prepared);
        let volumes = self.scan.volume_count();
        reasons.extend((volumes > 1 && self.choices.volume.is_none()).then_some(Unfit::Series { volumes }));
        if reasons.is_empty() { Ok(()) } else { Err(Error::Withheld(reasons.iter().map(Unfit::to_string).collect())) }
    }

    /// Where the brain is. It is worked out once, whichever models are tried.
    pub fn align(&self, progress: &Progress) -> Result<Arc<Alignment>> {
        if let Some(known) = self.alignment.get() {
            return known.clone();
        }
        match self.check(false).and_then(|()| anatomy::align(self.volume(), progress)) {
            Err(Error::Cancelled) => Err(Error::Cancelled),
            outcome => self.alignment.get_or_init(|| outcome.map(Arc::new)).clone(),
        }
    }

    /// Puts the scan on a recipe's grid, or gives [`Error::Withheld`].
    pub fn prepare(self: &Arc<Self>, recipe: &Recipe, progress: &Progress) -> Result<Prepared> {
        let from_clinica = is_from_clinica(&self.scan.path);
        let warps = recipe.registration == Registration::Warp;
        if self.choices.prepared || (from_clinica && warps && recipe.grid() == Recipe::liu().grid()) {
            self.check(true)?;
            return Prepared::adopted(self, recipe);
        }
        if from_clinica {
            return Err(Unfit::AlreadyWarped.into());
        }
        let alignment = self.align(progress)?;
        progress.report("Resampling", 0.0)?;
        Ok(Prepared::registered(self, recipe, alignment))
    }
}
