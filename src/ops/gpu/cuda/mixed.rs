//! Convolution on tensor cores, by cuDNN: bfloat16 in and out, summed in `f32`. It has the range of `f32`, so the loss
//! needs no scaling. Winograd's transforms would magnify its rounding, so they are not used here.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use candle_core::cuda::cudarc::cudnn::{ConvBackwardData, ConvBackwardFilter, ConvForward, Cudnn, sys};
use candle_core::op::BackpropOp;
use candle_core::{CudaDevice, CudaStorage, DType, Result, Storage, Tensor};
use half::bf16;

use crate::ops::gpu::Product;
use crate::ops::{Geometry, shape_of};

thread_local! {
    /// A handle may serve only one thread at a time.
    static HANDLE: RefCell<Option<Arc<Cudnn>>> = const { RefCell::new(None) };
}

/// Tensor cores take channels in eights, and cuDNN's strides are 32-bit.
pub fn suits(geometry: &Geometry) -> bool {
    [(geometry.input, geometry.inputs), (geometry.output, geometry.outputs)].into_iter().all(|(sides, channels)| {
        channels.is_multiple_of(8) && geometry.batch * sides.iter().product::<usize>() * channels < 1 << 31
    })
}

pub fn product(device: &CudaDevice, product: Product, geometry: &Geometry, operands: [&Tensor; 2]) -> Result<Tensor> {
    let Geometry { batch, input, output, inputs, outputs, window } = *geometry;
    let known = HANDLE.with_borrow(Clone::clone).map_or_else(|| Cudnn::new(device.cuda_stream()), Ok)?;
    let cudnn = HANDLE.with_borrow_mut(|handle| handle.insert(known).clone());
    // cuDNN lists the channels second, wherever they lie.
    let volume = |[a, b, c]: [usize; 3], channels: usize| {
        let strides = [a * b * c * channels, 1, b * c * channels, c * channels, channels];
        cudnn.create_nd_tensor::<bf16>(&[batch, channels, a, b, c].map(|n| n as i32), &strides.map(|n| n as i32))
    };
    let (x, y) = (&volume(input, inputs)?, &volume(output, outputs)?);
    let sides = [outputs, inputs, window.size, window.size, window.size].map(|n| n as i32);
    let w = &cudnn.create_nd_filter::<bf16>(sys::cudnnTensorFormat_t::CUDNN_TENSOR_NHWC, &sides)?;
    let [padding, stride, dilation] = [window.padding, window.stride, window.dilation].map(|n| [n as i32; 3]);
    let mut conv = cudnn.create_convnd::<f32>(
        &padding,
        &stride,
        &dilation,
        sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION,
    )?;
    conv.set_math_type(sys::cudnnMathType_t::CUDNN_TENSOR_OP_MATH)?;

    // A cast gives a new tensor, which starts where its storage does.
    let narrow = [operands[0].to_dtype(DType::BF16)?, operands[1].to_dtype(DType::BF16)?];
    let storages = narrow.each_ref().map(|tensor| tensor.storage_and_layout().0);
    let (Storage::Cuda(first), Storage::Cuda(second)) = (&*storages[0], &*storages[1]) else {
        candle_core::bail!("cuDNN needs tensors on CUDA");
    };
    let (first, second) = (first.as_cuda_slice::<bf16>()?, second.as_cuda_slice::<bf16>()?);
    let shape = match product {
        Product::Output => shape_of(batch, output, outputs),
        Product::InputGradient => shape_of(batch, input, inputs),
        Product::WeightGradient => shape_of(outputs, [window.size; 3], inputs),
    };
    // SAFETY: with a beta of zero, cuDNN writes every value and reads none.
    let mut out = unsafe { device.alloc::<bf16>(shape.iter().product()) }?;

    // The three ops have the same methods and no trait.
    macro_rules! launch {
        ($op:expr, $algorithm:ty, $($tensor:expr),*) => {{
            thread_local!(static CHOSEN: RefCell<HashMap<Geometry, ($algorithm, usize)>> = RefCell::default());
            let op = $op;
            let choose = || op.pick_algorithm().and_then(|algorithm| Ok((algorithm, op.get_workspace_size(algorithm)?)));
            let (algorithm, bytes) = CHOSEN.with_borrow(|known| known.get(geometry).copied()).map_or_else(choose, Ok)?;
            CHOSEN.with_borrow_mut(|known| known.insert(*geometry, (algorithm, bytes)));
            // SAFETY: the workspace needs no contents, and each tensor has the shape of its descriptor.
            unsafe { op.launch(algorithm, Some(&mut device.alloc::<u8>(bytes.max(1))?), (bf16::ONE, bf16::ZERO), $($tensor),*) }?
        }};
    }
    let conv = &conv;
    match product {
        Product::Output => {
            launch!(ConvForward { conv, x, w, y }, sys::cudnnConvolutionFwdAlgo_t, first, second, &mut out)
        }
        Product::InputGradient => {
            launch!(
                ConvBackwardData { conv, dx: x, w, dy: y },
                sys::cudnnConvolutionBwdDataAlgo_t,
                &mut out,
                second,
                first
            )
        }
        Product::WeightGradient => {
            launch!(
                ConvBackwardFilter { conv, x, dw: w, dy: y },
                sys::cudnnConvolutionBwdFilterAlgo_t,
                first,
                &mut out,
                second
            )
        }
    }
    let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(out, device.clone()));
    Tensor::from_storage(storage, &shape, BackpropOp::none(), false).to_dtype(DType::F32)
}
