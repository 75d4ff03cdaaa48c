//! TensorBoard's event files: checksummed records, each an `Event` of its `event.proto`.

use std::path::Path;
use std::time::SystemTime;

use prost::Message;
use serde_json::Value;

use super::log::Log;
use crate::Error;

pub(super) const PREFIX: &str = "events.out.tfevents.";

pub(super) struct Events {
    pub(super) log: Log,
    /// When the run would have begun had it never paused, in seconds since 1970.
    start: f64,
}

impl Events {
    /// Starts a file for what follows this point of the run. TensorBoard reads files in the order of
    /// their names, and at a session's start forgets what earlier ones hold from that step on.
    pub(super) fn create(folder: &Path, run: &crate::Summary) -> Result<Self, Error> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("{PREFIX}{:010}.{:06}.trpo", now.as_secs(), now.subsec_micros());
        let wall_time = now.as_secs_f64();
        let mut events = Self { log: Log::open(folder.join(name))?, start: wall_time - run.seconds };
        events.push(&Event { wall_time, file_version: Some("brain.Event:2".into()), ..Event::default() });
        let (step, session_log) = (run.steps as i64 + 1, Some(SessionLog { status: START }));
        events.push(&Event { wall_time, step, session_log, ..Event::default() });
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
            summary: Some(Summary { values: scalars.collect() }),
            ..Event::default()
        });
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
