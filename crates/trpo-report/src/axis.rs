//! A linear or logarithmic axis with ticks at round numbers.

use crate::text;

/// Values beyond this are drawn at the edge, so that no span overflows.
const LARGEST: f64 = 1e300;

pub struct Axis {
    low: f64,
    high: f64,
    step: f64,
    /// Whether the other fields are powers of ten.
    logarithmic: bool,
}

impl Axis {
    /// The smallest axis that holds `values`, or 0 to 1 if there are none.
    pub fn holding(values: impl Iterator<Item = f64>) -> Self {
        let ends = values.map(|value| value.clamp(-LARGEST, LARGEST)).map(|value| (value, value));
        let (mut low, mut high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
        let size = low.abs().max(high.abs());
        if size < 1.0 / LARGEST {
            (low, high) = (0.0, 1.0);
        } else if high - low < 1e-4 * size {
            (low, high) = (low - 0.1 * size, high + 0.1 * size);
        }
        let least = (high - low) / 5.5;
        let unit = 10_f64.powf(least.log10().floor());
        let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * unit >= least);
        Self { low, high, step: factor.unwrap_or(10.0) * unit, logarithmic: false }
    }

    /// Whole powers of ten that hold the positive `values`. The others lie at its lower end.
    pub fn logarithmic(values: impl Iterator<Item = f64>) -> Self {
        let powers = values.filter(|&value| value > 0.0).map(f64::log10);
        let axis = Self::holding(powers.flat_map(|power| [power.floor(), power.ceil()]));
        Self { step: axis.step.max(1.0), logarithmic: true, ..axis }.rounded()
    }

    /// Widens the axis to begin and end on a tick.
    pub fn rounded(self) -> Self {
        let Self { low, high, step, .. } = self;
        Self { low: (low / step + 1e-6).floor() * step, high: (high / step - 1e-6).ceil() * step, ..self }
    }

    /// Where `value` lies, from 0 to 1.
    pub fn place(&self, value: f64) -> f64 {
        self.share(if self.logarithmic { value.max(0.0).log10() } else { value })
    }

    fn share(&self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// Each tick's place and label.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let first = (self.low / self.step - 1e-6).ceil() as i64;
        let last = (self.high / self.step + 1e-6).floor() as i64;
        (first..=last)
            .map(|index| index as f64 * self.step)
            .map(|value| (self.share(value), self.label(value)))
    }

    fn label(&self, value: f64) -> String {
        // Just enough places to tell neighbouring ticks apart.
        let scaled =
            |unit: f64| text::decimal(value / unit, (-(self.step / unit).log10() - 1e-6).ceil() as usize);
        match self.low.abs().max(self.high.abs()) {
            _ if self.logarithmic && value.abs() <= 3.0 => text::number(10_f64.powf(value)),
            _ if self.logarithmic => format!("1e{value:.0}"),
            _ if value == 0.0 => "0".to_owned(),
            1e-3..1e4 => scaled(1.0),
            1e4..1e6 => scaled(1e3) + "k",
            1e6..1e9 => scaled(1e6) + "M",
            size => {
                let exponent = size.log10().floor();
                format!("{}e{exponent}", scaled(10_f64.powf(exponent)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_distinct_at_any_scale() {
        for (low, high, expected) in [
            (21.0, 500.0, "0 100 200 300 400 500"),
            (0.0, 0.01, "0 0.002 0.004 0.006 0.008 0.01"),
            (-1.0, 0.97, "-1 -0.5 0 0.5 1"),
            (-200.0, -200.0, "-220 -210 -200 -190 -180"),
            (0.0, 0.0, "0 0.2 0.4 0.6 0.8 1"),
            (0.0, 2e6, "0 0.5M 1M 1.5M 2M"),
            (0.0, 1.4e-6, "0 0.5e-6 1e-6 1.5e-6"),
            (f64::MIN, f64::MAX, "-1e300 -0.5e300 0 0.5e300 1e300"),
        ] {
            let axis = Axis::holding([low, high].into_iter()).rounded();
            assert_eq!(axis.ticks().map(|tick| tick.1).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
