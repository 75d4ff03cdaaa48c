//! Files that are whole at every moment: the old one stays until the new one is on disk.

use std::io::Write;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::Error;
use crate::error::usage;

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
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
