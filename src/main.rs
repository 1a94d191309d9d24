// The system's allocator returns each large tensor to the kernel, and then pays for every page of the next one.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sulcus::cli::main()
}
