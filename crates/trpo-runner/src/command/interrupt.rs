use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Metrics, Observer, Trainer};

use super::say;

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 130;

static PRESSED: AtomicBool = AtomicBool::new(false);

/// Ends the run after the iteration in which Ctrl-C is pressed. A second Ctrl-C exits at once, which
/// a run folder survives as it does any kill.
pub struct Interrupt;

impl Interrupt {
    pub fn listen() -> Self {
        let handler = || match PRESSED.swap(true, Ordering::Relaxed) {
            false => say("\nStopping after this iteration. Ctrl-C again exits at once."),
            true => std::process::exit(INTERRUPTED.into()),
        };
        if let Err(cause) = ctrlc::set_handler(handler) {
            say(format_args!("Ctrl-C will exit without saving: {cause}"));
        }
        Self
    }

    pub fn pressed(&self) -> bool {
        PRESSED.load(Ordering::Relaxed)
    }
}

impl Observer for Interrupt {
    fn iteration(&mut self, _: &Trainer, _: &Metrics) -> Result<ControlFlow<()>, Error> {
        Ok(if self.pressed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
