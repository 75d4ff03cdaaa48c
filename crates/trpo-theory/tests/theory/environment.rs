use rand::{RngExt, SeedableRng};
use trpo_env::{Environment, Factory, Stream};
use trpo_theory::{Mdp, Policy};

use crate::{assert_close, two_states};

#[test]
fn sampled_returns_and_visits_match_the_exact_ones() {
    const EPISODES: usize = 20_000;
    let mut stream = Stream::seed_from_u64(0);
    let mdp = Mdp::random(3, 2, 0.7, &mut stream).unwrap();
    let policy = Policy::softmax(2, &[1.0, 0.0, -1.0, 0.5, 0.0, 0.3]).unwrap();
    let (mut environment, mut observation) = (mdp.environment(30), [0.0; 3]);
    let (mut eta, mut visitation) = (0.0, [0.0; 3]);
    for _ in 0..EPISODES {
        environment.reset(&mut stream, &mut observation).unwrap();
        for time in 0..30 {
            let weight = mdp.gamma().powi(time) / EPISODES as f64;
            let state = observation.iter().position(|&value| value == 1.0).unwrap();
            let action = f32::from(stream.random_bool(policy.probabilities()[2 * state + 1]));
            visitation[state] += weight;
            eta += weight * environment.step(&[action], &mut stream, &mut observation).unwrap().reward;
        }
    }
    let exact = mdp.evaluate(&policy).unwrap();
    assert_close(&[eta], &[exact.eta()], 0.015);
    assert_close(&visitation, exact.visitation(), 0.03);
}

#[test]
fn a_restored_copy_carries_on_with_one_draw_a_step() {
    let mut stream = Stream::seed_from_u64(1);
    let mdp = Mdp::random(5, 3, 0.9, &mut stream).unwrap();
    let (mut first, mut seen) = (mdp.environment(100), [[0.0; 5]; 2]);
    for action in [0.0, 1.0, 2.0].repeat(20) {
        let (mut second, mut same, mut counted) = (mdp.environment(100), stream.clone(), stream.clone());
        second.restore(&first.save().unwrap()).unwrap();
        let outcome = first.step(&[action], &mut stream, &mut seen[0]).unwrap();
        assert_eq!(second.step(&[action], &mut same, &mut seen[1]).unwrap(), outcome);
        assert_eq!(seen[0], seen[1]);
        counted.random::<f64>();
        assert_eq!(stream, counted);
    }
}

#[test]
fn bad_actions_states_buffers_and_limits_are_refused() {
    let (mut environment, mut stream) = (two_states(0.5).environment(10), Stream::seed_from_u64(0));
    for bad in [&[][..], &[0.0, 1.0], &[2.0], &[-1.0], &[0.5], &[f32::NAN]] {
        assert!(environment.step(bad, &mut stream, &mut [0.0; 2]).is_err());
        assert!(environment.restore(&bad.iter().map(|&value| value.into()).collect::<Vec<_>>()).is_err());
    }
    assert!(environment.reset(&mut stream, &mut [0.0; 3]).is_err());
    assert!(Factory::new("mdp", move || environment.clone()).is_ok());
    assert!(Factory::new("mdp", || two_states(0.5).environment(0)).is_err());
}
