//! Folds new statistics into a built-in network's outer layers, so that it computes what it did.

use trpo::{Error, Parameter, TracedModule, Vector};

use crate::encoding::Encoding;
use crate::normalizer::Normalizer;

/// The weights that read the features: the perceptron's first, and those of a GRU's gates.
const INPUT_WEIGHTS: [&str; 2] = ["network.layers.0.weight", "input_transform.weight"];

/// The θ that takes up a change of normaliser from (m, s) to (m′, s′):
///
/// ```text
/// W′ = W · min(1, s / s′)        b′ = b + Σ (m′ − m) · s · W
/// ```
///
/// It computes what this one did, except for clipping and for features that have spread out. Their weights do not
/// grow, since they would saturate the units.
pub(super) fn fold_normalizer(
    network: &TracedModule,
    theta: &Vector,
    encoding: &Encoding,
    [old, new]: [&Normalizer; 2],
) -> Result<Vector, Error> {
    let mut theta = theta.to_vec()?;
    let reads_features = |weight: &Parameter| INPUT_WEIGHTS.iter().any(|name| weight.name.ends_with(name));
    for [weight, bias] in network.layout().array_windows().filter(|[weight, _]| reads_features(weight)) {
        let units = bias.range.len();
        let (weights, biases) = theta[weight.range.start..bias.range.end].split_at_mut(weight.range.len());
        let rows = weights.chunks_mut(units).zip(encoding.are_numbers()).filter(|&(_, is_number)| is_number);
        for (number, (row, _)) in rows.enumerate() {
            let shift = (new.means[number] - old.means[number]) * old.scales[number];
            let has_narrowed = new.scales[number] > old.scales[number];
            let ratio = if has_narrowed { old.scales[number] / new.scales[number] } else { 1.0 };
            for (weight, bias) in row.iter_mut().zip(&mut *biases) {
                *bias += shift * *weight;
                *weight *= ratio;
            }
        }
    }
    Ok(theta.into())
}

/// The θ whose outputs are `factor` times this one's.
pub(super) fn fold_factor(network: &TracedModule, theta: &Vector, factor: f32) -> Result<Vector, Error> {
    let mut theta = theta.to_vec()?;
    if let [.., weight, bias] = network.layout() {
        theta[weight.range.start..bias.range.end].iter_mut().for_each(|value| *value *= factor);
    }
    Ok(theta.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, Settings, Trainer};

    #[test]
    fn a_folded_critic_gives_the_same_values_in_new_units() {
        let settings = Settings { steps: 3000, device: Some(Device::Cpu), ..Settings::default() };
        let mut trainer = Trainer::new(&settings.env.built_in().unwrap(), settings).unwrap();
        trainer.train(&mut []).unwrap();
        let old = trainer.actor.normalizer.clone().unwrap();
        let means = old.means.iter().map(|mean| mean + 0.01).collect();
        let new = Normalizer { means, scales: old.scales.iter().map(|scale| 1.5 * scale).collect(), ..*old };
        let row = |normalizer: &Normalizer| {
            let mut row = [0.1, -0.2, 0.03, 0.4];
            normalizer.apply(&mut row, std::iter::once(0..4));
            row
        };

        let critic = trainer.agent.critic.as_mut().unwrap();
        let before = critic.values(&row(&old)).unwrap()[0];
        let theta =
            fold_normalizer(critic.network(), critic.parameters(), &trainer.actor.encoding, [&old, &new]);
        critic.set_parameters(&fold_factor(critic.network(), &theta.unwrap(), 3.0).unwrap()).unwrap();
        let after = critic.values(&row(&new)).unwrap()[0];
        assert!((after / before - 3.0).abs() < 1e-4, "{before} and {after}");
    }
}
