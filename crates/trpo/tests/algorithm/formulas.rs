//! What a researcher's own formula may do: each gets Burn's gradient, or an error that says why not.

use burn::prelude::*;
use trpo::{
    Batch, CompiledPolicy, Engine, Error, Estimator, Family, Formula, MlpConfig, Objective, Surrogate, Terms,
};

use crate::fixtures::*;

/// The formula's gradient at θ_old, for every family and estimator. Each comes with the policy gradient.
fn gradients(formula: Formula, coefficient: f64) -> Vec<Result<[Vec<f32>; 2], Error>> {
    let (gaussian, beta) = (Family::Gaussian { dimensions: 2 }, Family::Beta { dimensions: 3 });
    let cases = [
        (gaussian.clone(), Estimator::SinglePath),
        (Family::Gaussian { dimensions: 300 }, Estimator::SinglePath),
        (beta.clone(), Estimator::SelfNormalized(4)),
        (Family::Categorical { choices: 3 }, Estimator::AllActions(3)),
        (Family::Categorical { choices: 20_000 }, Estimator::SinglePath),
        (Family::MultiCategorical { variables: 2, choices: 3 }, Estimator::SelfNormalized(2)),
        (Family::joint([beta, Family::Categorical { choices: 2 }, gaussian]), Estimator::SinglePath),
    ];
    let gradient = |(family, estimator): (Family, Estimator)| {
        let config = MlpConfig { hidden: vec![2], ..MlpConfig::default() };
        let module = config.init_policy(1, &family, &mut rng(0), &Device::flex());
        let policy = CompiledPolicy::new(&Engine::cpu(), &module, 1)?;
        let observations = random(3 * estimator.actions(), 1);
        let actions = match estimator {
            Estimator::AllActions(_) => [0.0, 1.0, 2.0].repeat(3),
            _ => trpo::Policy::forward(&module, matrix(&observations, 1)).sample(&mut rng(1)),
        };
        let advantages = random(observations.len(), 2);
        let batch = Batch { estimator, ..Batch::new(&observations[..3], &actions, &advantages) };
        let surrogate = Surrogate::new(&policy, &batch)?;
        let found =
            Objective::new(&surrogate, formula, coefficient)?.gradient(policy.parameters(), &[0, 1, 2])?;
        Ok([found.to_vec()?, surrogate.gradient().to_vec()?])
    };
    cases.map(gradient).into()
}

fn assert_refused(formula: Formula, coefficient: f64, cause: &str) {
    for result in gradients(formula, coefficient) {
        let error = result.expect_err(cause).to_string();
        assert!(error.starts_with("this formula") && error.contains(cause), "{error}");
    }
}

fn weighed(terms: &Terms, ratios: Tensor<2>) -> Tensor<2> {
    terms.expectation(ratios * terms.advantages.clone())
}

#[test]
fn honest_formulas_have_the_policy_gradient_at_theta_old() {
    let formulas: [Formula; 5] = [
        |t| {
            let clipped = t.ratios.clone().clamp(0.8, 1.2) * t.advantages.clone();
            t.expectation((t.ratios.clone() * t.advantages.clone()).min_pair(clipped))
        },
        |t| t.gain() - t.old.kl(&t.new) * t.coefficient.clone(),
        |t| t.gain() - t.new.kl(&t.old).square(),
        |t| weighed(t, t.ratios.clone().log()),
        // Neither has a gradient to lose.
        |t| t.expectation(t.ratios.clone() * t.advantages.clone().detach()) + t.old.entropy().detach(),
    ];
    for result in formulas.into_iter().flat_map(|formula| gradients(formula, 0.2)) {
        let [found, expected] = result.unwrap();
        assert!(relative_error(&found, &expected) < 1e-3);
    }
}

#[test]
fn kl_alone_is_not_refused_for_its_rounding() {
    for result in gradients(|t| t.old.kl(&t.new), 0.0) {
        assert!(result.unwrap()[0].iter().all(|slope| slope.abs() < 1e-5));
    }
}

#[test]
fn detach_is_refused() {
    let cause = "`ratios` is not its true derivative, as happens with detach()";
    assert_refused(|t| weighed(t, t.ratios.clone() / t.ratios.clone().detach()), 0.2, cause);
    assert_refused(|t| t.gain().detach(), 0.2, cause);
}

#[test]
fn detach_is_refused_where_theta_old_would_hide_it() {
    assert_refused(|t| t.gain() - t.old.kl(&t.new).detach(), 0.2, "`new` is not its true derivative");
    // Only far beyond a clip.
    let far: Formula = |t| {
        let beyond = t.ratios.clone().greater_elem(3.0);
        weighed(t, t.ratios.clone().mask_where(beyond, t.ratios.clone().detach()))
    };
    assert_refused(far, 0.2, "detach()");
    // Only once the coefficient has risen from 0.
    assert_refused(|t| t.gain() + t.new.entropy().detach() * t.coefficient.clone(), 0.0, "detach()");
}

#[test]
fn what_is_no_function_of_one_row_is_refused() {
    assert_refused(|t| t.gain() * t.gain().random_like(burn::tensor::Distribution::Default), 0.2, "random");
    assert_refused(|t| t.gain() * rand::random::<f32>(), 0.2, "random");
    assert_refused(
        |t| t.gain() * t.gain().try_into_data().map_or(1.0, |_| 2.0),
        0.2,
        "reads a tensor's value",
    );
    assert_refused(|t| t.gain() / t.ratios.dims()[0] as f32, 0.2, "mixes rows");
    assert_refused(|t| t.gain() - t.gain().max_dim(0), 0.2, "mixes rows");
    assert_refused(|t| t.gain().repeat_dim(1, 2), 0.2, "must be [rows, 1]");
}
