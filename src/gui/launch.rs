//! Opening the native window.

use std::io::IsTerminal;
use std::sync::Arc;

use eframe::egui::{ColorImage, IconData, Vec2, ViewportBuilder, ViewportCommand, ViewportId};
use eframe::egui_wgpu::WgpuConfiguration;

use super::{Window, theme, wgpu_setup};
use crate::app::{Command, Memory, NEEDS_ADAPTER, ShelfCommand};
use crate::base::{Error, Result, contain_panics, on_interrupt};
use crate::models::library::Library;

const NEEDS_DISPLAY: &str = "It needs a display, with X11 or Wayland on Linux; on Debian, install libxkbcommon-x11-0, \
    libxcursor1, libxi6 and libx11-xcb1. The commands in `sulcus --help` work without one.";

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

pub fn icon(side: usize) -> Result<ColorImage> {
    let pixels = crate::report::rendered(include_str!("../../assets/icon.svg"), [side as u32; 2], side as f32 / 128.0)?;
    Ok(ColorImage::from_rgba_premultiplied([side; 2], &pixels))
}

/// Whoever started it from a menu has no terminal to read.
fn told(text: String) -> Error {
    if !std::io::stderr().is_terminal() {
        rfd::MessageDialog::new().set_level(rfd::MessageLevel::Error).set_title("Sulcus").set_description(&text).show();
    }
    Error::Failed(text)
}

/// Shows the window until it is closed. With `prepared`, every scan is taken to be on its model's grid.
pub fn run(prepared: bool, commands: Vec<Command>) -> Result<()> {
    let memory = Memory::read(Memory::usual_path());
    let rgba = icon(128)?.pixels().iter().flat_map(|pixel| pixel.to_srgba_unmultiplied()).collect();
    let options = eframe::NativeOptions {
        viewport: ViewportBuilder::default()
            .with_app_id("sulcus")
            .with_icon(IconData { rgba, width: 128, height: 128 })
            .with_inner_size(Vec2::from(memory.settings.window).clamp(theme::LEAST_SIZE, Vec2::splat(8000.0)))
            .with_min_inner_size(theme::LEAST_SIZE)
            .with_drag_and_drop(true),
        wgpu_options: WgpuConfiguration { wgpu_setup: wgpu_setup(), ..Default::default() },
        event_loop_builder: prefer_x11(),
        dithering: false,
        ..Default::default()
    };
    let mut graphics_failure = None;
    let create = |creation: &eframe::CreationContext| {
        // Ctrl+C in the terminal closes the window as its own button does, so that a training saves.
        let context = creation.egui_ctx.clone();
        on_interrupt(move || {
            context.send_viewport_cmd_to(ViewportId::ROOT, ViewportCommand::Close);
            context.request_repaint();
        })?;
        let mut window = Window::new(creation, prepared);
        graphics_failure = Some(Arc::clone(&window.graphics_failure));
        window.app.remember(memory);
        commands.into_iter().for_each(|command| window.app.apply(command));
        window.app.apply(Command::Shelf(ShelfCommand::UseLibrary(Library::usual())));
        Ok(Box::new(window) as Box<dyn eframe::App>)
    };
    // winit panics when one of its libraries is missing, and egui when the device is lost in the middle of a frame.
    let outcome = contain_panics(|| Ok(eframe::run_native("Sulcus", options, Box::new(create))));
    let unopened = |error: &dyn std::fmt::Display, advice| {
        // winit puts the place in its own source before the cause.
        let text = error.to_string();
        let cause =
            text.split_once(".rs:").and_then(|(_, rest)| rest.split_once(": ")).map_or(&*text, |(_, cause)| cause);
        format!("the window could not open ({}). {advice}", cause.trim_end_matches('.'))
    };
    match (graphics_failure.map(|failure| failure.lock().take()), outcome) {
        (Some(Some(cause)), _) => Err(told(format!(
            "the graphics adapter failed ({}), so the window has closed. Any training and notes were saved first.",
            cause.trim()
        ))),
        (_, Ok(Ok(()))) => Ok(()),
        (_, Ok(Err(error @ eframe::Error::Wgpu(_)))) => Err(told(unopened(&error, NEEDS_ADAPTER))),
        (_, Ok(Err(error))) => Err(Error::Failed(unopened(&error, NEEDS_DISPLAY))),
        (None, Err(error)) => Err(Error::Failed(unopened(&error, NEEDS_DISPLAY))),
        (Some(None), Err(error)) => Err(told(error.to_string())),
    }
}
