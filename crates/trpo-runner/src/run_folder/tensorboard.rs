//! TensorBoard's event files: checksummed records, each an `Event` of its `event.proto`.

use std::io::{self, BufRead, BufReader, Read};
use std::time::SystemTime;

use prost::Message;
use serde_json::Value;

use super::Directory;
use super::log::Log;
use super::logs::Position;

const PREFIX: &str = "events.out.tfevents.";

pub(super) struct Events {
    pub(super) log: Log,
    /// When the run would have begun had it never paused, in seconds since 1970.
    start: f64,
}

impl Events {
    /// Drops the folder's events beyond `trusted_steps`, and starts a file with those of the metrics that it
    /// then lacks. TensorBoard reads files in the order of their names.
    pub(super) fn create(
        folder: &Directory,
        trusted_steps: u64,
        metrics: &Log,
        seconds: f64,
    ) -> io::Result<Self> {
        let mut steps = 0;
        for name in folder.names()?.iter().filter(|name| name.starts_with(PREFIX) && name.ends_with(".trpo"))
        {
            steps = steps.max(cut_after(folder, name, trusted_steps)?);
        }
        let now = now();
        let name = format!("{PREFIX}{:010}.{:06}.trpo", now.as_secs(), now.subsec_micros());
        let mut events = Self::open(folder, &name, seconds)?;
        let wall_time = now.as_secs_f64();
        events.push(&Event { wall_time, file_version: Some("brain.Event:2".into()), ..Event::default() });
        // For a reader that has seen the dropped events already. Only some readers heed it.
        let session_log = Some(SessionLog { status: START });
        events.push(&Event { wall_time, step: steps as i64 + 1, session_log, ..Event::default() });
        events.append_lines(metrics.bytes_from(0)?, steps).map(|()| events)
    }

    /// Goes on with a file, in a run that has trained for this long.
    pub(super) fn open(folder: &Directory, name: &str, seconds: f64) -> io::Result<Self> {
        Ok(Self { log: Log::open(folder, name)?, start: now().as_secs_f64() - seconds })
    }

    /// Writes the events of those lines of `metrics.jsonl` that come after this many steps.
    pub(super) fn append_lines(&mut self, lines: impl BufRead, steps: u64) -> io::Result<()> {
        for line in lines.split(b'\n') {
            let line = line?;
            if Position::of_line(&line).is_some_and(|position| position.steps > steps) {
                self.append(&serde_json::from_slice(trpo_report::without_mark(&line))?);
            }
            if self.log.pending.len() > 1 << 20 {
                self.log.flush()?;
            }
        }
        self.log.flush()
    }

    /// Adds every number of a line of `metrics.jsonl`, under its name there.
    pub(super) fn append(&mut self, line: &Value) {
        let fields = line
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !matches!(name.as_str(), "steps" | "iteration"));
        let scalars = fields.filter_map(|(name, value)| {
            let value = value.as_f64().or(value.as_bool().map(f64::from))?;
            Some(Scalar { tag: name.clone(), simple_value: Some(value as f32) })
        });
        self.push(&Event {
            wall_time: self.start + line["seconds"].as_f64().unwrap_or_default(),
            step: line["steps"].as_i64().unwrap_or_default(),
            summary: Some(Summary { values: scalars.collect() }),
            ..Event::default()
        });
    }

    fn push(&mut self, event: &Event) {
        let data = event.encode_to_vec();
        for part in [&(data.len() as u64).to_le_bytes()[..], &data] {
            self.log.pending.extend(part);
            self.log.pending.extend(checksum(part));
        }
    }
}

fn now() -> std::time::Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn checksum(part: &[u8]) -> [u8; 4] {
    crc32c::crc32c(part).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// Ends a file before its first damaged record, or its first scalars beyond `steps`. Returns the last step that is left.
fn cut_after(folder: &Directory, name: &str, steps: u64) -> io::Result<u64> {
    // One that cannot be opened, such as a link to elsewhere, is not ours to cut.
    let Ok(file) = folder.handle.open(name) else { return Ok(0) };
    let length = file.metadata()?.len();
    let mut records = BufReader::new(file);
    let mut end = 0;
    let mut last_step = 0;
    while let Some((event, size)) = read_record(&mut records) {
        if event.summary.is_some() {
            if event.step as u64 > steps {
                break;
            }
            last_step = event.step as u64;
        }
        end += size;
    }
    if end < length {
        folder.cut(name, end)?;
    }
    Ok(last_step)
}

/// The next event and its size on disk, if it is whole.
fn read_record(records: &mut impl Read) -> Option<(Event, u64)> {
    let mut read_part = |length: u64| {
        let mut bytes = Vec::new();
        records.by_ref().take(length.checked_add(4)?).read_to_end(&mut bytes).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(4)?);
        (stored == checksum(&bytes)).then_some(bytes)
    };
    let length = u64::from_le_bytes(read_part(8)?.try_into().ok()?);
    Some((Event::decode(&read_part(length)?[..]).ok()?, 16 + length))
}

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

const START: i32 = 1;

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional, so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}
