//! Distributions over actions. Their formulas are ordinary Burn code, which is traced and
//! differentiated together with the network.

mod beta;
mod categorical;
mod family;
mod gaussian;

use std::ops::Range;

use burn::tensor::Tensor;
pub use family::Family;
use family::Part;
use rand::Rng;

/// A distribution over actions for each row.
#[derive(Clone, Debug)]
pub struct Distribution {
    family: Family,
    parameters: Tensor<2>,
}

impl Distribution {
    /// From logits `[rows, choices]`.
    pub fn categorical(logits: Tensor<2>) -> Self {
        Self { family: Family::Categorical { choices: logits.dims()[1] }, parameters: logits }
    }

    /// Several choices at once, from logits `[rows, variables, choices]`.
    pub fn multi_categorical(logits: Tensor<3>) -> Self {
        let [rows, variables, choices] = logits.dims();
        let family = Family::joint([Family::MultiCategorical { variables, choices }]);
        Self { family, parameters: logits.reshape([rows, variables * choices]) }
    }

    /// From means `[rows, dimensions]`, and log σ of that shape or, for all rows, `[dimensions]`.
    pub fn gaussian<const D: usize>(mean: Tensor<2>, log_std: Tensor<D>) -> Self {
        let (family, log_std) =
            (Family::Gaussian { dimensions: mean.dims()[1] }, log_std.expand(mean.dims()));
        Self { family, parameters: Tensor::cat(vec![mean, log_std], 1) }
    }

    /// On [−1, 1], from positive shapes α and β, each `[rows, dimensions]`.
    pub fn beta(alpha: Tensor<2>, beta: Tensor<2>) -> Self {
        Self {
            family: Family::Beta { dimensions: alpha.dims()[1] },
            parameters: Tensor::cat(vec![alpha, beta], 1),
        }
    }

    /// Independent parts, whose actions follow each other.
    pub fn joint(parts: Vec<Self>) -> Self {
        let (families, parameters): (Vec<_>, _) =
            parts.into_iter().map(|part| (part.family, part.parameters)).unzip();
        Self { family: Family::joint(families), parameters: Tensor::cat(parameters, 1) }
    }

    /// From parameters `[rows, family.parameter_size()]`.
    pub fn from_parameters(family: &Family, parameters: Tensor<2>) -> Self {
        Self { family: family.clone(), parameters }
    }

    /// The same without the choices whose entry in `mask` is 0. It has one for each logit, in order.
    pub fn masked(&self, mask: Tensor<2>) -> Self {
        let mut start = 0;
        let parameters = self.by_parts(|part| {
            let own = columns(&self.parameters, &part.parameters);
            if part.family.choices().is_none() {
                return own;
            }
            let flags = start..start + part.parameters.len();
            start = flags.end;
            own.mask_fill(columns(&mask, &flags).equal_elem(0.0), f32::NEG_INFINITY)
        });
        Self { family: self.family.clone(), parameters }
    }

    /// Its kind.
    pub fn family(&self) -> &Family {
        &self.family
    }

    /// Its parameters, `[rows, family.parameter_size()]`.
    pub fn parameters(&self) -> Tensor<2> {
        self.parameters.clone()
    }

    /// Draws an action for each row, and returns them row after row.
    pub fn sample(&self, rng: &mut impl Rng) -> Vec<f32> {
        let (family, parameters) = (&self.family, self.parameters().into_data().iter().collect::<Vec<f32>>());
        let mut actions = vec![0.0; self.parameters.dims()[0] * family.action_size()];
        for (row, action) in
            parameters.chunks(family.parameter_size()).zip(actions.chunks_mut(family.action_size()))
        {
            family.sample(row, rng, action);
        }
        actions
    }

    /// This Gaussian given the step before, when a share ρ of the noise carries over. No other family
    /// has noise to carry.
    ///
    /// That step took `action` from `before`. `correlation` is ρ, `[rows, 1]`, from 0 to below 1.
    pub fn after(&self, before: &Self, action: Tensor<2>, correlation: Tensor<2>) -> Option<Self> {
        let Family::Gaussian { .. } = self.family else { return None };
        let parameters = gaussian::after(self.parameters(), before.parameters(), action, correlation);
        Some(Self { family: self.family.clone(), parameters })
    }

    /// The most likely action, `[rows, family.action_size()]`.
    pub fn mode(&self) -> Tensor<2> {
        self.by_parts(|part| match part.family {
            Family::Gaussian { .. } => gaussian::split(self.of(part)).0,
            Family::Beta { .. } => beta::modes(self.of(part)),
            _ => part.side_by_side(categorical::modes(self.of(part))),
        })
    }

    /// log π(a), `[rows, 1]`, of actions `[rows, family.action_size()]`.
    pub fn log_prob(&self, actions: Tensor<2>) -> Tensor<2> {
        self.total(|part| {
            let (parameters, actions) = (self.of(part), columns(&actions, &part.action));
            match part.family {
                Family::Gaussian { .. } => gaussian::log_prob(parameters, actions),
                Family::Beta { .. } => beta::log_prob(parameters, actions),
                _ => categorical::log_prob(parameters, actions.reshape([-1, 1])),
            }
        })
    }

    /// KL(self ‖ other), `[rows, 1]`, summed over action dimensions. Both must be of one family.
    pub fn kl(&self, other: &Self) -> Tensor<2> {
        self.total(|part| match part.family {
            Family::Gaussian { .. } => gaussian::kl(self.of(part), other.of(part)),
            Family::Beta { .. } => beta::kl(self.of(part), other.of(part)),
            _ => categorical::kl(self.of(part), other.of(part)),
        })
    }

    /// The entropy, `[rows, 1]`.
    pub fn entropy(&self) -> Tensor<2> {
        self.total(|part| match part.family {
            Family::Gaussian { .. } => gaussian::entropy(self.of(part)),
            Family::Beta { .. } => beta::entropy(self.of(part)),
            _ => categorical::entropy(self.of(part)),
        })
    }

    /// A part's parameters. Each discrete variable gets a row of its own.
    fn of(&self, part: &Part) -> Tensor<2> {
        let own = columns(&self.parameters, &part.parameters);
        let rows = own.dims()[0];
        match part.family.choices() {
            Some((variables, choices)) => own.reshape([rows * variables, choices]),
            None => own,
        }
    }

    fn by_parts(&self, mut each: impl FnMut(&Part) -> Tensor<2>) -> Tensor<2> {
        Tensor::cat(self.family.parts().map(|part| each(&part)).collect(), 1)
    }

    fn total(&self, term: impl Fn(&Part) -> Tensor<2>) -> Tensor<2> {
        self.by_parts(|part| part.side_by_side(term(part))).sum_dim(1)
    }
}

impl Part<'_> {
    /// Brings the results of a row's discrete variables back into that row.
    fn side_by_side(&self, results: Tensor<2>) -> Tensor<2> {
        let variables = self.family.choices().map_or(1, |(variables, _)| variables);
        let rows = results.dims()[0] / variables;
        results.reshape([rows, variables])
    }
}

pub(crate) fn columns(matrix: &Tensor<2>, range: &Range<usize>) -> Tensor<2> {
    matrix.clone().narrow(1, range.start, range.len())
}
