//! Why a report could not be made.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why run folders could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A wrong call: the folder is missing, or neither is a run nor directly holds one.
    #[error("no run in {}: neither it nor a folder directly inside has a {}", .0.display(), crate::METRICS)]
    NoRun(PathBuf),
    /// A file of a run is unreadable, damaged or of a newer format.
    #[error("cannot read {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}
