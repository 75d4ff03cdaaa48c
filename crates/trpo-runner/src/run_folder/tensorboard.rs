//! TensorBoard's event files: checksummed records, each an `Event` of its `event.proto`.

use std::path::Path;
use std::time::SystemTime;

use prost::Message;
use serde_json::Value;

use super::log::Log;
use crate::Error;

const PREFIX: &str = "events.out.tfevents.";
const SUFFIX: &str = ".trpo";

pub(super) struct Events {
    pub(super) log: Log,
    /// When the run would have begun had it never paused, in seconds since 1970.
    start: f64,
}

impl Events {
    /// Starts a file for a run that has trained for `seconds`. A TensorBoard that is watching moves
    /// on to the file whose name sorts last, and forgets the steps that this one repeats.
    pub(super) fn create(folder: &Path, seconds: f64) -> Result<Self, Error> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("{PREFIX}{:010}.{:06}{SUFFIX}", now.as_secs(), now.subsec_micros());
        let mut events = Self { log: Log::open(folder.join(name))?, start: now.as_secs_f64() - seconds };
        let file_version = Some("brain.Event:2".into());
        events.push(&Event { wall_time: events.start, file_version, ..Event::default() });
        Ok(events)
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
            file_version: None,
            summary: Some(Summary { values: scalars.collect() }),
        });
    }

    pub(super) fn remove_earlier_files(&self) {
        for entry in
            self.log.path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten()
        {
            let ours = entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
            if ours && entry.path() != self.log.path {
                // Windows keeps a file that TensorBoard has open, which then still prefers the later one.
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    fn push(&mut self, event: &Event) {
        let data = event.encode_to_vec();
        for part in [&(data.len() as u64).to_le_bytes()[..], &data] {
            let masked_checksum = crc32c::crc32c(part).rotate_right(15).wrapping_add(0xa282_ead8);
            self.log.pending.extend(part);
            self.log.pending.extend(masked_checksum.to_le_bytes());
        }
    }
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
