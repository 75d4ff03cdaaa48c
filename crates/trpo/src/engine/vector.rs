use std::borrow::Cow;

use burn::backend::Dispatch;
use burn::tensor::{Device, Tensor};
use trpo_graph::Reduction;

use super::Scalar;
use super::transfer::{read, upload};
use crate::Error;

/// A vector in parameter space, in host memory or on a Burn device.
///
/// Arithmetic stays on the device, and takes host operands there. Only reading waits for it.
#[derive(Clone, Debug)]
pub struct Vector(Storage);

#[derive(Clone, Debug)]
enum Storage {
    Host(Vec<f32>),
    Device(Box<Tensor<1>>),
}

impl From<Vec<f32>> for Vector {
    fn from(values: Vec<f32>) -> Self {
        Self(Storage::Host(values))
    }
}

impl From<Tensor<1>> for Vector {
    fn from(tensor: Tensor<1>) -> Self {
        Self(Storage::Device(Box::new(tensor.without_autodiff())))
    }
}

impl Vector {
    /// How many elements it has.
    pub fn size(&self) -> usize {
        match &self.0 {
            Storage::Host(values) => values.len(),
            Storage::Device(tensor) => tensor.dims()[0],
        }
    }

    /// Reads the elements.
    pub fn to_vec(&self) -> Result<Vec<f32>, Error> {
        self.values().map(Cow::into_owned)
    }

    /// Zeros, of the same size and in the same place.
    pub fn zeros_like(&self) -> Self {
        match &self.0 {
            Storage::Host(values) => vec![0.0; values.len()].into(),
            Storage::Device(tensor) => tensor.zeros_like().into(),
        }
    }

    /// The vector times a number.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.scale(&factor.into());
        self
    }

    /// self ← factor · self
    pub fn scale(&mut self, factor: &Scalar) {
        if let (Storage::Host(values), Some(factor)) = (&mut self.0, factor.known()) {
            values.iter_mut().for_each(|value| *value *= factor as f32);
        } else if let Some(device) = self.device().or(factor.device()) {
            *self = factor.times(self.on(&device)).into();
        }
    }

    /// self + factor · other
    ///
    /// # Panics
    ///
    /// If the sizes differ.
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        let mut sum = self.clone();
        sum.add_scaled(&factor.into(), other);
        sum
    }

    /// The inner product.
    ///
    /// # Panics
    ///
    /// If the sizes differ.
    pub fn dot(&self, other: &Self) -> Scalar {
        assert_eq!(self.size(), other.size(), "vectors of different sizes");
        match (&self.0, &other.0) {
            (Storage::Host(a), Storage::Host(b)) => trpo_cpu::vector::dot(a, b).into(),
            (Storage::Device(tensor), _) | (_, Storage::Device(tensor)) => {
                Scalar::on_device(sum_along(self.on(&tensor.device()) * other.on(&tensor.device()), 0))
            }
        }
    }

    /// self ← self + scale · other
    ///
    /// # Panics
    ///
    /// If the sizes differ.
    pub fn add_scaled(&mut self, scale: &Scalar, other: &Self) {
        assert_eq!(self.size(), other.size(), "vectors of different sizes");
        if let (Storage::Host(y), Some(scale), Storage::Host(x)) = (&mut self.0, scale.known(), &other.0) {
            trpo_cpu::vector::add_scaled(y, scale as f32, x);
        } else if let Some(device) = self.device().or(other.device()).or(scale.device()) {
            *self = (self.on(&device) + scale.times(other.on(&device))).into();
        }
    }

    pub(crate) fn values(&self) -> Result<Cow<'_, [f32]>, Error> {
        match &self.0 {
            Storage::Host(values) => Ok(Cow::Borrowed(values)),
            Storage::Device(tensor) => read(Tensor::clone(tensor)).map(Cow::Owned),
        }
    }

    /// One of its elements, which stays where it is.
    pub(crate) fn element(&self, index: usize) -> Scalar {
        match &self.0 {
            Storage::Host(values) => f64::from(values[index]).into(),
            Storage::Device(tensor) => Scalar::on_device(tensor.clone().narrow(0, index, 1)),
        }
    }

    pub(super) fn on(&self, device: &Device) -> Tensor<1> {
        let device = &device.clone().without_autodiff();
        match &self.0 {
            Storage::Host(values) => upload(values.clone(), [values.len()], device),
            Storage::Device(tensor) => tensor.clone().to_device(device),
        }
    }

    pub(super) fn device(&self) -> Option<Device> {
        match &self.0 {
            Storage::Host(_) => None,
            Storage::Device(tensor) => Some(tensor.device()),
        }
    }
}

pub(super) fn sum_along<const D: usize>(tensor: Tensor<D>, axis: usize) -> Tensor<D> {
    Tensor::from_dispatch(Reduction::Sum.in_stages::<Dispatch>(tensor.into_dispatch(), axis))
}
