//! Files that are whole at every moment: the old one stays until the new one is on disk.

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use crate::Error;
use crate::error::usage;

/// Begins the name of a file that is still being written.
pub(crate) const PARTIAL: &str = ".partial-";

/// A file that is on disk under a passing name. It is removed unless it is committed.
pub(crate) struct Staged<'a> {
    folder: &'a Dir,
    passing_name: String,
    name: &'a OsStr,
}

impl<'a> Staged<'a> {
    pub(crate) fn new(folder: &'a Dir, name: &'a OsStr, mut contents: impl Read) -> io::Result<Self> {
        let staged = Self { folder, passing_name: format!("{PARTIAL}{}", unique_text()), name };
        let file = folder.open_with(&staged.passing_name, OpenOptions::new().write(true).create_new(true))?;
        if let Ok(old) = folder.metadata(name) {
            // Not every file system has permissions. The owner is left alone, since a container may not know it.
            let _ = file.set_permissions(old.permissions());
        }
        let mut file = file.into_std();
        io::copy(&mut contents, &mut file)?;
        sync(&file).map(|()| staged)
    }

    /// Puts it in the old file's place.
    pub(crate) fn commit(self) -> io::Result<()> {
        self.folder.rename(&self.passing_name, self.folder, self.name)
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        let _ = self.folder.remove_file(&self.passing_name);
    }
}

/// Waits until what was written would outlast a power cut, where the file system can promise that.
pub(crate) fn sync(file: &std::fs::File) -> io::Result<()> {
    match file.sync_data() {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        synced => synced,
    }
}

/// The same for a folder's names. Many systems cannot, and the old files are whole if the new names are lost.
pub(crate) fn sync_names(folder: &Dir) {
    let _ = folder.open(".").and_then(|itself| itself.sync_all());
}

/// Text that no other call gives, in any process on any machine.
pub(crate) fn unique_text() -> String {
    // A forked process has its parent's random keys.
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let name = path.file_name().ok_or(ErrorKind::IsADirectory)?;
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let folder = Dir::open_ambient_dir(parent.unwrap_or(Path::new(".")), ambient_authority())?;
        Staged::new(&folder, name, bytes)?.commit().map(|()| sync_names(&folder))
    };
    write().map_err(Error::in_file(path))
}

/// Writes to a path that a user chose, making its folder if need be. It must have this extension, so
/// that a slip such as `--onnx run/policy.safetensors` loses nothing.
pub(crate) fn write_result(path: &Path, extension: &str, bytes: &[u8]) -> Result<(), Error> {
    if !has_extension(path, extension) {
        return Err(usage(format!("{}: the name must end in .{extension}", path.display())));
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(Error::in_file(path))?;
    write(path, bytes)
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
