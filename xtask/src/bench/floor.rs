//! Counts multiply-adds in matrix products. At the machine's best rate, they give the arithmetic floor.

use super::shape::{Module, Shape};
use super::workload::Workload;

pub fn fisher_product(shape: &Shape) -> f64 {
    let weights = match (shape.module, &shape.layers[..]) {
        (Module::Residual, &[input, width, output]) => Weights::of(&[input, width, width, width, output]),
        (_, layers) => Weights::of(layers),
    };
    shape.rows as f64 * weights.fisher_product()
}

/// A whole run in which every line search accepts its first try.
pub fn training(workload: &Workload) -> f64 {
    let (policy, critic) = (Weights::of(&workload.policy_layers), Weights::of(&workload.critic_layers));
    let (acting, values, line_search) = (policy.forward(), critic.forward(), policy.forward());
    let products = workload.cg_iterations as f64 * policy.fisher_product();
    let fit = workload.critic_epochs as f64 * critic.gradient();
    workload.total_steps() as f64 * (acting + values + policy.gradient() + products + line_search + fit)
}

/// A network's weights, which give the cost of one row. The first layer is cheaper, because its input
/// has neither a tangent nor a gradient.
struct Weights {
    first: f64,
    later: f64,
}

impl Weights {
    fn of(layers: &[u64]) -> Self {
        let mut matrices = layers.array_windows().map(|&[inputs, outputs]| inputs as f64 * outputs as f64);
        Self { first: matrices.next().unwrap_or(0.0), later: matrices.sum() }
    }

    fn forward(&self) -> f64 {
        self.first + self.later
    }

    /// The forward pass, the weights' gradients and the inputs' gradients.
    fn gradient(&self) -> f64 {
        2.0 * self.first + 3.0 * self.later
    }

    /// Jv and then Jᵀu, on activations that are already known.
    fn fisher_product(&self) -> f64 {
        2.0 * self.first + 4.0 * self.later
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_a_fisher_product() {
        assert_eq!(fisher_product(&Shape::mlp(10, &[3, 5, 2])), 10.0 * (2.0 * 15.0 + 4.0 * 10.0));
        assert_eq!(fisher_product(&Shape::residual(1, [3, 5, 2])), 2.0 * 15.0 + 4.0 * (25.0 + 25.0 + 10.0));
    }
}
