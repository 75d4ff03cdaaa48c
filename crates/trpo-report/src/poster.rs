//! Charts as an SVG file of their own.

use maud::{Html, html};

use crate::chart::{Chart, Stroke};

const WIDTH: usize = 720;
const MARGIN: usize = 60;
const PLOT_HEIGHT: usize = 240;
const LINE_HEIGHT: usize = 20;
/// A little over the mean, since the font is not known.
const LETTER_WIDTH: usize = 7;
/// The file has no background, so its text takes a grey that reads on white and on black.
const INK: &str = "#768390";

pub struct Panel {
    pub title: String,
    pub chart: Chart,
    pub legend: Vec<Entry>,
    /// What the marks mean, since the file has no caption.
    pub key: Option<String>,
}

pub struct Entry {
    pub colour: &'static str,
    pub stroke: Stroke,
    pub label: String,
}

/// The panels, stacked. Only screen readers and tooltips show `description`.
pub fn draw(description: &str, panels: impl IntoIterator<Item = Panel>) -> Html {
    let (mut width, mut height) = (WIDTH, 0);
    let mut drawn = Vec::new();
    for Panel { title, chart, legend, key } in panels {
        let line = |row: usize| height + 36 + PLOT_HEIGHT + 56 + row * LINE_HEIGHT;
        drawn.push(html! {
            text x=(MARGIN) y=(height + 20) font-size="15" font-weight="600" { (title) }
            svg x=(MARGIN) y=(height + 36) width=(WIDTH - MARGIN - 24) height=(PLOT_HEIGHT)
                overflow="visible" {
                (chart.draw())
            }
            @for (row, entry) in legend.iter().enumerate() { (entry.draw(line(row))) }
            @if let Some(key) = &key { text x=(MARGIN) y=(line(legend.len())) font-size="12" { (key) } }
        });
        let longest = legend.iter().map(|entry| entry.label.chars().count()).max().unwrap_or(0);
        width = width.max(MARGIN + 24 + longest * LETTER_WIDTH);
        height = line(legend.len() + usize::from(key.is_some()));
    }
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
            viewBox={ "0 0 " (width) " " (height) } color=(INK) fill=(INK)
            font-family="system-ui, sans-serif" font-size="13" role="img" {
            title { (description) }
            @for panel in drawn { (panel) }
        }
    }
}

impl Entry {
    fn draw(&self, y: usize) -> Html {
        let dashes: &[_] = if self.stroke == Stroke::Dashed { &[(0, 6), (10, 6)] } else { &[(0, 16)] };
        html! {
            @for (start, length) in dashes {
                rect x=(MARGIN + start) y=(y - 6) width=(length) height="4" rx="2" fill=(self.colour) {}
            }
            text x=(MARGIN + 24) y=(y) { (self.label) }
        }
    }
}
