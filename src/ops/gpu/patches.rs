//! Convolution as a product of the weights with each output voxel's patch, some planes of outputs at a time.

use std::ops::Range;

use candle_core::{Result, Tensor};

use super::conv::{BLOCK, TRAFFIC};
use super::{Gpu, Kernel, part, pieces};
use crate::ops::{Geometry, Window};

/// Rows to a thread.
const RUN: usize = 16;

/// In multiply-adds.
pub fn cost(geometry: &Geometry) -> usize {
    let (rows, terms, outputs) = (geometry.output_voxels(), geometry.terms(), geometry.outputs);
    rows.next_multiple_of(BLOCK) * terms * outputs.next_multiple_of(BLOCK) + TRAFFIC * terms * (2 * rows + 3 * outputs)
}

/// Some planes of outputs, counted through the whole batch, and their voxels.
struct Piece {
    planes: Range<usize>,
    rows: Range<usize>,
}

fn cut(gpu: &Gpu, geometry: &Geometry) -> Vec<Piece> {
    let [a, b, c] = geometry.output;
    let most = gpu.backend.scratch() / (b * c * geometry.terms().max(geometry.outputs));
    let piece = |planes: Range<usize>| Piece { rows: planes.start * b * c..planes.end * b * c, planes };
    pieces(geometry.batch * a, most).map(piece).collect()
}

/// `(rows, taps · in)`.
fn patches(gpu: &Gpu, geometry: &Geometry, x: &Tensor, rows: &Range<usize>) -> Result<Tensor> {
    if geometry.window == Window::new(1) {
        return part(&x.flatten_to(3)?, 0, rows);
    }
    let (patches, words) =
        (gpu.unwritten((rows.len(), geometry.terms()))?, [rows.start, rows.len(), RUN].map(|word| word as u32));
    gpu.launch(
        Kernel::Patches,
        rows.len().div_ceil(RUN) * geometry.terms(),
        &[&geometry.words(), &words],
        &[x],
        &[&patches],
    )?;
    Ok(patches)
}

pub fn forward(gpu: &Gpu, geometry: &Geometry, x: &Tensor, weights: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    let product = |piece: &Piece| patches(gpu, geometry, x, &piece.rows)?.matmul(&weights.t()?);
    let y = gpu.unwritten((geometry.output_voxels(), geometry.outputs))?;
    cut(gpu, geometry).iter().try_for_each(|piece| gpu.write(&product(piece)?, bias, &part(&y, 0, &piece.rows)?))?;
    Ok(y)
}

pub fn backward_input(gpu: &Gpu, geometry: &Geometry, gradient: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let Geometry { batch, input, output, inputs, window, .. } = *geometry;
    let (gradient, plane) = (gradient.flatten_to(3)?, input[1] * input[2] * inputs);
    // The first value of the input plane that lies so far into an output plane's window.
    let under = |at: usize, into: usize| {
        (at / output[0] * input[0]
            + (at % output[0] * window.stride + into).saturating_sub(window.padding).min(input[0]))
            * plane
    };
    let (dx, mut written) = (gpu.unwritten(batch * input[0] * plane)?, 0);
    for Piece { planes, rows } in cut(gpu, geometry) {
        // Values that no window reaches are written too, as zeros.
        let reached =
            if planes.end == batch * output[0] { dx.elem_count() } else { under(planes.end - 1, window.reach() + 1) };
        let (start, end) = (under(planes.start, 0).min(written), reached.max(written));
        if start < end {
            let (shares, words) =
                (part(&gradient, 0, &rows)?.matmul(weights)?, [planes.start, planes.len(), start, written]);
            gpu.launch(
                Kernel::Spread,
                end - start,
                &[&geometry.words(), &words.map(|word| word as u32)],
                &[&shares],
                &[&dx],
            )?;
        }
        written = end;
    }
    Ok(dx)
}

/// As `(out, taps · in)`.
pub fn backward_weight(gpu: &Gpu, geometry: &Geometry, x: &Tensor, gradient: &Tensor) -> Result<Tensor> {
    let (gradient, terms, outputs, mut total) = (gradient.flatten_to(3)?, geometry.terms(), geometry.outputs, None);
    for Piece { planes, rows } in cut(gpu, geometry) {
        // A long sum into a small matrix would keep few cores busy, so each plane has a product of its own.
        let sums = if rows.len() / planes.len() >= outputs { planes.len() } else { 1 };
        let patches = patches(gpu, geometry, x, &rows)?.reshape((sums, (), terms))?;
        let products = part(&gradient, 0, &rows)?.reshape((sums, (), outputs))?.t()?.matmul(&patches)?;
        gpu.accumulate(&mut total, gpu.row_sums(products.reshape((1, sums, outputs * terms))?)?)?;
    }
    total.ok_or_else(|| candle_core::Error::msg("a convolution has outputs"))
}
