use trpo::{CompiledPolicy, Distribution, Family, Fisher, MlpConfig, Surrogate};

use crate::fixtures::*;

#[test]
fn gaussian_kl_goes_from_old_to_new_and_sums_over_dimensions() {
    for engine in engines() {
        for (dimensions, expected) in [(1, 0.3181), (6, 1.9089)] {
            let zeros = vec![0.0; dimensions];
            let policy = CompiledPolicy::new(&engine, &Table::gaussian(&zeros, &zeros), 1).unwrap();
            let batch = trpo::Batch::new(&[0.0], &zeros, &[1.0]);
            let wider = [zeros.clone(), vec![2_f32.ln(); dimensions]].concat();
            let measured = Surrogate::new(&policy, &batch).unwrap().measure(&wider.into()).unwrap();
            assert!((measured.kl - expected).abs() < 1e-4 && measured.max_kl == measured.kl, "{measured:?}");
            // At its mean, doubling σ halves the density in each dimension.
            assert!((measured.improvement - (0.5_f64.powi(dimensions as i32) - 1.0)).abs() < 1e-6);
        }
    }
}

#[test]
fn log_probabilities_and_entropies() {
    let gaussian = Distribution::gaussian(matrix(&[1.0], 1), matrix(&[2_f32.ln()], 1));
    let categorical = Distribution::categorical(matrix(&[0.0, 3_f32.ln(), f32::NEG_INFINITY], 3));
    let found = [
        gaussian.log_prob(matrix(&[2.0], 1)),
        gaussian.entropy(),
        categorical.log_prob(matrix(&[1.0], 1)),
        categorical.entropy(),
    ];
    assert!(
        relative_error(&found.map(values).concat(), &[-1.737_086, 2.112_086, -0.287_682, 0.562_335]) < 1e-6
    );
}

#[test]
fn fisher_matrices_of_both_families() {
    let p = [0.2_f32, 0.5, 0.3];
    let categorical: Vec<f32> =
        (0..9).map(|k| f32::from(k / 3 == k % 3) * p[k / 3] - p[k / 3] * p[k % 3]).collect();
    let gaussian: Vec<f32> =
        (0..16).map(|k| f32::from(k / 4 == k % 4) * [4.0, 1.0 / 9.0, 2.0, 2.0][k / 4]).collect();
    let cases = [
        (Table::logits(&p.map(f32::ln)), categorical),
        (Table::gaussian(&[0.3, -1.0], &[0.5_f32.ln(), 3_f32.ln()]), gaussian),
    ];
    for engine in engines() {
        for (module, expected) in &cases {
            let policy = CompiledPolicy::new(&engine, module, 1).unwrap();
            let (fisher, n) = (Fisher::new(&policy, &[0.0; 7], 0.0).unwrap(), policy.parameters().size());
            for product in [Fisher::product, Fisher::literal_product] {
                let unit = |i| (0..n).map(|j| f32::from(i == j)).collect::<Vec<_>>().into();
                let found: Vec<f32> =
                    (0..n).flat_map(|i| product(&fisher, &unit(i)).unwrap().to_vec().unwrap()).collect();
                assert!(relative_error(&found, expected) < 1e-5, "{engine:?}: {found:?}");
            }
        }
    }
}

#[test]
fn extreme_logits_stay_finite() {
    for engine in engines() {
        let policy = CompiledPolicy::new(&engine, &Table::logits(&[1e4, -1e4, 1e4]), 1).unwrap();
        let batch = trpo::Batch::new(&[0.0; 2], &[0.0, 1.0], &[1.0, 1.0]);
        let surrogate = Surrogate::new(&policy, &batch).unwrap();
        // The mean of e₀ − p and e₁ − p, with p = (½, 0, ½).
        assert!(
            relative_error(&surrogate.gradient().to_vec().unwrap(), &[0.0, 0.5, -0.5]) < 1e-5,
            "{engine:?}"
        );
        let kl = surrogate.measure(&vec![1e4, -1e4, -1e4].into()).unwrap().kl;
        assert!((kl - 1e4).abs() < 1.0, "{engine:?}: {kl}");
        let product =
            Fisher::new(&policy, &[0.0], 0.0).unwrap().product(&vec![1.0, 1.0, 0.0].into()).unwrap();
        assert!(relative_error(&product.to_vec().unwrap(), &[0.25, 0.0, -0.25]) < 1e-5, "{engine:?}");
    }
}

#[test]
fn samples_follow_their_distributions() {
    let (mut rng, mut action, count) = (rng(0), [0.0], 40_000);
    let mut draw = |family: Family, parameters: &[f32]| -> Vec<f32> {
        (0..count).map(|_| (family.sample(parameters, &mut rng, &mut action), action[0]).1).collect()
    };
    let choices = draw(Family::Categorical { choices: 3 }, &[1e4, -1e4, 1e4 + 3_f32.ln()]);
    let share = |choice: f32| choices.iter().filter(|&&c| c == choice).count() as f32 / count as f32;
    assert!((share(0.0) - 0.25).abs() < 0.01 && share(1.0) == 0.0);

    let normals = draw(Family::Gaussian { dimensions: 1 }, &[3.0, 0.5_f32.ln()]);
    let moment = |power| normals.iter().map(|x| (x - 3.0).powi(power)).sum::<f32>() / count as f32;
    assert!(moment(1).abs() < 0.01 && (moment(2) - 0.25).abs() < 0.01);
}

#[test]
fn initial_weights_are_orthogonal_and_follow_the_seed() {
    let theta = |seed| {
        let config = MlpConfig { hidden: vec![9], ..MlpConfig::default() };
        let module = config.init_policy(
            4,
            &Family::Categorical { choices: 3 },
            &mut rng(seed),
            &burn::tensor::Device::flex(),
        );
        CompiledPolicy::new(&trpo::Engine::cpu(), &module, 4).unwrap().parameters().to_vec().unwrap()
    };
    let seed = 7;
    assert!(theta(seed) == theta(seed) && theta(seed) != theta(seed + 1));
    let (wide, tall) = (matrix(&theta(seed)[..36], 9), matrix(&theta(seed)[45..72], 3));
    for (gram, square) in
        [(wide.clone().matmul(wide.transpose()), 2.0), (tall.clone().transpose().matmul(tall), 1e-4)]
    {
        let n = gram.dims()[0];
        let identity: Vec<f32> = (0..n * n).map(|k| f32::from(k / n == k % n) * square).collect();
        assert!(relative_error(&values(gram), &identity) < 1e-6);
    }
}
