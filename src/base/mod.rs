//! What every other module shares: errors, progress, safe file writes and SIMD dispatch.

mod error;
mod files;
mod interrupt;
mod panics;
mod progress;
mod simd;
mod tables;
mod threads;

pub use error::{Error, InFile, Result};
pub use files::{Staged, folder_of, write_atomically};
pub use interrupt::on_interrupt;
pub use panics::contain_panics;
pub use progress::Progress;
pub use simd::vectorized;
pub use tables::{text_cell, write_rows, write_table};
pub use threads::on_own_threads;
