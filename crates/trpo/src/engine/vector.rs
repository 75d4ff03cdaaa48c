use std::borrow::Cow;

use burn::tensor::{Device, Tensor, TensorData};

use super::Scalar;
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
            *self = (self.on(&device) * factor.on(&device)).into();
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
                // On WGPU, `sum` adds atomically, in no fixed order, so a run would not repeat.
                Scalar::on_device((self.on(&tensor.device()) * other.on(&tensor.device())).sum_dim(0))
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
            *self = (self.on(&device) + other.on(&device) * scale.on(&device)).into();
        }
    }

    pub(crate) fn values(&self) -> Result<Cow<'_, [f32]>, Error> {
        match &self.0 {
            Storage::Host(values) => Ok(Cow::Borrowed(values)),
            Storage::Device(tensor) => match tensor.clone().try_into_vec_as() {
                Ok(values) => Ok(Cow::Owned(values)),
                Err(error) => Err(Error::Device(format!("the device failed: {error}"))),
            },
        }
    }

    /// Reads the only element.
    pub(crate) fn number(&self) -> Result<f64, Error> {
        Ok(self.values()?[0].into())
    }

    pub(super) fn on(&self, device: &Device) -> Tensor<1> {
        let device = &device.clone().without_autodiff();
        match &self.0 {
            Storage::Host(values) => {
                Tensor::from_data(TensorData::new(values.clone(), [values.len()]), device)
            }
            Storage::Device(tensor) => tensor.clone().to_device(device),
        }
    }

    fn device(&self) -> Option<Device> {
        match &self.0 {
            Storage::Host(_) => None,
            Storage::Device(tensor) => Some(tensor.device()),
        }
    }
}
