use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::{Error, Metrics, Observer, Trainer};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use super::say;

/// A progress bar on a terminal; elsewhere, a line for each tenth of the run, and two a minute at least.
pub struct Progress {
    bar: ProgressBar,
    total: u64,
    tenths_told: u64,
    last_told: Instant,
}

impl Progress {
    pub fn new(total: u64) -> Self {
        let bar = ProgressBar::new(total);
        if let Ok(style) = ProgressStyle::with_template("{bar:20} {percent:>3}%  {wide_msg}") {
            bar.set_style(style);
        }
        Self { bar, total, tenths_told: 0, last_told: Instant::now() }
    }
}

impl Observer for Progress {
    fn iteration(&mut self, trainer: &Trainer, metrics: &Metrics) -> Result<ControlFlow<()>, Error> {
        let (steps, speed) = (metrics.steps.min(self.total), metrics.steps as f64 / metrics.seconds);
        let left = HumanDuration(
            Duration::try_from_secs_f64((self.total - steps) as f64 / speed).unwrap_or_default(),
        );
        let score = trainer.summary().training_return().map_or("-".to_owned(), |score| format!("{score:.1}"));
        let message =
            format!("return {score:>7}  KL {:.4}  {speed:>7.0} steps/s  {left:#} left", metrics.step.kl);
        let tenths = (10.0 * steps as f64 / self.total as f64) as u64;
        if self.bar.is_hidden() && (tenths > self.tenths_told || self.last_told.elapsed().as_secs() >= 30) {
            (self.tenths_told, self.last_told) = (tenths, Instant::now());
            say(format_args!("{:>3}%  {message}", (100.0 * steps as f64 / self.total as f64) as u64));
        }
        self.bar.set_message(message);
        self.bar.set_position(steps);
        Ok(ControlFlow::Continue(()))
    }

    fn finish(&mut self, _trainer: &Trainer) -> Result<(), Error> {
        self.bar.abandon();
        Ok(())
    }
}
