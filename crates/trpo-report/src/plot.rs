//! A line plot of any numbers, in the look of the report.

use crate::band::Quartiles;
use crate::chart::{COLOURS, Chart, Curve, Scale, Stroke};
use crate::poster::{self, Entry, Panel};
use crate::text::printable;

/// Lines on common linear axes.
#[derive(Clone, Debug)]
pub struct Plot {
    /// The heading, which also says what the vertical axis measures.
    pub title: String,
    /// What the horizontal axis measures.
    pub x_label: String,
    /// The lines, in the legend's order. Colours repeat after eight.
    pub lines: Vec<Line>,
}

/// One line of a [`Plot`].
#[derive(Clone, Debug)]
pub struct Line {
    /// Its name in the legend.
    pub label: String,
    /// (x, y), joined in this order. A point with NaN or infinity is skipped.
    pub points: Vec<(f64, f64)>,
    /// Whether it is drawn in dashes.
    pub dashed: bool,
}

impl Plot {
    /// An SVG file that reads on light and dark backgrounds.
    pub fn svg(&self) -> String {
        let (curves, legend) = (self.lines.iter().zip(COLOURS.into_iter().cycle()))
            .map(|(line, colour)| {
                let stroke = if line.dashed { Stroke::Dashed } else { Stroke::Solid };
                let finite = line.points.iter().filter(|(x, y)| x.is_finite() && y.is_finite());
                let points = finite.map(|&(x, y)| (x, Quartiles::exactly(y))).collect();
                (Curve { colour, stroke, points }, Entry { colour, stroke, label: printable(&line.label) })
            })
            .unzip();
        let x_label = printable(&self.x_label);
        let chart = Chart { curves, x_label, x_spans: Vec::new(), scale: Scale::Linear(&[]) };
        let title = printable(&self.title);
        poster::draw(&title, [Panel { title: title.clone(), chart, legend, key: None }]).into_string()
    }
}
