//! The figures of a report that can stand alone, as SVG files.

use maud::Html;

use crate::chart::{COLOURS, Stroke};
use crate::figures::{Figure, KL, RETURN};
use crate::group::{self, Group};
use crate::history::Quantity;
use crate::poster::{self, Entry, Panel};
use crate::run::{Run, Status};
use crate::text;

/// A sentence of the key, and whether a run calls for it.
type Mark = (&'static str, fn(&Run) -> bool);

const UNFINISHED: Mark = ("Includes unfinished runs.", |run| run.status() == Status::Unfinished);

pub fn returns(groups: &[Group]) -> Html {
    let marks: [Mark; 4] = [
        ("Line: training return.", |_| true),
        ("Dots: evaluations.", |run| run.last_evaluation.is_some()),
        ("Dashes: target.", |run| run.settings.number("eval.target_return").is_some()),
        UNFINISHED,
    ];
    draw(&RETURN, &marks, groups)
}

pub fn kl(groups: &[Group]) -> Html {
    let marks: [Mark; 4] = [
        ("Line: mean KL, on a log axis.", |_| true),
        ("Dashes: δ.", |run| {
            run.settings.number("update.kl_limit").is_some() && run.limited_kl() == Quantity::Kl
        }),
        ("A rejected step counts as 0.", |run| run.rejected > 0),
        UNFINISHED,
    ];
    draw(&KL, &marks, groups)
}

/// One panel for each section of the page.
fn draw(figure: &Figure, marks: &[Mark], groups: &[Group]) -> Html {
    let panels = group::sections(groups).map(|section| {
        let legend = section.iter().zip(COLOURS).map(|(group, colour)| Entry {
            colour,
            stroke: Stroke::Solid,
            label: label(group, section.len() == 1),
        });
        let band =
            section.iter().any(|group| group.runs.len() > 1).then_some("Of seeds: median and middle half.");
        let shown = marks.iter().filter(|(_, has)| group::runs(section).any(has));
        Panel {
            title: format!("{} on {}", figure.title, section[0].env()),
            chart: figure.chart(section),
            legend: legend.collect(),
            key: Some(shown.map(|mark| mark.0).chain(band).collect::<Vec<_>>().join(" ")),
        }
    });
    poster::draw(&format!("{} against environment steps", figure.title), panels)
}

fn label(group: &Group, alone: bool) -> String {
    let seeds = text::count(group.runs.len(), "seed");
    match (group.runs.len(), alone) {
        (1, _) => group.label.clone(),
        (_, true) => seeds,
        (_, false) => format!("{} ({seeds})", group.label),
    }
}
