//! Opening the native window.

use std::path::PathBuf;
use std::sync::Arc;

use eframe::egui::{ViewportBuilder, ViewportCommand, ViewportId};
use eframe::egui_wgpu::{WgpuConfiguration, WgpuSetup, WgpuSetupCreateNew};
use eframe::wgpu;

use super::Window;
use crate::app::{Command, ShelfCommand};
use crate::base::{Error, Result, on_interrupt};
use crate::hardware::Choice;
use crate::models::library::Library;
use crate::pipeline::Choices;

/// eframe's own settings, but with the adapter's real limits on a volume: on OpenGL it allows only 256 a side.
pub fn wgpu_setup() -> WgpuSetup {
    let setup = WgpuSetupCreateNew::without_display_handle();
    let usual = Arc::clone(&setup.device_descriptor);
    let descriptor = move |adapter: &wgpu::Adapter| {
        let mut descriptor = usual(adapter);
        descriptor.required_limits.max_texture_dimension_3d = adapter.limits().max_texture_dimension_3d;
        descriptor.required_limits.max_buffer_size = adapter.limits().max_buffer_size;
        descriptor
    };
    WgpuSetup::CreateNew(WgpuSetupCreateNew { device_descriptor: Arc::new(descriptor), ..setup })
}

/// winit cannot take dropped files on Wayland, so X11 is used wherever it is there too.
#[cfg(target_os = "linux")]
fn prefer_x11() -> Option<eframe::EventLoopBuilderHook> {
    use winit::platform::x11::EventLoopBuilderExtX11;
    std::env::var_os("DISPLAY").filter(|display| !display.is_empty())?;
    Some(Box::new(|builder| {
        builder.with_x11();
    }))
}

#[cfg(not(target_os = "linux"))]
fn prefer_x11() -> Option<eframe::EventLoopBuilderHook> {
    None
}

/// Shows the window until it is closed.
pub fn run(paths: Vec<PathBuf>, model: Option<PathBuf>, choices: Choices, device: Choice) -> Result<()> {
    let options = eframe::NativeOptions {
        viewport: ViewportBuilder::default()
            .with_app_id("sulcus")
            .with_inner_size([1440.0, 900.0])
            .with_min_inner_size([1100.0, 640.0])
            .with_drag_and_drop(true),
        wgpu_options: WgpuConfiguration { wgpu_setup: wgpu_setup(), ..Default::default() },
        event_loop_builder: prefer_x11(),
        dithering: false,
        ..Default::default()
    };
    let create = |creation: &eframe::CreationContext| {
        // Ctrl+C in the terminal closes the window as its own button does, so that a training saves.
        let context = creation.egui_ctx.clone();
        on_interrupt(move || {
            context.send_viewport_cmd_to(ViewportId::ROOT, ViewportCommand::Close);
            context.request_repaint();
        })?;
        let mut window = Window::new(creation, choices.prepared);
        window.app.apply(Command::ChooseDevice(device));
        window.app.apply(Command::OpenWith(paths, choices));
        model.into_iter().for_each(|path| window.app.apply(Command::OpenModel(path)));
        window.app.apply(Command::Shelf(ShelfCommand::UseLibrary(Library::usual())));
        Ok(Box::new(window) as Box<dyn eframe::App>)
    };
    eframe::run_native("Sulcus", options, Box::new(create)).map_err(|error| {
        let advice = match error {
            eframe::Error::Wgpu(_) => "It needs a Vulkan, Metal, DirectX 12 or OpenGL driver; on Debian, mesa-vulkan-drivers works without a GPU.",
            _ => "It needs a display. The commands in `sulcus --help` work without one.",
        };
        Error::Failed(format!("the window could not open ({error}). {advice}"))
    })
}
