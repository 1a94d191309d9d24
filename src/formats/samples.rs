//! Voxel values as a file stores them, so that converting loses nothing.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use crate::base::{unwritten, vectorized};
use crate::volume::Statistics;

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

            /// Turns native-endian bytes into scaled values, and those into what `keep` makes of them.
            fn decode<U>(self, bytes: &[u8], scale: (f64, f64), out: &mut [U], keep: impl Fn(f64) -> U) {
                match self { $(Self::$name => decode::<$type, U>(bytes, scale, out, keep)),* }
            }
        }
    };
}

sample_types!(
    U8: u8 = 2, I16: i16 = 4, I32: i32 = 8, F32: f32 = 16, F64: f64 = 64,
    I8: i8 = 256, U16: u16 = 512, U32: u32 = 768, I64: i64 = 1024, U64: u64 = 1280
);

fn decode<T: Sample, U>(bytes: &[u8], (slope, intercept): (f64, f64), out: &mut [U], keep: impl Fn(f64) -> U) {
    vectorized(
        #[inline(always)]
        || {
            for (out, bytes) in out.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
                *out = keep(bytemuck::pod_read_unaligned::<T>(bytes).value() * slope + intercept);
            }
        },
    );
}

#[derive(Clone, Debug)]
pub struct Samples {
    pub kind: SampleType,
    /// In this machine's byte order.
    pub bytes: Vec<u8>,
    pub slope: f64,
    pub intercept: f64,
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

    fn decode(&self, bytes: &[u8], out: &mut [f64]) {
        self.kind.decode(bytes, (self.slope, self.intercept), out, |value| value);
    }

    /// One value as stored, scaled.
    pub fn value(&self, index: usize) -> f64 {
        let (size, mut value) = (self.kind.size(), [0.0]);
        self.decode(&self.bytes[index * size..][..size], &mut value);
        value[0]
    }

    /// Some of the scaled values, with 0 for those that are not finite.
    pub fn finite_values(&self, span: Range<usize>) -> Vec<f32> {
        const TASK: usize = 1 << 16;
        let (size, mut out) = (self.kind.size(), unwritten(span.len()));
        let finite = |value: f64| if (value as f32).is_finite() { value as f32 } else { 0.0 };
        let tasks =
            out.par_chunks_mut(TASK).zip(self.bytes[span.start * size..span.end * size].par_chunks(TASK * size));
        tasks.for_each(|(out, bytes)| self.kind.decode(bytes, (self.slope, self.intercept), out, finite));
        out
    }

    /// Of the scaled values.
    pub fn statistics(&self) -> Statistics {
        Statistics::of_parts(&self.bytes, self.kind.size(), |bytes, out| self.decode(bytes, out))
    }
}
