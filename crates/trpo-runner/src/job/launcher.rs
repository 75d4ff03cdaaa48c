//! What the program that started this process says of its siblings, in environment variables.

use crate::Error;
use crate::error::usage;

/// Says that the siblings are meant to be separate runs.
const SEPARATE: &str = "TRPO_SEPARATE_RUNS";
const OPEN_MPI: &str = "OMPI_COMM_WORLD_SIZE";
/// Slurm numbers a batch script and an interactive shell from here up. Neither has siblings.
const SPECIAL_STEPS: u64 = 0xffff_fff0;

/// How many processes Open MPI's `mpirun` has started.
pub(super) fn ranks() -> usize {
    number(OPEN_MPI).unwrap_or(1).max(1) as usize
}

/// How many of those are on this machine.
pub(super) fn ranks_here() -> usize {
    number("OMPI_COMM_WORLD_LOCAL_SIZE").unwrap_or(1).max(1) as usize
}

/// Refuses to be one of several processes that another launcher has started, since each would train the same run.
pub(crate) fn refuse_other_launchers() -> Result<(), Error> {
    // `mpirun` decides, also where it was itself started by `srun`.
    if number(OPEN_MPI).is_some() || std::env::var_os(SEPARATE).is_some() {
        return Ok(());
    }
    let above = |least: u64, variable: &&str| number(variable).is_some_and(|value| value > least);
    let in_step = number("SLURM_STEP_ID").is_some_and(|step| step < SPECIAL_STEPS);
    // A batch script has the job's count too, though it runs once.
    let of_slurm =
        if number("SLURM_STEP_NUM_TASKS").is_some() { "SLURM_STEP_NUM_TASKS" } else { "SLURM_NTASKS" };
    let sizes = ["PMI_SIZE", "MV2_COMM_WORLD_SIZE", "PALS_LOCAL_SIZE"].into_iter();
    let mut sizes = sizes.chain((in_step || of_slurm != "SLURM_NTASKS").then_some(of_slurm));
    let mut ranks = ["SLURM_PROCID", "PMI_RANK", "PMIX_RANK", "PALS_RANKID"].into_iter();
    match sizes.find(|size| above(1, size)).or_else(|| ranks.find(|rank| above(0, rank))) {
        None => Ok(()),
        Some(variable) => Err(usage(format!(
            "{variable} shows that `srun` or another MPI's launcher has started several processes, and each would \
             train alone. To share one run, start it with Open MPI's `mpirun`. If each has its own seed and folder, \
             set {SEPARATE}=1"
        ))),
    }
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.parse().ok()
}
