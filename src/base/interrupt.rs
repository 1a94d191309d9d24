use super::Result;

/// Calls `stop` at the first Ctrl+C or request to terminate. A second ends the process at once.
pub fn on_interrupt(stop: impl FnOnce() + Send + 'static) -> Result<()> {
    let mut stop = Some(stop);
    listen(move || stop.take().map_or_else(|| std::process::exit(1), |stop| stop()))
}

/// A hang-up is left alone, since catching it would undo `nohup`.
#[cfg(unix)]
fn listen(mut handle: impl FnMut() + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().name("signals".into()).spawn(move || signals.forever().for_each(|_| handle()))?;
    Ok(())
}

#[cfg(windows)]
fn listen(handle: impl FnMut() + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(handle).map_err(std::io::Error::other)?)
}
