use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::Error;
use crate::error::Fault;

/// A file that grows by whole records.
pub(super) struct Log {
    pub(super) path: PathBuf,
    file: File,
    /// Records that are not in the file yet.
    pub(super) pending: Vec<u8>,
}

impl Log {
    /// Opens or makes the file, and changes nothing in it.
    pub(super) fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        Ok(Self { file: file.map_err(Error::in_file(&path))?, path, pending: Vec::new() })
    }

    /// Visits the first `count` lines, and returns where they end. Counting lines instead of bytes
    /// lets a file that was saved again with other line ends go on.
    pub(super) fn scan(
        &self,
        count: u64,
        mut visit: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<u64, Error> {
        let (mut reader, mut line, mut end) = (BufReader::new(&self.file), Vec::new(), 0);

        for number in 1..=count {
            line.clear();
            end += reader.read_until(b'\n', &mut line).map_err(Error::in_file(&self.path))? as u64;
            let outcome = match line.ends_with(b"\n") {
                true => visit(&line).map_err(|cause| format!("line {number}: {cause}")),
                false => Err(format!(
                    "it is cut short: the checkpoint was saved after {count} lines, and it has {}",
                    number - 1
                )),
            };
            outcome.map_err(Error::in_file(&self.path))?;
        }
        Ok(end)
    }

    /// Drops all after `end`, and goes on from there.
    pub(super) fn cut(&mut self, end: u64) -> Result<(), Error> {
        let cut = self.file.set_len(end).and_then(|()| self.file.seek(SeekFrom::Start(end)));
        cut.map(drop).map_err(Error::in_file(&self.path))
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.file.write_all(&self.pending).map_err(Error::in_file(&self.path))?;
        self.pending.clear();
        Ok(())
    }

    /// Waits until what has been flushed would outlast a power cut.
    pub(super) fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().map_err(Error::in_file(&self.path))
    }
}
