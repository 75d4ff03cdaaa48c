use burn::tensor::Device;
use trpo::{
    Agent, CompiledCritic, CompiledPolicy, Engine, Experience, FitSettings, MlpConfig, Trajectory,
    UpdateSettings, gae, standardize,
};

use crate::fixtures::*;

#[test]
fn gae_reduces_to_returns_and_to_td_errors() {
    let (rewards, values) = ([1.0; 5], [0.5, -1.0, 2.0, 0.0, 3.0]);
    assert!((gae(&rewards, &values, 0.0, 0.9, 1.0)[0] + values[0] - 4.0951).abs() < 1e-6);
    assert!(relative_error(&gae(&rewards, &values, 10.0, 0.9, 0.0), &[-0.4, 3.8, -1.0, 3.7, 7.0]) < 1e-6);
    // δ = (1, 3), so A₀ = 1 + γλ · 3.
    assert_eq!(gae(&[1.0, 2.0], &[0.0, 0.0], 2.0, 0.5, 0.5), [1.75, 3.0]);
}

#[test]
fn standardizing_has_no_absolute_scale() {
    assert_eq!(standardize(&[1e-20, 3e-20]), [-1.0, 1.0]);
    assert_eq!(standardize(&[0.1; 7]), [0.0; 7]);
}

#[test]
fn the_critic_follows_adam_on_the_mean_squared_error() {
    let config = MlpConfig { hidden: vec![], ..MlpConfig::default() };
    let module = config.init_critic(1, &mut rng(0), &Device::flex());
    for (engine, anneal) in engines().into_iter().flat_map(|engine| [(engine.clone(), false), (engine, true)])
    {
        let mut critic = CompiledCritic::new(&engine, &module, 1).unwrap();
        // At observation 0 only the bias learns. Seven rows in batches of four make two steps an epoch.
        let settings =
            FitSettings { epochs: 3, batch: 4, learning_rate: 0.1, anneal, ..FitSettings::default() };
        critic.fit(&[0.0; 7], &[0.3; 7], &settings, &mut rng(1)).unwrap();
        assert_eq!(critic.steps(), 6);
        let (mut bias, mut m, mut v) = (0.0_f64, 0.0, 0.0);
        for (t, rows_done) in (1..).zip([0.0, 4.0, 7.0, 11.0, 14.0, 18.0]) {
            let rate = if anneal { 0.1 * (1.0 - rows_done / 21.0) } else { 0.1 };
            let g = 2.0 * (bias - 0.3);
            (m, v) = (0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g);
            bias -= rate * m / (1.0 - 0.9_f64.powi(t)) / ((v / (1.0 - 0.999_f64.powi(t))).sqrt() + 1e-8);
        }
        assert!(relative_error(&critic.values(&[0.0]).unwrap(), &[bias as f32]) < 1e-5, "{engine:?}");
    }
}

#[test]
fn the_critic_learns_a_curve() {
    let observations = random(500, 0);
    let targets: Vec<f32> = observations.iter().map(|x| (3.0 * x).sin()).collect();
    let module = MlpConfig::default().init_critic(1, &mut rng(0), &Device::flex());
    let mut critic = CompiledCritic::new(&Engine::cpu(), &module, 1).unwrap();
    critic
        .fit(&observations, &targets, &FitSettings { epochs: 600, ..FitSettings::default() }, &mut rng(1))
        .unwrap();
    let error = relative_error(&critic.values(&observations).unwrap(), &targets);
    assert!(error < 0.05, "{error}");
}

#[test]
fn the_critics_targets_may_look_further_than_the_advantages() {
    let value_of_start = |least_lambda| {
        let config = MlpConfig { hidden: vec![], ..MlpConfig::default() };
        let critic =
            CompiledCritic::new(&Engine::cpu(), &config.init_critic(1, &mut rng(0), &Device::flex()), 1);
        let policy = CompiledPolicy::new(&Engine::cpu(), &Table::logits(&[0.0, 0.0]), 1).unwrap();
        let mut agent = Agent::new(policy, Some(critic.unwrap()), 0);
        let experience = Experience {
            observations: vec![0.0; 2].into(),
            actions: vec![0.0, 1.0],
            rewards: vec![0.0, 2.0],
            trajectories: vec![Trajectory { steps: 2, cut_at: None }],
            branches: None,
        };
        let fit = FitSettings { epochs: 2000, learning_rate: 0.01, least_lambda, ..FitSettings::default() };
        let settings = UpdateSettings { gamma: 1.0, gae_lambda: 0.25, fit, ..UpdateSettings::default() };
        agent.update(&experience, &settings).unwrap();
        agent.critic.unwrap().values(&[0.0]).unwrap()[0]
    };
    // The values start at 0, so the two targets are 2λ and 2, and the critic cannot tell their states apart.
    assert!(relative_error(&[0.0, 0.75].map(value_of_start), &[1.25, 1.75]) < 1e-3);
}

#[test]
fn policy_and_critic_may_be_on_different_engines() {
    let Samples { observations, actions, advantages: rewards } = Samples::new(100);
    let trajectories = vec![Trajectory { steps: 100, cut_at: None }];
    let experience =
        Experience { observations: observations.into(), actions, rewards, trajectories, branches: None };
    let improvement = |[first, second]: [Engine; 2]| {
        let policy = CompiledPolicy::new(&first, &Sandwich::new(|x| x.tanh()), 3).unwrap();
        let critic = MlpConfig::default().init_critic(3, &mut rng(0), &Device::flex());
        let mut agent = Agent::new(policy, Some(CompiledCritic::new(&second, &critic, 3).unwrap()), 0);
        agent.update(&experience, &UpdateSettings::default()).unwrap().step.improvement
    };
    let expected = improvement([Engine::cpu(), Engine::cpu()]);
    for engines in [
        [Engine::cpu(), Engine::flex()],
        [Engine::flex(), Engine::cpu()],
        [Engine::flex(), Engine::ndarray()],
    ] {
        assert!((improvement(engines) / expected - 1.0).abs() < 1e-3);
    }
}
