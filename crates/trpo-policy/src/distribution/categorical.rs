use burn::tensor::activation::log_softmax;
use burn::tensor::{Tensor, TensorData};
use rand::{Rng, RngExt};

pub(super) fn log_prob(logits: Tensor<2>, actions: Tensor<2>) -> Tensor<2> {
    let passed_over = indices(&logits).not_equal(actions.expand(logits.dims()));
    log_softmax(logits, 1).mask_fill(passed_over, 0.0).sum_dim(1)
}

/// In each row, the first index of the largest logit.
pub(super) fn modes(logits: Tensor<2>) -> Tensor<2> {
    let beaten = logits.clone().lower(logits.clone().max_dim(1).expand(logits.dims()));
    indices(&logits).mask_fill(beaten, logits.dims()[1] as f32).min_dim(1)
}

/// Each logit's index in its row.
fn indices(logits: &Tensor<2>) -> Tensor<2> {
    let [rows, choices] = logits.dims();
    let indices = TensorData::new((0..choices).map(|index| index as f32).collect(), [1, choices]);
    Tensor::<2>::from_data(indices, &logits.device()).expand([rows, choices])
}

/// Σ p (log p − log q)
pub(super) fn kl(p: Tensor<2>, q: Tensor<2>) -> Tensor<2> {
    let log_p = log_softmax(p, 1);
    expectation(log_p.clone(), log_p - log_softmax(q, 1))
}

/// −Σ p log p
pub(super) fn entropy(logits: Tensor<2>) -> Tensor<2> {
    let log_p = log_softmax(logits, 1);
    -expectation(log_p.clone(), log_p)
}

/// Σ p · value, where a choice with p = 0 adds nothing even if its value is not finite.
fn expectation(log_p: Tensor<2>, value: Tensor<2>) -> Tensor<2> {
    let p = log_p.exp();
    (value.mask_fill(p.clone().equal_elem(0.0), 0.0) * p).sum_dim(1)
}

pub(super) fn sample(logits: &[f32], rng: &mut impl Rng) -> usize {
    let likeliest = mode(logits);
    let weights = logits.iter().map(|logit| (logit - logits[likeliest]).exp());
    let mut left = rng.random::<f32>() * weights.clone().sum::<f32>();
    let mut passes = weights.map(|weight| {
        left -= weight;
        left < 0.0
    });
    passes.position(|passed| passed).unwrap_or(likeliest)
}

pub(super) fn mode(logits: &[f32]) -> usize {
    (1..logits.len()).fold(0, |best, index| if logits[index] > logits[best] { index } else { best })
}
