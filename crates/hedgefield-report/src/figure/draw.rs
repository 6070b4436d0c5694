//! Turns a chart into SVG, PDF or PNG. This is the only file that knows the plotting library.

use std::sync::Arc;

use kuva::backend::pdf::PdfBackend;
use kuva::backend::png::PngBackend;
use kuva::backend::svg::SvgBackend;
use kuva::plot::{BandPlot, ColorMap, LinePlot, LineStyle, ScatterPlot};
use kuva::render::layout::{ComputedLayout, Layout, TickFormat};
use kuva::render::plots::Plot;
use kuva::render::render::{Primitive, Scene, TextAnchor, render_multiple};
use kuva::render::theme::Theme;

use super::{Axis, Chart, Curve, Format, Ink, Key, Shape, Stroke};
use crate::words::capital;

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 480.0;
/// Within a page: the width, and the short and the usual height.
const INLINE_WIDTH: f64 = 440.0;
const SHORT_HEIGHT: f64 = 220.0;
const INLINE_HEIGHT: f64 = 320.0;
const LEGEND_WIDTH: f64 = 210.0;
const LEGEND_ROW: f64 = 20.0;
const TEXT_SIZE: u32 = 13;
const FONTS: &str = "Helvetica, Arial, DejaVu Sans, sans-serif";
const LINE_WIDTH: f64 = 1.7;
const DASHES: &str = "6 4";
pub(super) const BAND_OPACITY: f64 = 0.18;
/// A solid line through no more points than this marks them, since nothing was computed in between.
const MAX_MARKED: usize = 20;
/// Longer titles wrap.
const TITLE_CHARACTERS: usize = 56;

/// The room for a tick's label: along a row, for each character and between two labels; and up a column.
const CHARACTER_WIDTH: f64 = 7.8;
const TICK_GAP: f64 = 8.0;
const TICK_HEIGHT: f64 = 16.0;

/// The height of a chart with named rows, besides those.
const ROWS_MARGIN: f64 = 80.0;

/// On a sheet: the panels in a row, and the room for its title and for each panel's.
const COLUMNS: usize = 3;
const HEADING: f64 = 36.0;
const CAPTION: f64 = 40.0;

/// A chart that stands alone, with its title and legend.
fn whole(chart: &Chart) -> Scene {
    let mut layout = layout(chart).with_width(WIDTH).with_height(HEIGHT).with_title(plain(&chart.title));
    layout.force_margin_right = Some(LEGEND_WIDTH);
    let (mut scene, frame) = scene(chart, layout);
    add_legend(&mut scene, chart, WIDTH - LEGEND_WIDTH, frame.margin_top);
    scene
}

/// A chart for a page, which gives its title and legend as text, so that it stays legible on a phone.
pub(crate) fn inline(chart: &Chart, short: bool) -> String {
    markup(&panel(chart, short))
}

fn panel(chart: &Chart, short: bool) -> Scene {
    let usual = if short { SHORT_HEIGHT } else { INLINE_HEIGHT };
    let height =
        chart.y.rows().map_or(usual, |rows| (ROWS_MARGIN + TICK_HEIGHT * rows as f64).max(SHORT_HEIGHT));
    let mut layout = layout(chart).with_width(INLINE_WIDTH).with_height(height).with_label_size(TEXT_SIZE);
    // The last tick's label may stand at the very end.
    let right = (CHARACTER_WIDTH * chart.x.widest_tick() as f64 / 2.0).max(16.0);
    (layout.force_margin_right, layout.force_margin_top) = (Some(right), Some(10.0));
    scene(chart, layout).0
}

/// Several charts under one title, with the legend that they share.
pub(crate) fn sheet(title: &str, charts: &[Chart], format: Format) -> std::io::Result<Vec<u8>> {
    let (columns, row) = (charts.len().clamp(1, COLUMNS), CAPTION + SHORT_HEIGHT);
    let (width, rows) = (columns as f64 * INLINE_WIDTH, charts.len().div_ceil(columns));
    let mut sheet = Scene::new(width + LEGEND_WIDTH, HEADING + rows as f64 * row);
    (sheet.background_color, sheet.font_family) = (Some("white".into()), Some(FONTS.into()));
    sheet.add(text((16.0, HEADING / 2.0), &printable(title), TextAnchor::Start, true));
    for (place, chart) in charts.iter().enumerate() {
        let (left, top) = ((place % columns) as f64 * INLINE_WIDTH, HEADING + (place / columns) as f64 * row);
        let caption = printable(&capital(&chart.title));
        sheet.add(text(
            (left + INLINE_WIDTH / 2.0, top + 0.75 * CAPTION),
            &caption,
            TextAnchor::Middle,
            true,
        ));
        let transform = Some(format!("translate({left},{})", top + CAPTION));
        sheet.add(Primitive::GroupStart { transform, title: None, extra_attrs: None });
        sheet.elements.extend(panel(chart, true).elements);
        sheet.add(Primitive::GroupEnd);
    }
    charts.iter().take(1).for_each(|chart| add_legend(&mut sheet, chart, width, HEADING + CAPTION));
    rendered(sheet, format)
}

pub(crate) fn file(chart: &Chart, format: Format) -> std::io::Result<Vec<u8>> {
    rendered(whole(chart), format)
}

fn rendered(mut scene: Scene, format: Format) -> std::io::Result<Vec<u8>> {
    if format != Format::Svg {
        // The library carries this font, so the file doesn't depend on what is installed.
        scene.font_family = Some("DejaVu Sans".into());
    }
    match format {
        Format::Svg => Ok(markup(&scene).into_bytes()),
        Format::Pdf => PdfBackend::new().render_scene(&scene),
        Format::Png => PngBackend::new().with_scale(2.0).render_scene(&scene),
    }
    .map_err(std::io::Error::other)
}

fn markup(scene: &Scene) -> String {
    // A view box lets a page scale the figure.
    let root = format!(r#"<svg viewBox="0 0 {} {}" "#, scene.width, scene.height);
    SvgBackend::new().with_pretty(true).render_scene(scene).replacen("<svg ", &root, 1)
}

/// Labels only every so many ticks, where they would otherwise touch.
fn thinned(chart: &Chart, layout: Layout) -> Layout {
    let frame = ComputedLayout::from_layout(&layout);
    let width = CHARACTER_WIDTH * chart.x.widest_tick() as f64 + TICK_GAP;
    let across = (width / (frame.map_x(1.0) - frame.map_x(0.0))).ceil();
    let up = (0.9 * TICK_HEIGHT / (frame.map_y(0.0) - frame.map_y(1.0))).ceil();
    layout.with_x_tick_format(labels(&chart.x, across)).with_y_tick_format(labels(&chart.y, up))
}

fn labels(axis: &Axis, stride: f64) -> TickFormat {
    let axis = axis.clone();
    let label = move |place: f64| {
        if place.round() % stride.max(1.0) == 0.0 { plain(&axis.tick(place)) } else { String::new() }
    };
    TickFormat::Custom(Arc::new(label))
}

fn scene(chart: &Chart, layout: Layout) -> (Scene, ComputedLayout) {
    let layout = thinned(chart, layout);
    let frame = ComputedLayout::from_layout(&layout);
    // Bands go first, so that none tints a line.
    let (bands, lines): (Vec<_>, Vec<_>) =
        chart.curves.iter().partition(|curve| matches!(curve.shape, Shape::Band(_)));
    let plots = bands.into_iter().chain(lines).flat_map(|curve| plots(chart, curve)).collect();
    let mut scene = render_multiple(plots, layout);
    // The axes hold everything, and the library numbers its clips from a counter that the whole process shares.
    scene.elements.retain(|element| !matches!(element, Primitive::ClipStart { .. } | Primitive::ClipEnd));
    scene.defs.clear();
    add_boxes_and_marks(&mut scene, chart, &frame);
    add_minor_ticks(&mut scene, chart, &frame);
    (scene, frame)
}

fn add_boxes_and_marks(scene: &mut Scene, chart: &Chart, frame: &ComputedLayout) {
    let pixel = |(x, y): (f64, f64)| (frame.map_x(chart.x.place(x)), frame.map_y(chart.y.place(y)));
    // The left end, the right end and the height of each label so far. They keep off a line that falls or rises.
    let mut labelled: Vec<[f64; 3]> = Vec::new();
    let falls = matches!(chart.curves.first(), Some(Curve { shape: Shape::Line(_, points), .. })
        if points.first().zip(points.last()).is_some_and(|(a, b)| (b.0 - a.0) * (b.1 - a.1) < 0.0));
    for Curve { ink, shape } in &chart.curves {
        match shape {
            Shape::Boxes(boxes) => scene.elements.extend(boxes.iter().map(|corners| {
                let [(left, bottom), (right, top)] = corners.map(pixel);
                // An outline in its own colour closes the seams between neighbours.
                let (stroke, stroke_width) = (Some(colour(*ink).into()), Some(0.7));
                let (width, height, fill) = (right - left, bottom - top, colour(*ink).into());
                Primitive::Rect { x: left, y: top, width, height, fill, stroke, stroke_width, opacity: None }
            })),
            Shape::Mark(point, label) => {
                let (cx, cy) = pixel(*point);
                let (fill, stroke) = (colour(*ink).into(), Some("#ffffff".into()));
                scene.add(Primitive::Circle {
                    cx,
                    cy,
                    r: 5.0,
                    fill,
                    fill_opacity: None,
                    stroke,
                    stroke_width: Some(1.5),
                });
                let width = CHARACTER_WIDTH * label.chars().count() as f64;
                let fits = cx + 8.0 + width <= frame.width - frame.margin_right;
                let above = falls || cy > frame.height - frame.margin_bottom - 24.0;
                let (left, y) = (
                    if fits { cx + 8.0 } else { cx - 4.0 - width },
                    if above { cy - 11.0 } else { cy + 12.0 },
                );
                let is_clear = |&[from, to, height]: &[f64; 3]| {
                    left > to || left + width < from || (y - height).abs() > 15.0
                };
                if !label.is_empty() && labelled.iter().all(is_clear) {
                    let (x, anchor) =
                        if fits { (left, TextAnchor::Start) } else { (left + width, TextAnchor::End) };
                    scene.add(text((x, y), &printable(label), anchor, false));
                    labelled.push([left, left + width, y]);
                }
            }
            Shape::Level((x, level), label) => {
                let (y, right) = (pixel((*x, *level)).1, frame.width - frame.margin_right);
                scene.add(segment((frame.margin_left, y), (right, y), *ink, 0.8, Stroke::Dashed));
                let y = if y < frame.margin_top + 20.0 { y + 10.0 } else { y - 9.0 };
                scene.add(text((right - 2.0, y), &printable(label), TextAnchor::End, false));
            }
            _ => {}
        }
    }
}

fn layout(chart: &Chart) -> Layout {
    Layout::new(chart.x.ends, chart.y.ends)
        .with_theme(Theme { grid_color: "#e8e8e8".into(), ..Theme::light() })
        .with_font_family(FONTS)
        .with_title_size(17)
        .with_title_wrap(TITLE_CHARACTERS)
        .with_label_size(15)
        .with_tick_size(TEXT_SIZE)
        .with_x_label(plain(&chart.x.label))
        .with_x_axis_min(chart.x.ends.0)
        .with_x_axis_max(chart.x.ends.1)
        .with_x_tick_step(1.0)
        .with_x_tick_format(labels(&chart.x, 1.0))
        .with_y_label(plain(&chart.y.label))
        .with_y_axis_min(chart.y.ends.0)
        .with_y_axis_max(chart.y.ends.1)
        .with_y_tick_step(1.0)
        .with_y_tick_format(labels(&chart.y, 1.0))
}

/// Keeps a user's words as they are, where the library would read `$…$` as mathematics. It escapes markup itself.
fn plain(text: &str) -> String {
    printable(text).replace('$', r"\$")
}

/// XML forbids most control characters.
fn printable(text: &str) -> String {
    text.replace(|sign: char| sign.is_control() || matches!(sign, '\u{fffe}' | '\u{ffff}'), " ")
}

pub(crate) fn colour(ink: Ink) -> String {
    match ink {
        Ink::Black => "#222222".into(),
        Ink::Reference => "#1f66a8".into(),
        Ink::Adversary => "#d1600d".into(),
        Ink::Shade(place) => {
            let [red, green, blue] = [(226.0, 10.0), (236.0, 62.0), (246.0, 125.0)]
                .map(|(from, to): (f64, f64)| (from + place * (to - from)) as u8);
            format!("#{red:02x}{green:02x}{blue:02x}")
        }
        // The ramp's yellow end is too faint on white.
        Ink::Ramp(place) => ColorMap::Viridis.map(0.8 * place),
    }
}

/// A lone point has no line to show, so it is a dot, of this size and opacity: wide and faint for dashes.
fn dot(stroke: Stroke) -> (f64, f64) {
    if stroke == Stroke::Solid { (4.0, 1.0) } else { (8.0, 0.35) }
}

fn plots(chart: &Chart, curve: &Curve) -> Vec<Plot> {
    let colour = colour(curve.ink);
    let places = |points: &[(f64, f64)]| -> Vec<_> {
        points.iter().map(|&(x, y)| (chart.x.place(x), chart.y.place(y))).collect()
    };
    let line = |points: &[(f64, f64)], width, style| {
        let line = LinePlot::new().with_data(places(points)).with_color(&colour);
        Plot::Line(line.with_stroke_width(width).with_line_style(style))
    };
    let dots = |points: &[(f64, f64)], (size, opacity)| {
        let dots = ScatterPlot::new().with_data(places(points)).with_color(&colour);
        Plot::Scatter(dots.with_size(size).with_marker_opacity(opacity))
    };
    match &curve.shape {
        // The library draws no axes without a plot.
        Shape::Boxes(_) | Shape::Mark(..) | Shape::Level(..) => {
            vec![dots(&curve.shape.extremes()[..1], (0.0, 0.0))]
        }
        Shape::Line(stroke, points) | Shape::Steps(stroke, points) => match (stroke, points.len()) {
            (_, 0) => Vec::new(),
            (_, 1) => vec![dots(points, dot(*stroke))],
            (Stroke::Dashed, _) => vec![line(points, LINE_WIDTH, LineStyle::Custom(DASHES.into()))],
            (Stroke::Solid, ..=MAX_MARKED) if matches!(curve.shape, Shape::Line(..)) => {
                vec![line(points, LINE_WIDTH, LineStyle::Solid), dots(points, (2.2, 1.0))]
            }
            (Stroke::Solid, _) => vec![line(points, LINE_WIDTH, LineStyle::Solid)],
        },
        Shape::Band(spans) => match spans[..] {
            [] => Vec::new(),
            [(x, low, high)] => vec![line(&[(x, low), (x, high)], 1.0, LineStyle::Solid)],
            _ => {
                let xs = spans.iter().map(|span| chart.x.place(span.0));
                let lows = spans.iter().map(|span| chart.y.place(span.1));
                let highs = spans.iter().map(|span| chart.y.place(span.2));
                vec![Plot::Band(
                    BandPlot::new(xs, lows, highs).with_color(&colour).with_opacity(BAND_OPACITY),
                )]
            }
        },
    }
}

fn add_minor_ticks(scene: &mut Scene, chart: &Chart, frame: &ComputedLayout) {
    let (left, bottom) = (frame.margin_left, frame.height - frame.margin_bottom);
    for (place, label) in chart.x.minor_ticks() {
        let x = frame.map_x(place);
        scene.add(segment((x, bottom), (x, bottom + 3.0), Ink::Black, 0.6, Stroke::Solid));
        scene.elements.extend(label.map(|label| text((x, bottom + 13.5), &label, TextAnchor::Middle, false)));
    }
    for (place, label) in chart.y.minor_ticks() {
        let y = frame.map_y(place);
        scene.add(segment((left - 3.0, y), (left, y), Ink::Black, 0.6, Stroke::Solid));
        scene.elements.extend(label.map(|label| text((left - 8.0, y), &label, TextAnchor::End, false)));
    }
}

/// The library's own legend is oversized, and has no dashed or shaded keys.
fn add_legend(scene: &mut Scene, chart: &Chart, left: f64, top: f64) {
    let (left, mut y) = (left + 18.0, top + 8.0);
    let dots = !chart
        .curves
        .iter()
        .any(|curve| matches!(&curve.shape, Shape::Line(_, line) | Shape::Steps(_, line) if line.len() > 1));
    for (heading, keys) in &chart.legend {
        scene.add(text((left, y), heading, TextAnchor::Start, true));
        for Key { ink, stroke, opacity, label } in keys {
            y += LEGEND_ROW;
            let (from, to) = ((left, y), (left + 26.0, y));
            scene.add(match stroke {
                Some(stroke) if dots => Primitive::Circle {
                    cx: left + 13.0,
                    cy: y,
                    r: dot(*stroke).0,
                    fill: colour(*ink).into(),
                    fill_opacity: Some(dot(*stroke).1),
                    stroke: None,
                    stroke_width: None,
                },
                Some(stroke) => segment(from, to, *ink, LINE_WIDTH + 0.3, *stroke),
                None => Primitive::Rect {
                    x: left,
                    y: y - 6.0,
                    width: 26.0,
                    height: 12.0,
                    fill: colour(*ink).into(),
                    stroke: None,
                    stroke_width: None,
                    opacity: Some(*opacity),
                },
            });
            scene.add(text((left + 33.0, y), label, TextAnchor::Start, false));
        }
        y += 1.6 * LEGEND_ROW;
    }
}

fn segment((x1, y1): (f64, f64), (x2, y2): (f64, f64), ink: Ink, width: f64, stroke: Stroke) -> Primitive {
    let stroke_dasharray = (stroke == Stroke::Dashed).then(|| DASHES.into());
    Primitive::Line { x1, y1, x2, y2, stroke: colour(ink).into(), stroke_width: width, stroke_dasharray }
}

/// Text anchored at `x` and centred on `y`.
fn text((x, y): (f64, f64), content: &str, anchor: TextAnchor, bold: bool) -> Primitive {
    let (y, content) = (y + 0.35 * f64::from(TEXT_SIZE), content.into());
    Primitive::Text { x, y, content, size: TEXT_SIZE, anchor, rotate: None, bold, color: None }
}
