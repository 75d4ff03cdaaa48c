use crate::Ranks;
use crate::ranks::Alone;

/// Generalised advantage estimates for one trajectory (Schulman et al., 2016):
///
/// ```text
/// δₜ = rₜ + γ V(sₜ₊₁) − V(sₜ)        Aₜ = δₜ + γλ Aₜ₊₁
/// ```
///
/// `last_value` is V of the state after the last step: zero if the episode terminated there, and
/// the critic's estimate if it was only cut short, by a time limit or by the end of the batch.
///
/// # Panics
///
/// If there is not one value for each reward.
pub fn gae(rewards: &[f32], values: &[f32], last_value: f32, gamma: f64, lambda: f64) -> Vec<f32> {
    assert_eq!(rewards.len(), values.len(), "one value for each reward");
    let mut advantages = vec![0.0; rewards.len()];
    let (mut advantage, mut next_value) = (0.0, f64::from(last_value));
    for t in (0..rewards.len()).rev() {
        let surprise = f64::from(rewards[t]) + gamma * next_value - f64::from(values[t]);
        advantage = surprise + gamma * lambda * advantage;
        (advantages[t], next_value) = (advantage as f32, values[t].into());
    }
    advantages
}

/// (A − mean) / deviation, or zeros if all are equal.
pub fn standardize(advantages: &[f32]) -> Vec<f32> {
    standardize_rows(advantages, 1, &Alone).0
}

/// [`standardize`] for rows of this many actions, with the count of advantages on all ranks. Several in a row are
/// first compared with each other, since their state's value would swamp the deviation.
pub(crate) fn standardize_rows(advantages: &[f32], actions: usize, ranks: &dyn Ranks) -> (Vec<f32>, f64) {
    let centred = advantages.chunks(actions).flat_map(|row| {
        let mean = Moments::of(row, &Alone).mean;
        row.iter().map(move |&advantage| (f64::from(advantage) - mean) as f32)
    });
    let mut advantages = if actions == 1 { advantages.to_vec() } else { centred.collect() };
    let Moments { count, mean, variance } = Moments::of(&advantages, ranks);
    let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
    advantages.iter_mut().for_each(|a| *a = ((f64::from(*a) - mean) * scale) as f32);
    (advantages, count)
}

/// Of the values on all ranks.
pub(crate) struct Moments {
    count: f64,
    mean: f64,
    pub(crate) variance: f64,
}

impl Moments {
    pub(crate) fn of(values: &[f32], ranks: &dyn Ranks) -> Self {
        let mut sums = [values.len() as f64, values.iter().map(|&x| f64::from(x)).sum()];
        ranks.all_sum(&mut sums);
        let (count, mean) = (sums[0], sums[1] / sums[0]);
        let mut squares = [values.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum()];
        ranks.all_sum(&mut squares);
        Self { count, mean, variance: squares[0] / count }
    }
}
