//! The settings of what lies before the perceptrons: convolutions and memory.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trpo::{CnnConfig, ConvLayer, Image};

use super::within;
use crate::Error;
use crate::encoding::LEAST_SIDE;
use crate::error::usage;

/// The side of Atari's frames, which the default layers were made for.
const USUAL_SIDE: usize = 84;
const MOST_DOWNSAMPLE: usize = 16;

/// The convolutions that the policy and the critic each apply to every image. An observation with no
/// image takes none of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConvolutionSettings {
    /// For images: squares of this many pixels a side are averaged first. If unset: 1 or, with the default layers, as many as
    /// leave the image about 84 a side or more, up to 16.
    pub downsample: Option<usize>,
    /// Channels of each convolution. If unset: `[16,32]` from 36 pixels a side, `[16,16]` from 12, and `[16]` below.
    pub channels: Option<Vec<usize>>,
    /// The side of each one's windows. If unset: `[8,4]` from 36 pixels a side, and otherwise 3.
    pub kernels: Option<Vec<usize>>,
    /// The step between each one's windows. If unset: `[4,2]` from 36 pixels a side, `[2,1]` from 12, and otherwise 1.
    pub strides: Option<Vec<usize>>,
}

/// A memory of the episode so far, for tasks whose observation does not show all that matters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MemorySettings {
    /// Units of the GRU that the policy and the critic each have, or 0 for none.
    pub size: usize,
    /// The steps that gradients and Fisher products run back through. The state itself lasts all episode.
    pub steps: usize,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { size: 0, steps: 16 }
    }
}

impl MemorySettings {
    pub(super) fn validate(&self) -> Result<(), Error> {
        within("memory.size", self.size as u64, 0, 4096)?;
        within("memory.steps", self.steps as u64, 1, 256)
    }
}

impl ConvolutionSettings {
    pub(super) fn validate(&self) -> Result<(), Error> {
        within("convolution.downsample", self.downsample.unwrap_or(1) as u64, 1, MOST_DOWNSAMPLE as u64)?;
        for (key, values) in
            [("channels", &self.channels), ("kernels", &self.kernels), ("strides", &self.strides)]
        {
            values
                .iter()
                .flatten()
                .try_for_each(|&value| within(&format!("convolution.{key}"), value as u64, 1, 1024))?;
        }
        Ok(())
    }

    /// Fills in layers that suit the smallest of these images.
    pub(super) fn fill_in(&mut self, images: &[Image]) {
        let Some(side) = images.iter().map(|image| image.shape[1].min(image.shape[2])).min() else { return };
        // Otherwise the perceptron after the default layers would grow with the image, to millions of weights.
        let largest = images.iter().map(|image| (image.shape[1] * image.shape[2]).isqrt()).max().unwrap_or(0);
        let downsample =
            if *self == Self::default() { (largest / USUAL_SIDE).min(side / LEAST_SIDE) } else { 1 };
        let downsample = *self.downsample.get_or_insert(downsample.clamp(1, MOST_DOWNSAMPLE));
        let [channels, kernels, strides]: [&[usize]; 3] = match side / downsample {
            36.. => [&[16, 32], &[8, 4], &[4, 2]],
            12.. => [&[16, 16], &[], &[2]],
            _ => [&[16], &[], &[]],
        };
        let layers = self.channels.get_or_insert_with(|| channels.to_vec()).len();
        let for_each_layer = |first: &[usize], later| {
            first.iter().copied().chain(std::iter::repeat(later)).take(layers).collect()
        };
        self.kernels.get_or_insert_with(|| for_each_layer(kernels, 3));
        self.strides.get_or_insert_with(|| for_each_layer(strides, 1));
    }

    /// The architecture, once it is filled in, if it fits these images.
    pub(crate) fn config(&self, images: &[Image]) -> Result<CnnConfig, Error> {
        if images.is_empty() && *self != Self::default() {
            return Err(usage(
                "the `convolution` settings are not used, since the observation holds no image",
            ));
        }
        let [channels, kernels, strides] =
            [&self.channels, &self.kernels, &self.strides].map(|list| list.as_deref().unwrap_or_default());
        if [kernels.len(), strides.len()] != [channels.len(); 2] {
            return Err(usage(
                "`convolution.channels`, `convolution.kernels` and `convolution.strides` must be equally long",
            ));
        }
        let layer = |index: usize| ConvLayer {
            channels: channels[index],
            kernel: kernels[index],
            stride: strides[index],
        };
        let config = CnnConfig {
            downsample: self.downsample.unwrap_or(1),
            layers: (0..channels.len()).map(layer).collect(),
        };
        match images.iter().find(|image| config.shapes(image).is_none()) {
            Some(Image { shape: [_, height, width, _], .. }) => Err(usage(format!(
                "an image of {height} × {width} is too small for `convolution.kernels` {kernels:?} with strides {strides:?}"
            ))),
            None => Ok(config),
        }
    }
}
