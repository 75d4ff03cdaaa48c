//! Runs a program that prints one JSON object, and watches its memory.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const READING_INTERVAL: Duration = Duration::from_millis(50);

/// What a program printed and used.
pub struct Outcome {
    printed: Value,
    /// From start to exit.
    pub wall_seconds: f64,
    /// Peak resident memory in 10⁶ bytes, where the system reports it.
    pub peak_mb: Option<f64>,
    /// Empty unless the program was [watched](run_watched).
    pub memory: Vec<Reading>,
}

/// A program's memory at some time after its start.
pub struct Reading {
    pub seconds: f64,
    pub resident_mb: f64,
}

impl From<Value> for Outcome {
    fn from(printed: Value) -> Self {
        Self { printed, wall_seconds: 0.0, peak_mb: None, memory: Vec::new() }
    }
}

impl Outcome {
    pub fn number(&self, key: &str) -> Result<f64> {
        self.optional(key).with_context(|| format!("no number `{key}` in {}", self.printed))
    }

    pub fn list(&self, key: &str) -> Result<&Vec<Value>> {
        self.printed[key].as_array().with_context(|| format!("no list `{key}` in {}", self.printed))
    }

    pub fn optional(&self, key: &str) -> Option<f64> {
        self.get(key).as_f64()
    }

    /// Null if it was not printed.
    pub fn get(&self, key: &str) -> &Value {
        &self.printed[key]
    }
}

/// The least of these outcomes' numbers under a key.
pub fn least(outcomes: &[Outcome], key: &str) -> Option<f64> {
    outcomes.iter().filter_map(|outcome| outcome.optional(key)).reduce(f64::min)
}

pub fn run(command: &mut Command) -> Result<Outcome> {
    run_and(command, |_| {})
}

/// Also reads the program's memory as it goes, on systems that have Linux's `/proc`.
pub fn run_watched(command: &mut Command) -> Result<Outcome> {
    let mut watcher = None;
    let outcome = run_and(command, |id| watcher = Some(thread::spawn(move || watch(id))))?;
    Ok(Outcome { memory: watcher.and_then(|watcher| watcher.join().ok()).unwrap_or_default(), ..outcome })
}

/// It ends with the process, whose status then shows no memory.
fn watch(id: u32) -> Vec<Reading> {
    let start = Instant::now();
    let read = || {
        thread::sleep(READING_INTERVAL);
        let kib: f64 = status_field(id, "VmRSS")?.strip_suffix(" kB")?.parse().ok()?;
        Some(Reading { seconds: start.elapsed().as_secs_f64(), resident_mb: kib * 1024.0 / 1e6 })
    };
    std::iter::from_fn(read).collect()
}

/// One value of what Linux says about a process.
pub fn status_field(id: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

/// The program's messages are shown only if it fails, so that nobody pays for drawing a progress bar.
fn run_and(command: &mut Command, started: impl FnOnce(u32)) -> Result<Outcome> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    started(child.id());
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    // A full pipe would block the program, so both are drained at once.
    let messages = thread::spawn(|| drain(stderr));
    let printed = drain(stdout);
    let (status, peak_mb) = wait(child).with_context(|| format!("cannot wait for {command:?}"))?;
    let wall_seconds = start.elapsed().as_secs_f64();
    let messages = messages.join().unwrap_or_else(|_| Ok(String::new()))?;
    ensure!(status.success(), "{command:?} failed ({status}):\n{}", messages.trim_end());

    let printed = printed?;
    let printed: Value = serde_json::from_str(printed.trim_end().lines().last().unwrap_or_default())
        .with_context(|| format!("{command:?} printed {printed:?} in place of a JSON object"))?;
    Ok(Outcome { wall_seconds, peak_mb, ..printed.into() })
}

fn drain(pipe: Option<impl Read>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Only `wait4` gives one child's peak; `getrusage` would mix in the compiler's and the peers'.
#[cfg(unix)]
fn wait(child: Child) -> io::Result<(ExitStatus, Option<f64>)> {
    use std::os::unix::process::ExitStatusExt;

    const BYTES_PER_UNIT: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers refer to live locals of the types that `wait4` writes.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), Some(usage.ru_maxrss as f64 * BYTES_PER_UNIT / 1e6)))
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> io::Result<(ExitStatus, Option<f64>)> {
    Ok((child.wait()?, None))
}

#[cfg(unix)]
pub fn is_root() -> bool {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

#[cfg(not(unix))]
pub fn is_root() -> bool {
    false
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str) -> Result<Outcome> {
        run(Command::new("sh").args(["-c", script]))
    }

    #[test]
    fn reads_the_last_line_and_the_peak() -> Result<()> {
        let outcome = shell(r#"echo warning; echo '{"seconds": 2, "return": null}'"#)?;
        assert_eq!(outcome.number("seconds")?, 2.0);
        assert!(outcome.number("return").is_err());
        assert!(outcome.peak_mb.is_some_and(|peak| peak > 0.0));
        Ok(())
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_watched_program_has_readings() -> Result<()> {
        let outcome = run_watched(Command::new("sh").args(["-c", "sleep 1; echo {}"]))?;
        assert!(outcome.memory.last().is_some_and(|reading| reading.resident_mb > 0.0));
        Ok(())
    }

    #[test]
    fn a_failure_carries_the_messages() {
        let failure = shell("echo {}; echo $((6 * 7)) >&2; exit 3");
        assert!(failure.is_err_and(|error| error.to_string().ends_with("42")));
    }
}
