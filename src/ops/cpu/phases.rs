//! A convolution at stride `s`, as one at stride 1 over blocks of `s³` voxels.
//!
//! Each voxel of a block becomes a channel. A wide first kernel on one channel turns into a small kernel on
//! many, which is what Winograd's method needs.

use rayon::prelude::*;

use super::conv::Kernel;
use crate::base::unwritten;
use crate::ops::{Geometry, Window};

#[derive(Clone, Copy)]
pub struct Phases {
    outer: Geometry,
    pub inner: Geometry,
}

impl Phases {
    pub fn of(outer: &Geometry) -> Option<Self> {
        let Window { size, stride, dilation, .. } = outer.window;
        let window = Window::new(size.div_ceil(stride));
        let input = outer.output.map(|side| side + window.reach());
        let inner = Geometry { input, inputs: stride.pow(3), window, ..*outer };
        (outer.inputs == 1 && stride > 1 && dilation == 1 && window.size > 2).then_some(Self { outer: *outer, inner })
    }

    /// Of rearranging the input, in multiply-adds.
    pub fn cost(&self) -> usize {
        32 * self.inner.batch * self.inner.input.iter().product::<usize>() * self.inner.inputs
    }

    /// Where one of the outer kernel's taps lies among the inner one's `(in, taps)`.
    fn place(&self, tap: usize) -> usize {
        let (stride, at) = (self.outer.window.stride, self.outer.window.place(tap));
        let channel = at.iter().fold(0, |channel, index| channel * stride + index % stride);
        at.iter().fold(channel, |place, index| place * self.inner.window.size + index / stride)
    }

    pub fn weights(&self, kernel: Kernel) -> Vec<f32> {
        let per_output = self.inner.inputs * self.inner.window.taps();
        let mut weights = vec![0.0; self.outer.outputs * per_output];
        for (output, weights) in weights.chunks_mut(per_output).enumerate() {
            (0..self.outer.window.taps()).for_each(|tap| weights[self.place(tap)] = kernel.at(tap, 0, output));
        }
        weights
    }

    pub fn weight_gradient(&self, inner: &[f32]) -> Vec<f32> {
        let of_output = inner.chunks(self.inner.inputs * self.inner.window.taps());
        of_output.flat_map(|inner| (0..self.outer.window.taps()).map(|tap| inner[self.place(tap)])).collect()
    }

    /// For each index along an axis of the input, its offset among the blocks, unless no window reaches it.
    fn offsets(&self, axis: usize) -> Vec<usize> {
        let Window { stride, padding, .. } = self.outer.window;
        let block = self.inner.input[axis + 1..].iter().product::<usize>() * self.inner.inputs;
        let padded =
            (padding..padding + self.outer.input[axis]).take_while(|index| index / stride < self.inner.input[axis]);
        padded.map(|index| index / stride * block + index % stride * stride.pow(2 - axis as u32)).collect()
    }

    /// The input as blocks, with its padding.
    pub fn split(&self, x: &[f32]) -> Vec<f32> {
        let ([along_a, along_b, along_c], [a, b, c]) = ([0, 1, 2].map(|axis| self.offsets(axis)), self.outer.input);
        let (planes, plane) = (self.inner.input[0], self.inner.input[1] * self.inner.input[2] * self.inner.inputs);
        let mut blocks = unwritten(self.outer.batch * planes * plane);
        blocks.par_chunks_mut(plane).enumerate().for_each(|(index, out)| {
            out.fill(0.0);
            for (i, offset) in along_a.iter().enumerate().filter(|(_, offset)| *offset / plane == index % planes) {
                for (line, start) in x[(index / planes * a + i) * b * c..].chunks(c).zip(&along_b) {
                    let out = &mut out[offset % plane + start..];
                    line.iter().zip(&along_c).for_each(|(&value, &place)| out[place] = value);
                }
            }
        });
        blocks
    }

    /// The way back, for the input's gradient.
    pub fn joined(&self, blocks: &[f32]) -> Vec<f32> {
        let ([along_a, along_b, along_c], [a, b, c]) = ([0, 1, 2].map(|axis| self.offsets(axis)), self.outer.input);
        let mut x = unwritten(self.outer.batch * a * b * c);
        x.par_chunks_mut(b * c).enumerate().for_each(|(index, out)| {
            out.fill(0.0);
            let Some(offset) = along_a.get(index % a) else { return };
            for (line, start) in out.chunks_mut(c).zip(&along_b) {
                let blocks = &blocks[index / a * (blocks.len() / self.outer.batch) + offset + start..];
                line.iter_mut().zip(&along_c).for_each(|(value, &place)| *value = blocks[place]);
            }
        });
        x
    }
}
