//! `report` and `image`, which save what the window would show, with no window.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::arguments::{Global, ScanOptions};
use super::batch::Record;
use super::view::{HeatOptions, ViewOptions};
use super::{Completion, outputs, result};
use crate::app::{App, Command, Layout, Saved, map_for};
use crate::base::{Error, InFile, Result, folder_of, hex};
use crate::explain::{Method, Request};
use crate::gui::Gpu;
use crate::models::library::Library;
use crate::report::check_ending;

#[derive(Args)]
pub struct Subject {
    scan: PathBuf,
    /// [default: qiu2022 if it is installed, else atrophy-cnn]
    #[arg(long, default_value_os_t = Library::usual().default_model(), hide_default_value = true)]
    model: PathBuf,
    /// The scan is already on the recipe's grid
    #[arg(long)]
    prepared: bool,
    #[command(flatten)]
    options: ScanOptions,
}

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    subject: Subject,
    #[arg(long, value_name = "FILE.pdf")]
    out: PathBuf,
    /// Include the file's name, and the patient's name, ID and dates from its header
    #[arg(long)]
    identify: bool,
    #[command(flatten)]
    heat: HeatOptions,
}

#[derive(Args)]
pub struct Image {
    #[command(flatten)]
    subject: Subject,
    /// A .png; or a .gif, which sweeps through the slices of a --pane, or turns the brain
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    view: ViewOptions,
}

/// What is to be saved, of which view.
struct Order<'a> {
    out: &'a PathBuf,
    heat: &'a HeatOptions,
    view: Vec<Command>,
    gpu: Option<Arc<Gpu>>,
    saved: &'a (dyn Fn(Layout) -> Saved + Sync),
}

/// The first thing that has gone wrong in it.
fn failure(app: &App) -> Option<Error> {
    let session = app.session.as_ref()?;
    let (overlay, findings) = (session.overlay.as_ref().and_then(|overlay| overlay.laid.failure()), &session.findings);
    let own = session.failure().or(session.heat.failure()).or(overlay).or(findings.terrain.failure());
    own.cloned().or_else(|| app.errors.first().cloned().map(Error::Usage))
}

fn save(subject: &Subject, order: &Order, global: &Global) -> Result<Completion> {
    let (heat, out) = (order.heat, order.out);
    outputs::keep_inputs([out], [&subject.scan])?;
    outputs::check_writable(folder_of(out))?;
    let (model, device) = result::load(&subject.model, global)?;
    let map = map_for(&model, heat.method, heat.class.clone(), heat.layer.clone())?;
    let map = Command::Explain(Request { seed: global.seed.unwrap_or(0), ..map });
    let work = |_, record: &mut Record| {
        let choices = subject.options.choices(subject.prepared);
        let scan = record.timed("read", || choices.read_scan(&subject.scan, &Default::default()))?;
        (record.warnings, record.was_read) = (scan.warnings.clone(), true);
        let mut app = App::headless(
            scan,
            choices,
            (&subject.model, &model),
            global.device,
            order.gpu.clone().map(|gpu| gpu as _),
        )?;
        record.timed("explain", || app.run(order.view.iter().chain([&map]).cloned().collect()));
        failure(&app).map_or(Ok(()), Err)?;
        if let Some(scored) = app.session.as_ref().and_then(|session| session.scored.ready()) {
            record.warnings.extend(scored.reading.prepared.warnings.iter().cloned());
            result::describe(&scored.reading, heat.age, record);
            record.set("fingerprint", hex(&scored.reading.prepared.case.fingerprint()));
        }
        record.timed("write", || app.save_now((order.saved)(app.view.layout), out).in_file(out))?;
        record.set("outputs", [out.to_string_lossy()]);
        record.lines.push(format!("Wrote {}", out.display()));
        Ok(())
    };
    let completion =
        result::batch_of(std::slice::from_ref(&subject.scan), global, &model.description, &device).run(work, drop)?;
    result::print_footer(global, &model.description).map(|()| completion)
}

pub fn report(command: &Report, global: &Global) -> Result<Completion> {
    check_ending(&command.out, "pdf")?;
    let (heat, saved) = (&command.heat, &|_| Saved::Report { identifies: command.identify });
    // Attention looks from the crosshair.
    let view = heat
        .commands()
        .into_iter()
        .chain(heat.method.filter(|method| *method == Method::Attention).map(|_| Command::ShowHippocampi))
        .collect();
    save(&command.subject, &Order { out: &command.out, heat, view, gpu: None, saved }, global)
}

pub fn image(command: &Image, global: &Global) -> Result<Completion> {
    let (out, view, moves) = (&command.out, &command.view, check_ending(&command.out, "gif").is_ok());
    if !moves && check_ending(out, "png").is_err() {
        return Err(Error::Usage(format!("{} must end in .png or .gif", out.display())));
    }
    if moves && matches!(view.pane, Some(Layout::All | Layout::Lightbox(_))) {
        return Err(Error::Usage("an animation is of one --pane: axial, coronal, sagittal or brain".into()));
    }
    let saved = &|layout| match layout {
        _ if !moves => Saved::Still(layout),
        Layout::Brain => Saved::Animation(None),
        Layout::One(plane) => Saved::Animation(Some(plane)),
        _ => Saved::Animation(Some(crate::app::Plane::Axial)),
    };
    let commands = [Command::Present(view.present)].into_iter().chain(view.commands()).collect();
    save(&command.subject, &Order { out, heat: &view.heat, view: commands, gpu: Gpu::headless(), saved }, global)
}
