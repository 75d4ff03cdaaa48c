//! The convolutions that turn an image into features.

use burn::module::{Module, Param};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::tensor::{Device, Tensor, TensorData};
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::Activation;
use crate::orthogonal::orthogonal;

/// An image among a row's values.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// The index of its first value.
    pub start: usize,
    /// The order of its values: planes, height, width, channels. An image with its channels first has
    /// them as planes, and a stack of colour frames has both.
    pub shape: [usize; 4],
    /// The value of white.
    pub white: f32,
}

/// The architecture of a [`Cnn`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CnnConfig {
    /// Squares of this many pixels a side are averaged first.
    pub downsample: usize,
    /// The layers.
    pub layers: Vec<ConvLayer>,
}

/// A convolution with square windows. Where they would miss the last pixels, zeros are added after those.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConvLayer {
    /// Its output's channels.
    pub channels: usize,
    /// A window's side.
    pub kernel: usize,
    /// The step between windows.
    pub stride: usize,
}

impl Image {
    /// How many values it has.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

impl CnnConfig {
    /// Height, width and channels after downsampling and after each layer, unless the image is too small.
    pub fn shapes(&self, image: &Image) -> Option<Vec<[usize; 3]>> {
        let [planes, height, width, channels] = image.shape;
        let shrink = |[height, width, _]: [usize; 3], ConvLayer { channels, kernel, stride }| {
            let windows =
                |side: usize| Some(side.checked_sub(kernel).filter(|_| stride > 0)?.div_ceil(stride) + 1);
            Some([windows(height)?, windows(width)?, channels])
        };
        let average =
            ConvLayer { channels: planes * channels, kernel: self.downsample, stride: self.downsample };
        let mut shapes = vec![shrink([height, width, 0], average)?];
        for (index, &layer) in self.layers.iter().enumerate() {
            shapes.push(shrink(shapes[index], layer)?);
        }
        Some(shapes)
    }

    /// Convolutions with orthogonal filters and zero biases, unless the image is too small.
    pub fn init(
        &self,
        image: &Image,
        activation: Activation,
        rng: &mut impl Rng,
        device: &Device,
    ) -> Option<Cnn> {
        let shapes = self.shapes(image)?;
        let layer = |(&ConvLayer { channels, kernel, stride }, &[.., inputs]): (&ConvLayer, &[usize; 3])| {
            let weight = orthogonal(channels, inputs * kernel * kernel, std::f64::consts::SQRT_2, rng);
            Conv2d {
                weight: Param::from_data(TensorData::new(weight, [channels, inputs, kernel, kernel]), device),
                bias: Some(Param::from_tensor(Tensor::zeros([channels], device))),
                ..Conv2dConfig::new([inputs, channels], [kernel; 2]).with_stride([stride; 2]).init(device)
            }
        };
        let (layers, features) =
            (self.layers.iter().zip(&shapes).map(layer).collect(), shapes.last()?.iter().product());
        Some(Cnn { layers, image: image.clone(), downsample: self.downsample, activation, features })
    }
}

/// Convolutions on one image of each row. Make one with [`CnnConfig::init`].
#[derive(Module, Debug)]
pub struct Cnn {
    layers: Vec<Conv2d>,
    #[module(skip)]
    pub(crate) image: Image,
    downsample: usize,
    #[module(skip)]
    activation: Activation,
    pub(crate) features: usize,
}

impl Cnn {
    /// # Shapes
    ///
    /// - rows: `[rows, width]`, which hold the image
    /// - output: `[rows, features]`
    pub fn forward(&self, rows: Tensor<2>) -> Tensor<2> {
        let (count, [planes, height, width, channels]) = (rows.dims()[0], self.image.shape);
        let pixels = rows.narrow(1, self.image.start, self.image.size());
        let pixels = self.sum_runs(pixels, height, width * channels);
        let pixels =
            self.sum_runs(pixels, width, channels) / (self.image.white * self.downsample.pow(2) as f32);
        let (height, width) = (height.div_ceil(self.downsample), width.div_ceil(self.downsample));
        let pixels = pixels.reshape([count, planes, height, width, channels]).permute([0, 2, 3, 1, 4]);

        // Channels stay last between the layers. That is how the compiled path keeps them, so no image moves.
        let convolve = |x: Tensor<4>, layer: &Conv2d| {
            let x = (1..3).fold(x, |x, axis| cover(x, axis, layer.kernel_size[0], layer.stride[0]));
            self.activation.apply(layer.forward(x.permute([0, 3, 1, 2])).permute([0, 2, 3, 1]))
        };
        self.layers
            .iter()
            .fold(pixels.reshape([count, height, width, planes * channels]), convolve)
            .flatten(1, 3)
    }

    /// Downsamples an axis of this length, with `inner` values at each of its places.
    fn sum_runs(&self, pixels: Tensor<2>, length: usize, inner: usize) -> Tensor<2> {
        let ([rows, size], factor) = (pixels.dims(), self.downsample);
        let (outer, runs) = (size / (length * inner), length.div_ceil(factor));
        let whole = cover(pixels.reshape([rows, outer, length, inner]), 2, factor, factor);
        let part = |index| whole.clone().reshape([rows, outer * runs, factor, inner]).narrow(2, index, 1);
        (1..factor).fold(part(0), |sum, index| sum + part(index)).reshape([rows, outer * runs * inner])
    }
}

/// Adds zeros along an axis until windows of this size and stride end with it.
fn cover(x: Tensor<4>, axis: usize, window: usize, stride: usize) -> Tensor<4> {
    let mut shape = x.dims();
    shape[axis] = (stride - (shape[axis] - window) % stride) % stride;
    if shape[axis] == 0 { x } else { Tensor::cat(vec![x.clone(), Tensor::zeros(shape, &x.device())], axis) }
}
