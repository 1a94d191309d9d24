//! What every other module shares: errors, progress, safe file writes and SIMD dispatch.

mod error;
mod files;
mod panics;
mod progress;
mod simd;
mod threads;

pub use error::{Error, InFile, Result};
pub use files::{folder_of, write_atomically};
pub use panics::contain_panics;
pub use progress::Progress;
pub use simd::vectorized;
pub use threads::on_own_threads;
