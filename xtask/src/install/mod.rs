//! Checks that `cargo install` gives a `trpo` that trains from any folder, both from the git
//! repository and from the packages that would be published, and that `pip install` does too.

mod python;

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;

use crate::command::{cargo, output};

/// The crate that holds the `trpo` command.
const RUNNER: &str = "trpo-runner";
/// Chance scores about 22 on CartPole, and the most is 500.
const LEARNED_RETURN: f64 = 195.0;
const LARGEST_PACKAGE_BYTES: u64 = 200_000;
const IN_EVERY_PACKAGE: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    /// The command, by cargo install
    Rust,
    /// The Python package, by pip install
    Python,
}

/// Installs the last commit from git and the working tree from packages, and trains with each.
pub fn run(root: &Path, part: Option<Part>) -> Result<()> {
    let workspace = Workspace::read(root)?;
    // Outside the workspace, or Cargo would take the unpacked crates for stray members.
    let scratch = env::temp_dir().join(format!("trpo-install-check-{}", process::id()));
    create(&scratch)?;
    let failed = || format!("the check failed in {}", scratch.display());
    if part != Some(Part::Python) {
        check(&workspace, &scratch).with_context(failed)?;
    }
    if part != Some(Part::Rust) {
        python::check(&workspace, &scratch).with_context(failed)?;
    }
    remove(&scratch)
}

fn check(workspace: &Workspace, scratch: &Path) -> Result<()> {
    // Packing takes seconds and building takes minutes, so a bad package should fail first.
    let sources = scratch.join("sources");
    workspace.unpack(&sources)?;

    let prefix = scratch.join("from-git");
    output(workspace.install(scratch, &prefix).args(["--git", &workspace.url(), RUNNER]))?;
    println!("From git: return {:.1}", train(&prefix.join("bin"), &scratch.join("first"))?);

    let prefix = scratch.join("from-packages");
    let runner = workspace.crates.iter().find(|package| package.name == RUNNER);
    let runner = sources.join(runner.with_context(|| format!("{RUNNER} is not publishable"))?.stem());
    let patches = workspace.patches(&sources);
    // The packaged lock file expects our crates in the registry. This rewrites only those entries,
    // so Burn keeps its version and need not be built again.
    output(cargo(&runner).args(["update", "--workspace"]).args(&patches))?;
    output(workspace.install(scratch, &prefix).arg("--path").arg(&runner).args(&patches))?;
    remove(&sources)?;
    println!("From packages: return {:.1}", train(&prefix.join("bin"), &scratch.join("second"))?);
    Ok(())
}

struct Crate {
    name: String,
    version: String,
}

impl Crate {
    /// The name of its archive, and of the folder inside.
    fn stem(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }
}

struct Workspace<'a> {
    root: &'a Path,
    /// The target folder that all installs share.
    target: PathBuf,
    /// The members that may be published.
    crates: Vec<Crate>,
}

impl<'a> Workspace<'a> {
    fn read(root: &'a Path) -> Result<Self> {
        let metadata = output(cargo(root).args(["metadata", "--no-deps", "--format-version", "1"]))?;
        let metadata: Value = serde_json::from_str(&metadata)?;
        let text = |object: &Value, key: &str| {
            object[key].as_str().map(str::to_owned).with_context(|| format!("cargo metadata gave no `{key}`"))
        };
        let crates = metadata["packages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|package| package["publish"].is_null())
            .map(|package| Ok(Crate { name: text(package, "name")?, version: text(package, "version")? }))
            .collect::<Result<_>>()?;
        Ok(Self {
            root,
            target: Path::new(&text(&metadata, "target_directory")?).join("install-check"),
            crates,
        })
    }

    fn url(&self) -> String {
        format!("file://{}", self.root.display())
    }

    /// Packages every crate, and unpacks it into the new folder `sources`.
    fn unpack(&self, sources: &Path) -> Result<()> {
        // The install is the verification, and `cargo package` would build Burn again for its own.
        output(
            cargo(self.root)
                .args(["package", "--locked", "--no-verify", "--allow-dirty", "--target-dir"])
                .arg(&self.target)
                .args(self.crates.iter().flat_map(|package| ["--package", &package.name])),
        )?;
        create(sources)?;
        for stem in self.crates.iter().map(Crate::stem) {
            let archive = self.target.join("package").join(format!("{stem}.crate"));
            // Archives carry a fixed date, which without `-m` could pass a stale build as fresh.
            output(Command::new("tar").arg("-xzmf").arg(&archive).current_dir(sources))?;
            let bytes = fs::metadata(&archive)?.len();
            ensure!(
                bytes <= LARGEST_PACKAGE_BYTES,
                "{stem} packs to {bytes} bytes; exclude what it does not need"
            );
            for file in IN_EVERY_PACKAGE {
                ensure!(sources.join(&stem).join(file).is_file(), "the package {stem} lacks {file}");
            }
        }
        Ok(())
    }

    /// Cargo's arguments for taking the runner's siblings from `sources` in place of the registry.
    fn patches(&self, sources: &Path) -> Vec<String> {
        let patch = |package: &Crate| {
            let path = toml::Value::from(sources.join(package.stem()).display().to_string());
            format!("--config=patch.crates-io.{}.path={path}", package.name)
        };
        self.crates.iter().filter(|package| package.name != RUNNER).map(patch).collect()
    }

    /// `cargo install` into `prefix`, still without its source.
    fn install(&self, folder: &Path, prefix: &Path) -> Command {
        let mut command = cargo(folder);
        command.args(["install", "--locked", "--root"]).arg(prefix).arg("--target-dir").arg(&self.target);
        command
    }
}

/// The return that the `trpo` among `programs` reaches in the new folder `folder`, if it learns.
fn train(programs: &Path, folder: &Path) -> Result<f64> {
    let mut trpo = Command::new(programs.join(format!("trpo{EXE_SUFFIX}")));
    train_as_a_user(trpo.args(["train", "--steps", "20k", "--json"]), folder)
}

fn train_as_a_user(command: &mut Command, folder: &Path) -> Result<f64> {
    create(folder)?;
    // `cargo xtask` sets the first, and either could lead back to the checkout.
    command.env_remove("CARGO_MANIFEST_DIR").env_remove("PYTHONPATH");
    learned_return(&output(command.current_dir(folder))?)
}

fn learned_return(printed: &str) -> Result<f64> {
    let summary: Option<Value> = serde_json::from_str(printed).ok();
    let score = summary.and_then(|summary| summary["eval_return"].as_f64());
    let score = score.with_context(|| format!("trpo printed no `eval_return` in {printed:?}"))?;
    ensure!(score >= LEARNED_RETURN, "trpo did not learn: its return is {score}, under {LEARNED_RETURN}");
    Ok(score)
}

fn create(folder: &Path) -> Result<()> {
    fs::create_dir(folder).with_context(|| format!("cannot create {}", folder.display()))
}

fn remove(folder: &Path) -> Result<()> {
    fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_high_return_counts_as_learning() {
        assert_eq!(learned_return("{\"eval_return\": 480.5}\n").ok(), Some(480.5));
        for printed in [r#"{"eval_return": 22}"#, r#"{"eval_return": null}"#, "[]", "return 500", ""] {
            assert!(learned_return(printed).is_err(), "{printed}");
        }
    }
}
