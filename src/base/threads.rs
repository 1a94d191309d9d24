use std::sync::OnceLock;

/// A waiting thread runs other tasks on top of its own, and the more cores there are, the higher they pile.
const STACK_BYTES: usize = 16 << 20;

/// Runs `work` on threads of its own, and blocks without taking up any other task meanwhile.
pub fn on_own_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    // A pool's own thread goes on stealing while it waits on another pool, so a plain thread does the waiting.
    let run = || {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .build()
            .expect("the system can start threads")
            .install(work)
    };
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// `OnceLock::get_or_init` would deadlock if its thread, waiting on rayon, took up a task that needs the same cell.
pub fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}
