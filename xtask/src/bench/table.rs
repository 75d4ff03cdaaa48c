//! Lays results out as Markdown tables, which read well in a terminal and paste into the docs.

use std::fmt::{self, Display};

use super::samples::Samples;

const SKIPPED: &str = "-";

pub struct Table {
    title: String,
    head: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: &str, head: &[&str]) -> Self {
        Self {
            title: title.to_owned(),
            head: head.iter().map(|&cell| cell.to_owned()).collect(),
            rows: Vec::new(),
        }
    }

    pub fn row(&mut self, cells: impl Into<Vec<String>>) {
        self.rows.push(cells.into());
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut widths = vec![0; self.head.len()];
        for row in self.rows.iter().chain([&self.head]) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        writeln!(formatter, "## {}\n", self.title)?;
        for row in [&self.head, &rule].into_iter().chain(&self.rows) {
            for (cell, width) in row.iter().zip(&widths) {
                write!(formatter, "| {cell:width$} ")?;
            }
            writeln!(formatter, "|")?;
        }
        Ok(())
    }
}

/// At least three significant digits.
pub fn figure(value: Option<f64>) -> String {
    let Some(value) = value else { return SKIPPED.to_owned() };
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

pub fn fixed(value: Option<f64>, decimals: usize) -> String {
    value.map_or(SKIPPED.to_owned(), |value| format!("{value:.decimals$}"))
}

pub fn ratio(value: Option<f64>) -> String {
    value.map_or(SKIPPED.to_owned(), |value| format!("{value:.2}×"))
}

/// The median, and the range if the samples differ.
pub fn spread(samples: &Samples) -> String {
    let [median, min, max] = [samples.median(), samples.min(), samples.max()].map(figure);
    // A dash between negative numbers is hard to read.
    let to = if min.starts_with('-') { " to " } else { "–" };
    if min == max { median } else { format!("{median} ({min}{to}{max})") }
}

pub fn verdict(met: Option<bool>) -> String {
    met.map_or("not judged", |met| if met { "met" } else { "MISSED" }).to_owned()
}
