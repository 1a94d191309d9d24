//! Reading a volume between its voxels.

use super::{Affine, Blend, Field, Grid, Lanes, Point, Volume};

/// An affine in `f32`, as columns, for loops over voxels.
#[derive(Clone, Copy)]
struct Columns([Lanes; 4]);

impl Columns {
    fn new(affine: &Affine) -> Self {
        Self(std::array::from_fn(|column| Lanes::vector([0, 1, 2].map(|row| affine[(row, column)] as f32))))
    }

    #[inline(always)]
    fn of_vector(&self, Lanes([x, y, z, _]): Lanes) -> Lanes {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }

    #[inline(always)]
    fn row_start(&self, j: usize, k: usize) -> Lanes {
        self.0[1] * j as f32 + self.0[2] * k as f32 + self.0[3]
    }
}

/// Takes points of a target space to a source space: an affine, optionally a displacement, then another affine.
#[derive(Clone, Copy)]
pub struct Mapping<'a> {
    pub field_from_target: Affine,
    pub field: Option<&'a Field>,
    pub source_from_field: Affine,
}

impl Mapping<'_> {
    pub fn affine(source_from_target: Affine) -> Self {
        Self { field_from_target: Affine::identity(), field: None, source_from_field: source_from_target }
    }

    pub fn identity() -> Self {
        Self::affine(Affine::identity())
    }

    pub fn affine_part(&self) -> Affine {
        self.source_from_field * self.field_from_target
    }

    pub fn apply(&self, target: &Point) -> Point {
        let point = self.field_from_target * target;
        self.source_from_field * self.field.map_or(point, |field| field.displace(&point))
    }

    /// Fills `target` by calling `read` with each voxel's place among the voxels of `source`.
    #[inline(always)]
    pub fn pull<T>(&self, source: &Grid, target: &Grid, read: impl Fn(Lanes) -> T + Sync) -> Volume<T>
    where
        T: Copy + Default + Send + Sync,
    {
        let mut volume = Volume::filled(*target, T::default());
        self.update(
            source,
            &mut volume,
            |_| true,
            #[inline(always)]
            |_, at| read(at),
        );
        volume
    }

    /// Replaces each voxel that is `wanted` with what `change` makes of it and of its place among the voxels of `source`.
    #[inline(always)]
    pub fn update<T>(
        &self,
        source: &Grid,
        target: &mut Volume<T>,
        wanted: impl Fn(T) -> bool + Sync,
        change: impl Fn(T, Lanes) -> T + Sync,
    ) where
        T: Copy + Default + Send + Sync,
    {
        let voxel_from_field = source.voxel_from_world() * self.source_from_field;
        let in_field = Grid { world_from_voxel: self.field_from_target * target.grid.world_from_voxel, ..target.grid };
        let (direct, turn) =
            (Columns::new(&(voxel_from_field * in_field.world_from_voxel)), Columns::new(&voxel_from_field));
        let field = self.field.map(Field::vectors);
        let field =
            field.map(|field| (field, Columns::new(&(field.grid.voxel_from_world() * in_field.world_from_voxel))));
        target.update_rows(|j, k, row| {
            let start = direct.row_start(j, k);
            let place = |i: i32| start + direct.0[0] * i as f32;
            let voxels = row.iter_mut().zip(0..).filter(|(value, _)| wanted(**value));
            match field {
                None => voxels.for_each(|(value, i)| *value = change(*value, place(i))),
                Some((field, _)) if field.grid == in_field => {
                    let shifts = field.row(j, k);
                    voxels
                        .for_each(|(value, i)| *value = change(*value, place(i) + turn.of_vector(shifts[i as usize])));
                }
                Some((field, nodes)) => {
                    let node = nodes.row_start(j, k);
                    for (value, i) in voxels {
                        *value = change(
                            *value,
                            place(i) + turn.of_vector(field.sample_clamped(node + nodes.0[0] * i as f32)),
                        );
                    }
                }
            }
        });
    }
}

impl<T: Copy + Default + Send + Sync> Volume<T> {
    /// Resampling is only a copy where the target's voxels are this volume's own.
    fn copied_to(&self, target: &Grid, source_from_target: &Mapping) -> Option<Self> {
        let placed = Grid { world_from_voxel: source_from_target.affine_part() * target.world_from_voxel, ..*target };
        let start: [f64; 3] = (self.grid.voxel_from_world() * placed.position([0; 3])).into();
        let start = start.map(|index| index.round().clamp(-1e6, 1e6) as isize);
        let is_aligned =
            source_from_target.field.is_none() && self.grid.window(start, target.shape).matches(&placed, 1e-6);
        is_aligned.then(|| Self::new(*target, self.window(start, target.shape).into_data()))
    }

    /// The nearest voxel to a place in voxel indices; zero outside.
    #[inline(always)]
    pub fn nearest(&self, at: Lanes) -> T {
        let [x, y, z] = (at + Lanes([0.5; 4])).xyz();
        let [nx, ny, nz] = self.grid.shape.map(|n| n as i32 as f32);
        let inside = x >= 0.0 && y >= 0.0 && z >= 0.0 && x < nx && y < ny && z < nz;
        if inside { self.at([x, y, z].map(|index| index as i32 as usize)) } else { T::default() }
    }

    /// Resamples without blending, as labels need.
    pub fn resampled_nearest(&self, target: &Grid, source_from_target: &Mapping) -> Self {
        self.copied_to(target, source_from_target)
            .unwrap_or_else(|| source_from_target.pull(&self.grid, target, |at| self.nearest(at)))
    }
}

impl<T: Blend> Volume<T> {
    /// Trilinear at a place in voxel indices. Past the outer voxels' centres it fades to zero over one voxel.
    #[inline(always)]
    pub fn sample(&self, at: Lanes) -> T {
        let [x, y, z] = at.xyz();
        let [nx, ny, nz] = self.grid.shape.map(|n| n as i32 as f32);
        if x >= 0.0 && y >= 0.0 && z >= 0.0 && x < nx - 1.0 && y < ny - 1.0 && z < nz - 1.0 {
            // SAFETY: the test above puts all eight neighbours inside.
            unsafe { self.interpolate(at) }
        } else if x > -1.0 && y > -1.0 && z > -1.0 && x < nx && y < ny && z < nz {
            self.sample_border(at)
        } else {
            T::default()
        }
    }

    /// Trilinear, with the outer voxels going on for ever.
    #[inline(always)]
    pub fn sample_clamped(&self, at: Lanes) -> T {
        let last = Lanes::vector(self.grid.shape.map(|n| (n as i32 - 1) as f32)) * (1.0 - f32::EPSILON);
        // Written as comparisons so that NaN becomes 0.
        let inside = Lanes(std::array::from_fn(|lane| {
            let low = if at.0[lane] > 0.0 { at.0[lane] } else { 0.0 };
            if low < last.0[lane] { low } else { last.0[lane] }
        }));
        if self.grid.shape.iter().all(|&n| n > 1) {
            // SAFETY: each index is at least 0 and below the last voxel's.
            unsafe { self.interpolate(inside) }
        } else {
            self.sample_border(inside)
        }
    }

    pub fn sample_world(&self, world: &Point) -> T {
        self.sample(Lanes::vector((self.grid.voxel_from_world() * world).cast().into()))
    }

    /// For many points of another space.
    pub fn sampler(&self, world_from_space: &Affine) -> impl Fn(&Point) -> T + Sync + use<'_, T> {
        let voxel_from_space = self.grid.voxel_from_world() * world_from_space;
        move |point| self.sample(Lanes::vector((voxel_from_space * point).cast().into()))
    }

    /// # Safety
    /// Each index must be at least 0 and below the last voxel's.
    #[inline(always)]
    unsafe fn interpolate(&self, at: Lanes) -> T {
        let [nx, ny, _] = self.grid.shape;
        let lerp = |a: T, b: T, t: f32| a + (b - a) * t;
        // SAFETY: the caller keeps the indices in range, and `Volume::new` ties the data's length to the shape.
        unsafe {
            let whole = at.xyz().map(|index| index.to_int_unchecked::<i32>());
            let [u, v, w] = [0, 1, 2].map(|axis| at.0[axis] - whole[axis] as f32);
            let first = self.data.as_ptr().add(self.grid.index(whole.map(|index| index as usize)));
            let along = |offset: usize| lerp(*first.add(offset), *first.add(offset + 1), u);
            lerp(lerp(along(0), along(nx), v), lerp(along(nx * ny), along(nx * ny + nx), v), w)
        }
    }

    #[cold]
    fn sample_border(&self, at: Lanes) -> T {
        let below = at.xyz().map(f32::floor);
        (0..8).fold(T::default(), |sum, corner| {
            let voxel = [0, 1, 2].map(|axis| below[axis] + (corner >> axis & 1) as f32);
            let weight: f32 = (0..3).map(|axis| 1.0 - (at.0[axis] - voxel[axis]).abs()).product();
            sum + self.nearest(Lanes::vector(voxel)) * weight
        })
    }

    /// Trilinear resampling. Going to coarser voxels needs [`Volume::resampled_smoothly`].
    pub fn resampled(&self, target: &Grid, source_from_target: &Mapping) -> Self {
        self.copied_to(target, source_from_target)
            .unwrap_or_else(|| source_from_target.pull(&self.grid, target, |at| self.sample(at)))
    }

    /// Resampling that first removes the detail which `target` is too coarse to hold, so that it cannot alias.
    pub fn resampled_smoothly(&self, target: &Grid, source_from_target: &Mapping) -> Self {
        const SIGMA_PER_FWHM: f64 = 0.4247;
        const WARP_REACH_MM: f64 = 30.0;
        let affine = source_from_target.affine_part();
        let placed = Grid { shape: target.shape, world_from_voxel: affine * target.world_from_voxel };
        let wanted = placed.voxel_volume().cbrt();
        let spacing = self.grid.spacing();
        let sigma = spacing.map(|size| (SIGMA_PER_FWHM * ((wanted / size).powi(2) - 1.0).max(0.0).sqrt()) as f32);
        if sigma.iter().all(|&sigma| sigma < 0.25) {
            return self.resampled(target, source_from_target);
        }
        let reach = 2.0 * wanted + if source_from_target.field.is_some() { WARP_REACH_MM } else { 0.0 };
        let (start, shape) = self.grid.overlap(target, &affine, reach / spacing.into_iter().fold(f64::MAX, f64::min));
        self.window(start, shape).blurred(sigma).resampled(target, source_from_target)
    }
}
