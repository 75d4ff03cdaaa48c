use std::path::Path;

use trpo_report::Report;

use crate::error::usage;
use crate::run_folder::Directory;
use crate::{Comparison, Error, whole_file};

/// Draws these run folders as one HTML page, and returns what looks wrong in them. If `page`
/// ends in `.svg`, it gets the learning curve alone.
pub fn write_report(
    folders: &[impl AsRef<Path> + Sync],
    page: impl AsRef<Path>,
) -> Result<Vec<String>, Error> {
    write_page(&read(folders)?, page.as_ref())
}

pub(crate) fn write_page(report: &Report, page: &Path) -> Result<Vec<String>, Error> {
    let (extension, text) = match whole_file::has_extension(page, "svg") {
        true => ("svg", report.return_svg()),
        false => ("html", report.html()),
    };
    whole_file::write_result(page, extension, text.as_bytes())?;
    Ok(report.findings())
}

/// Draws a comparison's runs into its folder.
pub(crate) fn write_comparison(runs: &[impl AsRef<Path> + Sync], folder: &Directory) -> Result<(), Error> {
    let report = read(runs)?;
    let texts = [report.html(), report.return_svg(), report.kl_svg()];
    folder.replace(&Vec::from_iter(Comparison::FILES.into_iter().zip(texts.iter().map(String::as_bytes))))
}

fn read(folders: &[impl AsRef<Path> + Sync]) -> Result<Report, Error> {
    Report::read(folders).map_err(|error| match error {
        trpo_report::Error::File { path, cause } => Error::File { path, cause: cause.into() },
        no_run => usage(no_run.to_string()),
    })
}
