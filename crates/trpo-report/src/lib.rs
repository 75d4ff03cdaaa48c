//! Draws run folders as one self-contained HTML page.
//!
//! Each run is reduced to a short history as it is read, so neither memory nor the page grows with
//! its length. Runs that differ only in seed form a group, which is drawn as a median with a band.
//!
//! This crate is internal to `trpo-runner`, and its API may change in any release.
//!
//! ```no_run
//! let report = trpo_report::Report::read(&["runs"])?;
//! std::fs::write("report.html", report.html())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod axis;
mod band;
mod chart;
mod error;
mod estimate;
mod figures;
mod findings;
mod folders;
mod group;
mod growing;
mod history;
mod labels;
mod metrics;
mod page;
mod pictures;
mod plot;
mod poster;
mod progress;
mod remedies;
mod run;
mod settings;
mod text;

use std::path::Path;

use rayon::prelude::*;

pub use error::Error;
pub use estimate::{Estimate, interquartile_mean};
use group::Group;
pub use group::INCIDENTAL;
pub use growing::GrowingRun;
pub use metrics::{is_metrics_line, without_mark};
pub use plot::{Line, Plot};
use run::Run;
pub use settings::{flatten, settings_text};

/// The version of the run folder's format: `format_version` in [`CONFIG`].
pub const FORMAT_VERSION: i64 = 1;
/// The file that holds a run's settings.
pub const CONFIG: &str = "config.toml";
/// The file that holds one JSON object for each iteration.
pub const METRICS: &str = "metrics.jsonl";

/// Runs, read and grouped by their settings.
#[derive(Debug)]
pub struct Report {
    groups: Vec<Group>,
}

impl Report {
    /// Reads runs, finished or not. A folder that is no run stands for the runs directly inside it,
    /// and a run named twice counts once. Plain files beside runs are skipped.
    ///
    /// # Errors
    ///
    /// If a folder holds no run, or a run's files are unreadable, damaged or of a newer format.
    pub fn read(folders: &[impl AsRef<Path> + Sync]) -> Result<Report, Error> {
        // Collected in order first, so that the same input always names the same error.
        let runs: Vec<_> = match folders::find(folders)?.as_slice() {
            [only] => vec![Run::read(only)], // Not worth starting threads for.
            many => many.par_iter().with_max_len(1).map(Run::read).collect(),
        };
        Ok(Report { groups: group::by_settings(runs.into_iter().collect::<Result<_, _>>()?) })
    }

    /// The page. It has no scripts and loads nothing.
    pub fn html(&self) -> String {
        page::draw(&self.groups).into_string()
    }

    /// What looks wrong and which setting to try, a short paragraph each. Empty if nothing does.
    pub fn findings(&self) -> Vec<String> {
        findings::of(&self.groups).iter().map(ToString::to_string).collect()
    }

    /// The return chart alone, as an SVG file that reads on light and dark backgrounds.
    pub fn return_svg(&self) -> String {
        pictures::returns(&self.groups).into_string()
    }

    /// The mean KL of each step, on a logarithmic axis, as an SVG file like [`Report::return_svg`].
    pub fn kl_svg(&self) -> String {
        pictures::kl(&self.groups).into_string()
    }
}
