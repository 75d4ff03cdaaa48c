//! `checkpoint.bin`: a signature, a version, a checksum, and a [`TrainerState`] as CBOR.

use std::path::Path;

use crate::error::Fault;
use crate::trainer::TrainerState;
use crate::{Error, whole_file};

const SIGNATURE: &[u8; 16] = b"trpo checkpoint\0";
const FORMAT_VERSION: u32 = 1;

pub(super) fn write(path: &Path, state: &TrainerState) -> Result<(), Error> {
    let mut body = Vec::new();
    ciborium::into_writer(state, &mut body).map_err(Error::in_file(path))?;
    let (version, checksum) = (FORMAT_VERSION.to_le_bytes(), crc32c::crc32c(&body).to_le_bytes());
    whole_file::write(path, &[&SIGNATURE[..], &version, &checksum, &body].concat())
}

pub(super) fn read(path: &Path) -> Result<TrainerState, Error> {
    decode(&std::fs::read(path).map_err(Error::in_file(path))?).map_err(Error::in_file(path))
}

fn decode(bytes: &[u8]) -> Result<TrainerState, Fault> {
    const DAMAGED: &str = "it is cut short or damaged";
    let rest = bytes.strip_prefix(SIGNATURE);
    let rest = rest.ok_or(if SIGNATURE.starts_with(bytes) { DAMAGED } else { "it is no trpo checkpoint" })?;
    let (version, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
    let version = u32::from_le_bytes(*version);
    if version != FORMAT_VERSION {
        return Err(format!("its format version is {version}, and this trpo reads {FORMAT_VERSION}").into());
    }
    let (checksum, body) = rest.split_first_chunk().ok_or(DAMAGED)?;
    if u32::from_le_bytes(*checksum) != crc32c::crc32c(body) {
        return Err(DAMAGED.into());
    }
    let state: TrainerState = ciborium::from_reader(body)?;
    if state.is_consistent() { Ok(state) } else { Err("its parts do not fit each other".into()) }
}
