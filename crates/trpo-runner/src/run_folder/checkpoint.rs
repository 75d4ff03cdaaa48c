//! `checkpoint.bin` and its spare: a signature, a version, a checksum, and a [`TrainerState`] as CBOR.

use std::io::ErrorKind;
use std::path::Path;

use super::{CHECKPOINT, SPARE};
use crate::Error;
use crate::error::Fault;
use crate::trainer::TrainerState;

const SIGNATURE: &[u8; 16] = b"trpo checkpoint\0";
/// Version 1 differs only in the version of its policies, and in lacking the fields that have defaults.
const FORMAT_VERSION: u32 = 2;

pub(super) struct Checkpoint {
    pub(super) bytes: Vec<u8>,
    pub(super) state: TrainerState,
}

/// Why a file gives no checkpoint.
enum Failure {
    /// Its state is gone, so that falling back on another loses nothing more.
    Lost(&'static str),
    /// The system cannot read it now.
    Unreadable(Error),
    /// It is whole, but not for this build to read, and so must not be written over.
    Refused(Error),
}

pub(super) fn encode(state: &TrainerState) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    ciborium::into_writer(state, &mut body)?;
    let checksum = crc32c::crc32c(&body);
    Ok([&SIGNATURE[..], &FORMAT_VERSION.to_le_bytes(), &checksum.to_le_bytes(), &body].concat())
}

/// A folder's checkpoint or else its spare, if either is whole, and what is wrong with the first.
pub(super) fn read(folder: &Path) -> Result<(Option<Checkpoint>, Option<String>), Error> {
    let failure = match read_file(&folder.join(CHECKPOINT)) {
        Ok(checkpoint) => return Ok((Some(checkpoint), None)),
        Err(failure) => failure,
    };
    match (failure, read_file(&folder.join(SPARE))) {
        (Failure::Refused(error), _) | (Failure::Unreadable(error), Err(_)) => Err(error),
        (Failure::Unreadable(error), Ok(spare)) => Ok((Some(spare), Some(error.to_string()))),
        (Failure::Lost(_), Err(Failure::Refused(error) | Failure::Unreadable(error))) => Err(error),
        (Failure::Lost(cause), spare) => {
            Ok((spare.ok(), Some(format!("{}: {cause}", folder.join(CHECKPOINT).display()))))
        }
    }
}

fn read_file(path: &Path) -> Result<Checkpoint, Failure> {
    const DAMAGED: Failure = Failure::Lost("it is cut short or damaged");
    let refuse = |cause: String| Failure::Refused(Error::in_file(path)(cause));
    let bytes = std::fs::read(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Failure::Lost("it is missing"),
        _ => Failure::Unreadable(Error::in_file(path)(error)),
    })?;
    let (version, rest) = bytes.strip_prefix(SIGNATURE).and_then(<[u8]>::split_first_chunk).ok_or(DAMAGED)?;
    let version = u32::from_le_bytes(*version);
    // The checksum does not cover the version, but no format will have one beyond a byte.
    if !(1..=255).contains(&version) {
        return Err(DAMAGED);
    } else if version > FORMAT_VERSION {
        return Err(refuse(format!(
            "its format version is {version}, and this trpo reads up to {FORMAT_VERSION}; if no newer trpo wrote it, \
             it is damaged, and the run resumes once it is deleted"
        )));
    }
    let (checksum, body) = rest.split_first_chunk().ok_or(DAMAGED)?;
    if u32::from_le_bytes(*checksum) != crc32c::crc32c(body) {
        return Err(DAMAGED);
    }
    let state: TrainerState = ciborium::from_reader(body).map_err(|cause| refuse(cause.to_string()))?;
    if !state.is_consistent() {
        return Err(refuse("its parts do not fit each other".into()));
    }
    Ok(Checkpoint { bytes, state })
}
