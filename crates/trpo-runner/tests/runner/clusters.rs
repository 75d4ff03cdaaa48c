//! Schedulers and shared file systems.

use std::process::Command;

use crate::fixtures::{Sandbox, finish};
use crate::interruptions::{RUN, Training, assert_resumes_exactly};

#[test]
fn sigterm_saves_as_ctrl_c_does_however_often_it_comes_and_nohup_holds() {
    let sandbox = Sandbox::new("sigterm");
    let arguments =
        format!("{RUN} --steps 1e12 --set checkpoint_seconds=1e9 --set critic.epochs=300 --out a");
    let mut nohup = Command::new("nohup");
    nohup.arg(env!("CARGO_BIN_EXE_trpo")).args(arguments.split(' ')).current_dir(&sandbox.0);
    let mut training = Training::start(nohup.stdin(std::process::Stdio::null()));
    training.send("HUP");
    while sandbox.bytes("a/metrics.jsonl").is_empty() {
        assert!(training.child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    training.send("TERM");
    training.send("TERM");
    let advice = training.message_with("resume a");
    assert_eq!(training.child.wait().unwrap().code(), Some(143));
    let steps = trpo_runner::StoredRun::open(sandbox.0.join("a")).unwrap().summary().steps;
    assert!(
        advice.contains(&format!("after {steps} steps"))
            && sandbox.metrics("a").pop().unwrap()["steps"] == steps
    );
}

#[test]
fn without_locks_it_trains_and_a_run_that_is_taken_over_gives_way() {
    let sandbox = Sandbox::new("no-locks");
    // ENOLCK, and the kernel's own ENOTSUPP, which some network file systems let out.
    for code in [37, 524] {
        sandbox.write(
            "flock.c",
            format!("#include <errno.h>\nint flock(int f, int o) {{ errno = {code}; return -1; }}"),
        );
        let compiled = finish(
            Command::new("cc")
                .args(["-shared", "-fPIC", "-o", "flock.so", "flock.c"])
                .current_dir(&sandbox.0),
        );
        assert_eq!(compiled.status, 0, "{}", compiled.stderr);
        let start = |arguments: String| {
            Training::start(sandbox.command(&arguments).env("LD_PRELOAD", sandbox.0.join("flock.so")))
        };
        let mut first = start(format!("{RUN} --steps 1e12 --set checkpoint_seconds=1e9 --out {code}"));
        while sandbox.bytes(&format!("{code}/metrics.jsonl")).is_empty() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        first.send("STOP");
        let logged = sandbox.bytes(&format!("{code}/metrics.jsonl"));
        let mut second = start(format!("resume {code}"));
        // Its first message is of the iterations that it does again.
        second.message_with("Resuming");
        second.send("TERM");
        assert_eq!(second.child.wait().unwrap().code(), Some(143));
        let taken_over = sandbox.files(code.to_string());

        first.send("CONT");
        first.message_with(&format!("{code}-recovered-1"));
        drop(first);
        assert!(sandbox.bytes(&format!("{code}-recovered-1/metrics.jsonl")).starts_with(&logged));
        assert!(sandbox.files(code.to_string()) == taken_over);
        assert_resumes_exactly(&sandbox, &code.to_string());
    }
}

#[test]
fn siblings_from_another_launcher_are_refused() {
    let sandbox = Sandbox::new("launchers");
    for (variables, is_refused) in [
        ("SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4", true),
        ("SLURM_NTASKS=4 SLURM_PROCID=3", true),
        ("PMI_SIZE=2 PMI_RANK=0", true),
        ("PMIX_RANK=1", true),
        // A batch script, an interactive shell, one task of a larger job, `mpirun -n 1`, and separate runs.
        ("SLURM_NTASKS=4 SLURM_PROCID=0", false),
        ("SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=4294967290", false),
        ("SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=1", false),
        ("SLURM_STEP_NUM_TASKS=4 OMPI_COMM_WORLD_SIZE=1", false),
        ("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 TRPO_SEPARATE_RUNS=1", false),
    ] {
        let pairs = variables.split(' ').map(|pair| pair.split_once('=').unwrap());
        let finished = finish(sandbox.command(&format!("{RUN} --steps 1")).envs(pairs));
        assert_eq!(
            (finished.status, finished.stderr.contains("mpirun")),
            (2 * i32::from(is_refused), is_refused),
            "{variables}"
        );
    }
}
