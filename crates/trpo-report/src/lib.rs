//! Draws run folders as one self-contained HTML page.

mod error;

use std::path::Path;

pub use error::Error;

/// The version of the run folder's format.
pub const FORMAT_VERSION: i64 = 1;
/// The file that holds a run's settings.
pub const CONFIG: &str = "config.toml";
/// The file that holds one JSON object for each iteration.
pub const METRICS: &str = "metrics.jsonl";

/// Runs, read and grouped.
pub struct Report;

impl Report {
    /// Reads run folders.
    pub fn read(folders: &[impl AsRef<Path> + Sync]) -> Result<Report, Error> {
        for path in folders.iter().map(|folder| folder.as_ref().join(CONFIG)) {
            std::fs::metadata(&path).map_err(|cause| Error::file(&path, cause))?;
        }
        Ok(Report)
    }

    /// The page.
    pub fn html(&self) -> String {
        String::new()
    }

    /// What looks wrong.
    pub fn findings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The learning curve alone.
    pub fn return_svg(&self) -> String {
        String::new()
    }
}
