//! From what the user asks for to a device that works.

use std::sync::OnceLock;

use super::trial::{self_test, test_mixed_precision};
use crate::base::{Error, Result, contain_panics, on_own_threads};
use crate::fail;
use crate::ops::{Device, DeviceKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The best that works.
    #[default]
    Auto,
    Named(DeviceKind),
}

#[derive(Clone, Default)]
pub struct Selection {
    pub device: Device,
    /// Why it is not a better one.
    pub notes: Vec<String>,
}

/// A device that has opened and passed its test, or the CPU for one that is there but does not work.
fn opened(kind: DeviceKind) -> Result<Selection> {
    static OPENED: [OnceLock<Result<Selection>>; DeviceKind::ALL.len()] = [const { OnceLock::new() }; _];
    let open = || {
        if let Err(error) = contain_panics(|| Ok(Device::find(kind)?)) {
            fail!("no {} device could be used: {error}", kind.title());
        }
        let unstarted = |error| {
            Selection::cpu_since(format!("{} could not be started, so the CPU is used: {error}.", kind.title()))
        };
        Ok(contain_panics(|| Ok(Device::open(kind)?)).map_or_else(unstarted, Selection::tested))
    };
    // A thread of the caller's pool could take up a task that waits for this same cell.
    OPENED[kind as usize].get_or_init(|| on_own_threads(rayon::current_num_threads(), open)).clone()
}

impl Selection {
    fn cpu_since(note: String) -> Self {
        Self { device: Device::CPU, notes: vec![note] }
    }

    /// The device if it passes its self-test, and otherwise the CPU.
    pub fn tested(device: Device) -> Self {
        match device.is_gpu().then(|| contain_panics(|| self_test(&device))) {
            Some(Err(error)) => {
                Self::cpu_since(format!("{} failed its self-test, so the CPU is used: {error}.", device.title()))
            }
            _ => Self { device, notes: Vec::new() },
        }
    }

    /// The same device in mixed precision, if it has that and passes its test.
    pub fn mixing_precision(&self) -> Self {
        let (Self { device, notes }, mixed) = (self.clone(), self.device.mixing_precision());
        let cause = match (device.kind == DeviceKind::Cuda).then(|| contain_panics(|| test_mixed_precision(&mixed))) {
            Some(Ok(())) => return Self { device: mixed, notes },
            Some(Err(error)) => format!("failed its self-test ({error})"),
            None => "needs CUDA".into(),
        };
        Self { device, notes: [notes, vec![format!("Mixed precision {cause}, so training is in f32.")]].concat() }
    }
}

impl Choice {
    pub const ALL: [Self; 4] =
        [Self::Auto, Self::Named(DeviceKind::Cpu), Self::Named(DeviceKind::Cuda), Self::Named(DeviceKind::Metal)];

    pub fn name(self) -> &'static str {
        if let Self::Named(kind) = self { kind.name() } else { "auto" }
    }

    /// Fails for a device that this build cannot have, without opening any.
    pub fn check(self) -> Result<()> {
        match self {
            Self::Named(kind) if !kind.is_built_in() => Err(Error::Failed(format!(
                "this build of Sulcus has no {}; build it with `--features {}`",
                kind.title(),
                kind.name()
            ))),
            _ => Ok(()),
        }
    }

    /// Each device is opened and tested once, on its first use.
    pub fn select(self) -> Result<Selection> {
        if let Self::Named(kind) = self {
            return self.check().and_then(|()| opened(kind));
        }
        let mut notes = Vec::new();
        for kind in DeviceKind::ALL.into_iter().filter(|&kind| kind != DeviceKind::Cpu && kind.is_built_in()) {
            match opened(kind) {
                Ok(selection) if selection.device.is_gpu() => return Ok(selection),
                Ok(selection) => notes.extend(selection.notes),
                Err(error) => notes.push(format!("The CPU is used, since {error}.")),
            }
        }
        Ok(Selection { device: Device::CPU, notes })
    }
}
