//! One Fisher-vector product of a convolutional or recurrent policy from `networks.json`.

use std::num::NonZeroUsize;

use burn::tensor::Device;
use clap::Args;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde_json::{Value, from_value};
use trpo::{
    CnnConfig, CompiledPolicy, Engine, Family, Image, MlpConfig, Packing, Senses, StepLayout,
    trace_recurrent_policy,
};
use trpo_runner::settings::MemorySettings;

use crate::Figures;
use crate::fisher::{normal, time_product};

#[derive(Args)]
pub struct Options {
    /// A name from networks.json
    #[arg(long)]
    network: String,
    /// Frames or sequences, in place of the network's own number
    #[arg(long)]
    rows: Option<NonZeroUsize>,
}

struct Network {
    /// Frames or sequences.
    rows: usize,
    perceptron: MlpConfig,
    family: Family,
}

pub fn measure(Options { network: name, rows }: Options) -> Figures {
    let all: Value = serde_json::from_str(include_str!("../networks.json"))?;
    let described = all.get(&name).ok_or_else(|| format!("networks.json has no `{name}`"))?;
    let field = |key: &str| described[key].clone();
    let network = Network {
        rows: rows.unwrap_or(from_value(field("rows"))?).get(),
        perceptron: from_value(field("perceptron"))?,
        family: Family::Categorical { choices: from_value(field("actions"))? },
    };
    match from_value(field("memory"))? {
        Some(memory) => network.recurrent(from_value(field("observation"))?, &memory),
        None => network.convolutional(from_value(field("observation"))?, &from_value(field("convolution"))?),
    }
}

impl Network {
    fn convolutional(&self, [planes, height, width]: [usize; 3], convolution: &CnnConfig) -> Figures {
        let (device, mut rng) = (Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
        let image = Image { start: 0, shape: [planes, height, width, 1], white: 255.0 };
        let cnn = convolution.init(&image, self.perceptron.activation, &mut rng, &device);
        let senses = Senses::new(image.size()).with_images(vec![cnn.ok_or("the image is too small")?]);
        let module = self.perceptron.init_policy(senses, &self.family, &mut rng, &device);
        let policy = CompiledPolicy::new(&Engine::cpu(), &module, image.size())?;

        let mut pixels = vec![0; self.rows * image.size()];
        rng.fill_bytes(&mut pixels);
        let frames = Packing::new(image.size(), |_| true).rows(pixels);
        time_product(&policy, (&frames).into(), &mut rng)
    }

    fn recurrent(&self, [inputs]: [usize; 1], memory: &MemorySettings) -> Figures {
        let (device, mut rng) = (Device::flex(), Xoshiro256PlusPlus::seed_from_u64(0));
        let senses = Senses::new(inputs).with_memory(memory.size, &mut rng, &device);
        let module = self.perceptron.init_policy(senses, &self.family, &mut rng, &device);
        let (cell, family, theta) = trace_recurrent_policy(&module, inputs)?;
        let link = inputs + memory.size;
        let layout = StepLayout { width: link + 1, observation: 0..inputs, state: inputs..link, link };
        let unrolled = layout.unroll(&cell, memory.steps)?;
        let policy = CompiledPolicy::from_traced(&Engine::cpu(), unrolled, family, theta)?;

        let mut steps = normal(self.rows * memory.steps * layout.width, &mut rng);
        steps.chunks_mut(layout.width).for_each(|step| step[link] = 1.0);
        time_product(&policy, (&steps).into(), &mut rng)
    }
}
