//! Smooth warps.

use nalgebra::Matrix3;

use super::{Affine, Grid, Lanes, Mapping, Point, Vector, Volume};

/// A warp `p ↦ p + u(p)`, with `u` in millimetres on an upright grid of cubic voxels.
/// Outside the grid `u` keeps its value at the edge.
#[derive(Clone, Debug)]
pub struct Field(Volume<Lanes>);

impl Field {
    pub fn new(vectors: Volume<Lanes>) -> Self {
        Self(vectors)
    }

    pub fn identity(grid: Grid) -> Self {
        Self(Volume::filled(grid, Lanes::default()))
    }

    pub fn vectors(&self) -> &Volume<Lanes> {
        &self.0
    }

    fn spacing(&self) -> f32 {
        self.0.grid.spacing()[0] as f32
    }

    pub fn displace(&self, point: &Point) -> Point {
        let node = Lanes::vector((self.0.grid.voxel_from_world() * point).cast().into());
        point + Vector::from(self.0.sample_clamped(node).xyz().map(f64::from))
    }

    /// This warp, then an affine.
    pub fn then(&self, source_from_field: Affine) -> Mapping<'_> {
        Mapping { field_from_target: Affine::identity(), field: Some(self), source_from_field }
    }

    pub fn on_grid(&self, grid: &Grid) -> Self {
        Self(Mapping::identity().pull(&self.0.grid, grid, |at| self.0.sample_clamped(at)))
    }

    /// The warp that moves a point by `step`, on the same grid, and then by this one.
    pub fn after(&self, mut step: Volume<Lanes>) -> Self {
        let per_mm = self.spacing().recip();
        step.update_rows(|j, k, row| {
            for (shift, i) in row.iter_mut().zip(0..) {
                let node = Lanes::vector([i as f32, j as f32, k as f32]);
                *shift = *shift + self.0.sample_clamped(node + *shift * per_mm);
            }
        });
        Self(step)
    }

    /// The derivative of the warp at the node nearest to a place in node indices.
    fn jacobian(&self, at: Lanes, per_mm: f32) -> Matrix3<f32> {
        let shape = self.0.grid.shape;
        let node = [0, 1, 2].map(|axis| ((at.0[axis] + 0.5) as usize).min(shape[axis] - 1));
        let columns = [0, 1, 2].map(|axis| {
            let (mut before, mut after) = (node, node);
            before[axis] = node[axis].saturating_sub(1);
            after[axis] = (node[axis] + 1).min(shape[axis] - 1);
            ((self.0.at(after) - self.0.at(before)) * (0.5 * per_mm)).xyz()
        });
        Matrix3::identity() + Matrix3::from(columns)
    }

    /// How much the warp swells each voxel. It is invertible where this is positive.
    pub fn volume_change(&self) -> Volume {
        let per_mm = self.spacing().recip();
        Volume::from_fn(self.0.grid, |node| self.jacobian(Lanes::vector(node.map(|i| i as f32)), per_mm).determinant())
    }

    /// The warp that undoes this one, to about a twentieth of a millimetre.
    pub fn inverse(&self) -> Self {
        const TOLERANCE_MM: f32 = 0.05;
        let per_mm = self.spacing().recip();
        Self(Volume::from_rows(self.0.grid, |j, k, row| {
            // Each node starts from its neighbour's answer.
            let mut shift = self.0.at([0, j, k]) * -1.0;
            for (out, i) in row.iter_mut().zip(0..) {
                let node = Lanes::vector([i as f32, j as f32, k as f32]);
                let miss = |shift: Lanes| shift + self.0.sample_clamped(node + shift * per_mm);
                let (mut error, mut damping) = (miss(shift), 1.0);
                for attempt in 0..24 {
                    if error.length_squared() < TOLERANCE_MM * TOLERANCE_MM {
                        break;
                    }
                    // Plain iteration is cheap, but diverges where a region doubles, as a large ventricle does.
                    let newton = (attempt >= 2).then(|| self.jacobian(node + shift * per_mm, per_mm).try_inverse());
                    let step = newton.flatten().map_or(error, |inverse| {
                        Lanes::vector((inverse * nalgebra::Vector3::from(error.xyz())).into())
                    });
                    let tried = shift - step * damping;
                    let remaining = miss(tried);
                    if remaining.length_squared() < error.length_squared() {
                        (shift, error, damping) = (tried, remaining, 1.0);
                    } else {
                        damping *= 0.5;
                    }
                }
                *out = shift;
            }
        }))
    }
}
