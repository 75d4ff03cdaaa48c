//! How a run's return moved, measured against its own noise, since rewards have no common scale.

use crate::history::Quantity;
use crate::run::Run;

/// Landmarks of the training return.
pub struct Progress {
    /// The mean of the first three returns.
    pub start: f64,
    /// The best mean over any tenth of the run.
    pub best: f64,
    /// The mean over the last tenth.
    pub end: f64,
    /// σ of one iteration's return: √(mean (rᵢ₊₁ − rᵢ)² / 2), which a slow trend barely affects.
    noise: f64,
    /// Whether the last quarter beats the first by three standard errors.
    trends_up: bool,
}

impl Progress {
    /// `None` if no episode ended.
    pub fn of(run: &Run) -> Option<Self> {
        let returns = run.history.values(Quantity::Return);
        let start = run.first_return.get()?;
        let mut tenths = returns.windows(returns.len().div_ceil(10).max(1)).map(mean);
        let end = tenths.next_back()?;
        let noise = (run.return_jumps.get().unwrap_or(0.0) / 2.0).sqrt();
        let quarter = returns.len().div_ceil(4);
        let rise = mean(&returns[returns.len() - quarter..]) - mean(&returns[..quarter]);
        let standard_error = noise * (8.0 / run.returns() as f64).sqrt();
        let trends_up = rise > 3.0 * standard_error;
        Some(Self { start, best: tenths.fold(end, f64::max), end, noise, trends_up })
    }

    pub fn improved(&self) -> bool {
        self.end - self.start > 2.0 * self.noise || self.trends_up
    }

    /// Whether it improved by more than a wrecked policy's drift, which can pass for a trend.
    pub fn clearly_improved(&self) -> bool {
        self.improved() && self.end - self.start > (4.0 * self.noise).min(0.5 * self.start.abs())
    }

    /// Whether it lost over half of what it had gained, and more than chance explains.
    pub fn fell(&self) -> bool {
        let allowed = (0.5 * (self.best - self.start)).max(3.0 * self.noise).max(0.1 * self.best.abs());
        self.best - self.end > allowed
    }

    /// Whether `value` is clearly short of the best that the run reached.
    pub fn is_short_of_best(&self, value: f64) -> bool {
        self.best - value > (0.1 * (self.best - self.start)).max(0.05 * self.best.abs())
    }
}

/// The level that the return held and then lost for good, if it did.
///
/// [`Progress::fell`] misses a sudden fall: a mean over a tenth blurs a short peak, and the fall
/// itself counts as noise. So this takes the peak from few returns, and asks for a larger loss.
pub fn collapsed_from(run: &Run) -> Option<f64> {
    let returns = run.history.values(Quantity::Return);
    if returns.len() < 6 {
        return None;
    }
    let (opening, jumps) = (run.opening_return?, run.return_jumps.count as f64);
    let other_jumps = (run.return_jumps.get()? * jumps - run.largest_jump).max(0.0) / (jumps - 1.0);
    let chance = 4.0 * (other_jumps / 2.0).sqrt();
    // The least of three in a row, so that one lucky episode is no peak.
    let held = returns.windows(3).map(|three| three[0].min(three[1]).min(three[2])).reduce(f64::max)?;
    let peak = match run.starts_trained() {
        true => held.max(opening),
        false => Some(held).filter(|held| held - opening > chance)?,
    };
    let allowed = 0.5 * peak.abs().max(peak - opening);
    let last = &returns[returns.len() - returns.len().div_ceil(10).max(3)..];
    (peak - mean(last) > chance && last.iter().all(|value| peak - value > allowed)).then_some(peak)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
