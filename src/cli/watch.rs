//! A progress bar for work that reports to a [`Progress`].

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::{Progress, Result, contain_panics, on_own_threads};

pub fn with_bar<T: Send>(work: impl FnOnce(&Progress) -> Result<T> + Send) -> Result<T> {
    const TICKS: u64 = 1000;
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {percent}%").map_err(std::io::Error::other)?;
    let bar = ProgressBar::new(TICKS).with_style(style).with_finish(ProgressFinish::AndClear);
    let (progress, threads) = (Progress::default(), rayon::current_num_threads());
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| contain_panics(|| on_own_threads(threads, || work(&progress))));
        while !worker.is_finished() {
            let (stage, fraction) = progress.stage();
            bar.set_message(stage);
            bar.set_position((fraction * TICKS as f32) as u64);
            std::thread::sleep(Duration::from_millis(30));
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
