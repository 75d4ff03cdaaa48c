//! Draws curves as SVG that fills its box at any size while text and strokes keep theirs.

use maud::{Html, html};

use crate::axis::Axis;
use crate::band::Quartiles;
use crate::group::MOST_IN_A_CHART;

/// Mid-tones, which show on both white and near-black.
pub const COLOURS: [&str; MOST_IN_A_CHART] =
    ["#3b82d6", "#e07b1a", "#1f9e77", "#d6497f", "#9070d9", "#a89a13", "#22a7c0", "#9c6b50"];

/// Paths use whole coordinates up to this: finer than a pixel, and short to write.
const GRID: f64 = 1000.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Stroke {
    Solid,
    Dashed,
    Dots,
}

pub struct Curve {
    pub colour: &'static str,
    pub stroke: Stroke,
    pub points: Vec<(f64, Quartiles)>,
}

/// The vertical axis.
#[derive(Clone, Copy)]
pub enum Scale {
    /// With the values that it shows whatever the curves hold.
    Linear(&'static [f64]),
    Logarithmic,
}

pub struct Chart {
    pub curves: Vec<Curve>,
    pub x_label: String,
    /// Values that the horizontal axis shows whatever the curves hold.
    pub x_spans: Vec<f64>,
    pub scale: Scale,
}

impl Chart {
    /// The contents of an `svg` element. Labels lie outside it, to the left and below.
    pub fn draw(&self) -> Html {
        let points = || self.curves.iter().flat_map(|curve| &curve.points);
        let x = Axis::holding(points().map(|(x, _)| *x).chain(self.x_spans.iter().copied()));
        let values = points().flat_map(|(_, y)| [y.low, y.high]);
        let y = match self.scale {
            Scale::Linear(spans) => Axis::holding(values.chain(spans.iter().copied())).rounded(),
            Scale::Logarithmic => Axis::logarithmic(values),
        };
        let at = |across, value| {
            format!(
                "{},{}",
                (GRID * x.place(across)).round() as u32,
                (GRID * (1.0 - y.place(value))).round() as u32
            )
        };
        let percent = |place: f64| format!("{:.1}%", 100.0 * place);
        html! {
            g fill="currentColor" font-size="12" {
                @for (place, label) in y.ticks() {
                    @let height = percent(1.0 - place);
                    line x2="100%" y1=(height) y2=(height) stroke="currentColor" opacity=".22" {}
                    text x="-7" y=(height) dy="4" text-anchor="end" { (label) }
                }
                @for (place, label) in x.ticks() {
                    text x=(percent(place)) y="100%" dy="18" text-anchor="middle" { (label) }
                }
                text x="50%" y="100%" dy="34" text-anchor="middle" { (self.x_label) }
                @if self.curves.iter().all(|curve| curve.points.is_empty()) {
                    text x="50%" y="50%" dy="4" text-anchor="middle" { "nothing measured yet" }
                }
            }
            svg viewBox={ "0 0 " (GRID) " " (GRID) } preserveAspectRatio="none" overflow="visible" {
                @for curve in &self.curves { (curve.band(at)) }
                @for curve in &self.curves { (curve.line(at)) }
            }
        }
    }
}

impl Curve {
    fn band(&self, at: impl Fn(f64, f64) -> String) -> Html {
        let upper = self.points.iter().map(|(x, y)| at(*x, y.high));
        let lower = self.points.iter().rev().map(|(x, y)| at(*x, y.low));
        html! {
            @if self.stroke == Stroke::Solid && self.points.iter().any(|(_, y)| y.low < y.high) {
                @let outline = upper.chain(lower).collect::<Vec<_>>().join(" ");
                path.band d={ "M" (outline) "Z" } fill=(self.colour) opacity=".2" {}
            }
        }
    }

    fn line(&self, at: impl Fn(f64, f64) -> String) -> Html {
        let points: Vec<_> = self.points.iter().map(|(x, y)| at(*x, y.median)).collect();
        // A stroke of no length with round caps is a dot that stays round when the chart stretches.
        let (path, width) = match self.stroke == Stroke::Dots || points.len() == 1 {
            true => (points.join("h0M") + "h0", "6"),
            false => (points.join(" "), "1.7"),
        };
        html! {
            @if !points.is_empty() {
                path.line d={ "M" (path) } fill="none" stroke=(self.colour) stroke-width=(width)
                    stroke-dasharray=[(self.stroke == Stroke::Dashed && points.len() > 1).then_some("4 5")]
                    stroke-linecap="round" stroke-linejoin="round" vector-effect="non-scaling-stroke" {}
            }
        }
    }
}
