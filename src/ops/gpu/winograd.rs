//! Winograd's convolution at stride 1: transform tiles, one matrix product for each point, transform back.

use std::ops::Range;

use candle_core::{Result, Tensor};

use super::conv::{BLOCK, TRAFFIC};
use super::{Gpu, Kernel, pieces};
use crate::ops::matrices::Matrices;
use crate::ops::{Geometry, shape_of};

/// F(m, r): tiles of m³ outputs for a kernel of r³.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    F2x3,
    F4x3,
    F3x5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transform {
    Input,
    Weight,
    Output,
    OutputGradient,
    WeightGradient,
}

impl Transform {
    pub const ALL: [Self; 5] = [Self::Input, Self::Weight, Self::Output, Self::OutputGradient, Self::WeightGradient];

    fn makes_points(self) -> bool {
        !matches!(self, Self::Output | Self::WeightGradient)
    }

    fn matrix<const M: usize, const R: usize, const T: usize>(self) -> Vec<f32> {
        match self {
            Self::Input => Matrices::<M, R, T>::INPUT.concat(),
            Self::Weight => Matrices::<M, R, T>::WEIGHT.concat(),
            Self::Output => Matrices::<M, R, T>::OUTPUT.concat(),
            Self::OutputGradient => Matrices::<M, R, T>::OUTPUT_GRADIENT.concat(),
            Self::WeightGradient => Matrices::<M, R, T>::WEIGHT_GRADIENT.concat(),
        }
    }
}

/// Where the cubes of a transform lie, as the kernel's first words.
#[derive(Clone, Copy)]
struct Cubes {
    sides: [usize; 3],
    channels: usize,
    /// The first value, and the steps to the next sample, voxel and channel.
    steps: [isize; 4],
    tiles: [usize; 3],
    dilation: usize,
    padding: usize,
}

impl Cubes {
    /// One for each output channel of `(out, in, taps)`.
    fn of_weights(inputs: usize, size: usize, mirrored: bool) -> Self {
        let taps = size.pow(3) as isize;
        let (origin, step) = if mirrored { (taps - 1, -1) } else { (0, 1) };
        let steps = [origin, inputs as isize * taps, step, taps];
        Self { sides: [size; 3], channels: inputs, steps, tiles: [1; 3], dilation: 1, padding: 0 }
    }
}

impl Scheme {
    pub const ALL: [Self; 3] = [Self::F2x3, Self::F4x3, Self::F3x5];

    /// The sides of a tile's outputs, of the kernel, and of the points.
    fn sides(self) -> [usize; 3] {
        match self {
            Self::F2x3 => [2, 3, 4],
            Self::F4x3 => [4, 3, 6],
            Self::F3x5 => [3, 5, 7],
        }
    }

    fn points(self) -> usize {
        self.sides()[2].pow(3)
    }

    /// A transform's matrix, row by row, and how many rows it has.
    fn matrix(self, transform: Transform) -> (Vec<f32>, usize) {
        let matrix = match self {
            Self::F2x3 => transform.matrix::<2, 3, 4>(),
            Self::F4x3 => transform.matrix::<4, 3, 6>(),
            Self::F3x5 => transform.matrix::<3, 5, 7>(),
        };
        let rows = if transform.makes_points() { self.sides()[2] } else { matrix.len() / self.sides()[2] };
        (matrix, rows)
    }

    /// What `winograd.wgsl` leaves open.
    pub(super) fn constants(self, transform: Transform) -> String {
        let ((matrix, rows), to_points) = (self.matrix(transform), transform.makes_points());
        let (columns, entries) =
            (matrix.len() / rows, matrix.iter().map(|entry| format!("{entry:e}f,")).collect::<String>());
        format!(
            "const IN = {columns}u;\nconst OUT = {rows}u;\nconst TO_POINTS = {to_points};\nconst MATRIX = array({entries});\n"
        )
    }

    /// Those that can compute this convolution.
    pub(super) fn fitting(geometry: &Geometry) -> impl Iterator<Item = Self> {
        let window = geometry.window;
        Self::ALL.into_iter().filter(move |scheme| window.stride == 1 && scheme.sides()[1] == window.size)
    }

    /// The tiles of the input and of the output, and how many there are in the batch.
    fn tiles(self, geometry: &Geometry) -> ([Cubes; 2], usize) {
        let Geometry { batch, input, output, inputs, outputs, window } = *geometry;
        let (dilation, span) = (window.dilation, self.sides()[0] * window.dilation);
        let tiles = output.map(|side| side / span * dilation + (side % span).min(dilation));
        let cubes = |(sides, channels, padding): ([usize; 3], usize, usize)| {
            let steps = [0, sides.iter().product::<usize>() * channels, channels, 1].map(|step| step as isize);
            Cubes { sides, channels, steps, tiles, dilation, padding }
        };
        ([(input, inputs, window.padding), (output, outputs, 0)].map(cubes), batch * tiles.iter().product::<usize>())
    }

    /// In multiply-adds.
    pub(super) fn cost(self, geometry: &Geometry) -> usize {
        let (tiles, Geometry { inputs, outputs, .. }) = (self.tiles(geometry).1, *geometry);
        let products = tiles.next_multiple_of(BLOCK) * inputs.next_multiple_of(8) * outputs.next_multiple_of(BLOCK);
        self.points() * (products + TRAFFIC * 2 * (tiles * (inputs + outputs) + inputs * outputs))
    }

    /// Each piece streams all the weights, so it may be as large as they are.
    fn cut(self, gpu: &Gpu, geometry: &Geometry) -> impl Iterator<Item = Range<usize>> {
        let Geometry { inputs, outputs, .. } = *geometry;
        let most = (gpu.backend.scratch() / self.points() / inputs.max(outputs)).max(inputs.min(outputs));
        pieces(self.tiles(geometry).1, most)
    }

    /// `inputs` are the source and, if there is one, a bias.
    fn launch(
        self,
        gpu: &Gpu,
        transform: Transform,
        (cubes, tiles): (Cubes, &Range<usize>),
        inputs: (&Tensor, Option<&Tensor>),
        out: &Tensor,
    ) -> Result<()> {
        let Cubes { sides: [x, y, z], channels, steps, tiles: [a, b, c], dilation, padding } = cubes;
        let lanes = if channels.is_multiple_of(32) { 32 } else { channels };
        let rest =
            [a, b, c, self.sides()[0], dilation, padding, tiles.start, tiles.len(), lanes, inputs.1.is_some().into()];
        let words = [
            &[x, y, z, channels].map(|word| word as u32)[..],
            &steps.map(|step| step as u32),
            &rest.map(|word| word as u32),
        ];
        let threads = tiles.len() * channels * self.matrix(transform).1;
        gpu.launch(
            Kernel::Winograd(self, transform),
            threads,
            &words,
            &[inputs.0, inputs.1.unwrap_or(inputs.0)],
            &[out],
        )
    }

    /// `(points, tiles, channels)`.
    fn to_points(
        self,
        gpu: &Gpu,
        transform: Transform,
        place: (Cubes, &Range<usize>),
        volume: &Tensor,
    ) -> Result<Tensor> {
        let points = gpu.unwritten((self.points(), place.1.len(), place.0.channels))?;
        self.launch(gpu, transform, place, (volume, None), &points).map(|()| points)
    }

    /// `(points, out, in)`.
    pub(super) fn weights(self, gpu: &Gpu, weight: &Tensor, mirrored: bool) -> Result<Tensor> {
        let (outputs, inputs, size, ..) = weight.dims5()?;
        self.to_points(gpu, Transform::Weight, (Cubes::of_weights(inputs, size, mirrored), &(0..outputs)), weight)
    }

    /// `weights` are `(points, in, out)`.
    pub(super) fn convolve(
        self,
        gpu: &Gpu,
        geometry: &Geometry,
        x: &Tensor,
        weights: &Tensor,
        bias: Option<&Tensor>,
    ) -> Result<Tensor> {
        let ([input, output], _) = self.tiles(geometry);
        let y = gpu.unwritten(&shape_of(geometry.batch, geometry.output, geometry.outputs))?;
        for tiles in self.cut(gpu, geometry) {
            let products = self.to_points(gpu, Transform::Input, (input, &tiles), x)?.matmul(weights)?;
            self.launch(gpu, Transform::Output, (output, &tiles), (&products, bias), &y)?;
        }
        Ok(y)
    }

    /// The same products, summed over tiles instead of channels.
    pub(super) fn backward_weight(
        self,
        gpu: &Gpu,
        geometry: &Geometry,
        x: &Tensor,
        gradient: &Tensor,
    ) -> Result<Tensor> {
        let (([input, output], _), Geometry { inputs, outputs, window, .. }) = (self.tiles(geometry), *geometry);
        let mut total = None;
        for tiles in self.cut(gpu, geometry) {
            let left = self.to_points(gpu, Transform::OutputGradient, (output, &tiles), gradient)?;
            let right = self.to_points(gpu, Transform::Input, (input, &tiles), x)?;
            gpu.accumulate(&mut total, left.t()?.matmul(&right)?)?;
        }
        let (size, cubes) = (window.size, Cubes::of_weights(inputs, window.size, false));
        let result = gpu.unwritten((outputs, inputs, size, size, size))?;
        total.iter().try_for_each(|sums| {
            self.launch(gpu, Transform::WeightGradient, (cubes, &(0..outputs)), (sums, None), &result)
        })?;
        Ok(result)
    }
}
