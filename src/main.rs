// The system's allocator returns each large tensor to the kernel, and then pays for every page of the next one.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Without this, candle reads /proc/cpuinfo for each matrix product, which takes longer the more cores there are.
    const THREADS: &str = "RAYON_NUM_THREADS";
    if let (None, Ok(cores)) = (std::env::var_os(THREADS), std::thread::available_parallelism()) {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var(THREADS, cores.to_string()) };
    }
    sulcus::cli::main()
}
