//! The three panes: their layout, their input, and the marks over the slice.

use eframe::egui::emath::GuiRounding;
use eframe::egui::{
    self, Align2, Event, Key, MouseWheelUnit, PointerButton, Pos2, Rect, Response, Sense, Ui, Vec2, WidgetInfo, vec2,
};

use super::{slices, theme};
use crate::app::{Command, Pane, Plane, Scene, View};
use crate::volume::Point;

const GAP: f32 = 2.0;
/// How far a touchpad scrolls for one slice.
const POINTS_PER_SLICE: f32 = 14.0;

#[derive(Default)]
pub struct Panes {
    /// The point under the pointer.
    pub hovered: Option<Point>,
    /// Scrolling that has not yet added up to a slice.
    scrolled: f32,
}

fn layout(whole: Rect, enlarged: Option<Plane>) -> Vec<(Plane, Rect)> {
    if let Some(plane) = enlarged {
        return vec![(plane, whole)];
    }
    if whole.aspect_ratio() > 2.1 {
        let size = vec2((whole.width() - 2.0 * GAP) / 3.0, whole.height());
        return Plane::ALL
            .map(|plane| (plane, Rect::from_min_size(whole.min + vec2(plane as u8 as f32 * (size.x + GAP), 0.0), size)))
            .into();
    }
    let (main, rest) = whole.split_left_right_at_fraction(0.56);
    let (upper, lower) = rest.with_min_x(rest.left() + GAP).split_top_bottom_at_fraction(0.5);
    vec![(Plane::Axial, main), (Plane::Coronal, upper), (Plane::Sagittal, lower.with_min_y(lower.top() + GAP))]
}

impl Panes {
    pub fn show(&mut self, ui: &mut Ui, view: &View, scene: &Scene, commands: &mut Vec<Command>) {
        let before = self.hovered.take();
        ui.painter().rect_filled(ui.max_rect(), 0, theme::LINE);
        for (plane, rect) in layout(ui.max_rect(), view.enlarged) {
            let rect = rect.round_to_pixels(ui.pixels_per_point());
            let response = ui.interact(rect, ui.scope_id().with(plane), Sense::CLICK | Sense::DRAG);
            response.widget_info(|| {
                WidgetInfo::labeled(egui::accesskit::Role::Image, true, format!("{} pane", plane.title()))
            });
            let (pane, painter) = (view.pane(plane, scene, rect.size().into()), ui.painter_at(rect));
            slices::paint(&painter, rect, &pane, scene, view);
            annotate(&painter, rect, plane, &pane, view, scene);
            drag(&response, plane, &pane, view, scene, commands);
            if let Some(position) = response.hover_pos().map(|pointer| (pointer - rect.min).into()) {
                self.hovered = Some(pane.point_at(position));
                self.scroll_and_keys(ui, plane, &pane, position, commands);
            }
        }
        // The status bar was drawn before the pointer's place was known.
        if self.hovered != before {
            ui.ctx().request_repaint();
        }
    }

    fn scroll_and_keys(&mut self, ui: &Ui, plane: Plane, pane: &Pane, position: [f32; 2], commands: &mut Vec<Command>) {
        let typing = ui.ctx().egui_wants_keyboard_input();
        let mut zoom = ui.input(egui::InputState::zoom_delta);
        for event in ui.input(|input| input.events.clone()) {
            match event {
                Event::MouseWheel { unit, delta, modifiers, .. } if !modifiers.command && !modifiers.ctrl => {
                    self.scrolled += if unit == MouseWheelUnit::Point { delta.y / POINTS_PER_SLICE } else { delta.y };
                }
                Event::Key { key, pressed: true, modifiers, .. } if !typing && !modifiers.command => match key {
                    Key::ArrowUp => self.scrolled += 1.0,
                    Key::ArrowDown => self.scrolled -= 1.0,
                    Key::PageUp => self.scrolled += 10.0,
                    Key::PageDown => self.scrolled -= 10.0,
                    Key::Plus | Key::Equals => zoom *= 1.25,
                    Key::Minus => zoom /= 1.25,
                    Key::Enter => commands.push(Command::ToggleEnlarged(plane)),
                    _ => {}
                },
                _ => {}
            }
        }
        let slices = self.scrolled.trunc();
        self.scrolled -= slices;
        commands.extend((slices != 0.0).then_some(Command::Page(plane, slices as i32)));
        commands.extend((zoom != 1.0).then(|| Command::SetCamera(plane, pane.zoomed(zoom, position))));
    }
}

fn drag(response: &Response, plane: Plane, pane: &Pane, view: &View, scene: &Scene, commands: &mut Vec<Command>) {
    let (held, primary_down) = response.ctx.input(|input| (input.modifiers, input.pointer.primary_down()));
    let (by, primary) = (response.drag_delta(), response.dragged_by(PointerButton::Primary));
    if response.double_clicked() {
        commands.push(Command::ToggleEnlarged(plane));
    } else if response.dragged_by(PointerButton::Secondary) || (primary && held.shift) {
        commands.extend((by != Vec2::ZERO).then(|| Command::SetLevels(view.levels(scene).dragged(by.into()))));
    } else if response.dragged_by(PointerButton::Middle) || (primary && held.command) {
        commands.extend((by != Vec2::ZERO).then(|| Command::SetCamera(plane, pane.dragged(by.into()))));
    } else if (primary_down || response.clicked()) && held.is_none() {
        let pointer = response.interact_pointer_pos();
        commands
            .extend(pointer.map(|pointer| Command::MoveCrosshair(pane.point_at((pointer - response.rect.min).into()))));
    }
}

fn annotate(painter: &egui::Painter, rect: Rect, plane: Plane, pane: &Pane, view: &View, scene: &Scene) {
    const CLEAR: f32 = 9.0;
    const INSET: f32 = 15.0;
    let centre =
        (rect.min + Vec2::from(pane.position_of(&view.crosshair))).round_to_pixel_center(painter.pixels_per_point());
    let arms = painter.with_clip_rect(rect.shrink(2.0 * INSET - 2.0));
    for direction in [Vec2::LEFT, Vec2::RIGHT, Vec2::UP, Vec2::DOWN] {
        arms.line_segment([centre + direction * CLEAR, centre + direction * 1e4], (1.0, theme::CROSSHAIR));
    }
    // A dark plate keeps text readable over a bright, zoomed slice.
    let plated = |anchor: Align2, at: Pos2, text: String, font, colour| {
        let galley = painter.layout_no_wrap(text, font, colour);
        let place = anchor.anchor_size(at, galley.size());
        painter.rect_filled(place.expand2(vec2(4.0, 1.0)), 4, theme::VEIL);
        painter.galley(place.min, galley, colour);
    };
    let inner = rect.shrink(INSET);
    for (letter, at) in pane.letters().into_iter().zip([
        inner.left_center(),
        inner.right_center(),
        inner.center_top(),
        inner.center_bottom(),
    ]) {
        let (letter, colour) = if scene.sides_known { (letter, theme::TEXT) } else { ('?', theme::CAUTION) };
        plated(Align2::CENTER_CENTER, at, letter.into(), theme::strong(16.0), colour);
    }
    let axis = plane.normal_axis();
    plated(Align2::LEFT_CENTER, inner.left_top(), plane.title().into(), theme::regular(13.0), theme::MUTED);
    let depth = format!("{} = {:.1} mm", ['x', 'y', 'z'][axis], view.crosshair[axis]);
    plated(Align2::RIGHT_CENTER, inner.right_top(), depth, theme::regular(13.0), theme::MUTED);
}
