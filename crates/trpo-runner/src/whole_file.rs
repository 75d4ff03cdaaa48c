//! Files that are whole at every moment: the old one stays until the new one is on disk.

use std::io::Write;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::Error;

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
    };
    write().map_err(Error::in_file(path))
}

/// Writes to a path that a user chose, making its folder if need be. A slip such as
/// `--onnx run/policy.safetensors` must lose nothing, so only a file of the same kind is replaced.
pub(crate) fn write_result(path: &Path, extension: &str, bytes: &[u8]) -> Result<(), Error> {
    if path.exists() && !(path.is_file() && has_extension(path, extension)) {
        let path = path.display();
        return Err(Error::Usage(format!(
            "{path} exists and is no .{extension} file, so it is not replaced"
        )));
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(Error::in_file(path))?;
    write(path, bytes)
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Removes the part of a new file that a killed process left beside it.
pub(crate) fn remove_leftovers(folder: &Path, names: &[&str]) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        // The library names them `.NAME.XXXXXX`.
        let name = entry.file_name();
        let parts = name.to_str().and_then(|name| name.strip_prefix('.')?.rsplit_once('.'));
        if parts.is_some_and(|(name, random)| names.contains(&name) && random.len() == 6) {
            // They do no harm if they stay.
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
