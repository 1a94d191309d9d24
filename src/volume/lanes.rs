use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

/// A voxel made of `f32`s, which can be interpolated and filtered.
pub trait Blend:
    Pod + Default + Send + Sync + Add<Output = Self> + Sub<Output = Self> + Mul<f32, Output = Self>
{
}

impl Blend for f32 {}
impl Blend for Lanes {}

/// Four values that travel together in one SIMD register: a vector, or several statistics of one voxel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Lanes(pub [f32; 4]);

impl Lanes {
    #[inline(always)]
    pub fn vector([x, y, z]: [f32; 3]) -> Self {
        Self([x, y, z, 0.0])
    }

    #[inline(always)]
    pub fn xyz(self) -> [f32; 3] {
        [self.0[0], self.0[1], self.0[2]]
    }

    /// The squared length of the first three lanes.
    #[inline(always)]
    pub fn length_squared(self) -> f32 {
        self.0[0] * self.0[0] + self.0[1] * self.0[1] + self.0[2] * self.0[2]
    }
}

impl Add for Lanes {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] + other.0[lane]))
    }
}

impl Sub for Lanes {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] - other.0[lane]))
    }
}

impl Mul<f32> for Lanes {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] * factor))
    }
}
