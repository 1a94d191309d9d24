use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;

use crate::base::{Result, contain_panics, on_own_threads};
use crate::models::Mode;
use crate::ops::{Device, DeviceKind};

/// How many scans to score at once. On the CPU, two let one be read and registered while the other is scored, and more
/// would only take memory. A GPU scores many in the time that one takes to read.
pub fn scans_at_once(device: &Device, mode: Mode) -> usize {
    if device.kind == DeviceKind::Cuda && mode == Mode::Score { 6 } else { 2 }
}

/// Runs `work` on items `0..count`, up to `at_once` side by side, and hands each outcome to `finish` in order.
/// A failure in `work` is just an outcome; one in `finish` stops the batch.
pub fn for_each_in_order<T: Send>(
    count: usize,
    at_once: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
    mut finish: impl FnMut(usize, Result<T>) -> Result<()>,
) -> Result<()> {
    let cores = rayon::current_num_threads();
    let workers = at_once.min(cores).min(count).max(1);
    // Twice a fair share of threads, so that no core idles while a scan is unzipped or as the batch ends.
    let threads = (2 * cores).div_ceil(workers).min(cores);
    let (next, (sender, receiver)) = (AtomicUsize::new(0), sync_channel(workers));
    std::thread::scope(|scope| {
        for sender in vec![sender; workers] {
            let (next, work) = (&next, &work);
            let run = move || {
                let mut items =
                    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&item| item < count);
                items.all(|item| sender.send((item, contain_panics(|| work(item)))).is_ok())
            };
            std::thread::Builder::new()
                .name("batch".into())
                .spawn_scoped(scope, move || on_own_threads(threads, run))?;
        }
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (item, outcome) in receiver {
            early.insert(item, outcome);
            while let Some(outcome) = early.remove(&due) {
                finish(due, outcome)?;
                due += 1;
            }
        }
        Ok(())
    })
}
