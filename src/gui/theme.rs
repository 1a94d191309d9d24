//! Every colour, size and font of the window.

use std::sync::Arc;

use eframe::egui::epaint::text::VariationCoords;
use eframe::egui::{
    self, Color32, CornerRadius, FontData, FontFamily, FontId, FontTweak, Frame, Margin, Stroke, TextStyle, vec2,
};

pub const CANVAS: Color32 = Color32::from_rgb(13, 15, 19);
pub const PANEL: Color32 = Color32::from_rgb(22, 25, 31);
pub const RAISED: Color32 = Color32::from_rgb(34, 39, 48);
pub const HOVERED: Color32 = Color32::from_rgb(47, 54, 66);
pub const LINE: Color32 = Color32::from_rgb(44, 50, 61);
pub const TEXT: Color32 = Color32::from_rgb(228, 232, 238);
pub const MUTED: Color32 = Color32::from_rgb(150, 159, 173);
pub const FAINT: Color32 = Color32::from_rgb(88, 98, 114);
pub const ACCENT: Color32 = Color32::from_rgb(104, 180, 255);
pub const SELECTED: Color32 = Color32::from_rgb(38, 84, 134);
pub const CAUTION: Color32 = Color32::from_rgb(240, 190, 96);
pub const CAUTION_FILL: Color32 = Color32::from_rgb(45, 38, 24);
pub const DANGER: Color32 = Color32::from_rgb(255, 138, 128);
pub const DANGER_FILL: Color32 = Color32::from_rgb(54, 28, 30);
pub const ERROR_CELL: Color32 = Color32::from_rgb(158, 96, 20);
pub const VEIL: Color32 = Color32::from_black_alpha(190);

/// The smallest window that everything fits in.
pub const LEAST_SIZE: egui::Vec2 = vec2(1100.0, 620.0);
pub const TOOLBAR_HEIGHT: f32 = 48.0;
pub const STATUS_HEIGHT: f32 = 32.0;
pub const LEFT_WIDTH: f32 = 280.0;
pub const RIGHT_WIDTH: f32 = 340.0;
pub const RADIUS: u8 = 6;

const STRONG: &str = "strong";

pub fn strong(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name(STRONG.into()))
}

pub fn regular(size: f32) -> FontId {
    FontId::proportional(size)
}

pub fn rgb([red, green, blue]: [u8; 3]) -> Color32 {
    Color32::from_rgb(red, green, blue)
}

pub fn bar() -> Frame {
    Frame::new().fill(PANEL).inner_margin(Margin::symmetric(16, 0))
}

pub fn side_panel() -> Frame {
    Frame::new().fill(PANEL)
}

pub fn padded() -> Frame {
    Frame::new().inner_margin(Margin::symmetric(16, 14))
}

pub fn canvas() -> Frame {
    Frame::new().fill(CANVAS)
}

pub fn card(fill: Color32) -> Frame {
    Frame::new().fill(fill).corner_radius(RADIUS).inner_margin(Margin::symmetric(10, 8))
}

pub fn install(context: &egui::Context) {
    let mut fonts = egui::FontDefinitions::default();
    let fallbacks = fonts.families.get(&FontFamily::Proportional).cloned().unwrap_or_default();
    for (family, name, weight) in
        [(FontFamily::Proportional, "Inter", 400.0), (FontFamily::Name(STRONG.into()), "Inter SemiBold", 600.0)]
    {
        let tweak = FontTweak { coords: VariationCoords::new([(b"wght", weight)]), ..Default::default() };
        fonts
            .font_data
            .insert(name.into(), Arc::new(FontData::from_static(damascene_fonts_inter::INTER_VARIABLE).tweak(tweak)));
        fonts.families.insert(family, [vec![name.into()], fallbacks.clone()].concat());
    }
    context.set_fonts(fonts);
    context.options_mut(|options| options.zoom_with_keyboard = false);
    context.set_theme(egui::Theme::Dark);
    context.style_mut_of(egui::Theme::Dark, |style| {
        let sizes = [
            (TextStyle::Body, regular(14.0)),
            (TextStyle::Button, regular(14.0)),
            (TextStyle::Small, regular(12.5)),
            (TextStyle::Heading, strong(20.0)),
        ];
        style.text_styles.extend(sizes);
        style.interaction.selectable_labels = false;
        style.spacing.item_spacing = vec2(8.0, 7.0);
        style.spacing.button_padding = vec2(11.0, 5.0);
        style.spacing.interact_size.y = 20.0;
        style.spacing.icon_width = 16.0;
        style.spacing.slider_rail_height = 4.0;
        style.spacing.scroll = egui::style::ScrollStyle::thin();

        let visuals = &mut style.visuals;
        (visuals.panel_fill, visuals.window_fill, visuals.extreme_bg_color) = (PANEL, PANEL, CANVAS);
        (visuals.window_stroke, visuals.weak_text_color) = (Stroke::new(1.0, LINE), Some(MUTED));
        (visuals.selection.bg_fill, visuals.selection.stroke) = (SELECTED, Stroke::new(1.0, TEXT));
        visuals.handle_shape = egui::style::HandleShape::Circle;
        let widgets = &mut visuals.widgets;
        (widgets.noninteractive.fg_stroke.color, widgets.noninteractive.bg_stroke.color) = (TEXT, LINE);
        for (state, fill) in [
            (&mut widgets.inactive, RAISED),
            (&mut widgets.hovered, HOVERED),
            (&mut widgets.active, SELECTED),
            (&mut widgets.open, HOVERED),
        ] {
            (state.weak_bg_fill, state.bg_fill, state.fg_stroke.color) = (fill, HOVERED, TEXT);
            (state.bg_stroke, state.corner_radius, state.expansion) =
                (Stroke::NONE, CornerRadius::same(RADIUS - 1), 0.0);
        }
    });
}
