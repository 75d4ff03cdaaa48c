use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use trpo_runner::Device;

pub fn devices() -> Vec<Device> {
    Device::ALL.into_iter().filter(|&device| device != Device::Wgpu || cfg!(feature = "wgpu")).collect()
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
