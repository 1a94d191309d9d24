//! The panes: what is drawn in each, and what the pointer does to it.

use eframe::egui::emath::GuiRounding;
use eframe::egui::{
    self, Color32, CursorIcon, Event, Key, MouseWheelUnit, PointerButton, Pos2, Rect, Response, Sense, Ui, Vec2,
    WidgetInfo, remap,
};

use super::drawing::Uploads;
use super::gpu::{BrainPane, paint_slice};
use super::{theme, widgets};
use crate::app::{Area, Command, Content, Layout, Pane, Plane, Scene, Switch, View};
use crate::report::{Orbit, Turn};
use crate::volume::Point;

/// How far a touchpad scrolls for one slice.
const POINTS_PER_SLICE: f32 = 14.0;
const STRIP_WIDTH: f32 = 14.0;

#[derive(Default)]
pub struct Panes {
    /// The point under the pointer.
    pub hovered: Option<Point>,
    /// Whether there are the brain and the strips too.
    is_full: bool,
    brain: Option<BrainPane>,
    /// Scrolling that has not yet added up to a slice.
    scrolled: f32,
    /// Where the last drag began.
    pressed_at: Pos2,
}

/// What the wheel and the keys ask of the pane under the pointer.
struct Gesture {
    slices: f32,
    zoom: f32,
    enlarges: bool,
}

/// A pane in one frame.
struct Shown<'a> {
    response: Response,
    view: &'a View,
    scene: &'a Scene<'a>,
}

impl Shown<'_> {
    fn position(&self, pointer: Pos2) -> [f32; 2] {
        (pointer - self.response.rect.min).into()
    }

    /// Where the first button is down, with no key held.
    fn pressed(&self) -> Option<Pos2> {
        let (held, is_down) = self.response.ctx.input(|input| (input.modifiers, input.pointer.primary_down()));
        let is_ending = self.response.clicked() || self.response.drag_stopped_by(PointerButton::Primary);
        self.response.interact_pointer_pos().filter(|_| (is_down || is_ending) && held.is_none())
    }

    fn windowing(&self) -> Option<Command> {
        let (response, by) = (&self.response, self.response.drag_delta());
        let is_shifted =
            response.dragged_by(PointerButton::Primary) && response.ctx.input(|input| input.modifiers.shift);
        ((response.dragged_by(PointerButton::Secondary) || is_shifted) && by != Vec2::ZERO)
            .then(|| Command::SetLevels(self.view.levels(self.scene).dragged(by.into())))
    }

    fn enlarging(&self, gesture: &Gesture, layout: Layout) -> Option<Command> {
        (self.response.double_clicked() || gesture.enlarges)
            .then(|| Command::SetLayout(self.view.layout.toggled(layout)))
    }
}

impl Panes {
    pub fn full(brain: Option<BrainPane>) -> Self {
        Self { is_full: true, brain, ..Self::default() }
    }

    pub fn show(&mut self, ui: &mut Ui, view: &View, scene: &Scene, commands: &mut Vec<Command>) {
        let (before, pixels_per_point) = (self.hovered.take(), ui.pixels_per_point());
        let whole = ui.available_rect_before_wrap().round_to_pixels(pixels_per_point);
        let strip_width = if self.is_full { STRIP_WIDTH } else { 0.0 };
        let area = Area { size: whole.size().into(), pixels_per_point, has_brain: self.is_full, strip_width };
        self.pressed_at = ui.input(|input| input.pointer.press_origin()).unwrap_or(self.pressed_at);
        ui.painter().rect_filled(whole, 0, theme::LINE);
        for (index, tile) in area.tiles(view, scene).into_iter().enumerate() {
            let rect = Rect::from_min_size(whole.min + Vec2::from(tile.at), tile.size.into());
            let name = match tile.content {
                Content::Slice(plane, _) => format!("{} pane", plane.title()),
                Content::Thumbnail(..) => format!("Slice {}", index + 1),
                Content::Strip(plane) => format!("{} strip", plane.title()),
                Content::Brain(_) => "Brain pane".into(),
            };
            let response = ui.interact(rect, ui.scope_id().with(&name), Sense::CLICK | Sense::DRAG);
            response.widget_info(|| WidgetInfo::labeled(egui::accesskit::Role::Image, true, &name));
            let (gesture, shown) = (self.gesture(&response), Shown { response, view, scene });
            if let Content::Slice(_, pane) | Content::Thumbnail(_, pane, _) = &tile.content {
                paint_slice(&ui.painter_at(rect), rect, pane, scene, view);
                let hovered = shown.response.hover_pos().map(|pointer| pane.point_at(shown.position(pointer)));
                self.hovered = hovered.or(self.hovered);
                commands.extend(shown.windowing());
            }
            match &tile.content {
                Content::Slice(plane, pane) => self.slice(&shown, &gesture, *plane, pane, commands),
                Content::Thumbnail(plane, pane, step) => {
                    commands.extend(thumbnail(&shown, &gesture, *plane, pane, *step))
                }
                Content::Strip(plane) => commands.extend(strip(ui, shown, *plane)),
                Content::Brain(orbit) => self.brain(ui, &shown, &gesture, orbit, commands),
            }
            Uploads::default().paint_shapes(ui, rect, &tile.marks(view, scene));
            if matches!(tile.content, Content::Slice(..)) && scene.hides_face(view) && scene.outlines.is_none() {
                widgets::centred_note(ui, rect, "While presenting, a scan is shown once its brain has been found.");
            }
        }
        // The status bar was drawn before the pointer's place was known.
        if self.hovered != before {
            ui.ctx().request_repaint();
        }
    }

    fn gesture(&mut self, response: &Response) -> Gesture {
        let mut gesture = Gesture { slices: 0.0, zoom: 1.0, enlarges: false };
        if !response.hovered() {
            return gesture;
        }
        let typing = response.ctx.egui_wants_keyboard_input();
        gesture.zoom = response.ctx.input(egui::InputState::zoom_delta);
        for event in response.ctx.input(|input| input.events.clone()) {
            match event {
                Event::MouseWheel { unit, delta, modifiers, .. } if !modifiers.command && !modifiers.ctrl => {
                    self.scrolled += if unit == MouseWheelUnit::Point { delta.y / POINTS_PER_SLICE } else { delta.y };
                }
                Event::Key { key, pressed: true, modifiers, .. } if !typing && !modifiers.command => match key {
                    Key::ArrowUp => self.scrolled += 1.0,
                    Key::ArrowDown => self.scrolled -= 1.0,
                    Key::PageUp => self.scrolled += 10.0,
                    Key::PageDown => self.scrolled -= 10.0,
                    Key::Plus | Key::Equals => gesture.zoom *= 1.25,
                    Key::Minus => gesture.zoom /= 1.25,
                    Key::Enter => gesture.enlarges = true,
                    _ => {}
                },
                _ => {}
            }
        }
        gesture.slices = self.scrolled.trunc();
        self.scrolled -= gesture.slices;
        gesture
    }

    fn slice(&self, shown: &Shown, gesture: &Gesture, plane: Plane, pane: &Pane, commands: &mut Vec<Command>) {
        let (response, by, measures) = (&shown.response, shown.response.drag_delta(), shown.view.is_on(Switch::Ruler));
        let is_held =
            response.dragged_by(PointerButton::Primary) && response.ctx.input(|input| input.modifiers.command);
        let point = |pointer| pane.point_at(shown.position(pointer));
        if let Some(command) = shown.enlarging(gesture, Layout::One(plane)) {
            commands.push(command);
        } else if (response.dragged_by(PointerButton::Middle) || is_held) && by != Vec2::ZERO {
            commands.push(Command::SetCamera(plane, pane.dragged(by.into())));
        } else if let Some(pointer) = shown.pressed() {
            commands.extend(match measures {
                true => (pointer.distance(self.pressed_at) > 3.0)
                    .then(|| Command::Measure(plane, [self.pressed_at, pointer].map(point))),
                false => Some(Command::MoveCrosshair(point(pointer))),
            });
        }
        commands.extend((gesture.slices != 0.0).then_some(Command::Page(plane, gesture.slices as i32)));
        let zoomed = response.hover_pos().filter(|_| gesture.zoom != 1.0);
        commands.extend(
            zoomed.map(|pointer| Command::SetCamera(plane, pane.zoomed(gesture.zoom, shown.position(pointer)))),
        );
        if measures && response.hovered() {
            response.ctx.set_cursor_icon(CursorIcon::Crosshair);
        }
    }

    fn brain(&mut self, ui: &mut Ui, shown: &Shown, gesture: &Gesture, orbit: &Orbit, commands: &mut Vec<Command>) {
        let (Shown { response, view, scene }, rect) = (shown, shown.response.rect);
        ui.painter().rect_filled(rect, 0, Color32::BLACK);
        commands.extend(shown.enlarging(gesture, Layout::Brain));
        if scene.solid.is_none() {
            let is_coming = scene.session.activity().is_some();
            let words =
                if is_coming { "Finding the brain…" } else { "The brain is shown here once it has been found." };
            return widgets::centred_note(ui, rect, words);
        }
        self.brain.iter_mut().for_each(|pane| pane.paint(ui, rect, orbit, scene, view));
        let zoom = view.turn.zoom * f64::from(gesture.zoom * 1.1f32.powf(gesture.slices));
        let turn = Turn { zoom, ..view.turn.dragged(response.drag_delta().into()) };
        commands.extend((turn != view.turn).then_some(Command::SetTurn(turn)));
        if response.hovered() {
            ui.ctx().set_cursor_icon(if response.dragged() { CursorIcon::Grabbing } else { CursorIcon::Grab });
        }
    }
}

fn thumbnail(shown: &Shown, gesture: &Gesture, plane: Plane, pane: &Pane, step: f64) -> Option<Command> {
    let mut paged = shown.view.crosshair;
    paged[plane.normal_axis()] += f64::from(gesture.slices) * step;
    let clicked = shown.response.interact_pointer_pos().filter(|_| shown.response.clicked());
    let moved =
        clicked.map(|pointer| pane.point_at(shown.position(pointer))).or((gesture.slices != 0.0).then_some(paged));
    shown.enlarging(gesture, Layout::All).or(moved.map(Command::MoveCrosshair))
}

/// A bar for each slice: as long as its heat is wide, in the colour of its peak.
fn strip(ui: &Ui, shown: Shown, plane: Plane) -> Option<Command> {
    let (Shown { view, scene, .. }, rect, axis) = (&shown, shown.response.rect, plane.normal_axis());
    let (painter, depths) = (ui.painter_at(rect), scene.head.1[axis] as f32..=scene.head.0[axis] as f32);
    let y = |depth: f64| remap(depth as f32, depths.clone(), rect.top() + 4.0..=rect.bottom() - 4.0);
    painter.rect_filled(rect, 0, theme::CANVAS);
    if let Some(tally) = scene.session.findings.tally.as_ref().filter(|tally| tally.frame == view.frame) {
        let (profile, ramp) = (&tally.profiles[axis], view.heat_tint(scene.is_signed).ramp);
        let mut bars = egui::Mesh::default();
        for (at, [share, peak]) in profile.slices.iter().enumerate().filter(|(_, [share, _])| *share > 0.0) {
            let [bottom, top] = [-0.5, 0.5].map(|end| y(profile.start + (at as f64 + end) * profile.step));
            let bar =
                Rect::from_x_y_ranges(rect.left()..=rect.left() + 1.0 + share * (rect.width() - 2.0), top..=bottom);
            bars.add_colored_rect(bar, theme::rgb(ramp.colour(*peak)));
        }
        painter.add(bars);
    }
    painter.hline(rect.x_range(), y(view.crosshair[axis]), (2.0, theme::ACCENT));
    let mut point = view.crosshair;
    let depth = shown.pressed().map(|pointer| remap(pointer.y, rect.top() + 4.0..=rect.bottom() - 4.0, depths));
    let top = ["rightmost", "frontmost", "highest"][axis];
    shown.response.on_hover_text(format!("Which slices hold the heat, with the {top} at the top. Click to go to one"));
    point[axis] = depth?.into();
    Some(Command::MoveCrosshair(point))
}
