//! The return chart as an SVG file of its own.

use maud::{Markup, html};

use crate::chart::COLOURS;
use crate::figures::RETURN;
use crate::group::{self, Group};
use crate::run::{Run, Status};
use crate::text;

const WIDTH: usize = 720;
const MARGIN: usize = 60;
const PLOT_HEIGHT: usize = 240;
const LINE_HEIGHT: usize = 20;
/// The file has no background, so its text takes a grey that reads on white and on black.
const INK: &str = "#768390";

/// One panel for each section of the page, stacked.
pub fn draw(groups: &[Group]) -> Markup {
    let mut height = 0;
    let mut panels = Vec::new();
    for section in group::sections(groups) {
        let legend = height + 36 + PLOT_HEIGHT + 56;
        panels.push(html! {
            text x=(MARGIN) y=(height + 20) font-size="15" font-weight="600" { "Return on " (section[0].env()) }
            svg x=(MARGIN) y=(height + 36) width=(WIDTH - MARGIN - 24) height=(PLOT_HEIGHT) overflow="visible" {
                (RETURN.chart(section).draw())
            }
            @for (row, (group, colour)) in section.iter().zip(COLOURS).enumerate() {
                @let y = legend + row * LINE_HEIGHT;
                rect x=(MARGIN) y=(y - 6) width="16" height="4" rx="2" fill=(colour) {}
                text x=(MARGIN + 24) y=(y) { (entry(group, section.len() == 1)) }
            }
            text x=(MARGIN) y=(legend + section.len() * LINE_HEIGHT) font-size="12" { (key(section)) }
        });
        height = legend + (section.len() + 1) * LINE_HEIGHT;
    }
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height) viewBox={ "0 0 " (WIDTH) " " (height) }
            color=(INK) fill=(INK) font-family="system-ui, sans-serif" font-size="13" role="img" {
            title { "Return against environment steps" }
            @for panel in panels { (panel) }
        }
    }
}

/// What the marks mean, since the file has no caption.
fn key(groups: &[Group]) -> String {
    let any = |has: fn(&Run) -> bool| groups.iter().flat_map(|group| &group.runs).any(has);
    let parts = [
        (true, "Line: training return."),
        (any(|run| run.last_evaluation.is_some()), "Dots: evaluations."),
        (any(|run| run.settings.number("eval.target_return").is_some()), "Dashes: target."),
        (any(|run| run.status() == Status::Unfinished), "Includes unfinished runs."),
    ];
    parts.into_iter().filter_map(|(shown, part)| shown.then_some(part)).collect::<Vec<_>>().join(" ")
}

fn entry(group: &Group, alone: bool) -> String {
    let summary = format!("median and middle half of {}", text::count(group.runs.len(), "seed"));
    match (group.runs.len(), alone) {
        (1, _) => group.label.clone(),
        (_, true) => summary,
        (_, false) => format!("{}: {summary}", group.label),
    }
}
