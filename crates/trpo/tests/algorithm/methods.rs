//! Each method and estimator against its closed form.

use burn::tensor::activation::tanh;
use trpo::method::{AdaptiveTrustRegion, Natural, Penalty, Ppo, TrustRegion, Vanilla};
use trpo::{
    Agent, Batch, CompiledCritic, CompiledPolicy, Engine, Error, Estimator, Experience, FisherEstimate,
    KlStatistic, Method, MlpConfig, Step, StepOutcome, StepReport, StepSettings, Surrogate, Trajectory, Trpo,
    Update, UpdateSettings,
};

use crate::fixtures::*;

fn all_methods() -> [Box<dyn Method>; 5] {
    [
        Box::new(Vanilla),
        Box::new(Natural),
        Box::<Penalty>::default(),
        Box::<Ppo>::default(),
        Box::new(TrustRegion),
    ]
}

/// At a = μ ± σ with σ = 2 and A = ±3, the gradient is 3/2 for the mean and 0 for log σ.
fn two_rows() -> (Table, Batch<'static>) {
    (Table::gaussian(&[0.0], &[2_f32.ln()]), Batch::new(&[0.0; 2], &[2.0, -2.0], &[3.0, -3.0]))
}

#[test]
fn the_plain_and_the_natural_gradient_are_their_formulas() {
    let (module, batch) = two_rows();
    let settings = StepSettings { step_size: 0.1, penalty: 30.0, ..plain() };
    for engine in engines() {
        // F is 1/σ² for the mean, and KL = (Δμ/σ)²/2.
        for (method, shift) in [(&mut Vanilla as &mut dyn Method, 0.15), (&mut Natural, 4.0 * 1.5 / 30.0)] {
            let (change, report) = change_by(method, &engine, &module, &batch, &settings);
            assert!(relative_error(&change, &[shift, 0.0]) < 1e-5, "{engine:?}: {change:?}");
            assert!(
                relative_error(&[report.kl as f32, report.max_kl as f32], &[shift * shift / 8.0; 2]) < 1e-3
            );
        }
    }
}

/// A fair bandit whose first arm has advantage 1 and whose second has −1.
fn bandit() -> (Table, Batch<'static>) {
    (Table::logits(&[0.0, 0.0]), Batch::new(&[0.0; 2], &[0.0, 1.0], &[1.0, -1.0]))
}

fn first_arm(logits: &[f32]) -> f32 {
    (1.0 + (logits[1] - logits[0]).exp()).recip()
}

#[test]
fn the_penalty_finds_the_maximum_of_its_objective() {
    // With u = 2p − 1, L − c · KL is u + (c/2) log(1 − u²), which peaks at u = (√(c² + 4) − c) / 2.
    let (module, batch) = bandit();
    let settings = StepSettings { penalty: 1.5, epochs: 150, learning_rate: 0.03, ..plain() };
    for engine in engines() {
        let (change, _) = change_by(&mut Penalty::default(), &engine, &module, &batch, &settings);
        assert!((first_arm(&change) - 0.75).abs() < 1e-3, "{engine:?}: {change:?}");
    }
}

#[test]
fn the_penalty_adapts_until_kl_is_near_delta() {
    let (module, batch) = bandit();
    // KL is about 1/2c², so c = 8 is the only power of two that brings it within 1.5 times of δ.
    for (start, adapt_penalty, expected) in [(1.0, true, 8.0), (64.0, true, 8.0), (1.0, false, 1.0)] {
        let settings =
            StepSettings { penalty: start, adapt_penalty, epochs: 500, learning_rate: 0.01, ..plain() };
        let mut method = Penalty::default();
        let reports = [(); 6].map(|()| change_by(&mut method, &Engine::cpu(), &module, &batch, &settings).1);
        assert_eq!([reports[0].penalty, reports[5].penalty], [Some(start), Some(expected)]);
    }
}

#[test]
fn the_adaptive_limit_shrinks_while_steps_point_back_and_then_recovers() {
    let (module, forth) = bandit();
    let back = Batch { advantages: &[-1.0, 1.0], ..forth };
    for engine in engines() {
        let mut method = AdaptiveTrustRegion::default();
        let shares = [&forth, &forth, &back, &forth, &forth, &forth].map(|batch| {
            let report = change_by(&mut method, &engine, &module, batch, &plain()).1;
            assert!(report.kl <= report.kl_limit.unwrap());
            let mut restored = AdaptiveTrustRegion::default();
            restored.restore(&method.save().unwrap()).unwrap();
            method = restored;
            (report.kl_limit.unwrap() / plain().kl_limit) as f32
        });
        // Every step starts from the same policy, so ρ is 1 after the same batch and −1 after the opposite one.
        let expected = [0.0, 0.0, -0.49, -0.98, -0.47, 0.0].map(f32::exp);
        assert!(relative_error(&shares, &expected) < 1e-3, "{engine:?}: {shares:?}");
    }
}

#[test]
fn ppo_stops_near_its_clip() {
    let (module, batch) = bandit();
    let settings = StepSettings { epochs: 300, learning_rate: 1e-3, clip: 0.1, ..plain() };
    let (change, _) = change_by(&mut Ppo::default(), &Engine::cpu(), &module, &batch, &settings);
    // Adam's momentum carries it a little further. With no clip it would pass 0.64.
    assert!((0.55..0.56).contains(&first_arm(&change)), "{change:?}");
}

#[test]
fn max_kl_holds_in_every_state_and_is_not_timid() {
    let mut samples = Samples::new(300);
    // One state far from the others, in which the policy moves far more.
    samples.observations[..3].copy_from_slice(&[40.0, -40.0, 40.0]);
    let observations = matrix(&samples.observations, 3);
    for engine in engines() {
        let worst_kl = |kl| {
            let mut module = Sandwich::new(|x| x);
            let old = trpo::Policy::forward(&module, observations.clone());
            let settings = StepSettings { kl, ..StepSettings::default() };
            Trpo::new(engine.clone(), settings).step(&mut module, &samples.batch()).unwrap();
            values(old.kl(&trpo::Policy::forward(&module, observations.clone())).max())[0]
        };
        let [by_mean, by_max] = [KlStatistic::Mean, KlStatistic::Max].map(worst_kl);
        assert!(by_mean > 0.1 && (0.005..=0.010_01).contains(&by_max), "{engine:?}: {by_mean}, {by_max}");
    }
}

#[test]
fn the_empirical_fisher_matrix_is_the_covariance_of_the_gradients() {
    // At a = ±2 with σ = 1, ∇log π = (±2, 3). So F is diag(4, 9), and not diag(1, 2).
    let (module, batch) = (Table::gaussian(&[0.0], &[0.0]), Batch::new(&[0.0; 2], &[2.0, -2.0], &[1.0, 0.0]));
    let settings = StepSettings { fisher: FisherEstimate::Empirical, penalty: 1.0, ..plain() };
    for engine in engines() {
        let (change, _) = change_by(&mut Natural, &engine, &module, &batch, &settings);
        assert!(relative_error(&change, &[1.0 / 4.0, 1.5 / 9.0]) < 1e-5, "{engine:?}: {change:?}");
    }
}

#[test]
fn the_entropy_bonus_adds_the_entropys_gradient() {
    let (module, batch) = two_rows();
    let settings = StepSettings { entropy_bonus: 0.5, step_size: 0.1, ..plain() };
    for engine in engines() {
        let (change, _) = change_by(&mut Vanilla, &engine, &module, &batch, &settings);
        assert!(relative_error(&change, &[0.15, 0.05]) < 1e-5, "{engine:?}: {change:?}");
    }
    for mut method in all_methods() {
        let flat = Batch { advantages: &[0.0; 2], ..batch };
        let (change, _) = change_by(&mut *method, &Engine::cpu(), &module, &flat, &settings);
        assert!(change[1] > 0.0, "{change:?}");
    }
}

#[test]
fn the_vines_estimators_are_the_papers() {
    let (old, new, q) = ([0.5_f32, 0.3, 0.2], [0.1_f32, 0.6, 0.3], [101.0, 103.0, 98.0]);
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let all = Batch { estimator: Estimator::AllActions(3), ..Batch::new(&[0.0], &[0.0, 1.0, 2.0], &q) };
    let sampled = Batch { estimator: Estimator::SelfNormalized(3), actions: &[1.0, 0.0, 1.0], ..all };
    let weights = [2.0, 0.2, 2.0];
    for engine in engines() {
        let policy = CompiledPolicy::new(&engine, &Table::logits(&old.map(f32::ln)), 1).unwrap();
        for (batch, expected) in
            [(all, dot(&new, &q) - dot(&old, &q)), (sampled, dot(&weights, &q) / 4.2 - 302.0 / 3.0)]
        {
            let found = Surrogate::new(&policy, &batch).unwrap().measure(&new.map(f32::ln).to_vec().into());
            assert!((found.unwrap().improvement as f32 - expected).abs() < 1e-4, "{engine:?}");
        }
    }
}

#[test]
fn a_choice_that_is_ruled_out_adds_nothing_to_a_vine() {
    let module = Table::logits(&[0.0, -1e4, 0.0]);
    let batch = Batch {
        estimator: Estimator::AllActions(3),
        ..Batch::new(&[0.0], &[0.0, 1.0, 2.0], &[1.0, 9.0, -1.0])
    };
    for engine in engines() {
        let (change, _) =
            change_by(&mut Vanilla, &engine, &module, &batch, &StepSettings { step_size: 1.0, ..plain() });
        assert!(relative_error(&change, &[0.5, 0.0, -0.5]) < 1e-5, "{engine:?}: {change:?}");
    }
}

#[test]
fn no_method_moves_without_a_gradient_or_into_nan() {
    let (module, samples) = (Sandwich::new(|x| (x + 2.0).sqrt()), Samples::new(100));
    let wild = StepSettings { step_size: 1e6, penalty: 1e-9, learning_rate: 1e3, damping: 0.1, ..plain() };
    let flat = Batch { advantages: &[0.0; 100], ..samples.batch() };
    for mut method in all_methods().into_iter().take(4) {
        for (batch, outcome) in
            [(flat, StepOutcome::ZeroGradient), (samples.batch(), StepOutcome::NonFiniteStep)]
        {
            let (change, report) = change_by(&mut *method, &Engine::cpu(), &module, &batch, &wild);
            assert_eq!((change, report.outcome), (vec![0.0; 50], outcome));
        }
        let tame = StepSettings { step_size: 0.01, ..StepSettings::default() };
        assert!(change_by(&mut *method, &Engine::cpu(), &module, &samples.batch(), &tame).1.accepted());
    }
}

/// A method in one function.
struct Own(fn(&Surrogate, &StepSettings) -> Result<Step, Error>);

impl Method for Own {
    fn step(&mut self, Update { surrogate, settings, .. }: Update) -> Result<Step, Error> {
        self.0(surrogate, settings)
    }
}

fn on_equal_advantages(method: &mut dyn Method, engine: &Engine) -> (Vec<f32>, StepReport) {
    let module = Table::logits(&[1.0, -2.0]);
    let batch = Batch::new(&[0.0; 2], &[0.0, 1.0], &[3.0; 2]);
    change_by(method, engine, &module, &batch, &StepSettings::default())
}

#[test]
fn a_method_decides_what_to_do_with_no_gradient() {
    for engine in engines() {
        let mut decay = Own(|surrogate, _| Step::by(surrogate, -0.25, surrogate.policy().parameters()));
        let (change, report) = on_equal_advantages(&mut decay, &engine);
        assert_eq!((change, report.outcome), (vec![-0.25, 0.5], StepOutcome::Accepted));
        assert!(report.kl > 0.0 && report.gradient_norm == 0.0);
        let mut decline = Own(|_, _| Ok(Step::stay(StepOutcome::Declined)));
        assert_eq!(on_equal_advantages(&mut decline, &engine).1.outcome, StepOutcome::Declined);
    }
}

#[test]
fn a_method_that_needs_a_gradient_stays_and_reports_that_it_had_none() {
    let own = [
        Own(|surrogate, _| Step::by(surrogate, 0.1 / surrogate.gradient_norm(), surrogate.gradient())),
        Own(|surrogate, _| Step::by(surrogate, 0.1, surrogate.gradient())),
        Own(|surrogate, settings| {
            Step::search(surrogate, &trpo::natural_direction(surrogate, settings, &mut rng(0))?.x, settings)
        }),
    ];
    for mut method in own.map(|own| Box::new(own) as Box<dyn Method>).into_iter().chain(all_methods()) {
        let state = method.save().unwrap();
        for engine in engines() {
            let (change, report) = on_equal_advantages(&mut *method, &engine);
            assert_eq!((change, report.outcome), (vec![0.0; 2], StepOutcome::ZeroGradient));
        }
        assert_eq!(method.save().unwrap(), state);
    }
}

#[test]
fn with_no_gradient_ppo_still_trains_its_critic() {
    let engine = Engine::cpu();
    // With one step, the advantage is the mean of all.
    let experience = Experience {
        observations: vec![0.5].into(),
        actions: vec![1.0],
        rewards: vec![9.0],
        trajectories: vec![Trajectory { steps: 1, cut_at: None }],
        branches: None,
    };
    let critic = MlpConfig::default().init_critic(1, &mut rng(0), &burn::tensor::Device::flex());
    let critic = CompiledCritic::new(&engine, &critic, 1).unwrap();
    let before = critic.values(&[0.5]).unwrap();
    let policy = CompiledPolicy::new(&engine, &Table::logits(&[1.0, -2.0]), 1).unwrap();
    let mut agent = Agent::new(policy, Some(critic), 0);
    agent.method = Box::<Ppo>::default();
    let report = agent.update(&experience, &UpdateSettings::default()).unwrap();
    assert_eq!(report.step.outcome, StepOutcome::ZeroGradient);
    assert_eq!(agent.policy.parameters().to_vec().unwrap(), [1.0, -2.0]);
    assert!(agent.critic.unwrap().values(&[0.5]).unwrap() > before);
}

#[test]
fn a_module_is_trained_by_any_method() {
    let (mut module, samples) = (Sandwich::new(tanh), Samples::new(100));
    let mut optimizer = Trpo::new(Engine::cpu(), StepSettings::default()).with_method(Ppo::default());
    let report = optimizer.step(&mut module, &samples.batch()).unwrap();
    assert!(report.improvement > 0.0 && report.fisher_products == 0);
    assert_ne!(values(module.head.weight.val()), values(Sandwich::new(tanh).head.weight.val()));
}

#[test]
fn a_vines_bad_batches_are_named() {
    let good = Batch::new(&[0.0], &[0.0, 1.0], &[1.0, -1.0]);
    for (batch, expected) in [
        (Batch { estimator: Estimator::AllActions(2), actions: &[1.0, 1.0], ..good }, "every choice"),
        (Batch { estimator: Estimator::SelfNormalized(3), ..good }, "1 rows of 3 need 3 values"),
        (
            Batch { estimator: Estimator::SelfNormalized(1), observations: (&[0.0; 2]).into(), ..good },
            "two or more",
        ),
        (
            Batch { estimator: Estimator::SelfNormalized(0), observations: (&[0.0; 2]).into(), ..good },
            "2 rows of 0",
        ),
    ] {
        let error =
            Trpo::new(Engine::cpu(), plain()).step(&mut Table::logits(&[0.0; 2]), &batch).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
