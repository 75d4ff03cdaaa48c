use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use trpo_runner::Device;

pub fn devices() -> Vec<Device> {
    Device::ALL.into_iter().filter(|device| device.is_built()).collect()
}

/// A file of this crate's `tests` folder.
pub fn test_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

/// An empty folder in which the `trpo` command is run.
pub struct Sandbox(pub PathBuf);

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new(name: &str) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = std::fs::remove_dir_all(&path);
        std::fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trpo"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        finish(&mut self.command(arguments))
    }

    pub fn json(&self, arguments: &str) -> Value {
        let finished = self.run(&format!("{arguments} --json"));
        assert_eq!(finished.status, 0, "{arguments}: {}{}", finished.stdout, finished.stderr);
        serde_json::from_str(&finished.stdout).unwrap()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.join(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn metrics(&self, run: &str) -> Vec<Value> {
        self.text(&format!("{run}/metrics.jsonl"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Two runs' policies, episodes and metrics are the same, times aside.
    pub fn assert_same_run(&self, a: &str, b: &str) {
        let [a_metrics, b_metrics] = [a, b].map(|run| self.timeless_metrics(run));
        assert_eq!(a_metrics.len(), b_metrics.len(), "{a} and {b}");
        a_metrics.iter().zip(&b_metrics).for_each(|(a, b)| assert_eq!(a, b));
        for file in ["policy.safetensors", "last.safetensors", "best.safetensors", "episodes.csv"] {
            let [first, second] = [a, b].map(|run| std::fs::read(self.0.join(run).join(file)).ok());
            assert!(first == second, "{file} of {a} and of {b}");
        }
    }

    pub fn timeless_metrics(&self, run: &str) -> Vec<Value> {
        let mut lines = self.metrics(run);
        for line in &mut lines {
            line.as_object_mut().unwrap().retain(|name, _| !name.ends_with("seconds"));
        }
        lines
    }

    pub fn assert_refused(&self, arguments: &str, status: i32, expected: &str) {
        let finished = self.run(arguments);
        assert!(
            finished.status == status && finished.stderr.contains(expected) && finished.stdout.is_empty(),
            "{arguments}: status {}: {}",
            finished.status,
            finished.stderr
        );
    }

    /// Each file of a folder, by name.
    pub fn files(&self, folder: impl AsRef<Path>) -> BTreeMap<String, Vec<u8>> {
        let entries = self.0.join(folder).read_dir().unwrap().map(Result::unwrap);
        entries
            .map(|entry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap()))
            .collect()
    }

    pub fn copy_run(&self, from: impl AsRef<Path>, to: &str) {
        let _ = std::fs::remove_dir_all(self.0.join(to));
        std::fs::create_dir(self.0.join(to)).unwrap();
        self.files(from).iter().for_each(|(name, bytes)| drop(self.write(&format!("{to}/{name}"), bytes)));
    }

    /// Runs a script of `tests/readers` in the sandbox, and returns the JSON that it prints.
    pub fn python(&self, script: &str, arguments: &[&str]) -> Value {
        let script = test_file("readers").join(script);
        let finished = finish(Command::new("python3").arg(script).args(arguments).current_dir(&self.0));
        assert_eq!(finished.status, 0, "{}", finished.stderr);
        serde_json::from_str(&finished.stdout).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.0.join(name), contents).unwrap();
        self.0.join(name)
    }
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Finished { status: output.status.code().unwrap(), stdout, stderr }
}

/// The bytes with the first `from` replaced.
pub fn edited(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let start = bytes.windows(from.len()).position(|window| window == from.as_bytes()).expect(from);
    [&bytes[..start], to.as_bytes(), &bytes[start + from.len()..]].concat()
}
