//! Moving tiles between a volume and their transformed points.
//!
//! A dilated convolution is a dense one on each sub-lattice, so its tiles simply take every second voxel.

use std::ops::Range;

use pulp::Simd;

use super::transforms::transform;
use crate::base::Interleaved;
use crate::base::simd::{load, prefetch, read, store, write};
use crate::ops::Geometry;

/// Marks a tile's voxel that lies outside the volume. Three of them add up without overflow.
const OUTSIDE: usize = usize::MAX / 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Input,
    Output,
}

pub struct Tiles<'a> {
    geometry: &'a Geometry,
    /// The first output of each tile, along each side.
    starts: [Vec<usize>; 3],
    /// Voxels from one tile to the next along the last side.
    advance: usize,
}

/// One tile on one side, of `N` voxels each way.
pub struct Tile<const N: usize> {
    /// Along each side. Together they give a voxel's offset.
    offsets: [[usize; N]; 3],
    channels: usize,
    /// To the same voxel of the tile that comes next, which is fetched ahead.
    ahead: usize,
}

#[inline(always)]
pub fn point<const T: usize>([a, b, c]: [usize; 3]) -> usize {
    (a * T + b) * T + c
}

impl<'a> Tiles<'a> {
    pub fn new(geometry: &'a Geometry, side: usize) -> Self {
        let starts = geometry.output.map(|length| geometry.window.tile_starts(side, length));
        Self { geometry, starts, advance: side * geometry.window.dilation }
    }

    pub fn count(&self) -> usize {
        self.geometry.batch * self.starts.iter().map(Vec::len).product::<usize>()
    }

    #[inline(always)]
    pub fn get<const N: usize>(&self, tile: usize, side: Side) -> Tile<N> {
        let Geometry { input, output, inputs, outputs, window, .. } = *self.geometry;
        let (sides, channels, padding) =
            if side == Side::Input { (input, inputs, window.padding) } else { (output, outputs, 0) };
        let (mut offsets, mut rest, mut stride) = ([[0; N]; 3], tile, channels);
        for axis in (0..3).rev() {
            let start = self.starts[axis][rest % self.starts[axis].len()];
            for (step, offset) in offsets[axis].iter_mut().enumerate() {
                let index = (start + step * window.dilation).wrapping_sub(padding);
                *offset = if index < sides[axis] { index * stride } else { OUTSIDE };
            }
            (rest, stride) = (rest / self.starts[axis].len(), stride * sides[axis]);
        }
        offsets[0].iter_mut().for_each(|offset| *offset += rest * stride);
        Tile { offsets, channels, ahead: self.advance * channels }
    }
}

impl<const N: usize> Tile<N> {
    #[inline(always)]
    fn offset(&self, [a, b, c]: [usize; 3]) -> usize {
        self.offsets[0][a] + self.offsets[1][b] + self.offsets[2][c]
    }

    /// Transforms this tile of `volume`. A vector of channels goes to `place(channel)`, with points `stride` apart.
    /// Lanes past the last channel hold a neighbour's values, which nothing uses.
    ///
    /// # Safety
    /// No other thread may use those places.
    #[inline(always)]
    pub unsafe fn gather<S: Simd, const T: usize>(
        &self,
        simd: S,
        matrix: &[[f32; N]; T],
        volume: &[f32],
        (out, stride): (&Interleaved, usize),
        place: impl Fn(usize) -> usize,
    ) {
        for channel in (0..self.channels).step_by(S::F32_LANES) {
            let (values, out) =
                (&volume[channel..], out.address(place(channel), (T.pow(3) - 1) * stride + S::F32_LANES));
            let whole = (values.len() + 1).saturating_sub(S::F32_LANES);
            transform(
                simd,
                matrix,
                #[inline(always)]
                |at| match self.offset(at) {
                    offset if offset < whole => {
                        prefetch(values.as_ptr().wrapping_add(offset + self.ahead));
                        // SAFETY: a whole vector is left at this offset.
                        unsafe { read::<S>(values.as_ptr().add(offset)) }
                    }
                    offset if offset < OUTSIDE => load(simd, &values[offset..]),
                    _ => simd.splat_f32s(0.0),
                },
                // SAFETY: `address` checked the last point, and the caller keeps other threads away.
                #[inline(always)]
                |at, value| unsafe { write::<S>(out.add(point::<T>(at) * stride), value) },
            );
        }
    }

    /// Transforms `points`, which are `stride` apart, back into some `channels` of this tile of `volume`.
    /// They are added to the `bias`, or without one to what is there.
    ///
    /// # Safety
    /// No other thread may use those channels of the tile's voxels.
    #[inline(always)]
    pub unsafe fn scatter<S: Simd, const T: usize>(
        &self,
        simd: S,
        matrix: &[[f32; T]; N],
        (points, stride): (&[f32], usize),
        (volume, channels): (&Interleaved, Range<usize>),
        bias: Option<&[f32]>,
    ) {
        for channel in channels.clone().step_by(S::F32_LANES) {
            let (points, lanes) = (
                &points[channel..][..(T.pow(3) - 1) * stride + S::F32_LANES],
                S::F32_LANES.min(channels.end - channel),
            );
            let start = load(simd, bias.map_or(&[], |bias| &bias[channel..]));
            transform(
                simd,
                matrix,
                #[inline(always)]
                |at| {
                    let address = points.as_ptr().wrapping_add(point::<T>(at) * stride);
                    prefetch(address.wrapping_add(32));
                    // SAFETY: the slice reaches to the end of the last point's vector.
                    unsafe { read::<S>(address) }
                },
                #[inline(always)]
                |at, value| {
                    if self.offset(at) < OUTSIDE {
                        // SAFETY: the caller's.
                        let out = unsafe { volume.part(self.offset(at) + channel, lanes) };
                        prefetch(out.as_ptr().wrapping_add(self.ahead));
                        store::<S>(out, simd.add_f32s(value, if bias.is_some() { start } else { load(simd, out) }));
                    }
                },
            );
        }
    }
}
