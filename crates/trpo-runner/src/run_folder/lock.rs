use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

use crate::Error;
use crate::error::usage;

/// The sole right to write in a run folder. The system gives it up when the process ends, however
/// that happens, so there is never a stale one.
pub(crate) struct Lock {
    file: File,
}

const NAME: &str = ".lock";

impl Lock {
    /// Whether this folder has ever been ours.
    pub(crate) fn was_taken(folder: &Path) -> bool {
        folder.join(NAME).exists()
    }

    pub(crate) fn take(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(NAME);
        let file = File::options()
            .create(true)
            .append(true)
            .read(true)
            .open(&path)
            .map_err(Error::in_file(&path))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Err(usage(format!(
                "{}: another process is training in this folder, or a run still has it open",
                folder.display()
            ))),
            // Some cluster file systems have no locks, which is no reason not to train on them.
            Err(TryLockError::Error(error)) if error.kind() != ErrorKind::Unsupported => {
                Err(Error::in_file(&path)(error))
            }
            _ => Ok(Self { file }),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is just starting shares the file.
        let _ = self.file.unlock();
    }
}
