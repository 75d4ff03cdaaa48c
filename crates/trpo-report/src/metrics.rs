//! Streams the lines of a metrics file.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use crate::Error;

/// The fields of an iteration that the report uses. The writer turns non-finite numbers into `null`.
#[derive(Debug, Deserialize)]
#[serde(expecting = "an object with an iteration's metrics")]
pub struct Row {
    pub steps: u64,
    pub seconds: Option<f64>,
    #[serde(rename = "return")]
    pub training_return: Option<f64>,
    pub eval_return: Option<f64>,
    pub accepted: bool,
    pub outcome: Option<Outcome>,
    pub kl: Option<f64>,
    pub max_kl: Option<f64>,
    /// This iteration's δ. Older lines lack it, and so do some methods and some rejected steps.
    pub kl_limit: Option<f64>,
    pub improvement: Option<f64>,
    pub expected_improvement: Option<f64>,
    pub backtracks: Option<u32>,
    pub entropy: Option<f64>,
    pub std: Option<f64>,
    pub explained_variance: Option<f64>,
    pub rollout_seconds: Option<f64>,
    pub update_seconds: Option<f64>,
    pub eval_seconds: Option<f64>,
}

/// The outcomes of a step that call for advice of their own.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    ZeroGradient,
    #[serde(rename = "non_finite_gradient", alias = "non_finite_fisher")]
    NonFinite,
    NonFiniteStep,
    Declined,
    #[serde(other)]
    Other,
}

/// Hands each row to `take`. A last line that was cut short is left out: its run is going, or was killed.
pub fn read(path: &Path, mut take: impl FnMut(Row)) -> Result<(), Error> {
    let unreadable = |cause| Error::file(path, cause);
    let mut file = BufReader::with_capacity(1 << 16, File::open(path).map_err(unreadable)?);
    let (mut line, mut cut) = (Vec::new(), None);
    for number in 1_u64.. {
        line.clear();
        if file.read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
            break;
        }
        let json = without_mark(&line).trim_ascii();
        if json.is_empty() {
            continue;
        }
        if let Some(error) = cut {
            return Err(error);
        }
        match parse(json) {
            Ok(row) => take(row),
            // Stop here, since the writer may have finished the line by the next read.
            Err(_) if !line.ends_with(b"\n") => break,
            // An editor adds a newline to a cut line, so only a line after it proves damage.
            Err(cause) if cause.is_eof() => cut = Some(damaged(path, number, &cause)),
            Err(cause) => return Err(damaged(path, number, &cause)),
        }
    }
    Ok(())
}

/// Whether a report can read this line of a metrics file.
pub fn is_metrics_line(line: &[u8]) -> bool {
    parse(without_mark(line)).is_ok()
}

/// A line without the byte-order mark that an editor may have put before it.
pub fn without_mark(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

pub fn parse(json: &[u8]) -> serde_json::Result<Row> {
    // Checking UTF-8 once for the line is cheaper than once for each key.
    std::str::from_utf8(json).map_or_else(|_| serde_json::from_slice(json), serde_json::from_str)
}

fn damaged(path: &Path, line: u64, cause: &serde_json::Error) -> Error {
    // The parser saw one line only, so its own "at line 1" would mislead.
    let message = cause.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    Error::file(path, format!("line {line}, column {}: {message}", cause.column()))
}
