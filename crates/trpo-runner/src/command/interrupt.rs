//! Ctrl-C, and the SIGTERM with which Slurm and Kubernetes end a job.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::say;
use crate::{Error, Metrics, Observer, Trainer};

/// Ends the run after the iteration in which a signal comes. A second Ctrl-C exits at once, which a run folder
/// survives as it does any kill. A second SIGTERM does not, since `timeout` and schedulers send several.
pub struct Interrupt {
    /// The last signal's number, or 0.
    signal: Arc<AtomicUsize>,
}

impl Interrupt {
    /// Only a process that `speaks` says that it is stopping.
    pub fn listen(speaks: bool) -> Self {
        let signal = Arc::new(AtomicUsize::new(0));
        let seen = signal.clone();
        let on_ctrl_c = move || match seen.swap(SIGINT as usize, Ordering::Relaxed) {
            0 if speaks => say("\nStopping after this iteration. Ctrl-C again exits at once."),
            0 => {}
            _ => std::process::exit(exit_status(SIGINT as usize).into()),
        };
        if let Err(cause) = ctrlc::set_handler(on_ctrl_c) {
            say(format_args!("Ctrl-C will exit without saving: {cause}"));
        }
        // ctrlc would take SIGHUP along with it, and so undo `nohup`.
        if let Err(cause) = signal_hook::flag::register_usize(SIGTERM, signal.clone(), SIGTERM as usize) {
            say(format_args!("SIGTERM will exit without saving: {cause}"));
        }
        Self { signal }
    }

    pub fn has_come(&self) -> bool {
        self.signal.load(Ordering::Relaxed) != 0
    }

    /// The exit status of a run that was stopped. If another rank got the signal, that was SIGTERM.
    pub fn status(&self) -> u8 {
        exit_status(if self.has_come() { self.signal.load(Ordering::Relaxed) } else { SIGTERM as usize })
    }
}

/// As a shell reports a process that the signal has killed.
fn exit_status(signal: usize) -> u8 {
    128 + signal as u8
}

impl Observer for Interrupt {
    fn iteration(&mut self, _: &Trainer, _: &Metrics) -> Result<ControlFlow<()>, Error> {
        Ok(if self.has_come() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
