//! The batches and policies on which a Fisher product or an update is timed.

use std::fmt::{self, Display};
use std::num::NonZeroU64;

use clap::ValueEnum;

use super::WrongCall;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Module {
    /// Linear layers with tanh between them
    Mlp,
    /// One residual block with layer norm and GELU; its layers are input, width, output
    Residual,
}

pub struct Shape {
    pub rows: u64,
    pub layers: Vec<u64>,
    pub module: Module,
}

impl Shape {
    pub fn mlp(rows: u64, layers: &[u64]) -> Self {
        Self { rows, layers: layers.to_vec(), module: Module::Mlp }
    }

    pub fn residual(rows: u64, layers: [u64; 3]) -> Self {
        Self { rows, layers: layers.to_vec(), module: Module::Residual }
    }

    pub fn checked(rows: NonZeroU64, layers: &[NonZeroU64], module: Module) -> Result<Self, WrongCall> {
        let needed = match module {
            Module::Mlp if layers.len() < 2 => "at least two sizes, such as 17,64,64,6",
            Module::Residual if layers.len() != 3 => "three sizes for the residual module, such as 17,64,6",
            _ => {
                return Ok(Self {
                    rows: rows.get(),
                    layers: layers.iter().map(|size| size.get()).collect(),
                    module,
                });
            }
        };
        Err(WrongCall(format!("--layers needs {needed}")))
    }

    /// Humanoid's observations and actions, with wide layers.
    pub fn largest() -> Self {
        Self::mlp(25_000, &[348, 256, 256, 17])
    }

    pub fn standard() -> Vec<Self> {
        vec![
            Self::mlp(2_048, &[17, 64, 64, 6]),
            Self::mlp(25_000, &[17, 64, 64, 6]),
            Self::largest(),
            // The kernels are not tuned to the rest.
            Self::mlp(5_000, &[11, 100, 50, 25, 3]),
            Self::mlp(10_000, &[27, 128, 128, 8]),
            Self::mlp(777, &[5, 32, 32, 2]),
            Self::residual(10_000, [17, 64, 6]),
            Self::residual(4_096, [30, 128, 8]),
        ]
    }

    /// The flags that both our program and `fisher.py` take.
    pub fn arguments(&self) -> Vec<String> {
        let module = if self.module == Module::Mlp { "mlp" } else { "residual" };
        [&self.sizes()[..], &["--module", module].map(String::from)].concat()
    }

    /// Those of them that a whole update takes too.
    pub fn sizes(&self) -> [String; 4] {
        ["--rows", &self.rows.to_string(), "--layers", &self.joined(",")].map(String::from)
    }

    fn joined(&self, separator: &str) -> String {
        self.layers.iter().map(u64::to_string).collect::<Vec<_>>().join(separator)
    }
}

impl Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let module = if self.module == Module::Mlp { "" } else { "residual " };
        write!(formatter, "{} × {module}{}", self.rows, self.joined("-"))
    }
}
