//! A file that only grows. What it holds can be read back whatever becomes of its name, or of its disk's free space.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Directory;
use crate::whole_file::{self, Staged};

/// Two logs that have this many bytes alike at one place are taken to be alike up to there.
const OVERLAP: u64 = 4096;

/// The first `written` bytes of a file, and then `pending`.
pub(super) struct Log {
    pub(super) name: String,
    file: Option<File>,
    written: u64,
    pub(super) pending: Vec<u8>,
    /// The length of the file that it was read from, if lines of that were left out as damaged.
    damaged_length: Option<u64>,
}

/// What a stored line is.
pub(super) enum Line {
    Whole,
    Damaged,
    /// Written after the checkpoint, as are all that follow it.
    Beyond,
}

impl Log {
    /// An empty one, in memory.
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), file: None, written: 0, pending: Vec::new(), damaged_length: None }
    }

    /// The whole lines of a stored log, which may be missing. Nothing is changed.
    pub(super) fn read(folder: &Path, name: &str, mut judge: impl FnMut(&[u8]) -> Line) -> io::Result<Self> {
        let mut log = Self::new(name);
        let file = match File::open(folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(log),
            opened => opened?,
        };
        let mut lines = BufReader::new(&file);
        let mut line = Vec::new();
        let mut is_damaged = false;
        while lines.read_until(b'\n', &mut line)? > 0 {
            let is_ended = line.ends_with(b"\n");
            match judge(&line) {
                Line::Beyond => break,
                // A line with no end of any kind is only cut short, which any kill can do.
                Line::Damaged => is_damaged |= is_ended || line.contains(&b'\r'),
                Line::Whole if is_ended && !is_damaged => log.written += line.len() as u64,
                Line::Whole => log.pending.extend(line.iter().chain((!is_ended).then_some(&b'\n'))),
            }
            line.clear();
        }
        let damaged_length = is_damaged.then_some(file.metadata()?.len());
        Ok(Self { file: Some(file), damaged_length, ..log })
    }

    /// Goes on at the end of a file in this folder.
    pub(super) fn open(folder: &Directory, name: &str) -> io::Result<Self> {
        let file = folder.append_to(name)?;
        Ok(Self { written: file.metadata()?.len(), file: Some(file), ..Self::new(name) })
    }

    /// Whether the folder's file of its name is still the one that it writes, as far as lengths tell.
    pub(super) fn is_in(&self, folder: &Directory) -> bool {
        folder.handle.metadata(&self.name).is_ok_and(|file| file.len() == self.written)
    }

    pub(super) fn len(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    /// Its bytes from `start` on.
    pub(super) fn bytes_from(&self, start: u64) -> io::Result<impl BufRead> {
        let stored: Box<dyn Read> = match self.file.as_ref() {
            Some(mut file) if start < self.written => {
                file.seek(SeekFrom::Start(start))?;
                Box::new(file.take(self.written - start))
            }
            _ => Box::new(io::empty()),
        };
        let pending = self.pending.get(start.saturating_sub(self.written) as usize..).unwrap_or_default();
        Ok(BufReader::with_capacity(1 << 16, stored.chain(pending)))
    }

    /// Lets go of its file, and keeps all in memory.
    pub(super) fn load(&mut self) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.bytes_from(0)?.read_to_end(&mut bytes)?;
        (self.file, self.written, self.pending) = (None, 0, bytes);
        Ok(())
    }

    /// Gives up a file that can no longer be read, as when another machine has deleted it, and follows one that
    /// someone has shortened.
    pub(super) fn check_file(&mut self) {
        let length = self.file.as_ref().and_then(|file| Some(file.metadata().ok()?.len()));
        self.written = self.written.min(length.unwrap_or(0));
    }

    /// Makes this folder's file of its name hold the same. It adds only what the file lacks.
    pub(super) fn copy_to(&self, folder: &Directory) -> io::Result<Self> {
        // An earlier owner that is still alive needs its file as it is, to take its own history elsewhere.
        let file = folder.append_to(&self.name).ok().filter(|_| !folder.had_owner);
        let common = file.and_then(|file| self.common_start(file));
        let Some((mut file, start)) = common else { return self.replace_in(folder) };
        folder.cut(&self.name, start)?;
        let added = io::copy(&mut self.bytes_from(start)?, &mut file)?;
        Ok(Self { file: Some(file), written: start + added, ..Self::new(&self.name) })
    }

    /// The file and the length that it shares with this log, if one is the start of the other.
    fn common_start(&self, mut file: File) -> Option<(File, u64)> {
        let length = file.metadata().ok()?.len();
        let end = length.min(self.len());
        let start = end.saturating_sub(OVERLAP);
        let [mut ours, mut theirs] = [(); 2].map(|()| vec![0; (end - start) as usize]);
        self.bytes_from(start).ok()?.read_exact(&mut ours).ok()?;
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut theirs)).ok()?;
        (ours == theirs && self.damaged_length != Some(length)).then_some((file, end))
    }

    fn replace_in(&self, folder: &Directory) -> io::Result<Self> {
        let staged = Staged::new(&folder.handle, self.name.as_ref(), self.bytes_from(0)?)?;
        if folder.handle.metadata(&self.name).is_ok_and(|old| self.damaged_length == Some(old.len())) {
            // A person may still make something of the lines that we cannot read.
            let mut aside = format!("{}.damaged", self.name);
            while folder.handle.exists(&aside) {
                aside += ".damaged";
            }
            folder.handle.rename(&self.name, &folder.handle, aside)?;
        }
        staged.commit()?;
        Self::open(folder, &self.name)
    }

    /// Writes what is pending. Whatever a failure leaves unwritten stays pending.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        while let Some(mut file) = self.file.as_ref().filter(|_| !self.pending.is_empty()) {
            match file.write(&self.pending) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => self.written += self.pending.drain(..count).len() as u64,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), whole_file::sync)
    }
}
