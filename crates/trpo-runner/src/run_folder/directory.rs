//! A folder that is held by identity. It may be renamed, and another may take its name, without a write going astray.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use crate::Error;
use crate::error::usage;
use crate::whole_file::{PARTIAL, Staged, sync_names, unique_text};

/// Keeps other processes out. The system unlocks it when ours ends, however that happens, so it is never stale.
const LOCK: &str = ".lock";
/// Names the one writer. Where there are no locks, a newcomer replaces it, and the one before it gives way.
const OWNER: &str = ".owner";

pub(crate) struct Directory {
    pub(super) handle: Dir,
    /// As the user wrote it, for as long as that leads here.
    path: PathBuf,
    /// Where it last was, from the root.
    real_path: PathBuf,
    lock: File,
    owner: String,
    process: u32,
    /// Whether another writer was named when it was locked. That one has been killed, or is about to give way.
    pub(super) had_owner: bool,
}

impl Directory {
    /// Whether this folder has ever been locked.
    pub(crate) fn was_locked(path: &Path) -> bool {
        path.join(LOCK).exists()
    }

    /// Makes the folder if need be, and locks it. Nothing else is written until it is [claimed](Self::claim).
    pub(crate) fn lock(path: &Path) -> Result<Self, Error> {
        let open = || {
            fs::create_dir_all(path)?;
            io::Result::Ok((Dir::open_ambient_dir(path, ambient_authority())?, path.canonicalize()?))
        };
        let (handle, real_path) = open().map_err(Error::in_file(path))?;
        let lock = open_to_append(&handle, LOCK).map_err(Error::in_file(&path.join(LOCK)))?;
        // Any other error is a shared file system's way to say that it has no locks.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(usage(format!(
                "{}: another process is training in this folder, or a run still has it open",
                path.display()
            )));
        }
        Ok(Self {
            had_owner: handle.exists(OWNER),
            handle,
            path: path.to_owned(),
            real_path,
            lock,
            owner: unique_text(),
            process: std::process::id(),
        })
    }

    /// Becomes the folder's writer, and clears what killed writers have left.
    pub(crate) fn claim(&self) -> Result<(), Error> {
        // Removed first, since it may belong to a colleague who shares the folder.
        let _ = self.handle.remove_file(OWNER);
        self.handle.write(OWNER, &self.owner).map_err(self.in_file(OWNER))?;
        for name in self.names().iter().flatten().filter(|name| is_partial(name)) {
            let _ = self.handle.remove_file(name);
        }
        Ok(())
    }

    /// Whether it still exists, and no one else has claimed it.
    pub(crate) fn is_ours(&self) -> bool {
        match self.handle.read(OWNER) {
            Ok(owner) => owner == self.owner.as_bytes(),
            // A passing fault, such as too many open files, is for the next write to report.
            Err(error) => !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle),
        }
    }

    /// Whether this path leads to it.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        let is_named_owner = fs::read(path.join(OWNER)).is_ok_and(|owner| owner == self.owner.as_bytes());
        // A copy of the folder names the same owner.
        is_named_owner && path.canonicalize().is_ok_and(|real| real == self.find())
    }

    /// Where it was when it was last [followed](Self::follow).
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The same, from the root.
    pub(super) fn real_path(&self) -> &Path {
        &self.real_path
    }

    /// A path that leads to it now, if it is still ours and can be found.
    pub(crate) fn locate(&self) -> Option<PathBuf> {
        [self.path.clone(), self.find()].into_iter().find(|path| self.is_at(path))
    }

    /// Takes note of its new path, if it has been moved.
    pub(super) fn follow(&mut self) {
        if let Some(path) = self.locate() {
            self.path = path;
            self.real_path = self.find();
        }
    }

    /// Where it is now, if the system tells, and otherwise where it last was.
    fn find(&self) -> PathBuf {
        #[cfg(target_os = "linux")]
        if let Ok(path) =
            fs::canonicalize(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.handle)))
        {
            return path;
        }
        self.real_path.clone()
    }

    /// Replaces these files in order, and none until all are on disk.
    pub(crate) fn replace(&self, files: &[(&str, &[u8])]) -> Result<(), Error> {
        let mut staged = Vec::new();
        for &(name, bytes) in files {
            staged.push((name, Staged::new(&self.handle, name.as_ref(), bytes).map_err(self.in_file(name))?));
        }
        for (name, file) in staged {
            file.commit().map_err(self.in_file(name))?;
        }
        sync_names(&self.handle);
        Ok(())
    }

    /// Opens or makes a file, to read it and add to it.
    pub(super) fn append_to(&self, name: &str) -> io::Result<File> {
        open_to_append(&self.handle, name)
    }

    pub(super) fn cut(&self, name: &str, length: u64) -> io::Result<()> {
        self.handle.open_with(name, OpenOptions::new().write(true))?.set_len(length)
    }

    pub(super) fn names(&self) -> io::Result<Vec<String>> {
        Ok(self
            .handle
            .entries()?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect())
    }

    /// For `map_err`: says which of its files a failure is about.
    pub(super) fn in_file(&self, name: &str) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::in_file(&self.path.join(name))(cause)
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // A forked child shares the lock, and must leave it to its parent.
        if self.process != std::process::id() {
            return;
        }
        if self.is_ours() {
            let _ = self.handle.remove_file(OWNER);
        }
        // Closing is not enough while a child shares the file.
        let _ = self.lock.unlock();
    }
}

fn open_to_append(folder: &Dir, name: &str) -> io::Result<File> {
    Ok(folder.open_with(name, OpenOptions::new().read(true).append(true).create(true))?.into_std())
}

/// In runs of format 1, such a file has a dot, the whole file's name, a dot and six letters or digits.
fn is_partial(name: &str) -> bool {
    let of_format_1 = name.strip_prefix('.').and_then(|rest| rest.rsplit_once('.'));
    name.starts_with(PARTIAL)
        || of_format_1.is_some_and(|(whole, tag)| super::FILES.contains(&whole) && tag.len() == 6)
}

/// Makes a numbered folder that is named after any text, such as an environment's id.
pub(crate) fn new_folder(parent: &Path, text: &str) -> Result<PathBuf, Error> {
    numbered_folder(parent, &text.replace(|c: char| !c.is_alphanumeric(), "-"))
}

/// Makes the first of `name-1`, `name-2`, … that `parent` does not hold yet.
pub(super) fn numbered_folder(parent: &Path, name: &str) -> Result<PathBuf, Error> {
    fs::create_dir_all(parent).map_err(Error::in_file(parent))?;
    let mut number = 1;
    loop {
        let path = parent.join(format!("{name}-{number}"));
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            made => return made.map_err(Error::in_file(&path)).map(|()| path),
        }
    }
}
