use std::collections::HashMap;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use sulcus::ops::gpu::{GROUP, Kernel, Launch};

/// Each ends when this program does, and its input closes.
static SERVERS: LazyLock<HashMap<Kernel, Mutex<Option<Child>>>> =
    LazyLock::new(|| Kernel::all().into_iter().map(|kernel| (kernel, Mutex::default())).collect());

fn start(kernel: Kernel) -> Child {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("kernel.cpp"), folder.path().join("kernel"));
    let main = format!("int main() {{ return serve({}); }}\n", Kernel::CUDA_ENTRY);
    std::fs::write(&source, [include_str!("host.cpp"), &kernel.cuda().unwrap(), &main].concat()).unwrap();
    let options = ["-std=c++17", "-O1", "-w", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-o"];
    assert!(
        Command::new("g++").args(options).args([&program, &source]).status().unwrap().success(),
        "{kernel:?} compiles"
    );
    Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

pub fn run(launch: &Launch, values: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let mut server = SERVERS[&launch.kernel].lock().unwrap();
    let server = server.get_or_insert_with(|| start(launch.kernel));
    let counts = [launch.threads.div_ceil(GROUP), GROUP, launch.inputs.len(), values.len()].map(|count| count as u32);
    let mut words = [&counts[..], &launch.parameters.0].concat();
    for values in values {
        words.push(values.len() as u32);
        words.extend_from_slice(bytemuck::cast_slice(values));
    }
    server.stdin.as_mut().unwrap().write_all(bytemuck::cast_slice(&words)).unwrap();
    let mut outputs = values[launch.inputs.len()..].to_vec();
    for output in &mut outputs {
        let read = server.stdout.as_mut().unwrap().read_exact(bytemuck::cast_slice_mut(output));
        assert!(read.is_ok(), "{:?} stopped, with {:?}", launch.kernel, launch.parameters.0);
    }
    outputs
}
