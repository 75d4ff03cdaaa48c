use burn::tensor::activation::tanh;
use trpo::{
    Batch, CompiledPolicy, Engine, Family, Policy, SolverStop, StepOutcome, StepReport, StepSettings, Trpo,
};

use crate::fixtures::*;

fn step(
    engine: &Engine,
    module: &impl Policy,
    batch: &Batch,
    settings: &StepSettings,
) -> (Vec<f32>, StepReport) {
    change_by(&mut trpo::method::TrustRegion, engine, module, batch, settings)
}

#[test]
fn one_row_takes_the_natural_gradient_step() {
    // At a = μ + σ only the mean has a gradient, and KL = (Δμ/σ)²/2 exactly.
    let batch = Batch::new(&[0.0], &[2.0], &[3.0]);
    for engine in engines() {
        let (change, report) = step(&engine, &Table::gaussian(&[0.0], &[2_f32.ln()]), &batch, &plain());
        let shift = 0.02_f64.sqrt() * 0.8_f64.powi(report.backtracks as i32);
        assert!(
            report.backtracks <= 1 && relative_error(&change, &[2.0 * shift as f32, 0.0]) < 1e-5,
            "{change:?}"
        );
        assert!((report.expected_improvement - 3.0 * shift).abs() < 1e-5);
        assert!((report.improvement - 3.0 * (shift - shift * shift / 2.0).exp_m1()).abs() < 1e-5);
    }
}

#[test]
fn advantages_that_say_nothing_change_nothing() {
    let samples = Samples::new(30);
    for engine in engines() {
        for (advantage, settings) in
            [(0.0, plain()), (0.0, StepSettings::default()), (0.1, StepSettings::default())]
        {
            let batch = Batch { advantages: &[advantage; 30], ..samples.batch() };
            let (change, report) = step(&engine, &Sandwich::new(tanh), &batch, &settings);
            assert_eq!((change, report.outcome, report.kl), (vec![0.0; 50], StepOutcome::ZeroGradient, 0.0));
        }
    }
}

#[test]
fn the_scale_of_advantages_does_not_matter() {
    let (samples, settings) = (Samples::new(200), StepSettings { damping: 0.1, ..plain() });
    for engine in engines() {
        let (expected, _) = step(&engine, &Sandwich::new(tanh), &samples.batch(), &settings);
        for scale in [1e-6, 1e6] {
            let advantages: Vec<f32> = samples.advantages.iter().map(|a| a * scale).collect();
            let (change, _) = step(
                &engine,
                &Sandwich::new(tanh),
                &Batch { advantages: &advantages, ..samples.batch() },
                &settings,
            );
            assert!(relative_error(&change, &expected) < 1e-3, "{engine:?} at {scale}");
        }
    }
}

#[test]
fn a_fisher_matrix_of_zero_gives_no_step() {
    let batch = Batch::new(&[0.0], &[1.0], &[1.0]);
    for engine in engines() {
        let (change, report) = step(&engine, &Table::logits(&[1e4, -1e4]), &batch, &plain());
        let stop = Some(SolverStop::NonPositiveCurvature);
        assert_eq!(
            (change, report.outcome, report.solver_stop),
            (vec![0.0; 2], StepOutcome::NoCurvature, stop)
        );
    }
}

#[test]
fn a_nearly_certain_bandit_backtracks_into_the_trust_region() {
    let module = Table::logits(&[0.999_f32.ln(), 0.001_f32.ln()]);
    let rare: Vec<f32> = (0..1000).map(|row| f32::from(row == 0)).collect();
    let batch = Batch::new(&[0.0; 1000], &rare, &rare);
    for engine in engines() {
        let (change, report) = step(&engine, &module, &batch, &plain());
        let kl = |shift: f64| (0.999 + 0.001 * shift.exp()).ln() - 0.001 * shift;
        let shift = f64::from(change[1] - change[0]);
        assert!(report.accepted() && report.kl <= 0.01 && (report.kl - kl(shift)).abs() < 1e-5, "{report:?}");
        assert!(
            (kl(shift / 0.8_f64.powi(report.backtracks as i32)) - 0.08).abs() < 0.005,
            "{engine:?}: {report:?}"
        );

        let mut module = module.clone();
        let before = module.values();
        let impatient = StepSettings { max_backtracks: report.backtracks - 1, ..plain() };
        assert_eq!(
            Trpo::new(engine, impatient).step(&mut module, &batch).unwrap().outcome,
            StepOutcome::LineSearchFailed
        );
        assert_eq!(module.values(), before);
    }
}

#[test]
fn candidates_that_give_nan_are_passed_over() {
    // The mean is NaN once any unit falls below −2, and δ is so large that only NaN can stop a step.
    let (module, samples) = (Sandwich::new(|x| (x + 2.0).sqrt()), Samples::new(100));
    let settings = StepSettings { kl_limit: 1e6, backtrack_ratio: 0.1, damping: 0.1, ..plain() };
    for engine in engines() {
        let (change, report) = step(&engine, &module, &samples.batch(), &settings);
        assert!(report.accepted() && report.backtracks > 0, "{report:?}");

        let policy = CompiledPolicy::new(&engine, &module, 3).unwrap();
        let mut first = policy.parameters().clone();
        first.add_scaled(&10_f64.powi(report.backtracks as i32).into(), &change.into());
        assert!(
            trpo::Surrogate::new(&policy, &samples.batch()).unwrap().measure(&first).unwrap().kl.is_nan()
        );
    }
}

#[test]
fn a_module_that_gives_nan_is_reported_and_left_alone() {
    let (change, report) =
        step(&Engine::cpu(), &Sandwich::new(|x| x.log()), &Samples::new(100).batch(), &plain());
    assert_eq!((change, report.outcome), (vec![0.0; 50], StepOutcome::NonFiniteGradient));
}

#[test]
fn a_reward_of_minus_a_squared_narrows_the_policy_steadily() {
    let (mut module, mut rng) = (Table::gaussian(&[0.0], &[0.0]), rng(0));
    let mut trpo = Trpo::new(Engine::cpu(), StepSettings::default());
    for _ in 0..30 {
        let (before, mut actions) = (module.values(), vec![0.0; 500]);
        actions
            .chunks_mut(1)
            .for_each(|action| Family::Gaussian { dimensions: 1 }.sample(&before, &mut rng, action));
        let advantages: Vec<f32> = actions.iter().map(|a| -a * a).collect();
        trpo.step(&mut module, &Batch::new(&[0.0; 500], &actions, &advantages)).unwrap();
        assert!(module.values()[1] < before[1] - 0.05);
    }
}

#[test]
fn accepted_steps_keep_their_promise_when_measured_by_burn() {
    let samples = Samples::new(300);
    let (observations, actions) = (matrix(&samples.observations, 3), matrix(&samples.actions, 2));
    for engine in engines() {
        for (kl_limit, fisher_fraction) in [(1e-3, 1.0), (0.01, 0.1), (0.5, 0.2)] {
            let mut module = Sandwich::new(tanh);
            let old = module.forward(observations.clone());
            let settings = StepSettings { kl_limit, fisher_fraction, damping: 0.02, ..plain() };
            let report = Trpo::new(engine.clone(), settings).step(&mut module, &samples.batch()).unwrap();
            let new = module.forward(observations.clone());
            let ratio = (new.log_prob(actions.clone()) - old.log_prob(actions.clone())).exp();
            let gain = (ratio - 1.0) * matrix(&samples.advantages, 1);
            let measured = [old.kl(&new).mean(), old.kl(&new).max(), gain.mean()].map(values).concat();
            assert!(report.accepted() && report.kl <= kl_limit && report.improvement > 0.0, "{report:?}");
            for (reported, measured) in
                [report.kl, report.max_kl, report.improvement].into_iter().zip(measured)
            {
                assert!(relative_error(&[reported as f32], &[measured]) < 1e-3, "{engine:?}: {report:?}");
            }
        }
    }
}

#[test]
fn bad_batches_and_settings_are_named() {
    let good = Batch::new(&[0.0, 0.0], &[0.0, 1.0], &[1.0, -1.0]);
    let cases = [
        (Batch { advantages: &[], ..good }, plain(), "advantages are invalid: there are none"),
        (Batch { observations: (&[0.0; 3]).into(), ..good }, plain(), "3 values do not make 2 rows"),
        (
            Batch { observations: (&[0.0, f32::NAN]).into(), ..good },
            plain(),
            "observations are invalid: row 1 holds NaN",
        ),
        (Batch { advantages: &[1.0, f32::INFINITY], ..good }, StepSettings::default(), "row 1 holds inf"),
        (Batch { actions: &[0.0], ..good }, plain(), "actions are invalid: 2 rows of 1 need 2 values, not 1"),
        (Batch { actions: &[0.0, 2.0], ..good }, plain(), "2 is no action"),
        (Batch { actions: &[0.5, -1.0], ..good }, plain(), "0.5 is no action"),
        (good, StepSettings { kl_limit: f64::NAN, ..plain() }, "`kl_limit` must be at least 1e-6"),
    ];
    for (batch, settings, expected) in cases {
        let error =
            Trpo::new(Engine::cpu(), settings).step(&mut Table::logits(&[0.0, 0.0]), &batch).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn the_seed_picks_the_rows_of_the_fisher_products() {
    let samples = crate::fixtures::Samples::new(200);
    let improvement = |seed| {
        let settings = StepSettings { fisher_fraction: 0.1, ..StepSettings::default() };
        let mut trpo = trpo::Trpo::new(trpo::Engine::cpu(), settings).with_seed(seed);
        trpo.step(&mut crate::fixtures::Sandwich::new(|x| x.tanh()), &samples.batch()).unwrap().improvement
    };
    assert!(improvement(1) == improvement(1) && improvement(1) != improvement(2));
}
