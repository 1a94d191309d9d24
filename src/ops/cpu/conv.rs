//! Choosing how to convolve, from the shapes, and keeping the weights in the form that the choice needs.

use std::sync::OnceLock;

use super::narrow::{self, Narrow};
use super::phases::Phases;
use super::winograd::Scheme;
use super::{by_tap, direct};
use crate::base::cached;
use crate::ops::Geometry;

/// In multiply-adds, the cost of making and streaming a weight.
pub(super) const WEIGHT_COST: usize = 48;

/// How a convolution is computed.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "there is one at a time, on the stack")]
enum Method {
    Direct,
    Winograd(Scheme),
    /// As another at stride 1, which Winograd's method then suits.
    Phases(Phases),
}

impl Geometry {
    /// The cheapest, and its cost in multiply-adds.
    fn method(&self) -> (Method, usize) {
        let winograd = Scheme::fitting(self).map(|scheme| (Method::Winograd(scheme), scheme.cost(self)));
        let phases = Phases::of(self).map(|phases| (Method::Phases(phases), phases.cost() + phases.inner.method().1));
        let direct = (Method::Direct, self.direct_cost());
        winograd.chain(phases).fold(direct, |best, other| if other.1 < best.1 { other } else { best })
    }

    /// The cost by taps, where that is the least. Like the narrow form, it serves everything but the weight's gradient.
    fn cheaper_by_tap(&self) -> Option<usize> {
        self.cost_by_tap().filter(|&cost| cost < self.method().1)
    }

    /// Multiply-adds and weights, by the method that would be used.
    pub fn cost(&self) -> (usize, usize) {
        match self.method() {
            (Method::Direct, cost) => (cost, self.window.taps() * self.inputs * self.outputs),
            (Method::Winograd(scheme), cost) => (cost, scheme.points() * self.inputs * self.outputs),
            (Method::Phases(phases), cost) => (cost, phases.inner.cost().1),
        }
    }

    fn direct_cost(&self) -> usize {
        self.terms() * self.outputs.next_multiple_of(8) * (self.output_voxels() + WEIGHT_COST)
    }
}

/// Weights stored as `(out, in, taps)`, seen as they are or as the backward pass needs them.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    values: &'a [f32],
    input_stride: usize,
    output_stride: usize,
    taps: usize,
    mirrored: bool,
}

impl<'a> Kernel<'a> {
    fn new(values: &'a [f32], geometry: &Geometry) -> Self {
        let taps = geometry.window.taps();
        Self { values, input_stride: taps, output_stride: geometry.inputs * taps, taps, mirrored: false }
    }

    /// Inputs and outputs swapped.
    fn transposed(self) -> Self {
        Self { input_stride: self.output_stride, output_stride: self.input_stride, ..self }
    }

    /// The taps in reverse.
    fn mirrored(self) -> Self {
        Self { mirrored: true, ..self }
    }

    /// All taps as they are stored. They count from the end if [`Self::is_mirrored`].
    #[inline(always)]
    pub fn taps(&self, input: usize, output: usize) -> &'a [f32] {
        &self.values[output * self.output_stride + input * self.input_stride..][..self.taps]
    }

    pub fn is_mirrored(&self) -> bool {
        self.mirrored
    }

    #[inline(always)]
    pub fn at(&self, tap: usize, input: usize, output: usize) -> f32 {
        self.taps(input, output)[if self.mirrored { self.taps - 1 - tap } else { tap }]
    }
}

/// The forms of one convolution's weights, each made when first needed.
#[derive(Default)]
pub struct Prepared {
    direct: OnceLock<Vec<f32>>,
    narrow: [OnceLock<narrow::Weights>; Narrow::COUNT],
    spread: OnceLock<Vec<f32>>,
    winograd: [OnceLock<Vec<f32>>; Scheme::ALL.len()],
    adjoint: [OnceLock<Vec<f32>>; Scheme::ALL.len()],
    reversed: OnceLock<Box<Prepared>>,
    phases: OnceLock<Box<(Vec<f32>, Prepared)>>,
}

impl Prepared {
    fn phased(&self, phases: &Phases, kernel: Kernel) -> &(Vec<f32>, Prepared) {
        cached(&self.phases, || Box::new((phases.weights(kernel), Self::default()))).as_ref()
    }

    fn convolve(&self, geometry: &Geometry, x: &[f32], kernel: Kernel, bias: Option<&[f32]>) -> Vec<f32> {
        if let Some(narrow) = Narrow::suiting(geometry) {
            let weights = cached(&self.narrow[narrow as usize], || narrow.weights(geometry, kernel));
            return narrow.forward(geometry, x, weights, bias);
        }
        let packed = || cached(&self.direct, || direct::weights(geometry, kernel));
        match geometry.method().0 {
            _ if geometry.cheaper_by_tap().is_some() => by_tap::forward(geometry, x, packed(), bias),
            Method::Direct => direct::forward(geometry, x, packed(), bias),
            Method::Winograd(scheme) => {
                let weights = cached(&self.winograd[scheme as usize], || {
                    scheme.weights(kernel, [geometry.inputs, geometry.outputs])
                });
                scheme.forward(geometry, x, weights, bias)
            }
            Method::Phases(phases) => {
                let (weights, inner) = self.phased(&phases, kernel);
                inner.forward(&phases.inner, &phases.split(x), weights, bias)
            }
        }
    }

    pub fn forward(&self, geometry: &Geometry, x: &[f32], weight: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
        self.convolve(geometry, x, Kernel::new(weight, geometry), bias)
    }

    pub fn backward_input(&self, geometry: &Geometry, gradient: &[f32], weight: &[f32]) -> Vec<f32> {
        let (kernel, reversed) = (Kernel::new(weight, geometry), geometry.reversed());
        match (geometry.method(), reversed) {
            ((Method::Phases(phases), _), _) => {
                let (weights, inner) = self.phased(&phases, kernel);
                phases.joined(&inner.backward_input(&phases.inner, gradient, weights))
            }
            // Where the output is much smaller than the input, running its fewer tiles backwards is cheaper.
            ((Method::Winograd(scheme), cost), _)
                if reversed.is_none_or(|reversed| {
                    Narrow::suiting(&reversed).is_none()
                        && 4 * cost < 3 * reversed.cheaper_by_tap().unwrap_or(reversed.method().1)
                }) =>
            {
                let channels = [geometry.outputs, geometry.inputs];
                scheme.adjoint(
                    geometry,
                    gradient,
                    cached::<Vec<_>>(&self.adjoint[scheme as usize], || scheme.weights(kernel.transposed(), channels)),
                )
            }
            (_, Some(reversed)) => {
                cached(&self.reversed, Box::default).convolve(&reversed, gradient, kernel.transposed().mirrored(), None)
            }
            _ => direct::spread(
                geometry,
                gradient,
                cached::<Vec<_>>(&self.spread, || direct::spread_weights(geometry, kernel)),
            ),
        }
    }
}

/// The weight's gradient, as `(out, in, taps)`.
pub fn backward_weight(geometry: &Geometry, x: &[f32], gradient: &[f32]) -> Vec<f32> {
    match geometry.method().0 {
        Method::Direct => direct::backward_weight(geometry, x, gradient),
        Method::Winograd(scheme) => scheme.backward_weight(geometry, x, gradient),
        Method::Phases(phases) => phases.weight_gradient(&backward_weight(&phases.inner, &phases.split(x), gradient)),
    }
}
