//! The kernels' text. Each is written once, in WGSL, and naga translates it.

use candle_core::{Error, Result};
use naga::back::msl;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::winograd::{Scheme, Transform};
use crate::ops::EPSILON;

/// Threads in a group.
pub const GROUP: usize = 256;

/// A kernel's `Parameters`, with zeros after them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Words(pub [u32; 24]);

impl Words {
    pub(super) fn new(parts: &[&[u32]], threads: usize) -> Self {
        let mut words = parts.iter().copied().flatten().copied().chain([threads as u32]);
        Self(std::array::from_fn(|_| words.next().unwrap_or(0)))
    }
}

/// Shapes are parameters and not part of the text, so these few serve every network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Add,
    Transpose,
    Patches,
    Spread,
    Winograd(Scheme, Transform),
    Sums,
    CentredSums,
    Moments,
    Activate,
    ActivateBackward,
    GradientSums,
    Pool,
    PoolBackward,
    SoftmaxParts,
    Softmax,
    Update,
}

macro_rules! text {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../../shaders/ops/", $name, ".wgsl"))),*) };
}

impl Kernel {
    /// What each kernel's function is called in CUDA.
    pub const CUDA_ENTRY: &str = "launched";

    pub fn all() -> Vec<Self> {
        use Kernel::*;
        let transforms = Scheme::ALL.into_iter().flat_map(|scheme| Transform::ALL.map(|kind| Winograd(scheme, kind)));
        let norms = [Sums, CentredSums, Moments, Activate, ActivateBackward, GradientSums, Pool, PoolBackward];
        [Add, Transpose, Patches, Spread, SoftmaxParts, Softmax, Update]
            .into_iter()
            .chain(norms)
            .chain(transforms)
            .collect()
    }

    pub fn wgsl(self) -> String {
        let text = match self {
            Self::Add => text!("add"),
            Self::Transpose => text!("transpose"),
            Self::Patches => text!("parts/sliding", "patches"),
            Self::Spread => text!("parts/sliding", "spread"),
            Self::Winograd(scheme, transform) => &(scheme.constants(transform) + text!("winograd")),
            Self::Sums => text!("parts/rows", "sums"),
            Self::CentredSums => text!("parts/rows", "centred_sums"),
            Self::Moments => text!("moments"),
            Self::Activate => text!("parts/rows", "parts/gate", "activate"),
            Self::ActivateBackward => text!("parts/rows", "parts/gate", "parts/gate_backward", "activate_backward"),
            Self::GradientSums => text!("parts/rows", "parts/gate", "gradient_sums"),
            Self::Pool => text!("parts/sliding", "parts/gate", "pool"),
            Self::PoolBackward => text!("parts/sliding", "parts/gate", "parts/gate_backward", "pool_backward"),
            Self::SoftmaxParts => text!("parts/rows", "softmax_parts"),
            Self::Softmax => text!("parts/rows", "softmax"),
            Self::Update => text!("update"),
        };
        format!("const GROUP = {GROUP};\nconst EPSILON = {EPSILON:e}f;\n{}{text}", text!("parts/entry"))
    }

    /// In Metal's language: the text, its function's name, and the WGSL bindings of its arguments in their order.
    /// Each buffer's slot is its binding. After them comes one for their sizes, which nothing reads.
    pub fn msl(self) -> Result<(String, String, Vec<u32>)> {
        let wgsl = self.wgsl();
        let module = naga::front::wgsl::parse_str(&wgsl).map_err(|error| Error::msg(error.emit_to_string(&wgsl)))?;
        let validated = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
        let info = validated.map_err(|error| Error::msg(error.emit_to_string(&wgsl)))?;
        let target = |(_, global): (_, &naga::GlobalVariable)| {
            let mutable = matches!(global.space, naga::AddressSpace::Storage { access } if access.contains(naga::StorageAccess::STORE));
            let binding = global.binding?;
            Some((binding, msl::BindTarget { buffer: Some(binding.binding as u8), mutable, ..Default::default() }))
        };
        let resources: msl::BindingMap = module.global_variables.iter().filter_map(target).collect();
        let (count, unchecked) = (resources.len(), BoundsCheckPolicy::Unchecked);
        let resources =
            msl::EntryPointResources { resources, sizes_buffer: Some(count as u8), immediates_buffer: None };
        let options = msl::Options {
            lang_version: (2, 2),
            per_entry_point_map: [("main".into(), resources)].into(),
            fake_missing_bindings: false,
            // The kernels check their own bounds, never divide by zero, and have loops that should unroll.
            bounds_check_policies: BoundsCheckPolicies { index: unchecked, buffer: unchecked, ..Default::default() },
            emit_int_div_checks: false,
            force_loop_bounding: false,
            ..Default::default()
        };
        let (text, translation) =
            msl::write_string(&module, &info, &options, &Default::default()).map_err(Error::msg)?;
        let name =
            translation.entry_point_names.into_iter().collect::<std::result::Result<_, _>>().map_err(Error::msg)?;
        Ok((
            text,
            name,
            module.global_variables.iter().filter_map(|(_, global)| Some(global.binding?.binding)).collect(),
        ))
    }

    /// In CUDA's: the same text behind a few definitions, and a function that calls it as Metal would.
    pub fn cuda(self) -> Result<String> {
        let (text, name, bindings) = self.msl()?;
        // Metal's stand-in for an array of any length is one of length 1, which a C++ compiler may take at its word.
        let lines =
            text.lines().filter(|line| !line.starts_with("#include")).map(|line| match line.strip_suffix("[1];") {
                Some(start) if line.starts_with("typedef") => format!("{start}[];\n"),
                _ => format!("{line}\n"),
            });
        let parameters: String = (1..bindings.len()).map(|at| format!(", float* __restrict__ buffer{at}")).collect();
        let argument = |&at: &u32| if at == 0 { ", p".into() } else { format!(", *(float (*)[]) buffer{at}") };
        Ok(format!(
            "{}{}\nextern \"C\" __global__ void __launch_bounds__({GROUP}) {}(Parameters p{parameters}) {{\n    \
             {name}(uint3{{blockIdx.x * {GROUP}u + threadIdx.x, 0, 0}}{}, {{}});\n}}\n",
            include_str!("../../../shaders/ops/parts/cuda.h"),
            lines.collect::<String>(),
            Self::CUDA_ENTRY,
            bindings.iter().map(argument).collect::<String>(),
        ))
    }
}
