//! What a network is given for each kind of observation.
//!
//! Rows keep an observation as it came, apart from normalising. Choices become one-hot vectors only
//! inside the graph, so they cost no memory, and an exported policy needs no code beside it.

use std::ops::Range;

use burn::tensor::{Tensor, TensorData};
use serde::{Deserialize, Serialize};
use trpo::{Distribution, Family, Image, Packing, TracedModule};
use trpo_env::{Dtype, Leaf, Space, Spec};
use trpo_graph::{Builder, ROWS, trace};

use crate::Error;
use crate::actor::all_finite;
use crate::error::usage;

/// With a shorter side, an array is not taken for an image.
pub(crate) const LEAST_SIDE: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Encoding {
    parts: Vec<(Range<usize>, Kind)>,
    /// The options of each choice that a mask covers, if there is one.
    mask: Vec<usize>,
    pub(crate) stacks: Stacks,
}

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    /// Normalised, if the run normalises.
    Numbers,
    Bits,
    /// Each among this many options.
    Choices(usize),
    Pixels {
        shape: [usize; 4],
        white: f32,
        bytes: bool,
    },
}

/// Where the frames of a stack have their channels. A policy goes on reading them as it was trained to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stacks {
    ChannelsLast,
    /// As in a single image.
    ChannelsFirstOrLast,
}

impl Stacks {
    pub(crate) fn of_format_1() -> Self {
        Self::ChannelsLast
    }
}

impl Encoding {
    /// The encoding that a new policy has.
    pub(crate) fn of(spec: &Spec) -> Self {
        Self::new(spec, Stacks::ChannelsFirstOrLast)
    }

    pub(crate) fn new(spec: &Spec, stacks: Stacks) -> Self {
        let mut parts: Vec<(Range<usize>, Kind)> = Vec::new();
        let mut add = |range: Range<usize>, kind: Kind| match parts.last_mut() {
            Some((last, same)) if *same == kind && !matches!(kind, Kind::Pixels { .. }) => {
                last.end = range.end
            }
            _ => parts.push((range, kind)),
        };
        for Leaf { space, range, .. } in spec.observation.leaves() {
            match space {
                Space::Box { .. } => add(range, pixels(space, stacks).unwrap_or(Kind::Numbers)),
                Space::MultiBinary(_) => add(range, Kind::Bits),
                _ => range
                    .zip(space.choices())
                    .for_each(|(index, count)| add(index..index + 1, Kind::Choices(count))),
            }
        }
        Self { parts, mask: if spec.masked { spec.action.choices() } else { Vec::new() }, stacks }
    }

    pub(crate) fn observation_size(&self) -> usize {
        self.parts.last().map_or(0, |(range, _)| range.end)
    }

    /// The values that a module is given.
    pub(crate) fn feature_size(&self) -> usize {
        self.parts.iter().map(feature_size).sum()
    }

    /// The images among those features.
    pub(crate) fn images(&self) -> Vec<Image> {
        let (mut images, mut start) = (Vec::new(), 0);
        for part in &self.parts {
            if let Kind::Pixels { shape, white, .. } = part.1 {
                images.push(Image { start, shape, white });
            }
            start += feature_size(part);
        }
        images
    }

    /// The parts of an observation that are normalised.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = Range<usize>> {
        self.parts.iter().filter(|(_, kind)| *kind == Kind::Numbers).map(|(range, _)| range.clone())
    }

    /// For each of a module's features, whether it is one of those.
    pub(crate) fn are_numbers(&self) -> impl Iterator<Item = bool> {
        self.parts.iter().flat_map(|part| std::iter::repeat_n(part.1 == Kind::Numbers, feature_size(part)))
    }

    pub(crate) fn number_count(&self) -> usize {
        self.numbers().map(|range| range.len()).sum()
    }

    /// How to store rows of this width, which begin with an observation, if any of it is bytes.
    pub(crate) fn packing(&self, width: usize) -> Option<Packing> {
        let bytes = Vec::from_iter(
            self.parts.iter().filter(|(_, kind)| matches!(kind, Kind::Pixels { bytes: true, .. })),
        );
        (!bytes.is_empty())
            .then(|| Packing::new(width, |index| bytes.iter().any(|(range, _)| range.contains(&index))))
    }

    /// Whether every finite input is a valid one.
    pub(crate) fn is_plain(&self) -> bool {
        self.mask.is_empty() && self.parts.iter().all(|(_, kind)| *kind == Kind::Numbers)
    }

    /// Refuses values that are not this many valid observations, each with its mask.
    pub(crate) fn check(&self, inputs: &[f32], rows: usize) -> Result<(), Error> {
        let size = self.observation_size() + self.mask.iter().sum::<usize>();
        if inputs.len() != rows * size || !all_finite(inputs) {
            let found = inputs
                .iter()
                .find(|x| !x.is_finite())
                .map_or(inputs.len().to_string(), |x| format!("with {x}"));
            return Err(usage(format!("the observation must be {size} finite numbers, not {found}")));
        }
        inputs.chunks(size).find_map(|input| self.fault(input)).map_or(Ok(()), |fault| Err(usage(fault)))
    }

    /// What a module is given for a valid row.
    pub(crate) fn features(&self, row: &[f32]) -> Vec<f32> {
        let mut features = Vec::with_capacity(self.feature_size());
        for (range, kind) in &self.parts {
            let values = &row[range.clone()];
            match *kind {
                Kind::Choices(count) => features.extend(
                    values
                        .iter()
                        .flat_map(|&index| (0..count).map(move |option| f32::from(option as f32 == index))),
                ),
                _ => features.extend(values),
            }
        }
        features
    }

    /// Why no action can be chosen for this finite observation and its mask, if so.
    pub(crate) fn fault(&self, input: &[f32]) -> Option<String> {
        for (range, kind) in &self.parts {
            let most = match *kind {
                Kind::Bits => 1.0,
                Kind::Choices(count) => (count - 1) as f32,
                Kind::Pixels { bytes: true, .. } => 255.0,
                _ => continue,
            };
            // Adding 2²³ rounds, and unlike `round` it runs on any processor's vectors.
            let fits = |x: f32| {
                (x >= 0.0) & (x <= most) & ((x + 8_388_608.0 - 8_388_608.0 == x) | (x >= 8_388_608.0))
            };
            if !input[range.clone()].iter().fold(true, |all, &x| all & fits(x)) {
                let index = range.clone().find(|&index| !fits(input[index]))?;
                let value = input[index];
                return Some(format!(
                    "observation[{index}] is outside its space: {value} is no whole number from 0 to {most}"
                ));
            }
        }
        let mut mask = &input[self.observation_size()..];
        if let Some(flag) = mask.iter().find(|&&flag| flag != 0.0 && flag != 1.0) {
            return Some(format!("the action mask holds {flag}, but must have 0 or 1 for each option"));
        }
        let empty = self
            .mask
            .iter()
            .position(|&count| mask.split_off(..count).is_some_and(|own| own.iter().all(|&x| x == 0.0)))?;
        Some(format!(
            "the action mask allows nothing{}",
            if self.mask.len() > 1 { format!(" for choice {empty}") } else { String::new() }
        ))
    }

    /// From a critic of [features, rest], one of [observation, rest].
    pub(crate) fn critic(&self, module: &TracedModule) -> Result<TracedModule, Error> {
        Self { mask: Vec::new(), ..self.clone() }.policy(module, &Family::Joint(Vec::new()))
    }

    /// From a policy of [features, rest], one of [observation, mask, rest].
    pub(crate) fn policy(&self, module: &TracedModule, family: &Family) -> Result<TracedModule, Error> {
        let (size, mask_size, parameter_size) =
            (self.observation_size(), self.mask.iter().sum(), family.parameter_size());
        let width = size + mask_size + module.input_width() - self.feature_size();
        let mut b = Builder::default();
        let (theta, rows) = (b.input(&[module.parameter_count()]), b.input(&[ROWS, width]));
        let mut inputs = Vec::new();
        for (range, kind) in &self.parts {
            let values = b.slice(rows, 1, range.clone());
            inputs.push(match *kind {
                Kind::Choices(count) => {
                    b.call(&trace(&[&[ROWS, range.len()]], |x| vec![one_hot(x.get(0), count)])?, &[values])[0]
                }
                _ => values,
            });
        }
        inputs.push(b.slice(rows, 1, size + mask_size..width));
        let inputs = if self.feature_size() == size && mask_size == 0 && !self.has_choices() {
            rows
        } else {
            b.concat(&inputs, 1)
        };
        let mut outputs = b.call(module.graph(), &[theta, inputs])[0];
        if mask_size > 0 {
            let masked = trace(&[&[ROWS, parameter_size], &[ROWS, mask_size]], |x| {
                vec![Distribution::from_parameters(family, x.get(0)).masked(x.get(1)).parameters()]
            })?;
            let arguments =
                [b.slice(outputs, 1, 0..parameter_size), b.slice(rows, 1, size..size + mask_size)];
            let parts =
                [b.call(&masked, &arguments)[0], b.slice(outputs, 1, parameter_size..module.output_width())];
            outputs = b.concat(&parts, 1);
        }
        Ok(module.with_graph(b.finish(&[outputs]))?)
    }

    fn has_choices(&self) -> bool {
        self.parts.iter().any(|(_, kind)| matches!(kind, Kind::Choices(_)))
    }
}

fn feature_size((range, kind): &(Range<usize>, Kind)) -> usize {
    range.len() * if let Kind::Choices(count) = kind { *count } else { 1 }
}

fn one_hot(indices: Tensor<2>, count: usize) -> Tensor<2> {
    let [rows, choices] = indices.dims();
    let options = TensorData::new((0..count).map(|option| option as f32).collect(), [1, 1, count]);
    let options = Tensor::<3>::from_data(options, &indices.device()).expand([rows, choices, count]);
    indices
        .unsqueeze_dim::<3>(2)
        .expand([rows, choices, count])
        .equal(options)
        .float()
        .reshape([rows, choices * count])
}

/// A box is an image if it runs from 0 to 255 or, with an axis of channels, from 0 to 1. Of a frame's three
/// axes, the shorter of the first and the last is the channels.
fn pixels(space: &Space, stacks: Stacks) -> Option<Kind> {
    let Space::Box { low, high, shape, dtype } = space else { return None };
    let white = high[0];
    let is_light =
        white == 255.0 && (*dtype == Dtype::Uint8 || shape.len() > 2) || white == 1.0 && shape.len() > 2;
    let shape = match shape[..] {
        [height, width] => [1, height, width, 1],
        [planes, height, width] if planes < width => [planes, height, width, 1],
        [height, width, channels] => [1, height, width, channels],
        [frames, planes, height, width] if planes < width && stacks == Stacks::ChannelsFirstOrLast => {
            [frames * planes, height, width, 1]
        }
        [planes, height, width, channels] => [planes, height, width, channels],
        _ => return None,
    };
    let is_even = low.iter().all(|&x| x == 0.0) && high.iter().all(|&x| x == white);
    (is_light && is_even && shape[1].min(shape[2]) >= LEAST_SIDE).then(|| Kind::Pixels {
        shape,
        white,
        bytes: dtype.is_whole(),
    })
}
