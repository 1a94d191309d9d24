//! A scan on a recipe's grid, and the ways between that grid and the scan's own.

use std::sync::Arc;

use super::Case;
use crate::anatomy::{Alignment, Recipe, Registration, template};
use crate::base::Result;
use crate::volume::{Affine, Mapping, Scaled, Volume};

enum Placement {
    Registered(Arc<Alignment>),
    /// The scan came prepared.
    Given {
        grid_from_world: Affine,
    },
}

pub struct Prepared {
    pub case: Arc<Case>,
    pub recipe: Recipe,
    /// The voxels on the recipe's grid, unless those are the scan's own.
    voxels: Option<Volume>,
    /// What a reader of the result should know about this preparation.
    pub warnings: Vec<String>,
    placement: Placement,
}

impl Prepared {
    pub(super) fn registered(case: &Arc<Case>, recipe: &Recipe, alignment: Arc<Alignment>) -> Self {
        let approximate =
            "Sulcus's warp approximates the one by SPM that Liu et al. used, so the result may differ from theirs.";
        let warnings = (recipe.registration == Registration::Warp).then(|| approximate.into()).into_iter().collect();
        let voxels = Some(recipe.prepare(case.volume(), &alignment));
        Self {
            case: Arc::clone(case),
            recipe: recipe.clone(),
            voxels,
            warnings,
            placement: Placement::Registered(alignment),
        }
    }

    pub(super) fn adopted(case: &Arc<Case>, recipe: &Recipe) -> Result<Self> {
        let (order, grid_from_world) = recipe.adopt(&case.scan.grid)?;
        let voxels = order.map(|order| case.volume().reordered(order));
        let shift = (grid_from_world * template::CENTRE - template::CENTRE).norm();
        let warnings = [
            (!case.choices.prepared)
                .then(|| "The scan is named like Clinica's output, so it was taken as prepared.".into()),
            (shift > 0.1).then(|| {
                format!(
                    "The scan's origin is {shift:.1} mm from that of the {} grid. Its voxels were used as they are.",
                    recipe.name
                )
            }),
        ];
        let warnings = warnings.into_iter().flatten().collect();
        Ok(Self {
            case: Arc::clone(case),
            recipe: recipe.clone(),
            voxels,
            warnings,
            placement: Placement::Given { grid_from_world },
        })
    }

    /// For a volume that is in MNI space, such as the template, and is only to be looked at.
    pub fn in_mni(case: Arc<Case>) -> Self {
        let placement = Placement::Given { grid_from_world: Affine::identity() };
        Self { case, recipe: Recipe::zhang(), voxels: None, warnings: Vec::new(), placement }
    }

    fn voxels(&self) -> &Volume {
        self.voxels.as_ref().unwrap_or_else(|| self.case.volume())
    }

    /// The scan on the recipe's grid, before scaling and crop.
    pub fn volume(&self) -> Volume {
        Volume::new(self.recipe.grid(), self.voxels().data().to_vec())
    }

    /// Exactly what the network sees.
    pub fn network_input(&self) -> Result<Scaled<'_>> {
        Ok(match self.case.scan.plain_values().filter(|_| self.voxels.is_none()) {
            Some(values) => self.recipe.measured_input(values, self.case.scan.statistics),
            None => self.recipe.network_input(self.voxels()),
        }?)
    }

    pub fn alignment(&self) -> Option<&Arc<Alignment>> {
        match &self.placement {
            Placement::Registered(alignment) => Some(alignment),
            Placement::Given { .. } => None,
        }
    }

    /// From the scan's world to the recipe's MNI space.
    pub fn grid_from_world(&self) -> Mapping<'_> {
        match &self.placement {
            Placement::Registered(alignment) => self.recipe.grid_from_world(alignment),
            Placement::Given { grid_from_world } => Mapping::affine(*grid_from_world),
        }
    }

    pub fn world_from_grid(&self) -> Mapping<'_> {
        match &self.placement {
            Placement::Registered(alignment) => self.recipe.world_from_grid(alignment),
            Placement::Given { grid_from_world } => Mapping::affine(grid_from_world.inverse()),
        }
    }

    /// From the scan's world to MNI space proper, which for an affine recipe is not that of its grid.
    pub fn mni_from_world(&self) -> Mapping<'_> {
        self.alignment().map_or_else(|| self.grid_from_world(), |alignment| alignment.mni_from_world())
    }

    pub fn world_from_mni(&self) -> Mapping<'_> {
        self.alignment().map_or_else(|| self.world_from_grid(), |alignment| alignment.world_from_mni())
    }

    /// From MNI space proper to the recipe's.
    pub fn grid_from_mni(&self) -> Mapping<'_> {
        match self.alignment().filter(|_| self.recipe.registration == Registration::Affine) {
            Some(alignment) => Mapping { source_from_field: Affine::identity(), ..alignment.world_from_mni() },
            None => Mapping::identity(),
        }
    }

    /// The atlas on the network's input.
    pub fn input_labels(&self) -> Volume<u8> {
        self.labels_of(self.case.volume()).resampled_nearest(&self.recipe.input_grid(), &self.world_from_grid())
    }

    /// The atlas on the scan's own grid, or on a `part` cut from it.
    pub fn labels_of(&self, part: &Volume) -> Volume<u8> {
        let unwarped = || template::atlas().resampled_nearest(part.grid(), &self.grid_from_world());
        self.alignment().map_or_else(unwarped, |alignment| alignment.segment(part).1)
    }

    /// The brain mask and the atlas on the scan, or on a part of it. A scan that came prepared gets the template's.
    pub fn segment(&self, scan: &Volume) -> (Volume<u8>, Volume<u8>) {
        let mask =
            || template::mask().resampled_nearest(scan.grid(), &self.grid_from_world()).map(|inside| inside as u8);
        self.alignment().map_or_else(|| (mask(), self.labels_of(scan)), |alignment| alignment.segment(scan))
    }
}
