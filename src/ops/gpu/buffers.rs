//! Buffers kept for reuse.
//!
//! candle's own pool for Metal rounds each size up to a power of two, and gives a small tensor any idle buffer that is
//! large enough. A network keeps many small tensors between large ones, which would take several times the memory.

use std::collections::HashMap;
use std::sync::Arc;

/// A buffer is idle when nothing else holds it.
pub struct Pool<B>(HashMap<usize, Vec<Arc<B>>>);

impl<B> Default for Pool<B> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<B> Pool<B> {
    /// A buffer of at least `bytes` and at most an eighth more. `make` is given its size, if none is idle.
    pub fn take<E>(&mut self, bytes: usize, make: impl FnOnce(&mut Self, usize) -> Result<B, E>) -> Result<Arc<B>, E> {
        let size = bytes.next_multiple_of((bytes.next_power_of_two() / 16).max(256));
        if let Some(idle) = self.0.get(&size).into_iter().flatten().find(|buffer| Arc::strong_count(buffer) == 1) {
            return Ok(Arc::clone(idle));
        }
        let buffer = Arc::new(make(self, size)?);
        self.0.entry(size).or_default().push(Arc::clone(&buffer));
        Ok(buffer)
    }

    pub fn drop_idle(&mut self) {
        self.0.values_mut().for_each(|buffers| buffers.retain(|buffer| Arc::strong_count(buffer) > 1));
    }
}
