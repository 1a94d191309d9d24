//! Each op in candle's own tensor ops. These run on any device and in any float type, and autograd
//! differentiates them as PyTorch would, ties included.

use candle_core::{D, DType, Result, Tensor};

use super::{EPSILON, Window, dimensions, shape_of};

/// Pads the three sides with `value`.
fn padded(x: &Tensor, padding: usize, value: f64) -> Result<Tensor> {
    (1..=3).filter(|_| padding > 0).try_fold(x.clone(), |x, axis| {
        let mut shape = x.dims().to_vec();
        shape[axis] = padding;
        let border = (Tensor::zeros(shape, x.dtype(), x.device())? + value)?;
        Tensor::cat(&[&border, &x, &border], axis)
    })
}

/// What lies under each tap of the window, for all outputs at once, in PyTorch's scan order.
fn under_taps(x: &Tensor, window: Window, outside: f64) -> Result<impl Iterator<Item = Result<Tensor>> + use<>> {
    let output = window.output(dimensions("a sliding window", x)?.1)?;
    let x = padded(x, window.padding, outside)?;
    Ok((0..window.taps()).map(move |tap| {
        let offsets = window.place(tap);
        (0..3).try_fold(x.clone(), |x, axis| {
            let indices = (0..output[axis]).map(|at| (at * window.stride + offsets[axis] * window.dilation) as u32);
            x.contiguous()?.index_select(&Tensor::from_iter(indices, x.device())?, axis + 1)
        })
    }))
}

pub fn conv(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>, window: Window) -> Result<Tensor> {
    let (batch, sides, inputs) = dimensions("conv", x)?;
    let matrices = weight.flatten_from(2)?.permute((2, 1, 0))?.contiguous()?;
    let mut sum = match bias {
        Some(bias) => bias.unsqueeze(0)?,
        None => Tensor::zeros((1, 1), x.dtype(), x.device())?,
    };
    for (tap, under) in under_taps(x, window, 0.0)?.enumerate() {
        sum = under?.reshape(((), inputs))?.matmul(&matrices.get(tap)?)?.broadcast_add(&sum)?;
    }
    sum.reshape(&shape_of(batch, window.output(sides)?, weight.dim(0)?))
}

/// The first of equal values wins, and takes the whole gradient.
pub fn max_pool(x: &Tensor, window: Window) -> Result<Tensor> {
    let mut taps = under_taps(x, window, f64::from(f32::MIN))?;
    let Some(first) = taps.next() else { candle_core::bail!("a pool needs a window") };
    taps.try_fold(first?, |best, under| {
        let under = under?;
        under.gt(&best)?.where_cond(&under, &best)
    })
}

/// The gradient at zero is `slope`, as in PyTorch.
pub fn leaky_relu(x: &Tensor, slope: f32) -> Result<Tensor> {
    let above = x.gt(0.0)?.to_dtype(x.dtype())?;
    x * above.affine(1.0 - f64::from(slope), slope.into())?
}

/// Each channel's mean and biased variance, `(batch, channels)` for each sample or `(1, channels)` over all.
pub fn moments(x: &Tensor, per_sample: bool) -> Result<(Tensor, Tensor)> {
    let rows = x.reshape((if per_sample { x.dim(0)? } else { 1 }, (), x.dim(D::Minus1)?))?;
    // candle sums in order, which in f32 loses digits over a million voxels. Metal has no f64.
    let rows = if x.device().is_cpu() { rows.to_dtype(DType::F64)? } else { rows };
    let mean = rows.mean_keepdim(1)?;
    let variance = rows.broadcast_sub(&mean)?.sqr()?.mean(1)?;
    Ok((mean.squeeze(1)?.to_dtype(x.dtype())?, variance.to_dtype(x.dtype())?))
}

/// Standardises each channel by [`moments`], then applies a weight and a bias if there are any.
pub fn normalize(
    x: &Tensor,
    (mean, variance): (&Tensor, &Tensor),
    affine: Option<(&Tensor, &Tensor)>,
) -> Result<Tensor> {
    let rows = x.reshape((mean.dim(0)?, (), x.dim(D::Minus1)?))?;
    let spread = (variance + EPSILON)?.sqrt()?;
    let standard = rows.broadcast_sub(&mean.unsqueeze(1)?)?.broadcast_div(&spread.unsqueeze(1)?)?;
    match affine {
        Some((weight, bias)) => standard.broadcast_mul(weight)?.broadcast_add(bias)?.reshape(x.shape()),
        None => standard.reshape(x.shape()),
    }
}

/// Standardises each row of `(batch, features)`.
pub fn layer_norm(x: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
    let centred = x.broadcast_sub(&x.mean_keepdim(1)?)?;
    let spread = (centred.sqr()?.mean_keepdim(1)? + EPSILON)?.sqrt()?;
    centred.broadcast_div(&spread)?.broadcast_mul(weight)?.broadcast_add(bias)
}

/// An unscaled softmax over keys. All three are `(batch, positions, features)`.
pub fn attend(query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
    let scores = query.matmul(&key.t()?)?;
    let weights = scores.broadcast_sub(&scores.max_keepdim(2)?.detach())?.exp()?;
    weights.broadcast_div(&weights.sum_keepdim(2)?)?.matmul(value)
}
