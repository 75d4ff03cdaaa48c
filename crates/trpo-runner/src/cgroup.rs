//! The limits that Linux's control groups set on this process, as a container or a scheduler's job has them.
//!
//! Slurm puts a task several groups below the one that has the job's limits, so every ancestor counts.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// The folder of each group that holds the process, in both versions of the interface.
pub(crate) struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    /// On other systems there are none.
    pub(crate) fn of_this_process() -> Self {
        Self::new(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").unwrap_or_default())
    }

    /// Each line of `membership` is a number, the controllers and a path. Version 2 names no controllers.
    fn new(root: &Path, membership: &str) -> Self {
        let groups = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let folders = groups.flat_map(|(controllers, path)| {
            // A container sees its own group as the root, though the path may still be the host's.
            Path::new(path.trim_start_matches('/'))
                .ancestors()
                .map(move |group| root.join(controllers).join(group))
        });
        Self(folders.collect())
    }

    /// The bytes that they may use.
    pub(crate) fn memory(&self) -> Option<u64> {
        self.values(&["memory.max", "memory.limit_in_bytes"]).filter_map(|bytes| bytes.parse().ok()).min()
    }

    /// The cores that all their processes share.
    pub(crate) fn cores(&self) -> Option<usize> {
        let sets =
            self.values(&["cpuset.cpus.effective", "cpuset.effective_cpus"]).filter_map(|list| count(&list));
        let quotas = self.0.iter().filter_map(|folder| {
            let read = |name: &str| read_to_string(folder.join(name)).ok();
            let text =
                read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
            let mut numbers = text.split_whitespace().map(|number| number.parse::<usize>().ok());
            numbers.next()??.checked_div(numbers.next()??)
        });
        sets.chain(quotas).min().map(|cores| cores.max(1))
    }

    fn values(&self, names: &[&str]) -> impl Iterator<Item = String> {
        let files = self.0.iter().flat_map(move |folder| names.iter().map(|name| folder.join(name)));
        files.filter_map(|file| Some(read_to_string(file).ok()?.trim().to_owned()))
    }
}

/// The cores in a list such as `0-3,8`.
fn count(list: &str) -> Option<usize> {
    let of_range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)? + 1)
    };
    list.split(',').map(of_range).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(name: &str, membership: &str, files: &[(&str, &str)]) -> (Option<u64>, Option<usize>) {
        let root = std::env::temp_dir().join(format!("trpo-{name}-{}", std::process::id()));
        for (file, text) in files {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), format!("{text}\n")).unwrap();
        }
        let groups = Cgroups::new(&root, membership);
        let limits = (groups.memory(), groups.cores());
        std::fs::remove_dir_all(root).unwrap();
        limits
    }

    #[test]
    fn a_slurm_task_has_its_jobs_limits() {
        let files = [
            ("cpuset.cpus.effective", "0-127"),
            ("slurm/job_7/memory.max", "4294967296"),
            ("slurm/job_7/cpuset.cpus.effective", "0-3,64-66,70"),
            ("slurm/job_7/cpu.max", "max 100000"),
            ("slurm/job_7/step_0/task_0/memory.max", "max"),
            ("slurm/job_8/memory.max", "1024"),
        ];
        assert_eq!(limits("slurm", "0::/slurm/job_7/step_0/task_0\n", &files), (Some(4 << 30), Some(8)));
    }

    #[test]
    fn version_1_is_read_too_and_in_a_container_that_sees_the_hosts_path() {
        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/slurm/job_7/memory.limit_in_bytes", "1000"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "250000"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000"),
        ];
        let membership = "4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/docker/abc\n";
        assert_eq!(limits("version-1", membership, &files), (Some(1000), Some(2)));
    }

    #[test]
    fn no_limit_is_none() {
        assert_eq!(
            limits("free", "0::/\n", &[("memory.max", "max"), ("cpu.max", "max 100000")]),
            (None, None)
        );
    }
}
