use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Error, Result};

/// Turns a panic into an error, so that a fault in one job takes neither the window nor a batch with it.
pub fn contain_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Error::Failed(format!("Sulcus met an internal fault ({})", text.unwrap_or("no details"))))
    })
}
