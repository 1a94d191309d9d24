//! Voxel values as a file stores them, so that converting loses nothing.

use bytemuck::Pod;
use rayon::prelude::*;

use crate::base::simd::prefetch;
use crate::base::{unwritten, vectorized};

/// A number type that voxels are stored in.
pub trait Sample: Pod + Default + Send + Sync {
    const TYPE: SampleType;
    fn value(self) -> f64;
}

macro_rules! sample_types {
    ($($name:ident: $type:ty = $code:literal),*) => {
        /// The discriminants are NIfTI's datatype codes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum SampleType { $($name = $code),* }

        $(impl Sample for $type {
            const TYPE: SampleType = SampleType::$name;
            #[inline(always)]
            fn value(self) -> f64 { self as f64 }
        })*

        impl SampleType {
            pub fn from_nifti(code: i16) -> Option<Self> {
                match code { $($code => Some(Self::$name),)* _ => None }
            }

            pub fn size(self) -> usize {
                match self { $(Self::$name => size_of::<$type>()),* }
            }

            fn value(self, bytes: &[u8], scale: Scale) -> f64 {
                match self { $(Self::$name => value::<$type>(bytes, scale)),* }
            }

            fn convert(self, bytes: &[u8], scale: Scale, out: &mut [f32]) {
                match self { $(Self::$name => vectorized(#[inline(always)] || convert::<$type>(bytes, scale, out))),* }
            }

            fn statistics(self, bytes: &[u8], scale: Scale) -> Statistics {
                match self { $(Self::$name => vectorized(#[inline(always)] || Statistics::of::<$type>(bytes, scale))),* }
            }
        }
    };
}

sample_types!(
    U8: u8 = 2, I16: i16 = 4, I32: i32 = 8, F32: f32 = 16, F64: f64 = 64,
    I8: i8 = 256, U16: u16 = 512, U32: u32 = 768, I64: i64 = 1024, U64: u64 = 1280
);

/// A slope and an intercept.
type Scale = (f64, f64);

/// The first sample in native-endian `bytes`.
#[inline(always)]
fn value<T: Sample>(bytes: &[u8], (slope, intercept): Scale) -> f64 {
    bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()]).value() * slope + intercept
}

#[inline(always)]
fn convert<T: Sample>(bytes: &[u8], scale: Scale, out: &mut [f32]) {
    for (out, bytes) in out.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
        let value = value::<T>(bytes, scale) as f32;
        *out = if value.is_finite() { value } else { 0.0 };
    }
}

/// Values in a task.
const CHUNK: usize = 1 << 14;

#[derive(Clone, Debug)]
pub struct Samples {
    pub kind: SampleType,
    /// In this machine's byte order.
    pub bytes: Vec<u8>,
    pub slope: f64,
    pub intercept: f64,
}

/// Over the scaled, finite values. With none, `min` and `max` are infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    pub non_finite: usize,
}

impl Statistics {
    const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0, non_finite: 0 };

    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        Self {
            min: if other.min < self.min { other.min } else { self.min },
            max: if other.max > self.max { other.max } else { self.max },
            sum: self.sum + other.sum,
            non_finite: self.non_finite + other.non_finite,
        }
    }

    #[inline(always)]
    fn of<T: Sample>(bytes: &[u8], scale: Scale) -> Self {
        let one = |v: f64| match v.is_finite() {
            true => Self { min: v, max: v, sum: v, non_finite: 0 },
            false => Self { non_finite: 1, ..Self::EMPTY },
        };
        // Independent lanes let the compiler use SIMD; anything not finite shows in the sum.
        let (mut min, mut max, mut sum) = ([f64::INFINITY; 16], [f64::NEG_INFINITY; 16], [0.0; 16]);
        let blocks = bytes.chunks_exact(16 * size_of::<T>());
        for block in blocks.clone() {
            prefetch(block.as_ptr().wrapping_add(1 << 12).cast());
            for lane in 0..16 {
                let value = value::<T>(&block[lane * size_of::<T>()..], scale);
                min[lane] = if value < min[lane] { value } else { min[lane] };
                max[lane] = if value > max[lane] { value } else { max[lane] };
                sum[lane] += value;
            }
        }
        let lanes = (0..16).map(|lane| Self { min: min[lane], max: max[lane], sum: sum[lane], non_finite: 0 });
        let quick = lanes.fold(Self::EMPTY, Self::merged);
        let (start, rest) = if quick.sum.is_finite() { (quick, blocks.remainder()) } else { (Self::EMPTY, bytes) };
        rest.chunks_exact(size_of::<T>()).map(|bytes| one(value::<T>(bytes, scale))).fold(start, Self::merged)
    }
}

impl Samples {
    pub fn new(kind: SampleType, mut bytes: Vec<u8>, big_endian: bool) -> Self {
        fn swap<const N: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|sample| sample.reverse());
        }
        if big_endian != cfg!(target_endian = "big") {
            match kind.size() {
                2 => swap::<2>(&mut bytes),
                4 => swap::<4>(&mut bytes),
                8 => swap::<8>(&mut bytes),
                _ => {}
            }
        }
        Self { kind, bytes, slope: 1.0, intercept: 0.0 }
    }

    pub fn from_values<T: Sample>(values: &[T]) -> Self {
        Self { kind: T::TYPE, bytes: bytemuck::cast_slice(values).to_vec(), slope: 1.0, intercept: 0.0 }
    }

    fn scale(&self) -> Scale {
        (self.slope, self.intercept)
    }

    /// One value as stored, scaled.
    pub fn value(&self, index: usize) -> f64 {
        self.kind.value(&self.bytes[index * self.kind.size()..], self.scale())
    }

    /// `count` scaled values from `start`, with 0 for those that are not finite.
    pub fn finite_values(&self, start: usize, count: usize) -> Vec<f32> {
        let (size, mut out) = (self.kind.size(), unwritten(count));
        let chunks = out.par_chunks_mut(CHUNK).zip(self.bytes[start * size..][..count * size].par_chunks(CHUNK * size));
        chunks.for_each(|(out, bytes)| self.kind.convert(bytes, self.scale(), out));
        out
    }

    pub fn statistics(&self) -> Statistics {
        let chunks = self.bytes.par_chunks(CHUNK * self.kind.size());
        let parts: Vec<_> = chunks.map(|bytes| self.kind.statistics(bytes, self.scale())).collect();
        // Merged in order, so that the sum does not depend on the threads.
        parts.into_iter().fold(Statistics::EMPTY, Statistics::merged)
    }
}
