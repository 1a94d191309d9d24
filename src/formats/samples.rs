//! Voxel values as a file stores them, so that converting loses nothing.

use bytemuck::Pod;
use rayon::prelude::*;

use crate::base::vectorized;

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

            /// Turns native-endian bytes into scaled values.
            fn decode(self, bytes: &[u8], scale: (f64, f64), out: &mut [f64]) {
                match self { $(Self::$name => decode::<$type>(bytes, scale, out)),* }
            }
        }
    };
}

sample_types!(
    U8: u8 = 2, I16: i16 = 4, I32: i32 = 8, F32: f32 = 16, F64: f64 = 64,
    I8: i8 = 256, U16: u16 = 512, U32: u32 = 768, I64: i64 = 1024, U64: u64 = 1280
);

fn decode<T: Sample>(bytes: &[u8], (slope, intercept): (f64, f64), out: &mut [f64]) {
    vectorized(
        #[inline(always)]
        || {
            for (out, bytes) in out.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
                *out = bytemuck::pod_read_unaligned::<T>(bytes).value() * slope + intercept;
            }
        },
    );
}

/// Values decoded at a time; small enough to stay in cache. Their buffer is on the heap, because rayon copies a
/// task's state into every frame of its recursion, which on many cores overflows the stack.
const CHUNK: usize = 2048;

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
    fn of(values: &[f64]) -> Self {
        let one = |v: f64| match v.is_finite() {
            true => Self { min: v, max: v, sum: v, non_finite: 0 },
            false => Self { non_finite: 1, ..Self::EMPTY },
        };
        // Independent lanes let the compiler use SIMD; anything not finite shows in the sum.
        let (mut min, mut max, mut sum) = ([f64::INFINITY; 16], [f64::NEG_INFINITY; 16], [0.0; 16]);
        let (blocks, rest) = values.as_chunks::<16>();
        for block in blocks {
            for lane in 0..16 {
                min[lane] = if block[lane] < min[lane] { block[lane] } else { min[lane] };
                max[lane] = if block[lane] > max[lane] { block[lane] } else { max[lane] };
                sum[lane] += block[lane];
            }
        }
        let lanes = (0..16).map(|lane| Self { min: min[lane], max: max[lane], sum: sum[lane], non_finite: 0 });
        let quick = lanes.fold(Self::EMPTY, Self::merged);
        let (start, rest) = if quick.sum.is_finite() { (quick, rest) } else { (Self::EMPTY, values) };
        rest.iter().map(|&value| one(value)).fold(start, Self::merged)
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

    fn decode<'a>(&self, bytes: &[u8], buffer: &'a mut [f64]) -> &'a [f64] {
        let values = &mut buffer[..bytes.len() / self.kind.size()];
        self.kind.decode(bytes, (self.slope, self.intercept), values);
        values
    }

    /// One value as stored, scaled.
    pub fn value(&self, index: usize) -> f64 {
        let (size, mut value) = (self.kind.size(), [0.0]);
        self.kind.decode(&self.bytes[index * size..][..size], (self.slope, self.intercept), &mut value);
        value[0]
    }

    /// `count` scaled values from `start`, with 0 for those that are not finite.
    pub fn finite_values(&self, start: usize, count: usize) -> Vec<f32> {
        let size = self.kind.size();
        let mut out = vec![0.0f32; count];
        let chunks = out.par_chunks_mut(CHUNK).zip(self.bytes[start * size..][..count * size].par_chunks(CHUNK * size));
        chunks.for_each_with(vec![0.0; CHUNK], |buffer, (out, bytes)| {
            for (out, &value) in out.iter_mut().zip(self.decode(bytes, buffer)) {
                *out = if (value as f32).is_finite() { value as f32 } else { 0.0 };
            }
        });
        out
    }

    pub fn statistics(&self) -> Statistics {
        let chunks = self.bytes.par_chunks(CHUNK * self.kind.size()).map_with(vec![0.0; CHUNK], |buffer, bytes| {
            let values = self.decode(bytes, buffer);
            vectorized(
                #[inline(always)]
                || Statistics::of(values),
            )
        });
        // Merged in order, so that the sum does not depend on the threads.
        chunks.collect::<Vec<_>>().into_iter().fold(Statistics::EMPTY, Statistics::merged)
    }
}
