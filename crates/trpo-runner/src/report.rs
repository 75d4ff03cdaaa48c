use std::path::Path;

use trpo_report::Report;

use crate::{Error, whole_file};

/// Draws these run folders as one HTML page, and returns what looks wrong in them.
pub fn write_report(
    folders: &[impl AsRef<Path> + Sync],
    page: impl AsRef<Path>,
) -> Result<Vec<String>, Error> {
    let report = Report::read(folders).map_err(|error| match error {
        trpo_report::Error::File { path, cause } => Error::File { path, cause: cause.into() },
        no_run => Error::Usage(no_run.to_string()),
    })?;
    whole_file::write_result(page.as_ref(), "html", report.html().as_bytes())?;
    Ok(report.findings())
}
