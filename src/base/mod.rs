//! What every other module shares: errors, progress, safe file writes and SIMD dispatch.

mod buffers;
mod digest;
mod error;
mod files;
mod interrupt;
mod numbers;
mod panics;
mod progress;
mod shard;
pub(crate) mod shuffle;
pub(crate) mod simd;
mod tables;
mod threads;

pub(crate) use buffers::{Interleaved, filled_in_parts, unwritten};
pub use digest::{digest, hex};
pub use error::{Error, InFile, Result};
pub use files::{Staged, check_version, folder_of, read_json, write_atomically, write_durably, write_json};
pub use interrupt::on_interrupt;
pub use numbers::{first_largest, softmax};
pub use panics::contain_panics;
pub use progress::Progress;
pub use shard::Shard;
pub use simd::vectorized;
pub use tables::{aligned, text_cell, write_rows, write_table};
pub use threads::{cached, on_own_threads};
