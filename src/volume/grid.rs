use nalgebra::{Matrix3, Matrix4, Translation3};

pub type Affine = nalgebra::Affine3<f64>;
pub type Point = nalgebra::Point3<f64>;
pub type Vector = nalgebra::Vector3<f64>;

pub fn affine_from_parts(linear: Matrix3<f64>, translation: Vector) -> Affine {
    let mut matrix = linear.to_homogeneous();
    matrix.fixed_view_mut::<3, 1>(0, 3).copy_from(&translation);
    Affine::from_matrix_unchecked(matrix)
}

pub fn affine_from_rows(rows: [[f64; 4]; 3]) -> Affine {
    Affine::from_matrix_unchecked(Matrix4::from_fn(|r, c| if r < 3 { rows[r][c] } else { f64::from(c == 3) }))
}

pub fn rows_of(affine: &Affine) -> [[f64; 4]; 4] {
    std::array::from_fn(|r| std::array::from_fn(|c| affine[(r, c)]))
}

pub fn linear_part(affine: &Affine) -> Matrix3<f64> {
    affine.matrix().fixed_view::<3, 3>(0, 0).into()
}

/// The rigid motion nearest to `affine` that moves `anchor` to the same place.
pub fn rigid_part(affine: &Affine, anchor: &Point) -> Affine {
    let svd = linear_part(affine).svd(true, true);
    let rotation = svd.u.zip(svd.v_t).map_or_else(Matrix3::identity, |(u, v_t)| u * v_t);
    affine_from_parts(rotation, (affine * anchor).coords - rotation * anchor.coords)
}

/// Where a volume's voxels are. The affine must be invertible: see [`Grid::is_regular`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub shape: [usize; 3],
    pub world_from_voxel: Affine,
}

impl Grid {
    /// A grid along the world's axes. A negative step runs against its axis.
    pub fn axis_aligned(shape: [usize; 3], step: [f64; 3], origin: [f64; 3]) -> Self {
        Self { shape, world_from_voxel: affine_from_parts(Matrix3::from_diagonal(&step.into()), origin.into()) }
    }

    /// An upright grid of cubic voxels, centred on a box and covering it.
    pub fn covering((low, high): (Point, Point), spacing: f64) -> Self {
        let steps = ((high - low) / spacing).map(|steps| (steps - 1e-6).ceil().max(0.0));
        let origin = nalgebra::center(&low, &high) - steps * spacing / 2.0;
        Self::axis_aligned(steps.map(|n| n as usize + 1).into(), [spacing; 3], origin.into())
    }

    /// Whether an affine is finite and spans three dimensions.
    pub fn is_regular(affine: &Affine) -> bool {
        let linear = linear_part(affine);
        let sizes = [0, 1, 2].map(|axis| linear.column(axis).norm());
        affine.matrix().iter().all(|value| value.abs() < 1e9)
            && sizes.iter().all(|&size| size > 1e-9)
            && linear.determinant().abs() > 1e-4 * sizes.iter().product::<f64>()
    }

    pub fn voxel_count(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn index(&self, [i, j, k]: [usize; 3]) -> usize {
        (k * self.shape[1] + j) * self.shape[0] + i
    }

    #[inline]
    pub fn voxel(&self, index: usize) -> [usize; 3] {
        let [nx, ny, _] = self.shape;
        [index % nx, index / nx % ny, index / (nx * ny)]
    }

    pub fn voxel_from_world(&self) -> Affine {
        self.world_from_voxel.inverse()
    }

    #[inline]
    pub fn position(&self, voxel: [usize; 3]) -> Point {
        self.world_from_voxel * Point::from(voxel.map(|index| index as f64))
    }

    /// The voxel that holds a point, if any does.
    pub fn voxel_at(&self, world: &Point) -> Option<[usize; 3]> {
        let voxel = (self.voxel_from_world() * world).map(|index| (index + 0.5).floor());
        let inside = (0..3).all(|axis| (0.0..self.shape[axis] as f64).contains(&voxel[axis]));
        inside.then(|| voxel.map(|index| index as usize).into())
    }

    /// Millimetres from one voxel to the next, along each index.
    pub fn spacing(&self) -> [f64; 3] {
        let linear = linear_part(&self.world_from_voxel);
        [0, 1, 2].map(|axis| linear.column(axis).norm())
    }

    pub fn voxel_volume(&self) -> f64 {
        linear_part(&self.world_from_voxel).determinant().abs()
    }

    pub fn centre(&self) -> Point {
        self.world_from_voxel * Point::from(self.shape.map(|n| (n - 1) as f64 / 2.0))
    }

    /// The upright box that holds every voxel's centre after a transform.
    pub fn bounds_in(&self, target_from_world: &Affine) -> (Point, Point) {
        let corner =
            |c: usize| target_from_world * self.position([0, 1, 2].map(|a| (c >> a & 1) * (self.shape[a] - 1)));
        (1..8).map(corner).fold((corner(0), corner(0)), |(low, high), point| (low.inf(&point), high.sup(&point)))
    }

    pub fn bounds(&self) -> (Point, Point) {
        self.bounds_in(&Affine::identity())
    }

    pub fn window(&self, start: [isize; 3], shape: [usize; 3]) -> Self {
        Self { shape, world_from_voxel: self.world_from_voxel * Translation3::from(start.map(|index| index as f64)) }
    }

    /// The start and shape of the part of this grid that `other` overlaps, grown by `margin` voxels.
    /// It holds at least one voxel.
    pub fn overlap(&self, other: &Grid, world_from_other: &Affine, margin: f64) -> ([isize; 3], [usize; 3]) {
        let (low, high) = other.bounds_in(&(self.voxel_from_world() * world_from_other));
        let clamped = |index: f64, axis: usize| index.clamp(0.0, (self.shape[axis] - 1) as f64) as isize;
        let start = [0, 1, 2].map(|axis| clamped((low[axis] - margin).floor(), axis));
        (start, [0, 1, 2].map(|axis| (clamped((high[axis] + margin).ceil(), axis) - start[axis]) as usize + 1))
    }

    /// Whether both grids put the same voxels within `tolerance` millimetres of each other.
    pub fn matches(&self, other: &Grid, tolerance: f64) -> bool {
        let corner = |c: usize| [0, 1, 2].map(|axis| (c >> axis & 1) * (self.shape[axis] - 1));
        self.shape == other.shape
            && (0..8).map(corner).all(|c| (self.position(c) - other.position(c)).norm() <= tolerance)
    }
}
