use std::ops::{Add, Div, Mul, Neg};

use burn::tensor::{Device, Tensor};

use super::transfer::read;
use crate::Error;

/// A number on the host, or one that is still on the device that computed it.
#[derive(Clone, Debug)]
pub struct Scalar(Storage);

#[derive(Clone, Debug)]
enum Storage {
    Host(f64),
    Device(Box<Tensor<1>>),
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self(Storage::Host(value))
    }
}

impl Scalar {
    /// The number, waiting for the device if need be.
    pub fn read(&self) -> Result<f64, Error> {
        Self::read_all([self]).map(|[value]| value)
    }

    /// Several numbers, for one wait.
    pub fn read_all<const N: usize>(scalars: [&Self; N]) -> Result<[f64; N], Error> {
        let Some(device) = scalars.iter().find_map(|scalar| scalar.device()) else {
            return Ok(scalars.map(|scalar| scalar.known().unwrap_or(f64::NAN)));
        };
        let values = read(Tensor::cat(scalars.map(|scalar| scalar.on(&device)).into(), 0))?;
        Ok(std::array::from_fn(|index| values[index].into()))
    }

    /// The square root.
    pub fn sqrt(&self) -> Self {
        self.combine(self, |x, _| x.sqrt(), |x, _| x.sqrt())
    }

    /// The smaller of two numbers.
    pub fn min(&self, other: &Self) -> Self {
        self.combine(other, f64::min, Tensor::min_pair)
    }

    /// The number, if it can be had without waiting.
    pub(crate) fn known(&self) -> Option<f64> {
        match self.0 {
            Storage::Host(value) => Some(value),
            Storage::Device(_) => None,
        }
    }

    /// One if self > other, otherwise (NaN included) zero.
    pub(crate) fn exceeds(&self, other: &Self) -> Self {
        self.combine(other, |a, b| f64::from(a > b), |a, b| a.greater(b).float())
    }

    /// Zero where `condition` is zero, even in place of NaN.
    pub(crate) fn only_if(&self, condition: &Self) -> Self {
        self.combine(
            condition,
            |x, c| if c == 0.0 { 0.0 } else { x },
            |x, c| x.mask_fill(c.equal_elem(0.0), 0.0),
        )
    }

    pub(super) fn on_device(tensor: Tensor<1>) -> Self {
        Self(Storage::Device(Box::new(tensor)))
    }

    pub(super) fn on(&self, device: &Device) -> Tensor<1> {
        match &self.0 {
            Storage::Host(value) => Tensor::full([1], *value, device),
            Storage::Device(tensor) => Tensor::clone(tensor),
        }
    }

    pub(super) fn times(&self, vector: Tensor<1>) -> Tensor<1> {
        match &self.0 {
            Storage::Host(value) => vector * *value,
            Storage::Device(tensor) => vector * Tensor::clone(tensor),
        }
    }

    pub(super) fn device(&self) -> Option<Device> {
        match &self.0 {
            Storage::Host(_) => None,
            Storage::Device(tensor) => Some(tensor.device()),
        }
    }

    fn combine(
        &self,
        other: &Self,
        host: fn(f64, f64) -> f64,
        device: fn(Tensor<1>, Tensor<1>) -> Tensor<1>,
    ) -> Self {
        match (&self.0, &other.0) {
            (Storage::Host(a), Storage::Host(b)) => host(*a, *b).into(),
            (Storage::Device(tensor), _) | (_, Storage::Device(tensor)) => {
                Self::on_device(device(self.on(&tensor.device()), other.on(&tensor.device())))
            }
        }
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident),*) => {$(
        impl $operator for &Scalar {
            type Output = Scalar;

            fn $method(self, other: Self) -> Scalar {
                self.combine(other, $operator::$method, $operator::$method)
            }
        }
    )*};
}

operators!(Add::add, Mul::mul, Div::div);

impl Neg for Scalar {
    type Output = Self;

    fn neg(self) -> Self {
        match self.0 {
            Storage::Host(value) => (-value).into(),
            Storage::Device(tensor) => Self::on_device(-*tensor),
        }
    }
}
